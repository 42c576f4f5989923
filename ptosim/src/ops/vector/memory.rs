//! Aligned loads and stores of registers and masks, in all distributions.

use ptobc::schema::fields;
use ptobc::schema::ops::*;
use ptobc::target::distribution::{Distribution, LaneMapping};

use super::addressing::Addressing;
use super::predicate::get_granularity_bytes;
use super::{BLOCK_BYTES, Mask, REGISTER_BYTES, Register};
use crate::element::{extract_units, fill, interleave_units, read_bits, spread_units};
use crate::program::{OpContext, OpEntry, Result};

pub const OPS: &[OpEntry] = &[
    (&[PTO_VLDS], compile_load),
    (&[PTO_VSTS], compile_store),
    (&[PTO_VLDSX2], compile_pair_load),
    (&[PTO_VSTSX2], compile_pair_store),
    (&[PTO_PLDS, PTO_PLDI], compile_mask_load),
    (&[PTO_PSTS, PTO_PSTI], compile_mask_store),
];

/// A distribution, with the address that it applies to.
#[derive(Clone, Copy)]
struct Access {
    addressing: Addressing,
    mapping: LaneMapping,
    unit_bytes: usize,
    byte_count: usize,
    /// The size of the lanes that the mask of a store governs.
    mask_lane_bytes: usize,
}

impl Access {
    fn resolve(context: &mut OpContext) -> Result<Self> {
        context.mark_read(&[fields::DIST]);
        let distribution =
            context.require_some(Distribution::from_op(context.op), "for 64-bit lanes without `dist`")?;
        let pointer = if context.find_value(fields::SOURCE).is_some() { fields::SOURCE } else { fields::DESTINATION };
        let addressing = Addressing::resolve(context, pointer, distribution.get_alignment())?;
        let unit_bytes = distribution.unit_bytes.unwrap_or(1) as usize;
        Ok(Self {
            addressing,
            mapping: distribution.mapping,
            unit_bytes,
            byte_count: distribution.byte_count as usize,
            mask_lane_bytes: distribution.mask_granularity.map_or(1, get_granularity_bytes).max(unit_bytes),
        })
    }
}

impl OpContext<'_, '_> {
    pub(super) fn emit_contiguous_load(&mut self, addressing: Addressing) -> Result {
        let result = self.get_register(fields::RESULT)?;
        self.emit(move |machine| {
            let address = addressing.compute_address(machine)?;
            let mut bytes = [0; REGISTER_BYTES];
            machine.read_register_bytes(address, &mut bytes)?;
            machine.set(result, bytes);
            Ok(())
        })
    }
}

fn compile_load(context: &mut OpContext) -> Result {
    let access = Access::resolve(context)?;
    let unit_bytes = access.unit_bytes;
    let result = context.get_register(fields::RESULT)?;
    match access.mapping {
        LaneMapping::Contiguous => context.emit_contiguous_load(access.addressing),
        LaneMapping::Broadcast if unit_bytes < BLOCK_BYTES => context.emit(move |machine| {
            let address = access.addressing.compute_address(machine)?;
            let bits = machine.read_element(address, unit_bytes)?;
            fill(machine.core.frame.get_register_mut(result), unit_bytes, bits);
            Ok(())
        }),
        mapping => context.emit(move |machine| {
            let address = access.addressing.compute_address(machine)?;
            let bytes = &mut [0; 2 * REGISTER_BYTES][..access.byte_count];
            machine.read_register_bytes(address, bytes)?;
            distribute_units(mapping, unit_bytes, bytes, machine.core.frame.get_register_mut(result));
            Ok(())
        }),
    }
}

/// Rearranges the loaded `bytes` into the lanes of `result`.
fn distribute_units(mapping: LaneMapping, unit_bytes: usize, bytes: &[u8], result: &mut Register) {
    let blocks = result.chunks_exact_mut(BLOCK_BYTES);
    match mapping {
        LaneMapping::Broadcast => blocks.for_each(|block| block.copy_from_slice(bytes)),
        LaneMapping::ElementToBlock => {
            for (index, block) in blocks.enumerate() {
                fill(block, unit_bytes, read_bits(bytes, unit_bytes, index));
            }
        }
        LaneMapping::Upsample => interleave_units(bytes, bytes, unit_bytes, result),
        LaneMapping::Downsample => extract_units(bytes, unit_bytes, 2, 0, result),
        LaneMapping::Unpack(factor) => spread_units(bytes, unit_bytes, factor as usize, 0, result),
        LaneMapping::SplitChannels(channel_count) => {
            for (channel, plane) in result.chunks_exact_mut(REGISTER_BYTES / channel_count as usize).enumerate() {
                extract_units(bytes, unit_bytes, channel_count as usize, channel, plane);
            }
        }
        _ => unreachable!("no other mapping rearranges a loaded register"),
    }
}

