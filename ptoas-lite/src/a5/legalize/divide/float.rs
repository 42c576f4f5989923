//! `f32` vector division with correct rounding, and with the subnormal numbers that `pto.vdiv` flushes to zero.

use ptobc::ir::ValueId;
use ptobc::schema::OpKind;
use ptobc::schema::cases::VectorCmp;
use ptobc::schema::ops::*;

use super::format::{FloatFormat, SINGLE};
use super::{BIAS, EXPONENT_MASK, FRACTION_BITS, FRACTION_MASK, SIGN_MASK};
use crate::a5::masked_builder::{LaneType, MaskedBuilder};

const UNSIGNED_LANE: LaneType = SINGLE.get_unsigned_lane();
const SIGNED_LANE: LaneType = SINGLE.get_signed_lane();

/// The dividend or the divisor.
pub(super) struct DivisionOperand {
    magnitude: ValueId,
    pub is_subnormal: ValueId,
    pub is_normal: ValueId,
    /// The operand, with subnormal lanes scaled by `2^fraction_bits` into the normal range.
    pub normalized: ValueId,
}

/// The lanes where the magnitude of the exact quotient is above that of the computed quotient, and where it is equal.
struct Residual {
    is_above: ValueId,
    is_exact: ValueId,
}

impl MaskedBuilder<'_, '_> {
    /// Selects, of the native quotient and its two neighboring floats, the one with the smallest residual.
    pub fn divide_f32_nearest(&mut self, lhs: ValueId, rhs: ValueId) -> ValueId {
        let native = self.create_op(PTO_VDIV, &[lhs, rhs]);
        let negated_divisor = self.create_scalar_op(PTO_VMULS, rhs, -1.0);
        let [previous, next] = [-1.0, 1.0].map(|step| {
            let bits = self.create_bitcast(native, SIGNED_LANE);
            let neighbor_bits = self.create_scalar_op(PTO_VADDS, bits, step);
            self.create_bitcast(neighbor_bits, LaneType::F32)
        });
        let [native_error, previous_error, next_error] = [native, previous, next].map(|candidate| {
            let residual = self.create_op(PTO_VMULA, &[lhs, candidate, negated_divisor]);
            self.create_op(PTO_VABS, &[residual])
        });
        let is_native_nearer = self.create_cmp(VectorCmp::Lt, native_error, previous_error);
        let nearest = self.create_select(is_native_nearer, native, previous);
        let min_error = self.create_select(is_native_nearer, native_error, previous_error);
        let is_next_nearer = self.create_cmp(VectorCmp::Lt, next_error, min_error);
        let nearest = self.create_select(is_next_nearer, next, nearest);

        // A zero, infinite or NaN quotient is not adjusted.
        let negative_bits = self.create_bits_op(PTO_VOR, native, UNSIGNED_LANE, SIGN_MASK);
        let is_non_finite = self.create_scalar_cmp(VectorCmp::Ge, negative_bits, f32::NEG_INFINITY.to_bits().into());
        let is_zero = self.create_scalar_cmp(VectorCmp::Eq, native, 0.0);
        let is_special = self.create_op(PTO_POR, &[is_non_finite, is_zero]);
        self.create_select(is_special, native, nearest)
    }

    /// Divides the significands, and computes the exponent in integer arithmetic. `is_nearest` selects correct rounding.
    pub fn divide_f32_with_subnormals(&mut self, lhs: ValueId, rhs: ValueId, is_nearest: bool) -> ValueId {
        let operands = [lhs, rhs].map(|operand| {
            let magnitude = self.create_op(PTO_VABS, &[operand]);
            let min_normal = self.create_broadcast(LaneType::F32, f32::MIN_POSITIVE.into());
            let is_subnormal = self.create_cmp(VectorCmp::Lt, magnitude, min_normal);
            self.normalize_operand(SINGLE, operand, magnitude, is_subnormal)
        });
        let is_finite_nonzero = self.create_finite_nonzero_mask(SINGLE, &operands);
        let [dividend, divisor] = operands
            .each_ref()
            .map(|operand| self.with_mask(is_finite_nonzero).extract_significand(SINGLE, operand.normalized));
        let unscaled = if is_nearest {
            self.divide_f32_nearest(dividend, divisor)
        } else {
            self.create_op(PTO_VDIV, &[dividend, divisor])
        };
        let scale = self.subtract_exponents(&operands);
        let mut finite_lanes = self.with_mask(is_finite_nonzero);
        let residual = if is_nearest { Some(finite_lanes.compute_residual(dividend, divisor, unscaled)) } else { None };
        let quotient = finite_lanes.create_ldexp(unscaled, scale, residual);
        self.propagate_nans(SINGLE, quotient, &operands)
    }

