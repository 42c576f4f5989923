//! Runs the simulator on another thread, while the calling thread prints its text and handles signals.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{RecvTimeoutError, SyncSender, sync_channel};
use std::time::Duration;
use std::{panic, thread};

use ptobc::Error;
use ptobc::ir::Module;
use ptosim::{Argument, ElementType, Host, Launch, Options, Report};
use pyo3::prelude::*;

use crate::arrays::{Array, merge_arrays};
use crate::foreign::{ForeignMemory, borrow_memories};

/// The maximum delay before a signal handler runs.
const SIGNAL_INTERVAL: Duration = Duration::from_millis(50);
/// The number of prints after which the kernel waits for `sys.stdout`.
const MAX_QUEUED_PRINTS: usize = 64;

#[derive(FromPyObject)]
pub enum Value {
    Integer(i128),
    Float(f64),
    Array(Array),
}

/// A function's name, its sub-block, and its arguments.
#[derive(FromPyObject)]
pub struct LaunchInput(Option<String>, u8, Vec<Value>);

pub struct Simulation {
    launches: Vec<Launch>,
    /// By launch and argument. They are not those of the buffers, since views of one buffer may differ in type.
    element_types: Vec<Vec<Option<ElementType>>>,
    memories: Vec<ForeignMemory>,
}

impl Simulation {
    pub fn new(inputs: Vec<LaunchInput>) -> PyResult<Self> {
        let values = inputs.iter().flat_map(|LaunchInput(_, _, values)| values);
        let arrays = values.filter_map(|value| if let Value::Array(array) = value { Some(array) } else { None });
        let (memories, pointers) = merge_arrays(&Vec::from_iter(arrays))?;
        let mut pointers = pointers.into_iter();
        let mut simulation = Self { launches: Vec::new(), element_types: Vec::new(), memories };
        for LaunchInput(entry, subblock, values) in inputs {
            let mut convert_value = |value: &Value| {
                Ok(match *value {
                    Value::Integer(value) => (Argument::Integer(value), None),
                    Value::Float(value) => (Argument::Float(value), None),
                    Value::Array(ref array) => {
                        (pointers.next().expect("each array has a pointer"), Some(array.get_element_type()?))
                    }
                })
            };
            let (arguments, element_types) = values.iter().map(&mut convert_value).collect::<PyResult<_>>()?;
            simulation.launches.push(Launch { entry, subblock, arguments });
            simulation.element_types.push(element_types);
        }
        Ok(simulation)
    }

    /// The calling thread must be detached. An exception from a signal handler or `sys.stdout` cancels the run, and
    /// is the inner error.
    pub fn run_kernel(&self, module: &Module, options: &Options) -> Result<PyResult<Report>, Error> {
        for (launch, element_types) in self.launches.iter().zip(&self.element_types) {
            ptosim::check_element_types(module, launch, element_types)?;
        }
        let is_cancelled = &AtomicBool::new(false);
        thread::scope(|scope| {
            let (sender, receiver) = sync_channel(MAX_QUEUED_PRINTS);
            let worker = scope.spawn(move || {
                let host = Forwarder { sender, is_cancelled };
                borrow_memories(&self.memories, |mut buffers| {
                    ptosim::run(module, &self.launches, &mut buffers, options, &host)
                })
            });
            // Python runs signal handlers only on its main thread.
            let outcome = loop {
                let text = match receiver.recv_timeout(SIGNAL_INTERVAL) {
                    Err(RecvTimeoutError::Disconnected) => break Ok(()),
                    received => {
                        String::from_iter(received.into_iter().chain(receiver.try_iter().take(MAX_QUEUED_PRINTS)))
                    }
                };
                if let Err(exception) = Python::attach(|py| write_output(py, &text).and_then(|()| py.check_signals())) {
                    break Err(exception);
                }
            };
            is_cancelled.store(true, Ordering::Relaxed);
            drop(receiver);
            let report = worker.join().unwrap_or_else(|payload| panic::resume_unwind(payload));
            outcome.map_or_else(|exception| Ok(Err(exception)), |()| report.map(Ok))
        })
    }
}

/// Like `print`, it discards `text` if `sys.stdout` is `None`.
fn write_output(py: Python, text: &str) -> PyResult<()> {
    if !text.is_empty() {
        let stdout = py.import("sys")?.getattr("stdout")?;
        if !stdout.is_none() {
            stdout.call_method1("write", (ptosim::escape_printed_text(text),))?;
        }
    }
    Ok(())
}

struct Forwarder<'a> {
    sender: SyncSender<String>,
    is_cancelled: &'a AtomicBool,
}

impl Host for Forwarder<'_> {
    fn write_text(&self, text: &str) {
        // Sending fails only after the run was cancelled.
        _ = self.sender.send(text.into());
    }

    fn report_steps(&self, _step_count: u64) -> bool {
        !self.is_cancelled.load(Ordering::Relaxed)
    }
}
