//! Loops over the registers of a tile, and register loads and stores.

use ptobc::ir::{Type, TypeId, ValueId};
use ptobc::schema::cases::LoadDist;
use ptobc::schema::{FieldName, Granularity, fields, ops, types};
use ptobc::target::{REGISTER_BYTES, is_contiguous_vector_tile};

use super::{ExpansionContext, Result, Tile};
use crate::rewrite::{Builder, IndexOperand};

impl Builder<'_> {
    /// Returns a mask of the first `count` lanes of `lane_bytes`, and the remaining count as an `i32`.
    pub fn create_prefix_mask(&mut self, lane_bytes: i64, count: impl IndexOperand) -> [ValueId; 2] {
        let (kind, granularity) = match lane_bytes {
            1 => (ops::PTO_PLT_B8, Granularity::B8),
            2 => (ops::PTO_PLT_B16, Granularity::B16),
            _ => (ops::PTO_PLT_B32, Granularity::B32),
        };
        let count = self.create_index_cast(TypeId::I32, count);
        let mask_type = self.module.intern_type(Type::Mask(granularity));
        let results = self.create_op(kind, &[count], &[mask_type, TypeId::I32], &[]);
        [results[0], results[1]]
    }

    /// A mask of the lanes that lie before `end`, in the register that starts at `offset`.
    pub fn create_tail_mask(&mut self, lane_bytes: i64, offset: ValueId, end: ValueId) -> ValueId {
        let remaining = self.create_binary(ops::ARITH_SUBI, end, offset);
        let remaining = self.create_binary(ops::ARITH_MAXSI, remaining, 0);
        self.create_prefix_mask(lane_bytes, remaining)[0]
    }

    /// Creates a loop over the registers that cover `count` lanes. `body` receives each one's lane offset and mask.
    pub fn for_each_register(
        &mut self,
        lane_bytes: i64,
        count: impl IndexOperand,
        body: impl FnOnce(&mut Self, ValueId, ValueId),
    ) {
        self.fold_registers(lane_bytes, count, [], |builder, offset, mask, []| {
            body(builder, offset, mask);
            []
        });
    }

    /// Like [`Self::for_each_register`], with loop-carried values that start as `initial`.
    pub fn fold_registers<const N: usize>(
        &mut self,
        lane_bytes: i64,
        count: impl IndexOperand,
        initial: [ValueId; N],
        body: impl FnOnce(&mut Self, ValueId, ValueId, [ValueId; N]) -> [ValueId; N],
    ) -> [ValueId; N] {
        let bounds = [self.create_index(0), count.to_value(self), self.create_index(REGISTER_BYTES / lane_bytes)];
        let carried = [&initial[..], &[self.create_index_cast(TypeId::I32, count)]].concat();
        let results = self.create_for(bounds, &carried, |builder, offset, carried| {
            let [mask, remaining] = builder.create_prefix_mask(lane_bytes, carried[N]);
            [&body(builder, offset, mask, std::array::from_fn(|index| carried[index]))[..], &[remaining]].concat()
        });
        std::array::from_fn(|index| results[index])
    }

    /// Loads a register from element (`row`, `column`) of `tile`, with the distribution `dist`.
    pub fn load_with_dist(&mut self, tile: &Tile, [row, column]: [ValueId; 2], dist: LoadDist) -> ValueId {
        let operands = [tile.create_pointer(self), tile.create_offset(self, row, column)];
        let ty = self.get_register_type(tile.ty.element);
        self.create_with_cases(ops::PTO_VLDS, &operands, &[ty], &[(fields::DIST, dist.into())])[0]
    }

    /// Creates loops over the registers of `rows` by `columns` lanes. `body` receives each one's row, first column and
    /// mask.
    pub fn for_each_row_register(
        &mut self,
        lane_bytes: i64,
        [rows, columns]: [ValueId; 2],
        body: impl FnOnce(&mut Self, [ValueId; 2], ValueId),
    ) {
        self.create_range_loop(rows, 1, |builder, row| {
            builder.for_each_register(lane_bytes, columns, |builder, column, mask| body(builder, [row, column], mask));
        });
    }
}

impl ExpansionContext<'_, '_> {
    /// The operands `names`, which must be contiguous vector tiles with aligned rows and one element per lane.
    pub fn get_contiguous_tiles<const N: usize>(&mut self, names: [FieldName; N]) -> Result<[Tile; N]> {
        let mut tiles = [self.get_tile(names[0])?; N];
        for (tile, name) in tiles.iter_mut().zip(names) {
            *tile = self.get_tile(name)?;
            self.require_contiguous(tile)?;
            self.require_valid_shape_in_bounds(tile)?;
            self.require_aligned_rows(tile)?;
        }
        Ok(tiles)
    }

    /// Like [`Self::get_contiguous_tiles`], for a variadic operand.
    pub fn collect_contiguous_tiles(&mut self, name: FieldName) -> Result<Vec<Tile>> {
        let tiles =
            self.get_operand_group(name).iter().map(|&value| self.resolve_tile(value)).collect::<Result<Vec<_>>>()?;
        for tile in &tiles {
            self.require_contiguous(tile)?;
            self.require_aligned_rows(tile)?;
        }
        Ok(tiles)
    }

