//! Rewrites loops and branches that forward tiles or views, or mutate a tile defined outside them, to carry the
//! components of the handles.

use foldhash::HashSet;
use ptobc::ir::{BlockId, Op, OpId, TypeId, ValueId};
use ptobc::schema::ops;

use super::handles::{LAYOUT_MISMATCH_ERROR, has_handle_type, resolve_assignments};
use super::{Handle, Result, TileExpander, is_handle};
use crate::analysis::scalar;
use crate::make_unsupported_error;
use crate::rewrite::{BlockKind, Rewriter};

type TileRewriter<'a, 'm> = &'a mut Rewriter<'m, TileExpander>;

/// A tile that a region mutates, and that is defined outside it.
#[derive(Clone, Copy)]
struct TileMutation {
    tile: ValueId,
    changes_address: bool,
}

pub fn rewrite_control_flow(rewriter: TileRewriter, id: OpId) -> Result<Option<Vec<ValueId>>> {
    let op = rewriter.get_module().op(id);
    let mut mutations = collect_mutations(op);
    if mutations.is_empty() && !has_handle_type(op) {
        return Ok(None);
    }
    let rewrite_op = match op.kind() {
        ops::SCF_FOR => rewrite_for,
        ops::SCF_IF => rewrite_if,
        _ => {
            let reason = "only `scf.for` and `scf.if` can pass on a tile or view, or change a tile from outside";
            return Err(make_unsupported_error(op, reason));
        }
    };
    for mutation in &mut mutations {
        mutation.tile = rewriter.remap_value(mutation.tile)?;
    }
    rewrite_op(rewriter, &ControlFlowOp { id, mutations }).map(Some)
}

/// Rejects a tile mutation in a region of several blocks, since blocks are not rewritten in execution order.
/// `is_in_cfg` is whether `op` is nested in such a region.
pub fn reject_mutations_in_cfg(op: Op, is_in_cfg: bool) -> Result {
    if is_in_cfg && is_tile_mutation(op) {
        return Err(make_unsupported_error(op, "a tile cannot change in a region of several blocks; use `scf` ops"));
    }
    let is_in_cfg = is_in_cfg || op.regions().iter().any(|&region| op.module().blocks(region).len() > 1);
    op.children().try_for_each(|child| reject_mutations_in_cfg(child, is_in_cfg))
}

fn is_tile_mutation(op: Op) -> bool {
    matches!(op.kind(), ops::PTO_SET_VALIDSHAPE | ops::PTO_TASSIGN)
}

/// One entry for each tile that is defined outside `parent` and mutated within it.
fn collect_mutations(parent: Op) -> Vec<TileMutation> {
    let module = parent.module();
    let mut mutations = Vec::new();
    let mut local_handles = HashSet::default();
    if module.may_contain_op(ops::PTO_SET_VALIDSHAPE) || module.may_contain_op(ops::PTO_TASSIGN) {
        parent.walk(&mut |op| {
            let defined = op.results().chain(op.blocks().flat_map(|block| module.arguments(block)));
            local_handles.extend(defined.filter(|&value| is_handle(module, module.type_id(value))));
            if is_tile_mutation(op) {
                let tile = resolve_assignments(module, op.operands()[0]);
                if !local_handles.contains(&tile) {
                    mutations.push(TileMutation { tile, changes_address: op.kind() == ops::PTO_TASSIGN });
                }
            }
        });
    }
    // Address changes sort first, so that deduplication keeps them.
    mutations.sort_by_key(|mutation| (mutation.tile.index(), !mutation.changes_address));
    mutations.dedup_by_key(|mutation| mutation.tile);
    mutations
}

struct ControlFlowOp {
    id: OpId,
    mutations: Vec<TileMutation>,
}

/// The values on one control-flow edge: the op's explicit values, then the mutated tiles.
#[derive(Clone)]
struct EdgeState(Vec<EdgeValue>);

#[derive(Clone, Copy)]
enum EdgeValue {
    Value(ValueId),
    Forwarded(TypeId, Handle),
    Mutated(TileMutation, Handle),
}

impl EdgeState {
    fn get_components_mut(&mut self) -> Vec<&mut ValueId> {
        let components = self.0.iter_mut().flat_map(|edge_value| match edge_value {
            EdgeValue::Value(value) => vec![value],
            EdgeValue::Forwarded(_, handle) => handle.get_components_mut(),
            EdgeValue::Mutated(mutation, handle) => {
                // The address is the first component.
                handle.get_components_mut().split_off(usize::from(!mutation.changes_address))
            }
        });
        components.collect()
    }

    fn collect_values(&mut self) -> Vec<ValueId> {
        self.get_components_mut().into_iter().map(|component| *component).collect()
    }

