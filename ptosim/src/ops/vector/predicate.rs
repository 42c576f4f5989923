//! Ops that make, combine and rearrange masks.

use ptobc::ir::Type;
use ptobc::schema::cases::PredicatePattern;
use ptobc::schema::ops::*;
use ptobc::schema::{FieldName, Granularity, fields};

use super::{Mask, REGISTER_BYTES};
use crate::program::{OpContext, OpEntry, Result};

pub const OPS: &[OpEntry] = &[
    (&[PTO_PSET_B8, PTO_PSET_B16, PTO_PSET_B32, PTO_PGE_B8, PTO_PGE_B16, PTO_PGE_B32], compile_pattern),
    (&[PTO_PLT_B8, PTO_PLT_B16, PTO_PLT_B32], compile_countdown),
    (&[PTO_PLTM_B8, PTO_PLTM_B16, PTO_PLTM_B32], compile_iteration_mask),
    (&[PTO_PAND], |context| compile_logic(context, |lhs, rhs, mask| lhs & rhs & mask)),
    (&[PTO_POR], |context| compile_logic(context, |lhs, rhs, mask| (lhs | rhs) & mask)),
    (&[PTO_PXOR], |context| compile_logic(context, |lhs, rhs, mask| (lhs ^ rhs) & mask)),
    (&[PTO_PSEL], |context| compile_logic(context, |lhs, rhs, mask| lhs & mask | rhs & !mask)),
    (&[PTO_PNOT], compile_not),
    (&[PTO_PBITCAST], |context| context.alias_input()),
    (&[PTO_PPACK], compile_pack),
    (&[PTO_PUNPACK], compile_unpack),
    (&[PTO_PINTLV_B8, PTO_PINTLV_B16, PTO_PINTLV_B32], |context| context.emit_both_halves(emit_interleave)),
    (&[PTO_PDINTLV_B8, PTO_PDINTLV_B16, PTO_PDINTLV_B32], |context| context.emit_both_halves(emit_deinterleave)),
];

pub(super) fn get_granularity_bytes(granularity: Granularity) -> usize {
    match granularity {
        Granularity::B8 | Granularity::Pred => 1,
        Granularity::B16 => 2,
        Granularity::B32 => 4,
    }
}

/// The size of the lanes that the type of the mask `name` governs.
fn get_mask_lane_bytes(context: &OpContext, name: FieldName) -> Result<usize> {
    match *context.get_type(name)? {
        Type::Mask(granularity) => Ok(get_granularity_bytes(granularity)),
        _ => context.reject(format_args!("`{name}` must be a mask")),
    }
}

fn compile_pattern(context: &mut OpContext) -> Result {
    let lane_bytes = get_mask_lane_bytes(context, fields::RESULT)?;
    let lane_count = REGISTER_BYTES / lane_bytes;
    let (active_count, lane_stride) = match context.get_case(fields::PATTERN)? {
        PredicatePattern::All => (lane_count, 1),
        PredicatePattern::Allf => (0, 1),
        PredicatePattern::H => (lane_count / 2, 1),
        PredicatePattern::Q => (lane_count / 4, 1),
        PredicatePattern::M3 => (lane_count, 3),
        PredicatePattern::M4 => (lane_count, 4),
        PredicatePattern::Vl1 => (1, 1),
        PredicatePattern::Vl2 => (2, 1),
        PredicatePattern::Vl3 => (3, 1),
        PredicatePattern::Vl4 => (4, 1),
        PredicatePattern::Vl8 => (8, 1),
        PredicatePattern::Vl16 => (16, 1),
        PredicatePattern::Vl32 => (32, 1),
        PredicatePattern::Vl64 => (64, 1),
        PredicatePattern::Vl128 => (128, 1),
    };
    let result = context.get_mask(fields::RESULT)?;
    let mask = Mask::from_lanes(lane_bytes, |lane| lane < active_count && lane % lane_stride == 0);
    context.initial_frame.set(result, mask);
    Ok(())
}

