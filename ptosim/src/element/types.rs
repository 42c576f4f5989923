//! The element types of tiles, registers and scalars.

use std::fmt;

use ptobc::ir::Type;
use ptobc::schema::{NamedType, Signedness, types};

use super::format::Format;
use super::{Rounding, Saturation, from_f64};

/// A signless integer counts as signed, and `index` as `I64`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ElementType {
    I8,
    U8,
    I16,
    U16,
    I32,
    U32,
    I64,
    U64,
    F16,
    Bf16,
    F32,
    F64,
    F8E4M3,
    F8E5M2,
    Hif8,
    F8E8M0,
    /// Two 4-bit floats, the even one in the low nibble.
    F4E1M2x2,
    /// Two 4-bit floats, the even one in the low nibble.
    F4E2M1x2,
    Hif8x2,
    Bf16x2,
}

const FLOAT_TYPES: [(NamedType, ElementType); 12] = [
    (types::F16, ElementType::F16),
    (types::BF16, ElementType::Bf16),
    (types::F32, ElementType::F32),
    (types::F64, ElementType::F64),
    (types::F8E4M3FN, ElementType::F8E4M3),
    (types::F8E5M2, ElementType::F8E5M2),
    (types::HIF8, ElementType::Hif8),
    (types::F8E8M0, ElementType::F8E8M0),
    (types::F4E1M2X2, ElementType::F4E1M2x2),
    (types::F4E2M1X2, ElementType::F4E2M1x2),
    (types::HIF8X2, ElementType::Hif8x2),
    (types::BF16X2, ElementType::Bf16x2),
];

impl ElementType {
    /// `None` if `ty` is no scalar type, or one that the chips do not store.
    pub fn from_type(ty: &Type) -> Option<Self> {
        if let Some((signedness, bit_width)) = ty.integer_format() {
            let is_signed = signedness != Signedness::Unsigned;
            return (bit_width % 8 == 0).then(|| Self::from_integer_format(bit_width as usize / 8, is_signed))?;
        }
        let &Type::Named(named) = ty else { return None };
        FLOAT_TYPES.iter().find(|entry| entry.0 == named).map(|entry| entry.1)
    }

    /// The integer type of `byte_size` bytes, if there is one.
    pub fn from_integer_format(byte_size: usize, is_signed: bool) -> Option<Self> {
        let [signed, unsigned] = match byte_size {
            1 => [Self::I8, Self::U8],
            2 => [Self::I16, Self::U16],
            4 => [Self::I32, Self::U32],
            8 => [Self::I64, Self::U64],
            _ => return None,
        };
        Some(if is_signed { signed } else { unsigned })
    }

    #[inline]
    pub fn get_byte_size(self) -> usize {
        match self {
            Self::I8 | Self::U8 | Self::F8E4M3 | Self::F8E5M2 | Self::Hif8 | Self::F8E8M0 => 1,
            Self::F4E1M2x2 | Self::F4E2M1x2 => 1,
            Self::I16 | Self::U16 | Self::F16 | Self::Bf16 | Self::Hif8x2 => 2,
            Self::I32 | Self::U32 | Self::F32 | Self::Bf16x2 => 4,
            Self::I64 | Self::U64 | Self::F64 => 8,
        }
    }

    pub fn is_signed_integer(self) -> bool {
        matches!(self, Self::I8 | Self::I16 | Self::I32 | Self::I64)
    }

    pub fn is_unsigned_integer(self) -> bool {
        matches!(self, Self::U8 | Self::U16 | Self::U32 | Self::U64)
    }

    pub fn is_integer(self) -> bool {
        self.is_signed_integer() || self.is_unsigned_integer()
    }

    pub fn is_float(self) -> bool {
        !self.is_integer()
    }

    /// The number of values in an element: 2 for the packed types, else 1.
    pub fn get_value_count(self) -> usize {
        if matches!(self, Self::F4E1M2x2 | Self::F4E2M1x2 | Self::Hif8x2 | Self::Bf16x2) { 2 } else { 1 }
    }

    /// The bits of the minimum, which is -infinity for a float that has it.
    pub fn get_lowest_bits(self) -> u64 {
        self.get_extreme_bits(f64::NEG_INFINITY)
    }

    /// The bits of the maximum, which is +infinity for a float that has it.
    pub fn get_highest_bits(self) -> u64 {
        self.get_extreme_bits(f64::INFINITY)
    }

    /// The element whose values are all nearest to `infinity`.
    fn get_extreme_bits(self, infinity: f64) -> u64 {
        let format = Format::from_element_type(self);
        let bits = match format {
            // `f8E8M0` has no sign.
            _ if self == Self::F8E8M0 && infinity < 0.0 => 0,
            Format::Float(kind) if matches!(self, Self::F8E4M3 | Self::F8E8M0) => {
                kind.encode(infinity, Rounding::NearestEven, Saturation::On)
            }
            _ => from_f64(self, infinity),
        };
        if self.get_value_count() == 2 { bits | bits << format.get_bit_width() } else { bits }
    }
}

impl fmt::Display for ElementType {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        if let Some((named, _)) = FLOAT_TYPES.iter().find(|entry| entry.1 == *self) {
            return write!(formatter, "{}", named.def().spelling);
        }
        let prefix = if self.is_signed_integer() { "i" } else { "ui" };
        write!(formatter, "{prefix}{}", self.get_byte_size() * 8)
    }
}
