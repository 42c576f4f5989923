//! Parallel processing of the kernels in files, directories and bundles.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use indicatif::{ProgressBar, ProgressFinish};
use rayon::prelude::*;

use super::{
    BundleFile, Failure, InputFile, KernelSelector, OpenedInput, Origin, TargetOptions, find_input_files, open_input,
};
use crate::bundle::KERNEL_EXTENSION;
use crate::ir::Module;
use crate::{Keep, Source};

#[derive(clap::Args)]
pub struct Batch {
    /// Kernels, bundles, or directories to search for both
    #[arg(value_name = "PATH", required = true)]
    pub paths: Vec<PathBuf>,
    #[command(flatten)]
    pub target: TargetOptions,
    #[command(flatten)]
    pub selector: KernelSelector,
}

/// One verified kernel of a batch.
pub struct BatchKernel<'a> {
    pub module: Module,
    pub source: &'a Source,
    pub file: &'a InputFile,
    /// Its path within the directory or bundle argument; for a kernel argument, its file name.
    pub relative_path: &'a Path,
}

/// The result for one kernel, or for a file that could not be opened.
pub struct KernelResult<T> {
    /// As in [`BatchKernel`]. `None` for a bundle whose kernels are unknown.
    pub relative_path: Option<PathBuf>,
    pub result: Result<T, Failure>,
}

impl Batch {
    /// Reads every kernel and passes it to `process`. The results are in input order.
    pub fn map_kernels<T: Send>(
        &self,
        keep: Keep,
        process: impl Fn(BatchKernel) -> Result<T, Failure> + Sync,
    ) -> Result<Vec<Result<T, Failure>>, Failure> {
        let outcomes = self.map_files(&find_input_files(&self.paths)?, keep, process);
        Ok(outcomes.into_iter().map(|outcome| outcome.result).collect())
    }

    /// Like [`Self::map_kernels`], for `files` instead of `self.paths`.
    pub fn map_files<T: Send>(
        &self,
        files: &[InputFile],
        keep: Keep,
        process: impl Fn(BatchKernel) -> Result<T, Failure> + Sync,
    ) -> Vec<KernelResult<T>> {
        let progress = Progress::default();
        let process_kernel = |source: Result<Source, Failure>, file: &InputFile, relative_path: PathBuf| {
            let result = source.and_then(|source| {
                let module = self.target.read_module(&source, keep)?;
                process(BatchKernel { module, source: &source, file, relative_path: &relative_path })
            });
            progress.advance();
            KernelResult { relative_path: Some(relative_path), result }
        };
        let process_bundle = |bundle: &BundleFile, file: &InputFile| {
            let names = match self.selector.kernel.as_deref() {
                Some(name) => vec![name],
                None => bundle.list_kernels().map(|kernel| kernel.name.as_str()).collect(),
            };
            // A bundle in a directory counts as a subdirectory.
            let prefix = match &file.origin {
                Origin::Directory(relative_path) => relative_path.with_extension(""),
                Origin::Argument | Origin::OpenBundle(_) => PathBuf::new(),
            };
            progress.expand_item(names.len());
            map_in_parallel(&names, |name| {
                process_kernel(bundle.read_kernel(name), file, prefix.join(format!("{name}{KERNEL_EXTENSION}")))
            })
        };
        let process_file = |file: &InputFile| {
            if let Origin::OpenBundle(bundle) = &file.origin {
                return process_bundle(bundle, file);
            }
            let bundle = match open_input(&file.path) {
                Ok(OpenedInput::Kernel(source)) if self.selector.kernel.is_none() => {
                    return vec![process_kernel(Ok(source), file, file.get_relative_path().into())];
                }
                opened => opened.and_then(OpenedInput::into_bundle),
            };
            match bundle {
                Ok(bundle) => process_bundle(&bundle, file),
                Err(failure) => {
                    progress.advance();
                    let is_kernel = file.has_kernel_extension() && self.selector.kernel.is_none();
                    let relative_path = if is_kernel { Some(file.get_relative_path().into()) } else { None };
                    vec![KernelResult { relative_path, result: Err(failure) }]
                }
            }
        };
        progress.expand_item(files.len());
        map_in_parallel(files, process_file).into_iter().flatten().collect()
    }
}

/// Starts no thread for a single item.
fn map_in_parallel<T: Sync, U: Send>(items: &[T], process: impl Fn(&T) -> U + Send + Sync) -> Vec<U> {
    if let [item] = items {
        return vec![process(item)];
    }
    #[cfg(unix)]
    super::signals::start_signal_thread();
    items.par_iter().map(process).collect()
}

/// A progress bar, shown on a terminal once there is more than one kernel, and cleared on drop.
#[derive(Default)]
struct Progress(OnceLock<ProgressBar>);

impl Progress {
    /// Replaces one pending item by `count` items.
    fn expand_item(&self, count: usize) {
        if count > 1 && io::stderr().is_terminal() {
            self.0
                .get_or_init(|| ProgressBar::new(1).with_finish(ProgressFinish::AndClear))
                .inc_length(count as u64 - 1);
        }
    }

    fn advance(&self) {
        if let Some(bar) = self.0.get() {
            bar.inc(1);
        }
    }
}
