//! Sorting into records of a score and an index, merging of records, and histograms.

use ptobc::schema::fields;
use ptobc::schema::ops::*;
use ptobc::target::{SORT_GROUP_SIZE, get_histogram_byte};

use super::operands::get_tile_group;
use crate::element::{ElementType, RECORD_BYTES, RECORD_INDEX_BYTES, compute_histogram, merge_records, sort_records};
use crate::ops::tile::Matrix;
use crate::program::{OpContext, OpEntry, Result};

pub const OPS: &[OpEntry] =
    &[(&[PTO_TSORT32], compile_sort), (&[PTO_TMRGSORT], compile_merge), (&[PTO_THISTOGRAM], compile_histogram)];

const GROUP_SIZE: usize = SORT_GROUP_SIZE as usize;
const MAX_LIST_COUNT: usize = 4;

/// Iterates over the valid columns of `src`, and writes one record for each. One row of indices applies to every row.
fn compile_sort(context: &mut OpContext) -> Result {
    let source = context.get_tile(fields::SRC)?;
    let indices = context.get_tile(fields::IDX)?;
    let destination = context.get_tile(fields::DST)?;
    let element = source.element;
    context.emit(move |machine| {
        let row_count = machine.get_operand_shape(destination)[0];
        let column_count = machine.get_operand_shape(source)[1];
        let index_row_count = if machine.get_operand_shape(indices)[0] == 1 { row_count.min(1) } else { row_count };
        let scores = machine.read_operand(source, [row_count, column_count])?;
        let indices = machine.read_operand(indices, [index_row_count, column_count])?;
        let mut result =
            Matrix::new_zeroed(element, [row_count, column_count * RECORD_BYTES / element.get_byte_size()]);
        for ((scores, indices), records) in
            scores.iter_rows().zip(indices.iter_rows().cycle()).zip(result.iter_rows_mut())
        {
            let groups = scores
                .chunks(GROUP_SIZE * element.get_byte_size())
                .zip(indices.chunks(GROUP_SIZE * RECORD_INDEX_BYTES));
            for ((scores, indices), records) in groups.zip(records.chunks_mut(GROUP_SIZE * RECORD_BYTES)) {
                sort_records(element, scores, indices, records);
            }
        }
        machine.write_result(destination, &result)
    })
}

fn compile_merge(context: &mut OpContext) -> Result {
    let score_type = context.get_element_type(fields::DST)?;
    if !matches!(score_type, ElementType::F16 | ElementType::F32) {
        return context.reject(format_args!("expected `f16` or `f32` scores, found `{score_type}`"));
    }
    if context.op.operand_group(fields::SRCS).len() == 1 {
        compile_block_merge(context)
    } else {
        compile_tile_merge(context)
    }
}

/// Merges each whole group of four blocks within the valid columns of the source.
fn compile_block_merge(context: &mut OpContext) -> Result {
    let source = context.get_tile(fields::SRCS)?;
    let destination = context.get_tile(fields::DST)?;
    let block_length = context.get_scalar(fields::BLOCK_LEN)?;
    let element = source.element;
    let record_length = RECORD_BYTES / element.get_byte_size();
    context.emit(move |machine| {
        let block_length = machine.get_int(block_length);
        if !(1..=i32::MAX.into()).contains(&block_length) || block_length % record_length as i64 != 0 {
            return machine.fail(format_args!("expected a `blockLen` of whole records, found {block_length}"));
        }
        let group_length = block_length as usize * MAX_LIST_COUNT;
        let [row_count, column_count] = machine.get_operand_shape(source);
        let records = machine.read_operand(source, [row_count, column_count / group_length * group_length])?;
        let mut result = Matrix::new_zeroed(element, records.shape);
        let group_bytes = group_length * element.get_byte_size();
        let block_bytes = group_bytes / MAX_LIST_COUNT;
        for (group, merged) in records.bytes.chunks(group_bytes).zip(result.bytes.chunks_mut(group_bytes)) {
            let lists: [_; MAX_LIST_COUNT] = std::array::from_fn(|index| &group[index * block_bytes..][..block_bytes]);
            machine.core.vector.consumed_record_counts = merge_records(element, lists, false, merged);
        }
        machine.write_result(destination, &result)
    })
}

/// `tmp` receives all merged records, and `dst` as many as its valid columns have room for.
fn compile_tile_merge(context: &mut OpContext) -> Result {
    // An SSA value cannot change: `pto.get_vms4_sr` returns the counts.
    context.mark_read(&[fields::EXCUTED]);
    let sources = get_tile_group(context, fields::SRCS)?;
    let destination = context.get_tile(fields::DST)?;
    let scratch = context.get_optional(fields::TMP, OpContext::get_tile)?;
    let stops_when_exhausted = context.get_flag(fields::EXHAUSTED);
    let element = destination.element;
    context.emit(move |machine| {
        let mut lists: [Vec<u8>; MAX_LIST_COUNT] = Default::default();
        for (list, &source) in lists.iter_mut().zip(&sources) {
            *list = machine.read_operand(source, machine.get_operand_shape(source))?.bytes;
        }
        let mut bytes = vec![0; lists.iter().map(Vec::len).sum()];
        let counts = merge_records(element, lists.each_ref().map(Vec::as_slice), stops_when_exhausted, &mut bytes);
        machine.core.vector.consumed_record_counts = counts;
        let merged_length = counts.iter().sum::<usize>() * RECORD_BYTES / element.get_byte_size();
        let destination_length = machine.get_operand_shape(destination)[1];
        let mut write_records = |tile, max_length: usize| {
            let length = merged_length.min(max_length);
            let bytes = bytes[..length * element.get_byte_size()].to_vec();
            machine.write_result(tile, &Matrix { element, shape: [1, length], bytes })
        };
        if let Some(scratch) = scratch {
            write_records(scratch, usize::MAX)?;
        }
        write_records(destination, destination_length)
    })
}

/// Iterates over the valid shape of `src`. `idx` has the expected higher bytes, the most significant first: one for each
/// row of 16-bit elements, or one in each of its rows for all 32-bit elements.
fn compile_histogram(context: &mut OpContext) -> Result {
    const BIN_COUNT: usize = 256;
    let source = context.get_tile(fields::SRC)?;
    let prefix = context.get_tile(fields::IDX)?;
    let destination = context.get_tile(fields::DST)?;
    let byte_size = source.element.get_byte_size();
    context.mark_read(&[fields::BYTE]);
    let byte_index = get_histogram_byte(context.op) as usize;
    let prefix_length = byte_size - 1 - byte_index;
    context.emit(move |machine| {
        let values = machine.read_operand(source, machine.get_operand_shape(source))?;
        let row_count = values.shape[0];
        let prefix_count = if byte_size == 2 { row_count } else { row_count.min(1) };
        let prefixes = machine.read_operand(prefix, [prefix_count * prefix_length, 1])?.bytes;
        let counts = (0..row_count).flat_map(|row| {
            let prefix = &prefixes[row % prefix_count * prefix_length..][..prefix_length];
            let elements = values.bytes[row * values.get_row_bytes()..][..values.get_row_bytes()].chunks(byte_size);
            let matching = elements.filter(|element| element[byte_index + 1..].iter().rev().eq(prefix));
            compute_histogram(matching.map(|element| element[byte_index]), true).map(u64::from)
        });
        machine.write_result(destination, &Matrix::from_bits(destination.element, [row_count, BIN_COUNT], counts))
    })
}
