//! Reductions that remove operands, results and arguments, together with their counterparts in other ops.

use foldhash::HashSet;
use pto_schema::{Arity, Trait, fields, ops};

use super::{Reduction, Target, collect_targets};
use crate::fuzzing::rewrite::{
    Substitute, apply_edits, collect_ops, define_missing_values, get_value_types, is_terminator, rebuild_arguments,
    rebuild_op,
};
use crate::ir::{Edits, Module, Op, OpId, UseLists, ValueId};

/// A result of a function, or of an op with regions, such as a loop-carried value.
pub const REMOVE_RESULTS: Reduction = Reduction {
    list_targets: |module| {
        collect_targets(module, |op| match op.function_type() {
            Some((_, results)) if op.entry_block(0).is_some() => (0..results.len()).collect(),
            _ if op.regions().is_empty() => Vec::new(),
            _ => (0..op.results().len()).collect(),
        })
    },
    apply: remove_results,
};

/// An optional or variadic operand.
pub const REMOVE_OPERANDS: Reduction = Reduction {
    list_targets: |module| {
        collect_targets(module, |op| {
            let groups = op.def().operands.iter().enumerate().filter(|(_, group)| group.arity != Arity::One);
            groups.flat_map(|(index, _)| op.get_signature().operand_range(index)).collect()
        })
    },
    apply: |module, targets| {
        Removals { operands: targets.iter().copied().collect(), values: HashSet::default() }.apply_to(module)
    },
};

/// An unused argument of a function.
pub const REMOVE_ARGUMENTS: Reduction = Reduction {
    list_targets: |module| {
        let uses = UseLists::new(module);
        collect_targets(module, |op| {
            let entry = op.entry_block(0).filter(|_| op.kind() == ops::FUNC_FUNC);
            let arguments = entry.into_iter().flat_map(|entry| module.arguments(entry)).enumerate();
            arguments.filter(|&(_, argument)| uses.get_uses(argument).is_empty()).map(|(index, _)| index).collect()
        })
    },
    apply: remove_arguments,
};

#[derive(Default)]
struct Removals {
    operands: HashSet<Target>,
    /// Results and block arguments.
    values: HashSet<ValueId>,
}

fn collect_calls(function: Op) -> Vec<OpId> {
    let Some(name) = function.string(fields::SYM_NAME) else { return Vec::new() };
    collect_ops(function.module(), |op| op.string(fields::CALLEE) == Some(name))
}

fn remove_results(module: &mut Module, targets: &[Target]) {
    let mut removals = Removals::default();
    for &(op, index) in targets {
        let op = module.op(op);
        let result_count = op.function_type().map_or(op.results().len(), |(_, results)| results.len());
        // The counterparts of the results are the last operands or arguments of their lists.
        let find_counterpart = |list_len: usize| (list_len + index).checked_sub(result_count);
        removals.values.extend(op.results().nth(index));
        for call in collect_calls(op) {
            removals.values.extend(module.op(call).results().nth(index));
        }
        for terminator in op.children().filter(|&child| is_terminator(child) && child.successors().is_empty()) {
            removals
                .operands
                .extend(find_counterpart(terminator.operands().len()).map(|index| (terminator.id(), index)));
        }
        if op.kind() == ops::SCF_FOR || op.kind() == ops::SCF_WHILE {
            removals.operands.extend(find_counterpart(op.operands().len()).map(|index| (op.id(), index)));
            for mut arguments in op.blocks().map(|block| module.arguments(block)) {
                removals.values.extend(find_counterpart(arguments.len()).and_then(|index| arguments.nth(index)));
            }
        }
    }
    removals.apply_to(module);
}

fn remove_arguments(module: &mut Module, targets: &[Target]) {
    let mut removals = Removals::default();
    for group in targets.chunk_by(|left, right| left.0 == right.0) {
        let function = module.op(group[0].0);
        let calls = collect_calls(function);
        for &(_, index) in group {
            removals.values.extend(function.entry_block(0).and_then(|entry| module.arguments(entry).nth(index)));
            removals.operands.extend(calls.iter().map(|&call| (call, index)));
        }
    }
    removals.apply_to(module);
}

impl Removals {
    fn apply_to(&self, module: &mut Module) {
        let mut edits = Edits::default();
        for op in collect_ops(module, |_| true) {
            for block in module.op(op).blocks().collect::<Vec<_>>() {
                let arguments: Vec<_> = module.arguments(block).filter(|value| !self.values.contains(value)).collect();
                if arguments.len() < module.arguments(block).len() {
                    let types = get_value_types(module, &arguments);
                    rebuild_arguments(module, &mut edits, block, &types, &arguments);
                }
            }
            self.remove_from_op(module, &mut edits, op);
        }
        apply_edits(module, edits);
        define_missing_values(module, Substitute::Argument);
    }

    fn remove_from_op(&self, module: &mut Module, edits: &mut Edits, id: OpId) {
        let op = module.op(id);
        let is_kept = |index: &usize| !self.operands.contains(&(id, *index));
        let operands: Vec<_> = (0..op.operands().len()).filter(is_kept).map(|index| op.operands()[index]).collect();
        let results: Vec<_> = op.results().filter(|result| !self.values.contains(result)).collect();
        if operands.len() == op.operands().len() && results.len() == op.results().len() {
            return;
        }
        let mut signature = op.get_signature().to_buf();
        if op.def().has(Trait::Segments) {
            for (group, len) in signature.segments.iter_mut().enumerate() {
                *len = op.get_signature().operand_range(group).filter(is_kept).count() as u32;
            }
        }
        signature.operand_types = get_value_types(module, &operands).into();
        signature.result_types = get_value_types(module, &results).into();
        rebuild_op(module, edits, id, signature, &operands, &results);
    }
}
