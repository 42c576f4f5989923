//! Tiles that alias others: subviews, reshapes, slots and selections; and changes of the valid shape.

use super::ElementType;
use super::generator::Generator;
use super::scalars::Index;
use super::tiles::{Tile, TileType};
use super::writer::Value;

/// A multi-tile buffer whose slots share one storage.
#[derive(Clone, Copy)]
pub struct MultiTile {
    pub value: Value,
    pub slot_type: TileType,
    pub slot_count: i64,
    pub storage: usize,
}

impl Generator<'_, '_> {
    /// `valid_operands` is the text of the operands that a dynamic `slot_type` needs.
    pub fn emit_multi_tile(&mut self, slot_type: &str, valid_operands: &str, slot_count: i64) -> Value {
        let ty = format!("!pto.multi_tile_buf<{slot_type}, count={slot_count}>");
        self.writer.define_value(format_args!("pto.alloc_multi_tile{valid_operands} :"), ty)
    }

    pub fn emit_slot(&mut self, buffer: Value, slot: Index, slot_type: &str) -> Value {
        let buffer_type = self.writer.get_type(buffer);
        self.writer
            .define_value(format_args!("pto.multi_tile_get {buffer}[{}] : {buffer_type} ->", slot.value), slot_type)
    }

    /// Allocates slots that are not initialized.
    pub fn allocate_multi_tile(&mut self) -> MultiTile {
        let template = self.choose_source(ElementType::ALL).filter(|tile| !tile.ty.has_zero_padding);
        let slot_type = template.map_or_else(|| self.choose_tile_type(ElementType::F32), |tile| tile.ty);
        let slot_count = self.choices.choose_integer(2..=3);
        let value = self.emit_multi_tile(&slot_type.to_string(), &slot_type.format_valid_operands(), slot_count);
        let storage = self.add_storage(slot_count * slot_type.get_byte_size());
        self.storages[storage].is_aliased = true;
        MultiTile { value, slot_type, slot_count, storage }
    }

    pub fn get_slot(&mut self, buffer: &MultiTile, slot: Index) -> Tile {
        let value = self.emit_slot(buffer.value, slot, &buffer.slot_type.to_string());
        Tile { value, ty: buffer.slot_type, storages: vec![buffer.storage], is_view: false }
    }

    /// Chooses a tile that control flow may pass in place of one of type `ty`.
    pub fn choose_interchangeable_tile(&mut self, ty: TileType) -> Option<Tile> {
        self.choose_tile(|_, tile| tile.ty == ty && !tile.is_view)
    }

    /// Brings into scope a subview of `parent` that has the type `ty`.
    pub fn emit_subview(&mut self, parent: &Tile, [row, column]: [Value; 2], ty: TileType) {
        let [rows, columns] = ty.valid.map(|size| size.value);
        let window = format!("[{row}, {column}] sizes {:?} valid [{rows}, {columns}]", ty.shape);
        let value =
            self.writer.define_value(format_args!("pto.subview {}{window} : {} ->", parent.value, parent.ty), ty);
        self.add_alias(Tile { value, ty, storages: parent.storages.clone(), is_view: true });
    }

    fn set_valid_shape(&mut self, tile_index: usize, valid: [Index; 2]) {
        let tile = &mut self.tiles[tile_index];
        tile.ty.valid = valid;
        let [rows, columns] = valid.map(|size| size.value);
        self.writer.write_line(format_args!("pto.set_validshape {}, {rows}, {columns} : {}", tile.value, tile.ty));
    }
}

/// Returns the tile `value`, which is one of `candidates` at run time.
pub fn merge_tiles(value: Value, candidates: &[Tile]) -> Tile {
    let mut storages: Vec<_> = candidates.iter().flat_map(|tile| tile.storages.clone()).collect();
    storages.sort_unstable();
    storages.dedup();
    Tile { value, ty: candidates[0].ty, storages, is_view: false }
}

