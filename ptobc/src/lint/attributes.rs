//! An undeclared attribute whose name is nearly that of one that has a meaning on its op.

use pto_schema::{UNDECLARED_ATTRIBUTES, ops};

use super::{Diagnostics, make_warning};
use crate::ir::Op;
use crate::text::operation_state::is_segment_sizes_name;

/// A shorter name may differ from the intended one by one edit, and any other by two.
const MIN_LENGTH_FOR_TWO_EDITS: usize = 8;
/// No attribute with a meaning has a name of nearly this length.
const MAX_NAME_BYTES: usize = 64;

pub fn lint_attribute_names(op: Op, diagnostics: &mut Diagnostics) {
    let module = op.module();
    for &(name, _) in module.get_extra_attrs(op.get_signature()) {
        let bytes = &module[name];
        let is_known = || UNDECLARED_ATTRIBUTES.iter().any(|known| known.as_str().as_bytes() == bytes);
        if bytes.len() > MAX_NAME_BYTES || is_segment_sizes_name(bytes) || is_known() || diagnostics.is_full() {
            continue;
        }
        let name = module.text(name);
        if let Some(intended) = find_intended_name(op, &name) {
            diagnostics.push(make_warning(
                op,
                format_args!("unknown attribute `{name}` has no effect"),
                format_args!("did you mean `{intended}`?"),
            ));
        }
    }
}

fn find_intended_name(op: Op, name: &str) -> Option<&'static str> {
    let letters = get_letter_set(name);
    // The undeclared attributes mark modules, functions, loops, calls and allocations.
    let may_omit_prefix = matches!(op.kind(), ops::BUILTIN_MODULE | ops::FUNC_FUNC | ops::SCF_FOR);
    let declared = op.def().attributes.iter().map(|attribute| attribute.name.as_str());
    let undeclared = UNDECLARED_ATTRIBUTES.iter().map(|known| known.as_str());
    let compute_distance = |candidate: &str| {
        let suffix = candidate.strip_prefix("pto.");
        if may_omit_prefix && suffix == Some(name) {
            return Some(0);
        }
        let max_distance = if suffix.unwrap_or(candidate).len() < MIN_LENGTH_FOR_TWO_EDITS { 1 } else { 2 };
        // Each edit removes at most one of the letters that occur, and adds at most one.
        if (get_letter_set(candidate) ^ letters).count_ones() as usize > 2 * max_distance {
            return None;
        }
        let candidate = normalize_name(candidate);
        // One edit turns a name of one or two letters into an unrelated one.
        let max_distance = if candidate.len() <= 2 { 0 } else { max_distance };
        Some(strsim::osa_distance(&candidate, &normalize_name(name))).filter(|&distance| distance <= max_distance)
    };
    let candidates = declared.chain(undeclared).filter_map(|candidate| Some((compute_distance(candidate)?, candidate)));
    candidates
        .filter(|&(_, candidate)| op.def().attr_slot(candidate).is_some() || op.attr(candidate).is_none())
        .min()
        .map(|(_, candidate)| candidate)
}

/// A bit for each letter that occurs in `name`, in either case.
fn get_letter_set(name: &str) -> u32 {
    name.bytes().filter(u8::is_ascii_alphabetic).fold(0, |letters, letter| letters | 1 << (letter % 32))
}

/// Makes snake case, kebab case and camel case equal.
fn normalize_name(name: &str) -> String {
    name.chars()
        .filter(|character| !matches!(character, '_' | '-'))
        .map(|character| character.to_ascii_lowercase())
        .collect()
}
