//! Runs a kernel that is given as text. Each test crate uses a part of this module.
#![allow(dead_code)]

use std::sync::Mutex;

use ptobc::ir::Module;
use ptobc::{ReadOptions, Source};
use ptosim::{Argument, Buffer, Host, Launch, Options};

/// The value of a kernel parameter.
#[derive(Clone)]
pub enum Input {
    Buffer(Vec<u8>),
    Integer(i64),
    Float(f64),
}

pub fn make_buffer<T: bytemuck::Pod>(elements: &[T]) -> Input {
    Input::Buffer(bytemuck::cast_slice(elements).to_vec())
}

pub fn make_zeroed_buffer(byte_count: usize) -> Input {
    Input::Buffer(vec![0; byte_count])
}

#[derive(Debug, PartialEq)]
pub struct Outputs {
    /// The final contents of each `Input::Buffer`.
    pub buffers: Vec<Vec<u8>>,
    pub printed_text: String,
    /// Rendered as the program prints them.
    pub warnings: String,
}

impl Outputs {
    pub fn get_elements<T: bytemuck::Pod>(&self, buffer_index: usize) -> Vec<T> {
        self.buffers[buffer_index].chunks_exact(size_of::<T>()).map(bytemuck::pod_read_unaligned).collect()
    }
}

/// The compiler passes that precede a run.
#[derive(Clone, Copy, Debug)]
pub enum Stage {
    /// None: the kernel has its own addresses, sync and memory barriers.
    Unchanged,
    /// Allocation, sync and memory barriers, as in the program.
    Prepared,
    /// All passes, so that only micro-ops remain.
    Lowered,
}

#[derive(Default)]
struct TextCollector(Mutex<String>);

impl Host for TextCollector {
    fn write_text(&self, text: &str) {
        self.0.lock().unwrap().push_str(text);
    }
}

/// Wraps `body`, which omits the final `return`, in an A5 kernel.
pub fn format_kernel(parameters: &str, body: &str) -> String {
    format!(
        "module attributes {{pto.target_arch = \"a5\"}} {{\nfunc.func @kernel({parameters}) attributes {{pto.kernel}} {{\n{body}\nreturn\n}}\n}}\n"
    )
}

/// Panics if `text` is invalid, or if a pass rejects it.
pub fn read_module(text: &str, stage: Stage) -> (Module, Source) {
    let source = Source::new("kernel.pto", text);
    let report = |error: ptobc::Error| -> ! { panic!("{}\n{text}", error.render(&source)) };
    let mut module = ptobc::read(&source, &ReadOptions::default()).unwrap_or_else(|error| report(error));
    let options = ptoas_lite::Options { emit: ptoas_lite::Emit::Vpto, ..Default::default() };
    match stage {
        Stage::Unchanged => {}
        Stage::Prepared => ptoas_lite::prepare_simulation(&mut module, &options).unwrap_or_else(|error| report(error)),
        Stage::Lowered => {
            let lowered = ptoas_lite::compile(&mut module, &options).unwrap_or_else(|error| report(error));
            return read_module(&lowered, Stage::Unchanged);
        }
    }
    (module, source)
}

/// The error is the simulator's, rendered as the program prints it.
pub fn try_run_kernel(text: &str, stage: Stage, inputs: &[Input], options: &Options) -> Result<Outputs, String> {
    let (module, source) = read_module(text, stage);
    let mut contents = Vec::new();
    let mut launch = Launch::default();
    for input in inputs {
        launch.arguments.push(match input {
            Input::Buffer(bytes) => {
                contents.push(bytes.clone());
                Argument::Pointer { buffer: contents.len() - 1, offset: 0 }
            }
            &Input::Integer(value) => Argument::Integer(value.into()),
            &Input::Float(value) => Argument::Float(value),
        });
    }
    let buffers = contents.iter_mut().enumerate().map(|(index, bytes)| Buffer::new(format!("buffer{index}"), bytes));
    let host = TextCollector::default();
    let report = ptosim::run(&module, &[launch], &mut Vec::from_iter(buffers), options, &host);
    let report = report.map_err(|error| error.render(&source))?;
    let warnings = report.warnings.into_iter().flat_map(|warning| warning.resolve_as_warnings(&source));
    let warnings = warnings.map(|warning| warning.to_string()).collect();
    Ok(Outputs { buffers: contents, printed_text: host.0.into_inner().unwrap(), warnings })
}

/// Runs with checks, and panics on an error or a warning.
#[track_caller]
pub fn run_kernel(text: &str, stage: Stage, inputs: &[Input]) -> Outputs {
    match try_run_kernel(text, stage, inputs, &Options::default()) {
        Ok(outputs) if outputs.warnings.is_empty() => outputs,
        Ok(Outputs { warnings: message, .. }) | Err(message) => panic!("{stage:?}: {message}\n{text}"),
    }
}

/// Runs with checks, and returns the error that must occur.
#[track_caller]
pub fn expect_error(text: &str, stage: Stage, inputs: &[Input]) -> String {
    try_run_kernel(text, stage, inputs, &Options::default()).expect_err("the kernel must fail")
}
