//! The tables that let a file encode each item once.
//!
//! An item is appended to its table where it is first encoded inline. The entries of a function body are dropped at its
//! end, so that a reader may skip the body. Items that several bodies use are therefore encoded first, in the prelude.

use super::{Reader, Writer, format_count};
use crate::Error;
use crate::bytecode::cursor::make_corruption_error_at;
use crate::bytecode::sink::Sink;
use crate::ir::{AttrId, OpPrototype, SignatureId, StrId, TypeId};

/// The initial capacity of each table.
pub const TYPICAL_ENTRY_COUNT: usize = 64;

/// The writer's side of a table: the index of each id.
#[derive(Default)]
pub struct IndexTable {
    index_by_id: Vec<u32>,
    ids: Vec<u32>,
    /// Ids that were looked up again after being dropped.
    missed_ids: Vec<usize>,
}

impl IndexTable {
    const UNDEFINED: u32 = u32::MAX;
    const DROPPED: u32 = u32::MAX - 1;

    /// Returns `None` if the item must be encoded inline. A dropped item is recorded as a miss and gets a dummy index,
    /// since the pass will be repeated.
    #[inline]
    pub fn lookup_index(&mut self, id: usize) -> Option<usize> {
        match self.index_by_id.get(id).copied().unwrap_or(Self::UNDEFINED) {
            Self::UNDEFINED => None,
            Self::DROPPED => {
                self.missed_ids.push(id);
                self.index_by_id[id] = 0;
                Some(0)
            }
            index => Some(index as usize),
        }
    }

    /// Returns `None` for a dropped item too, and records no miss.
    #[inline]
    pub fn get_live_index(&self, id: usize) -> Option<usize> {
        self.index_by_id.get(id).filter(|&&index| index < Self::DROPPED).map(|&index| index as usize)
    }

    pub fn define_entry(&mut self, id: usize) {
        if id >= self.index_by_id.len() {
            self.index_by_id.resize(id + TYPICAL_ENTRY_COUNT, Self::UNDEFINED);
            self.ids.reserve(TYPICAL_ENTRY_COUNT);
        }
        self.index_by_id[id] = self.ids.len() as u32;
        self.ids.push(id as u32);
    }

    pub fn get_last_id(&self) -> Option<usize> {
        self.ids.last().map(|&id| id as usize)
    }

    fn truncate(&mut self, len: usize) {
        for id in self.ids.drain(len..) {
            self.index_by_id[id as usize] = Self::DROPPED;
        }
    }
}

#[derive(Default)]
pub struct WriterTables {
    pub forms: IndexTable,
    pub types: IndexTable,
    pub attrs: IndexTable,
    pub strings: IndexTable,
    /// Never in the prelude by themselves, since they are short.
    pub patterns: IndexTable,
}

impl WriterTables {
    fn get_all_mut(&mut self) -> [&mut IndexTable; 5] {
        [&mut self.forms, &mut self.types, &mut self.attrs, &mut self.strings, &mut self.patterns]
    }

    fn has_misses(&mut self) -> bool {
        self.get_all_mut().iter().any(|table| !table.missed_ids.is_empty())
    }
}

/// The ids of the forms, types, attributes and strings that a section encodes first.
#[derive(Default)]
pub struct Prelude([Vec<usize>; 4]);

impl Writer<'_> {
    /// Encodes a section: its prelude, then what `write_content` writes. The misses of each pass are added to the
    /// prelude of the next, until a pass has none.
    pub fn write_section(&mut self, write_content: impl Fn(&mut Self) -> Result<(), Error>) -> Result<Vec<u8>, Error> {
        let mut prelude = Prelude::default();
        let mut has_used_dry_run = false;
        loop {
            self.out.clear();
            self.out.reserve(self.module.get_op_count() * super::TYPICAL_OP_BYTES);
            self.tables = WriterTables::default();
            self.is_dry_run = false;
            self.write_prelude(&prelude)?;
            write_content(self)?;
            if !self.tables.has_misses() {
                debug_assert!(!self.is_dry_run, "a dry run starts only after a miss");
                return Ok(std::mem::take(&mut self.out));
            }
            has_used_dry_run |= self.is_dry_run;
            if has_used_dry_run && self.scope.has_forward_references {
                // A forward reference encodes its type, which the dry run skipped, so its misses were incomplete.
                // `has_forward_references` stays set and prevents another dry run.
                prelude = Prelude::default();
                has_used_dry_run = false;
            } else {
                for (ids, table) in prelude.0.iter_mut().zip(self.tables.get_all_mut()) {
                    ids.append(&mut table.missed_ids);
                }
            }
        }
    }

    fn write_prelude(&mut self, Prelude(lists): &Prelude) -> Result<(), Error> {
        self.out.push(0);
        for (list, ids) in lists.iter().enumerate() {
            let start = self.out.len();
            let mut count = 0;
            for &id in ids {
                if self.tables.get_all_mut()[list].get_live_index(id).is_none() {
                    match list {
                        0 => self.write_shared_form(SignatureId::from_index(id))?,
                        1 => self.write_type(TypeId::from_index(id)),
                        2 => self.write_attr(AttrId::from_index(id)),
                        _ => self.write_string(StrId::from_index(id)),
                    }
                    count += 1;
                }
            }
            if count > 0 {
                self.out[0] |= 1 << list;
                self.insert_count(start, count);
            }
        }
        Ok(())
    }

    /// Writes a length, then what `write_content` writes, and drops the table entries that it added.
    pub fn write_skippable(&mut self, write_content: impl FnOnce(&mut Self) -> Result<(), Error>) -> Result<(), Error> {
        let start = self.out.len();
        let lengths = self.tables.get_all_mut().map(|table| table.ids.len());
        write_content(self)?;
        for (table, len) in self.tables.get_all_mut().into_iter().zip(lengths) {
            table.truncate(len);
        }
        self.insert_count(start, self.out.len() - start);
        self.is_dry_run = !self.scope.has_forward_references && self.tables.has_misses();
        Ok(())
    }

    fn insert_count(&mut self, offset: usize, count: usize) {
        let end = self.out.len();
        self.out.write_count(count);
        let len = self.out.len() - end;
        self.out[offset..].rotate_right(len);
    }
}

