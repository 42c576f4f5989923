//! Patterns: an op's kind, its attributes, and how many operands, results, regions and successors it has.
//!
//! The op definition implies most of that. Each optional, variadic or defaulted field has a bit in a mask, which is set
//! if the field is neither absent nor at its default.

use pto_schema::{Arity, AttrKind, Item, List, OpDef, OpKind, Trait};
use smallvec::SmallVec;

use super::opcodes::OpcodeKind;
use super::{Reader, Writer, format_count};
use crate::bytecode::cursor::make_corruption_error_at;
use crate::bytecode::sink::Sink;
use crate::ir::{Signature, SignatureBuf};
use crate::{Error, ErrorKind};

/// How many operands, results, regions and successors an op has.
pub type FieldCounts = [usize; 4];

/// Each group of `def` in field order, with its category: an index in [`FieldCounts`].
#[inline]
fn iter_groups(def: &'static OpDef) -> impl Iterator<Item = (usize, Arity)> + Clone {
    let [operands, results] = [def.operands, def.results].map(List::as_slice);
    let [regions, successors] = [def.regions, def.successors].map(List::as_slice);
    let first_result = operands.len();
    let first_region = first_result + results.len();
    let first_successor = first_region + regions.len();
    (0..first_successor + successors.len()).map(move |index| match index {
        _ if index < first_result => (0, operands[index].arity),
        _ if index < first_region => (1, results[index - first_result].arity),
        _ if index < first_successor => (2, regions[index - first_region].arity),
        _ => (3, successors[index - first_successor].arity),
    })
}

/// The length of each group of [`iter_groups`], or `None` if `signature` does not match its op definition.
fn compute_group_lengths(signature: Signature) -> Option<SmallVec<[usize; 16]>> {
    let groups = iter_groups(signature.kind.def());
    let counts = signature.get_counts();
    let mut variable_group_counts = [0; 4];
    let mut unassigned_counts = counts;
    let mut assigned_counts = [0; 4];
    for (category, arity) in groups.clone() {
        match arity {
            Arity::One => unassigned_counts[category] = unassigned_counts[category].checked_sub(1)?,
            _ => variable_group_counts[category] += 1,
        }
    }
    let mut lengths = SmallVec::new();
    for (index, (category, arity)) in groups.enumerate() {
        let len = match signature.segments.get(index) {
            Some(&len) => len as usize,
            None if arity == Arity::One => 1,
            None => unassigned_counts[category] / variable_group_counts[category],
        };
        assigned_counts[category] += len;
        lengths.push(arity.allows(len).then_some(len)?);
    }
    (assigned_counts == counts).then_some(lengths)
}

#[derive(Default)]
struct FieldMask {
    bits: u64,
    /// The number of bits pushed or popped so far.
    len: u32,
}

impl FieldMask {
    fn push_bit(&mut self, is_set: bool) {
        debug_assert!(self.len < u64::BITS);
        self.bits |= u64::from(is_set) << self.len;
        self.len += 1;
    }

    fn pop_bit(&mut self) -> bool {
        self.len += 1;
        let is_set = self.bits & 1 == 1;
        self.bits >>= 1;
        is_set
    }
}

impl Writer<'_> {
    /// Writes the opcode byte and the fields of a new pattern.
    pub fn write_pattern(&mut self, signature: Signature) -> Result<(), Error> {
        let kind = signature.kind;
        let def = signature.kind.def();
        let make_unverified_error = || {
            let message =
                format!("`{}` does not match its op definition; verify the module before encoding it", def.name);
            Error::new(ErrorKind::Invalid, None, message)
        };
        let mut mask = FieldMask::default();
        let mut lengths = SmallVec::<[_; 4]>::new();
        let mut attrs = SmallVec::<[_; 8]>::new();
        let group_lengths = compute_group_lengths(signature).ok_or_else(make_unverified_error)?;
        for (field, ((_, arity), &len)) in iter_groups(def).zip(&group_lengths).enumerate() {
            if arity != Arity::One {
                self.add_mask_bit(&mut mask, Item::Field(kind, field), len > 0);
            }
            if arity == Arity::Variadic && len > 0 {
                lengths.push(len);
            }
        }
        for (slot, (&value, declared)) in signature.attrs.iter().zip(def.attributes).enumerate() {
            if !value.map_or(declared.optional, |value| self.module.is_of_kind(value, declared.kind)) {
                return Err(make_unverified_error());
            }
            let default = self.schema.default(kind, slot);
            let stored =
                value.filter(|&value| default.is_none_or(|literal| !self.module.equals_literal(value, literal)));
            if declared.optional || default.is_some() {
                self.add_mask_bit(&mut mask, Item::Field(kind, group_lengths.len() + slot), stored.is_some());
            }
            if let Some(value) = stored {
                attrs.push((value, declared.kind));
            }
        }
        mask.push_bit(signature.extra.is_some());
        if let Some(extra) = signature.extra {
            attrs.push((extra, AttrKind::Dictionary));
        }

        self.require_schema_item(Item::Op(kind));
        if mask.bits == 0 {
            OpcodeKind::Unmasked.write_opcode(&mut self.out, kind.id().into());
        } else {
            OpcodeKind::Masked.write_opcode(&mut self.out, kind.id().into());
            self.out.write_unsigned(mask.bits);
        }
        for len in lengths {
            self.out.write_count(len);
        }
        for (value, kind) in attrs {
            self.write_declared_attr(value, kind);
        }
        Ok(())
    }

    fn add_mask_bit(&mut self, mask: &mut FieldMask, field: Item, is_stored: bool) {
        if is_stored {
            self.require_schema_item(field);
        }
        if self.schema.has(field) {
            mask.push_bit(is_stored);
        }
    }
}

