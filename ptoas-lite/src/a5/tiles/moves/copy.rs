//! Copies within the vector buffer.

use ptobc::ir::ValueId;
use ptobc::schema::{Space, fields, ops};
use ptobc::target::TileLayout;

use super::TileMove;
use crate::a5::tiles::{ExpansionContext, Result, Tile};
use crate::rewrite::Builder;

pub fn expand_vec_move(context: &mut ExpansionContext, untransposed: TileMove) -> Result {
    let mut tile_move = untransposed;
    if tile_move.source.get_layout() == TileLayout::ColumnMajor {
        tile_move.source = tile_move.source.to_transposed();
        tile_move.destination = tile_move.destination.to_transposed();
        tile_move.size.reverse();
        tile_move.source_offset.reverse();
        tile_move.destination_offset.reverse();
    }
    let TileMove { source, destination, source_offset, destination_offset, .. } = tile_move;
    context.require_contiguous(&source)?;
    context.require_contiguous(&destination)?;
    context.require_supported(source.element_bytes == destination.element_bytes, "between elements of one size")?;
    context.emit_unless_empty(&tile_move.size, |context| {
        untransposed.require_in_bounds(context)?;
        if context.get_op().kind() == ops::PTO_TINSERT && source.ty.valid == [1, 1] {
            let value = load_element(context, &source, source_offset[1]);
            let offset = destination.create_offset(context, destination_offset[0], destination_offset[1]);
            store_element(context, &destination, offset, value);
        } else {
            let row_copy = RowCopy::new(context, tile_move);
            context.create_range_loop(tile_move.size[0], 1, |builder, row| row_copy.copy_row(builder, row));
        }
        Ok(())
    })
}

/// Copies the rows of a move, with unaligned loads or stores unless the first column is provably block-aligned.
pub struct RowCopy {
    tile_move: TileMove,
    is_load_aligned: bool,
    is_store_aligned: bool,
}

impl RowCopy {
    pub fn new(context: &ExpansionContext, tile_move: TileMove) -> Self {
        let is_block_aligned = |tile: &Tile, column| {
            tile.has_aligned_rows(context)
                && context.get_constant(column).is_some_and(|column| column % tile.get_block_elements() == 0)
        };
        let is_load_aligned = is_block_aligned(&tile_move.source, tile_move.source_offset[1]);
        let is_store_aligned = is_block_aligned(&tile_move.destination, tile_move.destination_offset[1]);
        Self { tile_move, is_load_aligned, is_store_aligned }
    }

    /// For a move whose offsets the caller guarantees to be block-aligned.
    pub fn new_aligned(tile_move: TileMove) -> Self {
        Self { tile_move, is_load_aligned: true, is_store_aligned: true }
    }

    pub fn copy_row(&self, builder: &mut Builder, row: ValueId) {
        let TileMove { source, destination, size, source_offset, destination_offset } = self.tile_move;
        builder.for_each_register(source.element_bytes, size[1], |builder, column, mask| {
            let source_row = builder.create_add(source_offset[0], row);
            let source_column = builder.create_add(source_offset[1], column);
            let destination_row = builder.create_add(destination_offset[0], row);
            let destination_column = builder.create_add(destination_offset[1], column);
            let value = if self.is_load_aligned {
                source.load_register(builder, source_row, source_column)
            } else {
                source.load_unaligned(builder, source_row, source_column)
            };
            let value = builder.create_vbitcast(value, destination.ty.element);
            if self.is_store_aligned {
                destination.store_register(builder, destination_row, destination_column, value, mask);
            } else {
                let remaining = builder.create_binary(ops::ARITH_SUBI, size[1], column);
                let count = builder.create_binary(ops::ARITH_MINSI, remaining, source.get_lane_count());
                destination.store_unaligned(builder, [destination_row, destination_column], value, count);
            }
        });
    }
}

pub fn expand_concat(context: &mut ExpansionContext) -> Result {
    let [left, right, destination] = context.get_contiguous_tiles([fields::SRC0, fields::SRC1, fields::DST])?;
    let left_move = TileMove::from_tiles(context, left, destination);
    let mut right_move = TileMove::from_tiles(context, right, destination);
    right_move.destination_offset[1] = left.valid[1];
    let left_copy = RowCopy::new(context, left_move);
    let right_copy = RowCopy::new(context, right_move);
    context.create_range_loop(destination.valid[0], 1, |builder, row| {
        left_copy.copy_row(builder, row);
        right_copy.copy_row(builder, row);
    });
    Ok(())
}

pub fn load_element(builder: &mut Builder, tile: &Tile, offset: ValueId) -> ValueId {
    let pointer = tile.create_pointer(builder);
    builder.create_value(ops::PTO_LOAD, &[pointer, offset], tile.ty.element)
}

fn store_element(builder: &mut Builder, tile: &Tile, offset: ValueId, value: ValueId) {
    let pointer = tile.create_typed_pointer(builder, builder.module.type_id(value));
    let op = builder.module.build(ops::PTO_STORE).operand(fields::PTR, pointer).operand(fields::OFFSET, offset);
    let op = op.operand(fields::VALUE, value).finish();
    builder.insert_op(op);
}

/// Reads or writes one element, on the scalar unit.
pub fn expand_element_access(context: &mut ExpansionContext) -> Result {
    let value = context.find_operand(fields::VAL);
    let offset = context.get_operand(fields::OFFSET)?;
    let tile = context.get_tile(if value.is_some() { fields::DST } else { fields::SRC })?;
    context.require_supported(tile.ty.space == Space::Vec, "for a `vec` tile")?;
    match value {
        Some(value) => store_element(context, &tile, offset, value),
        None => {
            let value = load_element(context, &tile, offset);
            context.push_result(value);
        }
    }
    Ok(())
}
