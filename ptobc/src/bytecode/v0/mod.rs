//! Upstream's format, version 0, which `docs/v0.md` describes. The schema defines each op's records.

mod constants;
mod debug;
mod read;
mod read_op;
#[cfg(feature = "fuzzing")]
mod repair;
mod tables;
mod write;
mod write_op;

use pto_schema::v0::Immediates;

pub(crate) use self::read::read_module;
pub(super) use self::read::read_sections;
#[cfg(feature = "fuzzing")]
pub(crate) use self::repair::repair_file;
pub(super) use self::write::write_module;
use crate::ir::Signature;

/// The magic, the version, the flags, and the length of the rest.
const HEADER_BYTES: usize = 14;

/// The opcode of the generic record, which encodes an op's name and counts explicitly.
const GENERIC_OPCODE: u16 = 0xFFFF;

/// The module section starts with a profile, which is always this one, and the width of `index`.
const PROFILE: u8 = 0;
const INDEX_BITS: u8 = 64;

/// A type or a dictionary is stored as text: the tag for that, and the flag that indicates that the text follows.
const TEXT_ENTRY_PREFIX: [u8; 2] = [0, 1];

/// The sections, in file order. The discriminant is the section id.
#[derive(Clone, Copy, PartialEq)]
enum Section {
    Strings = 1,
    Types = 2,
    Attributes = 3,
    Constants = 4,
    Module = 6,
    Debug = 7,
    Extra = 0x7F,
}

impl Section {
    const ALL: [Self; 7] =
        [Self::Strings, Self::Types, Self::Attributes, Self::Constants, Self::Module, Self::Debug, Self::Extra];

    /// Appends the section's id, its length, and what `write_content` writes.
    fn write_section(self, file: &mut Vec<u8>, write_content: impl FnOnce(&mut Vec<u8>)) {
        file.extend([self as u8, 0, 0, 0, 0]);
        let start = file.len();
        write_content(file);
        patch_length(file, start);
    }

    fn get_name(self) -> &'static str {
        match self {
            Self::Strings => "strings",
            Self::Types => "types",
            Self::Attributes => "attributes",
            Self::Constants => "constants",
            Self::Module => "module",
            Self::Debug => "debug",
            Self::Extra => "extra",
        }
    }
}

/// The immediates that encode an op's operand counts: two lengths, a mask, or none.
fn compute_operand_immediates(immediates: Immediates, signature: Signature) -> Vec<usize> {
    let get_group_len = |&group: &u16| signature.operand_range(group.into()).len();
    match immediates {
        Immediates::Lists(groups) => groups.iter().map(get_group_len).collect(),
        Immediates::Mask(groups) => vec![groups.iter().rfold(0, |mask, group| mask << 1 | get_group_len(group).min(1))],
        Immediates::Bytes(_) | Immediates::Constant(_) => Vec::new(),
    }
}

/// The number of operands that the immediate `values` imply.
fn count_implied_operands(immediates: Immediates, values: &[usize]) -> usize {
    match immediates {
        Immediates::Lists(_) => values.iter().sum(),
        Immediates::Mask(_) => values.iter().map(|mask| mask.count_ones() as usize).sum(),
        Immediates::Bytes(_) | Immediates::Constant(_) => 0,
    }
}

/// Writes the length of `file[start..]` to the four bytes before `start`.
fn patch_length(file: &mut [u8], start: usize) {
    let length = (file.len() - start) as u32;
    file[start - size_of::<u32>()..start].copy_from_slice(&length.to_le_bytes());
}
