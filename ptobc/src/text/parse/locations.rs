//! `loc(...)`.

use super::cursor::attach_offset;
use super::{ParseResult, Parser, format_excerpt, tokens};
use crate::ir::{Attr, AttrId, IdOffsets, Location, OpId, StrId, ValueId};
use crate::{ErrorKind, Source};

#[derive(Default)]
pub struct LocationState<'s> {
    /// If set, an op or argument without a location is assigned its position in this source.
    pub default_source: Option<&'s Source>,
    /// Whether any op or argument so far had a trailing location.
    pub has_trailing: bool,
    pub deferred: Vec<DeferredLocation>,
    /// The name of `default_source`, once it is interned.
    default_path: Option<StrId>,
    /// The string literal of the latest location, which the next is likely to repeat, and its value.
    previous_string: Option<(&'s [u8], StrId)>,
}

/// A reference to a location alias that may be defined later in the file.
pub struct DeferredLocation {
    owner: LocationOwner,
    offset: u32,
}

impl DeferredLocation {
    pub fn remap_ids(self, id_offsets: IdOffsets) -> Self {
        let owner = match self.owner {
            LocationOwner::Op(op) => LocationOwner::Op(id_offsets.map_op(op)),
            LocationOwner::Argument(argument) => LocationOwner::Argument(id_offsets.map_value(argument)),
        };
        Self { owner, ..self }
    }
}

#[derive(Clone, Copy)]
enum LocationOwner {
    Op(OpId),
    Argument(ValueId),
}

/// The location after an op or an argument.
#[derive(Clone, Copy)]
pub enum TrailingLocation {
    Resolved(AttrId),
    /// The offset of the alias name.
    Alias(u32),
}

impl<'s> Parser<'s> {
    #[inline(always)]
    pub(super) fn parse_trailing_location(&mut self) -> ParseResult<Option<TrailingLocation>> {
        match self.peek_byte().filter(|&next| next == b'l').map(|_| tokens::lex_identifier(self.rest)) {
            Some(Ok((rest, b"loc"))) => self.parse_trailing_location_body(rest).map(Some),
            _ => Ok(None),
        }
    }

    fn parse_trailing_location_body(&mut self, rest: &'s [u8]) -> ParseResult<TrailingLocation> {
        self.advance_to(rest);
        self.locations.has_trailing = true;
        self.parse_delimited("(", ")", |parser| match parser.peek_byte() {
            Some(b'#') => {
                let offset = parser.get_offset();
                parser.parse_token(tokens::lex_sigil_name, "an alias").map(|_| TrailingLocation::Alias(offset as u32))
            }
            _ => parser.parse_location().map(TrailingLocation::Resolved),
        })
    }

    #[inline(always)]
    pub(super) fn set_op_position(&mut self, op: OpId, offset: usize, location: Option<TrailingLocation>) {
        self.module.set_offset(op, offset);
        if location.is_some() || self.locations.default_source.is_some() {
            self.assign_location(LocationOwner::Op(op), offset, location);
        }
    }

    pub(super) fn set_argument_position(
        &mut self,
        argument: ValueId,
        offset: usize,
        location: Option<TrailingLocation>,
    ) {
        self.assign_location(LocationOwner::Argument(argument), offset, location);
    }

    #[inline]
    fn assign_location(&mut self, owner: LocationOwner, offset: usize, location: Option<TrailingLocation>) {
        match (location, self.locations.default_source) {
            (Some(TrailingLocation::Resolved(location)), _) => self.set_location(owner, location),
            (Some(TrailingLocation::Alias(offset)), _) => {
                self.locations.deferred.push(DeferredLocation { owner, offset })
            }
            (None, Some(source)) => {
                let Some(position) = source.get_position(offset) else { return };
                let path = *self.locations.default_path.get_or_insert_with(|| self.module.intern_str(source.name()));
                let line = position.line as u32;
                let column = position.column as u32;
                let location = self.module.intern_attr(Attr::Location(Location::File { path, line, column }));
                self.set_location(owner, location);
            }
            (None, None) => {}
        }
    }

    fn set_location(&mut self, owner: LocationOwner, location: AttrId) {
        match owner {
            LocationOwner::Op(op) => self.module.set_location(op, location),
            LocationOwner::Argument(argument) => self.module.set_argument_location(argument, location),
        }
    }

    pub(super) fn resolve_location_aliases(&mut self) -> ParseResult<()> {
        for DeferredLocation { owner, offset } in std::mem::take(&mut self.locations.deferred) {
            let location = self.resolve_location_alias(offset as usize)?;
            self.set_location(owner, location);
        }
        Ok(())
    }

    /// Resolves the alias at `offset`, which has already been lexed as a token.
    fn resolve_location_alias(&self, offset: usize) -> ParseResult<AttrId> {
        let name = tokens::lex_sigil_name(&self.input[offset..]).map_or(&[][..], |(_, name)| name);
        match self.attr_aliases.get(name) {
            Some(&attr) if matches!(self.module[attr], Attr::Location(_)) => Ok(attr),
            Some(_) => {
                self.fail_at(ErrorKind::Invalid, offset, format!("`{}` is not a location", format_excerpt(name)))
            }
            None => self.fail_undefined_alias(name, offset),
        }
    }

    /// Parses the text inside `loc(...)`.
    pub(super) fn parse_location(&mut self) -> ParseResult<AttrId> {
        let offset = self.get_offset();
        if self.peek_byte() == Some(b'#') {
            self.parse_token(tokens::lex_sigil_name, "an alias")?;
            return self.resolve_location_alias(offset);
        }
        let location = self.parse_nested(Self::parse_inline_location)?;
        attach_offset(offset, self.module.checked_attr(Attr::Location(location)))
    }

    fn parse_location_string(&mut self) -> ParseResult<StrId> {
        let start = self.rest;
        if let Some((literal, text)) = self.locations.previous_string
            && let Some(rest) = start.strip_prefix(literal)
        {
            self.advance_to(rest);
            return Ok(text);
        }
        let Ok((rest, text)) = tokens::lex_string(start) else { return self.parse_string() };
        let text = self.module.intern_str(text);
        self.locations.previous_string = Some((&start[..start.len() - rest.len()], text));
        self.advance_to(rest);
        Ok(text)
    }

    fn parse_inline_location(&mut self) -> ParseResult<Location> {
        if self.peek_byte() != Some(b'"') {
            if self.consume_token("unknown") {
                return Ok(Location::Unknown);
            }
            if self.consume_token("callsite") {
                return self.parse_delimited("(", ")", |parser| {
                    let callee = parser.parse_location()?;
                    parser.expect_token("at")?;
                    Ok(Location::CallSite { callee, caller: parser.parse_location()? })
                });
            }
            if self.consume_token("fused") {
                let metadata = match self.peek_byte() {
                    Some(b'<') => Some(self.parse_delimited("<", ">", Self::parse_attr)?),
                    _ => None,
                };
                let locations = self.parse_list("[", "]", Self::parse_location)?;
                return Ok(self.module.fuse_locations(metadata, &locations));
            }
        }
        let text = self.parse_location_string()?;
        if let Some(line) = self.parse_optional_after(":", Self::parse_integer)? {
            self.expect_token(":")?;
            return Ok(Location::File { path: text, line, column: self.parse_integer()? });
        }
        let inner = match self.peek_byte() {
            Some(b'(') => Some(self.parse_delimited("(", ")", Self::parse_location)?),
            _ => None,
        };
        Ok(Location::Name {
            name: text,
            inner: inner.filter(|&inner| self.module[inner] != Attr::Location(Location::Unknown)),
        })
    }
}
