//! The encoding of one value, and the exact conversion between any two encodings.

use ptobc::ir::{float_from_f64, float_to_f64};
use ptobc::schema::{FloatFormat, Specials};

use super::bits::get_low_mask;
use super::float::Float;
use super::{ElementType, Rounding, Saturation, sign_extend};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Format {
    Integer(IntegerFormat),
    Float(FloatKind),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct IntegerFormat {
    pub bit_width: u32,
    pub is_signed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum FloatKind {
    F16,
    Bf16,
    Tf32,
    F32,
    F64,
    E4M3,
    E5M2,
    Hif8,
    E8M0,
    E1M2,
    E2M1,
}

impl Format {
    pub const INT4: Self = Self::Integer(IntegerFormat { bit_width: 4, is_signed: true });

    /// The format of each value of an element of `ty`.
    #[inline]
    pub fn from_element_type(ty: ElementType) -> Self {
        Self::Float(match ty {
            ElementType::F16 => FloatKind::F16,
            ElementType::Bf16 | ElementType::Bf16x2 => FloatKind::Bf16,
            ElementType::F32 => FloatKind::F32,
            ElementType::F64 => FloatKind::F64,
            ElementType::F8E4M3 => FloatKind::E4M3,
            ElementType::F8E5M2 => FloatKind::E5M2,
            ElementType::Hif8 | ElementType::Hif8x2 => FloatKind::Hif8,
            ElementType::F8E8M0 => FloatKind::E8M0,
            ElementType::F4E1M2x2 => FloatKind::E1M2,
            ElementType::F4E2M1x2 => FloatKind::E2M1,
            _ => {
                let bit_width = ty.get_byte_size() as u32 * 8;
                return Self::Integer(IntegerFormat { bit_width, is_signed: ty.is_signed_integer() });
            }
        })
    }

    #[inline]
    pub fn get_bit_width(self) -> u32 {
        match self {
            Self::Integer(format) => format.bit_width,
            Self::Float(kind) => kind.get_bit_width(),
        }
    }

    /// Converts the value in the low bits of `bits`, with one rounding.
    pub fn convert_value(self, bits: u64, result: Self, rounding: Rounding, saturation: Saturation) -> u64 {
        match (self, result) {
            (Self::Integer(source), Self::Integer(result)) => result.encode(source.decode(bits), saturation),
            (Self::Integer(source), Self::Float(result)) => {
                // Rounding to odd keeps what a second rounding to a narrower format depends on.
                let first_rounding = if result == FloatKind::F64 { rounding } else { Rounding::Odd };
                result.encode(round_integer_to_f64(source.decode(bits), first_rounding), rounding, saturation)
            }
            (Self::Float(source), Self::Integer(result)) => {
                let value = source.decode(bits).round_to_integral(rounding);
                if saturation == Saturation::Off && value.is_finite() {
                    // Beyond the range of `i128`, the low 64 bits are zero.
                    result.encode(if value.abs() < i128::MAX as f64 { value as i128 } else { 0 }, saturation)
                } else {
                    result.encode(value as i128, Saturation::On)
                }
            }
            (Self::Float(source), Self::Float(result)) => result.encode(source.decode(bits), rounding, saturation),
        }
    }
}

impl IntegerFormat {
    /// The minimum and the maximum.
    pub fn get_range(self) -> (i128, i128) {
        let max = get_low_mask(self.bit_width - u32::from(self.is_signed)).into();
        (if self.is_signed { -1 - max } else { 0 }, max)
    }

    pub fn decode(self, bits: u64) -> i128 {
        if self.is_signed {
            sign_extend(bits, self.bit_width).into()
        } else {
            (bits & get_low_mask(self.bit_width)).into()
        }
    }

    pub fn encode(self, value: i128, saturation: Saturation) -> u64 {
        let (min, max) = self.get_range();
        let value = if saturation == Saturation::Off { value } else { value.clamp(min, max) };
        value as u64 & get_low_mask(self.bit_width)
    }
}

impl FloatKind {
    /// The fields of a format with a sign, an exponent and a fraction. `hif8` and `e8m0` have none.
    #[inline]
    pub fn get_layout(self) -> Option<FloatFormat> {
        let (bits, exponent_bits, bias, specials) = match self {
            Self::F16 => (16, 5, 15, Specials::Ieee),
            Self::Bf16 => (16, 8, 127, Specials::Ieee),
            Self::Tf32 => (19, 8, 127, Specials::Ieee),
            Self::F32 => (32, 8, 127, Specials::Ieee),
            Self::F64 => (64, 11, 1023, Specials::Ieee),
            Self::E4M3 => (8, 4, 7, Specials::NanOnly),
            Self::E5M2 => (8, 5, 15, Specials::Ieee),
            // All magnitudes are finite. The layout encodes only magnitudes, so -0 is no NaN.
            Self::E1M2 => (4, 1, 1, Specials::UnsignedZero),
            Self::E2M1 => (4, 2, 1, Specials::UnsignedZero),
            Self::Hif8 | Self::E8M0 => return None,
        };
        Some(FloatFormat { bits, exponent_bits, bias, specials })
    }

    #[inline]
    pub fn get_bit_width(self) -> u32 {
        self.get_layout().map_or(8, |layout| layout.bits)
    }

    /// The bits of the largest finite value, of +infinity or its substitute, and of NaN or its substitute.
    pub fn get_special_bits(self) -> [u64; 3] {
        match self {
            Self::F16 => [0x7BFF, 0x7C00, 0x7E00],
            Self::Bf16 => [0x7F7F, 0x7F80, 0x7FC0],
            Self::Tf32 => [0x3_FBFF, 0x3_FC00, 0x3_FE00],
            Self::F32 => [0x7F7F_FFFF, 0x7F80_0000, 0x7FC0_0000],
            Self::F64 => [f64::MAX.to_bits(), f64::INFINITY.to_bits(), f64::NAN.get_canonical_bits()],
            Self::E4M3 => [0x7E, 0x7F, 0x7F],
            Self::E5M2 => [0x7B, 0x7C, 0x7E],
            Self::Hif8 => [0x6E, 0x6F, 0x80],
            Self::E8M0 => [0xFE, 0xFF, 0xFF],
            Self::E1M2 | Self::E2M1 => [7, 7, 0],
        }
    }

    /// 0 for `e8m0`, which is unsigned.
    pub fn get_sign_bit(self) -> u64 {
        if self == Self::E8M0 { 0 } else { 1 << (self.get_bit_width() - 1) }
    }

    pub fn decode(self, bits: u64) -> f64 {
        let bits = bits & get_low_mask(self.get_bit_width());
        let magnitude_bits = bits & !self.get_sign_bit();
        let magnitude = match (self, self.get_layout()) {
            (Self::F32, _) => f32::from_bits(magnitude_bits as u32).into(),
            (_, Some(layout)) => float_to_f64(layout, magnitude_bits.into()),
            _ if bits == self.get_special_bits()[2] => f64::NAN,
            (Self::Hif8, _) => decode_hif8_magnitude(magnitude_bits as u32),
            _ => compute_power_of_two(bits as i32 - 127),
        };
        if bits == magnitude_bits { magnitude } else { -magnitude }
    }

    pub fn encode(self, value: f64, rounding: Rounding, saturation: Saturation) -> u64 {
        let [max_bits, infinity_bits, nan_bits] = self.get_special_bits();
        // Saturation does not apply to the widest formats.
        let saturation = if matches!(self, Self::F32 | Self::F64) { Saturation::Off } else { saturation };
        if value.is_nan() {
            return if saturation == Saturation::On { 0 } else { nan_bits };
        }
        if self == Self::F64 {
            return value.to_bits();
        }
        let value = if self == Self::E8M0 { value.abs() } else { value };
        let quantum = compute_power_of_two(self.get_quantum_exponent(get_exponent(value).min(1023)));
        let magnitude = ((value / quantum).round_to_integral(rounding) * quantum).abs();
        let magnitude_bits = if magnitude <= self.decode(max_bits) {
            self.encode_exact_magnitude(magnitude)
        } else {
            let overflows = match saturation {
                Saturation::Off => value.is_infinite() || rounding.overflows_to_infinity(value < 0.0),
                Saturation::FiniteOnly => value.is_infinite(),
                Saturation::On | Saturation::PreserveNan => false,
            };
            if overflows { infinity_bits } else { max_bits }
        };
        // The bits of -0 are the NaN of `hif8`.
        let has_sign = value.is_sign_negative() && (self != Self::Hif8 || magnitude_bits != 0);
        if has_sign { magnitude_bits | self.get_sign_bit() } else { magnitude_bits }
    }

    /// The binary logarithm of the spacing of the values from 2^`exponent` to 2^(`exponent` + 1).
    fn get_quantum_exponent(self, exponent: i32) -> i32 {
        match self.get_layout() {
            Some(layout) => exponent.max(1 - layout.bias) - (layout.bits - 1 - layout.exponent_bits) as i32,
            None if self == Self::E8M0 => exponent.max(-127),
            None => exponent.max(-22) - get_hif8_fraction_width(exponent) as i32,
        }
    }

    fn encode_exact_magnitude(self, magnitude: f64) -> u64 {
        match self.get_layout() {
            Some(layout) => float_from_f64(layout, magnitude) as u64,
            // Zero becomes the smallest value.
            None if self == Self::E8M0 => (get_exponent(magnitude) + 127).max(0) as u64,
            None => encode_hif8_magnitude(magnitude).into(),
        }
    }
}

/// A `hif8` magnitude is a prefix code for the exponent's width, the exponent's sign, the exponent's magnitude without
/// its leading one, and the fraction. The prefix `0000` has the powers of two from 2^-22 to 2^-16, and zero.
fn decode_hif8_magnitude(bits: u32) -> f64 {
    let (exponent_width, fraction_width) = match bits {
        0 => return 0.0,
        0x01..0x08 => return compute_power_of_two(bits as i32 - 23),
        0x6F => return f64::INFINITY,
        0x08..0x10 => (0, 3),
        0x10..0x20 => (1, 3),
        0x20..0x40 => (2, 3),
        0x40..0x60 => (3, 2),
        _ => (4, 1),
    };
    let leading_one = 1 << exponent_width >> 1;
    let field = (bits >> fraction_width) as i32 & ((1 << exponent_width) - 1);
    let exponent = if field & leading_one == 0 { field | leading_one } else { -field };
    let significand = bits & ((1 << fraction_width) - 1) | 1 << fraction_width;
    f64::from(significand) * compute_power_of_two(exponent - fraction_width)
}

fn encode_hif8_magnitude(magnitude: f64) -> u32 {
    let exponent = get_exponent(magnitude);
    if exponent < -15 {
        return (exponent + 23).max(0) as u32;
    }
    let exponent_width = 32 - exponent.abs().leading_zeros();
    let fraction_width = get_hif8_fraction_width(exponent);
    let prefix = [0x08, 0x10, 0x20, 0x40, 0x60][exponent_width as usize];
    let field = exponent.unsigned_abs() - if exponent > 0 { 1 << (exponent_width - 1) } else { 0 };
    let fraction = (magnitude.to_bits() >> (52 - fraction_width)) as u32 & ((1 << fraction_width) - 1);
    prefix | field << fraction_width | fraction
}

fn get_hif8_fraction_width(exponent: i32) -> u32 {
    match exponent.abs() {
        0..=3 => 3,
        4..=7 => 2,
        8..=15 => 1,
        _ => 0,
    }
}

fn round_integer_to_f64(value: i128, rounding: Rounding) -> f64 {
    let shift = (128 - value.unsigned_abs().leading_zeros()).saturating_sub(f64::MANTISSA_DIGITS);
    if shift == 0 {
        return value as i64 as f64;
    }
    // Only the lowest kept bit and the discarded bits decide the rounding, and they are exact in an `f64`.
    let low_part = value % (2 << shift);
    let quantum = compute_power_of_two(shift as i32);
    (value - low_part) as f64 + (low_part as f64 / quantum).round_to_integral(rounding) * quantum
}

/// -1023 for zero and subnormals.
fn get_exponent(value: f64) -> i32 {
    (value.to_bits() >> 52 & 0x7FF) as i32 - 1023
}

fn compute_power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}
