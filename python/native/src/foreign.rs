//! Borrows memory that Python objects own. This is the only module of the workspace with unsafe code.
#![allow(unsafe_code)]

use std::ffi::{c_int, c_void};
use std::ops::Range;
use std::{ptr, slice};

use ptosim::Buffer;
use pyo3::ffi::{Py_ssize_t, PyObject};
use pyo3::prelude::*;
use pyo3::types::PyMemoryView;

unsafe extern "C" {
    /// In the stable ABI since Python 3.2, which `PyObject_GetBuffer` joined only in 3.11. Later headers omit it,
    /// but every interpreter exports it.
    fn PyObject_AsReadBuffer(object: *mut PyObject, data: *mut *const c_void, length: *mut Py_ssize_t) -> c_int;
}

/// The address of the contiguous memory of `view`. It stays valid until `view` is released.
#[pyfunction]
pub fn get_view_address(view: &Bound<PyMemoryView>) -> PyResult<usize> {
    let mut data = ptr::null();
    let mut length = 0;
    // SAFETY: the thread is attached, `view` is a live object, and the other pointers refer to locals.
    match unsafe { PyObject_AsReadBuffer(view.as_ptr(), &raw mut data, &raw mut length) } {
        0 => Ok(data.expose_provenance()),
        _ => Err(PyErr::fetch(view.py())),
    }
}

/// A range of addresses that an array protocol reported.
pub struct ForeignMemory {
    pub name: String,
    pub addresses: Range<usize>,
    pub is_writable: bool,
}

/// Calls `access` with a buffer for each of `memories`, which must be in ascending order and must not overlap.
///
/// Like every consumer of these protocols, it trusts the exporter's addresses. `ptobc.run` holds each export until the
/// call returns, and documents that no other thread may use the arrays meanwhile.
pub fn borrow_memories<T>(memories: &[ForeignMemory], access: impl FnOnce(Vec<Buffer>) -> T) -> T {
    let mut previous_end = 1;
    let buffers = memories.iter().map(|ForeignMemory { name, addresses, is_writable }| {
        let data = if addresses.is_empty() {
            ptr::dangling_mut()
        } else {
            assert!(addresses.start >= previous_end && isize::try_from(addresses.len()).is_ok(), "`{name}` is invalid");
            previous_end = addresses.end;
            ptr::with_exposed_provenance_mut(addresses.start)
        };
        if *is_writable {
            // SAFETY: `data` is not null, the exporters allow writes to the whole range, and no other slice overlaps
            // it. The slice cannot outlive `access`.
            Buffer::new(name, unsafe { slice::from_raw_parts_mut(data, addresses.len()) })
        } else {
            // SAFETY: as above, for reads.
            Buffer::new_read_only(name, unsafe { slice::from_raw_parts(data, addresses.len()) })
        }
    });
    access(buffers.collect())
}
