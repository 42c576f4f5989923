//! Ops that write or read a bitmask tile, which has one bit per data element.
//!
//! A mask register has one bit per byte of a vector register. One mask load or store transfers 256 bits for 8-bit
//! elements, and otherwise 128 bits, which cover two registers of 32-bit elements.

use ptobc::ir::{Type, TypeId, ValueId};
use ptobc::schema::cases::{Cmp, MaskLoadDist, MaskStoreDist, PredicatePattern, VectorCmp};
use ptobc::schema::ops::*;
use ptobc::schema::{FieldName, Granularity, fields};
use ptobc::target::{BLOCK_BYTES, REGISTER_BYTES};

use super::element::{ElementType, NUMBERS};
use super::{Input, Position, covers_valid_shape, for_each_step, get_row_major_tile};
use crate::a5::masked_builder::{LaneType, MaskedBuilder};
use crate::a5::tiles::{ExpansionContext, Result, Tile};
use crate::analysis::scalar;
use crate::rewrite::Builder;

struct BitmaskTile {
    tile: Tile,
    /// The tile whose elements the bits correspond to.
    data: Tile,
    bits_per_access: i64,
}

impl BitmaskTile {
    fn from_operand(context: &mut ExpansionContext, name: FieldName, data: Tile) -> Result<Self> {
        ElementType::require_one_of(context, &data, NUMBERS)?;
        let bitmask = Self {
            tile: get_row_major_tile(context, name)?,
            data,
            bits_per_access: REGISTER_BYTES / data.element_bytes.min(2),
        };
        let [row_count, column_count] = data.valid.map(|size| context.get_constant(size).unwrap_or(1));
        let row_bytes = bitmask.get_row_bytes();
        context.require_supported(
            row_bytes % BLOCK_BYTES == 0 && column_count <= 8 * row_bytes && row_count <= bitmask.tile.ty.shape[0],
            &format!("if each row of `{name}` is a multiple of {BLOCK_BYTES} bytes, with a bit for each element"),
        )?;
        context.require_room(&bitmask.tile, &data, 0)?;
        context.require_at_most(data.valid[1], 8 * row_bytes, &format!("if `{name}` has a bit for each element"))?;
        Ok(bitmask)
    }

    fn get_row_bytes(&self) -> i64 {
        self.tile.get_strides()[0] * self.tile.element_bytes
    }

    fn create_address(&self, builder: &mut Builder, row: ValueId, byte_offset: ValueId) -> [ValueId; 2] {
        let row_offset = builder.create_mul(row, self.get_row_bytes());
        [self.tile.create_typed_pointer(builder, TypeId::I8), builder.create_add(row_offset, byte_offset)]
    }

    fn load_mask(&self, builder: &mut Builder, position: Position) -> ValueId {
        let (dist, granularity) = if self.data.element_bytes == 1 {
            (MaskLoadDist::Norm, Granularity::B8)
        } else {
            (MaskLoadDist::Us, Granularity::B16)
        };
        let byte_offset = builder.create_binary(ARITH_DIVUI, position.column, 8);
        let address = self.create_address(builder, position.row, byte_offset);
        let ty = builder.module.intern_type(Type::Mask(Granularity::B8));
        let mask = builder.create_with_cases(PTO_PLDS, &address, &[ty], &[(fields::DIST, dist.into())])[0];
        builder.create_pbitcast(mask, granularity)
    }

    fn store_mask(
        &self,
        builder: &mut Builder,
        row: ValueId,
        byte_offset: ValueId,
        mask: ValueId,
        dist: MaskStoreDist,
    ) {
        let [pointer, offset] = self.create_address(builder, row, byte_offset);
        builder.create_with_cases(PTO_PSTS, &[mask, pointer, offset], &[], &[(fields::DIST, dist.into())]);
    }

    /// Returns the position and the valid-lane mask of `register_count` consecutive data registers from `start`.
    fn create_register_masks(
        &self,
        builder: &mut Builder,
        start: Position,
        register_count: i64,
    ) -> Vec<(Position, ValueId)> {
        let mut remaining = builder.create_binary(ARITH_SUBI, self.data.valid[1], start.column);
        let mut registers = Vec::new();
        for index in 0..register_count {
            let [mask, next_remaining] = builder.create_prefix_mask(self.data.element_bytes, remaining);
            let column = builder.create_add(start.column, index * self.data.get_lane_count());
            registers.push((Position { column, ..start }, mask));
            remaining = next_remaining;
        }
        registers
    }

