//! Types.

use pto_schema::cases::CompactMode;
use pto_schema::{
    BlockLayout, BoxLayout, FloatFormat, Granularity, NamedType, Signedness, Space, TypeKind, TypeLiteral, types,
};

use super::{AttrId, StrId, TypeId};

/// A size that is known only at run time: `?`.
pub const DYNAMIC: i64 = i64::MIN;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    Integer {
        sign: Signedness,
        width: u32,
    },
    /// `index`, a float, a low-precision type or a handle.
    Named(NamedType),
    Ptr {
        element: TypeId,
        space: Space,
    },
    VReg {
        lanes: i64,
        element: TypeId,
    },
    Mask(Granularity),
    TileBuf(TileBuf),
    MultiTileBuf {
        slot: TypeId,
        count: i64,
    },
    /// Boxed, since it is rare and would make every type larger.
    ConvTileBuf(Box<ConvTileBuf>),
    Shaped(Shaped),
    VmiVReg {
        lanes: i64,
        element: TypeId,
        layout: Option<AttrId>,
    },
    VmiMask {
        lanes: i64,
        granularity: Granularity,
        layout: Option<AttrId>,
    },
    EventIdArray(i64),
    Struct(Box<[TypeId]>),
    Tuple(Box<[TypeId]>),
    Complex(TypeId),
    Function {
        inputs: Box<[TypeId]>,
        results: Box<[TypeId]>,
    },
    /// A type of another dialect, as its whole text.
    Opaque(StrId),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TileBuf {
    pub space: Space,
    pub shape: [i64; 2],
    pub valid: [i64; 2],
    pub element: TypeId,
    pub block_layout: BlockLayout,
    pub box_layout: BoxLayout,
    pub fractal: u32,
    /// A case of the `pad_value` enum.
    pub pad: u8,
    /// A case of the `compact_mode` enum.
    pub compact: u8,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ConvTileBuf {
    pub space: Space,
    pub shape: Box<[i64]>,
    pub valid: Box<[i64]>,
    pub element: TypeId,
    pub buffer_size: AttrId,
    pub layout: AttrId,
}

/// A vector, tensor, memref, view, `!pto.tile` or local array.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Shaped {
    pub kind: TypeKind,
    /// `None` for an unranked tensor or memref.
    pub shape: Option<Box<[i64]>>,
    pub element: TypeId,
    /// A bit for each scalable dimension of a vector.
    pub scalable: u64,
    /// The layout of a view or memref, or the encoding of a tensor.
    pub layout: Option<AttrId>,
    /// The memory space of a memref.
    pub space: Option<AttrId>,
}

impl TileBuf {
    /// A tile with the default of each parameter that the compact syntax may omit.
    pub fn new(space: Space, shape: [i64; 2], element: TypeId) -> Self {
        Self {
            space,
            shape,
            valid: shape,
            element,
            block_layout: BlockLayout::RowMajor,
            box_layout: BoxLayout::NoneBox,
            fractal: 512,
            pad: 0,
            compact: 0,
        }
    }

    /// Whether each row or column is padded by one element beyond the shape.
    pub fn has_gaps(&self) -> bool {
        self.compact == CompactMode::RowPlusOne as u8
    }
}

impl Shaped {
    pub fn new(kind: TypeKind, shape: impl Into<Box<[i64]>>, element: TypeId) -> Self {
        Self { kind, shape: Some(shape.into()), element, scalable: 0, layout: None, space: None }
    }
}

impl From<TypeLiteral> for Type {
    fn from(literal: TypeLiteral) -> Self {
        match literal {
            TypeLiteral::Integer(sign, width) => Self::Integer { sign, width },
            TypeLiteral::Named(named) => Self::Named(named),
        }
    }
}

impl Type {
    pub const fn signless(width: u32) -> Self {
        Self::Integer { sign: Signedness::Signless, width }
    }

    #[inline]
    pub fn is(&self, literal: TypeLiteral) -> bool {
        match (self, literal) {
            (&Self::Integer { sign, width }, TypeLiteral::Integer(expected, bits)) => (sign, width) == (expected, bits),
            (&Self::Named(named), TypeLiteral::Named(expected)) => named == expected,
            _ => false,
        }
    }

