//! The header and the trailer: the file's needs, the section lengths, and the checksum.

use std::collections::BTreeSet;

use pto_schema::{EnumKind, History, Item, Revision, Trait, TypeKind};

use super::ENCODED_ARCHES;
use crate::bytecode::cursor::{Cursor, make_corruption_error_at};
use crate::bytecode::sink::Sink;
use crate::ir::Arch;
use crate::{Error, ErrorKind};

/// The size of the checksum at the end of the file.
pub const CHECKSUM_BYTES: usize = 4;

/// The revision and the flags follow the magic and the version.
const NEEDS_OFFSET: usize = crate::source::MAGIC.len() + size_of::<u16>();

/// A hardware feature that not every chip has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Feature {
    /// Ops on block-scaled numbers.
    Mx,
    /// Floats of 8 bits or fewer, and PTO's packed types.
    LowPrecision,
    Simt,
}

impl Feature {
    /// In the order of their flags.
    pub(super) const ALL: [Self; 3] = [Self::Mx, Self::LowPrecision, Self::Simt];

    pub fn name(self) -> &'static str {
        match self {
            Self::Mx => "mx",
            Self::LowPrecision => "low-precision",
            Self::Simt => "simt",
        }
    }

    pub(super) fn get_flag(self) -> usize {
        DEBUG_INFO_FLAG << (1 + self as usize)
    }
}

/// The low bits of the flags are 0 for no target, or else 1 plus an index in [`ENCODED_ARCHES`]. The debug info bit
/// follows them, and then the feature bits.
pub(super) const ARCH_MASK: usize = 7;
pub(super) const DEBUG_INFO_FLAG: usize = 8;

/// What a module requires of a reader and of a chip.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Needs {
    /// The target that the module records.
    pub arch: Option<Arch>,
    pub features: BTreeSet<Feature>,
    /// The schema items that it uses and the first revision lacks: the revision that added each, and its name.
    pub additions: BTreeSet<(u32, String)>,
}

impl Needs {
    /// The oldest revision of the schema that can represent the module.
    pub fn revision(&self) -> u32 {
        self.additions.last().map_or(History::FIRST, |addition| addition.0)
    }

    /// Records that a file uses `item`. The writer and the reader both derive the header's needs with this.
    #[inline]
    pub(super) fn add_item(&mut self, item: Item, history: History) {
        if let Some(revision) = history.since(item) {
            self.additions.insert((revision, item.to_string()));
        }
        match item {
            Item::Op(kind) => {
                for (op_trait, feature) in [(Trait::Mx, Feature::Mx), (Trait::Simt, Feature::Simt)] {
                    if kind.def().has(op_trait) {
                        self.features.insert(feature);
                    }
                }
            }
            Item::Type(named) => {
                let def = named.def();
                if def.class == TypeKind::LowPrecision || def.float.is_some_and(|format| format.bits <= 8) {
                    self.features.insert(Feature::LowPrecision);
                }
            }
            _ => {}
        }
    }

    pub(super) fn add_case(&mut self, kind: EnumKind, value: u32, history: History) {
        if history.additions.is_empty() {
            return;
        }
        self.add_item(Item::Enum(kind), history);
        self.add_item(Item::Case(kind, value), history);
        if kind.def().flag_separator.is_some() {
            for bit in 0..u32::BITS {
                self.add_item(Item::Case(kind, value & 1 << bit), history);
            }
        }
    }

    /// Records the revisions that added the target and the features, once those are known.
    pub(super) fn add_header_items(&mut self, history: History) {
        if history.additions.is_empty() {
            return;
        }
        let features = self.features.iter().map(|feature| Item::Feature(feature.name()));
        for item in features.chain(self.arch.map(|arch| Item::Target(arch.name()))).collect::<Vec<_>>() {
            self.add_item(item, history);
        }
    }

    /// Drops the target and the features that `schema` lacks: a writer of that revision did not record them.
    pub(super) fn restrict_to_revision(&mut self, schema: Revision) {
        self.arch = self.arch.filter(|arch| schema.has(Item::Target(arch.name())));
        self.features.retain(|feature| schema.has(Item::Feature(feature.name())));
    }