    pub(super) fn normalize_operand(
        &mut self,
        format: FloatFormat,
        value: ValueId,
        magnitude: ValueId,
        is_subnormal: ValueId,
    ) -> DivisionOperand {
        let scaled = self.with_mask(is_subnormal).create_scalar_op(PTO_VMULS, value, format.get_implicit_bit() as f64);
        let is_normal = self.create_op(PTO_PNOT, &[is_subnormal]);
        DivisionOperand { magnitude, is_subnormal, is_normal, normalized: self.create_select(is_normal, value, scaled) }
    }

    /// Creates the mask of the lanes where neither operand is infinite or zero.
    pub(super) fn create_finite_nonzero_mask(
        &mut self,
        format: FloatFormat,
        operands: &[DivisionOperand; 2],
    ) -> ValueId {
        let [is_infinite, is_zero] = [format.get_exponent_mask(), 0].map(|bits| {
            operands
                .each_ref()
                .map(|operand| self.create_bits_cmp(VectorCmp::Eq, operand.magnitude, format.get_unsigned_lane(), bits))
        });
        let mut is_special = self.create_op(PTO_POR, &is_infinite);
        for condition in is_zero {
            is_special = self.create_op(PTO_POR, &[is_special, condition]);
        }
        self.create_op(PTO_PNOT, &[is_special])
    }

    /// Replaces `quotient` with a quiet NaN in the lanes where either operand is NaN.
    pub(super) fn propagate_nans(
        &mut self,
        format: FloatFormat,
        quotient: ValueId,
        operands: &[DivisionOperand; 2],
    ) -> ValueId {
        let nan_masks =
            operands.each_ref().map(|operand| self.create_cmp(VectorCmp::Ne, operand.magnitude, operand.magnitude));
        let is_nan = self.create_op(PTO_POR, &nan_masks);
        let nan_bits = format.get_exponent_mask() + format.get_implicit_bit() / 2;
        let nan = self.create_broadcast(format.get_unsigned_lane(), nan_bits as f64);
        self.replace_bits(is_nan, quotient, nan)
    }

    /// Sets the unbiased exponent of `value` to zero. Inactive lanes are unchanged.
    pub(super) fn extract_significand(&mut self, format: FloatFormat, value: ValueId) -> ValueId {
        let lane_type = format.get_unsigned_lane();
        let sign_and_fraction =
            self.create_bits_op(PTO_VAND, value, lane_type, format.get_sign_mask() + format.get_implicit_bit() - 1);
        let biased =
            self.create_bits_op(PTO_VADD, sign_and_fraction, lane_type, format.get_bias() * format.get_implicit_bit());
        self.replace_bits(self.mask, value, biased)
    }

    fn subtract_exponents(&mut self, operands: &[DivisionOperand; 2]) -> ValueId {
        let exponents = operands.each_ref().map(|operand| self.extract_biased_exponent(SINGLE, operand.normalized));
        let mut difference = self.create_op(PTO_VSUB, &exponents);
        for (operand, correction) in operands.iter().zip([-FRACTION_BITS, FRACTION_BITS]) {
            difference =
                self.with_mask(operand.is_subnormal).update_active_lanes(PTO_VADDS, difference, correction as f64);
        }
        difference
    }

