//! Types: a tag and the components, or an index in the type table.

use pto_schema::{
    BlockLayout, BoxLayout, EnumKind, Granularity, Item, NamedType, Signedness, Space, TypeKind, enums, types,
};

use super::{Reader, Writer, tables};
use crate::bytecode::cursor::make_corruption_error_at;
use crate::bytecode::sink::Sink;
use crate::ir::{ConvTileBuf, DYNAMIC, Shaped, TileBuf, Type, TypeId};
use crate::text::parse::parse_type;
use crate::{Error, ErrorKind, limits};

/// The initial entries of the type table. Part of the format, so it never changes.
pub static COMMON_TYPES: [Type; 12] = [
    Type::Named(types::INDEX),
    Type::signless(64),
    Type::signless(32),
    Type::Named(types::F32),
    Type::signless(1),
    Type::signless(16),
    Type::Named(types::F16),
    Type::Named(types::BF16),
    Type::signless(8),
    Type::Integer { sign: Signedness::Unsigned, width: 8 },
    Type::Integer { sign: Signedness::Unsigned, width: 16 },
    Type::Integer { sign: Signedness::Unsigned, width: 32 },
];

pub mod tag {
    pub const SIGNLESS: usize = 0;
    pub const SIGNED: usize = 1;
    pub const UNSIGNED: usize = 2;
    pub const NAMED: usize = 3;
    pub const GLOBAL_PTR: usize = 4;
    pub const PTR: usize = 5;
    pub const VREG: usize = 6;
    pub const MASK: usize = 7;
    pub const TILE_BUF: usize = 8;
    pub const MULTI_TILE_BUF: usize = 9;
    pub const CONV_TILE_BUF: usize = 10;
    pub const VMI_VREG: usize = 11;
    pub const VMI_MASK: usize = 12;
    pub const EVENT_ID_ARRAY: usize = 13;
    pub const STRUCT: usize = 14;
    pub const TUPLE: usize = 15;
    pub const COMPLEX: usize = 16;
    pub const FUNCTION: usize = 17;
    pub const TEXT: usize = 18;
    /// The first of a range of tags, one for each kind in [`SHAPED`](super::SHAPED).
    pub const SHAPED: usize = 19;
    /// A code from `LIMIT` on is `LIMIT` plus a table index.
    pub const LIMIT: usize = 32;
}

pub const SHAPED: [TypeKind; 7] = {
    use TypeKind::*;
    [TensorView, PartitionTensorView, Tile, LocalArray, Vector, Tensor, MemRef]
};

/// Flags for the stored fields of a shaped type. The bits above them are the rank plus 1, or 0 if it is unranked.
mod shaped {
    pub const ALL_DYNAMIC: usize = 1;
    pub const LAYOUT: usize = 2;
    pub const SPACE: usize = 4;
    pub const SCALABLE: usize = 8;
    pub const RANK_SHIFT: u32 = 4;
}

/// Flags for the fields of a tile that differ from those of a default, fully valid `vec` tile.
mod tile {
    pub const DYNAMIC_VALID: usize = 1;
    pub const VALID: usize = 2;
    pub const SPACE: usize = 4;
    pub const BLOCK_LAYOUT: usize = 8;
    pub const FRACTAL_LAYOUT: usize = 16;
    pub const FRACTAL: usize = 32;
    pub const PAD: usize = 64;
    pub const COMPACT: usize = 128;
    pub const LIMIT: usize = 256;
}

fn combine_flags<const N: usize>(flags: [(bool, usize); N]) -> usize {
    flags.iter().filter(|flag| flag.0).map(|flag| flag.1).sum()
}

