//! Gathers and scatters of every second or fourth element, or row.

use ptobc::ir::{TypeId, ValueId};
use ptobc::schema::cases::{ArithCmpi, PatternAxis};
use ptobc::schema::{cases, fields, ops};

use super::gather::{clear_tile, create_zero_register};
use crate::a5::tiles::{ExpansionContext, Result, Tile};
use crate::rewrite::Builder;

#[derive(Clone, Copy)]
pub struct MaskPattern {
    /// One in every `1 << period_log2` elements is selected, starting at `first_index`.
    period_log2: u32,
    first_index: i64,
    /// Whether the pattern selects rows instead of elements within each row.
    selects_rows: bool,
}

pub fn parse_mask_pattern(context: &ExpansionContext) -> Option<MaskPattern> {
    // Bit `i` is set if element `i` of each four is selected.
    let selected_bits: u32 = match context.get_case(fields::MASK_PATTERN)? {
        cases::MaskPattern::P0101 => 0b0101,
        cases::MaskPattern::P1010 => 0b1010,
        cases::MaskPattern::P0001 => 0b0001,
        cases::MaskPattern::P0010 => 0b0010,
        cases::MaskPattern::P0100 => 0b0100,
        cases::MaskPattern::P1000 => 0b1000,
        cases::MaskPattern::P1111 => 0b1111,
    };
    Some(MaskPattern {
        period_log2: 2 - selected_bits.count_ones().checked_ilog2()?,
        first_index: selected_bits.trailing_zeros().into(),
        selects_rows: context.get_case(fields::AXIS) == Some(PatternAxis::Col),
    })
}

impl MaskPattern {
    fn get_period(self) -> i64 {
        1 << self.period_log2
    }

    /// Whether deinterleave stage `stage` keeps the even (0) or the odd (1) elements.
    fn get_parity(self, stage: u32) -> usize {
        (self.first_index >> stage & 1) as usize
    }

    fn compute_row(self, builder: &mut Builder, row: ValueId) -> ValueId {
        let start = builder.create_mul(row, self.get_period());
        builder.create_add(start, self.first_index)
    }

    /// The first column of register `register_index` in the sparse `tile`, for `column` of the dense tile.
    fn compute_column(self, builder: &mut Builder, tile: &Tile, column: ValueId, register_index: i64) -> ValueId {
        let start = builder.create_mul(column, self.get_period());
        builder.create_add(start, register_index * tile.get_lane_count())
    }

    /// Requires `sparse` to contain the elements that correspond to the valid shape of `dense`.
    pub fn require_room(self, context: &mut ExpansionContext, sparse: &Tile, dense: &Tile) -> Result {
        let axis = usize::from(!self.selects_rows);
        let mut accessed = *dense;
        let period_end = context.create_mul(dense.valid[axis], self.get_period());
        accessed.valid[axis] = context.create_add(period_end, self.first_index + 1 - self.get_period());
        context.require_room_for_shape(sparse, &accessed)
    }

    pub fn expand_gather(self, builder: &mut Builder, source: &Tile, destination: &Tile) {
        builder.for_each_row_register(source.element_bytes, destination.valid, |builder, [row, column], mask| {
            let value = if self.selects_rows {
                let row = self.compute_row(builder, row);
                source.load_register(builder, row, column)
            } else {
                let load_register = |register_index| {
                    let column = self.compute_column(builder, source, column, register_index);
                    let column = source.clamp_group_column(builder, column, register_index, self.get_period());
                    source.load_register(builder, row, column)
                };
                let registers: Vec<ValueId> = (0..self.get_period()).map(load_register).collect();
                (0..self.period_log2).fold(registers, |registers, stage| {
                    let deinterleave = |pair| builder.create_pair(ops::PTO_VDINTLV, pair)[self.get_parity(stage)];
                    registers.chunks(2).map(deinterleave).collect()
                })[0]
            };
            destination.store_register(builder, row, column, value, mask);
        });
    }

    pub fn expand_scatter(self, context: &mut ExpansionContext, source: &Tile, destination: &Tile) -> Result {
        self.require_room(context, destination, source)?;
        if self.selects_rows || self.period_log2 == 0 {
            if self.period_log2 > 0 {
                clear_tile(context, destination);
            }
            context.for_each_row_register(source.element_bytes, source.valid, |builder, [row, column], mask| {
                let value = source.load_register(builder, row, column);
                let row = self.compute_row(builder, row);
                destination.store_register(builder, row, column, value, mask);
            });
            return Ok(());
        }
        let zeros = create_zero_register(context, destination);
        let width = context.create_mul(source.valid[1], self.get_period());
        if [source.valid[0], width].map(|size| context.get_constant(size)) != destination.extent.map(Some) {
            clear_tile(context, destination);
        }
        context.create_range_loop(source.valid[0], 1, |builder, row| {
            builder.create_range_loop(source.valid[1], source.get_lane_count(), |builder, column| {
                let value = source.load_register(builder, row, column);
                let registers = (0..self.period_log2).rev().fold(vec![value], |registers, stage| {
                    let interleave = |value| {
                        let mut pair = [zeros; 2];
                        pair[self.get_parity(stage)] = value;
                        builder.create_pair(ops::PTO_VINTLV, &pair)
                    };
                    registers.into_iter().flat_map(interleave).collect()
                });
                for (register_index, value) in (0..).zip(registers) {
                    let column = self.compute_column(builder, destination, column, register_index);
                    let remaining = builder.create_binary(ops::ARITH_SUBI, width, column);
                    let zero = builder.create_index(0);
                    let is_in_bounds = if register_index == 0 {
                        builder.create_int(TypeId::I1, 1)
                    } else {
                        builder.create_cmpi(ArithCmpi::Sgt, [remaining, zero])
                    };
                    builder.create_if(is_in_bounds, |builder| {
                        let [mask, _] = builder.create_prefix_mask(source.element_bytes, remaining);
                        destination.store_register(builder, row, column, value, mask);
                    });
                }
            });
        });
        Ok(())
    }
}
