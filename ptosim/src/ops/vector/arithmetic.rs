//! Lane-wise arithmetic. Inactive lanes become zero, except in the fused multiply-adds, which update a register.

use ptobc::schema::cases::VectorRounding;
use ptobc::schema::ops::*;
use ptobc::schema::{FieldName, fields};

use super::{Mask, REGISTER_BYTES, Register, broadcast_bits};
use crate::element::{BinaryKernel, BinaryOp, FmaKernel, UnaryKernel, UnaryOp, read_bits, sign_extend, write_bits};
use crate::program::{OpContext, OpEntry, Result};

pub const OPS: &[OpEntry] = &[
    (&[PTO_VABS], |context| compile_unary(context, UnaryOp::Abs)),
    (&[PTO_VNEG], |context| compile_unary(context, UnaryOp::Neg)),
    (&[PTO_VNOT], |context| compile_unary(context, UnaryOp::Not)),
    (&[PTO_VEXP], |context| compile_unary(context, UnaryOp::Exp)),
    (&[PTO_VLN], |context| compile_unary(context, UnaryOp::Log)),
    (&[PTO_VSQRT], |context| compile_unary(context, UnaryOp::Sqrt)),
    (&[PTO_VRELU], |context| compile_unary(context, UnaryOp::Relu)),
    (&[PTO_VTRC], compile_round),
    (&[PTO_VADD], |context| compile_binary(context, BinaryOp::Add)),
    (&[PTO_VSUB], |context| compile_binary(context, BinaryOp::Sub)),
    (&[PTO_VMUL], |context| compile_binary(context, BinaryOp::Mul)),
    (&[PTO_VDIV], compile_divide),
    (&[PTO_VMAX], |context| compile_binary(context, BinaryOp::Max)),
    (&[PTO_VMIN], |context| compile_binary(context, BinaryOp::Min)),
    (&[PTO_VPRELU], |context| compile_binary(context, BinaryOp::Prelu)),
    (&[PTO_VAND], |context| compile_binary(context, BinaryOp::And)),
    (&[PTO_VOR], |context| compile_binary(context, BinaryOp::Or)),
    (&[PTO_VXOR], |context| compile_binary(context, BinaryOp::Xor)),
    (&[PTO_VSHL], |context| compile_binary(context, BinaryOp::Shl)),
    (&[PTO_VSHR], |context| compile_binary(context, BinaryOp::Shr)),
    (&[PTO_VADDS], |context| compile_with_scalar(context, BinaryOp::Add)),
    (&[PTO_VMULS], |context| compile_with_scalar(context, BinaryOp::Mul)),
    (&[PTO_VMAXS], |context| compile_with_scalar(context, BinaryOp::Max)),
    (&[PTO_VMINS], |context| compile_with_scalar(context, BinaryOp::Min)),
    (&[PTO_VLRELU], |context| compile_with_scalar(context, BinaryOp::Prelu)),
    (&[PTO_VSHLS], |context| compile_with_scalar(context, BinaryOp::Shl)),
    (&[PTO_VSHRS], |context| compile_with_scalar(context, BinaryOp::Shr)),
    (&[PTO_VADDC, PTO_VADDCS], |context| compile_with_carry(context, false)),
    (&[PTO_VSUBC, PTO_VSUBCS], |context| compile_with_carry(context, true)),
    (&[PTO_VMULL], compile_wide_multiply),
    (&[PTO_VMULA], |context| compile_multiply_add(context, [fields::LHS, fields::RHS, fields::ACC])),
    (&[PTO_VMADD], |context| compile_multiply_add(context, [fields::ACC, fields::LHS, fields::RHS])),
    (&[PTO_VAXPY], compile_axpy),
];

/// The lane size of the carry ops and of `pto.vmull`.
const WORD_LANE_BYTES: usize = 4;

impl OpContext<'_, '_> {
    /// The kernel of `op` for the elements of the operand or result `name`.
    pub(super) fn resolve_lane_kernel(&self, op: BinaryOp, name: FieldName) -> Result<BinaryKernel> {
        let ty = self.get_element_type(name)?;
        self.require_some(BinaryKernel::resolve(op, ty), format_args!("with elements of {ty}"))
    }

    pub(super) fn resolve_unary_lane_kernel(&self, op: UnaryOp, name: FieldName) -> Result<UnaryKernel> {
        let ty = self.get_element_type(name)?;
        self.require_some(UnaryKernel::resolve(op, ty), format_args!("with elements of {ty}"))
    }
}

/// The value that a scalar operand of `op` is clamped to: a wide shift count must not be truncated to a lane.
pub(super) fn get_max_scalar_bits(op: BinaryOp, lane_bytes: usize) -> u64 {
    if matches!(op, BinaryOp::Shl | BinaryOp::Shr) { 8 * lane_bytes as u64 } else { u64::MAX }
}

fn compile_unary(context: &mut OpContext, op: UnaryOp) -> Result {
    let kernel = context.resolve_unary_lane_kernel(op, fields::INPUT)?;
    let input = context.get_register(fields::INPUT)?;
    context.emit_masked_result(move |operands, result| kernel.apply(operands.get_register(input), result))
}

fn compile_round(context: &mut OpContext) -> Result {
    let rounding: VectorRounding = context.get_case(fields::ROUND_MODE)?;
    compile_unary(context, UnaryOp::Round(rounding.into()))
}

fn compile_binary(context: &mut OpContext, op: BinaryOp) -> Result {
    let kernel = context.resolve_lane_kernel(op, fields::LHS)?;
    let lhs = context.get_register(fields::LHS)?;
    let rhs = context.get_register(fields::RHS)?;
    context.emit_masked_result(move |operands, result| {
        kernel.apply(operands.get_register(lhs), operands.get_register(rhs), result)
    })
}

