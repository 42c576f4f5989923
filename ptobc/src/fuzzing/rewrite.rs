//! The rewrites that the shrinker and the mutator share. Their callers verify the result.

use foldhash::{HashMap, HashSet};
use pto_schema::{Trait, fields, ops};

use crate::ir::{Attr, BlockId, Edits, Module, Op, OpId, SignatureBuf, Type, TypeId, ValueId};

/// The ops of `module` that satisfy `predicate`, in pre-order, without the root.
pub(super) fn collect_ops(module: &Module, predicate: impl Fn(Op) -> bool) -> Vec<OpId> {
    let mut found = Vec::new();
    for child in module.root().children() {
        child.walk(&mut |op| {
            if predicate(op) {
                found.push(op.id());
            }
        });
    }
    found
}

/// The number of ops nested in the root.
pub fn count_ops(module: &Module) -> usize {
    collect_ops(module, |_| true).len()
}

pub(super) fn collect_functions(module: &Module) -> Vec<OpId> {
    collect_ops(module, |op| op.kind() == ops::FUNC_FUNC && op.entry_block(0).is_some())
}

pub(super) fn is_terminator(op: Op) -> bool {
    op.def().has(Trait::Terminator)
}

pub(super) fn apply_edits(module: &mut Module, edits: Edits) {
    module.apply_edits(module.root().id(), edits);
}

/// Like [`Edits::replace_uses`], but skips a replacement that would close a cycle, as one in a graph region can.
pub(super) fn replace_value(edits: &mut Edits, old: ValueId, new: ValueId) {
    if edits.resolve_value(new) != old {
        edits.replace_uses(old, new);
    }
}

/// Replaces `op` with an op of `signature` that has the same regions and successors. Its results replace `old_results`.
pub(super) fn rebuild_op(
    module: &mut Module,
    edits: &mut Edits,
    op: OpId,
    mut signature: SignatureBuf,
    operands: &[ValueId],
    old_results: &[ValueId],
) {
    let regions = module.op(op).regions().to_vec();
    let successors = module.op(op).successors().to_vec();
    let signature = module.intern_signature(&mut signature);
    let replacement = module.add_op(signature, operands, &regions, &successors);
    module.copy_source_position(op, replacement);
    edits.replace(op, [replacement]);
    for (&old, new) in old_results.iter().zip(module.op(replacement).results()) {
        transfer_value(module, edits, old, new);
    }
}

/// Gives `block` new arguments of `types`. The first of them replace `old_arguments`.
pub(super) fn rebuild_arguments(
    module: &mut Module,
    edits: &mut Edits,
    block: BlockId,
    types: &[TypeId],
    old_arguments: &[ValueId],
) {
    module.set_arguments(block, types);
    for (&old, new) in old_arguments.iter().zip(module.arguments(block)) {
        transfer_value(module, edits, old, new);
    }
}

fn transfer_value(module: &mut Module, edits: &mut Edits, old: ValueId, new: ValueId) {
    edits.replace_uses(old, new);
    if let Some(name) = module.value_name(old) {
        module.set_value_name(new, name);
    }
    if let Some(location) = module.argument_location(old) {
        module.set_argument_location(new, location);
    }
}

pub(super) fn get_value_types(module: &Module, values: &[ValueId]) -> Vec<TypeId> {
    values.iter().map(|&value| module.type_id(value)).collect()
}

/// Sets each function's type to the types of its entry block arguments and of its `func.return` operands.
pub(super) fn update_function_types(module: &mut Module) {
    for function in collect_functions(module) {
        let op = module.op(function);
        let (Some(entry), Some((old_inputs, old_results))) = (op.entry_block(0), op.function_type()) else { continue };
        let inputs: Box<[_]> = module.arguments(entry).map(|argument| module.type_id(argument)).collect();
        let terminator = op.children().find(|child| child.kind() == ops::FUNC_RETURN);
        let results: Box<[_]> = terminator.map_or(old_results, |op| op.get_signature().operand_types).into();
        let stale_attrs = [
            (fields::ARG_ATTRS, inputs.len() != old_inputs.len()),
            (fields::RES_ATTRS, results.len() != old_results.len()),
        ];
        for (name, is_stale) in stale_attrs {
            if is_stale {
                module.set_attr(function, name, None);
            }
        }
        let ty = module.intern_type(Type::Function { inputs, results });
        let attr = module.intern_attr(Attr::Type(ty));
        module.set_attr(function, fields::FUNCTION_TYPE, Some(attr));
    }
}

/// What stands in for a value whose definition was erased.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Substitute {
    /// A new argument of the function.
    Argument,
    /// The constant 1 if the value is a number, and otherwise a new argument.
    Constant,
}

/// Replaces each operand whose definition is no longer in its function.
pub(super) fn define_missing_values(module: &mut Module, substitute: Substitute) {
    let mut edits = Edits::default();
    for function in collect_functions(module) {
        let Some(entry) = module.op(function).entry_block(0) else { continue };
        let mut arguments: Vec<_> = module.arguments(entry).collect();
        let mut constants = HashMap::default();
        for value in collect_missing_values(module.op(function)) {
            let ty = module.type_id(value);
            if substitute == Substitute::Constant
                && !constants.contains_key(&ty)
                && let Some((constant, result)) = build_constant(module, ty, 1)
            {
                edits.insert_at_start(entry, [constant]);
                constants.insert(ty, result);
            }
            match constants.get(&ty) {
                Some(&constant) => edits.replace_uses(value, constant),
                None => arguments.push(value),
            }
        }
        if arguments.len() > module.arguments(entry).len() {
            let types = get_value_types(module, &arguments);
            rebuild_arguments(module, &mut edits, entry, &types, &arguments);
        }
    }
    apply_edits(module, edits);
    update_function_types(module);
}

