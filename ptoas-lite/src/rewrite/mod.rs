//! Builds and rewrites PTO functions, independently of the target.
//!
//! Every op goes through [`Builder::insert_op`]. Depending on the [`Simplification`], that legalizes it with the pass's
//! callback, folds it, eliminates common subexpressions, and hoists pure ops out of the loops they do not depend on.

mod casts;
mod create;
mod fold;
mod rewriter;
mod sizes;
mod traps;

use foldhash::HashMap;
use ptobc::Error;
use ptobc::ir::{BlockId, Module, Op, OpId, SignatureId, Type, TypeId, ValueId};
use ptobc::schema::{Trait, ops, types};
use ptobc::target::is_vector_op;
pub use rewriter::{RewritePattern, Rewriter, has_full_unroll_hint};
pub use sizes::IndexOperand;

use crate::analysis::effects::{is_block_query, is_load, is_pure};
use crate::analysis::scalar::{self, IntegerOp};
use crate::make_unsupported_error;

/// What [`Builder::insert_op`] does besides appending an op.
#[derive(Clone, Copy)]
pub enum Simplification {
    /// Nothing: the ops stay as they are, in order.
    Off,
    /// Constant folding, common subexpression elimination and loop-invariant code motion.
    Fold,
    /// The same, after a target's callback. That builds a replacement and returns its results, or returns `None`.
    Legalize(fn(&mut Builder, OpId) -> Option<Vec<ValueId>>),
}

/// Determines which ops can be hoisted out of a block.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum BlockKind {
    /// The entry block of a function or of another isolated region. Constants are hoisted to it.
    Isolated,
    /// The body of an `scf.for`. Loop-invariant pure ops are hoisted out of it.
    Loop,
    /// The body of a vector scope. Only constants are hoisted out of it.
    VectorScope,
    /// Any other block. Only constants are hoisted out of it.
    Branch,
}

struct BlockFrame {
    block: BlockId,
    ops: Vec<OpId>,
    terminator: Option<OpId>,
    /// The depth of the outermost frame that a pure op may be hoisted to.
    hoist_limit: usize,
    /// The depth of the innermost vector scope.
    scope_depth: Option<usize>,
    /// The depth of the innermost isolated frame.
    isolated_depth: usize,
}

/// Identifies a block that is or was open. While it is open, the ops already in it dominate the insertion point.
#[derive(Clone, Copy)]
pub struct FrameId {
    index: usize,
    block: BlockId,
}

/// Ops with more operands are not deduplicated.
const MAX_CSE_OPERANDS: usize = 4;

/// Two pure ops or loads with the same key compute the same results.
#[derive(PartialEq, Eq, Hash)]
struct CseKey {
    signature: SignatureId,
    operands: [u32; MAX_CSE_OPERANDS],
    /// 0 for a pure op. For a load, the number of side effects before it.
    effect_count: u32,
}

pub struct Builder<'m> {
    pub module: &'m mut Module,
    /// New ops take their source position from this op.
    pub origin: OpId,
    simplification: Simplification,
    /// Set while a tile op expands. A run-time value that overflows a control word's field then traps.
    pub traps_on_field_overflow: bool,
    /// The open blocks, outermost first.
    frames: Vec<BlockFrame>,
    /// For each value, the index of the frame that defines it.
    value_depths: Vec<u16>,
    /// An entry dominates the insertion point while its frame is open.
    cse_table: HashMap<CseKey, (OpId, FrameId)>,
    /// A fast path before `cse_table` for integer constants: each value, and the block that defines it.
    constant_cache: HashMap<(TypeId, i64), (ValueId, Option<BlockId>)>,
    effect_count: u32,
    range_facts: traps::RangeFacts,
    /// The first error that an expansion reported.
    pending_error: Option<Error>,
}

