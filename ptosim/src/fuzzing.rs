//! The differential check of the compiler: a kernel must compute the same bytes before and after each pass.

use std::fmt;

use ptoas_lite::{Emit, PassReport};
use ptobc::bytecode::{self, Format};
use ptobc::generate::executable::{self, ENTRY_NAME, ExecutableKernel};
use ptobc::ir::Module;
use ptobc::text::PrintOptions;
use ptobc::{Error, ErrorKind, ReadOptions, Source};

use crate::{Argument, Buffer, Launch, Options};

/// The final contents of each buffer.
type Outputs = Vec<Vec<u8>>;

/// A bug in the compiler, the simulator or the generator.
pub struct Finding {
    /// The pass or conversion after which the kernel fails.
    pub stage: &'static str,
    pub message: String,
}

/// Prints `message` without escaping its lines, for the panic of `unwrap`.
impl fmt::Debug for Finding {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "after `{}`: {}", self.stage, self.message)
    }
}

/// Runs `kernel` as it was generated, where each tile has storage of its own. Then runs it through each bytecode format,
/// after each pass, and once more as lowered bytecode. Wherever its sync is complete, it must also pass all checks.
pub fn check_kernel(kernel: &ExecutableKernel) -> Result<(), Finding> {
    let source = Source::new("generated.pto", kernel.text.clone());
    let locate = |stage| {
        let source = &source;
        move |error: Error| Finding { stage, message: error.render(source) }
    };
    let mut module = kernel.parse_module().map_err(locate("generate"))?;
    let expected = run_module(kernel, &module, false).map_err(locate("generate"))?;
    let check_stage = |stage, module: &Module, checks| {
        let actual = run_module(kernel, module, checks).map_err(locate(stage))?;
        find_difference(&expected, &actual).map_or(Ok(()), |message| Err(Finding { stage, message }))
    };

    for (stage, format) in [("v1", Format::V1), ("v0", Format::V0)] {
        match store_and_load(&module, format) {
            Err(error) if format == Format::V0 && error.kind() == ErrorKind::Unsupported => {}
            decoded => check_stage(stage, &decoded.map_err(locate(stage))?, false)?,
        }
    }

    let mut outcome = Ok(());
    let mut has_sync = false;
    let mut checked_text = String::new();
    let mut observe_pass = |PassReport { name, module, .. }: PassReport| {
        has_sync |= name == "sync";
        // A vector scope needs the barriers of the next pass.
        let checks = has_sync && name != "vector-scopes";
        // Most passes leave most kernels unchanged.
        let text = format!("{checks}{}", ptobc::text::print(module, PrintOptions::default()));
        if outcome.is_ok() && text != checked_text {
            outcome = check_stage(name, module, checks);
            checked_text = text;
        }
    };
    let options = ptoas_lite::Options { emit: Emit::Hivm, ..Default::default() };
    let compiled = ptoas_lite::compile_observed(&mut module, &options, &mut observe_pass);
    outcome?;
    compiled.map_err(locate("compile"))?;
    check_stage("lowered v1", &store_and_load(&module, Format::V1).map_err(locate("lowered v1"))?, false)
}

fn store_and_load(module: &Module, format: Format) -> Result<Module, Error> {
    ptobc::read(&Source::new("generated.ptobc", bytecode::encode(module, format, false)?), &ReadOptions::default())
}

/// A warning counts as an error.
fn run_module(kernel: &ExecutableKernel, module: &Module, checks: bool) -> Result<Outputs, Error> {
    let mut outputs = Outputs::new();
    let mut launch = Launch { entry: Some(ENTRY_NAME.into()), ..Launch::default() };
    for argument in &kernel.arguments {
        launch.arguments.push(match argument {
            &executable::Argument::Integer(value) => Argument::Integer(value.into()),
            &executable::Argument::Float(value) => Argument::Float(value),
            executable::Argument::Buffer(buffer) => {
                outputs.push(buffer.bytes.clone());
                Argument::Pointer { buffer: outputs.len() - 1, offset: 0 }
            }
        });
    }
    let buffers = outputs.iter_mut().enumerate().map(|(index, bytes)| Buffer::new(format!("buffer {index}"), bytes));
    let report =
        crate::run(module, &[launch], &mut Vec::from_iter(buffers), &Options { checks, ..Options::default() }, &())?;
    Error::gather(report.warnings)?;
    Ok(outputs)
}

fn find_difference(expected: &Outputs, actual: &Outputs) -> Option<String> {
    let buffer = expected.iter().zip(actual).position(|(expected, actual)| expected != actual)?;
    let offset = expected[buffer].iter().zip(&actual[buffer]).position(|(expected, actual)| expected != actual)?;
    let [expected, actual] = [expected, actual].map(|outputs| outputs[buffer][offset..].chunks(8).next());
    Some(format!("buffer {buffer} has {:02x?} at byte {offset}; expected {:02x?}", actual?, expected?))
}
