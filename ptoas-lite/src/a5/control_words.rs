//! Code generation for the control words that [`ptobc::target::control_words`] describes.
//!
//! A constant that does not fit its field is rejected. A run-time value is truncated, so it never reaches another field.

use ptobc::ir::ValueId;
use ptobc::schema::ops;
use ptobc::target::control_words::{BitField, BitOp, Masking, WordArithmetic};

use crate::analysis::ranges::ValueRange;
use crate::integer::IntOp;
use crate::integer::Sign::Unsigned;
use crate::llvm;
use crate::rewrite::Builder;

/// The error message for a value in `range`, if `field` can encode no such value.
pub fn describe_overflow(field: &BitField, range: ValueRange) -> Option<String> {
    let ValueRange { min, max, .. } = range;
    if max >= 0 && min <= field.get_max_value().into() {
        return None;
    }
    let value = if min == max { min.to_string() } else { format!("between {min} and {max}") };
    Some(format!("`{}` is {value}, which does not fit its field of {} bits", field.source, field.value_width))
}

/// Whether a value in `range` must be masked to stay within `field`.
pub fn select_masking(field: &BitField, range: ValueRange) -> Masking {
    if range.is_within(0, field.get_max_unmasked_value()) { Masking::Redundant } else { Masking::Required }
}

/// Creates `arith` ops on `i64` values.
impl WordArithmetic for Builder<'_> {
    type Value = ValueId;

    fn apply_bit_op(&mut self, op: BitOp, value: ValueId, immediate: i64) -> ValueId {
        let kind = match op {
            BitOp::ShiftRight => ops::ARITH_SHRUI,
            BitOp::And => ops::ARITH_ANDI,
            BitOp::ShiftLeft => ops::ARITH_SHLI,
        };
        let immediate = self.create_i64(immediate);
        self.create_same_type(kind, &[value, immediate])
    }

    fn apply_or(&mut self, lhs: ValueId, rhs: ValueId) -> ValueId {
        self.create_same_type(ops::ARITH_ORI, &[lhs, rhs])
    }
}

/// Writes LLVM instructions on integers of any width.
impl WordArithmetic for llvm::Function {
    type Value = llvm::Value;

    fn apply_bit_op(&mut self, op: BitOp, value: llvm::Value, immediate: i64) -> llvm::Value {
        let int_op = match op {
            BitOp::ShiftRight => IntOp::Shr(Unsigned),
            BitOp::And => IntOp::And,
            BitOp::ShiftLeft => IntOp::Shl,
        };
        self.write_int_op_imm(int_op, value, immediate)
    }

    fn apply_or(&mut self, lhs: llvm::Value, rhs: llvm::Value) -> llvm::Value {
        self.write_int_op(IntOp::Or, lhs, rhs)
    }
}
