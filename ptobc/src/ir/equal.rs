//! Structural equality of modules, ignoring value names and locations.

use std::fmt;

use pto_schema::fields;

use super::translate::Translator;
use super::{BlockId, Module, Op, OpId, TypeId, Types, ValueId};
use crate::error::printable;

/// The first structural difference between two modules.
#[derive(Clone, Debug)]
pub struct Difference {
    /// The op in each module that differs, or whose regions do.
    pub ops: [OpId; 2],
    message: String,
}

impl Difference {
    pub(super) fn new(ops: [Op; 2], detail: &str) -> Self {
        Self { ops: ops.map(Op::id), message: format!("{}: {detail}", format_op_position(ops[0])) }
    }
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&printable(&self.message))
    }
}

impl Module {
    /// `None` if `other` has the same ops, in the same order and nesting, with the same attributes, types and operands.
    pub fn first_difference(&self, other: &Self) -> Option<Difference> {
        let mut comparator = ModuleComparator {
            translator: Translator::new(self, other),
            value_map: vec![None; self.get_value_count()],
            block_map: vec![None; self.get_block_count()],
            deferred_ops: Vec::new(),
        };
        let result = comparator.compare_ops([self.root(), other.root()]);
        let result = result
            .and_then(|()| comparator.deferred_ops.iter().try_for_each(|&ops| comparator.compare_references(ops)));
        let (ops, detail) = result.err()?;
        Some(Difference::new(ops, &detail))
    }
}

type CompareResult<'m> = Result<(), ([Op<'m>; 2], String)>;

/// Traverses both modules in lockstep, and maps each value and block of the first to its counterpart in the second.
struct ModuleComparator<'m> {
    translator: Translator<'m, &'m Module>,
    value_map: Vec<Option<ValueId>>,
    block_map: Vec<Option<BlockId>>,
    /// Ops with forward references, whose operands and successors are compared after the traversal.
    deferred_ops: Vec<[Op<'m>; 2]>,
}

