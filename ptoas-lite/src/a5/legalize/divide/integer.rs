//! Integer vector division, computed from a floating-point reciprocal.

use ptobc::ir::ValueId;
use ptobc::schema::cases::{VectorCmp, VectorPart, VectorRounding, VectorSaturation};
use ptobc::schema::ops::*;
use ptobc::schema::{AnyCase, FieldName, Granularity, fields};

use crate::a5::masked_builder::{LaneType, MaskedBuilder};

const ROUND_NEAREST: (FieldName, AnyCase) = (fields::RND, VectorRounding::R.erase());
const ROUND_DOWN: (FieldName, AnyCase) = (fields::RND, VectorRounding::F.erase());
const NO_SATURATION: (FieldName, AnyCase) = (fields::SAT, VectorSaturation::Nosat.erase());
const EVEN_PART: (FieldName, AnyCase) = (fields::PART, VectorPart::Even.erase());

impl MaskedBuilder<'_, '_> {
    /// Divides the magnitudes. Division by zero returns the minimum value for a negative `lhs`, and else the maximum.
    pub(super) fn divide_signed(&mut self, lhs: ValueId, rhs: ValueId, bit_width: u32) -> ValueId {
        debug_assert!(matches!(bit_width, 16 | 32));
        let (is_zero, is_nonzero) = self.partition_zero_lanes(rhs);
        let limit = 2f64.powi(bit_width as i32 - 1);
        let [min, max] = [-limit, limit - 1.0].map(|value| self.create_splat(LaneType::Signed(bit_width), value));
        let is_negative = self.with_mask(if bit_width == 32 { is_zero } else { self.mask }).create_scalar_cmp(
            VectorCmp::Lt,
            lhs,
            0.0,
        );
        let saturated = self.create_select(is_negative, min, max);

        let mut nonzero_lanes = self.with_mask(is_nonzero);
        let [dividend, divisor] = [lhs, rhs].map(|operand| {
            let magnitude = nonzero_lanes.create_op(PTO_VABS, &[operand]);
            nonzero_lanes.create_bitcast(magnitude, LaneType::Unsigned(bit_width))
        });
        let sign_difference = nonzero_lanes.create_op(PTO_VXOR, &[lhs, rhs]);
        let has_same_sign = nonzero_lanes.create_scalar_cmp(VectorCmp::Ge, sign_difference, 0.0);
        let (magnitude, is_nonzero) = match bit_width {
            16 => (nonzero_lanes.divide_magnitudes_16(dividend, divisor), is_nonzero),
            _ => self.divide_magnitudes_32(dividend, divisor, is_nonzero),
        };
        let positive = self.create_bitcast_like(magnitude, lhs);
        let negative = self.with_mask(is_nonzero).create_op(PTO_VNEG, &[positive]);
        let quotient = self.create_select(has_same_sign, positive, negative);
        let saturated = self.create_bitcast_like(saturated, lhs);
        self.create_select(is_zero, saturated, quotient)
    }

    /// Divides magnitudes of at most 2^31. Returns the quotient, and `mask` after an interleave and a deinterleave.
    fn divide_magnitudes_32(&mut self, dividend: ValueId, divisor: ValueId, mask: ValueId) -> (ValueId, ValueId) {
        /// Adding this to the bits of a float scales it by slightly less than 2^32.
        const SCALE_BITS: f64 = 0x0FFF_FFFE as f64;
        let one = self.create_splat(LaneType::F32, 1.0);
        let signed_divisor = self.create_bitcast(divisor, LaneType::Signed(32));
        let half_masks = self.builder.create_pair(PTO_PINTLV_B32, &[mask, self.mask]);
        let mut masked = self.with_mask(mask);
        let float_divisor = masked.create_vcvt(signed_divisor, LaneType::F32, &[ROUND_NEAREST]);
        let reciprocal = masked.create_op(PTO_VDIV, &[one, float_divisor]);
        let bits = masked.create_bitcast(reciprocal, LaneType::Unsigned(32));
        let bits = masked.create_scalar_op(PTO_VADDS, bits, SCALE_BITS);
        let scaled = masked.create_bitcast(bits, LaneType::F32);
        let reciprocal = masked.floor_to_u32([bits, bits], half_masks);

        let mask = self.builder.create_pair(PTO_PDINTLV_B32, &half_masks)[0];
        let mut masked = self.with_mask(mask);
        let zero = masked.create_splat(LaneType::Unsigned(32), 0.0);
        let is_negative = masked.create_scalar_cmp(VectorCmp::Lt, scaled, 0.0);
        let reciprocal = masked.create_select(is_negative, zero, reciprocal);
        let estimate = masked.estimate_quotient(dividend, divisor, reciprocal);
        (masked.correct_quotient(dividend, divisor, estimate), mask)
    }

