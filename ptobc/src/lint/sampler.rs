//! Evaluates an integer in one iteration of the enclosing loops. Unlike a range, a sample is a value that does occur.

use pto_schema::{OpKind, ops};

use super::scope::Scope;
use crate::ir::{Module, Op, ValueId};
use crate::limits;

/// Selects the last iteration of a loop. It is also the value of a function argument in a loop bound.
pub const LAST_ITERATION: i64 = 1 << 20;

/// Which run-time values have a sample.
#[derive(Clone, Copy, PartialEq, Eq)]
enum RuntimeValues {
    None,
    /// In a loop bound: function arguments.
    Arguments,
    /// In a dividend, whose remainder is meant to be in range for any value: all, as the iteration number.
    All,
}

pub struct Sampler<'a, 'm> {
    module: &'m Module,
    scope: &'a Scope<'m>,
    /// From 0, in every enclosing loop.
    iteration: i64,
    remaining_visits: usize,
}

impl<'a, 'm> Sampler<'a, 'm> {
    pub fn new(module: &'m Module, scope: &'a Scope<'m>, iteration: i64) -> Self {
        Self { module, scope, iteration, remaining_visits: limits::TRACED_DEFINITIONS }
    }

    pub fn sample_value(&mut self, value: ValueId) -> Option<i64> {
        self.evaluate_value(value, RuntimeValues::None)
    }

    fn evaluate_value(&mut self, value: ValueId, runtime_values: RuntimeValues) -> Option<i64> {
        self.remaining_visits = self.remaining_visits.checked_sub(1)?;
        if let Some(constant) = self.module.index_constant(value) {
            return Some(constant);
        }
        let Some(op) = self.module.defining_op(value) else { return self.evaluate_argument(value, runtime_values) };
        let result = match (op.kind(), op.operands()) {
            (kind, &[source]) if is_integer_cast(kind) => {
                self.evaluate_value(source, runtime_values).filter(|&source| source >= 0)?
            }
            (kind, &[lhs, rhs]) if op.def().has(pto_schema::Trait::Pure) => {
                self.evaluate_binary(kind, lhs, rhs, runtime_values)?
            }
            (ops::ARITH_SELECT | ops::PTO_SELECT, _) => return None,
            _ => return (runtime_values == RuntimeValues::All).then_some(self.iteration),
        };
        let (_, bit_width) = self.module.type_of(value).integer_format()?;
        let fits_type = bit_width >= 64 || matches!(result >> bit_width.checked_sub(1)?, 0 | -1);
        fits_type.then_some(result)
    }

    fn evaluate_argument(&mut self, value: ValueId, runtime_values: RuntimeValues) -> Option<i64> {
        if self.iteration == 0 {
            return self.evaluate_value(self.scope.get_initial_value(self.module, value)?, runtime_values);
        }
        let (frame, index) = self.scope.find_argument(self.module, value)?;
        let is_free = runtime_values == RuntimeValues::All;
        let sample = match frame.parent.kind() {
            ops::SCF_FOR if index == 0 && (is_free || !self.scope.is_guarded_within(frame)) => {
                self.evaluate_induction_variable(frame.parent)
            }
            ops::FUNC_FUNC if runtime_values == RuntimeValues::Arguments => Some(LAST_ITERATION),
            _ => None,
        };
        sample.or(is_free.then_some(self.iteration))
    }

    fn evaluate_induction_variable(&mut self, loop_op: Op) -> Option<i64> {
        let &[lower, upper, step, ..] = loop_op.operands() else { return None };
        let lower = self.sample_value(lower)?;
        let step = self.sample_value(step).filter(|&step| step > 0)?;
        let upper = self.evaluate_value(upper, RuntimeValues::Arguments)?;
        let last_iteration = (upper.checked_sub(lower).filter(|&distance| distance > 0)? - 1) / step;
        Some(lower + self.iteration.min(last_iteration) * step)
    }

    /// Except in sums and products, operands must be non-negative, so that signedness makes no difference.
    fn evaluate_binary(&mut self, kind: OpKind, lhs: ValueId, rhs: ValueId, values: RuntimeValues) -> Option<i64> {
        use ops::*;
        let is_remainder = matches!(kind, ARITH_REMSI | ARITH_REMUI | PTO_REMI | ARITH_ANDI | PTO_AND);
        let lhs =
            self.evaluate_value(lhs, if is_remainder && self.iteration > 0 { RuntimeValues::All } else { values });
        let rhs = self.evaluate_value(rhs, if is_remainder { RuntimeValues::None } else { values });
        if matches!(kind, ARITH_MULI | PTO_MULI) && (lhs == Some(0) || rhs == Some(0)) {
            return Some(0);
        }
        let lhs = lhs?;
        let rhs = rhs?;
        match kind {
            ARITH_ADDI | PTO_ADDI => lhs.checked_add(rhs),
            ARITH_SUBI | PTO_SUBI => lhs.checked_sub(rhs),
            ARITH_MULI | PTO_MULI => lhs.checked_mul(rhs),
            _ if lhs < 0 || rhs < 0 => None,
            ARITH_DIVSI | ARITH_DIVUI | PTO_DIVI => lhs.checked_div(rhs),
            ARITH_REMSI | ARITH_REMUI | PTO_REMI => lhs.checked_rem(rhs),
            ARITH_ANDI | PTO_AND => Some(lhs & rhs),
            ARITH_MINSI | ARITH_MINUI | PTO_MINI => Some(lhs.min(rhs)),
            ARITH_MAXSI | ARITH_MAXUI | PTO_MAXI => Some(lhs.max(rhs)),
            _ => None,
        }
    }
}

fn is_integer_cast(kind: OpKind) -> bool {
    use ops::*;
    matches!(
        kind,
        ARITH_INDEX_CAST
            | ARITH_INDEX_CASTUI
            | ARITH_EXTSI
            | ARITH_EXTUI
            | ARITH_TRUNCI
            | PTO_INDEX_CAST
            | PTO_EXTI
            | PTO_TRUNCI
    )
}
