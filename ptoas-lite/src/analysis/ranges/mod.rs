//! Integer range analysis: the interval that contains a value, and a constant that divides it.
//!
//! [`ValueRange`] is the abstract domain and [`transfer`] has the transfer functions. Two drivers apply them:
//! [`RangeAnalysis`] answers one query on demand, with wrapping arithmetic, and
//! [`ValueRanges`](super::intervals::ValueRanges) tabulates a whole module.

pub(super) mod transfer;
mod value_range;

use ptobc::ir::{Module, ValueId};

pub use self::value_range::ValueRange;
use super::scalar;

/// The maximum number of values that one query visits. Values beyond it have the full range of their type.
const MAX_VISITED_VALUES: u32 = 128;

/// The facts at the program point of a query, in addition to those that the defining ops imply.
pub trait RangeContext {
    /// The lower bound, upper bound and step of the `scf.for` whose induction variable is `value`.
    fn get_loop_bounds(&self, value: ValueId) -> Option<[ValueId; 3]>;

    /// The range that a dominating run-time check guarantees for `value`.
    fn get_checked_range(&self, value: ValueId) -> Option<ValueRange>;
}

/// The empty context.
impl RangeContext for () {
    fn get_loop_bounds(&self, _: ValueId) -> Option<[ValueId; 3]> {
        None
    }

    fn get_checked_range(&self, _: ValueId) -> Option<ValueRange> {
        None
    }
}

/// The width of `value`, if it is an integer of 1 to 64 bits.
fn get_supported_width(module: &Module, value: ValueId) -> Option<u32> {
    scalar::get_bit_width(module, value).filter(|bit_width| (1..=64).contains(bit_width))
}

/// The range of `value`, zero-extended to 64 bits, that its defining ops alone imply.
pub fn compute_zero_extended_range(module: &Module, value: ValueId) -> ValueRange {
    let Some(bit_width) = get_supported_width(module, value) else { return ValueRange::UNBOUNDED };
    RangeAnalysis::new(module, &()).compute_range(value).zero_extend(bit_width)
}

/// One query, which follows use-def chains backward from a value.
pub struct RangeAnalysis<'a, C> {
    module: &'a Module,
    context: &'a C,
    remaining_visits: u32,
}

impl<'a, C: RangeContext> RangeAnalysis<'a, C> {
    pub fn new(module: &'a Module, context: &'a C) -> Self {
        Self { module, context, remaining_visits: MAX_VISITED_VALUES }
    }

    /// The range of an integer of at most 64 bits. An `i1` is -1 when true.
    pub fn compute_range(&mut self, value: ValueId) -> ValueRange {
        let bit_width = get_supported_width(self.module, value).unwrap_or(64);
        if let Some(constant) = scalar::get_constant(self.module, value) {
            return ValueRange::constant(constant);
        }
        let derived = self.derive_range(value).map_or(ValueRange::full(bit_width), |range| range.truncate(bit_width));
        self.context.get_checked_range(value).map_or(derived, |checked| derived.intersect(checked))
    }

    /// The value of an `i1`, if it is the same in every execution.
    pub fn evaluate_condition(&mut self, condition: ValueId) -> Option<bool> {
        self.compute_range(condition).as_constant().map(|value| value != 0)
    }

    /// The range before truncation to the type of `value`.
    fn derive_range(&mut self, value: ValueId) -> Option<ValueRange> {
        self.remaining_visits = self.remaining_visits.checked_sub(1)?;
        let Some(op) = self.module.defining_op(value) else {
            let bounds = self.context.get_loop_bounds(value)?;
            return Some(transfer::compute_induction_range(bounds.map(|bound| self.compute_range(bound))));
        };
        if op.operands().iter().any(|&operand| get_supported_width(self.module, operand).is_none()) {
            return None;
        }
        transfer::evaluate_op(op, |operand| self.compute_range(operand))
    }
}
