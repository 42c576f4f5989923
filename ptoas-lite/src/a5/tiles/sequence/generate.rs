//! Ops that compute each element from its row and column index.

use ptobc::schema::fields;
use ptobc::schema::ops::*;

use crate::a5::masked_builder::MaskedBuilder;
use crate::a5::tiles::{ExpansionContext, Result};

/// Generates consecutive integers. The op runs on the vector pipe if it has `tmp`, and on the scalar pipe otherwise.
pub fn expand_iota(context: &mut ExpansionContext) -> Result {
    let [tile] = context.get_contiguous_tiles([fields::DST])?;
    let start = context.get_operand(fields::START)?;
    let is_descending = context.has_flag(fields::DESCENDING);
    context
        .require_supported(tile.ty.shape[0] == 1 || context.get_constant(tile.valid[0]) == Some(1), "for one row")?;
    let ty = context.get_integer_type(tile.element_bytes);
    let step_kind = if is_descending { ARITH_SUBI } else { ARITH_ADDI };
    let start = context.cast_to_signless(start);
    if context.find_operand(fields::TMP).is_none() {
        context.create_range_loop(tile.valid[1], 1, |builder, column| {
            let distance = builder.create_index_cast(ty, column);
            let pointer = tile.create_typed_pointer(builder, ty);
            let value = builder.create_same_type(step_kind, &[start, distance]);
            builder.create_void(PTO_STORE, &[pointer, column, value]);
        });
        return Ok(());
    }
    let lane_indices = context.create_iota(ty);
    context.for_each_register(tile.element_bytes, tile.valid[1], |builder, column, mask| {
        let distance = builder.create_index_cast(ty, column);
        let first_value = builder.create_same_type(step_kind, &[start, distance]);
        let mut masked = MaskedBuilder { builder, mask };
        let lane_offsets = if is_descending { masked.create_op(PTO_VNEG, &[lane_indices]) } else { lane_indices };
        let values = masked.create_op(PTO_VADDS, &[lane_offsets, first_value]);
        tile.store_registers(builder, 0, column, tile.valid[1], &[values]);
    });
    Ok(())
}

/// Generates a triangular matrix of ones. The first pass fills the tile with the value right of the diagonal, and the
/// second overwrites the prefix of each row.
pub fn expand_triangular(context: &mut ExpansionContext) -> Result {
    let [tile] = context.get_contiguous_tiles([fields::DST])?;
    let diagonal = context.get_operand(fields::DIAGONAL)?;
    let is_lower = context.get_int_attr(fields::UPPER_OR_LOWER).unwrap_or(0) == 0;
    let [prefix_value, suffix_value] = [is_lower, !is_lower].map(|is_one| {
        let scalar = context.create_lane_constant(tile.ty.element, f64::from(u8::from(is_one)));
        context.create_broadcast(scalar, tile.ty.element)
    });
    let [row_count, column_count] = tile.valid;
    let diagonal = context.cast_to_index(diagonal);
    context.for_each_row_register(tile.element_bytes, tile.valid, |builder, [row, column], mask| {
        tile.store_register(builder, row, column, suffix_value, mask);
    });
    // The prefix of `row` has `row + prefix_offset` elements.
    let prefix_offset = context.create_add(diagonal, i64::from(is_lower));
    let first_row = context.create_binary(ARITH_SUBI, 1, prefix_offset);
    let bounds = [context.create_binary(ARITH_MAXSI, first_row, 0), row_count, context.create_index(1)];
    context.create_for(bounds, &[], |builder, row, _| {
        let prefix_end = builder.create_add(row, prefix_offset);
        let prefix_end = builder.create_binary(ARITH_MINSI, prefix_end, column_count);
        builder.create_range_loop(column_count, tile.get_lane_count(), |builder, column| {
            let mask = builder.create_tail_mask(tile.element_bytes, column, prefix_end);
            tile.store_register(builder, row, column, prefix_value, mask);
        });
        Vec::new()
    });
    Ok(())
}
