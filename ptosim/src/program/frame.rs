//! The storage of SSA values. Each value has a fixed range of 64-bit words in the frame of its core.
//!
//! | type | contents |
//! |---|---|
//! | integer, float | its bits in one word; the higher bits are unspecified |
//! | pointer | its address in one word |
//! | register, builtin vector | its elements |
//! | mask | one bit for each byte of a register |
//! | VMI mask | one byte, 0 or 1, for each lane |
//! | tile, view, memref | a descriptor that starts with the address |

use std::marker::PhantomData;
use std::ops::Range;

use bytemuck::Pod;
use ptobc::schema::Space;

use crate::machine::Machine;
use crate::memory::{Address, MemoryId};

pub const WORD_BYTES: usize = 8;

#[derive(Clone, Default)]
pub struct Frame {
    words: Vec<u64>,
}

/// A frame without the slot of one result.
pub struct OperandFrame<'a> {
    lower_words: &'a [u64],
    higher_words: &'a [u64],
    /// The index in the frame of `higher_words[0]`.
    higher_start: usize,
}

/// The storage of one value, as bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ValueSlot {
    first_word: u32,
    byte_count: u32,
}

/// The storage of one value, as a `T`.
pub struct Slot<T> {
    first_word: u32,
    ty: PhantomData<fn() -> T>,
}

impl<T> Clone for Slot<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Slot<T> {}

/// An integer, float or pointer of at most 64 bits.
#[derive(Clone, Copy)]
pub struct Scalar {
    word: Slot<u64>,
    unused_bit_count: u32,
}

/// A pointer or memref.
#[derive(Clone, Copy)]
pub struct Pointer {
    pub address: Scalar,
    pub space: Space,
    /// The unit of its offsets.
    pub element_bytes: i64,
}

impl ValueSlot {
    pub fn get_byte_count(self) -> usize {
        self.byte_count as usize
    }

    /// The first bytes of the slot as a `T`, which must fit in its words.
    pub fn cast<T: Pod>(self) -> Slot<T> {
        assert!(size_of::<T>() <= self.get_words().len() * WORD_BYTES, "a slot is sized by its value's type");
        Slot { first_word: self.first_word, ty: PhantomData }
    }

    pub fn overlaps(self, other: Self) -> bool {
        self.get_words().start < other.get_words().end && other.get_words().start < self.get_words().end
    }

    /// The address of a descriptor.
    pub fn get_first_word(self) -> Self {
        Self { byte_count: WORD_BYTES as u32, ..self }
    }

    /// The first word of the slot, as a scalar of `bit_width` bits, from 1 to 64.
    pub fn to_scalar(self, bit_width: u32) -> Scalar {
        Scalar { word: self.cast(), unused_bit_count: 64 - bit_width }
    }

    #[inline]
    fn get_words(self) -> Range<usize> {
        self.first_word as usize..self.first_word as usize + self.get_byte_count().div_ceil(WORD_BYTES)
    }
}

impl Scalar {
    pub fn get_bit_width(self) -> u32 {
        64 - self.unused_bit_count
    }
}

impl Frame {
    /// Appends a zeroed slot.
    pub fn allocate_slot(&mut self, byte_count: usize) -> ValueSlot {
        let slot = ValueSlot { first_word: self.words.len() as u32, byte_count: byte_count as u32 };
        self.words.resize(slot.get_words().end, 0);
        slot
    }

    pub fn get_byte_count(&self) -> usize {
        self.words.len() * WORD_BYTES
    }

    /// Covers the slots that were allocated since the frame had `start_byte_count` bytes.
    pub fn get_suffix(&self, start_byte_count: usize) -> ValueSlot {
        let byte_count = (self.get_byte_count() - start_byte_count) as u32;
        ValueSlot { first_word: (start_byte_count / WORD_BYTES) as u32, byte_count }
    }

    #[inline]
    pub fn get_ref<T: Pod>(&self, slot: Slot<T>) -> &T {
        cast_words(&self.words[slot.first_word as usize..])
    }

    #[inline]
    fn split_words(&mut self, first_word: u32, byte_count: usize) -> (OperandFrame<'_>, &mut [u64]) {
        let (lower_words, words) = self.words.split_at_mut(first_word as usize);
        let (words, higher_words) = words.split_at_mut(byte_count.div_ceil(WORD_BYTES));
        (OperandFrame { higher_start: lower_words.len() + words.len(), lower_words, higher_words }, words)
    }

    /// Borrows `result` for writing, and all other slots for reading, so that an op computes its result in place.
    #[inline]
    pub fn split_result<T: Pod>(&mut self, result: Slot<T>) -> (OperandFrame<'_>, &mut T) {
        let (operands, words) = self.split_words(result.first_word, size_of::<T>());
        (operands, bytemuck::from_bytes_mut(&mut bytemuck::cast_slice_mut(words)[..size_of::<T>()]))
    }

    #[inline]
    pub fn get_mut<T: Pod>(&mut self, slot: Slot<T>) -> &mut T {
        let words = &mut self.words[slot.first_word as usize..][..size_of::<T>().div_ceil(WORD_BYTES)];
        bytemuck::from_bytes_mut(&mut bytemuck::cast_slice_mut(words)[..size_of::<T>()])
    }

