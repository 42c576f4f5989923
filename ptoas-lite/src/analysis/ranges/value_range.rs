//! The abstract domain of range analysis, and its arithmetic.

/// An over-approximation of an integer, read as signed. Bounds are inclusive.
///
/// Arithmetic is exact: [`truncate`](Self::truncate) or [`saturate`](Self::saturate) returns a result to 64 bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ValueRange {
    pub min: i128,
    pub max: i128,
    /// Divides every possible value. It is 0 only if the value is 0.
    pub divisor: i128,
}

impl ValueRange {
    /// Any 64-bit value.
    pub const UNBOUNDED: Self = Self { min: i64::MIN as i128, max: i64::MAX as i128, divisor: 1 };

    /// Any value of an integer type with `bit_width` bits.
    pub fn full(bit_width: u32) -> Self {
        let limit = 1 << (bit_width.clamp(1, 64) - 1);
        Self::between(-limit, limit - 1)
    }

    pub fn between(min: i128, max: i128) -> Self {
        Self { min, max, divisor: if min == max { min.abs() } else { 1 } }
    }

    pub fn constant(value: i64) -> Self {
        Self::between(value.into(), value.into())
    }

    pub fn as_constant(self) -> Option<i64> {
        if self.min == self.max { self.min.try_into().ok() } else { None }
    }

    /// Whether every value is representable as a signed integer of `bit_width` bits.
    pub fn fits_width(self, bit_width: u32) -> bool {
        let full = Self::full(bit_width);
        self.min >= full.min && self.max <= full.max
    }

    pub fn is_within(self, min: i64, max: i64) -> bool {
        self.min >= min.into() && self.max <= max.into()
    }

    pub fn is_multiple_of(self, unit: i64) -> bool {
        self.divisor.checked_rem(unit.into()) == Some(0)
    }

    /// The values that are in both ranges.
    pub fn intersect(self, other: Self) -> Self {
        let divisor = if self.divisor == 0 || other.divisor == 0 { 0 } else { self.divisor.max(other.divisor) };
        Self { min: self.min.max(other.min), max: self.max.min(other.max), divisor }
    }

    /// The smallest range that contains both.
    pub fn join(self, other: Self) -> Self {
        let divisor = compute_gcd(self.divisor, other.divisor);
        Self { min: self.min.min(other.min), max: self.max.max(other.max), divisor }
    }

    /// The range after truncation to `bit_width` bits. Only a power of two still divides a value that may wrap.
    pub(super) fn truncate(self, bit_width: u32) -> Self {
        let full = Self::full(bit_width);
        if self.fits_width(bit_width) && self.divisor <= -full.min {
            return self;
        }
        Self { divisor: 1 << self.divisor.trailing_zeros().min(bit_width - 1), ..full }
    }

    /// Clamps both bounds to 64 bits, and discards the divisor.
    pub fn saturate(self) -> Self {
        let clamp_bound = |bound: i128| bound.clamp(Self::UNBOUNDED.min, Self::UNBOUNDED.max);
        Self::between(clamp_bound(self.min), clamp_bound(self.max))
    }

    pub(super) fn zero_extend(self, bit_width: u32) -> Self {
        if self.min >= 0 || bit_width == 64 {
            self
        } else if self.max < 0 {
            Self::between(self.min + (1 << bit_width), self.max + (1 << bit_width))
        } else {
            Self { min: 0, max: (1 << bit_width) - 1, divisor: 1 << self.divisor.trailing_zeros().min(bit_width - 1) }
        }
    }

    pub fn add(self, other: Self) -> Self {
        Self { min: self.min + other.min, max: self.max + other.max, divisor: compute_gcd(self.divisor, other.divisor) }
    }

    pub fn scale(self, factor: i64) -> Self {
        self.multiply(Self::constant(factor))
    }

    pub(super) fn negate(self) -> Self {
        Self { min: -self.max, max: -self.min, divisor: self.divisor }
    }

    pub(super) fn multiply(self, other: Self) -> Self {
        let products = [self.min * other.min, self.min * other.max, self.max * other.min, self.max * other.max];
        let min = products.into_iter().fold(i128::MAX, i128::min);
        let max = products.into_iter().fold(i128::MIN, i128::max);
        Self { min, max, divisor: self.divisor * other.divisor }
    }

    /// Division by a positive constant; `divide_bound` must be monotonic.
    pub(super) fn divide(self, denominator: i128, divide_bound: impl Fn(i128) -> i128) -> Self {
        debug_assert!(denominator > 0);
        let divisor = if self.divisor % denominator == 0 { self.divisor / denominator } else { 1 };
        Self { min: divide_bound(self.min), max: divide_bound(self.max), divisor }
    }
}

pub(super) fn compute_gcd(lhs: i128, rhs: i128) -> i128 {
    match (lhs, rhs) {
        (_, 0) => lhs,
        // The most common case needs no 128-bit division.
        (1, _) | (_, 1) => 1,
        _ => compute_gcd(rhs, lhs % rhs),
    }
}
