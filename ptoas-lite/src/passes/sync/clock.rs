//! Vector clocks, which track the happens-before relation between pipes.

use std::array;
use std::ops::{Index, IndexMut};

pub use ptobc::target::{PIPES, get_pipe_index};

/// Within `sync`, a pipe is an index into [`PIPES`].
pub const PIPE_COUNT: usize = PIPES.len();

/// A logical timestamp. Accesses are numbered in program order, from [`FIRST_ACCESS_TIME`].
pub type Time = u32;
/// Represents all work issued to a pipe before entry to the current block. Time 0 represents no work.
pub const ENTRY_TIME: Time = 1;
pub const FIRST_ACCESS_TIME: Time = 2;

/// For each pipe, the time up to which its work has completed on every path.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct VectorClock([Time; PIPE_COUNT]);

impl VectorClock {
    pub fn from_pipe(pipe: usize, time: Time) -> Self {
        Self(array::from_fn(|index| if index == pipe { time } else { 0 }))
    }

    pub fn join_with(&mut self, other: Self) {
        self.0 = array::from_fn(|pipe| self[pipe].max(other[pipe]));
    }

    /// The clock after either of two branches. `self` belongs to the first in program order, whose work ends at
    /// `end_times`.
    fn merge_branches(self, other: Self, end_times: Self) -> Self {
        Self(array::from_fn(|pipe| match (self[pipe], other[pipe]) {
            (0, _) | (_, 0) => 0,
            (first, second) if first >= end_times[pipe] => first.max(second),
            (first, _) => first,
        }))
    }
}

impl Index<usize> for VectorClock {
    type Output = Time;

    fn index(&self, pipe: usize) -> &Time {
        &self.0[pipe]
    }
}

impl IndexMut<usize> for VectorClock {
    fn index_mut(&mut self, pipe: usize) -> &mut Time {
        &mut self.0[pipe]
    }
}

/// The clocks of all pipes at one program point.
#[derive(Clone, Copy)]
pub struct PipeClocks {
    /// By pipe: the work that completes before its next op starts.
    pub acquired: [VectorClock; PIPE_COUNT],
    /// By pipe: the work that completes before a flag set here, which is its own ops and their predecessors.
    pub released: [VectorClock; PIPE_COUNT],
}

impl PipeClocks {
    pub fn new() -> Self {
        Self { acquired: Default::default(), released: array::from_fn(|pipe| VectorClock::from_pipe(pipe, ENTRY_TIME)) }
    }

    /// The clock that covers all work issued so far.
    pub fn get_barrier_clock(&self) -> VectorClock {
        VectorClock(array::from_fn(|pipe| self.released[pipe][pipe]))
    }

    /// Translates `inner`, a clock relative to the entry of the next statement, to a clock of this block.
    pub fn translate_inner(&self, inner: VectorClock) -> VectorClock {
        let mut clock = inner;
        for pipe in (0..PIPE_COUNT).filter(|&pipe| inner[pipe] >= ENTRY_TIME) {
            clock.join_with(self.released[pipe]);
            if inner[pipe] >= FIRST_ACCESS_TIME {
                clock.join_with(self.acquired[pipe]);
            }
        }
        clock
    }

    /// Advances past a statement whose final clocks are `inner`.
    pub fn apply_statement(&mut self, inner: &Self) {
        let entry_clocks = *self;
        for pipe in 0..PIPE_COUNT {
            self.acquired[pipe].join_with(entry_clocks.translate_inner(inner.acquired[pipe]));
            self.released[pipe].join_with(entry_clocks.translate_inner(inner.released[pipe]));
        }
    }

    /// The clocks after either this branch or `other`, which is later in program order. A wait has no effect outside
    /// its own branch.
    pub fn merge_branches(&self, other: &Self) -> Self {
        let released =
            array::from_fn(|pipe| self.released[pipe].merge_branches(other.released[pipe], self.get_barrier_clock()));
        Self { acquired: Default::default(), released }
    }
}
