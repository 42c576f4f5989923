//! The arguments that a kernel is launched with.

use std::fmt;

use crate::target::BLOCK_BYTES;

#[derive(Clone, Debug, PartialEq)]
pub enum Argument {
    /// For an integer or `index` parameter.
    Integer(i64),
    /// For a float parameter, whose type represents the value exactly.
    Float(f64),
    /// For a pointer parameter. No two parameters share a buffer.
    Buffer(Buffer),
}

/// Global memory that the kernel may read and write.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Buffer {
    pub element_type: ElementType,
    /// The initial contents, little-endian.
    pub bytes: Vec<u8>,
}

/// Displays as the name of the type in PTO text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ElementType {
    F32,
    F16,
    Bf16,
    I32,
    I16,
    I8,
}

impl ElementType {
    pub(super) const ALL: &[Self] = &[Self::F32, Self::F16, Self::Bf16, Self::I32, Self::I16, Self::I8];

    pub fn get_byte_size(self) -> usize {
        match self {
            Self::F32 | Self::I32 => 4,
            Self::F16 | Self::Bf16 | Self::I16 => 2,
            Self::I8 => 1,
        }
    }

    pub fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F16 | Self::Bf16)
    }

    /// The number of elements in a 32-byte block.
    pub(super) fn get_block_length(self) -> i64 {
        BLOCK_BYTES / self.get_byte_size() as i64
    }

    /// The type represents every integer of at most this magnitude.
    pub(super) fn get_exact_limit(self) -> i64 {
        match self {
            Self::F32 => 1 << f32::MANTISSA_DIGITS,
            Self::F16 => 1 << 11,
            Self::Bf16 => 1 << 8,
            Self::I32 => i32::MAX.into(),
            Self::I16 => i16::MAX.into(),
            Self::I8 => i8::MAX.into(),
        }
    }

    /// Returns the bit pattern of `value`, which is within the exact limit, in the low bytes.
    pub(super) fn encode_integer(self, value: i64) -> u32 {
        let float_bits = (value as f32).to_bits();
        match self {
            Self::F32 => float_bits,
            Self::Bf16 => float_bits >> 16,
            // Drops 13 mantissa bits, and changes the exponent bias from 127 to 15.
            Self::F16 if value != 0 => (float_bits >> 31 << 15) | ((float_bits << 1 >> 14) - ((127 - 15) << 10)),
            _ => value as u32,
        }
    }
}

impl fmt::Display for ElementType {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self {
            Self::F32 => "f32",
            Self::F16 => "f16",
            Self::Bf16 => "bf16",
            Self::I32 => "i32",
            Self::I16 => "i16",
            Self::I8 => "i8",
        })
    }
}

#[cfg(test)]
mod tests {
    use super::ElementType::*;

    #[test]
    fn integers_encode_as_ieee_floats() {
        assert_eq!([0, 1, -3, 2047].map(|value| F16.encode_integer(value)), [0, 0x3C00, 0xC200, 0x67FF]);
        assert_eq!([0, 1, -3, 255].map(|value| Bf16.encode_integer(value)), [0, 0x3F80, 0xC040, 0x437F]);
        assert_eq!(F32.encode_integer(-3), 0xC040_0000);
    }
}
