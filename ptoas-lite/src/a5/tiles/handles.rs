//! Expansions of the ops that create, query or mutate a tile descriptor.

use foldhash::HashMap;
use ptobc::ir::{DYNAMIC, Module, Op, TileBuf, Type, TypeId, ValueId};
use ptobc::schema::ops::*;
use ptobc::schema::{FieldName, Target, TypeKind, fields};
use ptobc::target::{get_byte_size, is_tile, is_view};

use super::{ExpansionContext, ExpansionEntry, Result, Tile, View};
use crate::analysis::memory;
use crate::make_unsupported_error;

pub const EXPANSIONS: &[ExpansionEntry] = &[
    (&[PTO_ALLOC_TILE, PTO_ALLOC_MULTI_TILE], expand_alloc_tile),
    (&[PTO_MULTI_TILE_GET], expand_multi_tile_get),
    (&[PTO_DECLARE_TILE], expand_declare_tile),
    (&[PTO_TASSIGN], expand_assign),
    (&[PTO_SUBVIEW], expand_subview),
    (&[PTO_TRESHAPE, PTO_BITCAST], expand_reinterpret),
    (&[PTO_SET_VALIDSHAPE], expand_set_valid_shape),
    (&[PTO_GET_VALIDSHAPE, PTO_TILE_VALID_ROWS, PTO_TILE_VALID_COLS], expand_get_valid_shape),
    (&[PTO_TILE_BUF_ADDR], expand_tile_address),
    (&[ARITH_SELECT], expand_select),
];

/// The descriptor that replaces a tile or view value. A multi-tile buffer is represented by its first slot.
#[derive(Clone, Copy)]
pub enum Handle {
    Tile(Tile),
    /// A declared tile, whose address is undefined until `pto.tassign`.
    Unassigned(Tile),
    View(View),
}

impl Handle {
    /// The values that can vary at run time. A tile's address is the first.
    pub fn get_components_mut(&mut self) -> Vec<&mut ValueId> {
        match self {
            Self::Tile(tile) | Self::Unassigned(tile) => {
                let valid = tile.valid.iter_mut().zip(tile.ty.valid).filter(|&(_, declared)| declared == DYNAMIC);
                let sizes = valid.map(|(size, _)| size).chain(tile.parent_bounds.iter_mut().flatten());
                [&mut tile.address].into_iter().chain(sizes).collect()
            }
            Self::View(View { pointer, rank, sizes, strides, .. }) => {
                let axis_values = [sizes, strides].into_iter().flat_map(|axes| axes.iter_mut().rev().take(*rank));
                [pointer].into_iter().chain(axis_values).collect()
            }
        }
    }

    /// Generalizes `self` to represent either `self` or `other` at run time. Returns false if their layouts differ.
    pub fn unify_with(&mut self, other: &Self) -> bool {
        if let (Self::Tile(tile), Self::Unassigned(_)) = (*self, other) {
            *self = Self::Unassigned(tile);
        }
        match (self, other) {
            (Self::Tile(this) | Self::Unassigned(this), Self::Tile(other) | Self::Unassigned(other)) => {
                this.ty == other.ty && this.parent_bounds.is_some() == other.parent_bounds.is_some()
            }
            (Self::View(this), Self::View(other)) => this.layout == other.layout,
            _ => false,
        }
    }
}

pub const LAYOUT_MISMATCH_ERROR: &str = "it chooses between tiles or views that differ in layout";

/// Maps each placeholder value that replaces a tile or view to its handle.
#[derive(Default)]
pub struct HandleTable(HashMap<ValueId, Handle>);

impl HandleTable {
    pub fn create_placeholder(&mut self, module: &mut Module, ty: TypeId, handle: Handle) -> ValueId {
        let value = module.add_placeholder(ty);
        self.insert(value, handle);
        value
    }

    pub fn insert(&mut self, value: ValueId, handle: Handle) {
        self.0.insert(value, handle);
    }

