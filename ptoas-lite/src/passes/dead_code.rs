//! Dead code elimination: erases the ops that have no side effect and no used result.

use ptobc::ir::{Edits, Module, Op};
use ptobc::schema::{Trait, ops};

use crate::analysis::effects::{is_load, is_pure};

pub fn eliminate_dead_code(module: &mut Module) {
    let mut is_used = vec![false; module.get_value_count()];
    for function in super::collect_function_ids(module) {
        let mut edits = Edits::default();
        erase_dead_ops(module.op(function), &mut is_used, &mut edits);
        module.apply_edits(function, edits);
    }
}

/// Frees the erased ops and all value names, if the module is large enough for their memory to matter.
pub fn compact_module(module: &mut Module) {
    const MIN_OP_COUNT: usize = 1 << 16;
    if module.get_op_count() >= MIN_OP_COUNT {
        let (compacted, roots) = module.extract_ops(&[module.root().id()]);
        *module = compacted;
        module.set_root(roots[0]);
    }
}

/// A backward traversal, which visits every use before its definition: the rewriter sorts blocks in reverse postorder.
/// `is_used` is indexed by value.
fn erase_dead_ops(parent: Op, is_used: &mut [bool], edits: &mut Edits) {
    let module = parent.module();
    for &block in parent.regions().iter().rev().flat_map(|&region| module.blocks(region).iter().rev()) {
        for op in module.ops(block).rev() {
            let is_live = op.results().any(|result| is_used[result.index()])
                || op.def().has(Trait::Terminator)
                || has_side_effect(op);
            if !is_live {
                edits.erase(op.id());
                continue;
            }
            for operand in op.operands() {
                is_used[operand.index()] = true;
            }
            erase_dead_ops(op, is_used, edits);
        }
    }
}

fn has_side_effect(op: Op) -> bool {
    match op.kind() {
        ops::SCF_FOR | ops::SCF_IF | ops::SCF_INDEX_SWITCH => op.children().any(has_side_effect),
        ops::SCF_YIELD | ops::PTO_GET_CLOCK32 | ops::PTO_GET_CLOCK64 => false,
        _ => !is_pure(op) && !is_load(op),
    }
}
