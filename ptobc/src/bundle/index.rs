//! The serialized table of contents of a bundle.

use serde::{Deserialize, Serialize};

use crate::{Error, ErrorKind, limits};

/// The frames follow the index contiguously: the dictionary if there is one, then the contents.
#[derive(Serialize, Deserialize)]
pub(super) struct Index<'a> {
    pub dictionary: Option<Frame>,
    /// One frame for each distinct kernel.
    pub contents: Vec<Frame>,
    /// Each kernel name, in sorted order, with its index in `contents`.
    #[serde(borrow)]
    pub kernels: Vec<(&'a str, u32)>,
}

/// One zstd frame.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Frame {
    pub stored_bytes: u32,
    pub unpacked_bytes: u32,
    /// The CRC-32 of the stored bytes, little-endian.
    pub checksum: [u8; 4],
}

pub(super) fn get_bincode_config() -> impl bincode::config::Config {
    // bincode counts a number at its size in memory, which is at most eight times its size in the file.
    bincode::config::standard().with_limit::<{ 8 * limits::BUNDLE_PART_BYTES }>()
}

impl<'a> Index<'a> {
    pub fn to_bytes(&self) -> Result<Vec<u8>, Error> {
        bincode::serde::encode_to_vec(self, get_bincode_config())
            .map_err(|error| Error::new(ErrorKind::Unsupported, None, format!("cannot write the index: {error}")))
    }

    pub fn from_bytes(bytes: &'a [u8]) -> Result<Self, Error> {
        let make_index_error =
            |reason: String| Error::new(ErrorKind::Damaged, None, format!("the index is damaged: {reason}"));
        let (index, consumed_bytes): (Self, _) = bincode::serde::borrow_decode_from_slice(bytes, get_bincode_config())
            .map_err(|error| make_index_error(error.to_string()))?;
        if consumed_bytes != bytes.len() {
            return Err(make_index_error(format!(
                "it has {} bytes, but its encoding ends after {consumed_bytes}",
                bytes.len()
            )));
        }
        if let Some([(previous, _), (next, _)]) = index.kernels.windows(2).find(|pair| pair[0].0 >= pair[1].0) {
            return Err(make_index_error(format!(
                "expected distinct names in sorted order, found `{previous:.200}` before `{next:.200}`"
            )));
        }
        let mut used_content_count = 0;
        for &(name, content_index) in &index.kernels {
            if content_index > used_content_count {
                return Err(make_index_error(format!(
                    "expected a content index of at most {used_content_count} for `{name:.200}`, found {content_index}"
                )));
            }
            used_content_count += u32::from(content_index == used_content_count);
        }
        if used_content_count as usize != index.contents.len() {
            return Err(make_index_error(format!(
                "it lists {} contents, and its names use {used_content_count}",
                index.contents.len()
            )));
        }
        check_kernel_sizes(
            index
                .kernels
                .iter()
                .map(|&(name, content_index)| (name, index.contents[content_index as usize].unpacked_bytes as usize)),
        )?;
        Ok(index)
    }
}

/// Guards against decompression bombs. `kernels` yields the name and uncompressed size of each kernel.
pub(super) fn check_kernel_sizes<'a>(kernels: impl ExactSizeIterator<Item = (&'a str, usize)>) -> Result<(), Error> {
    let make_limit_error = |message: String| Err(Error::new(ErrorKind::Limit, None, message));
    if kernels.len() > limits::BUNDLE_KERNELS {
        return make_limit_error(format!(
            "the bundle has {} kernels; the limit is {}",
            kernels.len(),
            limits::BUNDLE_KERNELS
        ));
    }
    let mut total_bytes = 0;
    for (name, bytes) in kernels {
        check_entry_size(format_args!("kernel `{name}`"), bytes)?;
        total_bytes += bytes;
        if total_bytes > limits::INPUT_BYTES {
            return make_limit_error(format!(
                "the kernels up to `{name:.200}` total {total_bytes} bytes; in a bundle the limit is {}",
                limits::INPUT_BYTES
            ));
        }
    }
    Ok(())
}

pub(super) fn check_entry_size(description: impl std::fmt::Display, bytes: usize) -> Result<(), Error> {
    if bytes > limits::BUNDLE_PART_BYTES {
        let message =
            format!("{description} has {bytes} bytes; in a bundle the limit is {}", limits::BUNDLE_PART_BYTES);
        return Err(Error::new(ErrorKind::Limit, None, message));
    }
    Ok(())
}
