//! Test-case reduction by delta debugging: of a module, which stays valid, or of a file's bytes.

mod control;
mod erase;
mod simplify;
mod values;

use std::collections::HashSet;
use std::ops::{ControlFlow, Range};

use super::encoding::read_first_module;
use super::{Encoding, FileKind};
use crate::bytecode::cursor::Cursor;
use crate::ir::{Module, Op, OpId};
use crate::verify;

/// Tests a candidate file. It continues with whether the file still shows the bug, or breaks to end the reduction.
pub type Predicate<'a> = &'a mut dyn FnMut(&[u8]) -> ControlFlow<(), bool>;

/// An op, and the index of one of its regions, operands, arguments or attributes.
type Target = (OpId, usize);

/// One kind of simplification. Applying it to any of its targets makes the module simpler, but possibly invalid.
pub(super) struct Reduction {
    pub list_targets: fn(&Module) -> Vec<Target>,
    pub apply: fn(&mut Module, &[Target]),
}

/// Those that remove the most come first.
pub(super) const REDUCTIONS: [Reduction; 18] = [
    erase::ERASE_SYMBOLS,
    erase::ERASE_WITH_USERS,
    control::INLINE_REGIONS,
    control::CLEAR_REGIONS,
    control::FOLD_BRANCHES,
    control::MERGE_BLOCKS,
    erase::FORWARD_OPERANDS,
    erase::REPLACE_WITH_CONSTANTS,
    erase::REPLACE_WITH_ARGUMENTS,
    values::REMOVE_RESULTS,
    values::REMOVE_OPERANDS,
    values::REMOVE_ARGUMENTS,
    simplify::MERGE_VALUES,
    simplify::REMOVE_ATTRIBUTES,
    simplify::HALVE_SIZES,
    simplify::CLEAR_INTEGERS,
    simplify::RESET_INTEGERS,
    simplify::HALVE_INTEGERS,
];

pub struct ShrunkModule {
    pub module: Module,
    /// The last file that the predicate accepted.
    pub file: Vec<u8>,
}

/// Reduces a verified `module` until no reduction keeps the bug, or `predicate` breaks. Every candidate is a valid file of
/// `kind`, and is tested once. Returns `None` if `module` itself shows the bug in no [`Encoding`] of `kind`.
pub fn shrink_module(module: &Module, kind: FileKind, predicate: Predicate) -> Option<ShrunkModule> {
    let mut tester = Tester { predicate, tested_hashes: HashSet::new() };
    for encoding in Encoding::list_variants(kind) {
        if let Some(mut best) = tester.test_module(module, encoding).continue_value()? {
            let _ = reduce_to_fixed_point(&mut best, encoding, &mut tester);
            return Some(best);
        }
    }
    None
}

fn reduce_to_fixed_point(best: &mut ShrunkModule, encoding: Encoding, tester: &mut Tester) -> ControlFlow<()> {
    let mut has_changed = true;
    while has_changed {
        has_changed = false;
        for reduction in &REDUCTIONS {
            let mut targets = (reduction.list_targets)(&best.module);
            has_changed |= reduce_ranges(targets.len(), &mut |range| {
                let mut candidate = best.module.clone();
                (reduction.apply)(&mut candidate, &targets[range]);
                let Some(smaller) = tester.test_module(&candidate, encoding)? else {
                    return ControlFlow::Continue(None);
                };
                *best = smaller;
                targets = (reduction.list_targets)(&best.module);
                ControlFlow::Continue(Some(targets.len()))
            })?;
        }
    }
    ControlFlow::Continue(())
}

/// Reduces `file`, which shows the bug, by deleting lines and bytes and by clearing strings and bytes. `repair` is applied to each
/// candidate before it is tested.
pub fn shrink_bytes(file: &[u8], repair: &mut dyn FnMut(&[u8]) -> Vec<u8>, predicate: Predicate) -> Vec<u8> {
    let mut best = file.to_vec();
    let mut tester = Tester { predicate, tested_hashes: HashSet::new() };
    let _ = reduce_bytes(&mut best, repair, &mut tester);
    best
}

/// Splits a file into the byte ranges that a reduction removes or clears as a unit.
type Splitter = fn(&[u8]) -> Vec<Range<usize>>;

fn reduce_bytes(best: &mut Vec<u8>, repair: &mut dyn FnMut(&[u8]) -> Vec<u8>, tester: &mut Tester) -> ControlFlow<()> {
    // Each step has its units, and the bytes that replace a unit.
    let steps: &[(Splitter, &[u8])] = match FileKind::detect(best) {
        FileKind::Text => &[(split_lines, b""), (split_bytes, b"")],
        _ => &[(find_counted_strings, b"\0"), (split_bytes, b""), (split_bytes, b"\0")],
    };
    let get_size = |file: &[u8]| (file.len(), file.iter().filter(|&&byte| byte != 0).count());
    let mut has_changed = true;
    while has_changed {
        has_changed = false;
        for &(split, replacement) in steps {
            let mut units = split(best);
            has_changed |= reduce_ranges(units.len(), &mut |range| {
                let candidate = repair(&replace_units(best, &units[range], replacement));
                if get_size(&candidate) >= get_size(best)
                    || !tester.mark_tested(&candidate)
                    || !(tester.predicate)(&candidate)?
                {
                    return ControlFlow::Continue(None);
                }
                *best = candidate;
                units = split(best);
                ControlFlow::Continue(Some(units.len()))
            })?;
        }
    }
    ControlFlow::Continue(())
}

