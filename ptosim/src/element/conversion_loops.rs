//! The vectorized stages of conversions. They give the same bits as `Format::convert_value`.

use std::sync::LazyLock;

use super::float::Float;
use super::format::{FloatKind, Format, IntegerFormat};
use super::lane::{Bf16, F16, Lane, map_lanes};
use super::{Rounding, Saturation};

/// Converts the values of the first slice into the second.
pub(super) type Stage = fn(&[u8], &mut [u8]);

macro_rules! make_cast_stage {
    ($source:ty => $result:ty) => {
        |source, result| map_lanes::<$source, $result>(source, result, |value| value as _)
    };
}

/// Decodes through a table of the values of each byte, which is built on first use.
macro_rules! make_table_stage {
    ($format:expr, $values_per_byte:literal) => {
        |source, result| {
            static TABLE: LazyLock<[[[u8; 4]; $values_per_byte]; 256]> = LazyLock::new(|| build_table($format));
            decode_bytes(&TABLE, source, result);
        }
    };
}

/// The stage from `format` to `f32`. It rounds to nearest even from formats that are wider than `f32`.
pub(super) fn get_f32_decoder(format: Format) -> Stage {
    match format {
        Format::Integer(IntegerFormat { bit_width, is_signed }) => match (bit_width, is_signed) {
            (4, _) => make_table_stage!(Format::INT4, 2),
            (8, true) => make_cast_stage!(i8 => f32),
            (8, false) => make_cast_stage!(u8 => f32),
            (16, true) => make_cast_stage!(i16 => f32),
            (16, false) => make_cast_stage!(u16 => f32),
            (32, true) => make_cast_stage!(i32 => f32),
            (32, false) => make_cast_stage!(u32 => f32),
            (_, true) => make_cast_stage!(i64 => f32),
            (_, false) => make_cast_stage!(u64 => f32),
        },
        Format::Float(kind) => match kind {
            FloatKind::F16 => make_cast_stage!(F16 => f32),
            FloatKind::Bf16 => make_cast_stage!(Bf16 => f32),
            FloatKind::F32 | FloatKind::Tf32 => make_cast_stage!(f32 => f32),
            FloatKind::F64 => make_cast_stage!(f64 => f32),
            FloatKind::E4M3 => make_table_stage!(Format::Float(FloatKind::E4M3), 1),
            FloatKind::E5M2 => make_table_stage!(Format::Float(FloatKind::E5M2), 1),
            FloatKind::Hif8 => make_table_stage!(Format::Float(FloatKind::Hif8), 1),
            FloatKind::E8M0 => make_table_stage!(Format::Float(FloatKind::E8M0), 1),
            FloatKind::E1M2 => make_table_stage!(Format::Float(FloatKind::E1M2), 2),
            FloatKind::E2M1 => make_table_stage!(Format::Float(FloatKind::E2M1), 2),
        },
    }
}

