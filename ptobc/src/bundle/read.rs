//! Opens a bundle, and reads single kernels from it.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::io::{self, Read, Seek, SeekFrom};
use std::sync::{Mutex, OnceLock, PoisonError};

use zstd::dict::DecoderDictionary;
use zstd::stream::read::Decoder;

use super::index::{Frame, Index, check_entry_size};
use super::{HEADER_BYTES, KernelName, MAGIC, Metadata, VERSION, compute_index_checksum, metadata};
use crate::bytecode::cursor::{Cursor, make_corruption_error_at};
use crate::signature::PublicKey;
use crate::{Error, ErrorKind, limits};

/// An open bundle. It keeps the index in memory and reads frames on demand; threads may share it.
pub struct Bundle<R> {
    file: Mutex<R>,
    file_bytes: usize,
    metadata: Metadata,
    /// Sorted by name, each with its index in `contents`.
    kernels: Vec<(KernelName, usize)>,
    contents: Vec<FrameLocation>,
    dictionary: Option<FrameLocation>,
    loaded_dictionary: OnceLock<Result<DecoderDictionary<'static>, Error>>,
}

/// The index entry of a kernel.
#[derive(Clone, Copy, Debug)]
pub struct Listing<'a> {
    pub name: &'a KernelName,
    /// The size of its bytecode.
    pub bytes: usize,
    /// The compressed size of its bytecode.
    pub stored_bytes: usize,
    /// The content index, counted from 0. Identical kernels share it.
    pub content: usize,
}

#[derive(Clone, Copy)]
struct FrameLocation {
    offset: usize,
    frame: Frame,
}

impl<Bytes: AsRef<[u8]>> Bundle<io::Cursor<Bytes>> {
    /// Opens `file` only if `signature`, the content of its `.minisig` file, matches it and `public_key`.
    ///
    /// Nothing is parsed before that check. The file is in memory, so that it cannot change afterwards.
    pub fn open_signed(file: Bytes, signature: &[u8], public_key: &PublicKey) -> Result<Self, Error> {
        public_key.verify_signature(file.as_ref(), signature)?;
        Self::open(io::Cursor::new(file))
    }
}

impl<R: Read + Seek> Bundle<R> {
    /// Reads and checks the header and the index.
    pub fn open(mut file: R) -> Result<Self, Error> {
        let (index, metadata) = read_index(&mut file)?;
        let mut end = file.stream_position().map_err(make_read_error)? as usize;
        let index = Index::from_bytes(&index).map_err(|error| error.or_at(HEADER_BYTES))?;
        let mut locate_frame = |frame: Frame| {
            let offset = end;
            end = end.saturating_add(frame.stored_bytes as usize);
            FrameLocation { offset, frame }
        };
        let dictionary = index.dictionary.map(&mut locate_frame);
        let contents = index.contents.into_iter().map(locate_frame).collect();
        let len = file.seek(SeekFrom::End(0)).map_err(make_read_error)? as usize;
        if len != end {
            return Err(make_corruption_error_at(
                len.min(end),
                format!("length mismatch: index specifies {end} bytes, bundle has {len}"),
            ));
        }
        let kernels = index.kernels.iter().map(|&(name, index)| Ok((KernelName::new(name)?, index as usize)));
        let kernels = kernels.collect::<Result<_, Error>>().map_err(|error| error.or_at(HEADER_BYTES))?;
        let file = Mutex::new(file);
        Ok(Self { file, file_bytes: len, metadata, kernels, contents, dictionary, loaded_dictionary: OnceLock::new() })
    }

    pub fn get_metadata(&self) -> &Metadata {
        &self.metadata
    }

    /// The size of the bundle in bytes.
    pub fn get_file_size(&self) -> usize {
        self.file_bytes
    }

    /// The bytecode of every kernel, as [`pack_with_metadata`](super::pack_with_metadata) takes it.
    pub fn read_all_kernels(&self) -> Result<BTreeMap<KernelName, Vec<u8>>, Error> {
        self.kernels.iter().map(|(name, _)| Ok((name.clone(), self.read(name.as_str())?))).collect()
    }

    /// The kernels, sorted by name.
    pub fn kernels(&self) -> impl ExactSizeIterator<Item = Listing<'_>> {
        self.kernels.iter().map(|&(ref name, content)| {
            let Frame { unpacked_bytes, stored_bytes, .. } = self.contents[content].frame;
            Listing { name, bytes: unpacked_bytes as usize, stored_bytes: stored_bytes as usize, content }
        })
    }

    /// The bytecode of one kernel. Only its own bytes and the dictionary are read.
    pub fn read(&self, name: &str) -> Result<Vec<u8>, Error> {
        let position = self
            .kernels
            .binary_search_by(|kernel| kernel.0.as_str().cmp(name))
            .map_err(|_| self.make_missing_kernel_error(name))?;
        let (_, content_index) = self.kernels[position];
        let dictionary = match self.dictionary {
            Some(location) => Some(
                self.loaded_dictionary.get_or_init(|| self.load_dictionary(location)).as_ref().map_err(Error::clone)?,
            ),
            None => None,
        };
        self.read_frame(self.contents[content_index], dictionary, format_args!("kernel `{name}`"))
    }

    fn load_dictionary(&self, dictionary: FrameLocation) -> Result<DecoderDictionary<'static>, Error> {
        DecoderDictionary::try_copy(&self.read_frame(dictionary, None, "the dictionary")?)
            .map_err(|_| make_corruption_error_at(dictionary.offset, "the dictionary is damaged: zstd cannot load it"))
    }

    fn read_frame(
        &self,
        location: FrameLocation,
        dictionary: Option<&DecoderDictionary>,
        description: impl Display,
    ) -> Result<Vec<u8>, Error> {
        let FrameLocation { offset, frame } = location;
        let stored = {
            let mut file = self.file.lock().unwrap_or_else(PoisonError::into_inner);
            file.seek(SeekFrom::Start(offset as u64)).map_err(make_read_error)?;
            read_up_to(&mut *file, frame.stored_bytes as usize).map_err(make_read_error)?
        };
        check_checksum(u32::from_le_bytes(frame.checksum), crc32fast::hash(&stored), offset, &description)?;
        decompress_frame(&stored, frame.unpacked_bytes as usize, dictionary, description)
            .map_err(|error| error.or_at(offset))
    }

    fn make_missing_kernel_error(&self, requested_name: &str) -> Error {
        let names = self.kernels.iter().map(|kernel| kernel.0.as_str());
        let closest = names
            .map(|name| (strsim::sorensen_dice(name, requested_name), name))
            .max_by(|left, right| left.0.total_cmp(&right.0));
        Error::new(ErrorKind::Invalid, None, format!("the bundle has no kernel named `{requested_name}`"))
            .with_note(closest.filter(|closest| closest.0 > 0.5).map(|(_, name)| format!("did you mean `{name}`?")))
    }
}

