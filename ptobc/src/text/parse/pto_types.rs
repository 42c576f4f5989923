//! Types of the PTO dialect.

use pto_schema::{BlockLayout, BoxLayout, EnumKind, Granularity, Space, TypeKind, enums};

use super::cursor::{Expected, attach_offset};
use super::types::find_named_type;
use super::{ParseFailure, ParseResult, Parser, format_excerpt, tokens};
use crate::ErrorKind;
use crate::ir::{AttrId, ConvTileBuf, DYNAMIC, Shaped, TileBuf, Type, TypeId};
use crate::text::POINTER_SPACES;

impl Parser<'_> {
    /// Parses the text after `!pto.mnemonic`. `offset` is the start of the type.
    pub(in crate::text) fn parse_pto_type(&mut self, mnemonic: &[u8], offset: usize) -> ParseResult<Type> {
        let parse_body: fn(&mut Self) -> ParseResult<Type> = match mnemonic {
            b"ptr" => Self::parse_pointer_type,
            b"tile_buf" => |parser| parser.parse_tile_buf().map(Type::TileBuf),
            b"multi_tile_buf" => Self::parse_multi_tile_buf,
            b"conv_tile_buf" => Self::parse_conv_tile_buf,
            b"tensor_view" => |parser| parser.parse_view_type(TypeKind::TensorView),
            b"partition_tensor_view" => |parser| parser.parse_view_type(TypeKind::PartitionTensorView),
            b"tile" => |parser| parser.parse_view_type(TypeKind::Tile),
            b"local_array" => |parser| parser.parse_view_type(TypeKind::LocalArray),
            b"vreg" => |parser| Ok(Type::VReg { lanes: parser.parse_dimension()?, element: parser.parse_type()? }),
            b"mask" => |parser| parser.parse_granularity().map(Type::Mask),
            b"vmi.vreg" => |parser| {
                Ok(Type::VmiVReg {
                    lanes: parser.parse_dimension()?,
                    element: parser.parse_type()?,
                    layout: parser.parse_optional_layout()?,
                })
            },
            b"vmi.mask" => |parser| {
                Ok(Type::VmiMask {
                    lanes: parser.parse_dimension()?,
                    granularity: parser.parse_granularity()?,
                    layout: parser.parse_optional_layout()?,
                })
            },
            b"eventid_array" => |parser| parser.parse_integer().map(Type::EventIdArray),
            b"struct" => return Ok(Type::Struct(self.parse_list("<", ">", Self::parse_type)?.into())),
            _ => return self.parse_named_pto_type(mnemonic, offset),
        };
        self.parse_delimited("<", ">", parse_body)
    }

    fn parse_named_pto_type(&mut self, mnemonic: &[u8], offset: usize) -> ParseResult<Type> {
        let mut text = [b"!pto.", mnemonic].concat();
        if let Some(identifier) = self.parse_optional(|parser| {
            parser.parse_delimited("<", ">", |parser| parser.parse_token(tokens::lex_identifier, "an identifier"))
        })? {
            text.extend([b"<", identifier, b">"].concat());
        }
        find_named_type(&text).map_or_else(
            || self.fail_at(ErrorKind::Invalid, offset, format!("unknown type `{}`", format_excerpt(&text))),
            Ok,
        )
    }

    /// Parses a bare or quoted case of the enum `kind`, and converts it with `decode`.
    pub(super) fn parse_enum_case_as<T>(
        &mut self,
        kind: EnumKind,
        decode: impl FnOnce(&[u8]) -> Option<T>,
    ) -> ParseResult<T> {
        let Some((rest, case)) = tokens::lex_identifier_or_string(self.rest)
            .ok()
            .and_then(|(rest, identifier)| Some((rest, decode(&identifier)?)))
        else {
            self.record_expected(Expected::EnumCase(kind));
            return Err(ParseFailure::Mismatch);
        };
        self.advance_to(rest);
        Ok(case)
    }

    fn parse_granularity(&mut self) -> ParseResult<Granularity> {
        self.parse_enum_case_as(Granularity::KIND, Granularity::from_name)
    }

    fn parse_memory_space(&mut self) -> ParseResult<Space> {
        self.parse_enum_case_as(Space::KIND, Space::from_name)
    }

    fn parse_dimension(&mut self) -> ParseResult<i64> {
        let size = self.parse_size()?;
        self.expect_dimension_separator()?;
        Ok(size)
    }

    /// `2x3x4`
    pub(super) fn parse_sizes(&mut self) -> ParseResult<Vec<i64>> {
        let mut sizes = vec![self.parse_size()?];
        while self.parse_optional(Self::expect_dimension_separator)?.is_some() {
            sizes.push(self.parse_size()?);
        }
        Ok(sizes)
    }

    fn parse_optional_layout(&mut self) -> ParseResult<Option<AttrId>> {
        self.parse_optional_after(",", Self::parse_attr)
    }

    fn parse_pointer_type(&mut self) -> ParseResult<Type> {
        let element = self.parse_type()?;
        let space = self.parse_optional_after(",", |parser| {
            let pointer_space = POINTER_SPACES.iter().find(|(name, _)| parser.consume_token(name));
            pointer_space.map_or_else(|| parser.parse_memory_space(), |&(_, space)| Ok(space))
        })?;
        Ok(Type::Ptr { element, space: space.unwrap_or(Space::Gm) })
    }

    fn parse_view_type(&mut self, kind: TypeKind) -> ParseResult<Type> {
        let (shape, element) = self.parse_shape_and_element()?;
        Ok(Type::Shaped(Shaped { layout: self.parse_optional_layout()?, ..Shaped::new(kind, shape, element) }))
    }

    fn parse_tile_buf(&mut self) -> ParseResult<TileBuf> {
        let mut tile =
            if self.consume_token("loc") { self.parse_keyed_tile_prefix()? } else { self.parse_compact_tile_prefix()? };
        let mut seen_keys = Vec::new();
        while let Some((offset, key)) = self.parse_optional(Self::parse_tile_key)? {
            if seen_keys.contains(&key) {
                return self.fail_at(ErrorKind::Syntax, offset, format!("`{key}` is specified twice"));
            }
            seen_keys.push(key);
            match key {
                "valid" => tile.valid = [self.parse_dimension()?, self.parse_size()?],
                "blayout" => tile.block_layout = self.parse_enum_case_as(BlockLayout::KIND, BlockLayout::from_name)?,
                "slayout" => tile.box_layout = self.parse_enum_case_as(BoxLayout::KIND, BoxLayout::from_name)?,
                "fractal" => tile.fractal = self.parse_integer()?,
                "pad" => tile.pad = self.parse_integer()?,
                _ => tile.compact = self.parse_integer()?,
            }
        }
        Ok(tile)
    }

    /// `, key =`
    fn parse_tile_key(&mut self) -> ParseResult<(usize, &'static str)> {
        self.expect_token(",")?;
        let offset = self.get_offset();
        let key = ["valid", "blayout", "slayout", "fractal", "pad", "compact"]
            .into_iter()
            .find(|key| self.consume_token(key));
        let key = key.ok_or(ParseFailure::Mismatch)?;
        self.expect_token("=")?;
        Ok((offset, key))
    }

    /// `vec, 16x64xf32`
    fn parse_compact_tile_prefix(&mut self) -> ParseResult<TileBuf> {
        let space = self.parse_memory_space()?;
        self.expect_token(",")?;
        Ok(TileBuf::new(space, [self.parse_dimension()?, self.parse_dimension()?], self.parse_type()?))
    }

    /// `=vec, dtype=f32, rows=16, cols=64, v_row=?, v_col=?`
    fn parse_keyed_tile_prefix(&mut self) -> ParseResult<TileBuf> {
        self.expect_token("=")?;
        let space = self.parse_memory_space()?;
        let element = self.parse_next_field("dtype", Self::parse_type)?;
        let shape =
            [self.parse_next_field("rows", Self::parse_integer)?, self.parse_next_field("cols", Self::parse_integer)?];
        let valid = [
            self.parse_next_field("v_row", Self::parse_valid_size)?,
            self.parse_next_field("v_col", Self::parse_valid_size)?,
        ];
        Ok(TileBuf { valid, ..TileBuf::new(space, shape, element) })
    }

    /// `, key = value`
    pub(super) fn parse_next_field<T>(
        &mut self,
        key: &'static str,
        parse_value: impl FnOnce(&mut Self) -> ParseResult<T>,
    ) -> ParseResult<T> {
        self.expect_token(",")?;
        self.expect_key(key)?;
        parse_value(self)
    }

    fn parse_valid_size(&mut self) -> ParseResult<i64> {
        if self.consume_token("?") {
            return Ok(DYNAMIC);
        }
        let size = self.parse_integer()?;
        Ok(if size == -1 { DYNAMIC } else { size })
    }

    fn parse_multi_tile_buf(&mut self) -> ParseResult<Type> {
        let slot = if self.peek_byte() == Some(b'!') {
            self.parse_type()?
        } else {
            let offset = self.get_offset();
            let tile = self.parse_tile_buf()?;
            attach_offset(offset, self.module.checked_type(Type::TileBuf(tile)))?
        };
        Ok(Type::MultiTileBuf { slot, count: self.parse_next_field("count", Self::parse_integer)? })
    }

    fn parse_conv_tile_buf(&mut self) -> ParseResult<Type> {
        let space = self.parse_memory_space()?;
        self.expect_token(",")?;
        let (shape, element) = self.parse_shape_and_element()?;
        let mut buffer_size = None;
        let mut layout = None;
        let mut valid = None;
        while self.consume_token(",") {
            if buffer_size.is_none() && self.consume_token("buffer_size") {
                self.expect_token("=")?;
                buffer_size = Some(self.parse_attr()?);
            } else if layout.is_none() && self.consume_token("layout") {
                self.expect_token("=")?;
                layout = Some(self.parse_attr()?);
            } else if valid.is_none() && self.consume_token("valid_shape") {
                self.expect_token("=")?;
                valid = Some(self.parse_sizes()?);
            } else {
                return Err(ParseFailure::Mismatch);
            }
        }
        let element_count = shape.iter().fold(1i64, |count, &size| count.saturating_mul(size));
        Ok(Type::ConvTileBuf(Box::new(ConvTileBuf {
            space,
            valid: valid.unwrap_or_else(|| shape.clone()).into(),
            shape: shape.into(),
            element,
            buffer_size: buffer_size.unwrap_or_else(|| self.module.int(TypeId::I64, element_count)),
            layout: layout.unwrap_or_else(|| self.module.enum_case(enums::CONV_LAYOUT, 0)),
        })))
    }
}
