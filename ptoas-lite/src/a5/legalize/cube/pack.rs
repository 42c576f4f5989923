//! Creates control words, and the sizes that they contain. All values are `i64`.

use ptobc::ir::{OpId, Type, TypeId, ValueId};
use ptobc::schema::{OpKind, Signedness, ops};
use ptobc::target::control_words::{BitField, FieldSource};

use crate::a5::control_words::select_masking;
use crate::a5::legalize::overflow::fit_to_field;
use crate::analysis::ranges::compute_zero_extended_range;
use crate::integer::Sign;
use crate::rewrite::Builder;

/// Packs a word with `layout`. Each field's value comes from `overrides`, or else from the op's operands or attributes.
pub fn pack_control_word(
    builder: &mut Builder,
    id: OpId,
    layout: &[BitField],
    overrides: &[(FieldSource, ValueId)],
) -> ValueId {
    let mut word = builder.create_i64(0);
    for field in layout {
        let op = builder.module.op(id);
        let name = field.source.get_op_field();
        let overridden = overrides.iter().find(|(source, _)| *source == field.source).map(|&(_, value)| value);
        let value = if let Some(value) = overridden.or_else(|| op.operand(name?)) {
            create_i64_bits(builder, value, Sign::Unsigned)
        } else if let Some(constant) = name.and_then(|name| op.int(name)) {
            builder.create_i64(constant)
        } else {
            continue;
        };
        let value = fit_to_field(builder, value, field);
        let masking = select_masking(field, compute_zero_extended_range(builder.module, value));
        word = field.insert_value(builder, word, value, masking);
    }
    word
}

/// The address of a pointer, or the bits of a scalar.
pub fn create_i64_bits(builder: &mut Builder, value: ValueId, sign: Sign) -> ValueId {
    let ty = builder.module.type_of(value);
    let Some(width) = ty.bits().filter(|_| !matches!(ty, Type::Ptr { .. })) else {
        return builder.create_value(ops::PTO_CASTPTR, &[value], TypeId::I64);
    };
    let cast = if ty.float_format().is_some() { ops::ARITH_BITCAST } else { ops::BUILTIN_UNREALIZED_CONVERSION_CAST };
    let signless_type = builder.module.intern_type(Type::Integer { sign: Signedness::Signless, width });
    let value = if builder.module.type_id(value) == signless_type {
        value
    } else {
        builder.create_value(cast, &[value], signless_type)
    };
    match sign {
        _ if width == 64 => value,
        Sign::Signed => builder.create_value(ops::ARITH_EXTSI, &[value], TypeId::I64),
        Sign::Unsigned => builder.create_value(ops::ARITH_EXTUI, &[value], TypeId::I64),
    }
}

/// A binary op with a constant on the right.
pub fn create_binary_imm(builder: &mut Builder, kind: OpKind, value: ValueId, immediate: i64) -> ValueId {
    let immediate = builder.create_i64(immediate);
    builder.create_same_type(kind, &[value, immediate])
}

/// `size / unit`, rounded up.
pub fn create_ceil_div(builder: &mut Builder, size: ValueId, unit: i64) -> ValueId {
    let padded = create_binary_imm(builder, ops::ARITH_ADDI, size, unit - 1);
    create_binary_imm(builder, ops::ARITH_DIVUI, padded, unit)
}

pub fn create_align_up(builder: &mut Builder, size: ValueId, unit: i64) -> ValueId {
    let count = create_ceil_div(builder, size, unit);
    create_binary_imm(builder, ops::ARITH_MULI, count, unit)
}
