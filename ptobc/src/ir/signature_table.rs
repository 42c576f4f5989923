//! The interning table for signatures.
//!
//! A module may have a signature per op, but few differ in more than their types and attributes. The remaining fields
//! are interned separately, as a `SignatureShape`.

use std::ops::Range;

use pto_schema::{OpDef, OpKind};

use super::{AttrId, Module, Signature, SignatureId, TypeId};
use crate::interner::HashIndex;
use crate::span::Span;

const TYPICAL_SHAPE_COUNT: usize = 112;

#[derive(Clone, Default)]
pub(super) struct SignatureTable {
    pools: SignaturePools,
    index: HashIndex,
    shape_index: HashIndex,
}

#[derive(Clone, Default)]
struct SignaturePools {
    entries: Vec<SignatureEntry>,
    attrs: Vec<Option<AttrId>>,
    /// For each entry, its operand types and then its result types.
    types: Vec<TypeId>,
    shapes: Vec<SignatureShape>,
    segments: Vec<u32>,
    /// For each shape, the index range of each operand group.
    groups: Vec<Span>,
}

#[derive(Clone, Copy)]
struct SignatureEntry {
    shape: u32,
    first_type: u32,
    first_attr: u32,
    extra: Option<AttrId>,
}

#[derive(Clone, Copy)]
pub(super) struct SignatureShape {
    pub kind: OpKind,
    pub def: &'static OpDef,
    attr_count: u8,
    segment_count: u8,
    first_segment: u32,
    first_group: u32,
    pub operand_count: u32,
    pub result_count: u32,
    pub region_count: u32,
    pub successor_count: u32,
}

/// The key of a shape: the kind, the segments, and the counts of operands, results, regions and successors.
#[derive(PartialEq, Eq, Hash)]
struct ShapeKey<'a>(OpKind, &'a [u32], [u32; 4]);

impl<'a> ShapeKey<'a> {
    #[inline(always)]
    fn from_signature(signature: Signature<'a>) -> Self {
        Self(signature.kind, signature.segments, signature.get_counts().map(|count| count as u32))
    }
}

/// The data that `Module::try_add_op` needs to create another op with the same signature.
#[derive(Clone, Copy)]
pub(crate) struct OpPrototype {
    pub signature: SignatureId,
    first_type: u32,
    /// `u32::MAX`, which is out of range of the pool, if the op has regions, successors or several results.
    operand_count: u32,
    /// `TypeId::UNSET` if the op has no result.
    result_type: TypeId,
}

impl OpPrototype {
    pub fn from_signature(module: &Module, signature: SignatureId) -> Self {
        let table = &module.tables.signatures;
        let shape = table.get_shape(signature);
        let is_simple = shape.result_count <= 1 && shape.region_count | shape.successor_count == 0;
        Self {
            signature,
            first_type: table.pools.entries[signature.index()].first_type,
            operand_count: if is_simple { shape.operand_count } else { u32::MAX },
            result_type: module.get_signature(signature).result_types.first().copied().unwrap_or(TypeId::UNSET),
        }
    }
}

/// Cannot panic, so the optimizer eliminates it where the caller does not read the slice.
#[inline(always)]
fn get_pool_slice<T>(pool: &[T], start: u32, len: impl Into<u32>) -> &[T] {
    pool.get(start as usize..start as usize + len.into() as usize).unwrap_or_default()
}

