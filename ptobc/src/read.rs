//! The entry point for reading: converts text or bytecode to a verified module.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;

use crate::bytecode::v1::{self, DecodeOptions};
use crate::bytecode::{Format, v0};
use crate::ir::{Arch, Module};
use crate::text::PrintOptions;
use crate::text::parse::ParallelConfig;
use crate::verify::{self, UnverifiedModule};
use crate::{Error, ErrorKind, Release, Source, bundle, limits, parallel, text};

#[derive(Clone, Copy, Debug, Default)]
pub struct ReadOptions {
    /// Sets the target and records it. It is an error if the module records the other family.
    pub arch: Option<Arch>,
    pub keep: Keep,
    /// The release whose defaults apply to omitted attributes in text and v0. `None` infers it from the syntax.
    pub release: Option<Release>,
}

/// What to retain from text besides the module and its explicit locations. All information in bytecode is retained.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Keep {
    #[default]
    Nothing,
    /// The names of values, and which defaults were written out.
    Names,
    /// The same as `Names`, plus the source position of everything that has no explicit location.
    DebugInfo,
}

impl Keep {
    pub fn debug_info_if(is_enabled: bool) -> Self {
        if is_enabled { Self::DebugInfo } else { Self::Nothing }
    }

    /// The minimum that printing with `options` needs.
    pub fn for_printing(options: PrintOptions) -> Self {
        match options {
            PrintOptions { locations: true, .. } => Self::DebugInfo,
            PrintOptions { generic: true, .. } => Self::Nothing,
            _ => Self::Names,
        }
    }
}

/// Like [`read`], without the verifier; the syntax, the checksum and the [`limits`] are still checked. Unless it then
/// passes [`verify`](crate::verify()), the module may only be walked, and printed in generic form.
pub fn read_without_verifying(source: &Source, options: &ReadOptions) -> Result<Module, Error> {
    let module = read_unverified(source, options)?.module;
    module.check_expansion_limits()?;
    Ok(module)
}

/// Reads text or bytecode, and verifies it. [`Module::warnings`] returns any warnings.
pub fn read(source: &Source, options: &ReadOptions) -> Result<Module, Error> {
    verify_source(read_unverified(source, options)?, source, options)
}

/// The first half of [`read`].
pub(crate) fn read_unverified(source: &Source, options: &ReadOptions) -> Result<UnverifiedModule, Error> {
    limits::check_input_size(source.bytes().len() as u64)?;
    if bundle::is_bundle(source.bytes()) {
        return Err(Error::new(ErrorKind::Unsupported, None, "this is a bundle of kernels, not one kernel"));
    }
    let format = if source.is_bytecode() { Some(Format::of(source.bytes())?) } else { None };
    let mut unverified = match format {
        None => text::parse::parse_module(source, options, ParallelConfig::DEFAULT)?,
        Some(Format::V0) => UnverifiedModule::new(v0::read_module(source.bytes(), options, None)?),
        Some(Format::V1) => decode_v1(source.bytes(), options.arch)?,
    };
    if let Some(arch) = options.arch {
        unverified.module.set_arch(arch)?;
    }
    Ok(unverified)
}

/// The second half of [`read`].
pub(crate) fn verify_source(
    unverified: UnverifiedModule,
    source: &Source,
    options: &ReadOptions,
) -> Result<Module, Error> {
    if source.is_bytecode() { unverified.verify_stored(options.arch.is_some()) } else { unverified.into_verified() }
}

/// While a large file is decoded, a second thread verifies the signatures of its prelude, until decoding ends.
fn decode_v1(file: &[u8], arch: Option<Arch>) -> Result<UnverifiedModule, Error> {
    if !parallel::is_large(file.len() / v1::TYPICAL_OP_BYTES) {
        return v1::read_module(file, DecodeOptions::new(arch)).map(UnverifiedModule::new);
    }
    let is_decoding = &AtomicBool::new(true);
    thread::scope(|scope| {
        let mut worker = None;
        let mut start_worker = |prelude: &Module| {
            let prelude = prelude.clone_without_ops();
            worker = parallel::spawn_thread(scope, move || {
                // Counting the cores reads several files, so the worker does that too.
                if parallel::get_core_count() == 1 {
                    return None;
                }
                let signatures = prelude.iter_signature_ids().take_while(|_| is_decoding.load(Relaxed));
                Some(verify::prevalidate_signatures(&prelude, signatures))
            });
        };
        let options = DecodeOptions { on_prelude_read: Some(&mut start_worker), ..DecodeOptions::new(arch) };
        let decoded = v1::read_module(file, options);
        is_decoding.store(false, Relaxed);
        let module = decoded?;
        let cache = worker.and_then(parallel::join_thread).unwrap_or_default();
        Ok(UnverifiedModule { module, cache })
    })
}
