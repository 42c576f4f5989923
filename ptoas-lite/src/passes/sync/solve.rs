//! Synchronizes the statements of each block, innermost block first.
//!
//! The set and the wait of a flag are in the innermost block that contains both accesses, so every path executes both
//! or neither.

use std::cmp::Reverse;
use std::ops::Range;

use foldhash::{HashMap, HashSet};
use ptobc::ir::BlockId;
use ptobc::schema::Target;
use ptobc::target::is_pipe_in_order;

use super::clock::{FIRST_ACCESS_TIME, PIPE_COUNT, PIPES, PipeClocks, Time, VectorClock};
use super::conflicts::ConflictTree;
use super::events::{EventAllocator, EventSet, Flag, PipePair};
use super::program::{Access, Block, Statement, StatementKind};
use super::sync_op::SyncOp;

/// The order of the sync ops between two statements.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum InsertionOrder {
    /// Waits for the flags that the last iteration of a loop set.
    LoopEpilogue,
    After,
    Before,
    /// Sets the flags that the first iteration of a loop waits for.
    LoopPrologue,
}

/// A sync op to insert into a block.
pub struct Insertion {
    /// The index of the op that it precedes, or the op count for the end of the block.
    pub op_index: usize,
    pub order: InsertionOrder,
    pub sync: SyncOp,
}

impl Insertion {
    /// An insertion directly before or after `statement`, depending on `order`.
    pub(super) fn new(statement: &Statement, order: InsertionOrder, sync: SyncOp) -> Self {
        let op_index = match order {
            InsertionOrder::LoopEpilogue | InsertionOrder::After => statement.ops.end,
            InsertionOrder::Before | InsertionOrder::LoopPrologue => statement.ops.start,
        };
        Self { op_index, order, sync }
    }
}

/// A barrier or an explicit wait.
pub(super) struct SyncPoint {
    pub statement: usize,
    pub sync: SyncOp,
    /// The work that has completed after it.
    pub clock: VectorClock,
}

/// The effect of the blocks nested in a statement.
struct NestedSummary {
    final_clocks: PipeClocks,
    used_ids: EventSet,
}

pub struct Solver {
    pub(super) accesses: Vec<Access>,
    pub(super) conflicts: ConflictTree,
    pub(super) reserved: EventSet,
    pub(super) unpaired_flags: HashSet<Flag>,
    pub(super) target: Option<Target>,
    pub(super) solved_blocks: Vec<(BlockId, Vec<Insertion>)>,
}

/// The state of the solver within one block.
pub(super) struct BlockState<'b> {
    pub block: &'b Block,
    pub clocks: PipeClocks,
    /// By statement and pipe: the clock that a flag releases if the pipe sets it directly after the statement.
    pub released_after: Vec<[VectorClock; PIPE_COUNT]>,
    pub allocator: EventAllocator,
    pub insertions: Vec<Insertion>,
    pub sync_points: Vec<SyncPoint>,
    /// The clock that the latest set of each explicit flag releases.
    pub set_clocks: HashMap<Flag, VectorClock>,
    /// Whether some pipe may have unfinished work.
    has_pending_work: bool,
}

/// A dependence: the access with index `sink` must start after the work of `pipe` up to time `source`.
pub(super) struct Hazard {
    pub pipe: usize,
    pub source: Time,
    pub sink: usize,
}

impl Solver {
    /// Solves a block that starts with all pipes idle and must end with all pipes idle. Returns the ids that it uses.
    pub fn solve_isolated_block(&mut self, block: &Block) -> EventSet {
        let mut state = self.solve_block(block, false);
        if state.has_pending_work {
            let op_index = block.terminator_index;
            state.insertions.push(Insertion { op_index, order: InsertionOrder::Before, sync: SyncOp::BarrierAll });
        }
        let summary = self.finish_block(state);
        for access in &mut self.accesses[block.accesses.clone()] {
            access.range = 0..0;
        }
        summary.used_ids
    }

    fn finish_block(&mut self, state: BlockState) -> NestedSummary {
        for access in &self.accesses[state.block.accesses.clone()] {
            self.conflicts.clear_access(access);
        }
        self.solved_blocks.push((state.block.id, state.insertions));
        NestedSummary { final_clocks: state.clocks, used_ids: state.allocator.used }
    }

