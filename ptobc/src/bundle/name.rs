//! The name of a kernel in a bundle.

use std::borrow::Borrow;
use std::fmt;
use std::path::{Path, PathBuf};

use crate::error::printable;
use crate::{Error, ErrorKind, limits};

/// The extension that `unpack` appends to a kernel's name.
pub const KERNEL_EXTENSION: &str = ".ptobc";

/// The maximum file name length of common file systems.
const MAX_FILE_NAME_BYTES: usize = 255;

const MAX_COMPONENT_BYTES: usize = MAX_FILE_NAME_BYTES - KERNEL_EXTENSION.len();

/// Path components joined by `/`. As a path it stays within its base directory on every system, and it is safe to
/// print.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct KernelName(String);

impl KernelName {
    /// Rejects a name that violates the rules in `docs/bundle.md`.
    pub fn new(name: impl Into<String>) -> Result<Self, Error> {
        let name = name.into();
        let directories = name.rsplit_once('/').map_or("", |(directories, _)| directories);
        let reason = if name.len() > limits::KERNEL_NAME_BYTES {
            format!("it has {} bytes; the limit is {}", name.len(), limits::KERNEL_NAME_BYTES)
        } else if let Some(component) = name.split('/').find(|&component| matches!(component, "" | "." | "..")) {
            format!("its path component `{component}` is empty, `.` or `..`")
        } else if let Some(len) = name.split('/').map(str::len).find(|&len| len > MAX_COMPONENT_BYTES) {
            format!("a path component has {len} bytes; the limit is {MAX_COMPONENT_BYTES}")
        } else if name.contains(['\\', ':']) || printable(&name) != name {
            "it has a backslash, a colon or a control character".into()
        } else if directories.split('/').any(|directory| directory.ends_with(KERNEL_EXTENSION)) {
            format!("a directory that ends in `{KERNEL_EXTENSION}` could collide with another kernel's file")
        } else {
            return Ok(Self(name));
        };
        Err(Error::new(ErrorKind::Invalid, None, format!("invalid kernel name `{name:.200}`: {reason}")))
    }

    /// The kernel name for the file at `relative`: that path without its extension.
    #[doc(hidden)]
    pub fn from_relative_path(relative: &Path) -> Result<Self, Error> {
        let stem = relative.with_extension("");
        let components: Option<Vec<_>> = stem.iter().map(|component| component.to_str()).collect();
        let format_utf8_error = || format!("invalid kernel name `{}`: it is not UTF-8", stem.display());
        Self::new(components.ok_or_else(|| Error::new(ErrorKind::Invalid, None, format_utf8_error()))?.join("/"))
    }

    /// The relative path that the kernel is unpacked to.
    #[doc(hidden)]
    pub fn to_relative_path(&self) -> PathBuf {
        format!("{self}{KERNEL_EXTENSION}").split('/').collect()
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl Borrow<str> for KernelName {
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for KernelName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
