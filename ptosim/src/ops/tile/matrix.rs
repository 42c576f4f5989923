//! Dense row-major matrices, and their transfer from and to tiles of any layout.

use std::slice::{ChunksExact, ChunksExactMut};

use ptobc::target::TileLayout;

use super::Tile;
use super::transposition::transpose_units;
use crate::element::{ElementType, fill};
use crate::machine::{Machine, Step};
use crate::memory::Region;

#[derive(Clone, Debug)]
pub struct Matrix {
    pub element: ElementType,
    /// The row and column counts.
    pub shape: [usize; 2],
    pub bytes: Vec<u8>,
}

impl Matrix {
    /// `shape` must be bounded by that of a tile.
    pub fn new_zeroed(element: ElementType, shape: [usize; 2]) -> Self {
        Self { element, shape, bytes: vec![0; shape[0] * shape[1] * element.get_byte_size()] }
    }

    pub fn get_row_bytes(&self) -> usize {
        self.shape[1] * self.element.get_byte_size()
    }

    /// Yields nothing if the matrix has no columns.
    pub fn iter_rows(&self) -> ChunksExact<'_, u8> {
        self.bytes.chunks_exact(self.get_row_bytes().max(1))
    }

    pub fn iter_rows_mut(&mut self) -> ChunksExactMut<'_, u8> {
        let row_bytes = self.get_row_bytes();
        self.bytes.chunks_exact_mut(row_bytes.max(1))
    }

    pub fn new_filled(element: ElementType, shape: [usize; 2], bits: u64) -> Self {
        let mut matrix = Self::new_zeroed(element, shape);
        fill(&mut matrix.bytes, element.get_byte_size(), bits);
        matrix
    }

    #[must_use]
    pub fn to_transposed(&self) -> Self {
        let bytes = transpose_units(&self.bytes, self.shape, self.element.get_byte_size());
        Self { element: self.element, shape: [self.shape[1], self.shape[0]], bytes }
    }

    /// A byte for each of the first `column_count` 4-bit values of each row.
    pub fn unpack_nibbles(&self, column_count: usize) -> Self {
        let mut values = Self::new_zeroed(ElementType::U8, [self.shape[0], column_count]);
        for (row, pairs) in values.iter_rows_mut().zip(self.iter_rows()) {
            for (column, value) in row.iter_mut().enumerate() {
                *value = pairs[column / 2] >> (column % 2 * 4) & 0xf;
            }
        }
        values
    }

    pub fn pack_nibbles(&self) -> Self {
        let pack_pair = |pair: &[u8]| pair[0] | pair.get(1).map_or(0, |high| high << 4);
        let bytes = self.iter_rows().flat_map(|row| row.chunks(2).map(pack_pair)).collect();
        Self { element: ElementType::U8, shape: [self.shape[0], self.shape[1].div_ceil(2)], bytes }
    }
}

impl Tile {
    /// A window of whole fractal columns of an NZ tile as one region, with a burst for each; also the bytes of one
    /// row of a fractal. `None` for any other window.
    fn find_fractal_columns(&self, origin: [usize; 2], shape: [usize; 2]) -> Option<(Region, usize)> {
        if self.geometry.layout != TileLayout::Nz || shape.contains(&0) {
            return None;
        }
        let width = self.geometry.get_fractal_shape()[1] as usize;
        let width_bytes = width * self.element.get_byte_size();
        let region = Region {
            start: self.get_element_address(origin[0], origin[1]),
            burst_bytes: shape[0] * width_bytes,
            burst_count: shape[1] / width,
            stride: self.geometry.get_line_stride() * width_bytes as i64,
        };
        (origin[1].is_multiple_of(width) && shape[1].is_multiple_of(width)).then_some((region, width_bytes))
    }

    /// Splits a window into regions whose bursts are parts of consecutive rows. Calls `visit` with each, and with the
    /// byte offset of its first element in a matrix of `shape`. Rows must be contiguous within a fractal.
    fn visit_regions(
        &self,
        origin: [usize; 2],
        shape: [usize; 2],
        visit: &mut dyn FnMut(Region, usize) -> Step,
    ) -> Step {
        let element_bytes = self.element.get_byte_size();
        let [fractal_rows, fractal_columns] = self.geometry.get_fractal_shape().map(|size| size as usize);
        let ([row_period, column_period], row_stride) = match self.geometry.layout {
            TileLayout::RowMajor => ([usize::MAX; 2], self.geometry.get_line_stride() as usize),
            TileLayout::Nz => ([usize::MAX, fractal_columns], fractal_columns),
            _ => ([fractal_rows, fractal_columns], fractal_columns),
        };
        for (row, row_count) in split_at_multiples(origin[0], shape[0], row_period) {
            for (column, column_count) in split_at_multiples(origin[1], shape[1], column_period) {
                let region = Region {
                    start: self.get_element_address(row, column),
                    burst_bytes: column_count * element_bytes,
                    burst_count: row_count,
                    stride: (row_stride * element_bytes) as i64,
                };
                visit(region, ((row - origin[0]) * shape[1] + column - origin[1]) * element_bytes)?;
            }
        }
        Ok(())
    }
}

