//! The solver's model of a function: its memory accesses, control flow and explicit sync.

use std::ops::Range;

use foldhash::HashSet;
use ptobc::ir::{BlockId, Op, StrId, Type, ValueId};
use ptobc::schema::{Pipe, Space, Target, Trait, fields, ops};
use ptobc::target::{BLOCK_BYTES, is_vector_op, is_vector_scope};

use super::address_map::AddressMap;
use super::clock::{self, FIRST_ACCESS_TIME, Time, VectorClock};
use super::sync_op::{self, SyncOp};
use crate::analysis::call_graph::get_callee;
use crate::analysis::effects::is_pure;
use crate::analysis::{memory, scalar};

pub struct Access {
    pub time: Time,
    pub pipe: usize,
    pub range: Range<u64>,
    pub is_write: bool,
    /// The work that completes before the access starts, relative to the block being solved.
    pub predecessors: VectorClock,
    /// The index of the statement of that block that contains the access.
    pub statement: usize,
}

pub struct Block {
    pub id: BlockId,
    pub statements: Vec<Statement>,
    pub accesses: Range<usize>,
    /// The index of the terminator, or the op count if there is none.
    pub terminator_index: usize,
}

pub struct Statement {
    /// Indices into the ops of its block.
    pub ops: Range<usize>,
    pub accesses: Range<usize>,
    pub kind: StatementKind,
}

pub enum StatementKind {
    /// One op, or a sequence of vector ops that a sync op must not split.
    Leaf,
    ExplicitSync(SyncOp),
    /// One of `arms` runs, or possibly none if `may_skip` is set.
    Branch {
        arms: Vec<Block>,
        may_skip: bool,
    },
    Loop {
        body: Block,
        may_skip: bool,
    },
    /// Control flow of another kind, or a section for one core. All pipes drain before it and after each block.
    Isolated(Vec<Block>),
    /// An op on several or unknown pipes. All pipes drain before and after it.
    Opaque,
}

pub struct ProgramBuilder<'a> {
    address_map: &'a AddressMap,
    /// The functions that have side effects.
    impure_functions: &'a HashSet<StrId>,
    /// By signature: the pipe index, once computed.
    pipe_cache: Vec<Option<Option<usize>>>,
    pub accesses: Vec<Access>,
    /// Whether some op may expand to a library routine that uses event ids.
    pub calls_routines: bool,
}

impl<'a> ProgramBuilder<'a> {
    pub fn new(address_map: &'a AddressMap, impure_functions: &'a HashSet<StrId>, signature_count: usize) -> Self {
        Self {
            address_map,
            impure_functions,
            pipe_cache: vec![None; signature_count],
            accesses: Vec::new(),
            calls_routines: false,
        }
    }

    pub fn build_blocks(&mut self, parent: Op) -> Vec<Block> {
        parent.blocks().map(|block| self.build_block(parent, block)).collect()
    }

    fn build_block(&mut self, parent: Op, id: BlockId) -> Block {
        let module = parent.module();
        let first_access = self.accesses.len();
        let mut statements: Vec<Statement> = Vec::new();
        // Unscoped vector ops get a scope later, and only pure ops may interrupt that scope.
        let mut in_vector_run = false;
        for (index, op) in module.ops(id).enumerate() {
            let start = self.accesses.len();
            let is_unscoped = is_unscoped_vector_code(op);
            let kind = if is_unscoped { Some(self.record_vector_code(op)) } else { self.classify_op(op) };
            let ops = index..index + 1;
            let accesses = start..self.accesses.len();
            match (statements.last_mut(), kind) {
                (Some(run), _) if in_vector_run && is_unscoped => {
                    run.ops.end = ops.end;
                    run.accesses.end = accesses.end;
                }
                (_, Some(kind)) => statements.push(Statement { ops, accesses, kind }),
                (_, None) => {}
            }
            in_vector_run = is_unscoped || in_vector_run && is_pure(op);
        }
        let has_terminator = module.ops(id).next_back().is_some_and(|last| last.def().has(Trait::Terminator));
        let terminator_index = module.op_ids(id).len() - usize::from(has_terminator);
        Block { id, statements, accesses: first_access..self.accesses.len(), terminator_index }
    }

    fn classify_op(&mut self, op: Op) -> Option<StatementKind> {
        if is_vector_scope(op) || matches!(op.kind(), ops::PTO_SECTION_SIMT | ops::PTO_SIMT_LAUNCH) {
            return Some(self.record_vector_code(op));
        } else if !op.regions().is_empty() {
            return self.build_control_flow(op);
        } else if is_pure(op) {
            return None;
        } else if let Some(sync) = sync_op::match_sync_op(op) {
            return Some(StatementKind::ExplicitSync(sync));
        } else if is_call(op) {
            let is_pure_call = op.kind() == ops::FUNC_CALL
                && get_callee(op).is_some_and(|name| !self.impure_functions.contains(&name));
            return if is_pure_call { None } else { Some(StatementKind::Opaque) };
        }
        self.get_memory_effects(op).next()?;
        let pipe =
            *self.pipe_cache[op.get_signature_id().index()].get_or_insert_with(|| clock::get_pipe_index(op.pipe()?));
        match pipe.filter(|_| !is_multi_pipe(op)) {
            Some(pipe) => self.record_accesses(op, pipe),
            None => {
                self.calls_routines = true;
                return Some(StatementKind::Opaque);
            }
        }
        Some(StatementKind::Leaf)
    }

