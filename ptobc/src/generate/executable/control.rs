//! Loops, branches and calls.
//!
//! Before a body that runs repeatedly, each storage either becomes read-only or gets a wider range as its invariant.
//! The end of the body clamps what may have left that range.

use super::generator::{Generator, Region};
use super::range::Range;
use super::scalars::{ARITHMETIC_TYPES, Index, Scalar};
use super::tensors::Access;
use super::tiles::Tile;
use super::views::merge_tiles;
use super::writer::{Value, join_items};

/// The limit on the product of the trip counts of nested loops.
const MAX_ITERATION_COUNT: i64 = 15;
/// The limit on the magnitude of a carried scalar's initial value, and of each term that is added to it.
const MAX_TERM: i64 = 1 << 12;

/// An `scf.for` whose header is not written yet.
pub struct Loop {
    pub trip_count: Index,
    start: i64,
    step: i64,
    pub region: Region,
}

type LoopBodyGenerator<'f, G> = dyn FnMut(&mut G, Index, &[Value]) -> Vec<Value> + 'f;

impl Generator<'_, '_> {
    /// Chooses a trip count of 0, 1 or more, which may be a run-time value.
    pub fn choose_trip_count(&mut self) -> Index {
        let max = MAX_ITERATION_COUNT / (self.region.iteration.max + 1);
        let count = self.choices.choose_item(&[2, 3, 1, 0, 2, 3, 4, 5]).min(max);
        match self.choices.choose_integer(0..=3) {
            0 | 1 => self.get_index(count),
            2 => self.create_index_parameter(count),
            _ => self.choose_index(0, count),
        }
    }

    pub fn create_loop(&mut self, trip_count: Index) -> Option<Loop> {
        let region = self.create_nested_region()?;
        let (start, step) = self.choices.choose_item(&[(0, 1), (0, 1), (2, 1), (0, 4), (1, 3)]);
        Some(Loop { trip_count, start, step, region })
    }

    /// Makes `counter`, which counts from 0 to below `trip_count`, the iteration of the current region.
    fn enter_iteration(&mut self, counter: Value, trip_count: Index) -> Index {
        let max_count = trip_count.max.max(1);
        let counter = Index::from_value(counter, 0, max_count - 1);
        let first_iteration = self.scale_index(self.region.iteration, max_count);
        self.region.iteration = self.add_indices(first_iteration, counter);
        self.indices.push(counter);
        counter
    }

    /// Writes an `scf.for`. `generate_body` takes the iteration number and the carried values, and returns the values
    /// to yield. Returns the loop's results.
    pub fn emit_for(
        &mut self,
        header: &Loop,
        initial_values: &[Value],
        generate_body: &mut LoopBodyGenerator<Self>,
    ) -> Vec<Value> {
        let distance = self.scale_index(header.trip_count, header.step);
        // The last step may pass the bound.
        let overshoot = if header.trip_count.min > 0 { self.choices.choose_integer(0..=header.step - 1) } else { 0 };
        let end = self.offset_index(distance, header.start - overshoot.min(header.start)).value;
        let [start, step] = [header.start, header.step].map(|constant| self.writer.get_index_constant(constant));
        let variable = self.writer.declare_value("index");
        let [carried, results] = [(); 2].map(|()| self.declare_values_like(initial_values));
        let mut line = format!("scf.for {variable} = {start} to {end} step {step}");
        if !initial_values.is_empty() {
            let bindings =
                join_items(carried.iter().zip(initial_values).map(|(name, value)| format!("{name} = {value}")));
            line = format!(
                "{} = {line} iter_args({bindings}) -> ({})",
                join_items(&results),
                self.writer.format_types(&results)
            );
        }
        self.writer.write_line(line + " {");
        let yielded = self.with_region(header.region, |generator| {
            let mut counter = variable;
            if header.start != 0 {
                counter = generator.writer.define_arithmetic("subi", &[counter, start]);
            }
            if header.step != 1 {
                counter = generator.writer.define_arithmetic("divui", &[counter, step]);
            }
            let counter = generator.enter_iteration(counter, header.trip_count);
            generate_body(generator, counter, &carried)
        });
        self.close_block(&yielded, "}");
        results
    }

    fn declare_values_like(&mut self, values: &[Value]) -> Vec<Value> {
        values.iter().map(|&value| self.writer.declare_value(self.writer.get_type(value))).collect()
    }

