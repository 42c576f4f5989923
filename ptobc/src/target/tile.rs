//! The memory layout of a tile.

use pto_schema::{BlockLayout, BoxLayout, Space, Target, fields};

use super::BLOCK_BYTES;
use crate::ir::{Op, TileBuf};

/// The row count of a row-major fractal, and the column count of a column-major one. A fractal is the unit in which
/// the cube core stores matrices.
pub const FRACTAL_ROWS: i64 = 16;
/// The `fractal` parameter of a matmul operand, whose fractals have 16 lines of one block.
pub const OPERAND_FRACTAL_BYTES: u32 = 512;
/// The `fractal` parameter of an accumulator, whose fractals have 16x16 elements.
pub const ACCUMULATOR_FRACTAL_BYTES: u32 = 1024;
/// The column count of an accumulator fractal.
pub const ACCUMULATOR_FRACTAL_COLUMNS: i64 = 16;
/// The `fractal` parameter of MX scales, whose fractals have 16 lines of [`MX_FRACTAL_COLUMNS`] scales.
pub const MX_FRACTAL_BYTES: u32 = 32;
/// The number of adjacent scales in one line of an MX fractal.
pub const MX_FRACTAL_COLUMNS: i64 = 2;
/// Every valid `fractal` parameter.
pub const FRACTAL_SIZES: [u32; 3] = [MX_FRACTAL_BYTES, OPERAND_FRACTAL_BYTES, ACCUMULATOR_FRACTAL_BYTES];

/// The order of a tile's elements in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TileLayout {
    /// ND: row-major, without fractals.
    RowMajor,
    /// DN: column-major, without fractals.
    ColumnMajor,
    /// Row-major fractals in column-major order.
    Nz,
    /// Column-major fractals in row-major order.
    Zn,
    /// Row-major fractals in row-major order.
    Zz,
    /// Column-major fractals in column-major order.
    Nn,
}

impl TileLayout {
    /// The layout that the `blayout` and `slayout` parameters of `tile` select.
    #[inline]
    pub fn from_tile(tile: &TileBuf) -> Self {
        match (tile.block_layout, tile.box_layout) {
            (BlockLayout::RowMajor, BoxLayout::NoneBox) => Self::RowMajor,
            (BlockLayout::ColMajor, BoxLayout::NoneBox) => Self::ColumnMajor,
            (BlockLayout::ColMajor, BoxLayout::RowMajor) => Self::Nz,
            (BlockLayout::RowMajor, BoxLayout::ColMajor) => Self::Zn,
            (BlockLayout::RowMajor, BoxLayout::RowMajor) => Self::Zz,
            (BlockLayout::ColMajor, BoxLayout::ColMajor) => Self::Nn,
        }
    }

    /// The `blayout` and `slayout` parameters that select this layout.
    #[inline]
    pub fn to_parameters(self) -> (BlockLayout, BoxLayout) {
        match self {
            Self::RowMajor => (BlockLayout::RowMajor, BoxLayout::NoneBox),
            Self::ColumnMajor => (BlockLayout::ColMajor, BoxLayout::NoneBox),
            Self::Nz => (BlockLayout::ColMajor, BoxLayout::RowMajor),
            Self::Zn => (BlockLayout::RowMajor, BoxLayout::ColMajor),
            Self::Zz => (BlockLayout::RowMajor, BoxLayout::RowMajor),
            Self::Nn => (BlockLayout::ColMajor, BoxLayout::ColMajor),
        }
    }

    /// The layout of the same bytes with rows and columns exchanged.
    #[inline]
    pub fn to_transposed(self) -> Self {
        match self {
            Self::RowMajor => Self::ColumnMajor,
            Self::ColumnMajor => Self::RowMajor,
            Self::Nz => Self::Zn,
            Self::Zn => Self::Nz,
            Self::Zz => Self::Nn,
            Self::Nn => Self::Zz,
        }
    }

    /// Whether the elements are grouped in fractals.
    #[inline]
    pub fn has_fractals(self) -> bool {
        !matches!(self, Self::RowMajor | Self::ColumnMajor)
    }

    /// The outer and the inner axis in memory: `[0, 1]` if `blayout` is row-major, and otherwise `[1, 0]`.
    #[inline]
    pub fn get_axis_order(self) -> [usize; 2] {
        if matches!(self, Self::RowMajor | Self::Zn | Self::Zz) { [0, 1] } else { [1, 0] }
    }
}

/// The parameters that determine the offset of each element of a tile.
///
/// A *line* is a row if `blayout` is row-major, and otherwise a column. The strides are those of the full `shape`; the
/// fractal stride of a `compact = normal` tile follows its valid shape instead, so pass that shape, in whole fractals.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TileGeometry {
    /// The row and column counts.
    pub shape: [i64; 2],
    /// The size of an element, in bytes. A packed pair of 4-bit values is one element.
    pub element_bytes: i64,
    /// The order of the elements.
    pub layout: TileLayout,
    /// One of [`FRACTAL_SIZES`]. Ignored if `layout` has no fractals.
    pub fractal_bytes: u32,
    /// Whether each line is padded by one element: `compact = row_plus_one`.
    pub has_gaps: bool,
}

