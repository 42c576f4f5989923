//! A bundle's key-value metadata.
//!
//! It is stored as a skippable zstd frame before the index's frame, so readers that lack it still open the bundle.

use std::collections::BTreeMap;

use super::index::get_bincode_config;
use crate::{Error, ErrorKind, limits, printable};

/// The first of the magic numbers that zstd reserves for skippable frames.
const FRAME_MAGIC: [u8; 4] = 0x184D_2A50_u32.to_le_bytes();

/// Text that describes a bundle, such as a model's name and version. A key is not empty, and has no `=` or control
/// character.
pub type Metadata = BTreeMap<String, String>;

/// Returns the frame, or no bytes if `metadata` is empty.
pub(super) fn encode_frame(metadata: &Metadata) -> Result<Vec<u8>, Error> {
    if metadata.is_empty() {
        return Ok(Vec::new());
    }
    metadata.keys().try_for_each(|key| check_key(key))?;
    let payload = bincode::serde::encode_to_vec(metadata, get_bincode_config())
        .map_err(|error| Error::new(ErrorKind::Unsupported, None, format!("cannot write the metadata: {error}")))?;
    check_size(payload.len())?;
    Ok([&FRAME_MAGIC[..], &(payload.len() as u32).to_le_bytes(), &payload].concat())
}

/// Decodes the frame at the start of `stored_index`, if there is one.
pub(super) fn decode_frame(stored_index: &[u8]) -> Result<Metadata, Error> {
    let make_error = |reason: &str| Error::new(ErrorKind::Damaged, None, format!("the metadata is damaged: {reason}"));
    let Some(frame) = stored_index.strip_prefix(&FRAME_MAGIC) else { return Ok(Metadata::new()) };
    let payload = frame.split_first_chunk().and_then(|(size, rest)| rest.get(..u32::from_le_bytes(*size) as usize));
    let payload = payload.ok_or_else(|| make_error("its frame is truncated"))?;
    check_size(payload.len())?;
    let (entries, _): (Vec<(&str, &str)>, _) = bincode::serde::borrow_decode_from_slice(payload, get_bincode_config())
        .map_err(|error| make_error(&error.to_string()))?;
    let metadata = entries.into_iter().map(|(key, value)| (key.into(), value.into())).collect();
    if metadata == Metadata::new() || !stored_index.starts_with(&encode_frame(&metadata)?) {
        return Err(make_error("expected one or more entries with distinct keys in sorted order, and nothing else"));
    }
    Ok(metadata)
}

fn check_key(key: &str) -> Result<(), Error> {
    if !key.is_empty() && !key.contains('=') && printable(key) == key {
        return Ok(());
    }
    let message = format!("invalid metadata key `{key:.200}`: it is empty, or has `=` or a control character");
    Err(Error::new(ErrorKind::Invalid, None, message))
}

fn check_size(byte_count: usize) -> Result<(), Error> {
    if byte_count <= limits::METADATA_BYTES {
        return Ok(());
    }
    let message = format!("the metadata has {byte_count} bytes; the limit is {}", limits::METADATA_BYTES);
    Err(Error::new(ErrorKind::Limit, None, message))
}