    fn close_block(&mut self, yielded: &[Value], closing_line: &str) {
        if !yielded.is_empty() {
            self.writer.write_line(format!("scf.yield {}", self.writer.format_operands(yielded)));
        }
        self.writer.write_line(closing_line);
    }

    /// Generates steps that may run any number of times.
    fn generate_repeatable_steps(&mut self) {
        let tile_storages = self.tiles.iter().flat_map(|tile| tile.storages.clone());
        let mut outer_storages: Vec<_> =
            tile_storages.chain(self.multi_tiles.iter().map(|buffer| buffer.storage)).collect();
        outer_storages
            .retain(|&index| self.storages[index].region_id != self.region.id && !self.storages[index].is_read_only);
        outer_storages.sort_unstable();
        outer_storages.dedup();
        let mut invariants = Vec::new();
        for &index in &outer_storages {
            let storage = &mut self.storages[index];
            match (storage.roots.first(), storage.range) {
                (Some(root), Some(range)) if !self.choices.choose_one_in(3) => {
                    let headroom = (4 * range.get_magnitude()).max(16).min(root.ty.element.get_exact_limit() / 2);
                    let invariant = range.join_range(Range::from_magnitude(headroom));
                    storage.range = Some(invariant);
                    invariants.push((index, invariant));
                }
                _ => storage.is_read_only = true,
            }
        }
        self.generate_nested_steps();
        for (index, invariant) in invariants {
            for root in self.storages[index].roots.clone() {
                self.emit_clamp(&root, invariant, &root);
            }
            self.storages[index].range = Some(invariant);
        }
        for index in outer_storages {
            self.storages[index].is_read_only = false;
        }
    }
}

/// A loop that may carry a sum, and two tiles that it exchanges in each iteration.
pub fn generate_for(generator: &mut Generator) -> Option<()> {
    let trip_count = generator.choose_trip_count();
    let header = generator.create_loop(trip_count)?;
    let mut tiles: Vec<Tile> = Vec::new();
    if generator.choices.choose_one_in(2) {
        tiles.extend(generator.choose_tile(|_, tile| !tile.is_view));
        if let Some(first) = tiles.first().cloned() {
            tiles.extend(
                generator.choose_tile(|_, tile| tile.ty == first.ty && !tile.is_view && tile.value != first.value),
            );
        }
    }
    let element = generator.choices.choose_item(ARITHMETIC_TYPES);
    let mut initial_values: Vec<Value> = tiles.iter().map(|tile| tile.value).collect();
    if generator.choices.choose_one_in(2) {
        initial_values.push(generator.choose_bounded_scalar(element, MAX_TERM).value);
    }
    let range = Range::from_magnitude(MAX_TERM * (trip_count.max + 1)).with_signed_zero().convert_to(element);
    let add_to_scope = |generator: &mut Generator, values: &[Value]| {
        for &value in &values[..tiles.len()] {
            generator.add_alias(merge_tiles(value, &tiles));
        }
        generator.scalars.extend(values.get(tiles.len()).map(|&value| Scalar { value, element, range }));
    };
    let results = generator.emit_for(&header, &initial_values, &mut |generator, _, carried| {
        add_to_scope(generator, carried);
        generator.generate_repeatable_steps();
        let mut yielded = carried.to_vec();
        yielded[..tiles.len()].reverse();
        if let Some(sum) = yielded.get_mut(tiles.len()) {
            let term = generator.choose_bounded_scalar(element, MAX_TERM).value;
            *sum = generator.writer.define_arithmetic(if element.is_float() { "addf" } else { "addi" }, &[*sum, term]);
        }
        yielded
    });
    add_to_scope(generator, &results);
    Some(())
}

