//! Checks that each serialized form preserves a module.

use crate::bytecode::{self, Format};
use crate::ir::DebugCoverage::{self, CustomSyntax, GenericSyntax};
use crate::ir::Module;
use crate::read::{read_unverified, verify_source};
use crate::text::parse::parse_for_target;
use crate::text::{self, PrintOptions};
use crate::{Error, ErrorKind, Keep, ReadOptions, Source};

/// The result of a successful round trip.
#[derive(Debug)]
pub struct RoundTrip {
    /// The error with which the v0 writer rejects the module, if it does.
    pub v0_refusal: Option<Error>,
}

/// Writes a verified module in both syntaxes and both formats, and compares what is read back with it, including the
/// locations and value names that each form stores. Bytecode must also encode to the same bytes again. An error names
/// the first difference, and is a bug in this library unless its kind is [`ErrorKind::Limit`].
pub fn roundtrip(module: &Module) -> Result<RoundTrip, Error> {
    let text_forms = [
        ("custom syntax", PrintOptions { generic: false, locations: false }, None),
        ("custom syntax with locations", PrintOptions { generic: false, locations: true }, Some(CustomSyntax)),
        ("generic form", PrintOptions { generic: true, locations: true }, Some(GenericSyntax)),
    ];
    for (name, options, coverage) in text_forms {
        text::check_limits(module, options)?;
        read_and_compare(module, &Source::new(name, text::print(module, options)), coverage)?;
    }
    check_bytecode(module, Format::V1)?;
    match check_bytecode(module, Format::V0) {
        Ok(()) => Ok(RoundTrip { v0_refusal: None }),
        Err(error) if error.kind() == ErrorKind::Unsupported => Ok(RoundTrip { v0_refusal: Some(error) }),
        Err(error) => Err(error),
    }
}

fn check_bytecode(module: &Module, format: Format) -> Result<(), Error> {
    let serialized = Source::new(format!("format {format}"), bytecode::encode(module, format, false)?);
    let encoded_again = bytecode::encode(&read_and_compare(module, &serialized, None)?, format, false);
    if !encoded_again.is_ok_and(|file| file == serialized.bytes()) {
        return Err(make_roundtrip_error(&serialized, None, "reads back as a module that encodes to other bytes"));
    }
    let serialized = Source::new(format!("format {format} with debug info"), bytecode::encode(module, format, true)?);
    let coverage = if format == Format::V1 { DebugCoverage::V1 } else { DebugCoverage::V0 };
    read_and_compare(module, &serialized, Some(coverage)).map(drop)
}

/// Reads `serialized`, and compares it with `module`; with a `coverage`, that debug info too.
fn read_and_compare(module: &Module, serialized: &Source, coverage: Option<DebugCoverage>) -> Result<Module, Error> {
    let keep = if coverage == Some(CustomSyntax) { Keep::Names } else { Keep::Nothing };
    let options = ReadOptions { keep, ..ReadOptions::default() };
    let make_read_error =
        |error: Error| make_roundtrip_error(serialized, None, format_args!("cannot be read back: {error}"));
    let is_legacy_text = module.legacy.is_some() && !serialized.is_bytecode();
    let unverified = match is_legacy_text {
        true => parse_for_target(serialized, keep, module.target()),
        false => read_unverified(serialized, &options),
    };
    let unverified = unverified.map_err(make_read_error)?;
    let difference = module.first_difference(&unverified.module);
    // A module that equals a verified one, for the same target, is valid. Only the limits count what a reader adds.
    let copy = if difference.is_none() && module.legacy.is_none() && module.target() == unverified.module.target() {
        unverified.module.check_expansion_limits().map(|()| unverified.module)
    } else if is_legacy_text {
        unverified.verify_stored(false)
    } else {
        verify_source(unverified, serialized, &options)
    };
    let copy = copy.map_err(make_read_error)?;
    match difference.or_else(|| module.find_debug_difference(&copy, coverage?)) {
        None => Ok(copy),
        Some(difference) => Err(make_roundtrip_error(
            serialized,
            module.offset(difference.ops[0]),
            format_args!("changes the module: {difference}"),
        )),
    }
}

fn make_roundtrip_error(serialized: &Source, offset: Option<usize>, detail: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Damaged, offset, format!("the {} {detail}", serialized.name()))
}