/// A subview spans whole blocks: a load may overwrite the rest of a partial one.
pub fn generate_subview(generator: &mut Generator) -> Option<()> {
    let parent = generator.choose_source(ElementType::ALL)?;
    let element = parent.ty.element;
    let block_length = element.get_block_length();
    let parent_rows = parent.ty.valid[0].min;
    let parent_blocks = Some(parent.ty.valid[1].min / block_length).filter(|&count| count > 0)?;
    let rows = generator.choose_index(1, parent_rows);
    let block_count = parent_blocks - generator.choices.choose_integer(0..=parent_blocks - 1);
    let width = block_count * block_length;
    // The result's type must have each size that is a constant, so both sizes are constants or neither is.
    let columns = if rows.is_constant { generator.get_index(width) } else { generator.create_index_parameter(width) };
    let rows = if columns.is_constant { generator.get_index(rows.max) } else { rows };
    let ty = TileType {
        has_zero_padding: parent.ty.has_zero_padding,
        ..TileType::from_valid_shape(element, [rows, columns])
    };
    // Two windows of one type may overlap, and may meet in one op.
    for _ in 0..generator.choices.choose_integer(1..=2) {
        let row = generator.choose_index(0, parent_rows - rows.max).value;
        let block = generator.choose_index(0, parent_blocks - block_count);
        let column = generator.scale_index(block, block_length).value;
        generator.emit_subview(&parent, [row, column], ty);
    }
    Some(())
}

/// Gives another row length to a tile that is valid throughout, or makes a column a row.
pub fn generate_reshape(generator: &mut Generator) -> Option<()> {
    let source = generator.choose_tile(|_, tile| {
        let is_dense = tile.ty.valid.map(|size| size.max) == tile.ty.shape;
        !tile.is_view && !tile.ty.is_dynamic && (is_dense || tile.ty.is_column)
    })?;
    let element = source.ty.element;
    let length = source.ty.valid[0].max * source.ty.valid[1].max;
    let is_row_count = |&count: &i64| count == 1 || length % (count * element.get_block_length()) == 0;
    let row_counts: Vec<i64> = (1..=32).filter(is_row_count).collect();
    let row_count = generator.choices.choose_item(&row_counts);
    let ty = TileType::from_valid_shape(element, [row_count, length / row_count].map(|size| generator.get_index(size)));
    let value = generator.writer.define_value(format_args!("pto.treshape {} : {} ->", source.value, source.ty), ty);
    generator.add_alias(Tile { value, ty, storages: source.storages, is_view: true });
    Some(())
}

/// Shrinks the valid shape of a tile: for good if the current region allocated it, or else for a few steps.
pub fn generate_resize(generator: &mut Generator) -> Option<()> {
    if !generator.region.can_resize {
        return None;
    }
    let tile = generator.choose_tile(|generator, tile| {
        tile.ty.is_dynamic && !tile.ty.is_column && !generator.storages[tile.storages[0]].is_aliased
    })?;
    let tile_index = generator.tiles.iter().position(|other| other.value == tile.value)?;
    let storage = tile.storages[0];
    let rows = generator.choose_index(1, tile.ty.valid[0].min);
    if generator.storages[storage].region_id == generator.region.id && !generator.choices.choose_one_in(3) {
        let columns = generator.choose_index(1, tile.ty.valid[1].min);
        generator.set_valid_shape(tile_index, [rows, columns]);
        return Some(());
    }
    // The columns stay, since a write may leave the rest of a partial block undefined.
    let region = generator.create_nested_region()?;
    generator.set_valid_shape(tile_index, [rows, tile.ty.valid[1]]);
    generator.with_region(region, Generator::generate_nested_steps);
    generator.set_valid_shape(tile_index, tile.ty.valid);
    Some(())
}

/// Allocates a multi-tile buffer and loads every slot, so that any later step may choose any slot.
pub fn generate_multi_tile(generator: &mut Generator) -> Option<()> {
    if generator.multi_tiles.len() >= 2 {
        return None;
    }
    let buffer = generator.allocate_multi_tile();
    let domain = generator.choose_input_range();
    for slot in 0..buffer.slot_count {
        let slot = generator.get_index(slot);
        let tile = generator.get_slot(&buffer, slot);
        let (window, range) = generator.choose_input_window(&tile.ty, domain);
        generator.emit_op("tload", &[], &[window], &tile, range);
        generator.storages[buffer.storage].roots.push(tile);
    }
    generator.multi_tiles.push(buffer);
    Some(())
}

pub fn generate_slot(generator: &mut Generator) -> Option<()> {
    let buffer = generator.choices.choose_recent(&generator.multi_tiles)?;
    let slot = generator.choose_index(0, buffer.slot_count - 1);
    let tile = generator.get_slot(&buffer, slot);
    generator.add_alias(tile);
    Some(())
}

pub fn generate_tile_selection(generator: &mut Generator) -> Option<()> {
    let first = generator.choose_tile(|_, tile| !tile.is_view)?;
    let second = generator.choose_tile(|_, tile| tile.ty == first.ty && !tile.is_view && tile.value != first.value)?;
    let condition = generator.choose_condition();
    let value = generator.writer.define_arithmetic("select", &[condition, first.value, second.value]);
    generator.add_alias(merge_tiles(value, &[first, second]));
    Some(())
}
