//! An index range in a pool, half the size of a `Range<usize>`.

use std::ops::Range;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Span {
    pub start: u32,
    pub end: u32,
}

impl Span {
    #[inline]
    pub fn from_range(range: Range<usize>) -> Self {
        debug_assert!(range.start <= range.end, "invalid range {range:?}");
        Self { start: range.start as u32, end: range.end as u32 }
    }

    /// Appends `items` to `pool` and returns their range.
    #[inline]
    pub fn append_to_pool<T>(pool: &mut Vec<T>, items: impl IntoIterator<Item = T>) -> Self {
        let start = pool.len();
        pool.extend(items);
        Self::from_range(start..pool.len())
    }

    #[inline]
    pub fn to_range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }

    #[inline]
    pub fn is_empty(self) -> bool {
        self.start == self.end
    }
}
