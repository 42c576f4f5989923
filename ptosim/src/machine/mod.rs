//! The state of one block, and the loop that executes its instructions.

mod core_state;

use std::fmt::Display;
use std::sync::Arc;

pub use core_state::{CoreId, CoreState, SUBBLOCK_COUNT};
use ptobc::ir::{Module, Op};
use ptobc::{Error, ErrorKind};

use crate::checks::{Checker, Clocks};
use crate::memory::{GlobalMemory, OnChipMemory};
use crate::ops::sync;
use crate::profile::{Profiler, Profiling};
use crate::program::{Instruction, Program};
use crate::{Host, Options};

/// The number of steps between two calls of [`Host::report_steps`].
const REPORT_INTERVAL: u64 = 1 << 20;

/// Why a core stopped executing instructions.
#[derive(Debug)]
pub enum Interrupt {
    /// The entry function returned.
    Finished,
    /// The instruction needs another core to proceed, and will be executed again. It must have had no effect. The error
    /// is reported if no core can proceed.
    Waiting(Error),
    Failed(Error),
}

/// The result of executing an instruction, or a part of one.
pub type Step<T = ()> = Result<T, Interrupt>;

/// What all blocks of a run share.
#[derive(Clone, Copy)]
pub struct Environment<'a> {
    pub module: &'a Module,
    pub options: Options,
    pub host: &'a dyn Host,
    pub global_memory: &'a GlobalMemory<'a>,
}

/// One block: its memories, and the core that is running.
pub struct Machine<'a> {
    pub environment: Environment<'a>,
    pub block_index: u32,
    /// The cores that were launched in this block, in ascending order.
    pub core_ids: Vec<CoreId>,
    pub core: CoreState,
    pub on_chip_memory: OnChipMemory,
    pub tile_state: crate::ops::tile::State,
    /// By core; empty for one that was not launched.
    pub programs: [Arc<Program>; CoreId::ALL.len()],
    pub sync: sync::State,
    pub clocks: Clocks,
    pub checker: Checker,
    pub profiler: Option<Box<Profiler>>,
    /// The steps of all cores of this block.
    pub step_count: u64,
    reported_step_count: u64,
    /// The value of `step_count` at which progress is reported and the limit is checked.
    next_checkpoint: u64,
}

impl<'a> Machine<'a> {
    pub fn new(environment: Environment<'a>, block_index: u32, cores: &[CoreState]) -> Self {
        Self {
            environment,
            block_index,
            core_ids: cores.iter().map(|core| core.id).collect(),
            core: CoreState::default(),
            on_chip_memory: OnChipMemory::new(environment.module.target(), cores),
            tile_state: Default::default(),
            programs: CoreId::ALL
                .map(|id| cores.iter().find(|core| core.id == id).map(|core| core.program.clone()).unwrap_or_default()),
            sync: sync::State::default(),
            clocks: Clocks::default(),
            checker: Checker::default(),
            profiler: (environment.options.profiling != Profiling::Off).then(Box::default),
            step_count: 0,
            reported_step_count: 0,
            // The first step reports too, so that a run of many short blocks can be cancelled.
            next_checkpoint: 0,
        }
    }

    /// Executes the instructions of `self.core`.
    pub fn run_until_interrupt(&mut self) -> Interrupt {
        if self.observes_accesses() { self.run_instructions::<true>() } else { self.run_instructions::<false>() }
    }

    fn run_instructions<const IS_OBSERVED: bool>(&mut self) -> Interrupt {
        let program = self.core.program.clone();
        loop {
            if let Err(interrupt) = self.execute_instruction::<IS_OBSERVED>(&program) {
                return interrupt;
            }
        }
    }

    pub fn execute_next_instruction(&mut self) -> Step {
        self.execute_instruction::<true>(&self.core.program.clone())
    }

    #[inline(always)]
    fn execute_instruction<const IS_OBSERVED: bool>(&mut self, program: &Program) -> Step {
        let index = self.core.next_index;
        self.core.current_index = index;
        self.core.next_index = index + 1;
        let instruction = &program.instructions[index];
        let step = if IS_OBSERVED { self.execute_observed(instruction) } else { (instruction.execute)(self) };
        if let Err(Interrupt::Waiting(_)) = step {
            self.core.next_index = index;
        }
        step?;
        self.count_steps(1)
    }

    /// Each instruction of an observed run begins and ends here. One that waits begins again later.
    #[inline(always)]
    fn execute_observed(&mut self, instruction: &Instruction) -> Step {
        self.clocks.time += 1;
        (instruction.execute)(self)?;
        if self.profiler.is_some() {
            self.profile_instruction(instruction);
        }
        Ok(())
    }

    /// Charges `step_count` steps against the limit. An op calls it before work that its accesses do not bound.
    #[inline]
    pub fn count_steps(&mut self, step_count: u64) -> Step {
        self.step_count = self.step_count.saturating_add(step_count);
        if self.step_count > self.next_checkpoint { self.process_checkpoint() } else { Ok(()) }
    }

    #[cold]
    fn process_checkpoint(&mut self) -> Step {
        let step_limit = self.environment.options.step_limit;
        if self.step_count > step_limit {
            let message = format!("block {} exceeds the step limit of {step_limit}", self.block_index);
            return Err(Interrupt::Failed(self.get_current_op().error(ErrorKind::Limit, message)));
        }
        if !self.environment.host.report_steps(self.step_count - self.reported_step_count) {
            return self.fail("the run was cancelled");
        }
        self.reported_step_count = self.step_count;
        self.next_checkpoint = self.step_count.saturating_add(REPORT_INTERVAL).min(step_limit);
        Ok(())
    }

    /// The op that is being executed.
    pub fn get_current_op(&self) -> Op<'a> {
        self.environment.module.op(self.core.program.instructions[self.core.current_index].op)
    }

    /// An error at the current op. It names the block and core, if the run has several.
    #[cold]
    pub fn make_error(&self, message: impl Display) -> Error {
        let error = self.get_current_op().error(ErrorKind::Runtime, message);
        let has_several_cores = self.environment.options.block_count > 1 || self.core_ids.len() > 1;
        error.with_note(has_several_cores.then(|| format!("on {} of block {}", self.core.id, self.block_index)))
    }

    /// Stops the run with an error at the current op.
    #[cold]
    pub fn fail<T>(&self, message: impl Display) -> Step<T> {
        Err(Interrupt::Failed(self.make_error(message)))
    }

    /// Suspends the core. `message` is reported if it can never resume.
    pub fn wait<T>(&self, message: impl Display) -> Step<T> {
        Err(Interrupt::Waiting(self.make_error(format_args!("deadlock: {message}"))))
    }

    #[inline]
    pub fn has_checks(&self) -> bool {
        self.environment.options.checks
    }
}
