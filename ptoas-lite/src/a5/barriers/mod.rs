//! Inserts the memory barriers that a vector scope needs.
//!
//! Within a scope the hardware does not order two accesses to the same bytes, unless the second depends on a register
//! that the first defines. Each pair that may overlap gets a barrier of its kind, in the innermost block that contains
//! both: before the later statement, or at the end of the loop body for a loop-carried dependence.

mod overlap;

use std::cell::OnceCell;

use overlap::{DependenceDistance, MemoryAccess, classify_accesses};
use ptobc::ir::{BlockId, Edits, Module, Op, OpId};
use ptobc::schema::{MemBar, fields, ops};
use ptobc::target::{SCOPE_HAZARDS, ScopeAccess, is_vector_scope};

use crate::analysis::scalar_evolution::{ScalarEvolution, may_repeat_blocks};

/// Above this number of unfenced accesses, a barrier is inserted without an overlap test. This keeps the pass linear.
const MAX_UNFENCED_ACCESSES: usize = 256;

/// The unfenced accesses of a sequence of ops, for one of the `SCOPE_HAZARDS`, as indices into `BarrierAnalysis::accesses`.
#[derive(Clone, Default)]
struct ExposedAccesses {
    /// Accesses of the later kind that no barrier separates from the entry.
    at_entry: Vec<usize>,
    /// Accesses of the earlier kind that no barrier separates from the exit.
    at_exit: Vec<usize>,
    /// Whether every path through the sequence has the barrier.
    is_fenced: bool,
}

type HazardSummary = [ExposedAccesses; SCOPE_HAZARDS.len()];

/// Whether each of the `SCOPE_HAZARDS` occurs.
type HazardSet = [bool; SCOPE_HAZARDS.len()];

pub fn insert_memory_barriers(module: &mut Module) {
    // Inserting barriers changes the parent of no op, so the links stay valid from one function to the next.
    let parents = OnceCell::new();
    for function in crate::passes::collect_function_ids(module) {
        let Some(evolution) = ScalarEvolution::analyze_function(module.op(function), &parents) else { continue };
        let mut analysis = BarrierAnalysis { module, evolution, accesses: Vec::new(), barriers: Vec::new() };
        analysis.analyze_scopes(module.op(function));
        let mut edits = Edits::default();
        for (anchor, kind) in analysis.barriers {
            let kind = module.intern_case(kind);
            let barrier = module.build(ops::PTO_MEM_BAR).attr(fields::KIND, kind).finish();
            module.copy_source_position(anchor, barrier);
            edits.insert_before(anchor, [barrier]);
        }
        module.apply_edits(function, edits);
    }
}

struct BarrierAnalysis<'a> {
    module: &'a Module,
    evolution: ScalarEvolution<'a>,
    /// The accesses of the current scope.
    accesses: Vec<MemoryAccess>,
    /// The barriers to insert, each with the op that it precedes.
    barriers: Vec<(OpId, MemBar)>,
}

