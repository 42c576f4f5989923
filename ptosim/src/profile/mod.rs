//! Estimates when each op runs, from the cost model in `cost.rs`. The sync ops carry the cycles between pipes.

mod cost;
mod summary;
mod trace;

use cost::Work;
use foldhash::HashMap;
use ptobc::ir::OpId;
use ptobc::schema::{OpKind, Pipe};
use ptobc::target::{PIPES, get_pipe_index};
use ptobc::{Error, ErrorKind};
pub use summary::{MemoryUse, PipeLoad, Summary};

use crate::limits::MAX_TRACE_EVENTS;
use crate::machine::{CoreId, Machine};
use crate::memory::{AccessKind, MemoryId, Region};
use crate::program::Instruction;

/// What a run records about its timing. The cycles are estimates from a simple model, not measurements.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Profiling {
    #[default]
    Off,
    /// Totals for each pipe, op and memory.
    Summary,
    /// The totals, and the timeline.
    Trace,
}

/// The time for which an op, or a sequence of vector micro-ops, occupies a pipe.
#[derive(Clone, Copy, Debug)]
struct Event {
    block_index: u32,
    core: CoreId,
    pipe: Pipe,
    first_op: OpId,
    op_count: u64,
    start_cycle: u64,
    cycle_count: u64,
    byte_count: u64,
}

/// The estimated timing of one or more blocks. Each block starts at cycle 0, as on a core of its own.
#[derive(Clone, Debug, Default)]
pub struct Profile {
    /// The cycles of the longest block.
    max_cycle_count: u64,
    /// The cycles of all blocks.
    total_cycle_count: u64,
    /// By core and pipe, over all blocks.
    busy_cycles: [[u64; PIPES.len()]; CoreId::ALL.len()],
    op_counts: HashMap<OpKind, u64>,
    /// By on-chip memory: the end of the highest access.
    peak_bytes: [u64; MemoryId::ON_CHIP.len()],
    events: Vec<Event>,
    /// The events beyond [`MAX_TRACE_EVENTS`].
    dropped_event_count: u64,
}

impl Profile {
    pub(crate) fn merge_block(&mut self, block: Self) {
        self.max_cycle_count = self.max_cycle_count.max(block.max_cycle_count);
        self.total_cycle_count += block.max_cycle_count;
        for (total, cycles) in self.busy_cycles.as_flattened_mut().iter_mut().zip(block.busy_cycles.as_flattened()) {
            *total += cycles;
        }
        for (kind, count) in block.op_counts {
            *self.op_counts.entry(kind).or_default() += count;
        }
        for (peak, byte_count) in self.peak_bytes.iter_mut().zip(block.peak_bytes) {
            *peak = byte_count.max(*peak);
        }
        self.dropped_event_count += block.dropped_event_count;
        block.events.into_iter().for_each(|event| self.push_event(event));
    }

    /// The warning for a timeline that lacks events.
    pub(crate) fn diagnose_truncation(&self) -> Option<Error> {
        let dropped_count = self.dropped_event_count;
        let message = format!("the trace has only the first {MAX_TRACE_EVENTS} events; it omits {dropped_count}");
        (dropped_count > 0).then(|| Error::new(ErrorKind::Limit, None, message))
    }

    fn push_event(&mut self, event: Event) {
        if self.events.len() < MAX_TRACE_EVENTS { self.events.push(event) } else { self.dropped_event_count += 1 }
    }
}

/// Builds the profile of one block.
#[derive(Default)]
pub struct Profiler {
    pub profile: Profile,
    /// What the current instruction has done since it was last charged.
    pending_work: Work,
    /// By core: the sequence of vector micro-ops that the next one may extend.
    open_sequences: [Option<Event>; CoreId::ALL.len()],
}

impl Profiler {
    pub fn record_access(&mut self, kind: AccessKind, region: Region) {
        let work = &mut self.pending_work;
        let byte_count = if kind == AccessKind::Read { &mut work.read_bytes } else { &mut work.written_bytes };
        *byte_count += region.get_byte_count() as u64;
        if let Some(index) = region.start.memory.get_on_chip_index() {
            self.profile.peak_bytes[index] = self.profile.peak_bytes[index].max(region.get_span().end as u64);
        }
    }

    pub fn into_profile(mut self) -> Profile {
        self.open_sequences.into_iter().flatten().for_each(|event| self.profile.push_event(event));
        self.profile
    }
}

impl Machine<'_> {
    /// Records that the current op multiplies and adds `multiply_count` pairs of elements of `element_bits` each.
    pub fn record_multiplies(&mut self, multiply_count: u64, element_bits: u64) {
        if let Some(profiler) = &mut self.profiler {
            profiler.pending_work.multiplied_bits += multiply_count * element_bits;
        }
    }

    /// Called after `instruction` has completed, in a profiled run.
    #[inline(never)]
    pub fn profile_instruction(&mut self, instruction: &Instruction) {
        if let Some(profiler) = self.profiler.as_mut().filter(|_| instruction.is_counted) {
            *profiler.profile.op_counts.entry(self.environment.module.op(instruction.op).kind()).or_default() += 1;
            profiler.pending_work.is_vector_micro_op = instruction.is_vector_op;
        }
        self.charge_pending_work(instruction);
    }

    /// Advances the pipe of `instruction` by the cost of the work that it has done so far.
    pub fn charge_pending_work(&mut self, instruction: &Instruction) {
        let is_simt = self.is_in_simt_launch();
        let Some(profiler) = &mut self.profiler else { return };
        if is_simt {
            profiler.pending_work.thread_op_count += 1;
            return;
        }
        let work = std::mem::take(&mut profiler.pending_work);
        if work == Work::default() {
            return;
        }
        let pipe = if work.thread_op_count > 0 || work.is_vector_micro_op {
            Pipe::V
        } else {
            instruction.pipe.unwrap_or(Pipe::S)
        };
        let Some(pipe_index) = get_pipe_index(pipe) else { return };
        let core_index = self.core.id.get_index();
        let ready_cycle = &mut self.clocks.pipes[core_index][pipe_index].ready_cycle;
        let mut event = Event {
            block_index: self.block_index,
            core: self.core.id,
            pipe,
            first_op: instruction.op,
            op_count: 1,
            start_cycle: *ready_cycle,
            cycle_count: work.estimate_cycles(pipe),
            byte_count: work.get_byte_count(),
        };
        *ready_cycle += event.cycle_count;
        let profile = &mut profiler.profile;
        profile.max_cycle_count = profile.max_cycle_count.max(*ready_cycle);
        profile.busy_cycles[core_index][pipe_index] += event.cycle_count;
        if self.environment.options.profiling != Profiling::Trace {
            return;
        }
        if !work.is_vector_micro_op {
            return profile.push_event(event);
        }
        match profiler.open_sequences[core_index].take() {
            Some(open) if open.start_cycle + open.cycle_count == event.start_cycle => {
                let cycle_count = open.cycle_count + event.cycle_count;
                let byte_count = open.byte_count + event.byte_count;
                event = Event { op_count: open.op_count + 1, cycle_count, byte_count, ..open };
            }
            Some(finished) => profile.push_event(finished),
            None => {}
        }
        profiler.open_sequences[core_index] = Some(event);
    }
}
