//! How a load or store addresses memory.

use std::ops::Range;

use ptobc::ir::{Module, Op, Type, ValueId};
use ptobc::schema::{fields, ops};
use ptobc::target::distribution::{Distribution, get_offset_unit};
use ptobc::target::{BLOCK_BYTES, REGISTER_BYTES, get_byte_size};

use super::{masks, scalar};

/// An offset beyond every address in the vector buffer.
pub const UNBOUNDED_OFFSET: i64 = 1 << 40;

/// The op accesses `pointer + offset * unit_bytes`. With an `updated_pointer`, it accesses `pointer` and returns that sum.
#[derive(Clone, Copy)]
pub struct Access {
    pub pointer: ValueId,
    pub offset: Option<ValueId>,
    pub unit_bytes: i64,
    pub updated_pointer: Option<ValueId>,
    pub is_write: bool,
}

/// The size of the element type of a pointer or register.
pub fn get_element_bytes(module: &Module, value: ValueId) -> Option<i64> {
    get_byte_size(module, module.type_of(value).element()?)
}

impl Access {
    /// `None` unless the schema declares exactly one operand that `op` reads or writes through.
    pub fn from_op(op: Op) -> Option<Self> {
        let mut groups = op.def().operands.iter().enumerate().filter(|(_, group)| group.reads || group.writes);
        let (group_index, group) = groups.next()?;
        if groups.next().is_some() {
            return None;
        }
        let pointer = *op.get_group_operands(group_index).first()?;
        let unit_bytes = get_offset_unit(op, pointer)?;
        let offset =
            [fields::OFFSET, fields::INCREMENT, fields::REPEAT_STRIDE].into_iter().find_map(|name| op.operand(name));
        let updated_pointer = op.result(fields::UPDATED_BASE).or_else(|| op.result(fields::BASE_OUT));
        Some(Self { pointer, offset, unit_bytes, updated_pointer, is_write: group.writes })
    }

    /// The offset that is added before the access. That of `vstus` is the count of elements that it stores.
    pub fn get_displacement(&self, op: Op) -> Option<ValueId> {
        self.offset.filter(|_| self.updated_pointer.is_none() && op.kind() != ops::PTO_VSTUS)
    }

    /// The bytes that `op` may access, relative to its address.
    pub fn get_byte_range(&self, op: Op) -> Range<i64> {
        let module = op.module();
        let byte_count = match op.kind() {
            ops::PTO_LOAD | ops::PTO_STORE => self.unit_bytes,
            ops::PTO_VSTS => {
                let active_bytes =
                    op.operand(fields::MASK).map_or(UNBOUNDED_OFFSET, |mask| masks::get_active_bytes(module, mask));
                Distribution::from_op(op).map_or(active_bytes, |dist| dist.get_stored_bytes(active_bytes))
            }
            ops::PTO_VLDS
            | ops::PTO_VLDSX2
            | ops::PTO_VSTSX2
            | ops::PTO_PLDS
            | ops::PTO_PLDI
            | ops::PTO_PSTS
            | ops::PTO_PSTI => Distribution::from_op(op).map_or(UNBOUNDED_OFFSET, |dist| dist.byte_count),
            ops::PTO_SPRSTS | ops::PTO_SPRSTI => 4,
            ops::PTO_VSLDB | ops::PTO_VSSTB => {
                match op.operand(fields::BLOCK_STRIDE).and_then(|stride| scalar::get_constant(module, stride)) {
                    Some(stride @ 0..) => ((REGISTER_BYTES / BLOCK_BYTES - 1) * stride + 1) * BLOCK_BYTES,
                    _ => return -UNBOUNDED_OFFSET..UNBOUNDED_OFFSET,
                }
            }
            // Unaligned streams access whole blocks, and a store defers its last partial block to the next op.
            ops::PTO_VLDAS => return 1 - BLOCK_BYTES..BLOCK_BYTES,
            ops::PTO_VLDUS => REGISTER_BYTES + BLOCK_BYTES,
            ops::PTO_VSTAS => return 1 - BLOCK_BYTES..0,
            ops::PTO_VSTUS | ops::PTO_PSTU => return 1 - BLOCK_BYTES..REGISTER_BYTES,
            // These add unsigned run-time offsets.
            ops::PTO_VGATHER2 | ops::PTO_VGATHER2_BC | ops::PTO_VGATHERB | ops::PTO_VSCATTER => UNBOUNDED_OFFSET,
            ops::PTO_VSTUR | ops::PTO_VSTAR => return 1 - BLOCK_BYTES..UNBOUNDED_OFFSET,
            ops::PTO_VMI_VGATHER | ops::PTO_VMI_GATHER | ops::PTO_VMI_VGATHERB => UNBOUNDED_OFFSET,
            ops::PTO_VMI_VSCATTER | ops::PTO_VMI_SCATTER => UNBOUNDED_OFFSET,
            _ => return self.compute_vmi_range(op).unwrap_or(-UNBOUNDED_OFFSET..UNBOUNDED_OFFSET),
        };
        0..byte_count
    }

    /// The range of a VMI load or store at one offset. `None` for other ops, and unless the stride is a constant.
    fn compute_vmi_range(&self, op: Op) -> Option<Range<i64>> {
        let module = op.module();
        let register = op.field_type(if self.is_write { fields::VALUE } else { fields::RESULT });
        let &Type::VmiVReg { lanes, .. } = register? else { return None };
        let register_count = if op.field_type(fields::ODD).is_some() { 2 } else { 1 };
        let byte_count = lanes.checked_mul(register_count * self.unit_bytes)?;
        let get_stride = |name| scalar::get_constant(module, op.operand(name)?).filter(|&stride| stride >= 0);
        let (row_count, row_bytes, stride_bytes) =
            if let Some(group_count) = op.int(fields::GROUP).or(op.int(fields::NUM_GROUPS)) {
                let is_broadcast = op.kind() == ops::PTO_VMI_GROUP_BROADCAST_LOAD;
                let row_bytes = if is_broadcast { self.unit_bytes } else { byte_count / group_count };
                (group_count, row_bytes, get_stride(fields::STRIDE)?.checked_mul(self.unit_bytes)?)
            } else if op.operand(fields::BLOCK_STRIDE).is_some() {
                ((byte_count - 1) / BLOCK_BYTES + 1, BLOCK_BYTES, get_stride(fields::BLOCK_STRIDE)? * BLOCK_BYTES)
            } else {
                (1, byte_count, 0)
            };
        Some(0..(row_count - 1).checked_mul(stride_bytes)?.checked_add(row_bytes)?.min(UNBOUNDED_OFFSET))
    }
}