impl BarrierAnalysis<'_> {
    /// Analyzes each outermost vector scope in `parent`.
    fn analyze_scopes(&mut self, parent: Op) {
        for op in parent.children() {
            if !is_vector_scope(op) {
                self.analyze_scopes(op);
            } else if let Some(body) = op.entry_block(0) {
                self.accesses.clear();
                self.analyze_block(body, None);
            }
        }
    }

    /// `parent_loop` is the parent op of `block`, if it may execute any of its blocks again after `block`.
    fn analyze_block(&mut self, block: BlockId, parent_loop: Option<Op>) -> HazardSummary {
        let mut summary = HazardSummary::default();
        let op_count = self.module.op_ids(block).len();
        for (index, op) in self.module.ops(block).enumerate() {
            let op_summary = self.analyze_op(op);
            let hazards = match parent_loop.filter(|_| index + 1 == op_count) {
                Some(parent) if parent.kind() == ops::SCF_FOR => {
                    self.find_hazards(&summary, &summary, DependenceDistance::LaterIteration(parent.id()))
                }
                // The paths between the blocks of other loops are not analyzed.
                Some(parent) => find_conservative_hazards(&summary, parent),
                None => self.find_hazards(&summary, &op_summary, DependenceDistance::SameIteration),
            };
            for barrier in select_barriers(hazards) {
                append_summary(&mut summary, summarize_barrier(barrier));
                self.barriers.push((op.id(), barrier));
            }
            append_summary(&mut summary, op_summary);
        }
        summary
    }

    fn analyze_op(&mut self, op: Op) -> HazardSummary {
        if op.kind() == ops::PTO_MEM_BAR
            && let Some(barrier) = op.get_case(fields::KIND)
        {
            return summarize_barrier(barrier);
        }
        let mut summary = HazardSummary::default();
        for access in MemoryAccess::collect_from_op(op, &self.evolution) {
            for (exposed, hazard) in summary.iter_mut().zip(SCOPE_HAZARDS) {
                if access.kind == hazard.later {
                    exposed.at_entry.push(self.accesses.len());
                }
                if access.kind == hazard.earlier {
                    exposed.at_exit.push(self.accesses.len());
                }
            }
            self.accesses.push(access);
        }
        let always_executes = op.kind() == ops::SCF_FOR && self.evolution.get_trip_count(op.id()) > Some(0);
        for block in op.blocks() {
            let block_summary = self.analyze_block(block, may_repeat_blocks(op).then_some(op));
            for (exposed, nested) in summary.iter_mut().zip(block_summary) {
                exposed.at_entry.extend(nested.at_entry);
                exposed.at_exit.extend(nested.at_exit);
                exposed.is_fenced = always_executes && nested.is_fenced;
            }
        }
        summary
    }

    fn find_hazards(&self, before: &HazardSummary, after: &HazardSummary, distance: DependenceDistance) -> HazardSet {
        let may_conflict = |source: usize, sink: usize| {
            self.accesses[source].may_conflict(&self.accesses[sink], distance, &self.evolution)
        };
        std::array::from_fn(|index| {
            let sources = &before[index].at_exit;
            after[index].at_entry.iter().any(|&sink| {
                sources.len() > MAX_UNFENCED_ACCESSES || sources.iter().any(|&source| may_conflict(source, sink))
            })
        })
    }
}

/// The hazards between the unfenced accesses of `before` and any kind of access in `parent`, without an overlap test.
fn find_conservative_hazards(before: &HazardSummary, parent: Op) -> HazardSet {
    if before.iter().all(|exposed| exposed.at_exit.is_empty()) {
        return HazardSet::default();
    }
    let mut access_kinds = Vec::new();
    if parent.kind() == ops::SCF_WHILE {
        parent.walk(&mut |op| access_kinds.extend(classify_accesses(op)));
    } else {
        // Scanning `parent` once for each of its many blocks would take quadratic time.
        access_kinds.extend(ScopeAccess::ALL);
    }
    std::array::from_fn(|index| !before[index].at_exit.is_empty() && access_kinds.contains(&SCOPE_HAZARDS[index].later))
}

fn summarize_barrier(barrier: MemBar) -> HazardSummary {
    SCOPE_HAZARDS
        .map(|hazard| ExposedAccesses { is_fenced: hazard.is_ordered_by(barrier), ..ExposedAccesses::default() })
}

fn append_summary(summary: &mut HazardSummary, next: HazardSummary) {
    for (exposed, next) in summary.iter_mut().zip(next) {
        if !exposed.is_fenced {
            exposed.at_entry.extend(next.at_entry);
        }
        if next.is_fenced {
            exposed.at_exit.clear();
        }
        exposed.at_exit.extend(next.at_exit);
        exposed.is_fenced |= next.is_fenced;
    }
}

/// At most one barrier for each family: the family barrier if several of its hazards occur, else the specific one.
fn select_barriers(hazards: HazardSet) -> impl Iterator<Item = MemBar> {
    [MemBar::VvAll, MemBar::VsAll, MemBar::SvAll].into_iter().filter_map(move |family_barrier| {
        let mut members = SCOPE_HAZARDS
            .iter()
            .zip(hazards)
            .filter(|&(hazard, occurs)| occurs && hazard.family_barrier == family_barrier);
        let (first, _) = members.next()?;
        Some(if members.next().is_some() { family_barrier } else { first.barrier })
    })
}
