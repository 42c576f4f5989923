//! Attributes, locations among them.

use num_bigint::BigInt;
use pto_schema::{EnumKind, RecordKind, VmiLayoutKind};

use super::{AttrId, StrId, TypeId};

/// A named attribute.
pub type Entry = (StrId, AttrId);

/// An attribute. Rare, large variants are boxed, since a module may have an attribute for each op.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Attr {
    Unit,
    /// Of an integer type of up to 64 bits, or `index`. The value is zero-extended for `i1` and unsigned types,
    /// and sign-extended otherwise; [`Module::int`](super::Module::int) normalizes it.
    Int {
        ty: TypeId,
        value: i64,
    },
    /// An integer of more than 64 bits; never negative if `ty` is unsigned.
    WideInt {
        ty: TypeId,
        value: Box<BigInt>,
    },
    Float {
        ty: TypeId,
        bits: FloatBits,
    },
    String(StrId),
    TypedString(StrId, TypeId),
    Type(TypeId),
    /// `@outer::@inner`
    Symbol(Box<[StrId]>),
    Array(Box<[AttrId]>),
    /// Sorted by name.
    Dictionary(Box<[Entry]>),
    /// `array<i32: 1, 2>`; the elements are numbers of that type.
    DenseArray {
        element: TypeId,
        values: Box<[AttrId]>,
    },
    /// `dense<...>`: one value if all are equal, else all in row-major order. A complex value is an array of two.
    Dense {
        ty: TypeId,
        values: Box<[AttrId]>,
    },
    Enum {
        kind: EnumKind,
        value: u32,
    },
    /// A value for each field that the schema declares.
    Record {
        kind: RecordKind,
        fields: Box<[Option<AttrId>]>,
    },
    VmiLayout(Box<VmiLayout>),
    Strided(Box<Strided>),
    Location(Location),
    /// An attribute that is not parsed, such as another dialect's: its text and its trailing type.
    Opaque(StrId, Option<TypeId>),
}

/// The bit pattern of a float. It is packed, since the alignment of `u128` would make [`Attr`] a third larger.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(Rust, packed(8))]
pub struct FloatBits(pub u128);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Strided {
    pub strides: Box<[i64]>,
    pub offset: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct VmiLayout {
    pub kind: VmiLayoutKind,
    pub factor: i64,
    pub slots: i64,
    pub lane_stride: i64,
}

/// The `AttrId`s are locations too, except a fused one's metadata.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Location {
    Unknown,
    File { path: StrId, line: u32, column: u32 },
    Name { name: StrId, inner: Option<AttrId> },
    CallSite { callee: AttrId, caller: AttrId },
    Fused(Box<Fused>),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Fused {
    pub metadata: Option<AttrId>,
    pub parts: Box<[AttrId]>,
}

impl Location {
    pub(crate) fn new_fused(metadata: Option<AttrId>, parts: Box<[AttrId]>) -> Self {
        Self::Fused(Box::new(Fused { metadata, parts }))
    }
}

impl Attr {
    pub fn float(ty: TypeId, bits: u128) -> Self {
        Self::Float { ty, bits: FloatBits(bits) }
    }

    /// Dense elements, kept as one value if all are equal.
    pub fn dense(ty: TypeId, mut values: Vec<AttrId>) -> Self {
        if values.iter().all(|value| *value == values[0]) {
            values.truncate(1);
        }
        Self::Dense { ty, values: values.into() }
    }

    /// The type of a number, or of dense elements.
    pub fn ty(&self) -> Option<TypeId> {
        match *self {
            Self::Int { ty, .. } | Self::WideInt { ty, .. } | Self::Float { ty, .. } | Self::Dense { ty, .. } => {
                Some(ty)
            }
            Self::TypedString(_, ty) => Some(ty),
            Self::Opaque(_, ty) => ty,
            _ => None,
        }
    }

    /// An integer's value, or an enum's number.
    pub fn as_int(&self) -> Option<i64> {
        match *self {
            Self::Int { value, .. } => Some(value),
            Self::Enum { value, .. } => Some(value.into()),
            _ => None,
        }
    }

    /// A string, or the name in a symbol that is not nested.
    pub fn as_name(&self) -> Option<StrId> {
        match self {
            Self::String(name) => Some(*name),
            Self::Symbol(path) if path.len() == 1 => Some(path[0]),
            _ => None,
        }
    }

    /// The elements of an array, or the stored ones of a dense array or dense elements.
    pub fn elements(&self) -> Option<&[AttrId]> {
        match self {
            Self::Array(values) | Self::DenseArray { values, .. } | Self::Dense { values, .. } => Some(values),
            _ => None,
        }
    }

    /// The field `name` of a record, if it is present.
    pub fn get_field(&self, name: pto_schema::FieldName) -> Option<AttrId> {
        let Self::Record { kind, fields } = self else { return None };
        fields[kind.def().fields.iter().position(|field| field.name.as_str() == name.as_str())?]
    }

    pub fn entries(&self) -> Option<&[Entry]> {
        match self {
            Self::Dictionary(entries) => Some(entries),
            _ => None,
        }
    }
}