impl Writer<'_> {
    pub fn write_type(&mut self, id: TypeId) {
        let ty = &self.module[id];
        let table_index = self.tables.types.lookup_index(id.index()).map(|index| COMMON_TYPES.len() + index);
        match table_index.or_else(|| COMMON_TYPES.iter().position(|common| common == ty)) {
            Some(index) => self.out.write_count(tag::LIMIT + index),
            None => {
                self.write_inline_type(ty);
                self.tables.types.define_entry(id.index());
            }
        }
    }

    /// Writes a count, then the types.
    pub fn write_types(&mut self, types: &[TypeId]) {
        self.out.write_count(types.len());
        for &ty in types {
            self.write_type(ty);
        }
    }

    fn write_inline_type(&mut self, ty: &Type) {
        let tag = get_type_tag(ty);
        self.require_schema_item(Item::TypeTag(tag));
        self.out.write_count(tag);
        match *ty {
            Type::Integer { width, .. } => self.out.write_unsigned(width.into()),
            Type::Named(named) => {
                self.require_schema_item(Item::Type(named));
                self.out.write_unsigned(named.id().into());
            }
            Type::Ptr { element, space: Space::Gm } | Type::Complex(element) => self.write_type(element),
            Type::Ptr { element, space } => {
                self.write_type(element);
                self.write_enum_case(Space::KIND, space as u32);
            }
            Type::VReg { element, .. } => self.write_type(element),
            Type::Mask(granularity) => self.write_enum_case(Granularity::KIND, granularity as u32),
            Type::TileBuf(ref tile) => self.write_tile_type(tile),
            Type::MultiTileBuf { slot, count } => {
                self.write_type(slot);
                self.write_number(count);
            }
            Type::ConvTileBuf(ref tile) => {
                self.write_type(tile.element);
                self.write_enum_case(Space::KIND, tile.space as u32);
                self.out.write_count(tile.shape.len());
                self.write_numbers(&tile.shape);
                self.write_numbers(&tile.valid);
                self.write_attr(tile.buffer_size);
                self.write_attr(tile.layout);
            }
            Type::Shaped(ref shaped) => self.write_shaped_type(shaped),
            Type::VmiVReg { lanes, element, layout } => {
                self.write_number(lanes);
                self.write_type(element);
                self.write_optional_attr(layout);
            }
            Type::VmiMask { lanes, granularity, layout } => {
                self.write_number(lanes);
                self.write_enum_case(Granularity::KIND, granularity as u32);
                self.write_optional_attr(layout);
            }
            Type::EventIdArray(size) => self.write_number(size),
            Type::Struct(ref members) | Type::Tuple(ref members) => self.write_types(members),
            Type::Function { ref inputs, ref results } => {
                self.write_types(inputs);
                self.write_types(results);
            }
            Type::Opaque(text) => self.out.write_counted_bytes(&self.module[text]),
        }
    }

    fn write_tile_type(&mut self, tile: &TileBuf) {
        let default_tile = TileBuf::new(Space::Vec, tile.shape, tile.element);
        let has_dynamic_valid_shape = tile.valid == [DYNAMIC; 2];
        let flags = combine_flags([
            (has_dynamic_valid_shape, tile::DYNAMIC_VALID),
            (!has_dynamic_valid_shape && tile.valid != default_tile.valid, tile::VALID),
            (tile.space != default_tile.space, tile::SPACE),
            (tile.block_layout != default_tile.block_layout, tile::BLOCK_LAYOUT),
            (tile.box_layout != default_tile.box_layout, tile::FRACTAL_LAYOUT),
            (tile.fractal != default_tile.fractal, tile::FRACTAL),
            (tile.pad != default_tile.pad, tile::PAD),
            (tile.compact != default_tile.compact, tile::COMPACT),
        ]);
        self.write_type(tile.element);
        self.write_numbers(&tile.shape);
        self.out.write_count(flags);
        if flags & tile::VALID != 0 {
            self.write_numbers(&tile.valid);
        }
        if flags & tile::FRACTAL != 0 {
            self.write_number(tile.fractal.into());
        }
        let cases = [
            (tile::SPACE, Space::KIND, tile.space as u32),
            (tile::BLOCK_LAYOUT, BlockLayout::KIND, tile.block_layout as u32),
            (tile::FRACTAL_LAYOUT, BoxLayout::KIND, tile.box_layout as u32),
            (tile::PAD, enums::PAD_VALUE, tile.pad.into()),
            (tile::COMPACT, enums::COMPACT_MODE, tile.compact.into()),
        ];
        for (flag, kind, value) in cases {
            if flags & flag != 0 {
                self.write_enum_case(kind, value);
            }
        }
    }

    fn write_shaped_type(&mut self, &Shaped { ref shape, element, scalable, layout, space, .. }: &Shaped) {
        let sizes = shape.as_deref().unwrap_or_default();
        let all_dynamic = sizes.iter().all(|&size| size == DYNAMIC);
        let flags = combine_flags([
            (all_dynamic, shaped::ALL_DYNAMIC),
            (layout.is_some(), shaped::LAYOUT),
            (space.is_some(), shaped::SPACE),
            (scalable != 0, shaped::SCALABLE),
        ]);
        self.write_type(element);
        self.out.write_count(shape.as_ref().map_or(0, |shape| shape.len() + 1) << shaped::RANK_SHIFT | flags);
        if !all_dynamic {
            self.write_numbers(sizes);
        }
        for attr in layout.into_iter().chain(space) {
            self.write_attr(attr);
        }
        if scalable != 0 {
            self.out.write_unsigned(scalable);
        }
    }
}

