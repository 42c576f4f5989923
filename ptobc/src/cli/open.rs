//! Opening an input, which is a kernel or a bundle.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::Path;

use super::Failure;
use crate::Source;
use crate::bundle::{self, Bundle, KernelName, Listing, Manifest, Metadata};

#[derive(clap::Args, Clone, Default)]
pub struct KernelSelector {
    /// Read this kernel from a bundle
    #[arg(long, value_name = "NAME")]
    pub kernel: Option<String>,
}

pub enum OpenedInput {
    Kernel(Source),
    Bundle(BundleFile),
}

trait Seekable: Read + Seek + Send {}

impl<T: Read + Seek + Send> Seekable for T {}

/// A bundle, with its name in diagnostics.
pub struct BundleFile {
    name: String,
    bundle: Bundle<Box<dyn Seekable>>,
}

/// Reads a file, or standard input for `-`. For a large bundle in a regular file, reads only the index.
pub fn open_input(path: &Path) -> Result<OpenedInput, Failure> {
    if path == Path::new("-") {
        return OpenedInput::from_source(read_whole_input(path)?);
    }
    let name = get_input_name(path);
    match load_file(path, &name).map_err(|error| Failure::from_read_error(&name, &error))? {
        Content::UnreadBundle(file) => open_bundle(name, Box::new(file)),
        Content::Read(source) => OpenedInput::from_source(source),
    }
}

/// Reads all of a file, or of standard input for `-`, even if it is a bundle.
pub fn read_whole_input(path: &Path) -> Result<Source, Failure> {
    let name = get_input_name(path);
    let source = match path == Path::new("-") {
        true => Source::from_reader(&name, io::stdin(), 0),
        false => File::open(path).and_then(|file| Source::from_reader(&name, &file, file.metadata()?.len())),
    };
    source.map_err(|error| Failure::from_read_error(&name, &error))
}

fn open_bundle(name: String, file: Box<dyn Seekable>) -> Result<OpenedInput, Failure> {
    let bundle = Bundle::open(file).map_err(|error| Failure::from_file_error(&name, &error))?;
    Ok(OpenedInput::Bundle(BundleFile { name, bundle }))
}

/// The name of an input argument in diagnostics.
pub(super) fn get_input_name(path: &Path) -> String {
    if path == Path::new("-") { "<stdin>".to_owned() } else { path.display().to_string() }
}

enum Content {
    Read(Source),
    /// A bundle in a seekable file.
    UnreadBundle(File),
}

/// A file of at most this size is read whole even if it is a bundle, which saves a kernel one system call.
const MAX_EAGER_READ_BYTES: u64 = 1 << 16;

fn load_file(path: &Path, name: &str) -> io::Result<Content> {
    let file = File::open(path)?;
    let metadata = file.metadata()?;
    if metadata.len() <= MAX_EAGER_READ_BYTES {
        return Source::from_reader(name, file, metadata.len()).map(Content::Read);
    }
    let mut magic = Vec::with_capacity(bundle::MAGIC.len());
    (&file).take(bundle::MAGIC.len() as u64).read_to_end(&mut magic)?;
    if metadata.is_file() && bundle::is_bundle(&magic) {
        return Ok(Content::UnreadBundle(file));
    }
    Source::from_reader(name, magic.chain(file), metadata.len()).map(Content::Read)
}

impl OpenedInput {
    pub fn from_source(source: Source) -> Result<Self, Failure> {
        if !bundle::is_bundle(source.bytes()) {
            return Ok(Self::Kernel(source));
        }
        open_bundle(source.name().into(), Box::new(io::Cursor::new(source.bytes().to_vec())))
    }

    /// Returns this kernel, or the kernel of this bundle that `selector` names.
    pub fn select_kernel(self, selector: &KernelSelector) -> Result<Source, Failure> {
        match (self, &selector.kernel) {
            (Self::Kernel(source), None) => Ok(source),
            (opened, Some(kernel)) => opened.into_bundle()?.read_kernel(kernel),
            (Self::Bundle(BundleFile { name, .. }), None) => Err(Failure::new(format!(
                "{name} is a bundle; choose a kernel with `--kernel NAME`, from those that `ptobc list` shows"
            ))),
        }
    }

    pub fn into_bundle(self) -> Result<BundleFile, Failure> {
        match self {
            Self::Bundle(bundle) => Ok(bundle),
            Self::Kernel(source) => Err(Failure::new(format!("{} is not a bundle", source.name()))),
        }
    }
}

impl BundleFile {
    pub fn list_kernels(&self) -> impl ExactSizeIterator<Item = Listing<'_>> {
        self.bundle.kernels()
    }

    pub fn get_metadata(&self) -> &Metadata {
        self.bundle.get_metadata()
    }

    pub fn read_manifest(&self) -> Result<Manifest, Failure> {
        self.bundle.read_manifest().map_err(|error| Failure::from_file_error(&self.name, &error))
    }

    pub fn read_all_kernels(&self) -> Result<BTreeMap<KernelName, Vec<u8>>, Failure> {
        self.bundle.read_all_kernels().map_err(|error| Failure::from_file_error(&self.name, &error))
    }

    /// Diagnostics name the kernel as `bundle(kernel)`, as linkers name a member of an archive.
    pub fn read_kernel(&self, kernel: &str) -> Result<Source, Failure> {
        let bytes = self.bundle.read(kernel).map_err(|error| Failure::from_file_error(&self.name, &error))?;
        Ok(Source::new(format!("{}({kernel})", self.name), bytes))
    }
}
