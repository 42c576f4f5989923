//! Conversions between element types.

use super::conversion_loops::{
    NarrowingEncoder, Stage, encode_f32_to_float, encode_f32_to_integer, encode_i64_to_integer, get_f32_decoder,
    get_i32_to_f32_stage, get_i64_decoder,
};
use super::format::{FloatKind, Format, IntegerFormat};
use super::lane::vectorize;
use super::{ElementType, Rounding, UnaryKernel, UnaryOp, read_bits, write_bits};

/// What becomes of values outside the range of the result type.
///
/// It does not apply to `f32` and `f64` results. In every mode, an integer or 4-bit float result is 0 for NaN and the
/// end of its range for an infinity, and a 4-bit float saturates.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Saturation {
    /// Integers wrap. Floats overflow as in IEEE 754, to NaN if they have no infinity.
    Off,
    /// Finite values and infinities clamp to the finite range, and NaN becomes 0.
    On,
    /// As `On`, but NaN stays NaN.
    PreserveNan,
    /// Only finite values clamp.
    FiniteOnly,
}

/// Converts values one to one, with one rounding. An element of a packed type is two values.
///
/// A conversion between equal float types keeps the value; `UnaryOp::Round` rounds to an integral one.
#[derive(Clone, Copy, Debug)]
pub struct Conversion {
    source: Format,
    result: Format,
    rounding: Rounding,
    saturation: Saturation,
    /// The number of values that `apply_bits` converts.
    scalar_value_count: u32,
    strategy: Strategy,
}

#[derive(Clone, Copy, Debug)]
enum Strategy {
    /// The result is `f32`.
    Direct(Stage),
    /// The decoder is `None` for an `f32` source. `round` precedes an integer result.
    ThroughF32 {
        decoder: Option<Stage>,
        round: UnaryKernel,
    },
    ThroughI64(Stage),
    ValueByValue,
}

/// The number of values in the stack buffers between stages.
const CHUNK_VALUES: usize = 128;

impl Conversion {
    /// `saturates` has the meaning of the vector unit: `Saturation::On`, except that `hif8` keeps infinities and NaN,
    /// and `e8m0` keeps NaN. `None` for `Rounding::Hybrid`.
    pub fn resolve(
        source_type: ElementType,
        result_type: ElementType,
        rounding: Rounding,
        saturates: bool,
    ) -> Option<Self> {
        Self::resolve_with_saturation(source_type, result_type, rounding, get_saturation(result_type, saturates))
    }

    /// Whether the vector unit has no wrapping form of a conversion: from `i16` to `ui32`, a negative value always gives 0.
    pub fn always_saturates(source_type: ElementType, result_type: ElementType) -> bool {
        source_type == ElementType::I16 && result_type == ElementType::U32
    }

    pub fn resolve_with_saturation(
        source_type: ElementType,
        result_type: ElementType,
        rounding: Rounding,
        saturation: Saturation,
    ) -> Option<Self> {
        let value_count = source_type.get_value_count().max(result_type.get_value_count()) as u32;
        let source = Format::from_element_type(source_type);
        Self::resolve_formats(source, Format::from_element_type(result_type), rounding, saturation, value_count)
    }

    /// The result has two signed 4-bit integers in each byte, the even one in the low nibble.
    pub fn resolve_to_int4(source_type: ElementType, rounding: Rounding, saturates: bool) -> Option<Self> {
        let saturation = get_saturation(ElementType::I8, saturates);
        Self::resolve_formats(Format::from_element_type(source_type), Format::INT4, rounding, saturation, 2)
    }

    /// The source has two signed 4-bit integers in each byte, the even one in the low nibble.
    pub fn resolve_from_int4(result_type: ElementType, rounding: Rounding, saturates: bool) -> Option<Self> {
        let saturation = get_saturation(result_type, saturates);
        Self::resolve_formats(Format::INT4, Format::from_element_type(result_type), rounding, saturation, 2)
    }

    fn resolve_formats(
        source: Format,
        result: Format,
        rounding: Rounding,
        saturation: Saturation,
        value_count: u32,
    ) -> Option<Self> {
        let round = UnaryKernel::resolve(UnaryOp::Round(rounding), ElementType::F32)?;
        let is_source_f32 = source == Format::Float(FloatKind::F32);
        let is_exact_in_f32 = is_source_f32 || source.get_bit_width() <= 16;
        let through_f32 = Strategy::ThroughF32 { decoder: (!is_source_f32).then(|| get_f32_decoder(source)), round };
        let strategy = match (source, result) {
            (Format::Integer(source), Format::Integer(_)) => {
                get_i64_decoder(source).map_or(Strategy::ValueByValue, Strategy::ThroughI64)
            }
            (_, Format::Float(FloatKind::F32)) if is_exact_in_f32 || rounding == Rounding::NearestEven => {
                Strategy::Direct(get_f32_decoder(source))
            }
            (Format::Integer(IntegerFormat { bit_width: 32, is_signed: true }), Format::Float(FloatKind::F32)) => {
                Strategy::Direct(get_i32_to_f32_stage(rounding))
            }
            // An integer that is inexact in `f32` overflows `f16`.
            (Format::Integer(_), Format::Float(FloatKind::F16)) => through_f32,
            (_, Format::Float(FloatKind::Hif8 | FloatKind::E8M0)) => Strategy::ValueByValue,
            _ if is_exact_in_f32 && result.get_bit_width() <= 32 => through_f32,
            _ => Strategy::ValueByValue,
        };
        let scalar_value_count = value_count.min(64 / source.get_bit_width().max(result.get_bit_width()));
        Some(Self { source, result, rounding, saturation, scalar_value_count, strategy })
    }

