//! Ops that broadcast one value per row or per column.

use ptobc::ir::{DYNAMIC, ValueId};
use ptobc::schema::cases::{LoadDist, VectorPart};
use ptobc::schema::ops::*;
use ptobc::schema::{Space, fields};
use ptobc::target::TileLayout;

use super::division::divide_i16;
use super::element::ElementType::{self, *};
use super::element::{FLOATS, NUMBERS};
use super::lane_computation::Operation::*;
use super::lane_computation::{LaneComputation, OpEntry};
use super::{
    Position, covers_valid_axis, covers_valid_shape, get_matching_tile, get_row_major_tile, store_each_register,
};
use crate::a5::masked_builder::{LaneType, MaskedBuilder};
use crate::a5::tiles::{ExpansionContext, Result, Tile};

const DIVISION_TYPES: &[ElementType] = &[I16, I32, U8, U16, U32, F16, Bf16, F32];

pub const ROW_OPS: [OpEntry; 7] = [
    (PTO_TROWEXPANDADD, MicroOp(PTO_VADD), NUMBERS),
    (PTO_TROWEXPANDSUB, MicroOp(PTO_VSUB), NUMBERS),
    (PTO_TROWEXPANDMUL, MicroOp(PTO_VMUL), NUMBERS),
    (PTO_TROWEXPANDMAX, MicroOp(PTO_VMAX), NUMBERS),
    (PTO_TROWEXPANDMIN, MicroOp(PTO_VMIN), NUMBERS),
    (PTO_TROWEXPANDDIV, BroadcastDivision, DIVISION_TYPES),
    (PTO_TROWEXPANDEXPDIF, ExpOfDifference(VectorPart::Even), FLOATS),
];

pub const COLUMN_OPS: [OpEntry; 7] = [
    (PTO_TCOLEXPANDADD, MicroOp(PTO_VADD), NUMBERS),
    (PTO_TCOLEXPANDSUB, MicroOp(PTO_VSUB), NUMBERS),
    (PTO_TCOLEXPANDMUL, MicroOp(PTO_VMUL), NUMBERS),
    (PTO_TCOLEXPANDMAX, MicroOp(PTO_VMAX), NUMBERS),
    (PTO_TCOLEXPANDMIN, MicroOp(PTO_VMIN), NUMBERS),
    (PTO_TCOLEXPANDDIV, BroadcastDivision, DIVISION_TYPES),
    (PTO_TCOLEXPANDEXPDIF, ExpOfDifference(VectorPart::Odd), FLOATS),
];

/// The two sources of a binary op. Either `src0` or `src1` may be the broadcast source.
struct BroadcastSources {
    full: Tile,
    broadcast: Tile,
    is_broadcast_first: bool,
}

impl BroadcastSources {
    /// The broadcast source is repeated along `axis`.
    fn from_context(context: &mut ExpansionContext, destination: &Tile, axis: usize) -> Result<Self> {
        let first = context.get_tile(fields::SRC0)?;
        let second = context.get_tile(fields::SRC1)?;
        let get_size = |tile: &Tile| context.get_constant(tile.valid[axis]).unwrap_or(tile.ty.shape[axis]);
        let is_static_mismatch =
            |(actual, expected): (i64, i64)| actual != expected && actual != DYNAMIC && expected != DYNAMIC;
        let max_broadcast_size = if axis == 1 { first.get_block_elements() } else { 1 };
        let is_broadcast_first = first.ty.valid.into_iter().zip(destination.ty.valid).any(is_static_mismatch)
            || first.get_layout() != TileLayout::RowMajor
            || get_size(&first) <= max_broadcast_size
                && get_size(&first) < get_size(destination).min(get_size(&second));
        let full_name = if is_broadcast_first { fields::SRC1 } else { fields::SRC0 };
        let full = get_matching_tile(context, full_name, destination)?;
        let broadcast = if is_broadcast_first { first } else { second };
        context.require_supported(broadcast.ty.element == destination.ty.element, "for tiles of one element type")?;
        context.require_supported(
            covers_valid_shape(&full, destination) && covers_valid_axis(1 - axis, &broadcast, destination),
            "with one source of the valid shape of `dst`, and one that spans its rows or columns",
        )?;
        context.require_room_for_shape(&full, destination)?;
        context.require_room(&broadcast, destination, 1 - axis)?;
        Ok(Self { full, broadcast, is_broadcast_first })
    }

