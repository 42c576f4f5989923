//! Tracks which bytes of on-chip memory have been written.

use std::ops::Range;

use super::{Access, Location};
use crate::machine::Machine;
use crate::memory::{AccessKind, split_into_chunks};

const WORD_BITS: usize = u64::BITS as usize;

/// A bit for each byte. Missing words are zero.
#[derive(Default)]
pub struct WrittenBytes {
    words: Vec<u64>,
}

impl WrittenBytes {
    #[inline]
    pub fn insert_range(&mut self, bytes: Range<usize>) {
        if !self.has_full_words(&bytes) {
            self.set_bits(bytes);
        }
    }

    #[inline(never)]
    fn set_bits(&mut self, bytes: Range<usize>) {
        let word_count = bytes.end.div_ceil(WORD_BITS);
        if self.words.len() < word_count {
            self.words.resize(word_count, 0);
        }
        for (index, mask) in iter_masks(bytes) {
            self.words[index] |= mask;
        }
    }

    #[inline]
    pub fn contains_range(&self, bytes: Range<usize>) -> bool {
        self.has_full_words(&bytes)
            || iter_masks(bytes).all(|(index, mask)| self.words.get(index).is_some_and(|word| word & mask == mask))
    }

    /// Whether each word that has a bit of `bytes` is all ones.
    #[inline]
    fn has_full_words(&self, bytes: &Range<usize>) -> bool {
        let words = self.words.get(bytes.start / WORD_BITS..bytes.end.div_ceil(WORD_BITS));
        words.is_some_and(|words| words.iter().all(|&word| word == u64::MAX))
    }

    pub fn contains_byte(&self, byte: usize) -> bool {
        self.words.get(byte / WORD_BITS).is_some_and(|word| word >> (byte % WORD_BITS) & 1 != 0)
    }
}

/// The index of each word that has bits of `bytes`, and those bits.
#[inline]
fn iter_masks(bytes: Range<usize>) -> impl Iterator<Item = (usize, u64)> {
    split_into_chunks::<WORD_BITS>(bytes)
        .map(|(index, bits)| (index, u64::MAX >> (WORD_BITS - bits.len()) << bits.start))
}

impl Machine<'_> {
    #[inline]
    pub(super) fn track_initialization(&mut self, access: &Access) {
        let Location::OnChip(index) = access.location else { return };
        let written = &mut self.checker.written_bytes[index];
        if access.accessor.kind != AccessKind::Read {
            access.bursts.iter_ranges().for_each(|bytes| written.insert_range(bytes));
        } else if let Some(burst) = access.bursts.iter_ranges().find(|bytes| !written.contains_range(bytes.clone())) {
            self.add_uninitialized_suspect(index, burst);
        }
    }
}