/// Splits the `length` indices from `start` at each multiple of `period`. Yields the start and length of each part.
fn split_at_multiples(mut start: usize, length: usize, period: usize) -> impl Iterator<Item = (usize, usize)> {
    let end = start + length;
    std::iter::from_fn(move || {
        let part_length = (period - start % period).min(end - start);
        start += part_length;
        (part_length > 0).then_some((start - part_length, part_length))
    })
}

impl Machine<'_> {
    /// The first `shape` rows and columns of `tile`.
    pub fn read_matrix(&mut self, tile: &Tile, shape: [usize; 2]) -> Step<Matrix> {
        self.read_window(tile, [0, 0], shape)
    }

    /// Writes `matrix` to the first rows and columns of `tile`.
    pub fn write_matrix(&mut self, tile: &Tile, matrix: &Matrix) -> Step {
        self.write_window(tile, [0, 0], matrix)
    }

    /// The `shape` rows and columns of `tile` that start at `origin`. If the tile counts 4-bit values, each is a byte.
    pub fn read_window(&mut self, tile: &Tile, origin: [usize; 2], shape: [usize; 2]) -> Step<Matrix> {
        self.check_window(tile, origin, shape)?;
        if tile.has_contiguous_columns() {
            let transposed = self.read_window(&tile.to_transposed(), [origin[1], origin[0]], [shape[1], shape[0]])?;
            return Ok(transposed.to_transposed());
        }
        if tile.counts_nibbles() {
            let packed_origin = self.get_packed_origin(origin)?;
            let pairs = self.read_window(&tile.to_packed(), packed_origin, tile.to_packed_sizes(shape))?;
            return Ok(pairs.unpack_nibbles(shape[1]));
        }
        if let Some((region, width_bytes)) = tile.find_fractal_columns(origin, shape) {
            let bytes = transpose_units(&self.read_region(region)?, [region.burst_count, shape[0]], width_bytes);
            return Ok(Matrix { element: tile.element, shape, bytes });
        }
        let mut matrix = Matrix::new_zeroed(tile.element, shape);
        let row_bytes = matrix.get_row_bytes();
        tile.visit_regions(origin, shape, &mut |region, offset| {
            self.read_strided(region, &mut matrix.bytes[offset..], row_bytes)
        })?;
        Ok(matrix)
    }

    /// The elements of `matrix` must have the size of those of `tile`.
    pub fn write_window(&mut self, tile: &Tile, origin: [usize; 2], matrix: &Matrix) -> Step {
        debug_assert_eq!(tile.element.get_byte_size(), matrix.element.get_byte_size());
        self.check_window(tile, origin, matrix.shape)?;
        if tile.has_contiguous_columns() {
            return self.write_window(&tile.to_transposed(), [origin[1], origin[0]], &matrix.to_transposed());
        }
        if tile.counts_nibbles() {
            return self.write_window(&tile.to_packed(), self.get_packed_origin(origin)?, &matrix.pack_nibbles());
        }
        if let Some((region, width_bytes)) = tile.find_fractal_columns(origin, matrix.shape) {
            let bytes = transpose_units(&matrix.bytes, [matrix.shape[0], region.burst_count], width_bytes);
            return self.write_region(region, &bytes);
        }
        tile.visit_regions(origin, matrix.shape, &mut |region, offset| {
            self.write_strided(region, &matrix.bytes[offset..], matrix.get_row_bytes())
        })
    }

    /// Copies `shape` rows and columns between two tiles whose elements have one size. `tiles` and `origins` have the
    /// source first.
    pub fn copy_window(&mut self, tiles: [Tile; 2], origins: [[usize; 2]; 2], shape: [usize; 2]) -> Step {
        (0..2).try_for_each(|side| self.check_window(&tiles[side], origins[side], shape))?;
        if tiles[1].has_contiguous_columns() {
            let origins = origins.map(|[row, column]| [column, row]);
            return self.copy_window(tiles.map(Tile::to_transposed), origins, [shape[1], shape[0]]);
        }
        let find_columns = |side: usize| tiles[side].find_fractal_columns(origins[side], shape);
        if let (Some((source, source_width)), Some((destination, width))) = (find_columns(0), find_columns(1))
            && source_width == width
            && !tiles.iter().any(Tile::counts_nibbles)
        {
            let bytes = self.read_region(source)?;
            return self.write_region(destination, &bytes);
        }
        let matrix = self.read_window(&tiles[0], origins[0], shape)?;
        self.write_window(&tiles[1], origins[1], &matrix)
    }

    fn get_packed_origin(&self, [row, column]: [usize; 2]) -> Step<[usize; 2]> {
        if !column.is_multiple_of(2) {
            return self.fail(format_args!("misaligned access: the offset {column} is within a pair of 4-bit values"));
        }
        Ok([row, column / 2])
    }

    pub fn check_window(&self, tile: &Tile, origin: [usize; 2], shape: [usize; 2]) -> Step {
        let [row_end, column_end] = [0, 1].map(|axis| origin[axis].saturating_add(shape[axis]));
        let [row_count, column_count] = tile.shape;
        if (row_end > row_count || column_end > column_count) && !shape.contains(&0) {
            return self.fail(format_args!(
                "out of bounds: it accesses rows {:?} and columns {:?} of a {row_count}x{column_count} tile",
                origin[0]..row_end,
                origin[1]..column_end
            ));
        }
        self.check_assigned(tile)
    }
}
