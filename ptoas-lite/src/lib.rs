//! Compiles verified PTO modules for the Ascend A5 to HIVM IR. `docs/architecture.md` describes the design.
//!
//! ```
//! use ptobc::{ReadOptions, Source};
//!
//! let kernel = r#"module attributes {pto.target_arch = "a5"} {
//!   func.func @wait() attributes {pto.kernel} {
//!     pto.barrier <PIPE_ALL>
//!     return
//!   }
//! }"#;
//! let mut module = ptobc::read(&Source::new("wait.pto", kernel), &ReadOptions::default())?;
//! let hivm = ptoas_lite::compile(&mut module, &ptoas_lite::Options::default())?;
//! assert!(hivm.contains("call void @llvm.hivm.BARRIER"));
//! # Ok::<(), ptobc::Error>(())
//! ```
//!
//! The default feature `cli` builds the `ptoas-lite` program, and a library needs none of it.

mod a5;
mod analysis;
#[cfg(feature = "fuzzing")]
#[doc(hidden)]
pub mod fuzzing;
mod integer;
pub mod limits;
mod llvm;
mod pass_manager;
mod passes;
mod pipeline;
#[cfg(feature = "cli")]
mod planning_flags;
mod recovery;
mod rewrite;

#[doc(hidden)]
pub use a5::tiles::expanded_ops as tile_ops;
pub use a5::toolchain::CannVersion;
use pass_manager::PassManager;
pub use pass_manager::PassReport;
pub use passes::memory_planning::Level;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub use planning_flags::PlanningFlags;
use ptobc::ir::{Module, Op};
use ptobc::{Error, ErrorKind, Keep};

/// The kind of output.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Emit {
    /// The module with its tiles allocated and its sync inserted, before any op is expanded. This works for A2/A3 too.
    PtoIr,
    /// The micro-ops that the HIVM IR is written from.
    Vpto,
    #[default]
    Hivm,
}

ptobc::option_values!(Emit { Hivm = "hivm", Vpto = "vpto", PtoIr = "pto" });

impl Emit {
    /// The debug info to keep when reading text, so that this output can print it.
    pub fn needs(self) -> Keep {
        if self == Self::Hivm { Keep::Nothing } else { Keep::Names }
    }

    /// The names of the passes that produce this output, in order. [`Options`] can disable some of them.
    pub fn get_pass_names(self) -> impl Iterator<Item = &'static str> {
        pipeline::get_pass_names(self)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Options {
    pub emit: Emit,
    pub level: Level,
    /// Add the flags and barriers that order the pipes of a tile kernel.
    pub insert_sync: bool,
    /// Add the memory barriers that vector scopes need.
    pub memory_barriers: bool,
    /// Let loads and stores in loops advance their own pointers.
    pub post_update: bool,
    /// Write `i8` for the low-precision types that only Bisheng knows.
    pub stock_llvm: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            emit: Emit::Hivm,
            level: Level::Level2,
            insert_sync: true,
            memory_barriers: true,
            post_update: true,
            stock_llvm: false,
        }
    }
}

/// Returns the output that `options.emit` selects. `module` must be verified, as by [`ptobc::read`]. It is left partly
/// lowered. The error has a diagnostic for each distinct unsupported op.
pub fn compile(module: &mut Module, options: &Options) -> Result<String, Error> {
    recovery::compile_with_recovery(module, options, None)
}

/// Like [`compile`], but calls `observer` after each pass. The whole module is then lowered on this thread.
///
/// ```
/// # use ptobc::{ReadOptions, Source};
/// let kernel = r#"module attributes {pto.target_arch = "a5"} { func.func @f() { return } }"#;
/// let mut module = ptobc::read(&Source::new("f.pto", kernel), &ReadOptions::default())?;
/// let mut names = Vec::new();
/// ptoas_lite::compile_observed(&mut module, &Default::default(), &mut |report| names.push(report.name))?;
/// assert!(names.into_iter().eq(ptoas_lite::Emit::Hivm.get_pass_names()));
/// # Ok::<(), ptobc::Error>(())
/// ```
pub fn compile_observed(
    module: &mut Module,
    options: &Options,
    observer: &mut dyn FnMut(PassReport),
) -> Result<String, Error> {
    recovery::compile_with_recovery(module, options, Some(observer))
}

/// Allocates the tiles of `module` and adds its sync and memory barriers, as [`compile`] would, but expands no tile op.
/// The crate `ptosim` runs the result. `options.emit` is ignored.
pub fn prepare_simulation(module: &mut Module, options: &Options) -> Result<(), Error> {
    PassManager::new(&Options { emit: Emit::PtoIr, ..*options }, None).prepare_simulation(module)
}

/// The error for a valid op that cannot be compiled.
fn make_unsupported_error(op: Op, reason: impl std::fmt::Display) -> Error {
    op.error(ErrorKind::Unsupported, reason)
}