    /// Converts as many values as both slices have. An odd count of 4-bit results zeroes the last high nibble.
    pub fn apply(&self, source: &[u8], result: &mut [u8]) {
        if let Strategy::Direct(decoder) = self.strategy {
            return decoder(source, result);
        }
        let source_width = self.source.get_bit_width() as usize;
        let result_width = self.result.get_bit_width() as usize;
        let source_chunks = source.chunks(CHUNK_VALUES / 8 * source_width);
        for (source, result) in source_chunks.zip(result.chunks_mut(CHUNK_VALUES / 8 * result_width)) {
            let value_count =
                ((source.len() * 8) >> source_width.ilog2()).min((result.len() * 8) >> result_width.ilog2());
            if result_width == 4 {
                let mut nibbles = [0; CHUNK_VALUES];
                self.convert_chunk(source, &mut nibbles, value_count);
                for (byte, [low, high]) in result[..value_count.div_ceil(2)].iter_mut().zip(nibbles.as_chunks().0) {
                    *byte = low & 0xF | high << 4;
                }
            } else {
                self.convert_chunk(source, result, value_count);
            }
        }
    }

    /// Each value of `result` takes at least a byte.
    fn convert_chunk(&self, source: &[u8], result: &mut [u8], value_count: usize) {
        match (self.strategy, self.result) {
            (Strategy::ThroughF32 { decoder, round }, _) => {
                let mut decoded;
                let values = if let Some(decoder) = decoder {
                    decoded = [0; CHUNK_VALUES * 4];
                    decoder(source, &mut decoded);
                    &decoded[..value_count * 4]
                } else {
                    &source[..value_count * 4]
                };
                match self.result {
                    Format::Float(kind) => encode_f32_to_float(kind, self.rounding, self.saturation, values, result),
                    Format::Integer(format) => {
                        let mut rounded = [0; CHUNK_VALUES * 4];
                        round.apply(values, &mut rounded);
                        encode_f32_to_integer(format, self.saturation, &rounded[..values.len()], result);
                    }
                }
            }
            (Strategy::ThroughI64(decoder), Format::Integer(format)) => {
                let mut decoded = [0; CHUNK_VALUES * 8];
                decoder(source, &mut decoded);
                encode_i64_to_integer(format, self.saturation, &decoded[..value_count * 8], result);
            }
            _ => {
                let result_size = self.result.get_bit_width().div_ceil(8) as usize;
                for index in 0..value_count {
                    let bits = match self.source.get_bit_width() {
                        4 => u64::from(source[index / 2] >> (index % 2 * 4)),
                        bit_width => read_bits(source, bit_width as usize / 8, index),
                    };
                    write_bits(result, result_size, index, self.convert_value(bits));
                }
            }
        }
    }

    /// Converts one value. If either type is packed and neither has 64 bits, converts two, the even one in the low bits.
    pub fn apply_bits(&self, bits: u64) -> u64 {
        (0..self.scalar_value_count).fold(0, |result, index| {
            let value_bits = self.convert_value(bits >> (index * self.source.get_bit_width()));
            result | value_bits << (index * self.result.get_bit_width())
        })
    }

    fn convert_value(&self, bits: u64) -> u64 {
        self.source.convert_value(bits, self.result, self.rounding, self.saturation)
    }
}

fn get_saturation(result_type: ElementType, saturates: bool) -> Saturation {
    match result_type {
        _ if !saturates => Saturation::Off,
        ElementType::Hif8 | ElementType::Hif8x2 => Saturation::FiniteOnly,
        ElementType::F8E8M0 => Saturation::PreserveNan,
        _ => Saturation::On,
    }
}

/// Decodes as many values as both slices have. Types that are wider than `f32` round to nearest even.
/// A NaN may keep its payload.
pub fn decode_to_f32(ty: ElementType, source: &[u8], result: &mut [f32]) {
    const { assert!(cfg!(target_endian = "little"), "the decoders write little-endian `f32` values") };
    // `half` uses the CPU's conversion instructions, but needs aligned elements.
    if ty == ElementType::F16
        && let Ok(halves) = bytemuck::try_cast_slice::<u8, half::f16>(source)
        && halves.len() == result.len()
    {
        return half::slice::HalfFloatSliceExt::convert_to_f32_slice(halves, result);
    }
    get_f32_decoder(Format::from_element_type(ty))(source, bytemuck::cast_slice_mut(result));
}

/// Rounds `values` to the 10 fraction bits of TF32.
pub fn round_to_tf32(values: &mut [f32], rounding: Rounding) {
    let encoder = NarrowingEncoder::new(FloatKind::Tf32, rounding, Saturation::Off);
    vectorize(
        #[inline(always)]
        move || {
            for value in values {
                *value = f32::from_bits((encoder.encode(value.to_bits()) as u32) << 13);
            }
        },
    );
}

/// The value of an element, or the even value of a packed one. Exact, except for 64-bit integers.
pub fn to_f64(ty: ElementType, bits: u64) -> f64 {
    match Format::from_element_type(ty) {
        Format::Integer(format) => format.decode(bits) as f64,
        Format::Float(kind) => kind.decode(bits),
    }
}

/// The bits of one value. Floats round to nearest even without saturation; integers truncate and saturate.
pub fn from_f64(ty: ElementType, value: f64) -> u64 {
    match Format::from_element_type(ty) {
        Format::Integer(format) => format.encode(value as i128, Saturation::On),
        Format::Float(kind) => kind.encode(value, Rounding::NearestEven, Saturation::Off),
    }
}