    pub fn get(&self, user: Op, value: ValueId) -> Result<&Handle> {
        let reason = "it uses a tile or view that is an argument of its function or block; pass a pointer instead";
        self.0.get(&value).ok_or_else(|| make_unsupported_error(user, reason))
    }
}

pub fn is_handle(module: &Module, ty: TypeId) -> bool {
    let ty = &module[ty];
    is_tile(ty) || is_view(ty) || ty.kind() == TypeKind::Tile
}

pub fn has_handle_type(op: Op) -> bool {
    let signature = op.get_signature();
    signature.types().any(|&ty| is_handle(op.module(), ty))
}

/// The tile that `value` refers to: the result of `pto.tassign` aliases its operand.
pub fn resolve_assignments(module: &Module, mut value: ValueId) -> ValueId {
    while let Some(assign) = module.defining_op(value).filter(|op| op.kind() == PTO_TASSIGN) {
        value = assign.operands()[0];
    }
    value
}

/// A tile of the op's result type. `dynamic_valid` supplies the valid sizes that are `?` in the type; they default to
/// the full extent.
pub fn make_result_tile(
    context: &mut ExpansionContext,
    address: ValueId,
    dynamic_valid: [Option<ValueId>; 2],
) -> Result<Tile> {
    let ty = match context.module[context.get_result_type()] {
        Type::MultiTileBuf { slot, .. } => slot,
        _ => context.get_result_type(),
    };
    let ty = context.module[ty].as_tile().filter(|ty| ty.shape.iter().all(|&size| size > 0));
    let ty: TileBuf =
        *ty.ok_or_else(|| context.make_unsupported_error("it can be compiled only for a `tile_buf` of static shape"))?;
    let element_bytes = get_byte_size(context.module, ty.element).filter(|bytes| [1, 2, 4, 8].contains(bytes));
    let element_bytes = element_bytes
        .ok_or_else(|| context.make_unsupported_error("a tile's elements must have 1, 2, 4 or 8 bytes"))?;
    context.require_supported(
        ty.shape[0].saturating_mul(ty.shape[1]) <= i32::MAX.into(),
        "for a tile that fits on the chip",
    )?;
    let valid = [0, 1].map(|axis| match ty.valid[axis] {
        DYNAMIC => dynamic_valid[axis].unwrap_or_else(|| context.create_index(ty.shape[axis])),
        size => context.create_index(size),
    });
    Ok(Tile { ty, extent: ty.shape, element_bytes, address, valid, parent_bounds: None })
}

fn get_valid_operands(context: &ExpansionContext) -> [Option<ValueId>; 2] {
    [fields::VALID_ROW, fields::VALID_COL].map(|name| context.find_operand(name))
}

fn expand_alloc_tile(context: &mut ExpansionContext) -> Result {
    let tile = make_result_tile(context, context.get_operand(fields::ADDR)?, get_valid_operands(context))?;
    check_dynamic_address(context, tile.address)?;
    context.push_handle_result(Handle::Tile(tile));
    Ok(())
}

/// Checks the address of the op's result. Memory planning has checked a constant one.
fn check_dynamic_address(context: &mut ExpansionContext, address: ValueId) -> Result {
    let (None, Some(request)) = (context.get_constant(address), memory::get_request(context.get_op())) else {
        return Ok(());
    };
    let max_address = request.memory.get_capacity(Some(Target::A5)) as i64 - request.size.unwrap_or(0) as i64;
    context.require_in_range(address, 0..=max_address, &format!("with an address from 0 to {max_address}"))?;
    let alignment = request.memory.get_alignment() as i64;
    context.require_multiple(address, alignment, &format!("with an address that is a multiple of {alignment}"))
}

