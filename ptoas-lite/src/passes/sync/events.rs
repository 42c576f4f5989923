//! Event id allocation. Each ordered pair of pipes has eight ids, and an id carries one flag at a time.

use std::ops::RangeInclusive;

use ptobc::schema::Pipe;
use ptobc::target::EVENT_ID_COUNT;

use super::clock::{PIPE_COUNT, PIPES};

/// The number of ids that flags within an iteration leave free for loop-carried flags.
const LOOP_CARRIED_RESERVE: u32 = 2;

/// The pipe that sets a flag, and the pipe that waits for it.
pub type PipePair = (usize, usize);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Flag {
    pub pipes: PipePair,
    pub id: u8,
}

/// A bit for each id of each pipe pair.
#[derive(Clone, Copy, Default)]
pub struct EventSet([[u8; PIPE_COUNT]; PIPE_COUNT]);

impl EventSet {
    /// Huawei's library reserves the last id between the scalar and vector pipes.
    pub fn get_library_reserved() -> Self {
        Self::from_fn(|source_pipe, sink_pipe| match (PIPES[source_pipe], PIPES[sink_pipe]) {
            (Pipe::S, Pipe::V) | (Pipe::V, Pipe::S) => 1 << (EVENT_ID_COUNT - 1),
            _ => 0,
        })
    }

    /// The ids that a routine of that library may use within one op.
    pub fn get_routine_reserved() -> Self {
        Self::from_fn(|_, _| 0b111)
    }

    fn from_fn(get_bits: impl Fn(usize, usize) -> u8) -> Self {
        Self(std::array::from_fn(|source_pipe| std::array::from_fn(|sink_pipe| get_bits(source_pipe, sink_pipe))))
    }

    pub fn insert(&mut self, Flag { pipes: (source_pipe, sink_pipe), id }: Flag) {
        self.0[source_pipe][sink_pipe] |= 1 << id;
    }

    pub fn insert_pipe_pair(&mut self, (source_pipe, sink_pipe): PipePair) {
        self.0[source_pipe][sink_pipe] = u8::MAX;
    }

    pub fn union_with(&mut self, other: &Self) {
        *self =
            Self::from_fn(|source_pipe, sink_pipe| self.0[source_pipe][sink_pipe] | other.0[source_pipe][sink_pipe]);
    }

    fn contains(&self, Flag { pipes: (source_pipe, sink_pipe), id }: Flag) -> bool {
        self.0[source_pipe][sink_pipe] & 1 << id != 0
    }

    fn iter(&self) -> impl Iterator<Item = Flag> {
        let pipe_pairs =
            (0..PIPE_COUNT).flat_map(|source_pipe| (0..PIPE_COUNT).map(move |sink_pipe| (source_pipe, sink_pipe)));
        pipe_pairs
            .filter(|&(source_pipe, sink_pipe)| self.0[source_pipe][sink_pipe] != 0)
            .flat_map(enumerate_flags)
            .filter(|&flag| self.contains(flag))
    }
}

fn enumerate_flags(pipes: PipePair) -> impl Iterator<Item = Flag> {
    (0..EVENT_ID_COUNT as u8).map(move |id| Flag { pipes, id })
}

/// Allocates the ids of one block. Positions are statement indices.
pub struct EventAllocator {
    reserved: EventSet,
    pub used: EventSet,
    /// The flags that stay set from one iteration to the next.
    loop_carried: EventSet,
    /// For each used id, the first and last statement of its live range.
    live_ranges: foldhash::HashMap<Flag, (usize, usize)>,
}

impl EventAllocator {
    pub fn new(reserved: EventSet) -> Self {
        Self { reserved, used: EventSet::default(), loop_carried: EventSet::default(), live_ranges: Default::default() }
    }

    /// Records that the blocks nested in `statement` use `ids`.
    pub fn reserve_nested(&mut self, ids: &EventSet, statement: usize) {
        for flag in ids.iter() {
            self.mark_used(flag, statement, statement);
        }
    }

    /// Allocates a flag from after `source` to before `sink`. Also returns the statement after which to set it, which
    /// is later than `source` if the id is still live there.
    pub fn allocate_forward(&mut self, pipes: PipePair, source: usize, sink: usize) -> Option<(Flag, usize)> {
        debug_assert!(source < sink);
        let candidate_count =
            (self.reserved.0[pipes.0][pipes.1].count_zeros().saturating_sub(LOOP_CARRIED_RESERVE)).max(1);
        let add_set_position = |flag| (flag, self.live_ranges.get(&flag).map_or(source, |&(_, last)| last.max(source)));
        let candidates = self.get_available(pipes).take(candidate_count as usize).map(add_set_position);
        let (flag, set_after) =
            candidates.min_by_key(|&(_, set_after)| set_after).filter(|&(_, set_after)| set_after < sink)?;
        self.mark_used(flag, set_after, sink);
        Some((flag, set_after))
    }

    /// Allocates a loop-carried flag. It is clear, so that other flags may share its id, only within `clear_range`.
    pub fn allocate_loop_carried(&mut self, pipes: PipePair, clear_range: RangeInclusive<usize>) -> Option<Flag> {
        let can_share = |flag| {
            self.live_ranges
                .get(&flag)
                .is_none_or(|(first, last)| clear_range.contains(first) && clear_range.contains(last))
        };
        let flag = self.get_available(pipes).find(|&flag| !self.loop_carried.contains(flag) && can_share(flag))?;
        self.loop_carried.insert(flag);
        self.used.insert(flag);
        Some(flag)
    }

    fn get_available(&self, pipes: PipePair) -> impl Iterator<Item = Flag> {
        enumerate_flags(pipes).filter(|&flag| !self.reserved.contains(flag))
    }

    fn mark_used(&mut self, flag: Flag, first: usize, last: usize) {
        self.used.insert(flag);
        self.live_ranges.entry(flag).or_insert((first, last)).1 = last;
    }
}
