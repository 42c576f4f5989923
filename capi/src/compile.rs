//! Compiles a kernel. The functions exist without the feature `compiler` too, so that both builds have one ABI.

use std::ffi::{c_char, c_void};

use ptobc::Fault;

use crate::arguments::{OptionsStruct, copy_options, initialize_output};
use crate::call::{Result, run_call};
use crate::kernel::KernelInput;
use crate::{PtobcBuffer, PtobcDiagnostics, PtobcReadOptions, PtobcStatus};

/// Adds no flags or barriers between the pipes of a tile kernel.
pub const PTOBC_COMPILE_NO_INSERT_SYNC: u32 = 1;
/// Adds no memory barriers to vector scopes.
pub const PTOBC_COMPILE_NO_MEMORY_BARRIERS: u32 = 2;
/// Does not let loads and stores in loops advance their own pointers.
pub const PTOBC_COMPILE_NO_POST_UPDATE: u32 = 4;
/// Writes `i8` for the low-precision types that only Bisheng knows.
pub const PTOBC_COMPILE_STOCK_LLVM: u32 = 8;

#[repr(C)]
pub struct PtobcCompileOptions {
    pub struct_size: u32,
    /// A combination of the `PTOBC_COMPILE_` flags.
    pub flags: u32,
    /// "hivm" (the default), "vpto" or "pto".
    pub emit: *const c_char,
    /// "level2" (the default) allocates tiles; with "level3", the kernel specifies every address.
    pub level: *const c_char,
}

unsafe impl OptionsStruct for PtobcCompileOptions {
    const KNOWN_FLAGS: u32 = PTOBC_COMPILE_NO_INSERT_SYNC
        | PTOBC_COMPILE_NO_MEMORY_BARRIERS
        | PTOBC_COMPILE_NO_POST_UPDATE
        | PTOBC_COMPILE_STOCK_LLVM;
}

/// Returns whether this build has the compiler. If not, `ptobc_compile_kernel` returns `PTOBC_STATUS_UNSUPPORTED`.
#[unsafe(no_mangle)]
pub extern "C" fn ptobc_has_compiler() -> bool {
    cfg!(feature = "compiler")
}

/// Verifies and compiles a kernel, and sets `output` to the text that `ptoas-lite` writes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ptobc_compile_kernel(
    data: *const c_void,
    size: usize,
    read_options: *const PtobcReadOptions,
    compile_options: *const PtobcCompileOptions,
    output: *mut PtobcBuffer,
    diagnostics: *mut *mut PtobcDiagnostics,
) -> PtobcStatus {
    unsafe {
        run_call(diagnostics, |warnings| {
            let output = initialize_output("output", output, PtobcBuffer::EMPTY)?;
            let options = copy_options("compile_options", compile_options)?;
            let input = KernelInput::new(data, size, read_options)?;
            *output = PtobcBuffer::new(compile_module(input, &options, warnings)?.into());
            Ok(())
        })
    }
}

#[cfg(feature = "compiler")]
unsafe fn compile_module(
    input: KernelInput,
    options: &PtobcCompileOptions,
    warnings: &mut Vec<Fault>,
) -> Result<String> {
    use crate::arguments::parse_option;

    let options = ptoas_lite::Options {
        emit: unsafe { parse_option("compile_options.emit", options.emit) }?.unwrap_or_default(),
        level: unsafe { parse_option("compile_options.level", options.level) }?.unwrap_or_default(),
        insert_sync: options.flags & PTOBC_COMPILE_NO_INSERT_SYNC == 0,
        memory_barriers: options.flags & PTOBC_COMPILE_NO_MEMORY_BARRIERS == 0,
        post_update: options.flags & PTOBC_COMPILE_NO_POST_UPDATE == 0,
        stock_llvm: options.flags & PTOBC_COMPILE_STOCK_LLVM != 0,
    };
    input.process_module(options.emit.needs(), warnings, |mut module, _| ptoas_lite::compile(&mut module, &options))
}

#[cfg(not(feature = "compiler"))]
unsafe fn compile_module(_: KernelInput, _: &PtobcCompileOptions, _: &mut Vec<Fault>) -> Result<String> {
    let error = ptobc::Error::new(ptobc::ErrorKind::Unsupported, None, "this library was built without the compiler");
    Err(crate::call::Failure::from_error(error, &ptobc::Source::new_placeholder("libptobc")))
}
