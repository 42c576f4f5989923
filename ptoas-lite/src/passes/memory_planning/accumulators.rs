//! Coalesces the two `in_place` operands of an op, such as `dst` and `acc_in` of an accumulating matmul, which the
//! hardware requires to have the same address.
//!
//! Tiles that accumulations and control flow connect form a group. A backward liveness analysis then looks for
//! interference: a write to one member while another is live. A group without any shares one buffer.

use foldhash::{HashMap, HashSet};
use ptobc::Error;
use ptobc::ir::{BlockId, Module, Op, OpId, ValueId};
use ptobc::schema::{InPlace, ops};

use crate::analysis::aliases::{AliasAnalysis, Origin, is_allocation};
use crate::analysis::intervals::ValueRanges;
use crate::analysis::memory;
use crate::analysis::union_find::UnionFind;
use crate::make_unsupported_error;

/// An op whose two `in_place` operands are different values.
struct Accumulation<'m> {
    op: Op<'m>,
    fields: InPlace,
    input: ValueId,
    output: ValueId,
}

fn collect_accumulations(module: &Module) -> Vec<Accumulation<'_>> {
    let mut accumulations = Vec::new();
    module.root().walk(&mut |op| {
        if let Some(fields) = op.def().in_place
            && let Some(input) = op.operand(fields.read)
            && let Some(output) = op.operand(fields.written)
            && input != output
        {
            accumulations.push(Accumulation { op, fields, input, output });
        }
    });
    accumulations
}

/// For each allocation that may share its address with others, the index of its group.
pub fn find_groups(module: &Module, aliases: &AliasAnalysis) -> HashMap<OpId, usize> {
    let accumulations = collect_accumulations(module);
    if accumulations.is_empty() {
        return HashMap::default();
    }
    let mut root_sets = UnionFind::from_parents(aliases.roots.iter().map(|root| root.alias_class).collect());
    let mut coalesced_roots = Vec::new();
    for accumulation in accumulations {
        if let Some(input) = aliases.get_reference(accumulation.input)
            && let Some(output) = aliases.get_reference(accumulation.output)
            && input.root != output.root
            && input.get_offset() == output.get_offset()
        {
            root_sets.merge_sets(input.root, output.root);
            coalesced_roots.push(input.root);
        }
    }
    let groups: Vec<usize> = (0..aliases.roots.len()).map(|root| root_sets.find_representative(root)).collect();
    let mut candidates: HashSet<usize> = coalesced_roots.into_iter().map(|root| groups[root]).collect();
    for (root, group) in aliases.roots.iter().zip(&groups) {
        if root.escapes || root.is_reassigned || !matches!(root.origin, Origin::Allocation(_) | Origin::Phi) {
            candidates.remove(group);
        }
    }
    let mut analysis =
        Interference { module, aliases, groups, candidates, loop_live_sets: HashMap::default(), has_changed: true };
    while std::mem::take(&mut analysis.has_changed) {
        analysis.visit_op(module.root(), &mut LiveSet::default());
    }
    let members = aliases.roots.iter().zip(analysis.groups).filter_map(|(root, group)| match root.origin {
        Origin::Allocation(op) if analysis.candidates.contains(&group) => Some((op, group)),
        _ => None,
    });
    members.collect()
}

/// Rejects an accumulation whose input and output have different constant addresses.
pub fn check_addresses(module: &Module, ranges: &ValueRanges) -> Result<(), Error> {
    let accumulations = collect_accumulations(module);
    if accumulations.is_empty() {
        return Ok(());
    }
    let aliases = AliasAnalysis::analyze_module(module, ranges);
    let get_address = |tile: ValueId| {
        let reference = aliases.get_reference(tile)?;
        let root = &aliases.roots[reference.root];
        let Origin::Allocation(allocation) = root.origin else { return None };
        let bytes = memory::get_constant_bytes(module.op(allocation), ranges).filter(|_| !root.is_reassigned)?;
        Some(bytes.start + reference.get_offset()?)
    };
    for Accumulation { op, fields: InPlace { read, written }, input, output } in accumulations {
        if let Some(input_address) = get_address(input)
            && let Some(output_address) = get_address(output)
            && input_address != output_address
        {
            let message = format!(
                "`{read}` is at address {input_address} and `{written}` at {output_address}, but the hardware \
                 accumulates in place; they share an address only if `{read}` is not read afterwards"
            );
            return Err(make_unsupported_error(op, message));
        }
    }
    Ok(())
}

/// The roots whose contents a later op reads.
type LiveSet = HashSet<usize>;

struct Interference<'a> {
    module: &'a Module,
    aliases: &'a AliasAnalysis,
    /// The group of each root.
    groups: Vec<usize>,
    /// The groups with no interference so far.
    candidates: HashSet<usize>,
    /// For each loop, the roots that are live at the start of an iteration, as of the previous fixed-point iteration.
    loop_live_sets: HashMap<OpId, LiveSet>,
    has_changed: bool,
}

