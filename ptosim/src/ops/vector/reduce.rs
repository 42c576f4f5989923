//! Ops across the lanes of one register. An inactive lane counts as the identity, and unused result lanes are zero.

use ptobc::schema::fields;
use ptobc::schema::ops::*;

use super::lanes::LaneComparison;
use super::{BLOCK_BYTES, HALF_REGISTER_BYTES, Mask, REGISTER_BYTES, Register, broadcast_bits};
use crate::element::{
    BinaryKernel, BinaryOp, Comparison, Conversion, ElementType, Rounding, compute_histogram, extract_units, read_bits,
    write_bits,
};
use crate::program::{OpContext, OpEntry, OperandFrame, Result, Slot};

pub const OPS: &[OpEntry] = &[
    (&[PTO_VCADD], compile_sum),
    (&[PTO_VCMAX], |context| compile_extremum_with_index(context, BinaryOp::Max)),
    (&[PTO_VCMIN], |context| compile_extremum_with_index(context, BinaryOp::Min)),
    (&[PTO_VCBMAX], |context| compile_extremum_with_mask(context, BinaryOp::Max)),
    (&[PTO_VCBMIN], |context| compile_extremum_with_mask(context, BinaryOp::Min)),
    (&[PTO_VCGADD], |context| compile_groups(context, BinaryOp::Add, BLOCK_BYTES)),
    (&[PTO_VCGMAX], |context| compile_groups(context, BinaryOp::Max, BLOCK_BYTES)),
    (&[PTO_VCGMIN], |context| compile_groups(context, BinaryOp::Min, BLOCK_BYTES)),
    (&[PTO_VCPADD], |context| compile_groups(context, BinaryOp::Add, 2 * context.get_lane_bytes(fields::INPUT)?)),
    (&[PTO_DHISTV2], |context| compile_histogram(context, false)),
    (&[PTO_CHISTV2], |context| compile_histogram(context, true)),
];

/// The operands of a reduction, and its kernel.
struct Reduction {
    input: Slot<Register>,
    mask: Slot<Mask>,
    lane_bytes: usize,
    identities: Register,
    /// Extends 16-bit integers, which are summed in 32 bits.
    extension: Option<Conversion>,
    /// The element size of `kernel`.
    result_bytes: usize,
    kernel: BinaryKernel,
}

impl Reduction {
    fn resolve(context: &mut OpContext, op: BinaryOp) -> Result<Self> {
        let ty = context.get_element_type(fields::INPUT)?;
        let result_type = match (op, ty) {
            (BinaryOp::Add, ElementType::I16) => ElementType::I32,
            (BinaryOp::Add, ElementType::U16) => ElementType::U32,
            (BinaryOp::Add, ElementType::I8 | ElementType::U8) => {
                return context.reject("the manuals do not define the width of a sum of 8-bit integers");
            }
            _ => ty,
        };
        let resolved = BinaryKernel::resolve(op, result_type).zip(op.get_identity(ty));
        let (kernel, identity) = context.require_some(resolved, format_args!("with elements of {ty}"))?;
        Ok(Self {
            input: context.get_register(fields::INPUT)?,
            mask: context.get_mask(fields::MASK)?,
            lane_bytes: ty.get_byte_size(),
            identities: broadcast_bits(ty.get_byte_size(), identity),
            extension: Conversion::resolve(ty, result_type, Rounding::Truncate, false).filter(|_| ty != result_type),
            result_bytes: result_type.get_byte_size(),
            kernel,
        })
    }

    /// Calls `consume` on the input, with the identity in its inactive lanes.
    #[inline]
    fn with_input<R>(&self, operands: &OperandFrame, consume: impl FnOnce(&Register) -> R) -> R {
        let input = operands.get_register(self.input);
        operands.get_ref(self.mask).with_merged_lanes(self.lane_bytes, input, &self.identities, consume)
    }

    /// Like [`Self::with_input`], with the lanes in the type of `kernel`.
    #[inline]
    fn with_extended_input<R>(&self, operands: &OperandFrame, consume: impl FnOnce(&[u8]) -> R) -> R {
        self.with_input(operands, |input| {
            let Some(extension) = &self.extension else { return consume(input) };
            let mut extended = [0; 2 * REGISTER_BYTES];
            extension.apply(input, &mut extended);
            consume(&extended)
        })
    }

    /// Sets `result` to `bits` in lane 0, and zero elsewhere.
    #[inline]
    fn set_first_lane(&self, result: &mut Register, bits: u64) {
        result.fill(0);
        write_bits(result, self.result_bytes, 0, bits);
    }
}

/// Finds the lanes that have an extremum.
struct ExtremumSearch {
    reduction: Reduction,
    equal: LaneComparison,
    not_equal: LaneComparison,
}

