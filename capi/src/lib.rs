//! The C API. `docs/c-api.md` is its manual, and cbindgen generates `include/ptobc.h` from this crate.
//!
//! # Safety
//!
//! Every function has the same contract: a pointer is null, or is aligned and valid for its type and size during the
//! call; a string ends with NUL; and an object is freed once, by its own function, when no other call uses it.

#![allow(clippy::missing_safety_doc, reason = "the crate's documentation states the contract of all functions")]

mod arguments;
mod buffer;
mod bundle;
mod call;
mod compile;
mod diagnostics;
mod kernel;

use std::ffi::c_char;

pub use buffer::*;
pub use bundle::*;
pub use call::PtobcStatus;
pub use compile::*;
pub use diagnostics::*;
pub use kernel::*;

/// Returns the version of the library, as a static string.
#[unsafe(no_mangle)]
pub extern "C" fn ptobc_get_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}
