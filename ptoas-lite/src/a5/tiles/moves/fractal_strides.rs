//! The stride between the fractal columns of a tile in L0A, L0B or L0C.
//!
//! A matmul has no stride operands. It reads `left` and writes `acc` with a stride of M rounded up to 16 rows, and
//! reads `right` with one of N. The layout of such a tile thus follows from the size that its producer ran with, which
//! differs from the consumer's valid shape after `pto.set_validshape`. The producers are recorded here for the
//! consumers.

use foldhash::HashMap;
use ptobc::ir::{DYNAMIC, ValueId};
use ptobc::schema::{FieldName, Space};
use ptobc::target::{ACCUMULATOR_FRACTAL_COLUMNS, FRACTAL_ROWS};

use crate::a5::tiles::{ExpansionContext, Result, Tile};
use crate::rewrite::FrameId;

/// The producers of each buffer in program order, by its space, address and shape.
#[derive(Default)]
pub struct FractalStrides(HashMap<(Space, ValueId, [i64; 2]), Vec<Producer>>);

struct Producer {
    /// The M or N that it ran with; rounded up to the stride if that is a constant.
    size: ValueId,
    size_frame: FrameId,
    frame: FrameId,
}

/// The axis of `tile` that its stride counts.
pub fn get_stride_axis(tile: &Tile) -> usize {
    usize::from(tile.ty.space == Space::Right)
}

/// The stride of `tile` when all of its rows or columns are in use.
pub fn get_full_stride(tile: &Tile) -> i64 {
    (tile.ty.shape[get_stride_axis(tile)] + FRACTAL_ROWS - 1) / FRACTAL_ROWS * FRACTAL_ROWS
}

/// Whether `tile` is a subview that must keep the stride of its parent.
pub fn has_parent_stride(tile: &Tile) -> bool {
    tile.extent[get_stride_axis(tile)] != tile.ty.shape[get_stride_axis(tile)]
}

impl ExpansionContext<'_, '_> {
    /// The stride of `tile` for a matmul whose M or N is the positive `size`.
    pub(super) fn compute_fractal_stride(&mut self, tile: &Tile, size: ValueId) -> ValueId {
        if get_full_stride(tile) == FRACTAL_ROWS {
            self.create_index(FRACTAL_ROWS)
        } else {
            self.align_up(size, FRACTAL_ROWS)
        }
    }

    /// Records that the current op writes `tile` for a matmul whose M or N is `size`.
    pub(super) fn record_producer(&mut self, tile: &Tile, size: ValueId) {
        if self.compute_range(size).max <= 0 {
            return;
        }
        let stride = self.compute_fractal_stride(tile, size);
        let size = if self.get_constant(stride).is_some() { stride } else { size };
        let producer = Producer { size, size_frame: self.get_defining_frame(size), frame: self.get_current_frame() };
        let key = (tile.ty.space, tile.address, tile.ty.shape);
        let mut producers = self.fractal_strides.0.remove(&key).unwrap_or_default();
        producers.pop_if(|last| last.size == size && !self.is_frame_open(last.frame));
        producers.push(producer);
        self.fractal_strides.0.insert(key, producers);
    }

    /// The stride that `tile` was written with, if all producers back to the last dominating one agree on it.
    pub(super) fn find_producer_stride(&mut self, tile: &Tile) -> Option<ValueId> {
        let producers = self.fractal_strides.0.get(&(tile.ty.space, tile.address, tile.ty.shape))?;
        let size = producers.last().filter(|last| self.is_frame_open(last.size_frame))?.size;
        let deciding_producer =
            producers.iter().rev().find(|producer| producer.size != size || self.is_frame_open(producer.frame));
        if deciding_producer.is_some_and(|producer| producer.size != size) {
            return None;
        }
        Some(self.compute_fractal_stride(tile, size))
    }

    /// The stride that `tile` was written with, or else the one that pto-isa derives from its type.
    /// `follows_dynamic_rows` is set for the ops that pto-isa lets read a tile of dynamic valid rows as compact.
    pub(super) fn compute_current_stride(&mut self, tile: &Tile, follows_dynamic_rows: bool) -> Result<ValueId> {
        if let Some(stride) = self.find_producer_stride(tile) {
            return Ok(stride);
        }
        let axis = get_stride_axis(tile);
        let is_compact = tile.is_compact() || follows_dynamic_rows && tile.ty.valid[axis] == DYNAMIC;
        if !is_compact || has_parent_stride(tile) {
            return Ok(self.create_index(get_full_stride(tile)));
        }
        self.require_in_range(tile.valid[axis], 1..=tile.extent[axis], "for a compact tile that is not empty")?;
        Ok(self.compute_fractal_stride(tile, tile.valid[axis]))
    }

    /// A subview is addressed by the shape of `parent`. Requires an L0 `parent` to have that stride, unless the subview
    /// lies in its first fractal column.
    pub fn require_subview_stride(&mut self, parent: &Tile, subview: &Tile, offsets: [ValueId; 2]) -> Result {
        if !matches!(parent.ty.space, Space::Left | Space::Right | Space::Acc)
            || get_full_stride(parent) == FRACTAL_ROWS
        {
            return Ok(());
        }
        let axis = 1 - get_stride_axis(parent);
        let end = self.create_add(offsets[axis], subview.extent[axis]);
        let column_count = self.divide_rounding_up(end, parent.get_geometry().get_fractal_shape()[axis]);
        let stride = self.compute_current_stride(parent, false)?;
        self.require_stride(
            column_count,
            stride,
            get_full_stride(parent),
            "when its parent has the fractal stride of its shape",
        )
    }

    /// Requires the operand `name` to have the stride that a matmul with `size` as its M or N applies. A tile that is
    /// one fractal column wide has no stride. `is_read` adds the comparison with the tile's producer.
    pub(super) fn require_matmul_stride(
        &mut self,
        tile: &Tile,
        name: FieldName,
        size: [ValueId; 2],
        is_read: bool,
    ) -> Result {
        let axis = get_stride_axis(tile);
        let actual_stride = if has_parent_stride(tile) {
            Some(self.create_index(get_full_stride(tile)))
        } else if is_read {
            self.find_producer_stride(tile)
        } else {
            None
        };
        let Some(actual_stride) = actual_stride else { return Ok(()) };
        self.require_fractal_stride(tile, name, [size[axis], size[1 - axis]], actual_stride)
    }

    /// Requires `size` rounded up to 16 to be `actual_stride`, if `width` elements span several fractal columns.
    pub(super) fn require_fractal_stride(
        &mut self,
        tile: &Tile,
        name: FieldName,
        [size, width]: [ValueId; 2],
        actual_stride: ValueId,
    ) -> Result {
        let fractal_width =
            if tile.ty.space == Space::Acc { ACCUMULATOR_FRACTAL_COLUMNS } else { tile.get_block_elements() };
        let column_count = self.divide_rounding_up(width, fractal_width);
        let expected_stride = self.compute_fractal_stride(tile, size);
        let dimension = ["M", "N"][get_stride_axis(tile)];
        let requirement = format!("when the fractal stride of `{name}` is {dimension} rounded up to 16");
        self.require_stride(column_count, actual_stride, expected_stride, &requirement)
    }
}
