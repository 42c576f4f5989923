//! The invariants that every reader checks for a type or attribute, so that any accepted module round-trips.

use pto_schema::{
    AttrKind, EnumSpelling, Granularity, Signedness, Space, TypeKind as Kind, VmiLayoutKind, enums, records, types,
};

use super::{Attr, AttrId, DYNAMIC, FloatBits, Location, Module, Shaped, TileBuf, Type, TypeId, VmiLayout};
use crate::{Error, ErrorKind, limits, target};

/// The error describes the expected value.
pub(super) type RequirementResult = Result<(), &'static str>;

pub(super) fn require_condition(condition: bool, expected: &'static str) -> RequirementResult {
    if condition { Ok(()) } else { Err(expected) }
}

fn make_invalid_error(expected: &str) -> Error {
    Error::new(ErrorKind::Invalid, None, format!("expected {expected}"))
}

impl Type {
    pub(super) fn check_limits(&self) -> Result<(), Error> {
        let message = if self.bits().is_some_and(|bits| bits > limits::INTEGER_WIDTH) {
            format!("an integer type has at most {} bits", limits::INTEGER_WIDTH)
        } else if self.shape().is_some_and(|shape| shape.len() > limits::RANK) {
            format!("a shape has at most {} dimensions", limits::RANK)
        } else {
            return Ok(());
        };
        Err(Error::new(ErrorKind::Limit, None, message))
    }
}

impl Module {
    /// Validates `ty` and its limits, and interns it. The error has no source position.
    pub fn checked_type(&mut self, ty: Type) -> Result<TypeId, Error> {
        ty.check_limits()?;
        self.check_type(&ty).map_err(make_invalid_error)?;
        let id = self.intern_type(ty);
        self.tables.type_extents[id.index()].check_limits().map(|()| id)
    }

    /// Validates `attr` and its limits, and interns it. The error has no source position.
    pub fn checked_attr(&mut self, attr: Attr) -> Result<AttrId, Error> {
        self.check_attr(&attr).map_err(make_invalid_error)?;
        let id = self.intern_attr(attr);
        self.tables.attr_extents[id.index()].check_limits().map(|()| id)
    }

    fn check_type(&self, ty: &Type) -> RequirementResult {
        match *ty {
            Type::Ptr { space, .. } => require_condition(space != Space::Zero, "a pointer to a real memory"),
            Type::VReg { lanes, element } => {
                let bits = self[element].bits().ok_or("a register of integers or floats")?;
                require_condition(
                    lanes.checked_mul(bits.into()) == Some(target::REGISTER_BITS),
                    "a register of exactly 256 bytes",
                )
            }
            Type::Mask(granularity) => require_condition(granularity != Granularity::Pred, "a mask of b8, b16 or b32"),
            Type::TileBuf(tile) => check_tile(&tile),
            Type::MultiTileBuf { slot, count } => {
                require_condition(self[slot].as_tile().is_some(), "slots that are a !pto.tile_buf")?;
                require_condition((2..=16).contains(&count), "from 2 to 16 slots")
            }
            Type::ConvTileBuf(ref tile) => self.check_conv_tile(tile),
            Type::Shaped(ref shaped) => self.check_shaped_type(shaped),
            Type::VmiVReg { lanes, element, layout } => {
                require_condition(matches!(self[element].bits(), Some(8 | 16 | 32)), "elements of 8, 16 or 32 bits")?;
                let grouped_layout =
                    self.check_vmi_type(lanes, layout)?.filter(|layout| layout.kind == VmiLayoutKind::NumGroups);
                require_condition(
                    grouped_layout.is_none_or(|layout| layout.factor == lanes),
                    "one lane for each of the layout's groups",
                )
            }
            Type::VmiMask { lanes, granularity, layout } => {
                require_condition(granularity != Granularity::Pred || layout.is_none(), "no layout on a `pred` mask")?;
                self.check_vmi_type(lanes, layout).map(drop)
            }
            Type::Struct(ref members) => {
                let is_storable = |&member: &TypeId| match self[member] {
                    Type::Integer { width, .. } => matches!(width, 8 | 16 | 32 | 64),
                    Type::Named(types::F16 | types::BF16 | types::F32 | types::F64) | Type::Struct(_) => true,
                    _ => false,
                };
                require_condition(!members.is_empty(), "a struct with at least one member")?;
                require_condition(
                    members.iter().all(is_storable),
                    "members that are structs, or numbers of 8, 16, 32 or 64 bits",
                )
            }
            Type::Complex(element) => {
                require_condition(self.is_numeric_type(element), "a complex type of integers or floats")
            }
            _ => Ok(()),
        }
    }

