//! Traverses a region's blocks in dominator-tree order, so that exactly the values that dominate a block are visible.

use crate::ir::{BlockId, Module};
use crate::{Error, ErrorKind};

pub enum Visit {
    /// Check the block; its values become visible.
    Enter(BlockId),
    /// Its values are no longer visible.
    Leave(BlockId),
    /// Its values are visible, though it is not being checked.
    MakeVisible(BlockId),
}

/// The sentinel for an absent block index.
const NO_BLOCK: u32 = u32::MAX;

/// Walks the dominator tree, then the unreachable blocks, which may use any value of the region.
/// `blocks` must not be empty.
pub fn walk_dominator_tree(module: &Module, blocks: &[BlockId], visit: &mut dyn FnMut(Visit)) -> Result<(), Error> {
    debug_assert!(!blocks.is_empty());
    let get_last_op = |block: BlockId| module.ops(block).next_back();
    let is_valid_successor = |&target: &BlockId| module.get_successor_index(blocks, target).is_some();
    let mut branches = blocks.iter().copied().filter_map(get_last_op);
    if let Some(invalid_branch) = branches.find(|branch| !branch.successors().iter().all(is_valid_successor)) {
        return Err(
            invalid_branch.error(ErrorKind::Invalid, "expected a successor in this region, other than its first block")
        );
    }
    let dominators = compute_immediate_dominators(blocks.len(), &|block, index| {
        module.get_successor_index(blocks, *get_last_op(blocks[block])?.successors().get(index)?)
    });
    walk_tree(&dominators, |block| Visit::Enter(blocks[block]), |block| Visit::Leave(blocks[block]), visit);
    if dominators.contains(&NO_BLOCK) {
        let unreachable = blocks.iter().zip(&dominators).filter(|(_, dominator)| **dominator == NO_BLOCK);
        for &block in blocks {
            visit(Visit::MakeVisible(block));
        }
        for (&block, _) in unreachable {
            visit(Visit::Enter(block));
        }
        for &block in blocks {
            visit(Visit::Leave(block));
        }
    }
    Ok(())
}

/// Depth-first traversal from block 0. Children are visited in index order.
fn walk_tree(
    parents: &[u32],
    enter: impl Fn(usize) -> Visit,
    leave: impl Fn(usize) -> Visit,
    visit: &mut dyn FnMut(Visit),
) {
    let mut children = BlockStacks::new(parents.len());
    for (child, &parent) in parents.iter().enumerate().skip(1).rev().filter(|(_, parent)| **parent != NO_BLOCK) {
        children.push(parent as usize, child);
    }
    let mut block = 0;
    visit(enter(block));
    loop {
        if let Some(child) = children.pop(block) {
            block = child;
            visit(enter(block));
        } else {
            visit(leave(block));
            if block == 0 {
                return;
            }
            block = parents[block] as usize;
        }
    }
}

/// One intrusive stack of block indices per block. A block is in at most one stack at a time.
struct BlockStacks {
    tops: Vec<u32>,
    next: Vec<u32>,
}

impl BlockStacks {
    fn new(block_count: usize) -> Self {
        Self { tops: vec![NO_BLOCK; block_count], next: vec![NO_BLOCK; block_count] }
    }

    fn push(&mut self, stack_index: usize, block: usize) {
        self.next[block] = std::mem::replace(&mut self.tops[stack_index], block as u32);
    }

    fn pop(&mut self, stack_index: usize) -> Option<usize> {
        let below = *self.next.get(self.tops[stack_index] as usize)?;
        Some(std::mem::replace(&mut self.tops[stack_index], below) as usize)
    }
}

/// Maps `(block, successor_index)` to the successor block.
type SuccessorFn<'a> = &'a dyn Fn(usize, usize) -> Option<usize>;

/// The reachable blocks, identified by their depth-first pre-order number.
struct DepthFirstSearch {
    /// For each pre-order number, the index of the block in its region.
    blocks: Vec<u32>,
    parents: Vec<u32>,
    /// The non-tree edges as `(destination, source)`, sorted.
    edges: Vec<(u32, u32)>,
}

impl DepthFirstSearch {
    fn new(block_count: usize, get_successor: SuccessorFn) -> Self {
        let mut search = Self { blocks: vec![0], parents: vec![0], edges: Vec::new() };
        let mut preorder_numbers = vec![NO_BLOCK; block_count];
        let mut visited_edge_counts = vec![0u32; block_count];
        let mut current = 0;
        preorder_numbers[0] = 0;
        loop {
            let next = get_successor(search.blocks[current] as usize, visited_edge_counts[current] as usize);
            visited_edge_counts[current] += 1;
            match next {
                Some(next) if preorder_numbers[next] == NO_BLOCK => {
                    preorder_numbers[next] = search.blocks.len() as u32;
                    search.blocks.push(next as u32);
                    search.parents.push(current as u32);
                    current = preorder_numbers[next] as usize;
                }
                Some(next) => search.edges.push((preorder_numbers[next], current as u32)),
                None if current == 0 => break,
                None => current = search.parents[current] as usize,
            }
        }
        search.edges.sort_unstable();
        search
    }
}

