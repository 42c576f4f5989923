//! Finds the conflicting accesses that nothing orders.

use ptobc::Error;
use ptobc::target::{PIPES, is_pipe_in_order};

use super::history::{Accessor, BlockConflict, Conflict};
use super::report::{Race, RaceSide};
use super::stamps::{BLOCK_BYTES, MAX_TIME};
use super::{Access, GlobalHistory, Location};
use crate::machine::{Interrupt, Machine, Step};

impl Machine<'_> {
    #[inline]
    pub(super) fn check_races(&mut self, access: &Access) -> Step {
        let checker = &mut self.checker;
        let time = self.clocks.time;
        let clock = &self.clocks.pipes[self.core.id.get_index()][access.pipe_index];
        let pipe_thread = self.clocks.get_thread(self.core.id, access.pipe_index);
        let is_in_scope = checker.scope.is_active();
        let get_completed_time = |earlier: Accessor| {
            if earlier.thread != pipe_thread {
                clock.get_time(earlier.thread)
            } else if is_in_scope {
                checker.scope.get_completed_time(earlier, access.accessor)
            } else if is_pipe_in_order(PIPES[access.pipe_index], self.environment.module.target()) {
                MAX_TIME
            } else {
                clock.get_time(earlier.thread)
            }
        };
        let history = match access.location {
            Location::OnChip(index) => &mut checker.on_chip_histories[index],
            Location::Buffer(index) => checker.global_history.get_buffer_history(index),
        };
        history.collect_conflicts(access.accessor, access.bursts, time, get_completed_time, &mut checker.conflicts);
        if !checker.conflicts.is_empty() {
            let mut conflicts = std::mem::take(&mut checker.conflicts);
            conflicts.drain(..).try_for_each(|conflict| self.process_conflict(access, &conflict))?;
            self.checker.conflicts = conflicts;
        }
        if is_in_scope {
            self.checker.scope.record_access_time(self.core.current_index, time);
        }
        Ok(())
    }

    fn process_conflict(&mut self, access: &Access, conflict: &Conflict) -> Step {
        let earlier_thread = conflict.accessor.thread;
        let thread = access.accessor.thread;
        let is_same_op = conflict.stamp.get_time() == self.clocks.time
            && earlier_thread.get_resident_index() == thread.get_resident_index();
        let is_in_scope = earlier_thread == thread && self.checker.scope.is_active();
        if is_same_op || is_in_scope && self.depends_on_conflict(conflict) {
            return Ok(());
        }
        // A block that is alone has the resident index 0.
        let earlier_block =
            self.block_index as usize + earlier_thread.get_resident_index() - thread.get_resident_index();
        let race = Race {
            earlier: self.describe_side(
                conflict.accessor,
                conflict.stamp.get_instruction_index(),
                earlier_block as u32,
            ),
            later: self.describe_side(access.accessor, self.core.current_index, self.block_index),
            location: access.location,
            bytes: conflict.bytes.clone(),
            is_in_scope,
        };
        // A register load has no mask, so the lanes after the data that a kernel needs may cover any bytes.
        let is_later_tail = access.accessor.is_register_load()
            && conflict.bytes.start / BLOCK_BYTES != conflict.burst_start / BLOCK_BYTES;
        if is_later_tail {
            self.add_race_suspect(&race, self.block_index, self.clocks.time);
        } else if conflict.stamp.is_tail() {
            self.add_race_suspect(&race, race.earlier.block_index, conflict.stamp.get_time());
        } else {
            return Err(Interrupt::Failed(self.make_race_error(&race)));
        }
        Ok(())
    }

    fn describe_side(&self, accessor: Accessor, instruction_index: usize, block_index: u32) -> RaceSide {
        let program = &self.programs[accessor.thread.get_core().get_index()];
        RaceSide { accessor, op: program.instructions[instruction_index].op, block_index }
    }

    /// Adds this block's accesses to global memory to `finished_blocks`, and fails if they conflict.
    pub fn merge_global_history(&mut self, finished_blocks: &mut GlobalHistory) -> Result<(), Error> {
        let history = std::mem::take(&mut self.checker.global_history);
        let Some(BlockConflict { buffer_index, accessor, stamp, conflict }) =
            finished_blocks.merge_block(history, self.block_index, self.checker.is_speculative)
        else {
            return Ok(());
        };
        let earlier_block = (conflict.stamp.get_time() - 1) as u32;
        Err(self.make_race_error(&Race {
            earlier: self.describe_side(conflict.accessor, conflict.stamp.get_instruction_index(), earlier_block),
            later: self.describe_side(accessor, stamp.get_instruction_index(), self.block_index),
            location: Location::Buffer(buffer_index),
            bytes: conflict.bytes,
            is_in_scope: false,
        }))
    }
}
