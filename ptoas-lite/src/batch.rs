//! Compiles every kernel of a directory or bundle.

use ptoas_lite::{Emit, Options};
use ptobc::cli::{BundleFile, Conversion, Failure, Input, Output};

use crate::instrumentation::Instrumentation;

/// `bundle` is the opened `input`, or `None` if that is a directory.
pub fn compile_batch(
    input: &Input,
    bundle: Option<BundleFile>,
    output: &Output,
    options: &Options,
    instrumentation: &Instrumentation,
) -> Result<(), Failure> {
    let extension = if options.emit == Emit::Hivm { "ll" } else { "pto" };
    let conversion = Conversion { verb: "compile", extension, keep: instrumentation.get_keep(options.emit) };
    conversion.convert_batch(input, bundle, output, |mut module, source| {
        Ok(instrumentation.compile_kernel(&mut module, source, options)?.into_bytes())
    })
}
