//! The transfer functions of range analysis: the range of a result, from the ranges of the operands.

use ptobc::ir::{Op, ValueId};
use ptobc::schema::ops;

use super::get_supported_width;
use super::value_range::{ValueRange, compute_gcd};
use crate::analysis::scalar::IntegerOp;
use crate::integer::Sign::{Signed, Unsigned};
use crate::integer::{self, Comparison, Folded, IntOp};

/// The range of the result of `op`, which may exceed the result's type: the caller decides how overflow behaves.
/// `None` if `op` has no transfer function for these operands.
pub fn evaluate_op(op: Op, mut get_range: impl FnMut(ValueId) -> ValueRange) -> Option<ValueRange> {
    let module = op.module();
    if let (ops::ARITH_SELECT | ops::PTO_SELECT, &[_, true_value, false_value]) = (op.kind(), op.operands()) {
        return Some(get_range(true_value).join(get_range(false_value)));
    }
    let integer_op = IntegerOp::from_op(op)?;
    let first_operand = *op.operands().first()?;
    let bit_width = get_supported_width(module, first_operand)?;
    let lhs = get_range(first_operand);
    match integer_op {
        IntegerOp::Resize(sign) => {
            let result_width = get_supported_width(module, op.results().next()?)?;
            match lhs.as_constant() {
                Some(value) => integer::resize_constant(value, bit_width, result_width, sign).map(ValueRange::constant),
                None if sign == Unsigned => Some(lhs.zero_extend(bit_width)),
                None => Some(lhs),
            }
        }
        IntegerOp::Binary(kind) => apply_binary_op(kind, lhs, get_range(op.operands()[1]), bit_width),
        IntegerOp::Compare(comparison) => {
            let is_true = compare_ranges(comparison, lhs, get_range(op.operands()[1]))?;
            Some(ValueRange::constant(-i64::from(is_true)))
        }
    }
}

/// The range of the induction variable of an `scf.for`, within its body.
pub fn compute_induction_range([lower, upper, step]: [ValueRange; 3]) -> ValueRange {
    let divisor = compute_gcd(lower.divisor, step.divisor).max(1);
    let limit = upper.max - 1;
    let max = match (lower.as_constant(), step.as_constant()) {
        (Some(_), Some(1..)) => limit - (limit - lower.min).rem_euclid(step.min),
        _ => limit - limit.rem_euclid(divisor),
    };
    ValueRange { min: lower.min, max: max.max(lower.min), divisor }
}

fn apply_binary_op(kind: IntOp, lhs: ValueRange, rhs: ValueRange, bit_width: u32) -> Option<ValueRange> {
    if let Some(Folded::Constant(value)) = kind.try_fold(lhs.as_constant(), rhs.as_constant(), bit_width) {
        return Some(ValueRange::constant(value));
    }
    let divisor = compute_gcd(lhs.divisor, rhs.divisor);
    let are_non_negative = lhs.min >= 0 && rhs.min >= 0;
    let ignores_sign = |sign| sign == Signed || are_non_negative;
    let constant = rhs.as_constant().map(i128::from);
    let denominator = constant.filter(|&constant| constant > 0);
    let power_of_two = constant.filter(|shift| (0..bit_width.into()).contains(shift)).map(|shift| 1 << shift);
    Some(match kind {
        IntOp::Add => lhs.add(rhs),
        IntOp::Sub => lhs.add(rhs.negate()),
        IntOp::Mul => lhs.multiply(rhs),
        IntOp::Shl => lhs.multiply(ValueRange::between(power_of_two?, power_of_two?)),
        IntOp::Min(sign) if ignores_sign(sign) => {
            ValueRange { min: lhs.min.min(rhs.min), max: lhs.max.min(rhs.max), divisor }
        }
        IntOp::Max(sign) if ignores_sign(sign) => {
            ValueRange { min: lhs.min.max(rhs.min), max: lhs.max.max(rhs.max), divisor }
        }
        IntOp::Min(_) => ValueRange { min: 0, max: get_non_negative_bound(lhs, rhs)?, divisor },
        IntOp::And => {
            let zero_bit_count = lhs.divisor.trailing_zeros().max(rhs.divisor.trailing_zeros()).min(bit_width - 1);
            let bounded = get_non_negative_bound(lhs, rhs).map(|max| ValueRange::between(0, max));
            ValueRange { divisor: 1 << zero_bit_count, ..bounded.unwrap_or(ValueRange::full(bit_width)) }
        }
        IntOp::Rem(sign) => {
            let denominator = denominator?;
            // An unsigned remainder reads a negative dividend modulo a power of two.
            let is_exact = ignores_sign(sign) || denominator.count_ones() == 1;
            if is_exact && divisor == denominator {
                return Some(ValueRange::between(0, 0));
            }
            let min = if sign == Signed && lhs.min < 0 { 1 - denominator } else { 0 };
            let max = if lhs.min >= 0 { lhs.max.min(denominator - 1) } else { denominator - 1 };
            ValueRange { min, max, divisor: if is_exact { divisor } else { 1 } }
        }
        IntOp::Div(sign) if ignores_sign(sign) => {
            let denominator = denominator?;
            lhs.divide(denominator, |value| value / denominator)
        }
        IntOp::CeilDiv(sign) if ignores_sign(sign) => {
            let denominator = denominator?;
            lhs.divide(denominator, |value| -(-value).div_euclid(denominator))
        }
        IntOp::Shr(sign) if ignores_sign(sign) => {
            let denominator = power_of_two?;
            lhs.divide(denominator, |value| value.div_euclid(denominator))
        }
        _ => return None,
    })
}

