//! The `ptoas-lite` program.

mod batch;
mod instrumentation;

use std::process::ExitCode;

use clap::{ArgAction, Parser};
use instrumentation::Instrumentation;
use ptoas_lite::{CannVersion, Emit, Options, PlanningFlags};
use ptobc::cli::{Failure, Input, LintFlags, OpenedInput, Output, open_input, run_program};

/// Compiles a PTO kernel for the Ascend A5 to HIVM IR.
///
/// Given a directory or a whole bundle, it compiles every kernel into the directory that `-o` names.
#[derive(Parser)]
#[command(after_help = "Examples:
  ptoas-lite kernel.pto -o kernel.ll
  ptoas-lite kernel.ptobc --pto-arch a5 --emit-vpto
  ptoas-lite model.ptobundle --kernel softmax
  ptoas-lite kernels/ -o out/")]
struct Command {
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    lint: LintFlags,

    /// Print HIVM IR (the default)
    #[arg(long, group = "emit")]
    emit_vpto_llvm_ir: bool,
    /// Print the lowered PTO IR, with its vector scopes and barriers
    #[arg(long, group = "emit")]
    emit_vpto: bool,
    /// Print the PTO IR with its tiles placed and its sync added, before it is lowered
    #[arg(long, group = "emit")]
    emit_pto_ir: bool,
    /// Write i8 for Bisheng's low-precision types, so that an ordinary LLVM can read the output
    #[arg(long)]
    stock_llvm: bool,

    #[command(flatten)]
    planning: PlanningFlags,
    /// Let loads and stores in loops advance their own pointers
    #[arg(long, value_name = "BOOL", action = ArgAction::Set, num_args = 0..=1, require_equals = true)]
    #[arg(default_value_t = true, default_missing_value = "true")]
    enable_vpto_soft_postupdate: bool,
    /// The CANN release that will compile the output; 9.0.0-beta.2 or later
    #[arg(long, value_name = "VERSION")]
    cann_output_version: Option<CannVersion>,

    #[command(flatten)]
    instrumentation: Instrumentation,

    // Accepted for compatibility with upstream's scripts.
    #[arg(long, hide = true, default_value = "vpto")]
    pto_backend: String,
    #[arg(long, hide = true, default_value = "off")]
    vpto_scheduler: String,
    #[arg(long, hide = true)]
    enable_tile_op_expand: bool,
}

impl Command {
    fn build_options(&self) -> Result<Options, Failure> {
        let mut failures = Vec::new();
        if self.pto_backend != "vpto" {
            failures.push(Failure::new("the only back end is `--pto-backend=vpto`"));
        }
        if self.vpto_scheduler != "off" {
            failures.push(Failure::new("there is no scheduler; only `--vpto-scheduler=off` is accepted"));
        }
        if self.cann_output_version.is_some_and(|version| !version.is_supported()) {
            failures.push(Failure::new("the output needs CANN 9.0.0-beta.2 or later"));
        }
        Failure::merge_all(failures)?;
        Ok(Options {
            emit: match (self.emit_pto_ir, self.emit_vpto) {
                (true, _) => Emit::PtoIr,
                (_, true) => Emit::Vpto,
                _ => Emit::Hivm,
            },
            post_update: self.enable_vpto_soft_postupdate,
            stock_llvm: self.stock_llvm,
            ..self.planning.to_options()
        })
    }

    fn run_command(mut self) -> Result<(), Failure> {
        self.input.target.enable_lints(self.lint);
        let options = self.build_options()?;
        self.instrumentation.check_pass_names(options.emit)?;
        let Input { path, target, selector } = &self.input;
        if self.input.is_directory() {
            return batch::compile_batch(&self.input, None, &self.output, &options, &self.instrumentation);
        }
        let opened = match open_input(path)? {
            OpenedInput::Bundle(bundle) if selector.kernel.is_none() => {
                return batch::compile_batch(&self.input, Some(bundle), &self.output, &options, &self.instrumentation);
            }
            opened => opened,
        };
        self.input.check_output(&self.output)?;
        let source = opened.select_kernel(selector)?;
        let mut module = target.read_module(&source, self.instrumentation.get_keep(options.emit))?;
        let text = self.instrumentation.compile_kernel(&mut module, &source, &options)?;
        // Process exit releases the memory faster than dropping `module`.
        std::mem::forget(module);
        self.output.write_text(&text)
    }
}

fn main() -> ExitCode {
    run_program(|command: Command| command.run_command())
}
