//! Steps on tiles whose valid shape may be empty.

use super::generator::{Generator, Step};
use super::scalars::Index;
use super::tiles::TileType;
use super::{ElementType, elementwise, rearrange, reduce, tensors};

/// The steps that are defined for a size of zero, each with its weight.
const EMPTY_STEPS: &[(usize, Step)] = &[
    (8, elementwise::generate_elementwise),
    (2, elementwise::generate_conversion),
    (2, elementwise::generate_selection),
    (2, reduce::generate_reduction),
    (1, tensors::generate_load),
    (1, tensors::generate_store_and_reload),
    (1, rearrange::generate_move),
    (1, rearrange::generate_transpose),
    (1, rearrange::generate_concatenation),
    (1, rearrange::generate_padding),
];

impl Generator<'_, '_> {
    /// Brings into scope a subview of a tile in scope, with no valid element. A write to it must preserve that tile.
    fn create_empty_subview(&mut self) -> Option<()> {
        let parent = self.choose_source(ElementType::ALL)?;
        let block_length = parent.ty.element.get_block_length();
        let shape = [parent.ty.valid[0].min, parent.ty.valid[1].min / block_length * block_length];
        let mut sizes = shape;
        sizes[self.choices.choose_item(&[0, 1])] = 0;
        let valid = [0, 1].map(|axis| Index { max: shape[axis], ..self.create_index_parameter(sizes[axis]) });
        if shape[1] == 0 || valid.iter().any(|size| size.is_constant) {
            return None;
        }
        let offsets = [self.writer.get_index_constant(0); 2];
        self.emit_subview(&parent, offsets, TileType { shape, valid, is_dynamic: true, ..parent.ty });
        Some(())
    }

    /// Loads a tile with a size that is the constant 0, or a run-time value that may be 0.
    fn load_empty_tile(&mut self) {
        let element = self.choices.choose_item(ElementType::ALL);
        let mut ty = TileType { is_dynamic: true, ..self.choose_tile_type(element) };
        let axis = self.choices.choose_item(&[0, 1]);
        let max_size = self.choices.choose_item(&[0, 1, 2]).min(ty.shape[axis]);
        ty.valid[axis] = Index::from_value(self.choose_index(0, max_size).value, 0, ty.shape[axis]);
        let domain = self.choose_input_range();
        self.load_tile(ty, domain);
    }
}

/// Emits a few steps that see only an empty tile and their own results, which then leave scope.
pub fn generate_empty_steps(generator: &mut Generator) -> Option<()> {
    let region = generator.create_nested_region()?;
    generator.with_region(region, |generator| {
        let outer_tile_count = generator.tiles.len();
        if generator.choices.choose_one_in(2) || generator.create_empty_subview().is_none() {
            generator.load_empty_tile();
        }
        let outer_tiles: Vec<_> = generator.tiles.drain(..outer_tile_count).collect();
        for _ in 0..generator.choices.choose_integer(1..=3) {
            generator.choices.choose_weighted(EMPTY_STEPS)(generator);
        }
        generator.tiles.splice(..0, outer_tiles);
    });
    Some(())
}
