//! Interleaves two rows into one, and the reverse. The halves of an interleaved row may be in two tiles.

use ptobc::ir::ValueId;
use ptobc::schema::fields;
use ptobc::schema::ops::*;

use crate::a5::tiles::{ExpansionContext, Result, Tile};

pub fn expand_interleave(context: &mut ExpansionContext) -> Result {
    let [even, odd, first_half, second_half] =
        context.get_contiguous_tiles([fields::SRC0, fields::SRC1, fields::DST0, fields::DST1])?;
    let half_width = compute_half_width(context, &[even, odd], &[first_half, second_half], true)?;
    for (destination, column_offset) in [(first_half, context.create_index(0)), (second_half, half_width)] {
        context.for_each_row_register(destination.element_bytes, first_half.valid, |builder, [row, column], mask| {
            let pair_index = builder.create_binary(ARITH_SHRUI, column, 1);
            let source_column = builder.create_add(column_offset, pair_index);
            let registers = [even, odd].map(|source| source.load_register(builder, row, source_column));
            let [interleaved, _] = builder.create_pair(PTO_VINTLV, &registers);
            destination.store_register(builder, row, column, interleaved, mask);
        });
    }
    Ok(())
}

pub fn expand_deinterleave(context: &mut ExpansionContext) -> Result {
    let sources = context.collect_contiguous_tiles(fields::SRCS)?;
    let destinations = context.collect_contiguous_tiles(fields::DSTS)?;
    context.require_supported(
        matches!((sources.len(), destinations.len()), (1 | 2, 2)),
        "from one or two tiles into two",
    )?;
    let half_width = compute_half_width(context, &sources, &destinations, sources.len() == 2)?;
    for (source, column_offset) in sources.iter().zip([context.create_index(0), half_width]) {
        context.for_each_row_register(
            source.element_bytes,
            [destinations[0].valid[0], half_width],
            |builder, [row, column], mask| {
                let source_column = builder.create_mul(column, 2);
                let destination_column = builder.create_add(column_offset, column);
                let registers = [0, 1].map(|index| {
                    let column = builder.create_add(source_column, index * source.get_lane_count());
                    let column = source.clamp_group_column(builder, column, index, 2);
                    source.load_register(builder, row, column)
                });
                for (destination, register) in destinations.iter().zip(builder.create_pair(PTO_VDINTLV, &registers)) {
                    destination.store_register(builder, row, destination_column, register, mask);
                }
            },
        );
    }
    Ok(())
}

/// Returns half the valid column count of `sources[0]`. If `is_split`, a register access starts at that column, so it
/// must be block-aligned.
fn compute_half_width(
    context: &mut ExpansionContext,
    sources: &[Tile],
    destinations: &[Tile],
    is_split: bool,
) -> Result<ValueId> {
    for source in sources {
        for destination in destinations {
            context.require_different(
                source.address,
                destination.address,
                "if no destination has the address of a source",
            )?;
        }
    }
    for tile in sources.iter().chain(destinations) {
        context.require_room(tile, &destinations[0], 0)?;
    }
    let half_width = context.create_binary(ARITH_SHRUI, sources[0].valid[1], 1);
    let is_aligned =
        context.get_constant(half_width).is_some_and(|half_width| half_width % sources[0].get_block_elements() == 0);
    context.require_supported(is_aligned || !is_split, "if the valid row size is a constant multiple of 64 bytes")?;
    Ok(half_width)
}