    /// Synchronizes the statements for one execution of `block`, and leaves its accesses in `conflicts`.
    fn solve_block<'b>(&mut self, block: &'b Block, has_pending_work: bool) -> BlockState<'b> {
        let mut insertions = Vec::new();
        let solve_statement = |statement| self.solve_nested_blocks(statement, &mut insertions).map(Box::new);
        let summaries: Vec<_> = block.statements.iter().map(solve_statement).collect();
        let mut state = BlockState {
            block,
            clocks: PipeClocks::new(),
            released_after: Vec::with_capacity(summaries.len()),
            allocator: EventAllocator::new(self.reserved),
            insertions,
            sync_points: Vec::new(),
            set_clocks: HashMap::default(),
            has_pending_work,
        };
        for (index, (statement, summary)) in block.statements.iter().zip(summaries).enumerate() {
            match statement.kind {
                StatementKind::ExplicitSync(SyncOp::Set(flag) | SyncOp::Wait(flag))
                    if self.unpaired_flags.contains(&flag) => {}
                StatementKind::ExplicitSync(sync) => state.record_sync(index, sync),
                StatementKind::Isolated(_) | StatementKind::Opaque if state.has_pending_work => {
                    state.insert_barrier(index, SyncOp::BarrierAll)
                }
                StatementKind::Isolated(_) | StatementKind::Opaque => {}
                _ => self.order_statement(&mut state, index, summary.as_ref().map(|summary| &summary.final_clocks)),
            }
            if let StatementKind::Opaque = statement.kind {
                state.insert_after(index, SyncOp::BarrierAll);
            }
            if let Some(summary) = summary {
                state.allocator.reserve_nested(&summary.used_ids, index);
            }
            state.released_after.push(state.clocks.released);
        }
        state
    }

    /// Solves the blocks nested in `statement`, if any. `insertions` belongs to the block that contains `statement`.
    fn solve_nested_blocks(&mut self, statement: &Statement, insertions: &mut Vec<Insertion>) -> Option<NestedSummary> {
        let mut used_ids = EventSet::default();
        let final_clocks = match &statement.kind {
            StatementKind::Isolated(blocks) => {
                for block in blocks {
                    used_ids.union_with(&self.solve_isolated_block(block));
                }
                PipeClocks::new()
            }
            StatementKind::Branch { arms, may_skip } => {
                let mut merged: Option<PipeClocks> = None;
                for arm in arms {
                    let state = self.solve_block(arm, true);
                    let summary = self.finish_block(state);
                    used_ids.union_with(&summary.used_ids);
                    let arm_clocks = summary.final_clocks;
                    merged = Some(merged.map_or(arm_clocks, |earlier| earlier.merge_branches(&arm_clocks)));
                }
                let mut clocks = merged?;
                if *may_skip {
                    clocks = clocks.merge_branches(&PipeClocks::new());
                }
                PipeClocks { acquired: Default::default(), ..clocks }
            }
            StatementKind::Loop { body, may_skip } => {
                let mut state = self.solve_block(body, true);
                let carried_flags = self.sync_loop_carried(&mut state);
                let summary = self.finish_block(state);
                used_ids = summary.used_ids;
                let mut clocks = summary.final_clocks;
                if *may_skip {
                    clocks = clocks.merge_branches(&PipeClocks::new());
                }
                for (flag, released) in carried_flags {
                    insertions.push(Insertion::new(statement, InsertionOrder::LoopPrologue, SyncOp::Set(flag)));
                    insertions.push(Insertion::new(statement, InsertionOrder::LoopEpilogue, SyncOp::Wait(flag)));
                    let (source_pipe, sink_pipe) = flag.pipes;
                    let acquired =
                        if *may_skip { VectorClock::from_pipe(source_pipe, released[source_pipe]) } else { released };
                    clocks.acquired[sink_pipe].join_with(acquired);
                }
                clocks
            }
            StatementKind::Leaf | StatementKind::ExplicitSync(_) | StatementKind::Opaque => return None,
        };
        Some(NestedSummary { final_clocks, used_ids })
    }

    /// Orders statement `index` after the earlier statements that it conflicts with. `nested_clocks` are the final
    /// clocks of its nested blocks.
    fn order_statement(&mut self, state: &mut BlockState, index: usize, nested_clocks: Option<&PipeClocks>) {
        let accesses = state.block.statements[index].accesses.clone();
        let hazards = self.find_hazards(accesses.clone(), |access| state.get_predecessors(access));
        for Hazard { pipe, source, sink } in hazards {
            let sink = &self.accesses[sink];
            if state.get_predecessors(sink)[pipe] >= source {
                continue;
            }
            if pipe == sink.pipe {
                state.insert_barrier(index, SyncOp::Barrier(pipe));
            } else {
                state.insert_flag((pipe, sink.pipe), self.get_statement_index(source), index);
            }
        }
        for access in &mut self.accesses[accesses.clone()] {
            access.predecessors = state.get_predecessors(access);
            access.statement = index;
            self.conflicts.add_access(access);
        }
        if let Some(nested_clocks) = nested_clocks {
            state.clocks.apply_statement(nested_clocks);
        } else if let Some(last) = self.accesses[accesses].last() {
            state.clocks.released[last.pipe].join_with(last.predecessors);
            state.clocks.released[last.pipe][last.pipe] = last.time;
        }
        state.has_pending_work = true;
    }

    /// The conflicts of the accesses `sinks` that `get_predecessors` leaves unordered. Resolving one hazard may also
    /// resolve later ones in the list.
    pub(super) fn find_hazards(
        &mut self,
        sinks: Range<usize>,
        get_predecessors: impl Fn(&Access) -> VectorClock,
    ) -> Vec<Hazard> {
        let mut hazards = Vec::new();
        for sink in sinks {
            let access = &self.accesses[sink];
            let latest = self.conflicts.find_latest_conflicts(access);
            let predecessors = get_predecessors(access);
            let is_in_order = is_pipe_in_order(PIPES[access.pipe], self.target);
            let unordered_pipes = (0..PIPE_COUNT)
                .filter(|&pipe| latest[pipe] > predecessors[pipe] && !(pipe == access.pipe && is_in_order));
            hazards.extend(unordered_pipes.map(|pipe| Hazard { pipe, source: latest[pipe], sink }));
        }
        hazards.sort_by_key(|hazard| (hazard.pipe == self.accesses[hazard.sink].pipe, Reverse(hazard.source)));
        hazards
    }

    pub(super) fn get_statement_index(&self, time: Time) -> usize {
        self.accesses[(time - FIRST_ACCESS_TIME) as usize].statement
    }
}

