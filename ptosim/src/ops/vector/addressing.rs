//! The address operands of loads and stores, and masked writes.

use ptobc::schema::{FieldName, fields};
use ptobc::target::distribution::get_offset_unit;

use super::Mask;
use crate::machine::{Machine, Step};
use crate::memory::Address;
use crate::program::{OpContext, Pointer, Result, Scalar};

/// A pointer and an offset. The post-update form accesses the pointer itself, and returns it advanced by the offset.
#[derive(Clone, Copy)]
pub struct Addressing {
    pointer: Pointer,
    offset: Scalar,
    /// The unit of `offset`.
    unit_bytes: i64,
    is_offset_signed: bool,
    updated_base: Option<Scalar>,
    alignment: i64,
}

impl Addressing {
    /// The pointer `name` with the op's offset. The address must be a multiple of `alignment` bytes.
    pub fn resolve(context: &mut OpContext, name: FieldName, alignment: i64) -> Result<Self> {
        // A repeat stride is an unsigned field of the instruction.
        let is_offset_signed = context.find_value(fields::REPEAT_STRIDE).is_none();
        Ok(Self {
            pointer: context.get_pointer(name)?,
            offset: context.get_scalar(if is_offset_signed { fields::OFFSET } else { fields::REPEAT_STRIDE })?,
            unit_bytes: context.get_offset_unit(name)?,
            is_offset_signed,
            updated_base: context.resolve_updated_base(fields::UPDATED_BASE, name)?,
            alignment,
        })
    }

    /// Returns the address to access, and sets the updated pointer.
    #[inline(always)]
    pub fn compute_address(&self, machine: &mut Machine) -> Step<Address> {
        let base = machine.get_address(self.pointer);
        let offset =
            if self.is_offset_signed { machine.get_int(self.offset) } else { machine.get_bits(self.offset) as i64 };
        let mut address = base.add_scaled(offset, self.unit_bytes);
        if let Some(updated_base) = self.updated_base {
            machine.set_int(updated_base, address.offset);
            address = base;
        }
        machine.check_alignment(address, self.alignment)?;
        Ok(address)
    }
}

impl OpContext<'_, '_> {
    /// The size in bytes of the unit of the op's offset from the pointer `name`.
    pub(super) fn get_offset_unit(&self, name: FieldName) -> Result<i64> {
        self.require_some(get_offset_unit(self.op, self.get_value(name)?), "with this element type")
    }

    /// The address of the optional result `name`, which is the operand `pointer_name` after an update.
    pub(super) fn resolve_updated_base(&mut self, name: FieldName, pointer_name: FieldName) -> Result<Option<Scalar>> {
        let Some(updated_base) = self.get_optional(name, Self::get_pointer)? else { return Ok(None) };
        let source = self.get_bytes_slot(pointer_name)?;
        let destination = self.get_bytes_slot(name)?;
        // The descriptor of a memref has a shape after its address.
        if source.get_byte_count() > size_of::<i64>() {
            self.emit_copies(&[source], &[destination])?;
        }
        Ok(Some(updated_base.address))
    }
}

impl Machine<'_> {
    /// Writes those of `bytes` whose bit of `byte_mask` is set. It has no bit beyond them.
    pub(super) fn write_selected_bytes(&mut self, address: Address, bytes: &[u8], byte_mask: Mask) -> Step {
        let mut start = 0;
        while let Some(run) = byte_mask.find_run(start) {
            start = run.end;
            self.write_bytes(address.add_bytes(run.start as i64), &bytes[run])?;
        }
        Ok(())
    }
}
