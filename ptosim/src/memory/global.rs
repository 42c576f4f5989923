//! Global memory: the caller's buffers, in one 64-bit address space.

use std::ops::Range;
use std::sync::{PoisonError, RwLock};

use super::journal::Journal;
use crate::element::ElementType;

/// Buffers are 2 to this power bytes apart, so an access beyond one buffer does not reach another.
const BUFFER_SHIFT: u32 = 40;

/// The address of the byte at `offset` in the buffer with the index `buffer`. No buffer contains the address 0.
pub fn get_global_address(buffer: usize, offset: u64) -> i64 {
    ((buffer as i64 + 1) << BUFFER_SHIFT) + offset as i64
}

/// The index of the buffer that is nearest to `address`, which may not exist, and the offset from its start.
#[inline]
pub fn split_global_address(address: i64) -> (usize, i64) {
    let number = address.wrapping_add(1 << (BUFFER_SHIFT - 1)) >> BUFFER_SHIFT;
    ((number - 1) as usize, address.wrapping_sub(number << BUFFER_SHIFT))
}

enum Contents<'a> {
    ReadOnly(&'a [u8]),
    Writable(&'a mut [u8]),
}

/// Memory that a kernel's pointer arguments refer to.
pub struct Buffer<'a> {
    name: String,
    pub(crate) element_type: Option<ElementType>,
    contents: Contents<'a>,
}

impl<'a> Buffer<'a> {
    /// `name` identifies the buffer in diagnostics.
    pub fn new(name: impl Into<String>, bytes: &'a mut [u8]) -> Self {
        Self { name: name.into(), element_type: None, contents: Contents::Writable(bytes) }
    }

    /// A buffer that it is an error to write to.
    pub fn new_read_only(name: impl Into<String>, bytes: &'a [u8]) -> Self {
        Self { name: name.into(), element_type: None, contents: Contents::ReadOnly(bytes) }
    }

    /// Declares the type of the buffer's elements, so that a pointer parameter of another type is rejected. Bytes suit
    /// any pointer, and integers any pointer to a type of their size that is not an IEEE float.
    #[must_use]
    pub fn with_element_type(self, element_type: impl Into<Option<ElementType>>) -> Self {
        Self { element_type: element_type.into(), ..self }
    }

    pub fn get_bytes(&self) -> &[u8] {
        match &self.contents {
            Contents::ReadOnly(bytes) => bytes,
            Contents::Writable(bytes) => bytes,
        }
    }
}

/// A buffer that several blocks may access at once. Its lock is held for one access.
pub struct SharedBuffer<'a> {
    pub name: &'a str,
    pub byte_count: usize,
    contents: RwLock<(Contents<'a>, Journal)>,
}

impl SharedBuffer<'_> {
    pub fn read_contents(&self, read: impl FnOnce(&[u8])) {
        match &self.contents.read().unwrap_or_else(PoisonError::into_inner).0 {
            Contents::ReadOnly(bytes) => read(bytes),
            Contents::Writable(bytes) => read(bytes),
        }
    }

    /// `write` may change the ranges `written`. Returns false, without calling it, if the buffer is read-only.
    pub fn write_contents(&self, written: impl Iterator<Item = Range<usize>>, write: impl FnOnce(&mut [u8])) -> bool {
        let outcome = self.access_journal(|contents, journal| {
            written.for_each(|bytes| journal.save_pages(contents, &bytes));
            write(contents);
        });
        outcome.is_some()
    }

    /// `None` if the buffer is read-only.
    fn access_journal<T>(&self, access: impl FnOnce(&mut [u8], &mut Journal) -> T) -> Option<T> {
        match &mut *self.contents.write().unwrap_or_else(PoisonError::into_inner) {
            (Contents::Writable(contents), journal) => Some(access(contents, journal)),
            (Contents::ReadOnly(_), _) => None,
        }
    }
}

/// The first bytes in which two runs differ.
pub struct Difference {
    pub buffer_index: usize,
    pub bytes: Range<usize>,
}

pub struct GlobalMemory<'a> {
    pub buffers: Vec<SharedBuffer<'a>>,
}

impl<'a> GlobalMemory<'a> {
    pub fn new(buffers: &'a mut [Buffer]) -> Self {
        let buffers = buffers.iter_mut().map(|buffer| {
            let byte_count = buffer.get_bytes().len();
            let contents = match &mut buffer.contents {
                Contents::ReadOnly(bytes) => Contents::ReadOnly(bytes),
                Contents::Writable(bytes) => Contents::Writable(bytes),
            };
            SharedBuffer { name: &buffer.name, byte_count, contents: RwLock::new((contents, Journal::default())) }
        });
        Self { buffers: buffers.collect() }
    }

    /// For each buffer, whether it differs from its initial contents.
    pub fn get_changed_flags(&self) -> Vec<bool> {
        let is_changed = |contents: &mut [u8], journal: &mut Journal| {
            journal.find_difference(contents, &Journal::default()).is_some()
        };
        self.buffers.iter().map(|buffer| buffer.access_journal(is_changed).unwrap_or(false)).collect()
    }

    /// Restores the initial contents.
    pub fn undo_writes(&self) {
        for buffer in &self.buffers {
            buffer.access_journal(|contents, journal| std::mem::take(journal).restore_pages(contents, None));
        }
    }

    /// Restores the initial contents, and returns the written pages of each buffer.
    pub fn take_results(&self) -> Vec<Journal> {
        let take_pages = |buffer: &SharedBuffer| {
            let mut results = Journal::default();
            buffer.access_journal(|contents, journal| {
                std::mem::take(journal).restore_pages(contents, Some(&mut results))
            });
            results
        };
        self.buffers.iter().map(take_pages).collect()
    }

    /// The inverse of [`Self::take_results`].
    pub fn restore_results(&self, results: &[Journal]) {
        for (buffer, results) in self.buffers.iter().zip(results) {
            buffer.access_journal(|contents, journal| results.restore_pages(contents, Some(journal)));
        }
    }

    /// Compares the contents with those that [`Self::take_results`] removed.
    pub fn find_difference(&self, results: &[Journal]) -> Option<Difference> {
        self.buffers.iter().zip(results).enumerate().find_map(|(buffer_index, (buffer, results))| {
            let bytes = buffer.access_journal(|contents, journal| journal.find_difference(contents, results))??;
            Some(Difference { buffer_index, bytes })
        })
    }
}