impl BlockState<'_> {
    /// The work that completes before `access`, which belongs to the current statement.
    fn get_predecessors(&self, access: &Access) -> VectorClock {
        let mut clock = self.clocks.translate_inner(access.predecessors);
        clock.join_with(self.clocks.acquired[access.pipe]);
        clock
    }

    /// Orders statement `sink` after statement `source`, with a full barrier if `pipes` has no free id.
    fn insert_flag(&mut self, pipes: PipePair, source: usize, sink: usize) {
        let Some((flag, set_after)) = self.allocator.allocate_forward(pipes, source, sink) else {
            return self.insert_barrier(sink, SyncOp::BarrierAll);
        };
        self.insert_after(set_after, SyncOp::Set(flag));
        self.insert_before(sink, SyncOp::Wait(flag));
        let (source_pipe, sink_pipe) = pipes;
        self.clocks.acquired[sink_pipe].join_with(self.released_after[set_after][source_pipe]);
    }

    pub fn insert_before(&mut self, statement: usize, sync: SyncOp) {
        self.insertions.push(Insertion::new(&self.block.statements[statement], InsertionOrder::Before, sync));
    }

    pub fn insert_after(&mut self, statement: usize, sync: SyncOp) {
        self.insertions.push(Insertion::new(&self.block.statements[statement], InsertionOrder::After, sync));
    }

    fn insert_barrier(&mut self, statement: usize, barrier: SyncOp) {
        self.insert_before(statement, barrier);
        self.record_sync(statement, barrier);
    }

    /// Updates the clocks for a barrier, or for an explicit flag whose sets and waits alternate.
    fn record_sync(&mut self, statement: usize, sync: SyncOp) {
        let clock = match sync {
            SyncOp::Set(flag @ Flag { pipes: (source_pipe, _), .. }) => {
                let mut released = self.clocks.released[source_pipe];
                released.join_with(self.clocks.acquired[source_pipe]);
                self.set_clocks.insert(flag, released);
                return;
            }
            SyncOp::Wait(flag) => self.set_clocks.get(&flag).copied().unwrap_or_default(),
            SyncOp::Barrier(pipe) => self.clocks.released[pipe],
            SyncOp::BarrierAll => {
                self.has_pending_work = false;
                self.clocks.get_barrier_clock()
            }
        };
        for pipe in sync.get_blocked_pipes() {
            self.clocks.acquired[pipe].join_with(clock);
        }
        self.sync_points.push(SyncPoint { statement, sync, clock });
    }
}
