//! The side effects of an op.

use ptobc::ir::Op;
use ptobc::schema::{Trait, fields, ops};

/// An op with a tile operand is never pure: the tile's address and valid shape may change between two such ops.
pub fn is_pure(op: Op) -> bool {
    op.def().has(Trait::Pure) && !has_tile_operand(op)
}

fn has_tile_operand(op: Op) -> bool {
    op.get_signature().operand_types.iter().any(|&ty| ptobc::target::is_tile(&op.module()[ty]))
}

/// Whether `op` only reads memory into its results.
pub fn is_load(op: Op) -> bool {
    let groups = op.def().operands;
    op.results().len() > 0
        && !has_tile_operand(op)
        && !(op.kind() == ops::LLVM_LOAD && op.flag(fields::VOLATILE))
        && groups.iter().any(|group| group.reads)
        && !groups.iter().any(|group| group.writes)
}

/// Bisheng's instruction selection fails on these ops inside a vector scope, so they end an inferred scope.
pub fn is_block_query(op: Op) -> bool {
    matches!(op.kind(), ops::PTO_GET_BLOCK_IDX | ops::PTO_GET_BLOCK_NUM)
}
