//! Mask registers. A mask has one bit for each byte of a vector register, and the bit of a lane's first byte governs it.

use std::array;
use std::ops::Range;

use bytemuck::{Pod, Zeroable};

use super::{REGISTER_BYTES, Register};

const WORD_COUNT: usize = REGISTER_BYTES / 64;

/// Entry `n` has the bit of every lane of `2^n` bytes.
const LANE_BITS: [u64; 4] = [u64::MAX, 0x5555_5555_5555_5555, 0x1111_1111_1111_1111, 0x0101_0101_0101_0101];

/// Entry `n` has every second group of `2^n` bits, from the lowest.
const EVEN_GROUPS: [u64; 6] = [
    0x5555_5555_5555_5555,
    0x3333_3333_3333_3333,
    0x0F0F_0F0F_0F0F_0F0F,
    0x00FF_00FF_00FF_00FF,
    0x0000_FFFF_0000_FFFF,
    0x0000_0000_FFFF_FFFF,
];

/// Byte `i` of entry `n` is all ones if bit `i` of `n` is set.
static BYTE_SELECTORS: [u64; 256] = {
    let mut selectors = [0; 256];
    let mut bits = 1;
    while bits < selectors.len() {
        selectors[bits] = (selectors[bits >> 1] << 8) | ((bits as u64 & 1) * 0xFF);
        bits += 1;
    }
    selectors
};

/// `lane_bytes` is 1, 2, 4 or 8 in all methods.
#[derive(Clone, Copy, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(transparent)]
pub struct Mask(pub [u64; WORD_COUNT]);

#[inline]
fn get_lane_bits(lane_bytes: usize) -> u64 {
    LANE_BITS[lane_bytes.trailing_zeros() as usize % LANE_BITS.len()]
}

impl Mask {
    /// The first `lane_count` lanes, or all lanes if there are fewer.
    #[inline]
    pub fn from_prefix(lane_bytes: usize, lane_count: usize) -> Self {
        let bit_count = lane_count.min(REGISTER_BYTES) * lane_bytes;
        Self(array::from_fn(|index| {
            let excluded_bits = u64::MAX.unbounded_shl(bit_count.saturating_sub(64 * index) as u32);
            get_lane_bits(lane_bytes) & !excluded_bits
        }))
    }

    pub fn from_lanes(lane_bytes: usize, is_active: impl Fn(usize) -> bool) -> Self {
        let mut mask = Self::default();
        for lane in 0..REGISTER_BYTES / lane_bytes {
            mask.0[lane * lane_bytes / 64] |= u64::from(is_active(lane)) << (lane * lane_bytes % 64);
        }
        mask
    }

    /// `flags` has one byte, 0 or 1, for each lane.
    pub fn from_flags(lane_bytes: usize, flags: &Register) -> Self {
        let mut mask = Self::default();
        for (bits, flags) in mask.get_bytes_mut().iter_mut().zip(flags.as_chunks().0) {
            // The multiplication moves the lowest bit of each byte into the highest byte.
            *bits = (u64::from_le_bytes(*flags).wrapping_mul(0x0102_0408_1020_4080) >> 56) as u8;
        }
        mask.spread_lane_bits(lane_bytes)
    }

    /// The mask whose lane `i` is bit `i` of `self`.
    pub fn spread_lane_bits(self, lane_bytes: usize) -> Self {
        (0..lane_bytes.ilog2()).fold(self, |mask, _| mask.spread_half(1, 0))
    }

    /// Bit `i` of the result is lane `i` of `self`.
    pub fn pack_lane_bits(self, lane_bytes: usize) -> Self {
        (0..lane_bytes.ilog2()).fold(self, |mask, _| mask.pack_groups(Self::default(), 1, 0))
    }

    pub fn get_bytes(&self) -> &[u8] {
        bytemuck::bytes_of(self)
    }

    pub fn get_bytes_mut(&mut self) -> &mut [u8] {
        bytemuck::bytes_of_mut(self)
    }

    #[inline]
    pub fn is_active(&self, lane_bytes: usize, lane: usize) -> bool {
        self.0[lane * lane_bytes / 64] >> (lane * lane_bytes % 64) & 1 != 0
    }

    #[inline]
    pub fn is_full(&self, lane_bytes: usize) -> bool {
        !self.0.iter().fold(u64::MAX, |bits, word| bits & word) & get_lane_bits(lane_bytes) == 0
    }

    /// The indices of the active lanes, in ascending order.
    pub fn iterate_active_lanes(self, lane_bytes: usize) -> impl Iterator<Item = usize> {
        (0..REGISTER_BYTES / lane_bytes).filter(move |&lane| self.is_active(lane_bytes, lane))
    }

