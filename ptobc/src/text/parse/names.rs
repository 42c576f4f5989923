//! A hash table keyed by names in the input text.

use std::hash::{Hash, Hasher};

use crate::interner::HashIndex;

/// A name in the input. Names of up to 8 bytes are stored inline, and are compared without reading the input.
#[derive(Clone, Copy)]
#[repr(Rust, packed(4))]
pub struct PackedName(u64);

/// A short name is packed as its ASCII bytes. A long name has this bit set, its offset in the upper 32 bits, and its
/// length in the lower 32.
const LONG_NAME_FLAG: u64 = 1 << 63;

impl PackedName {
    /// `text` starts at `start` in `input`, and is not empty.
    #[inline(always)]
    pub fn new(input: &[u8], start: usize, text: &[u8]) -> Self {
        Self(match (text.len(), input.get(start..).and_then(<[u8]>::first_chunk)) {
            (len @ 9.., _) => LONG_NAME_FLAG | (start as u64) << 32 | len as u64,
            (len, Some(&bytes)) => u64::from_le_bytes(bytes) & u64::MAX >> (64 - 8 * len),
            (_, None) => text.iter().rfold(0, |packed, &byte| packed << 8 | u64::from(byte)),
        })
    }

    #[inline(always)]
    fn to_key(self, input: &[u8]) -> NameKey<'_> {
        NameKey { packed: self.0, input }
    }
}

#[derive(Eq)]
struct NameKey<'s> {
    packed: u64,
    input: &'s [u8],
}

impl NameKey<'_> {
    #[inline]
    fn get_long_text(&self) -> &[u8] {
        &self.input[((self.packed & !LONG_NAME_FLAG) >> 32) as usize..][..self.packed as u32 as usize]
    }
}

impl PartialEq for NameKey<'_> {
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        self.packed == other.packed
            || self.packed & other.packed & LONG_NAME_FLAG != 0 && self.get_long_text() == other.get_long_text()
    }
}

impl Hash for NameKey<'_> {
    #[inline(always)]
    fn hash<H: Hasher>(&self, state: &mut H) {
        if self.packed & LONG_NAME_FLAG == 0 { state.write_u64(self.packed) } else { state.write(self.get_long_text()) }
    }
}

pub struct NameTable<T> {
    entries: Vec<(PackedName, T)>,
    index: HashIndex,
}

impl<T> Default for NameTable<T> {
    fn default() -> Self {
        Self { entries: Vec::new(), index: HashIndex::default() }
    }
}

impl<T> NameTable<T> {
    #[inline(always)]
    pub fn get(&self, input: &[u8], name: PackedName) -> Option<&T> {
        let index = self.index.find_index(name.to_key(input), |index| self.entries[index].0.to_key(input))?;
        Some(&self.entries[index].1)
    }

    /// Returns the entry for `name`, and whether it was just inserted.
    #[inline(always)]
    pub fn get_or_insert_with(
        &mut self,
        input: &[u8],
        name: PackedName,
        create_value: impl FnOnce() -> T,
    ) -> (&mut T, bool) {
        let existing_index = self.index.find_or_add(name.to_key(input), |index| self.entries[index].0.to_key(input));
        let index = existing_index.unwrap_or_else(|| {
            self.entries.push((name, create_value()));
            self.entries.len() - 1
        });
        (&mut self.entries[index].1, existing_index.is_none())
    }

    pub fn reserve(&mut self, count: usize) {
        self.entries.reserve(count);
        self.index.reserve(count);
    }

    pub fn iter_values(&self) -> impl ExactSizeIterator<Item = &T> {
        self.entries.iter().map(|entry| &entry.1)
    }

    pub fn clear(&mut self) {
        self.entries.clear();
        self.index.clear();
    }
}
