//! Integer arithmetic. Results wrap. Only a division can fail, since the compiler speculates the other ops.

use ptobc::schema::cases::{ArithCmpi, ScalarCmpPredicate};
use ptobc::schema::fields;
use ptobc::schema::ops::*;

use crate::element::sign_extend;
use crate::program::{OpContext, OpEntry, Result};

pub const OPS: &[OpEntry] = &[
    (&[ARITH_ADDI, PTO_ADDI], |context| context.emit_lanewise(|[lhs, rhs]| lhs.wrapping_add(rhs))),
    (&[ARITH_SUBI, PTO_SUBI], |context| context.emit_lanewise(|[lhs, rhs]| lhs.wrapping_sub(rhs))),
    (&[ARITH_MULI, PTO_MULI], |context| context.emit_lanewise(|[lhs, rhs]| lhs.wrapping_mul(rhs))),
    (&[ARITH_ANDI, PTO_AND], |context| context.emit_lanewise(|[lhs, rhs]| lhs & rhs)),
    (&[ARITH_ORI, PTO_OR], |context| context.emit_lanewise(|[lhs, rhs]| lhs | rhs)),
    (&[ARITH_XORI, PTO_XOR], |context| context.emit_lanewise(|[lhs, rhs]| lhs ^ rhs)),
    (&[PTO_NEGI], |context| context.emit_lanewise(|[value]| value.wrapping_neg())),
    (&[ARITH_SHLI, PTO_SHL], |context| context.emit_lanewise(|[lhs, rhs]| if rhs < 64 { lhs << rhs } else { 0 })),
    (&[ARITH_SHRSI, ARITH_SHRUI, PTO_SHR], compile_right_shift),
    (&[ARITH_DIVSI, ARITH_DIVUI, PTO_DIVI], |context| emit_division(context, i64::wrapping_div, |lhs, rhs| lhs / rhs)),
    (&[ARITH_REMSI, ARITH_REMUI, PTO_REMI], |context| emit_division(context, i64::wrapping_rem, |lhs, rhs| lhs % rhs)),
    (&[ARITH_FLOORDIVSI, PTO_FLOORDIV], |context| emit_division(context, divide_floor, |lhs, rhs| lhs / rhs)),
    (&[ARITH_CEILDIVSI, ARITH_CEILDIVUI, PTO_CEILDIV], |context| emit_division(context, divide_ceil, u64::div_ceil)),
    (&[ARITH_MAXSI, ARITH_MAXUI, PTO_MAXI], |context| {
        let bias = get_order_bias(context, context.is_signed(&[ARITH_MAXUI])?)?;
        context.emit_lanewise(move |[lhs, rhs]| (lhs ^ bias).max(rhs ^ bias) ^ bias)
    }),
    (&[ARITH_MINSI, ARITH_MINUI, PTO_MINI], |context| {
        let bias = get_order_bias(context, context.is_signed(&[ARITH_MINUI])?)?;
        context.emit_lanewise(move |[lhs, rhs]| (lhs ^ bias).min(rhs ^ bias) ^ bias)
    }),
    (&[MATH_ABSI, PTO_ABSI], |context| {
        let sign_bit = get_order_bias(context, context.is_signed(&[])?)?;
        context.emit_lanewise(move |[value]| if value & sign_bit == 0 { value } else { value.wrapping_neg() })
    }),
    (&[ARITH_CMPI, PTO_CMPI], compile_comparison),
    (&[ARITH_ADDUI_EXTENDED, PTO_ADDUI_EXTENDED], |context| {
        let max = u64::MAX >> (64 - context.get_operand_bit_width()?);
        context.emit_lanewise(|[lhs, rhs]| lhs.wrapping_add(rhs))?;
        context.emit_fallible_lanewise(1, move |[lhs, rhs]| Ok((lhs > max - rhs).into()))
    }),
    (&[ARITH_MULSI_EXTENDED, ARITH_MULUI_EXTENDED, PTO_MUL_EXTENDED], |context| {
        emit_product(context, 0, false)?;
        emit_product(context, 1, true)
    }),
    (&[PTO_MULHI], |context| emit_product(context, 0, true)),
    (&[PTO_MUL_I32TOI64], |context| emit_product(context, 0, false)),
    (&[PTO_PRMT], |context| context.emit_lanewise(permute_bytes)),
    (&[MATH_CTPOP], |context| context.emit_lanewise(|[value]| value.count_ones().into())),
    (&[MATH_CTLZ], |context| {
        let unused_bit_count = 64 - context.get_operand_bit_width()?;
        context.emit_lanewise(move |[value]| (value.leading_zeros() - unused_bit_count).into())
    }),
    (&[MATH_CTTZ], |context| {
        let bit_width = context.get_operand_bit_width()?;
        context.emit_lanewise(move |[value]| value.trailing_zeros().min(bit_width).into())
    }),
    (&[MATH_IPOWI], |context| {
        let bit_width = context.get_operand_bit_width()?;
        context.emit_lanewise(move |[base, exponent]| {
            compute_power(sign_extend(base, bit_width), sign_extend(exponent, bit_width)) as u64
        })
    }),
];

