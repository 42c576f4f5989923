//! The parser's cache. The key is source text, and the value is the result of parsing that text.
//!
//! | text | value |
//! |---|---|
//! | a type, or an attribute that starts with `#` | its id |
//! | an op name, with its quotes in the generic form | its `OpKind` |
//! | an op that fills the rest of a line | its signature and operand order |
//!
//! The key of a line omits the name after each `%`, and ends with the class of the next token. Most ops of a large
//! module differ from an earlier op only in their operand names, and so are not parsed again. The shorter keys speed up
//! the lines that miss, and small kernels, whose lines are mostly distinct but repeat a few long types.
//!
//! The cache may [outlive an input](super::thread_cache).

use pto_schema::OpKind;
use smallvec::SmallVec;
use wide::u8x16;

use super::names::PackedName;
use super::thread_cache::{ExportedEntry, Exports};
use super::{Parser, tokens};
use crate::interner::ListInterner;
use crate::ir::{AttrId, Module, OpId, OpPrototype, TypeId};
use crate::release::ReleaseInference;
use crate::span::Span;
use crate::text::operation_state::OperationState;

/// Nothing is cached for a shorter input, such as a single type from a bytecode table.
const MIN_CACHE_INPUT_BYTES: usize = 1 << 8;
/// Lines are not cached for a shorter input, because too few of them repeat.
pub const MIN_LINE_CACHE_INPUT_BYTES: usize = 1 << 13;
/// The cache is cleared at either limit, which bounds its memory for an input without repetition.
const MAX_ENTRIES: usize = 14 << 10;
const MAX_OPERANDS: usize = 4 * MAX_ENTRIES;
const MAX_LINE_BYTES: usize = 1 << 11;
const LOCATION_PREFIX: &[u8] = b" loc(";

#[derive(Default)]
pub struct ParseCache {
    is_enabled: bool,
    keys: ListInterner<u8>,
    /// Parallel to `keys`.
    entries: Vec<CacheSlot>,
    /// The number of the current input.
    generation: u64,
    /// `None` unless the cache outlives the input.
    pub exports: Option<Box<Exports>>,
    /// The pool that `CachedLine::operands` indexes.
    operands: Vec<CachedOperand>,
    /// The key of the line that was scanned last.
    line_key: Vec<u8>,
    /// The value names that were removed from `line_key`, in source order.
    line_names: Vec<NameOccurrence>,
}

struct CacheSlot {
    entry: CacheEntry,
    /// The input whose module the ids in `entry` belong to.
    generation: u64,
    exported: Option<ExportedEntry>,
}

/// A lookup that finds a different variant than it expects is a miss.
pub enum CacheEntry {
    Type(TypeId),
    Attr(AttrId),
    OpName(OpKind),
    Line(CachedLine),
}

pub struct CachedLine {
    pub prototype: OpPrototype,
    operands: Span,
    has_explicit_default: bool,
    /// What the line implies about the release. Only a line that other inputs may use needs it.
    evidence: Option<Box<ReleaseInference>>,
}

#[derive(Clone, Copy)]
struct CachedOperand {
    /// An index into `line_names`.
    name_index: u32,
    /// The `1` of `%pair#1`.
    result_number: u32,
}

struct NameOccurrence {
    name: PackedName,
    /// The offset of the `%`.
    offset: u32,
}

#[derive(Clone, Copy)]
pub struct ScannedLine<'s> {
    /// The input from the first token after the line.
    rest: &'s [u8],
    /// The module's value count before the line is parsed.
    initial_value_count: usize,
}

/// Classifies the token that follows a line. The class alone determines whether an op continues past its line, because
/// no keyword, enum case or type is an identifier with a `.`. Returns `None` for a token that has no class.
#[inline]
fn classify_token(input: &[u8]) -> Option<u8> {
    let is_dotted = |identifier: &[u8]| identifier.iter().find(|byte| !byte.is_ascii_lowercase()) == Some(&b'.');
    match input {
        [sigil @ (b'%' | b'}' | b'^'), ..] => Some(*sigil),
        [b'l', b'o', b'c', b'(', ..] => Some(b'l'),
        [b'"', identifier @ ..] => is_dotted(identifier).then_some(b'"'),
        [b'a'..=b'z', identifier @ ..] => is_dotted(identifier).then_some(b'.'),
        _ => None,
    }
}

impl ParseCache {
    pub fn new(input_len: usize) -> Self {
        Self { is_enabled: input_len >= MIN_CACHE_INPUT_BYTES, ..Self::default() }
    }

