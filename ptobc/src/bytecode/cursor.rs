//! Reads the integers and byte strings that all binary formats consist of.

use std::fmt::Display;
use std::ops::Range;
use std::slice::Iter;

use nom::bytes::complete::{take, take_while_m_n};
use nom::number::complete::{le_u16, le_u32, u8 as le_u8};
use nom::{IResult, Parser};

use crate::{Error, ErrorKind, limits};

/// A byte range of a file, with the reader's description of it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ByteAnnotation {
    pub bytes: Range<usize>,
    /// The region nesting depth at `bytes`.
    pub depth: usize,
    pub description: String,
}

/// Receives each annotation, in file order, while the file is read.
pub type AnnotationListener<'a> = &'a mut dyn FnMut(ByteAnnotation);

/// A read position in a file. Each `description` parameter names the expected item, with its article, for error
/// messages.
pub struct Cursor<'a> {
    file: &'a [u8],
    /// The unread bytes of the current section.
    remaining: &'a [u8],
    /// The end offset of the current section.
    section_end: usize,
    region_depth: usize,
    listener: Option<AnnotationListener<'a>>,
    /// The start offset of the next annotation.
    annotated_offset: usize,
}

/// The end offset of the enclosing section, which [`Cursor::leave_section`] restores.
#[must_use]
pub struct OuterSection {
    end: usize,
    /// The declared and the available length of the inner section, if it extends past `end`.
    overrun: Option<(usize, usize)>,
}

/// The maximum length of a 64-bit LEB128 number.
const MAX_LEB128_BYTES: usize = 10;

/// Parses a LEB128 number. Returns the concatenation of its 7-bit groups, and their total bit count.
fn parse_leb128(input: &[u8]) -> IResult<&[u8], (u128, usize), ()> {
    let leading = take_while_m_n(0, MAX_LEB128_BYTES - 1, |byte: u8| byte >= 0x80);
    let last = nom::combinator::verify(le_u8, |&byte| byte < 0x80);
    let combine_groups = |(leading, last): (&[u8], u8)| {
        let value = leading.iter().rfold(last.into(), |high: u128, &byte| high << 7 | u128::from(byte & 0x7f));
        (value, 7 * (leading.len() + 1))
    };
    (leading, last).map(combine_groups).parse(input)
}

/// Reads an unsigned LEB128 number from `remaining` if it has at most three bytes, as nearly all do.
#[inline(always)]
pub fn read_short_unsigned(remaining: &mut Iter<u8>) -> Option<usize> {
    let mut next_byte = || remaining.next().map(|&byte| usize::from(byte));
    // The top bit of each byte is a continuation bit, which is subtracted from the value.
    let one_byte = next_byte()?;
    if one_byte < 0x80 {
        return Some(one_byte);
    }
    let two_bytes = one_byte - 0x80 + (next_byte()? << 7);
    if two_bytes < 0x80 << 7 {
        return Some(two_bytes);
    }
    Some(two_bytes - (0x80 << 7) + (next_byte()? << 14)).filter(|&three_bytes| three_bytes < 0x80 << 14)
}

impl<'a> Cursor<'a> {
    pub fn new(file: &'a [u8], listener: Option<AnnotationListener<'a>>) -> Self {
        Self { file, remaining: file, section_end: file.len(), region_depth: 0, listener, annotated_offset: 0 }
    }

    pub fn get_file_len(&self) -> usize {
        self.file.len()
    }

    /// The offset of the next byte from the start of the file.
    #[inline]
    pub fn get_offset(&self) -> usize {
        self.section_end - self.remaining.len()
    }

    /// The number of unread bytes in the current section.
    #[inline]
    pub fn get_remaining_len(&self) -> usize {
        self.remaining.len()
    }

