//! The rule language's functions on numbers. `None` is unknown.

use pto_schema::Function;

use crate::ir::DYNAMIC;

/// Applies the binary `function`. Overflow saturates, and a division by zero is unknown.
#[inline]
pub fn eval_arithmetic(function: Function, lhs: Option<i64>, rhs: Option<i64>) -> Option<i64> {
    let lhs = lhs?;
    let rhs = rhs?;
    match function {
        Function::Add | Function::Sum => Some(lhs.saturating_add(rhs)),
        Function::Subtract => Some(lhs.saturating_sub(rhs)),
        Function::Multiply | Function::Product => Some(lhs.saturating_mul(rhs)),
        Function::Divide => lhs.checked_div(rhs),
        Function::Remainder => lhs.checked_rem(rhs),
        Function::CeilDiv => lhs.checked_add(rhs)?.checked_sub(1)?.checked_div(rhs),
        Function::Min => Some(lhs.min(rhs)),
        Function::Max => Some(lhs.max(rhs)),
        _ => None,
    }
}

/// `function` is `sum`, `product`, `min` or `max`.
pub fn reduce_numbers(function: Function, mut numbers: impl Iterator<Item = Option<i64>>) -> Option<i64> {
    let identity = match function {
        Function::Product => 1,
        Function::Min => i64::MAX,
        Function::Max => i64::MIN,
        _ => 0,
    };
    numbers.try_fold(identity, |result, number| eval_arithmetic(function, Some(result), number))
}

#[inline]
pub fn get_static_size(size: i64) -> Option<i64> {
    if size == DYNAMIC { None } else { Some(size) }
}

/// A negative `index` counts from the end.
pub fn get_element<T>(elements: &[T], index: i64) -> Option<&T> {
    elements.get(usize::try_from(if index < 0 { elements.len() as i64 + index } else { index }).ok()?)
}
