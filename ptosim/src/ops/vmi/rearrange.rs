//! Ops that move lanes.

use ptobc::ir::{Attr, ValueId};
use ptobc::schema::fields;
use ptobc::schema::ops::*;

use super::register::{Register, copy_lane, emit_lanes, get_active_lanes, get_slots};
use crate::element::{extract_units, interleave_units, read_bits};
use crate::program::{OpContext, OpEntry, Result};

pub const OPS: &[OpEntry] = &[
    (&[PTO_VMI_COMPRESS], compile_compress),
    (&[PTO_VMI_SHUFFLE], compile_shuffle),
    (&[PTO_VMI_VSELR], compile_lane_select),
    (&[PTO_VMI_VINTLV, PTO_VMI_VDINTLV], compile_interleave),
    (&[PTO_VMI_VUNZIP, PTO_VMI_CHANNEL_SPLIT], |context| compile_channels(context, context.op.results().collect())),
    (&[PTO_VMI_VZIP, PTO_VMI_CHANNEL_MERGE], |context| compile_channels(context, context.get_all_operands().into())),
];

/// Copies the active lanes of `source` to the first lanes of `result`, and returns their size in bytes.
pub fn compress_lanes(source: &[u8], mask: &[u8], result: &mut [u8], lane_bytes: usize) -> usize {
    let mut active_count = 0;
    for lane in get_active_lanes(mask) {
        copy_lane(source, lane, result, active_count, lane_bytes);
        active_count += 1;
    }
    active_count * lane_bytes
}

fn compile_compress(context: &mut OpContext) -> Result {
    let result = Register::from_field(context, fields::RESULT)?;
    emit_lanes(context, [fields::SOURCE, fields::MASK], result, move |[source, mask], lanes| {
        let byte_count = compress_lanes(source, mask, lanes, result.lane_bytes);
        lanes[byte_count..].fill(0);
    })
}

fn compile_shuffle(context: &mut OpContext) -> Result {
    let result = Register::from_field(context, fields::RESULT)?;
    let indices = match context.find_attr(fields::INDICES) {
        Some(Attr::DenseArray { values, .. }) => values.iter().map(|&index| context.module[index].as_int()).collect(),
        _ => None,
    };
    let indices: Vec<i64> = context.require_some(indices, "unless `indices` lists integers")?;
    emit_lanes(context, [fields::SOURCE], result, move |[source], lanes| {
        for (lane, &index) in indices.iter().enumerate() {
            copy_lane(source, index as usize, lanes, lane, result.lane_bytes);
        }
    })
}

fn compile_lane_select(context: &mut OpContext) -> Result {
    let source_lanes = Register::from_field(context, fields::SOURCE)?.lane_count;
    let operands = get_slots(context, [fields::SOURCE, fields::POSITIONS])?;
    let result = Register::from_field(context, fields::RESULT)?;
    context.emit(move |machine| {
        let ([source, positions], lanes) = machine.core.frame.split_bytes(operands, result.slot);
        for lane in 0..result.lane_count {
            let index = read_bits(positions, result.lane_bytes, lane);
            if index >= source_lanes as u64 {
                return machine
                    .fail(format_args!("lane {lane} selects lane {index}, but the source has {source_lanes}"));
            }
            copy_lane(source, index as usize, lanes, lane, result.lane_bytes);
        }
        result.count_steps(machine)
    })
}

fn compile_interleave(context: &mut OpContext) -> Result {
    // The instruction has no predicate.
    context.mark_read(&[fields::MASK]);
    let is_interleave = context.op.kind() == PTO_VMI_VINTLV;
    for (part, name) in [fields::LOW, fields::HIGH].into_iter().enumerate() {
        let result = Register::from_field(context, name)?;
        let half_bytes = result.slot.get_byte_count() / 2;
        if result.lane_count % 2 != 0 {
            return context.reject(format_args!("it needs an even lane count, but has {}", result.lane_count));
        }
        emit_lanes(context, [fields::LHS, fields::RHS], result, move |operands, lanes| {
            if is_interleave {
                let [even, odd] = operands.map(|operand| &operand[part * half_bytes..]);
                return interleave_units(even, odd, result.lane_bytes, lanes);
            }
            for (operand, half) in operands.into_iter().zip(lanes.chunks_exact_mut(half_bytes)) {
                extract_units(operand, result.lane_bytes, 2, part, half);
            }
        })?;
    }
    Ok(())
}

/// Copies between `whole` and `channels`, whose lanes alternate in it. The halves of an element are two channels.
fn compile_channels(context: &mut OpContext, channels: Vec<ValueId>) -> Result {
    let is_split = context.op.operand(fields::WHOLE).is_some();
    let whole = Register::from_field(context, fields::WHOLE)?;
    let channels = channels.into_iter().map(|channel| Register::from_value(context, channel));
    let channels = channels.collect::<Result<Vec<_>>>()?;
    if channels.len() * channels[0].slot.get_byte_count() != whole.slot.get_byte_count() {
        return context.reject("the simulator supports it only on elements of whole bytes");
    }
    context.emit(move |machine| {
        for (index, channel) in channels.iter().enumerate() {
            let (source, result) = if is_split { (whole.slot, channel.slot) } else { (channel.slot, whole.slot) };
            let ([source], result) = machine.core.frame.split_bytes([source], result);
            for lane in 0..channel.lane_count {
                let whole_lane = lane * channels.len() + index;
                let (source_lane, result_lane) = if is_split { (whole_lane, lane) } else { (lane, whole_lane) };
                copy_lane(source, source_lane, result, result_lane, channel.lane_bytes);
            }
        }
        whole.count_steps(machine)
    })
}
