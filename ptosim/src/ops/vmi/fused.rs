//! Ops that combine two operations, or have two results.

use ptobc::schema::fields;
use ptobc::schema::ops::*;

use super::convert::resolve_widening;
use super::elementwise::resolve_binary;
use super::register::{emit_masked_lanes, get_scalar_bits};
use crate::element::{BinaryOp, ElementType, FmaKernel, fill, read_bits, sign_extend, write_bits};
use crate::program::{OpContext, OpEntry, Result};

pub const OPS: &[OpEntry] = &[
    (&[PTO_VMI_VAXPY, PTO_VMI_VMULA], compile_multiply_add),
    (&[PTO_VMI_VLRELU, PTO_VMI_VPRELU], compile_leaky_relu),
    (&[PTO_VMI_VEXPDIF], compile_exp_difference),
    (&[PTO_VMI_VMULL], compile_wide_multiply),
    (&[PTO_VMI_VADDC, PTO_VMI_VADDCS], |context| compile_carry(context, false)),
    (&[PTO_VMI_VSUBC, PTO_VMI_VSUBCS], |context| compile_carry(context, true)),
];

/// The size of the lanes of `vmull` and the carry ops.
const WORD_BYTES: usize = 4;

fn compile_multiply_add(context: &mut OpContext) -> Result {
    let ty = context.get_element_type(fields::RESULT)?;
    let kernel = context.require_some(FmaKernel::resolve(ty), format_args!("on {ty}"))?;
    if context.op.kind() == PTO_VMI_VMULA {
        let operands = [fields::LHS, fields::RHS, fields::ACC];
        return emit_masked_lanes(context, operands, fields::RESULT, move |[lhs, rhs, addend], result| {
            kernel.apply(lhs, rhs, addend, result);
        });
    }
    let operands = [fields::X, fields::ALPHA, fields::ACC];
    emit_masked_lanes(context, operands, fields::RESULT, move |[source, alpha, addend], result| {
        let mut factors = vec![0; source.len()];
        fill(&mut factors, alpha.len(), get_scalar_bits(alpha));
        kernel.apply(source, &factors, addend, result);
    })
}

fn compile_leaky_relu(context: &mut OpContext) -> Result {
    let kernel = resolve_binary(context, BinaryOp::Prelu, context.get_element_type(fields::RESULT)?)?;
    if context.op.kind() == PTO_VMI_VPRELU {
        return emit_masked_lanes(
            context,
            [fields::X, fields::ALPHA],
            fields::RESULT,
            move |[source, slopes], result| {
                kernel.apply(source, slopes, result);
            },
        );
    }
    emit_masked_lanes(context, [fields::X, fields::SLOPE], fields::RESULT, move |[source, slope], result| {
        kernel.apply_scalar(source, get_scalar_bits(slope), result);
    })
}

fn compile_exp_difference(context: &mut OpContext) -> Result {
    let result_type = context.get_element_type(fields::RESULT)?;
    let kernel = resolve_binary(context, BinaryOp::ExpDif, result_type)?;
    let widening = resolve_widening(context, context.get_element_type(fields::X)?, result_type)?;
    emit_masked_lanes(context, [fields::X, fields::MAXIMUM], fields::RESULT, move |[source, maximum], result| {
        if source.len() == result.len() {
            return kernel.apply(source, maximum, result);
        }
        let mut wide_maximum = vec![0; result.len()];
        widening.apply(maximum, &mut wide_maximum);
        widening.apply(source, result);
        kernel.apply_in_place(result, &wide_maximum);
    })
}

/// Here a signless integer is signed.
fn compile_wide_multiply(context: &mut OpContext) -> Result {
    let is_signed = context.get_element_type(fields::LHS)? == ElementType::I32;
    let extend = move |bits| if is_signed { sign_extend(bits, u32::BITS) as u64 } else { bits };
    for (name, shift) in [(fields::LOW, 0), (fields::HIGH, u32::BITS)] {
        emit_masked_lanes(context, [fields::LHS, fields::RHS], name, move |operands, result| {
            for lane in 0..result.len() / WORD_BYTES {
                let [lhs, rhs] = operands.map(|operand| extend(read_bits(operand, WORD_BYTES, lane)));
                write_bits(result, WORD_BYTES, lane, lhs.wrapping_mul(rhs) >> shift);
            }
        })?;
    }
    Ok(())
}

/// A subtraction adds the complement of `rhs`, so its carry is 1 where it does not borrow.
fn compile_carry(context: &mut OpContext, is_subtraction: bool) -> Result {
    let has_carry_in = context.find_value(fields::CARRY_IN).is_some();
    let carry_field = if has_carry_in { fields::CARRY_IN } else { fields::MASK };
    let complement = if is_subtraction { u64::from(u32::MAX) } else { 0 };
    for (name, lane_bytes, shift) in [(fields::RESULT, WORD_BYTES, 0), (fields::CARRY, 1, u32::BITS)] {
        emit_masked_lanes(
            context,
            [fields::LHS, fields::RHS, carry_field],
            name,
            move |[lhs, rhs, carries], result| {
                for (lane, &carry) in carries.iter().enumerate() {
                    let carry = if has_carry_in { u64::from(carry) } else { u64::from(is_subtraction) };
                    let sum =
                        read_bits(lhs, WORD_BYTES, lane) + (read_bits(rhs, WORD_BYTES, lane) ^ complement) + carry;
                    write_bits(result, lane_bytes, lane, sum >> shift);
                }
            },
        )?;
    }
    Ok(())
}
