//! Writes one output file for each kernel of a directory or bundle.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use super::{
    BatchKernel, BundleFile, Failure, Input, InputFile, KernelResult, Output, OutputDirectory, find_input_files,
};
use crate::ir::Module;
use crate::{Keep, Source};

pub struct Conversion<'a> {
    /// What messages call it: a verb that ends in `e`, such as `compile`.
    pub verb: &'a str,
    /// The extension of the output files.
    pub extension: &'a str,
    pub keep: Keep,
}

impl Conversion<'_> {
    /// Writes the result of `convert_kernel` for each kernel to the same relative path in the output directory, and
    /// continues past failures.
    ///
    /// `bundle` is the opened `input`, or `None` if that is a directory.
    pub fn convert_batch(
        &self,
        input: &Input,
        bundle: Option<BundleFile>,
        output: &Output,
        convert_kernel: impl Fn(Module, &Source) -> Result<Vec<u8>, Failure> + Sync,
    ) -> Result<(), Failure> {
        let &Self { verb, extension, keep } = self;
        let Some(output_path) = output.get_path() else {
            let message = match bundle {
                None => format!("is a directory; to {verb} every kernel in it, name an output directory with `-o DIR`"),
                Some(_) => {
                    format!("is a bundle; choose a kernel with `--kernel NAME`, or {verb} them all with `-o DIR`")
                }
            };
            return Err(Failure::new(format!("{} {message}", input.path.display())));
        };
        let batch = input.to_batch();
        let files = match bundle {
            Some(bundle) => vec![InputFile::from_bundle(&input.path, bundle)],
            None => find_input_files(&batch.paths)?,
        };
        let directory = OutputDirectory::new(output_path, files.iter().map(|file| file.path.as_path()));
        for file in files.iter().filter(|file| file.has_kernel_extension()) {
            directory.check_not_input(&file.get_relative_path().with_extension(extension))?;
        }

        let source_names_by_output = Mutex::new(HashMap::<PathBuf, String>::new());
        let outcomes = batch.map_files(&files, keep, |BatchKernel { module, source, relative_path, .. }| {
            let output_file = relative_path.with_extension(extension);
            let name = source.name();
            let other_name = source_names_by_output
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .insert(output_file.clone(), name.into());
            if let Some(other_name) = other_name {
                return Err(Failure::new(format!("{other_name} and {name} would both be {}", output_file.display())));
            }
            let content = convert_kernel(module, source)?;
            directory.create_output(&output_file)?.write(|sink| sink.write_all(&content))
        });

        let kernel_count = outcomes.len();
        let failed_count = outcomes.iter().filter(|outcome| outcome.result.is_err()).count();
        let mut failures = Vec::new();
        for KernelResult { relative_path, result } in outcomes {
            let Err(failure) = result else { continue };
            failures.push(failure);
            if let Some(relative_path) = relative_path {
                failures.extend(directory.remove_stale_output(&relative_path.with_extension(extension)).err());
            }
        }
        let plural = if kernel_count == 1 { "" } else { "s" };
        let converted_count = kernel_count - failed_count;
        Failure::merge_with_summary(
            failures,
            format!("{kernel_count} kernel{plural}: {converted_count} {verb}d, {failed_count} failed\n"),
        )
    }
}
