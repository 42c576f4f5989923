//! Ops that fill a tile from scalars.

use ptobc::schema::ops::*;
use ptobc::schema::{Space, fields};
use ptobc::target::Memory;

use super::operands::get_scalar_input;
use crate::element::{fill, from_f64};
use crate::ops::tile::Matrix;
use crate::program::{OpContext, OpEntry, Result};

pub const OPS: &[OpEntry] =
    &[(&[PTO_TEXPANDS], compile_fill), (&[PTO_TCI], compile_sequence), (&[PTO_TTRI], compile_triangle)];

/// Fills the whole of a `mat` tile.
fn compile_fill(context: &mut OpContext) -> Result {
    let destination = context.get_tile(fields::DST)?;
    let scalar = get_scalar_input(context, fields::SCALAR, destination.element)?;
    context.emit(move |machine| {
        let tile = machine.get_tile(destination);
        let shape = if destination.memory == Memory::Space(Space::Vec) { tile.valid } else { tile.shape };
        machine.write_result(destination, &Matrix::new_filled(tile.element, shape, scalar.get_bits(machine)))
    })
}

/// Writes the first row, whatever the valid rows are.
fn compile_sequence(context: &mut OpContext) -> Result {
    let destination = context.get_tile(fields::DST)?;
    let start = context.get_scalar(fields::START)?;
    let step = if context.get_flag(fields::DESCENDING) { -1 } else { 1 };
    context.emit(move |machine| {
        let tile = machine.get_tile(destination);
        let values = std::iter::successors(Some(machine.get_bits(start)), |bits| Some(bits.wrapping_add_signed(step)));
        machine.write_matrix(&tile, &Matrix::from_bits(tile.element, [1, tile.valid[1]], values))
    })
}

/// The diagonal itself has ones.
fn compile_triangle(context: &mut OpContext) -> Result {
    let destination = context.get_tile(fields::DST)?;
    let element = destination.element;
    let diagonal = context.get_scalar(fields::DIAGONAL)?;
    let is_upper = context.find_int(fields::UPPER_OR_LOWER) == Some(1);
    let one = from_f64(element, 1.0);
    context.emit(move |machine| {
        let shape = machine.get_operand_shape(destination);
        let mut result = Matrix::new_zeroed(element, shape);
        for (row_index, row) in result.iter_rows_mut().enumerate() {
            let boundary = machine.get_int(diagonal).saturating_add(row_index as i64 + i64::from(!is_upper));
            let (left, right) = row.split_at_mut(boundary.clamp(0, shape[1] as i64) as usize * element.get_byte_size());
            fill(if is_upper { right } else { left }, element.get_byte_size(), one);
        }
        machine.write_result(destination, &result)
    })
}
