//! The errors and warnings of one call.

use std::ffi::c_char;
use std::ptr;

use ptobc::{Fault, Severity, printable};

use crate::buffer::append_nul;

/// One error or warning. Only the library allocates it, and a later version may append fields.
#[repr(C)]
pub struct PtobcDiagnostic {
    /// The kind, as in `--error-format json`: "syntax", "invalid", "usage" and so on.
    pub kind: *const c_char,
    /// One line, with control characters escaped.
    pub message: *const c_char,
    /// The name of the input, or NULL.
    pub file: *const c_char,
    /// The whole diagnostic as the programs print it, with its source line, notes and final newline.
    pub text: *const c_char,
    /// `note_count` causes and suggested fixes.
    pub notes: *const *const c_char,
    pub note_count: usize,
    /// 1-based, or 0 if there is none, as in bytecode.
    pub line: usize,
    /// In bytes and 1-based, or 0 if there is none.
    pub column: usize,
    /// In bytes from the start of the input, or -1 if there is none.
    pub offset: i64,
    pub is_warning: bool,
}

/// The warnings of a call, followed by its errors.
#[derive(Default)]
pub struct PtobcDiagnostics {
    entries: Vec<PtobcDiagnostic>,
    /// The allocations that `entries` point to.
    strings: Vec<Vec<u8>>,
    note_lists: Vec<Vec<*const c_char>>,
}

impl PtobcDiagnostics {
    pub(crate) fn new(faults: &[Fault]) -> Self {
        let mut list = Self::default();
        for fault in faults {
            let notes: Vec<_> = fault.notes.iter().map(|note| list.store_string(printable(note))).collect();
            let entry = PtobcDiagnostic {
                kind: list.store_string(fault.kind.into()),
                message: list.store_string(printable(&fault.message)),
                file: fault.file.clone().map_or(ptr::null(), |file| list.store_string(file)),
                text: list.store_string(fault.to_string()),
                notes: notes.as_ptr(),
                note_count: notes.len(),
                line: fault.line.unwrap_or(0),
                column: fault.column.unwrap_or(0),
                offset: fault.offset.map_or(-1, |offset| offset as i64),
                is_warning: fault.severity == Severity::Warning,
            };
            list.entries.push(entry);
            list.note_lists.push(notes);
        }
        list
    }

    fn store_string(&mut self, text: String) -> *const c_char {
        let bytes = append_nul(text);
        let pointer = bytes.as_ptr().cast();
        self.strings.push(bytes);
        pointer
    }
}

/// Returns the number of diagnostics, which is 0 for NULL.
#[unsafe(no_mangle)]
pub extern "C" fn ptobc_get_diagnostic_count(diagnostics: Option<&PtobcDiagnostics>) -> usize {
    diagnostics.map_or(0, |diagnostics| diagnostics.entries.len())
}

/// Returns a diagnostic that is valid until `diagnostics` is freed, or NULL if `index` is out of range.
#[unsafe(no_mangle)]
pub extern "C" fn ptobc_get_diagnostic(diagnostics: Option<&PtobcDiagnostics>, index: usize) -> *const PtobcDiagnostic {
    diagnostics.and_then(|diagnostics| diagnostics.entries.get(index)).map_or(ptr::null(), ptr::from_ref)
}

/// Frees `diagnostics`, which may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ptobc_free_diagnostics(diagnostics: *mut PtobcDiagnostics) {
    if !diagnostics.is_null() {
        drop(unsafe { Box::from_raw(diagnostics) });
    }
}
