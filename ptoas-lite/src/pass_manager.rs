//! Runs the passes of an output, and writes that output.

use std::time::{Duration, Instant};

use ptobc::ir::Module;
use ptobc::text::PrintOptions;
use ptobc::{Error, ErrorKind};

use crate::a5::batches::Batches;
use crate::a5::emit::Program;
use crate::a5::unsupported::check_target;
use crate::passes::dead_code::compact_module;
use crate::pipeline::{self, PassContext, PassEntry};
use crate::{Emit, Options};

/// The state after one pass, for [`compile_observed`](crate::compile_observed).
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct PassReport<'m> {
    /// One of [`Emit::get_pass_names`].
    pub name: &'static str,
    pub module: &'m Module,
    pub elapsed: Duration,
}

pub struct PassManager<'a, 'o> {
    context: PassContext<'a>,
    observer: Option<&'o mut dyn FnMut(PassReport)>,
    /// In debug builds: the first pass whose output did not verify, and the verifier's error. An error about the input
    /// takes precedence, so that debug and release builds reject an input alike.
    invalid_output: Option<(&'static str, Error)>,
}

impl<'a, 'o> PassManager<'a, 'o> {
    pub fn new(options: &'a Options, observer: Option<&'o mut dyn FnMut(PassReport)>) -> Self {
        Self { context: PassContext { options, inlined_functions: Default::default() }, observer, invalid_output: None }
    }

    pub fn compile(mut self, module: &mut Module) -> Result<String, Error> {
        let options = self.context.options;
        let mut program = Program::new(options.stock_llvm);
        self.run_passes(pipeline::get_module_passes(options.emit), module)?;

        let can_batch = options.emit == Emit::Hivm && self.observer.is_none();
        if can_batch && let Some(batches) = Batches::partition_module(module) {
            let lower_batch = |batch: &mut Module| {
                let mut manager = PassManager::new(options, None);
                manager.run_passes(pipeline::get_function_passes(options.emit), batch)?;
                manager.check_pass_outputs(batch)
            };
            batches.compile_parallel(module, &lower_batch, &mut program)?;
            return Ok(program.into_text());
        }

        self.run_passes(pipeline::get_function_passes(options.emit), module)?;
        if options.emit == Emit::Hivm {
            compact_module(module);
        }
        // `Emit::Vpto` needs this too, since emission is what rejects the ops that the target lacks.
        if options.emit != Emit::PtoIr {
            program.add_module(module)?;
        }
        self.check_pass_outputs(module)?;
        if options.emit == Emit::Hivm { Ok(program.into_text()) } else { print_checked(module) }
    }

    pub fn prepare_simulation(mut self, module: &mut Module) -> Result<(), Error> {
        ptobc::check_current_rules(module)?;
        if module.target().is_none() {
            check_target(module)?;
        }
        self.run_passes(pipeline::get_simulation_passes(), module)
    }

    fn run_passes(
        &mut self,
        passes: impl Iterator<Item = &'static PassEntry>,
        module: &mut Module,
    ) -> Result<(), Error> {
        let options = self.context.options;
        for &(name, run_pass) in passes.filter(|(name, _)| pipeline::is_pass_enabled(name, options)) {
            let start = Instant::now();
            run_pass(module, &mut self.context)?;
            if let Some(observer) = &mut self.observer {
                observer(PassReport { name, module, elapsed: start.elapsed() });
            }
            if cfg!(debug_assertions) {
                self.verify_pass_output(name, module);
            }
        }
        Ok(())
    }

    fn verify_pass_output(&mut self, name: &'static str, module: &Module) {
        match ptobc::verify(module) {
            // The reader's limits apply only to a module that is printed.
            Err(error) if error.kind() != ErrorKind::Limit => _ = self.invalid_output.get_or_insert((name, error)),
            _ => _ = self.invalid_output.take_if(|(earlier_pass, _)| pipeline::exposes_constants(earlier_pass)),
        }
    }

    fn check_pass_outputs(&self, module: &Module) -> Result<(), Error> {
        let Some((name, error)) = &self.invalid_output else { return Ok(()) };
        let message = format!("internal error: pass `{name}` produced invalid IR: {error}");
        Err(module.root().error(ErrorKind::Damaged, message))
    }
}

/// The module as PTO text. Passes add regions and inline calls, so the text is read back to check the reader's limits.
fn print_checked(module: &Module) -> Result<String, Error> {
    let text = ptobc::text::print(module, PrintOptions::default());
    ptobc::check_printed_text(&text).map_err(|error| module.root().error(error.kind(), error))?;
    Ok(text)
}

#[cfg(all(test, debug_assertions))]
mod tests {
    use ptobc::Source;

    use super::*;

    #[test]
    fn a_pass_that_breaks_the_ir_is_named() {
        static BROKEN_PASS: PassEntry = ("drop-terminator", |module, _| {
            let body = module.root().children().find_map(|function| function.entry_block(0)).unwrap();
            module.set_ops(body, &[]);
            Ok(())
        });
        let mut module = ptobc::read(&Source::new("f.pto", "func.func @f() { return }"), &Default::default()).unwrap();
        let options = Options::default();
        let mut manager = PassManager::new(&options, None);
        manager.run_passes([&BROKEN_PASS].into_iter(), &mut module).unwrap();
        let error = manager.check_pass_outputs(&module).unwrap_err();
        assert!(error.to_string().contains("pass `drop-terminator` produced invalid IR"), "{error}");
    }
}
