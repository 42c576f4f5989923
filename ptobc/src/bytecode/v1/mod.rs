//! Format v1, which `docs/format.md` specifies. Each submodule has both the writer and the reader of one component.

mod attrs;
mod debug;
mod file;
mod forms;
mod header;
mod header_summary;
mod numbers;

mod op_cache;
mod opcodes;
mod patterns;
mod regions;
#[cfg(feature = "fuzzing")]
mod repair;
mod strings;
mod tables;
#[cfg(test)]
mod tests;
mod types;
mod upgrade;
mod values;

pub(crate) use file::{DecodeOptions, TYPICAL_OP_BYTES, read_module};
pub(super) use file::{read_header, read_sections, write_module};
use header::Header;
pub use header::{Feature, Needs, update_checksum};
pub use header_summary::{Addition, HeaderSummary};
use pto_schema::{Item, Revision};
#[cfg(feature = "fuzzing")]
pub(crate) use repair::repair_file;

use super::cursor::{Cursor, make_corruption_error_at};
use super::sink::Sink;
use crate::ir::{Arch, Module, OpId, SignatureBuf};
use crate::release::ReleaseInference;
use crate::{Error, limits};

/// The targets in the order of their codes, both in the header flags and in the common dictionary entries. The length
/// is part of the format, so a new [`Arch`] does not compile until it has an encoding.
const ENCODED_ARCHES: [Arch; 4] = Arch::ALL;

struct Writer<'m> {
    module: &'m Module,
    schema: Revision<'m>,
    out: Vec<u8>,
    needs: Needs,
    tables: tables::WriterTables,
    pattern_ids: forms::PatternIds,
    scope: values::WriterScope,
    /// Set once the current pass is certain to be repeated. Only its effect on the tables matters then, so operands are
    /// omitted.
    is_dry_run: bool,
}

impl Writer<'_> {
    /// Records that the module uses `item`. If the current revision lacks it, the file is encoded again.
    fn require_schema_item(&mut self, item: Item) {
        self.needs.add_item(item, self.schema.history);
    }

    /// Writes a count, then the items.
    fn write_list<T: Copy>(&mut self, items: &[T], mut write_item: impl FnMut(&mut Self, T)) {
        self.out.write_count(items.len());
        for &item in items {
            write_item(self, item);
        }
    }
}

struct Reader<'a> {
    cursor: Cursor<'a>,
    file: &'a [u8],
    module: Module,
    schema: Revision<'a>,
    /// The needs of the sections decoded so far, to compare with the header's.
    needs: Needs,
    /// The name of the function to read, if the others are skipped.
    function_filter: Option<&'a [u8]>,
    tables: tables::ReaderTables,
    op_cache: op_cache::DecodedOpCache,
    scope: values::ReaderScope,
    /// The decoded ops of each unfinished block, innermost last.
    open_ops: Vec<OpId>,
    /// Reused for each new form, to avoid allocations.
    scratch_signature: Option<Box<SignatureBuf>>,
    /// The nesting depth of the inline type or attribute being read.
    value_depth: u32,
    /// If set, the declared lengths of function bodies are ignored, and this receives the byte range of each length field
    /// with the offset at which the body ends.
    measured_bodies: Option<Vec<(std::ops::Range<usize>, usize)>>,
}

impl Reader<'_> {
    fn record_use(&mut self, item: Item) {
        self.needs.add_item(item, self.schema.history);
    }

    /// Reads the components of a type or attribute that starts at `offset`, one nesting level deeper.
    fn read_nested<T>(
        &mut self,
        offset: usize,
        read_components: impl FnOnce(&mut Self) -> Result<T, Error>,
    ) -> Result<T, Error> {
        limits::check_value_depth(self.value_depth + 1).map_err(|error| error.or_at(offset))?;
        self.value_depth += 1;
        let result = read_components(self).map_err(|error| error.or_at(offset));
        self.value_depth -= 1;
        result
    }

    fn read_list<T>(&mut self, mut read_item: impl FnMut(&mut Self) -> Result<T, Error>) -> Result<Box<[T]>, Error> {
        (0..self.cursor.read_count("a count")?).map(|_| read_item(self)).collect()
    }

    /// Reads the id of a schema definition.
    fn read_schema_id<T>(&mut self, from_id: impl Fn(u64) -> Option<T>, description: &str) -> Result<T, Error> {
        let offset = self.cursor.get_offset();
        let id = self.cursor.read_unsigned(description)?;
        from_id(id)
            .ok_or_else(|| make_corruption_error_at(offset, format!("expected the id of {description}, found {id}")))
    }

    /// Reads a type or attribute of another dialect, which is stored as text. Parsing validates the text, and yields a
    /// structured value if the schema has since gained a definition for it.
    fn read_and_parse_text<T>(
        &mut self,
        parse: fn(&mut Module, &[u8], &mut ReleaseInference) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let offset = self.cursor.get_offset();
        let text = self.cursor.read_counted_bytes("the length of a text")?;
        parse(&mut self.module, text, &mut ReleaseInference::default())
            .map_err(|error| make_corruption_error_at(offset, format!("in an embedded text: {error}")))
    }
}

/// Formats `count` with `noun` in the singular or plural.
fn format_count(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