fn compile_store(context: &mut OpContext) -> Result {
    let access = Access::resolve(context)?;
    let value = context.get_register(fields::VALUE)?;
    let mask = context.get_mask(fields::MASK)?;
    context.emit(move |machine| {
        let address = access.addressing.compute_address(machine)?;
        let mask = machine.get(mask);
        let value = machine.core.frame.get_register(value);
        let mut bytes;
        let mut packing_factor = 1;
        match access.mapping {
            LaneMapping::FirstElement => {
                let bits = read_bits(value, access.unit_bytes, 0);
                return machine.write_element(address, access.unit_bytes, bits);
            }
            LaneMapping::Pack(factor) => {
                bytes = [0; REGISTER_BYTES];
                packing_factor = factor as usize;
                extract_units(value, access.unit_bytes >> packing_factor.ilog2(), packing_factor, 0, &mut bytes);
            }
            LaneMapping::MergeChannels(channel_count) => {
                bytes = merge_channels(value, access.unit_bytes, channel_count as usize);
            }
            _ => bytes = *value,
        }
        if mask.is_full(access.mask_lane_bytes) {
            return machine.write_bytes(address, &bytes[..access.byte_count]);
        }
        let byte_mask = mask.expand_to_bytes(access.mask_lane_bytes).pack_lane_bits(packing_factor);
        machine.write_selected_bytes(address, &bytes, byte_mask)
    })
}

/// Interleaves the `channel_count` consecutive planes of each block.
fn merge_channels(value: &Register, unit_bytes: usize, channel_count: usize) -> Register {
    std::array::from_fn(|index| {
        let unit = index % BLOCK_BYTES / unit_bytes;
        let plane_start = index / BLOCK_BYTES * BLOCK_BYTES + unit % channel_count * (BLOCK_BYTES / channel_count);
        value[plane_start + unit / channel_count * unit_bytes + index % unit_bytes]
    })
}

fn compile_pair_load(context: &mut OpContext) -> Result {
    let access = Access::resolve(context)?;
    let results = [context.get_register(fields::LOW)?, context.get_register(fields::HIGH)?];
    context.emit(move |machine| {
        let address = access.addressing.compute_address(machine)?;
        let mut bytes = [0; 2 * REGISTER_BYTES];
        machine.read_register_bytes(address, &mut bytes)?;
        for (parity, result) in results.into_iter().enumerate() {
            extract_units(&bytes, access.unit_bytes, 2, parity, machine.core.frame.get_register_mut(result));
        }
        Ok(())
    })
}

/// The chip ignores the mask, and writes both registers in full.
fn compile_pair_store(context: &mut OpContext) -> Result {
    context.mark_read(&[fields::MASK]);
    let access = Access::resolve(context)?;
    let low = context.get_register(fields::LOW)?;
    let high = context.get_register(fields::HIGH)?;
    context.emit(move |machine| {
        let address = access.addressing.compute_address(machine)?;
        let frame = &machine.core.frame;
        let mut bytes = [0; 2 * REGISTER_BYTES];
        interleave_units(frame.get_register(low), frame.get_register(high), access.unit_bytes, &mut bytes);
        machine.write_bytes(address, &bytes)
    })
}

fn compile_mask_load(context: &mut OpContext) -> Result {
    let access = Access::resolve(context)?;
    let result = context.get_mask(fields::RESULT)?;
    context.emit(move |machine| {
        let address = access.addressing.compute_address(machine)?;
        let mut masks = [Mask::default(); 2];
        machine.read_bytes(address, &mut bytemuck::bytes_of_mut(&mut masks)[..access.byte_count])?;
        let [lower, higher] = masks;
        let mask = match access.mapping {
            LaneMapping::Upsample => lower.interleave_half(lower, 1, 0),
            LaneMapping::Downsample => lower.pack_groups(higher, 1, 0),
            _ => lower,
        };
        machine.set(result, mask);
        Ok(())
    })
}

fn compile_mask_store(context: &mut OpContext) -> Result {
    let access = Access::resolve(context)?;
    let value = context.get_mask(fields::VALUE)?;
    context.emit(move |machine| {
        let address = access.addressing.compute_address(machine)?;
        let mask = machine.get(value);
        let mask = if access.mapping == LaneMapping::Contiguous { mask } else { mask.pack_lane_bits(2) };
        machine.write_bytes(address, &mask.get_bytes()[..access.byte_count])
    })
}
