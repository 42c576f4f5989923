//! Reductions that keep the structure of a module: of operands, attributes, sizes and integers.

use foldhash::HashMap;
use pto_schema::Trait;

use super::{Reduction, Target, collect_targets};
use crate::fuzzing::rewrite::{apply_edits, collect_sizes, replace_size};
use crate::ir::{Attr, Edits, Module, Op, Parents, ValueId};

/// Replaces an op with the first op of its block that has the same signature, or a constant with the first of its type.
pub const MERGE_VALUES: Reduction = Reduction {
    list_targets: |module| find_duplicates(module).into_iter().map(|(target, _)| target).collect(),
    apply: |module, targets| {
        let duplicates: HashMap<_, _> = find_duplicates(module).into_iter().collect();
        let mut edits = Edits::default();
        for target in targets {
            edits.replace_with_values(module.op(target.0), &[duplicates[target]]);
        }
        apply_edits(module, edits);
    },
};

/// Removes an optional or undeclared attribute, or restores a default. The undeclared ones follow the declared slots.
pub const REMOVE_ATTRIBUTES: Reduction =
    Reduction { list_targets: |module| collect_targets(module, list_removable_attrs), apply: remove_attrs };

/// Halves one size throughout the module. The index of a target selects the size and the axis.
pub const HALVE_SIZES: Reduction = Reduction {
    list_targets: |module| {
        (0..collect_sizes(module).len() * AXES.len()).map(|index| (module.root().id(), index)).collect()
    },
    apply: |module, targets| {
        let sizes = collect_sizes(module);
        for &(_, index) in targets {
            let size = sizes[index / AXES.len()];
            replace_size(module, size, size / 2, AXES[index % AXES.len()]);
        }
    },
};

const AXES: [Option<usize>; 3] = [Some(0), Some(1), None];

pub const CLEAR_INTEGERS: Reduction = Reduction {
    list_targets: |module| list_integers(module, 0),
    apply: |module, targets| change_integers(module, targets, |_| 0),
};

pub const RESET_INTEGERS: Reduction = Reduction {
    list_targets: |module| list_integers(module, 1),
    apply: |module, targets| change_integers(module, targets, |_| 1),
};

pub const HALVE_INTEGERS: Reduction = Reduction {
    list_targets: |module| list_integers(module, 1),
    apply: |module, targets| change_integers(module, targets, |value| value / 2),
};

/// Each op of one result that an earlier op of its block can replace, with that op's result.
fn find_duplicates(module: &Module) -> Vec<(Target, ValueId)> {
    let parents = Parents::new(module);
    let mut first_results = HashMap::default();
    let mut duplicates = Vec::new();
    module.root().walk(&mut |op| {
        let Some(result) = op.results().next().filter(|_| op.results().len() == 1) else { return };
        let block = parents.get_position(op.id()).map(|(block, _)| block);
        let signature = if op.def().has(Trait::Constant) { None } else { Some(op.get_signature_id()) };
        let first_result = *first_results.entry((block, signature, module.type_id(result))).or_insert(result);
        if first_result != result {
            duplicates.push(((op.id(), 0), first_result));
        }
    });
    duplicates
}

fn list_removable_attrs(op: Op) -> Vec<usize> {
    let module = op.module();
    let signature = op.get_signature();
    let is_removable = |&slot: &usize| {
        let declared = &op.def().attributes[slot];
        signature.attrs[slot].is_some_and(|attr| {
            declared.default.map_or(declared.optional, |default| !module.equals_literal(attr, default))
        })
    };
    let slot_count = signature.attrs.len();
    let undeclared = module.get_extra_attrs(signature).iter().enumerate();
    let undeclared = undeclared.filter(|(_, entry)| &module[entry.0] != crate::ir::FOREIGN_NAME.as_bytes());
    (0..slot_count).filter(is_removable).chain(undeclared.map(|(index, _)| slot_count + index)).collect()
}

fn remove_attrs(module: &mut Module, targets: &[Target]) {
    // In reverse order, a removal does not shift the indices of the remaining targets.
    for &(op, index) in targets.iter().rev() {
        let signature = module.op(op).get_signature();
        let name = match module.op(op).def().attributes.get(index) {
            Some(declared) => declared.name.as_bytes().to_vec(),
            None => module[module.get_extra_attrs(signature)[index - signature.attrs.len()].0].to_vec(),
        };
        module.set_attr(op, &name[..], None);
    }
}

/// The declared integer attributes whose magnitude exceeds `max_magnitude`, unless they have their default.
fn list_integers(module: &Module, max_magnitude: u64) -> Vec<Target> {
    collect_targets(module, |op| {
        let attrs = op.get_signature().attrs;
        let is_reducible = |&slot: &usize| {
            let Some(attr) = attrs[slot] else { return false };
            let is_default =
                op.def().attributes[slot].default.is_some_and(|default| module.equals_literal(attr, default));
            !is_default && matches!(module[attr], Attr::Int { value, .. } if value.unsigned_abs() > max_magnitude)
        };
        (0..attrs.len()).filter(is_reducible).collect()
    })
}

fn change_integers(module: &mut Module, targets: &[Target], change: fn(i64) -> i64) {
    for &(op, slot) in targets {
        let field = module.op(op).def().attributes[slot].field;
        if let Some(&Attr::Int { ty, value }) = module.op(op).attr(field) {
            let attr = module.int(ty, change(value));
            module.set_attr(op, field, Some(attr));
        }
    }
}
