//! Sizes and classification of IR types.

use pto_schema::{Space, TypeKind};

use super::{BLOCK_BYTES, TileGeometry, TileLayout, get_slot_stride};
use crate::ir::{Module, TileBuf, Type, TypeId};

/// Whether `ty` describes an on-chip buffer: a tile, a multi-tile buffer or a convolution tile.
#[inline]
pub fn is_tile(ty: &Type) -> bool {
    matches!(ty, Type::TileBuf(_) | Type::MultiTileBuf { .. } | Type::ConvTileBuf(_))
}

/// Whether `ty` is a view of global memory, or a partition of one.
#[inline]
pub fn is_view(ty: &Type) -> bool {
    matches!(ty, Type::Shaped(shaped) if matches!(shaped.kind, TypeKind::TensorView | TypeKind::PartitionTensorView))
}

/// Whether `tile` is in the vector buffer and each of its rows is contiguous. There may be gaps between rows.
#[inline]
pub fn is_row_major_vector_tile(tile: &TileBuf) -> bool {
    tile.space == Space::Vec && TileLayout::from_tile(tile) == TileLayout::RowMajor
}

/// Whether `tile` is a [row-major vector tile](is_row_major_vector_tile) without gaps between its rows.
#[inline]
pub fn is_contiguous_vector_tile(tile: &TileBuf) -> bool {
    is_row_major_vector_tile(tile) && !tile.has_gaps()
}

/// The bytes that a scalar or builtin vector of type `ty` occupies in memory. A width is rounded up to whole bytes, and
/// `index` has 8.
pub fn get_byte_size(module: &Module, ty: TypeId) -> Option<i64> {
    match &module[ty] {
        Type::Shaped(vector) => get_byte_size(module, vector.element)?.checked_mul(module[ty].lanes()?),
        scalar => Some(scalar.bits().or(scalar.integer_format().map(|(_, width)| width))?.div_ceil(8).into()),
    }
}

/// The width of `scalar` in bytes, rounded down; `None` for `index`.
///
/// The verifier's size rules use this lower bound of [`get_byte_size`]. The two agree on widths of whole bytes.
#[inline]
pub fn get_whole_bytes(scalar: &Type) -> Option<i64> {
    scalar.bits().map(|bits| (bits / 8).into())
}

/// The number of elements of `element_bytes` in one block, if they fill it exactly.
#[inline]
pub fn get_block_elements(element_bytes: i64) -> Option<i64> {
    (BLOCK_BYTES.checked_rem(element_bytes)? == 0).then(|| BLOCK_BYTES / element_bytes)
}

/// The bytes that a tile or statically shaped value of type `ty` occupies; for a multi-tile buffer, all its slots.
/// The result saturates.
pub fn get_storage_bytes(module: &Module, ty: &Type) -> Option<u64> {
    if let &Type::MultiTileBuf { slot, count } = ty {
        let slot_stride = get_slot_stride(module.space_of(ty)?, get_storage_bytes(module, &module[slot])?);
        return Some(slot_stride.saturating_mul(count.try_into().ok()?));
    }
    let element_bytes = get_byte_size(module, ty.element()?)?;
    let byte_count = match ty {
        Type::TileBuf(tile) => TileGeometry::from_tile(tile, element_bytes).get_physical_bytes()?,
        Type::ConvTileBuf(tile) => {
            let buffer_size = module[tile.buffer_size].as_int().unwrap_or(0);
            ty.element_count()?.max(buffer_size).saturating_mul(element_bytes)
        }
        _ => ty.element_count()?.saturating_mul(element_bytes),
    };
    byte_count.try_into().ok()
}

/// The type of a subview of `parent` with `shape`. Each size in `valid` is clipped to `shape`, unless it is
/// [`DYNAMIC`](crate::ir::DYNAMIC).
pub fn get_subview_tile(parent: &TileBuf, shape: [i64; 2], valid: [i64; 2]) -> TileBuf {
    // `DYNAMIC` is `i64::MIN`, so `min` preserves it.
    TileBuf { shape, valid: [valid[0].min(shape[0]), valid[1].min(shape[1])], ..*parent }
}
