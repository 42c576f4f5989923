//! Runs one call from C: provides its stack, catches a panic, and reports its status and diagnostics.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::{io, ptr};

use ptobc::{Error, ErrorKind, Fault, Source};

use crate::PtobcDiagnostics;

#[cfg(all(feature = "c-library", panic = "abort"))]
compile_error!("build with `--profile capi`: with `panic = \"abort\"`, a panic would abort the host process");

/// Sufficient for the deepest input within the limits. The caller's thread may have far less.
const STACK_BYTES: usize = if cfg!(debug_assertions) { 16 << 20 } else { 2 << 20 };

/// The result of a call. A later version may add values; all but `PTOBC_STATUS_OK` are failures.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PtobcStatus {
    Ok = 0,
    /// An argument is NULL or invalid.
    Usage = 1,
    /// A file cannot be opened or read.
    Io = 2,
    /// The text does not parse.
    Syntax = 3,
    /// The kernel violates a rule of the dialect, the file is not a bundle, or the bundle has no such kernel.
    Invalid = 4,
    /// The input needs a later library, or cannot be stored or compiled as requested.
    Unsupported = 5,
    /// The bytecode or bundle is truncated or corrupted.
    Damaged = 6,
    /// The input exceeds a limit.
    Limit = 7,
    /// The meaning of the input depends on `input_release`.
    Ambiguous = 8,
    /// The public key or the signature is invalid, or they do not match the bundle.
    Signature = 9,
    /// A bug in the library stopped the call.
    Internal = 10,
}

pub(crate) type Result<T = ()> = std::result::Result<T, Failure>;

pub(crate) struct Failure {
    status: PtobcStatus,
    faults: Vec<Fault>,
}

impl Failure {
    /// Resolves the positions of `error` in `source`.
    pub(crate) fn from_error(error: Error, source: &Source) -> Self {
        let status = match error.kind() {
            ErrorKind::Syntax => PtobcStatus::Syntax,
            ErrorKind::Invalid => PtobcStatus::Invalid,
            ErrorKind::Unsupported => PtobcStatus::Unsupported,
            ErrorKind::Damaged => PtobcStatus::Damaged,
            ErrorKind::Limit => PtobcStatus::Limit,
            ErrorKind::Ambiguous => PtobcStatus::Ambiguous,
            ErrorKind::Signature => PtobcStatus::Signature,
            _ => PtobcStatus::Internal,
        };
        Self { status, faults: error.faults(source) }
    }

    pub(crate) fn from_usage(message: impl Into<String>) -> Self {
        Self::from_message(PtobcStatus::Usage, "usage", None, message.into())
    }

    pub(crate) fn from_io(error: io::Error, path: &Path) -> Self {
        Self::from_message(PtobcStatus::Io, "io", Some(path.display().to_string()), format!("cannot read: {error}"))
    }

    fn from_panic(payload: &(dyn Any + Send)) -> Self {
        let reason = payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref::<&str>().copied());
        let message = format!("a bug in ptobc stopped this call: {}", reason.unwrap_or("unknown panic"));
        Self::from_message(PtobcStatus::Internal, "internal", None, message)
    }

    /// A failure whose kind the `ptobc` library does not have.
    fn from_message(status: PtobcStatus, kind: &'static str, file: Option<String>, message: String) -> Self {
        let mut faults = Error::new(ErrorKind::Invalid, None, message).diagnostics().to_vec();
        faults[0].kind = kind;
        faults[0].file = file;
        Self { status, faults }
    }
}

/// Runs `task`, which may append warnings to its argument. Stores those and its errors in `diagnostics`, unless that
/// is null.
pub(crate) unsafe fn run_call(
    diagnostics: *mut *mut PtobcDiagnostics,
    task: impl FnOnce(&mut Vec<Fault>) -> Result,
) -> PtobcStatus {
    let mut faults = Vec::new();
    let result = catch_unwind(AssertUnwindSafe(|| stacker::maybe_grow(STACK_BYTES, STACK_BYTES, || task(&mut faults))));
    let status = match result.unwrap_or_else(|payload| Err(Failure::from_panic(&*payload))) {
        Ok(()) => PtobcStatus::Ok,
        Err(failure) => {
            faults.extend(failure.faults);
            failure.status
        }
    };
    if !diagnostics.is_null() {
        let create_list = || Box::into_raw(Box::new(PtobcDiagnostics::new(&faults)));
        let list = if faults.is_empty() { Ok(ptr::null_mut()) } else { catch_unwind(create_list) };
        unsafe { diagnostics.write(list.unwrap_or(ptr::null_mut())) };
    }
    status
}

#[cfg(test)]
mod tests {
    use std::ffi::CStr;

    use super::*;
    use crate::{ptobc_free_diagnostics, ptobc_get_diagnostic};

    #[test]
    fn a_panic_becomes_an_internal_error() {
        let mut diagnostics = ptr::null_mut();
        unsafe {
            assert_eq!(run_call(&mut diagnostics, |_| panic!("index\0 7")), PtobcStatus::Internal);
            let diagnostic = &*ptobc_get_diagnostic(diagnostics.as_ref(), 0);
            assert_eq!(CStr::from_ptr(diagnostic.kind), c"internal");
            assert_eq!(CStr::from_ptr(diagnostic.message), c"a bug in ptobc stopped this call: index\\u{0} 7");
            ptobc_free_diagnostics(diagnostics);
        }
    }
}
