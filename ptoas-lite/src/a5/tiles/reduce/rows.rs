//! Row reductions. Each result accumulates in lane 0 of a register, and is stored from that lane.

use ptobc::ir::{Type, TypeId, ValueId};
use ptobc::schema::cases::{StoreDist, VectorPart, VectorSaturation};
use ptobc::schema::ops::*;
use ptobc::schema::{BoxLayout, FieldName, Granularity, OpKind, Space, fields, types};
use ptobc::target::REGISTER_BYTES;

use super::{PARITIES, Reduction, SourceLanes, is_empty, widen_lanes};
use crate::a5::masked_builder::{LaneType, MaskedBuilder};
use crate::a5::tiles::{ExpansionContext, Result, Tile};
use crate::rewrite::Builder;

/// `lane_reduction` is the micro-op that reduces the lanes of one register into lane 0.
pub fn expand_reduction(context: &mut ExpansionContext, reduction: Reduction, lane_reduction: OpKind) -> Result {
    let [source] = context.get_contiguous_tiles([fields::SRC])?;
    let destination = get_result_tile(context, fields::DST)?;
    if is_empty(context, &destination) {
        return Ok(());
    }
    let accumulates_in_f32 = reduction.accumulates_in_f32(context, &source);
    let lanes @ SourceLanes { element, element_bytes, .. } = SourceLanes::new(context, source, accumulates_in_f32);
    let is_float = context.module[element].float_format().is_some();
    // There is no 8-bit lane reduction, and the sum of 16-bit integers has 32 bits.
    let is_widened = element_bytes == 1 || element_bytes == 2 && reduction == Reduction::Sum && !is_float;
    let lane_type = if is_widened { context.get_widened_type(element) } else { element };
    let lane_bytes = if is_widened { 2 * element_bytes } else { element_bytes };
    let identity = reduction.create_identity(context, lane_type)?;
    let [first_lane_mask, _] = context.create_prefix_mask(lane_bytes, 1);
    let register_type = context.get_register_type(lane_type);
    let [row_count, column_count] = source.valid;
    context.create_range_loop(row_count, 1, |builder, row| {
        let [total] =
            builder.fold_registers(element_bytes, column_count, [identity], |builder, column, mask, [mut total]| {
                let register = lanes.load_register(builder, row, column);
                let masked_registers = if element_bytes == 1 {
                    widen_bytes(builder, &source, register, column, mask).into()
                } else {
                    vec![[register, mask]]
                };
                for operands in masked_registers {
                    let mut reduced = builder.create_value(lane_reduction, &operands, register_type);
                    if is_float && reduction.is_extremum() {
                        reduced = builder.create_same_type(PTO_VSEL, &[reduced, total, mask]);
                    }
                    total = reduction.combine_registers(builder, total, reduced, first_lane_mask);
                }
                [total]
            });
        let total = if is_widened { truncate_result(builder, total, &source, first_lane_mask) } else { total };
        let total = lanes.narrow_register(builder, total, first_lane_mask);
        store_first_lane(builder, &destination, row, total);
    });
    Ok(())
}

/// Widens the even and the odd bytes of `register` to 16-bit lanes. Returns `[register, mask]` for each.
fn widen_bytes(
    builder: &mut Builder,
    tile: &Tile,
    register: ValueId,
    column: ValueId,
    mask: ValueId,
) -> [[ValueId; 2]; 2] {
    let wide_type = builder.get_widened_type(tile.ty.element);
    let remaining = builder.create_binary(ARITH_SUBI, tile.valid[1], column);
    [0, 1].map(|parity| {
        let rounded = builder.create_add(remaining, 1 - parity as i64);
        let lane_count = builder.create_binary(ARITH_SHRUI, rounded, 1);
        [
            widen_lanes(builder, register, wide_type, mask, PARITIES[parity]),
            builder.create_prefix_mask(2, lane_count)[0],
        ]
    })
}

/// Truncates lane 0 of `total` to the element type of `tile`.
fn truncate_result(builder: &mut Builder, total: ValueId, tile: &Tile, first_lane_mask: ValueId) -> ValueId {
    let (element, mask) = match tile.element_bytes {
        1 => (builder.get_unsigned_type(1), builder.create_full_mask(Granularity::B16)),
        _ => (tile.ty.element, first_lane_mask),
    };
    let attributes = [(fields::SAT, VectorSaturation::Nosat.into()), (fields::PART, VectorPart::Even.into())];
    let truncated = MaskedBuilder { builder, mask }.create_vcvt(total, LaneType::Element(element), &attributes);
    builder.create_vbitcast(truncated, tile.ty.element)
}

