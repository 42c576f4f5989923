//! The vector instructions of A2/A3, which work from the vector buffer to itself.
//!
//! An instruction repeats over groups of eight blocks. The mask register selects the elements of each repetition, or
//! in count mode gives the total element count. Inactive elements are neither read nor written.

use std::ops::Range;

use ptobc::schema::ops::*;
use ptobc::schema::{FieldName, fields};
use ptobc::target::control_words::ctrl;

use super::{BLOCK_BYTES, BLOCK_COUNT, Mask, REGISTER_BYTES, Register, broadcast_bits};
use crate::element::{BinaryOp, UnaryOp, read_bits, write_bits};
use crate::machine::{Machine, Step};
use crate::memory::{Address, Region};
use crate::program::{OpContext, OpEntry, Pointer, Result, Scalar};

pub const OPS: &[OpEntry] = &[
    (&[PTO_UB_VADD], |context| compile_binary(context, BinaryOp::Add)),
    (&[PTO_UB_VADDRELU], |context| compile_binary(context, BinaryOp::AddRelu)),
    (&[PTO_UB_VSUB], |context| compile_binary(context, BinaryOp::Sub)),
    (&[PTO_UB_VMUL], |context| compile_binary(context, BinaryOp::Mul)),
    (&[PTO_UB_VDIV], |context| compile_binary(context, BinaryOp::Div)),
    (&[PTO_UB_VMAX], |context| compile_binary(context, BinaryOp::Max)),
    (&[PTO_UB_VMIN], |context| compile_binary(context, BinaryOp::Min)),
    (&[PTO_UB_VAND], |context| compile_binary(context, BinaryOp::And)),
    (&[PTO_UB_VOR], |context| compile_binary(context, BinaryOp::Or)),
    (&[PTO_UB_VABS], |context| compile_unary(context, UnaryOp::Abs)),
    (&[PTO_UB_VNOT], |context| compile_unary(context, UnaryOp::Not)),
    (&[PTO_UB_VRELU], |context| compile_unary(context, UnaryOp::Relu)),
    (&[PTO_UB_VEXP], |context| compile_unary(context, UnaryOp::Exp)),
    (&[PTO_UB_VLN], |context| compile_unary(context, UnaryOp::Log)),
    (&[PTO_UB_VSQRT], |context| compile_unary(context, UnaryOp::Sqrt)),
    (&[PTO_UB_VRSQRT], |context| compile_unary(context, UnaryOp::Rsqrt)),
    (&[PTO_UB_VADDS], |context| compile_with_scalar(context, BinaryOp::Add)),
    (&[PTO_UB_VMULS], |context| compile_with_scalar(context, BinaryOp::Mul)),
    (&[PTO_UB_VMAXS], |context| compile_with_scalar(context, BinaryOp::Max)),
    (&[PTO_UB_VMINS], |context| compile_with_scalar(context, BinaryOp::Min)),
    (&[PTO_UB_VSHL], |context| compile_with_scalar(context, BinaryOp::Shl)),
    (&[PTO_UB_VSHR], |context| compile_with_scalar(context, BinaryOp::Shr)),
    (&[PTO_UB_VDUP], compile_duplicate),
    (&[PTO_UB_VGATHER], compile_gather),
    (&[PTO_UB_VGATHERB], compile_block_gather),
    (&[PTO_UB_SET_MASK], compile_set_mask),
    (&[PTO_UB_SET_MASK_COUNT], |context| compile_mask_mode(context, ctrl::MASK_COUNT_MODE)),
    (&[PTO_UB_SET_MASK_NORM], |context| compile_mask_mode(context, 0)),
];

/// The size of the byte offsets of the gathers.
const OFFSET_BYTES: usize = 4;

/// A pointer, its block stride and its repeat stride.
type OperandNames = [FieldName; 3];
const DST: OperandNames = [fields::DST, fields::DST_BLOCK_STRIDE, fields::DST_REPEAT_STRIDE];
const SRC: OperandNames = [fields::SRC, fields::SRC_BLOCK_STRIDE, fields::SRC_REPEAT_STRIDE];
const SRC0: OperandNames = [fields::SRC0, fields::SRC0_BLOCK_STRIDE, fields::SRC0_REPEAT_STRIDE];
const SRC1: OperandNames = [fields::SRC1, fields::SRC1_BLOCK_STRIDE, fields::SRC1_REPEAT_STRIDE];

/// The mask register. It starts with all bits set.
#[derive(Clone, Copy)]
pub struct ElementMask([u64; 2]);

impl Default for ElementMask {
    fn default() -> Self {
        Self([u64::MAX; 2])
    }
}

/// Reads the operand `name`, which the instruction encodes in 8 bits.
fn get_byte_field(machine: &Machine, name: FieldName, scalar: Scalar) -> Step<i64> {
    match machine.get_int(scalar) {
        value @ 0..=255 => Ok(value),
        value => machine.fail(format_args!("`{name}` is {value}, but must be from 0 to 255")),
    }
}

