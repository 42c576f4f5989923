//! Shrinking, mutation, and the checks of the fuzz targets.
//!
//! Each check accepts arbitrary bytes, and an error from it is a bug in this library. A reader may reject its input.
//! Any accepted input must print, parse again and encode to the same module, with the same locations and value names.

mod bytes;
#[cfg(feature = "cli")]
pub mod campaign;
mod encoding;
mod mutate;
mod rewrite;
mod shrink;

use std::io::Cursor;

pub use self::bytes::{mutate_bytes, repair_file};
pub use self::encoding::{Encoding, FileKind};
pub use self::mutate::mutate_module;
pub use self::rewrite::count_ops;
pub use self::shrink::{Predicate, ShrunkModule, shrink_bytes, shrink_module};
use crate::bundle::Bundle;
use crate::bytecode::{self, Format};
use crate::generate::{Profile, StepSeeds, generate_module};
use crate::ir::{DebugCoverage, Module};
use crate::text::parse::{MIN_LINE_CACHE_INPUT_BYTES, ParallelConfig, parse_module};
use crate::{Error, ErrorKind, Fault, Keep, ReadOptions, Release, Source, roundtrip, verify};

const READ_OPTIONS: ReadOptions = ReadOptions { arch: None, keep: Keep::DebugInfo, release: None };

/// Reads and lints `bytes`; `None` if they are rejected. The error is rendered too, since rendering also reads the input.
pub fn try_read_module(bytes: impl Into<Vec<u8>>) -> Option<Module> {
    let source = Source::new("fuzz", bytes);
    let module = crate::read(&source, &READ_OPTIONS).map_err(|error| error.render(&source)).ok()?;
    let _ =
        crate::lint(&mut module.clone(), crate::LintOptions { strict: true }).map_err(|error| error.render(&source));
    Some(module)
}

/// Round-trips `bytes` as text. The line cache is enabled only for a long input, so appending a long comment must
/// not change the module.
fn check_text_roundtrip(bytes: &[u8]) -> Result<bool, Error> {
    let encode_with_comment = |comment_len| {
        let module = try_read_module([bytes, b"\n", &vec![b'/'; comment_len], b"\n"].concat())?;
        bytecode::encode(&module, Format::V1, true).ok()
    };
    if encode_with_comment(2) != encode_with_comment(MIN_LINE_CACHE_INPUT_BYTES) {
        return Err(Error::new(ErrorKind::Invalid, None, "parsing with the line cache gives a different module"));
    }
    check_parallel_parse(bytes)?;
    check_roundtrip(bytes)
}

/// Parallel parsing with minimal chunks, and parsing with the thread's cache, must give the same module or error as sequential parsing.
pub fn check_parallel_parse(bytes: &[u8]) -> Result<(), Error> {
    let source = Source::new("fuzz", bytes);
    let parse_with = |config| {
        let module = parse_module(&source, &READ_OPTIONS, config)?.into_verified()?;
        let mut op_metadata = Vec::new();
        module.root().walk(&mut |op| op_metadata.push((module.offset(op.id()), module.has_explicit_default(op.id()))));
        let warnings: String = module.warnings(&source).iter().map(Fault::to_string).collect();
        Ok((bytecode::encode(&module, Format::V1, true)?, op_metadata, warnings))
    };
    let render_with = |config| parse_with(config).map_err(|error: Error| error.render(&source));
    let [sequential, parallel] = [ParallelConfig::DISABLED, ParallelConfig::EAGER].map(render_with);
    if render_with(ParallelConfig::DEFAULT) != sequential {
        return Err(Error::new(ErrorKind::Invalid, None, "parsing with the thread's cache gives a different result"));
    }
    if sequential != parallel {
        return Err(Error::new(ErrorKind::Invalid, None, "parallel and sequential parsing give different results"));
    }
    Ok(())
}

fn check_roundtrip(bytes: &[u8]) -> Result<bool, Error> {
    // The readers skip some verifier checks, so the full verifier runs here.
    let Some(module) = try_read_module(bytes) else { return Ok(false) };
    verify(&module)?;
    match roundtrip(&module) {
        // A writer rejects a module whose output would exceed a limit.
        Err(error) if error.kind() == ErrorKind::Limit => Ok(true),
        result => result.map(|_| true),
    }
}

/// Reads `file` as it is, and checks every round trip of each kernel in it. Returns whether it is valid.
pub fn check_file(kind: FileKind, file: &[u8]) -> Result<bool, Error> {
    match kind {
        FileKind::Text => check_text_roundtrip(file),
        FileKind::V0 | FileKind::V1 => check_bytecode_roundtrip(file),
        FileKind::Bundle => check_bundle_roundtrip(file),
    }
}

/// The fuzz target for files of `kind`: [`check_file`] on `bytes`, and on their [repaired](repair_file) form.
pub fn check_repaired_file(kind: FileKind, bytes: &[u8]) -> Result<bool, Error> {
    let repaired = repair_file(kind, bytes);
    if repaired != bytes {
        check_file(kind, bytes)?;
    }
    check_file(kind, &repaired)
}

fn check_bytecode_roundtrip(file: &[u8]) -> Result<bool, Error> {
    // A listener disables the fast paths of a decoder. With one, v0 is read with the defaults of this release.
    let slow = bytecode::decode_annotated(file, None, &mut |_| {});
    let fast = match Format::of(file) {
        Ok(Format::V0) => {
            bytecode::v0::read_module(file, &ReadOptions { release: Some(Release::V0_80), ..Default::default() }, None)
        }
        _ => bytecode::decode(file, None),
    };
    compare_decoders(&fast, &slow)?;
    check_roundtrip(file)
}

/// The fast and the slow path of a decoder must both reject a file, or give the same module and debug info.
pub fn compare_decoders(fast: &Result<Module, Error>, slow: &Result<Module, Error>) -> Result<(), Error> {
    let difference = match (fast, slow) {
        (Ok(fast), Ok(slow)) => fast
            .first_difference(slow)
            .or_else(|| fast.find_debug_difference(slow, DebugCoverage::V1))
            .map(|difference| difference.to_string()),
        (Ok(_), Err(error)) => Some(format!("only the slow path rejects the file: {error}")),
        (Err(error), Ok(_)) => Some(format!("only the fast path rejects the file: {error}")),
        (Err(_), Err(_)) => None,
    };
    let Some(difference) = difference else { return Ok(()) };
    Err(Error::new(ErrorKind::Invalid, None, format!("the fast and slow paths of the decoder differ: {difference}")))
}

fn check_bundle_roundtrip(file: &[u8]) -> Result<bool, Error> {
    let Ok(bundle) = Bundle::open(Cursor::new(file)) else { return Ok(false) };
    let mut is_valid = true;
    for kernel in bundle.kernels() {
        is_valid &= bundle.read(kernel.name.as_str()).map_or(Ok(false), |kernel| check_bytecode_roundtrip(&kernel))?;
    }
    Ok(is_valid)
}

/// The first byte selects the profile, and the remaining bytes are the step seeds.
pub fn generate_from_bytes(bytes: &[u8]) -> Module {
    let (profile_byte, seed_bytes) = bytes.split_first().unwrap_or((&0, &[]));
    generate_module(
        if profile_byte % 2 == 0 { Profile::Generic } else { Profile::A5Mx },
        &StepSeeds::from_bytes(seed_bytes),
    )
}

pub fn check_generated_roundtrip(bytes: &[u8]) -> Result<(), Error> {
    let module = generate_from_bytes(bytes);
    verify(&module)?;
    roundtrip(&module).map(drop)
}
