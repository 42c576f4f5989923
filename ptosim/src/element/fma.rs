//! Fused multiply-add.

use super::ElementType;
use super::lane::{Bf16, F16, Lane, get_lanes, get_lanes_mut, match_lane, vectorize};

/// Computes `lhs * rhs + addend`, with one rounding for floats. Integers wrap.
#[derive(Clone, Copy, Debug)]
pub struct FmaKernel {
    zip_slices: fn([&[u8]; 3], &mut [u8]),
    zip_bits: fn([u64; 3]) -> u64,
}

macro_rules! make_kernel {
    ($lane:ty, |$lhs:ident, $rhs:ident, $addend:ident| $body:expr) => {{
        #[inline(always)]
        fn compute([$lhs, $rhs, $addend]: [<$lane as Lane>::Value; 3]) -> <$lane as Lane>::Value {
            $body
        }
        Some(FmaKernel {
            zip_slices: |operands, result| {
                zip_three_lanes::<$lane>(
                    operands,
                    result,
                    #[inline(always)]
                    |values| compute(values),
                )
            },
            zip_bits: |operands| <$lane>::store_bits(compute(operands.map(<$lane>::load_bits))),
        })
    }};
}

impl FmaKernel {
    /// `None` unless `ty` is an integer, `f16`, `bf16`, `f32` or `f64`.
    pub fn resolve(ty: ElementType) -> Option<Self> {
        if ty.is_integer() {
            return match_lane!(ty, bits T => {
                make_kernel!(T, |lhs, rhs, addend| lhs.wrapping_mul(rhs).wrapping_add(addend))
            });
        }
        match ty {
            ElementType::F16 => make_kernel!(F16, |lhs, rhs, addend| compute_fma_to_odd(lhs, rhs, addend)),
            ElementType::Bf16 => make_kernel!(Bf16, |lhs, rhs, addend| compute_fma_to_odd(lhs, rhs, addend)),
            _ => {
                match_lane!(ty, [F32: f32, F64: f64], T => make_kernel!(T, |lhs, rhs, addend| lhs.mul_add(rhs, addend)))
            }
        }
    }

    #[inline]
    pub fn apply(&self, lhs: &[u8], rhs: &[u8], addend: &[u8], result: &mut [u8]) {
        (self.zip_slices)([lhs, rhs, addend], result);
    }

    #[inline]
    pub fn apply_bits(&self, lhs_bits: u64, rhs_bits: u64, addend_bits: u64) -> u64 {
        (self.zip_bits)([lhs_bits, rhs_bits, addend_bits])
    }
}

#[inline(always)]
fn zip_three_lanes<T: Lane>(operands: [&[u8]; 3], result: &mut [u8], compute: impl Fn([T::Value; 3]) -> T::Value) {
    vectorize(
        #[inline(always)]
        move || {
            let [lhs, rhs, addend] = operands;
            let operands = get_lanes::<T>(lhs).iter().zip(get_lanes::<T>(rhs)).zip(get_lanes::<T>(addend));
            for (result, ((lhs, rhs), addend)) in get_lanes_mut::<T>(result).iter_mut().zip(operands) {
                *result = T::store(compute([T::load(*lhs), T::load(*rhs), T::load(*addend)]));
            }
        },
    );
}

/// Rounds to odd, so that a second rounding to a 16-bit float is that of the exact value.
#[inline(always)]
fn compute_fma_to_odd(lhs: f32, rhs: f32, addend: f32) -> f32 {
    let product = f64::from(lhs) * f64::from(rhs);
    let addend = f64::from(addend);
    let sum = product + addend;
    let nearest = sum as f32;
    // Knuth's two-sum gives the rounding error of `sum` exactly.
    let rounded_addend = sum - product;
    let sum_error = (product - (sum - rounded_addend)) + (addend - rounded_addend);
    let error = (sum - f64::from(nearest)) + sum_error;
    // `error` is NaN if `sum` is not finite.
    let is_inexact = error.abs() > 0.0;
    let is_rounded_away = is_inexact & ((error < 0.0) != (sum < 0.0));
    f32::from_bits((nearest.to_bits() - u32::from(is_rounded_away)) | u32::from(is_inexact))
}
