//! The fixpipe's conversion of accumulator elements, shared by the tile ops and the micro-ops.

use ptobc::target::control_words::{ctrl, fixpipe};

use crate::element::{Conversion, ElementType, Rounding, Saturation, decode_to_f32, sign_extend, to_f64};
use crate::machine::{Machine, Step};
use crate::ops::tile::Matrix;

/// Each word has a scale, and for 8-bit integer results an offset and a signedness.
#[derive(Clone)]
pub enum Quantization {
    None,
    /// The word of all columns.
    Scalar(u64),
    /// The word of each column.
    PerColumn(Vec<u64>),
}

#[derive(Clone)]
pub enum Relu {
    None,
    Normal,
    /// The factor of negative values in each column.
    Leaky(Vec<f32>),
}

#[derive(Clone)]
pub struct FixpipeConversion {
    pub result_type: ElementType,
    pub quantization: Quantization,
    pub relu: Relu,
    /// The upper bound: the bits of an `f16` for such a result, and of a 16-bit integer for an integer result.
    pub clip_bits: Option<u16>,
    /// Its saturation bits apply.
    pub control_register: u64,
}

impl FixpipeConversion {
    /// Whether the fixpipe converts `source` to `result`, with or without a scale.
    pub fn supports_types(source: ElementType, result: ElementType, is_quantized: bool) -> bool {
        use ElementType::*;
        match (source, result) {
            (F32, F32 | F16 | Bf16) => true,
            (I32 | U32, I32 | U32) => !is_quantized,
            (F32, I8 | U8 | F8E4M3 | Hif8) | (I32, I8 | U8 | F16 | Bf16) => is_quantized,
            _ => false,
        }
    }

    /// Converts `source`. A table must have an entry for each of its columns.
    pub fn convert_matrix(&self, machine: &Machine, mut source: Matrix) -> Step<Matrix> {
        let [source_type, result_type] = [source.element, self.result_type];
        let is_quantized = !matches!(self.quantization, Quantization::None);
        if !Self::supports_types(source_type, result_type, is_quantized) {
            let preposition = if is_quantized { "with" } else { "without" };
            return machine.fail(format_args!(
                "the fixpipe does not convert {source_type} to {result_type} {preposition} a scale"
            ));
        }
        let clip_bound = self.get_clip_bound(machine)?;
        if source.bytes.is_empty() || !is_quantized && matches!(self.relu, Relu::None) && source_type == result_type {
            return Ok(Matrix { element: result_type, ..source });
        }
        if source_type.is_integer() && !is_quantized {
            match self.relu {
                Relu::None => {}
                Relu::Normal => {
                    for bytes in source.bytes.as_chunks_mut().0 {
                        *bytes = i32::from_le_bytes(*bytes).max(0).to_le_bytes();
                    }
                }
                Relu::Leaky(_) => return machine.fail(format_args!("a ReLU slope is undefined for {result_type}")),
            }
            return Ok(Matrix { element: result_type, ..source });
        }
        let mut values = vec![0.0; source.shape[0] * source.shape[1]];
        decode_to_f32(source_type, &source.bytes, &mut values);
        self.transform_values(&mut values, source.shape[1], clip_bound);
        let mut result = Matrix::new_zeroed(result_type, source.shape);
        self.encode_values(&values, &mut result.bytes);
        Ok(result)
    }

    fn get_clip_bound(&self, machine: &Machine) -> Step<Option<f32>> {
        let Some(bits) = self.clip_bits else { return Ok(None) };
        let bound_type = match self.result_type {
            ElementType::F16 => ElementType::F16,
            ElementType::I8 => ElementType::I16,
            ElementType::U8 => ElementType::U16,
            result_type => return machine.fail(format_args!("clipping is undefined for {result_type}")),
        };
        Ok(Some(to_f64(bound_type, bits.into()) as f32))
    }

    fn transform_values(&self, values: &mut [f32], column_count: usize, clip_bound: Option<f32>) {
        let (words, scale_mask) = match &self.quantization {
            Quantization::None => (Vec::new(), 0),
            &Quantization::Scalar(word) => (vec![word; column_count], u32::MAX),
            Quantization::PerColumn(words) => (words.clone(), fixpipe::TABLE_SCALE.get_mask() as u32),
        };
        let scales: Vec<_> = words.iter().map(|&word| f32::from_bits(word as u32 & scale_mask)).collect();
        for row in values.chunks_exact_mut(column_count) {
            for (value, scale) in row.iter_mut().zip(&scales) {
                *value *= scale;
            }
            if let Relu::Leaky(slopes) = &self.relu {
                for (value, slope) in row.iter_mut().zip(slopes) {
                    *value = if *value < 0.0 { *value * slope } else { *value };
                }
            }
            if self.result_type.is_integer() {
                for (value, &word) in row.iter_mut().zip(&words) {
                    *value = quantize_to_byte(*value, word as i64);
                }
            }
        }
        let is_rectified = matches!(self.relu, Relu::Normal);
        let clip_bound = clip_bound.unwrap_or(f32::INFINITY);
        for value in values {
            let rectified = if is_rectified && *value <= 0.0 { 0.0 } else { *value };
            let clipped = if rectified > clip_bound { clip_bound } else { rectified };
            *value = if clipped.is_nan() { f32::NAN } else { clipped };
        }
    }

    fn encode_values(&self, values: &[f32], result: &mut [u8]) {
        let is_set = |bit: i64| self.control_register & bit as u64 != 0;
        let saturation = match self.result_type {
            // The values are in the range that their words select, which may not be that of the type.
            ElementType::I8 | ElementType::U8 => Saturation::Off,
            _ if is_set(ctrl::NO_SATURATION) => Saturation::Off,
            _ if is_set(ctrl::PRESERVE_NAN) => Saturation::PreserveNan,
            _ => Saturation::On,
        };
        let rounding =
            if self.result_type == ElementType::Hif8 { Rounding::NearestAway } else { Rounding::NearestEven };
        let conversion = Conversion::resolve_with_saturation(ElementType::F32, self.result_type, rounding, saturation);
        conversion.expect("the rounding is not hybrid").apply(bytemuck::cast_slice(values), result);
    }
}

/// Rounds the scaled `value` to a 9-bit integer, adds the offset of `word`, and clamps to the range that `word` selects.
fn quantize_to_byte(value: f32, word: i64) -> f32 {
    let offset = sign_extend(fixpipe::QUANT_OFFSET.unpack_value(word) as u64, fixpipe::QUANT_OFFSET.width);
    let sum = (value.round_ties_even() as i64).clamp(-256, 255) + offset;
    (if fixpipe::QUANT_SIGNED.unpack_value(word) != 0 { sum.clamp(-128, 127) } else { sum.clamp(0, 255) }) as f32
}
