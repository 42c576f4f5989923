//! The check of the `compile` fuzz target.

use ptobc::fuzzing::{generate_from_bytes, try_read_module};
use ptobc::generate::executable::{ExecutableKernel, Unstructured};
use ptobc::ir::Module;
use ptobc::{Error, ErrorKind};

use crate::{Emit, Options, compile};

const MAX_EXECUTABLE_STEP_COUNT: usize = 64;

/// Takes a kernel; or after the byte 0xFF, the seeds of a module of arbitrary ops; or after 0xFE, the choices of an
/// executable kernel, which must compile to HIVM IR. An error is a bug in this library.
pub fn check_input(bytes: &[u8]) -> Result<(), Error> {
    if let Some(choices) = bytes.strip_prefix(&[0xFE]) {
        let kernel = ExecutableKernel::from_unstructured(&mut Unstructured::new(choices), MAX_EXECUTABLE_STEP_COUNT);
        return compile(&mut kernel.parse_module()?, &Options::default()).map(drop);
    }
    let module = if bytes.starts_with(&[0xFF]) {
        Some(generate_from_bytes(&bytes[..bytes.len().min(17)]))
    } else {
        try_read_module(bytes)
    };
    module.map_or(Ok(()), check_lowered_module)
}

/// The back end may reject a module, but what it lowers must verify.
fn check_lowered_module(mut module: Module) -> Result<(), Error> {
    match compile(&mut module, &Options { emit: Emit::Vpto, ..Options::default() }) {
        // `compile` verifies its output, and in debug builds that of each pass. It reports invalid IR with this kind.
        Err(error) if error.kind() == ErrorKind::Damaged => Err(error),
        _ => Ok(()),
    }
}