    fn is_numeric_type(&self, ty: TypeId) -> bool {
        matches!(self[ty].kind(), Kind::Integer | Kind::Float)
    }

    fn check_vmi_type(&self, lanes: i64, layout: Option<AttrId>) -> Result<Option<VmiLayout>, &'static str> {
        require_condition(lanes > 0, "at least one lane")?;
        match layout.map(|layout| &self[layout]) {
            Some(Attr::VmiLayout(layout)) => Ok(Some(**layout)),
            Some(_) => Err("a #pto.vmi.layout"),
            None => Ok(None),
        }
    }

    fn check_shaped_type(
        &self,
        &Shaped { kind, ref shape, element, scalable, layout, space }: &Shaped,
    ) -> RequirementResult {
        let sizes = shape.as_deref().unwrap_or_default();
        let are_sizes_positive = sizes.iter().all(|&size| size > 0);
        require_condition(sizes.iter().all(|&size| size >= 0 || size == DYNAMIC), "sizes that are not negative")?;
        require_condition(
            shape.is_some() || matches!(kind, Kind::Tensor | Kind::MemRef) && layout.is_none(),
            "a ranked shape",
        )?;
        require_condition(
            scalable == 0 || kind == Kind::Vector && scalable.ilog2() < sizes.len() as u32,
            "no scalable size",
        )?;
        require_condition(space.is_none() || kind == Kind::MemRef, "no memory space")?;
        let is_builtin_element =
            matches!(self[element].kind(), Kind::Integer | Kind::Index | Kind::Float | Kind::Complex | Kind::Vector);
        match (kind, layout.map(|layout| &self[layout])) {
            (Kind::Vector, None) => {
                require_condition(are_sizes_positive, "a vector of static, positive sizes")?;
                require_condition(
                    self.is_numeric_type(element) || element == TypeId::INDEX,
                    "a vector of integers, floats or index",
                )
            }
            (Kind::LocalArray, None) => {
                require_condition(are_sizes_positive && !sizes.is_empty(), "an array of static, positive sizes")?;
                require_condition(self.is_numeric_type(element), "an array of integers or floats")
            }
            (Kind::TensorView | Kind::PartitionTensorView, Some(layout)) => require_condition(
                matches!(layout, Attr::Enum { kind: enums::LAYOUT | enums::CONV_LAYOUT, .. }),
                "a #pto.layout or a #pto.conv_layout",
            ),
            (Kind::MemRef, layout) => {
                let is_byte = self[element].kind() == Kind::LowPrecision && self[element].bits() == Some(8);
                require_condition(
                    is_builtin_element || is_byte || self[element].kind() == Kind::MemRef,
                    "a memref of numbers",
                )?;
                let rank_matches =
                    !matches!(layout, Some(Attr::Strided(strided)) if strided.strides.len() != sizes.len());
                require_condition(rank_matches, "a stride for each dimension")?;
                require_condition(
                    layout.is_none_or(|layout| self.is_memref_layout(layout)),
                    "strides or an affine map",
                )?;
                let is_space =
                    |space: &Attr| !self.is_memref_layout(space) && !matches!(space, Attr::Int { value: 0, .. });
                require_condition(space.is_none_or(|space| is_space(&self[space])), "a memory space")
            }
            (Kind::Tensor, _) => require_condition(
                !matches!(
                    self[element].kind(),
                    Kind::None | Kind::Tensor | Kind::MemRef | Kind::Tuple | Kind::Function
                ),
                "a tensor of numbers, or of a dialect's types",
            ),
            (Kind::TensorView | Kind::PartitionTensorView | Kind::Tile, None) => Ok(()),
            _ => Err("a shaped type, with a layout only if it takes one"),
        }
    }

    pub(crate) fn is_memref_layout(&self, attr: &Attr) -> bool {
        matches!(attr, Attr::Strided(_))
            || matches!(attr, Attr::Opaque(text, _) if self[*text].starts_with(b"affine_map"))
    }

    fn check_attr(&self, attr: &Attr) -> RequirementResult {
        match *attr {
            Attr::Int { ty, value } => require_condition(
                matches!(self[ty].integer_format(), Some((_, ..=64))) && self.truncate_to_type(ty, value) == value,
                "an integer that fits its type",
            ),
            Attr::WideInt { ty, ref value } => {
                let is_negative = value.sign() == num_bigint::Sign::Minus;
                let is_valid = match self[ty].integer_format() {
                    Some((Signedness::Unsigned, width @ 65..)) => !is_negative && value.bits() <= width.into(),
                    Some((_, width @ 65..)) => {
                        (if is_negative { (!&**value).bits() } else { value.bits() }) < width.into()
                    }
                    _ => false,
                };
                require_condition(is_valid, "an integer that fits its type")
            }
            Attr::Float { ty, bits: FloatBits(bits) } => require_condition(
                self[ty].float_format().is_some_and(|format| bits.checked_shr(format.bits).unwrap_or(0) == 0),
                "a float that fits its type",
            ),
            Attr::Symbol(ref path) => require_condition(!path.is_empty(), "a symbol's name"),
            Attr::Dictionary(ref entries) => {
                require_condition(
                    entries.iter().all(|entry| !self[entry.0].is_empty()),
                    "attribute names that are not empty",
                )?;
                require_condition(entries.is_sorted_by(|a, b| self[a.0] < self[b.0]), "each attribute name once")
            }
            Attr::DenseArray { element, ref values } => {
                let has_whole_bytes = self[element].bits().is_some_and(|bits| bits % 8 == 0) || element == TypeId::I1;
                require_condition(
                    self.is_numeric_type(element) && has_whole_bytes,
                    "an array of i1, or of numbers of whole bytes",
                )?;
                require_condition(
                    values.iter().all(|&value| self.is_element_of_type(value, element)),
                    "elements of the array's type",
                )
            }
            Attr::Dense { ty, ref values } => self.check_dense_elements(&self[ty], values),
            Attr::Enum { kind, value } => require_condition(
                kind.def().holds(value) && !matches!(kind.def().spelling, EnumSpelling::Integer(_)),
                "a case of the enum",
            ),
            Attr::Record { kind, ref fields } => {
                let declared = kind.def().fields;
                let is_valid = |(field, def): (&Option<AttrId>, &pto_schema::AttrDef)| {
                    field.map_or(def.optional, |field| self.is_of_kind(field, def.kind))
                };
                require_condition(
                    fields.len() == declared.len() && fields.iter().zip(declared).all(is_valid),
                    "each field, of its kind",
                )?;
                if kind == records::CONV_TILE_CONFIG { self.check_conv_config(fields) } else { Ok(()) }
            }
            Attr::VmiLayout(ref layout) => check_vmi_layout(**layout),
            Attr::Location(ref location) => self.check_location(location),
            _ => Ok(()),
        }
    }

    fn check_dense_elements(&self, ty: &Type, values: &[AttrId]) -> RequirementResult {
        let shaped = ty.element().zip(ty.element_count()).filter(|_| matches!(ty.kind(), Kind::Vector | Kind::Tensor));
        let (element, count) = shaped.ok_or("a vector or tensor of static shape")?;
        require_condition(
            values.iter().all(|&value| self.is_element_of_type(value, element)),
            "elements of the type's element type",
        )?;
        let has_all_elements =
            values.len() as i64 == count && (count == 0 || values.iter().any(|value| *value != values[0]));
        require_condition(has_all_elements || values.len() == 1 && count > 0, "one value, or one for each element")
    }

    fn is_element_of_type(&self, value: AttrId, element: TypeId) -> bool {
        match (&self[value], &self[element]) {
            (Attr::Int { ty, .. } | Attr::WideInt { ty, .. } | Attr::Float { ty, .. }, _) => *ty == element,
            (Attr::Array(parts), Type::Complex(part)) => {
                parts.len() == 2 && parts.iter().all(|&component| self.is_element_of_type(component, *part))
            }
            (Attr::String(_), ty) => !matches!(ty.kind(), Kind::Integer | Kind::Index | Kind::Float | Kind::Complex),
            _ => false,
        }
    }

    fn check_location(&self, location: &Location) -> RequirementResult {
        let get_location = |id: &AttrId| if let Attr::Location(location) = &self[*id] { Some(location) } else { None };
        let is_known_location = |id: &AttrId| get_location(id).is_some_and(|location| *location != Location::Unknown);
        let is_canonical = match location {
            Location::Unknown | Location::File { .. } => true,
            Location::Name { inner, .. } => inner.as_ref().is_none_or(is_known_location),
            Location::CallSite { callee, caller } => get_location(callee).is_some() && get_location(caller).is_some(),
            Location::Fused(fused) => {
                *location == self.fuse_locations(fused.metadata, &fused.parts)
                    && fused.parts.iter().all(is_known_location)
            }
        };
        require_condition(is_canonical, "a location in its simplest form")
    }

    /// Whether `attr` satisfies a declaration of `kind`.
    pub(crate) fn is_of_kind(&self, attr: AttrId, kind: AttrKind) -> bool {
        match (kind, &self[attr]) {
            (AttrKind::Number(expected), Attr::Int { ty, .. } | Attr::WideInt { ty, .. } | Attr::Float { ty, .. }) => {
                self[*ty] == expected.into()
            }
            (AttrKind::IntArray(width), Attr::DenseArray { element, .. }) => self[*element] == Type::signless(width),
            (AttrKind::Enum(expected), Attr::Enum { kind, .. }) => expected == *kind,
            (AttrKind::Enum(expected), &Attr::Int { ty, value }) => {
                matches!(expected.def().spelling, EnumSpelling::Integer(width) if self[ty] == Type::signless(width))
                    && u32::try_from(value).is_ok_and(|value| expected.def().holds(value))
            }
            (AttrKind::Record(expected), Attr::Record { kind, .. }) => expected == *kind,
            (AttrKind::Typed, attr) => attr.ty().is_some(),
            (AttrKind::Unit, Attr::Unit)
            | (AttrKind::String, Attr::String(_))
            | (AttrKind::Symbol, Attr::Symbol(_))
            | (AttrKind::Type, Attr::Type(_))
            | (AttrKind::Integer, Attr::Int { .. } | Attr::WideInt { .. })
            | (AttrKind::Float, Attr::Float { .. })
            | (AttrKind::Dense, Attr::Dense { .. })
            | (AttrKind::Array, Attr::Array(_))
            | (AttrKind::Dictionary, Attr::Dictionary(_))
            | (AttrKind::Any, _) => true,
            _ => false,
        }
    }
}