/// The quotient is correctly rounded, which is within the error bound of every `precisionType`.
fn compile_divide(context: &mut OpContext) -> Result {
    context.mark_read(&[fields::PRECISION_TYPE]);
    compile_binary(context, BinaryOp::Div)
}

fn compile_with_scalar(context: &mut OpContext, op: BinaryOp) -> Result {
    let kernel = context.resolve_lane_kernel(op, fields::INPUT)?;
    let lane_bytes = context.get_lane_bytes(fields::INPUT)?;
    let input = context.get_register(fields::INPUT)?;
    let scalar = context.get_scalar(fields::SCALAR)?;
    let max_bits = get_max_scalar_bits(op, lane_bytes);
    context.emit_masked_result(move |operands, result| {
        let rhs = broadcast_bits(lane_bytes, operands.get_bits(scalar).min(max_bits));
        kernel.apply(operands.get_register(input), &rhs, result);
    })
}

/// A subtraction adds the complement of `rhs`, so its carry is set if it does not borrow.
fn compile_with_carry(context: &mut OpContext, is_subtraction: bool) -> Result {
    let lhs = context.get_register(fields::LHS)?;
    let rhs = context.get_register(fields::RHS)?;
    let carry_in = context.get_optional(fields::CARRY_IN, OpContext::get_mask)?;
    let mask = context.get_mask(fields::MASK)?;
    let result = context.get_register(fields::RESULT)?;
    let carry = context.get_mask(fields::CARRY)?;
    let inversion = if is_subtraction { u32::MAX.into() } else { 0 };
    context.emit(move |machine| {
        let (operands, result) = machine.core.frame.split_result(result);
        let mut carry_flags = [0; REGISTER_BYTES];
        result.fill(0);
        for lane in operands.get_ref(mask).iterate_active_lanes(WORD_LANE_BYTES) {
            let [lhs, rhs] = [lhs, rhs].map(|slot| read_bits(operands.get_register(slot), WORD_LANE_BYTES, lane));
            let carry_in =
                carry_in.map_or(is_subtraction, |slot| operands.get_ref(slot).is_active(WORD_LANE_BYTES, lane));
            let sum = lhs + (rhs ^ inversion) + u64::from(carry_in);
            write_bits(result, WORD_LANE_BYTES, lane, sum);
            carry_flags[lane] = (sum >> 32) as u8;
        }
        machine.set(carry, Mask::from_flags(WORD_LANE_BYTES, &carry_flags));
        Ok(())
    })
}

fn compile_wide_multiply(context: &mut OpContext) -> Result {
    let is_signed = context.get_element_type(fields::LHS)?.is_signed_integer();
    let factors = [context.get_register(fields::LHS)?, context.get_register(fields::RHS)?];
    let mask = context.get_mask(fields::MASK)?;
    let low = context.get_register(fields::LOW)?;
    let high = context.get_register(fields::HIGH)?;
    context.emit(move |machine| {
        let mut low_halves = [0; REGISTER_BYTES];
        let mut high_halves = [0; REGISTER_BYTES];
        for lane in machine.get(mask).iterate_active_lanes(WORD_LANE_BYTES) {
            let [lhs, rhs] = factors.map(|slot| {
                let bits = read_bits(machine.core.frame.get_register(slot), WORD_LANE_BYTES, lane);
                if is_signed { sign_extend(bits, 32) as u64 } else { bits }
            });
            let product = lhs.wrapping_mul(rhs);
            write_bits(&mut low_halves, WORD_LANE_BYTES, lane, product);
            write_bits(&mut high_halves, WORD_LANE_BYTES, lane, product >> 32);
        }
        machine.set(low, low_halves);
        machine.set(high, high_halves);
        Ok(())
    })
}

fn resolve_fma_kernel(context: &OpContext) -> Result<FmaKernel> {
    let ty = context.get_element_type(fields::RESULT)?;
    context.require_some(FmaKernel::resolve(ty), format_args!("with elements of {ty}"))
}

/// `names` are the two factors and the addend. Inactive lanes keep `acc`.
fn compile_multiply_add(context: &mut OpContext, names: [FieldName; 3]) -> Result {
    let kernel = resolve_fma_kernel(context)?;
    let lane_bytes = context.get_lane_bytes(fields::RESULT)?;
    let lhs = context.get_register(names[0])?;
    let rhs = context.get_register(names[1])?;
    let addend = context.get_register(names[2])?;
    let accumulator = context.get_register(fields::ACC)?;
    let mask = context.get_mask(fields::MASK)?;
    context.emit_result(fields::RESULT, move |operands, result: &mut Register| {
        kernel.apply(operands.get_register(lhs), operands.get_register(rhs), operands.get_register(addend), result);
        operands.get_ref(mask).merge_inactive_lanes(lane_bytes, result, operands.get_register(accumulator));
    })
}

/// Inactive lanes keep `src1`.
fn compile_axpy(context: &mut OpContext) -> Result {
    let kernel = resolve_fma_kernel(context)?;
    let lane_bytes = context.get_lane_bytes(fields::RESULT)?;
    let factor = context.get_register(fields::SRC0)?;
    let addend = context.get_register(fields::SRC1)?;
    let alpha = context.get_scalar(fields::ALPHA)?;
    let mask = context.get_mask(fields::MASK)?;
    context.emit_result(fields::RESULT, move |operands, result: &mut Register| {
        let alpha = broadcast_bits(lane_bytes, operands.get_bits(alpha));
        kernel.apply(&alpha, operands.get_register(factor), operands.get_register(addend), result);
        operands.get_ref(mask).merge_inactive_lanes(lane_bytes, result, operands.get_register(addend));
    })
}
