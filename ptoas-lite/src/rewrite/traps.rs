//! Run-time checks, and the range facts that make later checks redundant.

use foldhash::HashMap;
use ptobc::ir::{TypeId, ValueId};
use ptobc::schema::cases::ArithCmpi;
use ptobc::schema::{fields, ops};

use super::{Builder, FrameId};
use crate::analysis::ranges::{RangeAnalysis, RangeContext, ValueRange};
use crate::analysis::scalar;

/// Facts that the range analysis cannot derive from the ops of a function that is still being built.
#[derive(Default)]
pub(super) struct RangeFacts {
    loop_bounds: HashMap<ValueId, [ValueId; 3]>,
    checked_ranges: HashMap<ValueId, Vec<CheckedRange>>,
}

/// A check dominates the insertion point while `frame` is open.
struct CheckedRange {
    range: ValueRange,
    frame: FrameId,
}

impl RangeContext for Builder<'_> {
    fn get_loop_bounds(&self, value: ValueId) -> Option<[ValueId; 3]> {
        self.range_facts.loop_bounds.get(&value).copied()
    }

    fn get_checked_range(&self, value: ValueId) -> Option<ValueRange> {
        let checks = self.range_facts.checked_ranges.get(&value)?;
        checks
            .iter()
            .filter(|check| self.is_frame_open(check.frame))
            .map(|check| check.range)
            .reduce(ValueRange::intersect)
    }
}

/// Each `check_*` method returns `false`, and emits no trap, if the check fails in every execution.
impl Builder<'_> {
    /// Declares `induction_variable` as that of an `scf.for` with `[lower, upper, step]`.
    pub fn record_loop_bounds(&mut self, induction_variable: ValueId, bounds: [ValueId; 3]) {
        self.range_facts.loop_bounds.insert(induction_variable, bounds);
    }

    /// The range of `value` at the insertion point.
    pub fn compute_range(&self, value: ValueId) -> ValueRange {
        RangeAnalysis::new(self.module, self).compute_range(value)
    }

    /// The value of an `i1` at the insertion point, if it is the same in every execution.
    pub fn evaluate_condition(&self, condition: ValueId) -> Option<bool> {
        RangeAnalysis::new(self.module, self).evaluate_condition(condition)
    }

    /// Traps unless the `i1` `condition` is true.
    #[must_use]
    pub fn check_condition(&mut self, condition: ValueId) -> bool {
        if let Some(result) = self.evaluate_condition(condition) {
            return result;
        }
        let failed = self.negate_condition(condition);
        self.create_if(failed, |builder| builder.create_void(ops::PTO_TRAP, &[]));
        self.record_checked_range(condition, ValueRange::between(-1, -1));
        true
    }

    /// Traps unless `min <= value <= max`, with `value` read as signed.
    #[must_use]
    pub fn check_range(&mut self, value: ValueId, min: i64, max: i64) -> bool {
        let actual = self.compute_range(value);
        let expected = ValueRange::between(min.into(), max.into()).intersect(ValueRange { divisor: 1, ..actual });
        if actual.is_within(min, max) || expected.min > expected.max {
            return expected.min <= expected.max;
        }
        // One unsigned comparison tests both bounds.
        let ty = self.module.type_id(value);
        let bit_width = scalar::get_bit_width(self.module, value).unwrap_or(64);
        let lower_bound = if min <= 0 && expected.min >= 0 { 0 } else { expected.min as i64 };
        let span = crate::integer::wrap_to_width((expected.max as i64).wrapping_sub(lower_bound), bit_width);
        let span = self.create_int(ty, span);
        let lower_bound = self.create_int(ty, lower_bound);
        let distance = self.create_same_type(ops::ARITH_SUBI, &[value, lower_bound]);
        let is_in_range = self.create_cmpi(ArithCmpi::Ule, [distance, span]);
        let can_pass = self.check_condition(is_in_range);
        self.record_checked_range(value, expected);
        can_pass
    }

    /// Traps unless `value` is a multiple of the positive `unit`.
    #[must_use]
    pub fn check_multiple(&mut self, value: ValueId, unit: i64) -> bool {
        if self.compute_range(value).is_multiple_of(unit) {
            return true;
        }
        let ty = self.module.type_id(value);
        let (kind, operand) =
            if unit.count_ones() == 1 { (ops::ARITH_ANDI, unit - 1) } else { (ops::ARITH_REMSI, unit) };
        let operand = self.create_int(ty, operand);
        let remainder = self.create_same_type(kind, &[value, operand]);
        let zero = self.create_int(ty, 0);
        let is_multiple = self.create_cmpi(ArithCmpi::Eq, [remainder, zero]);
        let can_pass = self.check_condition(is_multiple);
        self.record_checked_range(value, ValueRange { divisor: unit.into(), ..ValueRange::full(64) });
        can_pass
    }

    /// Inverts the predicate of an `arith.cmpi`, so that a check costs one comparison.
    fn negate_condition(&mut self, condition: ValueId) -> ValueId {
        use ArithCmpi::*;
        const INVERSES: [[ArithCmpi; 2]; 5] = [[Eq, Ne], [Slt, Sge], [Sle, Sgt], [Ult, Uge], [Ule, Ugt]];
        if let Some(op) = self.module.defining_op(condition).filter(|op| op.kind() == ops::ARITH_CMPI)
            && let Some(predicate) = op.get_case(fields::PREDICATE)
            && let Some(pair) = INVERSES.iter().find(|pair| pair.contains(&predicate))
        {
            let inverse = pair[usize::from(pair[0] == predicate)];
            return self.create_cmpi(inverse, [op.operands()[0], op.operands()[1]]);
        }
        let true_value = self.create_int(TypeId::I1, -1);
        self.create_same_type(ops::ARITH_XORI, &[condition, true_value])
    }

    /// Declares that `value` is in `range` from the insertion point to the end of the current block.
    pub fn record_checked_range(&mut self, value: ValueId, range: ValueRange) {
        let mut checks = self.range_facts.checked_ranges.remove(&value).unwrap_or_default();
        checks.retain(|check| self.is_frame_open(check.frame));
        checks.push(CheckedRange { range, frame: self.get_current_frame() });
        self.range_facts.checked_ranges.insert(value, checks);
    }
}