    /// Whether the data is a single row, which each of `tiles` pads to a multiple of `bits_per_access` columns.
    fn is_one_padded_row(&self, tiles: impl IntoIterator<Item = Tile>) -> bool {
        let valid @ [row_count, column_count] = self.data.ty.valid;
        let is_padded = |tile: Tile| {
            tile.ty.valid == valid
                && tile.extent[1]
                    >= (column_count + self.bits_per_access - 1) / self.bits_per_access * self.bits_per_access
        };
        row_count == 1 && column_count > 0 && self.tile.ty.valid[0] == 1 && tiles.into_iter().all(is_padded)
    }
}

pub fn expand_compare(context: &mut ExpansionContext) -> Result {
    let [lhs_name, rhs_name] =
        if context.get_op().kind() == PTO_TCMP { [fields::SRC0, fields::SRC1] } else { [fields::SRC, fields::SCALAR] };
    let lhs = get_row_major_tile(context, lhs_name)?;
    let rhs = Input::from_operand(context, rhs_name, &lhs)?;
    let bitmask = BitmaskTile::from_operand(context, fields::DST, lhs)?;
    context.require_supported(
        rhs.as_tile().is_none_or(|rhs| covers_valid_shape(&rhs, &lhs)),
        "for sources of one valid shape",
    )?;
    let predicate = match context.get_case(fields::TILE_CMP_MODE).unwrap_or(Cmp::Eq) {
        Cmp::Eq => VectorCmp::Eq,
        Cmp::Ne => VectorCmp::Ne,
        Cmp::Lt => VectorCmp::Lt,
        Cmp::Le => VectorCmp::Le,
        Cmp::Gt => VectorCmp::Gt,
        Cmp::Ge => VectorCmp::Ge,
    };
    for_each_step(context, lhs.valid, bitmask.bits_per_access, |builder, start| {
        let register_count = bitmask.bits_per_access / lhs.get_lane_count();
        let registers = bitmask.create_register_masks(builder, start, register_count);
        let compare_register = |(index, (Position { row, column }, mask))| {
            let [lhs, rhs] = [Input::Tile(lhs), rhs].map(|input| match input {
                Input::Tile(tile) => {
                    let column = tile.clamp_group_column(builder, column, index, register_count);
                    tile.load_register(builder, row, column)
                }
                Input::Scalar(scalar) => scalar,
            });
            let result = MaskedBuilder { builder, mask }.create_cmp(predicate, lhs, rhs);
            builder.create_pbitcast(result, Granularity::B8)
        };
        let results: Vec<_> = (0..).zip(registers).map(compare_register).collect();
        let packed = if let [result] = results[..] { result } else { builder.create_pair(PTO_PDINTLV_B8, &results)[0] };
        let byte_offset = builder.create_binary(ARITH_DIVUI, start.column, 8);
        let dist = if lhs.element_bytes == 1 { MaskStoreDist::Norm } else { MaskStoreDist::Pk };
        bitmask.store_mask(builder, start.row, byte_offset, packed, dist);
    });
    if rhs.as_tile().is_some_and(|rhs| !bitmask.is_one_padded_row([lhs, rhs])) {
        clear_unused_bytes(context, &bitmask);
    }
    Ok(())
}

/// Clears the valid bytes of each row of `bitmask` that follow the comparison results.
fn clear_unused_bytes(builder: &mut Builder, bitmask: &BitmaskTile) {
    let [row_count, column_count] = bitmask.data.valid;
    let rounded = builder.create_add(column_count, bitmask.bits_per_access - 1);
    let access_count = builder.create_binary(ARITH_DIVSI, rounded, bitmask.bits_per_access);
    let bounds = [
        builder.create_mul(access_count, bitmask.bits_per_access / 8),
        bitmask.tile.valid[1],
        builder.create_index(REGISTER_BYTES / 16),
    ];
    if scalar::get_trip_count(builder.module, bounds) == Some(0) {
        return;
    }
    let empty_mask = builder.create_mask(Granularity::B8, PredicatePattern::Allf);
    builder.create_range_loop(row_count, 1, |builder, row| {
        builder.create_for(bounds, &[], |builder, byte_offset, _| {
            bitmask.store_mask(builder, row, byte_offset, empty_mask, MaskStoreDist::Pk);
            Vec::new()
        });
    });
}