    pub(super) fn extract_biased_exponent(&mut self, format: FloatFormat, value: ValueId) -> ValueId {
        let field = self.create_bits_op(PTO_VAND, value, format.get_unsigned_lane(), format.get_exponent_mask());
        let exponent = self.create_shift(PTO_VSHRS, field, format.fraction_bits);
        self.create_bitcast(exponent, format.get_signed_lane())
    }

    fn compute_residual(&mut self, dividend: ValueId, divisor: ValueId, quotient: ValueId) -> Residual {
        let negated_divisor = self.create_scalar_op(PTO_VMULS, divisor, -1.0);
        let residual = self.create_op(PTO_VMULA, &[dividend, quotient, negated_divisor]);
        let sign = self.create_bits_op(PTO_VAND, dividend, UNSIGNED_LANE, SIGN_MASK);
        let is_positive = self.create_bits_cmp(VectorCmp::Eq, sign, UNSIGNED_LANE, 0);
        let is_negative = self.create_op(PTO_PNOT, &[is_positive]);
        let has_dividend_sign =
            [(VectorCmp::Gt, is_positive), (VectorCmp::Lt, is_negative)].map(|(predicate, dividend_mask)| {
                let residual_mask = self.create_scalar_cmp(predicate, residual, 0.0);
                self.create_op(PTO_PAND, &[residual_mask, dividend_mask])
            });
        Residual {
            is_above: self.create_op(PTO_POR, &has_dividend_sign),
            is_exact: self.create_scalar_cmp(VectorCmp::Eq, residual, 0.0),
        }
    }

    /// Computes `value * 2^scale`, which may be infinite, normal, zero or subnormal.
    fn create_ldexp(&mut self, value: ValueId, scale: ValueId, residual: Option<Residual>) -> ValueId {
        let [sign, fraction] =
            [SIGN_MASK, FRACTION_MASK].map(|field| self.create_bits_op(PTO_VAND, value, UNSIGNED_LANE, field));
        let value_exponent = self.extract_biased_exponent(SINGLE, value);
        let value_exponent = self.create_bits_op(PTO_VSUB, value_exponent, SIGNED_LANE, BIAS);
        let exponent = self.create_op(PTO_VADD, &[value_exponent, scale]);
        let significand = self.create_bits_op(PTO_VOR, fraction, UNSIGNED_LANE, FRACTION_MASK + 1);

        let (overflows, is_finite) = self.partition_lanes(VectorCmp::Gt, exponent, SIGNED_LANE, BIAS);
        let infinity = self.with_mask(overflows).create_bits_op(PTO_VOR, sign, UNSIGNED_LANE, EXPONENT_MASK);

        let (is_normal, underflows) =
            self.with_mask(is_finite).partition_lanes(VectorCmp::Ge, exponent, SIGNED_LANE, 1 - BIAS);
        let mut normal_lanes = self.with_mask(is_normal);
        let biased = normal_lanes.create_scalar_op(PTO_VADDS, exponent, BIAS as f64);
        let exponent_field = normal_lanes.create_shift(PTO_VSHLS, biased, FRACTION_BITS);
        let exponent_field = normal_lanes.create_bitcast(exponent_field, UNSIGNED_LANE);
        let sign_and_exponent = normal_lanes.create_op(PTO_VOR, &[sign, exponent_field]);
        let normal = normal_lanes.create_op(PTO_VOR, &[sign_and_exponent, fraction]);

        let min_exponent = self.create_broadcast(SIGNED_LANE, (1 - BIAS) as f64);
        let shift = self.with_mask(underflows).create_op(PTO_VSUB, &[min_exponent, exponent]);
        let (is_zero, is_subnormal) =
            self.with_mask(underflows).partition_lanes(VectorCmp::Gt, shift, SIGNED_LANE, FRACTION_BITS + 1);
        let rounded = self.with_mask(is_subnormal).shift_right_rounded(significand, shift, residual);
        let subnormal = self.with_mask(is_subnormal).create_op(PTO_VOR, &[sign, rounded]);

        let cases = [(overflows, infinity), (is_normal, normal), (is_zero, sign), (is_subnormal, subnormal)];
        cases.into_iter().fold(value, |result, (mask, bits)| self.replace_bits(mask, result, bits))
    }

