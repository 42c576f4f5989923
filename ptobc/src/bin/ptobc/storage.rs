//! What the commands that store kernels share.

use std::collections::BTreeMap;

use ptobc::bundle::{self, KernelName, Metadata};
use ptobc::bytecode::{self, Format, HeaderSummary};
use ptobc::cli::{BatchKernel, Failure, KernelResult, Output, queue_warnings};
use ptobc::ir::{Module, PrefixMapping};
use ptobc::signature::get_signature_path;
use ptobc::{Error, ErrorKind, Source};

/// The bytecode of each kernel of a bundle.
pub type KernelMap = BTreeMap<KernelName, Vec<u8>>;

#[derive(clap::Args)]
pub struct PrefixMap {
    /// In the paths of locations, replace the directory OLD by NEW; the last mapping that matches applies
    #[arg(long = "debug-prefix-map", value_name = "OLD=NEW")]
    pub mappings: Vec<PrefixMapping>,
}

#[derive(clap::Args)]
pub struct RevisionLimit {
    /// Reject a kernel that a reader of this schema revision could not open
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    max_revision: Option<u32>,
}

impl RevisionLimit {
    /// `file` is in format v1.
    pub fn check_file(&self, file: &[u8]) -> Result<(), Error> {
        self.max_revision.map_or(Ok(()), |max_revision| HeaderSummary::read(file)?.check_max_revision(max_revision))
    }

    /// `file` is `module` in any format. Only v1 records a revision, so for the others it is that of `module` as v1.
    pub fn check_module(&self, module: &Module, file: &[u8]) -> Result<(), Error> {
        match self.max_revision {
            None => Ok(()),
            Some(_) if matches!(Format::of(file), Ok(Format::V1)) => self.check_file(file),
            Some(_) => self.check_file(&bytecode::encode(module, Format::V1, false)?),
        }
    }
}

#[derive(clap::Args)]
pub struct StorageOptions {
    #[command(flatten)]
    prefix_map: PrefixMap,
    #[command(flatten)]
    pub revision_limit: RevisionLimit,
}

impl StorageOptions {
    /// Errors are located in `source`.
    pub fn encode_module(
        &self,
        module: &mut Module,
        source: &Source,
        format: Format,
        debug_info: bool,
    ) -> Result<Vec<u8>, Failure> {
        let to_failure = |error| Failure::from_source_error(source, &error);
        module.map_location_paths(&self.prefix_map.mappings);
        let file = bytecode::encode(module, format, debug_info).map_err(to_failure)?;
        self.revision_limit.check_module(module, &file).map_err(to_failure)?;
        Ok(file)
    }

    /// Encodes `kernel` for a bundle. Without a `name`, it is named by its relative path.
    pub fn encode_named_kernel(
        &self,
        kernel: BatchKernel,
        name: Option<&str>,
        debug_info: bool,
    ) -> Result<(KernelName, Vec<u8>), Failure> {
        let BatchKernel { mut module, source, relative_path, .. } = kernel;
        let name = match name {
            Some(name) => KernelName::new(name),
            None if relative_path.as_os_str() == "-" => {
                return Err(Failure::new("a kernel from standard input has no name to pack it under"));
            }
            None => KernelName::from_relative_path(relative_path),
        };
        let name = name.map_err(|error| Failure::from_source_error(source, &error))?;
        Ok((name, self.encode_module(&mut module, source, Format::V1, debug_info)?))
    }
}

pub fn has_debug_info(module: &Module) -> bool {
    module.has_value_names() || module.has_locations()
}

/// Reports every failure among `outcomes`, and different kernels that have the same name.
pub fn collect_kernels(outcomes: Vec<KernelResult<(KernelName, Vec<u8>)>>) -> Result<KernelMap, Failure> {
    let mut kernels = KernelMap::new();
    let mut add_kernel = |(name, bytes): (KernelName, Vec<u8>)| match kernels.insert(name.clone(), bytes) {
        Some(other_bytes) if other_bytes != kernels[&name] => {
            Err(Failure::new(format!("two different kernels would be named `{name}`")))
        }
        _ => Ok(()),
    };
    Failure::merge_all(outcomes.into_iter().filter_map(|outcome| outcome.result.and_then(&mut add_kernel).err()))?;
    Ok(kernels)
}

/// The clap parser for `KEY=VALUE`.
pub fn parse_metadata_entry(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(key, value)| (key.into(), value.into())).ok_or("expected KEY=VALUE")
}

/// Warns if this changes a file that has a signature beside it.
pub fn write_bundle(output: &Output, kernels: &KernelMap, metadata: &Metadata) -> Result<(), Failure> {
    let file = bundle::pack_with_metadata(kernels, metadata).map_err(Failure::new)?;
    let signed_path = output.get_path().filter(|path| path.is_file() && get_signature_path(path).is_file());
    let changed_path = signed_path.filter(|path| std::fs::read(path).is_ok_and(|old_file| old_file != file));
    output.write_binary(&file)?;
    if let Some(path) = changed_path {
        let message = format!("the bundle has changed; sign it again to update {}", get_signature_path(path).display());
        let source = Source::new_placeholder(&path.display().to_string());
        queue_warnings(Error::new(ErrorKind::Signature, None, message).resolve_as_warnings(&source));
    }
    Ok(())
}
