//! Concatenation and interleaving of rows.

use ptobc::schema::fields;
use ptobc::schema::ops::*;

use super::operands::{get_tile_group, get_tile_of};
use crate::element::{extract_units, interleave_units};
use crate::machine::Step;
use crate::ops::tile::Matrix;
use crate::program::{OpContext, OpEntry, Result};

pub const OPS: &[OpEntry] = &[
    (&[PTO_TCONCAT], compile_concat),
    (&[PTO_TCONCATIDX], compile_indexed_concat),
    (&[PTO_TINTERLEAVE], compile_interleave),
    (&[PTO_TDEINTERLEAVE], compile_deinterleave),
];

/// Writes the valid columns of both sources, whatever those of `dst` are.
fn compile_concat(context: &mut OpContext) -> Result {
    let destination = context.get_tile(fields::DST)?;
    let first = get_tile_of(context, fields::SRC0, destination.element)?;
    let second = get_tile_of(context, fields::SRC1, destination.element)?;
    context.emit(move |machine| {
        let tile = machine.get_tile(destination);
        let left = machine.read_operand(first, [tile.valid[0], machine.get_operand_shape(first)[1]])?;
        let right = machine.read_operand(second, [tile.valid[0], machine.get_operand_shape(second)[1]])?;
        machine.write_result(destination, &left)?;
        machine.write_window(&tile, [0, left.shape[1]], &right)
    })
}

/// The first column of an index tile has each row's length, multiplied by the byte size of an index.
fn compile_indexed_concat(context: &mut OpContext) -> Result {
    let destination = context.get_tile(fields::DST)?;
    let sources = [
        [get_tile_of(context, fields::SRC0, destination.element)?, context.get_tile(fields::SRC0_IDX)?],
        [get_tile_of(context, fields::SRC1, destination.element)?, context.get_tile(fields::SRC1_IDX)?],
    ];
    context.emit(move |machine| {
        let tile = machine.get_tile(destination);
        let mut used_columns = vec![0; tile.valid[0]];
        for [source, lengths] in sources {
            let source = machine.get_tile(source);
            let lengths = machine.read_operand(lengths, [tile.valid[0], 1])?;
            for (row, (length, column)) in lengths.iter_integers().zip(&mut used_columns).enumerate() {
                let length = (length as usize / lengths.element.get_byte_size()).min(tile.valid[1] - *column);
                let values = machine.read_window(&source, [row, 0], [1, length])?;
                machine.write_window(&tile, [row, *column], &values)?;
                *column += length;
            }
        }
        Ok(())
    })
}

/// The rows of `parts`, which have equal shapes, side by side.
fn concatenate_rows(parts: &[Matrix]) -> Matrix {
    let [row_count, column_count] = parts[0].shape;
    let row_bytes = parts[0].get_row_bytes();
    let rows = (0..row_count).flat_map(|row| parts.iter().map(move |part| &part.bytes[row * row_bytes..][..row_bytes]));
    Matrix {
        element: parts[0].element,
        shape: [row_count, parts.len() * column_count],
        bytes: Vec::from_iter(rows).concat(),
    }
}

fn compile_interleave(context: &mut OpContext) -> Result {
    let sources = [context.get_tile(fields::SRC0)?, context.get_tile(fields::SRC1)?];
    let destinations = [context.get_tile(fields::DST0)?, context.get_tile(fields::DST1)?];
    context.emit(move |machine| {
        let shape = machine.get_operand_shape(destinations[0]);
        let even = machine.read_operand(sources[0], shape)?;
        let odd = machine.read_operand(sources[1], shape)?;
        let mut interleaved = vec![0; 2 * even.bytes.len()];
        interleave_units(&even.bytes, &odd.bytes, even.element.get_byte_size(), &mut interleaved);
        for (half, destination) in destinations.into_iter().enumerate() {
            let rows = interleaved.chunks(even.get_row_bytes().max(1)).skip(half).step_by(2);
            machine.write_result(
                destination,
                &Matrix { element: even.element, shape, bytes: Vec::from_iter(rows).concat() },
            )?;
        }
        Ok(())
    })
}

/// Iterates over the valid shape of the first source.
fn compile_deinterleave(context: &mut OpContext) -> Result {
    let sources = get_tile_group(context, fields::SRCS)?;
    let destinations = get_tile_group(context, fields::DSTS)?;
    context.emit(move |machine| {
        let shape = machine.get_operand_shape(sources[0]);
        if shape[1] % 2 != 0 {
            return machine.fail(format_args!("expected an even number of valid columns, found {}", shape[1]));
        }
        let parts = sources.iter().map(|&source| machine.read_operand(source, shape)).collect::<Step<Vec<_>>>()?;
        let joined = concatenate_rows(&parts);
        for (parity, &destination) in destinations.iter().enumerate() {
            let mut result = Matrix::new_zeroed(joined.element, [shape[0], joined.shape[1] / 2]);
            extract_units(&joined.bytes, joined.element.get_byte_size(), 2, parity, &mut result.bytes);
            machine.write_result(destination, &result)?;
        }
        Ok(())
    })
}
