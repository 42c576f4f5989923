//! Verifies, inspects and converts one kernel, which is text or bytecode in memory.

use std::ffi::{c_char, c_void};

use ptobc::bytecode::{self, Format};
use ptobc::ir::Module;
use ptobc::summary::Summary;
use ptobc::text::{self, PrintOptions};
use ptobc::{Error, Fault, Keep, OptionValue, ReadOptions, Source};

use crate::arguments::{OptionsStruct, borrow_bytes, borrow_text, copy_options, initialize_output, parse_option};
use crate::buffer::serialize_json;
use crate::call::{Failure, Result, run_call};
use crate::{PtobcBuffer, PtobcDiagnostics, PtobcStatus};

/// How to read a kernel.
#[repr(C)]
pub struct PtobcReadOptions {
    pub struct_size: u32,
    /// Must be 0.
    pub flags: u32,
    /// The name of the input in diagnostics and debug info. The default is `<kernel>`.
    pub name: *const c_char,
    /// The target to set: "a2", "a3" or "a5". The default is the one that the kernel records.
    pub arch: *const c_char,
    /// The release of PTOAS that the input was written for: "0.60" or "0.80". By default it is inferred.
    pub input_release: *const c_char,
}

unsafe impl OptionsStruct for PtobcReadOptions {}

/// Stores debug info in bytecode, or prints locations in text.
pub const PTOBC_CONVERT_DEBUG_INFO: u32 = 1;
/// Prints MLIR's generic form. The format must be "text".
pub const PTOBC_CONVERT_GENERIC: u32 = 2;

#[repr(C)]
pub struct PtobcConvertOptions {
    pub struct_size: u32,
    /// A combination of the `PTOBC_CONVERT_` flags.
    pub flags: u32,
    /// "v1" (the default), "v0" or "text".
    pub format: *const c_char,
}

unsafe impl OptionsStruct for PtobcConvertOptions {
    const KNOWN_FLAGS: u32 = PTOBC_CONVERT_DEBUG_INFO | PTOBC_CONVERT_GENERIC;
}

pub(crate) struct KernelInput {
    source: Source,
    options: ReadOptions,
}

impl KernelInput {
    pub(crate) unsafe fn new(data: *const c_void, size: usize, options: *const PtobcReadOptions) -> Result<Self> {
        let options = unsafe { copy_options("read_options", options) }?;
        let name = unsafe { borrow_text("read_options.name", options.name) }?.unwrap_or("<kernel>");
        let arch = unsafe { parse_option("read_options.arch", options.arch) }?;
        let release = unsafe { parse_option("read_options.input_release", options.input_release) }?;
        let bytes = unsafe { borrow_bytes(data, size) }?;
        let source = Source::from_reader(name, bytes, size as u64).map_err(|error| match error.downcast() {
            Ok(error) => Failure::from_error(error, &Source::new_placeholder(name)),
            Err(error) => Failure::from_io(error, name.as_ref()),
        })?;
        Ok(Self { source, options: ReadOptions { arch, release, ..Default::default() } })
    }

    /// Reads and verifies the module, appends its warnings to `warnings`, and passes it to `process`.
    pub(crate) fn process_module<T>(
        mut self,
        keep: Keep,
        warnings: &mut Vec<Fault>,
        process: impl FnOnce(Module, &Source) -> std::result::Result<T, Error>,
    ) -> Result<T> {
        self.options.keep = keep;
        let result = ptobc::read(&self.source, &self.options).and_then(|module| {
            warnings.extend(module.warnings(&self.source));
            process(module, &self.source)
        });
        result.map_err(|error| Failure::from_error(error, &self.source))
    }
}

/// Reads and verifies the text or bytecode at `data`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ptobc_verify_kernel(
    data: *const c_void,
    size: usize,
    read_options: *const PtobcReadOptions,
    diagnostics: *mut *mut PtobcDiagnostics,
) -> PtobcStatus {
    unsafe {
        run_call(diagnostics, |warnings| {
            KernelInput::new(data, size, read_options)?.process_module(Keep::Nothing, warnings, |_, _| Ok(()))
        })
    }
}

/// Verifies a kernel, and sets `output` to the JSON of `ptobc inspect --json`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ptobc_inspect_kernel(
    data: *const c_void,
    size: usize,
    read_options: *const PtobcReadOptions,
    output: *mut PtobcBuffer,
    diagnostics: *mut *mut PtobcDiagnostics,
) -> PtobcStatus {
    unsafe {
        run_call(diagnostics, |warnings| {
            let output = initialize_output("output", output, PtobcBuffer::EMPTY)?;
            let input = KernelInput::new(data, size, read_options)?;
            let summary =
                input.process_module(Keep::Nothing, warnings, |module, source| Summary::of(&module, source))?;
            *output = PtobcBuffer::new(serialize_json(&summary));
            Ok(())
        })
    }
}

/// Verifies a kernel, and sets `output` to its text or bytecode.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ptobc_convert_kernel(
    data: *const c_void,
    size: usize,
    read_options: *const PtobcReadOptions,
    convert_options: *const PtobcConvertOptions,
    output: *mut PtobcBuffer,
    diagnostics: *mut *mut PtobcDiagnostics,
) -> PtobcStatus {
    unsafe {
        run_call(diagnostics, |warnings| {
            let output = initialize_output("output", output, PtobcBuffer::EMPTY)?;
            let options = copy_options("convert_options", convert_options)?;
            let format = borrow_text("convert_options.format", options.format)?.unwrap_or(Format::V1.name());
            let input = KernelInput::new(data, size, read_options)?;
            *output = PtobcBuffer::new(convert_module(input, format, options.flags, warnings)?);
            Ok(())
        })
    }
}

fn convert_module(input: KernelInput, format: &str, flags: u32, warnings: &mut Vec<Fault>) -> Result<Vec<u8>> {
    let debug_info = flags & PTOBC_CONVERT_DEBUG_INFO != 0;
    let generic = flags & PTOBC_CONVERT_GENERIC != 0;
    if format == "text" {
        let options = PrintOptions { generic, locations: debug_info };
        return input.process_module(Keep::for_printing(options), warnings, |module, _| {
            text::check_limits(&module, options)?;
            Ok(text::print(&module, options).into())
        });
    }
    let format: Format = format.parse().map_err(|_| {
        Failure::from_usage(format!("`convert_options.format` is {format:?}: expected {}|text", Format::USAGE))
    })?;
    if generic {
        return Err(Failure::from_usage(format!("`PTOBC_CONVERT_GENERIC` requires the format text, not {format}")));
    }
    let keep = Keep::debug_info_if(debug_info);
    input.process_module(keep, warnings, |module, _| bytecode::encode(&module, format, debug_info))
}
