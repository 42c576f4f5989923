//! Append-only lists whose entries are distinct and can be found by value.

use std::hash::{BuildHasher, Hash, Hasher};
use std::ops::{Deref, Range};

use foldhash::fast::RandomState;
use hashbrown::HashTable;

/// A table starts with room for this many entries, which saves the smallest reallocations.
const MIN_CAPACITY: usize = 28;

const TYPICAL_LIST_LEN: usize = 24;

/// A hash index over an append-only list that is stored elsewhere. `get_key` returns the key at an index of that list.
#[derive(Clone, Default)]
pub struct HashIndex {
    /// Each index is stored with its hash, so that growing the table reads no key.
    entries: HashTable<(ShortHash, u32)>,
    hasher: RandomState,
}

#[derive(Clone, Copy, PartialEq)]
struct ShortHash(u32);

impl ShortHash {
    /// `HashTable` uses both the high and the low bits of a hash.
    #[inline(always)]
    fn to_u64(self) -> u64 {
        u64::from(self.0) << 32 | u64::from(self.0)
    }
}

impl HashIndex {
    #[inline(always)]
    pub fn find_index<K: Hash + Eq>(&self, key: K, get_key: impl Fn(usize) -> K) -> Option<usize> {
        self.find_hashed(self.compute_hash(&key), key, get_key)
    }

    /// Like [`find`](Self::find). If it returns `None`, the caller must append `key` to the list.
    #[inline(always)]
    pub fn find_or_add<K: Hash + Eq>(&mut self, key: K, get_key: impl Fn(usize) -> K) -> Option<usize> {
        let hash = self.compute_hash(&key);
        let found = self.find_hashed(hash, key, get_key);
        if found.is_none() {
            let index = self.entries.len() as u32;
            if index == 0 {
                self.reserve(MIN_CAPACITY);
            }
            self.entries.insert_unique(hash.to_u64(), (hash, index), |entry| entry.0.to_u64());
        }
        found
    }

    #[inline(always)]
    fn find_hashed<K: Eq>(&self, hash: ShortHash, key: K, get_key: impl Fn(usize) -> K) -> Option<usize> {
        let is_match = |&(entry_hash, index): &(ShortHash, u32)| entry_hash == hash && get_key(index as usize) == key;
        self.entries.find(hash.to_u64(), is_match).map(|&(_, index)| index as usize)
    }

    #[inline(always)]
    #[expect(clippy::manual_hash_one, reason = "that call is not inlined, and costs more than hashing a name")]
    fn compute_hash(&self, key: &impl Hash) -> ShortHash {
        let mut hasher = self.hasher.build_hasher();
        key.hash(&mut hasher);
        ShortHash(hasher.finish() as u32)
    }

    pub fn reserve(&mut self, count: usize) {
        self.entries.reserve(count, |entry| entry.0.to_u64());
    }

    /// Takes time proportional to the table's capacity.
    pub fn clear(&mut self) {
        self.entries.clear();
    }
}

#[derive(Clone)]
pub struct Interner<T> {
    entries: Vec<T>,
    index: HashIndex,
}

impl<T> Default for Interner<T> {
    fn default() -> Self {
        Self { entries: Vec::new(), index: HashIndex::default() }
    }
}

impl<T> Deref for Interner<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        &self.entries
    }
}

impl<T: Hash + Eq> Interner<T> {
    pub fn reserve(&mut self, count: usize) {
        self.entries.reserve(count);
        self.index.reserve(count);
    }

    pub fn find_index(&self, entry: &T) -> Option<usize> {
        self.index.find_index(entry, |index| &self.entries[index])
    }

    /// A new entry gets the next index.
    pub fn intern_entry(&mut self, entry: T) -> usize {
        self.index.find_or_add(&entry, |index| &self.entries[index]).unwrap_or_else(|| {
            if self.entries.is_empty() {
                self.entries.reserve(MIN_CAPACITY);
            }
            self.entries.push(entry);
            self.entries.len() - 1
        })
    }
}

impl<T: Hash + Eq> FromIterator<T> for Interner<T> {
    fn from_iter<I: IntoIterator<Item = T>>(entries: I) -> Self {
        let mut interner = Self::default();
        for entry in entries {
            interner.intern_entry(entry);
        }
        interner
    }
}

/// An [`Interner`] of lists, stored contiguously. The input limits keep the offsets within 32 bits.
#[derive(Clone)]
pub struct ListInterner<T> {
    pool: Vec<T>,
    /// The start offset of each list, followed by the end offset of the last, if there is one.
    bounds: Vec<u32>,
    index: HashIndex,
}

#[inline(always)]
fn get_range(bounds: &[u32], index: usize) -> Range<usize> {
    bounds[index] as usize..bounds[index + 1] as usize
}

impl<T> Default for ListInterner<T> {
    fn default() -> Self {
        Self { pool: Vec::new(), bounds: Vec::new(), index: HashIndex::default() }
    }
}

impl<T> std::ops::Index<usize> for ListInterner<T> {
    type Output = [T];

    #[inline]
    fn index(&self, index: usize) -> &[T] {
        &self.pool[get_range(&self.bounds, index)]
    }
}

impl<T: Copy + Hash + Eq> ListInterner<T> {
    pub fn len(&self) -> usize {
        self.bounds.len().saturating_sub(1)
    }

    pub fn reserve(&mut self, count: usize) {
        self.pool.reserve(count * TYPICAL_LIST_LEN);
        self.bounds.reserve(count + 1);
        self.index.reserve(count);
    }

    /// The total length of all lists.
    pub fn get_element_count(&self) -> usize {
        self.pool.len()
    }

    #[inline]
    pub fn find_index(&self, list: &[T]) -> Option<usize> {
        self.index.find_index(list, |index| &self[index])
    }

    /// A new list gets the next index.
    pub fn intern_list(&mut self, list: &[T]) -> usize {
        let Self { pool, bounds, index } = self;
        index.find_or_add(list, |index| &pool[get_range(bounds, index)]).unwrap_or_else(|| {
            if bounds.is_empty() {
                pool.reserve(MIN_CAPACITY * TYPICAL_LIST_LEN);
                bounds.reserve(MIN_CAPACITY + 1);
                bounds.push(0);
            }
            pool.extend_from_slice(list);
            bounds.push(pool.len().try_into().expect("the input limits keep a pool below 2^32 elements"));
            bounds.len() - 2
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn entries_keep_their_indices_as_the_table_grows() {
        let mut interner = Interner::default();
        for index in 0..10_000 {
            assert_eq!(interner.find_index(&(7 * index)), None);
            assert_eq!(interner.intern_entry(7 * index), index);
        }
        (0..10_000).for_each(|index| assert_eq!(interner.intern_entry(7 * index), index));
    }

    #[test]
    fn lists_that_differ_only_in_length_are_distinct() {
        let mut lists = ListInterner::default();
        (0..100).chain(0..100).for_each(|len| assert_eq!(lists.intern_list(&vec![0u8; len]), len));
        assert_eq!((lists.find_index(&[0, 0]), lists.find_index(&[1]), &lists[2]), (Some(2), None, &[0, 0][..]));
    }
}
