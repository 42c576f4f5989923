//! Symbol tables for value and block names, with forward references.

use std::num::NonZeroU32;

use foldhash::HashMap;

use super::names::{NameTable, PackedName};
use super::{ParseResult, Parser, format_excerpt, tokens};
use crate::ErrorKind;
use crate::ir::{BlockId, Module, TypeId, ValueId};
use crate::text::operation_state::OperandUse;

#[derive(Default)]
pub struct Scopes<'s> {
    input: &'s [u8],
    /// The names of the innermost isolated region, in which outer names are not visible.
    names: ValueNames<'s>,
    /// Reused to avoid allocations.
    reusable_names: ValueNames<'s>,
    /// Indexed by region number: whether the region is still being parsed.
    is_open: Vec<bool>,
    stack: Vec<Scope<'s>>,
    resolved_placeholders: HashMap<ValueId, ValueId>,
}

#[derive(Default)]
struct ValueNames<'s> {
    /// The latest definition of each name. It is not removed when its region closes; `is_open` marks it out of scope.
    definitions: NameTable<Definition>,
    /// The placeholder for each undefined `%name#number`, with the offset of its first use.
    forward_references: HashMap<(&'s [u8], u32), (ValueId, usize)>,
}

/// Clearing a table takes time proportional to its capacity, so a larger table is not reused.
const MAX_REUSED_NAMES: usize = 1 << 11;

const TYPICAL_LINE_BYTES: usize = 128;
const MAX_RESERVED_NAMES: usize = 224;

#[derive(Clone, Copy)]
struct Definition {
    first: ValueId,
    count: u32,
    region: u32,
}

#[derive(Clone, Copy)]
struct Label {
    block: BlockId,
    /// The offset of the first reference; `None` once the block is defined.
    forward_reference_offset: Option<NonZeroU32>,
}

struct Scope<'s> {
    region: u32,
    labels: NameTable<Label>,
    /// For an isolated region, the names of the enclosing scope.
    outer_names: Option<ValueNames<'s>>,
}

impl<'s> Scopes<'s> {
    pub fn new(input: &'s [u8]) -> Self {
        Self { input, ..Self::default() }
    }

    pub fn get_depth(&self) -> usize {
        self.stack.len()
    }

    /// Whether the innermost region, which must be isolated, has no value or block name yet.
    pub fn has_no_names(&self) -> bool {
        let label_count = self.stack.last().map_or(0, |scope| scope.labels.iter_values().len());
        label_count + self.names.definitions.iter_values().len() + self.names.forward_references.len() == 0
    }

    pub fn open_scope(&mut self, is_isolated: bool) {
        let region = self.is_open.len() as u32;
        self.is_open.push(true);
        let outer_names = if is_isolated {
            Some(std::mem::replace(&mut self.names, std::mem::take(&mut self.reusable_names)))
        } else {
            None
        };
        self.stack.push(Scope { region, labels: NameTable::default(), outer_names });
    }

    #[inline]
    fn is_visible(&self, definition: &Definition) -> bool {
        self.is_open[definition.region as usize]
    }

    /// `%name#number`, if it is in scope.
    #[inline(always)]
    pub fn lookup_value(&self, name: PackedName, number: u32) -> Option<ValueId> {
        let definition = self.lookup_definition(name)?;
        if number < definition.count { Some(ValueId(definition.first.0 + number)) } else { None }
    }

    #[inline(always)]
    fn lookup_definition(&self, name: PackedName) -> Option<&Definition> {
        self.names.definitions.get(self.input, name).filter(|definition| self.is_visible(definition))
    }

    /// `offset` is the position of the `%` or `^` before `text`.
    #[inline(always)]
    pub fn pack_name(&self, offset: usize, text: &[u8]) -> PackedName {
        PackedName::new(self.input, offset + 1, text)
    }

    pub fn replace_placeholders(&self, module: &mut Module) {
        if !self.resolved_placeholders.is_empty() {
            module.replace_uses(|value| self.resolved_placeholders.get(&value).copied().unwrap_or(value));
        }
    }
}

impl<'s> Parser<'s> {
    pub(super) fn close_scope(&mut self) -> ParseResult<()> {
        let Some(scope) = self.scopes.stack.pop() else { return Ok(()) };
        self.scopes.is_open[scope.region as usize] = false;
        if let Some(offset) =
            scope.labels.iter_values().find_map(|label| Some(label.forward_reference_offset?.get() as usize))
        {
            let name = tokens::lex_block_name(&self.input[offset..]).map_or(&[][..], |(_, name)| name);
            return self.fail_at(
                ErrorKind::Invalid,
                offset,
                format!("the block `^{}` is not defined in this region", format_excerpt(name)),
            );
        }
        let Some(outer_names) = scope.outer_names else { return Ok(()) };
        let mut names = std::mem::replace(&mut self.scopes.names, outer_names);
        // A placeholder without a type comes from an alternative that did not match.
        let undefined =
            names.forward_references.drain().filter(|(_, (value, _))| self.module.type_id(*value) != TypeId::UNSET);
        if let Some((offset, name)) = undefined.map(|((name, _), (_, offset))| (offset, name)).min() {
            let contains_name =
                |names: &ValueNames| names.definitions.get(self.input, self.scopes.pack_name(offset, name)).is_some();
            let is_out_of_scope = contains_name(&names) || contains_name(&self.scopes.names);
            let reason = if is_out_of_scope { "is not visible here" } else { "is not defined" };
            return self.fail_at(ErrorKind::Invalid, offset, format!("the value `%{}` {reason}", format_excerpt(name)));
        }
        if names.definitions.iter_values().len() <= MAX_REUSED_NAMES {
            names.definitions.clear();
            self.scopes.reusable_names.definitions = names.definitions;
        }
        Ok(())
    }

