//! Constraints on the operand values of vector tile ops, beyond their types.

use pto_schema::{BlockLayout, fields, ops, types};

use super::sizes::{are_sizes_compatible, format_size};
use crate::ir::{Arch, DYNAMIC, Module, TileBuf, Type, ValueId};
use crate::verify::context::{VerifyContext, VerifyResult};

pub fn verify_not_in_place(context: &VerifyContext) -> VerifyResult {
    context.require_condition(
        context.op.operand(fields::SRC) != context.op.operand(fields::DST),
        "`src` and `dst` to be different tiles",
    )
}

pub fn verify_distinct_on_a3(context: &VerifyContext) -> VerifyResult {
    let tiles = context.op.operands();
    let has_duplicate = tiles.iter().enumerate().any(|(index, tile)| tiles[..index].contains(tile));
    let find_arch = || context.ancestors.iter().rev().find_map(|ancestor| ancestor.recorded_arch());
    context
        .require_condition(!has_duplicate || find_arch() != Some(Arch::A3), "a different tile for each operand on A3")
}

pub fn verify_distinct_on_a3_with_scratch(context: &VerifyContext) -> VerifyResult {
    if context.op.operand(fields::TMP).is_some() { verify_distinct_on_a3(context) } else { Ok(()) }
}

/// Checks that `src` and `dst` have the same shape and valid shape, with packed elements counted as their values.
pub fn verify_same_unpacked_shape(context: &VerifyContext) -> VerifyResult {
    let [Some(src), Some(dst)] = [fields::SRC, fields::DST].map(|name| context.op.field_type(name)?.as_tile()) else {
        return Ok(());
    };
    let require_same_sizes = |description: &str, get_sizes: fn(&TileBuf) -> [i64; 2]| {
        let [src_sizes, dst_sizes] = [src, dst].map(|tile| get_unpacked_sizes(context.module, tile, get_sizes(tile)));
        if are_sizes_compatible(&src_sizes, &dst_sizes) {
            return Ok(());
        }
        let [src_sizes, dst_sizes] = [src_sizes, dst_sizes].map(|sizes| sizes.map(format_size).join("x"));
        context.fail_expected(format_args!(
            "`src` and `dst` to have the same {description}, counted in values, found {src_sizes} and {dst_sizes}"
        ))
    };
    require_same_sizes("valid shape", |tile| tile.valid)?;
    // A subview that was lowered to an allocation keeps the shape of its source tile.
    let has_subview = || {
        [fields::SRC, fields::DST]
            .into_iter()
            .filter_map(|name| context.op.operand(name))
            .any(|tile| is_subview(context.module, tile))
    };
    require_same_sizes("shape", |tile| tile.shape).or_else(|error| if has_subview() { Ok(()) } else { Err(error) })
}

/// An element of a packed 4-bit float type is two values along the contiguous dimension.
fn get_unpacked_sizes(module: &Module, tile: &TileBuf, mut sizes: [i64; 2]) -> [i64; 2] {
    let contiguous_size = &mut sizes[usize::from(tile.block_layout == BlockLayout::RowMajor)];
    if matches!(module[tile.element], Type::Named(types::F4E1M2X2 | types::F4E2M1X2)) && *contiguous_size != DYNAMIC {
        *contiguous_size = contiguous_size.saturating_mul(2);
    }
    sizes
}

fn is_subview(module: &Module, tile: ValueId) -> bool {
    let allocation = module.defining_op(tile).filter(|op| op.kind() == ops::PTO_ALLOC_TILE);
    allocation.is_some_and(|op| op.string(fields::PTO_VIEW_SEMANTICS) == Some(b"subview"))
}