    pub fn require_contiguous(&self, tile: &Tile) -> Result {
        self.require_supported(
            is_contiguous_vector_tile(&tile.ty) && tile.element_bytes <= 4,
            "for row-major `vec` tiles of at most 32 bits an element",
        )
    }
}

impl Tile {
    /// Loads the register that starts at element (`row`, `column`), which must be block-aligned.
    pub fn load_register(&self, builder: &mut Builder, row: impl IndexOperand, column: impl IndexOperand) -> ValueId {
        let operands = [self.create_pointer(builder), self.create_offset(builder, row, column)];
        let ty = builder.get_register_type(self.ty.element);
        builder.create_value(ops::PTO_VLDS, &operands, ty)
    }

    /// Limits `column` to the start of the last register of a row.
    pub fn clamp_column(&self, builder: &mut Builder, column: ValueId) -> ValueId {
        let lane_count = self.get_lane_count();
        builder.create_binary(ops::ARITH_MINSI, column, (self.extent[1] - 1) / lane_count * lane_count)
    }

    /// Clamps `column`, the start of register `index` in a loop that loads `group_size` registers of a row at a time, if
    /// the last group would load that register from after the row. Another tile or the end of memory may be there.
    pub fn clamp_group_column(&self, builder: &mut Builder, column: ValueId, index: i64, group_size: i64) -> ValueId {
        let last_index = (self.extent[1] - 1) / self.get_lane_count() % group_size;
        if index > last_index { self.clamp_column(builder, column) } else { column }
    }

    /// Broadcasts the first element of `row` to the lanes of `mask`. An unaligned row needs a broadcast load.
    pub fn broadcast_row_value(&self, builder: &mut Builder, row: ValueId, mask: ValueId) -> ValueId {
        let zero = builder.create_index(0);
        if !self.has_aligned_rows(builder) {
            let dist = match self.element_bytes {
                1 => LoadDist::BrcB8,
                2 => LoadDist::BrcB16,
                _ => LoadDist::BrcB32,
            };
            debug_assert!(self.element_bytes <= 4, "no broadcast load for {}-byte elements", self.element_bytes);
            return builder.load_with_dist(self, [row, zero], dist);
        }
        let row_start = self.load_register(builder, row, zero);
        builder.create_same_type(ops::PTO_VDUP, &[row_start, mask])
    }

    pub fn store_register(
        &self,
        builder: &mut Builder,
        row: impl IndexOperand,
        column: impl IndexOperand,
        value: ValueId,
        mask: ValueId,
    ) {
        let operands = [value, self.create_pointer(builder), self.create_offset(builder, row, column), mask];
        builder.create_void(ops::PTO_VSTS, &operands);
    }

    /// Like [`Self::load_register`], for an element that need not be block-aligned.
    pub fn load_unaligned(&self, builder: &mut Builder, row: ValueId, column: ValueId) -> ValueId {
        let operands = [self.create_pointer(builder), self.create_offset(builder, row, column)];
        let ty = builder.get_register_type(self.ty.element);
        builder.create_value(ops::PTO_UVLD, &operands, ty)
    }

    /// Stores the first `count` lanes of `value`, at an element that need not be block-aligned.
    pub fn store_unaligned(&self, builder: &mut Builder, [row, column]: [ValueId; 2], value: ValueId, count: ValueId) {
        let base = self.create_pointer(builder);
        let offset = self.create_offset(builder, row, column);
        let pointer = builder.create_addptr(base, offset);
        let state_type = builder.module.intern_type(Type::Named(types::ALIGN));
        let state = builder.create_value(ops::PTO_INIT_ALIGN, &[], state_type);
        let count = builder.create_index_cast(TypeId::I32, count);
        let result_types = [state_type, builder.module.type_id(pointer)];
        let stream = builder.create_op(ops::PTO_VSTUS, &[state, count, value, pointer], &result_types, &[]);
        let zero = builder.create_int(TypeId::I32, 0);
        builder.create_void(ops::PTO_VSTAS, &[stream[0], stream[1], zero]);
    }

    /// Stores `registers` consecutively, bitcast to the tile's element type. Lanes from column `end` on are masked off.
    pub fn store_registers(
        &self,
        builder: &mut Builder,
        row: impl IndexOperand,
        column: ValueId,
        end: ValueId,
        registers: &[ValueId],
    ) {
        let mut remaining = builder.create_binary(ops::ARITH_SUBI, end, column);
        for (index, &register) in (0..).zip(registers) {
            let [mask, next_remaining] = builder.create_prefix_mask(self.element_bytes, remaining);
            let column = builder.create_add(column, index * self.get_lane_count());
            let register = builder.create_vbitcast(register, self.ty.element);
            self.store_register(builder, row, column, register, mask);
            remaining = next_remaining;
        }
    }
}
