//! Binary ops whose sources may have smaller valid shapes than `dst`. Where only one source is valid, it is copied.

use ptobc::ir::{TypeId, ValueId};
use ptobc::schema::cases::ArithCmpi;
use ptobc::schema::ops::*;
use ptobc::schema::{MemBar, fields};

use super::Reduction;
use crate::a5::masked_builder::MaskedBuilder;
use crate::a5::tiles::{ExpansionContext, Result, Tile};
use crate::rewrite::Builder;

pub fn expand_partial_binary(context: &mut ExpansionContext, reduction: Reduction) -> Result {
    let [lhs, rhs, destination] = context.get_contiguous_tiles([fields::SRC0, fields::SRC1, fields::DST])?;
    context.require_room_for_shape(&destination, &lhs)?;
    context.require_room_for_shape(&destination, &rhs)?;
    // A multi-pass expansion would overwrite such a source before reading it.
    let is_clobbered = |source: &Tile| {
        source.may_have_address_of(context, &destination)
            && (reduction.is_extremum() || source.valid != destination.valid)
    };
    let is_in_place = is_clobbered(&lhs) || is_clobbered(&rhs);
    let full_source_first =
        [[lhs, rhs], [rhs, lhs]].into_iter().find(|[full_source, _]| full_source.valid == destination.valid);
    match full_source_first {
        _ if is_in_place => combine_in_one_pass(context, reduction, [lhs, rhs], &destination),
        _ if reduction.is_extremum() => combine_in_three_passes(context, reduction, [lhs, rhs], &destination),
        Some(sources) => {
            combine_with_full_source(context, reduction, sources, &destination);
            Ok(())
        }
        None => combine_in_one_pass(context, reduction, [lhs, rhs], &destination),
    }
}

/// Correct for any valid shapes, and in place. Where neither source is valid, the result is the identity element.
fn combine_in_one_pass(
    context: &mut ExpansionContext,
    reduction: Reduction,
    sources: [Tile; 2],
    destination: &Tile,
) -> Result {
    let identity = reduction.create_identity(context, destination.ty.element)?;
    context.for_each_row_register(
        destination.element_bytes,
        destination.valid,
        |builder, position @ [row, column], mask| {
            let [has_lhs, has_rhs] = sources.map(|source| create_valid_mask(builder, &source, position));
            let [lhs, rhs] = sources.map(|source| load_clamped(builder, &source, position));
            let combined = reduction.combine_registers(builder, lhs, rhs, mask);
            let with_lhs = builder.create_same_type(PTO_VSEL, &[combined, lhs, has_rhs]);
            let without_lhs = builder.create_same_type(PTO_VSEL, &[rhs, identity, has_rhs]);
            let result = builder.create_same_type(PTO_VSEL, &[with_lhs, without_lhs, has_lhs]);
            destination.store_register(builder, row, column, result, mask);
        },
    );
    Ok(())
}

fn combine_in_three_passes(
    context: &mut ExpansionContext,
    reduction: Reduction,
    [lhs, rhs]: [Tile; 2],
    destination: &Tile,
) -> Result {
    let identity = reduction.create_identity(context, destination.ty.element)?;
    let first_row = context.create_index(0);
    context.for_each_row_register(destination.element_bytes, destination.valid, |builder, [row, column], mask| {
        destination.store_register(builder, row, column, identity, mask);
    });
    create_store_barrier(context);
    copy_rows(context, &lhs, destination, first_row);
    create_store_barrier(context);
    combine_tiles(context, reduction, [*destination, rhs], destination);
    Ok(())
}

