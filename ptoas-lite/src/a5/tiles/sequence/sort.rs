//! Sorts in descending order. The hardware operates on records of a value and its index.

use ptobc::ir::ValueId;
use ptobc::schema::fields;
use ptobc::schema::ops::*;
use ptobc::target::control_words::{Masking, sort};

use crate::a5::tiles::{ExpansionContext, Result, Tile};
use crate::rewrite::{Builder, IndexOperand};

const RECORD_BYTES: i64 = 8;
const GROUP_SIZE: i64 = ptobc::target::SORT_GROUP_SIZE;
/// The maximum repeat count of one instruction.
const MAX_REPEATS: i64 = 255;
/// The maximum number of input lists of one `pto.vmrgsort4`.
const MAX_MERGE_LISTS: usize = 4;

/// Sorts each group of a row into records. A partial last group is padded with negative infinity in `tmp`.
pub fn expand_sort32(context: &mut ExpansionContext) -> Result {
    let [source, indices, destination] = context.get_contiguous_tiles([fields::SRC, fields::IDX, fields::DST])?;
    let (Some(column_count), Some(index_row_count)) =
        (context.get_constant(source.valid[1]), context.get_constant(indices.valid[0]))
    else {
        return Err(context.make_unsupported_error(
            "it can be compiled only with constants for the columns of `src` and the rows of `idx`",
        ));
    };
    let full_group_count = column_count / GROUP_SIZE;
    let tail_size = column_count % GROUP_SIZE;
    let elements_per_record = RECORD_BYTES / destination.element_bytes;
    let group_capacity = destination.ty.shape[1] / elements_per_record / GROUP_SIZE;
    context.require_supported(
        full_group_count + i64::from(tail_size > 0) <= group_capacity,
        "if a row of `dst` has 256 bytes for each group of 32 columns",
    )?;
    let scratch = if tail_size > 0 { Some(context.get_contiguous_tiles([fields::TMP])?[0]) } else { None };
    let fits_group = |tile: Tile| tile.ty.element == source.ty.element && tile.ty.shape[1] >= GROUP_SIZE;
    context.require_supported(
        scratch.is_none_or(fits_group),
        "if `tmp` has the element type of `src` and at least 32 columns",
    )?;
    context.require_room(&source, &destination, 0)?;
    context.create_range_loop(destination.valid[0], 1, |builder, row| {
        // A single row of indices is broadcast to every row.
        let index_row = if index_row_count == 1 { builder.create_index(0) } else { row };
        let sort_groups = |builder: &mut Builder, value_pointer, column, repeat_count| {
            let destination_column = builder.create_mul(column, elements_per_record);
            let destination_pointer = create_element_pointer(builder, &destination, row, destination_column);
            let index_pointer = create_element_pointer(builder, &indices, index_row, column);
            builder.create_void(PTO_VBITSORT, &[destination_pointer, value_pointer, index_pointer, repeat_count]);
        };
        builder.create_range_loop(full_group_count, MAX_REPEATS, |builder, group| {
            let remaining_groups = builder.create_binary(ARITH_SUBI, full_group_count, group);
            let column = builder.create_mul(group, GROUP_SIZE);
            let value_pointer = create_element_pointer(builder, &source, row, column);
            let repeat_count = builder.create_binary(ARITH_MINSI, remaining_groups, MAX_REPEATS);
            sort_groups(builder, value_pointer, column, repeat_count);
        });
        if let Some(scratch) = scratch {
            let column = builder.create_index(full_group_count * GROUP_SIZE);
            let pad_value = builder.create_float(source.ty.element, f64::NEG_INFINITY);
            let [tail_mask, _] = builder.create_prefix_mask(source.element_bytes, tail_size);
            let [group_mask, _] = builder.create_prefix_mask(source.element_bytes, GROUP_SIZE);
            let tail = source.load_register(builder, row, column);
            let padding = builder.create_broadcast(pad_value, source.ty.element);
            let padded = builder.create_same_type(PTO_VSEL, &[tail, padding, tail_mask]);
            scratch.store_register(builder, 0, 0, padded, group_mask);
            let value_pointer = scratch.create_pointer(builder);
            let repeat_count = builder.create_index(1);
            sort_groups(builder, value_pointer, column, repeat_count);
        }
    });
    Ok(())
}

/// Merges sorted lists of records: either several tiles, or each group of four `blockLen` blocks of one tile.
pub fn expand_merge_sort(context: &mut ExpansionContext) -> Result {
    let [destination] = context.get_contiguous_tiles([fields::DST])?;
    let sources = context.collect_contiguous_tiles(fields::SRCS)?;
    let stops_when_exhausted = context.has_flag(fields::EXHAUSTED);
    match (context.find_operand(fields::BLOCK_LEN), &sources[..]) {
        (Some(block_length), [source]) => merge_blocks(context, source, &destination, block_length),
        (None, [_, _, ..]) if sources.len() <= MAX_MERGE_LISTS => {
            merge_tiles(context, &sources, destination, stops_when_exhausted)
        }
        _ => Err(context
            .make_unsupported_error("it can be compiled only for one tile with `blockLen`, or two to four without")),
    }
}

