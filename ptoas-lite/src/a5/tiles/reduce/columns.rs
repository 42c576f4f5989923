//! Column reductions. The outer loop takes one register of columns, and the inner loop iterates over the rows.

use ptobc::ir::{TypeId, ValueId};
use ptobc::schema::cases::StoreDist;
use ptobc::schema::ops::*;
use ptobc::schema::{Granularity, fields};

use super::{PARITIES, Reduction, SourceLanes, is_empty, widen_lanes};
use crate::a5::masked_builder::MaskedBuilder;
use crate::a5::tiles::{ExpansionContext, Result, Tile};
use crate::rewrite::{Builder, IndexOperand};

pub fn expand_reduction(context: &mut ExpansionContext, reduction: Reduction) -> Result {
    let [source, destination] = context.get_contiguous_tiles([fields::SRC, fields::DST])?;
    let is_integer = context.module[source.ty.element].float_format().is_none();
    let accumulates_in_f32 = reduction.accumulates_in_f32(context, &source);
    // `pto-isa` sums 16-bit floats row after row, even with `isBinary`.
    let needs_tree = context.has_flag(fields::IS_BINARY) && !is_integer && !accumulates_in_f32;
    context.require_supported(!needs_tree, "without `isBinary`, for `f32`")?;
    if is_empty(context, &destination) {
        return Ok(());
    }
    context.require_room(&destination, &source, 1)?;
    let lanes = SourceLanes::new(context, source, accumulates_in_f32);
    context.for_each_register(lanes.element_bytes, source.valid[1], |builder, column, mask| {
        let row_bounds = create_row_bounds(builder, &source);
        let zero = builder.create_index(0);
        let first_row = lanes.load_register(builder, zero, column);
        let results = builder.create_for(row_bounds, &[first_row], |builder, row, iter_args| {
            let register = lanes.load_register(builder, row, column);
            vec![reduction.combine_registers(builder, iter_args[0], register, mask)]
        });
        if !accumulates_in_f32 {
            return destination.store_register(builder, 0, column, results[0], mask);
        }
        let narrowed = lanes.narrow_register(builder, results[0], mask);
        let operands =
            [narrowed, destination.create_pointer(builder), destination.create_offset(builder, 0, column), mask];
        builder.create_with_cases(PTO_VSTS, &operands, &[], &[(fields::DIST, StoreDist::PkB32.into())]);
    });
    Ok(())
}

/// Finds the first row that contains each column's extremum. Row indices use lanes as wide as the compared values.
pub fn expand_arg_reduction(context: &mut ExpansionContext, reduction: Reduction) -> Result {
    let [source, index_tile] = context.get_contiguous_tiles([fields::SRC, fields::DST_IDX])?;
    let value_tile = match context.find_operand(fields::DST_VAL) {
        Some(_) => Some(context.get_contiguous_tiles([fields::DST_VAL])?[0]),
        None => None,
    };
    for destination in value_tile.iter().chain([&index_tile]) {
        context.require_room(destination, &source, 1)?;
    }
    let element_bytes = source.element_bytes;
    let column_count = source.valid[1];
    context.require_supported(
        element_bytes > 1 || context.module[source.ty.element].integer_format().is_some(),
        "for floats of 16 or 32 bits",
    )?;
    let (index_type, granularity) =
        if element_bytes == 4 { (index_tile.ty.element, Granularity::B32) } else { (TypeId::I16, Granularity::B16) };
    context.for_each_register(element_bytes, column_count, |builder, column, mask| {
        let full_mask = builder.create_full_mask(granularity);
        let active_mask = if element_bytes == 1 { full_mask } else { mask };
        let zero = builder.create_lane_constant(index_type, 0.0);
        let row_bounds = create_row_bounds(builder, &source);
        let index_register_type = builder.get_register_type(index_type);
        let zeros = builder.create_value(PTO_VDUP, &[zero, active_mask], index_register_type);

        // The loop carries the current row index, then an extremum and its row index for each widened register.
        let mut init_args = vec![zeros];
        for register in load_widened(builder, &source, 0, column) {
            init_args.extend([register, zeros]);
        }
        let results = builder.create_for(row_bounds, &init_args, |builder, row, iter_args| {
            let row_index = MaskedBuilder { builder, mask: active_mask }.create_scalar_op(PTO_VADDS, iter_args[0], 1.0);
            let mut yielded = vec![row_index];
            let candidates = load_widened(builder, &source, row, column);
            for (candidate, &[extremum, extremum_index]) in candidates.into_iter().zip(iter_args[1..].as_chunks().0) {
                let predicate = reduction.get_predicates()[0];
                let is_new_extremum =
                    MaskedBuilder { builder, mask: full_mask }.create_cmp(predicate, candidate, extremum);
                yielded.push(reduction.combine_registers(builder, extremum, candidate, active_mask));
                yielded.push(builder.create_same_type(PTO_VSEL, &[row_index, extremum_index, is_new_extremum]));
            }
            yielded
        });
        let mut row_indices = match results[..] {
            [_, _, even, _, odd] => builder.create_pair(PTO_VINTLV, &[even, odd]).into(),
            _ => vec![results[2]],
        };
        if index_tile.element_bytes > element_bytes {
            let widen_to_i32 = |register| {
                let parts = PARITIES.map(|part| widen_lanes(builder, register, TypeId::I32, full_mask, part));
                builder.create_pair(PTO_VINTLV, &parts)
            };
            row_indices = row_indices.into_iter().flat_map(widen_to_i32).collect();
        }
        index_tile.store_registers(builder, 0, column, column_count, &row_indices);
        if let Some(value_tile) = value_tile {
            value_tile.store_register(builder, 0, column, results[1], mask);
        }
    });
    Ok(())
}

/// Creates the loop bounds for every valid row of `tile` after the first.
fn create_row_bounds(builder: &mut Builder, tile: &Tile) -> [ValueId; 3] {
    [builder.create_index(1), tile.valid[0], builder.create_index(1)]
}

/// Loads the register at (`row`, `column`). For 8-bit elements, returns its even and its odd lanes widened to 16 bits.
fn load_widened(builder: &mut Builder, tile: &Tile, row: impl IndexOperand, column: ValueId) -> Vec<ValueId> {
    let register = tile.load_register(builder, row, column);
    if tile.element_bytes > 1 {
        return vec![register];
    }
    let wide_type = builder.get_widened_type(tile.ty.element);
    let full_mask = builder.create_full_mask(Granularity::B8);
    PARITIES.map(|part| widen_lanes(builder, register, wide_type, full_mask, part)).into()
}
