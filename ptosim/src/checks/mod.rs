//! The checks that observe a running block.
//!
//! Each core runs in program order, and vector clocks (`clock.rs`) record which accesses the hardware would also order.
//! `races.rs` compares each access with the earlier ones to the same bytes (`history.rs`). A read of bytes that may not
//! affect the results, such as padding, is only a suspect: `replay.rs` repeats the run to decide.

mod clock;
mod dependence;
mod history;
mod initialization;
mod races;
mod replay;
mod report;
mod scope;
mod stamps;

use std::sync::Arc;

pub use clock::{Clocks, Token};
pub use history::GlobalHistory;
use history::{Accessor, Bursts, History};
use initialization::WrittenBytes;
use ptobc::schema::Pipe;
use ptobc::target::get_pipe_index;
pub use replay::{Replay, Suspects, confirm_suspects};
use scope::ScopeState;
use stamps::Stamp;
pub use stamps::{MAX_INSTRUCTION_COUNT, MAX_TIME};

use crate::machine::{Machine, Step};
use crate::memory::{AccessKind, MemoryId, Region, split_global_address};

#[derive(Default)]
pub struct Checker {
    /// Whether accesses to global memory are recorded even without checks, to validate a run on several threads.
    pub is_speculative: bool,
    pub replay: Option<Arc<Replay>>,
    pub global_history: GlobalHistory,
    pub suspects: Suspects,
    on_chip_histories: [History; MemoryId::ON_CHIP.len()],
    written_bytes: [WrittenBytes; MemoryId::ON_CHIP.len()],
    scope: ScopeState,
    is_in_simt_launch: bool,
    /// The storage for the conflicts of one access.
    conflicts: Vec<history::Conflict>,
    altered_bytes: replay::AlteredBytes,
}

impl Checker {
    #[inline]
    fn get_history(&mut self, location: Location) -> &mut History {
        match location {
            Location::OnChip(index) => &mut self.on_chip_histories[index],
            Location::Buffer(index) => self.global_history.get_buffer_history(index),
        }
    }
}

/// An index into [`MemoryId::ON_CHIP`], or into the buffers.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Location {
    OnChip(usize),
    Buffer(usize),
}

/// An access of the current instruction.
#[derive(Clone, Copy)]
struct Access {
    location: Location,
    bursts: Bursts,
    accessor: Accessor,
    stamp: Stamp,
    /// An index into `PIPES`.
    pipe_index: usize,
}

impl Machine<'_> {
    /// Whether [`Self::observe_access`] must see each access.
    #[inline]
    pub fn observes_accesses(&self) -> bool {
        self.has_checks() || self.checker.is_speculative || self.checker.replay.is_some() || self.profiler.is_some()
    }

    /// Called before each access of the current op. `region` is not empty, and with checks it is in bounds.
    pub(crate) fn observe_access(&mut self, kind: AccessKind, region: Region, is_in_bounds: bool) -> Step {
        let is_global = region.start.memory == MemoryId::Global;
        if is_global && !is_in_bounds && self.checker.is_speculative {
            return self.fail("an access out of bounds needs the blocks to run in order");
        }
        if !is_in_bounds || region.start.memory == MemoryId::Stack {
            return Ok(());
        }
        if let Some(profiler) = &mut self.profiler {
            profiler.record_access(kind, region);
        }
        let access = self.describe_access(kind, region.merge_bursts());
        if self.has_checks() {
            self.check_races(&access)?;
            self.track_initialization(&access);
        } else {
            self.alter_replayed_access(&access);
            if !(is_global && self.checker.is_speculative) {
                return Ok(());
            }
        }
        let history = self.checker.get_history(access.location);
        history.record_access(access.accessor, access.bursts, access.stamp, is_global);
        Ok(())
    }

    #[inline]
    fn describe_access(&mut self, kind: AccessKind, region: Region) -> Access {
        let (location, offset) = match region.start.memory.get_on_chip_index() {
            Some(index) => (Location::OnChip(index), region.start.offset),
            None => {
                let (index, offset) = split_global_address(region.start.offset);
                (Location::Buffer(index), offset)
            }
        };
        let instruction = &self.core.program.instructions[self.core.current_index];
        let is_vector_work = self.checker.scope.is_active() || self.checker.is_in_simt_launch;
        let pipe = if is_vector_work { Some(Pipe::V) } else { instruction.pipe };
        // An op without a single pipe is controlled by the scalar pipe.
        let pipe_index = pipe.and_then(get_pipe_index).unwrap_or(clock::SCALAR_PIPE);
        let thread = self.clocks.begin_access(self.core.id, pipe_index, kind);
        Access {
            location,
            bursts: Bursts::new(region, offset),
            accessor: Accessor { thread, kind, is_vector_op: instruction.is_vector_op },
            stamp: Stamp::new(self.clocks.time, self.core.current_index),
            pipe_index,
        }
    }

    /// Until [`Self::end_simt_launch`], all instructions count as one op of the vector pipe.
    pub fn begin_simt_launch(&mut self) {
        self.checker.is_in_simt_launch = true;
    }

    pub fn is_in_simt_launch(&self) -> bool {
        self.checker.is_in_simt_launch
    }

    pub fn end_simt_launch(&mut self) {
        self.checker.is_in_simt_launch = false;
    }
}
