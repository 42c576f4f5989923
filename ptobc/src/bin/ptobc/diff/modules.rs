//! The unified diff of two modules.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use anstyle::{AnsiColor, Style};
use ptobc::ir::{Module, Op, OpId, ValueId};
use ptobc::printable;
use ptobc::text::{PrintOptions, print};
use similar::{Algorithm, DiffOp, TextDiff};

/// Patience diff matches unique lines first, so a change in each of many functions does not dominate the run time.
const DIFF_ALGORITHM: Algorithm = Algorithm::Patience;
/// After this timeout, the search for a minimal diff returns an approximation.
const DIFF_TIMEOUT: Duration = Duration::from_secs(2);

/// Returns the diff with ANSI colours. `names` are those of the two files.
pub fn format_unified_diff(mut old: Module, mut new: Module, names: [&str; 2]) -> String {
    align_value_names(&mut old, &mut new);
    let [old, new] = [old, new].map(|module| print(&module, PrintOptions::default()));
    let lines = TextDiff::configure().algorithm(DIFF_ALGORITHM).timeout(DIFF_TIMEOUT).diff_lines(&old, &new);
    let [old_name, new_name] = names.map(printable);
    lines.unified_diff().header(&old_name, &new_name).to_string().lines().map(colorize_line).collect()
}

fn colorize_line(line: &str) -> String {
    let style = match line.as_bytes().first() {
        Some(b'+') => AnsiColor::Green.on_default(),
        Some(b'-') => AnsiColor::Red.on_default(),
        Some(b'@') => AnsiColor::Cyan.on_default(),
        _ => Style::new(),
    };
    format!("{style}{}{style:#}\n", printable(line))
}

/// Assigns each value of `new` the name of its counterpart in `old`, so that one added op renumbers no others.
fn align_value_names(old: &mut Module, new: &mut Module) {
    let mut fingerprint_ids = HashMap::new();
    let (old_ops, old_fingerprints) = fingerprint_ops(old, &mut fingerprint_ids);
    let (new_ops, new_fingerprints) = fingerprint_ops(new, &mut fingerprint_ids);
    new.strip_debug_info();
    for (module, ops, prefix) in [(&mut *old, &old_ops, "v"), (&mut *new, &new_ops, "new")] {
        let values = ops.iter().flat_map(|&op| iter_defined_values(module.op(op)));
        let unnamed: Vec<_> = values.filter(|&value| module.value_name(value).is_none()).collect();
        for (number, value) in unnamed.into_iter().enumerate() {
            let name = module.intern_str(format!("{prefix}{number}"));
            module.set_value_name(value, name);
        }
    }
    let deadline = Some(Instant::now() + DIFF_TIMEOUT);
    for diff_op in similar::capture_diff_slices_deadline(DIFF_ALGORITHM, &old_fingerprints, &new_fingerprints, deadline)
    {
        if let DiffOp::Equal { .. } | DiffOp::Replace { .. } = diff_op {
            for (&old_op, &new_op) in old_ops[diff_op.old_range()].iter().zip(&new_ops[diff_op.new_range()]) {
                let value_pairs: Vec<_> =
                    iter_defined_values(old.op(old_op)).zip(iter_defined_values(new.op(new_op))).collect();
                for (old_value, new_value) in value_pairs {
                    let Some(name) = old.value_name(old_value) else { continue };
                    let name = new.intern_str(&old[name]);
                    new.set_value_name(new_value, name);
                }
            }
        }
    }
}

/// Returns every op in pre-order, and a fingerprint of each op's name, attributes and result types.
/// `fingerprint_ids` interns the fingerprints, so that those of two modules are comparable.
fn fingerprint_ops(module: &Module, fingerprint_ids: &mut HashMap<String, usize>) -> (Vec<OpId>, Vec<usize>) {
    let mut ops = Vec::new();
    let mut fingerprints = Vec::new();
    let mut fingerprints_by_signature = vec![None; module.get_signature_count()];
    module.root().walk(&mut |op| {
        let fingerprint = fingerprints_by_signature[op.get_signature_id().index()].get_or_insert_with(|| {
            let signature = op.get_signature();
            let attrs: String = signature.attrs.iter().flatten().map(|&attr| module.show(attr).to_string()).collect();
            let text = format!("{}{attrs}{}", op.name(), module.show(signature.result_types));
            let next_id = fingerprint_ids.len();
            *fingerprint_ids.entry(text).or_insert(next_id)
        });
        ops.push(op.id());
        fingerprints.push(*fingerprint);
    });
    (ops, fingerprints)
}

/// The results of `op`, and the arguments of its blocks.
fn iter_defined_values(op: Op<'_>) -> impl Iterator<Item = ValueId> {
    op.results().chain(op.blocks().flat_map(move |block| op.module().arguments(block)))
}
