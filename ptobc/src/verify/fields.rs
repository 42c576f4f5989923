//! Checks that a signature has the fields that its op definition declares.

use pto_schema::{Arity, AttrKind, Group, Slot, Trait};

use crate::ir::{Module, Signature};
use crate::text::SEGMENTS_ATTR;

/// On failure, returns the diagnostic message.
#[inline]
pub fn verify_fields(module: &Module, signature: Signature) -> Result<(), String> {
    let def = signature.kind.def();
    if def.has(Trait::Segments) {
        verify_segments(signature)?;
    } else {
        verify_count("operand", def.operands.iter().map(|group| group.arity), signature.operand_types.len())?;
    }
    verify_count("result", def.results.iter().map(|group: &Group| group.arity), signature.result_types.len())?;
    verify_count("region", def.regions.iter().map(|slot: &Slot| slot.arity), signature.region_count as usize)?;
    verify_count("successor", def.successors.iter().map(|slot| slot.arity), signature.successor_count as usize)?;
    for (attr, declared) in signature.attrs.iter().zip(def.attributes) {
        let describe_kind = || match declared.kind {
            AttrKind::Enum(kind) => format!("{} ({})", declared.kind_name, kind.case_names().join(", ")),
            _ => declared.kind_name.to_string(),
        };
        match *attr {
            None if !declared.optional => {
                return Err(format!("expected the attribute `{}`, of kind {}", declared.name, describe_kind()));
            }
            Some(attr) if !module.is_of_kind(attr, declared.kind) => {
                return Err(format!(
                    "expected `{}` to be of kind {}, found {}",
                    declared.name,
                    describe_kind(),
                    module.show(attr)
                ));
            }
            _ => {}
        }
    }
    let is_declared =
        |name: &[u8]| def.attr_slot(name).is_some() || def.has(Trait::Segments) && name == SEGMENTS_ATTR.as_bytes();
    match module.get_extra_attrs(signature).iter().find(|entry| is_declared(&module[entry.0])) {
        Some(entry) => Err(format!("`{}` is specified twice", module.text(entry.0))),
        None => Ok(()),
    }
}

fn verify_segments(signature: Signature) -> Result<(), String> {
    let groups = signature.kind.def().operands;
    let sizes = signature.segments;
    if sizes.len() != groups.len()
        || sizes.iter().map(|&size| size as usize).sum::<usize>() != signature.operand_types.len()
    {
        return Err(format!(
            "expected {} operand groups that add up to {}, found {sizes:?}",
            groups.len(),
            signature.operand_types.len()
        ));
    }
    match groups.iter().zip(sizes).find(|(group, size)| !group.arity.allows(**size as usize)) {
        Some((group, size)) => {
            let expected = if group.arity == Arity::One { "one operand" } else { "at most one operand" };
            Err(format!("expected {expected} for `{}`, found {size}", group.name))
        }
        None => Ok(()),
    }
}

/// The elements that remain after the single groups are divided equally among the optional or variadic groups.
#[inline(always)]
fn verify_count(
    noun: &str,
    arities: impl ExactSizeIterator<Item = Arity> + Clone,
    actual: usize,
) -> Result<(), String> {
    // One element for each group is always valid.
    if actual == arities.len() {
        return Ok(());
    }
    let count_groups = |arity: Arity| arities.clone().filter(|&other| other == arity).count();
    verify_uneven_count(noun, [Arity::One, Arity::Optional, Arity::Variadic].map(count_groups), actual)
}

fn verify_uneven_count(noun: &str, group_counts: [usize; 3], actual: usize) -> Result<(), String> {
    let [single_count, optional_count, variadic_count] = group_counts;
    let group_count = single_count + optional_count + variadic_count;
    let expected = match (optional_count, variadic_count) {
        (0, 0) if actual != single_count => single_count.to_string(),
        (0, 1..) if actual < single_count || !(actual - single_count).is_multiple_of(variadic_count) => {
            format!("{single_count} or more")
        }
        (1.., _) if actual != single_count && actual != group_count => format!("{single_count} or {group_count}"),
        _ => return Ok(()),
    };
    Err(format!("expected {expected} {noun}{}, found {actual}", if expected == "1" { "" } else { "s" }))
}
