//! Floating-point arithmetic. An op without a kernel in `element` is computed in `f64`, and rounded to its type.

use std::cmp::Ordering;

use ptobc::schema::cases::{ArithCmpf, ScalarCmpPredicate};
use ptobc::schema::ops::*;
use ptobc::schema::{CaseEnum, fields};

use crate::element::{
    BinaryKernel, BinaryOp, ElementType, FmaKernel, Rounding, UnaryKernel, UnaryOp, from_f64, sign_extend, to_f64,
};
use crate::program::{OpContext, OpEntry, Result};

pub const OPS: &[OpEntry] = &[
    (&[ARITH_ADDF, PTO_ADDF], |context| emit_binary(context, BinaryOp::Add)),
    (&[ARITH_SUBF, PTO_SUBF], |context| emit_binary(context, BinaryOp::Sub)),
    (&[ARITH_MULF, PTO_MULF], |context| emit_binary(context, BinaryOp::Mul)),
    (&[ARITH_DIVF, PTO_DIVF], |context| {
        // The quotient is correctly rounded, which satisfies each precision.
        context.mark_read(&[fields::PRECISION_TYPE]);
        emit_binary(context, BinaryOp::Div)
    }),
    (&[ARITH_REMF, PTO_REMF], |context| emit_binary(context, BinaryOp::Fmod)),
    (&[ARITH_MAXIMUMF, PTO_MAXIMUM], |context| emit_binary(context, BinaryOp::Max)),
    (&[ARITH_MINIMUMF, PTO_MINIMUM], |context| emit_binary(context, BinaryOp::Min)),
    (&[ARITH_MAXNUMF, PTO_MAXF], |context| emit_number_extremum(context, BinaryOp::Max)),
    (&[ARITH_MINNUMF, PTO_MINF], |context| emit_number_extremum(context, BinaryOp::Min)),
    (&[MATH_POWF, PTO_POW], |context| emit_binary(context, BinaryOp::Pow)),
    (&[ARITH_NEGF, PTO_NEGF], |context| emit_unary(context, UnaryOp::Neg)),
    (&[MATH_ABSF, PTO_ABSF], |context| emit_unary(context, UnaryOp::Abs)),
    (&[MATH_EXP, PTO_EXP], |context| emit_unary(context, UnaryOp::Exp)),
    (&[MATH_LOG, PTO_LOG], |context| emit_unary(context, UnaryOp::Log)),
    (&[MATH_SQRT, PTO_SQRT], |context| emit_unary(context, UnaryOp::Sqrt)),
    (&[MATH_RSQRT], |context| emit_unary(context, UnaryOp::Rsqrt)),
    (&[MATH_CEIL, PTO_CEIL], |context| emit_unary(context, UnaryOp::Round(Rounding::Ceil))),
    (&[MATH_FLOOR, PTO_FLOOR], |context| emit_unary(context, UnaryOp::Round(Rounding::Floor))),
    (&[MATH_ROUNDEVEN, PTO_RINT], |context| emit_unary(context, UnaryOp::Round(Rounding::NearestEven))),
    (&[MATH_ROUND, PTO_ROUND], |context| emit_unary(context, UnaryOp::Round(Rounding::NearestAway))),
    (&[MATH_TRUNC], |context| emit_unary(context, UnaryOp::Round(Rounding::Truncate))),
    (&[MATH_SIN, PTO_SIN], |context| emit_function(context, libm::sin)),
    (&[MATH_COS, PTO_COS], |context| emit_function(context, libm::cos)),
    (&[MATH_TAN], |context| emit_function(context, libm::tan)),
    (&[MATH_ASIN], |context| emit_function(context, libm::asin)),
    (&[MATH_ACOS], |context| emit_function(context, libm::acos)),
    (&[MATH_ATAN], |context| emit_function(context, libm::atan)),
    (&[MATH_SINH], |context| emit_function(context, libm::sinh)),
    (&[MATH_COSH], |context| emit_function(context, libm::cosh)),
    (&[MATH_TANH], |context| emit_function(context, libm::tanh)),
    (&[MATH_ASINH], |context| emit_function(context, libm::asinh)),
    (&[MATH_ACOSH], |context| emit_function(context, libm::acosh)),
    (&[MATH_ATANH], |context| emit_function(context, libm::atanh)),
    (&[MATH_CBRT], |context| emit_function(context, libm::cbrt)),
    (&[MATH_ERF], |context| emit_function(context, libm::erf)),
    (&[MATH_EXP2], |context| emit_function(context, libm::exp2)),
    (&[MATH_EXPM1], |context| emit_function(context, libm::expm1)),
    (&[MATH_LOG2], |context| emit_function(context, libm::log2)),
    (&[MATH_LOG10], |context| emit_function(context, libm::log10)),
    (&[MATH_LOG1P], |context| emit_function(context, libm::log1p)),
    (&[MATH_ATAN2], |context| {
        let ty = get_float_type(context)?;
        context.emit_lanewise(move |[lhs, rhs]| from_f64(ty, libm::atan2(to_f64(ty, lhs), to_f64(ty, rhs))))
    }),
    (&[MATH_COPYSIGN], |context| {
        let sign_bit = 1 << (get_float_type(context)?.get_byte_size() * 8 - 1);
        context.emit_lanewise(move |[lhs, rhs]| lhs & !sign_bit | rhs & sign_bit)
    }),
    (&[MATH_FPOWI], compile_integer_power),
    (&[MATH_FMA, PTO_FMA], |context| {
        let kernel = context.require_some(FmaKernel::resolve(get_float_type(context)?), "with this element type")?;
        context.emit_lanewise(move |[lhs, rhs, addend]| kernel.apply_bits(lhs, rhs, addend))
    }),
    (&[ARITH_CMPF, PTO_CMPF], compile_comparison),
];

