//! Vector tiles: their types, the memory that they may alias, and the choice of sources and destinations.

use std::fmt;

use pto_schema::{Space, Target};

use super::ElementType;
use super::generator::Generator;
use super::range::Range;
use super::scalars::Index;
use super::writer::Value;
use crate::target::{BLOCK_BYTES, Memory};

const MAX_TILE_BYTES: i64 = 8 << 10;
const ROW_COUNTS: &[i64] = &[1, 2, 3, 4, 5, 8, 8, 16, 32];
/// From one block to more than two registers.
const ROW_BYTES: &[i64] = &[32, 64, 128, 128, 256, 256, 288, 384, 512, 640];

/// Displays as the type of a `vec` tile.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct TileType {
    pub element: ElementType,
    pub shape: [i64; 2],
    /// A size may be zero only in the steps of `empty.rs`.
    pub valid: [Index; 2],
    /// The type has `valid=?x?`.
    pub is_dynamic: bool,
    /// One column, in column-major order.
    pub is_column: bool,
    pub has_zero_padding: bool,
}

pub fn round_up(value: i64, multiple: i64) -> i64 {
    (value + multiple - 1) / multiple * multiple
}

impl TileType {
    /// The smallest row-major type with the valid shape `valid`.
    pub fn from_valid_shape(element: ElementType, valid: [Index; 2]) -> Self {
        let shape = [valid[0].max, round_up(valid[1].max, element.get_block_length())];
        let is_dynamic = valid.iter().any(|size| !size.is_constant);
        Self { element, shape, valid, is_dynamic, is_column: false, has_zero_padding: false }
    }

    /// The column-major type for the valid shape `valid`, which has one column.
    pub fn from_valid_column(element: ElementType, valid: [Index; 2]) -> Self {
        let shape = [round_up(valid[0].max, element.get_block_length()), 1];
        Self { shape, is_column: true, ..Self::from_valid_shape(element, valid) }
    }

    pub fn get_byte_size(&self) -> i64 {
        self.shape[0] * self.shape[1] * self.element.get_byte_size() as i64
    }

    pub fn is_within_size_limit(&self) -> bool {
        self.get_byte_size() <= MAX_TILE_BYTES
    }

    /// The operands that an allocation of this type needs.
    pub fn format_valid_operands(&self) -> String {
        let [rows, columns] = self.valid.map(|size| size.value);
        if self.is_dynamic { format!(" valid_row = {rows} valid_col = {columns}") } else { String::new() }
    }

    pub fn format_with_element(&self, element: impl fmt::Display) -> String {
        let [rows, columns] = self.shape;
        let valid = if self.is_dynamic { "?x?".into() } else { format!("{}x{}", self.valid[0].max, self.valid[1].max) };
        let layout = if self.is_column { ", blayout=col_major" } else { "" };
        let padding = if self.has_zero_padding { ", pad=1" } else { "" };
        format!("!pto.tile_buf<vec, {rows}x{columns}x{element}, valid={valid}{layout}{padding}>")
    }
}

impl fmt::Display for TileType {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.format_with_element(self.element))
    }
}

/// The memory of one allocation.
pub struct Storage {
    /// `None` before the first write.
    pub range: Option<Range>,
    /// Row-major tiles in scope that together cover the initialized elements. Empty if there are none.
    pub roots: Vec<Tile>,
    pub region_id: usize,
    pub byte_size: i64,
    /// An upper bound on the `vec` memory that is live just after this allocation.
    total_live_bytes: i64,
    pub is_read_only: bool,
    /// A view, a slot or a result of control flow refers to it.
    pub is_aliased: bool,
    /// An op has read the last write.
    pub is_used: bool,
}

#[derive(Clone)]
pub struct Tile {
    pub value: Value,
    pub ty: TileType,
    /// The indices of the storages that it may refer to.
    pub storages: Vec<usize>,
    /// A subview or reshape. Two tiles that are not views either coincide or are disjoint.
    pub is_view: bool,
}

impl Tile {
    pub fn may_alias(&self, other: &Self) -> bool {
        self.storages.iter().any(|storage| other.storages.contains(storage))
    }
}

impl Generator<'_, '_> {
    pub fn choose_tile_type(&mut self, element: ElementType) -> TileType {
        let row_bytes = self.choices.choose_item(ROW_BYTES);
        let row_count = self.choices.choose_item(ROW_COUNTS).min(MAX_TILE_BYTES / row_bytes);
        let shape = [row_count, row_bytes / element.get_byte_size() as i64];
        let is_dynamic = self.choices.choose_one_in(4);
        let valid = shape.map(|size| {
            let has_tail = self.choices.choose_one_in(3);
            let valid_size = if has_tail { self.choices.choose_integer(1..=size) } else { size };
            if is_dynamic { self.choose_index(1, valid_size) } else { self.get_index(valid_size) }
        });
        TileType { shape, is_dynamic, ..TileType::from_valid_shape(element, valid) }
    }

