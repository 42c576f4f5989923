//! Builtin types, aliases, and other dialects' types.

use nom::Parser as _;
use nom::combinator::verify;
use pto_schema::{NamedType, Signedness, TypeKind};

use super::cache::CacheEntry;
use super::cursor::attach_offset;
use super::{ParseResult, Parser, format_excerpt, tokens};
use crate::ErrorKind;
use crate::ir::{Attr, DYNAMIC, Shaped, StrId, Type, TypeId};

impl<'s> Parser<'s> {
    #[inline]
    pub(in crate::text) fn parse_type(&mut self) -> ParseResult<TypeId> {
        let text = match self.peek_byte() {
            Some(b'!') => tokens::slice_to_closing_angle(self.rest),
            _ => tokens::lex_identifier(self.rest).ok().map(|(_, identifier)| identifier),
        };
        let Some(text) = text else { return self.parse_nested(Self::parse_uncached_type) };
        let rest = tokens::skip_trivia(&self.rest[text.len()..]);
        if let Some(&CacheEntry::Type(ty)) = self.cache.find_entry(text, self.module) {
            self.rest = rest;
            return Ok(ty);
        }
        let ty = self.parse_nested(Self::parse_uncached_type)?;
        if self.rest.len() == rest.len() {
            self.cache.insert_entry(text, CacheEntry::Type(ty), self.module);
        }
        Ok(ty)
    }

    fn parse_uncached_type(&mut self) -> ParseResult<TypeId> {
        let start = self.rest;
        let offset = self.get_offset();
        let ty = if self.peek_byte() == Some(b'(') {
            let (inputs, results) = self.parse_function_type()?;
            Type::Function { inputs: inputs.into(), results: results.into() }
        } else if self.peek_byte() == Some(b'!') {
            let name = self.parse_token(tokens::lex_sigil_name, "a type")?;
            match name.strip_prefix(b"!pto.") {
                Some(mnemonic) => self.parse_pto_type(mnemonic, offset)?,
                None if self.is_alias(name, start) => {
                    let aliased_type = self.type_aliases.get(name).copied();
                    return aliased_type.map_or_else(|| self.fail_undefined_alias(name, offset), Ok);
                }
                None => Type::Opaque(self.parse_opaque_text(name, start)?),
            }
        } else {
            let identifier = self.parse_token(tokens::lex_identifier, "a type")?;
            let Some(ty) = self.parse_builtin_type(identifier)? else {
                self.rest = start;
                return self.fail_expected("a type");
            };
            ty
        };
        attach_offset(offset, self.module.checked_type(ty))
    }

    /// Whether `name`, the token at `start`, has neither a dialect nor a body.
    pub(super) fn is_alias(&self, name: &[u8], start: &[u8]) -> bool {
        !name.contains(&b'.') && start.get(name.len()) != Some(&b'<')
    }

    pub(super) fn fail_undefined_alias<T>(&self, name: &[u8], offset: usize) -> ParseResult<T> {
        self.fail_at(ErrorKind::Invalid, offset, format!("the alias `{}` is not defined", format_excerpt(name)))
    }

    /// Interns the text of another dialect's type or attribute: `name`, the token at `start`, and any adjacent `<...>`.
    pub(super) fn parse_opaque_text(&mut self, name: &[u8], start: &'s [u8]) -> ParseResult<StrId> {
        let offset = self.input.len() - start.len();
        let mut text = name.to_vec();
        if start.get(name.len()) == Some(&b'<') {
            text.extend(self.parse_token(tokens::lex_angle_bracket_body, "a `<...>` with balanced brackets")?);
        }
        let Ok(text) = String::from_utf8(text) else {
            return self.fail_at(ErrorKind::Syntax, offset, "expected UTF-8");
        };
        Ok(self.module.intern_str(text))
    }

