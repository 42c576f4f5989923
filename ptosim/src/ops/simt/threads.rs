//! Runs the threads of a launch, one at a time and in the frame of their core.
//!
//! A thread runs until it finishes or needs other threads; only then are its values saved. Of a warp's suspended lanes,
//! those at the earliest position in the code resume first and together, so lanes reconverge after a branch or a loop.

use std::cmp::Ordering;
use std::mem;

use super::warp::{Collective, LaneOperands};
use super::{WARP_SIZE, get_thread_position};
use crate::limits::{BYTES_PER_STEP, MAX_FRAME_BYTES};
use crate::machine::{Interrupt, Machine, Step};
use crate::ops::scalar::Stack;
use crate::program::{ActiveCall, Label, Program, Scalar, ValueSlot};

/// What each thread of a launch runs.
#[derive(Clone, Copy)]
pub struct ThreadCode {
    pub entry: Label,
    /// Covers the values that the code defines, except in its callees.
    pub values: ValueSlot,
    pub max_thread_count: i64,
}

#[derive(Clone, Copy)]
pub enum Suspension {
    /// Waits for all threads that have not finished.
    Barrier,
    /// Waits for the lanes of its warp that are at earlier positions.
    Convergence,
    /// Like `Convergence`, and then receives `result`.
    Exchange { collective: Collective, operands: LaneOperands, result: Scalar },
}

/// The control state of a core or thread that is not running.
#[derive(Default)]
struct ControlState {
    next_index: usize,
    active_calls: Vec<ActiveCall>,
    stack: Stack,
}

struct Thread {
    index: u32,
    control: ControlState,
    /// `None` before the thread starts, and after it has finished.
    suspension: Option<Suspension>,
    saved_values: Vec<u8>,
}

impl ControlState {
    fn swap_with_core(&mut self, machine: &mut Machine) {
        mem::swap(&mut self.next_index, &mut machine.core.next_index);
        mem::swap(&mut self.active_calls, &mut machine.core.active_calls);
        mem::swap(&mut self.stack, &mut machine.core.stack);
    }

    /// The instruction index in each active function, from the outermost.
    fn get_position(&self) -> impl Iterator<Item = usize> {
        self.active_calls.iter().map(|call| call.return_index).chain([self.next_index])
    }

    /// The values of the active functions.
    fn get_value_slots(&self, program: &Program, code: ThreadCode) -> Vec<ValueSlot> {
        let callees = self.active_calls.iter().map(|call| &program.functions[call.function_index]);
        callees.flat_map(|callee| [callee.signature_values, callee.body_values]).chain([code.values]).collect()
    }
}

impl Machine<'_> {
    /// Stops the running thread. It resumes at the next instruction.
    pub(super) fn suspend_thread(&mut self, suspension: Suspension) -> Step {
        self.get_thread_index()?;
        self.core.simt.suspension = Some(suspension);
        Err(Interrupt::Finished)
    }
}

fn get_thread_count(machine: &Machine, max_thread_count: i64) -> Step<u32> {
    if machine.core.simt.thread_index.is_some() {
        return machine.fail("a SIMT thread cannot launch threads");
    }
    let Some(dimensions @ [x_count, y_count, z_count]) = machine.core.simt.dimensions else {
        return machine.fail("no `pto.store_vfsimt_info` precedes the launch");
    };
    let thread_count = x_count.saturating_mul(y_count).saturating_mul(z_count);
    if dimensions.iter().any(|&count| count < 0) || thread_count > max_thread_count {
        return machine.fail(format_args!(
            "it launches {x_count} x {y_count} x {z_count} threads; expected 0 to {max_thread_count} in total"
        ));
    }
    Ok(thread_count as u32)
}

pub fn run_threads(machine: &mut Machine, code: ThreadCode) -> Step {
    let thread_count = get_thread_count(machine, code.max_thread_count)?;
    let launch_index = machine.core.current_index;
    let mut launch = Launch { machine, code, thread_count };
    launch.machine.begin_simt_launch();
    let result = launch.run_to_completion();
    machine.core.current_index = launch_index;
    machine.end_simt_launch();
    result
}

struct Launch<'l, 'a> {
    machine: &'l mut Machine<'a>,
    code: ThreadCode,
    thread_count: u32,
}

impl Launch<'_, '_> {
    fn run_to_completion(&mut self) -> Step {
        let mut waiting_warps = Vec::new();
        for first_index in (0..self.thread_count).step_by(WARP_SIZE as usize) {
            let mut warp = Vec::new();
            for index in first_index..self.thread_count.min(first_index + WARP_SIZE) {
                let mut thread = self.create_thread(index);
                self.run_thread(&mut thread, 0)?;
                if thread.suspension.is_some() {
                    warp.push(thread);
                }
            }
            self.run_warp_to_barrier(&mut warp)?;
            waiting_warps.push(warp);
        }
        while waiting_warps.iter().any(|warp| !warp.is_empty()) {
            for warp in &mut waiting_warps {
                warp.iter_mut().try_for_each(|thread| self.run_thread(thread, 0))?;
                self.run_warp_to_barrier(warp)?;
            }
        }
        Ok(())
    }