    pub fn add_storage(&mut self, byte_size: i64) -> usize {
        self.live_bytes += byte_size;
        self.storages.push(Storage {
            range: None,
            roots: Vec::new(),
            region_id: self.region.id,
            byte_size,
            total_live_bytes: self.live_bytes,
            is_read_only: false,
            is_aliased: false,
            is_used: false,
        });
        self.storages.len() - 1
    }

    /// The tile comes into scope with its first [`Self::record_write`].
    pub fn allocate_tile(&mut self, ty: TileType) -> Tile {
        let value = self.writer.define_value(format_args!("pto.alloc_tile{} :", ty.format_valid_operands()), ty);
        let storage = self.add_storage(ty.get_byte_size());
        let tile = Tile { value, ty, storages: vec![storage], is_view: false };
        if !ty.is_column {
            self.storages[storage].roots.push(tile.clone());
        }
        tile
    }

    pub fn mark_aliased(&mut self, tile: &Tile) {
        for &storage in &tile.storages {
            self.storages[storage].is_aliased = true;
        }
        if !tile.is_view {
            tile.storages.iter().for_each(|&storage| self.mark_merged(storage));
        }
    }

    /// Counts `storage` as live throughout the kernel.
    pub fn mark_merged(&mut self, storage: usize) {
        if self.merged_storages.insert(storage) {
            let byte_size = self.storages[storage].byte_size;
            self.storages[..storage].iter_mut().for_each(|earlier| earlier.total_live_bytes += byte_size);
        }
    }

    /// Brings into scope a tile that refers to existing storages.
    pub fn add_alias(&mut self, tile: Tile) {
        self.mark_aliased(&tile);
        self.tiles.push(tile);
    }

    pub fn get_range(&self, tile: &Tile) -> Range {
        let ranges = tile.storages.iter().filter_map(|&storage| self.storages[storage].range);
        ranges.reduce(Range::join_range).expect("a tile in scope is initialized")
    }

    pub fn record_read(&mut self, tile: &Tile) -> Value {
        // A nested region may not run, and a view may omit elements.
        if let [storage] = tile.storages[..]
            && self.storages[storage].region_id == self.region.id
            && !tile.is_view
        {
            self.storages[storage].is_used = true;
        }
        tile.value
    }

    /// Records that the valid region of `tile` now has values of `range`.
    pub fn record_write(&mut self, tile: &Tile, range: Range) {
        let range = range.convert_to(tile.ty.element);
        for &index in &tile.storages {
            let storage = &mut self.storages[index];
            let is_strong_update = storage.region_id == self.region.id && !storage.is_aliased;
            let retained_range = storage.range.filter(|_| !is_strong_update);
            storage.range = Some(retained_range.map_or(range, |retained| retained.join_range(range)));
            storage.is_used = false;
        }
        if self.tiles.iter().all(|other| other.value != tile.value) {
            self.tiles.push(tile.clone());
        }
    }

    /// Emits a tile op that reads `sources`, followed by the operands `scalars`, and writes values of `range`.
    pub fn emit_op(&mut self, name: &str, sources: &[&Tile], scalars: &[Value], destination: &Tile, range: Range) {
        let mut operands: Vec<Value> = sources.iter().map(|source| self.record_read(source)).collect();
        operands.extend(scalars);
        self.writer.write_tile_op(name, &operands, destination.value);
        self.record_write(destination, range);
    }

    /// A fraction must not reach a tile of an outer region: the end of a loop could not restore its range.
    pub fn can_write(&self, tile: &Tile, range: Range) -> bool {
        let mut storages = tile.storages.iter().map(|&storage| &self.storages[storage]);
        storages.all(|storage| !storage.is_read_only && (!range.has_fraction || storage.region_id == self.region.id))
    }

    pub fn choose_tile(&mut self, is_candidate: impl Fn(&Self, &Tile) -> bool) -> Option<Tile> {
        let candidates: Vec<&Tile> = self.tiles.iter().filter(|tile| is_candidate(self, tile)).collect();
        self.choices.choose_recent(&candidates).cloned()
    }

    /// Chooses a row-major tile with one of `element_types`.
    pub fn choose_source(&mut self, element_types: &[ElementType]) -> Option<Tile> {
        self.choose_tile(|_, tile| !tile.ty.is_column && element_types.contains(&tile.ty.element))
    }

