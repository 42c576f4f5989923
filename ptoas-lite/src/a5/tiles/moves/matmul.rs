//! Expansions of the matmul and GEMV ops.

use ptobc::ir::{DYNAMIC, Module, ValueId};
use ptobc::schema::cases::{AccPhase, MadUnitFlagMode, Tf32Mode};
use ptobc::schema::ops::*;
use ptobc::schema::{AnyCase, FieldName, OpKind, fields};

use super::fractal_strides::get_full_stride;
use crate::a5::tiles::{ExpansionContext, Result, Tile};
use crate::analysis::scalar;

pub const MATMUL_OPS: &[OpKind] =
    &[PTO_TMATMUL, PTO_TMATMUL_ACC, PTO_TMATMUL_BIAS, PTO_TMATMUL_MX, PTO_TMATMUL_MX_ACC, PTO_TMATMUL_MX_BIAS];
pub const GEMV_OPS: &[OpKind] =
    &[PTO_TGEMV, PTO_TGEMV_ACC, PTO_TGEMV_BIAS, PTO_TGEMV_MX, PTO_TGEMV_MX_ACC, PTO_TGEMV_MX_BIAS];

const IN_PLACE_REQUIREMENT: &str = "when `acc_in` and `dst` have one address, since the hardware accumulates in place";

/// The maximum depth of nested selects that [`may_be_equal`] traverses.
const MAX_SELECT_DEPTH: u32 = 8;

pub fn expand_matmul(context: &mut ExpansionContext) -> Result {
    let lhs = context.get_tile(fields::LHS)?;
    let rhs = context.get_tile(fields::RHS)?;
    let result = context.get_tile(fields::DST)?;
    let accumulator = context.find_tile(fields::ACC_IN)?;
    let bias = context.find_tile(fields::BIAS)?;
    // The hardware derives the address of an operand's scales from that of the operand.
    let is_scaled = context.find_operand(fields::LHS_SCALE).is_some();
    context.mark_used(&[fields::RHS_SCALE]);
    let kinds = match (accumulator, bias) {
        (Some(_), _) => [PTO_MAD_ACC, PTO_MAD_MX_ACC],
        (_, Some(_)) => [PTO_MAD_BIAS, PTO_MAD_MX_BIAS],
        _ => [PTO_MAD, PTO_MAD_MX],
    };
    let is_gemv = GEMV_OPS.contains(&context.get_op().kind());
    // The hardware's GEMV mode reads one contiguous row, but a move from `mat` writes fractals.
    let reads_contiguous_row = is_gemv && context.find_producer_stride(&lhs).is_none();
    let flags: &[FieldName] = if reads_contiguous_row { &[] } else { &[fields::DISABLE_GEMV] };
    let attributes = collect_mode_attributes(context);
    let m = if is_gemv { context.create_index(1) } else { lhs.valid[0] };
    let k = lhs.valid[1];
    let n = rhs.valid[1];
    let mut sizes = vec![lhs.valid[0], n];
    if let Some(accumulator) = accumulator {
        context.require_supported(
            may_be_equal(context.module, accumulator.address, result.address, MAX_SELECT_DEPTH),
            IN_PLACE_REQUIREMENT,
        )?;
        context.require_equal(accumulator.address, result.address, IN_PLACE_REQUIREMENT)?;
        sizes.push(k);
    }
    context.emit_unless_empty(&sizes, |context| {
        context.require_in_range(k, 1..=lhs.extent[1], "when K, the valid columns of `lhs`, is positive")?;
        context.require_shape_within([k, n], &rhs, fields::RHS)?;
        context.require_shape_within([m, n], &result, fields::DST)?;
        if !reads_contiguous_row {
            context.require_matmul_stride(&lhs, fields::LHS, [m, k], true)?;
        }
        context.require_matmul_stride(&rhs, fields::RHS, [k, n], true)?;
        context.require_matmul_stride(&result, fields::DST, [m, n], accumulator.is_some())?;
        require_declared_stride(context, &result, [m, n])?;
        let mut operands = vec![(fields::M, m), (fields::N, n), (fields::K, k)];
        let tiles = [(fields::LHS, lhs), (fields::RHS, rhs), (fields::DST, result)]
            .into_iter()
            .chain(bias.map(|bias| (fields::BIAS, bias)));
        operands.extend(tiles.map(|(name, tile)| (name, tile.create_pointer(context))));
        context.create_from_fields(kinds[usize::from(is_scaled)], &operands, &attributes, flags);
        Ok(())
    })?;
    context.record_producer(&result, m);
    Ok(())
}

fn collect_mode_attributes(context: &ExpansionContext) -> Vec<(FieldName, AnyCase)> {
    let mut attributes = Vec::new();
    if let Some(mode) = context.get_case::<Tf32Mode>(fields::TF32_MODE) {
        attributes.push((fields::TF32_MODE, mode.into()));
    }
    match context.get_case(fields::ACC_PHASE) {
        Some(AccPhase::Partial) => attributes.push((fields::UNIT_FLAG_MODE, MadUnitFlagMode::CheckOnly.into())),
        Some(AccPhase::Final) => attributes.push((fields::UNIT_FLAG_MODE, MadUnitFlagMode::CheckAndSet.into())),
        _ => {}
    }
    attributes
}

/// As in pto-isa, a result with static valid rows that is not compact must be written with the stride of its shape.
fn require_declared_stride(context: &mut ExpansionContext, result: &Tile, size: [ValueId; 2]) -> Result {
    if result.is_compact() || result.ty.valid[0] == DYNAMIC || context.get_constant(size[0]).is_none() {
        return Ok(());
    }
    let declared_stride = context.create_index(get_full_stride(result));
    context.require_fractal_stride(result, fields::DST, size, declared_stride)
}

/// False only if both addresses select among constants, and have none in common.
fn may_be_equal(module: &Module, lhs: ValueId, rhs: ValueId, depth: u32) -> bool {
    for (address, other) in [(lhs, rhs), (rhs, lhs)] {
        if let Some(select) = module.defining_op(address).filter(|op| op.kind() == ARITH_SELECT && depth > 0) {
            return select.operands()[1..].iter().any(|&candidate| may_be_equal(module, candidate, other, depth - 1));
        }
    }
    scalar::get_constant(module, lhs).zip(scalar::get_constant(module, rhs)).is_none_or(|(lhs, rhs)| lhs == rhs)
}
