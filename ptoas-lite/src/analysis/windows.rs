//! The byte range of an allocation that a subview, reshape, bitcast or multi-tile slot covers.

use std::ops::Range;

use ptobc::ir::{Module, Op, TileBuf, Type, ValueId};
use ptobc::schema::cases::CompactMode;
use ptobc::schema::{TypeKind, fields, ops};
use ptobc::target::{TileGeometry, TileLayout, get_byte_size};

use super::intervals::ValueRanges;
use super::memory::{self, SIZE_LIMIT};

#[derive(Clone)]
pub struct Window {
    /// From the view's first element to its last, relative to the lowest address of the allocation.
    pub bytes: Range<u64>,
    /// Bytes from one row to the next (columns, if column-major). `None` unless the view starts exactly at
    /// `bytes.start`.
    pub line_stride: Option<u64>,
}

/// The window of the tile that `view` derives from its first operand, whose window is `source`.
/// `None` stands for the whole allocation, as argument and as result.
pub fn compute_window(view: Op, source: Option<&Window>, ranges: &ValueRanges) -> Option<Window> {
    let module = view.module();
    let result = view.result_type()?.as_tile()?;
    let source_value = view.operands()[0];
    let source_type = module.type_of(source_value);
    let narrowed = match view.kind() {
        ops::PTO_MULTI_TILE_GET => compute_slot_window(view, source_value, result, ranges),
        ops::PTO_SUBVIEW => {
            let parent = source_type.as_tile()?;
            let full_window = Window {
                bytes: 0..memory::get_allocation_size(module, source_type)?,
                line_stride: get_line_stride(module, parent),
            };
            compute_subview_window(view, parent, source.unwrap_or(&full_window), result, ranges)
        }
        ops::PTO_TRESHAPE | ops::PTO_BITCAST => {
            let source = source?;
            let is_contiguous =
                source.line_stride.is_some() && source.line_stride == get_line_stride(module, source_type.as_tile()?);
            let end =
                source.bytes.end.max(source.bytes.start + memory::get_allocation_size(module, view.result_type()?)?);
            let line_stride = get_line_stride(module, result).filter(|_| is_contiguous);
            Some(Window { bytes: source.bytes.start..end, line_stride })
        }
        ops::PTO_COPY_TILE_DESCRIPTOR => source.cloned(),
        _ => return None,
    };
    narrowed.or_else(|| Some(Window { bytes: source?.bytes.clone(), line_stride: None }))
}

/// The line stride of a contiguous tile, in bytes. `None` for a compact tile and for fractals of packed 4-bit elements,
/// whose stride does not follow from the shape.
fn get_line_stride(module: &Module, tile: &TileBuf) -> Option<u64> {
    let geometry = TileGeometry::from_tile(tile, get_byte_size(module, tile.element)?);
    let is_packed = module[tile.element].kind() == TypeKind::LowPrecision && geometry.layout.has_fractals();
    if tile.compact != CompactMode::Null as u8 || is_packed {
        return None;
    }
    let stride = geometry.get_line_stride().checked_mul(geometry.element_bytes)?;
    u64::try_from(stride).ok().filter(|&stride| stride < SIZE_LIMIT)
}

fn compute_slot_window(view: Op, buffer: ValueId, slot: &TileBuf, ranges: &ValueRanges) -> Option<Window> {
    let module = view.module();
    let index = ranges.get_constant(module, view.operand(fields::POSITION)?)?;
    let allocation = module.defining_op(buffer).filter(|op| op.kind() == ops::PTO_ALLOC_MULTI_TILE)?;
    let offsets = memory::get_slot_offsets(allocation)?;
    let start = offsets.get(usize::try_from(index).ok()?)? - offsets.iter().min()?;
    let size = memory::get_allocation_size(module, &Type::TileBuf(*slot))?;
    Some(Window { bytes: start..start + size, line_stride: get_line_stride(module, slot) })
}

fn compute_subview_window(
    view: Op,
    parent: &TileBuf,
    parent_window: &Window,
    result: &TileBuf,
    ranges: &ValueRanges,
) -> Option<Window> {
    let module = view.module();
    let line_stride = parent_window.line_stride?;
    let element_size = u64::try_from(get_byte_size(module, parent.element)?).ok()?;
    // The indices of the parent along `axis` that the subview may cover, and whether its offset is a constant.
    let get_indices = |axis: usize| {
        let offset = ranges.get_interval(module, *view.operand_group(fields::OFFSETS).get(axis)?);
        let end = (offset.max + i128::from(result.shape[axis])).min(parent.shape[axis].into());
        let end = u64::try_from(end).ok().filter(|&end| end < SIZE_LIMIT / 2)?;
        let indices = u64::try_from(offset.min.max(0)).ok()?..end;
        (!indices.is_empty()).then_some((indices, offset.as_constant().is_some()))
    };
    let layout = TileLayout::from_tile(parent);
    let [outer_axis, inner_axis] = layout.get_axis_order();
    let (lines, is_outer_constant) = get_indices(outer_axis)?;
    let (elements, is_inner_constant) = get_indices(inner_axis)?;
    let mut is_start_exact = is_outer_constant && is_inner_constant;
    let bytes = if layout.has_fractals() {
        // Fractals interleave adjacent lines, so the window is rounded to whole lines.
        is_start_exact &= elements.start == 0;
        lines.start * line_stride..lines.end * line_stride
    } else {
        let start = lines.start * line_stride + elements.start * element_size;
        start..(lines.end - 1) * line_stride + elements.end * element_size
    };
    let base = parent_window.bytes.start;
    let bytes = (base + bytes.start).min(SIZE_LIMIT)..(base + bytes.end).min(SIZE_LIMIT);
    Some(Window { bytes, line_stride: is_start_exact.then_some(line_stride) })
}
