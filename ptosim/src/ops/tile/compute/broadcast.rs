//! Broadcasts of one value per row or per column, alone or into an elementwise op.

use ptobc::schema::fields;
use ptobc::schema::ops::*;
use ptobc::target::{BLOCK_BYTES, TileLayout};

use super::operands::{get_tile_of, resolve_binary, resolve_unary};
use crate::element::BinaryOp::{self, *};
use crate::element::UnaryOp;
use crate::machine::{Machine, Step};
use crate::ops::tile::{Matrix, TileOperand};
use crate::program::{OpContext, OpEntry, Result};

/// The axis along which a source is repeated.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Broadcast {
    PerColumn = 0,
    PerRow = 1,
}

use Broadcast::*;

pub const OPS: &[OpEntry] = &[
    (&[PTO_TROWEXPAND], |context| compile_broadcast(context, PerRow)),
    (&[PTO_TROWEXPANDADD], |context| compile_broadcast_op(context, PerRow, Add)),
    (&[PTO_TROWEXPANDSUB], |context| compile_broadcast_op(context, PerRow, Sub)),
    (&[PTO_TROWEXPANDMUL], |context| compile_broadcast_op(context, PerRow, Mul)),
    (&[PTO_TROWEXPANDDIV], |context| compile_broadcast_op(context, PerRow, Div)),
    (&[PTO_TROWEXPANDMAX], |context| compile_broadcast_op(context, PerRow, Max)),
    (&[PTO_TROWEXPANDMIN], |context| compile_broadcast_op(context, PerRow, Min)),
    (&[PTO_TROWEXPANDEXPDIF], |context| compile_broadcast_op(context, PerRow, ExpDif)),
    (&[PTO_TCOLEXPAND], |context| compile_broadcast(context, PerColumn)),
    (&[PTO_TCOLEXPANDADD], |context| compile_broadcast_op(context, PerColumn, Add)),
    (&[PTO_TCOLEXPANDSUB], |context| compile_broadcast_op(context, PerColumn, Sub)),
    (&[PTO_TCOLEXPANDMUL], |context| compile_broadcast_op(context, PerColumn, Mul)),
    (&[PTO_TCOLEXPANDDIV], |context| compile_broadcast_op(context, PerColumn, Div)),
    (&[PTO_TCOLEXPANDMAX], |context| compile_broadcast_op(context, PerColumn, Max)),
    (&[PTO_TCOLEXPANDMIN], |context| compile_broadcast_op(context, PerColumn, Min)),
    (&[PTO_TCOLEXPANDEXPDIF], |context| compile_broadcast_op(context, PerColumn, ExpDif)),
];

impl Broadcast {
    /// Reads the first `period` rows or columns of `source`, and repeats them to `shape`.
    fn read_repeated(
        self,
        machine: &mut Machine,
        source: TileOperand,
        period: usize,
        shape: [usize; 2],
    ) -> Step<Matrix> {
        if shape.contains(&0) {
            return Ok(Matrix::new_zeroed(source.element, shape));
        }
        if self == PerRow {
            return Ok(machine.read_operand(source, [shape[0], period.min(shape[1])])?.repeat_columns(shape[1]));
        }
        let row = machine.read_operand(source, [1, shape[1]])?;
        Ok(Matrix { shape, bytes: row.bytes.repeat(shape[0]), ..row })
    }

    /// The index of the source that is repeated: the one without the valid shape of `dst`, else the smaller one.
    fn find_repeated_source(self, machine: &Machine, sources: [TileOperand; 2], shape: [usize; 2]) -> usize {
        let [first, second] = sources.map(|source| machine.get_operand_shape(source));
        usize::from(first == shape || second != shape && first[self as usize] >= second[self as usize])
    }
}

fn compile_broadcast(context: &mut OpContext, broadcast: Broadcast) -> Result {
    let destination = context.get_tile(fields::DST)?;
    let source = get_tile_of(context, fields::SRC, destination.element)?;
    context.emit(move |machine| {
        let result = broadcast.read_repeated(machine, source, 1, machine.get_operand_shape(destination))?;
        machine.write_result(destination, &result)
    })
}

/// A row-major source of more than one valid column supplies a block for each row, and not one value.
fn compile_broadcast_op(context: &mut OpContext, broadcast: Broadcast, op: BinaryOp) -> Result {
    context.mark_read(&[fields::PRECISION_TYPE]);
    let destination = context.get_tile(fields::DST)?;
    let element = destination.element;
    let sources = [get_tile_of(context, fields::SRC0, element)?, get_tile_of(context, fields::SRC1, element)?];
    // The chips round the difference to the element type.
    let kernel = resolve_binary(context, if op == ExpDif { Sub } else { op }, element)?;
    let exponential = (op == ExpDif).then(|| resolve_unary(context, UnaryOp::Exp, element)).transpose()?;
    context.emit(move |machine| {
        let shape = machine.get_operand_shape(destination);
        let repeated_index = broadcast.find_repeated_source(machine, sources, shape);
        let source = sources[repeated_index];
        let repeats_block = source.get_layout() == TileLayout::RowMajor && machine.get_operand_shape(source)[1] > 1;
        let period = if repeats_block { BLOCK_BYTES as usize / element.get_byte_size() } else { 1 };
        let repeated = broadcast.read_repeated(machine, source, period, shape)?;
        let full = machine.read_operand(sources[1 - repeated_index], shape)?;
        let [lhs, rhs] = if repeated_index == 0 { [repeated, full] } else { [full, repeated] };
        let mut result = lhs.zip_binary(&kernel, &rhs);
        if let Some(exponential) = &exponential {
            result = result.map_unary(exponential);
        }
        machine.write_result(destination, &result)
    })
}