    /// The unread bytes of the section, for a fast path that emits no annotations. Empty if there is a listener.
    #[inline]
    pub fn get_fast_path_bytes(&self) -> &'a [u8] {
        if self.listener.is_some() { &[] } else { self.remaining }
    }

    /// Advances to `remaining`, which must be a suffix of [`get_fast_path_bytes`](Self::get_fast_path_bytes).
    #[inline]
    pub fn advance_to(&mut self, remaining: &'a [u8]) {
        debug_assert_eq!(remaining.as_ptr_range().end, self.remaining.as_ptr_range().end);
        self.remaining = remaining;
    }

    /// A corruption error at the current offset.
    #[cold]
    pub fn make_corruption_error(&self, message: impl Display) -> Error {
        make_corruption_error_at(self.get_offset(), message)
    }

    /// The error for an item of `len` bytes that extends past the end of the section.
    #[cold]
    fn make_truncation_error(&self, description: &str, len: usize) -> Error {
        let container = if self.section_end == self.file.len() { "file" } else { "section" };
        self.make_corruption_error(match self.remaining.len() {
            0 => format!("expected {description}, found the end of the {container}"),
            available => {
                format!("expected {description} of {len} bytes, found {available} before the end of the {container}")
            }
        })
    }

    #[cold]
    fn make_leb128_error(&self, description: &str) -> Error {
        if self.remaining.is_empty() {
            return self.make_truncation_error(description, 1);
        }
        let bytes = &self.remaining[..self.remaining.len().min(MAX_LEB128_BYTES)];
        self.make_corruption_error(format!(
            "expected {description}, found a LEB128 number that is truncated or exceeds 64 bits: {bytes:02x?}"
        ))
    }

    #[inline]
    fn run_parser<T>(&mut self, mut parser: impl Parser<&'a [u8], Output = T, Error = ()>) -> Option<T> {
        let (remaining, value) = parser.parse(self.remaining).ok()?;
        self.remaining = remaining;
        Some(value)
    }

    #[inline]
    pub fn read_byte(&mut self, description: &str) -> Result<u8, Error> {
        self.run_parser(le_u8).ok_or_else(|| self.make_truncation_error(description, size_of::<u8>()))
    }

    /// Little-endian.
    #[inline]
    pub fn read_u16(&mut self, description: &str) -> Result<u16, Error> {
        self.run_parser(le_u16).ok_or_else(|| self.make_truncation_error(description, size_of::<u16>()))
    }

    /// Little-endian.
    #[inline]
    pub fn read_u32(&mut self, description: &str) -> Result<u32, Error> {
        self.run_parser(le_u32).ok_or_else(|| self.make_truncation_error(description, size_of::<u32>()))
    }

    #[inline]
    pub fn read_bytes(&mut self, len: usize, description: &str) -> Result<&'a [u8], Error> {
        self.run_parser(take(len)).ok_or_else(|| self.make_truncation_error(description, len))
    }

    /// Unsigned LEB128.
    #[inline(always)]
    pub fn read_unsigned(&mut self, description: &str) -> Result<u64, Error> {
        let mut remaining = self.remaining.iter();
        let Some(value) = read_short_unsigned(&mut remaining) else { return self.read_long_unsigned(description) };
        self.remaining = remaining.as_slice();
        Ok(value as u64)
    }

    #[inline(never)]
    fn read_long_unsigned(&mut self, description: &str) -> Result<u64, Error> {
        self.run_parser(parse_leb128.map_opt(|(value, _)| value.try_into().ok()))
            .ok_or_else(|| self.make_leb128_error(description))
    }

    /// Signed LEB128.
    pub fn read_signed(&mut self, description: &str) -> Result<i64, Error> {
        let sign_extend =
            |(value, bits): (u128, usize)| ((value as i128) << (128 - bits) >> (128 - bits)).try_into().ok();
        self.run_parser(parse_leb128.map_opt(sign_extend)).ok_or_else(|| self.make_leb128_error(description))
    }

    /// Unsigned LEB128 that must fit in 32 bits.
    pub fn read_unsigned_32(&mut self, description: &str) -> Result<u32, Error> {
        let offset = self.get_offset();
        let value = self.read_unsigned(description)?;
        value.try_into().map_err(|_| {
            make_corruption_error_at(offset, format!("expected {description} of at most 32 bits, found {value}"))
        })
    }

    /// Reads an unsigned number below `limit`, such as an index into a table of that length.
    #[inline(always)]
    pub fn read_index(&mut self, limit: usize, description: &str) -> Result<usize, Error> {
        let offset = self.get_offset();
        match self.read_unsigned(description)? {
            index if index < limit as u64 => Ok(index as usize),
            index => Err(make_range_error(offset, description, index, limit)),
        }
    }

    /// Reads an index, and returns that entry of `table`.
    #[inline]
    pub fn read_table_entry<T: Copy>(&mut self, table: &[T], description: &str) -> Result<T, Error> {
        Ok(table[self.read_index(table.len(), description)?])
    }

    /// Reads an item count. Each item takes at least one byte, so the remaining length of the section bounds it.
    #[inline]
    pub fn read_count(&mut self, description: &str) -> Result<usize, Error> {
        let offset = self.get_offset();
        match self.read_unsigned(description)? {
            count if count <= self.get_remaining_len() as u64 => Ok(count as usize),
            count => Err(make_range_error(offset, description, count, self.get_remaining_len() + 1)),
        }
    }

    /// Reads a length-prefixed byte string.
    pub fn read_counted_bytes(&mut self, description: &str) -> Result<&'a [u8], Error> {
        let len = self.read_count(description)?;
        self.read_bytes(len, description)
    }

    /// Restricts reading to the next `len` bytes. If fewer remain and there is a listener, those are still read and
    /// annotated, and [`leave_section`](Self::leave_section) reports the error.
    pub fn enter_section(&mut self, len: usize, description: &str) -> Result<OuterSection, Error> {
        let start = self.get_offset();
        let available = self.get_remaining_len();
        let outer = OuterSection { end: self.section_end, overrun: (len > available).then_some((len, available)) };
        if outer.overrun.is_none() || self.listener.is_none() {
            self.remaining = self.read_bytes(len, description)?;
            self.section_end = start + len;
        }
        Ok(outer)
    }

    /// Returns to the enclosing section. Fails unless the current section was read to its end.
    pub fn leave_section(&mut self, outer: OuterSection) -> Result<(), Error> {
        if let Some((declared, available)) = outer.overrun {
            return Err(self.make_corruption_error(format!(
                "section length mismatch: {declared} bytes are declared, {available} are available"
            )));
        }
        self.expect_section_end()?;
        self.remaining = &self.file[self.section_end..outer.end];
        self.section_end = outer.end;
        Ok(())
    }

    /// Fails if the current section has unread bytes.
    pub fn expect_section_end(&self) -> Result<(), Error> {
        match self.get_remaining_len() {
            0 => Ok(()),
            byte_count => {
                Err(self
                    .make_corruption_error(format!("expected the end of the section, found {byte_count} more bytes")))
            }
        }
    }

    /// Increments the region nesting depth, and checks it against the limit.
    #[inline]
    pub fn enter_region(&mut self) -> Result<(), Error> {
        self.region_depth += 1;
        limits::check_region_depth(self.region_depth).map_err(|error| error.or_at(self.get_offset()))
    }

    #[inline]
    pub fn leave_region(&mut self) {
        self.region_depth -= 1;
    }

    /// Sends the listener an annotation for the bytes read since the previous one. Without a listener, `describe` is
    /// not called.
    #[inline(always)]
    pub fn annotate_bytes<M: Into<String>>(&mut self, describe: impl FnOnce() -> M) {
        if self.listener.is_some() {
            self.emit_annotation(describe);
        }
    }

    #[cold]
    fn emit_annotation<M: Into<String>>(&mut self, describe: impl FnOnce() -> M) {
        let bytes = self.annotated_offset..self.get_offset();
        self.annotated_offset = bytes.end;
        if let Some(listener) = &mut self.listener {
            listener(ByteAnnotation { bytes, depth: self.region_depth, description: describe().into() });
        }
    }
}

#[cold]
pub fn make_corruption_error_at(offset: usize, message: impl Display) -> Error {
    Error::new(ErrorKind::Damaged, offset, message.to_string())
}

/// The error for a file of `actual_len` bytes whose header specifies `expected_len`.
#[cold]
pub fn make_file_length_error(expected_len: usize, actual_len: usize) -> Error {
    let cause = if actual_len < expected_len { "truncated" } else { "extended" };
    let message =
        format!("the file is {cause} or modified: header specifies {expected_len} bytes, file has {actual_len}");
    make_corruption_error_at(expected_len.min(actual_len), message)
}

/// Formats a type or an attribute for an error message, truncated to 200 characters.
#[cold]
pub fn format_excerpt(value: impl Display) -> String {
    let text = value.to_string();
    format!("{text:.200}")
}

#[cold]
fn make_range_error(offset: usize, description: &str, actual: u64, limit: usize) -> Error {
    make_corruption_error_at(offset, format!("expected {description} below {limit}, found {actual}"))
}