    /// Starts another input, and makes the cache outlive it.
    pub fn start_input(&mut self) {
        self.is_enabled = true;
        self.generation += 1;
        self.exports.get_or_insert_default().start_input();
    }

    /// Keeps the later entries of this input from being used for other inputs.
    pub fn stop_exporting(&mut self) {
        if let Some(exports) = &mut self.exports {
            exports.is_exporting = false;
        }
    }

    pub fn get_key_bytes(&self) -> usize {
        self.keys.get_element_count()
    }

    /// `module` is that of the current input.
    #[inline]
    pub fn find_entry(&mut self, key: &[u8], module: &mut Module) -> Option<&CacheEntry> {
        let index = self.keys.find_index(key)?;
        self.load_entry(index, module)?;
        Some(&self.entries[index].entry)
    }

    /// Makes the entry at `index` valid in `module`, if that is possible.
    #[inline(always)]
    fn load_entry(&mut self, index: usize, module: &mut Module) -> Option<()> {
        if self.entries[index].generation == self.generation { Some(()) } else { self.import_entry(index, module) }
    }

    #[inline(never)]
    fn import_entry(&mut self, index: usize, module: &mut Module) -> Option<()> {
        let slot = &mut self.entries[index];
        self.exports.as_mut()?.import_entry(slot.exported?, &mut slot.entry, module)?;
        slot.generation = self.generation;
        Some(())
    }

    pub fn insert_entry(&mut self, key: &[u8], entry: CacheEntry, module: &Module) {
        if self.is_enabled {
            self.clear_if_full();
            let index = self.keys.intern_list(key);
            self.set_entry(index, entry, module);
        }
    }

    fn set_entry(&mut self, index: usize, entry: CacheEntry, module: &Module) {
        let exported = self.exports.as_mut().and_then(|exports| exports.export_entry(&entry, module));
        let slot = CacheSlot { entry, generation: self.generation, exported };
        match self.entries.get_mut(index) {
            Some(previous) => *previous = slot,
            None => self.entries.push(slot),
        }
        debug_assert_eq!(self.entries.len(), self.keys.len());
    }

    fn clear_if_full(&mut self) {
        if self.entries.len() == MAX_ENTRIES || self.operands.len() > MAX_OPERANDS {
            self.keys = ListInterner::default();
            self.entries.clear();
            self.operands.clear();
        }
    }

    /// Fills `line_key` and `line_names` from the line's text at `start`, and returns the line's end offset.
    #[inline(always)]
    fn scan_key(&mut self, input: &[u8], start: usize, may_have_location: bool) -> Option<usize> {
        let delimiters = [b'\n', b'%', if may_have_location { b'(' } else { b'%' }].map(u8x16::splat);
        let Self { line_key: key, line_names: names, .. } = self;
        let mut offset = start;
        key.clear();
        names.clear();
        while offset - start < MAX_LINE_BYTES {
            // Delimiters are so dense that a fused SIMD search and copy is faster than `memchr` and `memcpy` calls.
            let chunk: &[u8; 16] = input.get(offset..)?.first_chunk()?;
            let [newlines, sigils, parentheses] = delimiters.map(|delimiter| u8x16::new(*chunk).cmp_eq(delimiter));
            let match_mask = (newlines | sigils | parentheses).move_mask();
            key.extend_from_slice(chunk);
            if match_mask == 0 {
                offset += chunk.len();
                continue;
            }
            let match_index = match_mask.trailing_zeros() as usize % chunk.len();
            key.truncate(key.len() - chunk.len() + match_index + 1);
            offset += match_index + 1;
            match chunk[match_index] {
                b'%' => {
                    let (_, text) = tokens::lex_suffix_id(&input[offset..]).ok()?;
                    names
                        .push(NameOccurrence { name: PackedName::new(input, offset, text), offset: offset as u32 - 1 });
                    offset += text.len();
                }
                b'\n' => return Some(offset - 1),
                _ if input[start..offset].ends_with(LOCATION_PREFIX) => return Some(offset - LOCATION_PREFIX.len()),
                _ => {}
            }
        }
        None
    }
}

