//! Packs kernels.

use std::collections::BTreeMap;
use std::io;

use zstd::bulk::Compressor;

use super::index::{Frame, Index, check_entry_size, check_kernel_sizes};
use super::{KernelName, MAGIC, Metadata, VERSION, compute_index_checksum, metadata};
use crate::interner::Interner;
use crate::{Error, ErrorKind, limits};

/// Higher levels barely improve the ratio on bytecode, and are slow on a large kernel.
const COMPRESSION_LEVEL: i32 = 15;

/// The dictionary size is the total size of the distinct kernels divided by this, within `DICTIONARY_BYTES`.
const DICTIONARY_SIZE_DIVISOR: usize = 4;
const DICTIONARY_BYTES: std::ops::Range<usize> = 1 << 10..1 << 17;

/// Training time grows with the input size, and more input than this gains little.
const MAX_TRAINING_BYTES: usize = 1 << 22;

/// Packs the bytecode of `kernels` into a bundle. The output is deterministic.
pub fn pack(kernels: &BTreeMap<KernelName, Vec<u8>>) -> Result<Vec<u8>, Error> {
    pack_with_metadata(kernels, &Metadata::new())
}

/// Like [`pack`], and stores `metadata` too.
pub fn pack_with_metadata(kernels: &BTreeMap<KernelName, Vec<u8>>, metadata: &Metadata) -> Result<Vec<u8>, Error> {
    let metadata_frame = metadata::encode_frame(metadata)?;
    check_kernel_sizes(kernels.iter().map(|(name, bytes)| (name.as_str(), bytes.len())))?;
    let mut distinct_kernels = Interner::<&[u8]>::default();
    let kernels =
        kernels.iter().map(|(name, bytes)| (name.as_str(), distinct_kernels.intern_entry(bytes) as u32)).collect();

    let smallest = compress_smallest(&distinct_kernels)?;
    let index = Index { dictionary: smallest.dictionary, contents: smallest.contents, kernels }.to_bytes()?;
    check_entry_size("the index", index.len())?;
    let stored_index = create_compressor(&[])?.compress(&index).map_err(make_compression_error)?;
    let stored_index = [metadata_frame, stored_index].concat();
    check_entry_size("the compressed index", stored_index.len())?;
    let file = assemble_bundle(&stored_index, index.len(), &smallest.bytes);
    limits::check_output_size(file.len())?;
    Ok(file)
}

/// The frames that follow the index.
struct Frames {
    bytes: Vec<u8>,
    dictionary: Option<Frame>,
    contents: Vec<Frame>,
}

/// The frames without a dictionary, unless those with one are smaller.
fn compress_smallest(kernels: &[&[u8]]) -> Result<Frames, Error> {
    let Some(dictionary) = train_dictionary(kernels) else {
        return Frames::compress_kernels(kernels, None, usize::MAX);
    };
    let with_dictionary = Frames::compress_kernels(kernels, Some(&dictionary), usize::MAX)?;
    let without_dictionary = Frames::compress_kernels(kernels, None, with_dictionary.bytes.len())?;
    Ok(std::cmp::min_by_key(without_dictionary, with_dictionary, |frames| frames.bytes.len()))
}

impl Frames {
    /// Stops at the first frame that takes the result over `max_bytes`.
    fn compress_kernels(kernels: &[&[u8]], dictionary: Option<&[u8]>, max_bytes: usize) -> Result<Self, Error> {
        let mut bytes = Vec::new();
        let mut compressor = create_compressor(dictionary.unwrap_or_default())?;
        let dictionary =
            dictionary.map(|content| append_frame(&mut bytes, &mut create_compressor(&[])?, content)).transpose()?;
        let mut contents = Vec::new();
        for content in kernels {
            contents.push(append_frame(&mut bytes, &mut compressor, content)?);
            if bytes.len() > max_bytes {
                break;
            }
        }
        Ok(Self { bytes, dictionary, contents })
    }
}

pub(super) fn assemble_bundle(stored_index: &[u8], index_bytes: usize, frames: &[u8]) -> Vec<u8> {
    let fields = [VERSION, stored_index.len() as u32, index_bytes as u32].map(u32::to_le_bytes);
    let header = [MAGIC, fields.as_flattened()].concat();
    [&header, &compute_index_checksum(&header, stored_index).to_le_bytes()[..], stored_index, frames].concat()
}

/// Trains a zstd dictionary on `kernels`. Returns `None` if they are too few or too small.
fn train_dictionary(kernels: &[&[u8]]) -> Option<Vec<u8>> {
    let prefixes: Vec<_> = kernels.iter().map(|bytes| &bytes[..bytes.len().min(DICTIONARY_BYTES.end)]).collect();
    let total_bytes: usize = prefixes.iter().map(|prefix| prefix.len()).sum();
    let size = (total_bytes / DICTIONARY_SIZE_DIVISOR).min(DICTIONARY_BYTES.end);
    if size < DICTIONARY_BYTES.start {
        return None;
    }
    let samples: Vec<_> = prefixes.into_iter().step_by(total_bytes.div_ceil(MAX_TRAINING_BYTES)).collect();
    zstd::dict::from_samples(&samples, size).ok()
}

pub(super) fn create_compressor(dictionary: &[u8]) -> Result<Compressor<'static>, Error> {
    let mut compressor = Compressor::with_dictionary(COMPRESSION_LEVEL, dictionary).map_err(make_compression_error)?;
    compressor.include_dictid(false).map_err(make_compression_error)?;
    Ok(compressor)
}

fn append_frame(frames: &mut Vec<u8>, compressor: &mut Compressor, bytes: &[u8]) -> Result<Frame, Error> {
    let stored = compressor.compress(bytes).map_err(make_compression_error)?;
    frames.extend_from_slice(&stored);
    let checksum = crc32fast::hash(&stored).to_le_bytes();
    Ok(Frame { stored_bytes: stored.len() as u32, unpacked_bytes: bytes.len() as u32, checksum })
}

fn make_compression_error(_: io::Error) -> Error {
    Error::new(ErrorKind::Unsupported, None, "zstd cannot compress the kernels")
}