    fn parse_builtin_type(&mut self, identifier: &[u8]) -> ParseResult<Option<Type>> {
        Ok(Some(match identifier {
            b"vector" => self.parse_delimited("<", ">", Self::parse_vector_type)?,
            b"tensor" => self.parse_delimited("<", ">", |parser| parser.parse_tensor_or_memref(TypeKind::Tensor))?,
            b"memref" => self.parse_delimited("<", ">", |parser| parser.parse_tensor_or_memref(TypeKind::MemRef))?,
            b"tuple" => Type::Tuple(self.parse_list("<", ">", Self::parse_type)?.into()),
            b"complex" => Type::Complex(self.parse_delimited("<", ">", Self::parse_type)?),
            _ => match str::from_utf8(identifier).ok().and_then(Signedness::of_integer_type) {
                Some((sign, width)) => Type::Integer { sign, width },
                None => return Ok(find_named_type(identifier)),
            },
        }))
    }

    /// `(inputs) -> results`
    pub(in crate::text) fn parse_function_type(&mut self) -> ParseResult<(Vec<TypeId>, Vec<TypeId>)> {
        let inputs = self.parse_list("(", ")", Self::parse_type)?;
        self.expect_token("->")?;
        Ok((inputs, self.parse_result_types()?))
    }

    /// One type, or any number in parentheses.
    pub(in crate::text) fn parse_result_types(&mut self) -> ParseResult<Vec<TypeId>> {
        if self.peek_byte() == Some(b'(') {
            self.parse_list("(", ")", Self::parse_type)
        } else {
            Ok(vec![self.parse_type()?])
        }
    }

    /// A size or `?`.
    pub(super) fn parse_size(&mut self) -> ParseResult<i64> {
        if self.consume_token("?") {
            return Ok(DYNAMIC);
        }
        let mut lex_size = verify(nom::character::complete::i64, |size| *size >= 0);
        self.parse_token(|input| lex_size.parse(input), "a size")
    }

    /// The `x` after a size, which needs no whitespace before the next token.
    pub(super) fn expect_dimension_separator(&mut self) -> ParseResult<()> {
        self.parse_token(nom::character::complete::char('x'), "`x`").map(drop)
    }

    /// `2x?x` and an element type.
    pub(super) fn parse_shape_and_element(&mut self) -> ParseResult<(Vec<i64>, TypeId)> {
        let mut shape = Vec::new();
        while let Some(size) = self.parse_optional(Self::parse_size)? {
            shape.push(size);
            self.expect_dimension_separator()?;
        }
        Ok((shape, self.parse_type()?))
    }

    fn parse_vector_type(&mut self) -> ParseResult<Type> {
        let mut shape = Vec::new();
        let mut scalable = 0u64;
        loop {
            if self.peek_byte() == Some(b'[') {
                scalable |= 1u64.checked_shl(shape.len() as u32).unwrap_or(0);
                shape.push(self.parse_delimited("[", "]", Self::parse_size)?);
            } else if let Some(size) = self.parse_optional(Self::parse_size)? {
                shape.push(size);
            } else {
                return Ok(Type::Shaped(Shaped {
                    scalable,
                    ..Shaped::new(TypeKind::Vector, shape, self.parse_type()?)
                }));
            }
            self.expect_dimension_separator()?;
        }
    }

    fn parse_tensor_or_memref(&mut self, kind: TypeKind) -> ParseResult<Type> {
        let mut shaped = if self.consume_token("*") {
            self.expect_dimension_separator()?;
            Shaped { shape: None, ..Shaped::new(kind, [], self.parse_type()?) }
        } else {
            let (shape, element) = self.parse_shape_and_element()?;
            Shaped::new(kind, shape, element)
        };
        let mut next_attr = self.parse_optional_after(",", Self::parse_attr)?;
        if next_attr.is_some_and(|attr| kind == TypeKind::Tensor || self.module.is_memref_layout(&self.module[attr])) {
            shaped.layout = std::mem::replace(&mut next_attr, self.parse_optional_after(",", Self::parse_attr)?);
        }
        // MLIR drops the default memory space.
        shaped.space = next_attr.filter(|&space| !matches!(self.module[space], Attr::Int { value: 0, .. }));
        Ok(Type::Shaped(shaped))
    }
}

pub(super) fn find_named_type(text: &[u8]) -> Option<Type> {
    NamedType::all().iter().find(|def| def.spelling.as_bytes() == text).map(|def| Type::Named(def.kind))
}
