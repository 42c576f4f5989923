//! Loads and stores at one offset. They access only the elements of their active logical lanes.

use std::ops::Range;

use ptobc::schema::ops::*;
use ptobc::schema::{FieldName, Space, fields};
use ptobc::target::BLOCK_BYTES;

use super::create::broadcast_groups;
use super::rearrange::compress_lanes;
use super::register::{Register, copy_lane, get_active_lanes, get_group_count};
use crate::element::{extract_units, interleave_units};
use crate::machine::{Machine, Step};
use crate::memory::Address;
use crate::program::{OpContext, OpEntry, Pointer, Result, Scalar, ValueSlot};

pub const OPS: &[OpEntry] = &[
    (&[PTO_VMI_VLOAD, PTO_VMI_LOAD, PTO_VMI_STRIDE_LOAD, PTO_VMI_MASKED_LOAD], compile_load),
    (&[PTO_VMI_GROUP_LOAD, PTO_VMI_GROUP_SLOT_LOAD], compile_load),
    (&[PTO_VMI_GROUP_BROADCAST_LOAD], compile_broadcast_load),
    (&[PTO_VMI_DEINTERLEAVE_LOAD], compile_deinterleave_load),
    (&[PTO_VMI_EXPAND_LOAD], compile_expand_load),
    (&[PTO_VMI_VSTORE, PTO_VMI_STORE, PTO_VMI_MASKED_STORE, PTO_VMI_GROUP_STORE], compile_store),
    (&[PTO_VMI_VSSTB, PTO_VMI_STRIDE_STORE], compile_store),
    (&[PTO_VMI_INTERLEAVE_STORE], compile_interleave_store),
    (&[PTO_VMI_COMPRESS_STORE], compile_compress_store),
];

/// The pointer operand `name`, which must address the vector buffer.
pub fn get_buffer_pointer(context: &mut OpContext, name: FieldName) -> Result<Pointer> {
    context.mark_read(&[fields::PMODE]);
    let pointer = context.get_pointer(name)?;
    if pointer.space != Space::Vec {
        return context.reject(format_args!("`{name}` must point to the vector buffer"));
    }
    Ok(pointer)
}

/// The mapping of a sequence of elements to evenly spaced rows in memory.
#[derive(Clone, Copy)]
struct Addressing {
    pointer: Pointer,
    offset: Scalar,
    row_elements: usize,
    stride: Option<Scalar>,
    /// The unit of `stride`, and the alignment of each row.
    unit_bytes: i64,
}

impl Addressing {
    /// Each group of `register`, or each block of it, is a row. Without a stride there is one row of any length.
    fn from_op(context: &mut OpContext, pointer_field: FieldName, register: Register) -> Result<Self> {
        let pointer = get_buffer_pointer(context, pointer_field)?;
        let offset = context.get_scalar(fields::OFFSET)?;
        let contiguous =
            Self { pointer, offset, row_elements: usize::MAX, stride: None, unit_bytes: pointer.element_bytes };
        if let stride @ Some(_) = context.get_optional(fields::BLOCK_STRIDE, OpContext::get_scalar)? {
            let row_elements = (BLOCK_BYTES / pointer.element_bytes) as usize;
            Ok(Self { row_elements, stride, unit_bytes: BLOCK_BYTES, ..contiguous })
        } else if let stride @ Some(_) = context.get_optional(fields::STRIDE, OpContext::get_scalar)? {
            Ok(Self { row_elements: register.lane_count / get_group_count(context, register)?, stride, ..contiguous })
        } else {
            Ok(contiguous)
        }
    }

    /// Calls `access` with the address and the byte range of each run of active elements within a row.
    fn visit_runs(
        &self,
        machine: &mut Machine,
        byte_count: usize,
        mask: Option<ValueSlot>,
        mut access: impl FnMut(&mut Machine, Address, Range<usize>) -> Step,
    ) -> Step {
        let element_bytes = self.pointer.element_bytes as usize;
        let element_count = byte_count / element_bytes;
        let start = machine.get_element_address(self.pointer, self.offset);
        // A block stride is an unsigned 16-bit field. A row stride has 64 bits, so it keeps its sign.
        let stride_bytes =
            self.stride.map_or(0, |stride| machine.get_bits(stride) as i64).wrapping_mul(self.unit_bytes);
        machine.check_alignment(start, self.unit_bytes)?;
        let mut index = 0;
        while index < element_count {
            let column = index % self.row_elements;
            let mut run_length = (self.row_elements - column).min(element_count - index);
            let mut is_active = true;
            if let Some(mask) = mask {
                let lanes = &machine.core.frame.get_bytes(mask)[index..][..run_length];
                is_active = lanes[0] != 0;
                run_length = lanes.iter().position(|&lane| lane != lanes[0]).unwrap_or(run_length);
            }
            if is_active {
                let row_start = start.add_scaled((index / self.row_elements) as i64, stride_bytes);
                let address = row_start.add_bytes((column * element_bytes) as i64);
                access(machine, address, index * element_bytes..(index + run_length) * element_bytes)?;
            }
            index += run_length;
        }
        Ok(())
    }

    /// Leaves the inactive elements of `bytes` unchanged.
    fn read_elements(&self, machine: &mut Machine, mask: Option<ValueSlot>, bytes: &mut [u8]) -> Step {
        let byte_count = bytes.len();
        self.visit_runs(machine, byte_count, mask, |machine, address, run| machine.read_bytes(address, &mut bytes[run]))
    }

    fn write_elements(&self, machine: &mut Machine, mask: Option<ValueSlot>, bytes: &[u8]) -> Step {
        self.visit_runs(machine, bytes.len(), mask, |machine, address, run| machine.write_bytes(address, &bytes[run]))
    }
}

