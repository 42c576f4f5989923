//! Runs PTO kernels on the CPU. `docs/simulator.md` is the manual.
//!
//! It runs a module from any stage of compilation. `ptoas_lite::prepare_simulation` gives a kernel the addresses and
//! sync that it would be built with. Before that, each tile has storage of its own, and the checks report missing sync.
//!
//! The default feature `cli` builds the `ptosim` program, and a library needs none of it.

mod checks;
#[doc(hidden)]
pub mod element;
#[cfg(feature = "fuzzing")]
#[doc(hidden)]
pub mod fuzzing;
mod launch;
pub mod limits;
mod machine;
mod memory;
mod ops;
mod profile;
mod program;
mod scheduler;

pub use element::ElementType;
pub use launch::{Argument, Launch, check_element_types, get_pointer_types};
pub use memory::Buffer;
pub use profile::{MemoryUse, PipeLoad, Profile, Profiling, Summary};
use ptobc::Error;
use ptobc::ir::Module;

#[cfg(doctest)]
#[doc = include_str!("../../docs/library.md")]
struct LibraryPage;

#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// The number of blocks that run the kernel.
    pub block_count: u32,
    /// Detect races, misaligned and out-of-bounds accesses, and uninitialized data. Without checks, memory outside a
    /// buffer reads as zero and ignores writes.
    pub checks: bool,
    /// The number of steps after which a block is stopped with an error.
    pub step_limit: u64,
    pub profiling: Profiling,
}

impl Default for Options {
    fn default() -> Self {
        Self { block_count: 1, checks: true, step_limit: limits::DEFAULT_STEP_LIMIT, profiling: Profiling::Off }
    }
}

/// Receives what a running kernel reports. Its methods may be called from several threads.
pub trait Host: Sync {
    /// Receives the text of `pto.print` and `pto.tprint`.
    fn write_text(&self, _text: &str) {}

    /// Receives the number of steps since the previous call, many times a second. Returning false cancels the run.
    fn report_steps(&self, _step_count: u64) -> bool {
        true
    }

    /// Called once for each block that has finished.
    fn report_finished_block(&self) {}
}

/// Escapes the control characters of what a kernel prints, except for tabs and line feeds.
pub fn escape_printed_text(text: &str) -> String {
    let escape_line = |line: &str| Vec::from_iter(line.split('\t').map(ptobc::printable)).join("\t");
    Vec::from_iter(text.split('\n').map(escape_line)).join("\n")
}

/// Discards all output.
impl Host for () {}

/// The result of a run that succeeded.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Report {
    /// For each buffer, whether the kernel changed it.
    pub is_buffer_written: Vec<bool>,
    pub warnings: Vec<Error>,
    /// Empty unless [`Options::profiling`] is on.
    pub profile: Profile,
}

/// Runs `launches` concurrently in each block, and updates `buffers` in place. `module` must be verified. If the
/// run fails, `buffers` have their initial contents.
pub fn run(
    module: &Module,
    launches: &[Launch],
    buffers: &mut [Buffer],
    options: &Options,
    host: &dyn Host,
) -> Result<Report, Error> {
    let cores = launch::compile_launches(module, launches, buffers)?;
    let host = scheduler::HostFilter::new(host);
    let global_memory = memory::GlobalMemory::new(buffers);
    let options = Options { step_limit: options.step_limit.min(limits::MAX_STEP_LIMIT), ..*options };
    let environment = machine::Environment { module, options, host: &host, global_memory: &global_memory };
    let (mut warnings, profile) =
        scheduler::run_kernel(environment, &host, &cores).inspect_err(|_| global_memory.undo_writes())?;
    warnings.extend(profile.diagnose_truncation());
    Ok(Report { is_buffer_written: global_memory.get_changed_flags(), warnings, profile })
}
