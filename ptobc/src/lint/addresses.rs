//! The addresses that micro-ops access, and constant addresses that are misaligned or outside their memory.

use pto_schema::{Pipe, Space, Target, Trait, fields, ops};

use super::make_warning;
use super::sampler::Sampler;
use super::scope::Scope;
use crate::ir::{Module, Op, Type, ValueId};
use crate::target::distribution::{Distribution, get_offset_unit};
use crate::target::{BLOCK_BYTES, Memory, get_byte_size, get_storage_bytes};
use crate::{Error, limits};

/// The first byte that an op accesses, in the first iteration of the enclosing loops.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Address {
    pub space: Space,
    /// A pointer or integer whose value is unknown. `None` for a constant address.
    base: Option<ValueId>,
    byte_offset: i64,
}

/// `None` if the offset that `op` adds to its operand `pointer` is unknown.
pub fn resolve_address<'m>(op: Op<'m>, pointer: ValueId, scope: &Scope<'m>) -> Option<Address> {
    let module = op.module();
    let is_pointer = |value: ValueId| matches!(module.type_of(value), Type::Ptr { .. });
    let mut sampler = Sampler::new(module, scope, 0);
    let mut address = Address { space: module.space_of(module.type_of(pointer))?, base: None, byte_offset: 0 };
    // An op that returns its pointer adds the offset after the access.
    if let Some(offset) =
        op.operand(fields::OFFSET).filter(|&offset| !is_pointer(offset) && !op.results().any(is_pointer))
    {
        address.byte_offset = sampler.sample_value(offset)?.checked_mul(get_offset_unit(op, pointer)?)?;
    }
    let mut base = pointer;
    for _ in 0..limits::TRACED_DEFINITIONS {
        if !is_pointer(base) {
            let Some(constant) = sampler.sample_value(base) else { break };
            return Some(Address { byte_offset: address.byte_offset.checked_add(constant)?, ..address });
        }
        base = match module.defining_op(base).map(|op| (op.kind(), op.operands())) {
            Some((ops::PTO_CASTPTR, &[input])) => input,
            Some((ops::PTO_ADDPTR, &[source, offset])) => {
                let Some(offset) = sampler.sample_value(offset) else { break };
                let element_bytes = get_byte_size(module, module.type_of(source).element()?)?;
                address.byte_offset = address.byte_offset.checked_add(offset.checked_mul(element_bytes)?)?;
                source
            }
            _ => match scope.get_initial_value(module, base) {
                Some(initial_value) => initial_value,
                None => break,
            },
        };
    }
    Some(Address { base: Some(base), ..address })
}

/// Checks the `address` that `op` accesses on `pipe`.
pub fn lint_access(op: Op, pipe: Pipe, address: Address) -> Option<Error> {
    // MX scales are in memories of their own, which a pointer's space does not name.
    if address.base.is_some()
        || matches!(address.space, Space::Gm | Space::Zero | Space::Scaling)
        || op.def().has(Trait::Mx)
    {
        return None;
    }
    let (alignment, byte_count) = match (Distribution::from_op(op), pipe) {
        // A mask can shorten a store.
        (Some(distribution), _) if op.operand(fields::MASK).is_some() => (distribution.get_alignment(), 1),
        (Some(distribution), _) => (distribution.get_alignment(), distribution.byte_count),
        _ if matches!(op.kind(), ops::PTO_VSLDB | ops::PTO_VSSTB) => (BLOCK_BYTES, 1),
        (_, Pipe::S) => {
            let element_bytes = get_byte_size(op.module(), op.field_type(fields::PTR)?.element()?)?;
            (if op.field_type(fields::VALUE)?.lanes().is_some() { 1 } else { element_bytes }, element_bytes)
        }
        (_, Pipe::V) => (1, 1),
        _ => (BLOCK_BYTES, 1),
    };
    lint_byte_range(op, Memory::Space(address.space), address.byte_offset, byte_count as u64, alignment.max(1) as u64)
}

/// Checks the constant `addr` of the tile that an allocation or `pto.tassign` returns.
pub fn lint_tile_address(op: Op, address: i64, footprint: TileFootprint) -> Option<Error> {
    lint_byte_range(op, footprint.memory, address, footprint.byte_count, footprint.memory.get_alignment())
}

#[inline]
fn lint_byte_range(op: Op, memory: Memory, address: i64, byte_count: u64, alignment: u64) -> Option<Error> {
    // Without a target, the larger memories apply.
    let target = op.module().target().or(Some(Target::A5));
    let message = memory.diagnose_range(target, address.into(), byte_count, alignment)?;
    let suggestion = match memory.get_capacity(target).checked_sub(byte_count) {
        Some(max_address) if alignment == 1 => format!("use an address from 0 to {max_address}"),
        Some(max_address) => {
            format!("use a multiple of {alignment} from 0 to {}", max_address - max_address % alignment)
        }
        None => "use a smaller tile, or a target that has this memory".to_owned(),
    };
    Some(make_warning(op, message, suggestion))
}

/// The memory and size of a tile type.
#[derive(Clone, Copy)]
pub struct TileFootprint {
    pub memory: Memory,
    pub byte_count: u64,
}

impl TileFootprint {
    pub fn from_type(module: &Module, ty: &Type) -> Option<Self> {
        Some(Self { memory: Memory::from_type(module, ty)?, byte_count: get_storage_bytes(module, ty)? })
    }
}
