//! The opcode byte, which starts an op.

use std::cmp::Ordering;
use std::slice::Iter;

use crate::Error;
use crate::bytecode::cursor::{Cursor, read_short_unsigned};
use crate::bytecode::sink::Sink;

/// Each kind has a range of opcode bytes, and the offset in that range encodes a number. A number too large for the
/// range takes its last byte, and the excess follows as LEB128.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OpcodeKind {
    /// A form from the table.
    Form,
    /// A pattern from the table, with other types.
    Pattern,
    /// A constant of one of the common types.
    Constant,
    /// A new pattern of the op with this id, with every field absent or at its default.
    Unmasked,
    /// The same, with a mask of the fields that are not.
    Masked,
}

impl OpcodeKind {
    /// The first and last byte.
    const fn get_byte_range(self) -> (u8, u8) {
        match self {
            Self::Form => (0x00, 0x57),
            Self::Pattern => (0x58, 0x77),
            Self::Constant => (0x78, 0x7f),
            Self::Unmasked => (0x80, 0xbf),
            Self::Masked => (0xc0, 0xff),
        }
    }

    #[inline]
    pub fn write_opcode(self, out: &mut Vec<u8>, number: usize) {
        let (first, last) = self.get_byte_range();
        match number.checked_sub((last - first).into()) {
            None => out.push(first + number as u8),
            Some(excess) => {
                out.push(last);
                out.write_count(excess);
            }
        }
    }

    /// Reads the opcode byte of a form in the table from `remaining`, and returns the form's index.
    #[inline(always)]
    pub fn read_form_index(remaining: &mut Iter<u8>) -> Option<usize> {
        let byte = *remaining.next()?;
        let last = Self::Form.get_byte_range().1;
        match byte.cmp(&last) {
            Ordering::Less => Some(byte.into()),
            Ordering::Equal => Some(usize::from(last) + read_short_unsigned(remaining)?),
            Ordering::Greater => None,
        }
    }

    #[inline(always)]
    pub fn read_opcode(cursor: &mut Cursor) -> Result<(Self, usize), Error> {
        let byte = cursor.read_byte("an op")?;
        let mut kinds = [Self::Form, Self::Pattern, Self::Constant, Self::Unmasked].into_iter();
        let kind = kinds.find(|kind| byte <= kind.get_byte_range().1).unwrap_or(Self::Masked);
        let (first, last) = kind.get_byte_range();
        let excess = if byte == last {
            cursor.read_index(u32::MAX as usize >> 1, "the extension of an opcode byte")?
        } else {
            0
        };
        Ok((kind, usize::from(byte - first) + excess))
    }
}
