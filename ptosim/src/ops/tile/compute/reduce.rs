//! Reductions of each row or column, over the valid shape of `src`. Floats are combined in the order of `pto-isa`.

use ptobc::schema::fields;
use ptobc::schema::ops::*;
use ptobc::target::REGISTER_BYTES;

use super::operands::{get_tile_of, is_a5, resolve_binary, resolve_cast, resolve_compare};
use crate::element::BinaryOp::{self, *};
use crate::element::{BinaryKernel, Comparison, ElementType, fill, read_bits};
use crate::ops::tile::Matrix;
use crate::program::{OpContext, OpEntry, Result};

/// What is reduced to one element.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Line {
    Row,
    Column,
}

pub const OPS: &[OpEntry] = &[
    (&[PTO_TROWSUM], |context| compile_reduction(context, Line::Row, Add)),
    (&[PTO_TROWPROD], |context| compile_reduction(context, Line::Row, Mul)),
    (&[PTO_TROWMAX], |context| compile_reduction(context, Line::Row, Max)),
    (&[PTO_TROWMIN], |context| compile_reduction(context, Line::Row, Min)),
    (&[PTO_TCOLSUM], |context| compile_reduction(context, Line::Column, Add)),
    (&[PTO_TCOLPROD], |context| compile_reduction(context, Line::Column, Mul)),
    (&[PTO_TCOLMAX], |context| compile_reduction(context, Line::Column, Max)),
    (&[PTO_TCOLMIN], |context| compile_reduction(context, Line::Column, Min)),
    (&[PTO_TROWARGMAX], |context| compile_arg_reduction(context, Line::Row, Max)),
    (&[PTO_TROWARGMIN], |context| compile_arg_reduction(context, Line::Row, Min)),
    (&[PTO_TCOLARGMAX], |context| compile_arg_reduction(context, Line::Column, Max)),
    (&[PTO_TCOLARGMIN], |context| compile_arg_reduction(context, Line::Column, Min)),
];

const REGISTER_SIZE: usize = REGISTER_BYTES as usize;

/// The chunk of a tree level to which an unpaired last chunk is added.
#[derive(Clone, Copy)]
enum Unpaired {
    ToFirst,
    ToLast,
}

struct Reducer {
    op: BinaryOp,
    kernel: BinaryKernel,
    byte_size: usize,
    is_a5: bool,
    /// Whether a column is summed by a tree.
    is_binary: bool,
}

impl Reducer {
    fn reduce_row(&self, row: &[u8]) -> u64 {
        match self.op {
            Add if self.is_a5 => {
                let register_sums = row.chunks(REGISTER_SIZE).map(|register| self.kernel.reduce(register));
                register_sums.fold(0, |total, sum| self.kernel.apply_bits(total, sum))
            }
            Add if row.len() > REGISTER_SIZE => {
                let (registers, tail) = row.split_at(row.len() / REGISTER_SIZE * REGISTER_SIZE);
                let mut level = self.combine_pairs(registers, REGISTER_SIZE, Unpaired::ToFirst);
                self.kernel.apply_in_place(&mut level[..tail.len()], tail);
                self.kernel.reduce(&self.combine_tree(&level, REGISTER_SIZE, Unpaired::ToLast))
            }
            Mul => {
                let mut lanes = self.combine_in_order(row, REGISTER_SIZE);
                while lanes.len() > self.byte_size {
                    lanes = self.combine_in_order(&lanes, lanes.len().next_power_of_two() / 2);
                }
                read_bits(&lanes, self.byte_size, 0)
            }
            _ => self.kernel.reduce(row),
        }
    }

    fn reduce_columns(&self, values: &Matrix) -> Vec<u8> {
        if !self.is_binary {
            return self.combine_in_order(&values.bytes, values.get_row_bytes());
        }
        let unpaired = if self.is_a5 { Unpaired::ToLast } else { Unpaired::ToFirst };
        self.combine_tree(&values.bytes, values.get_row_bytes(), unpaired)
    }

    /// Combines each chunk of `chunk_bytes` into the first. The last may be shorter.
    fn combine_in_order(&self, bytes: &[u8], chunk_bytes: usize) -> Vec<u8> {
        let (first, remainder) = bytes.split_at(chunk_bytes.min(bytes.len()));
        let mut total = first.to_vec();
        for chunk in remainder.chunks(chunk_bytes) {
            self.kernel.apply_in_place(&mut total[..chunk.len()], chunk);
        }
        total
    }