    pub fn count_active_lanes(self, lane_bytes: usize) -> usize {
        self.0.iter().map(|word| (word & get_lane_bits(lane_bytes)).count_ones() as usize).sum()
    }

    #[inline]
    pub fn zip_words(self, other: Self, combine: impl Fn(u64, u64) -> u64) -> Self {
        Self(array::from_fn(|index| combine(self.0[index], other.0[index])))
    }

    /// The mask of all bytes of the active lanes.
    #[inline]
    pub fn expand_to_bytes(self, lane_bytes: usize) -> Self {
        Self(self.0.map(|word| (word & get_lane_bits(lane_bytes)) * ((1 << lane_bytes) - 1)))
    }

    /// The first maximal range of set bits at or after bit `start`.
    #[inline]
    pub fn find_run(&self, start: usize) -> Option<Range<usize>> {
        let find_bit = |start: usize, inversion: u64| {
            (start / 64..WORD_COUNT).find_map(|index| {
                let word = (self.0[index] ^ inversion) & u64::MAX << start.saturating_sub(64 * index);
                (word != 0).then(|| 64 * index + word.trailing_zeros() as usize)
            })
        };
        let start = find_bit(start, 0)?;
        Some(start..find_bit(start, u64::MAX).unwrap_or(REGISTER_BYTES))
    }

    /// Packs the even (`parity` 0) or odd groups of `group_bits` bits of `self`, followed by those of `higher`.
    pub fn pack_groups(self, higher: Self, group_bits: usize, parity: usize) -> Self {
        let first_level = group_bits.ilog2() as usize;
        let pack_word = |word: u64| {
            let groups = word >> (parity * group_bits) & EVEN_GROUPS[first_level];
            (first_level..5).fold(groups, |bits, level| (bits | bits >> (1 << level)) & EVEN_GROUPS[level + 1])
        };
        let words = [self.0, higher.0];
        let words = words.as_flattened();
        Self(array::from_fn(|index| pack_word(words[2 * index]) | pack_word(words[2 * index + 1]) << 32))
    }

    /// Spreads the lower (`half` 0) or higher half over the even groups of `group_bits` bits.
    pub fn spread_half(self, group_bits: usize, half: usize) -> Self {
        Self(array::from_fn(|index| {
            let bits = self.0[half * WORD_COUNT / 2 + index / 2] >> (index % 2 * 32) & EVEN_GROUPS[5];
            let levels = (group_bits.ilog2() as usize..5).rev();
            levels.fold(bits, |bits, level| (bits | bits << (1 << level)) & EVEN_GROUPS[level])
        }))
    }

    /// Alternates the groups of `group_bits` bits of one half of `self` and of `odd`.
    pub fn interleave_half(self, odd: Self, group_bits: usize, half: usize) -> Self {
        let odd = odd.spread_half(group_bits, half);
        self.spread_half(group_bits, half).zip_words(odd, |even, odd| even | odd << group_bits)
    }

    #[inline]
    pub fn zero_inactive_lanes(&self, lane_bytes: usize, register: &mut Register) {
        self.merge_inactive_lanes(lane_bytes, register, &[0; REGISTER_BYTES]);
    }

    /// Sets the inactive lanes of `register` to those of `inactive_values`.
    #[inline]
    pub fn merge_inactive_lanes(&self, lane_bytes: usize, register: &mut Register, inactive_values: &Register) {
        if !self.is_full(lane_bytes) {
            self.expand_to_bytes(lane_bytes).merge_inactive_bytes(register, inactive_values);
        }
    }

    fn merge_inactive_bytes(&self, register: &mut Register, inactive_values: &Register) {
        let words = register.as_chunks_mut().0.iter_mut().zip(inactive_values.as_chunks().0);
        for ((word, inactive_word), &bits) in words.zip(self.get_bytes()) {
            let selector = BYTE_SELECTORS[usize::from(bits)];
            let merged = u64::from_le_bytes(*word) & selector | u64::from_le_bytes(*inactive_word) & !selector;
            *word = merged.to_le_bytes();
        }
    }

    /// Calls `consume` on `register` with its inactive lanes set to those of `inactive_values`.
    #[inline]
    pub fn with_merged_lanes<R>(
        &self,
        lane_bytes: usize,
        register: &Register,
        inactive_values: &Register,
        consume: impl FnOnce(&Register) -> R,
    ) -> R {
        let mut merged;
        consume(if self.is_full(lane_bytes) {
            register
        } else {
            merged = *register;
            self.merge_inactive_lanes(lane_bytes, &mut merged, inactive_values);
            &merged
        })
    }
}
