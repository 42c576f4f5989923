//! Reductions that erase ops. They differ in what happens to the users of the results.

use foldhash::HashSet;
use pto_schema::{Trait, ops};

use super::{Reduction, Target, collect_op_targets};
use crate::fuzzing::rewrite::{Substitute, apply_edits, define_missing_values, is_terminator, replace_value};
use crate::ir::{Edits, Module, Op, UseLists, ValueId};

/// Functions and nested modules.
pub const ERASE_SYMBOLS: Reduction = Reduction {
    list_targets: |module| {
        collect_op_targets(module, |op| op.def().has(Trait::Symbol) || op.kind() == ops::BUILTIN_MODULE)
    },
    apply: erase_with_users,
};

pub const ERASE_WITH_USERS: Reduction =
    Reduction { list_targets: |module| collect_op_targets(module, |op| !is_terminator(op)), apply: erase_with_users };

/// Replaces an op with an operand that has the type of its result.
pub const FORWARD_OPERANDS: Reduction = Reduction {
    list_targets: |module| {
        collect_op_targets(module, |op| op.results().any(|result| find_operand_of_same_type(op, result).is_some()))
    },
    apply: forward_operands,
};

pub const REPLACE_WITH_CONSTANTS: Reduction = Reduction {
    list_targets: |module| collect_op_targets(module, |op| op.results().len() > 0 && !op.def().has(Trait::Constant)),
    apply: |module, targets| erase_ops(module, targets, Edits::default(), Substitute::Constant),
};

pub const REPLACE_WITH_ARGUMENTS: Reduction = Reduction {
    list_targets: |module| collect_op_targets(module, |op| op.results().len() > 0 && !op.def().has(Trait::Constant)),
    apply: |module, targets| erase_ops(module, targets, Edits::default(), Substitute::Argument),
};

fn erase_ops(module: &mut Module, targets: &[Target], mut edits: Edits, substitute: Substitute) {
    for &(op, _) in targets {
        edits.erase(op);
    }
    apply_edits(module, edits);
    define_missing_values(module, substitute);
}

/// Erases the forward slice of `targets`, except terminators.
fn erase_with_users(module: &mut Module, targets: &[Target]) {
    let uses = UseLists::new(module);
    let mut slice = targets.to_vec();
    let mut visited: HashSet<_> = targets.iter().map(|&(op, _)| op).collect();
    let mut index = 0;
    while let Some(&(op, _)) = slice.get(index) {
        for user in module.op(op).results().flat_map(|result| uses.get_uses(result)) {
            if !is_terminator(module.op(user.op)) && visited.insert(user.op) {
                slice.push((user.op, 0));
            }
        }
        index += 1;
    }
    erase_ops(module, &slice, Edits::default(), Substitute::Argument);
}

pub(super) fn find_operand_of_same_type(op: Op, value: ValueId) -> Option<ValueId> {
    let module = op.module();
    op.operands().iter().copied().find(|&operand| module.type_id(operand) == module.type_id(value))
}

fn forward_operands(module: &mut Module, targets: &[Target]) {
    let mut edits = Edits::default();
    for op in targets.iter().map(|&(op, _)| module.op(op)) {
        for result in op.results() {
            if let Some(operand) = find_operand_of_same_type(op, result) {
                replace_value(&mut edits, result, operand);
            }
        }
    }
    erase_ops(module, targets, edits, Substitute::Argument);
}
