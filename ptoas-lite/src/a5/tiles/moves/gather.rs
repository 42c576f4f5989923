//! Gathers and scatters by a tile of offsets.

use ptobc::ir::{Type, TypeId, ValueId};
use ptobc::schema::cases::{LoadDist, StoreDist};
use ptobc::schema::{AnyCase, FieldName, MemBar, Signedness, fields, ops};
use ptobc::target::{BLOCK_BYTES, REGISTER_BYTES};

use super::{padding, pattern};
use crate::a5::tiles::{ExpansionContext, Result, Tile};
use crate::rewrite::Builder;

/// The number of blocks in a register.
const BLOCKS_PER_REGISTER: i64 = REGISTER_BYTES / BLOCK_BYTES;

/// Loads a register to scatter. 8-bit elements are unpacked to 16-bit lanes, the width of their offsets.
pub fn load_for_scatter(builder: &mut Builder, tile: &Tile, [row, column]: [ValueId; 2]) -> ValueId {
    if tile.element_bytes == 1 {
        builder.load_with_dist(tile, [row, column], LoadDist::UnpkB8)
    } else {
        tile.load_register(builder, row, column)
    }
}

/// Gathers a register from `[pointer, offsets, mask]`, and stores it at element (`row`, `column`) of `tile`.
pub fn gather_and_store(builder: &mut Builder, tile: &Tile, [row, column]: [ValueId; 2], operands: [ValueId; 3]) {
    let lane_type = match builder.module[tile.ty.element] {
        Type::Integer { sign, width: 8 } => builder.module.intern_type(Type::Integer { sign, width: 16 }),
        _ => tile.ty.element,
    };
    let ty = builder.get_register_type(lane_type);
    let value = builder.create_value(ops::PTO_VGATHER2, &operands, ty);
    let operands = [value, tile.create_pointer(builder), tile.create_offset(builder, row, column), operands[2]];
    const PACK_BYTES: &[(FieldName, AnyCase)] = &[(fields::DIST, StoreDist::PkB16.erase())];
    builder.create_with_cases(ops::PTO_VSTS, &operands, &[], if tile.element_bytes == 1 { PACK_BYTES } else { &[] });
}

pub fn require_indexable(context: &ExpansionContext, tile: &Tile) -> Result {
    let is_integer = context.module[tile.ty.element].integer_format().is_some();
    context.require_supported(is_integer || tile.element_bytes > 1, "for integers, or floats of 16 or 32 bits")
}

fn get_offset_tile(context: &mut ExpansionContext, name: FieldName, data: &Tile) -> Result<Tile> {
    require_indexable(context, data)?;
    let [offsets] = context.get_contiguous_tiles([name])?;
    let has_matching_width = offsets.element_bytes == data.element_bytes.max(2);
    context.require_supported(
        has_matching_width,
        "with offsets of 32 bits for elements of 32, and of 16 bits for smaller ones",
    )?;
    Ok(offsets)
}

pub fn expand_gather(context: &mut ExpansionContext) -> Result {
    let [source, destination] = context.get_contiguous_tiles([fields::SRC, fields::DST])?;
    context.require_supported(source.ty.element == destination.ty.element, "between tiles of one element type")?;
    if let Some(pattern) = pattern::parse_mask_pattern(context) {
        pattern.require_room(context, &source, &destination)?;
        pattern.expand_gather(context, &source, &destination);
        return Ok(());
    }
    let indices = get_offset_tile(context, fields::INDICES, &source)?;
    context.require_room_for_shape(&indices, &destination)?;
    let width = 8 * indices.element_bytes as u32;
    let unsigned_type = context.module.intern_type(Type::Integer { sign: Signedness::Unsigned, width });
    context.for_each_row_register(indices.element_bytes, destination.valid, |builder, [row, column], mask| {
        let offsets = indices.load_register(builder, row, column);
        let operands = [source.create_pointer(builder), builder.create_vbitcast(offsets, unsigned_type), mask];
        gather_and_store(builder, &destination, [row, column], operands);
    });
    Ok(())
}

/// Each offset addresses one block of `src`.
pub fn expand_block_gather(context: &mut ExpansionContext) -> Result {
    let [source, offsets, destination] = context.get_contiguous_tiles([fields::SRC, fields::OFFSETS, fields::DST])?;
    context.require_room(&offsets, &destination, 0)?;
    let bounds = [context.create_index(0), offsets.valid[1], context.create_index(BLOCKS_PER_REGISTER)];
    let ty = context.get_register_type(destination.ty.element);
    let column_count = context.create_index_cast(TypeId::I32, destination.valid[1]);
    context.create_range_loop(destination.valid[0], 1, |builder, row| {
        builder.create_for(bounds, &[column_count], |builder, block_index, carried| {
            let [offset_mask, _] = builder.create_prefix_mask(offsets.element_bytes, carried[0]);
            let [mask, remaining] = builder.create_prefix_mask(destination.element_bytes, carried[0]);
            let operands = [
                source.create_typed_pointer(builder, destination.ty.element),
                offsets.load_register(builder, row, block_index),
                offset_mask,
            ];
            let value = builder.create_value(ops::PTO_VGATHERB, &operands, ty);
            let column = builder.create_mul(block_index, destination.get_block_elements());
            destination.store_register(builder, row, column, value, mask);
            vec![remaining]
        });
    });
    Ok(())
}

pub fn expand_scatter(context: &mut ExpansionContext) -> Result {
    let [source, destination] = context.get_contiguous_tiles([fields::SRC, fields::DST])?;
    context.require_supported(source.ty.element == destination.ty.element, "between tiles of one element type")?;
    // All of `dst` is cleared.
    (0..2).try_for_each(|axis| context.require_full_extent(&destination, axis))?;
    let valid = destination.extent.map(|size| context.create_index(size));
    context.require_aligned_rows(&Tile { valid, ..destination })?;
    if let Some(pattern) = pattern::parse_mask_pattern(context) {
        return pattern.expand_scatter(context, &source, &destination);
    }
    let indices = get_offset_tile(context, fields::INDEXES, &source)?;
    context.require_room_for_shape(&source, &indices)?;
    clear_tile(context, &destination);
    context.for_each_row_register(indices.element_bytes, indices.valid, |builder, [row, column], mask| {
        let value = load_for_scatter(builder, &source, [row, column]);
        let offsets = indices.load_register(builder, row, column);
        let pointer = destination.create_pointer(builder);
        builder.create_void(ops::PTO_VSCATTER, &[value, pointer, offsets, mask]);
    });
    Ok(())
}

pub fn create_zero_register(builder: &mut Builder, tile: &Tile) -> ValueId {
    let zero = padding::create_zero(builder, tile);
    builder.create_broadcast(zero, tile.ty.element)
}

/// Zeroes all of `tile`, with a barrier that orders this before subsequent stores.
pub fn clear_tile(context: &mut ExpansionContext, tile: &Tile) {
    let zeros = create_zero_register(context, tile);
    let size = tile.extent.map(|size| context.create_index(size));
    context.for_each_row_register(tile.element_bytes, size, |builder, [row, column], mask| {
        tile.store_register(builder, row, column, zeros, mask);
    });
    context.create_with_cases(ops::PTO_MEM_BAR, &[], &[], &[(fields::KIND, MemBar::VstVst.into())]);
}
