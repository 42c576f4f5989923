//! Interval arithmetic on the values that a tile, tensor or scalar may contain.

use super::ElementType;

/// All values are finite, and within `min..=max`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Range {
    pub min: i64,
    pub max: i64,
    /// A value may not be an integer, so sums and products may round.
    pub has_fraction: bool,
    /// The sign of a zero may depend on the expansion. It is cleared before it can reach an output.
    pub has_signed_zero: bool,
}

impl Range {
    pub const fn new(min: i64, max: i64) -> Self {
        Self { min, max, has_fraction: false, has_signed_zero: false }
    }

    pub const fn from_magnitude(magnitude: i64) -> Self {
        Self::new(-magnitude, magnitude)
    }

    pub fn get_magnitude(self) -> i64 {
        self.min.saturating_abs().max(self.max.saturating_abs())
    }

    /// Whether `element_type` represents every integer of the range.
    pub fn fits_type(self, element_type: ElementType) -> bool {
        self.get_magnitude() <= element_type.get_exact_limit()
    }

    pub fn contains_range(self, other: Self) -> bool {
        self.join_range(other) == self
    }

    pub fn join_range(self, other: Self) -> Self {
        Self {
            min: self.min.min(other.min),
            max: self.max.max(other.max),
            has_fraction: self.has_fraction || other.has_fraction,
            has_signed_zero: self.has_signed_zero || other.has_signed_zero,
        }
    }

    pub fn with_bounds(self, min: i64, max: i64) -> Self {
        Self { min, max, ..self }
    }

    pub fn with_fraction(self) -> Self {
        Self { has_fraction: true, ..self }
    }

    pub fn with_signed_zero(self) -> Self {
        Self { has_signed_zero: self.min <= 0 && self.max >= 0, ..self }
    }

    /// The range after a conversion to `element_type`: integers have no fraction and one zero.
    pub fn convert_to(self, element_type: ElementType) -> Self {
        if element_type.is_float() { self } else { Self::new(self.min, self.max) }
    }

    /// `None` unless all values are integers.
    pub fn require_integers(self) -> Option<Self> {
        (!self.has_fraction).then_some(self)
    }

    /// `None` unless all values are integers of `domain`.
    pub fn require_within(self, domain: Self) -> Option<Self> {
        self.require_integers().filter(|_| domain.min <= self.min && self.max <= domain.max)
    }

    pub fn compute_negation(self) -> Self {
        self.with_bounds(-self.max, -self.min).with_signed_zero()
    }

    pub fn compute_sum(self, other: Self) -> Option<Self> {
        Some(self.join_range(other).require_integers()?.with_bounds(self.min + other.min, self.max + other.max))
    }

    pub fn compute_difference(self, other: Self) -> Option<Self> {
        self.compute_sum(other.with_bounds(-other.max, -other.min))
    }

    pub fn compute_product(self, other: Self) -> Option<Self> {
        self.join_range(other).require_integers()?;
        let mut corners = [self.min * other.min, self.min * other.max, self.max * other.min, self.max * other.max];
        corners.sort_unstable();
        Some(Self::new(corners[0], corners[3]).with_signed_zero())
    }

    pub fn compute_max(self, other: Self) -> Self {
        self.join_range(other).with_bounds(self.min.max(other.min), self.max.max(other.max))
    }

    pub fn compute_min(self, other: Self) -> Self {
        self.join_range(other).with_bounds(self.min.min(other.min), self.max.min(other.max))
    }

    /// Contains the result of any bitwise op on the two ranges.
    pub fn compute_bitwise(self, other: Self) -> Self {
        let joined = self.join_range(other);
        let power_of_two = (joined.get_magnitude() as u64 + 1).next_power_of_two() as i64;
        Self::new(if joined.min < 0 { -power_of_two } else { 0 }, power_of_two - 1)
    }
}