fn expand_multi_tile_get(context: &mut ExpansionContext) -> Result {
    let mut tile = context.get_tile(fields::SOURCE)?;
    let slot_index = context.get_operand(fields::POSITION)?;
    let Some(&Type::MultiTileBuf { slot, count }) = context.get_op().field_type(fields::SOURCE) else {
        return Err(context.make_unsupported_error("it can be compiled only for a `multi_tile_buf`"));
    };
    let slot_stride = memory::get_slot_stride(context.module, &context.module[slot]).unwrap_or(0) as i64;
    context.require_in_range(slot_index, 0..=count - 1, &format!("with a slot index below {count}"))?;
    let byte_offset = context.create_mul(slot_index, slot_stride);
    let byte_offset = context.cast_to_i64(byte_offset);
    tile.address = context.create_add(tile.address, byte_offset);
    context.push_handle_result(Handle::Tile(tile));
    Ok(())
}

fn expand_declare_tile(context: &mut ExpansionContext) -> Result {
    let null_address = context.create_i64(0);
    let tile = make_result_tile(context, null_address, [None; 2])?;
    context.push_handle_result(Handle::Unassigned(tile));
    Ok(())
}

/// Applies `edit` to the tile in the operand `name`, whether or not it has an address.
fn mutate_tile(context: &mut ExpansionContext, name: FieldName, edit: impl FnOnce(&mut Tile)) -> Result<Handle> {
    let value = context.get_operand(name)?;
    let mut handle = *context.handles.get(context.get_op(), value)?;
    if let Handle::Tile(tile) | Handle::Unassigned(tile) = &mut handle {
        edit(tile);
    }
    context.handles.insert(value, handle);
    Ok(handle)
}

/// Sets the address of the operand, which also replaces the result.
fn expand_assign(context: &mut ExpansionContext) -> Result {
    let value = context.get_operand(fields::TILE)?;
    let address = context.get_operand(fields::ADDR)?;
    check_dynamic_address(context, address)?;
    if let Handle::Unassigned(tile) = mutate_tile(context, fields::TILE, |tile| tile.address = address)? {
        context.handles.insert(value, Handle::Tile(tile));
    }
    context.push_result(value);
    Ok(())
}

fn expand_set_valid_shape(context: &mut ExpansionContext) -> Result {
    let valid = [context.get_operand(fields::VALID_ROW)?, context.get_operand(fields::VALID_COL)?];
    mutate_tile(context, fields::SOURCE, |tile| tile.valid = valid).map(drop)
}

fn expand_subview(context: &mut ExpansionContext) -> Result {
    context.mark_used(&[fields::SIZES]);
    let parent = context.get_tile(fields::SOURCE)?;
    let &[row, column] = context.get_operand_group(fields::OFFSETS) else {
        return Err(context.make_unsupported_error("expected two offsets"));
    };
    let element_offset = parent.create_offset(context, row, column);
    let byte_offset = context.create_mul(element_offset, parent.element_bytes);
    let byte_offset = context.cast_to_i64(byte_offset);
    let address = context.create_add(parent.address, byte_offset);
    let mut tile = make_result_tile(context, address, get_valid_operands(context))?;
    check_subview(context, &mut tile, &parent, [row, column])?;
    context.require_subview_stride(&parent, &tile, [row, column])?;
    if tile.get_strides() != parent.get_strides() {
        tile.ty.shape = parent.ty.shape;
    }
    context.push_handle_result(Handle::Tile(tile));
    Ok(())
}