    pub fn kind(&self) -> TypeKind {
        match self {
            Self::Integer { .. } => TypeKind::Integer,
            Self::Named(named) => named.def().class,
            Self::Ptr { .. } => TypeKind::Ptr,
            Self::VReg { .. } => TypeKind::VReg,
            Self::Mask(_) => TypeKind::Mask,
            Self::TileBuf(_) => TypeKind::TileBuf,
            Self::MultiTileBuf { .. } => TypeKind::MultiTileBuf,
            Self::ConvTileBuf(_) => TypeKind::ConvTileBuf,
            Self::Shaped(shaped) => shaped.kind,
            Self::VmiVReg { .. } => TypeKind::VmiVReg,
            Self::VmiMask { .. } => TypeKind::VmiMask,
            Self::EventIdArray(_) => TypeKind::EventIdArray,
            Self::Struct(_) => TypeKind::Struct,
            Self::Tuple(_) => TypeKind::Tuple,
            Self::Complex(_) => TypeKind::Complex,
            Self::Function { .. } => TypeKind::Function,
            Self::Opaque(_) => TypeKind::Opaque,
        }
    }

    pub fn element(&self) -> Option<TypeId> {
        match *self {
            Self::Ptr { element, .. }
            | Self::VReg { element, .. }
            | Self::VmiVReg { element, .. }
            | Self::TileBuf(TileBuf { element, .. })
            | Self::Shaped(Shaped { element, .. })
            | Self::Complex(element) => Some(element),
            Self::ConvTileBuf(ref tile) => Some(tile.element),
            _ => None,
        }
    }

    pub fn shape(&self) -> Option<&[i64]> {
        match self {
            Self::TileBuf(tile) => Some(&tile.shape),
            Self::ConvTileBuf(tile) => Some(&tile.shape),
            Self::Shaped(shaped) => shaped.shape.as_deref(),
            _ => None,
        }
    }

    pub fn valid_shape(&self) -> Option<&[i64]> {
        match self {
            Self::TileBuf(tile) => Some(&tile.valid),
            Self::ConvTileBuf(tile) => Some(&tile.valid),
            _ => None,
        }
    }

    /// The lane count of a register, a VMI mask or a builtin vector.
    pub fn lanes(&self) -> Option<i64> {
        match self {
            Self::VReg { lanes, .. } | Self::VmiVReg { lanes, .. } | Self::VmiMask { lanes, .. } => Some(*lanes),
            _ if self.kind() == TypeKind::Vector => self.element_count(),
            _ => None,
        }
    }

    /// The product of a static shape.
    pub fn element_count(&self) -> Option<i64> {
        self.shape()?.iter().try_fold(1i64, |count, &size| count.checked_mul(size).filter(|_| size != DYNAMIC))
    }

    pub fn layout(&self) -> Option<AttrId> {
        match *self {
            Self::VmiVReg { layout, .. } | Self::VmiMask { layout, .. } | Self::Shaped(Shaped { layout, .. }) => layout,
            Self::ConvTileBuf(ref tile) => Some(tile.layout),
            _ => None,
        }
    }

    /// A scalar's width; `index` has none.
    pub fn bits(&self) -> Option<u32> {
        match self {
            Self::Integer { width, .. } => Some(*width),
            Self::Named(named) => named.def().bits,
            _ => None,
        }
    }

    /// The signedness and width of an integer or `index`.
    pub fn integer_format(&self) -> Option<(Signedness, u32)> {
        match *self {
            Self::Integer { sign, width } => Some((sign, width)),
            Self::Named(types::INDEX) => Some((Signedness::Signless, 64)),
            _ => None,
        }
    }

    pub fn float_format(&self) -> Option<FloatFormat> {
        match self {
            Self::Named(named) => named.def().float,
            _ => None,
        }
    }

    pub fn as_tile(&self) -> Option<&TileBuf> {
        match self {
            Self::TileBuf(tile) => Some(tile),
            _ => None,
        }
    }

    /// The inputs and results of a function type.
    pub fn as_function(&self) -> Option<(&[TypeId], &[TypeId])> {
        match self {
            Self::Function { inputs, results } => Some((inputs, results)),
            _ => None,
        }
    }
}
