//! Correctly rounded scalar `f32` division, as long division in 32-bit integers.

use ptobc::ir::{OpId, Type, TypeId, ValueId};
use ptobc::schema::cases::ArithCmpi;
use ptobc::schema::ops::*;
use ptobc::schema::{OpKind, fields, types};

use super::{BIAS, EXPONENT_MASK, FRACTION_BITS, FRACTION_MASK, SIGN_MASK, is_native};
use crate::rewrite::Builder;

/// The quotient bits computed at each step. A remainder is below 2^24, so it can be shifted by up to 7 bits. The widths
/// sum to `FRACTION_BITS + EXTRA_BITS`.
const DIGIT_WIDTHS: [i64; 4] = [7, 6, 6, 6];
const EXTRA_BITS: i64 = 2;

pub fn expand_scalar_division(builder: &mut Builder, op_id: OpId) -> Option<ValueId> {
    let op = builder.module.op(op_id);
    let &[lhs, rhs] = op.operands() else { return None };
    if is_native(op) || *op.field_type(fields::LHS)? != Type::Named(types::F32) {
        return None;
    }
    let float_type = builder.module.type_id(lhs);
    let mut i32_builder = I32Builder { builder, float_type };
    let [dividend, dividend_exponent] = i32_builder.normalize_operand(lhs);
    let [divisor, divisor_exponent] = i32_builder.normalize_operand(rhs);

    // Doubling a dividend that is below the divisor puts the quotient in [1, 2).
    let is_below_divisor = i32_builder.create_slt(dividend, divisor);
    let shift = i32_builder.builder.create_value(ARITH_EXTUI, &[is_below_divisor], TypeId::I32);
    let dividend = i32_builder.create_binary(ARITH_SHLI, dividend, shift);
    let exponent = i32_builder.create_binary(ARITH_SUBI, dividend_exponent, divisor_exponent);
    let exponent = i32_builder.create_binary(ARITH_SUBI, exponent, shift);
    let mut quotient = i32_builder.create_constant(1);
    let mut remainder = i32_builder.create_binary(ARITH_SUBI, dividend, divisor);
    for width in DIGIT_WIDTHS {
        let shifted_remainder = i32_builder.create_binary_imm(ARITH_SHLI, remainder, width);
        let shifted_quotient = i32_builder.create_binary_imm(ARITH_SHLI, quotient, width);
        let digit = i32_builder.create_binary(ARITH_DIVUI, shifted_remainder, divisor);
        let product = i32_builder.create_binary(ARITH_MULI, digit, divisor);
        quotient = i32_builder.create_binary(ARITH_ORI, shifted_quotient, digit);
        remainder = i32_builder.create_binary(ARITH_SUBI, shifted_remainder, product);
    }
    let magnitude = i32_builder.round_to_nearest_even(quotient, remainder, exponent);

    let [lhs_bits, rhs_bits] = [lhs, rhs].map(|operand| i32_builder.create_bitcast(operand));
    let sign = i32_builder.create_binary(ARITH_XORI, lhs_bits, rhs_bits);
    let sign = i32_builder.create_binary_imm(ARITH_ANDI, sign, SIGN_MASK);
    let result_bits = i32_builder.create_binary(ARITH_ORI, magnitude, sign);
    let conditions = [lhs_bits, rhs_bits].map(|bits| i32_builder.create_is_finite_nonzero(bits));
    let are_finite_nonzero = builder.create_same_type(ARITH_ANDI, &conditions);
    let result = builder.create_value(ARITH_BITCAST, &[result_bits], float_type);
    let native = builder.create_same_type(ARITH_DIVF, &[lhs, rhs]);
    Some(builder.create_value(ARITH_SELECT, &[are_finite_nonzero, result, native], float_type))
}

/// Creates `arith` ops on `i32`.
struct I32Builder<'a, 'm> {
    builder: &'a mut Builder<'m>,
    float_type: TypeId,
}

