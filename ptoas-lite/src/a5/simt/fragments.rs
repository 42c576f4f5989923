//! Promotes persistent fragments to registers. Each section reads the live elements with `pto.resume`, uses them as SSA
//! values, and saves them with `pto.keep`.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use ptobc::Error;
use ptobc::ir::{Edits, Module, OpId, StrId, TypeId, ValueId};
use ptobc::schema::{fields, ops};
use ptobc::target::PERSISTENT_SLOTS;

use super::lifetimes::{Lifetimes, Section, TOO_MANY_REGISTERS_ERROR};
use crate::make_unsupported_error;
use crate::rewrite::Builder;

/// One element of one fragment.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Element {
    /// An index into `Lifetimes::fragments`.
    fragment: usize,
    index: i64,
}

pub fn promote_to_registers(module: &mut Module, function: OpId, entry_names: &HashSet<StrId>) -> Result<(), Error> {
    let lifetimes = Lifetimes::analyze_function(module.op(function), entry_names)?;
    if lifetimes.fragments.is_empty() {
        return Ok(());
    }
    let slots = assign_slots(module, &lifetimes)?;
    let mut builder = Builder::new(module, crate::a5::legalize::LEGALIZE);
    let mut edits = Edits::default();
    for section in &lifetimes.sections {
        rewrite_section(&mut builder, section, &lifetimes, &slots, &mut edits);
    }
    for definition in lifetimes.pointers.keys().filter_map(|&pointer| module.defining_op(pointer)) {
        edits.erase(definition.id());
    }
    module.apply_edits(function, edits);
    Ok(())
}

/// Assigns slots in order of fragment and element. An element wider than 32 bits takes an aligned pair of slots.
fn assign_slots(module: &Module, lifetimes: &Lifetimes) -> Result<BTreeMap<Element, i64>, Error> {
    let mut slots = BTreeMap::new();
    let mut next_slot = 0;
    for (fragment_index, fragment) in lifetimes.fragments.iter().enumerate() {
        let slots_per_element = if module[fragment.element_type].bits() > Some(32) { 2 } else { 1 };
        for &index in &fragment.stored_elements {
            next_slot += next_slot % slots_per_element;
            slots.insert(Element { fragment: fragment_index, index }, next_slot);
            next_slot += slots_per_element;
        }
        if next_slot > PERSISTENT_SLOTS {
            return Err(make_unsupported_error(module.op(fragment.allocation), TOO_MANY_REGISTERS_ERROR));
        }
    }
    Ok(slots)
}

fn rewrite_section(
    builder: &mut Builder,
    section: &Section,
    lifetimes: &Lifetimes,
    slots: &BTreeMap<Element, i64>,
    edits: &mut Edits,
) {
    let Some(body) = builder.module.op(section.id).entry_block(0) else { return };
    let mut current_values = HashMap::<Element, ValueId>::default();
    let resume_ops = builder.build_detached_ops(section.id, |builder| {
        for (&element, &slot) in slots.iter().filter(|(element, _)| section.live_in.contains(&element.fragment)) {
            let element_type = lifetimes.fragments[element.fragment].element_type;
            let slot = builder.module.int(TypeId::I64, slot);
            let results = builder.create_op(ops::PTO_RESUME, &[], &[element_type], &[(fields::SLOT, slot)]);
            current_values.insert(element, results[0]);
        }
    });
    edits.insert_at_start(body, resume_ops);

    for id in builder.module.op_ids(body).to_vec() {
        let Some((fragment, indices)) = lifetimes.accesses.get(&id).cloned() else { continue };
        let elements = indices.map(|index| Element { fragment, index });
        let stored_value = builder.module.op(id).operand(fields::VALUE);
        let loaded_value = builder.module.op(id).result(fields::VALUE);
        let replacements = builder.build_detached_ops(id, |builder| {
            if let Some(stored_value) = stored_value {
                current_values.extend(elements.zip(extract_lanes(builder, edits.resolve_value(stored_value))));
            } else if let Some(loaded_value) = loaded_value {
                let lanes: Vec<ValueId> = elements.map(|element| current_values[&element]).collect();
                edits.replace_uses(loaded_value, build_vector(builder, &lanes, builder.module.type_id(loaded_value)));
            }
        });
        edits.replace(id, replacements);
    }

    let keep_ops = builder.build_detached_ops(section.id, |builder| {
        for (element, &slot) in slots.iter().filter(|(element, _)| section.live_out.contains(&element.fragment)) {
            let slot = builder.module.int(TypeId::I64, slot);
            builder.create_op(ops::PTO_KEEP, &[current_values[element]], &[], &[(fields::SLOT, slot)]);
        }
    });
    edits.insert_at_end(body, keep_ops);
}

/// The lanes of a vector, or a scalar itself.
fn extract_lanes(builder: &mut Builder, value: ValueId) -> Vec<ValueId> {
    let ty = builder.module.type_of(value);
    let Some((lane_count, element_type)) = ty.lanes().zip(ty.element()) else { return vec![value] };
    let extract_lane = |index| {
        let index = builder.create_int(TypeId::I32, index);
        builder.create_value(ops::LLVM_EXTRACTELEMENT, &[value, index], element_type)
    };
    (0..lane_count).map(extract_lane).collect()
}

/// The inverse of `extract_lanes`.
fn build_vector(builder: &mut Builder, lanes: &[ValueId], ty: TypeId) -> ValueId {
    if builder.module[ty].lanes().is_none() {
        return lanes[0];
    }
    let mut vector = builder.create_value(ops::LLVM_MLIR_UNDEF, &[], ty);
    for (&lane, index) in lanes.iter().zip(0..) {
        let index = builder.create_int(TypeId::I32, index);
        vector = builder.create_same_type(ops::LLVM_INSERTELEMENT, &[vector, lane, index]);
    }
    vector
}
