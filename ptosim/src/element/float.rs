//! Functions on `f32` and `f64` that give the same bits on every host.

use super::Rounding;

pub(super) trait Float: Sized {
    type Bits;

    /// The bits, with every NaN replaced by the positive quiet NaN.
    fn get_canonical_bits(self) -> Self::Bits;
    /// Propagates NaN, and orders -0 below +0.
    fn select_max(self, other: Self) -> Self;
    /// Propagates NaN, and orders -0 below +0.
    fn select_min(self, other: Self) -> Self;
    /// +0 for NaN and -0.
    fn compute_relu(self) -> Self;
    /// The remainder with the sign of `divisor`. A zero is +0.
    fn compute_floored_remainder(self, divisor: Self) -> Self;
    fn round_to_integral(self, rounding: Rounding) -> Self;
    fn compute_exp(self) -> Self;
    fn compute_log(self) -> Self;
    fn compute_fmod(self, divisor: Self) -> Self;
    fn compute_pow(self, exponent: Self) -> Self;
}

macro_rules! impl_float {
    ($ty:ty, $bits:ty, $nan_bits:expr, $exp:path) => {
        impl Float for $ty {
            type Bits = $bits;

            #[inline(always)]
            fn get_canonical_bits(self) -> $bits {
                // An integer comparison: the optimizer may treat all NaNs of a float operation as interchangeable.
                if self.abs().to_bits().cast_signed() > Self::INFINITY.to_bits().cast_signed() {
                    $nan_bits
                } else {
                    self.to_bits()
                }
            }

            #[inline(always)]
            fn select_max(self, other: Self) -> Self {
                -(-self).select_min(-other)
            }

            #[inline(always)]
            fn select_min(self, other: Self) -> Self {
                // The two selections differ only for zeros and NaN, where the union of their bits is -0 or NaN.
                let first = if self < other { self } else { other };
                let second = if other < self { other } else { self };
                Self::from_bits(first.to_bits() | second.to_bits())
            }

            #[inline(always)]
            fn compute_relu(self) -> Self {
                if self > 0.0 { self } else { 0.0 }
            }

            fn compute_floored_remainder(self, divisor: Self) -> Self {
                let remainder = self.compute_fmod(divisor);
                if remainder != 0.0 && (remainder < 0.0) != (divisor < 0.0) {
                    remainder + divisor
                } else {
                    remainder + 0.0
                }
            }

            #[inline(always)]
            fn round_to_integral(self, rounding: Rounding) -> Self {
                match rounding {
                    Rounding::NearestEven => self.round_ties_even(),
                    Rounding::NearestAway | Rounding::Hybrid => self.round(),
                    Rounding::Floor => self.floor(),
                    Rounding::Ceil => self.ceil(),
                    Rounding::Truncate => self.trunc(),
                    Rounding::Odd if self.trunc() == self => self,
                    Rounding::Odd => ((self.abs() * 0.5).floor() * 2.0 + 1.0).copysign(self),
                }
            }

            #[inline(always)]
            fn compute_exp(self) -> Self {
                $exp(self)
            }

            fn compute_log(self) -> Self {
                libm::Libm::<$ty>::log(self)
            }

            fn compute_fmod(self, divisor: Self) -> Self {
                libm::Libm::<$ty>::fmod(self, divisor)
            }

            fn compute_pow(self, exponent: Self) -> Self {
                libm::pow(self.into(), exponent.into()) as $ty
            }
        }
    };
}
impl_float!(f32, u32, 0x7FC0_0000, compute_exp_f32);
impl_float!(f64, u64, 0x7FF8_0000_0000_0000, libm::exp);

/// Branchless and within 1 ulp: `exp(value)` is `2^n * exp(r)`, with `|r| <= ln(2) / 2`.
#[inline(always)]
fn compute_exp_f32(value: f32) -> f32 {
    /// Adding 1.5 * 2^23 rounds to an integer, and leaves that in the low bits.
    const ROUNDING_BIAS: f32 = 12_582_912.0;
    const LN_2_HIGH: f32 = std::f32::consts::LN_2;
    const LN_2_LOW: f32 = (std::f64::consts::LN_2 - LN_2_HIGH as f64) as f32;

    // Masked attention scores underflow, and a multiplication that underflows is slow on some hosts.
    let underflows = value < -104.0;
    let clamped = if underflows { 0.0 } else { value };
    let clamped = if clamped > 89.0 { 89.0 } else { clamped };
    let biased = clamped.mul_add(std::f32::consts::LOG2_E, ROUNDING_BIAS);
    let n = biased - ROUNDING_BIAS;
    let r = n.mul_add(-LN_2_LOW, n.mul_add(-LN_2_HIGH, clamped));
    // The Taylor polynomial of degree 7, by Horner's method.
    let polynomial = r.mul_add(1.0 / 5040.0, 1.0 / 720.0).mul_add(r, 1.0 / 120.0).mul_add(r, 1.0 / 24.0);
    let polynomial = polynomial.mul_add(r, 1.0 / 6.0).mul_add(r, 0.5).mul_add(r, 1.0).mul_add(r, 1.0);
    // 2^n is two normal factors, so that only the last product overflows or is subnormal.
    let exponent = biased.to_bits().wrapping_sub(ROUNDING_BIAS.to_bits()) as i32;
    let first_factor = f32::from_bits((((exponent >> 1) + 127) << 23) as u32);
    let second_factor = f32::from_bits(((exponent - (exponent >> 1) + 127) << 23) as u32);
    if underflows { 0.0 } else { polynomial * first_factor * second_factor }
}