impl<'s> Parser<'s> {
    /// Computes the key of the rest of the line, up to any trailing location. Returns `None` if that text cannot be a
    /// complete op without regions.
    #[inline]
    pub(super) fn scan_line(&mut self) -> Option<ScannedLine<'s>> {
        if self.input.len() < MIN_LINE_CACHE_INPUT_BYTES && self.cache.exports.is_none() {
            return None;
        }
        let end = self.cache.scan_key(self.input, self.get_offset(), self.locations.has_trailing)?;
        if self.input[..end].trim_ascii_end().ends_with(b"{") {
            return None;
        }
        let rest = tokens::skip_trivia(&self.input[end..]);
        self.cache.line_key.push(classify_token(rest)?);
        Some(ScannedLine { rest, initial_value_count: self.module.get_value_count() })
    }

    /// Adds the op for `line` if it is cached, and its operands are defined and have the cached types. Otherwise
    /// consumes no input.
    #[inline]
    pub(super) fn build_cached_op(&mut self, line: ScannedLine<'s>) -> Option<OpId> {
        let offset = self.get_offset();
        let index = self.cache.keys.find_index(&self.cache.line_key)?;
        self.cache.load_entry(index, self.module)?;
        let cache = &self.cache;
        let CacheEntry::Line(cached) = &cache.entries[index].entry else { return None };
        let mut operands = cache.operands[cached.operands.to_range()].iter();
        let next_operand = || {
            let operand = operands.next()?;
            self.scopes.lookup_value(cache.line_names[operand.name_index as usize].name, operand.result_number)
        };
        let (op, _) = self.module.try_add_op(&cached.prototype, offset, next_operand)?;
        if cached.has_explicit_default && self.keep_names {
            self.module.mark_explicit_default(op);
        }
        if let Some(evidence) = &cached.evidence {
            self.inference.merge_at(evidence, offset);
        }
        self.rest = line.rest;
        Some(op)
    }

    /// Caches `op`, which was just parsed from `line`, if the text of the line alone determines it.
    pub(super) fn cache_line(
        &mut self,
        line: ScannedLine<'s>,
        state: &OperationState,
        op: OpId,
        evidence: Option<Box<ReleaseInference>>,
    ) {
        let op = self.module.op(op);
        let names = &self.cache.line_names;
        let ends_at_line_end =
            self.rest.len() == line.rest.len() && self.furthest_offset <= self.input.len() - self.rest.len();
        let is_context_free = state.regions.is_empty() && state.successors.is_empty() && !state.reads_constants;
        let has_no_placeholders = self.module.get_value_count() == line.initial_value_count + op.results().len();
        if !(ends_at_line_end && is_context_free && has_no_placeholders && names.len() == state.uses.len()) {
            return;
        }
        let mut operands = SmallVec::<[_; 16]>::new();
        for operand in &state.uses {
            let Some(name_index) = names.iter().position(|name| name.offset == operand.offset) else { return };
            let first_value = self.scopes.lookup_value(names[name_index].name, 0);
            let Some(result_number) = first_value.and_then(|first| operand.value.0.checked_sub(first.0)) else {
                return;
            };
            operands.push(CachedOperand { name_index: name_index as u32, result_number });
        }
        let prototype = OpPrototype::from_signature(self.module, op.get_signature_id());
        let has_explicit_default = state.has_explicit_default(self.module);
        let cache = &mut self.cache;
        cache.clear_if_full();
        let operands = Span::append_to_pool(&mut cache.operands, operands.iter().copied());
        let index = cache.keys.intern_list(&cache.line_key);
        let entry = CacheEntry::Line(CachedLine { prototype, operands, has_explicit_default, evidence });
        cache.set_entry(index, entry, self.module);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn insertion_replaces_an_entry_of_another_variant() {
        let module = &mut Module::new(None);
        let mut cache = ParseCache::new(MIN_CACHE_INPUT_BYTES);
        cache.insert_entry(b"key", CacheEntry::OpName(pto_schema::ops::SCF_YIELD), module);
        cache.insert_entry(b"key", CacheEntry::Type(TypeId::I32), module);
        assert!(matches!(cache.find_entry(b"key", module), Some(CacheEntry::Type(TypeId::I32))));
    }

    #[test]
    fn full_cache_is_cleared_before_an_insertion() {
        let module = &mut Module::new(None);
        let mut cache = ParseCache::new(MIN_CACHE_INPUT_BYTES);
        for index in 0..MAX_ENTRIES {
            cache.insert_entry(&index.to_le_bytes(), CacheEntry::Type(TypeId::I32), module);
        }
        let first_key = 0usize.to_le_bytes();
        assert!(cache.find_entry(&first_key, module).is_some());
        cache.insert_entry(b"i64", CacheEntry::Type(TypeId::I64), module);
        assert!(cache.find_entry(&first_key, module).is_none());
        assert!(matches!(cache.find_entry(b"i64", module), Some(CacheEntry::Type(TypeId::I64))));
    }
}