    #[inline]
    pub fn set<T: Pod>(&mut self, slot: Slot<T>, value: T) {
        *self.get_mut(slot) = value;
    }

    #[inline]
    pub fn get_bytes(&self, slot: ValueSlot) -> &[u8] {
        &bytemuck::cast_slice(&self.words[slot.get_words()])[..slot.get_byte_count()]
    }

    #[inline]
    pub fn get_bytes_mut(&mut self, slot: ValueSlot) -> &mut [u8] {
        &mut bytemuck::cast_slice_mut(&mut self.words[slot.get_words()])[..slot.get_byte_count()]
    }

    /// The bytes of `operands`, and those of `result`, which must be another slot.
    #[inline]
    pub fn split_bytes<const N: usize>(
        &mut self,
        operands: [ValueSlot; N],
        result: ValueSlot,
    ) -> ([&[u8]; N], &mut [u8]) {
        let (frame, words) = self.split_words(result.first_word, result.get_byte_count());
        let operands =
            operands.map(|slot| &bytemuck::cast_slice(frame.get_words(slot.first_word))[..slot.get_byte_count()]);
        (operands, &mut bytemuck::cast_slice_mut(words)[..result.get_byte_count()])
    }

    /// The slots must have the same number of words.
    #[inline]
    pub fn copy_value(&mut self, source: ValueSlot, destination: ValueSlot) {
        if source.get_byte_count().div_ceil(WORD_BYTES) == 1 {
            self.words[destination.first_word as usize] = self.words[source.first_word as usize];
        } else {
            // Most values are scalars, for which a call of `memmove` would dominate.
            if source.get_byte_count() <= WORD_BYTES {
                self.words[destination.first_word as usize] = self.words[source.first_word as usize];
            } else {
                self.words.copy_within(source.get_words(), destination.first_word as usize);
            }
        }
    }

    /// `source` and `destination` are each a slot and a byte offset in it.
    pub fn copy_bytes(&mut self, source: (ValueSlot, usize), destination: (ValueSlot, usize), byte_count: usize) {
        let [start, destination_start] =
            [source, destination].map(|(slot, offset)| slot.first_word as usize * WORD_BYTES + offset);
        bytemuck::cast_slice_mut::<_, u8>(&mut self.words).copy_within(start..start + byte_count, destination_start);
    }
}

impl<'a> OperandFrame<'a> {
    /// `slot` must not be the result.
    #[inline]
    pub fn get_ref<T: Pod>(&self, slot: Slot<T>) -> &'a T {
        cast_words(self.get_words(slot.first_word))
    }

    /// The words from `first_word` up to the result, or to the end of the frame.
    #[inline]
    fn get_words(&self, first_word: u32) -> &'a [u64] {
        match (first_word as usize).checked_sub(self.higher_start) {
            Some(index) => &self.higher_words[index..],
            None => &self.lower_words[first_word as usize..],
        }
    }

    /// The value, zero-extended.
    #[inline]
    pub fn get_bits(&self, scalar: Scalar) -> u64 {
        self.get_ref(scalar.word) & u64::MAX >> scalar.unused_bit_count
    }
}

/// The first bytes of `words` as a `T`.
#[inline]
fn cast_words<T: Pod>(words: &[u64]) -> &T {
    bytemuck::from_bytes(&bytemuck::cast_slice(&words[..size_of::<T>().div_ceil(WORD_BYTES)])[..size_of::<T>()])
}

impl Machine<'_> {
    #[inline]
    pub fn get<T: Pod>(&self, slot: Slot<T>) -> T {
        *self.core.frame.get_ref(slot)
    }

    #[inline]
    pub fn set<T: Pod>(&mut self, slot: Slot<T>, value: T) {
        self.core.frame.set(slot, value);
    }

    /// The value, sign-extended.
    #[inline]
    pub fn get_int(&self, scalar: Scalar) -> i64 {
        (self.get(scalar.word) << scalar.unused_bit_count) as i64 >> scalar.unused_bit_count
    }

    /// The value, zero-extended.
    #[inline]
    pub fn get_bits(&self, scalar: Scalar) -> u64 {
        self.get(scalar.word) << scalar.unused_bit_count >> scalar.unused_bit_count
    }

    #[inline]
    pub fn get_bool(&self, scalar: Scalar) -> bool {
        self.get_bits(scalar) != 0
    }

    /// Sets the value to the low bits of `value`.
    #[inline]
    pub fn set_int(&mut self, scalar: Scalar, value: i64) {
        self.set(scalar.word, value as u64);
    }

    #[inline]
    pub fn set_bits(&mut self, scalar: Scalar, bits: u64) {
        self.set(scalar.word, bits);
    }

    #[inline]
    pub fn get_address(&self, pointer: Pointer) -> Address {
        let memory = MemoryId::from_space(pointer.space, self.core.id.get_subblock());
        Address { memory, offset: self.get_int(pointer.address) }
    }

    /// The address of the element at the index `offset` from `pointer`.
    #[inline]
    pub fn get_element_address(&self, pointer: Pointer, offset: Scalar) -> Address {
        self.get_address(pointer).add_scaled(self.get_int(offset), pointer.element_bytes)
    }
}
