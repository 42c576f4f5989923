//! A fragment is stored in registers, which cannot be indexed dynamically, so loops that index one must be unrolled.

use foldhash::HashSet;
use ptobc::ir::{Attr, Module, Op, OpId, Owner, ValueId};
use ptobc::schema::{fields, ops};

use super::is_fragment;

/// Marks for full unrolling the loops whose block arguments index a fragment, and the loops in a section that contain
/// an access to a fragment.
pub fn mark_fragment_loops(module: &mut Module) {
    if !module.may_contain_op(ops::LLVM_ALLOCA) {
        return;
    }
    let mut uses = FragmentUses::default();
    uses.visit_op(module.root(), false);
    // The backward slice of the indices, up to block arguments.
    let mut visited = HashSet::default();
    let mut indexing_blocks = HashSet::default();
    while let Some(index) = uses.indices.pop() {
        if !visited.insert(index) {
            continue;
        }
        match module.owner(index) {
            Owner::Op(op) => uses.indices.extend(module.op(op).operands()),
            Owner::Block(block) => {
                indexing_blocks.insert(block);
            }
        }
    }
    let full = module.intern_str("full");
    let full = module.intern_attr(Attr::String(full));
    for (for_loop, in_section) in uses.loops {
        if in_section || module.op(for_loop).blocks().any(|body| indexing_blocks.contains(&body)) {
            module.set_attr(for_loop, fields::PTO_UNROLL, Some(full));
        }
    }
}

#[derive(Default)]
struct FragmentUses {
    pointers: HashSet<ValueId>,
    /// The index operands of the ops that compute `pointers`.
    indices: Vec<ValueId>,
    /// The loops that contain a use of `pointers`, and whether each is in a section.
    loops: Vec<(OpId, bool)>,
}

impl FragmentUses {
    /// Returns whether `op` or a nested op uses a pointer into a fragment.
    fn visit_op(&mut self, op: Op, in_section: bool) -> bool {
        let uses_pointer = op.operands().iter().any(|operand| self.pointers.contains(operand));
        if is_fragment(op) || uses_pointer && op.kind() == ops::LLVM_GETELEMENTPTR {
            self.pointers.extend(op.results());
            self.indices.extend(op.operands().iter().skip(1));
        }
        let children_in_section = in_section || op.kind() == ops::PTO_SECTION_SIMT;
        let mut has_nested_use = false;
        for child in op.children() {
            has_nested_use |= self.visit_op(child, children_in_section);
        }
        if has_nested_use && op.kind() == ops::SCF_FOR {
            self.loops.push((op.id(), in_section));
        }
        uses_pointer || has_nested_use
    }
}
