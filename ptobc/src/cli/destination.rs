//! What an output path refers to, and how each kind of destination is written.

use std::fs::{self, File};
use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};

use super::file_id::FileId;

/// The length of a chain of symbolic links at which Linux fails with `ELOOP`.
const MAX_LINK_COUNT: usize = 40;

pub(super) enum Destination {
    Stdout,
    Stderr,
    /// A device, a FIFO or an open file descriptor, which is appended to.
    Stream(PathBuf),
    /// A regular file, which is created or replaced atomically. The path is not a symbolic link.
    File(PathBuf),
}

impl Destination {
    /// Follows symbolic links one at a time, because the link of a file descriptor must not be followed to its file.
    pub fn resolve(path: &Path) -> Self {
        let mut path = path.to_owned();
        for _ in 0..MAX_LINK_COUNT {
            if let Some(descriptor) = Self::resolve_descriptor(&path) {
                return descriptor;
            }
            match fs::read_link(&path) {
                Ok(target) => path = get_directory(&path).join(target),
                Err(_) if path.metadata().is_ok_and(|metadata| !metadata.is_file()) => break,
                Err(_) => return Self::File(path),
            }
        }
        Self::Stream(path)
    }

    /// Recognizes `/dev/fd/N` and `/proc/PID/fd/N`.
    fn resolve_descriptor(path: &Path) -> Option<Self> {
        let descriptor: u32 = path.file_name()?.to_str()?.parse().ok()?;
        let directory = get_directory(path).canonicalize().ok()?;
        let is_own = fs::canonicalize("/dev/fd").is_ok_and(|own_directory| own_directory == directory);
        let is_descriptor = is_own || directory.starts_with("/proc") && directory.ends_with("fd");
        match descriptor {
            1 if is_own => Some(Self::Stdout),
            2 if is_own => Some(Self::Stderr),
            _ if is_descriptor => Some(Self::Stream(path.into())),
            _ => None,
        }
    }

    pub fn get_file_id(&self) -> Option<FileId> {
        match self {
            Self::Stdout => FileId::from_stream(io::stdout()),
            Self::Stderr => FileId::from_stream(io::stderr()),
            Self::Stream(path) | Self::File(path) => FileId::from_path(path),
        }
    }

    pub fn is_terminal(&self) -> bool {
        match self {
            Self::Stdout => io::stdout().is_terminal(),
            Self::Stderr => io::stderr().is_terminal(),
            Self::Stream(_) | Self::File(_) => false,
        }
    }

    pub fn write(&self, produce: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
        match self {
            Self::Stdout => {
                let mut stdout = io::stdout().lock();
                produce(&mut stdout)?;
                stdout.flush()
            }
            Self::Stderr => produce(&mut io::stderr().lock()),
            Self::Stream(path) => produce(&mut File::options().append(true).open(path)?),
            #[cfg(unix)]
            Self::File(path) => super::signals::defer_termination(|| replace_file(path, produce)),
            #[cfg(not(unix))]
            Self::File(path) => replace_file(path, produce),
        }
    }
}

fn get_directory(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Writes a temporary file in the directory of `path`, and renames it to `path`.
fn replace_file(path: &Path, produce: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    // Unlike the default for temporary files, `create_new` gives the permissions of any new file.
    let mut temporary = tempfile::Builder::new().make_in(get_directory(path), |name| File::create_new(name))?;
    if let Ok(existing) = path.metadata() {
        temporary.as_file().set_permissions(existing.permissions())?;
    }
    produce(temporary.as_file_mut())?;
    temporary.persist(path).map(drop).map_err(|failure| failure.error)
}
