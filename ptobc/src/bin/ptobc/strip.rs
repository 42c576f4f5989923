use ptobc::Keep;
use ptobc::bundle::KernelName;
use ptobc::bytecode::{self, Format};
use ptobc::cli::{BatchKernel, BundleFile, Failure, Input, InputFile, OpenedInput, Output, open_input};
use ptobc::text::{self, PrintOptions};

use crate::storage::{collect_kernels, write_bundle};

#[derive(clap::Args)]
pub struct Strip {
    #[command(flatten)]
    pub input: Input,
    #[command(flatten)]
    output: Output,
}

impl Strip {
    /// The output has the input's format.
    pub fn run_command(self) -> Result<(), Failure> {
        self.input.check_rewrite(&self.output, true)?;
        let source = match open_input(&self.input.path)? {
            OpenedInput::Bundle(bundle) if self.input.selector.kernel.is_none() => return self.strip_bundle(bundle),
            opened => opened.select_kernel(&self.input.selector)?,
        };
        let mut module = self.input.target.read_module(&source, Keep::Nothing)?;
        if !source.is_bytecode() {
            module.strip_debug_info();
            text::check_limits(&module, PrintOptions::default())
                .map_err(|error| Failure::from_source_error(&source, &error))?;
            return self.output.write(|sink| text::write(&module, PrintOptions::default(), sink));
        }
        let file = Format::of(source.bytes()).and_then(|format| bytecode::encode(&module, format, false));
        self.output.write_binary(&file.map_err(|error| Failure::from_source_error(&source, &error))?)
    }

    fn strip_bundle(&self, bundle: BundleFile) -> Result<(), Failure> {
        let metadata = bundle.get_metadata().clone();
        let files = [InputFile::from_bundle(&self.input.path, bundle)];
        let outcomes = self.input.to_batch().map_files(&files, Keep::Nothing, |kernel| {
            let BatchKernel { module, source, relative_path, .. } = kernel;
            let to_failure = |error| Failure::from_source_error(source, &error);
            let name = KernelName::from_relative_path(relative_path).map_err(to_failure)?;
            Ok((name, bytecode::encode(&module, Format::V1, false).map_err(to_failure)?))
        });
        write_bundle(&self.output, &collect_kernels(outcomes)?, &metadata)
    }
}
