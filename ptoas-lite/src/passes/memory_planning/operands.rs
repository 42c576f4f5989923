//! Adds the optional operands that memory planning supplies: `addr` and `tmp`.

use ptobc::ir::{Edits, Module, OpId, ValueId};
use ptobc::schema::FieldName;

/// Inserts `definition` before `op`, and replaces `op` with a copy whose optional operand `field` is the result of
/// `definition`. `op` must have no regions, and must not have that operand yet.
pub fn add_operand(module: &mut Module, edits: &mut Edits, op: OpId, field: FieldName, definition: OpId) {
    module.copy_source_position(op, definition);
    let value = module.op(definition).results().next().expect("`definition` has a result");
    let replacement = clone_with_operand(module, op, field, value);
    edits.replace(op, [definition, replacement]);
    for (old_result, new_result) in module.op(op).results().zip(module.op(replacement).results()) {
        edits.replace_uses(old_result, new_result);
        if let Some(name) = module.value_name(old_result) {
            module.set_value_name(new_result, name);
        }
    }
}

fn clone_with_operand(module: &mut Module, op: OpId, field: FieldName, value: ValueId) -> OpId {
    let original = module.op(op);
    debug_assert!(original.regions().is_empty() && original.operand(field).is_none());
    let group = original.def().operand_group(field).expect("the op's definition has the operand `field`");
    let index = original.get_signature().operand_range(group).start;
    let mut operands = original.operands().to_vec();
    operands.insert(index, value);
    let mut signature = original.get_signature().to_buf();
    signature.operand_types.insert(index, module.type_id(value));
    if let Some(segment_size) = signature.segments.get_mut(group) {
        *segment_size += 1;
    }
    let signature = module.intern_signature(&mut signature);
    let clone = module.add_op(signature, &operands, &[], &[]);
    module.copy_source_position(op, clone);
    clone
}
