//! Checks that an op accesses only its own tiles' bytes, at addresses that its instructions accept.
//!
//! A valid shape is checked where an op uses it, since a kernel may compute one for a tile that it then skips.

use ptobc::schema::{Space, ops};
use ptobc::target::BLOCK_BYTES;

use super::{ExpansionContext, Result, Tile};
use crate::rewrite::Builder;

const AXIS_NAMES: [&str; 2] = ["row", "column"];

/// The checks that every op on tile data needs. The ops of the vector unit check their own alignment.
pub fn check_operands(context: &mut ExpansionContext) -> Result {
    let kind = context.get_op().kind();
    if matches!(kind, ops::PTO_TGETVAL | ops::PTO_TSETVAL) {
        return Ok(());
    }
    let tiles = context.collect_data_tiles();
    let is_transfer =
        matches!(kind, ops::PTO_TLOAD | ops::PTO_TSTORE) || tiles.iter().any(|tile| tile.ty.space != Space::Vec);
    for tile in &tiles {
        context.require_valid_shape_in_bounds(tile)?;
        if is_transfer {
            context.require_aligned_address(tile)?;
        }
    }
    Ok(())
}

impl ExpansionContext<'_, '_> {
    pub fn require_valid_shape_in_bounds(&mut self, tile: &Tile) -> Result {
        for (axis, axis_name) in AXIS_NAMES.into_iter().enumerate() {
            let max_size = tile.extent[axis];
            self.require_in_range(
                tile.valid[axis],
                0..=max_size,
                &format!("with a valid {axis_name} count from 0 to {max_size}"),
            )?;
            if let Some(bounds) = tile.parent_bounds {
                self.require_at_most(tile.valid[axis], bounds[axis], "for a subview within its parent")?;
            }
        }
        Ok(())
    }

    /// Requires the bound of `tile` along `axis` to be at least the valid size of `reference`.
    pub fn require_room(&mut self, tile: &Tile, reference: &Tile, axis: usize) -> Result {
        let bound = tile.get_bounds(self)[axis];
        let requirement = format!("if every tile has room for the valid {}s that it accesses", AXIS_NAMES[axis]);
        self.require_at_most(reference.valid[axis], bound, &requirement)
    }

    /// Requires the valid shape of `reference` to lie within the bounds of `tile`.
    pub fn require_room_for_shape(&mut self, tile: &Tile, reference: &Tile) -> Result {
        (0..2).try_for_each(|axis| self.require_room(tile, reference, axis))
    }

    /// For an op that accesses all of `tile` along `axis`, and not only its valid region.
    pub fn require_full_extent(&mut self, tile: &Tile, axis: usize) -> Result {
        let bound = tile.get_bounds(self)[axis];
        self.require_at_most(tile.extent[axis], bound, "for a subview within its parent")
    }

    pub fn require_aligned_address(&mut self, tile: &Tile) -> Result {
        self.require_multiple(tile.address, BLOCK_BYTES, "for tiles that start at a multiple of 32 bytes")
    }

    /// Requires each valid row of a row-major tile to start at a block, as `pto.vlds` and `pto.vsts` do.
    pub fn require_aligned_rows(&mut self, tile: &Tile) -> Result {
        if !tile.has_aligned_stride() {
            self.require_at_most(tile.valid[0], 1, "for tiles whose rows are a multiple of 32 bytes")?;
        }
        self.require_aligned_address(tile)
    }
}

impl Tile {
    /// Whether every row provably starts at a block.
    pub fn has_aligned_rows(&self, builder: &Builder) -> bool {
        self.has_aligned_stride() && builder.compute_range(self.address).is_multiple_of(BLOCK_BYTES)
    }

    fn has_aligned_stride(&self) -> bool {
        self.get_strides()[0] % self.get_block_elements() == 0 || self.extent[0] == 1
    }
}