/// A loop over the rotating slots of a multi-tile buffer. Each iteration loads its own slot, or that of a later one.
pub fn generate_pipelined_for(generator: &mut Generator) -> Option<()> {
    let trip_count = generator.choose_trip_count();
    let header = generator.create_loop(trip_count)?;
    let buffer = generator.allocate_multi_tile();
    let ty = buffer.slot_type;
    let prefetch_distance = generator.choices.choose_integer(0..=buffer.slot_count - 1);
    let range = generator.choose_input_range();
    let shape = [(trip_count.max.max(1) + prefetch_distance) * ty.valid[0].max, ty.valid[1].max];
    let tensor = generator.create_tensor(ty.element, shape, Access::Input(range));
    let load_slot = |generator: &mut Generator, iteration: Index| {
        let offsets = [generator.scale_index(iteration, ty.valid[0].max), generator.get_index(0)];
        let window = generator.emit_window(&tensor, offsets, ty.valid);
        let slot = generator.wrap_index(iteration, buffer.slot_count);
        let tile = generator.get_slot(&buffer, slot);
        generator.writer.write_tile_op("tload", &[window], tile.value);
    };
    for iteration in 0..prefetch_distance {
        let iteration = generator.get_index(iteration);
        load_slot(generator, iteration);
    }
    generator.emit_for(&header, &[], &mut |generator, counter, _| {
        let loaded_iteration = generator.offset_index(counter, prefetch_distance);
        load_slot(generator, loaded_iteration);
        // No value outlives its iteration in the current slot, so the storage counts as local to the body.
        generator.storages[buffer.storage].region_id = generator.region.id;
        let slot = generator.wrap_index(counter, buffer.slot_count);
        let tile = generator.get_slot(&buffer, slot);
        generator.record_write(&tile, range);
        generator.generate_repeatable_steps();
        Vec::new()
    });
    Some(())
}

pub fn generate_while(generator: &mut Generator) -> Option<()> {
    let region = Region { can_resize: false, ..generator.create_nested_region()? };
    let trip_count = generator.choose_trip_count();
    let [zero, one] = [0, 1].map(|constant| generator.writer.get_index_constant(constant));
    let [result, tested, counter] = [(); 3].map(|()| generator.writer.declare_value("index"));
    generator.writer.write_line(format_args!("{result} = scf.while ({tested} = {zero}) : (index) -> index {{"));
    let condition = generator.emit_comparison("cmpi slt", tested, trip_count.value);
    generator
        .writer
        .write_line(format_args!("scf.condition({condition}) {tested} : index\n}} do {{\n^body({counter}: index):"));
    generator.with_region(region, |generator| {
        generator.enter_iteration(counter, trip_count);
        generator.generate_repeatable_steps();
    });
    let next = generator.writer.define_arithmetic("addi", &[counter, one]);
    generator.close_block(&[next], "}");
    generator.indices.push(Index::from_value(result, trip_count.min, trip_count.max));
    Some(())
}

/// A branch that may yield a tile, which either arm may have allocated.
pub fn generate_if(generator: &mut Generator) -> Option<()> {
    let regions = [generator.create_nested_region()?, generator.create_nested_region()?];
    let condition = generator.choose_condition();
    let template =
        if generator.choices.choose_one_in(2) { generator.choose_tile(|_, tile| !tile.is_view) } else { None };
    let result = template.map(|tile| (generator.writer.declare_value(tile.ty), tile.ty));
    generator.writer.write_line(match result {
        Some((value, ty)) => format!("{value} = scf.if {condition} -> ({ty}) {{"),
        None => format!("scf.if {condition} {{"),
    });
    let arm_count = if result.is_some() || generator.choices.choose_one_in(2) { 2 } else { 1 };
    let mut yielded_tiles = Vec::new();
    for (arm, &region) in regions[..arm_count].iter().enumerate() {
        let yielded = generator.with_region(region, |generator| {
            generator.generate_nested_steps();
            let tile = generator.choose_interchangeable_tile(result?.1)?;
            // The second arm must not resize what the first yields.
            generator.mark_aliased(&tile);
            generator.record_read(&tile);
            Some(tile)
        });
        let values: Vec<_> = yielded.iter().map(|tile| tile.value).collect();
        generator.close_block(&values, if arm + 1 < arm_count { "} else {" } else { "}" });
        yielded_tiles.extend(yielded);
    }
    if let Some((value, _)) = result {
        generator.add_alias(merge_tiles(value, &yielded_tiles));
    }
    Some(())
}

/// Calls a new private function once or twice. Its parameters are the values in scope that its steps use.
pub fn generate_call(generator: &mut Generator) -> Option<()> {
    let region = Region { can_resize: false, ..generator.create_nested_region()? };
    let caller = generator.writer.suspend_function();
    let first_storage = generator.storages.len();
    generator.with_region(region, Generator::generate_repeatable_steps);
    let call = generator.writer.finish_helper(caller);
    generator.writer.write_line(&call);
    if generator.choices.choose_one_in(2) {
        generator.writer.write_line(&call);
        // Each inlined call has its own tiles, and the merged ones of the first may stay live during the second.
        for index in Vec::from_iter(generator.merged_storages.range(first_storage..).copied()) {
            let copy = generator.add_storage(generator.storages[index].byte_size);
            generator.mark_merged(copy);
        }
    }
    Some(())
}