    pub(super) fn divide_u32(&mut self, lhs: ValueId, rhs: ValueId) -> ValueId {
        let full_mask = self.builder.create_full_mask(Granularity::B32);
        let mut full_lanes = self.with_mask(full_mask);
        let zero = full_lanes.create_splat(LaneType::Unsigned(32), 0.0);
        let halves = full_lanes.builder.create_pair(PTO_VINTLV, &[rhs, zero]).map(|half| {
            let widened = full_lanes.create_bitcast(half, LaneType::Signed(64));
            full_lanes.create_vcvt(widened, LaneType::F32, &[ROUND_DOWN, EVEN_PART])
        });
        let float_divisor = full_lanes.builder.create_pair(PTO_VDINTLV, &halves)[0];
        let scaled = full_lanes.compute_scaled_reciprocal(float_divisor, |masked| {
            masked.create_splat(LaneType::F32, 2f64.powi(32) - 2f64.powi(11))
        });
        let padding = full_lanes.create_splat(LaneType::F32, 0.0);
        let reciprocal = full_lanes.floor_to_u32([scaled, padding], [full_mask; 2]);
        let estimate = full_lanes.estimate_quotient(lhs, rhs, reciprocal);
        let quotient = self.finish_unsigned_division(lhs, rhs, estimate, 32);
        self.create_select(self.mask, quotient, zero)
    }

    pub(super) fn divide_u16(&mut self, lhs: ValueId, rhs: ValueId) -> ValueId {
        let quotient = self.divide_magnitudes_16(lhs, rhs);
        let zero = self.builder.with_full_mask(2).create_splat(LaneType::Unsigned(16), 0.0);
        self.create_select(self.mask, quotient, zero)
    }

    /// Widens each half of the lanes, and multiplies `lhs` by the reciprocal of `rhs` in 16.16 fixed point.
    fn divide_magnitudes_16(&mut self, lhs: ValueId, rhs: ValueId) -> ValueId {
        let full_mask = self.builder.create_full_mask(Granularity::B16);
        let zero = self.with_mask(full_mask).create_splat(LaneType::Unsigned(16), 0.0);
        let [dividends, divisors] = [lhs, rhs].map(|operand| self.builder.create_pair(PTO_VINTLV, &[operand, zero]));
        let full_mask = self.builder.create_pbitcast(full_mask, Granularity::B32);
        let mut full_lanes = self.with_mask(full_mask);
        let products = [0, 1].map(|half| {
            let divisor = full_lanes.create_bitcast(divisors[half], LaneType::Signed(32));
            let float_divisor = full_lanes.create_vcvt(divisor, LaneType::F32, &[ROUND_DOWN]);
            let scaled = full_lanes.compute_scaled_reciprocal(float_divisor, |masked| {
                let bits = masked.create_splat(LaneType::Unsigned(32), 65536f32.to_bits().into());
                masked.create_bitcast(bits, LaneType::F32)
            });
            let reciprocal = full_lanes.create_vcvt(scaled, LaneType::Signed(32), &[ROUND_DOWN, NO_SATURATION]);
            let factors =
                [reciprocal, dividends[half]].map(|factor| full_lanes.create_bitcast(factor, LaneType::Unsigned(32)));
            let product = full_lanes.create_op(PTO_VMUL, &factors);
            full_lanes.create_bitcast(product, LaneType::Unsigned(16))
        });
        let estimate = self.builder.create_pair(PTO_VDINTLV, &products)[1];
        self.finish_unsigned_division(lhs, rhs, estimate, 16)
    }