/// No instruction multiplies across lanes, so this is a tree reduction: each step multiplies the two register halves.
pub fn expand_product_reduction(context: &mut ExpansionContext) -> Result {
    let [source] = context.get_contiguous_tiles([fields::SRC])?;
    let destination = get_result_tile(context, fields::DST)?;
    if is_empty(context, &destination) {
        return Ok(());
    }
    let accumulates_in_f32 = Reduction::Product.accumulates_in_f32(context, &source);
    let lanes @ SourceLanes { element, element_bytes, .. } = SourceLanes::new(context, source, accumulates_in_f32);
    let lane_count = REGISTER_BYTES / element_bytes;
    let [row_count, column_count] = source.valid;
    let ones = Reduction::Product.create_identity(context, element)?;
    let [full_mask, _] = context.create_prefix_mask(element_bytes, lane_count);
    context.create_range_loop(row_count, 1, |builder, row| {
        let [mut product] =
            builder.fold_registers(element_bytes, column_count, [ones], |builder, column, mask, [product]| {
                let factors = lanes.load_register(builder, row, column);
                let next_product = Reduction::Product.combine_registers(builder, product, factors, mask);
                [builder.create_same_type(PTO_VSEL, &[next_product, product, mask])]
            });
        for _ in 0..lane_count.ilog2() {
            let [low, high] = builder.create_pair(PTO_VINTLV, &[product, ones]);
            product = Reduction::Product.combine_registers(builder, low, high, full_mask);
        }
        let product = lanes.narrow_register(builder, product, full_mask);
        store_first_lane(builder, &destination, row, product);
    });
    Ok(())
}

/// Finds the first column that contains each row's extremum. `lane_reduction` returns the extremum of a register in
/// lane 0, and its lane index in lane 1.
pub fn expand_arg_reduction(context: &mut ExpansionContext, reduction: Reduction, lane_reduction: OpKind) -> Result {
    let [source] = context.get_contiguous_tiles([fields::SRC])?;
    let index_tile = get_result_tile(context, fields::DST_IDX)?;
    let value_tile = match context.find_operand(fields::DST_VAL) {
        Some(_) => Some(get_result_tile(context, fields::DST_VAL)?),
        None => None,
    };
    // There is no `bf16` lane reduction.
    let is_widened = context.module[source.ty.element] == Type::Named(types::BF16);
    let lanes @ SourceLanes { element: lane_type, element_bytes: lane_bytes, .. } =
        SourceLanes::new(context, source, is_widened);
    let init_args = [
        reduction.create_identity(context, lane_type)?,
        Reduction::Sum.create_identity(context, index_tile.ty.element)?,
    ];
    let zeros = Reduction::Sum.create_identity(context, lane_type)?;
    let [value_mask, _] = context.create_prefix_mask(lane_bytes, 1);
    let [index_mask, _] = context.create_prefix_mask(4, 1);
    let [row_count, column_count] = source.valid;
    context.create_range_loop(row_count, 1, |builder, row| {
        let update_extremum = |builder: &mut Builder, column, mask, [extremum, index]: [ValueId; 2]| {
            let register = lanes.load_register(builder, row, column);
            let reduced = builder.create_same_type(lane_reduction, &[register, mask]);
            let [candidate, lane_index] = builder.create_pair(PTO_VDINTLV, &[reduced, zeros]);
            let lane_index = builder.create_vbitcast(lane_index, index_tile.ty.element);
            let first_index = builder.create_index_cast(TypeId::I32, column);
            let candidate_index = builder.create_same_type(PTO_VADDS, &[lane_index, first_index, index_mask]);
            let predicate = reduction.get_predicates()[1];
            let updates_value = MaskedBuilder { builder, mask: value_mask }.create_cmp(predicate, extremum, candidate);
            let updates_index =
                if lane_bytes == 4 { updates_value } else { builder.create_pbitcast(updates_value, Granularity::B32) };
            [
                builder.create_same_type(PTO_VSEL, &[candidate, extremum, updates_value]),
                builder.create_same_type(PTO_VSEL, &[candidate_index, index, updates_index]),
            ]
        };
        let [extremum, index] = builder.fold_registers(lane_bytes, column_count, init_args, update_extremum);
        store_first_lane(builder, &index_tile, row, index);
        let Some(value_tile) = value_tile else { return };
        let extremum = lanes.narrow_register(builder, extremum, value_mask);
        store_first_lane(builder, &value_tile, row, extremum);
    });
    Ok(())
}

/// Returns the tile operand `name`, whose first column receives the results.
fn get_result_tile(context: &mut ExpansionContext, name: FieldName) -> Result<Tile> {
    let mut tile = context.get_tile(name)?;
    if tile.ty.shape[1] == 1 {
        tile.ty.box_layout = BoxLayout::NoneBox;
    }
    let is_non_fractal_vec = tile.ty.space == Space::Vec && tile.ty.box_layout == BoxLayout::NoneBox;
    context.require_supported(is_non_fractal_vec, "with its results in a non-fractal `vec` tile")?;
    let source = context.get_tile(fields::SRC)?;
    if !is_empty(context, &tile) {
        context.require_room(&tile, &source, 0)?;
    }
    Ok(tile)
}

fn store_first_lane(builder: &mut Builder, tile: &Tile, row: ValueId, register: ValueId) {
    debug_assert!(tile.element_bytes <= 4, "no single-element store for {}-byte elements", tile.element_bytes);
    let [first_lane_mask, _] = builder.create_prefix_mask(tile.element_bytes, 1);
    let operands = [register, tile.create_pointer(builder), tile.create_offset(builder, row, 0), first_lane_mask];
    let dist = match tile.element_bytes {
        1 => StoreDist::OnePtB8,
        2 => StoreDist::OnePtB16,
        _ => StoreDist::OnePtB32,
    };
    builder.create_with_cases(PTO_VSTS, &operands, &[], &[(fields::DIST, dist.into())]);
}
