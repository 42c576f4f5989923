//! Loads and stores with an unsigned offset for each lane or block.

use ptobc::schema::fields;
use ptobc::schema::ops::*;
use ptobc::target::BLOCK_BYTES;

use super::memory::{copy_passthru, get_buffer_pointer};
use super::register::{Register, get_active_lanes};
use crate::element::{read_bits, write_bits};
use crate::machine::Machine;
use crate::program::{OpContext, OpEntry, Result};

pub const OPS: &[OpEntry] = &[
    (&[PTO_VMI_VGATHER, PTO_VMI_GATHER, PTO_VMI_VGATHERB], compile_gather),
    (&[PTO_VMI_VSCATTER, PTO_VMI_SCATTER], compile_scatter),
];

fn read_lane(machine: &Machine, register: Register, lane: usize) -> u64 {
    read_bits(machine.core.frame.get_bytes(register.slot), register.lane_bytes, lane)
}

/// An element that is narrower than its lane is zero-extended, even if it is signed.
fn compile_gather(context: &mut OpContext) -> Result {
    let source = get_buffer_pointer(context, fields::SOURCE)?;
    let offsets = Register::from_field(context, fields::OFFSETS)?;
    let mask = Register::from_field(context, fields::MASK)?;
    let passthru = context.get_optional(fields::PASSTHRU, OpContext::get_bytes_slot)?;
    let result = Register::from_field(context, fields::RESULT)?;
    let element_bytes = source.element_bytes;
    // Each offset addresses a chunk: a block in bytes, or an element in elements.
    let (chunk_bytes, unit_bytes) =
        if context.op.kind() == PTO_VMI_VGATHERB { (BLOCK_BYTES, 1) } else { (element_bytes, element_bytes) };
    let chunk_lanes = (chunk_bytes / element_bytes) as usize;
    let chunk_count = result.lane_count.div_ceil(chunk_lanes);
    if offsets.lane_count < chunk_count {
        return context.reject(format_args!("it loads {chunk_count} blocks, but has {} offsets", offsets.lane_count));
    }
    context.emit(move |machine| {
        let mut lanes = copy_passthru(machine, passthru, result)?;
        for lane in 0..result.lane_count {
            if read_lane(machine, mask, lane) != 0 {
                let offset = read_lane(machine, offsets, lane / chunk_lanes);
                let chunk = machine.get_address(source).add_scaled(offset as i64, unit_bytes);
                machine.check_alignment(chunk, chunk_bytes)?;
                let address = chunk.add_scaled((lane % chunk_lanes) as i64, element_bytes);
                write_bits(&mut lanes, result.lane_bytes, lane, machine.read_element(address, element_bytes as usize)?);
            }
        }
        machine.core.frame.get_bytes_mut(result.slot).copy_from_slice(&lanes);
        Ok(())
    })
}

fn compile_scatter(context: &mut OpContext) -> Result {
    let destination = get_buffer_pointer(context, fields::DESTINATION)?;
    let value = Register::from_field(context, fields::VALUE)?;
    let offsets = Register::from_field(context, fields::OFFSETS)?;
    let mask = context.get_bytes_slot(fields::MASK)?;
    context.emit(move |machine| {
        value.count_steps(machine)?;
        let active_lanes = get_active_lanes(machine.core.frame.get_bytes(mask));
        let mut targets: Vec<_> = active_lanes.map(|lane| (read_lane(machine, offsets, lane), lane)).collect();
        targets.sort_unstable();
        if let Some([(offset, first), (_, second)]) = targets.windows(2).find(|pair| pair[0].0 == pair[1].0) {
            return machine.fail(format_args!("lanes {first} and {second} both store at offset {offset}"));
        }
        let start = machine.get_address(destination);
        machine.check_alignment(start, destination.element_bytes)?;
        for (offset, lane) in targets {
            let address = start.add_scaled(offset as i64, destination.element_bytes);
            machine.write_element(address, value.lane_bytes, read_lane(machine, value, lane))?;
        }
        Ok(())
    })
}