    /// Loads the registers of `src0` and `src1` at `position`.
    fn load_operands(
        &self,
        masked: &mut MaskedBuilder,
        position: Position,
        load_broadcast: impl FnOnce(&mut MaskedBuilder) -> ValueId,
    ) -> [ValueId; 2] {
        let full = self.full.load_register(masked.builder, position.row, position.column);
        let broadcast = load_broadcast(masked);
        if self.is_broadcast_first { [broadcast, full] } else { [full, broadcast] }
    }
}

/// A column vector supplies one element per row. A wider row-major tile supplies one block, repeated along the row.
pub fn expand_row_broadcast_op(context: &mut ExpansionContext) -> Result {
    let destination = get_row_major_tile(context, fields::DST)?;
    let computation = LaneComputation::new(context, &ROW_OPS, destination)?;
    let sources = BroadcastSources::from_context(context, &destination, 1)?;
    let broadcast = sources.broadcast;
    let zero = context.create_index(0);
    let is_one_column = broadcast.ty.shape[1] == 1 || context.get_constant(broadcast.valid[1]) == Some(1);
    let repeats_block = broadcast.get_layout() == TileLayout::RowMajor && !is_one_column;
    let has_supported_layout = match broadcast.get_layout() {
        TileLayout::RowMajor => !repeats_block || broadcast.get_strides()[0] % broadcast.get_block_elements() == 0,
        layout => layout == TileLayout::ColumnMajor && is_one_column,
    };
    context.require_supported(
        has_supported_layout && broadcast.ty.space == Space::Vec,
        "if the broadcast source is a `vec` column vector, or a row-major `vec` tile with block-aligned rows",
    )?;
    if repeats_block {
        context.require_aligned_address(&broadcast)?;
    }
    store_each_register(context, &destination, destination.valid, |masked, position| {
        let operands = sources.load_operands(masked, position, |masked| {
            if repeats_block {
                masked.builder.load_with_dist(&broadcast, [position.row, zero], LoadDist::BrcBlk)
            } else {
                broadcast.broadcast_row_value(masked.builder, position.row, masked.mask)
            }
        });
        computation.create_result(masked, &operands)
    });
    Ok(())
}

pub fn expand_column_broadcast_op(context: &mut ExpansionContext) -> Result {
    let destination = get_row_major_tile(context, fields::DST)?;
    let computation = LaneComputation::new(context, &COLUMN_OPS, destination)?;
    let sources = BroadcastSources::from_context(context, &destination, 0)?;
    get_row_major_tile(context, if sources.is_broadcast_first { fields::SRC0 } else { fields::SRC1 })?;
    let is_i16_division = context.get_op().kind() == PTO_TCOLEXPANDDIV && computation.element == I16;
    store_each_register(context, &destination, destination.valid, |masked, position| {
        let operands = sources.load_operands(masked, position, |masked| {
            sources.broadcast.load_register(masked.builder, 0, position.column)
        });
        if is_i16_division {
            let remaining = masked.builder.create_binary(ARITH_SUBI, destination.valid[1], position.column);
            return divide_i16(masked, operands, remaining);
        }
        computation.create_result(masked, &operands)
    });
    Ok(())
}

pub fn expand_row_broadcast(context: &mut ExpansionContext) -> Result {
    let source = context.get_tile(fields::SRC)?;
    let destination = get_row_major_tile(context, fields::DST)?;
    ElementType::require_one_of(context, &destination, NUMBERS)?;
    context.require_room(&source, &destination, 0)?;
    if !source.has_aligned_rows(context) {
        store_each_register(context, &destination, destination.valid, |masked, position| {
            source.broadcast_row_value(masked.builder, position.row, masked.mask)
        });
        return Ok(());
    }
    context.create_range_loop(destination.valid[0], 1, |builder, row| {
        let first_register = source.load_register(builder, row, 0);
        builder.for_each_register(destination.element_bytes, destination.valid[1], |builder, column, mask| {
            let splat =
                MaskedBuilder { builder, mask }.create_vdup(first_register, LaneType::Element(destination.ty.element));
            destination.store_register(builder, row, column, splat, mask);
        });
    });
    Ok(())
}

pub fn expand_column_broadcast(context: &mut ExpansionContext) -> Result {
    let source = get_row_major_tile(context, fields::SRC)?;
    let destination = get_row_major_tile(context, fields::DST)?;
    ElementType::require_one_of(context, &destination, NUMBERS)?;
    context.require_room(&source, &destination, 1)?;
    store_each_register(context, &destination, destination.valid, |masked, position| {
        source.load_register(masked.builder, 0, position.column)
    });
    Ok(())
}
