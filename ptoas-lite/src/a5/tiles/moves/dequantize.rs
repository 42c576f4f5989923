//! `pto.tdequant`: converts integers to `f32` and computes `(value - offset) * scale`, with one offset and scale per
//! row.

use ptobc::ir::{Type, TypeId, ValueId};
use ptobc::schema::cases::{LoadDist, RegisterHalf, VectorPart, VectorRounding};
use ptobc::schema::{Granularity, Signedness, fields, ops};

use crate::a5::masked_builder::{LaneType, MaskedBuilder};
use crate::a5::tiles::{ExpansionContext, Result};
use crate::rewrite::Builder;

pub fn expand_dequantize(context: &mut ExpansionContext) -> Result {
    let [source, destination] = context.get_contiguous_tiles([fields::SRC, fields::DST])?;
    let is_signed = matches!(context.module[source.ty.element], Type::Integer { sign, width: 8 | 16 } if sign != Signedness::Unsigned);
    context.require_supported(is_signed, "from signed integers of 8 or 16 bits")?;
    context.require_room_for_shape(&source, &destination)?;
    let steps = [(ops::PTO_VSUB, context.get_tile(fields::OFFSET)?), (ops::PTO_VMUL, context.get_tile(fields::SCALE)?)];
    steps.iter().try_for_each(|(_, tile)| context.require_room(tile, &destination, 0))?;
    let scale_and_store = |builder: &mut Builder, value, [row, column]: [ValueId; 2], mask| {
        let value = steps.iter().fold(value, |value, (kind, tile)| {
            let row_value = tile.broadcast_row_value(builder, row, mask);
            builder.create_same_type(*kind, &[value, row_value, mask])
        });
        destination.store_register(builder, row, column, value, mask);
    };
    if source.element_bytes == 2 {
        let mask = context.create_full_mask(Granularity::B16);
        context.for_each_row_register(4, destination.valid, |builder, coordinates, active_mask| {
            let unpacked = builder.load_with_dist(&source, coordinates, LoadDist::UnpkB16);
            let value = MaskedBuilder { builder, mask }.create_vcvt(
                unpacked,
                LaneType::F32,
                &[(fields::PART, VectorPart::Even.into())],
            );
            scale_and_store(builder, value, coordinates, active_mask);
        });
        return Ok(());
    }
    // One load of bytes produces two registers of floats.
    let full_mask = context.create_full_mask(Granularity::B8);
    let zero = context.create_int(TypeId::I8, 0);
    let lane_count = destination.get_lane_count();
    let byte_register_type = context.get_register_type(source.ty.element);
    let mask_type = context.module.intern_type(Type::Mask(Granularity::B32));
    let zeros = context.create_value(ops::PTO_VDUP, &[zero, full_mask], byte_register_type);
    let upper_count = context.create_add(destination.valid[1], -lane_count);
    let upper_count = context.create_binary(ops::ARITH_MAXSI, upper_count, 0);
    let counts = [destination.valid[1], upper_count].map(|count| context.create_index_cast(TypeId::I32, count));
    let bounds = [context.create_index(0), destination.valid[1], context.create_index(2 * lane_count)];
    context.create_range_loop(destination.valid[0], 1, |builder, row| {
        builder.create_for(bounds, &counts, |builder, column, counts| {
            let unpacked = builder.load_with_dist(&source, [row, column], LoadDist::UnpkB8);
            let halves = builder.create_pair(ops::PTO_VINTLV, &[unpacked, zeros]);
            let convert_half = |half_index: usize| {
                let [b16_mask, remaining] = builder.create_prefix_mask(2, counts[half_index]);
                let mask = builder.create_with_cases(
                    ops::PTO_PUNPACK,
                    &[b16_mask],
                    &[mask_type],
                    &[(fields::PART, RegisterHalf::Lower.into())],
                )[0];
                let mut unmasked = MaskedBuilder { builder, mask: full_mask };
                let signed = unmasked.create_bitcast(halves[half_index], LaneType::Signed(8));
                let widened =
                    unmasked.create_vcvt(signed, LaneType::Signed(32), &[(fields::PART, VectorPart::P0.into())]);
                let value = unmasked.with_mask(mask).create_vcvt(
                    widened,
                    LaneType::F32,
                    &[(fields::RND, VectorRounding::Z.into())],
                );
                let column = builder.create_add(column, half_index as i64 * lane_count);
                scale_and_store(builder, value, [row, column], mask);
                remaining
            };
            (0..2).map(convert_half).collect()
        });
    });
    Ok(())
}
