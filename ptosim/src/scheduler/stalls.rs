//! Runs one core, past the waits that stall only one of its pipes.
//!
//! The scalar pipe issues ops to the other pipes' queues, so a wait may precede its set in program order. A core runs in
//! program order as long as any core can. Otherwise the waiting op is deferred, and with it each later op of that pipe,
//! with a copy of the core's state.

use std::collections::VecDeque;
use std::mem::swap;

use ptobc::Error;
use ptobc::ir::{Module, Op};
use ptobc::schema::Pipe;
use ptobc::schema::ops::*;
use ptobc::target::{PIPES, get_pipe_index, is_vector_scope};

use super::block::Wait;
use crate::limits::MAX_DEFERRED_OPS;
use crate::machine::{CoreState, Interrupt, Machine, Step};
use crate::ops::sync::is_sync_op;

struct DeferredOp {
    /// Its next instruction is the op's first.
    state: CoreState,
    /// The index of the instruction after the op's last.
    end_index: usize,
}

pub struct RunningCore {
    state: CoreState,
    has_returned: bool,
    /// By pipe. A pipe is stalled while its queue is not empty.
    queues: [VecDeque<DeferredOp>; PIPES.len()],
}

/// What to do with an op while some pipe is stalled.
enum Issue {
    Execute,
    Defer,
    /// The core cannot continue before the stall ends.
    Block,
}

impl CoreState {
    fn get_next_op<'m>(&self, module: &'m Module) -> Op<'m> {
        module.op(self.program.instructions[self.next_index].op)
    }

    fn get_next_pipe(&self) -> Option<Pipe> {
        self.program.instructions[self.next_index].pipe
    }
}

impl RunningCore {
    pub fn new(state: CoreState) -> Self {
        Self { state, has_returned: false, queues: Default::default() }
    }

    pub fn is_finished(&self) -> bool {
        self.has_returned && !self.has_stalled_pipe()
    }

    fn has_stalled_pipe(&self) -> bool {
        self.queues.iter().any(|queue| !queue.is_empty())
    }

    /// Appends the ops that cannot proceed to `waits`.
    pub fn run_until_blocked(&mut self, machine: &mut Machine, waits: &mut Vec<Wait>) -> Result<(), Error> {
        let module = machine.environment.module;
        let initial_wait_count = waits.len();
        loop {
            waits.truncate(initial_wait_count);
            for pipe_index in 0..PIPES.len() {
                self.run_queue(machine, pipe_index, waits)?;
            }
            if self.has_returned {
                return Ok(());
            }
            let is_stalled = self.has_stalled_pipe();
            match if is_stalled { self.classify_next_op(module) } else { Issue::Execute } {
                Issue::Execute => {}
                Issue::Defer if self.defer_next_op(module) => continue,
                Issue::Defer | Issue::Block => return Ok(()),
            }
            swap(&mut machine.core, &mut self.state);
            let step = if is_stalled { machine.execute_next_instruction() } else { Err(machine.run_until_interrupt()) };
            swap(&mut machine.core, &mut self.state);
            match step {
                Ok(()) => {}
                Err(Interrupt::Finished) => self.has_returned = true,
                Err(Interrupt::Waiting(error)) => {
                    waits.push(Wait { core: self.state.id, op: self.state.get_next_op(module).id(), error });
                    return Ok(());
                }
                Err(Interrupt::Failed(error)) => return Err(self.add_stall_notes(error, module)),
            }
        }
    }