impl<'m> Builder<'m> {
    pub fn new(module: &'m mut Module, simplification: Simplification) -> Self {
        let origin = module.root().id();
        Self {
            module,
            origin,
            simplification,
            traps_on_field_overflow: false,
            frames: Vec::new(),
            value_depths: Vec::new(),
            cse_table: HashMap::default(),
            constant_cache: HashMap::default(),
            effect_count: 1,
            range_facts: traps::RangeFacts::default(),
            pending_error: None,
        }
    }

    /// Rejects the op `origin`. Building continues, and the [`Rewriter`] returns the error after that op.
    pub fn report_unsupported(&mut self, reason: impl std::fmt::Display) {
        self.pending_error.get_or_insert_with(|| make_unsupported_error(self.module.op(self.origin), reason));
    }

    /// Opens a block nested in the current one, and returns its arguments.
    pub fn begin_block(&mut self, kind: BlockKind, argument_types: &[TypeId]) -> Vec<ValueId> {
        let block = self.module.add_block(argument_types);
        self.enter_block(kind, block)
    }

    fn enter_block(&mut self, kind: BlockKind, block: BlockId) -> Vec<ValueId> {
        let depth = self.frames.len();
        let mut frame = BlockFrame {
            block,
            ops: Vec::new(),
            terminator: None,
            hoist_limit: depth,
            scope_depth: None,
            isolated_depth: depth,
        };
        if let Some(outer) = self.frames.last().filter(|_| kind != BlockKind::Isolated) {
            frame.isolated_depth = outer.isolated_depth;
            frame.scope_depth = if kind == BlockKind::VectorScope { Some(depth) } else { outer.scope_depth };
            if kind == BlockKind::Loop {
                frame.hoist_limit = outer.hoist_limit;
            }
        }
        debug_assert!(u16::try_from(depth).is_ok(), "`limits::NESTING` keeps a depth within 16 bits");
        self.frames.push(frame);
        self.effect_count += 1;
        self.record_value_depths(self.module.arguments(block), depth)
    }

    /// Closes the current block and returns it. It is not in a region yet.
    ///
    /// # Panics
    /// If no block is open.
    pub fn end_block(&mut self) -> BlockId {
        let BlockFrame { block, mut ops, terminator, .. } = self.frames.pop().expect("a block is open");
        ops.extend(terminator);
        self.module.set_ops(block, &ops);
        self.effect_count += 1;
        if self.frames.is_empty() {
            self.cse_table = HashMap::default();
        }
        block
    }

    /// Builds ops that the caller inserts into a block itself. They take the source position of `origin`.
    pub fn build_detached_ops(&mut self, origin: OpId, build: impl FnOnce(&mut Self)) -> Vec<OpId> {
        self.origin = origin;
        self.begin_block(BlockKind::Isolated, &[]);
        build(self);
        let block = self.end_block();
        self.module.op_ids(block).to_vec()
    }

    pub fn get_current_frame(&self) -> FrameId {
        let index = self.frames.len() - 1;
        FrameId { index, block: self.frames[index].block }
    }

    /// The frame that defines `value`, which must be usable at the insertion point.
    pub fn get_defining_frame(&self, value: ValueId) -> FrameId {
        let index = usize::from(self.value_depths[value.index()]);
        FrameId { index, block: self.frames[index].block }
    }

    pub fn is_frame_open(&self, id: FrameId) -> bool {
        self.frames.get(id.index).is_some_and(|frame| frame.block == id.block)
    }

    pub fn is_in_vector_scope(&self) -> bool {
        self.frames.last().is_some_and(|frame| frame.scope_depth.is_some())
    }

    /// Inserts an op that is not in a block yet, and returns its results or the values that replace them.
    pub fn insert_op(&mut self, id: OpId) -> Vec<ValueId> {
        self.module.copy_source_position(self.origin, id);
        let replacement = match self.simplification {
            Simplification::Off => return self.append_op(id, self.frames.len() - 1),
            Simplification::Fold => self.fold_op(id),
            Simplification::Legalize(legalize_op) => legalize_op(self, id).or_else(|| self.fold_op(id)),
        };
        if let Some(results) = replacement {
            return results;
        }
        let results = self.deduplicate_or_append(id);
        if self.module.op(id).kind() == ops::SCF_IF { self.convert_yields_to_selects(id, results) } else { results }
    }