fn merge_blocks(context: &mut ExpansionContext, source: &Tile, destination: &Tile, block_length: ValueId) -> Result {
    let block_length = context.cast_to_index(block_length);
    context.require_in_range(block_length, 1..=i32::MAX.into(), "with a positive `blockLen`")?;
    context.require_multiple(
        block_length,
        source.get_block_elements(),
        "with a `blockLen` that is a multiple of 32 bytes",
    )?;
    context.require_room(destination, source, 1)?;
    let merged_length = context.create_mul(block_length, MAX_MERGE_LISTS as i64);
    let repeat_count = context.create_binary(ARITH_DIVSI, source.valid[1], merged_length);
    if source.extent[1] > MAX_REPEATS * MAX_MERGE_LISTS as i64 * source.get_block_elements() {
        context.require_at_most(repeat_count, MAX_REPEATS, "for at most 255 groups of four blocks")?;
    }
    let lists: [_; MAX_MERGE_LISTS] = std::array::from_fn(|list_index| {
        let column = context.create_mul(block_length, list_index as i64);
        [create_element_pointer(context, source, 0, column), block_length]
    });
    merge_lists(context, destination, &lists, repeat_count, false);
    Ok(())
}

/// Merges directly into `destination` if all records fit. Otherwise merges into `tmp`, and copies the first records.
fn merge_tiles(
    context: &mut ExpansionContext,
    sources: &[Tile],
    destination: Tile,
    stops_when_exhausted: bool,
) -> Result {
    // This operand is an SSA value, so it cannot be written. `pto.get_vms4_sr` returns the consumed record counts.
    context.mark_used(&[fields::EXCUTED]);
    let get_max_length = |tile: &Tile| context.get_constant(tile.valid[1]).unwrap_or(tile.ty.shape[1]);
    let total_length = sources.iter().map(get_max_length).fold(0, i64::saturating_add);
    let is_valid_output =
        |tile: &Tile| tile.ty.shape[1] >= total_length && sources.iter().all(|source| source.address != tile.address);
    let scratch = match context.find_operand(fields::TMP) {
        Some(_) => Some(context.get_contiguous_tiles([fields::TMP])?[0]),
        None => None,
    };
    let (merged, copy) = match scratch {
        // As in PTOAS, `tmp` also receives the result.
        _ if is_valid_output(&destination) => (destination, scratch),
        Some(scratch) if is_valid_output(&scratch) => (scratch, Some(destination)),
        _ => {
            return Err(context.make_unsupported_error(
                "it can be compiled only if `dst` or `tmp` is large enough for all the lists and aliases no source",
            ));
        }
    };
    for source in sources {
        context.require_different(source.address, merged.address, "if the merged list has the address of no source")?;
    }
    let lists: Vec<_> = sources.iter().map(|source| [source.create_pointer(context), source.valid[1]]).collect();
    let repeat_count = context.create_index(1);
    merge_lists(context, &merged, &lists, repeat_count, stops_when_exhausted);
    if let Some(copy) = copy {
        context.for_each_register(copy.element_bytes, copy.valid[1], |builder, column, mask| {
            let records = merged.load_register(builder, 0, column);
            copy.store_register(builder, 0, column, records, mask);
        });
    }
    Ok(())
}

/// Each of `lists` is `[pointer, element count]`. `stops_when_exhausted` ends the merge at the end of any list.
fn merge_lists(
    builder: &mut Builder,
    destination: &Tile,
    lists: &[[ValueId; 2]],
    repeat_count: ValueId,
    stops_when_exhausted: bool,
) {
    debug_assert!((2..=MAX_MERGE_LISTS).contains(&lists.len()));
    let mut packed_lengths = builder.create_i64(0);
    for (field, &[_, element_count]) in sort::LIST_LENGTHS.iter().zip(lists) {
        let record_count = builder.create_binary(ARITH_DIVSI, element_count, RECORD_BYTES / destination.element_bytes);
        let record_count = builder.cast_to_i64(record_count);
        packed_lengths = field.insert_value(builder, packed_lengths, record_count, Masking::Redundant);
    }
    let list_mask = (1 << lists.len()) - 1;
    let options =
        sort::LIST_MASK.pack_value(list_mask) | sort::STOP_WHEN_EXHAUSTED.pack_value(stops_when_exhausted.into());
    let config = builder.create_binary(ARITH_ORI, repeat_count, options);
    let mut operands = vec![destination.create_pointer(builder)];
    operands.extend((0..MAX_MERGE_LISTS).map(|list_index| lists.get(list_index).unwrap_or(&lists[0])[0]));
    operands.extend([packed_lengths, builder.cast_to_i64(config)]);
    builder.create_void(PTO_VMRGSORT4, &operands);
}

fn create_element_pointer(builder: &mut Builder, tile: &Tile, row: impl IndexOperand, column: ValueId) -> ValueId {
    let base = tile.create_pointer(builder);
    let offset = tile.create_offset(builder, row, column);
    builder.create_addptr(base, offset)
}
