//! Filling, comparing and rearranging the lanes of registers.

use ptobc::schema::cases::{IndexOrder, LanePosition, RegisterHalf, VectorCmp};
use ptobc::schema::ops::*;
use ptobc::schema::{FieldName, TypeKind, fields};

use super::{HALF_REGISTER_BYTES, Mask, REGISTER_BYTES, Register, broadcast_bits};
use crate::element::{
    BinaryOp, CompareKernel, Comparison, Conversion, ElementType, Rounding, extract_units, fill, from_f64,
    interleave_units, read_bits, write_bits,
};
use crate::program::{OpContext, OpEntry, Result};

pub const OPS: &[OpEntry] = &[
    (&[PTO_VBR], compile_broadcast),
    (&[PTO_VDUP], compile_duplicate),
    (&[PTO_VCI], compile_sequence),
    (&[PTO_VCMP], compile_compare),
    (&[PTO_VCMPS], compile_compare_scalar),
    (&[PTO_VSEL], compile_select),
    (&[PTO_VSELR], compile_permute),
    (&[PTO_VSELRV2], |context| context.reject("the manuals do not define its result")),
    (&[PTO_VSQZ], compile_squeeze),
    (&[PTO_VUSQZ], compile_prefix_count),
    (&[PTO_VINTLV], |context| context.emit_both_halves(emit_interleave)),
    (&[PTO_VDINTLV], |context| context.emit_both_halves(emit_deinterleave)),
    (&[PTO_VINTLVV2], |context| emit_interleave(context, fields::RESULT, context.get_half_index()?)),
    (&[PTO_VDINTLVV2], |context| emit_deinterleave(context, fields::RESULT, context.get_half_index()?)),
    (&[PTO_VPACK], compile_pack),
    (&[PTO_VSUNPACK], |context| compile_unpack(context, true)),
    (&[PTO_VZUNPACK], |context| compile_unpack(context, false)),
];

impl OpContext<'_, '_> {
    /// 0 if `part` is the lower half, and 1 if it is the higher one.
    pub(super) fn get_half_index(&self) -> Result<usize> {
        Ok(usize::from(self.get_case::<RegisterHalf>(fields::PART)? == RegisterHalf::Higher))
    }

    /// Calls `emit_half` with the results `low` and `high`, and their indices.
    pub(super) fn emit_both_halves(&mut self, emit_half: fn(&mut OpContext, FieldName, usize) -> Result) -> Result {
        emit_half(self, fields::LOW, 0)?;
        emit_half(self, fields::HIGH, 1)
    }

    pub(super) fn resolve_lane_comparison(&self, comparison: Comparison, name: FieldName) -> Result<LaneComparison> {
        let ty = self.get_element_type(name)?;
        let kernel =
            self.require_some(CompareKernel::resolve(comparison, ty), format_args!("with elements of {ty}"))?;
        Ok(LaneComparison { kernel, lane_bytes: ty.get_byte_size() })
    }
}

#[derive(Clone, Copy)]
pub(super) struct LaneComparison {
    kernel: CompareKernel,
    lane_bytes: usize,
}

impl LaneComparison {
    /// One byte, 0 or 1, for each lane, followed by zeros.
    #[inline]
    pub fn compute_flags(&self, lhs: &Register, rhs: &Register) -> Register {
        let mut flags = [0; REGISTER_BYTES];
        self.kernel.apply(lhs, rhs, &mut flags);
        flags
    }

    #[inline]
    pub fn compare_bits(&self, lhs_bits: u64, rhs_bits: u64) -> bool {
        self.kernel.apply_bits(lhs_bits, rhs_bits)
    }

    fn compute_mask(&self, lhs: &Register, rhs: &Register, mask: Mask) -> Mask {
        Mask::from_flags(self.lane_bytes, &self.compute_flags(lhs, rhs)).zip_words(mask, |bits, mask| bits & mask)
    }
}

fn compile_broadcast(context: &mut OpContext) -> Result {
    let lane_bytes = context.get_lane_bytes(fields::RESULT)?;
    let value = context.get_scalar(fields::VALUE)?;
    context.emit_result(fields::RESULT, move |operands, result: &mut Register| {
        fill(result, lane_bytes, operands.get_bits(value));
    })
}

