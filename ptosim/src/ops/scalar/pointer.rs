//! Pointer arithmetic, and loads and stores of one element.

use ptobc::ir::ValueId;
use ptobc::schema::ops::*;
use ptobc::schema::{Pipe, fields};

use crate::machine::{Machine, Step};
use crate::memory::Address;
use crate::program::{OpContext, OpEntry, Result, ValueSlot};

pub const OPS: &[OpEntry] = &[
    (&[PTO_ADDPTR], compile_add_pointer),
    (&[PTO_CASTPTR], compile_address_cast),
    (&[PTO_LOAD, PTO_LD_DEV, PTO_LDG, PTO_STORE, PTO_ST_DEV, PTO_STG], |context| {
        let pointer = context.get_pointer(fields::PTR)?;
        let offset = context.get_scalar(fields::OFFSET)?;
        context.mark_read(&[fields::L1CACHE, fields::L2CACHE]);
        emit_access(context, move |machine| Ok(machine.get_element_address(pointer, offset)))
    }),
];

fn compile_add_pointer(context: &mut OpContext) -> Result {
    let pointer = context.get_pointer(fields::PTR)?;
    let offset = context.get_scalar(fields::OFFSET)?;
    let result = context.get_scalar(fields::RESULT)?;
    context.emit(move |machine| {
        let byte_offset = machine.get_int(offset).wrapping_mul(pointer.element_bytes);
        machine.set_int(result, machine.get_int(pointer.address).wrapping_add(byte_offset));
        Ok(())
    })
}

/// The result is the address of the only operand: a pointer, an integer or a descriptor.
pub fn compile_address_cast(context: &mut OpContext) -> Result {
    let source = context.get_all_operands()[0];
    let source = context.get_value_slot(source)?;
    let result = context.get_result(0);
    context.alias_value(result, source.get_first_word())
}

/// Loads the op's result from the address that `get_address` computes, or stores its operand `value` there.
pub fn emit_access(
    context: &mut OpContext,
    get_address: impl Fn(&Machine) -> Step<Address> + Send + Sync + 'static,
) -> Result {
    let result = context.op.results().next();
    let value = result.map_or_else(|| context.get_value(fields::VALUE), Ok)?;
    let slot = context.get_value_slot(value)?;
    let byte_count = slot.get_byte_count();
    let bit_width = context.module.type_of(value).bits().unwrap_or(8 * byte_count.min(8) as u32);
    let scalar = slot.to_scalar(bit_width);
    let alignment = get_required_alignment(context, value)?;
    let is_load = result.is_some();
    context.emit_on_pipe(Some(Pipe::S), move |machine| {
        let address = machine.resolve_stack_address(get_address(machine)?);
        machine.check_alignment(address, alignment)?;
        match (is_load, byte_count) {
            (true, ..=8) => machine.read_element(address, byte_count).map(|bits| machine.set_bits(scalar, bits)),
            (false, ..=8) => machine.write_element(address, byte_count, machine.get_bits(scalar)),
            _ => transfer_wide_value(machine, address, slot, is_load),
        }
    })
}

/// `pto.ldg` and `pto.stg` access a vector as one word. Other ops need only the alignment of its lanes.
fn get_required_alignment(context: &OpContext, value: ValueId) -> Result<i64> {
    if let Some(alignment @ 1..) = context.find_int(fields::ALIGNMENT) {
        return Ok(alignment);
    }
    let layout = context.get_memory_layout(context.module.type_id(value))?;
    let lane = layout.as_array().filter(|_| !matches!(context.op.kind(), PTO_LDG | PTO_STG));
    Ok(lane.map_or(layout.alignment, |(lane, _)| lane.alignment))
}

fn transfer_wide_value(machine: &mut Machine, address: Address, slot: ValueSlot, is_load: bool) -> Step {
    let mut bytes = machine.core.frame.get_bytes(slot).to_vec();
    if !is_load {
        return machine.write_bytes(address, &bytes);
    }
    machine.read_bytes(address, &mut bytes)?;
    machine.core.frame.get_bytes_mut(slot).copy_from_slice(&bytes);
    Ok(())
}
