//! The stride between the fractal lines of a tile in L0.
//!
//! A matmul has no stride operands: each follows from M, N or K, rounded up to whole fractals. The layout of such a
//! tile is therefore that of the size that its producer ran with, which is recorded here for its consumers.

use foldhash::HashMap;
use ptobc::schema::cases::CompactMode;
use ptobc::schema::{FieldName, Space};
use ptobc::target::Memory;

use super::{Tile, TileOperand};
use crate::machine::{Machine, Step};
use crate::memory::MemoryId;

/// The stride that each tile was last written with, by its memory, address and declared storage shape.
#[derive(Default)]
pub struct FractalStrides(HashMap<(MemoryId, i64, [i64; 2]), i64>);

impl TileOperand {
    pub fn has_variable_stride(&self) -> bool {
        matches!(self.ty.space, Space::Left | Space::Right | Space::Acc) || !matches!(self.memory, Memory::Space(_))
    }
}

impl Tile {
    /// The axis whose storage size is the stride.
    fn get_stride_axis(&self) -> usize {
        self.geometry.layout.get_axis_order()[1]
    }

    fn get_stride(&self) -> i64 {
        self.geometry.shape[self.get_stride_axis()]
    }

    fn set_stride(mut self, stride: i64) -> Self {
        self.geometry.shape[self.get_stride_axis()] = stride;
        self
    }

    /// Whether the tile is a subview that keeps the stride of its parent, or has no fractals.
    fn has_fixed_stride(&self) -> bool {
        !self.geometry.layout.has_fractals() || self.fit_stride(self.shape).get_stride() != self.get_stride()
    }

    /// The tile with the stride that a matmul applies to `shape` rows and columns.
    #[must_use]
    pub fn fit_stride(self, shape: [usize; 2]) -> Self {
        let axis = self.get_stride_axis();
        self.set_stride(shape[axis].next_multiple_of(self.geometry.get_fractal_shape()[axis] as usize) as i64)
    }

    /// Whether the first `shape` rows and columns are in several fractal lines, so that the stride applies.
    fn applies_stride(&self, shape: [usize; 2]) -> bool {
        let axis = 1 - self.get_stride_axis();
        let line_width = self.geometry.get_fractal_shape()[axis] as usize;
        self.geometry.layout.has_fractals() && self.to_packed_sizes(shape)[axis] > line_width
    }

    fn get_key(&self) -> (MemoryId, i64, [i64; 2]) {
        (self.address.memory, self.address.offset, self.geometry.shape)
    }
}

impl Machine<'_> {
    /// Whether a tile op has written `operand` as fractals.
    pub fn has_producer(&self, operand: TileOperand) -> bool {
        self.tile_state.fractal_strides.0.contains_key(&self.get_declared_tile(operand).get_key())
    }

    /// The declared `tile` with the stride of its producer, or else the one that pto-isa derives from its type.
    pub(super) fn apply_current_stride(&self, operand: TileOperand, tile: Tile) -> Tile {
        match self.tile_state.fractal_strides.0.get(&tile.get_key()) {
            Some(&stride) => tile.set_stride(stride),
            None if operand.ty.compact == CompactMode::Normal as u8 && !tile.has_fixed_stride() => {
                tile.fit_stride(tile.valid)
            }
            None => tile,
        }
    }

    /// The tile that the current op writes for a matmul that accesses `shape` rows and columns of it.
    pub fn begin_production(&mut self, operand: TileOperand, shape: [usize; 2]) -> Tile {
        let declared = self.get_declared_tile(operand);
        if !operand.has_variable_stride() || !declared.geometry.layout.has_fractals() {
            return declared;
        }
        let tile = if declared.has_fixed_stride() { declared } else { declared.fit_stride(shape) };
        self.tile_state.fractal_strides.0.insert(declared.get_key(), tile.get_stride());
        tile
    }

    /// The operand `name` as a matmul accesses `shape` rows and columns of it. Fails if its contents have another stride.
    pub fn get_matmul_tile(&self, operand: TileOperand, name: FieldName, shape: [usize; 2]) -> Step<Tile> {
        let declared = self.get_declared_tile(operand);
        if !declared.applies_stride(shape) {
            return Ok(declared);
        }
        let tile = declared.fit_stride(shape);
        let expected_stride = tile.get_stride();
        let stride = self.get_tile(operand).get_stride();
        if stride != expected_stride && (declared.has_fixed_stride() || self.has_producer(operand)) {
            return self.fail(format_args!(
                "`{name}` has the fractal stride {stride}, but a matmul of {}x{} elements of it applies {expected_stride}",
                shape[0], shape[1]
            ));
        }
        Ok(tile)
    }

    /// A subview is addressed by the shape of `parent`. Fails if the contents up to `end` have another stride.
    pub fn check_subview_stride(&self, parent: TileOperand, end: [usize; 2]) -> Step {
        let declared = self.get_declared_tile(parent);
        let [stride, expected_stride] = [self.get_tile(parent), declared].map(|tile| tile.get_stride());
        if stride != expected_stride && declared.applies_stride(end) {
            return self.fail(format_args!("its parent has the fractal stride {stride}; expected {expected_stride}"));
        }
        Ok(())
    }
}
