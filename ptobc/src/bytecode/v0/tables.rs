//! The tables of strings, types and dictionaries. A type or a dictionary is a string, in MLIR's syntax.

use std::borrow::Cow;
use std::fmt::Write;

use super::{Section, TEXT_ENTRY_PREFIX};
use crate::bytecode::cursor::{Cursor, make_corruption_error_at};
use crate::bytecode::sink::Sink;
use crate::interner::{Interner, ListInterner};
use crate::ir::{Entry, Module, TypeId};
use crate::release::ReleaseInference;
use crate::span::Span;
use crate::text::parse::{parse_entries, parse_type};
use crate::{Error, ErrorKind, limits};

const TYPICAL_TYPE_BYTES: usize = 128;

/// Assigns table indices in order of first use.
pub struct TableWriter {
    strings: ListInterner<u8>,
    types: Interner<StringIndex>,
    dictionaries: Interner<StringIndex>,
    /// By `TypeId`; 0 until the type is used.
    type_indices: Vec<u32>,
    /// The total length of all interned strings, repeats included. It bounds the text that the reader's ops take from
    /// the tables.
    pub referenced_bytes: usize,
}

/// An index in the string table.
#[derive(PartialEq, Eq, Hash)]
struct StringIndex(u32);

impl TableWriter {
    pub fn new(module: &Module) -> Self {
        let mut strings = ListInterner::default();
        let type_indices = vec![0; module.get_type_count()];
        strings.intern_list(b"func.func");
        strings.intern_list(b"func.return");
        Self {
            strings,
            types: Interner::default(),
            dictionaries: Interner::default(),
            type_indices,
            referenced_bytes: 0,
        }
    }

    pub fn intern_string(&mut self, text: &[u8]) -> usize {
        self.referenced_bytes = self.referenced_bytes.saturating_add(text.len());
        // Above the limit the file is rejected, so the table need not grow further.
        if self.get_string_bytes() > limits::INPUT_BYTES { 0 } else { self.strings.intern_list(text) }
    }

    pub fn get_string_bytes(&self) -> usize {
        self.strings.get_element_count()
    }

    pub fn intern_type(&mut self, module: &Module, ty: TypeId) -> usize {
        if self.type_indices[ty.index()] == 0 {
            let mut text = String::with_capacity(TYPICAL_TYPE_BYTES);
            let _ = write!(text, "{}", module.show(ty));
            let text = self.intern_string(text.as_bytes());
            self.type_indices[ty.index()] = self.types.intern_entry(StringIndex(text as u32)) as u32 + 1;
        }
        self.type_indices[ty.index()] as usize
    }

    /// Returns the table index of the dictionary `text`. The empty string is the empty dictionary, index 0.
    pub fn intern_dictionary(&mut self, text: &str) -> usize {
        if text.is_empty() {
            return 0;
        }
        let text = self.intern_string(text.as_bytes());
        self.dictionaries.intern_entry(StringIndex(text as u32)) + 1
    }

    /// Appends the string, type and dictionary sections.
    pub fn write_sections(self, file: &mut Vec<u8>) {
        Section::Strings.write_section(file, |out| {
            out.write_count(self.strings.len());
            for index in 0..self.strings.len() {
                out.write_counted_bytes(&self.strings[index]);
            }
        });
        for (section, texts) in [(Section::Types, self.types), (Section::Attributes, self.dictionaries)] {
            section.write_section(file, |out| {
                out.write_count(texts.len());
                for text in texts.iter() {
                    out.extend(TEXT_ENTRY_PREFIX);
                    out.write_unsigned(text.0.into());
                }
            });
        }
    }
}

/// A string is parsed on first use, since the module's target determines the layout of a parsed type.
pub struct TableReader<'a> {
    file: &'a [u8],
    strings: Vec<StringEntry>,
    /// The string index of each entry. Entry 0 is not stored.
    types: Vec<u32>,
    dictionaries: Vec<u32>,
    /// The entries of all dictionaries parsed so far.
    entries: Vec<Entry>,
}

struct StringEntry {
    file_span: Span,
    /// `UNSET` until the string is parsed as a type.
    as_type: TypeId,
    /// A range of `entries`; empty until the string is parsed as a dictionary.
    as_dictionary: Span,
}

/// The string index of an entry of the type table.
#[derive(Clone, Copy)]
pub struct TypeText(u32);

/// The string index of an entry of the dictionary table; `None` for the empty dictionary.
#[derive(Clone, Copy)]
pub struct DictionaryText(pub Option<usize>);

impl<'a> TableReader<'a> {
    pub fn new(file: &'a [u8]) -> Self {
        Self { file, strings: Vec::new(), types: Vec::new(), dictionaries: Vec::new(), entries: Vec::new() }
    }

    pub fn read_strings(&mut self, cursor: &mut Cursor<'a>) -> Result<(), Error> {
        for index in 0..read_count(cursor, "strings")? {
            let text = cursor.read_counted_bytes("the length of a string")?;
            cursor.annotate_bytes(|| format!("string {index}: {}", String::from_utf8_lossy(text)));
            let file_span = Span::from_range(cursor.get_offset() - text.len()..cursor.get_offset());
            self.strings.push(StringEntry { file_span, as_type: TypeId::UNSET, as_dictionary: Span::default() });
        }
        Ok(())
    }

