//! Other descriptors of a tile's memory: subviews, reshapes and addresses.

use ptobc::schema::ops::*;
use ptobc::schema::{TypeKind, fields};

use super::allocate::get_valid_operands;
use super::{Tile, TileDescriptor, ViewDescriptor};
use crate::program::{OpContext, OpEntry, Result};

pub const OPS: &[OpEntry] = &[
    (&[PTO_SUBVIEW], compile_subview),
    (&[PTO_TRESHAPE, PTO_BITCAST], compile_reinterpret),
    (&[PTO_TILE_BUF_ADDR, PTO_TENSOR_VIEW_ADDR], compile_address),
];

/// A subview has the strides of its parent. Its valid shape is clipped to its shape, and must be within the parent.
fn compile_subview(context: &mut OpContext) -> Result {
    context.mark_read(&[fields::SIZES]);
    let source = context.get_tile(fields::SOURCE)?;
    let result = context.get_tile(fields::RESULT)?;
    let valid = get_valid_operands(context)?;
    let offsets = <[_; 2]>::try_from(context.get_scalar_group(fields::OFFSETS)?).ok();
    let offsets = context.require_some(offsets, "without two offsets")?;
    let alignment = source.get_geometry().get_subview_alignment(source.ty.space);
    context.emit(move |machine| {
        let parent = machine.get(source.slot);
        let origin = offsets.map(|offset| machine.get_int(offset));
        let valid = result.make_descriptor(0, machine.get_valid_sizes(valid)).valid;
        let valid = [0, 1].map(|axis| valid[axis].min(result.ty.shape[axis]));
        if (0..2).any(|axis| !(0..=source.ty.shape[axis] - valid[axis].max(0)).contains(&origin[axis])) {
            return machine.fail(format_args!(
                "out of bounds: the valid shape {valid:?} at the offsets {origin:?} exceeds the parent's shape, {:?}",
                source.ty.shape
            ));
        }
        if (0..2).any(|axis| origin[axis] % alignment[axis] != 0) {
            return machine
                .fail(format_args!("misaligned subview: the offsets {origin:?} are not multiples of {alignment:?}"));
        }
        let origin = origin.map(|offset| offset as usize);
        machine.check_subview_stride(source, [0, 1].map(|axis| origin[axis] + result.ty.shape[axis] as usize))?;
        let tile = machine.get_declared_tile(source);
        let [row, column] = tile.to_packed_sizes(origin);
        let address = tile.to_packed().get_element_address(row, column).offset;
        machine.set_descriptor(result, TileDescriptor { address, valid, ..parent })
    })
}

/// The result inherits dynamic valid sizes and strides if it has the shape and layout of the source or of its
/// transpose. Otherwise a dynamic valid size is the full extent, and the source must have no gaps.
fn compile_reinterpret(context: &mut OpContext) -> Result {
    if context.get_type(fields::SRC)?.as_tile().is_none() {
        let source = context.get_bytes_slot(fields::SRC)?;
        let result = context.get_bytes_slot(fields::RESULT)?;
        return context.emit_copies(&[source], &[result]);
    }
    let source = context.get_tile(fields::SRC)?;
    let result = context.get_tile(fields::RESULT)?;
    let shape = result.ty.shape.map(|size| size as usize);
    context.emit(move |machine| {
        let mut tile = machine.get_declared_tile(source);
        tile.geometry.layout = source.get_layout();
        let has_same_layout = |tile: &Tile| tile.geometry.layout == result.get_layout();
        let equivalent = [tile, tile.to_transposed()].into_iter().find(|candidate| {
            candidate.shape == shape
                && candidate.element.get_byte_size() == result.element.get_byte_size()
                && (shape.contains(&1) || has_same_layout(candidate))
        });
        let valid = equivalent.map_or([None; 2], |tile| tile.valid.map(|size| Some(size as i64)));
        let mut descriptor = result.make_descriptor(tile.address.offset, valid);
        let mut storage_shape = machine.get(source.slot).storage_shape;
        let [outer_axis, inner_axis] = source.get_layout().get_axis_order();
        let line_count = tile.shape[outer_axis] as i64;
        let is_single_line = line_count <= tile.geometry.get_fractal_shape()[outer_axis];
        if storage_shape[inner_axis] != source.ty.shape[inner_axis] && !is_single_line {
            if !equivalent.is_some_and(|tile| has_same_layout(&tile)) {
                return machine.fail("a subview with gaps between its lines must keep its shape and element size");
            }
            if !has_same_layout(&tile) {
                storage_shape.reverse();
            }
            descriptor.storage_shape = storage_shape;
        }
        machine.set_descriptor(result, descriptor)
    })
}

fn compile_address(context: &mut OpContext) -> Result {
    let source = context.get_bytes_slot(fields::SRC)?;
    let result = context.get_bytes_slot(fields::DST)?;
    if context.get_type(fields::DST)?.kind() == TypeKind::Ptr {
        let [source, result] = [source, result].map(|slot| slot.cast::<i64>());
        return context.emit(move |machine| {
            machine.set(result, machine.get(source));
            Ok(())
        });
    }
    if context.get_type(fields::SRC)?.as_tile().is_none() {
        return context.emit_copies(&[source], &[result]);
    }
    let tile = context.get_tile(fields::SRC)?;
    let result = result.cast();
    context.emit(move |machine| {
        let Tile { address, geometry, .. } = machine.get_tile(tile);
        machine.set(result, ViewDescriptor::new(address.offset, &tile.ty.shape, &geometry.get_strides()));
        Ok(())
    })
}