struct StridedOperand {
    names: OperandNames,
    pointer: Pointer,
    block_stride: Scalar,
    repeat_stride: Scalar,
}

impl StridedOperand {
    /// An op without the block stride has adjacent blocks.
    fn resolve(context: &mut OpContext, names: OperandNames) -> Result<Self> {
        let [pointer, block_stride, repeat_stride] = names;
        let expected_type = context.get_element_type(fields::DST)?;
        let ty = context.get_element_type(pointer)?;
        if ty != expected_type {
            return context.reject(format_args!("`{pointer}` has elements of {ty}, but `dst` of {expected_type}"));
        }
        Ok(Self {
            names,
            pointer: context.get_pointer(pointer)?,
            block_stride: context.get_scalar_or(block_stride, 1)?,
            repeat_stride: context.get_scalar(repeat_stride)?,
        })
    }

    /// The blocks of one repetition.
    fn get_region(&self, machine: &Machine, repetition: i64) -> Step<Region> {
        let stride = get_byte_field(machine, self.names[1], self.block_stride)? * BLOCK_BYTES as i64;
        let repeat_stride = get_byte_field(machine, self.names[2], self.repeat_stride)? * BLOCK_BYTES as i64;
        let start = machine.get_address(self.pointer).add_scaled(repetition, repeat_stride);
        machine.check_alignment(start, BLOCK_BYTES as i64)?;
        Ok(Region { start, burst_bytes: BLOCK_BYTES, burst_count: BLOCK_COUNT, stride })
    }

    /// Calls `access` with the regions of one repetition that `byte_mask` selects, and their offsets in a register.
    fn access_active_bytes(
        &self,
        machine: &mut Machine,
        repetition: i64,
        byte_mask: Mask,
        mut access: impl FnMut(&mut Machine, Region, usize) -> Step,
    ) -> Step {
        let blocks = self.get_region(machine, repetition)?;
        if byte_mask.is_full(1) {
            return access(machine, blocks, 0);
        }
        let mut offset = 0;
        while let Some(Range { start, end }) = byte_mask.find_run(offset) {
            offset = end.min((start + 1).next_multiple_of(BLOCK_BYTES));
            let block = blocks.start.add_scaled((start / BLOCK_BYTES) as i64, blocks.stride);
            let address = block.add_bytes((start % BLOCK_BYTES) as i64);
            access(machine, Region::new_contiguous(address, offset - start), start)?;
        }
        Ok(())
    }

    fn read_register(&self, machine: &mut Machine, repetition: i64, byte_mask: Mask) -> Step<Register> {
        let mut bytes = [0; REGISTER_BYTES];
        self.access_active_bytes(machine, repetition, byte_mask, |machine, region, offset| {
            machine.read_strided(region, &mut bytes[offset..], BLOCK_BYTES)
        })?;
        Ok(bytes)
    }
}

/// Appends an instruction that writes `dst`. `compute` takes the index of a repetition, and its active bytes.
fn emit_repetitions(
    context: &mut OpContext,
    compute: impl Fn(&mut Machine, i64, Mask, &mut Register) -> Step + Send + Sync + 'static,
) -> Result {
    let destination = StridedOperand::resolve(context, DST)?;
    let repeat_count = context.get_scalar(fields::REPEAT)?;
    let lane_bytes = context.get_lane_bytes(fields::DST)?;
    if !matches!(lane_bytes, 2 | 4) {
        return context.reject(format_args!("the elements must have 2 or 4 bytes, not {lane_bytes}"));
    }
    let lane_count = (REGISTER_BYTES / lane_bytes) as u64;
    context.emit(move |machine| {
        let [low_word, high_word] = machine.core.vector.element_mask.0;
        let is_count_mode = machine.core.control_register & ctrl::MASK_COUNT_MODE as u64 != 0;
        let repeat_count = if is_count_mode {
            low_word.div_ceil(lane_count) as i64
        } else {
            get_byte_field(machine, fields::REPEAT, repeat_count)?
        };
        machine.count_steps(repeat_count as u64)?;
        let mut mask = Mask([low_word, high_word, 0, 0]).spread_lane_bits(lane_bytes);
        let mut bytes = [0; REGISTER_BYTES];
        for repetition in 0..repeat_count {
            if is_count_mode {
                mask = Mask::from_prefix(lane_bytes, (low_word - repetition as u64 * lane_count) as usize);
            }
            let byte_mask = mask.expand_to_bytes(lane_bytes);
            compute(machine, repetition, byte_mask, &mut bytes)?;
            destination.access_active_bytes(machine, repetition, byte_mask, |machine, region, offset| {
                machine.write_region(region, &bytes[offset..])
            })?;
        }
        Ok(())
    })
}

fn compile_binary(context: &mut OpContext, op: BinaryOp) -> Result {
    let kernel = context.resolve_lane_kernel(op, fields::DST)?;
    let lhs = StridedOperand::resolve(context, SRC0)?;
    let rhs = StridedOperand::resolve(context, SRC1)?;
    emit_repetitions(context, move |machine, repetition, byte_mask, result| {
        let lhs = lhs.read_register(machine, repetition, byte_mask)?;
        let rhs = rhs.read_register(machine, repetition, byte_mask)?;
        kernel.apply(&lhs, &rhs, result);
        Ok(())
    })
}

