//! Gathers and scatters between tiles. An index is an offset from the first element of its tile, in storage order.

use ptobc::schema::cases::{MaskPattern, PatternAxis};
use ptobc::schema::fields;
use ptobc::schema::ops::*;
use ptobc::target::BLOCK_BYTES;

use super::mask::get_comparison;
use super::operands::{Input, get_scalar_input, is_a5, resolve_cast, resolve_compare};
use crate::element::{ElementType, extract_units, spread_units};
use crate::machine::{Machine, Step};
use crate::memory::Region;
use crate::ops::tile::{Matrix, Tile, TileOperand};
use crate::program::{OpContext, OpEntry, Result};

pub const OPS: &[OpEntry] =
    &[(&[PTO_TGATHER], compile_gather), (&[PTO_TGATHERB], compile_block_gather), (&[PTO_TSCATTER], compile_scatter)];

/// Selects every `period`th column or row, starting at `phase`.
#[derive(Clone, Copy)]
struct Pattern {
    period: usize,
    phase: usize,
    selects_rows: bool,
}

fn find_pattern(context: &OpContext) -> Result<Option<Pattern>> {
    let selects_rows = context.find_case(fields::AXIS)? == Some(PatternAxis::Col);
    Ok(context.find_case(fields::MASK_PATTERN)?.map(|pattern| {
        let (period, phase) = match pattern {
            MaskPattern::P1111 => (1, 0),
            MaskPattern::P0101 => (2, 0),
            MaskPattern::P1010 => (2, 1),
            MaskPattern::P0001 => (4, 0),
            MaskPattern::P0010 => (4, 1),
            MaskPattern::P0100 => (4, 2),
            MaskPattern::P1000 => (4, 3),
        };
        Pattern { period, phase, selects_rows }
    }))
}

/// The number of bytes from the first element of `tile` to the end of its last.
fn get_span_bytes(tile: &Tile) -> usize {
    let last_offset = tile.geometry.get_subview_offset(tile.shape[0] as i64 - 1, tile.shape[1] as i64 - 1);
    last_offset as usize + tile.element.get_byte_size()
}

/// Returns whether the `unit_bytes` at each of `offsets` are within `tile`. With checks on, fails if not.
fn check_offsets(machine: &Machine, tile: &Tile, offsets: &[usize], unit_bytes: usize) -> Step<bool> {
    let span_bytes = get_span_bytes(tile);
    match offsets.iter().find(|&&offset| offset + unit_bytes > span_bytes) {
        Some(&offset) if machine.has_checks() => machine.fail(format_args!(
            "out of bounds: an index selects bytes {:?} of a tile of {span_bytes} bytes",
            offset..offset + unit_bytes
        )),
        outlier => Ok(outlier.is_none()),
    }
}

/// The concatenation of the `unit_bytes` at each of the byte `offsets` in `tile`.
fn read_units(machine: &mut Machine, tile: &Tile, offsets: &[usize], unit_bytes: usize) -> Step<Vec<u8>> {
    let mut result = vec![0; offsets.len() * unit_bytes];
    let units = result.chunks_exact_mut(unit_bytes.max(1)).zip(offsets);
    // The checks must see only the selected bytes.
    if !check_offsets(machine, tile, offsets, unit_bytes)? || machine.has_checks() {
        for (unit, &offset) in units {
            machine.read_bytes(tile.address.add_bytes(offset as i64), unit)?;
        }
    } else {
        let contents = machine.read_region(Region::new_contiguous(tile.address, get_span_bytes(tile)))?;
        for (unit, &offset) in units {
            unit.copy_from_slice(&contents[offset..][..unit_bytes]);
        }
    }
    Ok(result)
}

/// The first `count` elements of `operand` in storage order, as a column.
pub fn read_leading_elements(machine: &mut Machine, operand: TileOperand, count: usize) -> Step<Matrix> {
    let tile = machine.get_tile(operand);
    let bytes = read_units(machine, &tile, &[0], count * tile.element.get_byte_size())?;
    Ok(Matrix { element: tile.element, shape: [count, 1], bytes })
}

