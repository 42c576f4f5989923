//! Bytes that the library returns to C.

use std::ptr;

use serde::Serialize;

/// Bytes that the caller frees with `ptobc_free_buffer`. A NUL follows them, so text is also a C string.
#[repr(C)]
pub struct PtobcBuffer {
    /// NULL if the call failed.
    pub data: *mut u8,
    /// The size without the NUL.
    pub size: usize,
}

impl PtobcBuffer {
    pub(crate) const EMPTY: Self = Self { data: ptr::null_mut(), size: 0 };

    pub(crate) fn new(bytes: Vec<u8>) -> Self {
        let size = bytes.len();
        Self { data: Box::into_raw(append_nul(bytes).into_boxed_slice()).cast(), size }
    }
}

pub(crate) fn append_nul(bytes: impl Into<Vec<u8>>) -> Vec<u8> {
    let mut bytes = bytes.into();
    bytes.reserve_exact(1);
    bytes.push(0);
    bytes
}

pub(crate) fn serialize_json(value: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(value).expect("summaries and manifests have only string keys")
}

/// Frees the bytes of `buffer`, and sets its fields to zero. `buffer` and its `data` may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ptobc_free_buffer(buffer: *mut PtobcBuffer) {
    let Some(buffer) = (unsafe { buffer.as_mut() }) else { return };
    let PtobcBuffer { data, size } = std::mem::replace(buffer, PtobcBuffer::EMPTY);
    if !data.is_null() {
        drop(unsafe { Box::from_raw(ptr::slice_from_raw_parts_mut(data, size + 1)) });
    }
}