impl<'m> ModuleComparator<'m> {
    #[inline(always)]
    fn compare_ops(&mut self, ops @ [a, b]: [Op<'m>; 2]) -> CompareResult<'m> {
        if self.translator.translate_signature(a.get_signature_id()) != Some(b.get_signature_id()) {
            return Err((ops, self.describe_signature_mismatch(ops)));
        }
        self.map_values(a.results(), b.results());
        let are_operands_equal =
            a.operands().iter().zip(b.operands()).all(|(left, &right)| self.value_map[left.index()] == Some(right));
        if are_operands_equal && !a.has_regions_or_successors() {
            return Ok(());
        }
        self.compare_remaining_fields(ops)
    }

    #[inline(never)]
    fn compare_remaining_fields(&mut self, ops @ [a, b]: [Op<'m>; 2]) -> CompareResult<'m> {
        if a.successors().is_empty() && a.operands().iter().all(|value| self.value_map[value.index()].is_some()) {
            self.compare_references(ops)?;
        } else {
            self.deferred_ops.push(ops);
        }
        for (index, (&left, &right)) in a.regions().iter().zip(b.regions()).enumerate() {
            let left = a.module().blocks(left);
            let right = b.module().blocks(right);
            left.iter().zip(right).try_for_each(|(&left, &right)| self.compare_blocks(ops, [left, right]))?;
            if left.len() != right.len() {
                return Err((
                    ops,
                    format_mismatch(format!("the number of blocks in region {index}"), [left.len(), right.len()]),
                ));
            }
        }
        Ok(())
    }

    fn compare_blocks(&mut self, parents: [Op<'m>; 2], [left, right]: [BlockId; 2]) -> CompareResult<'m> {
        let [a, b] = parents.map(Op::module);
        let types = [(a, left), (b, right)]
            .map(|(module, block)| module.arguments(block).map(|value| module.type_id(value)).collect::<Types>());
        if let Some(detail) = self.describe_type_mismatch(parents, "block argument", [&types[0], &types[1]]) {
            return Err((parents, detail));
        }
        self.block_map[left.index()] = Some(right);
        self.map_values(a.arguments(left), b.arguments(right));
        a.ops(left).zip(b.ops(right)).try_for_each(|(a, b)| self.compare_ops([a, b]))?;
        match [a.op_ids(left).len(), b.op_ids(right).len()] {
            [left, right] if left == right => Ok(()),
            counts => Err((parents, format_mismatch("the number of ops in a block", counts))),
        }
    }

    fn map_values(&mut self, left: impl Iterator<Item = ValueId>, right: impl Iterator<Item = ValueId>) {
        for (left, right) in left.zip(right) {
            self.value_map[left.index()] = Some(right);
        }
    }

    fn compare_references(&self, ops @ [a, b]: [Op<'m>; 2]) -> CompareResult<'m> {
        let mut operands = a.operands().iter().zip(b.operands());
        let mut successors = a.successors().iter().zip(b.successors());
        if let Some(index) = operands.position(|(left, &right)| self.value_map[left.index()] != Some(right)) {
            return Err((ops, format!("operand {index} refers to a different value")));
        }
        match successors.position(|(left, &right)| self.block_map[left.index()] != Some(right)) {
            Some(index) => Err((ops, format!("successor {index} refers to a different block"))),
            None => Ok(()),
        }
    }

    /// Describes the first field in which the signatures of `ops` differ.
    #[cold]
    fn describe_signature_mismatch(&mut self, ops @ [a, b]: [Op<'m>; 2]) -> String {
        if a.name() != b.name() {
            return format!("the second module has `{}` instead", b.name());
        }
        let [left, right] = ops.map(Op::get_signature);
        let describe_counts = |subject, counts: [u32; 2]| {
            if counts[0] == counts[1] { None } else { Some(format_mismatch(subject, counts)) }
        };
        self.describe_attr_mismatch(ops)
            .or_else(|| self.describe_type_mismatch(ops, "operand", [left.operand_types, right.operand_types]))
            .or_else(|| self.describe_type_mismatch(ops, "result", [left.result_types, right.result_types]))
            .or_else(|| describe_counts("the number of regions", [left.region_count, right.region_count]))
            .or_else(|| describe_counts("the number of successors", [left.successor_count, right.successor_count]))
            .unwrap_or_else(|| {
                format_mismatch(
                    "the grouping of its operands",
                    [left, right].map(|signature| format!("{:?}", signature.segments)),
                )
            })
    }

    fn describe_attr_mismatch(&mut self, ops: [Op<'m>; 2]) -> Option<String> {
        let declared = ops[0].def().attributes.into_iter().map(|attribute| attribute.name.as_bytes());
        let get_extra_names =
            |op: Op<'m>| op.module().get_extra_attrs(op.get_signature()).iter().map(move |entry| &op.module()[entry.0]);
        declared.chain(ops.into_iter().flat_map(get_extra_names)).find_map(|name| {
            let get_value = |op: Op| op.module().get_signature_attr(op.get_signature(), name);
            if get_value(ops[0]).map(|attr| self.translator.translate_attr(attr)) == get_value(ops[1]).map(Some) {
                return None;
            }
            let format_value =
                |op: Op| get_value(op).map_or("absent".into(), |attr| op.module().show(attr).to_string());
            Some(format_mismatch(format!("attribute `{}`", String::from_utf8_lossy(name)), ops.map(format_value)))
        })
    }

    fn describe_type_mismatch(
        &mut self,
        [a, b]: [Op; 2],
        subject: &str,
        [left, right]: [&[TypeId]; 2],
    ) -> Option<String> {
        if left.len() != right.len() {
            return Some(format_mismatch(format!("the number of {subject}s"), [left.len(), right.len()]));
        }
        let index =
            left.iter().zip(right).position(|(&left, &right)| self.translator.translate_type(left) != Some(right))?;
        let type_texts = [a.module().show(left[index]), b.module().show(right[index])];
        Some(format_mismatch(format!("the type of {subject} {index}"), type_texts))
    }
}

pub(super) fn format_mismatch(subject: impl fmt::Display, [first, second]: [impl fmt::Display; 2]) -> String {
    format!("{subject} is {first} in the first module and {second} in the second")
}

/// An op's name, with its pre-order index within the innermost enclosing symbol.
fn format_op_position(op: Op) -> String {
    let root = op.module().root();
    match (find_enclosing_symbol(root, op.id()), op.string(fields::SYM_NAME)) {
        (_, Some(name)) => format!("`{}` @{}", op.name(), String::from_utf8_lossy(name)),
        (Some(symbol), None) => {
            let mut visited_count = 0;
            let mut index = 0;
            symbol.walk(&mut |visited| {
                if visited.id() == op.id() {
                    index = visited_count;
                }
                visited_count += 1;
            });
            let name = symbol.string(fields::SYM_NAME).map(|name| format!("@{}", String::from_utf8_lossy(name)));
            format!("`{}` (op {index} of {})", op.name(), name.as_deref().unwrap_or("the module"))
        }
        (None, None) => format!("`{}`", op.name()),
    }
}

/// The innermost symbol that encloses `descendant`, or else `ancestor` if that encloses it.
fn find_enclosing_symbol(ancestor: Op<'_>, descendant: OpId) -> Option<Op<'_>> {
    ancestor.children().find_map(|child| match child.id() == descendant {
        true => Some(ancestor),
        false => find_enclosing_symbol(child, descendant)
            .map(|symbol| if symbol.string(fields::SYM_NAME).is_some() { symbol } else { ancestor }),
    })
}