/// The byte offsets of the elements of `tile` that `indices` select. An index is unsigned.
fn scale_indices(indices: &Matrix, tile: &Tile) -> Vec<usize> {
    indices.iter_bits().map(|index| index as usize * tile.element.get_byte_size()).collect()
}

fn compile_gather(context: &mut OpContext) -> Result {
    if let Some(pattern) = find_pattern(context)? {
        return compile_pattern_gather(context, pattern);
    }
    if context.find_value(fields::K_VALUE).is_some() {
        return compile_comparison_gather(context);
    }
    let source = context.get_tile(fields::SRC)?;
    let indices = context.get_tile(fields::INDICES)?;
    let destination = context.get_tile(fields::DST)?;
    context.emit(move |machine| {
        let shape = machine.get_operand_shape(destination);
        let tile = machine.get_tile(source);
        let offsets = scale_indices(&machine.read_operand(indices, shape)?, &tile);
        let bytes = read_units(machine, &tile, &offsets, tile.element.get_byte_size())?;
        machine.write_result(destination, &Matrix { element: tile.element, shape, bytes })
    })
}

fn compile_pattern_gather(context: &mut OpContext, Pattern { period, phase, selects_rows }: Pattern) -> Result {
    let source = context.get_tile(fields::SRC)?;
    let destination = context.get_tile(fields::DST)?;
    context.emit(move |machine| {
        let shape = machine.get_operand_shape(destination);
        if !selects_rows {
            let values = machine.read_operand(source, [shape[0], shape[1] * period])?;
            let mut result = Matrix::new_zeroed(destination.element, shape);
            extract_units(&values.bytes, source.element.get_byte_size(), period, phase, &mut result.bytes);
            return machine.write_result(destination, &result);
        }
        let tile = machine.get_tile(source);
        let mut bytes = Vec::new();
        for row in 0..shape[0] {
            bytes.extend(machine.read_window(&tile, [row * period + phase, 0], [1, shape[1]])?.bytes);
        }
        machine.write_result(destination, &Matrix { element: destination.element, shape, bytes })
    })
}

/// Lists, for each valid row of `src`, the indices of the elements that pass the comparison with the row's threshold.
/// `cdst` receives the length of each list: in bytes on the A5, and in elements on A2/A3.
fn compile_comparison_gather(context: &mut OpContext) -> Result {
    let source = context.get_tile(fields::SRC)?;
    let element = source.element;
    let destination = context.get_tile(fields::DST)?;
    let count_destination = context.get_tile(fields::CDST)?;
    let (thresholds, threshold_cast) = if context.get_type(fields::K_VALUE)?.as_tile().is_some() {
        let tile = context.get_tile(fields::K_VALUE)?;
        (Input::Tile(tile), resolve_cast(context, tile.element, element)?)
    } else {
        (Input::Scalar(get_scalar_input(context, fields::K_VALUE, element)?), None)
    };
    let kernel = resolve_compare(context, get_comparison(context)?, element)?;
    let first_index = context.find_int(fields::OFFSET).unwrap_or(0) as u64;
    let count_scale = if is_a5(context) { size_of::<u32>() } else { 1 };
    context.emit(move |machine| {
        let tile = machine.get_tile(source);
        let [row_count, column_count] = tile.valid;
        let thresholds = match thresholds {
            Input::Tile(tile) => {
                read_leading_elements(machine, tile, row_count)?.convert_elements(threshold_cast, element)
            }
            scalar => scalar.read_matrix(machine, [row_count, 1])?,
        };
        let flags =
            machine.read_operand(source, tile.valid)?.zip_compare(&kernel, &thresholds.repeat_columns(column_count));
        let list_tile = machine.get_tile(destination);
        let count_tile = machine.get_tile(count_destination);
        check_offsets(machine, &count_tile, &[0], row_count * size_of::<u32>())?;
        for row in 0..row_count {
            let row_index = first_index.wrapping_add(row as u64 * tile.geometry.get_line_stride() as u64);
            let columns = (0..column_count).filter(|column| flags.bytes[row * column_count + column] != 0);
            let indices = Vec::from_iter(columns.map(|column| row_index.wrapping_add(column as u64)));
            let count = (indices.len() * count_scale) as u64;
            machine.write_window(
                &list_tile,
                [row, 0],
                &Matrix::from_bits(ElementType::U32, [1, indices.len()], indices),
            )?;
            machine.write_element(
                count_tile.address.add_bytes((row * size_of::<u32>()) as i64),
                size_of::<u32>(),
                count,
            )?;
        }
        Ok(())
    })
}

