//! Recomputes the sizes and checksums of a mutated bundle, so that the mutation reaches the readers.

use zstd::bulk::Decompressor;
use zstd::zstd_safe::find_frame_compressed_size;

use super::HEADER_BYTES;
use super::index::{Frame, Index};
use super::write::{assemble_bundle, create_compressor};

/// A frame that decompresses to more keeps its content and its declared uncompressed size.
const MAX_UNPACKED_BYTES: usize = 1 << 22;

/// `repair_kernel` repairs the content of each frame that still decompresses. A file whose index is not a zstd frame is
/// unchanged.
pub(crate) fn repair_file(file: Vec<u8>, repair_kernel: fn(&[u8]) -> Vec<u8>) -> Vec<u8> {
    rebuild_bundle(&file, repair_kernel).unwrap_or(file)
}

fn rebuild_bundle(file: &[u8], repair_kernel: fn(&[u8]) -> Vec<u8>) -> Option<Vec<u8>> {
    let body = file.get(HEADER_BYTES..)?;
    let first_frame = body.get(..find_frame_compressed_size(body).ok()?)?;
    // The metadata is a skippable frame before the index, so it decompresses to nothing.
    let metadata_frame = if decompress_frame(first_frame, &[])?.is_empty() { first_frame } else { &[] };
    let index_frame_bytes = find_frame_compressed_size(&body[metadata_frame.len()..]).ok()?;
    let (stored_index, mut remaining) = body.split_at_checked(metadata_frame.len() + index_frame_bytes)?;
    let index_bytes = decompress_frame(stored_index, &[])?;
    let Ok(mut index) = Index::from_bytes(&index_bytes) else {
        return Some(assemble_bundle(stored_index, index_bytes.len(), remaining));
    };
    let mut frames = Vec::new();
    let mut dictionary = Vec::new();
    if let Some(frame) = &mut index.dictionary {
        dictionary = repair_frame(frame, &mut remaining, &mut frames, &[], <[u8]>::to_vec)?;
    }
    for frame in &mut index.contents {
        repair_frame(frame, &mut remaining, &mut frames, &dictionary, repair_kernel)?;
    }
    let index_bytes = index.to_bytes().ok()?;
    let stored_index = [metadata_frame, &compress_frame(&index_bytes, &[])?].concat();
    Some(assemble_bundle(&stored_index, index_bytes.len(), &frames))
}

/// Moves the first frame of `remaining` to `frames`, and updates its index entry `frame`. Returns its content, which is
/// empty if it does not decompress.
fn repair_frame(
    frame: &mut Frame,
    remaining: &mut &[u8],
    frames: &mut Vec<u8>,
    dictionary: &[u8],
    repair_content: fn(&[u8]) -> Vec<u8>,
) -> Option<Vec<u8>> {
    let stored_bytes = find_frame_compressed_size(remaining).unwrap_or(frame.stored_bytes as usize);
    let mut stored = remaining.split_off(..stored_bytes.min(remaining.len()))?.to_vec();
    let mut content = Vec::new();
    if let Some(unpacked) = decompress_frame(&stored, dictionary) {
        content = repair_content(&unpacked);
        if content != unpacked {
            stored = compress_frame(&content, dictionary)?;
        }
        frame.unpacked_bytes = content.len() as u32;
    }
    frame.stored_bytes = stored.len() as u32;
    frame.checksum = crc32fast::hash(&stored).to_le_bytes();
    frames.extend(stored);
    Some(content)
}

fn decompress_frame(stored: &[u8], dictionary: &[u8]) -> Option<Vec<u8>> {
    Decompressor::with_dictionary(dictionary).ok()?.decompress(stored, MAX_UNPACKED_BYTES).ok()
}

fn compress_frame(content: &[u8], dictionary: &[u8]) -> Option<Vec<u8>> {
    create_compressor(dictionary).ok()?.compress(content).ok()
}
