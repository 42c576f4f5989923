//! Reads, verifies, prints and stores PTO kernels, the MLIR dialect of Huawei's Ascend NPUs.
//!
//! ```
//! use ptobc::bytecode::{self, Format};
//! use ptobc::text::{self, PrintOptions};
//! use ptobc::{ReadOptions, Source};
//!
//! let kernel = "func.func @same(%x: i32) -> i32 { return %x : i32 }";
//! let parsed = ptobc::read(&Source::new("same.pto", kernel), &ReadOptions::default())?;
//! let file = bytecode::encode(&parsed, Format::V1, false)?;
//!
//! let decoded = ptobc::read(&Source::new("same.ptobc", file), &ReadOptions::default())?;
//! assert!(text::print(&decoded, PrintOptions::default()).contains("return %arg0 : i32"));
//! # Ok::<(), ptobc::Error>(())
//! ```
//!
//! | to | use |
//! |---|---|
//! | parse text or decode bytecode, and verify it | [`read`] |
//! | warn about probable errors | [`lint`] |
//! | print | [`text::print`], [`text::write`] |
//! | encode | [`bytecode::encode`] |
//! | walk | [`Module::root`](ir::Module::root), [`Op::walk`](ir::Op::walk) |
//! | build, and verify what was built | [`Module::build`](ir::Module::build), [`verify`] |
//! | inspect | [`summary::Summary`] |
//! | look up memory limits and tile layouts | [`target`] |
//! | keep many kernels in one file | [`bundle`] |
//! | sign a file, or check its signature | [`signature`] |
//!
//! The default feature `cli` builds the `ptobc` program, and a library needs none of it. The crate `ptoas-lite` compiles.

pub mod bundle;
pub mod bytecode;
mod error;
mod interner;
pub mod ir;
pub mod limits;
mod lint;
mod option_value;
mod read;
mod readback;
mod release;
mod roundtrip;
mod rules;
pub mod signature;
mod source;
mod span;
pub mod summary;
pub mod target;
pub mod text;
mod verify;

// Public for this project's own programs and tests, and no part of the library's interface.
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
#[cfg(feature = "fuzzing")]
#[doc(hidden)]
pub mod fuzzing;
#[cfg(feature = "fuzzing")]
#[doc(hidden)]
pub mod generate;
#[doc(hidden)]
pub mod parallel;

#[doc(hidden)]
pub use error::printable;
pub use error::{Error, ErrorKind, Fault, Severity};
pub use lint::{LintOptions, lint};
#[doc(hidden)]
pub use option_value::OptionValue;
pub use pto_schema as schema;
pub use read::{Keep, ReadOptions, read, read_without_verifying};
#[doc(hidden)]
pub use readback::check_printed_text;
pub use release::Release;
pub use roundtrip::{RoundTrip, roundtrip};
pub use source::Source;
#[doc(hidden)]
pub use verify::check_current_rules;
pub use verify::verify;

/// The release of upstream's toolchain whose dialect, bytecode and output this one matches.
pub const PTOAS_RELEASE: &str = Release::V0_80.name();
