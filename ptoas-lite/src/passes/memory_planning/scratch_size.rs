//! The size of `tmp` that pto-isa needs on A2/A3, where it exceeds what the verifier requires.

use ptobc::ir::{DYNAMIC, Op, TileBuf, ValueId};
use ptobc::schema::{BlockLayout, FieldName, fields, ops};
use ptobc::target::{BLOCK_BYTES, REGISTER_BYTES, SORT_GROUP_SIZE, get_byte_size};

use super::checks::VALID_SIZE_FIELDS;
use crate::analysis::intervals::ValueRanges;
use crate::analysis::memory::{self, SIZE_LIMIT};

/// The `f32` shapes that pto-isa reduces by blocks of 8 elements, with `tmp` as a flat buffer.
const BLOCK_REDUCED_SHAPES: [[i64; 2]; 4] = [[64, 128], [32, 256], [16, 512], [8, 1024]];

enum Requirement {
    Bytes(i64),
    /// Rows at the row stride of `tmp`, each of at least this many elements.
    Shape([i64; 2]),
}

/// A tile operand, with an upper bound of its valid shape.
struct Operand<'m> {
    tile: &'m TileBuf,
    max_valid: [i64; 2],
    element_size: i64,
}

pub fn find_size_error(op: Op, ranges: &ValueRanges) -> Option<String> {
    let scratch = get_operand(op, op.operand(fields::TMP)?, ranges)?;
    let [row_count, column_count] = scratch.tile.shape;
    let byte_count = row_count * column_count * scratch.element_size;
    match compute_requirement(op, &scratch, ranges)? {
        Requirement::Bytes(required) => (byte_count < required)
            .then(|| format!("`tmp` has {byte_count} bytes, but A2/A3 requires at least {required} bytes")),
        Requirement::Shape([rows, columns]) => (row_count < rows || column_count < columns).then(|| {
            let required = rows * columns * scratch.element_size;
            format!(
                "`tmp` is {row_count}x{column_count}, but A2/A3 requires at least {rows}x{columns} ({required} bytes)"
            )
        }),
    }
}

/// `None` for a tile that is larger than any memory, which memory planning rejects.
fn get_operand<'m>(op: Op<'m>, value: ValueId, ranges: &ValueRanges) -> Option<Operand<'m>> {
    let module = op.module();
    let tile = module.type_of(value).as_tile()?;
    memory::get_allocation_size(module, module.type_of(value)).filter(|size| (1..SIZE_LIMIT).contains(size))?;
    let definition = module.defining_op(value).filter(|_| !module.may_contain_op(ops::PTO_SET_VALIDSHAPE));
    let max_valid = [0, 1].map(|axis| {
        let operand = definition.and_then(|definition| definition.operand(VALID_SIZE_FIELDS[axis]));
        let max = match tile.valid[axis] {
            DYNAMIC => operand.map_or(i64::MAX, |operand| ranges.get_interval(module, operand).max as i64),
            size => size,
        };
        max.min(tile.shape[axis]).max(0)
    });
    Some(Operand { tile, max_valid, element_size: get_byte_size(module, tile.element)? })
}

fn round_up_to_multiple(value: i64, alignment: i64) -> i64 {
    (value + alignment - 1) / alignment * alignment
}