impl TileGeometry {
    /// The geometry of `tile`, whose elements have `element_bytes` each.
    #[inline]
    pub fn from_tile(tile: &TileBuf, element_bytes: i64) -> Self {
        let layout = TileLayout::from_tile(tile);
        Self { shape: tile.shape, element_bytes, layout, fractal_bytes: tile.fractal, has_gaps: tile.has_gaps() }
    }

    /// The row and column counts of a fractal; 1x1 for a layout without fractals.
    #[inline]
    pub fn get_fractal_shape(&self) -> [i64; 2] {
        let get_line_length = || match self.fractal_bytes {
            ACCUMULATOR_FRACTAL_BYTES => ACCUMULATOR_FRACTAL_COLUMNS,
            MX_FRACTAL_BYTES => MX_FRACTAL_COLUMNS,
            _ => BLOCK_BYTES / self.element_bytes.clamp(1, BLOCK_BYTES),
        };
        match self.layout {
            TileLayout::RowMajor | TileLayout::ColumnMajor => [1, 1],
            TileLayout::Nz | TileLayout::Zz => [FRACTAL_ROWS, get_line_length()],
            TileLayout::Zn | TileLayout::Nn => [get_line_length(), FRACTAL_ROWS],
        }
    }

    /// The number of elements that a line occupies, including its gap.
    #[inline]
    pub fn get_line_stride(&self) -> i64 {
        let [_, inner_axis] = self.layout.get_axis_order();
        self.shape[inner_axis].saturating_add(self.has_gaps.into())
    }

    /// The row and column strides, in elements. With fractals, they apply to the first element of a fractal, which is
    /// where a subview starts.
    #[inline]
    pub fn get_strides(&self) -> [i64; 2] {
        let [fractal_rows, fractal_columns] = self.get_fractal_shape();
        match self.layout.get_axis_order() {
            [0, _] => [self.get_line_stride(), fractal_rows],
            _ => [fractal_columns, self.get_line_stride()],
        }
    }

    /// The offset of element (`row`, `column`) from the start of the tile, in elements.
    pub fn get_element_offset(&self, row: i64, column: i64) -> i64 {
        let [fractal_rows, fractal_columns] = self.get_fractal_shape();
        let [row_stride, column_stride] = self.get_strides();
        let inner_row = row % fractal_rows;
        let inner_column = column % fractal_columns;
        let fractal_offset = (row - inner_row) * row_stride + (column - inner_column) * column_stride;
        match self.layout {
            TileLayout::Zn | TileLayout::Nn => fractal_offset + inner_column * fractal_rows + inner_row,
            _ => fractal_offset + inner_row * fractal_columns + inner_column,
        }
    }

    /// The offset of a subview that starts at element (`row`, `column`), in bytes.
    pub fn get_subview_offset(&self, row: i64, column: i64) -> i64 {
        self.get_element_offset(row, column) * self.element_bytes
    }

    /// The number that a subview's offset along each axis must be a multiple of, for a tile in `space`.
    ///
    /// It is the fractal shape, except that the rows of an NZ tile and the columns of a ZN tile are evenly spaced
    /// across fractals, so a subview in `mat` or `vec` can start at any of them.
    #[inline]
    pub fn get_subview_alignment(&self, space: Space) -> [i64; 2] {
        let [fractal_rows, fractal_columns] = self.get_fractal_shape();
        match (space, self.layout) {
            (Space::Mat | Space::Vec, TileLayout::Nz) => [1, fractal_columns],
            (Space::Mat | Space::Vec, TileLayout::Zn) => [fractal_rows, 1],
            _ => [fractal_rows, fractal_columns],
        }
    }

    /// The bytes that the tile occupies, including gaps, saturated at `i64::MAX`. `None` if the element count
    /// overflows.
    #[inline]
    pub fn get_physical_bytes(&self) -> Option<i64> {
        let [outer_axis, _] = self.layout.get_axis_order();
        let gap_count = if self.has_gaps { self.shape[outer_axis] } else { 0 };
        let element_count = self.shape[0].checked_mul(self.shape[1])?;
        Some(element_count.saturating_add(gap_count).saturating_mul(self.element_bytes))
    }
}

/// The `blayout` of every `left` tile on `target`.
#[inline]
pub fn get_left_layout(target: Target) -> BlockLayout {
    if target == Target::A5 { BlockLayout::ColMajor } else { BlockLayout::RowMajor }
}

/// The conventional layout and `fractal` parameter of an A5 tile in `space`.
pub fn get_default_layout(space: Space) -> (TileLayout, u32) {
    match space {
        Space::Mat | Space::Left => (TileLayout::Nz, OPERAND_FRACTAL_BYTES),
        Space::Right => (TileLayout::Zn, OPERAND_FRACTAL_BYTES),
        Space::Acc => (TileLayout::Nz, ACCUMULATOR_FRACTAL_BYTES),
        _ => (TileLayout::RowMajor, OPERAND_FRACTAL_BYTES),
    }
}

/// The index of the byte that a `pto.thistogram` counts. `isMSB` is an older attribute that selects byte 1 or 0.
pub fn get_histogram_byte(op: Op) -> i64 {
    op.int(fields::BYTE).unwrap_or_else(|| i64::from(op.attr("isMSB").is_none() || op.flag("isMSB")))
}