impl Interference<'_> {
    /// The root of `value`, if its group is still a candidate.
    fn get_member(&self, value: ValueId) -> Option<usize> {
        let root = self.aliases.get_reference(value)?.root;
        self.candidates.contains(&self.groups[root]).then_some(root)
    }

    fn reject_groups(&mut self, values: &[ValueId]) {
        for &value in values {
            if let Some(root) = self.get_member(value) {
                self.candidates.remove(&self.groups[root]);
            }
        }
    }

    /// Moves liveness from `targets` to the `sources` that control flow binds them to. The lists align at their ends.
    fn bind_values(&self, live: &mut LiveSet, targets: impl DoubleEndedIterator<Item = ValueId>, sources: &[ValueId]) {
        let mut live_sources = Vec::new();
        for (target, &source) in targets.rev().zip(sources.iter().rev()) {
            if self.get_member(target).is_some_and(|root| live.remove(&root)) {
                live_sources.extend(self.get_member(source));
            }
        }
        live.extend(live_sources);
    }

    fn get_yielded_values(&self, block: BlockId) -> &[ValueId] {
        self.module.ops(block).next_back().map_or(&[], Op::operands)
    }

    fn visit_block(&mut self, block: BlockId, live: &mut LiveSet) {
        self.module.ops(block).rev().for_each(|op| self.visit_op(op, live));
    }

    /// Transforms `live` from the live-out set of `op` to its live-in set.
    fn visit_op(&mut self, op: Op, live: &mut LiveSet) {
        let module = self.module;
        let has_branches = op.regions().iter().any(|&region| module.blocks(region).len() > 1);
        if has_branches {
            op.walk(&mut |inner| self.reject_groups(inner.operands()));
        } else if matches!(op.kind(), ops::SCF_FOR | ops::SCF_WHILE) {
            self.visit_loop(op, live);
        } else if !op.regions().is_empty() {
            let live_after = std::mem::take(live);
            if op.blocks().count() < op.regions().len() {
                live.clone_from(&live_after);
            }
            for block in op.blocks() {
                let mut block_live = live_after.clone();
                self.bind_values(&mut block_live, op.results(), self.get_yielded_values(block));
                self.visit_block(block, &mut block_live);
                self.bind_values(&mut block_live, module.arguments(block), op.operands());
                live.extend(block_live);
            }
        } else if is_allocation(op) {
            for root in op.results().filter_map(|tile| self.get_member(tile)) {
                live.remove(&root);
            }
        } else if matches!(op.kind(), ops::ARITH_SELECT | ops::FUNC_CALL | ops::FUNC_CALL_INDIRECT | ops::FOREIGN) {
            // A select needs both operands at once, and the accesses of a call are not analyzed.
            self.reject_groups(op.operands());
        } else {
            self.visit_accesses(op, live);
        }
    }

    fn visit_loop(&mut self, op: Op, live: &mut LiveSet) -> Option<()> {
        let module = self.module;
        let header = op.entry_block(0)?;
        let mut header_live = self.loop_live_sets.remove(&op.id()).unwrap_or_default();
        let mut body_live = header_live.clone();
        let mut exit_live = std::mem::take(live);
        if let Some(body) = op.entry_block(1) {
            self.bind_values(&mut body_live, module.arguments(header), self.get_yielded_values(body));
            self.visit_block(body, &mut body_live);
            self.bind_values(&mut body_live, module.arguments(body), self.get_yielded_values(header));
        } else {
            self.bind_values(&mut body_live, module.arguments(header), self.get_yielded_values(header));
            // An `scf.for` may have a trip count of 0.
            live.clone_from(&exit_live);
            self.bind_values(live, op.results(), op.operands());
        }
        self.bind_values(&mut exit_live, op.results(), self.get_yielded_values(header));
        body_live.extend(exit_live);
        self.visit_block(header, &mut body_live);
        self.has_changed |= !body_live.is_subset(&header_live);
        header_live.extend(&body_live);
        self.loop_live_sets.insert(op.id(), header_live);
        self.bind_values(&mut body_live, module.arguments(header), op.operands());
        live.extend(body_live);
        Some(())
    }

    fn visit_accesses(&mut self, op: Op, live: &mut LiveSet) {
        let mut read_roots = Vec::new();
        for (index, group) in op.def().operands.iter().enumerate() {
            for &operand in op.get_group_operands(index) {
                let Some(root) = self.get_member(operand) else { continue };
                if group.reads {
                    read_roots.push(root);
                }
                if !group.writes {
                    continue;
                }
                if live.iter().any(|&other| other != root && self.groups[other] == self.groups[root]) {
                    self.reject_groups(&[operand]);
                    live.retain(|&other| self.groups[other] != self.groups[root]);
                }
                let allocated_type = match self.aliases.roots[root].origin {
                    Origin::Allocation(allocation) => self.module.op(allocation).result_type(),
                    _ => None,
                };
                let is_fully_overwritten = allocated_type.map_or_else(
                    || self.aliases.get_reference(operand).is_some_and(|reference| reference.byte_range.is_none()),
                    |allocated| allocated == self.module.type_of(operand),
                );
                if is_fully_overwritten {
                    live.remove(&root);
                }
            }
        }
        live.extend(read_roots);
    }
}
