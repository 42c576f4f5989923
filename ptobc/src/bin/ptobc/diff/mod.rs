//! `diff`, of two kernels or of two collections of them.

mod collections;
mod modules;

use std::path::{Path, PathBuf};

use ptobc::cli::{
    Batch, Failure, InputFile, KernelSelector, OpenedInput, Output, TargetOptions, find_input_files, is_directory,
    open_input,
};
use ptobc::{Keep, Source};

use self::collections::Collection;
use self::modules::format_unified_diff;

/// As in diff(1), where 1 means that the inputs differ.
const ERROR_EXIT_CODE: u8 = 2;

#[derive(clap::Args)]
pub struct Diff {
    /// A kernel as text or bytecode, a bundle, a directory, or `-` for standard input
    #[arg(value_name = "A")]
    pub old: PathBuf,
    /// The same
    #[arg(value_name = "B")]
    new: PathBuf,
    #[command(flatten)]
    target: TargetOptions,
    #[command(flatten)]
    selector: KernelSelector,
    /// Report what differs, without the unified diffs
    #[arg(short = 'q', long)]
    brief: bool,
}

impl Diff {
    pub fn run_command(self) -> Result<(), Failure> {
        let difference = self.compare_inputs().map_err(|failure| failure.with_exit_code(ERROR_EXIT_CODE))?;
        difference.map_or(Ok(()), |message| Err(Failure::new(message)))
    }

    /// Prints the differences. Returns a summary of them, or `None` if the inputs are equal.
    fn compare_inputs(&self) -> Result<Option<String>, Failure> {
        let inputs = [self.open_unless_directory(&self.old)?, self.open_unless_directory(&self.new)?];
        let is_kernel = |input: &Option<_>| matches!(input, Some(OpenedInput::Kernel(_)));
        let kernel_count = inputs.iter().filter(|input| is_kernel(input)).count();
        match inputs {
            [old, new] if kernel_count == 0 && self.selector.kernel.is_none() => {
                let old = self.read_collection(&self.old, old)?;
                old.print_differences(&self.read_collection(&self.new, new)?, self.brief)
            }
            [Some(old), Some(new)] => {
                let select_kernel = |input| match input {
                    OpenedInput::Kernel(source) if kernel_count == 1 => Ok(source),
                    _ => input.select_kernel(&self.selector),
                };
                self.compare_kernels(&select_kernel(old)?, &select_kernel(new)?)
            }
            _ => Err(Failure::new("a directory can be compared with a directory or a bundle, not with a kernel")),
        }
    }

    /// `None` for a directory. With `--kernel`, a directory is an error.
    fn open_unless_directory(&self, path: &Path) -> Result<Option<OpenedInput>, Failure> {
        if is_directory(path) && self.selector.kernel.is_none() { Ok(None) } else { open_input(path).map(Some) }
    }

    /// `input` is the opened bundle at `path`, or `None` if that is a directory.
    fn read_collection(&self, path: &Path, input: Option<OpenedInput>) -> Result<Collection, Failure> {
        let batch = Batch { paths: vec![path.into()], target: self.target, selector: KernelSelector::default() };
        let Some(input) = input else { return Collection::read_files(&batch, &find_input_files(&batch.paths)?, None) };
        let bundle = input.into_bundle()?;
        let metadata = bundle.get_metadata().clone();
        Collection::read_files(&batch, &[InputFile::from_bundle(path, bundle)], Some(metadata))
    }

    fn compare_kernels(&self, old_source: &Source, new_source: &Source) -> Result<Option<String>, Failure> {
        let old = self.target.read_module(old_source, Keep::Names)?;
        let new = self.target.read_module(new_source, Keep::Nothing)?;
        let Some(difference) = old.first_difference(&new) else { return Ok(None) };
        let summary = format!("the modules differ, first at {difference}");
        if !self.brief {
            Output::default().write_coloured(&format_unified_diff(old, new, [old_source.name(), new_source.name()]))?;
        }
        Ok(Some(summary))
    }
}