/// The bits to invert in the zero-extended operands, so that their unsigned order is the order of their values.
fn get_order_bias(context: &mut OpContext, is_signed: bool) -> Result<u64> {
    Ok(u64::from(is_signed) << (context.get_operand_bit_width()? - 1))
}

fn compile_right_shift(context: &mut OpContext) -> Result {
    let bit_width = context.get_operand_bit_width()?;
    if context.is_signed(&[ARITH_SHRUI])? {
        context.emit_lanewise(move |[lhs, rhs]| (sign_extend(lhs, bit_width) >> rhs.min(63)) as u64)
    } else {
        context.emit_lanewise(|[lhs, rhs]| if rhs < 64 { lhs >> rhs } else { 0 })
    }
}

fn emit_division(
    context: &mut OpContext,
    divide_signed: impl Fn(i64, i64) -> i64 + Send + Sync + 'static,
    divide_unsigned: impl Fn(u64, u64) -> u64 + Send + Sync + 'static,
) -> Result {
    let bit_width = context.get_operand_bit_width()?;
    let is_signed = context.is_signed(&[ARITH_DIVUI, ARITH_REMUI, ARITH_CEILDIVUI])?;
    context.emit_fallible_lanewise(0, move |[lhs, rhs]| match rhs {
        0 => Err("division by zero"),
        _ if is_signed => Ok(divide_signed(sign_extend(lhs, bit_width), sign_extend(rhs, bit_width)) as u64),
        _ => Ok(divide_unsigned(lhs, rhs)),
    })
}

fn divide_floor(lhs: i64, rhs: i64) -> i64 {
    lhs.wrapping_div(rhs) - i64::from(lhs.wrapping_rem(rhs) != 0 && (lhs < 0) != (rhs < 0))
}

fn divide_ceil(lhs: i64, rhs: i64) -> i64 {
    lhs.wrapping_div(rhs) + i64::from(lhs.wrapping_rem(rhs) != 0 && (lhs < 0) == (rhs < 0))
}

fn compile_comparison(context: &mut OpContext) -> Result {
    use ArithCmpi::*;
    let (predicate, is_signed) = if context.op.kind() == ARITH_CMPI {
        let predicate = context.get_case(fields::PREDICATE)?;
        (predicate, matches!(predicate, Slt | Sle | Sgt | Sge))
    } else {
        let predicate = match context.get_case(fields::PREDICATE)? {
            ScalarCmpPredicate::Eq => Eq,
            ScalarCmpPredicate::Ne => Ne,
            ScalarCmpPredicate::Lt => Slt,
            ScalarCmpPredicate::Le => Sle,
            ScalarCmpPredicate::Gt => Sgt,
            ScalarCmpPredicate::Ge => Sge,
            _ => return context.reject("its predicate applies only to floats"),
        };
        (predicate, context.is_signed(&[])?)
    };
    let bias = get_order_bias(context, is_signed)?;
    match predicate {
        Eq => context.emit_lanewise(|[lhs, rhs]| (lhs == rhs).into()),
        Ne => context.emit_lanewise(|[lhs, rhs]| (lhs != rhs).into()),
        Slt | Ult => context.emit_lanewise(move |[lhs, rhs]| (lhs ^ bias < rhs ^ bias).into()),
        Sle | Ule => context.emit_lanewise(move |[lhs, rhs]| (lhs ^ bias <= rhs ^ bias).into()),
        Sgt | Ugt => context.emit_lanewise(move |[lhs, rhs]| (lhs ^ bias > rhs ^ bias).into()),
        Sge | Uge => context.emit_lanewise(move |[lhs, rhs]| (lhs ^ bias >= rhs ^ bias).into()),
    }
}

/// Computes the result `result_index`: the low bits of the full product, or its high half.
fn emit_product(context: &mut OpContext, result_index: usize, is_high_half: bool) -> Result {
    let bit_width = context.get_operand_bit_width()?;
    let is_signed = context.is_signed(&[ARITH_MULUI_EXTENDED])?;
    let shift = if is_high_half { bit_width } else { 0 };
    let extend = move |bits: u64| if is_signed { i128::from(sign_extend(bits, bit_width)) } else { bits.into() };
    context.emit_fallible_lanewise(result_index, move |[lhs, rhs]| {
        Ok((extend(lhs).wrapping_mul(extend(rhs)) >> shift) as u64)
    })
}

/// Nibble `i` of `selector` selects byte `i` of the result: 0 to 3 from `rhs`, and 4 to 7 from `lhs`.
fn permute_bytes([lhs, rhs, selector]: [u64; 3]) -> u64 {
    let bytes = (lhs << 32 | rhs).to_le_bytes();
    u32::from_le_bytes([0, 4, 8, 12].map(|shift| bytes[(selector >> shift & 7) as usize])).into()
}

/// A negative `exponent` gives the truncated reciprocal, or 0 for a zero `base`.
fn compute_power(base: i64, exponent: i64) -> i64 {
    if exponent < 0 && base.unsigned_abs() != 1 {
        return 0;
    }
    let exponent = exponent.unsigned_abs();
    (0..64 - exponent.leading_zeros()).rfold(1, |power: i64, bit_index| {
        power.wrapping_mul(power).wrapping_mul(if exponent >> bit_index & 1 == 0 { 1 } else { base })
    })
}
