//! Matrices that are stored as panels: ranges of adjacent columns, each with its rows at a fixed stride.

use ptobc::target::{BLOCK_BYTES, FRACTAL_ROWS, OPERAND_FRACTAL_BYTES};

use crate::element::ElementType;
use crate::machine::{Machine, Step};
use crate::memory::{Address, Region};
use crate::ops::tile::Matrix;
use crate::ops::tile::transposition::transpose_units;
use crate::ops::transfer::AtomicStore;

pub const BLOCK: usize = BLOCK_BYTES as usize;
pub const FRACTAL: usize = OPERAND_FRACTAL_BYTES as usize;

/// The number of fractals that `row_count` rows occupy in one panel.
pub fn count_fractals(row_count: usize) -> usize {
    row_count.div_ceil(FRACTAL_ROWS as usize)
}

/// An aligned copy of the elements in `bytes`.
pub fn collect_elements<T: bytemuck::Pod>(bytes: &[u8]) -> Vec<T> {
    bytemuck::pod_collect_to_vec(&bytes[..bytes.len() - bytes.len() % size_of::<T>()])
}

/// All sizes are in bytes.
#[derive(Clone, Copy)]
pub struct Panels {
    pub start: Address,
    pub width: usize,
    pub row_stride: usize,
    pub panel_stride: usize,
}

impl Panels {
    /// The NZ layout of L1, L0A and L0B, whose panels are `fractal_stride` fractals apart.
    pub fn new_fractals(start: Address, fractal_stride: usize) -> Self {
        Self { start, width: BLOCK, row_stride: BLOCK, panel_stride: fractal_stride * FRACTAL }
    }

    /// One panel of unlimited width.
    pub fn new_row_major(start: Address, row_stride: usize) -> Self {
        Self { start, width: usize::MAX, row_stride, panel_stride: 0 }
    }

    /// A region with a burst for each panel, if all panels are whole and contiguous.
    fn find_single_region(self, row_count: usize, row_bytes: usize) -> Option<Region> {
        (self.row_stride == self.width && row_bytes.is_multiple_of(self.width)).then(|| Region {
            start: self.start,
            burst_bytes: row_count * self.width,
            burst_count: row_bytes / self.width,
            stride: self.panel_stride as i64,
        })
    }

    /// The region of each panel, and the offset of its first column in a row of `row_bytes`.
    fn iter_regions(self, row_count: usize, row_bytes: usize) -> impl Iterator<Item = (Region, usize)> {
        (0..row_bytes.div_ceil(self.width)).map(move |index| {
            let region = Region {
                start: self.start.add_scaled(index as i64, self.panel_stride as i64),
                burst_bytes: self.width.min(row_bytes - index * self.width),
                burst_count: row_count,
                stride: self.row_stride as i64,
            };
            (region, index * self.width)
        })
    }
}

impl Machine<'_> {
    /// A zeroed matrix whose shape comes from the kernel.
    pub(super) fn allocate_panel_matrix(&self, element: ElementType, shape: [usize; 2]) -> Step<Matrix> {
        let bytes = self.allocate_bytes(shape[0].saturating_mul(shape[1]).saturating_mul(element.get_byte_size()))?;
        Ok(Matrix { element, shape, bytes })
    }

    pub(super) fn read_panels(&mut self, panels: Panels, element: ElementType, shape: [usize; 2]) -> Step<Matrix> {
        let row_bytes = shape[1] * element.get_byte_size();
        if let Some(region) = panels.find_single_region(shape[0], row_bytes) {
            let bytes = transpose_units(&self.read_region(region)?, [region.burst_count, shape[0]], panels.width);
            return Ok(Matrix { element, shape, bytes });
        }
        let mut matrix = self.allocate_panel_matrix(element, shape)?;
        if !matrix.bytes.is_empty() {
            for (region, offset) in panels.iter_regions(shape[0], row_bytes) {
                self.read_strided(region, &mut matrix.bytes[offset..], row_bytes)?;
            }
        }
        Ok(matrix)
    }

    pub(super) fn write_panels(&mut self, panels: Panels, matrix: &Matrix) -> Step {
        self.store_panels(panels, matrix, None)
    }

    pub(super) fn store_panels(&mut self, panels: Panels, matrix: &Matrix, atomic: Option<AtomicStore>) -> Step {
        if matrix.bytes.is_empty() {
            return Ok(());
        }
        let row_bytes = matrix.get_row_bytes();
        if let Some(region) = panels.find_single_region(matrix.shape[0], row_bytes) {
            let bytes = transpose_units(&matrix.bytes, [matrix.shape[0], region.burst_count], panels.width);
            return self.store_region(region, &bytes, atomic);
        }
        for (region, offset) in panels.iter_regions(matrix.shape[0], row_bytes) {
            if atomic.is_some() {
                let bursts: Vec<_> = matrix.iter_rows().map(|row| &row[offset..][..region.burst_bytes]).collect();
                self.store_region(region, &bursts.concat(), atomic)?;
            } else {
                self.write_strided(region, &matrix.bytes[offset..], row_bytes)?;
            }
        }
        Ok(())
    }
}