/// Selects each extremum together with its source's index. On a tie, `src0` is selected.
pub fn expand_arg_reduction(context: &mut ExpansionContext, reduction: Reduction) -> Result {
    let [lhs, rhs, destination, lhs_indices, rhs_indices, index_tile] = context.get_contiguous_tiles([
        fields::SRC0,
        fields::SRC1,
        fields::DST,
        fields::SRC0_IDX,
        fields::SRC1_IDX,
        fields::DST_IDX,
    ])?;
    context.require_supported(
        destination.element_bytes == index_tile.element_bytes,
        "with values as wide as their indices",
    )?;
    for (indices, values) in [(lhs_indices, lhs), (rhs_indices, rhs), (index_tile, destination)] {
        context.require_room_for_shape(&indices, &values)?;
    }
    context.for_each_row_register(
        destination.element_bytes,
        destination.valid,
        |builder, position @ [row, column], mask| {
            let [values, indices] = [[lhs, rhs], [lhs_indices, rhs_indices]]
                .map(|pair| pair.map(|tile| load_clamped(builder, &tile, position)));
            let [has_lhs, has_rhs] = [lhs, rhs].map(|source| create_valid_mask(builder, &source, position));
            let predicate = reduction.get_predicates()[0];
            let rhs_is_extremum = MaskedBuilder { builder, mask: has_rhs }.create_cmp(predicate, values[1], values[0]);
            let selects_rhs = builder.create_same_type(PTO_PSEL, &[rhs_is_extremum, has_rhs, has_lhs]);
            for ([lhs, rhs], tile) in [(values, destination), (indices, index_tile)] {
                let selected = builder.create_same_type(PTO_VSEL, &[rhs, lhs, selects_rhs]);
                tile.store_register(builder, row, column, selected, mask);
            }
        },
    );
    Ok(())
}

/// `full_source` has the valid shape of `destination`.
fn combine_with_full_source(
    builder: &mut Builder,
    reduction: Reduction,
    sources @ [full_source, partial_source]: [Tile; 2],
    destination: &Tile,
) {
    let [is_narrower, is_as_wide] = [ArithCmpi::Slt, ArithCmpi::Sge]
        .map(|predicate| builder.create_cmpi(predicate, [partial_source.valid[1], destination.valid[1]]));
    let first_row = builder.create_index(0);
    builder.create_if(is_narrower, |builder| copy_rows(builder, &full_source, destination, first_row));
    combine_tiles(builder, reduction, sources, destination);
    builder.create_if(is_as_wide, |builder| copy_rows(builder, &full_source, destination, partial_source.valid[0]));
}

/// Combines `sources` over the valid shape of `sources[1]`.
fn combine_tiles(builder: &mut Builder, reduction: Reduction, sources: [Tile; 2], destination: &Tile) {
    builder.for_each_row_register(destination.element_bytes, sources[1].valid, |builder, [row, column], mask| {
        let [lhs, rhs] = sources.map(|source| source.load_register(builder, row, column));
        let result = reduction.combine_registers(builder, lhs, rhs, mask);
        destination.store_register(builder, row, column, result, mask);
    });
}

/// Copies the valid elements of `source`, starting at `first_row`.
fn copy_rows(builder: &mut Builder, source: &Tile, destination: &Tile, first_row: ValueId) {
    let shape = [builder.create_binary(ARITH_SUBI, source.valid[0], first_row), source.valid[1]];
    builder.for_each_row_register(destination.element_bytes, shape, |builder, [row, column], mask| {
        let row = builder.create_add(row, first_row);
        let register = source.load_register(builder, row, column);
        destination.store_register(builder, row, column, register, mask);
    });
}

fn create_store_barrier(builder: &mut Builder) {
    builder.create_with_cases(PTO_MEM_BAR, &[], &[], &[(fields::KIND, MemBar::VstVld.into())]);
}

/// Creates the mask of the valid lanes of the register at (`row`, `column`).
fn create_valid_mask(builder: &mut Builder, tile: &Tile, [row, column]: [ValueId; 2]) -> ValueId {
    let is_valid_row = builder.create_cmpi(ArithCmpi::Slt, [row, tile.valid[0]]);
    let zero = builder.create_index(0);
    let end = builder.create_value(ARITH_SELECT, &[is_valid_row, tile.valid[1], zero], TypeId::INDEX);
    builder.create_tail_mask(tile.element_bytes, column, end)
}

/// Loads the register at (`row`, `column`), with the position clamped to the extent of `tile`.
fn load_clamped(builder: &mut Builder, tile: &Tile, [row, column]: [ValueId; 2]) -> ValueId {
    let row = builder.create_binary(ARITH_MINSI, row, tile.extent[0] - 1);
    let column = tile.clamp_column(builder, column);
    tile.load_register(builder, row, column)
}