    /// Replaces the components with `values`, and updates the mutated tiles. Returns the replacements of the op's
    /// explicit values.
    fn bind_values(mut self, rewriter: TileRewriter, values: &[ValueId]) -> Vec<ValueId> {
        for (component, &value) in self.get_components_mut().into_iter().zip(values) {
            *component = value;
        }
        let handles = &mut rewriter.pattern.handles;
        let mut explicit_values = Vec::new();
        for edge_value in self.0 {
            match edge_value {
                EdgeValue::Value(value) => explicit_values.push(value),
                EdgeValue::Forwarded(ty, handle) => {
                    explicit_values.push(handles.create_placeholder(rewriter.builder.module, ty, handle));
                }
                EdgeValue::Mutated(mutation, handle) => handles.insert(mutation.tile, handle),
            }
        }
        explicit_values
    }
}

impl ControlFlowOp {
    fn capture_state(&self, rewriter: TileRewriter, explicit_values: &[ValueId]) -> Result<EdgeState> {
        let module = rewriter.get_module();
        let get_handle = |value| rewriter.pattern.handles.get(module.op(self.id), value).copied();
        let forwarded = explicit_values.iter().map(|&value| match module.type_id(value) {
            ty if is_handle(module, ty) => Ok(EdgeValue::Forwarded(ty, get_handle(value)?)),
            _ => Ok(EdgeValue::Value(value)),
        });
        let mutated =
            self.mutations.iter().map(|&mutation| Ok(EdgeValue::Mutated(mutation, get_handle(mutation.tile)?)));
        forwarded.chain(mutated).collect::<Result<_>>().map(EdgeState)
    }

    /// Inlines `source_block` into the open block and terminates that. Returns the new block and the state it yields.
    fn finish_block(
        &self,
        rewriter: TileRewriter,
        source_block: Option<BlockId>,
        arguments: &[ValueId],
    ) -> Result<(BlockId, EdgeState)> {
        let yielded = source_block.map_or(Ok(Vec::new()), |block| rewriter.inline_block(block, arguments))?;
        let mut state = self.capture_state(rewriter, &yielded)?;
        rewriter.builder.create_void(ops::SCF_YIELD, &state.collect_values());
        Ok((rewriter.builder.end_block(), state))
    }

    /// Creates the replacement op, whose results join the two `edges`.
    fn merge_edges(
        &self,
        rewriter: TileRewriter,
        edges: [EdgeState; 2],
        operands: &[ValueId],
        blocks: &[BlockId],
    ) -> Result<Vec<ValueId>> {
        let [mut state, other_state] = edges;
        let unify_pair = |pair: (&mut EdgeValue, &EdgeValue)| match pair {
            (EdgeValue::Forwarded(_, handle), EdgeValue::Forwarded(_, other))
            | (EdgeValue::Mutated(_, handle), EdgeValue::Mutated(_, other)) => handle.unify_with(other),
            _ => true,
        };
        if !state.0.iter_mut().zip(&other_state.0).all(unify_pair) {
            return Err(make_unsupported_error(rewriter.get_module().op(self.id), LAYOUT_MISMATCH_ERROR));
        }
        let types = collect_types(rewriter, &state.collect_values());
        let results = rewriter.builder.create_op_like(self.id, operands, &types, blocks);
        Ok(state.bind_values(rewriter, &results))
    }
}

fn collect_types(rewriter: TileRewriter, values: &[ValueId]) -> Vec<TypeId> {
    values.iter().map(|&value| rewriter.get_module().type_id(value)).collect()
}

fn rewrite_for(rewriter: TileRewriter, loop_op: &ControlFlowOp) -> Result<Vec<ValueId>> {
    let operands = rewriter.remap_operands(loop_op.id)?;
    let (bounds, init_operands) = scalar::split_loop_operands(&operands);
    let mut entry_state = loop_op.capture_state(rewriter, init_operands)?;
    let initial_values = entry_state.collect_values();
    let types = collect_types(rewriter, &[&bounds[..1], &initial_values].concat());
    let arguments = rewriter.builder.begin_block(BlockKind::Loop, &types);
    rewriter.builder.record_loop_bounds(arguments[0], bounds);
    let carried_values = entry_state.clone().bind_values(rewriter, &arguments[1..]);
    let source_body = rewriter.get_module().op(loop_op.id).entry_block(0);
    let (body, back_edge_state) =
        loop_op.finish_block(rewriter, source_body, &[&arguments[..1], &carried_values].concat())?;
    loop_op.merge_edges(rewriter, [entry_state, back_edge_state], &[&bounds[..], &initial_values].concat(), &[body])
}

fn rewrite_if(rewriter: TileRewriter, if_op: &ControlFlowOp) -> Result<Vec<ValueId>> {
    let operands = rewriter.remap_operands(if_op.id)?;
    let entry_state = if_op.capture_state(rewriter, &[])?;
    let mut rewrite_branch = |region_index| {
        // Undoes the mutations of the other branch.
        entry_state.clone().bind_values(rewriter, &[]);
        rewriter.builder.begin_block(BlockKind::Branch, &[]);
        let source_block = rewriter.get_module().op(if_op.id).entry_block(region_index);
        if_op.finish_block(rewriter, source_block, &[])
    };
    let (then_block, then_state) = rewrite_branch(0)?;
    let (else_block, else_state) = rewrite_branch(1)?;
    if_op.merge_edges(rewriter, [then_state, else_state], &operands, &[then_block, else_block])
}
