//! Streams of unaligned loads and stores, and the AR register.

use bytemuck::{Pod, Zeroable};
use ptobc::schema::cases::UpdateMode;
use ptobc::schema::ops::*;
use ptobc::schema::{FieldName, fields};

use super::addressing::Addressing;
use super::{BLOCK_BYTES, Mask, REGISTER_BYTES};
use crate::machine::{Machine, Step};
use crate::memory::Address;
use crate::program::{OpContext, OpEntry, Pointer, Result, Scalar, Slot};

pub const OPS: &[OpEntry] = &[
    (&[PTO_VLDAS], compile_load_start),
    (&[PTO_VLDUS], compile_stream_load),
    (&[PTO_UVLD], compile_unaligned_load),
    // The initial frame has an empty stream.
    (&[PTO_INIT_ALIGN], |_| Ok(())),
    (&[PTO_VSTUS], compile_counted_store),
    (&[PTO_VSTUR], compile_squeezed_store),
    (&[PTO_PSTU], compile_mask_store),
    (&[PTO_VSTAS], compile_flush),
    (&[PTO_VSTAR], compile_flush_at_register),
    (&[PTO_SPRCLR], compile_register_clear),
    (&[PTO_SPRSTS, PTO_SPRSTI], compile_register_store),
];

const AR_BYTES: i64 = 4;

/// A `!pto.align` value.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
struct Stream {
    /// The address at which the stream continues.
    next_address: i64,
    /// The number of bytes before `next_address`, in its block, that were appended but are not written yet.
    pending_count: u64,
    pending_bytes: [u8; BLOCK_BYTES],
}

fn get_stream(context: &mut OpContext, name: FieldName) -> Result<Slot<Stream>> {
    Ok(context.get_bytes_slot(name)?.cast())
}

fn get_offset_in_block(address: Address) -> usize {
    address.offset.rem_euclid(BLOCK_BYTES as i64) as usize
}

impl Stream {
    fn fail_discontinuous(&self, machine: &Machine, address: Address) -> Step {
        let next_address = self.next_address;
        machine
            .fail(format_args!("it accesses byte {}, but its stream continues at byte {next_address}", address.offset))
    }

    /// Returns the address of the first pending byte. The pending bytes must end at `address`.
    fn locate_pending_bytes(&self, machine: &Machine, address: Address) -> Step<Address> {
        if self.pending_count != 0 && self.next_address != address.offset {
            self.fail_discontinuous(machine, address)?;
        }
        Ok(address.add_bytes(-(self.pending_count as i64)))
    }

    /// Writes the blocks that `bytes`, at `address`, complete. The rest is pending in the returned stream.
    fn append_bytes(&self, machine: &mut Machine, address: Address, bytes: &[u8]) -> Step<Self> {
        let start = self.locate_pending_bytes(machine, address)?;
        let end = address.add_bytes(bytes.len() as i64);
        let mut buffer = [0; BLOCK_BYTES + REGISTER_BYTES];
        buffer[..BLOCK_BYTES].copy_from_slice(&self.pending_bytes);
        let buffer = &mut buffer[..self.pending_count as usize + bytes.len()];
        buffer[self.pending_count as usize..].copy_from_slice(bytes);
        let (complete, pending) = buffer.split_at(buffer.len().saturating_sub(get_offset_in_block(end)));
        machine.write_bytes(start, complete)?;
        let mut stream = Self { next_address: end.offset, pending_count: pending.len() as u64, ..Self::default() };
        stream.pending_bytes[..pending.len()].copy_from_slice(pending);
        Ok(stream)
    }

    fn flush_bytes(&self, machine: &mut Machine, address: Address) -> Step {
        let start = self.locate_pending_bytes(machine, address)?;
        machine.write_bytes(start, &self.pending_bytes[..self.pending_count as usize])
    }
}

/// Accesses the bytes of the first block that `pto.vldus` uses.
fn compile_load_start(context: &mut OpContext) -> Result {
    let source = context.get_pointer(fields::SOURCE)?;
    let result = get_stream(context, fields::RESULT)?;
    context.emit(move |machine| {
        let address = machine.get_address(source);
        machine.read_bytes(address, &mut [0; BLOCK_BYTES][get_offset_in_block(address)..])?;
        machine.set(result, Stream { next_address: address.offset, ..Stream::default() });
        Ok(())
    })
}

fn compile_stream_load(context: &mut OpContext) -> Result {
    let source = context.get_pointer(fields::SOURCE)?;
    let stream = get_stream(context, fields::ALIGN)?;
    let unit_bytes = context.get_offset_unit(fields::SOURCE)?;
    let increment = context.get_optional(fields::INCREMENT, OpContext::get_scalar)?;
    let result = context.get_register(fields::RESULT)?;
    let updated_stream = get_stream(context, fields::UPDATED_ALIGN)?;
    let updated_base = context.resolve_updated_base(fields::UPDATED_BASE, fields::SOURCE)?;
    context.emit(move |machine| {
        let address = machine.get_address(source);
        machine.check_alignment(address, source.element_bytes.min(unit_bytes))?;
        let stream = machine.get(stream);
        // The chip takes an incomplete first block from the stream.
        let is_same_block = (stream.next_address ^ address.offset) & -(BLOCK_BYTES as i64) == 0;
        if get_offset_in_block(address) != 0 && !is_same_block {
            stream.fail_discontinuous(machine, address)?;
        }
        let mut bytes = [0; REGISTER_BYTES];
        machine.read_register_bytes(address, &mut bytes)?;
        machine.set(result, bytes);
        let next_address = match increment {
            Some(increment) => address.add_scaled(machine.get_int(increment), unit_bytes).offset,
            None => address.add_bytes(REGISTER_BYTES as i64).offset,
        };
        machine.set(updated_stream, Stream { next_address, ..stream });
        if let Some(updated_base) = updated_base {
            machine.set_int(updated_base, next_address);
        }
        Ok(())
    })
}

