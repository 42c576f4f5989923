//! The header of a file of any revision, including those that this reader cannot decode.

use std::fmt;

use pto_schema::{HISTORY, History};
use serde::{Deserialize, Serialize};

use super::file::verify_checksum;
use super::header::{ARCH_MASK, CHECKSUM_BYTES, DEBUG_INFO_FLAG, read_additions, read_section_lengths};
use super::{ENCODED_ARCHES, Feature};
use crate::bytecode::cursor::Cursor;
use crate::bytecode::{Format, require_v1};
use crate::summary::{Section, write_requirements, write_sections};
use crate::{Error, ErrorKind, limits, printable};

/// The header of a v1 file, whose layout is the same in every revision. `Display` gives what `ptobc inspect` prints for
/// a file of a later revision, and `Serialize` that of `--json`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct HeaderSummary {
    /// Always `v1`.
    pub format: String,
    /// The size of the file.
    pub bytes: usize,
    /// `code N` for a target that this reader lacks.
    pub target: Option<String>,
    pub revision: u32,
    /// `bit N` for a feature that this reader lacks.
    pub features: Vec<String>,
    /// What the file uses that revision 1 lacks, sorted by revision.
    pub additions: Vec<Addition>,
    pub debug_info: bool,
    pub sections: Vec<Section>,
}

/// An op, field, case, type, attribute, target or feature, with the revision that added it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Addition {
    pub revision: u32,
    pub name: String,
}

impl HeaderSummary {
    /// Verifies the checksum of `file`, and reads its header.
    pub fn read(file: &[u8]) -> Result<Self, Error> {
        require_v1(file, "reading the header")?;
        verify_checksum(file, HISTORY)?;
        let mut cursor = Cursor::new(file, None);
        Format::read_prefix(&mut cursor)?;
        let additions = read_additions(&mut cursor)?.into_iter().map(|(revision, name)| Addition { revision, name });
        let additions: Vec<_> = additions.collect();
        let flags = cursor.read_index(usize::MAX, "flags")?;
        let (module_bytes, debug_bytes) = read_section_lengths(&mut cursor, flags & DEBUG_INFO_FLAG != 0)?;
        let sections = [
            ("header", Some(cursor.get_offset())),
            ("module", Some(module_bytes)),
            ("debug", debug_bytes),
            ("checksum", Some(CHECKSUM_BYTES)),
        ];
        let sections =
            sections.into_iter().filter_map(|(name, bytes)| Some(Section { name: name.into(), bytes: bytes? }));
        let feature_bits = (DEBUG_INFO_FLAG.ilog2() + 1..usize::BITS).filter(|bit| flags >> bit & 1 != 0);
        Ok(Self {
            format: Format::V1.to_string(),
            bytes: file.len(),
            target: get_target_name(flags & ARCH_MASK),
            revision: additions.last().map_or(History::FIRST, |addition| addition.revision),
            features: feature_bits.map(get_feature_name).collect(),
            additions,
            debug_info: debug_bytes.is_some(),
            sections: sections.collect(),
        })
    }

    /// Whether this reader has the file's revision.
    pub fn is_supported(&self) -> bool {
        self.revision <= HISTORY.latest
    }

    /// Rejects a file that a reader of `max_revision` could not open.
    pub fn check_max_revision(&self, max_revision: u32) -> Result<(), Error> {
        if self.revision <= max_revision {
            return Ok(());
        }
        let later_additions = self.additions.iter().filter(|addition| addition.revision > max_revision);
        let names: Vec<_> = later_additions.take(limits::REPORTED_ERRORS).map(|addition| &*addition.name).collect();
        let message = format!(
            "the kernel needs revision {} of the schema, but the maximum is {max_revision}: it uses {}",
            self.revision,
            names.join(", ")
        );
        Err(Error::new(ErrorKind::Unsupported, None, message))
    }
}

fn get_target_name(code: usize) -> Option<String> {
    let arch = ENCODED_ARCHES.get(code.checked_sub(1)?);
    Some(arch.map_or_else(|| format!("code {code}"), |arch| arch.name().into()))
}

fn get_feature_name(bit: u32) -> String {
    let feature = Feature::ALL.into_iter().find(|feature| feature.get_flag() == 1 << bit);
    feature.map_or_else(|| format!("bit {bit}"), |feature| feature.name().into())
}

impl fmt::Display for HeaderSummary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_requirements(f, &self.format, self.target.as_slice(), self.revision, &self.features)?;
        for Addition { revision, name } in &self.additions {
            writeln!(f, "uses        {}, of revision {revision}", printable(name))?;
        }
        write_sections(f, self.bytes, &self.sections)
    }
}
