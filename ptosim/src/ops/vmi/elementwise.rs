//! Arithmetic, logic, comparison and selection, lane by lane.

use ptobc::schema::cases::VectorCmp;
use ptobc::schema::ops::*;
use ptobc::schema::{CaseEnum, FieldName, TypeKind, fields};

use super::register::{
    Register, copy_lane, emit_lanes, emit_masked_lanes, get_active_lanes, get_lane_type, get_scalar_bits,
};
use crate::element::{BinaryKernel, BinaryOp, CompareKernel, Comparison, ElementType, UnaryKernel, UnaryOp, fill};
use crate::program::{OpContext, OpEntry, Result};

pub const OPS: &[OpEntry] = &[
    (&[PTO_VMI_VABS], |context| compile_unary(context, UnaryOp::Abs)),
    (&[PTO_VMI_VNEG], |context| compile_unary(context, UnaryOp::Neg)),
    (&[PTO_VMI_VRELU], |context| compile_unary(context, UnaryOp::Relu)),
    (&[PTO_VMI_VEXP], |context| compile_unary(context, UnaryOp::Exp)),
    (&[PTO_VMI_VLN], |context| compile_unary(context, UnaryOp::Log)),
    (&[PTO_VMI_VSQRT], |context| compile_unary(context, UnaryOp::Sqrt)),
    (&[PTO_VMI_VNOT, PTO_VMI_NOT, PTO_VMI_MASK_NOT], compile_not),
    (&[PTO_VMI_VADD, PTO_VMI_VADDS], |context| compile_binary(context, BinaryOp::Add)),
    (&[PTO_VMI_VSUB], |context| compile_binary(context, BinaryOp::Sub)),
    (&[PTO_VMI_VMUL, PTO_VMI_VMULS], |context| compile_binary(context, BinaryOp::Mul)),
    (&[PTO_VMI_VMIN, PTO_VMI_VMINS], |context| compile_binary(context, BinaryOp::Min)),
    (&[PTO_VMI_VMAX, PTO_VMI_VMAXS], |context| compile_binary(context, BinaryOp::Max)),
    (&[PTO_VMI_VSHL, PTO_VMI_VSHLS], |context| compile_binary(context, BinaryOp::Shl)),
    (&[PTO_VMI_VSHR, PTO_VMI_VSHRS], |context| compile_binary(context, BinaryOp::Shr)),
    (&[PTO_VMI_VAND, PTO_VMI_ANDI, PTO_VMI_MASK_AND], |context| compile_binary(context, BinaryOp::And)),
    (&[PTO_VMI_VOR, PTO_VMI_ORI, PTO_VMI_MASK_OR], |context| compile_binary(context, BinaryOp::Or)),
    (&[PTO_VMI_VXOR, PTO_VMI_XORI, PTO_VMI_MASK_XOR], |context| compile_binary(context, BinaryOp::Xor)),
    (&[PTO_VMI_VDIV], compile_divide),
    (&[PTO_VMI_VCMP, PTO_VMI_VCMPS], |context| compile_compare(context, fields::CMP)),
    (&[PTO_VMI_CMPF, PTO_VMI_CMPI], |context| compile_compare(context, fields::PREDICATE)),
    (&[PTO_VMI_VSEL, PTO_VMI_SELECT], compile_select),
];

pub fn resolve_binary(context: &OpContext, op: BinaryOp, ty: ElementType) -> Result<BinaryKernel> {
    context.require_some(BinaryKernel::resolve(op, ty), format_args!("on {ty}"))
}

fn compile_unary(context: &mut OpContext, op: UnaryOp) -> Result {
    let ty = get_lane_type(context, fields::SOURCE)?;
    let kernel = context.require_some(UnaryKernel::resolve(op, ty), format_args!("on {ty}"))?;
    emit_masked_lanes(context, [fields::SOURCE], fields::RESULT, move |[source], result| kernel.apply(source, result))
}

fn compile_not(context: &mut OpContext) -> Result {
    if context.get_type(fields::SOURCE)?.kind() != TypeKind::VmiMask {
        return compile_unary(context, UnaryOp::Not);
    }
    let kernel = resolve_binary(context, BinaryOp::Xor, ElementType::U8)?;
    emit_masked_lanes(context, [fields::SOURCE], fields::RESULT, move |[source], result| {
        kernel.apply_scalar(source, 1, result);
    })
}

