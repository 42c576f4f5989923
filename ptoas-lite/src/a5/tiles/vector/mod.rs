//! Elementwise ops, and ops that broadcast one value per row or per column.

mod bitmask;
mod broadcast;
mod convert;
mod division;
mod element;
mod elementwise;
mod lane_computation;
mod precise;

use lane_computation::collect_op_kinds;
use ptobc::ir::{DYNAMIC, Type, ValueId};
use ptobc::schema::FieldName;
use ptobc::schema::ops::*;
use ptobc::target::is_row_major_vector_tile;

use super::{ExpansionContext, ExpansionEntry, Result, Tile};
use crate::a5::masked_builder::MaskedBuilder;
use crate::rewrite::Builder;

pub const EXPANSIONS: &[ExpansionEntry] = &[
    (&collect_op_kinds(&elementwise::OPS), elementwise::expand_elementwise),
    (&collect_op_kinds(&broadcast::ROW_OPS), broadcast::expand_row_broadcast_op),
    (&collect_op_kinds(&broadcast::COLUMN_OPS), broadcast::expand_column_broadcast_op),
    (&[PTO_TEXPANDS], elementwise::expand_scalar_broadcast),
    (&[PTO_TROWEXPAND], broadcast::expand_row_broadcast),
    (&[PTO_TCOLEXPAND], broadcast::expand_column_broadcast),
    (&[PTO_TCVT], convert::expand_convert),
    (&[PTO_TCMP, PTO_TCMPS], bitmask::expand_compare),
    (&[PTO_TSEL, PTO_TSELS], bitmask::expand_select),
];

/// A source operand.
#[derive(Clone, Copy)]
enum Input {
    Tile(Tile),
    Scalar(ValueId),
}

impl Input {
    /// The operand `name` must be a row-major tile or a scalar, with the element type of `reference`.
    fn from_operand(context: &mut ExpansionContext, name: FieldName, reference: &Tile) -> Result<Self> {
        let value = context.get_operand(name)?;
        if context.module.type_of(value).as_tile().is_some() {
            let tile = get_matching_tile(context, name, reference)?;
            context.require_room_for_shape(&tile, reference)?;
            return Ok(Self::Tile(tile));
        }
        let actual = context.module.type_of(value);
        let expected = &context.module[reference.ty.element];
        let is_compatible =
            actual == expected || expected.integer_format().is_some_and(|(_, width)| *actual == Type::signless(width));
        context.require_supported(is_compatible, "with a scalar of the tile's element type")?;
        Ok(Self::Scalar(value))
    }

    fn as_tile(&self) -> Option<Tile> {
        if let Self::Tile(tile) = self { Some(*tile) } else { None }
    }

    /// Loads the register at (`row`, `column`), or returns the scalar.
    fn load_value(&self, builder: &mut Builder, Position { row, column }: Position) -> ValueId {
        match self {
            Self::Tile(tile) => tile.load_register(builder, row, column),
            Self::Scalar(scalar) => *scalar,
        }
    }
}

/// Returns the tile operand `name`, whose rows must be loadable into registers.
fn get_row_major_tile(context: &mut ExpansionContext, name: FieldName) -> Result<Tile> {
    let tile = context.get_tile(name)?;
    let is_row_major_vec = is_row_major_vector_tile(&tile.ty);
    context.require_supported(is_row_major_vec, "for row-major, non-fractal `vec` tiles")?;
    context.require_aligned_rows(&tile)?;
    Ok(tile)
}

fn get_matching_tile(context: &mut ExpansionContext, name: FieldName, reference: &Tile) -> Result<Tile> {
    let tile = get_row_major_tile(context, name)?;
    context.require_supported(tile.ty.element == reference.ty.element, "for tiles of one element type")?;
    Ok(tile)
}

/// Whether the type of each tile guarantees that its valid rows are contiguous in memory.
fn are_dense(tiles: impl IntoIterator<Item = Tile>) -> bool {
    tiles.into_iter().all(|tile| tile.ty.valid[0] > 0 && tile.ty.valid[1] == tile.get_strides()[0])
}

/// Returns the row and column counts to iterate over. Dense tiles are flattened to one row, so only the last register
/// is partial.
fn compute_iteration_shape(builder: &mut Builder, destination: &Tile, is_dense: bool) -> [ValueId; 2] {
    if is_dense {
        [builder.create_index(1), builder.create_mul(destination.valid[0], destination.valid[1])]
    } else {
        destination.valid
    }
}

/// The row and column of the first element of a register.
#[derive(Clone, Copy)]
struct Position {
    row: ValueId,
    column: ValueId,
}

/// Stores the result of `compute_register` to each register of `destination` within `shape`.
fn store_each_register(
    builder: &mut Builder,
    destination: &Tile,
    shape: [ValueId; 2],
    compute_register: impl FnOnce(&mut MaskedBuilder, Position) -> ValueId,
) {
    builder.for_each_row_register(destination.element_bytes, shape, |builder, [row, column], mask| {
        let result = compute_register(&mut MaskedBuilder { builder, mask }, Position { row, column });
        destination.store_register(builder, row, column, result, mask);
    });
}

/// Runs `body` every `step` columns of each row.
fn for_each_step(
    builder: &mut Builder,
    [row_count, column_count]: [ValueId; 2],
    step: i64,
    body: impl FnOnce(&mut Builder, Position),
) {
    builder.create_range_loop(row_count, 1, |builder, row| {
        builder.create_range_loop(column_count, step, |builder, column| body(builder, Position { row, column }));
    });
}

/// Whether the valid shape of `source` can contain that of `destination`, according to their types.
fn covers_valid_shape(source: &Tile, destination: &Tile) -> bool {
    (0..2).all(|axis| covers_valid_axis(axis, source, destination))
}

fn covers_valid_axis(axis: usize, source: &Tile, destination: &Tile) -> bool {
    let size = if source.ty.valid[axis] == DYNAMIC { source.ty.shape[axis] } else { source.ty.valid[axis] };
    destination.ty.valid[axis] == DYNAMIC || destination.ty.valid[axis] <= size
}
