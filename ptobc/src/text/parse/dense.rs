//! `array<...>` and `dense<...>`.

use num_bigint::{BigInt, Sign};
use pto_schema::Signedness;

use super::cursor::attach_offset;
use super::{ParseResult, Parser, tokens};
use crate::ErrorKind;
use crate::ir::{Attr, AttrId, Type, TypeId};

impl Parser<'_> {
    /// Parses the text after `array`.
    pub(super) fn parse_dense_array(&mut self) -> ParseResult<Attr> {
        self.expect_token("<")?;
        let element = self.parse_type()?;
        let values = if self.consume_token(">") {
            Vec::new()
        } else {
            self.parse_list(":", ">", |parser| parser.parse_bare_number(element))?
        };
        Ok(Attr::DenseArray { element, values: values.into() })
    }

    /// Parses the text after `dense`. The type follows the body, so the body is skipped, and parsed once the type is
    /// known.
    pub(super) fn parse_dense_elements(&mut self) -> ParseResult<Attr> {
        let body = self.rest;
        let offset = self.get_offset();
        self.skip_dense_body()?;
        self.expect_token(":")?;
        let ty = self.parse_type()?;
        let end = self.rest;
        let (Some(element), Some(element_count)) = (self.module[ty].element(), self.module[ty].element_count()) else {
            return self.fail_at(
                ErrorKind::Invalid,
                offset,
                "expected dense elements of a vector or tensor of static shape",
            );
        };
        let shape = self.module[ty].shape().unwrap_or_default().to_vec();
        self.rest = body;
        // Discard the expected tokens recorded while skipping: their offset would hide any error in the body.
        self.furthest_offset = offset;
        self.expected.clear();
        let mut values = Vec::new();
        self.parse_delimited("<", ">", |parser| {
            match parser.peek_byte() {
                Some(b'>') if element_count == 0 => {}
                Some(b'[') => parser.parse_dense_rows(&shape, element, &mut values)?,
                Some(b'"') if parser.get_byte_width(element).is_some() => {
                    values = parser.parse_hex_elements(element, element_count)?
                }
                _ => values.push(parser.parse_dense_element(element)?),
            }
            Ok(())
        })?;
        self.rest = end;
        values.truncate(element_count as usize);
        Ok(Attr::dense(ty, values))
    }

    fn skip_dense_body(&mut self) -> ParseResult<()> {
        self.expect_token("<")?;
        while !self.consume_token(">") {
            if self.try_parse_token(tokens::lex_string).is_none() {
                self.parse_token(nom::character::complete::none_of("\"<:"), "an element")?;
            }
        }
        Ok(())
    }

    fn parse_dense_rows(&mut self, shape: &[i64], element: TypeId, values: &mut Vec<AttrId>) -> ParseResult<()> {
        let Some((&size, inner_shape)) = shape.split_first() else {
            return self.parse_dense_element(element).map(|value| values.push(value));
        };
        let offset = self.get_offset();
        let actual_size =
            self.parse_list("[", "]", |parser| parser.parse_dense_rows(inner_shape, element, values))?.len();
        if actual_size as i64 == size {
            Ok(())
        } else {
            self.fail_at(ErrorKind::Invalid, offset, format!("expected {size} elements, found {actual_size}"))
        }
    }

    fn parse_dense_element(&mut self, ty: TypeId) -> ParseResult<AttrId> {
        let offset = self.get_offset();
        let attr = match self.module[ty] {
            Type::Complex(component_type) => {
                Attr::Array(self.parse_list("(", ")", |parser| parser.parse_bare_number(component_type))?.into())
            }
            _ if self.peek_byte() == Some(b'"') => Attr::String(self.parse_string()?),
            _ => return self.parse_bare_number(ty),
        };
        attach_offset(offset, self.module.checked_attr(attr))
    }

    /// The size in bytes of one element in the hexadecimal form.
    fn get_byte_width(&self, element: TypeId) -> Option<usize> {
        let ty = &self.module[element];
        let bits = ty.integer_format().map(|format| format.1).or(ty.float_format().map(|format| format.bits))?;
        Some(bits.div_ceil(8).max(1) as usize)
    }

    /// `"0x..."`: little-endian elements, or for `i1` packed bits.
    fn parse_hex_elements(&mut self, element: TypeId, element_count: i64) -> ParseResult<Vec<AttrId>> {
        use nom::{Parser as _, bytes::complete::tag, multi::many0, sequence::delimited};

        let offset = self.get_offset();
        let byte_width = self.get_byte_width(element).unwrap_or(1);
        let mut bytes = self.parse_token(
            |input| delimited(tag("\"0x"), many0(tokens::lex_hex_byte), tag("\"")).parse(input),
            "a hexadecimal string",
        )?;
        if element == TypeId::I1 && bytes.len() as u64 == (element_count as u64).div_ceil(8) {
            bytes = (0..element_count as usize).map(|bit| bytes[bit / 8] >> (bit % 8) & 1).collect();
        }
        if bytes.len() != byte_width && Some(bytes.len()) != byte_width.checked_mul(element_count as usize) {
            return self.fail_at(
                ErrorKind::Invalid,
                offset,
                format!("expected the bytes of 1 or {element_count} elements"),
            );
        }
        let decode_element = |chunk: &[u8]| {
            let low_bits = chunk.iter().take(16).rev().fold(0u128, |bits, &byte| bits << 8 | u128::from(byte));
            let attr = match self.module[element].integer_format() {
                None => Attr::float(element, low_bits),
                Some((_, ..=64)) => {
                    Attr::Int { ty: element, value: self.module.truncate_to_type(element, low_bits as i64) }
                }
                Some((Signedness::Unsigned, _)) => {
                    Attr::WideInt { ty: element, value: BigInt::from_bytes_le(Sign::Plus, chunk).into() }
                }
                Some(_) => Attr::WideInt { ty: element, value: BigInt::from_signed_bytes_le(chunk).into() },
            };
            attach_offset(offset, self.module.checked_attr(attr))
        };
        bytes.chunks(byte_width).map(decode_element).collect()
    }
}