pub fn get_type_tag(ty: &Type) -> usize {
    match ty {
        Type::Integer { sign: Signedness::Signless, .. } => tag::SIGNLESS,
        Type::Integer { sign: Signedness::Signed, .. } => tag::SIGNED,
        Type::Integer { sign: Signedness::Unsigned, .. } => tag::UNSIGNED,
        Type::Named(_) => tag::NAMED,
        Type::Ptr { space: Space::Gm, .. } => tag::GLOBAL_PTR,
        Type::Ptr { .. } => tag::PTR,
        Type::VReg { .. } => tag::VREG,
        Type::Mask(_) => tag::MASK,
        Type::TileBuf(_) => tag::TILE_BUF,
        Type::MultiTileBuf { .. } => tag::MULTI_TILE_BUF,
        Type::ConvTileBuf(_) => tag::CONV_TILE_BUF,
        Type::VmiVReg { .. } => tag::VMI_VREG,
        Type::VmiMask { .. } => tag::VMI_MASK,
        Type::EventIdArray(_) => tag::EVENT_ID_ARRAY,
        Type::Struct(_) => tag::STRUCT,
        Type::Tuple(_) => tag::TUPLE,
        Type::Complex(_) => tag::COMPLEX,
        Type::Function { .. } => tag::FUNCTION,
        Type::Opaque(_) => tag::TEXT,
        Type::Shaped(shaped) => tag::SHAPED + SHAPED.iter().take_while(|&&kind| kind != shaped.kind).count(),
    }
}

/// Reads a case of one of the schema's Rust enums.
macro_rules! read_case {
    ($reader:ident, $enum:ty) => {
        $reader.read_enum_case_as(<$enum>::KIND, <$enum>::from_value)?
    };
}

