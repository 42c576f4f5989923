//! `pto.thistogram`: for each row, the histogram of one byte of the elements whose higher bytes equal those in `idx`.

use ptobc::ir::{TypeId, ValueId};
use ptobc::schema::cases::{LoadDist, PairLoadDist, PairStoreDist, VectorCmp};
use ptobc::schema::ops::*;
use ptobc::schema::{BoxLayout, Granularity, Space, fields};
use ptobc::target::get_histogram_byte;

use super::{PARITIES, Reduction, widen_lanes};
use crate::a5::masked_builder::MaskedBuilder;
use crate::a5::tiles::{ExpansionContext, Result, Tile};
use crate::rewrite::Builder;

const BIN_COUNT: i64 = 256;

pub fn expand_histogram(context: &mut ExpansionContext) -> Result {
    let [source, bins] = context.get_contiguous_tiles([fields::SRC, fields::DST])?;
    let prefix = context.get_tile(fields::IDX)?;
    context.mark_used(&[fields::BYTE]);
    let byte_index = get_histogram_byte(context.get_op());
    let element_bytes = source.element_bytes;
    context.require_supported(
        matches!(element_bytes, 2 | 4) && (0..element_bytes).contains(&byte_index),
        "for a byte of 16-bit or 32-bit elements",
    )?;
    context.require_supported(
        bins.element_bytes == 4 && bins.ty.shape[1] >= BIN_COUNT,
        "with 256 32-bit bins per row of `dst`",
    )?;
    let is_non_fractal_vec = prefix.ty.space == Space::Vec && prefix.ty.box_layout == BoxLayout::NoneBox;
    context.require_supported(
        is_non_fractal_vec && prefix.element_bytes == 1,
        "if `idx` is a non-fractal `vec` tile of 8-bit elements",
    )?;
    context.require_room(&bins, &source, 0)?;
    let u16_type = context.get_unsigned_type(2);
    let u32_type = context.get_unsigned_type(4);
    let zero_counts = Reduction::Sum.create_identity(context, u16_type)?;
    let zero_totals = Reduction::Sum.create_identity(context, u32_type)?;
    let full_mask_b16 = context.create_full_mask(Granularity::B16);
    let full_mask_b32 = context.create_full_mask(Granularity::B32);
    context.create_range_loop(source.valid[0], 1, |builder, row| {
        // Most significant byte first. 16-bit elements have one prefix byte per row; 32-bit rows share one prefix.
        let expected_bytes: Vec<ValueId> = (0..element_bytes - 1 - byte_index)
            .map(|prefix_index| {
                let prefix_row = if element_bytes == 2 { row } else { builder.create_index(prefix_index) };
                let position = [prefix_row, builder.create_index(0)];
                builder.load_with_dist(&prefix, position, LoadDist::BrcB8)
            })
            .collect();
        // One `pto.chistv2` counts half of the bins, in 16 bits. `totals` has the even and the odd bins of each half.
        let totals =
            builder.fold_registers(1, source.valid[1], [zero_totals; 4], |builder, column, mut mask, totals| {
                let planes = load_byte_planes(builder, &source, [row, column]);
                for (&plane, &expected) in planes.iter().rev().zip(&expected_bytes) {
                    mask = MaskedBuilder { builder, mask }.create_cmp(VectorCmp::Eq, plane, expected);
                }
                let counts = [0, 1].map(|half| {
                    let half = builder.create_int(TypeId::I32, half);
                    builder.create_same_type(PTO_CHISTV2, &[zero_counts, planes[byte_index as usize], mask, half])
                });
                std::array::from_fn(|index| {
                    let counts = widen_lanes(builder, counts[index / 2], u32_type, full_mask_b16, PARITIES[index % 2]);
                    Reduction::Sum.combine_registers(builder, totals[index], counts, full_mask_b32)
                })
            });
        for (pair, first_bin) in totals.chunks(2).zip([0, BIN_COUNT / 2]) {
            let pointer = bins.create_typed_pointer(builder, u32_type);
            let offset = bins.create_offset(builder, row, first_bin);
            let operands = [pair[0], pair[1], pointer, offset, full_mask_b32];
            builder.create_with_cases(PTO_VSTSX2, &operands, &[], &[(fields::DIST, PairStoreDist::IntlvB32.into())]);
        }
    });
    Ok(())
}

/// Loads the 256 elements at (`row`, `column`) as one register per byte position, least significant first.
fn load_byte_planes(builder: &mut Builder, tile: &Tile, [row, column]: [ValueId; 2]) -> Vec<ValueId> {
    let u8_type = builder.get_unsigned_type(1);
    let half_type = builder.get_unsigned_type(tile.element_bytes / 2);
    let dist = if tile.element_bytes == 2 { PairLoadDist::DintlvB8 } else { PairLoadDist::DintlvB16 };
    // Returns the low and the high halves of the elements.
    let mut load_halves = |register_index: i64| {
        let column = builder.create_add(column, register_index * tile.get_lane_count());
        let column = tile.clamp_group_column(builder, column, register_index, tile.element_bytes);
        let ty = builder.get_register_type(half_type);
        let element_offset = tile.create_offset(builder, row, column);
        let operands = [tile.create_typed_pointer(builder, half_type), builder.create_mul(element_offset, 2)];
        let halves = builder.create_with_cases(PTO_VLDSX2, &operands, &[ty, ty], &[(fields::DIST, dist.into())]);
        [halves[0], halves[1]].map(|register| builder.create_vbitcast(register, u8_type))
    };
    let first_halves = load_halves(0);
    if tile.element_bytes == 2 {
        return first_halves.into();
    }
    let second_halves = load_halves(2);
    let pairs = first_halves.into_iter().zip(second_halves);
    pairs.flat_map(|(first, second)| builder.create_pair(PTO_VDINTLV, &[first, second])).collect()
}
