//! Attributes that start with `#`, and the short forms of declared attributes.

use pto_schema::{AttrKind, EnumKind, EnumSpelling, RecordDef, RecordKind, Style, VmiLayoutKind, fields, records};

use super::cache::CacheEntry;
use super::cursor::{Expected, attach_offset};
use super::{ParseFailure, ParseResult, Parser, format_excerpt, tokens};
use crate::ir::{Attr, AttrId, Type, TypeId, VmiLayout};
use crate::{ErrorKind, Release};

impl<'s> Parser<'s> {
    pub(super) fn parse_dialect_attr(&mut self) -> ParseResult<AttrId> {
        let text = tokens::slice_to_closing_angle(self.rest).unwrap_or_default();
        let rest = tokens::skip_trivia(&self.rest[text.len()..]);
        if let Some(&CacheEntry::Attr(attr)) = self.cache.find_entry(text, self.module) {
            self.rest = rest;
            return Ok(attr);
        }
        let attr = self.parse_nested(Self::parse_uncached_dialect_attr)?;
        // An opaque attribute is not cached, because another occurrence may have a `: type` suffix.
        if self.rest.len() == rest.len() && !matches!(self.module[attr], Attr::Opaque(..)) {
            self.cache.insert_entry(text, CacheEntry::Attr(attr), self.module);
        }
        Ok(attr)
    }

    fn parse_uncached_dialect_attr(&mut self) -> ParseResult<AttrId> {
        let start = self.rest;
        let offset = self.get_offset();
        let name = self.parse_token(tokens::lex_sigil_name, "an attribute")?;
        if self.is_alias(name, start) {
            return self.attr_aliases.get(name).copied().map_or_else(|| self.fail_undefined_alias(name, offset), Ok);
        }
        let after_name = self.rest;
        let attr = match name[1..].iter().position(|&byte| byte == b'.') {
            Some(dot) => self.parse_registered_attr(&name[1..=dot], &name[dot + 2..], offset)?,
            None => {
                let mnemonic = self
                    .parse_optional_after("<", |parser| Ok(parser.try_parse_token(tokens::lex_identifier)))?
                    .flatten();
                let attr = self.parse_registered_attr(&name[1..], mnemonic.unwrap_or_default(), offset)?;
                if attr.is_some() {
                    self.expect_token(">")?;
                }
                attr
            }
        };
        let attr = match attr {
            Some(attr) => attr,
            None => {
                self.rest = after_name;
                Attr::Opaque(self.parse_opaque_text(name, start)?, self.parse_optional_after(":", Self::parse_type)?)
            }
        };
        attach_offset(offset, self.module.checked_attr(attr))
    }

    /// Parses the text after the mnemonic. Returns `None` if the schema does not define the attribute.
    fn parse_registered_attr(&mut self, dialect: &[u8], mnemonic: &[u8], offset: usize) -> ParseResult<Option<Attr>> {
        let enum_def = EnumKind::all().iter().find(|def| match def.spelling {
            EnumSpelling::Dotted { dialect: enum_dialect, mnemonic: enum_mnemonic }
            | EnumSpelling::Spaced { dialect: enum_dialect, mnemonic: enum_mnemonic } => {
                enum_mnemonic.as_bytes() == mnemonic && enum_dialect.as_bytes() == dialect
            }
            _ => false,
        });
        if let Some(def) = enum_def {
            let value = match def.spelling {
                EnumSpelling::Spaced { .. } => self.parse_enum_value(def.kind)?,
                _ => self.parse_delimited("<", ">", |parser| parser.parse_enum_value(def.kind))?,
            };
            return Ok(Some(Attr::Enum { kind: def.kind, value }));
        }
        let name = [dialect, b".", mnemonic].concat();
        match RecordKind::all().iter().find(|def| def.spelling.as_bytes() == name) {
            Some(def) => self.parse_record(def).map(Some),
            None if name == b"pto.vmi.layout" => self.parse_delimited("<", ">", Self::parse_vmi_layout).map(Some),
            // Only upstream's passes interpret these, so they are preserved as opaque text.
            None if matches!(&name[..], b"pto.bridge_pipe_spec" | b"pto.bridge_cube_spec") => Ok(None),
            None if dialect == b"pto" => {
                self.fail_at(ErrorKind::Invalid, offset, format!("unknown attribute `#{}`", format_excerpt(&name)))
            }
            None => Ok(None),
        }
    }

    /// Parses a bare or quoted case, or a comma-separated list of cases for a flags enum.
    fn parse_enum_value(&mut self, kind: EnumKind) -> ParseResult<u32> {
        let mut value = self.parse_enum_case(kind)?;
        while kind.def().flag_separator.is_some()
            && let Some(flag) =
                self.parse_optional(|parser| parser.expect_token(",").and_then(|()| parser.parse_enum_case(kind)))?
        {
            value |= flag;
        }
        Ok(value)
    }

    fn parse_enum_case(&mut self, kind: EnumKind) -> ParseResult<u32> {
        if let Ok((rest, name)) = tokens::lex_identifier_or_string(self.rest) {
            let find_old_value =
                || kind.def().old_cases.iter().find(|case| case.name.as_bytes() == &*name).map(|case| case.value);
            let current_value = kind.def().value_of(&name);
            if let Some(value) = current_value.or_else(find_old_value) {
                if kind.def().old_cases.iter().any(|case| case.value == value) {
                    let release = if current_value.is_some() { Release::V0_80 } else { Release::V0_60 };
                    self.inference.record_syntax(release);
                    // A cached attribute would not record this again.
                    self.cache.stop_exporting();
                }
                self.advance_to(rest);
                return Ok(value);
            }
        }
        self.record_expected(Expected::EnumCase(kind));
        Err(ParseFailure::Mismatch)
    }

