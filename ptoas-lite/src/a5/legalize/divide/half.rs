//! `f16` vector division with the subnormal numbers that `pto.vdiv` flushes to zero.

use ptobc::ir::ValueId;
use ptobc::schema::cases::VectorCmp;
use ptobc::schema::ops::*;

use super::float::DivisionOperand;
use super::format::HALF;
use crate::a5::masked_builder::{LaneType, MaskedBuilder};

const UNSIGNED_LANE: LaneType = HALF.get_unsigned_lane();
const SIGNED_LANE: LaneType = HALF.get_signed_lane();
/// The biased exponent that the smallest subnormal number would have, and that of infinity.
const MIN_SUBNORMAL_EXPONENT: i64 = 1 - HALF.fraction_bits;
const INFINITY_EXPONENT: i64 = 2 * HALF.get_bias() + 1;

impl MaskedBuilder<'_, '_> {
    /// Divides the significands, and multiplies by 2 to the exponent difference. The error is at most 1 ULP.
    pub fn divide_f16_with_subnormals(&mut self, lhs: ValueId, rhs: ValueId) -> ValueId {
        let operands = [lhs, rhs].map(|operand| {
            let magnitude = self.create_op(PTO_VABS, &[operand]);
            let is_subnormal = self.create_bits_cmp(VectorCmp::Lt, magnitude, UNSIGNED_LANE, HALF.get_implicit_bit());
            self.normalize_operand(HALF, operand, magnitude, is_subnormal)
        });
        let is_finite_nonzero = self.create_finite_nonzero_mask(HALF, &operands);
        let significands = operands
            .each_ref()
            .map(|operand| self.with_mask(is_finite_nonzero).extract_significand(HALF, operand.normalized));
        let unscaled = self.create_op(PTO_VDIV, &significands);
        let unscaled = self.undo_normalization(unscaled, &operands);
        let sign = self.create_bits_op(PTO_VAND, unscaled, UNSIGNED_LANE, HALF.get_sign_mask());
        let exponents = operands.each_ref().map(|operand| self.extract_biased_exponent(HALF, operand.normalized));
        let difference = self.create_op(PTO_VSUB, &exponents);
        let exponent = self.create_scalar_op(PTO_VADDS, difference, HALF.get_bias() as f64);

        let magnitudes = significands.map(|operand| self.with_mask(is_finite_nonzero).create_op(PTO_VABS, &[operand]));
        let rounds_to_zero = self.with_mask(is_finite_nonzero).create_cmp(VectorCmp::Le, magnitudes[0], magnitudes[1]);
        let (has_min_exponent, remaining) =
            self.partition_by_exponent(is_finite_nonzero, VectorCmp::Eq, exponent, MIN_SUBNORMAL_EXPONENT);
        let [zero, min_subnormal] =
            [0, 1].map(|bits| self.with_mask(has_min_exponent).create_bits_op(PTO_VADD, sign, UNSIGNED_LANE, bits));
        let rounded = self.create_select(rounds_to_zero, zero, min_subnormal);
        let quotient = self.with_mask(has_min_exponent).set_bits(unscaled, rounded);

        let (underflows, remaining) =
            self.partition_by_exponent(remaining, VectorCmp::Lt, exponent, MIN_SUBNORMAL_EXPONENT);
        let quotient = self.with_mask(underflows).set_magnitude(quotient, sign, 0);

        // The largest scale factor overflows `f16`, so a factor of 2 is applied separately.
        let (has_max_exponent, _) = self.partition_by_exponent(remaining, VectorCmp::Eq, exponent, INFINITY_EXPONENT);
        let exponent = self.with_mask(has_max_exponent).update_active_lanes(PTO_VADDS, exponent, -1.0);
        let quotient = self.with_mask(has_max_exponent).update_active_lanes(PTO_VMULS, quotient, 2.0);

        let (overflows, remaining) = self.partition_by_exponent(remaining, VectorCmp::Gt, exponent, INFINITY_EXPONENT);
        let quotient = self.with_mask(overflows).set_magnitude(quotient, sign, HALF.get_exponent_mask());
        let quotient = self.with_mask(remaining).multiply_by_power_of_two(quotient, exponent);
        self.propagate_nans(HALF, quotient, &operands)
    }

    /// Removes the scale factors of subnormal operands from `quotient`. If both are subnormal, the factors cancel.
    fn undo_normalization(&mut self, quotient: ValueId, [dividend, divisor]: &[DivisionOperand; 2]) -> ValueId {
        let factor = HALF.get_implicit_bit() as f64;
        let cases = [
            ([dividend.is_subnormal, divisor.is_normal], 1.0 / factor),
            ([dividend.is_normal, divisor.is_subnormal], factor),
        ];
        cases.into_iter().fold(quotient, |quotient, (conditions, factor)| {
            let condition = self.create_op(PTO_PAND, &conditions);
            self.with_mask(condition).update_active_lanes(PTO_VMULS, quotient, factor)
        })
    }

    /// Splits `mask` into the lanes where `predicate` is true of `exponent` and `limit`, and the rest.
    fn partition_by_exponent(
        &mut self,
        mask: ValueId,
        predicate: VectorCmp,
        exponent: ValueId,
        limit: i64,
    ) -> (ValueId, ValueId) {
        let comparison = self.create_bits_cmp(predicate, exponent, SIGNED_LANE, limit);
        let matching = self.create_op(PTO_PAND, &[comparison, mask]);
        let complement = self.create_op(PTO_PNOT, &[matching]);
        (matching, self.create_op(PTO_PAND, &[complement, mask]))
    }

    fn set_magnitude(&mut self, value: ValueId, sign: ValueId, magnitude: i64) -> ValueId {
        let bits = self.create_bits_op(PTO_VADD, sign, UNSIGNED_LANE, magnitude);
        self.set_bits(value, bits)
    }

    /// Replaces the active lanes of `value` with `bits`.
    fn set_bits(&mut self, value: ValueId, bits: ValueId) -> ValueId {
        let old_bits = self.create_bitcast(value, UNSIGNED_LANE);
        let new_bits = self.create_select(self.mask, bits, old_bits);
        self.create_bitcast_like(new_bits, value)
    }

    /// Multiplies the active lanes of `value` by the power of two with the biased `exponent`, which is subnormal unless
    /// `exponent` is positive.
    fn multiply_by_power_of_two(&mut self, value: ValueId, exponent: ValueId) -> ValueId {
        let (is_normal, is_subnormal) = self.partition_lanes(VectorCmp::Gt, exponent, SIGNED_LANE, 0);
        let field = self.create_bitcast(exponent, UNSIGNED_LANE);
        let normal = self.with_mask(is_normal).create_shift(PTO_VSHLS, field, HALF.fraction_bits);
        let mut subnormal_lanes = self.with_mask(is_subnormal);
        let operands = [
            subnormal_lanes.create_splat(SIGNED_LANE, (HALF.get_implicit_bit() / 2) as f64),
            subnormal_lanes.create_op(PTO_VABS, &[exponent]),
        ];
        let subnormal = subnormal_lanes.create_op(PTO_VSHR, &operands);
        [(is_normal, normal), (is_subnormal, subnormal)].into_iter().fold(value, |value, (mask, power)| {
            let power = self.create_bitcast_like(power, value);
            let product = self.with_mask(mask).create_op(PTO_VMUL, &[value, power]);
            self.create_select(mask, product, value)
        })
    }
}
