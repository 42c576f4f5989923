//! Liveness analysis: the live range of each root of the alias analysis, over a linear numbering of the ops.

use std::ops::Range;

use ptobc::ir::{BlockId, Module, Op, ValueId};
use ptobc::schema::fields;

use super::aliases::{AliasAnalysis, Origin, extend_range, uses_only_descriptors};
use super::scalar_evolution::may_repeat_blocks;

pub const ALWAYS_LIVE: Range<u64> = 0..u64::MAX;

/// Whether a back end's code for an op accesses the op's `tmp` operand.
pub type ScratchPredicate = fn(Op) -> bool;

/// Which `tmp` operands count as uses.
#[derive(Clone, Copy)]
pub enum ScratchUses {
    All,
    /// Those of the ops that satisfy the predicate.
    Accessed(ScratchPredicate),
}

/// For each root, the positions from its first use to its last, or `None` if it is unused. The position of an op is its
/// index in a pre-order traversal.
pub fn compute_live_ranges(
    module: &Module,
    aliases: &AliasAnalysis,
    scratch_uses: ScratchUses,
) -> Vec<Option<Range<u64>>> {
    let root_count = aliases.roots.len();
    let mut analysis = LivenessAnalysis {
        aliases,
        scratch_uses,
        next_position: 0,
        loop_stack: Vec::new(),
        loop_depths: vec![0; root_count],
        live_ranges: vec![None; root_count],
    };
    analysis.visit_op(module.root());
    let mut live_ranges = analysis.live_ranges;
    for (root, live_range) in aliases.roots.iter().zip(&mut live_ranges) {
        if root.escapes {
            *live_range = Some(ALWAYS_LIVE);
        }
    }
    // A use of a phi is a use of every root in its alias class.
    let phi_ranges = aliases.compute_class_ranges(|index| {
        live_ranges[index].clone().filter(|_| aliases.roots[index].origin == Origin::Phi)
    });
    for (root, live_range) in aliases.roots.iter().zip(&mut live_ranges) {
        if let Some(phi_range) = &phi_ranges[root.alias_class] {
            extend_range(live_range, phi_range);
        }
    }
    live_ranges
}

struct LivenessAnalysis<'a> {
    aliases: &'a AliasAnalysis,
    scratch_uses: ScratchUses,
    next_position: u64,
    /// For each enclosing loop, the roots that it uses but does not define. The next iteration may read them, so they
    /// are live throughout the loop.
    loop_stack: Vec<Vec<usize>>,
    /// For each root, the number of loops that enclose its definition.
    loop_depths: Vec<usize>,
    live_ranges: Vec<Option<Range<u64>>>,
}

impl LivenessAnalysis<'_> {
    fn visit_op(&mut self, op: Op) {
        let position = self.next_position;
        self.next_position += 1;
        if !uses_only_descriptors(op) {
            op.results().for_each(|result| self.record_definition(result));
            let ignored_indices = self.get_ignored_operands(op);
            for (index, &operand) in op.operands().iter().enumerate() {
                if !ignored_indices.contains(&index) {
                    self.record_use(operand, position..position + 1);
                }
            }
        }
        if !op.regions().is_empty() {
            self.visit_regions(op, position);
        }
    }

    /// The indices of the operands that do not count as uses.
    fn get_ignored_operands(&self, op: Op) -> Range<usize> {
        if let ScratchUses::Accessed(accesses_scratch) = self.scratch_uses
            && let Some(group) = op.def().operand_group(fields::TMP)
            && !accesses_scratch(op)
        {
            return op.get_signature().operand_range(group);
        }
        0..0
    }

    fn visit_regions(&mut self, op: Op, position: u64) {
        let module = op.module();
        let arguments = op.blocks().flat_map(|block| module.arguments(block));
        arguments.clone().for_each(|argument| self.record_definition(argument));
        let is_loop = may_repeat_blocks(op);
        if is_loop {
            self.loop_stack.push(Vec::new());
        }
        for &region in op.regions() {
            for &block in module.blocks(region) {
                module.ops(block).for_each(|child| self.visit_op(child));
                // Branches may execute the blocks in any order, so no root is local to one iteration.
                if module.blocks(region).len() > 1 {
                    self.extend_across_loop(module, block);
                }
            }
        }
        let op_range = position..self.next_position;
        if is_loop && let Some(live_through_roots) = self.loop_stack.pop() {
            for root in live_through_roots {
                extend_range(&mut self.live_ranges[root], &op_range);
            }
        }
        // A tile that is passed into or out of a region is live throughout the op.
        for value in arguments.chain(op.results()) {
            self.record_use(value, op_range.clone());
        }
    }

    /// Makes the results of the ops in `block` live throughout the innermost loop.
    fn extend_across_loop(&mut self, module: &Module, block: BlockId) {
        let Some(live_through_roots) = self.loop_stack.last_mut() else { return };
        let references = module.ops(block).flat_map(Op::results).filter_map(|value| self.aliases.get_reference(value));
        live_through_roots.extend(references.map(|reference| reference.root));
    }

    fn record_definition(&mut self, value: ValueId) {
        if let Some(reference) = self.aliases.get_reference(value) {
            self.loop_depths[reference.root] = self.loop_stack.len();
        }
    }

    fn record_use(&mut self, value: ValueId, positions: Range<u64>) {
        let Some(reference) = self.aliases.get_reference(value) else { return };
        extend_range(&mut self.live_ranges[reference.root], &positions);
        if let Some(live_through_roots) = self.loop_stack.get_mut(self.loop_depths[reference.root]) {
            live_through_roots.push(reference.root);
        }
    }
}
