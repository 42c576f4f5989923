//! The bit fields of an IEEE 754 binary format.

use crate::a5::masked_builder::LaneType;

pub const SINGLE: FloatFormat = FloatFormat { width: 32, fraction_bits: 23 };
pub const HALF: FloatFormat = FloatFormat { width: 16, fraction_bits: 10 };

#[derive(Clone, Copy)]
pub struct FloatFormat {
    pub width: u32,
    pub fraction_bits: i64,
}

impl FloatFormat {
    pub const fn get_unsigned_lane(self) -> LaneType {
        LaneType::Unsigned(self.width)
    }

    pub const fn get_signed_lane(self) -> LaneType {
        LaneType::Signed(self.width)
    }

    pub const fn get_sign_mask(self) -> i64 {
        1 << (self.width - 1)
    }

    /// The implicit leading bit of the significand, which has the position of the lowest exponent bit.
    pub const fn get_implicit_bit(self) -> i64 {
        1 << self.fraction_bits
    }

    pub const fn get_exponent_mask(self) -> i64 {
        self.get_sign_mask() - self.get_implicit_bit()
    }

    pub const fn get_bias(self) -> i64 {
        self.get_exponent_mask() >> (self.fraction_bits + 1)
    }
}