    /// Shifts `significand` right by `shift` bits, rounding to nearest. `residual` breaks a tie; an exact tie, or one
    /// without `residual`, rounds to even.
    fn shift_right_rounded(&mut self, significand: ValueId, shift: ValueId, residual: Option<Residual>) -> ValueId {
        let one = self.create_broadcast(UNSIGNED_LANE, 1.0);
        let half_shift = self.create_bits_op(PTO_VSUB, shift, SIGNED_LANE, 1);
        let truncated = self.create_op(PTO_VSHR, &[significand, shift]);
        let [ulp, half_ulp] = [shift, half_shift].map(|bit_index| self.create_op(PTO_VSHL, &[one, bit_index]));
        let discarded_mask = self.create_op(PTO_VSUB, &[ulp, one]);
        let discarded = self.create_op(PTO_VAND, &[significand, discarded_mask]);
        let is_above_half = self.create_cmp(VectorCmp::Gt, discarded, half_ulp);
        let is_tie = self.create_cmp(VectorCmp::Eq, discarded, half_ulp);
        let lowest_bit = self.create_op(PTO_VAND, &[truncated, one]);
        let is_odd = self.create_bits_cmp(VectorCmp::Ne, lowest_bit, UNSIGNED_LANE, 0);
        let tie_rounds_up = match residual {
            None => self.create_op(PTO_PAND, &[is_tie, is_odd]),
            Some(Residual { is_above, is_exact }) => {
                let is_exact_and_odd = self.create_op(PTO_PAND, &[is_exact, is_odd]);
                let rounds_up = self.create_op(PTO_POR, &[is_above, is_exact_and_odd]);
                self.create_op(PTO_PAND, &[rounds_up, is_tie])
            }
        };
        let rounds_up = self.create_op(PTO_POR, &[is_above_half, tie_rounds_up]);
        let incremented = self.with_mask(rounds_up).create_op(PTO_VADD, &[truncated, one]);
        self.create_select(rounds_up, incremented, truncated)
    }

    /// Splits the active lanes into those where `predicate` is true of `register` and `limit`, and the rest.
    pub(super) fn partition_lanes(
        &mut self,
        predicate: VectorCmp,
        register: ValueId,
        lane_type: LaneType,
        limit: i64,
    ) -> (ValueId, ValueId) {
        let matching = self.create_bits_cmp(predicate, register, lane_type, limit);
        (matching, self.create_op(PTO_PNOT, &[matching]))
    }

    /// Applies the vector-scalar op `kind` to the active lanes of `register`. Inactive lanes are unchanged.
    pub fn update_active_lanes(&mut self, kind: OpKind, register: ValueId, scalar: f64) -> ValueId {
        let updated = self.create_scalar_op(kind, register, scalar);
        self.create_select(self.mask, updated, register)
    }

    fn replace_bits(&mut self, mask: ValueId, value: ValueId, bits: ValueId) -> ValueId {
        let replacement = self.create_bitcast_like(bits, value);
        self.create_select(mask, replacement, value)
    }

    /// Applies `kind` to `register`, bitcast to `lane_type`, and a broadcast of `constant`.
    pub(super) fn create_bits_op(
        &mut self,
        kind: OpKind,
        register: ValueId,
        lane_type: LaneType,
        constant: i64,
    ) -> ValueId {
        let operands = [self.create_bitcast(register, lane_type), self.create_broadcast(lane_type, constant as f64)];
        self.create_op(kind, &operands)
    }

    pub(super) fn create_bits_cmp(
        &mut self,
        predicate: VectorCmp,
        register: ValueId,
        lane_type: LaneType,
        constant: i64,
    ) -> ValueId {
        let bits = self.create_bitcast(register, lane_type);
        let constant = self.create_broadcast(lane_type, constant as f64);
        self.create_cmp(predicate, bits, constant)
    }
}
