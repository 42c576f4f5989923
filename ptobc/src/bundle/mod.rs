//! Many kernels in one file, each of which can be read alone. `docs/bundle.md` specifies it.
//!
//! ```
//! use std::io::Cursor;
//! use ptobc::bundle::{self, Bundle, KernelName};
//!
//! let kernels = [(KernelName::new("decode/softmax")?, b"any bytecode".to_vec())];
//! let file = bundle::pack(&kernels.into())?;
//! assert_eq!(Bundle::open(Cursor::new(file))?.read("decode/softmax")?, b"any bytecode");
//! # Ok::<(), ptobc::Error>(())
//! ```

mod index;
mod manifest;
mod metadata;
mod name;
mod read;
#[cfg(feature = "fuzzing")]
mod repair;
#[cfg(test)]
mod tests;
mod write;

pub use manifest::{Manifest, ManifestKernel};
pub use metadata::Metadata;
#[cfg(feature = "cli")]
pub(crate) use name::KERNEL_EXTENSION;
pub use name::KernelName;
pub use read::{Bundle, Listing};
#[cfg(feature = "fuzzing")]
pub(crate) use repair::repair_file;
pub use write::{pack, pack_with_metadata};

/// The bytecode magic, with two letters in the position of the version field.
pub(crate) const MAGIC: &[u8] = b"PTOBC\0BN";

const VERSION: u32 = 1;

/// The magic, the version, the stored and uncompressed lengths of the index, and a checksum.
const HEADER_BYTES: usize = MAGIC.len() + 16;

/// Whether a file that begins with `start` is a bundle.
pub fn is_bundle(start: &[u8]) -> bool {
    start.starts_with(MAGIC)
}

/// The checksum field of the header. It covers the preceding header bytes and `stored_index`.
fn compute_index_checksum(header: &[u8], stored_index: &[u8]) -> u32 {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(&header[..HEADER_BYTES - size_of::<u32>()]);
    hasher.update(stored_index);
    hasher.finalize()
}