    fn build_control_flow(&mut self, op: Op) -> Option<StatementKind> {
        let mut blocks = self.build_blocks(op);
        if blocks.iter().all(|block| block.statements.is_empty()) {
            return None;
        }
        let may_skip = blocks.len() < op.regions().len();
        Some(match op.kind() {
            _ if op.regions().iter().any(|&region| op.module().blocks(region).len() > 1) => {
                StatementKind::Isolated(blocks)
            }
            ops::SCF_FOR => {
                let trip_count = scalar::get_trip_count(op.module(), scalar::split_loop_operands(op.operands()).0);
                StatementKind::Loop {
                    body: blocks.pop()?,
                    may_skip: trip_count.is_none_or(|trip_count| trip_count == 0),
                }
            }
            ops::SCF_IF | ops::SCF_INDEX_SWITCH | ops::SCF_EXECUTE_REGION | ops::PTO_FUSION_REGION => {
                StatementKind::Branch { arms: blocks, may_skip }
            }
            _ => StatementKind::Isolated(blocks),
        })
    }

    fn record_vector_code(&mut self, op: Op) -> StatementKind {
        let pipe = clock::get_pipe_index(Pipe::V).unwrap_or_default();
        op.walk(&mut |inner| self.record_accesses(inner, pipe));
        StatementKind::Leaf
    }

    fn record_accesses(&mut self, op: Op, pipe: usize) {
        for (value, range, is_write) in self.get_memory_effects(op) {
            // The matrix unit needs exclusive access to an accumulator even to read it.
            let is_write =
                is_write || clock::PIPES[pipe] == Pipe::M && memory::get_space(op.module(), value) == Some(Space::Acc);
            let time = FIRST_ACCESS_TIME + self.accesses.len() as Time;
            self.accesses.push(Access {
                time,
                pipe,
                range,
                is_write,
                predecessors: VectorClock::default(),
                statement: 0,
            });
        }
    }

    /// For each value whose memory `op` accesses: the value, its linear range, and whether `op` may write it.
    fn get_memory_effects<'m>(&self, op: Op<'m>) -> impl Iterator<Item = (ValueId, Range<u64>, bool)> + use<'a, 'm> {
        let has_unknown_effects = is_call(op) || matches!(op.kind(), ops::PTO_SIMT_LAUNCH | ops::FOREIGN);
        // Repacking MX scales through a `vec` scratch tile also overwrites the padding of `src`.
        let is_repacking = op.kind() == ops::PTO_TMOV
            && op
                .operand(fields::FP)
                .is_some_and(|scratch| memory::get_space(op.module(), scratch) == Some(Space::Vec));
        let groups = op
            .def()
            .operands
            .iter()
            .enumerate()
            .filter(move |(_, group)| group.reads || group.writes || has_unknown_effects);
        let operands = groups.flat_map(move |(index, group)| {
            op.get_group_operands(index)
                .iter()
                .map(move |&operand| (operand, group.writes || has_unknown_effects || is_repacking))
        });
        let is_pop = matches!(op.kind(), ops::PTO_TPOP_FROM_AIC | ops::PTO_TPOP_FROM_AIV);
        let popped = op.results().filter(move |_| is_pop).map(|entry| (entry, true));
        let address_map = self.address_map;
        operands
            .chain(popped)
            .filter_map(move |(value, is_write)| Some((value, address_map.get_range(value)?, is_write)))
    }
}

pub fn is_call(op: Op) -> bool {
    matches!(op.kind(), ops::FUNC_CALL | ops::FUNC_CALL_INDIRECT)
}

/// Whether `op` is a vector op, or control flow that contains vector ops and otherwise only pure ops.
fn is_unscoped_vector_code(op: Op) -> bool {
    fn has_only_vector_ops(op: Op, has_vector_op: &mut bool) -> bool {
        *has_vector_op |= is_vector_op(op);
        match op.kind() {
            ops::SCF_FOR | ops::SCF_IF | ops::SCF_WHILE => {
                op.children().all(|child| has_only_vector_ops(child, has_vector_op))
            }
            _ => is_vector_op(op) || is_pure(op) || op.def().has(Trait::Terminator),
        }
    }
    let mut has_vector_op = false;
    has_only_vector_ops(op, &mut has_vector_op) && has_vector_op
}

/// Whether `op` does some or all of its work on a pipe other than the one in its definition.
fn is_multi_pipe(op: Op) -> bool {
    let is_a5 = op.module().target() == Some(Target::A5);
    let get_tile = |name| op.field_type(name).and_then(Type::as_tile);
    let get_space = |name| get_tile(name).map(|tile| tile.space);
    match op.kind() {
        // The instruction runs on MTE3, but pto-isa's event table assigns these ops to the fixpipe.
        ops::PTO_TMOV | ops::PTO_TEXTRACT
            if [fields::SRC, fields::DST].map(get_space) == [Space::Vec, Space::Mat].map(Some) =>
        {
            true
        }
        ops::PTO_TINSERT => get_tile(fields::SRC).is_some_and(|src| src.space == Space::Vec && src.valid == [1, 1]),
        ops::PTO_TEXTRACT => get_tile(fields::DST)
            .is_some_and(|dst| dst.space == Space::Scaling && i64::from(dst.fractal) != BLOCK_BYTES),
        ops::PTO_MGATHER | ops::PTO_TPRINT => true,
        ops::PTO_TCI => !is_a5 && op.operand(fields::TMP).is_some(),
        ops::PTO_MSCATTER => !is_a5,
        ops::PTO_TSCATTER => !is_a5 && op.operand(fields::INDEXES).is_some(),
        ops::PTO_TGATHER => !is_a5 && op.operand(fields::CDST).is_some(),
        _ => false,
    }
}
