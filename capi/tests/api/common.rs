//! Safe wrappers around the calls, which also check the conventions that all functions share.

use std::ffi::{CStr, c_char};
use std::{fs, mem, ptr, slice};

use ptobc_capi::*;

/// A copy of a `PtobcDiagnostic`.
#[derive(Debug)]
pub struct Diagnostic {
    pub kind: String,
    pub message: String,
    pub file: Option<String>,
    pub text: String,
    pub notes: Vec<String>,
    /// The line, column and offset.
    pub position: (usize, usize, i64),
    pub is_warning: bool,
}

#[derive(Debug)]
pub struct Outcome<T> {
    pub status: PtobcStatus,
    pub output: T,
    pub diagnostics: Vec<Diagnostic>,
}

impl<T> Outcome<T> {
    #[track_caller]
    pub fn expect_success(self) -> T {
        assert_eq!(self.status, PtobcStatus::Ok, "{:?}", self.diagnostics);
        self.output
    }

    #[track_caller]
    pub fn assert_failure(&self, status: PtobcStatus, expected_text: &str) {
        assert_eq!(self.status, status, "{:?}", self.diagnostics);
        let error = self.diagnostics.iter().find(|diagnostic| !diagnostic.is_warning).unwrap();
        assert_eq!(error.kind, format!("{status:?}").to_lowercase());
        assert!(error.text.contains(expected_text), "{}", error.text);
    }
}

pub fn get_testdata_path(name: &str) -> String {
    format!("{}/../testdata/{name}", env!("CARGO_MANIFEST_DIR"))
}

pub fn read_testdata(name: &str) -> Vec<u8> {
    fs::read(get_testdata_path(name)).unwrap()
}

pub fn copy_string(text: *const c_char) -> Option<String> {
    (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }.to_str().unwrap().into())
}

/// An options struct with every default.
pub fn create_options<T>() -> T {
    let mut options: T = unsafe { mem::zeroed() };
    unsafe { (&raw mut options).cast::<u32>().write(size_of::<T>() as u32) };
    options
}

pub fn call_with_diagnostics(function: impl FnOnce(*mut *mut PtobcDiagnostics) -> PtobcStatus) -> Outcome<()> {
    let mut pointer = ptr::dangling_mut();
    let status = function(&mut pointer);
    assert_ne!(pointer, ptr::dangling_mut());
    let list = unsafe { pointer.as_ref() };
    let count = ptobc_get_diagnostic_count(list);
    assert_eq!(count == 0, list.is_none());
    assert!(ptobc_get_diagnostic(list, count).is_null());
    let diagnostics = (0..count).map(|index| copy_diagnostic(unsafe { &*ptobc_get_diagnostic(list, index) })).collect();
    unsafe { ptobc_free_diagnostics(pointer) };
    Outcome { status, output: (), diagnostics }
}

fn copy_diagnostic(entry: &PtobcDiagnostic) -> Diagnostic {
    let notes = unsafe { slice::from_raw_parts(entry.notes, entry.note_count) };
    Diagnostic {
        kind: copy_string(entry.kind).unwrap(),
        message: copy_string(entry.message).unwrap(),
        file: copy_string(entry.file),
        text: copy_string(entry.text).unwrap(),
        notes: notes.iter().map(|&note| copy_string(note).unwrap()).collect(),
        position: (entry.line, entry.column, entry.offset),
        is_warning: entry.is_warning,
    }
}

pub fn call_with_buffer(
    function: impl FnOnce(*mut PtobcBuffer, *mut *mut PtobcDiagnostics) -> PtobcStatus,
) -> Outcome<Vec<u8>> {
    let mut buffer = PtobcBuffer { data: ptr::dangling_mut(), size: 1 };
    let Outcome { status, diagnostics, .. } = call_with_diagnostics(|diagnostics| function(&mut buffer, diagnostics));
    assert_eq!(buffer.data.is_null(), status != PtobcStatus::Ok);
    let mut output = Vec::new();
    if !buffer.data.is_null() {
        output.extend(unsafe { slice::from_raw_parts(buffer.data, buffer.size + 1) });
        assert_eq!(output.pop(), Some(0));
    }
    unsafe { ptobc_free_buffer(&mut buffer) };
    assert_eq!((buffer.data, buffer.size), (ptr::null_mut(), 0));
    Outcome { status, output, diagnostics }
}

pub fn verify_kernel(kernel: &[u8], options: *const PtobcReadOptions) -> Outcome<()> {
    call_with_diagnostics(|diagnostics| unsafe {
        ptobc_verify_kernel(kernel.as_ptr().cast(), kernel.len(), options, diagnostics)
    })
}

pub fn convert_kernel(kernel: &[u8], format: &CStr, flags: u32) -> Outcome<Vec<u8>> {
    let options = PtobcConvertOptions { format: format.as_ptr(), flags, ..create_options() };
    call_with_buffer(|output, diagnostics| unsafe {
        ptobc_convert_kernel(kernel.as_ptr().cast(), kernel.len(), ptr::null(), &options, output, diagnostics)
    })
}

pub fn compile_kernel(kernel: &[u8], options: *const PtobcCompileOptions) -> Outcome<Vec<u8>> {
    call_with_buffer(|output, diagnostics| unsafe {
        ptobc_compile_kernel(kernel.as_ptr().cast(), kernel.len(), ptr::null(), options, output, diagnostics)
    })
}
