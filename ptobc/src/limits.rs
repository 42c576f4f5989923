//! Every limit on input. Each is far above real use, and is checked as the input is read. Writers check
//! their output with the same code: see `readback.rs`.

use crate::{Error, ErrorKind};

/// Bytes of one input. Positions are 32-bit offsets.
pub const INPUT_BYTES: usize = 1 << 30;

/// Nesting depth of regions.
pub const REGION_DEPTH: usize = 200;

/// Nesting depth of types, attributes and locations.
pub const VALUE_DEPTH: u32 = 100;

/// Approximate printed size in bytes of one type or attribute, with aliases and shared components expanded.
pub const EXPANDED_SIZE: u32 = 1 << 26;

/// A module's expanded size is at most [`EXPANDED_SIZE`] plus this many bytes for each op.
pub const EXPANDED_SIZE_PER_OP: u64 = 1 << 10;

/// A module has at most this many results and arguments, plus [`VALUES_PER_OP`] for each op.
pub const VALUES: usize = 1 << 20;
/// The values that each op adds to the limit [`VALUES`].
pub const VALUES_PER_OP: usize = 8;

/// Bits of an integer type.
pub const INTEGER_WIDTH: u32 = 1 << 12;

/// Dimensions of a shape.
pub const RANK: usize = 64;

/// Bytes of dictionaries and names that the distinct ops of a v0 file take from its tables, beyond 16 times its size.
pub const SHARED_TEXT_BYTES: usize = 1 << 25;

/// Unpacked bytes of one kernel in a bundle, or of its index. Together its kernels stay within [`INPUT_BYTES`].
pub const BUNDLE_PART_BYTES: usize = 1 << 25;

/// Kernels in one bundle.
pub const BUNDLE_KERNELS: usize = 1 << 20;

/// Bytes of a kernel's name in a bundle.
pub const KERNEL_NAME_BYTES: usize = 1 << 10;

/// Bytes of a bundle's metadata, as stored.
pub const METADATA_BYTES: usize = 1 << 20;

/// Errors reported for one input.
pub const REPORTED_ERRORS: usize = 20;

/// Length of the use-def chain that a check follows from a value. Earlier definitions are assumed valid.
pub const TRACED_DEFINITIONS: usize = 64;

pub(crate) fn check_input_size(byte_count: u64) -> Result<(), Error> {
    check_file_size("the input has", byte_count)
}

pub(crate) fn check_output_size(byte_count: usize) -> Result<(), Error> {
    check_file_size("the output would be unreadable: it has", byte_count as u64)
}

fn check_file_size(subject: &str, byte_count: u64) -> Result<(), Error> {
    if byte_count <= INPUT_BYTES as u64 {
        return Ok(());
    }
    Err(Error::new(ErrorKind::Limit, None, format!("{subject} more than {INPUT_BYTES} bytes")))
}

/// `depth` is 1 for the body of the outermost module. The error has no position.
#[inline]
pub(crate) fn check_region_depth(depth: usize) -> Result<(), Error> {
    if depth <= REGION_DEPTH { Ok(()) } else { Err(make_depth_error("regions are", REGION_DEPTH)) }
}

/// `depth` is 1 for a type or attribute without parts. The error has no position.
#[inline]
pub(crate) fn check_value_depth(depth: u32) -> Result<(), Error> {
    if depth <= VALUE_DEPTH { Ok(()) } else { Err(make_depth_error("this type or attribute is", VALUE_DEPTH as usize)) }
}

#[cold]
fn make_depth_error(subject: &str, max_depth: usize) -> Error {
    Error::new(ErrorKind::Limit, None, format!("{subject} nested more than {max_depth} deep"))
}
