//! Resolves loop-carried dependences: orders each iteration of a loop after the previous one.
//!
//! A loop-carried flag is waited for early in the body and set late. It is also set once before the loop and waited for
//! once after it, so that sets and waits alternate for any trip count.

use super::clock::{ENTRY_TIME, FIRST_ACCESS_TIME, PIPE_COUNT, Time, VectorClock};
use super::events::Flag;
use super::program::Access;
use super::solve::{BlockState, Hazard, Solver};
use super::sync_op::SyncOp;

/// By pipe, a step function: from each time in this iteration on, the completed work of the previous iteration.
struct CarriedClocks([Vec<(Time, VectorClock)>; PIPE_COUNT]);

impl CarriedClocks {
    /// Records that the pipes that `sync` blocks have acquired `clock` from `start_time` on.
    fn record_sync(&mut self, sync: SyncOp, start_time: Time, clock: VectorClock) {
        for pipe in sync.get_blocked_pipes() {
            self.record_wait(pipe, start_time, clock);
        }
    }

    fn record_wait(&mut self, pipe: usize, start_time: Time, mut clock: VectorClock) {
        debug_assert!(self.0[pipe].last().is_none_or(|&(last_time, _)| last_time <= start_time));
        clock.join_with(self.get_clock_at(pipe, start_time));
        self.0[pipe].push((start_time, clock));
    }

    fn get_clock_at(&self, pipe: usize, time: Time) -> VectorClock {
        let steps = &self.0[pipe];
        let step_count = steps.partition_point(|&(start_time, _)| start_time <= time);
        steps[..step_count].last().map(|&(_, clock)| clock).unwrap_or_default()
    }

    /// The work of the previous iteration that completes before `access`. If an access has completed in this
    /// iteration, so has its instance in the previous one.
    fn get_predecessors(&self, access: &Access) -> VectorClock {
        let mut clock = access.predecessors;
        clock.join_with(self.get_clock_at(access.pipe, access.time));
        for pipe in (0..PIPE_COUNT).filter(|&pipe| access.predecessors[pipe] >= FIRST_ACCESS_TIME) {
            clock.join_with(self.get_clock_at(pipe, access.predecessors[pipe]));
        }
        clock
    }
}

impl Solver {
    /// Returns the new flags, each with the clock that it releases. `state` must be at the end of the loop body.
    pub(super) fn sync_loop_carried(&mut self, state: &mut BlockState) -> Vec<(Flag, VectorClock)> {
        let block = state.block;
        let mut carried = CarriedClocks(Default::default());
        let sync_points = std::mem::take(&mut state.sync_points);
        for point in &sync_points {
            carried.record_sync(point.sync, 0, point.clock);
        }
        let mut sync_points = sync_points.into_iter().peekable();
        // Each flag, with the statement after which it is set.
        let mut flags: Vec<(Flag, usize)> = Vec::new();
        for (index, statement) in block.statements.iter().enumerate() {
            let time = FIRST_ACCESS_TIME + statement.accesses.start as Time;
            while let Some(point) = sync_points.next_if(|point| point.statement == index) {
                carried.record_sync(point.sync, time, state.get_carried_clock(point.sync, point.clock));
            }
            let hazards = self.find_hazards(statement.accesses.clone(), |access| carried.get_predecessors(access));
            for Hazard { pipe, source, sink } in hazards {
                let sink = &self.accesses[sink];
                if carried.get_predecessors(sink)[pipe] >= source {
                    continue;
                }
                let pipes = (pipe, sink.pipe);
                let source = self.get_statement_index(source).max(index);
                if pipe == sink.pipe {
                    state.insert_carried_barrier(index, SyncOp::Barrier(pipe), time, &mut carried);
                } else if let Some(flag) = state.allocator.allocate_loop_carried(pipes, index..=source) {
                    state.insert_before(index, SyncOp::Wait(flag));
                    flags.push((flag, source));
                    carried.record_wait(sink.pipe, time, state.released_after[source][pipe]);
                } else if let Some((_, set_after)) = flags.iter_mut().rfind(|(flag, _)| flag.pipes == pipes) {
                    // No id is free: delay the set of an earlier flag, so that it covers this hazard too.
                    *set_after = source.max(*set_after);
                    carried.record_wait(sink.pipe, time, state.released_after[source][pipe]);
                } else {
                    state.insert_carried_barrier(index, SyncOp::BarrierAll, time, &mut carried);
                }
            }
            // The wait of the first iteration matches the set before the loop.
            for access in &mut self.accesses[statement.accesses.clone()] {
                for (flag, _) in flags.iter().filter(|(flag, _)| flag.pipes.1 == access.pipe) {
                    access.predecessors.join_with(VectorClock::from_pipe(flag.pipes.0, ENTRY_TIME));
                }
            }
        }
        for &(flag, set_after) in &flags {
            state.insert_after(set_after, SyncOp::Set(flag));
        }
        flags.into_iter().map(|(flag, set_after)| (flag, state.released_after[set_after][flag.pipes.0])).collect()
    }
}

impl BlockState<'_> {
    fn insert_carried_barrier(&mut self, statement: usize, barrier: SyncOp, time: Time, carried: &mut CarriedClocks) {
        self.insert_before(statement, barrier);
        carried.record_sync(barrier, time, self.get_carried_clock(barrier, VectorClock::default()));
    }

    /// The work of the previous iteration that has completed after a barrier or an explicit wait. `current_clock` is
    /// the same for the current iteration.
    fn get_carried_clock(&self, sync: SyncOp, current_clock: VectorClock) -> VectorClock {
        match sync {
            SyncOp::Wait(flag) if current_clock == VectorClock::default() => {
                self.set_clocks.get(&flag).copied().unwrap_or_default()
            }
            SyncOp::Wait(Flag { pipes: (pipe, _), .. }) | SyncOp::Barrier(pipe) => self.clocks.released[pipe],
            SyncOp::BarrierAll => self.clocks.get_barrier_clock(),
            SyncOp::Set(_) => VectorClock::default(),
        }
    }
}
