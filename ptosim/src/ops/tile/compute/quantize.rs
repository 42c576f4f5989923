//! Conversions between floats and scaled narrow types.

use ptobc::schema::cases::{MxGroupAxis, QuantScaleAlg, QuantType};
use ptobc::schema::fields;
use ptobc::schema::ops::*;

use super::gather::read_leading_elements;
use super::operands::{get_tile_of, resolve_binary, resolve_cast, resolve_conversion};
use crate::element::BinaryOp::{Add, Mul, Sub};
use crate::element::ElementType::{self, Bf16, F8E4M3, F32, I8, U8};
use crate::element::{MX_GROUP_SIZE, MxScale, MxScaleAlgorithm, Rounding, interleave_units};
use crate::ops::tile::Matrix;
use crate::program::{OpContext, OpEntry, Result};

pub const OPS: &[OpEntry] = &[
    (&[PTO_TQUANT], compile_quantize),
    (&[PTO_TDEQUANT], compile_dequantize),
    (&[PTO_TQUANT_MX], compile_mx_quantize),
];

/// `src * fp + offset`, rounded to nearest even and saturated: to `i8` without an offset, and to `ui8` with one. The
/// parameters of the rows are consecutive elements.
fn compile_quantize(context: &mut OpContext) -> Result {
    let source = context.get_tile(fields::SRC)?;
    let destination = context.get_tile(fields::DST)?;
    let mut stages = vec![(resolve_binary(context, Mul, F32)?, get_tile_of(context, fields::FP, F32)?)];
    let is_asymmetric = context.get_case::<QuantType>(fields::QUANT_TYPE)? == QuantType::Int8Asym;
    if is_asymmetric {
        stages.push((resolve_binary(context, Add, F32)?, context.get_tile(fields::OFFSET)?));
    }
    let conversion =
        resolve_conversion(context, [F32, if is_asymmetric { U8 } else { I8 }], Rounding::NearestEven, true)?;
    context.emit(move |machine| {
        let [row_count, column_count] = machine.get_operand_shape(source);
        let mut values = machine.read_operand(source, [row_count, column_count])?;
        for (kernel, parameters) in &stages {
            let parameters = read_leading_elements(machine, *parameters, row_count)?;
            values = values.zip_binary(kernel, &parameters.repeat_columns(column_count));
        }
        machine.write_result(destination, &values.convert_elements(Some(conversion), destination.element))
    })
}

/// `(src - offset) * scale`, with the parameters of each row in the first column.
fn compile_dequantize(context: &mut OpContext) -> Result {
    let source = context.get_tile(fields::SRC)?;
    let destination = context.get_tile(fields::DST)?;
    let widening = resolve_cast(context, source.element, F32)?;
    let stages = [
        (resolve_binary(context, Sub, F32)?, context.get_tile(fields::OFFSET)?),
        (resolve_binary(context, Mul, F32)?, context.get_tile(fields::SCALE)?),
    ];
    context.emit(move |machine| {
        let shape = machine.get_operand_shape(destination);
        let mut values = machine.read_operand(source, shape)?.convert_elements(widening, F32);
        for (kernel, parameters) in &stages {
            let parameters = machine.read_operand(*parameters, [shape[0], 1])?;
            values = values.zip_binary(kernel, &parameters.repeat_columns(shape[1]));
        }
        machine.write_result(destination, &values)
    })
}