/// The count is unsigned.
fn compile_countdown(context: &mut OpContext) -> Result {
    let lane_bytes = get_mask_lane_bytes(context, fields::MASK)?;
    let lane_count = (REGISTER_BYTES / lane_bytes) as u64;
    let count = context.get_scalar(fields::SCALAR)?;
    let mask = context.get_mask(fields::MASK)?;
    let remaining_count = context.get_scalar(fields::SCALAR_OUT)?;
    context.emit(move |machine| {
        let count = machine.get_bits(count);
        machine.set(mask, Mask::from_prefix(lane_bytes, count as usize));
        machine.set_bits(remaining_count, count.saturating_sub(lane_count));
        Ok(())
    })
}

fn compile_iteration_mask(context: &mut OpContext) -> Result {
    let lane_bytes = get_mask_lane_bytes(context, fields::MASK)?;
    let lane_count = (REGISTER_BYTES / lane_bytes) as u64;
    let iteration = context.get_scalar(fields::LOOP)?;
    let bound = context.get_scalar(fields::BOUND)?;
    context.emit_result(fields::MASK, move |operands, mask| {
        let count = operands.get_bits(bound).saturating_sub(operands.get_bits(iteration) * lane_count);
        *mask = Mask::from_prefix(lane_bytes, count as usize);
    })
}

/// `combine` takes a word of each operand.
fn compile_logic(context: &mut OpContext, combine: impl Fn(u64, u64, u64) -> u64 + Send + Sync + 'static) -> Result {
    let slots = [context.get_mask(fields::SRC0)?, context.get_mask(fields::SRC1)?, context.get_mask(fields::MASK)?];
    context.emit_result(fields::RESULT, move |operands, result| {
        let [lhs, rhs, mask] = slots.map(|slot| operands.get_ref(slot).0);
        *result = Mask(std::array::from_fn(|index| combine(lhs[index], rhs[index], mask[index])));
    })
}

fn compile_not(context: &mut OpContext) -> Result {
    let input = context.get_mask(fields::INPUT)?;
    let mask = context.get_mask(fields::MASK)?;
    context.emit_result(fields::RESULT, move |operands, result| {
        *result = operands.get_ref(input).zip_words(*operands.get_ref(mask), |input, mask| !input & mask);
    })
}

fn compile_pack(context: &mut OpContext) -> Result {
    let half = context.get_half_index()?;
    let input = context.get_mask(fields::INPUT)?;
    context.emit_result(fields::RESULT, move |operands, result| {
        let mut sources = [Mask::default(); 2];
        sources[half] = *operands.get_ref(input);
        *result = sources[0].pack_groups(sources[1], 1, 0);
    })
}

fn compile_unpack(context: &mut OpContext) -> Result {
    let half = context.get_half_index()?;
    let input = context.get_mask(fields::INPUT)?;
    context.emit_result(fields::RESULT, move |operands, result| *result = operands.get_ref(input).spread_half(1, half))
}

fn emit_interleave(context: &mut OpContext, name: FieldName, half: usize) -> Result {
    let lane_bytes = get_mask_lane_bytes(context, name)?;
    let lhs = context.get_mask(fields::LHS)?;
    let rhs = context.get_mask(fields::RHS)?;
    context.emit_result(name, move |operands, result| {
        *result = operands.get_ref(lhs).interleave_half(*operands.get_ref(rhs), lane_bytes, half);
    })
}

fn emit_deinterleave(context: &mut OpContext, name: FieldName, parity: usize) -> Result {
    let lane_bytes = get_mask_lane_bytes(context, name)?;
    let lhs = context.get_mask(fields::LHS)?;
    let rhs = context.get_mask(fields::RHS)?;
    context.emit_result(name, move |operands, result| {
        *result = operands.get_ref(lhs).pack_groups(*operands.get_ref(rhs), lane_bytes, parity);
    })
}