impl I32Builder<'_, '_> {
    /// Returns the significand of `value` with its leading one at bit 23, and the biased exponent, which is below 1 for
    /// a subnormal.
    fn normalize_operand(&mut self, value: ValueId) -> [ValueId; 2] {
        let bits = self.create_bitcast(value);
        let magnitude = self.create_binary_imm(ARITH_ANDI, bits, !SIGN_MASK);
        let min_normal = self.create_constant(FRACTION_MASK + 1);
        let is_subnormal = self.create_slt(magnitude, min_normal);
        // The fraction of a subnormal converts exactly, to a normal number 2^149 times as large.
        let scaled = self.builder.create_value(ARITH_SITOFP, &[magnitude], self.float_type);
        let scaled = self.create_bitcast(scaled);
        let normalized = self.create_select(is_subnormal, scaled, magnitude);
        let fraction = self.create_binary_imm(ARITH_ANDI, normalized, FRACTION_MASK);
        let exponent = self.create_binary_imm(ARITH_SHRUI, normalized, FRACTION_BITS);
        let subnormal_exponent = self.create_binary_imm(ARITH_SUBI, exponent, BIAS + FRACTION_BITS - 1);
        [
            self.create_binary_imm(ARITH_ORI, fraction, FRACTION_MASK + 1),
            self.create_select(is_subnormal, subnormal_exponent, exponent),
        ]
    }

    /// Returns the bits of `quotient * 2^exponent`, rounded to nearest with ties to even. A carry out of the significand
    /// increments the exponent field.
    fn round_to_nearest_even(&mut self, quotient: ValueId, remainder: ValueId, exponent: ValueId) -> ValueId {
        // The leading one adds 1 to `biased`. If `biased` is negative, the result is subnormal and loses more bits.
        let biased = self.create_binary_imm(ARITH_ADDI, exponent, BIAS - 1);
        let clamped = self.create_binary_imm(ARITH_MAXSI, biased, 0);
        let one = self.create_constant(1);
        let subnormal_shift = self.create_binary(ARITH_SUBI, clamped, biased);
        let shift = self.create_binary_imm(ARITH_ADDI, subnormal_shift, EXTRA_BITS + 1);
        let shift = self.create_binary_imm(ARITH_MINSI, shift, 30);
        let doubled = self.create_binary_imm(ARITH_SHLI, quotient, 1);
        let sticky_bit = self.create_binary(ARITH_MINUI, remainder, one);
        let unrounded = self.create_binary(ARITH_ORI, doubled, sticky_bit);
        let truncated = self.create_binary(ARITH_SHRUI, unrounded, shift);
        let ulp = self.create_binary(ARITH_SHLI, one, shift);
        let lowest_bit = self.create_binary(ARITH_ANDI, truncated, one);
        let half_ulp = self.create_binary_imm(ARITH_SHRUI, ulp, 1);
        let rounding_bias = self.create_binary(ARITH_SUBI, half_ulp, one);
        let rounded = self.create_binary(ARITH_ADDI, unrounded, rounding_bias);
        let rounded = self.create_binary(ARITH_ADDI, rounded, lowest_bit);
        let significand = self.create_binary(ARITH_SHRUI, rounded, shift);
        let clamped = self.create_binary_imm(ARITH_MINSI, clamped, 2 * BIAS);
        let exponent_field = self.create_binary_imm(ARITH_SHLI, clamped, FRACTION_BITS);
        let bits = self.create_binary(ARITH_ADDI, exponent_field, significand);
        self.create_binary_imm(ARITH_MINUI, bits, EXPONENT_MASK)
    }

    fn create_is_finite_nonzero(&mut self, bits: ValueId) -> ValueId {
        let magnitude = self.create_binary_imm(ARITH_ANDI, bits, !SIGN_MASK);
        let zero = self.create_constant(0);
        let infinity = self.create_constant(EXPONENT_MASK);
        let is_nonzero = self.create_slt(zero, magnitude);
        let is_finite = self.create_slt(magnitude, infinity);
        self.create_binary(ARITH_ANDI, is_nonzero, is_finite)
    }

    fn create_constant(&mut self, value: i64) -> ValueId {
        self.builder.create_int(TypeId::I32, value)
    }

    fn create_bitcast(&mut self, value: ValueId) -> ValueId {
        self.builder.create_value(ARITH_BITCAST, &[value], TypeId::I32)
    }

    fn create_binary(&mut self, kind: OpKind, lhs: ValueId, rhs: ValueId) -> ValueId {
        self.builder.create_same_type(kind, &[lhs, rhs])
    }

    fn create_binary_imm(&mut self, kind: OpKind, lhs: ValueId, rhs: i64) -> ValueId {
        let rhs = self.create_constant(rhs);
        self.create_binary(kind, lhs, rhs)
    }

    fn create_slt(&mut self, lhs: ValueId, rhs: ValueId) -> ValueId {
        self.builder.create_cmpi(ArithCmpi::Slt, [lhs, rhs])
    }

    fn create_select(&mut self, condition: ValueId, true_value: ValueId, false_value: ValueId) -> ValueId {
        self.builder.create_value(ARITH_SELECT, &[condition, true_value, false_value], TypeId::I32)
    }
}
