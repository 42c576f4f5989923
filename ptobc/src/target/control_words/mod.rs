//! The bit fields of the A5's control words and of its control register, CTRL.
//!
//! A [`Layout`] lists the fields of one word. [`pack_word`] and [`unpack_word`] work on plain numbers. A compiler
//! implements [`WordArithmetic`] to generate code with the same algorithm.
//!
//! ```
//! use ptobc::schema::fields;
//! use ptobc::target::control_words::{matmul, pack_word, unpack_word};
//!
//! let word = pack_word(matmul::CONFIG, &[(fields::M.into(), 16), (fields::K.into(), 32)]);
//! assert_eq!(word, 0x020_010);
//! assert_eq!(unpack_word(matmul::CONFIG, word, fields::K), Some(32));
//! ```

mod layouts;

use std::fmt;
use std::ops::Range;

pub use layouts::*;

use crate::schema::FieldName;

/// The fields of one control word, in the order in which they are packed. Other bits are zero.
pub type Layout = &'static [BitField];

/// Identifies the value that a bit field encodes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FieldSource {
    /// An operand, or an integer or enum attribute, of the op. An absent one encodes as zero.
    Op(FieldName),
    /// A value that is computed from the op. The name is for diagnostics.
    Derived(&'static str),
}

impl FieldSource {
    /// The handle of the operand or attribute; `None` for a derived value.
    pub const fn get_op_field(self) -> Option<FieldName> {
        match self {
            Self::Op(field) => Some(field),
            Self::Derived(_) => None,
        }
    }
}

impl From<FieldName> for FieldSource {
    fn from(field: FieldName) -> Self {
        Self::Op(field)
    }
}

impl fmt::Display for FieldSource {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Op(field) => field.fmt(formatter),
            Self::Derived(name) => name.fmt(formatter),
        }
    }
}

/// A bitwise operation whose right operand is a constant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BitOp {
    /// Logical shift right.
    ShiftRight,
    /// Bitwise AND.
    And,
    /// Shift left.
    ShiftLeft,
}

/// The arithmetic that encodes a field, on plain numbers or on the values of some IR.
pub trait WordArithmetic {
    /// An integer of the word's width.
    type Value;

    /// Returns `value op immediate`. The operation may be an identity, which an implementation should fold.
    fn apply_bit_op(&mut self, op: BitOp, value: Self::Value, immediate: i64) -> Self::Value;

    /// Returns `lhs | rhs`.
    fn apply_or(&mut self, lhs: Self::Value, rhs: Self::Value) -> Self::Value;
}

struct ConstantArithmetic;

impl WordArithmetic for ConstantArithmetic {
    type Value = i64;

    fn apply_bit_op(&mut self, op: BitOp, value: i64, immediate: i64) -> i64 {
        match op {
            BitOp::ShiftRight => (value as u64 >> immediate) as i64,
            BitOp::And => value & immediate,
            BitOp::ShiftLeft => value << immediate,
        }
    }

    fn apply_or(&mut self, lhs: i64, rhs: i64) -> i64 {
        lhs | rhs
    }
}

/// Whether a value must be masked to keep it out of the neighbouring fields.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Masking {
    /// The value may have any bits set.
    Required,
    /// The value is at most [`BitField::get_max_unmasked_value`], or the user of the word ignores all higher bits.
    Redundant,
}

/// A bit field of a control word. It contains a value, or a contiguous slice of a value's bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BitField {
    /// The value that it encodes.
    pub source: FieldSource,
    /// The position of its lowest bit in the word.
    pub bit_offset: u32,
    /// Its number of bits.
    pub width: u32,
    /// The lowest bit of the value that it contains.
    pub first_bit: u32,
    /// The width of the whole value, which may be split over several fields.
    pub value_width: u32,
}

const fn define_field(name: FieldName, bit_offset: u32, width: u32) -> BitField {
    define_slice(name, bit_offset, 0..width, width)
}

const fn define_derived(name: &'static str, bit_offset: u32, width: u32) -> BitField {
    BitField { source: FieldSource::Derived(name), bit_offset, width, first_bit: 0, value_width: width }
}

/// A field that contains only `bits` of a value of `value_width` bits.
const fn define_slice(name: FieldName, bit_offset: u32, bits: Range<u32>, value_width: u32) -> BitField {
    let width = bits.end - bits.start;
    assert!(bit_offset + width <= 64 && bits.end <= value_width && value_width < 63);
    BitField { source: FieldSource::Op(name), bit_offset, width, first_bit: bits.start, value_width }
}

impl BitField {
    /// The field's bits within the word.
    pub const fn get_mask(self) -> i64 {
        ((1 << self.width) - 1) << self.bit_offset
    }

    /// The largest value that can be encoded.
    pub const fn get_max_value(self) -> i64 {
        (1 << self.value_width) - 1
    }

