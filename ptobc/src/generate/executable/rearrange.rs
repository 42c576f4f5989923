//! Ops that fill, copy or rearrange tiles without arithmetic.

use super::ElementType::{self, *};
use super::generator::Generator;
use super::range::Range;
use super::tiles::{Tile, TileType};
use super::writer::Value;

const EXTRACTABLE_TYPES: &[ElementType] = &[F32, F16, Bf16, I8];

impl Generator<'_, '_> {
    /// Emits the op `name`, which writes values of `source` to a disjoint tile of type `ty`.
    fn emit_copy(&mut self, name: &str, source: &Tile, offsets: &[Value], ty: TileType) -> Option<()> {
        if !ty.is_within_size_limit() {
            return None;
        }
        let range = self.get_range(source);
        let destination = self.choose_destination(ty, range, &[], &[source]);
        self.emit_op(name, &[source], offsets, &destination, range);
        Some(())
    }

    /// Returns a new row-major tile with the values of the column-major `column`.
    pub fn broadcast_column(&mut self, column: &Tile) -> Tile {
        let destination = self.allocate_tile(TileType::from_valid_shape(column.ty.element, column.ty.valid));
        self.emit_op("trowexpand", &[column], &[], &destination, self.get_range(column));
        destination
    }
}

/// Repeats the first column or the first row of a tile.
pub fn generate_broadcast(generator: &mut Generator) -> Option<()> {
    let source = generator.choose_tile(|_, _| true)?;
    let axis = usize::from(source.ty.is_column || generator.choices.choose_one_in(2));
    let mut valid = source.ty.valid;
    valid[axis] = generator.choose_tile_type(source.ty.element).valid[axis];
    let ty = TileType::from_valid_shape(source.ty.element, valid);
    generator.emit_copy(["tcolexpand", "trowexpand"][axis], &source, &[], ty)
}

/// Fills a tile with a scalar, or a row with consecutive integers.
pub fn generate_sequence(generator: &mut Generator) -> Option<()> {
    let mut ty = generator.choose_source(ElementType::ALL)?.ty;
    let scalar = generator.choose_bounded_scalar(ty.element, 100);
    let is_iota = matches!(ty.element, I32 | I16) && generator.choices.choose_one_in(2);
    let mut range = scalar.range;
    if is_iota {
        ty = TileType::from_valid_shape(ty.element, [generator.get_index(1), ty.valid[1]]);
        range.max += ty.valid[1].max;
    }
    let destination = generator.choose_destination(ty, range, &[], &[]);
    generator.emit_op(if is_iota { "tci" } else { "texpands" }, &[], &[scalar.value], &destination, range);
    Some(())
}

/// Copies a tile, perhaps to one with another row stride.
pub fn generate_move(generator: &mut Generator) -> Option<()> {
    let source = generator.choose_source(ElementType::ALL)?;
    let mut ty = source.ty;
    ty.shape[1] += generator.choices.choose_integer(0..=1) * ty.element.get_block_length();
    generator.emit_copy("tmov", &source, &[], ty)
}

pub fn generate_transpose(generator: &mut Generator) -> Option<()> {
    let source = generator.choose_source(ElementType::ALL)?;
    let [rows, columns] = source.ty.valid;
    generator.emit_copy("ttrans", &source, &[], TileType::from_valid_shape(source.ty.element, [columns, rows]))
}

pub fn generate_extract(generator: &mut Generator) -> Option<()> {
    let source = generator.choose_source(EXTRACTABLE_TYPES)?;
    let valid = source.ty.valid.map(|size| {
        let extracted_size = generator.choices.choose_integer(1..=size.min);
        generator.get_index(extracted_size)
    });
    let ty = TileType::from_valid_shape(source.ty.element, valid);
    let offsets = [0, 1].map(|axis| {
        let max_offset = (source.ty.valid[axis].min - valid[axis].max).min(source.ty.shape[axis] - ty.shape[axis]);
        generator.choose_index(0, max_offset).value
    });
    generator.emit_copy("textract", &source, &offsets, ty)
}

pub fn generate_insert(generator: &mut Generator) -> Option<()> {
    let destination = generator.choose_source(EXTRACTABLE_TYPES)?;
    let ty = destination.ty;
    if !generator.can_write(&destination, Range::new(0, 0)) {
        return None;
    }
    let reused = generator.choose_tile(|generator, tile| {
        (tile.ty.element == ty.element && !tile.ty.is_column && !tile.may_alias(&destination))
            && (0..2).all(|axis| tile.ty.valid[axis].max <= ty.valid[axis].min)
            && generator.can_write(&destination, generator.get_range(tile))
    });
    let source = reused.unwrap_or_else(|| {
        let valid = ty.valid.map(|size| generator.choose_index(1, size.min));
        let domain = generator.choose_input_range();
        generator.load_tile(TileType::from_valid_shape(ty.element, valid), domain)
    });
    let offsets = [0, 1].map(|axis| generator.choose_index(0, ty.valid[axis].min - source.ty.valid[axis].max).value);
    let range = generator.get_range(&source).join_range(generator.get_range(&destination));
    generator.emit_op("tinsert", &[&source], &offsets, &destination, range);
    Some(())
}

pub fn generate_concatenation(generator: &mut Generator) -> Option<()> {
    let left = generator.choose_source(ElementType::ALL)?;
    let [rows, left_columns] = left.ty.valid;
    let right = generator
        .choose_tile(|_, tile| tile.ty.element == left.ty.element && !tile.ty.is_column && tile.ty.valid[0] == rows)?;
    let columns = generator.add_indices(left_columns, right.ty.valid[1]);
    let ty =
        Some(TileType::from_valid_shape(left.ty.element, [rows, columns])).filter(TileType::is_within_size_limit)?;
    let range = generator.get_range(&left).join_range(generator.get_range(&right));
    let destination = generator.choose_destination(ty, range, &[], &[&left, &right]);
    generator.emit_op("tconcat", &[&left, &right], &[], &destination, range);
    Some(())
}

/// Copies a tile to one that is valid throughout, with zeros outside the valid region of the source.
pub fn generate_padding(generator: &mut Generator) -> Option<()> {
    let source = generator.choose_source(ElementType::ALL)?;
    let valid = source.ty.shape.map(|size| generator.get_index(size));
    let destination = generator
        .allocate_tile(TileType { has_zero_padding: true, ..TileType::from_valid_shape(source.ty.element, valid) });
    let range = generator.get_range(&source).join_range(Range::new(0, 0));
    generator.emit_op("tfillpad", &[&source], &[], &destination, range);
    Some(())
}