/// Only the valid region of a subview must be within its parent. Sets `parent_bounds` if its extent may not be.
fn check_subview(context: &mut ExpansionContext, tile: &mut Tile, parent: &Tile, offsets: [ValueId; 2]) -> Result {
    let alignment = parent.get_geometry().get_subview_alignment(parent.ty.space);
    let mut bounds = parent.get_bounds(context);
    let mut is_contained = true;
    for (axis, offset) in offsets.into_iter().enumerate() {
        let extent = tile.extent[axis];
        context.require_multiple(offset, alignment[axis], "with offsets at the start of a fractal")?;
        let min_size = context.get_constant(tile.valid[axis]).map_or(0, |size| size.clamp(0, extent));
        context.require_in_range(offset, 0..=parent.extent[axis] - min_size, "for a subview within its parent")?;
        // `pto.subview` clips its valid shape to its sizes.
        if context.compute_range(tile.valid[axis]).max > extent.into() {
            tile.valid[axis] = context.create_binary(ARITH_MINSI, tile.valid[axis], extent);
        }
        let remaining = context.create_binary(ARITH_SUBI, bounds[axis], offset);
        let fits = context.compute_range(remaining).min >= extent.into();
        bounds[axis] =
            if fits { context.create_index(extent) } else { context.create_binary(ARITH_MINSI, remaining, extent) };
        is_contained &= fits;
    }
    tile.parent_bounds = (!is_contained).then_some(bounds);
    Ok(())
}

/// A dynamic valid size is inherited from the source if the result has the shape and layout of the source or of its
/// transpose. Otherwise it is the full extent.
fn expand_reinterpret(context: &mut ExpansionContext) -> Result {
    let source = context.get_tile(fields::SRC)?;
    let full_tile = make_result_tile(context, source.address, [None; 2])?;
    let is_single_line = source.extent.contains(&1);
    let equivalent = [source, source.to_transposed()].into_iter().find(|candidate| {
        candidate.extent == full_tile.extent
            && candidate.element_bytes == full_tile.element_bytes
            && (is_single_line || candidate.get_layout() == full_tile.get_layout())
    });
    let inherited_valid = equivalent.map_or([None; 2], |equivalent| equivalent.valid.map(Some));
    let mut tile = make_result_tile(context, source.address, inherited_valid)?;
    match equivalent {
        Some(equivalent) => tile.parent_bounds = equivalent.parent_bounds,
        None => (0..2).try_for_each(|axis| context.require_full_extent(&source, axis))?,
    }
    if source.extent != source.ty.shape {
        let Some(equivalent) = equivalent.filter(|equivalent| equivalent.get_layout() == tile.get_layout()) else {
            return Err(context.make_unsupported_error("a window with gaps between its lines must keep its shape"));
        };
        tile.ty.shape = equivalent.ty.shape;
    }
    context.push_handle_result(Handle::Tile(tile));
    Ok(())
}

fn expand_get_valid_shape(context: &mut ExpansionContext) -> Result {
    let (name, axes) = match context.get_op().kind() {
        PTO_TILE_VALID_ROWS => (fields::SRC, 0..1),
        PTO_TILE_VALID_COLS => (fields::SRC, 1..2),
        _ => (fields::SOURCE, 0..2),
    };
    let tile = context.get_tile(name)?;
    for axis in axes {
        context.push_result(tile.valid[axis]);
    }
    Ok(())
}

fn expand_tile_address(context: &mut ExpansionContext) -> Result {
    let tile = context.get_tile(fields::SRC)?;
    let ty = context.get_result_type();
    context.require_supported(context.module[ty].kind() == TypeKind::Ptr, "with a `!pto.ptr` result")?;
    let pointer = context.create_value(PTO_CASTPTR, &[tile.address], ty);
    context.push_result(pointer);
    Ok(())
}

fn expand_select(context: &mut ExpansionContext) -> Result {
    let groups = context.get_op().def().operands;
    let condition = context.get_operand(groups[0].field)?;
    let get_handle = |name| context.handles.get(context.get_op(), context.get_operand(name)?).copied();
    let mut selected = get_handle(groups[1].field)?;
    let mut false_handle = get_handle(groups[2].field)?;
    if !selected.unify_with(&false_handle) {
        return Err(context.make_unsupported_error(LAYOUT_MISMATCH_ERROR));
    }
    for (component, false_component) in selected.get_components_mut().into_iter().zip(false_handle.get_components_mut())
    {
        let ty = context.module.type_id(*component);
        *component = context.create_value(ARITH_SELECT, &[condition, *component, *false_component], ty);
    }
    context.push_handle_result(selected);
    Ok(())
}
