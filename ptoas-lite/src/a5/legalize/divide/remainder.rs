//! Exact `fmod` of `f32` registers, by long division of the magnitudes.
//!
//! A step subtracts `trunc(remainder / divisor) * divisor` in one fused multiply-add. That is exact, and cancels at
//! least 23 bits of the quotient. A digit that was rounded up leaves a negative remainder, which later steps accept.

use ptobc::ir::ValueId;
use ptobc::schema::cases::{VectorCmp, VectorRounding};
use ptobc::schema::fields;
use ptobc::schema::ops::*;

use super::format::SINGLE;
use super::{FRACTION_BITS, SIGN_MASK};
use crate::a5::masked_builder::{LaneType, MaskedBuilder};

/// The bits of a quotient digit: the precision of an `f32`.
const DIGIT_BITS: i32 = FRACTION_BITS as i32 + 1;
/// The largest shift, in digits, whose scale factor is finite. Two such factors span the range of quotients.
const MAX_FACTOR_DIGITS: i32 = 5;

fn get_scale_factor(digit_count: i32) -> f64 {
    2f64.powi(DIGIT_BITS * digit_count)
}

impl MaskedBuilder<'_, '_> {
    /// Exact for a normal `rhs` and a quotient below 2^48.
    pub fn compute_fmod(&mut self, lhs: ValueId, rhs: ValueId) -> ValueId {
        let [dividend, divisor] = [lhs, rhs].map(|operand| self.create_op(PTO_VABS, &[operand]));
        let magnitude = self.subtract_last_two_digits(dividend, divisor);
        self.copy_sign(magnitude, lhs)
    }

    /// Exact for all operands.
    pub fn compute_full_range_fmod(&mut self, lhs: ValueId, rhs: ValueId) -> ValueId {
        let [mut remainder, divisor] = [lhs, rhs].map(|operand| self.create_op(PTO_VABS, &[operand]));
        for shift in (1..=2 * MAX_FACTOR_DIGITS).rev() {
            let mut shifted = self.create_scalar_op(PTO_VMULS, divisor, get_scale_factor(shift.min(MAX_FACTOR_DIGITS)));
            if shift > MAX_FACTOR_DIGITS {
                shifted = self.create_scalar_op(PTO_VMULS, shifted, get_scale_factor(shift - MAX_FACTOR_DIGITS));
            }
            remainder = self.subtract_digit(remainder, shifted);
        }

        // `pto.vdiv` flushes subnormal operands to zero, so those lanes are scaled by one digit.
        let is_subnormal = self.create_scalar_cmp(VectorCmp::Lt, divisor, f32::MIN_POSITIVE.into());
        let mut subnormal_lanes = self.with_mask(is_subnormal);
        let [remainder, divisor] = [remainder, divisor]
            .map(|operand| subnormal_lanes.update_active_lanes(PTO_VMULS, operand, get_scale_factor(1)));
        let scaled = self.subtract_last_two_digits(remainder, divisor);
        let magnitude = self.with_mask(is_subnormal).update_active_lanes(PTO_VMULS, scaled, get_scale_factor(-1));
        self.copy_sign(magnitude, lhs)
    }

    /// Returns a remainder in `[0, divisor)`.
    fn subtract_last_two_digits(&mut self, dividend: ValueId, divisor: ValueId) -> ValueId {
        let partial = self.subtract_digit(dividend, divisor);
        let remainder = self.subtract_digit(partial, divisor);
        let is_negative = self.create_scalar_cmp(VectorCmp::Lt, remainder, 0.0);
        let corrected = self.create_op(PTO_VADD, &[remainder, divisor]);
        self.create_select(is_negative, corrected, remainder)
    }

    fn subtract_digit(&mut self, remainder: ValueId, divisor: ValueId) -> ValueId {
        let quotient = self.create_op(PTO_VDIV, &[remainder, divisor]);
        let digit = self.round_to_integral(quotient, VectorRounding::Z);
        // An infinite divisor gives the digit 0, and `0 * inf` would be NaN.
        let finite_divisor = self.create_scalar_op(PTO_VMINS, divisor, f32::MAX.into());
        let negated_divisor = self.create_op(PTO_VNEG, &[finite_divisor]);
        self.create_op(PTO_VMULA, &[remainder, digit, negated_divisor])
    }

    /// Rounds each lane of `value` to an integral float.
    pub fn round_to_integral(&mut self, value: ValueId, rounding: VectorRounding) -> ValueId {
        let ty = self.builder.module.type_id(value);
        self.builder.create_with_cases(PTO_VTRC, &[value, self.mask], &[ty], &[(fields::ROUND_MODE, rounding.into())])
            [0]
    }

    /// The sign bit of `magnitude` must be clear.
    fn copy_sign(&mut self, magnitude: ValueId, sign_source: ValueId) -> ValueId {
        let sign = self.create_bits_op(PTO_VAND, sign_source, SINGLE.get_unsigned_lane(), SIGN_MASK);
        let magnitude_bits = self.create_bitcast(magnitude, SINGLE.get_unsigned_lane());
        let bits = self.create_op(PTO_VOR, &[magnitude_bits, sign]);
        self.create_bitcast(bits, LaneType::F32)
    }
}
