//! The candidate op that the solver modifies.

use pto_schema::{Arity, Field, Group, OpKind, Trait};

use super::sample::Sampler;
use crate::ir::{AttrId, SignatureBuf, TypeId};

#[derive(Clone, Copy)]
pub struct ValueSlot {
    pub ty: TypeId,
    /// For an operand that a constant must define.
    pub constant: Option<i64>,
}

#[derive(Clone)]
pub struct Candidate {
    pub kind: OpKind,
    operands: Vec<Vec<ValueSlot>>,
    results: Vec<Vec<ValueSlot>>,
    pub attrs: Vec<Option<AttrId>>,
    pub extra: Option<AttrId>,
    /// The schema's marks that the enclosing ops must have.
    pub marks: u64,
}

impl Candidate {
    /// A candidate with arbitrary types, which the solver repairs with the rules that the declarations imply.
    pub fn generate_random(sampler: &mut Sampler, kind: OpKind, marks: u64) -> Self {
        let def = kind.def();
        let has_optional_fields = sampler.rng.bool();
        let equal_group_size = sampler.rng.usize(..2);
        let mut sample_groups = |groups: &[Group]| -> Vec<Vec<ValueSlot>> {
            let sample_group = |group: &Group| {
                let count = match group.arity {
                    Arity::One => 1,
                    _ if def.has(Trait::EqualGroups) => equal_group_size,
                    Arity::Optional => usize::from(has_optional_fields && sampler.rng.bool()),
                    Arity::Variadic => sampler.rng.usize(..3),
                };
                vec![ValueSlot { ty: sampler.sample_any_type(), constant: None }; count]
            };
            groups.iter().map(sample_group).collect()
        };
        let operands = sample_groups(&def.operands);
        let results = sample_groups(&def.results);
        let attrs = def.attributes.iter().map(|declared| match declared.default {
            Some(default) if !has_optional_fields || sampler.rng.bool() => {
                Some(sampler.module.intern_literal(declared, default))
            }
            None if declared.optional && (!has_optional_fields || sampler.rng.bool()) => None,
            _ => sampler.sample_attr(declared.kind),
        });
        Self { kind, operands, results, attrs: attrs.collect(), extra: None, marks }
    }

    /// The slots of an operand or result group, and its arity.
    pub fn get_group_mut(&mut self, field: Field) -> Option<(&mut Vec<ValueSlot>, Arity)> {
        let def = self.kind.def();
        match field {
            Field::Operand(group) => {
                Some((&mut self.operands[usize::from(group)], def.operands[usize::from(group)].arity))
            }
            Field::Result(group) => {
                Some((&mut self.results[usize::from(group)], def.results[usize::from(group)].arity))
            }
            Field::Attr(_) => None,
        }
    }

    pub fn iter_operands(&self) -> impl Iterator<Item = ValueSlot> {
        self.operands.iter().flatten().copied()
    }

    pub fn build_signature(&self) -> SignatureBuf {
        let def = self.kind.def();
        SignatureBuf {
            attrs: self.attrs[..].into(),
            extra: self.extra,
            segments: self
                .operands
                .iter()
                .filter(|_| def.has(Trait::Segments))
                .map(|group| group.len() as u32)
                .collect(),
            operand_types: self.iter_operands().map(|slot| slot.ty).collect(),
            result_types: self.results.iter().flatten().map(|slot| slot.ty).collect(),
            region_count: def.regions.len() as u32,
            ..SignatureBuf::new(self.kind)
        }
    }
}