    /// `<key = value, ...>`, in any order.
    fn parse_record(&mut self, def: &'static RecordDef) -> ParseResult<Attr> {
        let mut values = vec![None; def.fields.len()];
        if !values.is_empty() {
            self.parse_list("<", ">", |parser| {
                let mut unset_fields = def.fields.into_iter().zip(&mut values).filter(|(_, value)| value.is_none());
                let (declared, value) = unset_fields
                    .find(|(declared, _)| parser.consume_token(declared.name.as_str()))
                    .ok_or(ParseFailure::Mismatch)?;
                parser.expect_token("=")?;
                *value =
                    Some(parser.parse_declared_attr(declared.kind, if def.full { Style::Full } else { Style::Short })?);
                Ok(())
            })?;
        }
        for (value, declared) in values.iter_mut().zip(def.fields) {
            *value = value.or_else(|| match (def.kind, declared.field) {
                (records::CONV_TILE_CONFIG, fields::PAD_LIST) => Some(self.module.int_array(TypeId::I64, [0; 4])),
                (records::CONV_TILE_CONFIG, fields::PAD_VALUE) => Some(self.module.int(TypeId::I32, 0)),
                _ => Some(self.module.intern_literal(declared, declared.default?)),
            });
        }
        Ok(Attr::Record { kind: def.kind, fields: values.into() })
    }

    fn parse_vmi_layout(&mut self) -> ParseResult<Attr> {
        let kind = self.parse_enum_case_as(VmiLayoutKind::KIND, VmiLayoutKind::from_name)?;
        let mut factor = 1;
        let mut slots = 0;
        let mut lane_stride = 1;
        if kind != VmiLayoutKind::Contiguous {
            self.expect_token("=")?;
            factor = self.parse_integer()?;
        }
        while kind != VmiLayoutKind::BlockDeinterleaved && self.consume_token(",") {
            let field = if kind == VmiLayoutKind::NumGroups && self.consume_token("slots") {
                &mut slots
            } else {
                self.expect_token("lane_stride")?;
                &mut lane_stride
            };
            self.expect_token("=")?;
            *field = self.parse_integer()?;
        }
        Ok(Attr::VmiLayout(Box::new(VmiLayout { kind, factor, slots, lane_stride })))
    }

    /// Parses an attribute of `kind` in any style. `style` determines only whether a `: type` suffix belongs to a
    /// number, and whether a string may be a bare identifier.
    pub(in crate::text) fn parse_declared_attr(&mut self, kind: AttrKind, style: Style) -> ParseResult<AttrId> {
        let start = self.rest;
        let offset = self.get_offset();
        let attr = match (kind, self.peek_byte()) {
            (_, Some(b'#')) => self.parse_attr()?,
            (AttrKind::Enum(kind), next) => {
                let value = if next == Some(b'<') {
                    self.parse_delimited("<", ">", |parser| parser.parse_enum_value(kind))
                } else {
                    self.parse_enum_value(kind)
                };
                return value.map(|value| self.module.enum_case(kind, value));
            }
            (AttrKind::Record(kind), _) => {
                let record = self.parse_record(kind.def())?;
                return attach_offset(offset, self.module.checked_attr(record));
            }
            (AttrKind::Number(ty), _) => {
                let ty = self.module.intern_type(ty.into());
                let number = self.parse_bare_number(ty)?;
                if style == Style::Full {
                    self.parse_optional(|parser| {
                        parser.expect_token(":")?;
                        if parser.parse_type()? == ty { Ok(()) } else { Err(ParseFailure::Mismatch) }
                    })?;
                }
                return Ok(number);
            }
            (AttrKind::String, next) if next == Some(b'"') || style == Style::Word => {
                let text = self.parse_token(tokens::lex_identifier_or_string, "an identifier")?;
                let text = self.module.intern_str(text);
                return attach_offset(offset, self.module.checked_attr(Attr::String(text)));
            }
            (AttrKind::String, _) => return self.fail_expected("a string"),
            (AttrKind::IntArray(width), Some(b'[')) => {
                let element = self.module.intern_type(Type::signless(width));
                let values = self.parse_list("[", "]", |parser| parser.parse_bare_number(element))?.into();
                return attach_offset(offset, self.module.checked_attr(Attr::DenseArray { element, values }));
            }
            (AttrKind::IntArray(64), Some(b'0'..=b'9')) => {
                let sizes = self.parse_sizes()?;
                self.module.int_array(TypeId::I64, sizes)
            }
            _ => self.parse_attr()?,
        };
        if self.module.is_of_kind(attr, kind) {
            return Ok(attr);
        }
        // Report the error at the attribute, not at a token after it.
        self.rest = start;
        self.furthest_offset = self.furthest_offset.min(offset);
        self.expected.clear();
        if let AttrKind::Enum(kind) = kind {
            self.record_expected(Expected::EnumCase(kind));
            return Err(ParseFailure::Mismatch);
        }
        self.fail_expected("another kind of attribute")
    }
}