/// The type of the lanes of the first operand.
fn get_float_type(context: &OpContext) -> Result<ElementType> {
    use ElementType::{Bf16, F16, F32, F64};
    let ty = context.get_value_element_type(context.op.operands()[0])?;
    context.require_some(matches!(ty, F16 | Bf16 | F32 | F64).then_some(ty), format_args!("on {ty}"))
}

fn emit_unary(context: &mut OpContext, op: UnaryOp) -> Result {
    let kernel = context.require_some(UnaryKernel::resolve(op, get_float_type(context)?), "with this element type")?;
    context.emit_lanewise(move |[value]| kernel.apply_bits(value))
}

fn emit_binary(context: &mut OpContext, op: BinaryOp) -> Result {
    let kernel = context.require_some(BinaryKernel::resolve(op, get_float_type(context)?), "with this element type")?;
    context.emit_lanewise(move |[lhs, rhs]| kernel.apply_bits(lhs, rhs))
}

/// A maximum or minimum in which a number takes precedence over a NaN.
fn emit_number_extremum(context: &mut OpContext, op: BinaryOp) -> Result {
    let ty = get_float_type(context)?;
    let kernel = context.require_some(BinaryKernel::resolve(op, ty), "with this element type")?;
    let replace_nan = move |bits, replacement| if to_f64(ty, bits).is_nan() { replacement } else { bits };
    context.emit_lanewise(move |[lhs, rhs]| kernel.apply_bits(replace_nan(lhs, rhs), replace_nan(rhs, lhs)))
}

fn emit_function(context: &mut OpContext, compute: fn(f64) -> f64) -> Result {
    let ty = get_float_type(context)?;
    context.emit_lanewise(move |[value]| from_f64(ty, compute(to_f64(ty, value))))
}

fn compile_integer_power(context: &mut OpContext) -> Result {
    let ty = get_float_type(context)?;
    let exponent = context.get_value(fields::RHS)?;
    let bit_width = context.get_value_lanes(exponent)?.bit_width;
    context.emit_lanewise(move |[base, exponent]| {
        let base = to_f64(ty, base);
        // The conversion to `f64` may lose the parity of the exponent, which determines the sign.
        let magnitude = libm::pow(base.abs(), sign_extend(exponent, bit_width) as f64);
        from_f64(ty, if exponent & 1 == 0 { magnitude } else { magnitude.copysign(base) })
    })
}

fn compile_comparison(context: &mut OpContext) -> Result {
    use ArithCmpf::*;
    let predicate = if context.op.kind() == ARITH_CMPF {
        context.get_case(fields::PREDICATE)?
    } else {
        match context.get_case(fields::PREDICATE)? {
            ScalarCmpPredicate::Eq => Oeq,
            ScalarCmpPredicate::Ne => One,
            ScalarCmpPredicate::Lt => Olt,
            ScalarCmpPredicate::Le => Ole,
            ScalarCmpPredicate::Gt => Ogt,
            ScalarCmpPredicate::Ge => Oge,
            predicate => {
                context.require_some(ArithCmpf::from_name(predicate.name().as_bytes()), "with this predicate")?
            }
        }
    };
    let if_less = matches!(predicate, Olt | Ole | One | Ord | Ult | Ule | Une | True);
    let if_equal = matches!(predicate, Oeq | Ole | Oge | Ord | Ueq | Ule | Uge | True);
    let if_greater = matches!(predicate, Ogt | Oge | One | Ord | Ugt | Uge | Une | True);
    let if_unordered = matches!(predicate, Ueq | Ugt | Uge | Ult | Ule | Une | Uno | True);
    let ty = get_float_type(context)?;
    context.emit_lanewise(move |[lhs, rhs]| {
        u64::from(match to_f64(ty, lhs).partial_cmp(&to_f64(ty, rhs)) {
            Some(Ordering::Less) => if_less,
            Some(Ordering::Equal) => if_equal,
            Some(Ordering::Greater) => if_greater,
            None => if_unordered,
        })
    })
}
