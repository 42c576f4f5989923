//! Finds the kernels and bundles that command-line paths name.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use super::{BundleFile, Failure};
use crate::bundle;

const KERNEL_EXTENSIONS: [&str; 2] = ["pto", "ptobc"];
const BUNDLE_EXTENSION: &str = "ptobundle";

pub struct InputFile {
    pub path: PathBuf,
    pub origin: Origin,
}

pub enum Origin {
    /// A command-line argument.
    Argument,
    /// A command-line argument that is already open. A pipe cannot be opened twice.
    OpenBundle(BundleFile),
    /// Found in a directory, at this relative path.
    Directory(PathBuf),
}

impl InputFile {
    pub fn from_bundle(path: &Path, bundle: BundleFile) -> Self {
        Self { path: path.into(), origin: Origin::OpenBundle(bundle) }
    }

    /// Its path relative to the directory argument; for a file argument, its file name.
    pub fn get_relative_path(&self) -> &Path {
        match &self.origin {
            Origin::Directory(relative_path) => relative_path,
            Origin::Argument | Origin::OpenBundle(_) => self.path.file_name().unwrap_or_default().as_ref(),
        }
    }

    pub fn has_kernel_extension(&self) -> bool {
        has_extension(&self.path, &KERNEL_EXTENSIONS)
    }
}

/// Whether the input argument `path` is a directory. `-` is always standard input.
pub fn is_directory(path: &Path) -> bool {
    path != Path::new("-") && path.is_dir()
}

/// Returns `paths` in order, with each directory replaced by the kernels and bundles below it, sorted by name.
pub fn find_input_files(paths: &[PathBuf]) -> Result<Vec<InputFile>, Failure> {
    let mut files = Vec::new();
    for path in paths {
        if !is_directory(path) {
            files.push(InputFile { path: path.clone(), origin: Origin::Argument });
            continue;
        }
        let found_paths = walk_directory(path)?;
        if found_paths.is_empty() {
            let path = path.display();
            return Err(Failure::new(format!("the directory {path} contains no .pto, .ptobc or .ptobundle file")));
        }
        for found_path in found_paths {
            let relative_path = found_path.strip_prefix(path).expect("the walk starts at `path`").into();
            files.push(InputFile { path: found_path, origin: Origin::Directory(relative_path) });
        }
    }
    Ok(files)
}

fn walk_directory(root: &Path) -> Result<Vec<PathBuf>, Failure> {
    let canonical_root = root.canonicalize().map_err(|error| Failure::from_read_error(root.display(), &error))?;
    let mut links = DirectoryLinks { root, canonical_root, followed: HashSet::new() };
    // Entries have the same parent, so this sorts by file name without parsing each path at every comparison.
    let walk = WalkDir::new(root).follow_links(true).sort_by(|a, b| a.path().as_os_str().cmp(b.path().as_os_str()));
    let mut paths = Vec::new();
    for entry in walk
        .into_iter()
        .filter_entry(|entry| entry.depth() == 0 || !is_hidden(entry.path()) && links.allow_entry(entry))
    {
        match entry {
            Ok(entry) if entry.file_type().is_file() && is_input(entry.path()) => paths.push(entry.into_path()),
            Ok(_) => {}
            Err(error) => {
                let path = error.path().unwrap_or(root).to_owned();
                let is_skipped = error.depth() > 0 && is_hidden(&path);
                // A symbolic link loop has no I/O error, and its files are visited anyway.
                let Some(error) = error.into_io_error().filter(|_| !is_skipped) else { continue };
                let is_broken_link = path.is_symlink() && !path.exists();
                if !is_broken_link {
                    return Err(Failure::from_read_error(path.display(), &error));
                }
                if has_input_extension(&path) {
                    // Opening it reports the error among those of the other files.
                    paths.push(path);
                }
            }
        }
    }
    Ok(paths)
}

/// Decides which symbolic links to directories a walk follows.
struct DirectoryLinks<'a> {
    root: &'a Path,
    canonical_root: PathBuf,
    /// The links that were reached through another link, by canonical location.
    followed: HashSet<PathBuf>,
}

impl DirectoryLinks<'_> {
    /// Rejects a link to an ancestor of the root, and follows a link at most twice: directly, and through other links.
    /// Otherwise, directories that link to one another would be visited exponentially often.
    fn allow_entry(&mut self, entry: &DirEntry) -> bool {
        if !entry.path_is_symlink() || !entry.file_type().is_dir() {
            return true;
        }
        let path = entry.path();
        if path.canonicalize().is_ok_and(|target| self.canonical_root.starts_with(target)) {
            return false;
        }
        let Some(parent) = path.parent().and_then(|parent| parent.canonicalize().ok()) else { return true };
        let location = parent.join(entry.file_name());
        location.strip_prefix(&self.canonical_root) == path.strip_prefix(self.root) || self.followed.insert(location)
    }
}

/// Covers `.git`, the `._a.pto` of macOS archives and the `.#a.pto` of Emacs.
fn is_hidden(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
}

fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|actual| extensions.iter().any(|expected| actual.eq_ignore_ascii_case(expected)))
}

fn has_input_extension(path: &Path) -> bool {
    has_extension(path, &KERNEL_EXTENSIONS) || has_extension(path, &[BUNDLE_EXTENSION])
}

/// `path` is a regular file. A bundle may have any name.
fn is_input(path: &Path) -> bool {
    has_input_extension(path) || read_magic(path).is_ok_and(|magic| bundle::is_bundle(&magic))
}

fn read_magic(path: &Path) -> io::Result<[u8; bundle::MAGIC.len()]> {
    let mut magic = [0; bundle::MAGIC.len()];
    File::open(path)?.read_exact(&mut magic)?;
    Ok(magic)
}
