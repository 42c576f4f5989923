//! Elementwise division and remainder. `a5::legalize::divide` has the expansions of `pto.vdiv` itself.

use ptobc::ir::ValueId;
use ptobc::schema::cases::{VectorCmp, VectorPart, VectorRounding, VectorSaturation};
use ptobc::schema::fields;
use ptobc::schema::ops::*;

use super::element::ElementType::*;
use super::lane_computation::LaneComputation;
use super::precise::compute_in_f32;
use crate::a5::masked_builder::{LaneType, MaskedBuilder};

impl LaneComputation {
    pub fn create_division(&self, masked: &mut MaskedBuilder, lhs: ValueId, rhs: ValueId) -> ValueId {
        let operands @ [lhs, rhs] = [lhs, rhs].map(|operand| self.broadcast_if_scalar(masked, operand));
        match self.element {
            Bf16 => compute_in_f32(masked, operands, |masked, widened| masked.create_op(PTO_VDIV, &widened)),
            F32 if self.is_high_precision => masked.divide_f32_with_subnormals(lhs, rhs, true),
            F16 if self.is_high_precision => {
                compute_in_f32(masked, operands, |masked, [lhs, rhs]| masked.divide_f32_nearest(lhs, rhs))
            }
            F16 if self.preserves_f16_subnormals => masked.divide_f16_with_subnormals(lhs, rhs),
            _ => {
                let precision = self.division_precision.map(|precision| (fields::PRECISION_TYPE, precision));
                let ty = masked.builder.module.type_id(lhs);
                masked.builder.create_op(PTO_VDIV, &[lhs, rhs, masked.mask], &[ty], precision.as_slice())[0]
            }
        }
    }

    pub fn create_broadcast_division(&self, masked: &mut MaskedBuilder, lhs: ValueId, rhs: ValueId) -> ValueId {
        match self.element {
            U8 | U16 | U32 => divide_bit_serial(masked, lhs, rhs, 8 * self.destination.element_bytes as u32),
            _ => self.create_division(masked, lhs, rhs),
        }
    }

    /// Computes the remainder that has the sign of `lhs`.
    pub fn compute_truncated_remainder(&self, masked: &mut MaskedBuilder, lhs: ValueId, rhs: ValueId) -> ValueId {
        let divisor = self.broadcast_if_scalar(masked, rhs);
        match self.element {
            F32 if self.is_high_precision => masked.compute_full_range_fmod(lhs, divisor),
            F32 => masked.compute_fmod(lhs, divisor),
            // A quotient of `f16` values is below 2^40.
            F16 => compute_in_f32(masked, [lhs, divisor], |masked, [lhs, rhs]| masked.compute_fmod(lhs, rhs)),
            Bf16 => {
                compute_in_f32(masked, [lhs, divisor], |masked, [lhs, rhs]| masked.compute_full_range_fmod(lhs, rhs))
            }
            _ => {
                let quotient = self.create_division(masked, lhs, divisor);
                let product = self.create_binary(masked, PTO_VMUL, quotient, rhs);
                masked.create_op(PTO_VSUB, &[lhs, product])
            }
        }
    }

    /// Computes the remainder that has the sign of `rhs`: the truncated remainder, plus `rhs` where their signs differ.
    pub fn compute_floored_remainder(&self, masked: &mut MaskedBuilder, lhs: ValueId, rhs: ValueId) -> ValueId {
        let remainder = self.compute_truncated_remainder(masked, lhs, rhs);
        if matches!(self.element, U16 | U32) {
            return remainder;
        }
        let divisor = self.broadcast_if_scalar(masked, rhs);
        let bits_lane = LaneType::Signed(8 * self.destination.element_bytes as u32);
        let bits = [remainder, divisor].map(|operand| masked.create_bitcast(operand, bits_lane));
        let sign_difference = masked.create_op(PTO_VXOR, &bits);
        let is_nonzero = masked.create_scalar_cmp(VectorCmp::Ne, remainder, 0.0);
        let has_wrong_sign = masked.with_mask(is_nonzero).create_scalar_cmp(VectorCmp::Lt, sign_difference, 0.0);
        // Adding +0.0 to the other lanes turns a remainder of -0.0 into +0.0.
        let zero = masked.create_broadcast(LaneType::Element(self.destination.ty.element), 0.0);
        let correction = masked.create_select(has_wrong_sign, divisor, zero);
        masked.create_op(PTO_VADD, &[remainder, correction])
    }
}

/// Divides the first `lane_count` `i16` lanes of `operands`, in `f32`.
pub fn divide_i16(masked: &mut MaskedBuilder, operands: [ValueId; 2], lane_count: ValueId) -> ValueId {
    let builder = &mut *masked.builder;
    let odd_count = builder.create_binary(ARITH_SHRUI, lane_count, 1);
    let even_count = builder.create_binary(ARITH_SUBI, lane_count, odd_count);
    let [even_mask, odd_mask] = [even_count, odd_count].map(|count| builder.create_prefix_mask(4, count)[0]);
    let element = masked.get_element_type(operands[0]);
    let halves = [(VectorPart::Even, even_mask), (VectorPart::Odd, odd_mask)].map(|(part, mask)| {
        let part = (fields::PART, part.into());
        let widened = operands.map(|operand| masked.create_vcvt(operand, LaneType::F32, &[part]));
        let mut wide_lanes = masked.with_mask(mask);
        let quotient = wide_lanes.create_op(PTO_VDIV, &widened);
        let attributes = [(fields::RND, VectorRounding::Z.into()), (fields::SAT, VectorSaturation::Nosat.into()), part];
        wide_lanes.create_vcvt(quotient, LaneType::Element(element), &attributes)
    });
    masked.create_op(PTO_VOR, &halves)
}

/// Unsigned restoring division, one quotient bit per step. Division by zero returns all ones.
fn divide_bit_serial(masked: &mut MaskedBuilder, dividend: ValueId, divisor: ValueId, bit_width: u32) -> ValueId {
    let [zero, one] = [0.0, 1.0].map(|value| masked.create_broadcast(LaneType::Unsigned(bit_width), value));
    let mut quotient = zero;
    let mut remainder = zero;
    for bit_index in (0..bit_width.into()).rev() {
        let overflows = masked.create_scalar_cmp(VectorCmp::Ge, remainder, 2f64.powi(bit_width as i32 - 1));
        let doubled = masked.create_shift(PTO_VSHLS, remainder, 1);
        let high_bits = masked.create_shift(PTO_VSHRS, dividend, bit_index);
        let dividend_bit = masked.create_op(PTO_VAND, &[high_bits, one]);
        remainder = masked.create_op(PTO_VOR, &[doubled, dividend_bit]);
        let is_at_least_divisor = masked.create_cmp(VectorCmp::Ge, remainder, divisor);
        let subtracts = masked.create_op(PTO_POR, &[overflows, is_at_least_divisor]);
        let next_remainder = masked.create_op(PTO_VSUB, &[remainder, divisor]);
        let quotient_bit = masked.create_shift(PTO_VSHLS, one, bit_index);
        let next_quotient = masked.create_op(PTO_VOR, &[quotient, quotient_bit]);
        quotient = masked.create_select(subtracts, next_quotient, quotient);
        remainder = masked.create_select(subtracts, next_remainder, remainder);
    }
    quotient
}
