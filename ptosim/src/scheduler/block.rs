//! Runs the cores of one or more blocks in turn, each until it finishes or waits for another.

use std::mem::swap;

use foldhash::HashSet;
use ptobc::Error;
use ptobc::ir::OpId;

use super::stalls::RunningCore;
use crate::checks::{Clocks, GlobalHistory};
use crate::machine::{CoreId, CoreState, Environment, Machine};
use crate::ops::sync::Signals;

pub struct Block<'a> {
    pub machine: Machine<'a>,
    /// The cores that have work left.
    cores: Vec<RunningCore>,
}

/// An op that cannot proceed.
pub struct Wait {
    pub core: CoreId,
    pub op: OpId,
    /// Reported if it never can.
    pub error: Error,
}

/// The state that interleaved blocks share. The machine of the running block contains it.
#[derive(Default)]
struct SharedState {
    signals: Signals,
    global_history: GlobalHistory,
}

impl SharedState {
    fn swap_with(&mut self, machine: &mut Machine) {
        swap(&mut self.signals, &mut machine.sync.signals);
        swap(&mut self.global_history, &mut machine.checker.global_history);
    }
}

impl<'a> Block<'a> {
    /// `resident_index` is the index of the block among those that run interleaved.
    pub fn new(environment: Environment<'a>, block_index: u32, resident_index: usize, cores: &[CoreState]) -> Self {
        let mut machine = Machine::new(environment, block_index, cores);
        machine.clocks = Clocks::new(resident_index);
        Self { machine, cores: cores.iter().cloned().map(RunningCore::new).collect() }
    }

    /// Gives each core one turn. Returns whether any executed an instruction.
    fn run_cores(&mut self, waits: &mut Vec<Wait>) -> Result<bool, Error> {
        let initial_step_count = self.machine.step_count;
        for core in &mut self.cores {
            core.run_until_blocked(&mut self.machine, waits)?;
        }
        self.cores.retain(|core| !core.is_finished());
        Ok(self.machine.step_count != initial_step_count)
    }

    /// Lets one core continue past a wait that only stalls a pipe. Returns false if no core is at such a wait.
    fn defer_wait(&mut self) -> bool {
        self.cores.iter_mut().any(|core| core.defer_next_op(self.machine.environment.module))
    }
}

/// Afterwards a single block has its history of global memory. That of several blocks is fully checked, and dropped.
pub fn run_interleaved(blocks: &mut [Block]) -> Result<(), Error> {
    let mut shared = SharedState::default();
    while blocks.iter().any(|block| !block.cores.is_empty()) {
        let mut waits = Vec::new();
        let mut has_progress = false;
        for block in &mut *blocks {
            shared.swap_with(&mut block.machine);
            has_progress |= block.run_cores(&mut waits)?;
            shared.swap_with(&mut block.machine);
        }
        if !has_progress && !blocks.iter_mut().any(Block::defer_wait) {
            // The same op usually waits in every block.
            let mut reported = HashSet::default();
            Error::gather(
                waits.into_iter().filter(|wait| reported.insert((wait.core, wait.op))).map(|wait| wait.error),
            )?;
        }
    }
    if let [block] = blocks {
        shared.swap_with(&mut block.machine);
    }
    Ok(())
}
