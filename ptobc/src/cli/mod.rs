//! What the programs share: input handling, atomic output, diagnostics and exit codes.

mod batch;
mod convert;
mod destination;
mod failure;
mod file_id;
mod input;
mod open;
mod output;
mod output_directory;
mod program;
#[cfg(unix)]
mod signals;
mod signed;
mod walk;
mod warnings;

pub use self::batch::{Batch, BatchKernel, KernelResult};
pub use self::convert::Conversion;
pub use self::failure::{Failure, write_stderr};
pub use self::file_id::FileId;
pub use self::input::{Input, LintFlags, TargetOptions};
pub use self::open::{BundleFile, KernelSelector, OpenedInput, open_input, read_whole_input};
pub use self::output::Output;
pub use self::output_directory::OutputDirectory;
pub use self::program::{create_value_parser, run_program};
pub use self::signed::{SignatureOptions, read_key_file};
pub use self::walk::{InputFile, Origin, find_input_files, is_directory};
pub use self::warnings::queue_warnings;