fn compile_unaligned_load(context: &mut OpContext) -> Result {
    let alignment = context.get_pointer(fields::SOURCE)?.element_bytes;
    let addressing = Addressing::resolve(context, fields::SOURCE, alignment)?;
    context.emit_contiguous_load(addressing)
}

/// The operands and results that the ops which append to a stream share.
struct StreamStore {
    stream: Slot<Stream>,
    base: Pointer,
    /// The size of the appended elements.
    unit_bytes: i64,
    updated_stream: Slot<Stream>,
    updated_base: Option<Scalar>,
}

impl StreamStore {
    fn resolve(context: &mut OpContext) -> Result<Self> {
        Ok(Self {
            stream: get_stream(context, fields::ALIGN_IN)?,
            base: context.get_pointer(fields::BASE)?,
            unit_bytes: context.get_offset_unit(fields::BASE)?,
            updated_stream: get_stream(context, fields::ALIGN_OUT)?,
            updated_base: context.resolve_updated_base(fields::BASE_OUT, fields::BASE)?,
        })
    }

    /// Appends `bytes` at `byte_offset` from the base.
    fn append_bytes(&self, machine: &mut Machine, byte_offset: i64, bytes: &[u8]) -> Step {
        let address = machine.get_address(self.base).add_bytes(byte_offset);
        machine.check_alignment(address, self.base.element_bytes.min(self.unit_bytes))?;
        let stream = machine.get(self.stream).append_bytes(machine, address, bytes)?;
        machine.set(self.updated_stream, stream);
        if let Some(updated_base) = self.updated_base {
            machine.set_int(updated_base, stream.next_address);
        }
        Ok(())
    }
}

fn compile_counted_store(context: &mut OpContext) -> Result {
    let store = StreamStore::resolve(context)?;
    let count = context.get_scalar(fields::OFFSET)?;
    let value = context.get_register(fields::VALUE)?;
    let max_count = REGISTER_BYTES as i64 / store.unit_bytes;
    context.emit(move |machine| {
        let count = machine.get_int(count);
        if !(0..=max_count).contains(&count) {
            return machine.fail(format_args!("`offset` is {count}, but must be from 0 to {max_count}"));
        }
        let bytes = machine.get(value);
        store.append_bytes(machine, 0, &bytes[..(count * store.unit_bytes) as usize])
    })
}

/// The chip queues the counts of `pto.vsqz`, so a value that one defines is stored with its own count.
fn compile_squeezed_store(context: &mut OpContext) -> Result {
    let store = StreamStore::resolve(context)?;
    let updates_offset = context.get_case::<UpdateMode>(fields::MODE)? == UpdateMode::PostUpdate;
    let lane_bytes = context.get_lane_bytes(fields::VALUE)?;
    let value = context.get_register(fields::VALUE)?;
    let squeeze = context.module.defining_op(context.get_value(fields::VALUE)?).filter(|op| op.kind() == PTO_VSQZ);
    let squeeze_mask = context.get_value_slots(squeeze.and_then(|op| op.operand(fields::MASK)))?;
    let squeeze_mask = squeeze_mask.first().map(|slot| slot.cast::<Mask>());
    context.emit(move |machine| {
        let byte_count = match squeeze_mask {
            Some(mask) => machine.get(mask).count_active_lanes(lane_bytes) * lane_bytes,
            None => machine.core.vector.squeezed_byte_count,
        };
        let bytes = machine.get(value);
        store.append_bytes(machine, machine.core.vector.store_offset, &bytes[..byte_count])?;
        if updates_offset {
            machine.core.vector.store_offset += byte_count as i64;
        }
        Ok(())
    })
}

/// The elements of the base give the lane size.
fn compile_mask_store(context: &mut OpContext) -> Result {
    let store = StreamStore::resolve(context)?;
    let lane_bytes = store.base.element_bytes as usize;
    let value = context.get_mask(fields::VALUE)?;
    context.emit(move |machine| {
        let lane_bits = machine.get(value).pack_lane_bits(lane_bytes);
        store.append_bytes(machine, 0, &lane_bits.get_bytes()[..REGISTER_BYTES / lane_bytes / 8])
    })
}

fn compile_flush(context: &mut OpContext) -> Result {
    let stream = get_stream(context, fields::VALUE)?;
    let addressing = Addressing::resolve(context, fields::DESTINATION, 1)?;
    context.emit(move |machine| {
        let address = addressing.compute_address(machine)?;
        machine.get(stream).flush_bytes(machine, address)
    })
}

fn compile_flush_at_register(context: &mut OpContext) -> Result {
    let stream = get_stream(context, fields::VALUE)?;
    let destination = context.get_pointer(fields::DESTINATION)?;
    context.emit(move |machine| {
        let address = machine.get_address(destination).add_bytes(machine.core.vector.store_offset);
        machine.get(stream).flush_bytes(machine, address)
    })
}

/// `spr` can only name AR.
fn compile_register_clear(context: &mut OpContext) -> Result {
    context.mark_read(&[fields::SPR]);
    context.emit(|machine| {
        machine.core.vector.store_offset = 0;
        Ok(())
    })
}

fn compile_register_store(context: &mut OpContext) -> Result {
    context.mark_read(&[fields::SPR]);
    let addressing = Addressing::resolve(context, fields::DESTINATION, AR_BYTES)?;
    context.emit(move |machine| {
        let address = addressing.compute_address(machine)?;
        machine.write_element(address, AR_BYTES as usize, machine.core.vector.store_offset as u64)
    })
}
