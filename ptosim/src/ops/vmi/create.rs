//! Registers and masks that are made from constants and scalars.

use ptobc::ir::{Attr, FloatBits};
use ptobc::schema::cases::IndexOrder;
use ptobc::schema::fields;
use ptobc::schema::ops::*;

use super::elementwise::resolve_binary;
use super::register::{Register, emit_lanes, get_group_count, get_scalar_bits};
use crate::element::{BinaryOp, fill, from_f64, read_bits, write_bits};
use crate::program::{OpContext, OpEntry, Result};

pub const OPS: &[OpEntry] = &[
    (&[PTO_VMI_CONSTANT, PTO_VMI_CONSTANT_MASK], compile_constant),
    (&[PTO_VMI_VBRC, PTO_VMI_BROADCAST, PTO_VMI_GROUP_BROADCAST], compile_broadcast),
    (&[PTO_VMI_VCI, PTO_VMI_IOTA, PTO_VMI_GROUP_IOTA], compile_sequence),
    (&[PTO_VMI_ACTIVE_PREFIX_INDEX], compile_prefix_count),
    (&[PTO_VMI_CREATE_MASK, PTO_VMI_CREATE_GROUP_MASK, PTO_VMI_PLT], compile_prefix_mask),
    (&[PTO_VMI_PSET, PTO_VMI_PGE], compile_pattern_mask),
];

fn compile_constant(context: &mut OpContext) -> Result {
    let result = Register::from_field(context, fields::RESULT)?;
    let is_mask = context.op.kind() == PTO_VMI_CONSTANT_MASK;
    let values = match context.find_attr(fields::VALUE) {
        Some(Attr::Dense { values, .. }) => &values[..],
        _ => &[],
    };
    let elements = values.iter().map(|&value| match context.module[value] {
        Attr::Int { value, .. } => Some(if is_mask { u64::from(value != 0) } else { value as u64 }),
        Attr::Float { bits: FloatBits(bits), .. } => Some(bits as u64),
        _ => None,
    });
    let elements = elements.collect::<Option<Vec<_>>>().filter(|elements| !elements.is_empty());
    let elements = context.require_some(elements, "unless `value` lists integers or floats")?;
    let lanes = context.initial_frame.get_bytes_mut(result.slot);
    for (lane, &bits) in elements.iter().cycle().take(result.lane_count).enumerate() {
        write_bits(lanes, result.lane_bytes, lane, bits);
    }
    Ok(())
}

/// Divides `result` into a group for each lane of `source`, and fills the group with that lane.
pub fn broadcast_groups(source: &[u8], result: &mut [u8], lane_bytes: usize) {
    let group_bytes = result.len() / (source.len() / lane_bytes);
    for (index, group) in result.chunks_exact_mut(group_bytes).enumerate() {
        fill(group, lane_bytes, read_bits(source, lane_bytes, index));
    }
}

fn compile_broadcast(context: &mut OpContext) -> Result {
    // The group count is the lane count of `source`.
    context.mark_read(&[fields::GROUP, fields::NUM_GROUPS]);
    let result = Register::from_field(context, fields::RESULT)?;
    emit_lanes(context, [fields::SOURCE], result, move |[source], lanes| {
        broadcast_groups(source, lanes, result.lane_bytes);
    })
}

fn compile_sequence(context: &mut OpContext) -> Result {
    let result = Register::from_field(context, fields::RESULT)?;
    let group_lanes = result.lane_count / get_group_count(context, result)?;
    let ty = context.get_element_type(fields::RESULT)?;
    let is_descending = context.find_case(fields::ORDER)? == Some(IndexOrder::Desc);
    let kernel = resolve_binary(context, if is_descending { BinaryOp::Sub } else { BinaryOp::Add }, ty)?;
    let mut indices = vec![0; group_lanes * result.lane_bytes];
    for index in 0..group_lanes {
        let bits = if ty.is_integer() { index as u64 } else { from_f64(ty, index as f64) };
        write_bits(&mut indices, result.lane_bytes, index, bits);
    }
    emit_lanes(context, [fields::BASE], result, move |[base], lanes| {
        for group in lanes.chunks_exact_mut(indices.len()) {
            kernel.apply_scalar_lhs(get_scalar_bits(base), &indices, group);
        }
    })
}

fn compile_prefix_count(context: &mut OpContext) -> Result {
    let result = Register::from_field(context, fields::RESULT)?;
    emit_lanes(context, [fields::MASK], result, move |[mask], lanes| {
        let mut active_count = 0;
        for (lane, &is_active) in mask.iter().enumerate() {
            write_bits(lanes, result.lane_bytes, lane, active_count);
            active_count += u64::from(is_active);
        }
    })
}

/// Activates the first `active_count` lanes of each group, and no others.
fn fill_group_prefixes(mask: &mut [u8], group_lanes: usize, active_count: i64) {
    for group in mask.chunks_exact_mut(group_lanes) {
        let (active, inactive) = group.split_at_mut(active_count.clamp(0, group_lanes as i64) as usize);
        active.fill(1);
        inactive.fill(0);
    }
}

fn compile_prefix_mask(context: &mut OpContext) -> Result {
    context.mark_read(&[fields::GROUP_SIZE]);
    let result = Register::from_field(context, fields::RESULT)?;
    let group_lanes = result.lane_count / get_group_count(context, result)?;
    let active_lanes = context.get_scalar(fields::ACTIVE_LANES)?;
    let remaining = context.get_optional(fields::REMAINING, OpContext::get_scalar)?;
    context.emit(move |machine| {
        let active_count = machine.get_int(active_lanes);
        fill_group_prefixes(machine.core.frame.get_bytes_mut(result.slot), group_lanes, active_count);
        if let Some(remaining) = remaining {
            machine.set_int(remaining, (active_count - group_lanes as i64).max(0));
        }
        result.count_steps(machine)
    })
}

fn compile_pattern_mask(context: &mut OpContext) -> Result {
    context.mark_read(&[fields::PATTERN]);
    let result = Register::from_field(context, fields::RESULT)?;
    let group_lanes = result.lane_count / get_group_count(context, result)?;
    let active_count = if context.op.kind() == PTO_VMI_PSET {
        group_lanes as i64
    } else {
        let pattern = context.op.word(fields::PATTERN).unwrap_or_default();
        let digits = pattern.trim_start_matches(|character: char| !character.is_ascii_digit());
        context.require_some(digits.parse().ok(), "unless `pattern` ends with a lane count")?
    };
    fill_group_prefixes(context.initial_frame.get_bytes_mut(result.slot), group_lanes, active_count);
    Ok(())
}
