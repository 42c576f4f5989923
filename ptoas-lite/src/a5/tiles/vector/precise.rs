//! The `high_precision` forms of the unary functions. The native instructions flush subnormal `f32` values to zero.

use ptobc::ir::ValueId;
use ptobc::schema::cases::{VectorCmp, VectorPart, VectorRounding, VectorSaturation};
use ptobc::schema::fields;
use ptobc::schema::ops::*;

use crate::a5::masked_builder::{LaneType, MaskedBuilder};

/// Applies `compute_f32` to the even and to the odd lanes of 16-bit floats as `f32`, and rounds the results to nearest.
pub fn compute_in_f32<const N: usize>(
    masked: &mut MaskedBuilder,
    operands: [ValueId; N],
    compute_f32: impl Fn(&mut MaskedBuilder, [ValueId; N]) -> ValueId,
) -> ValueId {
    let element = masked.get_element_type(operands[0]);
    let halves = [VectorPart::Even, VectorPart::Odd].map(|part| {
        let widened =
            operands.map(|operand| masked.create_vcvt(operand, LaneType::F32, &[(fields::PART, part.into())]));
        let mut wide_lanes = masked.builder.with_full_mask(4);
        let result = compute_f32(&mut wide_lanes, widened);
        let narrowed = wide_lanes.create_vcvt(
            result,
            LaneType::Element(element),
            &[
                (fields::RND, VectorRounding::R.into()),
                (fields::SAT, VectorSaturation::Nosat.into()),
                (fields::PART, part.into()),
            ],
        );
        wide_lanes.create_bitcast(narrowed, LaneType::Unsigned(16))
    });
    let merged = masked.create_op(PTO_VOR, &halves);
    masked.create_bitcast(merged, LaneType::Element(element))
}

/// A subnormal result is computed as the square of `exp(value / 2)`.
pub fn compute_exp(masked: &mut MaskedBuilder, value: ValueId) -> ValueId {
    let underflows = masked.create_scalar_cmp(VectorCmp::Le, value, f64::from(f32::MIN_POSITIVE).ln());
    let argument = masked.with_mask(underflows).update_active_lanes(PTO_VMULS, value, 0.5);
    let power = masked.create_op(PTO_VEXP, &[argument]);
    let square = masked.create_op(PTO_VMUL, &[power, power]);
    masked.create_select(underflows, square, power)
}

/// A subnormal `value` is scaled into the normal range.
pub fn compute_log(masked: &mut MaskedBuilder, value: ValueId) -> ValueId {
    let scale = 1.0 / f64::from(f32::EPSILON);
    let is_subnormal = masked.create_scalar_cmp(VectorCmp::Lt, value, f32::MIN_POSITIVE.into());
    let argument = masked.with_mask(is_subnormal).update_active_lanes(PTO_VMULS, value, scale);
    let logarithm = masked.create_op(PTO_VLN, &[argument]);
    masked.with_mask(is_subnormal).update_active_lanes(PTO_VADDS, logarithm, -scale.ln())
}

/// Correctly rounded, by Tuckerman's test: `root` is nearest if `root * previous < value <= root * next`.
pub fn compute_sqrt(masked: &mut MaskedBuilder, value: ValueId) -> ValueId {
    // Scaling keeps the argument normal and the residuals from underflowing.
    let scale = 2f64.powi(64);
    let is_small = masked.create_scalar_cmp(VectorCmp::Lt, value, 1.0 / scale);
    let argument = masked.with_mask(is_small).update_active_lanes(PTO_VMULS, value, scale);
    let estimate = masked.create_op(PTO_VSQRT, &[argument]);
    let negated = masked.create_op(PTO_VNEG, &[estimate]);
    let estimate_bits = masked.create_bitcast(estimate, LaneType::Signed(32));

    // Both tests fail for a zero, infinite or NaN estimate.
    let mut root = estimate;
    for (step, predicate) in [(-1.0, VectorCmp::Le), (1.0, VectorCmp::Gt)] {
        let neighbor_bits = masked.create_scalar_op(PTO_VADDS, estimate_bits, step);
        let neighbor = masked.create_bitcast(neighbor_bits, LaneType::F32);
        let residual = masked.create_op(PTO_VMULA, &[argument, negated, neighbor]);
        let is_nearer = masked.create_scalar_cmp(predicate, residual, 0.0);
        root = masked.create_select(is_nearer, neighbor, root);
    }
    masked.with_mask(is_small).update_active_lanes(PTO_VMULS, root, 1.0 / scale.sqrt())
}

/// The correctly rounded reciprocal of the correctly rounded root. Neither can be subnormal.
pub fn compute_rsqrt(masked: &mut MaskedBuilder, value: ValueId) -> ValueId {
    let root = compute_sqrt(masked, value);
    let one = masked.create_broadcast(LaneType::F32, 1.0);
    masked.divide_f32_nearest(one, root)
}
