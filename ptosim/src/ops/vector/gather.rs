//! Loads and stores of strided blocks, gathers and scatters. Inactive lanes access nothing, and load as zero.

use ptobc::schema::ops::*;
use ptobc::schema::{FieldName, fields};

use super::addressing::Addressing;
use super::{BLOCK_BYTES, BLOCK_COUNT, Mask, REGISTER_BYTES};
use crate::element::{read_bits, write_bits};
use crate::machine::{Machine, Step};
use crate::memory::{Address, Region};
use crate::program::{OpContext, OpEntry, Result, Scalar, Slot};

pub const OPS: &[OpEntry] = &[
    (&[PTO_VSLDB], compile_block_load),
    (&[PTO_VSSTB], compile_block_store),
    (&[PTO_VGATHER2, PTO_VGATHER2_BC], compile_gather),
    (&[PTO_VGATHERB], compile_block_gather),
    (&[PTO_VSCATTER], compile_scatter),
];

/// The operands that select the blocks of `pto.vsldb` and `pto.vsstb`.
struct StridedBlocks {
    addressing: Addressing,
    block_stride: Scalar,
    mask: Slot<Mask>,
}

impl StridedBlocks {
    fn resolve(context: &mut OpContext, pointer: FieldName) -> Result<Self> {
        Ok(Self {
            addressing: Addressing::resolve(context, pointer, BLOCK_BYTES as i64)?,
            block_stride: context.get_scalar(fields::BLOCK_STRIDE)?,
            mask: context.get_mask(fields::MASK)?,
        })
    }

    /// Calls `access` with each run of active blocks, and its offset in the register. A block's first lane governs it.
    fn access_blocks(
        &self,
        machine: &mut Machine,
        mut access: impl FnMut(&mut Machine, Region, usize) -> Step,
    ) -> Step {
        let address = self.addressing.compute_address(machine)?;
        let stride = machine.get_bits(self.block_stride) as i64 * BLOCK_BYTES as i64;
        let mask = machine.get(self.mask);
        let active_blocks = (0..BLOCK_COUNT).map(|block| u64::from(mask.is_active(BLOCK_BYTES, block)) << block);
        let block_mask = Mask([active_blocks.sum(), 0, 0, 0]);
        let mut first_block = 0;
        while let Some(run) = block_mask.find_run(first_block) {
            let start = address.add_scaled(run.start as i64, stride);
            let region = Region { start, burst_bytes: BLOCK_BYTES, burst_count: run.len(), stride };
            access(machine, region, run.start * BLOCK_BYTES)?;
            first_block = run.end;
        }
        Ok(())
    }
}

fn compile_block_load(context: &mut OpContext) -> Result {
    let blocks = StridedBlocks::resolve(context, fields::SOURCE)?;
    let result = context.get_register(fields::RESULT)?;
    context.emit(move |machine| {
        let mut bytes = [0; REGISTER_BYTES];
        blocks.access_blocks(machine, |machine, region, offset| {
            machine.read_strided(region, &mut bytes[offset..], BLOCK_BYTES)
        })?;
        machine.set(result, bytes);
        Ok(())
    })
}

fn compile_block_store(context: &mut OpContext) -> Result {
    let blocks = StridedBlocks::resolve(context, fields::DESTINATION)?;
    let value = context.get_register(fields::VALUE)?;
    context.emit(move |machine| {
        let bytes = machine.get(value);
        blocks.access_blocks(machine, |machine, region, offset| machine.write_region(region, &bytes[offset..]))
    })
}

/// The address of the element whose unsigned index is in `lane` of `offsets`.
fn get_lane_address(base: Address, element_bytes: i64, offsets: &[u8], lane_bytes: usize, lane: usize) -> Address {
    base.add_scaled(read_bits(offsets, lane_bytes, lane) as i64, element_bytes)
}

/// An element that is narrower than its lane is zero-extended.
fn compile_gather(context: &mut OpContext) -> Result {
    let source = context.get_pointer(fields::SOURCE)?;
    let lane_bytes = context.get_lane_bytes(fields::RESULT)?;
    let element_bytes = source.element_bytes;
    if element_bytes > lane_bytes as i64 {
        return context.reject(format_args!("elements of {element_bytes} bytes do not fit in lanes of {lane_bytes}"));
    }
    let offsets = context.get_register(fields::OFFSETS)?;
    let mask = context.get_mask(fields::MASK)?;
    let result = context.get_register(fields::RESULT)?;
    context.emit(move |machine| {
        let base = machine.get_address(source);
        machine.check_alignment(base, element_bytes)?;
        let offsets = machine.get(offsets);
        let mut lanes = [0; REGISTER_BYTES];
        for lane in machine.get(mask).iterate_active_lanes(lane_bytes) {
            let address = get_lane_address(base, element_bytes, &offsets, lane_bytes, lane);
            write_bits(&mut lanes, lane_bytes, lane, machine.read_element(address, element_bytes as usize)?);
        }
        machine.set(result, lanes);
        Ok(())
    })
}

/// Lane `i` of `offsets` and of the mask governs block `i`.
fn compile_block_gather(context: &mut OpContext) -> Result {
    let source = context.get_pointer(fields::SOURCE)?;
    let lane_bytes = context.get_lane_bytes(fields::OFFSETS)?;
    let offsets = context.get_register(fields::OFFSETS)?;
    let mask = context.get_mask(fields::MASK)?;
    let result = context.get_register(fields::RESULT)?;
    context.emit(move |machine| {
        let base = machine.get_address(source);
        machine.check_alignment(base, BLOCK_BYTES as i64)?;
        let offsets = machine.get(offsets);
        let mask = machine.get(mask);
        let mut bytes = [0; REGISTER_BYTES];
        for (lane, block) in bytes.chunks_exact_mut(BLOCK_BYTES).enumerate() {
            if mask.is_active(lane_bytes, lane) {
                let address = get_lane_address(base, 1, &offsets, lane_bytes, lane);
                machine.check_alignment(address, BLOCK_BYTES as i64)?;
                machine.read_bytes(address, block)?;
            }
        }
        machine.set(result, bytes);
        Ok(())
    })
}

/// Of 8-bit values, the even ones are stored. Among lanes with equal offsets, the last one wins.
fn compile_scatter(context: &mut OpContext) -> Result {
    let destination = context.get_pointer(fields::DESTINATION)?;
    let element_bytes = destination.element_bytes;
    let lane_bytes = context.get_lane_bytes(fields::OFFSETS)?;
    let value = context.get_register(fields::VALUE)?;
    let offsets = context.get_register(fields::OFFSETS)?;
    let mask = context.get_mask(fields::MASK)?;
    context.emit(move |machine| {
        let base = machine.get_address(destination);
        machine.check_alignment(base, element_bytes)?;
        let value = machine.get(value);
        let offsets = machine.get(offsets);
        for lane in machine.get(mask).iterate_active_lanes(lane_bytes) {
            let address = get_lane_address(base, element_bytes, &offsets, lane_bytes, lane);
            machine.write_element(address, element_bytes as usize, read_bits(&value, lane_bytes, lane))?;
        }
        Ok(())
    })
}
