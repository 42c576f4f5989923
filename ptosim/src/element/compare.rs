//! Comparisons.

use ptobc::schema::cases::VectorCmp;

use super::ElementType;
use super::lane::{Lane, match_lane, zip_lanes};

/// With a NaN operand, only `Ne` is true.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Comparison {
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
}

impl From<VectorCmp> for Comparison {
    fn from(mode: VectorCmp) -> Self {
        match mode {
            VectorCmp::Eq => Self::Eq,
            VectorCmp::Ne => Self::Ne,
            VectorCmp::Lt => Self::Lt,
            VectorCmp::Le => Self::Le,
            VectorCmp::Gt => Self::Gt,
            VectorCmp::Ge => Self::Ge,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct CompareKernel {
    zip_slices: fn(&[u8], &[u8], &mut [u8]),
    zip_bits: fn(u64, u64) -> bool,
    swaps_operands: bool,
}

macro_rules! make_kernel {
    ($lane:ty, $operator:tt, $swaps_operands:expr) => {
        Some(CompareKernel {
            zip_slices: |lhs, rhs, result| {
                zip_lanes::<$lane, u8>(lhs, rhs, result, #[inline(always)] |lhs, rhs| u8::from(lhs $operator rhs))
            },
            zip_bits: |lhs, rhs| <$lane>::load_bits(lhs) $operator <$lane>::load_bits(rhs),
            swaps_operands: $swaps_operands,
        })
    };
}

impl CompareKernel {
    /// `None` unless `ty` is an integer, `f16`, `bf16`, `f32` or `f64`.
    pub fn resolve(comparison: Comparison, ty: ElementType) -> Option<Self> {
        match_lane!(ty, integer T => Self::resolve_lane::<T>(comparison))
            .or_else(|| match_lane!(ty, float T => Self::resolve_lane::<T>(comparison)))
    }

    fn resolve_lane<T: Lane>(comparison: Comparison) -> Option<Self> {
        match comparison {
            Comparison::Eq => make_kernel!(T, ==, false),
            Comparison::Ne => make_kernel!(T, !=, false),
            Comparison::Lt | Comparison::Gt => make_kernel!(T, <, comparison == Comparison::Gt),
            Comparison::Le | Comparison::Ge => make_kernel!(T, <=, comparison == Comparison::Ge),
        }
    }

    /// Writes one byte, 0 or 1, for each element.
    #[inline]
    pub fn apply(&self, lhs: &[u8], rhs: &[u8], result: &mut [u8]) {
        if self.swaps_operands { (self.zip_slices)(rhs, lhs, result) } else { (self.zip_slices)(lhs, rhs, result) }
    }

    #[inline]
    pub fn apply_bits(&self, lhs_bits: u64, rhs_bits: u64) -> bool {
        if self.swaps_operands { (self.zip_bits)(rhs_bits, lhs_bits) } else { (self.zip_bits)(lhs_bits, rhs_bits) }
    }
}