fn compile_binary(context: &mut OpContext, op: BinaryOp) -> Result {
    let kernel = resolve_binary(context, op, get_lane_type(context, fields::RESULT)?)?;
    if context.find_value(fields::SCALAR).is_none() {
        return emit_binary(context, kernel);
    }
    // A shift count has 16 bits, which a lane may not have.
    let max_bits = if matches!(op, BinaryOp::Shl | BinaryOp::Shr) { u64::from(u64::BITS) } else { u64::MAX };
    emit_masked_lanes(context, [fields::SOURCE, fields::SCALAR], fields::RESULT, move |[source, scalar], result| {
        kernel.apply_scalar(source, get_scalar_bits(scalar).min(max_bits), result);
    })
}

fn emit_binary(context: &mut OpContext, kernel: BinaryKernel) -> Result {
    emit_masked_lanes(context, [fields::LHS, fields::RHS], fields::RESULT, move |[lhs, rhs], result| {
        kernel.apply(lhs, rhs, result);
    })
}

/// A correctly rounded quotient is within every precision. Signless integers divide as signed, like the micro-op.
fn compile_divide(context: &mut OpContext) -> Result {
    context.mark_read(&[fields::PRECISION_TYPE]);
    let kernel = resolve_binary(context, BinaryOp::Div, context.get_element_type(fields::RESULT)?)?;
    emit_binary(context, kernel)
}

/// The comparisons of which one must hold, and the type that they compare in.
fn parse_predicate(name: &[u8], ty: ElementType) -> Option<(Vec<Comparison>, ElementType)> {
    if let Some(mode) = VectorCmp::from_name(name) {
        return Some((vec![mode.into()], ty));
    }
    // The other predicates prefix a mode with `o` for ordered, `s` for signed, or `u` for unsigned.
    let (&prefix, mode) = name.split_first()?;
    match (prefix, VectorCmp::from_name(mode)?.into()) {
        (b'o', Comparison::Ne) if ty.is_float() => Some((vec![Comparison::Lt, Comparison::Gt], ty)),
        (b'o', comparison) if ty.is_float() => Some((vec![comparison], ty)),
        (b's' | b'u', comparison) if ty.is_integer() => {
            Some((vec![comparison], ElementType::from_integer_format(ty.get_byte_size(), prefix == b's')?))
        }
        _ => None,
    }
}

fn compile_compare(context: &mut OpContext, predicate_field: FieldName) -> Result {
    context.mark_read(&[predicate_field]);
    let name = context.op.string(predicate_field).unwrap_or_default();
    let predicate = parse_predicate(name, get_lane_type(context, fields::LHS)?);
    let (comparisons, ty) = context.require_some(predicate, format_args!("with `{}`", name.escape_ascii()))?;
    let kernels = comparisons.iter().map(|&comparison| CompareKernel::resolve(comparison, ty));
    let kernels = context.require_some(kernels.collect::<Option<Vec<_>>>(), format_args!("on {ty}"))?;
    emit_masked_lanes(context, [fields::LHS, fields::RHS], fields::RESULT, move |[lhs, rhs], result| {
        let mut broadcast;
        let rhs = if rhs.len() < lhs.len() {
            broadcast = vec![0; lhs.len()];
            fill(&mut broadcast, rhs.len(), get_scalar_bits(rhs));
            &broadcast
        } else {
            rhs
        };
        kernels[0].apply(lhs, rhs, result);
        for kernel in &kernels[1..] {
            let mut alternative = vec![0; result.len()];
            kernel.apply(lhs, rhs, &mut alternative);
            get_active_lanes(&alternative).for_each(|lane| result[lane] = 1);
        }
    })
}

fn compile_select(context: &mut OpContext) -> Result {
    let result = Register::from_field(context, fields::RESULT)?;
    let operands = [fields::MASK, fields::TRUE_VALUE, fields::FALSE_VALUE];
    emit_lanes(context, operands, result, move |[mask, true_value, false_value], lanes| {
        lanes.copy_from_slice(false_value);
        get_active_lanes(mask).for_each(|lane| copy_lane(true_value, lane, lanes, lane, result.lane_bytes));
    })
}
