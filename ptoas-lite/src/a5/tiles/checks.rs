//! Preconditions of tile ops on values that may be known only at run time.
//!
//! A precondition that always fails rejects the op. One that the range analysis proves, or that a dominating check
//! implies, costs nothing. Any other becomes a `pto.trap` under `scf.if`, which ends a vector scope: check before
//! emitting vector ops. As in [`ExpansionContext::require_supported`],
//! `requirement` completes the sentence "it can be compiled only ...".

use std::ops::RangeInclusive;

use ptobc::ir::ValueId;
use ptobc::schema::cases::ArithCmpi;

use super::{ExpansionContext, Result};
use crate::rewrite::IndexOperand;

impl ExpansionContext<'_, '_> {
    /// Requires the `i1` `condition` to be true.
    pub fn require_or_trap(&mut self, condition: ValueId, requirement: &str) -> Result {
        let can_pass = self.check_condition(condition);
        self.require_supported(can_pass, requirement)
    }

    /// Requires `value` to be a multiple of the positive `unit`.
    pub fn require_multiple(&mut self, value: ValueId, unit: i64, requirement: &str) -> Result {
        let can_pass = self.check_multiple(value, unit);
        self.require_supported(can_pass, requirement)
    }

    /// Requires `value`, read as signed, to be in `range`.
    pub fn require_in_range(&mut self, value: ValueId, range: RangeInclusive<i64>, requirement: &str) -> Result {
        let can_pass = self.check_range(value, *range.start(), *range.end());
        self.require_supported(can_pass, requirement)
    }

    /// Requires two values of the same type to be equal.
    pub fn require_equal(&mut self, lhs: impl IndexOperand, rhs: impl IndexOperand, requirement: &str) -> Result {
        self.require_comparison(ArithCmpi::Eq, lhs, rhs, requirement)
    }

    /// Requires `lhs <= rhs`, for two signed values of the same type.
    pub fn require_at_most(&mut self, lhs: impl IndexOperand, rhs: impl IndexOperand, requirement: &str) -> Result {
        self.require_comparison(ArithCmpi::Sle, lhs, rhs, requirement)
    }

    /// Requires two values of the same type to differ.
    pub fn require_different(&mut self, lhs: ValueId, rhs: ValueId, requirement: &str) -> Result {
        self.require_supported(lhs != rhs, requirement)?;
        self.require_comparison(ArithCmpi::Ne, lhs, rhs, requirement)
    }

    fn require_comparison(
        &mut self,
        predicate: ArithCmpi,
        lhs: impl IndexOperand,
        rhs: impl IndexOperand,
        requirement: &str,
    ) -> Result {
        let operands = [lhs.to_value(self), rhs.to_value(self)];
        let condition = self.create_cmpi(predicate, operands);
        self.require_or_trap(condition, requirement)
    }
}
