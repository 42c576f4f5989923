//! Op signatures.

use std::hash::{Hash, Hasher};
use std::ops::Range;

use pto_schema::{Field, Group, OpKind};
use smallvec::{SmallVec, smallvec};

use super::{AttrId, TypeId};

/// A list of types with inline storage, which nearly always avoids an allocation.
pub type Types = SmallVec<[TypeId; 4]>;

/// Everything about an op except the values, regions and blocks that it refers to. Its ids belong to one module.
#[derive(Clone, Copy, Debug, Eq)]
pub struct Signature<'a> {
    pub kind: OpKind,
    /// A slot for each attribute that the schema declares. One with a default is never `None`.
    pub attrs: &'a [Option<AttrId>],
    /// The attributes that the schema does not declare: a dictionary, never an empty one.
    pub extra: Option<AttrId>,
    /// The length of each operand group, if the op has the trait `segments`; else empty.
    pub segments: &'a [u32],
    pub operand_types: &'a [TypeId],
    pub result_types: &'a [TypeId],
    pub region_count: u32,
    pub successor_count: u32,
}

/// An owned, mutable [`Signature`], with the same fields.
#[derive(Clone, Debug)]
pub struct SignatureBuf {
    pub kind: OpKind,
    pub attrs: SmallVec<[Option<AttrId>; 8]>,
    pub extra: Option<AttrId>,
    pub segments: SmallVec<[u32; 4]>,
    pub operand_types: Types,
    pub result_types: Types,
    pub region_count: u32,
    pub successor_count: u32,
}

/// The lists are short and often empty, so loops are faster than the `memcmp` calls of a derived implementation.
impl PartialEq for Signature<'_> {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        fn are_slices_equal<T: PartialEq>(a: &[T], b: &[T]) -> bool {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| a == b)
        }
        (self.kind, self.extra, self.region_count, self.successor_count)
            == (other.kind, other.extra, other.region_count, other.successor_count)
            && are_slices_equal(self.attrs, other.attrs)
            && are_slices_equal(self.segments, other.segments)
            && are_slices_equal(self.operand_types, other.operand_types)
            && are_slices_equal(self.result_types, other.result_types)
    }
}

impl Hash for Signature<'_> {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        // The hasher mixes a `u128` with one multiplication, and packs smaller numbers with slower, variable shifts.
        let encode_attr = |attr: Option<AttrId>| attr.map_or(0, |attr| attr.index() as u32 + 1);
        let counts = self.region_count << 16 ^ self.successor_count;
        state.write_u128(
            u128::from(counts) << 64 | u128::from(encode_attr(self.extra)) << 32 | u128::from(self.kind.id()),
        );
        for attr in self.attrs {
            state.write_u128(encode_attr(*attr).into());
        }
        for &length in self.segments {
            state.write_u128(length.into());
        }
        for ty in self.operand_types {
            state.write_u128(ty.0.into());
        }
        for ty in self.result_types {
            state.write_u128(ty.0.into());
        }
    }
}

impl SignatureBuf {
    /// A signature of `kind` with empty attribute slots and no operands, results, regions or successors.
    pub fn new(kind: OpKind) -> Self {
        Self {
            kind,
            attrs: smallvec![None; kind.def().attributes.len()],
            extra: None,
            segments: SmallVec::new(),
            operand_types: Types::new(),
            result_types: Types::new(),
            region_count: 0,
            successor_count: 0,
        }
    }

    /// Becomes `SignatureBuf::new(kind)`, keeping its allocations.
    pub fn reset(&mut self, kind: OpKind) {
        self.attrs.clear();
        // For so few slots, this is faster than `resize`.
        for _ in kind.def().attributes {
            self.attrs.push(None);
        }
        self.segments.clear();
        self.operand_types.clear();
        self.result_types.clear();
        self.kind = kind;
        self.extra = None;
        self.region_count = 0;
        self.successor_count = 0;
    }

    /// Borrows the buffer as a [`Signature`].
    #[inline(always)]
    pub fn view(&self) -> Signature<'_> {
        Signature {
            kind: self.kind,
            attrs: &self.attrs,
            extra: self.extra,
            segments: &self.segments,
            operand_types: &self.operand_types,
            result_types: &self.result_types,
            region_count: self.region_count,
            successor_count: self.successor_count,
        }
    }

    pub(crate) fn get_field_types_mut(&mut self, field: Field) -> &mut [TypeId] {
        let (range, types) = match field {
            Field::Operand(group) => (self.view().operand_range(group.into()), &mut self.operand_types),
            Field::Result(group) => (self.view().result_range(group.into()), &mut self.result_types),
            Field::Attr(_) => return &mut [],
        };
        &mut types[range]
    }
}

impl<'a> Signature<'a> {
    /// An owned copy, to modify and pass to [`Module::intern_signature`](super::Module::intern_signature).
    pub fn to_buf(self) -> SignatureBuf {
        SignatureBuf {
            kind: self.kind,
            attrs: SmallVec::from_slice(self.attrs),
            extra: self.extra,
            segments: SmallVec::from_slice(self.segments),
            operand_types: Types::from_slice(self.operand_types),
            result_types: Types::from_slice(self.result_types),
            region_count: self.region_count,
            successor_count: self.successor_count,
        }
    }

    /// The counts of operands, results, regions and successors.
    #[inline]
    pub(crate) fn get_counts(&self) -> [usize; 4] {
        [self.operand_types.len(), self.result_types.len(), self.region_count as usize, self.successor_count as usize]
    }

    /// The declared attributes that are present, then the dictionary of undeclared ones.
    #[inline]
    pub(super) fn iter_present_attrs(&self) -> impl Iterator<Item = AttrId> + use<'a> {
        self.attrs.iter().filter_map(|&attr| attr).chain(self.extra)
    }

    /// The operand types, then the result types.
    #[inline]
    pub fn types(&self) -> impl Iterator<Item = &'a TypeId> + use<'a> {
        self.operand_types.iter().chain(self.result_types)
    }

    /// The index range of the operand group `group`, clamped to the operand count even if the segments are invalid.
    #[inline(always)]
    pub fn operand_range(&self, group: usize) -> Range<usize> {
        let total = self.operand_types.len();
        let range = match self.segments.get(group) {
            Some(&len) => {
                let start = self.segments[..group].iter().map(|&len| len as usize).sum();
                start..start + len as usize
            }
            None => Group::share(&self.kind.def().operands, group, total),
        };
        range.start.min(total)..range.end.min(total)
    }

    /// The index range of the result group `group`, clamped to the result count.
    #[inline]
    pub fn result_range(&self, group: usize) -> Range<usize> {
        let total = self.result_types.len();
        let range = Group::share(&self.kind.def().results, group, total);
        range.start.min(total)..range.end.min(total)
    }

    /// The types of an operand or result group.
    #[inline(always)]
    pub fn field_types(&self, field: Field) -> &'a [TypeId] {
        match field {
            Field::Operand(group) => &self.operand_types[self.operand_range(group.into())],
            Field::Result(group) => &self.result_types[self.result_range(group.into())],
            Field::Attr(_) => &[],
        }
    }
}