/// The Lengauer-Tarjan algorithm, which unlike the iterative one is near linear on any graph. The entry block is its own
/// dominator; an unreachable block has `NO_BLOCK`.
fn compute_immediate_dominators(block_count: usize, get_successor: SuccessorFn) -> Vec<u32> {
    let DepthFirstSearch { blocks, parents, mut edges } = DepthFirstSearch::new(block_count, get_successor);
    let mut forest = LinkEvalForest::new(parents);
    let mut buckets = BlockStacks::new(blocks.len());
    let mut dominators = vec![0; blocks.len()];
    for block in (1..blocks.len()).rev() {
        let parent = forest.ancestors[block];
        let mut semidominator = parent;
        while let Some((_, predecessor)) = edges.pop_if(|edge| edge.0 == block as u32) {
            let min_block = forest.find_min_semidominator(predecessor as usize, block + 1);
            semidominator = semidominator.min(forest.semidominators[min_block]);
        }
        forest.semidominators[block] = semidominator;
        buckets.push(semidominator as usize, block);
        while let Some(candidate) = buckets.pop(parent as usize) {
            let min_block = forest.find_min_semidominator(candidate, block);
            dominators[candidate] = if forest.semidominators[min_block] < parent { min_block as u32 } else { parent };
        }
    }
    drop(buckets);
    let mut dominators_by_index = vec![NO_BLOCK; block_count];
    for block in 0..blocks.len() {
        if dominators[block] != forest.semidominators[block] {
            dominators[block] = dominators[dominators[block] as usize];
        }
        dominators_by_index[blocks[block] as usize] = blocks[dominators[block] as usize];
    }
    dominators_by_index
}

/// The depth-first tree, with path compression among the processed blocks.
struct LinkEvalForest {
    semidominators: Vec<u32>,
    ancestors: Vec<u32>,
    /// For each block, the block with the minimum semidominator on the path up to, but excluding, its entry in `ancestors`.
    labels: Vec<u32>,
    /// Scratch buffer, reused between calls.
    path: Vec<u32>,
}

impl LinkEvalForest {
    fn new(parents: Vec<u32>) -> Self {
        let identity_map = || Vec::from_iter(0..parents.len() as u32);
        Self { semidominators: identity_map(), labels: identity_map(), ancestors: parents, path: Vec::new() }
    }

    /// The block with the minimum semidominator among `block` and its ancestors numbered `first_processed` or higher.
    fn find_min_semidominator(&mut self, block: usize, first_processed: usize) -> usize {
        let mut upper = block;
        while self.ancestors[upper] as usize >= first_processed {
            self.path.push(upper as u32);
            upper = self.ancestors[upper] as usize;
        }
        while let Some(lower) = self.path.pop().map(|lower| lower as usize) {
            let semidominator = |block: usize| self.semidominators[self.labels[block] as usize];
            if semidominator(upper) < semidominator(lower) {
                self.labels[lower] = self.labels[upper];
            }
            self.ancestors[lower] = self.ancestors[upper];
            upper = lower;
        }
        self.labels[block] as usize
    }
}

#[test]
fn dominators_are_the_blocks_whose_removal_makes_a_block_unreachable() {
    let mut random = fastrand::Rng::with_seed(0);
    for block_count in (2..12).cycle().take(2000) {
        let successors: Vec<Vec<_>> =
            (0..block_count).map(|_| (0..random.usize(..4)).map(|_| random.usize(1..block_count)).collect()).collect();
        let compute_reachable_without = |removed: usize| {
            let mut reached = vec![false; block_count];
            let mut pending = vec![0];
            while let Some(block) = pending.pop() {
                if block != removed && !std::mem::replace(&mut reached[block], true) {
                    pending.extend(&successors[block]);
                }
            }
            reached
        };
        let dominators =
            compute_immediate_dominators(block_count, &|block, index| successors[block].get(index).copied());
        let reachable = compute_reachable_without(block_count);
        for block in 0..block_count {
            assert_eq!(dominators[block] != NO_BLOCK, reachable[block], "{successors:?}");
            let actual =
                std::iter::successors(Some(block), |&current| (current != 0).then(|| dominators[current] as usize));
            let expected = (0..block_count).filter(|&removed| !compute_reachable_without(removed)[block]);
            let to_bit_mask = |blocks: &mut dyn Iterator<Item = usize>| blocks.map(|block| 1 << block).sum::<u32>();
            assert!(
                !reachable[block] || to_bit_mask(&mut { actual }) == to_bit_mask(&mut { expected }),
                "{successors:?}"
            );
        }
    }
}