/// The smallest upper bound among the operands that are non-negative.
fn get_non_negative_bound(lhs: ValueRange, rhs: ValueRange) -> Option<i128> {
    [lhs, rhs].into_iter().filter(|range| range.min >= 0).map(|range| range.max).min()
}

/// The result of `comparison`, if it is the same for all values in `lhs` and `rhs`.
fn compare_ranges(comparison: Comparison, lhs: ValueRange, rhs: ValueRange) -> Option<bool> {
    let is_less = |sign, lhs: ValueRange, rhs: ValueRange| {
        if sign == Unsigned && (lhs.min < 0 || rhs.min < 0) {
            None
        } else if lhs.max < rhs.min {
            Some(true)
        } else {
            (lhs.min >= rhs.max).then_some(false)
        }
    };
    match comparison {
        Comparison::Lt(sign) => is_less(sign, lhs, rhs),
        Comparison::Gt(sign) => is_less(sign, rhs, lhs),
        Comparison::Ge(sign) => is_less(sign, lhs, rhs).map(|result| !result),
        Comparison::Le(sign) => is_less(sign, rhs, lhs).map(|result| !result),
        Comparison::Ne => compare_ranges(Comparison::Eq, lhs, rhs).map(|result| !result),
        Comparison::Eq if lhs.max < rhs.min || rhs.max < lhs.min => Some(false),
        Comparison::Eq => (lhs.min == lhs.max && rhs.min == rhs.max).then_some(true),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const BIT_WIDTH: u32 = 5;

    fn list_values(range: ValueRange) -> impl Iterator<Item = i64> {
        (range.min..=range.max).filter(move |&value| contains_value(range, value)).map(|value| value as i64)
    }

    fn list_value_pairs(lhs: ValueRange, rhs: ValueRange) -> impl Iterator<Item = (i64, i64)> {
        list_values(lhs).flat_map(move |left| list_values(rhs).map(move |right| (left, right)))
    }

    fn contains_value(range: ValueRange, value: i128) -> bool {
        (range.min..=range.max).contains(&value) && value.checked_rem(range.divisor).unwrap_or(value) == 0
    }

    fn list_range_pairs() -> Vec<(ValueRange, ValueRange)> {
        let intervals = [(-16, 15, 1), (-15, 15, 3), (-12, -4, 4), (0, 12, 6), (0, 7, 1), (4, 12, 4)];
        let mut ranges = intervals.map(|(min, max, divisor)| ValueRange { min, max, divisor }).to_vec();
        ranges.extend([-16, -1, 0, 1, 2, 3, 4, 6].map(|constant| ValueRange::between(constant, constant)));
        ranges.iter().flat_map(|&lhs| ranges.iter().map(move |&rhs| (lhs, rhs))).collect()
    }

    #[test]
    fn binary_op_ranges_contain_every_result() {
        use IntOp::*;
        let signed_ops = [Signed, Unsigned].map(|sign| [Shr, Div, Rem, Min, Max, CeilDiv].map(|kind| kind(sign)));
        for kind in [Add, Sub, Mul, And, Or, Shl].into_iter().chain(signed_ops.into_iter().flatten()) {
            for (lhs, rhs) in list_range_pairs() {
                let Some(range) = apply_binary_op(kind, lhs, rhs, BIT_WIDTH) else { continue };
                for (left, right) in list_value_pairs(lhs, rhs) {
                    if let Some(Folded::Constant(result)) = kind.try_fold(Some(left), Some(right), BIT_WIDTH) {
                        assert!(
                            contains_value(range.truncate(BIT_WIDTH), result.into()),
                            "{kind:?} {left} {right}: {range:?}"
                        );
                    }
                }
            }
        }
    }

    #[test]
    fn induction_ranges_contain_every_iteration() {
        for (lower, upper) in list_range_pairs() {
            for step in [1, 3, 4] {
                let range = compute_induction_range([lower, upper, ValueRange::constant(step)]);
                for (start, end) in list_value_pairs(lower, upper) {
                    for value in (start..end).step_by(step as usize) {
                        assert!(contains_value(range, value.into()), "{start} to {end} step {step}: {range:?}");
                    }
                }
            }
        }
    }

    #[test]
    fn constant_loop_bounds_yield_the_exact_last_iteration() {
        let range = compute_induction_range([1, 12, 4].map(ValueRange::constant));
        assert_eq!(range, ValueRange::between(1, 9));
    }

    #[test]
    fn decided_comparisons_are_correct_for_every_value() {
        use Comparison::*;
        let orderings = [Signed, Unsigned].map(|sign| [Lt, Le, Gt, Ge].map(|comparison| comparison(sign)));
        for comparison in [Eq, Ne].into_iter().chain(orderings.into_iter().flatten()) {
            for (lhs, rhs) in list_range_pairs() {
                let Some(expected) = compare_ranges(comparison, lhs, rhs) else { continue };
                for (left, right) in list_value_pairs(lhs, rhs) {
                    assert_eq!(
                        comparison.evaluate_constants(left, right, BIT_WIDTH),
                        expected,
                        "{comparison:?} {left} {right}"
                    );
                }
            }
        }
    }
}
