//! The identity of a regular file, which is the same through every path, link and file descriptor.

use std::path::Path;

#[cfg(unix)]
#[derive(PartialEq, Eq, Hash)]
pub struct FileId {
    device: u64,
    inode: u64,
}

/// Each constructor returns `None` for anything but an existing regular file.
#[cfg(unix)]
impl FileId {
    pub fn from_path(path: &Path) -> Option<Self> {
        Self::from_metadata(&path.metadata().ok()?)
    }

    pub fn from_stream(stream: impl std::os::fd::AsFd) -> Option<Self> {
        let file = std::fs::File::from(stream.as_fd().try_clone_to_owned().ok()?);
        Self::from_metadata(&file.metadata().ok()?)
    }

    fn from_metadata(metadata: &std::fs::Metadata) -> Option<Self> {
        use std::os::unix::fs::MetadataExt;
        if metadata.is_file() { Some(Self { device: metadata.dev(), inode: metadata.ino() }) } else { None }
    }
}

/// The canonical path. It treats hard links as distinct files, which is safe: an output is replaced by a rename.
#[cfg(not(unix))]
#[derive(PartialEq, Eq, Hash)]
pub struct FileId(std::path::PathBuf);

#[cfg(not(unix))]
impl FileId {
    pub fn from_path(path: &Path) -> Option<Self> {
        path.canonicalize().ok().filter(|path| path.is_file()).map(Self)
    }

    pub fn from_stream<Stream>(_: Stream) -> Option<Self> {
        None
    }
}

impl FileId {
    /// The file that an input argument reads; `-` is standard input.
    pub fn from_input(path: &Path) -> Option<Self> {
        if path == Path::new("-") { Self::from_stream(std::io::stdin()) } else { Self::from_path(path) }
    }
}
