//! `pto.tcvt`.

use ptobc::schema::cases::SaturationMode;
use ptobc::schema::fields;
use ptobc::schema::ops::*;

use super::operands::{resolve_conversion, resolve_unary};
use crate::element::{Conversion, ElementType, Rounding, UnaryOp};
use crate::ops::tile::Matrix;
use crate::program::{OpContext, OpEntry, Result};

pub const OPS: &[OpEntry] = &[(&[PTO_TCVT], compile_convert)];

fn compile_convert(context: &mut OpContext) -> Result {
    let source = context.get_tile(fields::SRC)?;
    let destination = context.get_tile(fields::DST)?;
    let rounding = get_rounding(context, source.element, destination.element)?;
    let saturates = context.find_case(fields::SAT_MODE)? != Some(SaturationMode::Off)
        || Conversion::always_saturates(source.element, destination.element);
    if [source.element, destination.element] == [ElementType::F32; 2] {
        let kernel = resolve_unary(context, UnaryOp::Round(rounding), ElementType::F32)?;
        return context.emit(move |machine| {
            let values = machine.read_operand(source, machine.get_operand_shape(destination))?;
            machine.write_result(destination, &values.map_unary(&kernel))
        });
    }
    let conversion = resolve_conversion(context, [source.element, destination.element], rounding, saturates)?;
    context.emit(move |machine| {
        let shape = machine.get_operand_shape(destination);
        let value_count = shape[1] * destination.element.get_value_count();
        let values =
            machine.read_operand(source, [shape[0], value_count.div_ceil(source.element.get_value_count())])?;
        let mut result = Matrix::new_zeroed(destination.element, shape);
        if value_count.is_multiple_of(source.element.get_value_count()) {
            conversion.apply(&values.bytes, &mut result.bytes);
        } else {
            for (source_row, result_row) in values.iter_rows().zip(result.iter_rows_mut()) {
                conversion.apply(source_row, result_row);
            }
        }
        machine.write_result(destination, &result)
    })
}

/// A conversion to an 8-bit float has one rounding mode, whatever `rmode` is.
fn get_rounding(context: &OpContext, source: ElementType, result: ElementType) -> Result<Rounding> {
    let is_float_to_integer = source.is_float() && result.is_integer();
    let mode = context.find_case(fields::RMODE)?;
    Ok(match result {
        ElementType::Hif8 => Rounding::NearestAway,
        ElementType::F8E4M3 | ElementType::F8E5M2 => Rounding::NearestEven,
        _ => mode.map_or(Rounding::NearestEven, |mode| Rounding::from_round_mode(mode, is_float_to_integer)),
    })
}
