//! Element types, and sample values. A value is an `f64`, which `ptobc` encodes independently of the simulator.

use ptobc::ir::{float_from_f64, float_to_f64};
use ptobc::schema::{NamedType, types};

#[derive(Clone, Copy, PartialEq)]
pub enum Element {
    Signed(u32),
    Unsigned(u32),
    Float(NamedType),
}

pub const I8: Element = Element::Signed(8);
pub const I16: Element = Element::Signed(16);
pub const I32: Element = Element::Signed(32);
pub const I64: Element = Element::Signed(64);
pub const U8: Element = Element::Unsigned(8);
pub const U16: Element = Element::Unsigned(16);
pub const U32: Element = Element::Unsigned(32);
pub const F8: Element = Element::Float(types::F8E4M3FN);
pub const F16: Element = Element::Float(types::F16);
pub const BF16: Element = Element::Float(types::BF16);
pub const F32: Element = Element::Float(types::F32);

pub const FLOATS: &[Element] = &[F16, F32];
pub const INTEGERS: &[Element] = &[I8, U16, I32];
pub const NUMBERS: &[Element] = &[I8, U8, I16, U32, F16, BF16, F32];
pub const FACTORS: &[Element] = &[I16, U32, F16, BF16, F32];

impl Element {
    pub fn get_name(self) -> String {
        match self {
            Self::Signed(bit_width) => format!("i{bit_width}"),
            Self::Unsigned(bit_width) => format!("ui{bit_width}"),
            Self::Float(named) => named.def().spelling.to_string(),
        }
    }

    pub fn get_byte_size(self) -> usize {
        match self {
            Self::Signed(bit_width) | Self::Unsigned(bit_width) => bit_width as usize / 8,
            Self::Float(named) => named.def().float.unwrap().bits as usize / 8,
        }
    }

    pub fn is_float(self) -> bool {
        matches!(self, Self::Float(_))
    }

    /// An integer is truncated and wraps. A float is rounded to nearest even.
    pub fn encode_value(self, value: f64) -> u64 {
        match self {
            Self::Float(named) => float_from_f64(named.def().float.unwrap(), value) as u64,
            _ => value as i128 as u64 & u64::MAX >> (64 - 8 * self.get_byte_size()),
        }
    }

    pub fn decode_bits(self, bits: u64) -> f64 {
        match self {
            Self::Float(named) => float_to_f64(named.def().float.unwrap(), bits.into()),
            Self::Signed(bit_width) => ((bits << (64 - bit_width)) as i64 >> (64 - bit_width)) as f64,
            Self::Unsigned(_) => bits as f64,
        }
    }

    pub fn round_value(self, value: f64) -> f64 {
        self.decode_bits(self.encode_value(value))
    }

    /// A nonzero value that every type of its kind has exactly: an integer of magnitude at most 120, or an eighth of one.
    pub fn make_sample(self, seed: usize, row: usize, column: usize) -> f64 {
        let hash = hash_position(seed, row, column);
        let magnitude = (hash / 2 % 120 + 1) as f64 / if self.is_float() { 8.0 } else { 1.0 };
        if hash.is_multiple_of(2) && !matches!(self, Self::Unsigned(_)) { -magnitude } else { magnitude }
    }
}

pub fn hash_position(seed: usize, row: usize, column: usize) -> usize {
    let key = ((seed << 20 | row << 12) + column + 1) as u64;
    let mixed = key.wrapping_mul(0x9E37_79B9_7F4A_7C15);
    ((mixed ^ mixed >> 29).wrapping_mul(0xBF58_476D_1CE4_E5B9) >> 40) as usize
}

pub fn compute_floored_remainder(lhs: f64, rhs: f64) -> f64 {
    let truncated = lhs % rhs;
    truncated + if truncated != 0.0 && (truncated < 0.0) != (rhs < 0.0) { rhs } else { 0.0 }
}