fn check_checksum(stored: u32, computed: u32, offset: usize, description: impl Display) -> Result<(), Error> {
    if stored == computed {
        return Ok(());
    }
    let message =
        format!("{description} is damaged: checksum mismatch: stored {stored:#010x}, computed {computed:#010x}");
    Err(make_corruption_error_at(offset, message))
}

/// Reads the header and returns the decompressed index and the metadata. Leaves `file` positioned at the first frame.
pub(super) fn read_index(file: &mut (impl Read + Seek)) -> Result<(Vec<u8>, Metadata), Error> {
    file.rewind().map_err(make_read_error)?;
    let header = read_up_to(&mut *file, HEADER_BYTES).map_err(make_read_error)?;
    let mut cursor = Cursor::new(&header, None);
    let magic = cursor.read_bytes(MAGIC.len().min(header.len()), "the magic")?;
    if magic != MAGIC {
        let message =
            format!("not a bundle: expected the magic `{}`, found `{}`", MAGIC.escape_ascii(), magic.escape_ascii());
        return Err(Error::new(ErrorKind::Invalid, None, message));
    }
    let version = cursor.read_u32("the bundle's version")?;
    if version != VERSION {
        let message = format!("unsupported bundle version: file has {version}, this reader supports {VERSION}");
        return Err(Error::new(ErrorKind::Unsupported, MAGIC.len(), message));
    }
    let stored_bytes = cursor.read_u32("the stored size of the index")?;
    let unpacked_bytes = cursor.read_u32("the uncompressed size of the index")?;
    let checksum = cursor.read_u32("the checksum of the index")?;
    let stored = read_up_to(file, (stored_bytes as usize).min(limits::BUNDLE_PART_BYTES)).map_err(make_read_error)?;
    if stored.len() != stored_bytes as usize {
        let message = format!(
            "the index is truncated or damaged: header specifies {stored_bytes} bytes, {} were read",
            stored.len()
        );
        return Err(make_corruption_error_at(HEADER_BYTES, message));
    }
    check_checksum(checksum, compute_index_checksum(&header, &stored), HEADER_BYTES, "the index")?;
    let metadata = metadata::decode_frame(&stored).map_err(|error| error.or_at(HEADER_BYTES))?;
    // zstd skips the frame of the metadata.
    let index = decompress_frame(&stored, unpacked_bytes as usize, None, "the index");
    Ok((index.map_err(|error| error.or_at(HEADER_BYTES))?, metadata))
}

/// Allocates in proportion to the actual output, and stops once that exceeds `expected_bytes`.
fn decompress_frame(
    stored: &[u8],
    expected_bytes: usize,
    dictionary: Option<&DecoderDictionary>,
    description: impl Display,
) -> Result<Vec<u8>, Error> {
    check_entry_size(&description, expected_bytes)?;
    let decoder = match dictionary {
        Some(dictionary) => Decoder::with_prepared_dictionary(stored, dictionary),
        None => Decoder::with_buffer(stored),
    };
    let unpacked = decoder.and_then(|mut decoder| {
        decoder.window_log_max(limits::BUNDLE_PART_BYTES.ilog2())?;
        read_up_to(decoder, expected_bytes + 1)
    });
    let reason = match unpacked {
        Ok(unpacked) if unpacked.len() == expected_bytes => return Ok(unpacked),
        Ok(unpacked) if unpacked.len() > expected_bytes => {
            format!("expected {expected_bytes} bytes after decompression, found more")
        }
        Ok(unpacked) => format!("expected {expected_bytes} bytes after decompression, found {}", unpacked.len()),
        Err(_) => format!("it is not a zstd frame with a window of at most {} bytes", limits::BUNDLE_PART_BYTES),
    };
    Err(Error::new(ErrorKind::Damaged, None, format!("{description} is damaged: {reason}")))
}

fn read_up_to(reader: impl Read, max_bytes: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(max_bytes.min(1 << 16));
    reader.take(max_bytes as u64).read_to_end(&mut bytes)?;
    Ok(bytes)
}

fn make_read_error(error: io::Error) -> Error {
    Error::new(ErrorKind::Damaged, None, format!("cannot read the bundle: {error}"))
}