impl ExtremumSearch {
    fn resolve(context: &mut OpContext, op: BinaryOp) -> Result<Self> {
        Ok(Self {
            reduction: Reduction::resolve(context, op)?,
            equal: context.resolve_lane_comparison(Comparison::Eq, fields::INPUT)?,
            not_equal: context.resolve_lane_comparison(Comparison::Ne, fields::INPUT)?,
        })
    }

    /// Writes the extremum to `result`. Returns a flag for each lane that equals it, or that is NaN if it is NaN.
    #[inline]
    fn find_extremum(&self, operands: &OperandFrame, result: &mut Register) -> Register {
        self.reduction.with_input(operands, |input| {
            let extremum = self.reduction.kernel.reduce(input);
            self.reduction.set_first_lane(result, extremum);
            if self.equal.compare_bits(extremum, extremum) {
                self.equal.compute_flags(input, &broadcast_bits(self.reduction.lane_bytes, extremum))
            } else {
                self.not_equal.compute_flags(input, input)
            }
        })
    }
}

fn compile_sum(context: &mut OpContext) -> Result {
    let reduction = Reduction::resolve(context, BinaryOp::Add)?;
    context.emit_result(fields::RESULT, move |operands, result| {
        let sum = reduction.with_extended_input(operands, |input| reduction.kernel.reduce(input));
        reduction.set_first_lane(result, sum);
    })
}

/// Lane 1 has the index of the first extremum, as an integer.
fn compile_extremum_with_index(context: &mut OpContext, op: BinaryOp) -> Result {
    let search = ExtremumSearch::resolve(context, op)?;
    context.emit_result(fields::RESULT, move |operands, result| {
        let flags = search.find_extremum(operands, result);
        let mut words = flags.as_chunks().0.iter().map(|bytes| u128::from_le_bytes(*bytes)).enumerate();
        let first_match = words.find(|&(_, word)| word != 0);
        let lane = first_match.map_or(0, |(index, word)| 16 * index as u64 + u64::from(word.trailing_zeros() / 8));
        write_bits(result, search.reduction.lane_bytes, 1, lane);
    })
}

fn compile_extremum_with_mask(context: &mut OpContext, op: BinaryOp) -> Result {
    let search = ExtremumSearch::resolve(context, op)?;
    let value = context.get_register(fields::VALUE)?;
    let predicate = context.get_mask(fields::PREDICATE)?;
    context.emit(move |machine| {
        let (operands, value) = machine.core.frame.split_result(value);
        let matches = Mask::from_flags(search.reduction.lane_bytes, &search.find_extremum(&operands, value));
        let mask = machine.get(search.reduction.mask);
        machine.set(predicate, matches.zip_words(mask, |matches, mask| matches & mask));
        Ok(())
    })
}

/// Reduces each `group_bytes` of the input to one lane. Each level combines the adjacent pairs of all groups.
fn compile_groups(context: &mut OpContext, op: BinaryOp, group_bytes: usize) -> Result {
    let reduction = Reduction::resolve(context, op)?;
    let result_byte_count = REGISTER_BYTES / group_bytes * reduction.result_bytes;
    context.emit_result(fields::RESULT, move |operands, result: &mut Register| {
        let mut pairs = [[0; REGISTER_BYTES]; 2];
        let split_pairs = |source: &[u8], pairs: &mut [Register; 2]| {
            for (parity, lanes) in pairs.iter_mut().enumerate() {
                extract_units(source, reduction.result_bytes, 2, parity, lanes);
            }
            source.len() / 2
        };
        let mut byte_count = reduction.with_extended_input(operands, |input| split_pairs(input, &mut pairs));
        reduction.kernel.apply(&pairs[0], &pairs[1], &mut result[..byte_count]);
        while byte_count > result_byte_count {
            byte_count = split_pairs(&result[..byte_count], &mut pairs);
            reduction.kernel.apply(&pairs[0], &pairs[1], &mut result[..byte_count]);
        }
        result[byte_count..].fill(0);
    })
}

/// The 16-bit counts wrap.
fn compile_histogram(context: &mut OpContext, is_cumulative: bool) -> Result {
    let accumulator = context.get_register(fields::ACC)?;
    let source = context.get_register(fields::SOURCE)?;
    let mask = context.get_mask(fields::MASK)?;
    let bin = context.get_scalar(fields::BIN)?;
    let result = context.get_register(fields::RESULT)?;
    context.emit(move |machine| {
        let half = machine.get_int(bin);
        if !matches!(half, 0 | 1) {
            return machine.fail(format_args!("`bin` is {half}, but must be 0 or 1"));
        }
        let (operands, result) = machine.core.frame.split_result(result);
        let samples = operands.get_ref(mask).iterate_active_lanes(1).map(|lane| operands.get_register(source)[lane]);
        let counts = compute_histogram(samples, is_cumulative);
        for (lane, &count) in counts[half as usize * HALF_REGISTER_BYTES..][..HALF_REGISTER_BYTES].iter().enumerate() {
            write_bits(result, 2, lane, read_bits(operands.get_register(accumulator), 2, lane) + u64::from(count));
        }
        Ok(())
    })
}