fn compile_unary(context: &mut OpContext, op: UnaryOp) -> Result {
    let kernel = context.resolve_unary_lane_kernel(op, fields::DST)?;
    let source = StridedOperand::resolve(context, SRC)?;
    emit_repetitions(context, move |machine, repetition, byte_mask, result| {
        kernel.apply(&source.read_register(machine, repetition, byte_mask)?, result);
        Ok(())
    })
}

/// The low bits of `scalar` are an element.
fn compile_with_scalar(context: &mut OpContext, op: BinaryOp) -> Result {
    let kernel = context.resolve_lane_kernel(op, fields::DST)?;
    let source = StridedOperand::resolve(context, SRC)?;
    let scalar = context.get_scalar(fields::SCALAR)?;
    let lane_bytes = context.get_lane_bytes(fields::DST)?;
    let max_bits = super::arithmetic::get_max_scalar_bits(op, lane_bytes);
    emit_repetitions(context, move |machine, repetition, byte_mask, result| {
        let rhs = broadcast_bits(lane_bytes, machine.get_bits(scalar).min(max_bits));
        kernel.apply(&source.read_register(machine, repetition, byte_mask)?, &rhs, result);
        Ok(())
    })
}

/// It has no source that the source strides could apply to.
fn compile_duplicate(context: &mut OpContext) -> Result {
    context.mark_read(&SRC);
    let scalar = context.get_scalar(fields::SCALAR)?;
    let lane_bytes = context.get_lane_bytes(fields::DST)?;
    emit_repetitions(context, move |machine, _, _, result| {
        *result = broadcast_bits(lane_bytes, machine.get_bits(scalar));
        Ok(())
    })
}

/// `src` has consecutive byte offsets from `offsetAddr`.
fn compile_gather(context: &mut OpContext) -> Result {
    let offsets = context.get_pointer(fields::SRC)?;
    let base = context.get_scalar(fields::OFFSET_ADDR)?;
    let lane_bytes = context.get_lane_bytes(fields::DST)?;
    emit_repetitions(context, move |machine, repetition, byte_mask, result| {
        let offsets = machine.get_address(offsets);
        machine.check_alignment(offsets, BLOCK_BYTES as i64)?;
        let offsets = offsets.add_scaled(repetition, (REGISTER_BYTES / lane_bytes * OFFSET_BYTES) as i64);
        let base = Address { offset: machine.get_int(base), ..offsets };
        for lane in byte_mask.iterate_active_lanes(lane_bytes) {
            let offset = machine.read_element(offsets.add_bytes((lane * OFFSET_BYTES) as i64), OFFSET_BYTES)?;
            let address = base.add_bytes(offset as i64);
            machine.check_alignment(address, lane_bytes as i64)?;
            write_bits(result, lane_bytes, lane, machine.read_element(address, lane_bytes)?);
        }
        Ok(())
    })
}

/// Each repetition takes the next eight byte offsets. The mask register does not apply.
fn compile_block_gather(context: &mut OpContext) -> Result {
    let destination = StridedOperand::resolve(context, DST)?;
    let offset_source = context.get_pointer(fields::OFFSET)?;
    let source = context.get_pointer(fields::SRC)?;
    let repeat_count = context.get_scalar(fields::REPEAT)?;
    context.emit(move |machine| {
        let offset_source = machine.get_address(offset_source);
        machine.check_alignment(offset_source, BLOCK_BYTES as i64)?;
        let mut offsets = [0; BLOCK_COUNT * OFFSET_BYTES];
        let mut bytes = [0; REGISTER_BYTES];
        for repetition in 0..get_byte_field(machine, fields::REPEAT, repeat_count)? {
            machine.read_bytes(offset_source.add_scaled(repetition, offsets.len() as i64), &mut offsets)?;
            for (index, block) in bytes.chunks_exact_mut(BLOCK_BYTES).enumerate() {
                let address = machine.get_address(source).add_bytes(read_bits(&offsets, OFFSET_BYTES, index) as i64);
                machine.check_alignment(address, BLOCK_BYTES as i64)?;
                machine.read_bytes(address, block)?;
            }
            machine.write_region(destination.get_region(machine, repetition)?, &bytes)?;
        }
        Ok(())
    })
}

fn compile_set_mask(context: &mut OpContext) -> Result {
    let words = [context.get_scalar(fields::MASK0)?, context.get_scalar(fields::MASK1)?];
    context.emit(move |machine| {
        machine.core.vector.element_mask = ElementMask(words.map(|word| machine.get_bits(word)));
        Ok(())
    })
}

fn compile_mask_mode(context: &mut OpContext, mode_bit: i64) -> Result {
    context.emit(move |machine| {
        machine.core.control_register = machine.core.control_register & !ctrl::MASK_COUNT_MODE as u64 | mode_bit as u64;
        Ok(())
    })
}
