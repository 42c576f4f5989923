//! Checks of values against the bit fields of control words.
//!
//! A micro-op truncates a run-time value to its field. A tile op would then transfer the wrong data, so it traps first.

use ptobc::ir::{OpId, TypeId, ValueId};
use ptobc::schema::ops;
use ptobc::target::control_words::BitField;

use super::cube::pack::create_binary_imm;
use crate::a5::control_words::describe_overflow;
use crate::a5::emit::list_control_fields;
use crate::analysis::ranges::compute_zero_extended_range;
use crate::rewrite::Builder;

/// Rejects an `i64` `value` that never fits `field`. Within a tile op, traps on one that does not fit at run time, and
/// returns it truncated, so that the micro-ops have the same meaning in a compiler that does not truncate.
pub fn fit_to_field(builder: &mut Builder, value: ValueId, field: &BitField) -> ValueId {
    let range = compute_zero_extended_range(builder.module, value);
    let max_value = field.get_max_value();
    if range.is_within(0, max_value) {
        return value;
    }
    let can_fit = if builder.traps_on_field_overflow { builder.check_range(value, 0, max_value) } else { true };
    let range = if can_fit { range } else { builder.compute_range(value) };
    if let Some(message) = describe_overflow(field, range) {
        builder.report_unsupported(message);
    }
    if builder.traps_on_field_overflow { create_binary_imm(builder, ops::ARITH_ANDI, value, max_value) } else { value }
}

/// Applies [`fit_to_field`] to each operand of a tile op's micro-op that the emitter packs into a control word.
pub fn fit_operands_to_fields(builder: &mut Builder, id: OpId) {
    for field in list_control_fields(builder.module.op(id).kind()) {
        let op = builder.module.op(id);
        let Some(group) = field.source.get_op_field().and_then(|name| op.def().operand_group(name)) else { continue };
        for index in op.get_signature().operand_range(group) {
            let operand = builder.module.op(id).operands()[index];
            if builder.module.type_id(operand) == TypeId::I64 {
                let truncated = fit_to_field(builder, operand, field);
                builder.module.set_operand(id, index, truncated);
            }
        }
    }
}
