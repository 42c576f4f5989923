//! Reductions of control flow: regions, branches and blocks.

use foldhash::HashSet;
use pto_schema::{Trait, fields, ops};

use super::erase::find_operand_of_same_type;
use super::{Reduction, Target, collect_op_targets, collect_targets};
use crate::fuzzing::rewrite::{
    Substitute, apply_edits, collect_ops, define_missing_values, is_terminator, replace_value,
};
use crate::ir::{BlockId, Edits, Module, Op, Parents, Region, ValueId};

/// Replaces an op with the body of one of its regions, such as one iteration of a loop.
pub const INLINE_REGIONS: Reduction = Reduction {
    list_targets: |module| {
        collect_targets(module, |op| {
            let can_inline = op.kind() != ops::FUNC_FUNC && op.id() != module.root().id();
            (0..op.regions().len())
                .filter(|&index| can_inline && module.blocks(op.regions()[index]).len() == 1)
                .collect()
        })
    },
    apply: inline_regions,
};

/// Removes all blocks of an optional region, such as an `else` branch.
pub const CLEAR_REGIONS: Reduction = Reduction {
    list_targets: |module| {
        collect_targets(module, |op| {
            let can_clear = !op.def().has(Trait::Isolated);
            (0..op.regions().len()).filter(|&index| can_clear && op.entry_block(index).is_some()).collect()
        })
    },
    apply: |module, targets| targets.iter().for_each(|&(op, index)| module.set_region(op, index, Region::default())),
};

/// Replaces a conditional branch with one of its edges, and erases the blocks that become unreachable.
pub const FOLD_BRANCHES: Reduction = Reduction {
    list_targets: |module| {
        collect_targets(module, |op| {
            let is_conditional = op.kind() == ops::CF_COND_BR || op.kind() == ops::CF_SWITCH;
            if is_conditional { (0..op.successors().len()).collect() } else { Vec::new() }
        })
    },
    apply: fold_branches,
};

/// Replaces a `cf.br` with the ops of its successor. The result is valid if that has no other predecessor.
pub const MERGE_BLOCKS: Reduction = Reduction {
    list_targets: |module| collect_op_targets(module, |op| op.kind() == ops::CF_BR),
    apply: merge_first_block,
};

fn inline_regions(module: &mut Module, targets: &[Target]) {
    let mut edits = Edits::default();
    let mut inlined_ops = HashSet::default();
    // Inner ops come first, so that erasing the other regions of an outer op overrides their edits.
    for &(op, region) in targets.iter().rev() {
        let op = module.op(op);
        let Some(body) = op.entry_block(region).filter(|_| inlined_ops.insert(op.id())) else { continue };
        edits.inline_regions(op.id());
        for child in op.blocks().filter(|&block| block != body).flat_map(|block| module.ops(block)) {
            edits.erase(child.id());
        }
        // An induction variable takes the lower bound, and the loop-carried values the last operands.
        for argument in module.arguments(body) {
            if let Some(operand) = find_operand_of_same_type(op, argument) {
                replace_value(&mut edits, argument, operand);
            }
        }
        let carried_arguments = module.arguments(body).skip(usize::from(op.kind() == ops::SCF_FOR));
        replace_from_end(module, &mut edits, carried_arguments.collect(), op.operands());
        if let Some(terminator) = module.ops(body).next_back().filter(|&last| is_terminator(last)) {
            edits.erase(terminator.id());
            replace_from_end(module, &mut edits, op.results().collect(), terminator.operands());
        }
    }
    apply_edits(module, edits);
    define_missing_values(module, Substitute::Argument);
}

/// Aligns the ends of both lists, and replaces each old value whose counterpart has the same type.
fn replace_from_end(module: &Module, edits: &mut Edits, old_values: Vec<ValueId>, new_values: &[ValueId]) {
    for (&old, &new) in old_values.iter().rev().zip(new_values.iter().rev()) {
        if module.type_id(old) == module.type_id(new) {
            replace_value(edits, old, new);
        }
    }
}

fn fold_branches(module: &mut Module, targets: &[Target]) {
    let mut edits = Edits::default();
    let mut folded_ops = HashSet::default();
    for &(op, edge) in targets.iter().filter(|(op, _)| folded_ops.insert(*op)) {
        let Some((successor, operands)) = module.op(op).edges().nth(edge) else { continue };
        let operands = operands.to_vec();
        let branch = module.build(ops::CF_BR).operands(fields::DEST_OPERANDS, operands).successor(successor).finish();
        edits.replace(op, [branch]);
    }
    apply_edits(module, edits);
    erase_unreachable_blocks(module);
}

fn merge_first_block(module: &mut Module, targets: &[Target]) {
    let branch = module.op(targets[0].0);
    let Some((block, index)) = Parents::new(module).get_position(branch.id()) else { return };
    let Some((successor, operands)) = branch.edges().next().filter(|&(successor, _)| successor != block) else {
        return;
    };
    let other_predecessors = collect_ops(module, |op| op.id() != branch.id() && op.successors().contains(&successor));
    if !other_predecessors.is_empty() {
        return;
    }
    let mut edits = Edits::default();
    replace_from_end(module, &mut edits, module.arguments(successor).collect(), operands);
    let merged_ops = [&module.op_ids(block)[..index], module.op_ids(successor)].concat();
    module.set_ops(block, &merged_ops);
    module.set_ops(successor, &[]);
    apply_edits(module, edits);
    erase_unreachable_blocks(module);
}

fn erase_unreachable_blocks(module: &mut Module) {
    for op in collect_ops(module, |op| !op.regions().is_empty()) {
        for (index, region) in module.op(op).regions().to_vec().into_iter().enumerate() {
            let mut reachable: HashSet<BlockId> = HashSet::default();
            let mut worklist: Vec<_> = module.op(op).entry_block(index).into_iter().collect();
            while let Some(block) = worklist.pop() {
                if reachable.insert(block) {
                    worklist.extend(module.ops(block).flat_map(Op::successors));
                }
            }
            let blocks: Vec<_> =
                module.blocks(region).iter().copied().filter(|block| reachable.contains(block)).collect();
            let region = module.add_region(&blocks);
            module.set_region(op, index, region);
        }
    }
    define_missing_values(module, Substitute::Argument);
}
