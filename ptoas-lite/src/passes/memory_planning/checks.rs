//! Rejects constant addresses, valid shapes and view offsets that lie outside their memory or tile.

use ptobc::Error;
use ptobc::ir::{DYNAMIC, Module, Op, TileBuf, Type};
use ptobc::schema::{FieldName, Target, fields, ops};

use super::scratch_size;
use crate::analysis::intervals::ValueRanges;
use crate::analysis::memory::{self, Request};
use crate::make_unsupported_error;

const AXIS_NAMES: [&str; 2] = ["row", "column"];
/// The operand that sets the valid size along each axis.
pub const VALID_SIZE_FIELDS: [FieldName; 2] = [fields::VALID_ROW, fields::VALID_COL];

pub fn check_module(module: &Module, ranges: &ValueRanges) -> Result<(), Error> {
    let is_a5 = module.target() == Some(Target::A5);
    let mut result = Ok(());
    module.root().walk(&mut |op| {
        if result.is_ok()
            && let Some(message) = find_op_error(op, ranges, is_a5)
        {
            result = Err(make_unsupported_error(op, message));
        }
    });
    result
}

fn find_op_error(op: Op, ranges: &ValueRanges, is_a5: bool) -> Option<String> {
    match op.kind() {
        ops::PTO_ALLOC_TILE | ops::PTO_ALLOC_MULTI_TILE => {
            find_address_error(op, ranges).or_else(|| find_valid_shape_error(op, ranges))
        }
        ops::PTO_TASSIGN | ops::PTO_RESERVE_BUFFER => find_address_error(op, ranges),
        ops::PTO_SUBVIEW => find_valid_shape_error(op, ranges).or_else(|| find_subview_error(op, ranges)),
        ops::PTO_MULTI_TILE_GET => find_slot_error(op, ranges),
        ops::PTO_SET_VALIDSHAPE
        | ops::PTO_DECLARE_TILE
        | ops::PTO_TRESHAPE
        | ops::PTO_BITCAST
        | ops::PTO_TPOP_FROM_AIC
        | ops::PTO_TPOP_FROM_AIV => find_valid_shape_error(op, ranges),
        _ if !is_a5 => scratch_size::find_size_error(op, ranges),
        _ => None,
    }
}

fn find_address_error(op: Op, ranges: &ValueRanges) -> Option<String> {
    let module = op.module();
    let Request { memory, size } = memory::get_request(op)?;
    let alignment = memory.get_alignment();
    let name = memory.get_name();
    let find_range_error = |address, size| memory.diagnose_range(module.target(), address, size, alignment);
    if op.kind() == ops::PTO_RESERVE_BUFFER && size.is_none() {
        return Some(format!("`size` is {}, expected a positive byte count", op.int(fields::SIZE)?));
    }
    let address = memory::get_address(op, ranges).and_then(|address| address.as_constant());
    if let Some(&Type::MultiTileBuf { slot, .. }) = op.result_type() {
        let slot_size = memory::get_allocation_size(module, &module[slot])?;
        let offsets = memory::get_slot_offsets(op)?;
        if op.attr(fields::PTO_MULTI_BUFFER_ADDRS).is_some() {
            return offsets.into_iter().find_map(|address| find_range_error(address.into(), slot_size));
        }
        if let Some(stride) = offsets.get(1).filter(|&stride| stride % alignment != 0) {
            return Some(format!(
                "the slot stride {stride} is not a multiple of {alignment}, the alignment of `{name}`"
            ));
        }
    }
    find_range_error(address?.into(), size.unwrap_or(0))
}

/// The tile type whose valid shape `op` sets.
fn get_described_tile(op: Op<'_>) -> Option<&TileBuf> {
    match op.result_type().or_else(|| op.field_type(fields::SOURCE))? {
        &Type::MultiTileBuf { slot, .. } => op.module()[slot].as_tile(),
        tile => tile.as_tile(),
    }
}

/// The constant valid size along `axis` that `op` sets, by an operand or by its type.
fn get_valid_size(op: Op, tile: &TileBuf, axis: usize, ranges: &ValueRanges) -> Option<i64> {
    match op.operand(VALID_SIZE_FIELDS[axis]) {
        Some(operand) => ranges.get_constant(op.module(), operand),
        None => Some(tile.valid[axis]).filter(|&size| size != DYNAMIC),
    }
}

fn find_valid_shape_error(op: Op, ranges: &ValueRanges) -> Option<String> {
    let tile = get_described_tile(op)?;
    (0..2).find_map(|axis| {
        let size = get_valid_size(op, tile, axis, ranges)?;
        let physical_size = Some(tile.shape[axis]).filter(|&size| size != DYNAMIC)?;
        let name = AXIS_NAMES[axis];
        (!(0..=physical_size).contains(&size)).then(|| {
            format!("the valid {name} count is {size}, expected 0 to the physical {name} count {physical_size}")
        })
    })
}

/// The bytes after a tile may belong to another one, so the valid region of a subview must lie within its source.
fn find_subview_error(op: Op, ranges: &ValueRanges) -> Option<String> {
    let tile = get_described_tile(op)?;
    let source = op.field_type(fields::SOURCE)?.as_tile()?;
    op.operand_group(fields::OFFSETS).iter().enumerate().find_map(|(axis, &offset)| {
        let offset = ranges.get_constant(op.module(), offset)?;
        let size = get_valid_size(op, tile, axis, ranges).unwrap_or(0);
        let physical_size = Some(source.shape[axis]).filter(|&size| size != DYNAMIC)?;
        let name = AXIS_NAMES[axis];
        (offset < 0 || offset.saturating_add(size) > physical_size).then(|| {
            format!("{size} {name}s from offset {offset} are not within its parent of {physical_size} {name}s")
        })
    })
}

fn find_slot_error(op: Op, ranges: &ValueRanges) -> Option<String> {
    let &Type::MultiTileBuf { count, .. } = op.field_type(fields::SOURCE)? else { return None };
    let index = ranges.get_constant(op.module(), op.operand(fields::POSITION)?)?;
    (!(0..count).contains(&index)).then(|| format!("slot {index} is outside `source`, which has {count} slots"))
}
