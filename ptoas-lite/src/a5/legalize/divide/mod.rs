//! Software expansions of integer division, correctly rounded float division, and float remainder.
//!
//! Vector division uses the algorithms of Huawei's kernel library, so that the results are bit-identical.

mod float;
mod format;
mod half;
mod integer;
mod remainder;
mod scalar;

use format::SINGLE;
use ptobc::ir::{Op, OpId, Type, ValueId};
use ptobc::schema::cases::DivPrecision;
use ptobc::schema::{Signedness, fields, types};
pub use scalar::expand_scalar_division;

use crate::a5::masked_builder::MaskedBuilder;
use crate::rewrite::Builder;

// The bit fields of an `f32`.
const SIGN_MASK: i64 = SINGLE.get_sign_mask();
const EXPONENT_MASK: i64 = SINGLE.get_exponent_mask();
const FRACTION_MASK: i64 = SINGLE.get_implicit_bit() - 1;
const FRACTION_BITS: i64 = SINGLE.fraction_bits;
const BIAS: i64 = SINGLE.get_bias();

/// Whether the hardware instruction implements the element type and `precisionType` of `op`.
pub fn is_native(op: Op) -> bool {
    let element_type =
        op.field_type(fields::LHS).map(|ty| ty.element().map_or(ty, |element_type| &op.module()[element_type]));
    match (element_type, op.get_case(fields::PRECISION_TYPE)) {
        (Some(Type::Integer { .. }), _) => false,
        (_, None | Some(DivPrecision::Intrinsic | DivPrecision::Precision1ulpFtzTrue)) => true,
        (element_type, precision) => {
            precision == Some(DivPrecision::DiffCompensation) && element_type != Some(&Type::Named(types::F32))
        }
    }
}

pub fn expand_vector_division(builder: &mut Builder, op_id: OpId) -> Option<ValueId> {
    let op = builder.module.op(op_id);
    let &[lhs, rhs, mask] = op.operands() else { return None };
    if is_native(op) {
        return None;
    }
    let precision = op.get_case(fields::PRECISION_TYPE).unwrap_or(DivPrecision::Intrinsic);
    let is_nearest = !matches!(precision, DivPrecision::Precision1ulpFtzTrue | DivPrecision::Precision1ulpFtzFalse);
    let preserves_subnormals =
        matches!(precision, DivPrecision::Precision0ulpFtzFalse | DivPrecision::Precision1ulpFtzFalse);
    let integer_format = builder.module[op.field_type(fields::LHS)?.element()?].integer_format();
    let mut masked = MaskedBuilder { builder, mask };
    match integer_format {
        None if preserves_subnormals => Some(masked.divide_f32_with_subnormals(lhs, rhs, is_nearest)),
        None => Some(masked.divide_f32_nearest(lhs, rhs)),
        Some((Signedness::Unsigned, 16)) => Some(masked.divide_u16(lhs, rhs)),
        Some((Signedness::Unsigned, 32)) => Some(masked.divide_u32(lhs, rhs)),
        Some((Signedness::Signless | Signedness::Signed, bit_width @ (16 | 32))) => {
            Some(masked.divide_signed(lhs, rhs, bit_width))
        }
        Some(_) => None,
    }
}