fn compute_requirement(op: Op, scratch: &Operand, ranges: &ValueRanges) -> Option<Requirement> {
    let get_field_operand = |field: FieldName| get_operand(op, op.operand(field)?, ranges);
    match op.kind() {
        ops::PTO_TMRGSORT => {
            let lists = op.operand_group(fields::SRCS).iter().filter_map(|&list| get_operand(op, list, ranges));
            return Some(Requirement::Shape([1, lists.map(|list| list.max_valid[1]).sum()]));
        }
        // One block for each row, broadcast 8 rows at a time, in chunks of 240 rows from 256 rows up.
        ops::PTO_TROWEXPANDEXPDIF => {
            let row_count = get_field_operand(fields::DST)?.max_valid[0];
            return Some(Requirement::Bytes(
                BLOCK_BYTES * if row_count < 256 { round_up_to_multiple(row_count, 8) } else { 240 },
            ));
        }
        _ => {}
    }
    let source = get_field_operand(fields::SRC)?;
    let [row_count, column_count] = source.max_valid;
    if row_count == 0 || column_count == 0 {
        return None;
    }
    let [physical_rows, physical_columns] = source.tile.shape;
    let repeat_elements = (REGISTER_BYTES / source.element_size).max(1);
    // The first level of a reduction tree combines pairs of whole repeats.
    let pair_count = (column_count / repeat_elements / 2).max(1);
    Some(match op.kind() {
        ops::PTO_TROWSUM | ops::PTO_TROWMAX | ops::PTO_TROWMIN => {
            let is_integer = op.module()[source.tile.element].integer_format().is_some();
            let is_block_reduced = source.element_size == 4
                && source.tile.valid == source.tile.shape
                && BLOCK_REDUCED_SHAPES.contains(&source.tile.shape)
                && get_field_operand(fields::DST).is_some_and(|destination| {
                    destination.tile.block_layout != BlockLayout::RowMajor && destination.tile.valid[1] == 1
                });
            if is_integer || column_count <= repeat_elements {
                return None;
            } else if is_block_reduced {
                Requirement::Bytes(row_count * column_count / 8 * source.element_size)
            } else if op.kind() == ops::PTO_TROWSUM {
                Requirement::Shape([row_count, pair_count * repeat_elements])
            } else {
                Requirement::Shape([row_count, repeat_elements])
            }
        }
        // The first row of `tmp` is initialized in whole repeats.
        ops::PTO_TROWPROD => {
            let row_size = round_up_to_multiple(scratch.tile.shape[1] * scratch.element_size, REGISTER_BYTES);
            Requirement::Bytes(row_size.max(pair_count * REGISTER_BYTES))
        }
        ops::PTO_TCOLSUM if op.flag(fields::IS_BINARY) => Requirement::Shape([row_count / 2, column_count]),
        ops::PTO_TSORT32 if column_count % SORT_GROUP_SIZE != 0 => {
            Requirement::Bytes(round_up_to_multiple(column_count, SORT_GROUP_SIZE) * source.element_size)
        }
        // The transposed rows, each padded to the height of one transpose instruction. If the rows of `dst` are not a
        // multiple of that height, the scalar unit transposes without `tmp`.
        ops::PTO_TTRANS => {
            let height = if source.element_size == 1 { 32 } else { 16 };
            if get_field_operand(fields::DST)?.tile.shape[1] % height != 0 {
                return None;
            }
            let line_size = round_up_to_multiple(column_count * source.element_size, BLOCK_BYTES);
            Requirement::Bytes(line_size * round_up_to_multiple(row_count, height))
        }
        // The broadcast scales or the integers, whichever is larger, followed by the scaled source.
        ops::PTO_TQUANT => {
            let source_size = physical_rows * physical_columns * source.element_size;
            Requirement::Bytes(
                source_size.max(round_up_to_multiple(physical_rows.min(256), 8) * BLOCK_BYTES) + source_size,
            )
        }
        // A bitmap with one byte for each element of `tmp`, an index for each source element, and a threshold per row.
        ops::PTO_TGATHER if op.operand(fields::K_VALUE).is_some() => {
            let bitmap_size = scratch.tile.shape[0] * scratch.tile.shape[1];
            let indices_size = physical_rows * physical_columns * get_field_operand(fields::DST)?.element_size;
            Requirement::Bytes(bitmap_size + indices_size + physical_rows * source.element_size)
        }
        // Byte offsets, at the row stride of `dst`. A 32-bit gather keeps them in `dst` itself.
        ops::PTO_TGATHER if source.element_size == 2 => {
            let destination = get_field_operand(fields::DST)?;
            let [rows, columns] = destination.max_valid;
            Requirement::Bytes(((rows - 1) * destination.tile.shape[1] + columns) * scratch.element_size)
        }
        _ => return None,
    })
}
