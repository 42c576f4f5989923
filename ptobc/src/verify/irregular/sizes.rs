//! Comparison, arithmetic and formatting of sizes, strides and offsets that may be [`DYNAMIC`].

use crate::ir::DYNAMIC;

/// Whether `lhs` and `rhs` can be equal at run time.
#[inline]
pub fn is_size_compatible(lhs: i64, rhs: i64) -> bool {
    lhs == rhs || lhs == DYNAMIC || rhs == DYNAMIC
}

/// Applies [`is_size_compatible`] element-wise. The lengths are not compared.
#[inline]
pub fn are_sizes_compatible(lhs: &[i64], rhs: &[i64]) -> bool {
    lhs.iter().zip(rhs).all(|(&lhs, &rhs)| is_size_compatible(lhs, rhs))
}

pub fn multiply_dynamic(lhs: i64, rhs: i64) -> i64 {
    match (lhs, rhs) {
        (0, _) | (_, 0) => 0,
        (DYNAMIC, _) | (_, DYNAMIC) => DYNAMIC,
        _ => lhs.wrapping_mul(rhs),
    }
}

pub fn add_dynamic(lhs: i64, rhs: i64) -> i64 {
    if lhs == DYNAMIC || rhs == DYNAMIC { DYNAMIC } else { lhs.wrapping_add(rhs) }
}

pub fn format_size(size: i64) -> String {
    if size == DYNAMIC { "?".into() } else { size.to_string() }
}

/// For example, `[4, ?]`.
pub fn format_sizes(sizes: &[i64]) -> String {
    let elements: Vec<_> = sizes.iter().copied().map(format_size).collect();
    format!("[{}]", elements.join(", "))
}
