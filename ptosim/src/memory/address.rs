//! Addresses, and the regions that an op accesses.

use std::ops::Range;

use ptobc::schema::Space;
use ptobc::target::Memory;

/// A memory that a block can access.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum MemoryId {
    Global,
    /// The vector buffer of this sub-block.
    Vector(u8),
    Matrix,
    Left,
    Right,
    Accumulator,
    Bias,
    Fixpipe,
    LeftScales,
    RightScales,
    /// Local arrays. Only scalar ops access them.
    Stack,
    /// The part of the fixpipe buffer that has the per-channel ReLU slopes.
    Slopes,
}

impl MemoryId {
    /// In the order of [`Self::get_on_chip_index`].
    pub const ON_CHIP: [Self; 12] = [
        Self::Vector(0),
        Self::Vector(1),
        Self::Matrix,
        Self::Left,
        Self::Right,
        Self::Accumulator,
        Self::Bias,
        Self::Fixpipe,
        Self::LeftScales,
        Self::RightScales,
        Self::Stack,
        Self::Slopes,
    ];

    /// The memory of `space`, as the core of `subblock` sees it.
    #[inline]
    pub fn from_space(space: Space, subblock: u8) -> Self {
        match space {
            Space::Zero | Space::Gm => Self::Global,
            Space::Vec => Self::Vector(subblock),
            Space::Mat => Self::Matrix,
            Space::Left => Self::Left,
            Space::Right => Self::Right,
            Space::Acc => Self::Accumulator,
            Space::Bias => Self::Bias,
            Space::Scaling => Self::Fixpipe,
        }
    }

    #[inline]
    pub fn from_memory(memory: Memory, subblock: u8) -> Self {
        match memory {
            Memory::Space(space) => Self::from_space(space, subblock),
            Memory::LeftScales => Self::LeftScales,
            Memory::RightScales => Self::RightScales,
        }
    }

    /// `None` for the stack.
    pub fn to_memory(self) -> Option<Memory> {
        Some(Memory::Space(match self {
            Self::Global => Space::Gm,
            Self::Vector(_) => Space::Vec,
            Self::Matrix => Space::Mat,
            Self::Left => Space::Left,
            Self::Right => Space::Right,
            Self::Accumulator => Space::Acc,
            Self::Bias => Space::Bias,
            Self::Fixpipe | Self::Slopes => Space::Scaling,
            Self::LeftScales => return Some(Memory::LeftScales),
            Self::RightScales => return Some(Memory::RightScales),
            Self::Stack => return None,
        }))
    }

    /// The index in [`Self::ON_CHIP`]; `None` for global memory.
    #[inline]
    pub fn get_on_chip_index(self) -> Option<usize> {
        Some(match self {
            Self::Global => return None,
            Self::Vector(subblock) => subblock.into(),
            Self::Matrix => 2,
            Self::Left => 3,
            Self::Right => 4,
            Self::Accumulator => 5,
            Self::Bias => 6,
            Self::Fixpipe => 7,
            Self::LeftScales => 8,
            Self::RightScales => 9,
            Self::Stack => 10,
            Self::Slopes => 11,
        })
    }

    /// The name in diagnostics.
    pub fn get_name(self) -> &'static str {
        if self == Self::Slopes { "ReLU slope" } else { self.to_memory().map_or("stack", Memory::get_name) }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Address {
    pub memory: MemoryId,
    /// In bytes. In global memory it is a [global address](super::get_global_address).
    pub offset: i64,
}

impl Address {
    #[inline]
    #[must_use]
    pub fn add_bytes(self, byte_count: i64) -> Self {
        Self { offset: self.offset.wrapping_add(byte_count), ..self }
    }

    /// Advances by `index` times `stride` bytes. An overflow wraps, as on the chip.
    #[inline]
    #[must_use]
    pub fn add_scaled(self, index: i64, stride: i64) -> Self {
        self.add_bytes(index.wrapping_mul(stride))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AccessKind {
    Read,
    Write,
    /// A read-modify-write, which does not race with another one.
    Atomic,
}

/// Evenly spaced bursts of bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Region {
    pub start: Address,
    pub burst_bytes: usize,
    pub burst_count: usize,
    /// The bytes from the start of one burst to that of the next. It may be zero or negative.
    pub stride: i64,
}

impl Region {
    #[inline]
    pub fn new_contiguous(start: Address, byte_count: usize) -> Self {
        Self { start, burst_bytes: byte_count, burst_count: 1, stride: 0 }
    }

    /// The bytes of all bursts, saturated.
    #[inline]
    pub fn get_byte_count(&self) -> usize {
        self.burst_bytes.saturating_mul(self.burst_count)
    }

    /// The same bytes as one burst, if its bursts are adjacent.
    #[inline]
    #[must_use]
    pub fn merge_bursts(self) -> Self {
        if self.stride == self.burst_bytes as i64 {
            Self::new_contiguous(self.start, self.get_byte_count())
        } else {
            self
        }
    }

    /// The offsets from the lowest byte to the highest, saturated. The region must not be empty.
    #[inline]
    pub fn get_span(&self) -> Range<i64> {
        let first = self.start.offset;
        let last = first.saturating_add(self.stride.saturating_mul(self.burst_count as i64 - 1));
        first.min(last)..first.max(last).saturating_add(self.burst_bytes as i64)
    }
}

/// Splits `range` at each multiple of `SIZE`. Yields the index of each chunk, and the part of `range` relative to it.
#[inline]
pub fn split_into_chunks<const SIZE: usize>(mut range: Range<usize>) -> impl Iterator<Item = (usize, Range<usize>)> {
    std::iter::from_fn(move || {
        let index = range.start / SIZE;
        let part = range.start % SIZE..SIZE.min(range.end.checked_sub(index * SIZE)?);
        range.start += part.len();
        (!part.is_empty()).then_some((index, part))
    })
}
