//! Transposition, padding, and the repacking of MX scales.

use ptobc::schema::cases::MxGroupAxis;
use ptobc::schema::ops::*;
use ptobc::schema::{Space, fields};
use ptobc::target::{FRACTAL_ROWS, MX_FRACTAL_BYTES, TileLayout};

use super::{Matrix, Tile, TileOperand};
use crate::memory::Region;
use crate::program::{OpContext, OpEntry, Result};

pub const OPS: &[OpEntry] = &[(&[PTO_TTRANS], compile_transpose), (&[PTO_TFILLPAD], compile_fill_pad)];

fn compile_transpose(context: &mut OpContext) -> Result {
    let source = context.get_tile(fields::SRC)?;
    let destination = context.get_tile(fields::DST)?;
    context.emit(move |machine| {
        let source = machine.get_tile(source).to_transposed();
        machine.copy_window([source, machine.get_tile(destination)], [[0, 0]; 2], source.valid)
    })
}

/// In `vec`, pads to the physical width of `dst` and to its last valid row. In `mat`, pads the whole tile in place, and
/// keeps the rest of the last valid block of each row.
fn compile_fill_pad(context: &mut OpContext) -> Result {
    context.mark_read(&[fields::TILE_PAD_VALUE]);
    let source = context.get_tile(fields::SRC)?;
    let destination = context.get_tile(fields::DST)?;
    let pad_bits = context.require_some(destination.get_pad_bits(), "without a `pad` value")?;
    let is_in_l1 = destination.ty.space == Space::Mat;
    if is_in_l1 && (pad_bits != 0 || destination.get_layout() != TileLayout::Nz) {
        return context.reject("a `mat` tile must be NZ, and can be padded only with zeros");
    }
    context.emit(move |machine| {
        let [source, destination] = [source, destination].map(|operand| machine.get_tile(operand).to_packed());
        let [row_count, column_count] = destination.shape;
        let [mut data_shape, mut padded_shape] = [source.valid, [destination.valid[0], column_count]];
        if is_in_l1 {
            let block_size = destination.geometry.get_fractal_shape()[1] as usize;
            data_shape = [destination.valid[0], destination.valid[1].next_multiple_of(block_size).min(column_count)];
            padded_shape[0] = row_count;
        } else if source.address != destination.address || source.geometry != destination.geometry {
            machine.copy_window([source, destination], [[0, 0]; 2], data_shape)?;
        }
        let [data_rows, data_columns] = data_shape;
        let right_part = ([0, data_columns], [data_rows, column_count - data_columns]);
        let bottom_part = ([data_rows, 0], [padded_shape[0].saturating_sub(data_rows), column_count]);
        [right_part, bottom_part].into_iter().try_for_each(|(origin, shape)| {
            machine.write_window(&destination, origin, &Matrix::new_filled(destination.element, shape, pad_bits))
        })
    })
}

/// Arranges dense MX scales in fractals of 16 rows or columns of the operand by 2 groups. `fp` is scratch.
pub fn compile_scale_repacking(context: &mut OpContext, source: TileOperand, destination: TileOperand) -> Result {
    context.mark_read(&[fields::FP]);
    let groups_rows = context.find_case(fields::GRP_AXIS)? == Some(MxGroupAxis::Axis0);
    context.emit(move |machine| {
        let [source, destination] = [source, destination].map(|operand| machine.get_tile(operand));
        machine.check_assigned(&destination)?;
        let scales = if groups_rows {
            machine.read_matrix(&source.to_transposed(), [source.valid[1], source.valid[0]])?
        } else {
            // As on the chip, the source is padded in place with zeros, to whole fractals.
            let [row_count, group_count] = destination.valid;
            let shape = [row_count.next_multiple_of(FRACTAL_ROWS as usize), group_count];
            let data_bytes = row_count * group_count;
            let mut bytes = machine.read_region(Region::new_contiguous(source.address, data_bytes))?;
            bytes.resize(shape[0] * shape[1], 0);
            machine.write_bytes(source.address.add_bytes(data_bytes as i64), &bytes[data_bytes..])?;
            Matrix { element: source.element, shape, bytes }
        };
        let mut fractals = Tile::new(destination.address, destination.element, scales.shape, TileLayout::Zz);
        fractals.geometry.fractal_bytes = MX_FRACTAL_BYTES;
        machine.write_matrix(&fractals, &scales)
    })
}
