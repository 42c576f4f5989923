//! Builtin attributes.

use super::cursor::attach_offset;
use super::{ParseResult, Parser, tokens};
use crate::ErrorKind;
use crate::ir::{Attr, AttrId, DYNAMIC, StrId, Strided, TypeId};
use crate::text::operation_state::OperationState;

impl Parser<'_> {
    pub(in crate::text) fn parse_attr(&mut self) -> ParseResult<AttrId> {
        match self.peek_byte() {
            Some(b'#') => self.parse_dialect_attr(),
            Some(b'-' | b'0'..=b'9') => self.parse_nested(Self::parse_typed_number),
            _ => self.parse_nested(Self::parse_builtin_attr),
        }
    }

    fn parse_builtin_attr(&mut self) -> ParseResult<AttrId> {
        let start = self.rest;
        let offset = self.get_offset();
        let attr = match self.peek_byte() {
            Some(b'"') => {
                let text = self.parse_string()?;
                self.parse_optional_after(":", Self::parse_type)?
                    .map_or(Attr::String(text), |ty| Attr::TypedString(text, ty))
            }
            Some(b'@') => Attr::Symbol(self.parse_symbol_path()?.into()),
            Some(b'[') => Attr::Array(self.parse_list("[", "]", Self::parse_attr)?.into()),
            Some(b'{') => {
                let mut entries = self.parse_entries(|parser, name, value| (parser.module.intern_str(name), value))?;
                self.module.sort_entries(&mut entries);
                Attr::Dictionary(entries.into())
            }
            _ => match self.try_parse_token(tokens::lex_identifier) {
                Some(b"true") => Attr::Int { ty: TypeId::I1, value: 1 },
                Some(b"false") => Attr::Int { ty: TypeId::I1, value: 0 },
                Some(b"unit") => Attr::Unit,
                Some(b"array") => self.parse_dense_array()?,
                Some(b"dense") => self.parse_dense_elements()?,
                Some(b"strided") => self.parse_delimited("<", ">", Self::parse_strided_layout)?,
                Some(b"loc") => return self.parse_delimited("(", ")", Self::parse_location),
                Some(name @ (b"affine_map" | b"affine_set")) if self.peek_byte() == Some(b'<') => {
                    Attr::Opaque(self.parse_opaque_text(name, start)?, None)
                }
                Some(name @ (b"sparse" | b"dense_resource")) if self.peek_byte() == Some(b'<') => Attr::Opaque(
                    self.parse_opaque_text(name, start)?,
                    self.parse_optional_after(":", Self::parse_type)?,
                ),
                _ => {
                    self.rest = start;
                    self.record_expected(super::Expected::Description("an attribute"));
                    Attr::Type(self.parse_type()?)
                }
            },
        };
        attach_offset(offset, self.module.checked_attr(attr))
    }

    pub(in crate::text) fn parse_string(&mut self) -> ParseResult<StrId> {
        let text = self.parse_token(tokens::lex_string, "a string")?;
        Ok(self.module.intern_str(text))
    }

    pub(in crate::text) fn parse_symbol_name(&mut self) -> ParseResult<StrId> {
        let name = self.parse_token(tokens::lex_symbol, "a symbol such as `@name`")?;
        Ok(self.module.intern_str(name))
    }

    fn parse_symbol_path(&mut self) -> ParseResult<Vec<StrId>> {
        let mut path = vec![self.parse_symbol_name()?];
        while self.consume_token("::") {
            path.push(self.parse_symbol_name()?);
        }
        Ok(path)
    }

    /// `{name = value, flag}`
    pub(super) fn parse_entries<T>(
        &mut self,
        mut make_entry: impl FnMut(&mut Self, &[u8], AttrId) -> T,
    ) -> ParseResult<Vec<T>> {
        self.parse_list("{", "}", |parser| {
            let name = parser.parse_token(tokens::lex_identifier_or_string, "an attribute name")?;
            let value = parser
                .parse_optional_after("=", Self::parse_attr)?
                .unwrap_or_else(|| parser.module.intern_attr(Attr::Unit));
            Ok(make_entry(parser, &name, value))
        })
    }

    /// Parses an attribute dictionary into `state`.
    pub(in crate::text) fn parse_attr_dict(&mut self, state: &mut OperationState) -> ParseResult<()> {
        let offset = self.get_offset();
        let first_index = state.attrs.len();
        self.parse_entries(|parser, name, value| state.set_attr(parser.module, name, value))?;
        let mut seen_slots = 0u64;
        for &(slot, _) in &state.attrs[first_index..] {
            if seen_slots >> slot & 1 != 0 {
                let name = state.kind.def().attributes[usize::from(slot)].name;
                return self.fail_at(ErrorKind::Invalid, offset, format!("`{name}` is specified twice"));
            }
            seen_slots |= 1 << slot;
        }
        Ok(())
    }

    fn parse_strided_layout(&mut self) -> ParseResult<Attr> {
        let parse_dynamic_integer =
            |parser: &mut Self| if parser.consume_token("?") { Ok(DYNAMIC) } else { parser.parse_integer() };
        let strides = self.parse_list("[", "]", parse_dynamic_integer)?.into();
        let offset = self.parse_optional_after(",", |parser| {
            parser.expect_token("offset")?;
            parser.expect_token(":")?;
            parse_dynamic_integer(parser)
        })?;
        Ok(Attr::Strided(Box::new(Strided { strides, offset: offset.unwrap_or(0) })))
    }
}