impl Reader<'_> {
    pub fn define_common_types(&mut self) {
        self.tables.types.extend(COMMON_TYPES.iter().map(|ty| self.module.intern_type(ty.clone())));
    }

    #[inline]
    pub fn read_type(&mut self) -> Result<TypeId, Error> {
        let offset = self.cursor.get_offset();
        match self.cursor.read_index(usize::MAX, "a type")? {
            code @ tag::LIMIT.. => tables::get_table_entry(&self.tables.types, code - tag::LIMIT, offset, "type"),
            tag => {
                let ty = self.read_nested(offset, |reader| reader.read_inline_type(tag, offset))?;
                self.tables.types.push(ty);
                Ok(ty)
            }
        }
    }

    pub fn read_types(&mut self) -> Result<Box<[TypeId]>, Error> {
        (0..self.cursor.read_count("a count of types")?).map(|_| self.read_type()).collect()
    }

    fn read_inline_type(&mut self, tag: usize, offset: usize) -> Result<TypeId, Error> {
        self.record_use(Item::TypeTag(tag));
        let ty = match tag {
            tag::SIGNLESS => Type::signless(self.cursor.read_unsigned_32("a width")?),
            tag::SIGNED => Type::Integer { sign: Signedness::Signed, width: self.cursor.read_unsigned_32("a width")? },
            tag::UNSIGNED => {
                Type::Integer { sign: Signedness::Unsigned, width: self.cursor.read_unsigned_32("a width")? }
            }
            tag::NAMED => {
                let named = self.read_schema_id(NamedType::from_id, "a named type")?;
                self.record_use(Item::Type(named));
                Type::Named(named)
            }
            tag::GLOBAL_PTR => Type::Ptr { element: self.read_type()?, space: Space::Gm },
            tag::PTR => Type::Ptr { element: self.read_type()?, space: read_case!(self, Space) },
            tag::VREG => {
                let element = self.read_type()?;
                let lanes = self.module[element].bits().and_then(|bits| REGISTER_BITS.checked_div(bits));
                Type::VReg { lanes: lanes.unwrap_or(0).into(), element }
            }
            tag::MASK => Type::Mask(read_case!(self, Granularity)),
            tag::TILE_BUF => Type::TileBuf(self.read_tile_type()?),
            tag::MULTI_TILE_BUF => Type::MultiTileBuf { slot: self.read_type()?, count: self.read_number()? },
            tag::CONV_TILE_BUF => {
                let element = self.read_type()?;
                let space = read_case!(self, Space);
                let rank = self.cursor.read_index(limits::RANK + 1, "a rank")?;
                let shape = self.read_numbers(rank)?;
                let valid = self.read_numbers(rank)?;
                let buffer_size = self.read_attr()?;
                let layout = self.read_attr()?;
                Type::ConvTileBuf(Box::new(ConvTileBuf { space, shape, valid, element, buffer_size, layout }))
            }
            tag::VMI_VREG => Type::VmiVReg {
                lanes: self.read_number()?,
                element: self.read_type()?,
                layout: self.read_optional_attr()?,
            },
            tag::VMI_MASK => {
                let lanes = self.read_number()?;
                let granularity = read_case!(self, Granularity);
                Type::VmiMask { lanes, granularity, layout: self.read_optional_attr()? }
            }
            tag::EVENT_ID_ARRAY => Type::EventIdArray(self.read_number()?),
            tag::STRUCT => Type::Struct(self.read_types()?),
            tag::TUPLE => Type::Tuple(self.read_types()?),
            tag::COMPLEX => Type::Complex(self.read_type()?),
            tag::FUNCTION => Type::Function { inputs: self.read_types()?, results: self.read_types()? },
            tag::TEXT => return self.read_and_parse_text(parse_type),
            _ => match SHAPED.get(tag - tag::SHAPED) {
                Some(&kind) => Type::Shaped(self.read_shaped_type(kind)?),
                None => {
                    return Err(make_corruption_error_at(
                        offset,
                        format!("expected a type tag below {}, found {tag}", tag::SHAPED + SHAPED.len()),
                    ));
                }
            },
        };
        self.module.checked_type(ty)
    }

    fn read_tile_type(&mut self) -> Result<TileBuf, Error> {
        let element = self.read_type()?;
        let mut tile = TileBuf::new(Space::Vec, [self.read_number()?, self.read_number()?], element);
        let flags = self.cursor.read_index(tile::LIMIT, "the flags of a tile")?;
        let has_flag = |flag| flags & flag != 0;
        if has_flag(tile::DYNAMIC_VALID) {
            tile.valid = [DYNAMIC; 2];
        }
        if has_flag(tile::VALID) {
            tile.valid = [self.read_number()?, self.read_number()?];
        }
        if has_flag(tile::FRACTAL) {
            let offset = self.cursor.get_offset();
            let fractal = self.read_number()?;
            tile.fractal = fractal.try_into().map_err(|_| {
                Error::new(
                    ErrorKind::Invalid,
                    offset,
                    format!("expected an unsigned 32-bit fractal size, found {fractal}"),
                )
            })?;
        }
        if has_flag(tile::SPACE) {
            tile.space = read_case!(self, Space);
        }
        if has_flag(tile::BLOCK_LAYOUT) {
            tile.block_layout = read_case!(self, BlockLayout);
        }
        if has_flag(tile::FRACTAL_LAYOUT) {
            tile.box_layout = read_case!(self, BoxLayout);
        }
        if has_flag(tile::PAD) {
            tile.pad = self.read_enum_case(enums::PAD_VALUE)? as u8;
        }
        if has_flag(tile::COMPACT) {
            tile.compact = self.read_enum_case(enums::COMPACT_MODE)? as u8;
        }
        Ok(tile)
    }

    fn read_shaped_type(&mut self, kind: TypeKind) -> Result<Shaped, Error> {
        let element = self.read_type()?;
        let flags =
            self.cursor.read_index((limits::RANK + 2) << shaped::RANK_SHIFT, "the rank and flags of a shaped type")?;
        let has_flag = |flag| flags & flag != 0;
        let shape = match (flags >> shaped::RANK_SHIFT).checked_sub(1) {
            Some(rank) if has_flag(shaped::ALL_DYNAMIC) => Some(vec![DYNAMIC; rank].into()),
            rank => rank.map(|rank| self.read_numbers(rank)).transpose()?,
        };
        let layout = if has_flag(shaped::LAYOUT) { Some(self.read_attr()?) } else { None };
        let space = if has_flag(shaped::SPACE) { Some(self.read_attr()?) } else { None };
        let scalable =
            if has_flag(shaped::SCALABLE) { self.cursor.read_unsigned("the scalable dimensions")? } else { 0 };
        Ok(Shaped { kind, shape, element, scalable, layout, space })
    }

    pub fn read_enum_case(&mut self, kind: EnumKind) -> Result<u32, Error> {
        self.read_enum_case_as(kind, |value| kind.def().holds(value).then_some(value))
    }

    pub fn read_enum_case_as<T>(&mut self, kind: EnumKind, convert: impl FnOnce(u32) -> Option<T>) -> Result<T, Error> {
        let offset = self.cursor.get_offset();
        let value = self.cursor.read_unsigned_32("a case")?;
        let case = convert(value)
            .ok_or_else(|| make_corruption_error_at(offset, format!("`{}` has no case {value}", kind.name())))?;
        self.needs.add_case(kind, value, self.schema.history);
        Ok(case)
    }
}

/// A vector register is always full, so its element type determines its lane count.
const REGISTER_BITS: u32 = crate::target::REGISTER_BITS as u32;
