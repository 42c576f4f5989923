//! Reading one input.

use std::path::PathBuf;

use super::warnings::queue_warnings;
use super::{Batch, Failure, KernelSelector, Output, create_value_parser, is_directory, open_input};
use crate::ir::{Arch, Module};
use crate::{Keep, LintOptions, OptionValue, ReadOptions, Release, Source};

#[derive(clap::Args, Clone, Copy, Default)]
pub struct TargetOptions {
    /// Set the target, and record it in the module
    #[arg(long = "pto-arch", value_name = Arch::USAGE, ignore_case = Arch::IGNORES_CASE, hide_possible_values = true)]
    #[arg(value_parser = create_value_parser::<Arch>())]
    pub arch: Option<Arch>,
    /// The PTOAS release whose defaults apply to omitted attributes [default: inferred from the syntax]
    #[arg(long = "input-release", value_name = Release::USAGE, hide_possible_values = true)]
    #[arg(value_parser = create_value_parser::<Release>())]
    pub release: Option<Release>,
    /// Set by the commands that run the lints.
    #[arg(skip)]
    lint: Option<LintOptions>,
}

#[derive(clap::Args, Clone, Copy)]
pub struct LintFlags {
    /// Treat warnings, and ops, types and attributes of unknown dialects, as errors
    #[arg(long)]
    strict: bool,
}

#[derive(clap::Args)]
pub struct Input {
    /// A kernel as text or bytecode, a bundle, or `-` for standard input
    #[arg(value_name = "IN")]
    pub path: PathBuf,
    #[command(flatten)]
    pub target: TargetOptions,
    #[command(flatten)]
    pub selector: KernelSelector,
}

impl Input {
    pub fn is_directory(&self) -> bool {
        is_directory(&self.path)
    }

    pub fn read_source(&self) -> Result<Source, Failure> {
        open_input(&self.path)?.select_kernel(&self.selector)
    }

    /// A batch of all the kernels of this input.
    pub fn to_batch(&self) -> Batch {
        Batch { paths: vec![self.path.clone()], target: self.target, selector: self.selector.clone() }
    }

    /// Rejects an `output` that is this input.
    pub fn check_output(&self, output: &Output) -> Result<(), Failure> {
        output.check_overwrite(&self.path, false)
    }

    /// For an `output` that is the same module again: it may replace a kernel file if `is_lossless`, but never a bundle.
    pub fn check_rewrite(&self, output: &Output, is_lossless: bool) -> Result<(), Failure> {
        output.check_overwrite(&self.path, is_lossless && self.selector.kernel.is_none())
    }

    /// Returns the verified module, and its source for locating later errors.
    pub fn read_module(&self, keep: Keep) -> Result<(Module, Source), Failure> {
        let source = self.read_source()?;
        Ok((self.target.read_module(&source, keep)?, source))
    }
}

impl TargetOptions {
    /// Makes [`Self::read_module`] run the lints.
    pub fn enable_lints(&mut self, flags: LintFlags) {
        self.lint = Some(LintOptions { strict: flags.strict });
    }

    pub fn to_read_options(self, keep: Keep) -> ReadOptions {
        ReadOptions { arch: self.arch, keep, release: self.release }
    }

    /// The module's warnings are reported when the command ends.
    pub fn read_module(self, source: &Source, keep: Keep) -> Result<Module, Failure> {
        let options = self.to_read_options(keep);
        let to_failure = |error| Failure::from_source_error(source, &error);
        let mut module = crate::read(source, &options).map_err(to_failure)?;
        if let Some(lint_options) = self.lint {
            crate::lint(&mut module, lint_options).map_err(to_failure)?;
        }
        queue_warnings(module.warnings(source));
        Ok(module)
    }
}
