//! Arithmetic on the sizes of a transfer, and the guard that skips an empty one.

use ptobc::ir::ValueId;
use ptobc::schema::cases::ArithCmpi;
use ptobc::schema::{FieldName, ops};

use crate::a5::tiles::{ExpansionContext, Result, Tile};
use crate::analysis::ranges::ValueRange;
use crate::rewrite::{BlockKind, Builder, IndexOperand};

impl Builder<'_> {
    /// The signed minimum. It costs no instruction if the ranges of the operands decide it.
    pub(super) fn compute_min(&mut self, lhs: impl IndexOperand, rhs: impl IndexOperand) -> ValueId {
        let lhs = lhs.to_value(self);
        let rhs = rhs.to_value(self);
        let lhs_range = self.compute_range(lhs);
        let rhs_range = self.compute_range(rhs);
        if lhs == rhs || lhs_range.max <= rhs_range.min {
            lhs
        } else if rhs_range.max <= lhs_range.min {
            rhs
        } else {
            self.create_binary(ops::ARITH_MINSI, lhs, rhs)
        }
    }

    /// The minimum of two shapes along each axis.
    pub(super) fn intersect_shapes(&mut self, lhs: [ValueId; 2], rhs: [ValueId; 2]) -> [ValueId; 2] {
        [0, 1].map(|axis| self.compute_min(lhs[axis], rhs[axis]))
    }

    /// The product of the positive `factors`, or `limit` if that is smaller. Clamping each step prevents overflow.
    pub fn compute_clamped_product(&mut self, factors: &[ValueId], limit: ValueId) -> ValueId {
        let one = self.create_index(1);
        factors.iter().fold(one, |product, &factor| {
            if factor == one {
                return product;
            }
            let factor = self.compute_min(factor, limit);
            if product == one {
                return factor;
            }
            let product = self.create_mul(product, factor);
            self.compute_min(product, limit)
        })
    }

    /// The non-negative `size` divided by `unit`, rounded up.
    pub(super) fn divide_rounding_up(&mut self, size: ValueId, unit: i64) -> ValueId {
        let padded_size = self.create_add(size, unit - 1);
        let quotient = self.create_binary(ops::ARITH_DIVSI, padded_size, unit);
        let range = self.compute_range(quotient);
        if range.min == range.max { self.create_index(range.min as i64) } else { quotient }
    }

    /// The non-negative `size` rounded up to a multiple of `unit`.
    pub(super) fn align_up(&mut self, size: ValueId, unit: i64) -> ValueId {
        let unit_count = self.divide_rounding_up(size, unit);
        self.create_mul(unit_count, unit)
    }

    /// An `arith.cmpi` of two sizes.
    pub(super) fn compare_sizes(
        &mut self,
        predicate: ArithCmpi,
        lhs: impl IndexOperand,
        rhs: impl IndexOperand,
    ) -> ValueId {
        let operands = [lhs.to_value(self), rhs.to_value(self)];
        self.create_cmpi(predicate, operands)
    }
}

impl ExpansionContext<'_, '_> {
    /// Emits `body` so that it runs only if all `sizes` are positive. `body` is not called if one of them never is, so
    /// the caller must read the op's attributes first.
    pub(super) fn emit_unless_empty(&mut self, sizes: &[ValueId], body: impl FnOnce(&mut Self) -> Result) -> Result {
        if sizes.iter().any(|&size| self.compute_range(size).max <= 0) {
            return Ok(());
        }
        let mut unproven_sizes = Vec::new();
        for &size in sizes {
            if self.compute_range(size).min <= 0 && !unproven_sizes.contains(&size) {
                unproven_sizes.push(size);
            }
        }
        let conditions: Vec<_> =
            unproven_sizes.iter().map(|&size| self.compare_sizes(ArithCmpi::Sgt, size, 0)).collect();
        let Some(condition) =
            conditions.into_iter().reduce(|lhs, rhs| self.create_same_type(ops::ARITH_ANDI, &[lhs, rhs]))
        else {
            return body(self);
        };
        self.begin_block(BlockKind::Branch, &[]);
        for size in unproven_sizes {
            self.record_checked_range(size, ValueRange::between(1, i64::MAX.into()));
        }
        body(self)?;
        self.close_conditional(condition);
        Ok(())
    }

    /// Requires the window of `size` rows and columns at `start` to lie within `tile`, the operand `name`.
    pub(super) fn require_window_within(
        &mut self,
        start: [ValueId; 2],
        size: [ValueId; 2],
        tile: &Tile,
        name: FieldName,
    ) -> Result {
        let [row_count, column_count] = tile.extent;
        let requirement =
            format!("when the elements that it accesses lie within the {row_count}x{column_count} of `{name}`");
        let bounds = tile.get_bounds(self);
        for axis in 0..2 {
            self.require_in_range(size[axis], 0..=tile.extent[axis], &requirement)?;
            let min_size = self.compute_range(size[axis]).min as i64;
            self.require_in_range(start[axis], 0..=tile.extent[axis] - min_size, &requirement)?;
            let end = self.create_add(start[axis], size[axis]);
            self.require_at_most(end, bounds[axis], &requirement)?;
        }
        Ok(())
    }

    /// Requires the first `size` rows and columns to lie within `tile`, the operand `name`.
    pub(super) fn require_shape_within(&mut self, size: [ValueId; 2], tile: &Tile, name: FieldName) -> Result {
        let origin = [self.create_index(0); 2];
        self.require_window_within(origin, size, tile, name)
    }

    /// Requires `stride` to be `expected_stride`, unless an axis of `count` elements never applies it.
    pub fn require_stride(
        &mut self,
        count: ValueId,
        stride: ValueId,
        expected_stride: impl IndexOperand,
        requirement: &str,
    ) -> Result {
        let is_unused = self.compare_sizes(ArithCmpi::Sle, count, 1);
        let is_expected = self.compare_sizes(ArithCmpi::Eq, stride, expected_stride);
        let condition = self.create_same_type(ops::ARITH_ORI, &[is_unused, is_expected]);
        self.require_or_trap(condition, requirement)
    }
}