    fn deduplicate_or_append(&mut self, id: OpId) -> Vec<ValueId> {
        let op = self.module.op(id);
        let current_depth = self.frames.len() - 1;
        if op.def().has(Trait::Terminator) {
            return self.append_op(id, current_depth);
        }
        let frame = &self.frames[current_depth];
        // A vector op outside any scope is neither hoisted nor deduplicated until its scope is inferred.
        let min_depth = if is_vector_op(op) { frame.scope_depth } else { Some(frame.isolated_depth) };
        let depth = if min_depth.is_some() { self.find_insertion_depth(op) } else { current_depth };
        if let Some((key, min_depth)) = self.make_cse_key(op).zip(min_depth) {
            if let Some(&(equal_op, frame)) = self.cse_table.get(&key)
                && frame.index >= min_depth
                && self.is_frame_open(frame)
            {
                return self.module.op(equal_op).results().collect();
            }
            self.cse_table.insert(key, (id, FrameId { index: depth, block: self.frames[depth].block }));
        } else if !is_pure(op) {
            self.effect_count += 1;
        }
        self.append_op(id, depth)
    }

    /// Appends the op to the open block at `depth`, and returns its results.
    fn append_op(&mut self, id: OpId, depth: usize) -> Vec<ValueId> {
        let op = self.module.op(id);
        if op.def().has(Trait::Terminator) {
            debug_assert!(self.frames[depth].terminator.is_none(), "a block has one terminator");
            self.frames[depth].terminator = Some(id);
        } else {
            self.frames[depth].ops.push(id);
        }
        self.record_value_depths(op.results(), depth)
    }

    fn record_value_depths(&mut self, values: impl Iterator<Item = ValueId>, depth: usize) -> Vec<ValueId> {
        self.value_depths.resize(self.module.get_value_count(), 0);
        let values: Vec<ValueId> = values.collect();
        for value in &values {
            self.value_depths[value.index()] = depth as u16;
        }
        values
    }

    fn make_cse_key(&self, op: Op) -> Option<CseKey> {
        // Each stream of unaligned loads needs a state of its own.
        let has_state = || op.results().any(|result| *self.module.type_of(result) == Type::Named(types::ALIGN));
        let effect_count = match is_pure(op) {
            true => 0,
            false if is_load(op) && !has_state() => self.effect_count,
            false => return None,
        };
        if op.operands().len() > MAX_CSE_OPERANDS || !op.regions().is_empty() {
            return None;
        }
        let operands = std::array::from_fn(|index| op.operands().get(index).map_or(0, |value| value.index() as u32));
        Some(CseKey { signature: op.get_signature_id(), operands, effect_count })
    }

    /// The depth of the outermost frame that `op` can be hoisted to.
    fn find_insertion_depth(&self, op: Op) -> usize {
        let current_depth = self.frames.len() - 1;
        let may_trap = || match IntegerOp::from_op(op) {
            Some(IntegerOp::Binary(kind)) if kind.is_division() => {
                scalar::get_constant(self.module, op.operands()[1]) < Some(1)
            }
            _ => false,
        };
        if op.def().has(Trait::Constant) {
            self.frames[current_depth].isolated_depth
        } else if !is_pure(op) || op.def().has(Trait::Simt) || is_block_query(op) || may_trap() {
            current_depth
        } else {
            let depths = op.operands().iter().map(|operand| usize::from(self.value_depths[operand.index()]));
            depths.fold(self.frames[current_depth].hoist_limit, usize::max).min(current_depth)
        }
    }
}
