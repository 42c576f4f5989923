//! The `ptosim` program.

mod arguments;
mod data_file;
mod expect;
mod terminal;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use arguments::Invocation;
use clap::Parser;
use data_file::DataFile;
use expect::Expectations;
use ptoas_lite::PlanningFlags;
use ptobc::Keep;
use ptobc::cli::{Failure, Input, Output, OutputDirectory, queue_warnings, run_program};
use ptosim::{Options, Profiling, limits};
use terminal::Terminal;

/// Runs a PTO kernel on the CPU, and checks it for races and invalid accesses.
///
/// The kernel is run as it would be built: the compiler first allocates its tiles and adds its sync and barriers.
#[derive(Parser)]
#[command(after_help = "Examples:
  ptosim softmax.pto -o out/ -- x.npy y.npy 1000
  ptosim softmax.ptobc --expect y.npy=reference.npy --rtol 1e-5 -- x.npy y.npy 1000
  ptosim mixed.pto --launches launches.json -o out/")]
struct Command {
    #[command(flatten)]
    input: Input,
    /// Write each buffer that changed into this directory, under its own file name
    #[arg(short = 'o', long = "output", value_name = "DIR")]
    output_directory: Option<PathBuf>,

    /// The function to run [default: the only kernel]
    #[arg(long, value_name = "NAME")]
    entry: Option<String>,
    /// Run the functions in this JSON list of {"entry", "subblock", "args"} concurrently
    #[arg(long, value_name = "FILE", conflicts_with_all = ["entry", "arguments"])]
    launches: Option<PathBuf>,
    /// The number of blocks
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..))]
    blocks: u32,
    #[command(flatten)]
    planning: PlanningFlags,

    /// Do not detect races, invalid accesses or uninitialized data
    #[arg(long)]
    no_checks: bool,
    /// Stop a block with an error after this many steps
    #[arg(long, value_name = "N", default_value_t = limits::DEFAULT_STEP_LIMIT)]
    step_limit: u64,
    /// Write a timeline of the pipes for Perfetto; its cycles are estimates
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
    /// Print each pipe's estimated load, each memory's peak use, and the op counts
    #[arg(long)]
    summary: bool,
    #[command(flatten)]
    expectations: Expectations,

    /// One for each parameter: a number, or for a pointer a .npy or raw file, with an optional +BYTES offset
    #[arg(last = true, value_name = "ARG")]
    arguments: Vec<std::ffi::OsString>,
}

impl Command {
    fn build_options(&self) -> Options {
        let profiling = match (&self.trace, self.summary) {
            (Some(_), _) => Profiling::Trace,
            (None, true) => Profiling::Summary,
            (None, false) => Profiling::Off,
        };
        Options { block_count: self.blocks, checks: !self.no_checks, step_limit: self.step_limit, profiling }
    }

    fn run_command(&self) -> Result<(), Failure> {
        let (mut module, source) = self.input.read_module(Keep::Nothing)?;
        let locate_error = |error| Failure::from_source_error(&source, &error);
        ptoas_lite::prepare_simulation(&mut module, &self.planning.to_options()).map_err(locate_error)?;

        let mut invocation = Invocation::default();
        match &self.launches {
            Some(path) => invocation.read_launches(path)?,
            None => invocation.add_launch(self.entry.clone(), 0, &self.arguments)?,
        }
        let mut files = data_file::read_files(&invocation.paths)?;
        let pointer_types = invocation.collect_pointer_types(&module).map_err(locate_error)?;
        let comparisons = self.expectations.read_comparisons(&invocation, &files, &pointer_types)?;

        let other_inputs = [Some(self.input.path.as_path()), self.launches.as_deref()].into_iter().flatten();
        let reference_paths = comparisons.iter().map(|comparison| comparison.expected.get_path());
        let buffer_paths = invocation.paths.iter().map(PathBuf::as_path);
        let input_paths: Vec<_> = buffer_paths.chain(reference_paths).chain(other_inputs).collect();
        let trace_output = Output { path: self.trace.clone() };
        if self.trace.is_some() {
            input_paths.iter().try_for_each(|path| trace_output.check_overwrite(path, false))?;
        }

        let mut buffers: Vec<_> = files.iter_mut().map(DataFile::as_buffer).collect();
        let terminal = Terminal::new(self.blocks);
        let report = ptosim::run(&module, &invocation.launches, &mut buffers, &self.build_options(), &terminal);
        terminal.finish_output()?;
        let report = report.map_err(locate_error)?;
        queue_warnings(report.warnings.into_iter().flat_map(|warning| warning.resolve_as_warnings(&source)).collect());

        if let Some(directory) = &self.output_directory {
            let directory = OutputDirectory::new(directory, input_paths);
            let changed_files = files.iter().zip(&report.is_buffer_written).filter(|(_, is_written)| **is_written);
            write_files(&directory, &Vec::from_iter(changed_files.map(|(file, _)| file)))?;
        }
        if self.trace.is_some() {
            trace_output.write(|sink| report.profile.write_trace(&module, &source, sink))?;
        }
        if self.summary {
            Output::default().write_text(&report.profile.summarize(&module).to_string())?;
        }
        let outcome =
            Failure::merge_all(comparisons.iter().filter_map(|comparison| comparison.find_mismatches(&files)));
        // Process exit releases the memory faster than dropping it.
        std::mem::forget((files, module));
        outcome
    }
}

/// Writes nothing if the name of any of `files` cannot be used.
fn write_files(directory: &OutputDirectory, files: &[&DataFile]) -> Result<(), Failure> {
    let get_name = |file: &DataFile| PathBuf::from(file.get_path().file_name().unwrap_or_default());
    for (index, file) in files.iter().enumerate() {
        if let Some(earlier) = files[..index].iter().find(|earlier| get_name(earlier) == get_name(file)) {
            let [first, second] = [earlier, file].map(|file| Path::display(file.get_path()));
            return Err(Failure::new(format!("{first} and {second} both changed, and have the same file name")));
        }
        directory.check_writable(&get_name(file))?;
    }
    files.iter().try_for_each(|file| file.write_to(&directory.create_output(&get_name(file))?))
}

/// It uses huge pages. With the system allocator, page faults take most of the time that a large buffer takes to read.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    run_program(|command: Command| command.run_command())
}