/// Each output for groups has them in row-major order, in its own valid shape. A 16-bit `scaling` always has `bf16` bits.
fn compile_mx_quantize(context: &mut OpContext) -> Result {
    if context.find_value(fields::EXP_ZZ).is_some() {
        return context
            .reject("`pto-isa` has no device implementation with `exp_zz`: use `pto.tmov` for the ZZ layout");
    }
    let source = context.get_tile(fields::SRC)?;
    let element = source.element;
    let destination = context.get_tile(fields::DST)?;
    let exponent_tile = context.get_tile(fields::EXP)?;
    let maximum_tile = context.get_tile(fields::MAXIMA)?;
    let scaling_tile = context.get_tile(fields::SCALING)?;
    let is_fp8 = context.get_case::<QuantType>(fields::QUANT_TYPE)? == QuantType::Mxfp8;
    let result_type = if is_fp8 { F8E4M3 } else { ElementType::F4E2M1x2 };
    let is_nv = context.find_case(fields::QUANT_SCALE_ALG)? == Some(QuantScaleAlg::Nv);
    let algorithm = if is_nv { MxScaleAlgorithm::Nv } else { MxScaleAlgorithm::Ocp };
    let groups_columns = context.find_case(fields::GRP_AXIS)? == Some(MxGroupAxis::Axis0);
    let interleaves = context.get_flag(fields::INTERLEAVE);
    let widening = resolve_cast(context, element, F32)?;
    let narrowing = resolve_cast(context, F32, element)?;
    let scaling_type = if element == F32 { F32 } else { Bf16 };
    let scaling_cast = resolve_cast(context, F32, scaling_type)?;
    let quantization = resolve_conversion(context, [F32, result_type], Rounding::NearestEven, true)?;
    context.emit(move |machine| {
        let shape = machine.get_operand_shape(source);
        let orient = |matrix: Matrix| if groups_columns { matrix.to_transposed() } else { matrix };
        let mut values = orient(machine.read_operand(source, shape)?.convert_elements(widening, F32));
        let groups = values.bytes.chunks_mut(MX_GROUP_SIZE * size_of::<f32>());
        let scales = Vec::from_iter(groups.map(|group| MxScale::scale_group(group, result_type, algorithm)));
        let collect_field = |element, get_bits: fn(&MxScale) -> u32| {
            let bits = scales.iter().map(|scale| get_bits(scale).into());
            orient(Matrix::from_bits(element, [values.shape[0], values.shape[1] / MX_GROUP_SIZE], bits))
        };
        let mut exponents = collect_field(U8, |scale| scale.exponent.into());
        let maxima = collect_field(F32, |scale| scale.maximum.to_bits()).convert_elements(narrowing, element);
        let factors = collect_field(F32, |scale| scale.factor.to_bits()).convert_elements(scaling_cast, scaling_type);
        if interleaves {
            exponents = interleave_row_pairs(&exponents);
        }
        let mut result = Matrix::new_zeroed(destination.element, [shape[0], shape[1] / result_type.get_value_count()]);
        quantization.apply(&orient(values).bytes, &mut result.bytes);
        machine.write_result(destination, &result)?;
        for (tile, matrix) in [(exponent_tile, exponents), (maximum_tile, maxima), (scaling_tile, factors)] {
            let shape = machine.get_operand_shape(tile);
            if shape[0] * shape[1] != matrix.shape[0] * matrix.shape[1] {
                return machine
                    .fail(format_args!("expected one element for each of {} groups, found {shape:?}", scales.len()));
            }
            machine.write_result(tile, &Matrix { shape, ..matrix })?;
        }
        if element != F32 {
            let tile = machine.get_tile(source);
            machine.write_window(
                &tile,
                [0, shape[1]],
                &Matrix::new_zeroed(element, [shape[0], tile.shape[1] - shape[1]]),
            )?;
        }
        Ok(())
    })
}

/// Alternates the bytes of each two rows of `matrix`.
fn interleave_row_pairs(matrix: &Matrix) -> Matrix {
    let mut result = Matrix::new_zeroed(matrix.element, [matrix.shape[0] / 2, 2 * matrix.shape[1]]);
    for (pair, row) in matrix.bytes.chunks(result.get_row_bytes().max(1)).zip(result.iter_rows_mut()) {
        let (even, odd) = pair.split_at(pair.len() / 2);
        interleave_units(even, odd, 1, row);
    }
    result
}
