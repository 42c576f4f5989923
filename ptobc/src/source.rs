//! An input buffer, and source positions in it.

use std::io::{self, Read};
use std::ops::Deref;
use std::sync::OnceLock;

use memmap2::MmapMut;

use crate::limits;

/// Every bytecode file starts with these bytes.
pub(crate) const MAGIC: &[u8] = b"PTOBC\0";

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

const HUGE_PAGE_BYTES: usize = 1 << 21;

/// Text or bytecode, with the name that identifies it in errors and locations.
pub struct Source {
    name: String,
    bytes: Box<dyn Deref<Target = [u8]> + Send + Sync>,
    line_starts: OnceLock<Vec<usize>>,
}

/// A position in text. Lines and columns count from 1; a column counts bytes, as in MLIR.
pub struct SourcePosition<'a> {
    pub line: usize,
    pub column: usize,
    /// The line's bytes before the position; `line_suffix` is the remainder.
    pub line_prefix: &'a [u8],
    pub line_suffix: &'a [u8],
}

impl Source {
    pub fn new(name: impl Into<String>, bytes: impl Into<Vec<u8>>) -> Self {
        Self { name: name.into(), bytes: Box::new(bytes.into()), line_starts: OnceLock::new() }
    }

    /// A source with no content, to [render](crate::Error::render) errors when the input is unavailable.
    #[doc(hidden)]
    pub fn new_placeholder(name: &str) -> Self {
        Self::new(name, MAGIC)
    }

    /// Reads `input` to its end. `length` is its size in bytes, or 0 if unknown.
    pub fn from_reader(name: impl Into<String>, input: impl Read, length: u64) -> io::Result<Self> {
        limits::check_input_size(length).map_err(io::Error::other)?;
        // One byte over the limit is enough for the reader to reject the input.
        let mut input = input.take(limits::INPUT_BYTES as u64 + 1);
        let length = length as usize;
        if length < HUGE_PAGE_BYTES {
            let mut bytes = Vec::with_capacity(length + 1);
            input.read_to_end(&mut bytes)?;
            return Ok(Self::new(name, bytes));
        }
        // With normal pages, the page faults take longer than the read. The advice is only a hint.
        let mut bytes = MmapMut::map_anon(length)?;
        #[cfg(target_os = "linux")]
        let _ = bytes.advise(memmap2::Advice::HugePage);
        input.read_exact(&mut bytes)?;
        if input.read(&mut [0])? > 0 {
            return Err(io::Error::other("the file grew while it was read"));
        }
        Ok(Self { name: name.into(), bytes: Box::new(bytes), line_starts: OnceLock::new() })
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub fn is_bytecode(&self) -> bool {
        self.bytes.starts_with(MAGIC)
    }

    /// The offset of the text, after any byte-order mark.
    pub(crate) fn get_text_start(&self) -> usize {
        if self.bytes.starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK.len() } else { 0 }
    }

    /// The line and column of `offset`, or `None` for bytecode.
    #[doc(hidden)]
    pub fn get_position(&self, offset: usize) -> Option<SourcePosition<'_>> {
        if self.is_bytecode() {
            return None;
        }
        let starts = self.line_starts.get_or_init(|| {
            let is_line_end = |&offset: &usize| !self.bytes[offset..].starts_with(b"\r\n");
            let ends = memchr::memchr2_iter(b'\n', b'\r', &self.bytes).filter(is_line_end);
            [self.get_text_start()].into_iter().chain(ends.map(|end| end + 1)).collect()
        });
        let offset = offset.clamp(starts[0], self.bytes.len());
        let line = starts.partition_point(|&start| start <= offset);
        let start = starts[line - 1];
        let end = starts.get(line).copied().unwrap_or(self.bytes.len());
        Some(SourcePosition {
            line,
            column: offset - start + 1,
            line_prefix: &self.bytes[start..offset],
            line_suffix: &self.bytes[offset..end],
        })
    }
}
