//! Pad values, and `pto.tfillpad`, which fills the elements outside the valid region.

use ptobc::ir::{Type, TypeId, ValueId};
use ptobc::schema::cases::PadValue;
use ptobc::schema::{CaseEnum, fields, ops, types};

use super::TileMove;
use super::copy::RowCopy;
use crate::a5::tiles::{ExpansionContext, Result, Tile};
use crate::rewrite::Builder;

/// Zero, as a scalar for the tile's lanes.
pub fn create_zero(builder: &mut Builder, tile: &Tile) -> ValueId {
    if matches!(builder.module[tile.ty.element], Type::Named(types::F32 | types::F16 | types::BF16)) {
        return builder.create_float(tile.ty.element, 0.0);
    }
    let ty = builder.get_integer_type(tile.element_bytes.min(4));
    builder.create_int(ty, 0)
}

/// The value that the tile's `pad` parameter selects: zero, or the maximum or minimum of its element type.
pub fn create_pad_value(context: &mut ExpansionContext, tile: &Tile) -> Result<ValueId> {
    let is_max = match PadValue::from_value(tile.ty.pad.into()) {
        Some(PadValue::Null | PadValue::Zero) => return Ok(create_zero(context, tile)),
        Some(PadValue::Max) => true,
        Some(PadValue::Min) => false,
        _ => return Err(context.make_unsupported_error("a tile's `pad` must be null, zero, max or min")),
    };
    context.get_extreme_value(tile.ty.element, is_max)
}

/// Pads to the physical width of `dst`, and to its last valid row.
pub fn expand_fill_pad(context: &mut ExpansionContext) -> Result {
    let [source, destination] = context.get_contiguous_tiles([fields::SRC, fields::DST])?;
    context.require_supported(source.element_bytes == destination.element_bytes, "between elements of one size")?;
    context.require_room_for_shape(&destination, &source)?;
    context.require_full_extent(&destination, 1)?;
    let pad_value = create_pad_value(context, &destination)?;
    let [source_rows, source_columns] = source.valid;
    let lane_bytes = destination.element_bytes;
    let store_padding = |builder: &mut Builder, [row, column]: [ValueId; 2], mask| {
        let ty = builder.get_register_type(destination.ty.element);
        let register = builder.create_value(ops::PTO_VDUP, &[pad_value, mask], ty);
        destination.store_register(builder, row, column, register, mask);
    };
    let zero = context.create_index(0);
    let one = context.create_index(1);
    let lane_count = context.create_index(destination.get_lane_count());
    let physical_columns = context.create_index(destination.extent[1]);
    let may_have_more_rows = context.compute_range(source_rows).max > context.compute_range(destination.valid[0]).min;
    let row_count = if may_have_more_rows {
        context.create_binary(ops::ARITH_MAXSI, source_rows, destination.valid[0])
    } else {
        destination.valid[0]
    };
    let copy_columns = |context: &mut ExpansionContext, start: ValueId, end: ValueId| {
        let size = [source_rows, context.create_binary(ops::ARITH_SUBI, end, start)];
        let offset = [zero, start];
        let tile_move = TileMove { source, destination, size, source_offset: offset, destination_offset: offset };
        let row_copy = RowCopy::new_aligned(tile_move);
        context.create_range_loop(source_rows, 1, |builder, row| row_copy.copy_row(builder, row));
    };
    let pad_from = |context: &mut ExpansionContext, [first_row, first_column]: [ValueId; 2]| {
        let width = context.create_binary(ops::ARITH_SUBI, physical_columns, first_column);
        context.create_for([first_row, row_count, one], &[], |builder, row, _| {
            builder.for_each_register(lane_bytes, width, |builder, column, mask| {
                let column = builder.create_add(first_column, column);
                store_padding(builder, [row, column], mask);
            });
            Vec::new()
        });
    };
    let is_in_place = source.address == destination.address;
    if source.get_strides() != destination.get_strides() {
        context.require_different(
            source.address,
            destination.address,
            "in place when both tiles have rows of one length",
        )?;
    }
    if source.extent != destination.extent && !source.may_have_address_of(context, &destination) {
        // The last, partial register of each row is copied after the padding, and overwrites its first lanes.
        let aligned_columns = context.create_binary(ops::ARITH_ANDI, source_columns, -destination.get_lane_count());
        copy_columns(context, zero, aligned_columns);
        pad_from(context, [zero, aligned_columns]);
        copy_columns(context, aligned_columns, source_columns);
    } else {
        if !is_in_place {
            copy_columns(context, zero, source_columns);
        }
        context.create_range_loop(source_rows, 1, |builder, row| {
            let counts = [physical_columns, source_columns].map(|count| builder.create_index_cast(TypeId::I32, count));
            builder.create_for([zero, physical_columns, lane_count], &counts, |builder, column, counts| {
                let [row_mask, row_remaining] = builder.create_prefix_mask(lane_bytes, counts[0]);
                let [data_mask, data_remaining] = builder.create_prefix_mask(lane_bytes, counts[1]);
                let padding_mask = builder.create_same_type(ops::PTO_PXOR, &[row_mask, data_mask, row_mask]);
                store_padding(builder, [row, column], padding_mask);
                vec![row_remaining, data_remaining]
            });
        });
    }
    pad_from(context, [source_rows, zero]);
    Ok(())
}