/// Each row of `offsets` has the byte offset in `src` of each block of that row of `dst`.
fn compile_block_gather(context: &mut OpContext) -> Result {
    const BLOCK_SIZE: usize = BLOCK_BYTES as usize;
    let source = context.get_tile(fields::SRC)?;
    let offsets = context.get_tile(fields::OFFSETS)?;
    let destination = context.get_tile(fields::DST)?;
    if !matches!(offsets.element, ElementType::I32 | ElementType::U32) {
        return context.reject(format_args!("expected 32-bit integers in `offsets`, found `{}`", offsets.element));
    }
    context.emit(move |machine| {
        let tile = machine.get_tile(source);
        let mut result = Matrix::new_zeroed(destination.element, machine.get_operand_shape(destination));
        let block_count = result.get_row_bytes().div_ceil(BLOCK_SIZE);
        let offsets = machine.read_operand(offsets, [result.shape[0], block_count])?;
        let blocks = result.iter_rows_mut().flat_map(|row| row.chunks_mut(BLOCK_SIZE));
        for (block, offset) in blocks.zip(offsets.iter_bits()) {
            let address = tile.address.add_bytes(offset as i64);
            check_offsets(machine, &tile, &[offset as usize], block.len())?;
            machine.check_alignment(address, BLOCK_BYTES)?;
            machine.read_bytes(address, block)?;
        }
        machine.write_result(destination, &result)
    })
}

/// Zeroes the whole of `dst`, unless the pattern selects every element. Iterates over the valid shape of the indices,
/// or of `src`. Of equal indices, the last takes effect.
fn compile_scatter(context: &mut OpContext) -> Result {
    let source = context.get_tile(fields::SRC)?;
    let destination = context.get_tile(fields::DST)?;
    if let Some(Pattern { period, phase, selects_rows }) = find_pattern(context)? {
        return context.emit(move |machine| {
            let values = machine.read_operand(source, machine.get_operand_shape(source))?;
            let [row_count, column_count] = values.shape;
            if period > 1 {
                machine.write_result(
                    destination,
                    &Matrix::new_zeroed(values.element, machine.get_tile(destination).shape),
                )?;
            }
            if selects_rows {
                let tile = machine.get_tile(destination);
                return values.iter_rows().enumerate().try_for_each(|(index, row)| {
                    let row = Matrix { element: values.element, shape: [1, column_count], bytes: row.to_vec() };
                    machine.write_window(&tile, [index * period + phase, 0], &row)
                });
            }
            let mut result = Matrix::new_zeroed(values.element, [row_count, column_count * period]);
            spread_units(&values.bytes, values.element.get_byte_size(), period, phase, &mut result.bytes);
            machine.write_result(destination, &result)
        });
    }
    let indices = context.get_tile(fields::INDEXES)?;
    context.emit(move |machine| {
        let shape = machine.get_operand_shape(indices);
        let tile = machine.get_tile(destination);
        let byte_size = tile.element.get_byte_size();
        let values = machine.read_operand(source, shape)?;
        let offsets = scale_indices(&machine.read_operand(indices, shape)?, &tile);
        check_offsets(machine, &tile, &offsets, byte_size)?;
        machine.write_result(destination, &Matrix::new_zeroed(tile.element, tile.shape))?;
        for (bytes, offset) in values.bytes.chunks_exact(byte_size).zip(offsets) {
            machine.write_bytes(tile.address.add_bytes(offset as i64), bytes)?;
        }
        Ok(())
    })
}