impl SignaturePools {
    #[inline(always)]
    fn get(&self, index: usize) -> Signature<'_> {
        let SignatureEntry { shape, first_type, first_attr, extra } = self.entries[index];
        let shape = &self.shapes[shape as usize];
        Signature {
            kind: shape.kind,
            attrs: get_pool_slice(&self.attrs, first_attr, shape.attr_count),
            extra,
            segments: get_pool_slice(&self.segments, shape.first_segment, shape.segment_count),
            operand_types: get_pool_slice(&self.types, first_type, shape.operand_count),
            result_types: get_pool_slice(&self.types, first_type.wrapping_add(shape.operand_count), shape.result_count),
            region_count: shape.region_count,
            successor_count: shape.successor_count,
        }
    }

    #[inline(always)]
    fn get_shape_key(&self, index: usize) -> ShapeKey<'_> {
        let shape = &self.shapes[index];
        let counts = [shape.operand_count, shape.result_count, shape.region_count, shape.successor_count];
        ShapeKey(shape.kind, get_pool_slice(&self.segments, shape.first_segment, shape.segment_count), counts)
    }

    fn add_shape(&mut self, signature: Signature) -> usize {
        // The schema's build script guarantees that an op's field counts fit in a byte.
        self.shapes.push(SignatureShape {
            kind: signature.kind,
            def: signature.kind.def(),
            attr_count: signature.attrs.len() as u8,
            segment_count: signature.segments.len() as u8,
            first_segment: self.segments.len() as u32,
            first_group: self.groups.len() as u32,
            operand_count: signature.operand_types.len() as u32,
            result_count: signature.result_types.len() as u32,
            region_count: signature.region_count,
            successor_count: signature.successor_count,
        });
        for &segment in signature.segments {
            self.segments.push(segment);
        }
        for group in 0..signature.kind.def().operands.len() {
            self.groups.push(Span::from_range(signature.operand_range(group)));
        }
        self.shapes.len() - 1
    }
}

impl SignatureTable {
    pub fn len(&self) -> usize {
        self.pools.entries.len()
    }

    pub fn reserve(&mut self, count: usize) {
        self.index.reserve(count);
        self.pools.entries.reserve(count);
        self.pools.attrs.reserve(2 * count);
        self.pools.types.reserve(4 * count);
        let shapes = (count / 2).min(TYPICAL_SHAPE_COUNT);
        self.shape_index.reserve(shapes);
        self.pools.shapes.reserve(shapes);
        self.pools.segments.reserve(2 * shapes);
        self.pools.groups.reserve(4 * shapes);
    }

    #[inline(always)]
    pub fn get(&self, id: SignatureId) -> Signature<'_> {
        self.pools.get(id.index())
    }

    #[inline(always)]
    pub fn get_shape(&self, id: SignatureId) -> &SignatureShape {
        &self.pools.shapes[self.pools.entries[id.index()].shape as usize]
    }

    #[inline(always)]
    pub fn get_operand_range(&self, shape: &SignatureShape, group: usize) -> Range<usize> {
        debug_assert!(group < shape.def.operands.len());
        self.pools.groups[shape.first_group as usize + group].to_range()
    }

    /// The operand types and the result type; `None` if the op has regions, successors or several results.
    #[inline(always)]
    pub fn get_prototype_types(&self, prototype: &OpPrototype) -> Option<(&[TypeId], Option<TypeId>)> {
        let start = prototype.first_type as usize;
        let operands = self.pools.types.get(start..start.checked_add(prototype.operand_count as usize)?)?;
        Some((operands, Some(prototype.result_type).filter(|&ty| ty != TypeId::UNSET)))
    }

    pub fn find_index(&self, signature: Signature) -> Option<usize> {
        self.index.find_index(signature, |index| self.pools.get(index))
    }

    pub fn intern_signature(&mut self, signature: Signature) -> SignatureId {
        let pools = &mut self.pools;
        if let Some(index) = self.index.find_or_add(signature, |index| pools.get(index)) {
            return SignatureId::from_index(index);
        }
        let existing_shape =
            self.shape_index.find_or_add(ShapeKey::from_signature(signature), |index| pools.get_shape_key(index));
        let shape = existing_shape.unwrap_or_else(|| pools.add_shape(signature)) as u32;
        let first_type = pools.types.len() as u32;
        let first_attr = pools.attrs.len() as u32;
        pools.entries.push(SignatureEntry { shape, first_type, first_attr, extra: signature.extra });
        for &ty in signature.operand_types {
            pools.types.push(ty);
        }
        for &ty in signature.result_types {
            pools.types.push(ty);
        }
        for &attr in signature.attrs {
            pools.attrs.push(attr);
        }
        SignatureId::from_index(pools.entries.len() - 1)
    }
}

#[test]
fn entries_of_tables_stay_small() {
    assert_eq!((size_of::<SignatureEntry>(), size_of::<SignatureShape>()), (16, 40));
    assert_eq!((size_of::<super::Attr>(), size_of::<super::Type>()), (24, 48));
}