/// The lanes that a load gives where its mask is inactive: `passthru`, or zeros.
pub fn copy_passthru(machine: &mut Machine, passthru: Option<ValueSlot>, result: Register) -> Step<Vec<u8>> {
    result.count_steps(machine)?;
    Ok(match passthru {
        Some(passthru) => machine.core.frame.get_bytes(passthru).to_vec(),
        None => vec![0; result.slot.get_byte_count()],
    })
}

fn compile_load(context: &mut OpContext) -> Result {
    let result = Register::from_field(context, fields::RESULT)?;
    let addressing = Addressing::from_op(context, fields::SOURCE, result)?;
    let mask = context.get_optional(fields::MASK, OpContext::get_bytes_slot)?;
    let passthru = context.get_optional(fields::PASSTHRU, OpContext::get_bytes_slot)?;
    context.emit(move |machine| {
        let mut lanes = copy_passthru(machine, passthru, result)?;
        addressing.read_elements(machine, mask, &mut lanes)?;
        machine.core.frame.get_bytes_mut(result.slot).copy_from_slice(&lanes);
        Ok(())
    })
}

fn compile_broadcast_load(context: &mut OpContext) -> Result {
    let result = Register::from_field(context, fields::RESULT)?;
    let addressing = Addressing { row_elements: 1, ..Addressing::from_op(context, fields::SOURCE, result)? };
    let group_count = get_group_count(context, result)?;
    context.emit(move |machine| {
        let mut elements = vec![0; group_count * result.lane_bytes];
        addressing.read_elements(machine, None, &mut elements)?;
        broadcast_groups(&elements, machine.core.frame.get_bytes_mut(result.slot), result.lane_bytes);
        result.count_steps(machine)
    })
}

fn compile_deinterleave_load(context: &mut OpContext) -> Result {
    let even = Register::from_field(context, fields::RESULT)?;
    let slots = [even.slot, context.get_bytes_slot(fields::ODD)?];
    let addressing = Addressing::from_op(context, fields::SOURCE, even)?;
    context.emit(move |machine| {
        let mut elements = machine.allocate_bytes(2 * even.slot.get_byte_count())?;
        addressing.read_elements(machine, None, &mut elements)?;
        for (parity, slot) in slots.into_iter().enumerate() {
            extract_units(&elements, even.lane_bytes, 2, parity, machine.core.frame.get_bytes_mut(slot));
        }
        Ok(())
    })
}

fn compile_expand_load(context: &mut OpContext) -> Result {
    let result = Register::from_field(context, fields::RESULT)?;
    let addressing = Addressing::from_op(context, fields::SOURCE, result)?;
    let mask = context.get_bytes_slot(fields::MASK)?;
    let passthru = context.get_bytes_slot(fields::PASSTHRU)?;
    context.emit(move |machine| {
        let active_count = get_active_lanes(machine.core.frame.get_bytes(mask)).count();
        let mut elements = vec![0; active_count * result.lane_bytes];
        addressing.read_elements(machine, None, &mut elements)?;
        let ([mask, passthru], lanes) = machine.core.frame.split_bytes([mask, passthru], result.slot);
        lanes.copy_from_slice(passthru);
        for (index, lane) in get_active_lanes(mask).enumerate() {
            copy_lane(&elements, index, lanes, lane, result.lane_bytes);
        }
        result.count_steps(machine)
    })
}

fn compile_store(context: &mut OpContext) -> Result {
    let value = Register::from_field(context, fields::VALUE)?;
    let addressing = Addressing::from_op(context, fields::DESTINATION, value)?;
    let element_bytes = addressing.pointer.element_bytes as usize;
    let mask = context.get_optional(fields::MASK, OpContext::get_bytes_slot)?;
    context.emit(move |machine| {
        value.count_steps(machine)?;
        let lanes = machine.core.frame.get_bytes(value.slot);
        let mut elements = lanes[..value.lane_count * element_bytes].to_vec();
        // A group store through a pointer to bytes stores the low byte of each lane.
        if element_bytes < value.lane_bytes {
            extract_units(lanes, element_bytes, value.lane_bytes / element_bytes, 0, &mut elements);
        }
        addressing.write_elements(machine, mask, &elements)
    })
}

fn compile_interleave_store(context: &mut OpContext) -> Result {
    let even = Register::from_field(context, fields::VALUE)?;
    let slots = [even.slot, context.get_bytes_slot(fields::ODD)?];
    let addressing = Addressing::from_op(context, fields::DESTINATION, even)?;
    context.emit(move |machine| {
        let mut elements = machine.allocate_bytes(2 * even.slot.get_byte_count())?;
        let [even_lanes, odd_lanes] = slots.map(|slot| machine.core.frame.get_bytes(slot));
        interleave_units(even_lanes, odd_lanes, even.lane_bytes, &mut elements);
        addressing.write_elements(machine, None, &elements)
    })
}

fn compile_compress_store(context: &mut OpContext) -> Result {
    let value = Register::from_field(context, fields::VALUE)?;
    let addressing = Addressing::from_op(context, fields::DESTINATION, value)?;
    let mask = context.get_bytes_slot(fields::MASK)?;
    context.emit(move |machine| {
        value.count_steps(machine)?;
        let frame = &machine.core.frame;
        let mut elements = vec![0; value.slot.get_byte_count()];
        let byte_count =
            compress_lanes(frame.get_bytes(value.slot), frame.get_bytes(mask), &mut elements, value.lane_bytes);
        addressing.write_elements(machine, None, &elements[..byte_count])
    })
}
