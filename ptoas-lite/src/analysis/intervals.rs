//! The eager driver of [range analysis](super::ranges): one forward pass bounds every integer of a module, and the
//! address in every pointer.
//!
//! Its results bound memory accesses, so it assumes that 64-bit arithmetic does not wrap: bounds saturate instead.

use foldhash::HashMap;
use ptobc::ir::{Module, Op, ValueId};
use ptobc::schema::ops;

use super::access::get_element_bytes;
use super::ranges::{ValueRange, transfer};
use super::scalar;

pub struct ValueRanges {
    /// Constant ops and unbounded values have no entry.
    intervals: HashMap<ValueId, ValueRange>,
}

impl ValueRanges {
    pub fn analyze(module: &Module) -> Self {
        let mut ranges = Self { intervals: HashMap::default() };
        ranges.visit_op(module.root());
        ranges
    }

    /// Both bounds fit an `i64`. A value without bounds has the range [`ValueRange::UNBOUNDED`], whatever its type.
    pub fn get_interval(&self, module: &Module, value: ValueId) -> ValueRange {
        let constant = scalar::get_constant(module, value).map(ValueRange::constant);
        constant.or_else(|| self.intervals.get(&value).copied()).unwrap_or(ValueRange::UNBOUNDED)
    }

    /// The value of a constant, or of an expression over constants.
    pub fn get_constant(&self, module: &Module, value: ValueId) -> Option<i64> {
        self.get_interval(module, value).as_constant()
    }

    fn visit_op(&mut self, op: Op) {
        let module = op.module();
        if op.regions().is_empty() {
            if let Some(result) = op.results().next()
                && let Some(interval) = self.evaluate_op(op, result)
            {
                self.set_interval(module, result, interval);
            }
            return;
        }
        if op.kind() == ops::SCF_FOR {
            self.bound_induction_variable(op);
        }
        op.children().for_each(|child| self.visit_op(child));
        if op.kind() == ops::SCF_IF {
            self.join_branch_results(op);
        }
    }

    fn evaluate_op(&self, op: Op, result: ValueId) -> Option<ValueRange> {
        let module = op.module();
        let get_interval = |value| self.get_interval(module, value);
        match (op.kind(), op.operands()) {
            (ops::PTO_CASTPTR, &[address]) => Some(get_interval(address)),
            (ops::PTO_ADDPTR, &[pointer, offset]) => {
                let byte_offset = get_interval(offset).scale(get_element_bytes(module, result)?);
                Some(get_interval(pointer).add(byte_offset))
            }
            _ => transfer::evaluate_op(op, get_interval),
        }
    }

    fn bound_induction_variable(&mut self, for_op: Op) {
        let module = for_op.module();
        let Some(induction_variable) = for_op.entry_block(0).and_then(|body| module.arguments(body).next()) else {
            return;
        };
        let (bounds, _) = scalar::split_loop_operands(for_op.operands());
        let range = transfer::compute_induction_range(bounds.map(|bound| self.get_interval(module, bound)));
        // The interval is never a single value: the body may not run, so its checks must not see a constant.
        let interval = ValueRange::between(range.min, range.max.max(range.min + 1));
        self.intervals.insert(induction_variable, interval.saturate());
    }

    fn join_branch_results(&mut self, if_op: Op) {
        let module = if_op.module();
        for (index, result) in if_op.results().enumerate() {
            let yielded = if_op.blocks().filter_map(|block| module.ops(block).next_back()?.operands().get(index));
            if let Some(interval) = yielded.map(|&value| self.get_interval(module, value)).reduce(ValueRange::join) {
                self.set_interval(module, result, interval);
            }
        }
    }

    /// An interval that overflows a type narrower than 64 bits may wrap, and is dropped.
    fn set_interval(&mut self, module: &Module, value: ValueId, interval: ValueRange) {
        let interval = interval.saturate();
        let bit_width = scalar::get_bit_width(module, value).unwrap_or(64);
        if interval != ValueRange::UNBOUNDED && interval.fits_width(bit_width) {
            self.intervals.insert(value, interval);
        }
    }
}
