//! The memory, address and size of each on-chip allocation.

use std::ops::Range;

use ptobc::ir::{Module, Op, Type, ValueId};
use ptobc::schema::{Space, TypeKind, fields, ops};
use ptobc::target::{self, Memory, is_tile};

use super::intervals::ValueRanges;
use super::ranges::ValueRange;

/// Exceeds the capacity of every memory. Sizes saturate at this limit, so that their sums cannot overflow.
pub const SIZE_LIMIT: u64 = 1 << 32;
/// The attribute in which PTOAS records the address of each slot of a multi-tile buffer.
pub const SLOT_ADDRESSES: &str = "pto.multi_buffer_addrs";

/// The storage that an allocation, a reserved buffer or a `pto.tassign` occupies.
pub struct Request {
    pub memory: Memory,
    /// In bytes; `None` if it is not static.
    pub size: Option<u64>,
}

/// `None` for an op that occupies no on-chip storage.
pub fn get_request(op: Op) -> Option<Request> {
    match op.kind() {
        ops::PTO_RESERVE_BUFFER => {
            let space = Space::from_value(op.int(fields::LOCATION)?.try_into().ok()?)?;
            Some(Request { memory: Memory::Space(space), size: op.int(fields::SIZE)?.try_into().ok() })
        }
        ops::PTO_ALLOC_TILE | ops::PTO_ALLOC_MULTI_TILE | ops::PTO_TASSIGN => {
            let tile_type = op.result_type()?;
            Some(Request {
                memory: Memory::from_type(op.module(), tile_type)?,
                size: get_allocation_size(op.module(), tile_type),
            })
        }
        _ => None,
    }
}

/// The `addr` or `base` of an op with a [`Request`].
pub fn get_address(op: Op, ranges: &ValueRanges) -> Option<ValueRange> {
    match op.kind() {
        ops::PTO_RESERVE_BUFFER => op.int(fields::BASE).map(ValueRange::constant),
        _ => Some(ranges.get_interval(op.module(), op.operand(fields::ADDR)?)),
    }
}

/// The start of each slot of a multi-tile buffer: its [`SLOT_ADDRESSES`], or else its offset from `addr`.
pub fn get_slot_offsets(allocation: Op) -> Option<Vec<u64>> {
    let module = allocation.module();
    if let Some(addresses) = allocation.attr(SLOT_ADDRESSES) {
        return module.ints(addresses)?.into_iter().map(|address| address.try_into().ok()).collect();
    }
    let &Type::MultiTileBuf { slot, count } = allocation.result_type()? else { return None };
    let count = u64::try_from(count).ok()?;
    let stride = get_slot_stride(module, &module[slot]).filter(|stride| stride.saturating_mul(count) < SIZE_LIMIT)?;
    Some((0..count).map(|index| index * stride).collect())
}

/// The bytes from one slot of a multi-tile buffer to the next.
pub fn get_slot_stride(module: &Module, slot_type: &Type) -> Option<u64> {
    Some(target::get_slot_stride(module.space_of(slot_type)?, get_allocation_size(module, slot_type)?))
}

/// The byte range of an op with a [`Request`], if its address is a constant.
pub fn get_constant_bytes(op: Op, ranges: &ValueRanges) -> Option<Range<u64>> {
    let module = op.module();
    if let (Some(_), Some(&Type::MultiTileBuf { slot, .. })) = (op.attr(SLOT_ADDRESSES), op.result_type()) {
        let addresses = get_slot_offsets(op)?;
        return Some(*addresses.iter().min()?..addresses.iter().max()? + get_allocation_size(module, &module[slot])?);
    }
    let start = u64::try_from(get_address(op, ranges)?.as_constant()?).ok().filter(|&start| start < SIZE_LIMIT)?;
    Some(start..start + get_request(op)?.size?)
}

/// Whether any op in `module` has a tile operand or result.
pub fn has_tiles(module: &Module) -> bool {
    if module.may_contain_op(ops::PTO_ALLOC_TILE) {
        return true;
    }
    let mut has_tile = false;
    module.root().walk(&mut |op| has_tile |= op.get_signature().types().any(|&ty| is_tile(&module[ty])));
    has_tile
}

/// The address space that a tile, pointer, view or memref refers to.
pub fn get_space(module: &Module, value: ValueId) -> Option<Space> {
    let ty = module.type_of(value);
    match (module.space_of(ty), ty.kind()) {
        (Some(Space::Zero), _) | (None, TypeKind::TensorView | TypeKind::PartitionTensorView | TypeKind::MemRef) => {
            Some(Space::Gm)
        }
        (space, _) => space,
    }
}

/// [`target::get_storage_bytes`], saturated at [`SIZE_LIMIT`].
pub fn get_allocation_size(module: &Module, ty: &Type) -> Option<u64> {
    Some(target::get_storage_bytes(module, ty)?.min(SIZE_LIMIT))
}