pub fn expand_select(context: &mut ExpansionContext) -> Result {
    let [true_name, false_name] =
        if context.get_op().kind() == PTO_TSEL { [fields::SRC0, fields::SRC1] } else { [fields::SRC, fields::SCALAR] };
    let destination = get_row_major_tile(context, fields::DST)?;
    let inputs = [
        Input::from_operand(context, true_name, &destination)?,
        Input::from_operand(context, false_name, &destination)?,
    ];
    let bitmask = BitmaskTile::from_operand(context, fields::MASK, destination)?;
    let sources = inputs.iter().filter_map(Input::as_tile);
    context.require_supported(
        sources.clone().all(|tile| covers_valid_shape(&tile, &destination)),
        "for sources with the valid shape of `dst`",
    )?;

    let select_registers = |builder: &mut Builder, start: Position, register_count: i64| {
        let conditions = load_conditions(builder, &bitmask, start, register_count);
        let registers = bitmask.create_register_masks(builder, start, register_count);
        let load_inputs = |&(position, _): &(Position, _)| {
            inputs.map(|input| match input {
                Input::Tile(_) => input.load_value(builder, position),
                Input::Scalar(scalar) => builder
                    .with_full_mask(destination.element_bytes)
                    .create_vdup(scalar, LaneType::Element(destination.ty.element)),
            })
        };
        let values: Vec<_> = registers.iter().map(load_inputs).collect();
        for (index, (position, mask)) in registers.into_iter().enumerate() {
            let [true_value, false_value] = values[index];
            let selected = MaskedBuilder { builder, mask }.create_select(conditions[index], true_value, false_value);
            destination.store_register(builder, position.row, position.column, selected, mask);
        }
    };
    let [row_count, column_count] = destination.valid;
    let registers_per_access = bitmask.bits_per_access / destination.get_lane_count();
    if registers_per_access == 1 || bitmask.is_one_padded_row(sources.chain([destination])) {
        for_each_step(context, destination.valid, bitmask.bits_per_access, |builder, start| {
            select_registers(builder, start, registers_per_access)
        });
        return Ok(());
    }
    // A row may have an odd register count, so a remainder loop follows the loop over register pairs.
    let rounded = context.create_add(column_count, destination.get_lane_count() - 1);
    let pair_count = context.create_binary(ARITH_DIVSI, rounded, bitmask.bits_per_access);
    let pairs_end = context.create_mul(pair_count, bitmask.bits_per_access);
    context.create_range_loop(row_count, 1, |builder, row| {
        builder.create_range_loop(pairs_end, bitmask.bits_per_access, |builder, column| {
            select_registers(builder, Position { row, column }, 2)
        });
        let bounds = [pairs_end, column_count, builder.create_index(destination.get_lane_count())];
        builder.create_for(bounds, &[], |builder, column, _| {
            select_registers(builder, Position { row, column }, 1);
            Vec::new()
        });
    });
    Ok(())
}

/// Loads one mask for each of `register_count` data registers from `start`.
fn load_conditions(builder: &mut Builder, bitmask: &BitmaskTile, start: Position, register_count: i64) -> Vec<ValueId> {
    let loaded = bitmask.load_mask(builder, start);
    match (bitmask.data.element_bytes, register_count) {
        (4, 1) => vec![builder.unpack_lower_mask(loaded)],
        (4, _) => {
            let full_mask = builder.create_full_mask(Granularity::B16);
            let halves = builder.create_pair(PTO_PINTLV_B16, &[loaded, full_mask]);
            halves.map(|half| builder.create_pbitcast(half, Granularity::B32)).into()
        }
        _ => vec![loaded],
    }
}
