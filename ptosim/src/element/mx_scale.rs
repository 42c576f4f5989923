//! The shared scales of microscaling (MX) groups.

use super::{ElementType, to_f64};

/// The number of values that share a scale.
pub const MX_GROUP_SIZE: usize = 32;

const FRACTION_BITS: u32 = f32::MANTISSA_DIGITS - 1;
const EXPONENT_BIAS: u32 = 127;
const MAX_EXPONENT: u32 = 254;
const NAN_EXPONENT: u32 = 255;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum MxScaleAlgorithm {
    /// Aligns the exponent of the maximum with that of the largest result, so the maximum may saturate.
    Ocp,
    /// The smallest scale at which the maximum does not saturate.
    Nv,
}

pub struct MxScale {
    /// The largest magnitude in the group.
    pub maximum: f32,
    /// The scale, as an `e8m0`.
    pub exponent: u8,
    /// The reciprocal of the scale.
    pub factor: f32,
}

impl MxScale {
    /// Chooses the scale of the `f32` values in `group` for a conversion to `result_type`, and divides them by it.
    pub fn scale_group(group: &mut [u8], result_type: ElementType, algorithm: MxScaleAlgorithm) -> Self {
        let (values, _) = group.as_chunks_mut();
        let maximum_bits = values.iter().map(|bytes| f32::from_le_bytes(*bytes).abs().to_bits()).max();
        let scale = Self::from_maximum(f32::from_bits(maximum_bits.unwrap_or(0)), result_type, algorithm);
        // A 4-bit float has no NaN: a group with one saturates.
        let saturates = scale.maximum.is_nan() && result_type.get_value_count() == 2;
        for bytes in values {
            let value = if saturates { f32::INFINITY } else { f32::from_le_bytes(*bytes) * scale.factor };
            *bytes = value.to_le_bytes();
        }
        scale
    }

    fn from_maximum(maximum: f32, result_type: ElementType, algorithm: MxScaleAlgorithm) -> Self {
        if maximum.is_nan() {
            return Self { maximum, exponent: NAN_EXPONENT as u8, factor: f32::NAN };
        }
        let largest_result = to_f64(result_type, result_type.get_highest_bits()) as f32;
        let exponent = match algorithm {
            MxScaleAlgorithm::Ocp => {
                let [actual, largest] = [maximum, largest_result].map(|value| value.to_bits() >> FRACTION_BITS);
                (actual + EXPONENT_BIAS).saturating_sub(largest)
            }
            MxScaleAlgorithm::Nv => {
                let bits = (maximum * largest_result.recip()).to_bits();
                let is_smallest = bits <= 1 << (FRACTION_BITS - 1);
                if is_smallest { 0 } else { bits.div_ceil(1 << FRACTION_BITS).min(MAX_EXPONENT) }
            }
        };
        Self { maximum, exponent: exponent as u8, factor: libm::ldexpf(1.0, EXPONENT_BIAS as i32 - exponent as i32) }
    }
}