fn check_tile(tile: &TileBuf) -> RequirementResult {
    require_condition(
        !matches!(tile.space, Space::Zero | Space::Gm),
        "a tile in vec, mat, left, right, acc, bias or scaling",
    )?;
    require_condition(tile.shape.iter().all(|&size| size > 0), "a tile of static, positive size")?;
    check_valid_shape(&tile.shape, &tile.valid)?;
    require_condition(target::FRACTAL_SIZES.contains(&tile.fractal), "a fractal size of 32, 512 or 1024")?;
    require_condition(enums::PAD_VALUE.def().holds(tile.pad.into()), "a pad from 0 to 3")?;
    require_condition(enums::COMPACT_MODE.def().holds(tile.compact.into()), "a compact mode from 0 to 2")
}

fn check_valid_shape(shape: &[i64], valid: &[i64]) -> RequirementResult {
    let is_in_bounds = |(valid, size): (&i64, &i64)| *valid == DYNAMIC || (0..=*size).contains(valid);
    require_condition(
        valid.len() == shape.len() && valid.iter().zip(shape).all(is_in_bounds),
        "a valid shape within the tile's shape",
    )
}

fn check_vmi_layout(VmiLayout { kind, factor, slots, lane_stride }: VmiLayout) -> RequirementResult {
    require_condition(lane_stride > 0, "a positive lane stride")?;
    require_condition(
        slots == 0 || slots > 0 && kind == VmiLayoutKind::NumGroups,
        "a positive count of slots, only with `num_groups`",
    )?;
    match kind {
        VmiLayoutKind::Contiguous => require_condition(factor == 1, "no factor in a contiguous layout"),
        VmiLayoutKind::NumGroups => require_condition(factor > 0, "at least one group"),
        VmiLayoutKind::Deinterleaved | VmiLayoutKind::BlockDeinterleaved => {
            require_condition(matches!(factor, 2 | 4), "a factor of 2 or 4")?;
            require_condition(
                kind == VmiLayoutKind::Deinterleaved || lane_stride == 1,
                "no lane stride in a block layout",
            )
        }
    }
}