fn collect_missing_values(function: Op) -> Vec<ValueId> {
    let module = function.module();
    let mut visited = HashSet::default();
    function.walk(&mut |op| visited.extend(op.results().chain(op.blocks().flat_map(|block| module.arguments(block)))));
    let mut missing = Vec::new();
    function.walk(&mut |op| missing.extend(op.operands().iter().filter(|&&operand| visited.insert(operand))));
    missing
}

/// An `arith.constant` and its result; `None` unless `ty` is `index`, an integer of up to 64 bits or a float.
pub(super) fn build_constant(module: &mut Module, ty: TypeId, value: i64) -> Option<(OpId, ValueId)> {
    let attr = match (module[ty].integer_format(), module[ty].float_format()) {
        (Some((_, ..=64)), _) => module.int(ty, value),
        (_, Some(format)) => module.intern_attr(Attr::float(ty, crate::ir::float_from_f64(format, value as f64))),
        _ => return None,
    };
    let constant = module.build(ops::ARITH_CONSTANT).attr(fields::VALUE, attr).results([ty]).finish();
    Some((constant, module.op(constant).results().next()?))
}

/// Applies `change` to the type of every value, or to the slot type of a multi-tile buffer. An ill-formed result is
/// discarded.
pub(super) fn change_types(module: &mut Module, change: &dyn Fn(&mut Type)) {
    let old_types: Vec<_> = (0..module.get_type_count()).map(TypeId::from_index).collect();
    let mut new_types: Vec<TypeId> = Vec::new();
    for &old in &old_types {
        let mut ty = module[old].clone();
        match &mut ty {
            // A type is interned after its components.
            Type::MultiTileBuf { slot, .. } => *slot = new_types[slot.index()],
            ty => change(ty),
        }
        new_types.push(module.checked_type(ty).unwrap_or(old));
    }
    let mut edits = Edits::default();
    for op in collect_ops(module, |_| true) {
        for block in module.op(op).blocks().collect::<Vec<_>>() {
            let arguments: Vec<_> = module.arguments(block).collect();
            let types: Vec<_> = arguments.iter().map(|&value| new_types[module.type_id(value).index()]).collect();
            rebuild_arguments(module, &mut edits, block, &types, &arguments);
        }
        let mut signature = module.op(op).get_signature().to_buf();
        for ty in signature.operand_types.iter_mut().chain(&mut signature.result_types) {
            *ty = new_types[ty.index()];
        }
        if signature.view() != module.op(op).get_signature() {
            let operands = module.op(op).operands().to_vec();
            let results: Vec<_> = module.op(op).results().collect();
            rebuild_op(module, &mut edits, op, signature, &operands, &results);
        }
    }
    apply_edits(module, edits);
    update_function_types(module);
}

/// The distinct static sizes above 1 in the types of the module's values, in ascending order.
pub(super) fn collect_sizes(module: &Module) -> Vec<i64> {
    let mut sizes = Vec::new();
    module.root().walk(&mut |op| {
        for value in op.results().chain(op.blocks().flat_map(|block| module.arguments(block))) {
            let ty = match module.type_of(value) {
                Type::MultiTileBuf { slot, .. } => &module[*slot],
                ty => ty,
            };
            sizes.extend(ty.shape().into_iter().chain(ty.valid_shape()).flatten().filter(|&&size| size > 1));
        }
    });
    sizes.sort_unstable();
    sizes.dedup();
    sizes
}

/// Replaces the size `old` with `new` in every shape and valid shape; with an `axis`, only along that axis. Without one,
/// `index` constants change too, since they specify the same sizes to the ops that create views.
pub(super) fn replace_size(module: &mut Module, old: i64, new: i64, axis: Option<usize>) {
    let replace_in = |sizes: &mut [i64]| {
        for (index, size) in sizes.iter_mut().enumerate() {
            if *size == old && axis.is_none_or(|axis| axis == index) {
                *size = new;
            }
        }
    };
    change_types(module, &|ty| match ty {
        Type::TileBuf(tile) => [&mut tile.shape, &mut tile.valid].into_iter().for_each(|sizes| replace_in(sizes)),
        Type::ConvTileBuf(tile) => [&mut tile.shape, &mut tile.valid].into_iter().for_each(|sizes| replace_in(sizes)),
        Type::Shaped(shaped) => replace_in(shaped.shape.as_deref_mut().unwrap_or_default()),
        _ => {}
    });
    if axis.is_none() {
        let old_attr = module.int(TypeId::INDEX, old);
        let new_attr = module.int(TypeId::INDEX, new);
        for constant in collect_ops(module, |op| op.attr_id(fields::VALUE) == Some(old_attr)) {
            module.set_attr(constant, fields::VALUE, Some(new_attr));
        }
    }
}