    pub fn read_types(&mut self, cursor: &mut Cursor) -> Result<(), Error> {
        self.types = self.read_texts(cursor, "type", "types")?;
        Ok(())
    }

    pub fn read_dictionaries(&mut self, cursor: &mut Cursor) -> Result<(), Error> {
        self.dictionaries = self.read_texts(cursor, "dictionary", "dictionaries")?;
        Ok(())
    }

    fn read_texts(&self, cursor: &mut Cursor, noun: &str, plural: &str) -> Result<Vec<u32>, Error> {
        let count = read_count(cursor, plural)?;
        let read_entry = |index| {
            let offset = cursor.get_offset();
            let prefix = cursor.read_bytes(TEXT_ENTRY_PREFIX.len(), "a tag and flags")?;
            if prefix != TEXT_ENTRY_PREFIX {
                let feature =
                    format!("a structured {noun} (tag and flags {prefix:?} instead of {TEXT_ENTRY_PREFIX:?})");
                return Err(make_unsupported_feature_error(offset, &feature));
            }
            let text = self.read_string(cursor)?;
            cursor.annotate_bytes(|| format!("{noun} {index}: string {text}"));
            Ok(text as u32)
        };
        (1..=count).map(read_entry).collect()
    }

    pub fn read_string(&self, cursor: &mut Cursor) -> Result<usize, Error> {
        cursor.read_index(self.strings.len(), "a string index")
    }

    #[inline]
    pub fn read_type(&self, cursor: &mut Cursor) -> Result<TypeText, Error> {
        let offset = cursor.get_offset();
        match cursor.read_index(self.types.len() + 1, "a type index")? {
            0 => Err(make_corruption_error_at(offset, "expected a type index of at least 1, found 0")),
            index => Ok(TypeText(self.types[index - 1])),
        }
    }

    #[inline]
    pub fn read_dictionary(&self, cursor: &mut Cursor) -> Result<DictionaryText, Error> {
        let index = cursor.read_index(self.dictionaries.len() + 1, "a dictionary index")?;
        Ok(DictionaryText(index.checked_sub(1).map(|index| self.dictionaries[index] as usize)))
    }

    pub fn get_string(&self, index: usize) -> &'a [u8] {
        &self.file[self.strings[index].file_span.to_range()]
    }

    /// The string at `index`, truncated for an annotation.
    pub fn format_excerpt(&self, index: usize) -> Cow<'a, str> {
        const MAX_EXCERPT_BYTES: usize = 200;
        match self.get_string(index).split_at_checked(MAX_EXCERPT_BYTES) {
            Some((start, [_, ..])) => String::from_utf8_lossy(start) + "...",
            _ => String::from_utf8_lossy(self.get_string(index)),
        }
    }

    pub fn format_type_excerpt(&self, ty: TypeText) -> Cow<'a, str> {
        self.format_excerpt(ty.0 as usize)
    }

    #[inline]
    pub fn resolve_type(
        &mut self,
        ty: TypeText,
        module: &mut Module,
        inference: &mut ReleaseInference,
    ) -> Result<TypeId, Error> {
        let index = ty.0 as usize;
        if self.strings[index].as_type == TypeId::UNSET {
            self.strings[index].as_type =
                self.parse_string(index, "type", |text| parse_type(module, text, inference))?;
        }
        Ok(self.strings[index].as_type)
    }

    pub fn resolve_dictionary(
        &mut self,
        text: DictionaryText,
        module: &mut Module,
        inference: &mut ReleaseInference,
    ) -> Result<&[Entry], Error> {
        let Some(index) = text.0 else { return Ok(&[]) };
        if self.strings[index].as_dictionary.is_empty() {
            let parsed = self.parse_string(index, "dictionary", |text| parse_entries(module, text, inference))?;
            self.strings[index].as_dictionary = Span::append_to_pool(&mut self.entries, parsed);
        }
        Ok(&self.entries[self.strings[index].as_dictionary.to_range()])
    }

    /// Discards the parsed entries of a dictionary, whose ids belong to a discarded module.
    pub fn invalidate_dictionary(&mut self, text: DictionaryText) {
        if let Some(index) = text.0 {
            self.strings[index].as_dictionary = Span::default();
        }
    }

    #[cold]
    fn parse_string<T>(
        &self,
        index: usize,
        noun: &str,
        parse: impl FnOnce(&[u8]) -> Result<T, Error>,
    ) -> Result<T, Error> {
        parse(self.get_string(index)).map_err(|error| {
            let kind = if error.kind() == ErrorKind::Syntax { ErrorKind::Damaged } else { error.kind() };
            let offset = self.strings[index].file_span.start as usize + error.diagnostics()[0].offset.unwrap_or(0);
            Error::new(kind, offset, format!("in a {noun}: {error}"))
        })
    }
}

/// Reads and annotates the length of a table or list.
pub fn read_count(cursor: &mut Cursor, plural: &str) -> Result<usize, Error> {
    let count = cursor.read_count("a count")?;
    cursor.annotate_bytes(|| format!("{plural}: {count}"));
    Ok(count)
}

/// Rejects a feature that upstream's specification has and its releases lack.
pub fn make_unsupported_feature_error(offset: usize, feature: &str) -> Error {
    Error::new(ErrorKind::Unsupported, offset, format!("found {feature}, which no release of PTOAS writes"))
}
