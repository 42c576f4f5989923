//! Finds, in logarithmic time, the latest access of each pipe that conflicts with a given access.

use std::ops::Range;

use super::clock::VectorClock;
use super::program::Access;

/// The latest reads and the latest writes, indexed by `is_write`.
type LatestAccesses = [VectorClock; 2];

#[derive(Clone, Copy, Default)]
struct Node {
    /// The accesses that cover all of the node's cells.
    covering: LatestAccesses,
    /// The accesses that start or end in the node's subtree.
    overlapping: LatestAccesses,
}

/// A segment tree over cells: the intervals between consecutive boundaries of the accessed ranges.
pub struct ConflictTree {
    nodes: Vec<Node>,
}

impl ConflictTree {
    /// Converts the range of each access from bytes to cells (coordinate compression).
    pub fn new(accesses: &mut [Access]) -> Self {
        let mut boundaries: Vec<u64> =
            accesses.iter().flat_map(|access| [access.range.start, access.range.end]).collect();
        boundaries.sort_unstable();
        boundaries.dedup();
        let get_cell = |address: u64| boundaries.partition_point(|&boundary| boundary < address) as u64;
        for access in accesses {
            access.range = get_cell(access.range.start)..get_cell(access.range.end);
        }
        Self { nodes: vec![Node::default(); 2 * boundaries.len().next_power_of_two()] }
    }

    pub fn add_access(&mut self, access: &Access) {
        let kind = usize::from(access.is_write);
        let clock = VectorClock::from_pipe(access.pipe, access.time);
        self.visit_nodes(&access.range, |node, is_covered| {
            node.overlapping[kind].join_with(clock);
            if is_covered {
                node.covering[kind].join_with(clock);
            }
        });
    }

    /// Resets the nodes of `access`. The tree is empty after this is called for every added access.
    pub fn clear_access(&mut self, access: &Access) {
        self.visit_nodes(&access.range, |node, _| *node = Node::default());
    }

    pub fn find_latest_conflicts(&mut self, access: &Access) -> VectorClock {
        let mut latest = VectorClock::default();
        self.visit_nodes(&access.range, |node, is_covered| {
            let [reads, writes] = if is_covered { node.overlapping } else { node.covering };
            latest.join_with(writes);
            if access.is_write {
                latest.join_with(reads);
            }
        });
        latest
    }

    /// Visits the maximal nodes that `cells` covers, with `true`, and the paths from the first and last cell to the
    /// root, with `false`.
    fn visit_nodes(&mut self, cells: &Range<u64>, mut visit: impl FnMut(&mut Node, bool)) {
        if cells.is_empty() {
            return;
        }
        let first_leaf = self.nodes.len() / 2;
        debug_assert!(cells.end as usize <= first_leaf);
        let mut low = first_leaf + cells.start as usize;
        let mut high = first_leaf + cells.end as usize;
        let mut first = low;
        let mut last = high - 1;
        while first > 0 {
            if low < high && low % 2 == 1 {
                visit(&mut self.nodes[low], true);
                low += 1;
            }
            if low < high && high % 2 == 1 {
                high -= 1;
                visit(&mut self.nodes[high], true);
            }
            visit(&mut self.nodes[first], false);
            if last != first {
                visit(&mut self.nodes[last], false);
            }
            low /= 2;
            high /= 2;
            first /= 2;
            last /= 2;
        }
    }
}