    /// Executes the deferred ops of a pipe until one waits.
    fn run_queue(&mut self, machine: &mut Machine, pipe_index: usize, waits: &mut Vec<Wait>) -> Result<(), Error> {
        while let Some(deferred) = self.queues[pipe_index].front_mut() {
            // Only the vector pipe changes the vector registers, so the core has their latest values.
            swap(&mut deferred.state.vector, &mut self.state.vector);
            swap(&mut machine.core, &mut deferred.state);
            let step = execute_until(machine, deferred.end_index);
            swap(&mut machine.core, &mut deferred.state);
            swap(&mut deferred.state.vector, &mut self.state.vector);
            match step {
                Ok(()) | Err(Interrupt::Finished) => drop(self.queues[pipe_index].pop_front()),
                Err(Interrupt::Waiting(error)) => {
                    let op = deferred.state.get_next_op(machine.environment.module).id();
                    waits.push(Wait { core: self.state.id, op, error });
                    break;
                }
                Err(Interrupt::Failed(error)) => return Err(error),
            }
        }
        Ok(())
    }

    fn classify_next_op(&self, module: &Module) -> Issue {
        let op = self.state.get_next_op(module);
        let pipe = if is_simt_launch(op) { Some(Pipe::V) } else { self.state.get_next_pipe() };
        let is_release =
            |deferred: &DeferredOp| matches!(deferred.state.get_next_op(module).kind(), PTO_RLS_BUF | PTO_RLS_BUF_DYN);
        let is_stalled = pipe.and_then(get_pipe_index).is_some_and(|index| !self.queues[index].is_empty());
        let accesses_memory = op.def().operands.iter().any(|group| group.reads || group.writes);
        match op.kind() {
            _ if pipe == Some(Pipe::All) => Issue::Block,
            PTO_GET_BUF | PTO_GET_BUF_DYN if self.queues.iter().flatten().any(is_release) => Issue::Block,
            _ if is_stalled && (accesses_memory || is_sync_op(op) || !is_deferrable(op)) => Issue::Defer,
            // Any other op of a stalled pipe sets a special register, which the copies for later ops must contain.
            _ => Issue::Execute,
        }
    }

    /// Moves the next op to its pipe's queue. Returns false if the whole core has to wait for it.
    pub fn defer_next_op(&mut self, module: &Module) -> bool {
        if self.has_returned || self.has_stalled_pipe() && matches!(self.classify_next_op(module), Issue::Block) {
            return false;
        }
        let op = self.state.get_next_op(module);
        let pipe = self.state.get_next_pipe().filter(|&pipe| pipe != Pipe::S && is_deferrable(op));
        let Some(queue) = pipe.and_then(get_pipe_index).map(|index| &mut self.queues[index]) else { return false };
        if queue.len() == MAX_DEFERRED_OPS {
            return false;
        }
        let later_instructions = &self.state.program.instructions[self.state.next_index + 1..];
        let later_count = match is_vector_scope(op) {
            true => later_instructions.iter().take_while(|instruction| instruction.op != op.id()).count() + 1,
            false => later_instructions.iter().take_while(|instruction| instruction.op == op.id()).count(),
        };
        let end_index = self.state.next_index + 1 + later_count;
        queue.push_back(DeferredOp { state: self.state.clone(), end_index });
        self.state.next_index = end_index;
        true
    }

    /// A stall may be the cause of `error`, since it changes the order of the ops.
    fn add_stall_notes(&self, mut error: Error, module: &Module) -> Error {
        for (queue, pipe) in self.queues.iter().zip(PIPES) {
            if let Some(deferred) = queue.front() {
                let message = format!("{} is still waiting here, since no matching set has run", pipe.name());
                error = error.with_related_op(deferred.state.get_next_op(module), message);
            }
        }
        error
    }
}

fn execute_until(machine: &mut Machine, end_index: usize) -> Step {
    while machine.core.next_index != end_index {
        machine.execute_next_instruction()?;
    }
    Ok(())
}

fn is_simt_launch(op: Op) -> bool {
    matches!(op.kind(), PTO_SIMT_LAUNCH | PTO_SECTION_SIMT)
}

/// Whether later ops can run without the changes that `op` makes to the core's state.
fn is_deferrable(op: Op) -> bool {
    op.results().len() == 0 && !is_simt_launch(op) && !matches!(op.kind(), PTO_TPOP | PTO_TALLOC)
}
