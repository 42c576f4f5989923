//! Runs the blocks of a kernel, with the results that they have in block order.

mod block;
mod host_filter;
mod stalls;

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;

use block::{Block, run_interleaved};
pub use host_filter::HostFilter;
use ptobc::{Error, ErrorKind};

use crate::Host;
use crate::checks::{self, GlobalHistory, Replay, Suspects};
use crate::limits::MAX_INTERLEAVED_BLOCKS;
use crate::machine::{CoreState, Environment};
use crate::ops::sync::waits_for_other_blocks;
use crate::profile::{Profile, Profiling};

/// Runs the kernel, and returns its warnings and profile. `environment.host` must be `host`.
pub fn run_kernel(
    environment: Environment,
    host: &HostFilter,
    cores: &[CoreState],
) -> Result<(Vec<Error>, Profile), Error> {
    if environment.options.checks
        && cores.iter().any(|core| core.program.instructions.len() > checks::MAX_INSTRUCTION_COUNT)
    {
        let message = format!("checks are limited to {} instructions for each core", checks::MAX_INSTRUCTION_COUNT);
        return Err(Error::new(ErrorKind::Limit, None, message));
    }
    let summary = Pass { environment, host, cores, replay: None }.run_blocks()?;
    if summary.suspects.is_empty() {
        return Ok((Vec::new(), summary.profile));
    }
    let memory = environment.global_memory;
    let results = memory.take_results();
    let mut replay_environment = environment;
    replay_environment.options.checks = false;
    replay_environment.options.profiling = Profiling::Off;
    // Altered data may make a loop run away.
    replay_environment.options.step_limit = environment.options.step_limit.min(2 * summary.max_step_count + (1 << 16));
    host.discard_text();
    let warning = checks::confirm_suspects(environment, summary.suspects, &mut |replay| {
        let outcome = Pass { environment: replay_environment, host, cores, replay: Some(replay) }.run_blocks();
        let difference = memory.find_difference(&results);
        memory.undo_writes();
        match outcome {
            Ok(_) => Ok(difference),
            Err(error) if host.is_cancelled() => Err(error),
            // An op may reject altered data in a lane that is never stored, so a failure proves nothing.
            Err(_) => Ok(None),
        }
    })?;
    memory.restore_results(&results);
    Ok((warning.into_iter().collect(), summary.profile))
}

/// What the finished blocks of a pass leave behind.
#[derive(Default)]
struct PassSummary {
    global_history: GlobalHistory,
    suspects: Suspects,
    max_step_count: u64,
    profile: Profile,
}

impl PassSummary {
    fn add_block(&mut self, block: &mut Block) -> Result<(), Error> {
        let machine = &mut block.machine;
        if machine.environment.options.block_count > 1 {
            machine.merge_global_history(&mut self.global_history)?;
        }
        self.suspects.merge_with(std::mem::take(&mut machine.checker.suspects));
        self.max_step_count = self.max_step_count.max(machine.step_count);
        if let Some(profiler) = machine.profiler.take() {
            self.profile.merge_block(profiler.into_profile());
        }
        Ok(())
    }
}

/// One execution of all blocks.
struct Pass<'a, 'p> {
    environment: Environment<'a>,
    host: &'p HostFilter<'p>,
    cores: &'p [CoreState],
    replay: Option<Arc<Replay>>,
}

impl<'a> Pass<'a, '_> {
    fn run_blocks(&self) -> Result<PassSummary, Error> {
        let block_count = self.environment.options.block_count;
        self.host.begin_attempt(false);
        if block_count == 1 {
            return self.run_on_threads(1);
        }
        let mut instructions = self.cores.iter().flat_map(|core| &core.program.instructions);
        if instructions.any(|instruction| waits_for_other_blocks(self.environment.module.op(instruction.op))) {
            return self.run_all_interleaved();
        }
        let thread_count = thread::available_parallelism().map_or(1, usize::from).min(block_count as usize);
        // A trace lists its blocks in order.
        if thread_count > 1 && self.environment.options.profiling != Profiling::Trace {
            // The attempt stands if no block fails, prints, or accesses bytes that another one writes.
            self.host.begin_attempt(true);
            let outcome = self.run_on_threads(thread_count);
            if !self.host.is_aborted() || self.host.is_cancelled() {
                return outcome;
            }
            self.environment.global_memory.undo_writes();
            self.host.begin_attempt(false);
        }
        self.run_on_threads(1)
    }

    fn create_block(&self, block_index: u32, resident_index: usize) -> Block<'a> {
        let mut block = Block::new(self.environment, block_index, resident_index, self.cores);
        block.machine.checker.replay = self.replay.clone();
        block
    }

    /// Each thread, including the caller's, takes the next block until none is left.
    fn run_on_threads(&self, thread_count: usize) -> Result<PassSummary, Error> {
        let next_index = AtomicU64::new(0);
        let summary = Mutex::new(Ok(PassSummary::default()));
        let run_worker = || {
            while let Ok(block_index) = u32::try_from(next_index.fetch_add(1, Ordering::Relaxed))
                && block_index < self.environment.options.block_count
                && !self.host.is_aborted()
            {
                let mut block = self.create_block(block_index, 0);
                block.machine.checker.is_speculative = thread_count > 1;
                let outcome = run_interleaved(std::slice::from_mut(&mut block));
                let mut summary = summary.lock().unwrap_or_else(PoisonError::into_inner);
                let Ok(finished_blocks) = &mut *summary else { return };
                if let Err(error) = outcome.and_then(|()| finished_blocks.add_block(&mut block)) {
                    *summary = Err(error);
                    return self.host.abort_attempt();
                }
                drop(summary);
                self.host.report_finished_block();
            }
        };
        thread::scope(|scope| {
            for _ in 1..thread_count {
                // The other workers take the blocks of a thread that cannot start.
                let _ = thread::Builder::new().spawn_scoped(scope, run_worker);
            }
            run_worker();
        });
        summary.into_inner().unwrap_or_else(PoisonError::into_inner)
    }

    fn run_all_interleaved(&self) -> Result<PassSummary, Error> {
        let block_count = self.environment.options.block_count;
        if block_count > MAX_INTERLEAVED_BLOCKS {
            let message = format!(
                "a kernel with signals between blocks is limited to {MAX_INTERLEAVED_BLOCKS} blocks, but has {block_count}"
            );
            return Err(Error::new(ErrorKind::Limit, None, message));
        }
        let mut blocks: Vec<_> = (0..block_count).map(|index| self.create_block(index, index as usize)).collect();
        run_interleaved(&mut blocks)?;
        let mut summary = PassSummary::default();
        for block in &mut blocks {
            summary.add_block(block)?;
            self.host.report_finished_block();
        }
        Ok(summary)
    }
}
