//! Checks and converts the arguments that C passes. `parameter` is always the name to use in an error.

use std::ffi::{CStr, c_char, c_void};
use std::{mem, ptr, slice};

use ptobc::OptionValue;

use crate::call::{Failure, Result};

/// The size of `struct_size` and `flags`, with which every options struct starts.
const OPTIONS_HEADER_BYTES: usize = 2 * size_of::<u32>();
/// A larger `struct_size` is assumed to be uninitialized.
const MAX_OPTIONS_BYTES: usize = 1024;

/// An options struct.
///
/// # Safety
///
/// It is `repr(C)`: `struct_size: u32`, `flags: u32`, and then only raw pointers, so that it has no padding and any
/// bytes are a valid value. A new field goes at the end, and is null by default.
pub(crate) unsafe trait OptionsStruct {
    const KNOWN_FLAGS: u32 = 0;
}

/// Copies options whose layout may be that of an earlier or later header. Fields that the caller lacks are zero.
pub(crate) unsafe fn copy_options<T: OptionsStruct>(parameter: &str, options: *const T) -> Result<T> {
    let mut copy: T = unsafe { mem::zeroed() };
    if options.is_null() {
        return Ok(copy);
    }
    let size = unsafe { options.cast::<u32>().read() } as usize;
    if !(OPTIONS_HEADER_BYTES..=MAX_OPTIONS_BYTES).contains(&size) || !size.is_multiple_of(align_of::<T>()) {
        return Err(Failure::from_usage(format!("`{parameter}.struct_size` is {size}: expected the struct's sizeof")));
    }
    let bytes = unsafe { slice::from_raw_parts(options.cast::<u8>(), size) };
    let (known_bytes, unknown_bytes) = bytes.split_at(size.min(size_of::<T>()));
    if unknown_bytes.iter().any(|&byte| byte != 0) {
        let message = format!("`{parameter}` sets a field after the {} bytes that this library knows", size_of::<T>());
        return Err(Failure::from_usage(message));
    }
    let unknown_flags = unsafe { options.cast::<u32>().add(1).read() } & !T::KNOWN_FLAGS;
    if unknown_flags != 0 {
        return Err(Failure::from_usage(format!("`{parameter}.flags` has the unknown bits {unknown_flags:#x}")));
    }
    unsafe { ptr::copy_nonoverlapping(known_bytes.as_ptr(), (&raw mut copy).cast(), known_bytes.len()) };
    Ok(copy)
}

pub(crate) fn require_non_null<T>(parameter: &str, value: Option<T>) -> Result<T> {
    value.ok_or_else(|| Failure::from_usage(format!("`{parameter}` is NULL")))
}

/// Initializes a required output to `empty`, which is its value if the call fails.
pub(crate) unsafe fn initialize_output<'a, T>(parameter: &str, output: *mut T, empty: T) -> Result<&'a mut T> {
    let mut output = require_non_null(parameter, ptr::NonNull::new(output))?;
    unsafe { output.write(empty) };
    Ok(unsafe { output.as_mut() })
}

/// The bytes that the parameters `data` and `size` describe.
pub(crate) unsafe fn borrow_bytes<'a>(data: *const c_void, size: usize) -> Result<&'a [u8]> {
    match size {
        0 => Ok(&[]),
        _ if data.is_null() => Err(Failure::from_usage(format!("`data` is NULL, but `size` is {size}"))),
        _ if size > isize::MAX as usize => Err(Failure::from_usage(format!("`size` is {size}, above PTRDIFF_MAX"))),
        _ => Ok(unsafe { slice::from_raw_parts(data.cast(), size) }),
    }
}

pub(crate) unsafe fn borrow_c_string<'a>(text: *const c_char) -> Option<&'a CStr> {
    (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) })
}

pub(crate) unsafe fn borrow_text<'a>(parameter: &str, text: *const c_char) -> Result<Option<&'a str>> {
    let text = unsafe { borrow_c_string(text) }.map(CStr::to_str).transpose();
    text.map_err(|error| Failure::from_usage(format!("`{parameter}` is not UTF-8: {error}")))
}

/// Parses the name of an enum's value, as the command line spells it.
pub(crate) unsafe fn parse_option<T: OptionValue>(parameter: &str, name: *const c_char) -> Result<Option<T>> {
    let Some(name) = unsafe { borrow_text(parameter, name) }? else { return Ok(None) };
    name.parse().map(Some).map_err(|message| Failure::from_usage(format!("`{parameter}` is {name:?}: {message}")))
}