    /// Compares the header's needs with `actual`, those of the decoded sections. If `is_partial`, some function bodies
    /// were skipped, so the header may list more.
    pub(super) fn check_against(&self, actual: &Self, is_partial: bool) -> Result<(), Error> {
        fn is_mismatch<T: Ord>(declared: &BTreeSet<T>, actual: &BTreeSet<T>, is_partial: bool) -> bool {
            if is_partial { !actual.is_subset(declared) } else { actual != declared }
        }
        let (field, names): (_, [Vec<&str>; 2]) = if self.arch != actual.arch {
            ("target", [self, actual].map(|needs| needs.arch.iter().map(|arch| arch.name()).collect()))
        } else if is_mismatch(&self.features, &actual.features, is_partial) {
            ("feature", [self, actual].map(|needs| needs.features.iter().map(|feature| feature.name()).collect()))
        } else if is_mismatch(&self.additions, &actual.additions, is_partial) {
            ("revision", [self, actual].map(|needs| needs.additions.iter().map(|addition| &*addition.1).collect()))
        } else {
            return Ok(());
        };
        let [declared, actual] = names.map(|names| if names.is_empty() { "none".into() } else { names.join(" and ") });
        Err(make_corruption_error_at(
            NEEDS_OFFSET,
            format!("{field} mismatch: header has {declared}, module has {actual}"),
        ))
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Header {
    pub needs: Needs,
    pub module_bytes: usize,
    pub debug_bytes: Option<usize>,
}

impl Header {
    /// Writes the fields that follow the version.
    pub(super) fn write_header(&self, out: &mut Vec<u8>) {
        let Needs { arch, features, additions } = &self.needs;
        out.write_unsigned(self.needs.revision().into());
        if !additions.is_empty() {
            out.write_count(additions.len());
        }
        for (revision, name) in additions {
            out.write_unsigned((*revision).into());
            out.write_counted_bytes(name.as_bytes());
        }
        let arch = ENCODED_ARCHES.iter().position(|&encoded| Some(encoded) == *arch).map_or(0, |index| index + 1);
        let debug_info = if self.debug_bytes.is_some() { DEBUG_INFO_FLAG } else { 0 };
        out.write_count(arch | debug_info | features.iter().map(|feature| feature.get_flag()).sum::<usize>());
        out.write_count(self.module_bytes);
        if let Some(debug_bytes) = self.debug_bytes {
            out.write_count(debug_bytes);
        }
    }

    /// Reads the fields that follow the version. `latest` is the latest revision that the reader supports.
    pub(super) fn read_header(cursor: &mut Cursor, latest: u32) -> Result<Self, Error> {
        let mut needs = Needs { additions: read_additions(cursor)?, ..Needs::default() };
        if needs.revision() > latest {
            return Err(make_revision_error(&needs, latest));
        }
        let flags_offset = cursor.get_offset();
        let flags = cursor.read_index(Feature::Simt.get_flag() << 1, "flags")?;
        let arch_code = flags & ARCH_MASK;
        if arch_code > ENCODED_ARCHES.len() {
            let message = format!("expected a target code of at most {}, found {arch_code}", ENCODED_ARCHES.len());
            return Err(make_corruption_error_at(flags_offset, message));
        }
        needs.arch = arch_code.checked_sub(1).map(|index| ENCODED_ARCHES[index]);
        let has_debug_info = flags & DEBUG_INFO_FLAG != 0;
        needs.features = Feature::ALL.into_iter().filter(|feature| flags & feature.get_flag() != 0).collect();
        cursor.annotate_bytes(|| {
            let target: String = needs.arch.map_or("no target".into(), |arch| format!("target {}", arch.name()));
            let mut labels = vec![target.as_str()];
            labels.extend(needs.features.iter().map(|feature| feature.name()));
            if has_debug_info {
                labels.push("debug info");
            }
            labels.join(", ")
        });
        let (module_bytes, debug_bytes) = read_section_lengths(cursor, has_debug_info)?;
        Ok(Self { needs, module_bytes, debug_bytes })
    }
}

pub(super) fn read_section_lengths(cursor: &mut Cursor, has_debug_info: bool) -> Result<(usize, Option<usize>), Error> {
    let mut read_section_length = |name: &str| -> Result<_, Error> {
        let len = cursor.read_index(crate::limits::INPUT_BYTES, "the length of a section")?;
        cursor.annotate_bytes(|| format!("{name} section: {len} bytes"));
        Ok(len)
    };
    let module_bytes = read_section_length("module")?;
    let debug_bytes = if has_debug_info { Some(read_section_length("debug")?) } else { None };
    Ok((module_bytes, debug_bytes))
}

/// Reads the revision, and the list of the schema items from later revisions than the first.
pub(super) fn read_additions(cursor: &mut Cursor) -> Result<BTreeSet<(u32, String)>, Error> {
    let offset = cursor.get_offset();
    let revision = cursor.read_index(u32::MAX as usize, "a revision")? as u32;
    cursor.annotate_bytes(|| format!("schema revision {revision}"));
    let mut additions = BTreeSet::new();
    let count = if revision > History::FIRST { cursor.read_count("a count of additions")? } else { 0 };
    for _ in 0..count {
        let since = cursor.read_index(u32::MAX as usize, "a revision")? as u32;
        let name = String::from_utf8_lossy(cursor.read_counted_bytes("the name of an addition")?).into_owned();
        cursor.annotate_bytes(|| format!("uses {name}, of revision {since}"));
        additions.insert((since, name));
    }
    let newest = additions.last().map_or(History::FIRST, |addition| addition.0);
    if newest != revision {
        return Err(make_corruption_error_at(
            offset,
            format!("revision mismatch: header has {revision}, its list of additions implies {newest}"),
        ));
    }
    Ok(additions)
}

fn make_revision_error(needs: &Needs, latest: u32) -> Error {
    let missing = needs.additions.iter().filter(|addition| addition.0 > latest).map(|addition| &*addition.1);
    let missing: Vec<_> = missing.take(crate::limits::REPORTED_ERRORS).collect();
    let message = format!(
        "the file needs revision {} of the schema, and this reader, at revision {latest}, lacks {}",
        needs.revision(),
        missing.join(", ")
    );
    Error::new(ErrorKind::Unsupported, None, message)
}

/// Returns the checksum stored at the end of `file`, and the one computed from its other bytes.
pub fn get_stored_and_computed_checksums(file: &[u8]) -> Option<(u32, u32)> {
    let (content, stored) = file.split_last_chunk::<CHECKSUM_BYTES>()?;
    Some((u32::from_le_bytes(*stored), crc32fast::hash(content)))
}

/// Recomputes the checksum in the last four bytes of `file`, so that a fuzzer's mutations reach the reader.
#[doc(hidden)]
pub fn update_checksum(file: &mut [u8]) {
    if let Some((content, checksum)) = file.split_last_chunk_mut::<CHECKSUM_BYTES>() {
        *checksum = crc32fast::hash(content).to_le_bytes();
    }
}
