//! The generator's state, and the table of steps that make up a vector kernel.

use std::collections::BTreeSet;

use arbitrary::Unstructured;
use fastrand::Rng;

use super::choices::Choices;
use super::scalars::{Index, Scalar};
use super::tensors::{Pointer, Tensor};
use super::tiles::{Storage, Tile};
use super::views::MultiTile;
use super::writer::Writer;
use super::{ExecutableKernel, control, cube, elementwise, empty, rearrange, reduce, scalars, tensors, views};

/// Emits a few ops. `None` if the live values do not allow the step; what it emitted until then remains valid.
pub type Step = fn(&mut Generator) -> Option<()>;

/// Each step with its weight.
const VECTOR_STEPS: &[(usize, Step)] = &[
    (30, elementwise::generate_elementwise),
    (5, elementwise::generate_conversion),
    (3, elementwise::generate_selection),
    (5, tensors::generate_load),
    (5, tensors::generate_store),
    (3, tensors::generate_store_and_reload),
    (6, reduce::generate_reduction),
    (2, rearrange::generate_broadcast),
    (1, rearrange::generate_sequence),
    (2, rearrange::generate_move),
    (2, rearrange::generate_transpose),
    (1, rearrange::generate_extract),
    (1, rearrange::generate_insert),
    (1, rearrange::generate_concatenation),
    (1, rearrange::generate_padding),
    (4, views::generate_subview),
    (2, views::generate_reshape),
    (3, views::generate_resize),
    (3, empty::generate_empty_steps),
    (1, views::generate_multi_tile),
    (2, views::generate_slot),
    (1, views::generate_tile_selection),
    (2, scalars::generate_element_read),
    (2, scalars::generate_element_write),
    (1, scalars::generate_scalar_load),
    (1, scalars::generate_scalar_store),
    (1, scalars::generate_scalar_arithmetic),
    (4, control::generate_for),
    (2, control::generate_pipelined_for),
    (1, control::generate_while),
    (4, control::generate_if),
    (2, control::generate_call),
];

/// A region retires its oldest tile when it has more than this many. This bounds the memory that is live at once.
const MAX_REGION_TILE_COUNT: usize = 6;
const MAX_REGION_DEPTH: usize = 3;

/// The properties of the region that is being generated.
#[derive(Clone, Copy)]
pub struct Region {
    pub id: usize,
    pub depth: usize,
    /// Numbers the iterations of all enclosing loops.
    pub iteration: Index,
    /// False within a helper or an `scf.while`, where `pto.set_validshape` does not compile.
    pub can_resize: bool,
}

pub struct Generator<'a, 'data> {
    pub choices: Choices<'a, 'data>,
    pub writer: Writer,
    /// Fills the buffers, so that their contents consume no input.
    pub data_rng: Rng,
    pub region: Region,
    pub pointers: Vec<Pointer>,
    /// The tensors that a later step may access again.
    pub tensors: Vec<Tensor>,
    pub storages: Vec<Storage>,
    // The values in scope, oldest first. The valid region of each tile is initialized.
    pub tiles: Vec<Tile>,
    pub multi_tiles: Vec<MultiTile>,
    pub scalars: Vec<Scalar>,
    pub indices: Vec<Index>,
    /// The storages that a run-time choice may refer to. The allocator may keep them live outside their scope.
    pub merged_storages: BTreeSet<usize>,
    /// An upper bound on the `vec` memory that is live now.
    pub live_bytes: i64,
    remaining_step_count: usize,
    region_count: usize,
}

impl Generator<'_, '_> {
    pub fn generate_kernel(input: &mut Unstructured, step_count: usize) -> ExecutableKernel {
        let mut choices = Choices(input);
        let is_cube = choices.choose_one_in(5);
        let data_rng = Rng::with_seed(choices.choose_integer(0..=0xFFFF) as u64);
        let mut writer = Writer::default();
        let iteration = Index::from_constant(&mut writer, 0);
        let mut generator = Generator {
            choices,
            writer,
            data_rng,
            region: Region { id: 0, depth: 0, iteration, can_resize: true },
            pointers: Vec::new(),
            tensors: Vec::new(),
            storages: Vec::new(),
            tiles: Vec::new(),
            multi_tiles: Vec::new(),
            scalars: Vec::new(),
            indices: Vec::new(),
            merged_storages: BTreeSet::new(),
            live_bytes: 0,
            remaining_step_count: step_count,
            region_count: 0,
        };
        if is_cube {
            cube::generate_matmuls(&mut generator);
        } else {
            generator.generate_vector_body();
        }
        generator.writer.finish_kernel(if is_cube { "cube" } else { "vector" })
    }

    fn generate_vector_body(&mut self) {
        let has_memory_pressure = self.choices.choose_one_in(2);
        self.with_region(self.region, |generator| {
            tensors::generate_load(generator);
            generator.generate_steps(usize::MAX, 0);
        });
        if has_memory_pressure {
            self.occupy_spare_memory();
        }
    }

    /// Takes `count` steps from the budget. False if the budget or the input was already exhausted.
    pub fn consume_steps(&mut self, count: usize) -> bool {
        let has_steps = self.remaining_step_count > 0 && !self.choices.0.is_empty();
        self.remaining_step_count = self.remaining_step_count.saturating_sub(count);
        has_steps
    }

    /// The tiles before `first_local_tile` stay in scope.
    fn generate_steps(&mut self, max_count: usize, first_local_tile: usize) {
        for _ in 0..max_count {
            if !self.consume_steps(1) {
                break;
            }
            let step = self.choices.choose_weighted(VECTOR_STEPS);
            if step(self).is_none() {
                elementwise::generate_elementwise(self);
            }
            while self.tiles.len() > first_local_tile + MAX_REGION_TILE_COUNT {
                self.retire_tile(first_local_tile);
            }
            self.update_live_bytes();
        }
    }

    /// Generates the steps of a nested region.
    pub fn generate_nested_steps(&mut self) {
        let count = self.choices.choose_integer(1..=6);
        self.generate_steps(count as usize, self.tiles.len());
    }

    /// Returns the properties of a region within the current one, or `None` at the maximum depth.
    pub fn create_nested_region(&mut self) -> Option<Region> {
        self.region_count += 1;
        let region = Region { id: self.region_count, depth: self.region.depth + 1, ..self.region };
        (region.depth <= MAX_REGION_DEPTH).then_some(region)
    }

    /// Runs `generate_body` in `region`, then stores its unused results and takes its values out of scope.
    pub fn with_region<T>(&mut self, region: Region, generate_body: impl FnOnce(&mut Self) -> T) -> T {
        let outer_region = std::mem::replace(&mut self.region, region);
        let tile_count = self.tiles.len();
        let multi_tile_count = self.multi_tiles.len();
        let scalar_count = self.scalars.len();
        let index_count = self.indices.len();
        let storage_count = self.storages.len();
        let result = generate_body(self);
        while self.tiles.len() > tile_count {
            self.retire_tile(tile_count);
        }
        if let Some(&scalar) = self.scalars[scalar_count..].last() {
            self.store_scalar_output(scalar);
        }
        self.multi_tiles.truncate(multi_tile_count);
        self.scalars.truncate(scalar_count);
        self.indices.truncate(index_count);
        for storage in &mut self.storages[storage_count..] {
            storage.roots.clear();
        }
        self.region = outer_region;
        result
    }
}