    /// Corrects the quotient `estimate`. Division by zero returns all ones.
    fn finish_unsigned_division(&mut self, lhs: ValueId, rhs: ValueId, estimate: ValueId, bit_width: u32) -> ValueId {
        let (is_zero, is_nonzero) = self.partition_zero_lanes(rhs);
        let all_ones = self.create_splat(LaneType::Unsigned(bit_width), -1.0);
        let quotient = self.with_mask(is_nonzero).correct_quotient(lhs, rhs, estimate);
        self.create_select(is_zero, all_ones, quotient)
    }

    fn compute_scaled_reciprocal(
        &mut self,
        value: ValueId,
        create_scale: impl FnOnce(&mut Self) -> ValueId,
    ) -> ValueId {
        let one = self.create_splat(LaneType::F32, 1.0);
        let scale = create_scale(self);
        let reciprocal = self.create_op(PTO_VDIV, &[one, value]);
        self.create_op(PTO_VMUL, &[reciprocal, scale])
    }

    /// Converts the floats of `registers[0]` to `u32` through `i64`, rounding down. `registers[1]` only pads the unused
    /// lanes.
    fn floor_to_u32(&mut self, registers: [ValueId; 2], half_masks: [ValueId; 2]) -> ValueId {
        let interleaved = self.builder.create_pair(PTO_VINTLV, &registers);
        let halves = [0, 1].map(|half| {
            let floats = self.create_bitcast(interleaved[half], LaneType::F32);
            let attributes = [ROUND_DOWN, NO_SATURATION, EVEN_PART];
            let integers = self.with_mask(half_masks[half]).create_vcvt(floats, LaneType::Signed(64), &attributes);
            self.create_bitcast(integers, LaneType::Unsigned(32))
        });
        self.builder.create_pair(PTO_VDINTLV, &halves)[0]
    }

    /// Refines `reciprocal`, which approximates `2^32 / divisor`, by one Newton step. Returns the high half of its
    /// product with `dividend`.
    fn estimate_quotient(&mut self, dividend: ValueId, divisor: ValueId, reciprocal: ValueId) -> ValueId {
        let product = self.create_op(PTO_VMUL, &[reciprocal, divisor]);
        let product = self.create_bitcast(product, LaneType::Signed(32));
        let error = self.create_op(PTO_VNEG, &[product]);
        let error = self.create_bitcast(error, LaneType::Unsigned(32));
        let correction = self.builder.create_pair(PTO_VMULL, &[reciprocal, error, self.mask])[1];
        let refined = self.create_op(PTO_VADD, &[reciprocal, correction]);
        self.builder.create_pair(PTO_VMULL, &[dividend, refined, self.mask])[1]
    }

    /// `quotient` must be at most 2 below the exact quotient.
    fn correct_quotient(&mut self, dividend: ValueId, divisor: ValueId, mut quotient: ValueId) -> ValueId {
        let product = self.create_op(PTO_VMUL, &[quotient, divisor]);
        let mut remainder = self.create_op(PTO_VSUB, &[dividend, product]);
        for _ in 0..2 {
            let is_too_small = self.create_cmp(VectorCmp::Ge, remainder, divisor);
            let next_quotient = self.with_mask(is_too_small).create_scalar_op(PTO_VADDS, quotient, 1.0);
            let next_remainder = self.with_mask(is_too_small).create_op(PTO_VSUB, &[remainder, divisor]);
            quotient = self.create_select(is_too_small, next_quotient, quotient);
            remainder = self.create_select(is_too_small, next_remainder, remainder);
        }
        quotient
    }

    /// Splits the active lanes into those where `divisor` is zero, and the rest.
    fn partition_zero_lanes(&mut self, divisor: ValueId) -> (ValueId, ValueId) {
        let is_zero = self.create_scalar_cmp(VectorCmp::Eq, divisor, 0.0);
        (is_zero, self.create_op(PTO_PNOT, &[is_zero]))
    }
}