/// The stage from `i32` to `f32` in any rounding mode.
pub(super) fn get_i32_to_f32_stage(rounding: Rounding) -> Stage {
    macro_rules! match_rounding {
        ($($mode:ident),*) => {
            match rounding {
                $(Rounding::$mode => |source, result| {
                    map_lanes::<i32, f32>(source, result, #[inline(always)] |value| round_i32_to_f32(value, Rounding::$mode))
                },)*
                Rounding::NearestEven | Rounding::Hybrid => make_cast_stage!(i32 => f32),
            }
        };
    }
    match_rounding!(NearestAway, Floor, Ceil, Truncate, Odd)
}

#[inline(always)]
fn round_i32_to_f32(value: i32, rounding: Rounding) -> f32 {
    let exact = f64::from(value);
    // The spacing of `f32` values at `value`. Zero takes that of 1.
    let power_bits = f64::from(value | i32::from(value == 0)).to_bits() & f64::INFINITY.to_bits();
    let quantum = f64::from_bits(power_bits) * f64::from(f32::EPSILON);
    ((exact / quantum).round_to_integral(rounding) * quantum) as f32
}

fn build_table<const VALUE_COUNT: usize>(format: Format) -> [[[u8; 4]; VALUE_COUNT]; 256] {
    std::array::from_fn(|byte| {
        std::array::from_fn(|index| {
            let bits = byte as u64 >> (4 * index);
            let result = Format::Float(FloatKind::F32);
            (format.convert_value(bits, result, Rounding::NearestEven, Saturation::Off) as u32).to_le_bytes()
        })
    })
}

fn decode_bytes<const VALUE_COUNT: usize>(table: &[[[u8; 4]; VALUE_COUNT]; 256], source: &[u8], result: &mut [u8]) {
    let (entries, tail) = result.as_chunks_mut::<4>().0.as_chunks_mut::<VALUE_COUNT>();
    for (entry, &byte) in entries.iter_mut().zip(source) {
        *entry = table[usize::from(byte)];
    }
    if let ([value], Some(&byte)) = (tail, source.get(entries.len())) {
        *value = table[usize::from(byte)][0];
    }
}

/// The stage from an integer format to `i64`, if that is exact.
pub(super) fn get_i64_decoder(format: IntegerFormat) -> Option<Stage> {
    Some(match (format.bit_width, format.is_signed) {
        (8, true) => make_cast_stage!(i8 => i64),
        (8, false) => make_cast_stage!(u8 => i64),
        (16, true) => make_cast_stage!(i16 => i64),
        (16, false) => make_cast_stage!(u16 => i64),
        (32, true) => make_cast_stage!(i32 => i64),
        (32, false) => make_cast_stage!(u32 => i64),
        (64, true) => make_cast_stage!(i64 => i64),
        _ => return None,
    })
}

/// Stores the low bits of `$body` for each value, in lanes of `$bit_width` bits but at least a byte.
macro_rules! map_to_width {
    ($source_lane:ty, $source:expr, $result:expr, $bit_width:expr, [$($lane:ty),*], |$value:ident| $body:expr) => {
        match $bit_width.max(8) {
            $(<$lane>::BITS => {
                map_lanes::<$source_lane, $lane>($source, $result, #[inline(always)] move |$value| $body as $lane)
            })*
            bit_width => unreachable!("no loop for results of {bit_width} bits"),
        }
    };
}

pub(super) fn encode_i64_to_integer(format: IntegerFormat, saturation: Saturation, source: &[u8], result: &mut [u8]) {
    let (min, max) = if saturation == Saturation::Off { (i128::MIN, i128::MAX) } else { format.get_range() };
    let min = min.max(i64::MIN.into()) as i64;
    let max = max.min(i64::MAX.into()) as i64;
    map_to_width!(i64, source, result, format.bit_width, [u8, u16, u32, u64], |value| value.max(min).min(max));
}

/// `source` has integral `f32` values, and `format` at most 32 bits.
pub(super) fn encode_f32_to_integer(format: IntegerFormat, saturation: Saturation, source: &[u8], result: &mut [u8]) {
    /// Adding 1.5 * 2^52 leaves the two's complement in the low bits. Unlike a cast, it vectorizes.
    const INTEGER_BIAS: f64 = (3_u64 << 51) as f64;
    const MODULUS: f32 = (1_u64 << 32) as f32;
    let (min, max) = format.get_range();
    let min = min as i64 as f64;
    let max = max as i64 as f64;
    let wrap_limit = if saturation == Saturation::Off { f32::INFINITY } else { 0.0 };
    map_to_width!(f32, source, result, format.bit_width, [u8, u16, u32], |value| {
        let wrapped = f64::from(value - (value * (1.0 / MODULUS)).trunc() * MODULUS);
        let clamped = f64::from(if value.is_nan() { 0.0 } else { value });
        let clamped = if clamped < min { min } else { clamped };
        let clamped = if clamped > max { max } else { clamped };
        ((if value.abs() < wrap_limit { wrapped } else { clamped }) + INTEGER_BIAS).to_bits()
    });
}

/// `kind` has a layout and at most 16 bits.
pub(super) fn encode_f32_to_float(
    kind: FloatKind,
    rounding: Rounding,
    saturation: Saturation,
    source: &[u8],
    result: &mut [u8],
) {
    match (kind, rounding, saturation) {
        (FloatKind::F16, Rounding::NearestEven, Saturation::Off | Saturation::On) => {
            encode_f32_to_lane::<F16>(kind, saturation, source, result);
        }
        (FloatKind::Bf16, Rounding::NearestEven, Saturation::Off | Saturation::On) => {
            encode_f32_to_lane::<Bf16>(kind, saturation, source, result);
        }
        _ => {
            let encoder = NarrowingEncoder::new(kind, rounding, saturation);
            map_to_width!(u32, source, result, kind.get_bit_width(), [u8, u16], |bits| encoder.encode(bits));
        }
    }
}

fn encode_f32_to_lane<T: Lane<Value = f32>>(kind: FloatKind, saturation: Saturation, source: &[u8], result: &mut [u8]) {
    if saturation == Saturation::Off {
        return map_lanes::<f32, T>(source, result, |value| value);
    }
    let max = T::load_bits(kind.get_special_bits()[0]);
    map_lanes::<f32, T>(source, result, move |value| {
        if value.is_nan() { 0.0 } else { (if value.abs() < max { value.abs() } else { max }).copysign(value) }
    });
}

/// Rounds the bits of an `f32` to a narrower layout without a branch. Each mode is a set of masks.
#[derive(Clone, Copy)]
pub(super) struct NarrowingEncoder {
    fraction_width: i32,
    /// The biased `f32` exponent of the smallest normal value.
    min_exponent: i32,
    sign_bit: i32,
    nearest_mask: i32,
    even_mask: i32,
    odd_mask: i32,
    /// For positive and for negative values: all ones if an inexact magnitude always rounds up.
    away_masks: [i32; 2],
    /// For positive and for negative values: the magnitude bits of a finite value that overflows.
    overflow_bits: [i32; 2],
    infinity_bits: i32,
    nan_bits: i32,
}

impl NarrowingEncoder {
    pub fn new(kind: FloatKind, rounding: Rounding, saturation: Saturation) -> Self {
        let layout = kind.get_layout().expect("`kind` has a layout");
        let [max_bits, infinity_bits, nan_bits] = kind.get_special_bits().map(|bits| bits as i32);
        let get_mask = |condition: bool| -i32::from(condition);
        Self {
            fraction_width: (layout.bits - 1 - layout.exponent_bits) as i32,
            min_exponent: 128 - layout.bias,
            sign_bit: kind.get_sign_bit() as i32,
            nearest_mask: get_mask(matches!(rounding, Rounding::NearestEven | Rounding::NearestAway)),
            even_mask: get_mask(rounding == Rounding::NearestEven),
            odd_mask: get_mask(rounding == Rounding::Odd),
            away_masks: [get_mask(rounding == Rounding::Ceil), get_mask(rounding == Rounding::Floor)],
            overflow_bits: [false, true].map(|is_negative| {
                let overflows = saturation == Saturation::Off && rounding.overflows_to_infinity(is_negative);
                if overflows { infinity_bits } else { max_bits }
            }),
            infinity_bits: if matches!(saturation, Saturation::Off | Saturation::FiniteOnly) {
                infinity_bits
            } else {
                max_bits
            },
            nan_bits: if saturation == Saturation::On { 0 } else { nan_bits },
        }
    }

    #[inline(always)]
    pub fn encode(self, bits: u32) -> i32 {
        const INFINITY_BITS: i32 = 0x7F80_0000;
        let sign_mask = bits as i32 >> 31;
        let select_by_sign = |[positive, negative]: [i32; 2]| positive & !sign_mask | negative & sign_mask;
        let magnitude = bits as i32 & i32::MAX;
        // Subtracting the exponent rebiases a normal result, and leaves the significand of a subnormal one.
        let exponent = (magnitude >> 23).max(1).min(self.min_exponent);
        let rebiased = magnitude.min(INFINITY_BITS) - ((exponent - 1) << 23);
        let shift = (23 - self.fraction_width + self.min_exponent - exponent).min(25);
        let discarded_mask = (1 << shift) - 1;
        let is_even = !(rebiased >> shift) & 1;
        let increment = ((1 << shift >> 1) & self.nearest_mask) - (is_even & self.even_mask)
            + (discarded_mask & select_by_sign(self.away_masks));
        let sticky_bit = i32::from(rebiased & discarded_mask != 0) & self.odd_mask;
        let finite = ((rebiased + increment) >> shift | sticky_bit).min(select_by_sign(self.overflow_bits));
        let encoded = if magnitude == INFINITY_BITS { self.infinity_bits } else { finite };
        if magnitude > INFINITY_BITS { self.nan_bits } else { encoded | self.sign_bit & sign_mask }
    }
}