    /// Reuses or allocates a tile of type `ty` for values of `range`. It overlaps no tile of `disjoint_sources`, and
    /// overlaps one of `elementwise_sources` only element for element.
    pub fn choose_destination(
        &mut self,
        ty: TileType,
        range: Range,
        elementwise_sources: &[&Tile],
        disjoint_sources: &[&Tile],
    ) -> Tile {
        let is_candidate = |generator: &Self, tile: &Tile| {
            let is_safe = |source: &&Tile| {
                source.value == tile.value || !source.may_alias(tile) || !(source.is_view || tile.is_view)
            };
            // Overwriting an unused result would hide the ops that computed it.
            let is_expendable = elementwise_sources.iter().any(|source| source.value == tile.value)
                || tile.storages.iter().all(|&index| {
                    let storage = &generator.storages[index];
                    storage.is_used || storage.is_aliased || storage.region_id != generator.region.id
                });
            tile.ty == ty
                && is_expendable
                && generator.can_write(tile, range)
                && elementwise_sources.iter().all(is_safe)
                && !disjoint_sources.iter().any(|source| source.may_alias(tile))
        };
        let reused = if self.choices.choose_one_in(3) { None } else { self.choose_tile(is_candidate) };
        reused.unwrap_or_else(|| self.allocate_tile(ty))
    }

    /// Emits the ops that bring the values of the row-major `source` into `bounds`, apart from their fractions, and
    /// returns their new range. `destination` is not written if they are there already.
    pub fn emit_clamp(&mut self, source: &Tile, bounds: Range, destination: &Tile) -> Range {
        let range = self.get_range(source);
        let clears_zero_sign = range.has_signed_zero && !bounds.has_signed_zero;
        let ops = [
            (range.min < bounds.min, "tmaxs", bounds.min),
            (range.max > bounds.max, "tmins", bounds.max),
            (clears_zero_sign, "tadds", 0),
        ];
        let mut input = self.record_read(source);
        for (_, name, constant) in ops.into_iter().filter(|op| op.0) {
            let scalar = self.writer.get_element_constant(constant, source.ty.element);
            self.writer.write_tile_op(name, &[input, scalar], destination.value);
            input = destination.value;
        }
        let [min, max] = [range.min, range.max].map(|bound| bound.clamp(bounds.min, bounds.max));
        Range { min, max, has_signed_zero: range.has_signed_zero && !clears_zero_sign, ..range }
    }

    /// Returns the row-major `tile`, or a copy of it, with values in `bounds` apart from their fractions.
    pub fn clamp_tile(&mut self, tile: Tile, bounds: Range) -> Tile {
        if bounds.with_fraction().contains_range(self.get_range(&tile)) {
            return tile;
        }
        let copy = self.allocate_tile(tile.ty);
        let range = self.emit_clamp(&tile, bounds, &copy);
        self.record_write(&copy, range);
        copy
    }

    /// Returns the row-major `tile`, or a copy of it, whose zeros are positive.
    pub fn clear_zero_signs(&mut self, tile: Tile) -> Tile {
        let bounds = Range { has_signed_zero: false, ..self.get_range(&tile) };
        self.clamp_tile(tile, bounds)
    }

    /// Takes `self.tiles[index]` out of scope. It is stored if it is unused, and sometimes otherwise.
    pub fn retire_tile(&mut self, index: usize) {
        let tile = self.tiles[index].clone();
        let tile_count = self.tiles.len();
        if tile.storages.iter().any(|&storage| !self.storages[storage].is_used) || self.choices.choose_one_in(6) {
            self.store_output(tile);
        }
        self.tiles.truncate(tile_count);
        self.tiles.remove(index);
    }

    pub fn update_live_bytes(&mut self) {
        let tile_storages = self.tiles.iter().flat_map(|tile| &tile.storages);
        let buffer_storages = self.multi_tiles.iter().map(|buffer| &buffer.storage);
        let mut live: Vec<_> = tile_storages.chain(buffer_storages).chain(&self.merged_storages).collect();
        live.sort_unstable();
        live.dedup();
        self.live_bytes = live.into_iter().map(|&storage| self.storages[storage].byte_size).sum();
    }

    /// Wraps the finished body in the live range of a tile that leaves little more than its peak use free, so that the
    /// allocator must reuse addresses.
    pub fn occupy_spare_memory(&mut self) {
        let element = ElementType::I32;
        let peak_bytes = self.storages.iter().map(|storage| storage.total_live_bytes).max().unwrap_or(0);
        let free_bytes = round_up(peak_bytes * 5 / 4, BLOCK_BYTES);
        let capacity = Memory::Space(Space::Vec).get_capacity(Some(Target::A5)) as i64;
        let length = (capacity - free_bytes) / element.get_byte_size() as i64;
        if length <= 0 {
            return;
        }
        let body = self.writer.suspend_function();
        let valid = [1, length].map(|size| self.get_index(size));
        let tile = self.allocate_tile(TileType::from_valid_shape(element, valid));
        let offset = self.writer.get_index_constant(length - 1);
        let marker = self.writer.get_element_constant(1, element);
        self.emit_op("tsetval", &[], &[offset, marker], &tile, Range::new(1, 1));
        self.writer.resume_function(body);
        let scalar = self.read_element(&tile, offset);
        self.store_scalar_output(scalar);
    }
}