    fn create_thread(&mut self, index: u32) -> Thread {
        let stack = self.machine.core.stack.get_partition(index, self.thread_count);
        let control = ControlState {
            next_index: self.machine.core.program.get_label_index(self.code.entry),
            active_calls: Vec::new(),
            stack: stack.start_activation(self.machine.create_activation_id()),
        };
        Thread { index, control, suspension: None, saved_values: Vec::new() }
    }

    /// Runs until each thread of `warp` waits at a barrier. Removes those that finish.
    fn run_warp_to_barrier(&mut self, warp: &mut Vec<Thread>) -> Step {
        loop {
            warp.retain(|thread| thread.suspension.is_some());
            let mut active_threads: Vec<&mut Thread> = Vec::new();
            for thread in warp.iter_mut().filter(|thread| !matches!(thread.suspension, Some(Suspension::Barrier))) {
                let compare_with =
                    |first: &&mut Thread| thread.control.get_position().cmp(first.control.get_position());
                match active_threads.first().map_or(Ordering::Equal, compare_with) {
                    Ordering::Less => active_threads = vec![thread],
                    Ordering::Equal => active_threads.push(thread),
                    Ordering::Greater => {}
                }
            }
            let Some(first) = active_threads.first() else { return Ok(()) };
            let mut results = [0; WARP_SIZE as usize];
            if let Some(Suspension::Exchange { collective, .. }) = first.suspension {
                let mut lanes = [None; WARP_SIZE as usize];
                for thread in &active_threads {
                    if let Some(Suspension::Exchange { operands, .. }) = thread.suspension {
                        lanes[(thread.index % WARP_SIZE) as usize] = Some(operands);
                    }
                }
                results = collective.compute_results(&lanes);
            }
            for thread in active_threads {
                self.run_thread(thread, results[(thread.index % WARP_SIZE) as usize])?;
            }
        }
    }

    /// Starts or resumes `thread`. If it waits for an exchange, it receives `exchange_result`.
    fn run_thread(&mut self, thread: &mut Thread, exchange_result: u64) -> Step {
        if let Some(suspension) = thread.suspension {
            self.restore_values(thread);
            if let Suspension::Exchange { result, .. } = suspension {
                self.machine.set_bits(result, exchange_result);
            }
        }
        let machine = &mut *self.machine;
        machine.core.simt.thread_index = Some(thread.index);
        thread.control.swap_with_core(machine);
        let interrupt = machine.run_until_interrupt();
        thread.control.swap_with_core(machine);
        machine.core.simt.thread_index = None;
        thread.suspension = machine.core.simt.suspension.take();
        match interrupt {
            Interrupt::Finished if thread.suspension.is_some() => self.save_values(thread),
            Interrupt::Finished => machine.count_steps(1),
            // No other core runs during a launch, so a wait would never end.
            Interrupt::Waiting(error) | Interrupt::Failed(error) => {
                let [x, y, z] = get_thread_position(machine.core.simt.dimensions.unwrap_or([1; 3]), thread.index);
                Err(Interrupt::Failed(error.with_note(Some(format!("in SIMT thread ({x}, {y}, {z})")))))
            }
        }
    }

    fn save_values(&mut self, thread: &mut Thread) -> Step {
        let core = &self.machine.core;
        thread.saved_values.clear();
        for slot in thread.control.get_value_slots(&core.program, self.code) {
            thread.saved_values.extend_from_slice(core.frame.get_bytes(slot));
        }
        let saved_frame_count = thread.control.active_calls.iter().filter(|call| call.is_recursive()).count();
        let byte_count = thread.saved_values.len() + saved_frame_count * core.frame.get_byte_count();
        if byte_count > MAX_FRAME_BYTES / self.thread_count as usize {
            return self.machine.fail(format_args!("the threads' values exceed the limit of {MAX_FRAME_BYTES} bytes"));
        }
        self.machine.count_steps(1 + (thread.saved_values.len() / BYTES_PER_STEP) as u64)
    }

    fn restore_values(&mut self, thread: &Thread) {
        let core = &mut self.machine.core;
        let mut saved_values = &thread.saved_values[..];
        for slot in thread.control.get_value_slots(&core.program, self.code) {
            let (bytes, remainder) = saved_values.split_at(slot.get_byte_count());
            core.frame.get_bytes_mut(slot).copy_from_slice(bytes);
            saved_values = remainder;
        }
    }
}