    /// The largest value that has no bit above the field's slice.
    pub const fn get_max_unmasked_value(self) -> i64 {
        (1 << (self.first_bit + self.width)) - 1
    }

    /// Returns a word with `value` in this field and zero elsewhere.
    pub fn encode_value<A: WordArithmetic>(self, arithmetic: &mut A, value: A::Value, masking: Masking) -> A::Value {
        let mask = if masking == Masking::Required { (1 << self.width) - 1 } else { -1 };
        let slice = arithmetic.apply_bit_op(BitOp::ShiftRight, value, self.first_bit.into());
        let truncated = arithmetic.apply_bit_op(BitOp::And, slice, mask);
        arithmetic.apply_bit_op(BitOp::ShiftLeft, truncated, self.bit_offset.into())
    }

    /// Returns `word` with `value` in this field, which must be zero in `word`.
    pub fn insert_value<A: WordArithmetic>(
        self,
        arithmetic: &mut A,
        word: A::Value,
        value: A::Value,
        masking: Masking,
    ) -> A::Value {
        let encoded = self.encode_value(arithmetic, value, masking);
        arithmetic.apply_or(word, encoded)
    }

    /// [`Self::encode_value`] for a plain number, which is truncated to the field.
    pub fn pack_value(self, value: i64) -> i64 {
        self.encode_value(&mut ConstantArithmetic, value, Masking::Required)
    }

    /// The bits of the value that this field of `word` contains, at their positions in the value.
    pub const fn unpack_value(self, word: i64) -> i64 {
        (((word & self.get_mask()) as u64 >> self.bit_offset) << self.first_bit) as i64
    }
}

/// Packs `values` into a word, truncating each to its fields. A field without a value is zero.
pub fn pack_word(layout: &[BitField], values: &[(FieldSource, i64)]) -> i64 {
    let mut word = 0;
    for field in layout {
        if let Some(&(_, value)) = values.iter().find(|(source, _)| *source == field.source) {
            word = field.insert_value(&mut ConstantArithmetic, word, value, Masking::Required);
        }
    }
    word
}

/// The value of `source` in `word`, reassembled from its slices; `None` if `layout` has no field for it.
pub fn unpack_word(layout: &[BitField], word: i64, source: impl Into<FieldSource>) -> Option<i64> {
    let source = source.into();
    let slices = layout.iter().filter(|field| field.source == source);
    slices.map(|field| field.unpack_value(word)).reduce(|value, slice| value | slice)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::schema::fields;

    #[test]
    fn oversized_value_does_not_reach_other_fields() {
        assert_eq!(pack_word(matmul::CONFIG, &[(fields::M.into(), 0x1005)]), 5);
        assert_eq!(pack_word(matmul::CONFIG, &[(fields::K.into(), -1)]), 0xFFF_000);
    }

    #[test]
    fn sign_bit_roundtrips() {
        let word = pack_word(matmul::CONFIG, &[(fields::ACC_INIT_VALUE.into(), 1)]);
        assert_eq!(word, i64::MIN);
        assert_eq!(unpack_word(matmul::CONFIG, word, fields::ACC_INIT_VALUE), Some(1));
        assert_eq!(unpack_word(matmul::CONFIG, word, fields::SID), None);
    }

    #[test]
    fn split_value_roundtrips() {
        let word = pack_word(fixpipe::OPTIONS, &[(fields::PRE_QUANT_MODE.into(), 0b10_0011)]);
        assert_eq!(word, 1 << 29 | 3 << 34);
        assert_eq!(unpack_word(fixpipe::OPTIONS, word, fields::PRE_QUANT_MODE), Some(0b10_0011));
    }

    #[test]
    fn table_address_drops_its_low_bits() {
        let word = fixpipe::SCALE_TABLE.pack_value(3 * 128 + 5);
        assert_eq!(word, 3 << 8);
        assert_eq!(fixpipe::SCALE_TABLE.unpack_value(word), 3 * 128);
    }

    /// The emitter's tests check the layouts in its intrinsic tables.
    #[test]
    fn fields_of_raw_operands_are_disjoint() {
        let layouts = [
            matmul::CONFIG,
            fixpipe::EXTENT,
            fixpipe::OUTER_LOOP,
            im2col::FEATURE_MAP,
            im2col::REPEATS,
            l1::LOOP_COUNTS,
            l1::LOOP_STRIDES,
            l1::FRACTAL_GROUPS,
            sort::LIST_ADDRESSES,
            sort::LIST_LENGTHS,
        ];
        for layout in layouts {
            let word = layout.iter().fold(0, |word, field| word | field.get_mask());
            assert_eq!(word.count_ones(), layout.iter().map(|field| field.width).sum::<u32>(), "{layout:?}");
        }
    }
}