fn replace_units(file: &[u8], units: &[Range<usize>], replacement: &[u8]) -> Vec<u8> {
    let mut result = Vec::with_capacity(file.len());
    let mut copied_end = 0;
    for unit in units {
        result.extend_from_slice(&file[copied_end..unit.start]);
        result.extend_from_slice(replacement);
        copied_end = unit.end;
    }
    result.extend_from_slice(&file[copied_end..]);
    result
}

/// Each run of printable characters that follows its length, with that length. Most of a v0 file consists of these, and
/// deleting some of their bytes would misalign all that follows.
fn find_counted_strings(file: &[u8]) -> Vec<Range<usize>> {
    let mut strings = Vec::new();
    let mut offset = 0;
    while offset < file.len() {
        let mut cursor = Cursor::new(&file[offset..], None);
        let is_text = |bytes: &[u8]| bytes.len() > 1 && bytes.iter().all(|byte| (b' '..=b'~').contains(byte));
        if cursor.read_counted_bytes("a length").is_ok_and(is_text) {
            strings.push(offset..offset + cursor.get_offset());
            offset += cursor.get_offset();
        } else {
            offset += 1;
        }
    }
    strings
}

fn split_lines(file: &[u8]) -> Vec<Range<usize>> {
    let mut end = 0;
    let locate_line = |line: &[u8]| {
        end += line.len();
        end - line.len()..end
    };
    file.split_inclusive(|&byte| byte == b'\n').map(locate_line).collect()
}

fn split_bytes(file: &[u8]) -> Vec<Range<usize>> {
    (0..file.len()).map(|offset| offset..offset + 1).collect()
}

/// Calls `try_range` on ranges of `count` items, from the last item to the first, and halves the range length after each
/// traversal. `try_range` returns the new count if it succeeds. Returns whether any call succeeded.
fn reduce_ranges(
    mut count: usize,
    try_range: &mut dyn FnMut(Range<usize>) -> ControlFlow<(), Option<usize>>,
) -> ControlFlow<(), bool> {
    let mut has_changed = false;
    let mut range_len = count;
    while range_len > 0 {
        let mut end = count;
        while end > 0 {
            let start = end.saturating_sub(range_len);
            if let Some(new_count) = try_range(start..end)? {
                count = new_count;
                has_changed = true;
            }
            end = start.min(count);
        }
        range_len = if range_len == 1 { 0 } else { range_len.div_ceil(2).min(count) };
    }
    ControlFlow::Continue(has_changed)
}

struct Tester<'a> {
    predicate: Predicate<'a>,
    tested_hashes: HashSet<blake3::Hash>,
}

impl Tester<'_> {
    /// Returns `false` if `file` was tested before.
    fn mark_tested(&mut self, file: &[u8]) -> bool {
        self.tested_hashes.insert(blake3::hash(file))
    }

    /// Returns `candidate` as read back from its file, if that is valid and new and shows the bug.
    fn test_module(&mut self, candidate: &Module, encoding: Encoding) -> ControlFlow<(), Option<ShrunkModule>> {
        let file = verify(candidate).and_then(|()| encoding.encode_module(candidate)).ok();
        let new_file = file.filter(|file| self.mark_tested(file));
        // The reader derives the target from the file, so it can reject a module whose target attribute was removed.
        let shrunk = new_file.and_then(|file| Some(ShrunkModule { module: read_first_module(&file)?, file }));
        let Some(shrunk) = shrunk else { return ControlFlow::Continue(None) };
        let shows_bug = (self.predicate)(&shrunk.file)?;
        ControlFlow::Continue(if shows_bug { Some(shrunk) } else { None })
    }
}

/// For each op, the root included, a target for each index that `list_indices` returns.
fn collect_targets(module: &Module, list_indices: impl Fn(Op) -> Vec<usize>) -> Vec<Target> {
    let mut targets = Vec::new();
    module.root().walk(&mut |op| targets.extend(list_indices(op).into_iter().map(|index| (op.id(), index))));
    targets
}

/// A target with index 0 for each op below the root that satisfies `predicate`.
fn collect_op_targets(module: &Module, predicate: fn(Op) -> bool) -> Vec<Target> {
    super::rewrite::collect_ops(module, predicate).into_iter().map(|op| (op, 0)).collect()
}