fn compile_duplicate(context: &mut OpContext) -> Result {
    let lane_bytes = context.get_lane_bytes(fields::RESULT)?;
    if context.get_type(fields::INPUT)?.kind() != TypeKind::VReg {
        let input = context.get_scalar(fields::INPUT)?;
        return context.emit_masked_result(move |operands, result| fill(result, lane_bytes, operands.get_bits(input)));
    }
    let is_highest = context.find_case(fields::POSITION)? == Some(LanePosition::Highest);
    let lane = if is_highest { REGISTER_BYTES / lane_bytes - 1 } else { 0 };
    let input = context.get_register(fields::INPUT)?;
    context.emit_masked_result(move |operands, result| {
        fill(result, lane_bytes, read_bits(operands.get_register(input), lane_bytes, lane));
    })
}

/// A descending sequence ends with `index`.
fn compile_sequence(context: &mut OpContext) -> Result {
    let ty = context.get_element_type(fields::RESULT)?;
    let lane_bytes = ty.get_byte_size();
    let lane_count = REGISTER_BYTES / lane_bytes;
    let is_descending = context.find_case(fields::ORDER)? == Some(IndexOrder::Desc);
    let mut increments = [0; REGISTER_BYTES];
    for lane in 0..lane_count {
        let increment = if is_descending { lane_count - 1 - lane } else { lane };
        let bits = if ty.is_float() { from_f64(ty, increment as f64) } else { increment as u64 };
        write_bits(&mut increments, lane_bytes, lane, bits);
    }
    let kernel = context.resolve_lane_kernel(BinaryOp::Add, fields::RESULT)?;
    let base = context.get_scalar(fields::INDEX)?;
    context.emit_result(fields::RESULT, move |operands, result: &mut Register| {
        kernel.apply(&broadcast_bits(lane_bytes, operands.get_bits(base)), &increments, result);
    })
}

fn resolve_compare_mode(context: &OpContext, name: FieldName) -> Result<LaneComparison> {
    let comparison = context.get_case::<VectorCmp>(fields::CMP_MODE)?.into();
    context.resolve_lane_comparison(comparison, name)
}

fn compile_compare(context: &mut OpContext) -> Result {
    let comparison = resolve_compare_mode(context, fields::SRC0)?;
    let lhs = context.get_register(fields::SRC0)?;
    let rhs = context.get_register(fields::SRC1)?;
    let mask = context.get_mask(fields::MASK)?;
    context.emit_result(fields::RESULT, move |operands, result| {
        *result =
            comparison.compute_mask(operands.get_register(lhs), operands.get_register(rhs), *operands.get_ref(mask));
    })
}

fn compile_compare_scalar(context: &mut OpContext) -> Result {
    let comparison = resolve_compare_mode(context, fields::SRC)?;
    let lhs = context.get_register(fields::SRC)?;
    let scalar = context.get_scalar(fields::SCALAR)?;
    let mask = context.get_mask(fields::MASK)?;
    context.emit_result(fields::RESULT, move |operands, result| {
        let rhs = broadcast_bits(comparison.lane_bytes, operands.get_bits(scalar));
        *result = comparison.compute_mask(operands.get_register(lhs), &rhs, *operands.get_ref(mask));
    })
}

fn compile_select(context: &mut OpContext) -> Result {
    let lane_bytes = context.get_lane_bytes(fields::RESULT)?;
    let active_values = context.get_register(fields::SRC0)?;
    let inactive_values = context.get_register(fields::SRC1)?;
    let mask = context.get_mask(fields::MASK)?;
    context.emit_result(fields::RESULT, move |operands, result| {
        *result = *operands.get_register(active_values);
        operands.get_ref(mask).merge_inactive_lanes(lane_bytes, result, operands.get_register(inactive_values));
    })
}

/// An index is taken modulo the lane count.
fn compile_permute(context: &mut OpContext) -> Result {
    let lane_bytes = context.get_lane_bytes(fields::RESULT)?;
    let lane_count = REGISTER_BYTES / lane_bytes;
    let table = context.get_register(fields::SRC0)?;
    let indices = context.get_register(fields::SRC1)?;
    context.emit_result(fields::RESULT, move |operands, result: &mut Register| {
        let table = operands.get_register(table);
        let indices = operands.get_register(indices);
        for lane in 0..lane_count {
            let index = read_bits(indices, lane_bytes, lane) as usize & (lane_count - 1);
            write_bits(result, lane_bytes, lane, read_bits(table, lane_bytes, index));
        }
    })
}

