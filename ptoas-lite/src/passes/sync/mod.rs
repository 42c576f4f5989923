//! Inserts the flags and barriers that synchronize the pipes of a tile kernel.

mod address_map;
mod clock;
mod conflicts;
mod events;
mod loop_carried;
mod program;
mod solve;
mod sync_op;

use foldhash::{HashMap, HashSet};
use ptobc::ir::{BlockId, Edits, Module, Op, OpId, StrId};
use ptobc::schema::{Trait, ops};

use self::address_map::AddressMap;
use self::conflicts::ConflictTree;
use self::events::EventSet;
use self::program::{ProgramBuilder, is_call};
use self::solve::{Insertion, Solver};
use self::sync_op::{ExplicitFlags, SyncOp};
use crate::analysis::call_graph::FunctionOrder;
use crate::analysis::effects::is_pure;
use crate::analysis::intervals::ValueRanges;
use crate::analysis::memory;
use crate::passes::get_symbol;

pub fn insert_sync(module: &mut Module) {
    if !memory::has_tiles(module) {
        return;
    }
    let functions = FunctionOrder::from_module(module);
    let ranges = ValueRanges::analyze(module);
    let mut prototypes = HashMap::default();
    let mut edits = Edits::default();
    for (block, insertions) in solve_module(module, &functions, &ranges) {
        create_sync_ops(module, block, insertions, &mut prototypes, &mut edits);
    }
    module.apply_edits(module.root().id(), edits);
}

fn solve_module(module: &Module, functions: &FunctionOrder, ranges: &ValueRanges) -> Vec<(BlockId, Vec<Insertion>)> {
    let get_callees = || functions.called.iter().map(|&function| module.op(function));
    let impure_functions: HashSet<StrId> =
        get_callees().filter(|&function| !is_pure_function(function)).filter_map(get_symbol).collect();
    let callees_access_tiles = get_callees().any(|function| contains_op(function, &has_tile_access));
    let is_tile_kernel =
        |function| contains_op(function, &|op| has_tile_access(op) || callees_access_tiles && is_call(op));

    let address_map = AddressMap::analyze_module(module, ranges);
    let mut builder = ProgramBuilder::new(&address_map, &impure_functions, module.get_signature_count());
    let explicit_flags: Vec<ExplicitFlags> =
        functions.iter().map(|(function, _)| ExplicitFlags::analyze_function(module.op(function))).collect();
    let mut module_reserved = EventSet::get_library_reserved();
    if !functions.called.is_empty() {
        // Any function may run while the flags of another are set.
        module_reserved.union_with(&EventSet::get_routine_reserved());
        for flags in &explicit_flags {
            module_reserved.union_with(&flags.ids);
        }
    }
    let mut solved_blocks = Vec::new();
    for ((function, is_called), flags) in functions.iter().zip(explicit_flags) {
        if !is_tile_kernel(module.op(function)) {
            continue;
        }
        let blocks = builder.build_blocks(module.op(function));
        let mut reserved = flags.ids;
        if std::mem::take(&mut builder.calls_routines) {
            reserved.union_with(&EventSet::get_routine_reserved());
        }
        reserved.union_with(&module_reserved);
        let mut accesses = std::mem::take(&mut builder.accesses);
        let conflicts = ConflictTree::new(&mut accesses);
        let target = module.target();
        let mut solver =
            Solver { accesses, conflicts, reserved, unpaired_flags: flags.unpaired, target, solved_blocks };
        for block in &blocks {
            let used_ids = solver.solve_isolated_block(block);
            if is_called {
                module_reserved.union_with(&used_ids);
            }
        }
        solved_blocks = solver.solved_blocks;
    }
    solved_blocks
}

fn contains_op(op: Op, predicate: &impl Fn(Op) -> bool) -> bool {
    predicate(op) || op.children().any(|child| contains_op(child, predicate))
}

/// Taking the address of a tile is not an access: a kernel that does only that consists of micro-ops with explicit sync.
fn has_tile_access(op: Op) -> bool {
    let is_tile = |&operand| ptobc::target::is_tile(op.module().type_of(operand));
    let mut accessed_groups = op.def().operands.iter().enumerate().filter(|(_, group)| group.reads || group.writes);
    accessed_groups.any(|(index, _)| op.get_group_operands(index).iter().any(is_tile))
}

fn is_pure_function(function: Op) -> bool {
    let has_effect = |op: Op| op.regions().is_empty() && !is_pure(op) && !op.def().has(Trait::Terminator);
    function.entry_block(0).is_some() && !contains_op(function, &|op| op.kind() != ops::FUNC_FUNC && has_effect(op))
}

/// Creates the ops for `insertions`. `prototypes` caches one op for each `SyncOp`, whose signature the others share.
fn create_sync_ops(
    module: &mut Module,
    block: BlockId,
    mut insertions: Vec<Insertion>,
    prototypes: &mut HashMap<SyncOp, OpId>,
    edits: &mut Edits,
) {
    insertions.sort_by_key(|insertion| (insertion.op_index, insertion.order));
    for Insertion { op_index, sync, .. } in insertions {
        let prototype = *prototypes.entry(sync).or_insert_with(|| sync.create_op(module));
        let op = module.add_op(module.op(prototype).get_signature_id(), &[], &[], &[]);
        let block_ops = module.op_ids(block);
        debug_assert!(op_index <= block_ops.len());
        match block_ops.get(op_index) {
            Some(&anchor) => edits.insert_before(anchor, [op]),
            None => edits.insert_at_end(block, [op]),
        }
        if let Some(&neighbor) = block_ops.get(op_index).or(block_ops.last()) {
            module.copy_source_position(neighbor, op);
        }
    }
}
