//! Ops with one operand.

use super::float::Float;
use super::lane::{Lane, map_lanes, match_lane};
use super::{ElementType, Rounding};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum UnaryOp {
    /// Wraps for integers, and clears the sign bit of floats.
    Abs,
    /// Wraps for integers, and inverts the sign bit of floats.
    Neg,
    /// Inverts the bits of any type.
    Not,
    /// The operand if it is above zero, else +0.
    Relu,
    Exp,
    Log,
    Sqrt,
    /// A square root and a division, each rounded to at least `f32`.
    Rsqrt,
    Recip,
    /// Rounds a float to an integral value of the same type.
    Round(Rounding),
}

#[derive(Clone, Copy, Debug)]
pub struct UnaryKernel {
    map_slice: fn(&[u8], &mut [u8]),
    map_bits: fn(u64) -> u64,
}

macro_rules! make_kernel {
    ($lane:ty, |$value:ident| $body:expr) => {{
        #[inline(always)]
        fn compute($value: <$lane as Lane>::Value) -> <$lane as Lane>::Value {
            $body
        }
        Some(UnaryKernel {
            map_slice: |source, result| {
                map_lanes::<$lane, $lane>(
                    source,
                    result,
                    #[inline(always)]
                    |value| compute(value),
                )
            },
            map_bits: |bits| <$lane>::store_bits(compute(<$lane>::load_bits(bits))),
        })
    }};
}

impl UnaryKernel {
    /// `None` if `op` is not defined on `ty`. Float arithmetic takes `f16`, `bf16`, `f32` and `f64`.
    pub fn resolve(op: UnaryOp, ty: ElementType) -> Option<Self> {
        use ElementType::{Bf16, F16, F32, F64};
        match (op, ty) {
            (UnaryOp::Not, _) => match_lane!(ty, bits T => make_kernel!(T, |value| !value)),
            (UnaryOp::Abs, F16 | Bf16 | F32 | F64) => {
                match_lane!(ty, bits T => make_kernel!(T, |value| value & T::MAX >> 1))
            }
            (UnaryOp::Neg, F16 | Bf16 | F32 | F64) => {
                match_lane!(ty, bits T => make_kernel!(T, |value| value ^ 1 << (T::BITS - 1)))
            }
            _ if ty.is_integer() => Self::resolve_integer(op, ty),
            _ => Self::resolve_float(op, ty),
        }
    }

    fn resolve_integer(op: UnaryOp, ty: ElementType) -> Option<Self> {
        match op {
            UnaryOp::Neg => match_lane!(ty, bits T => make_kernel!(T, |value| value.wrapping_neg())),
            UnaryOp::Abs | UnaryOp::Relu if ty.is_unsigned_integer() => {
                match_lane!(ty, bits T => make_kernel!(T, |value| value))
            }
            _ => match_lane!(ty, [I8: i8, I16: i16, I32: i32, I64: i64], T => match op {
                UnaryOp::Abs => make_kernel!(T, |value| value.wrapping_abs()),
                UnaryOp::Relu => make_kernel!(T, |value| value.max(0)),
                _ => None,
            }),
        }
    }

    fn resolve_float(op: UnaryOp, ty: ElementType) -> Option<Self> {
        use Rounding::{Ceil, Floor, Hybrid, NearestAway, NearestEven, Odd, Truncate};
        match_lane!(ty, float T => match op {
            UnaryOp::Relu => make_kernel!(T, |value| value.compute_relu()),
            UnaryOp::Exp => make_kernel!(T, |value| value.compute_exp()),
            UnaryOp::Log => make_kernel!(T, |value| value.compute_log()),
            UnaryOp::Sqrt => make_kernel!(T, |value| value.sqrt()),
            UnaryOp::Rsqrt => make_kernel!(T, |value| 1.0 / value.sqrt()),
            UnaryOp::Recip => make_kernel!(T, |value| 1.0 / value),
            UnaryOp::Round(NearestEven) => make_kernel!(T, |value| value.round_to_integral(NearestEven)),
            UnaryOp::Round(NearestAway) => make_kernel!(T, |value| value.round_to_integral(NearestAway)),
            UnaryOp::Round(Floor) => make_kernel!(T, |value| value.round_to_integral(Floor)),
            UnaryOp::Round(Ceil) => make_kernel!(T, |value| value.round_to_integral(Ceil)),
            UnaryOp::Round(Truncate) => make_kernel!(T, |value| value.round_to_integral(Truncate)),
            UnaryOp::Round(Odd) => make_kernel!(T, |value| value.round_to_integral(Odd)),
            UnaryOp::Round(Hybrid) | UnaryOp::Abs | UnaryOp::Neg | UnaryOp::Not => None,
        })
    }

    #[inline]
    pub fn apply(&self, source: &[u8], result: &mut [u8]) {
        (self.map_slice)(source, result);
    }

    #[inline]
    pub fn apply_bits(&self, bits: u64) -> u64 {
        (self.map_bits)(bits)
    }
}
