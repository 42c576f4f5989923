//! Adds a scratch tile to each op that requires `tmp` and has none.

use ptobc::ir::{Edits, Module, Op, TileBuf, Type};
use ptobc::schema::{FieldName, OpKind, Space, fields, ops};
use ptobc::target::{BLOCK_BYTES, SORT_GROUP_SIZE, get_byte_size};

use super::operands::add_operand;
use crate::analysis::liveness::ScratchPredicate;

/// The ops for which [`infer_scratch_type`] has a rule.
const SCRATCH_OPS: [OpKind; 3] = [ops::PTO_TMRGSORT, ops::PTO_TSORT32, ops::PTO_TCOLSUM];

pub fn add_scratch_tiles(module: &mut Module, accesses_scratch: ScratchPredicate) {
    if !SCRATCH_OPS.into_iter().any(|kind| module.may_contain_op(kind)) {
        return;
    }
    let mut scratch_tiles = Vec::new();
    module.root().walk(&mut |op| {
        if let Some(tile) = infer_scratch_type(op, accesses_scratch) {
            scratch_tiles.push((op.id(), tile));
        }
    });
    let mut edits = Edits::default();
    for (op, tile) in scratch_tiles {
        let tile_type = module.intern_type(Type::TileBuf(tile));
        let allocation = module.build(ops::PTO_ALLOC_TILE).results([tile_type]).finish();
        add_operand(module, &mut edits, op, fields::TMP, allocation);
    }
    module.apply_edits(module.root().id(), edits);
}

/// `None` if `op` already has a `tmp`, or requires none.
fn infer_scratch_type(op: Op, accesses_scratch: ScratchPredicate) -> Option<TileBuf> {
    if !SCRATCH_OPS.contains(&op.kind()) || op.operand(fields::TMP).is_some() {
        return None;
    }
    let module = op.module();
    let get_tile = |field: FieldName| op.field_type(field)?.as_tile();
    let (element, [row_count, column_count]) = match op.kind() {
        ops::PTO_TMRGSORT if op.operand_group(fields::SRCS).len() > 1 => {
            let mut merged_length: i64 = 0;
            for &list in op.operand_group(fields::SRCS) {
                merged_length = merged_length.saturating_add(module.type_of(list).as_tile()?.shape[1]);
            }
            let destination = get_tile(fields::DST)?;
            (destination.element, [1, merged_length.max(destination.shape[1])])
        }
        ops::PTO_TSORT32 if accesses_scratch(op) => {
            let source = get_tile(fields::SRC)?;
            (source.element, source.shape)
        }
        ops::PTO_TCOLSUM if op.flag(fields::IS_BINARY) => {
            let source = get_tile(fields::SRC).filter(|source| source.valid.iter().all(|&size| size > 0))?;
            (source.element, [source.valid[0] - source.valid[0] / 2, source.valid[1]])
        }
        _ => return None,
    };
    let element_size = get_byte_size(module, element)?.max(1);
    let alignment = if op.kind() == ops::PTO_TSORT32 { SORT_GROUP_SIZE } else { (BLOCK_BYTES / element_size).max(1) };
    let aligned_column_count = column_count.checked_add(alignment - 1)? / alignment * alignment;
    Some(TileBuf::new(Space::Vec, [row_count, aligned_column_count], element))
}