#[derive(Default)]
pub struct ReaderTables {
    pub forms: Vec<OpPrototype>,
    pub types: Vec<TypeId>,
    pub attrs: Vec<AttrId>,
    pub strings: Vec<StrId>,
    /// Each pattern as the first signature that had it.
    pub patterns: Vec<SignatureId>,
}

/// Returns `table[index]`. `offset` and `noun` are for the error message.
#[inline]
pub fn get_table_entry<T: Copy>(table: &[T], index: usize, offset: usize, noun: &str) -> Result<T, Error> {
    table.get(index).copied().ok_or_else(|| make_missing_entry_error(noun, index, table.len(), offset))
}

#[cold]
fn make_missing_entry_error(noun: &str, index: usize, len: usize, offset: usize) -> Error {
    make_corruption_error_at(offset, format!("{noun} index {index} is out of range: the table has {len} entries"))
}

impl Reader<'_> {
    /// Resets the tables, and reads the prelude of a section.
    pub fn read_prelude(&mut self) -> Result<(), Error> {
        self.tables = ReaderTables {
            forms: Vec::with_capacity(TYPICAL_ENTRY_COUNT),
            types: Vec::with_capacity(TYPICAL_ENTRY_COUNT),
            attrs: Vec::with_capacity(TYPICAL_ENTRY_COUNT),
            strings: Vec::with_capacity(TYPICAL_ENTRY_COUNT),
            patterns: Vec::with_capacity(TYPICAL_ENTRY_COUNT),
        };
        self.define_common_types();
        let lists = self.cursor.read_index(1 << 4, "the list mask of a prelude")?;
        self.cursor.annotate_bytes(|| if lists == 0 { "no prelude" } else { "prelude" });
        for (list, noun) in ["forms", "types", "attributes", "strings"].into_iter().enumerate() {
            if lists & 1 << list == 0 {
                continue;
            }
            let count = self.cursor.read_count("a count")?;
            self.cursor.annotate_bytes(|| format!("shared {noun}: {count}"));
            for _ in 0..count {
                match list {
                    0 => self.read_shared_form()?,
                    1 => {
                        let ty = self.read_type()?;
                        self.cursor.annotate_bytes(|| self.module.show(ty).to_string());
                    }
                    2 => {
                        let attr = self.read_attr()?;
                        self.cursor.annotate_bytes(|| self.module.show(attr).to_string());
                    }
                    _ => {
                        let text = self.read_string()?;
                        self.cursor.annotate_bytes(|| format!("{:?}", self.module.text(text)));
                    }
                }
            }
        }
        Ok(())
    }

    /// Reads what [`Writer::write_skippable`] wrote with `read_content`, or skips it unless `should_read` is set.
    pub fn read_skippable<T: Default>(
        &mut self,
        should_read: bool,
        read_content: impl FnOnce(&mut Self) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let length_offset = self.cursor.get_offset();
        let len = self.cursor.read_index(usize::MAX, "the length of a function body")?;
        let length_field = length_offset..self.cursor.get_offset();
        self.cursor.annotate_bytes(|| format!("body of {}", format_count(len, "byte")));
        if !should_read {
            return self.cursor.read_bytes(len, "a function body").map(|_| T::default());
        }
        let ReaderTables { forms, types, attrs, strings, patterns } = &self.tables;
        let lengths = [forms.len(), types.len(), attrs.len(), strings.len(), patterns.len()];
        let outer = match self.measured_bodies {
            Some(_) => None,
            None => Some(self.cursor.enter_section(len, "a function body")?),
        };
        let result = read_content(self)?;
        if let Some(outer) = outer {
            self.cursor.leave_section(outer)?;
        }
        if let Some(bodies) = &mut self.measured_bodies {
            bodies.push((length_field, self.cursor.get_offset()));
        }
        let ReaderTables { forms, types, attrs, strings, patterns } = &mut self.tables;
        forms.truncate(lengths[0]);
        types.truncate(lengths[1]);
        attrs.truncate(lengths[2]);
        strings.truncate(lengths[3]);
        patterns.truncate(lengths[4]);
        Ok(result)
    }
}