fn compile_squeeze(context: &mut OpContext) -> Result {
    let lane_bytes = context.get_lane_bytes(fields::RESULT)?;
    let input = context.get_register(fields::INPUT)?;
    let mask = context.get_mask(fields::MASK)?;
    let result = context.get_register(fields::RESULT)?;
    context.emit(move |machine| {
        let (operands, result) = machine.core.frame.split_result(result);
        let mask = operands.get_ref(mask);
        result.fill(0);
        for (index, lane) in mask.iterate_active_lanes(lane_bytes).enumerate() {
            write_bits(result, lane_bytes, index, read_bits(operands.get_register(input), lane_bytes, lane));
        }
        machine.core.vector.squeezed_byte_count = mask.count_active_lanes(lane_bytes) * lane_bytes;
        Ok(())
    })
}

/// `src` only gives the type.
fn compile_prefix_count(context: &mut OpContext) -> Result {
    let lane_bytes = context.get_lane_bytes(fields::SRC)?;
    let mask = context.get_mask(fields::MASK)?;
    context.emit_result(fields::RESULT, move |operands, result: &mut Register| {
        let mut active_count = 0;
        for lane in 0..REGISTER_BYTES / lane_bytes {
            write_bits(result, lane_bytes, lane, active_count);
            active_count += u64::from(operands.get_ref(mask).is_active(lane_bytes, lane));
        }
    })
}

fn emit_interleave(context: &mut OpContext, name: FieldName, half: usize) -> Result {
    let lane_bytes = context.get_lane_bytes(name)?;
    let sources = [context.get_register(fields::LHS)?, context.get_register(fields::RHS)?];
    context.emit_result(name, move |operands, result: &mut Register| {
        let [even, odd] = sources.map(|slot| &operands.get_register(slot)[half * HALF_REGISTER_BYTES..]);
        interleave_units(even, odd, lane_bytes, result);
    })
}

fn emit_deinterleave(context: &mut OpContext, name: FieldName, parity: usize) -> Result {
    let lane_bytes = context.get_lane_bytes(name)?;
    let sources = [context.get_register(fields::LHS)?, context.get_register(fields::RHS)?];
    context.emit_result(name, move |operands, result: &mut Register| {
        for (source, half) in sources.into_iter().zip(result.chunks_exact_mut(HALF_REGISTER_BYTES)) {
            extract_units(operands.get_register(source), lane_bytes, 2, parity, half);
        }
    })
}

fn compile_pack(context: &mut OpContext) -> Result {
    let lane_bytes = context.get_lane_bytes(fields::RESULT)?;
    let first_byte = context.get_half_index()? * HALF_REGISTER_BYTES;
    let source = context.get_register(fields::SRC)?;
    context.emit_result(fields::RESULT, move |operands, result: &mut Register| {
        result.fill(0);
        extract_units(operands.get_register(source), lane_bytes, 2, 0, &mut result[first_byte..]);
    })
}

fn compile_unpack(context: &mut OpContext, is_signed: bool) -> Result {
    let lane_bytes = context.get_lane_bytes(fields::SRC)?;
    let narrow = ElementType::from_integer_format(lane_bytes, is_signed);
    let wide = ElementType::from_integer_format(2 * lane_bytes, is_signed);
    let extension =
        narrow.zip(wide).and_then(|(narrow, wide)| Conversion::resolve(narrow, wide, Rounding::Truncate, false));
    let extension = context.require_some(extension, format_args!("with lanes of {lane_bytes} bytes"))?;
    let source = context.get_register(fields::SRC)?;
    let part = context.get_scalar(fields::PART)?;
    let result = context.get_register(fields::RESULT)?;
    context.emit(move |machine| {
        let half = machine.get_int(part);
        if !matches!(half, 0 | 1) {
            return machine.fail(format_args!("`part` is {half}, but must be 0 or 1"));
        }
        let (operands, result) = machine.core.frame.split_result(result);
        extension.apply(&operands.get_register(source)[half as usize * HALF_REGISTER_BYTES..], result);
        Ok(())
    })
}