    /// `%name` or `%name#number`, as an operand in `group`.
    #[inline]
    pub(in crate::text) fn parse_operand(&mut self, group: u8) -> ParseResult<OperandUse> {
        let offset = self.get_offset();
        let name = self.parse_token(tokens::lex_value_name, "a value such as `%x`")?;
        let number = self.try_parse_token(tokens::lex_result_number).unwrap_or(0);
        let value = match self.scopes.lookup_definition(self.scopes.pack_name(offset, name)) {
            Some(definition) if number < definition.count => ValueId(definition.first.0 + number),
            Some(Definition { count, .. }) => {
                return self.fail_at(
                    ErrorKind::Invalid,
                    offset,
                    format!("`%{}` has {count} results, so #{number} is out of range", format_excerpt(name)),
                );
            }
            None => {
                let placeholder = || (self.module.add_placeholder(TypeId::UNSET), offset);
                self.scopes.names.forward_references.entry((name, number)).or_insert_with(placeholder).0
            }
        };
        Ok(OperandUse { group, value, offset: offset as u32 })
    }

    /// Binds `name` to `count` consecutive values. `offset` is the position of the name's `%`.
    pub(super) fn define_values(
        &mut self,
        name: &'s [u8],
        offset: usize,
        first: ValueId,
        count: u32,
    ) -> ParseResult<()> {
        let region = self.scopes.stack.last().map_or(0, |scope| scope.region);
        let key = self.scopes.pack_name(offset, name);
        let definition = Definition { first, count, region };
        if self.scopes.names.definitions.iter_values().len() == 0 {
            self.scopes.names.definitions.reserve((self.rest.len() / TYPICAL_LINE_BYTES).min(MAX_RESERVED_NAMES));
        }
        let (entry, is_new) = self.scopes.names.definitions.get_or_insert_with(self.input, key, || definition);
        let previous = std::mem::replace(entry, definition);
        if !is_new && self.scopes.is_visible(&previous) {
            return self.fail_at(
                ErrorKind::Invalid,
                offset,
                format!("the value `%{}` is defined twice", format_excerpt(name)),
            );
        }
        if self.keep_names {
            let name = self.module.intern_str(name);
            self.module.set_value_name(first, name);
        }
        if self.scopes.names.forward_references.is_empty() {
            Ok(())
        } else {
            self.resolve_forward_references(name, first, count)
        }
    }

    fn resolve_forward_references(&mut self, name: &'s [u8], first: ValueId, count: u32) -> ParseResult<()> {
        for number in 0..count {
            let Some((placeholder, offset)) = self.scopes.names.forward_references.remove(&(name, number)) else {
                continue;
            };
            let value = ValueId(first.0 + number);
            let expected = self.module.type_id(placeholder);
            let actual = self.module.type_id(value);
            if expected != actual && expected != TypeId::UNSET {
                let message = format!(
                    "this use expects {}, but the value is {}",
                    self.module.show(expected),
                    self.module.show(actual)
                );
                return self.fail_at(ErrorKind::Invalid, offset, message);
            }
            self.scopes.resolved_placeholders.insert(placeholder, value);
        }
        Ok(())
    }

    pub(in crate::text) fn parse_successor(&mut self) -> ParseResult<BlockId> {
        self.parse_block_label(false)
    }

    /// Parses `^name`, as a reference or as the block's definition.
    pub(super) fn parse_block_label(&mut self, is_definition: bool) -> ParseResult<BlockId> {
        let offset = self.get_offset();
        let name = self.parse_token(tokens::lex_block_name, "a block such as `^bb1`")?;
        let key = self.scopes.pack_name(offset, name);
        let Some(scope) = self.scopes.stack.last_mut() else { return self.fail_expected("a region") };
        let create_label =
            || Label { block: self.module.add_block(&[]), forward_reference_offset: NonZeroU32::new(offset as u32) };
        let (label, _) = scope.labels.get_or_insert_with(self.input, key, create_label);
        let block = label.block;
        if is_definition && label.forward_reference_offset.take().is_none() {
            return self.fail_at(
                ErrorKind::Invalid,
                offset,
                format!("the block `^{}` is defined twice", format_excerpt(name)),
            );
        }
        Ok(block)
    }
}
