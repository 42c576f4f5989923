//! What a bundle contains and requires.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::io::{Read, Seek};

use pto_schema::History;
use serde::{Deserialize, Serialize};

use super::{Bundle, Listing, Metadata};
use crate::bytecode::{Addition, ContentId, HeaderSummary};
use crate::summary::{Summary, write_op_counts, write_requirements};
use crate::{Error, ReadOptions, Source, printable};

/// `Serialize` gives the output of `ptobc list --json`, and `Display` that of `ptobc inspect` for a bundle.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Manifest {
    /// Always `bundle`.
    pub format: String,
    /// The size of the bundle.
    pub bytes: usize,
    /// The distinct targets of the kernels, sorted.
    pub targets: Vec<String>,
    /// The oldest schema revision whose readers open every kernel.
    pub revision: u32,
    /// The hardware features that any kernel requires, sorted.
    pub features: Vec<String>,
    pub metadata: Metadata,
    /// Sorted by name.
    pub kernels: Vec<ManifestKernel>,
    /// How often each op occurs in the supported kernels.
    pub ops: BTreeMap<String, usize>,
}

/// A kernel in a [`Manifest`]. The fields that [`Summary`] also has mean the same.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ManifestKernel {
    pub name: String,
    /// `None` only for an unsupported kernel with debug info.
    pub content_id: Option<String>,
    pub bytes: usize,
    /// The compressed size. Identical kernels share these bytes.
    pub stored_bytes: usize,
    pub target: Option<String>,
    pub revision: u32,
    pub features: Vec<String>,
    /// What it uses that revision 1 lacks.
    pub additions: Vec<Addition>,
    pub debug_info: bool,
    /// False if its revision is later than this reader's. The entry then comes from its header alone.
    pub supported: bool,
    /// The names of its functions and declarations; empty if it is unsupported.
    pub functions: Vec<String>,
}

impl<R: Read + Seek> Bundle<R> {
    /// Reads and verifies each distinct kernel. One that is damaged or invalid is an error; one of a later revision is not.
    pub fn read_manifest(&self) -> Result<Manifest, Error> {
        let mut kernels = Vec::new();
        let mut total_op_counts = BTreeMap::new();
        let mut contents = Vec::new();
        for listing in self.kernels() {
            let name = listing.name.as_str();
            if listing.content == contents.len() {
                let source = Source::new(name, self.read(name)?);
                contents.push(summarize_kernel(listing, &source).map_err(|error| error.with_kernel_name(name))?);
            }
            let (kernel, op_counts) = &contents[listing.content];
            for (op_name, count) in op_counts {
                *total_op_counts.entry(op_name.clone()).or_default() += count;
            }
            kernels.push(ManifestKernel { name: name.into(), ..kernel.clone() });
        }
        let targets: BTreeSet<_> = kernels.iter().flat_map(|kernel| &kernel.target).collect();
        let features: BTreeSet<_> = kernels.iter().flat_map(|kernel| &kernel.features).collect();
        Ok(Manifest {
            format: "bundle".into(),
            bytes: self.get_file_size(),
            targets: targets.into_iter().cloned().collect(),
            revision: kernels.iter().map(|kernel| kernel.revision).max().unwrap_or(History::FIRST),
            features: features.into_iter().cloned().collect(),
            metadata: self.get_metadata().clone(),
            kernels,
            ops: total_op_counts,
        })
    }
}

/// Returns the kernel's entry and its op counts.
fn summarize_kernel(listing: Listing, source: &Source) -> Result<(ManifestKernel, BTreeMap<String, usize>), Error> {
    let header = HeaderSummary::read(source.bytes())?;
    let mut kernel = ManifestKernel {
        name: listing.name.to_string(),
        content_id: None,
        bytes: listing.bytes,
        stored_bytes: listing.stored_bytes,
        supported: header.is_supported(),
        target: header.target,
        revision: header.revision,
        features: header.features,
        additions: header.additions,
        debug_info: header.debug_info,
        functions: Vec::new(),
    };
    if !kernel.supported {
        if !kernel.debug_info {
            kernel.content_id = Some(ContentId::from_canonical_bytes(source.bytes()).to_string());
        }
        return Ok((kernel, BTreeMap::new()));
    }
    let summary = Summary::of(&crate::read(source, &ReadOptions::default())?, source)?;
    kernel.content_id = Some(summary.content_id);
    kernel.target = summary.target;
    kernel.functions = summary.functions.into_iter().map(|function| function.name).collect();
    Ok((kernel, summary.ops))
}

impl fmt::Display for Manifest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_requirements(f, &self.format, &self.targets, self.revision, &self.features)?;
        for (key, value) in &self.metadata {
            writeln!(f, "metadata    {}", printable(&format!("{key}={value}")))?;
        }
        writeln!(f, "\n{} bytes", self.bytes)?;
        writeln!(f, "\nkernels, with the bytes, content id and target of each")?;
        for kernel in &self.kernels {
            let content_id = kernel.content_id.as_deref().unwrap_or("unknown");
            let target = kernel.target.as_deref().unwrap_or("none");
            write!(f, "{:>10}  {content_id:16.16}  {target:6}  {}", kernel.bytes, kernel.name)?;
            if !kernel.supported {
                write!(f, " (unsupported: revision {})", kernel.revision)?;
            }
            writeln!(f)?;
        }
        write_op_counts(f, &self.ops)
    }
}