impl Reader<'_> {
    /// Reads the pattern after the opcode byte at `offset`, which specifies the op `id`. Leaves the types of
    /// `signature` empty.
    pub fn read_pattern(
        &mut self,
        signature: &mut SignatureBuf,
        id: usize,
        has_mask: bool,
        offset: usize,
    ) -> Result<FieldCounts, Error> {
        let kind = OpKind::from_id(id as u64)
            .ok_or_else(|| make_corruption_error_at(offset, format!("unknown op id {id}")))?;
        let def = kind.def();
        let mask_bits = if has_mask { self.cursor.read_unsigned("a field mask")? } else { 0 };
        let mut mask = FieldMask { bits: mask_bits, len: 0 };
        let mut counts = [0; 4];
        let mut fields = (0..).map(|field| Item::Field(kind, field));
        self.record_use(Item::Op(kind));
        signature.reset(kind);
        for ((category, arity), field) in iter_groups(def).zip(&mut fields) {
            let len = match arity {
                Arity::One => 1,
                _ if !(self.schema.has(field) && mask.pop_bit()) => 0,
                Arity::Optional => 1,
                Arity::Variadic => self.cursor.read_count("the length of a group")?,
            };
            if arity != Arity::One && len > 0 {
                self.record_use(field);
            }
            counts[category] += len;
            if category == 0 && def.has(Trait::Segments) {
                signature.segments.push(len as u32);
            }
        }
        self.cursor.annotate_bytes(|| describe_pattern(signature.view(), counts));
        for ((slot, declared), field) in def.attributes.into_iter().enumerate().zip(fields) {
            let default = self.schema.default(kind, slot);
            signature.attrs[slot] =
                if self.schema.has(field) && (!declared.optional && default.is_none() || mask.pop_bit()) {
                    self.record_use(field);
                    let value = self.read_declared_attr(declared.kind)?;
                    self.cursor.annotate_bytes(|| format!("  {} = {}", declared.name, self.module.show(value)));
                    Some(value)
                } else {
                    default.map(|default| self.module.intern_literal(declared, default))
                };
        }
        if mask.pop_bit() {
            let extra = self.read_declared_attr(AttrKind::Dictionary)?;
            self.cursor.annotate_bytes(|| format!("  {}", self.module.show(extra)));
            signature.extra = Some(extra).filter(|&extra| self.module[extra].entries() != Some(&[]));
        }
        if mask.bits != 0 {
            return Err(make_corruption_error_at(
                offset,
                format!("expected a field mask of at most {} bits for `{}`, found {mask_bits:#b}", mask.len, def.name),
            ));
        }
        if self.schema.number < self.schema.history.latest {
            self.upgrade_signature(signature).map_err(|error| error.or_at(offset))?;
        }
        let [.., region_count, successor_count] = counts.map(|total| total.try_into().unwrap_or(u32::MAX));
        signature.region_count = region_count;
        signature.successor_count = successor_count;
        Ok(counts)
    }
}

fn describe_pattern(signature: Signature, counts: FieldCounts) -> String {
    let name = signature.kind.name();
    match signature.segments {
        [] if counts[0] == 0 => format!("{name}: a new pattern"),
        [] => format!("{name}: a new pattern, with {}", format_count(counts[0], "operand")),
        segments => format!("{name}: a new pattern, with operand groups {segments:?}"),
    }
}