    /// One level of a tree over chunks of `chunk_bytes`.
    fn combine_pairs(&self, bytes: &[u8], chunk_bytes: usize, unpaired: Unpaired) -> Vec<u8> {
        let pairs = bytes.chunks_exact(2 * chunk_bytes);
        let last_chunk = pairs.remainder();
        if pairs.len() == 0 {
            return last_chunk.to_vec();
        }
        let mut level = vec![0; pairs.len() * chunk_bytes];
        for (pair, result) in pairs.zip(level.chunks_exact_mut(chunk_bytes)) {
            self.kernel.apply(&pair[..chunk_bytes], &pair[chunk_bytes..], result);
        }
        let offset = match unpaired {
            Unpaired::ToFirst => 0,
            Unpaired::ToLast => level.len() - chunk_bytes,
        };
        self.kernel.apply_in_place(&mut level[offset..][..last_chunk.len()], last_chunk);
        level
    }

    fn combine_tree(&self, bytes: &[u8], chunk_bytes: usize, unpaired: Unpaired) -> Vec<u8> {
        let mut level = self.combine_pairs(bytes, chunk_bytes, unpaired);
        while level.len() > chunk_bytes {
            level = self.combine_pairs(&level, chunk_bytes, unpaired);
        }
        level
    }
}

/// An empty row gives the identity. Empty columns leave `dst` unchanged.
fn compile_reduction(context: &mut OpContext, line: Line, op: BinaryOp) -> Result {
    let source = context.get_tile(fields::SRC)?;
    let element = source.element;
    let destination = get_tile_of(context, fields::DST, element)?;
    let is_a5 = is_a5(context);
    // The A5 accumulates sums and products of 16-bit floats in `f32`, and always row after row.
    let is_widened = is_a5 && matches!(op, Add | Mul) && matches!(element, ElementType::F16 | ElementType::Bf16);
    let accumulator = if is_widened { ElementType::F32 } else { element };
    let widening = resolve_cast(context, element, accumulator)?;
    let narrowing = resolve_cast(context, accumulator, element)?;
    let reducer = Reducer {
        op,
        kernel: resolve_binary(context, op, accumulator)?,
        byte_size: accumulator.get_byte_size(),
        is_a5,
        is_binary: context.get_flag(fields::IS_BINARY) && !is_widened,
    };
    let identity = op.get_identity(accumulator).unwrap_or(0);
    context.emit(move |machine| {
        let shape = machine.get_operand_shape(source);
        if machine.get_operand_shape(destination) == [0, 0] || line == Line::Column && shape.contains(&0) {
            return Ok(());
        }
        let values = machine.read_operand(source, shape)?.convert_elements(widening, accumulator);
        let result = match line {
            Line::Row if shape[1] == 0 => Matrix::new_filled(accumulator, [shape[0], 1], identity),
            Line::Row => {
                Matrix::from_bits(accumulator, [shape[0], 1], values.iter_rows().map(|row| reducer.reduce_row(row)))
            }
            Line::Column => {
                Matrix { element: accumulator, shape: [1, shape[1]], bytes: reducer.reduce_columns(&values) }
            }
        };
        machine.write_result(destination, &result.convert_elements(narrowing, element))
    })
}

/// Gives the first index of the extremum, which is NaN if any element is.
fn compile_arg_reduction(context: &mut OpContext, line: Line, op: BinaryOp) -> Result {
    let source = context.get_tile(fields::SRC)?;
    let element = source.element;
    let index_destination = context.get_tile(fields::DST_IDX)?;
    let value_destination = context.get_optional(fields::DST_VAL, OpContext::get_tile)?;
    let kernel = resolve_binary(context, op, element)?;
    let equality = resolve_compare(context, Comparison::Eq, element)?;
    context.emit(move |machine| {
        let shape = machine.get_operand_shape(source);
        if shape.contains(&0) {
            return Ok(());
        }
        let values = machine.read_operand(source, shape)?;
        let (values, result_shape) = match line {
            Line::Row => (values, [shape[0], 1]),
            Line::Column => (values.to_transposed(), [1, shape[1]]),
        };
        let extrema = Vec::from_iter(values.iter_rows().map(|row| kernel.reduce(row)));
        let mut repeated_extremum = vec![0; values.get_row_bytes()];
        let mut flags = vec![0; values.shape[1]];
        let indices = values.iter_rows().zip(&extrema).map(|(row, &extremum)| {
            let is_number = equality.apply_bits(extremum, extremum);
            fill(&mut repeated_extremum, element.get_byte_size(), extremum);
            equality.apply(row, if is_number { &repeated_extremum } else { row }, &mut flags);
            flags.iter().position(|&flag| flag == u8::from(is_number)).unwrap_or(0) as u64
        });
        machine
            .write_result(index_destination, &Matrix::from_bits(index_destination.element, result_shape, indices))?;
        let Some(value_destination) = value_destination else { return Ok(()) };
        machine.write_result(value_destination, &Matrix::from_bits(element, result_shape, extrema))
    })
}
