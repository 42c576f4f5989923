//! Transfers out of the accumulator.

use ptobc::schema::Pipe;
use ptobc::schema::cases::{AccStoreMode, AccStoreUbDstMode};
use ptobc::target::{ACCUMULATOR_FRACTAL_COLUMNS, BLOCK_BYTES};

use super::FixpipeConversion;
use super::panels::{BLOCK, Panels};
use crate::element::ElementType;
use crate::machine::{Machine, SUBBLOCK_COUNT, Step};
use crate::memory::{Address, MemoryId};
use crate::ops::tile::Matrix;
use crate::ops::transfer::AtomicStore;

const PANEL_COLUMNS: usize = ACCUMULATOR_FRACTAL_COLUMNS as usize;
/// One row of a panel of the accumulator, which is the unit of all its strides.
const PANEL_ROW_BYTES: usize = PANEL_COLUMNS * size_of::<f32>();

/// An accumulator whose panels are `panel_stride` rows apart.
pub fn make_accumulator_panels(start: Address, panel_stride: usize) -> Panels {
    Panels { start, width: PANEL_ROW_BYTES, row_stride: PANEL_ROW_BYTES, panel_stride: panel_stride * PANEL_ROW_BYTES }
}

/// Source strides are in rows of a panel, and destination strides in elements.
pub struct FixpipeTransfer {
    pub source: Address,
    pub source_type: ElementType,
    pub destination: Address,
    /// M and N.
    pub shape: [usize; 2],
    pub source_panel_stride: usize,
    pub source_row_stride: usize,
    /// Between rows, columns or panels, according to `layout`.
    pub destination_stride: usize,
    pub layout: AccStoreMode,
    /// Whether the panels of an NZ result of 32-bit elements are one block wide.
    pub splits_channels: bool,
    /// The number of matrices, and their strides in the source and the destination.
    pub outer_loop: [usize; 3],
    pub subblock_mode: AccStoreUbDstMode,
    pub conversion: FixpipeConversion,
    pub atomic: Option<AtomicStore>,
    pub has_unit_flag: bool,
}

impl FixpipeTransfer {
    pub fn copy_matrices(&self, machine: &mut Machine) -> Step {
        if self.shape.contains(&0) {
            return Ok(());
        }
        if self.has_unit_flag {
            machine.synchronize_unit_flag(Pipe::Fix);
        }
        machine.check_alignment(self.source, PANEL_ROW_BYTES as i64)?;
        if self.destination.memory != MemoryId::Global {
            machine.check_alignment(self.destination, BLOCK_BYTES)?;
        }
        let [matrix_count, source_stride, destination_stride] = self.outer_loop;
        let part_shape = self.get_part_shape(machine)?;
        let element_bytes = self.conversion.result_type.get_byte_size();
        for index in 0..matrix_count as i64 {
            machine.count_steps(1)?;
            let source = self.source.add_scaled(index, (source_stride * PANEL_ROW_BYTES) as i64);
            let row_stride = self.source_row_stride * PANEL_ROW_BYTES;
            let panels = Panels { row_stride, ..make_accumulator_panels(source, self.source_panel_stride) };
            let matrix = machine.read_panels(panels, self.source_type, self.shape)?;
            let matrix = self.conversion.convert_matrix(machine, matrix)?;
            let destination = self.destination.add_scaled(index, (destination_stride * element_bytes) as i64);
            if self.subblock_mode == AccStoreUbDstMode::Single {
                self.store_matrix(machine, destination, &matrix)?;
                continue;
            }
            for subblock in 0..SUBBLOCK_COUNT {
                let destination = Address { memory: MemoryId::Vector(subblock), ..destination };
                self.store_matrix(machine, destination, &extract_part(&matrix, part_shape, subblock.into()))?;
            }
        }
        Ok(())
    }

    /// The shape that each destination receives.
    fn get_part_shape(&self, machine: &Machine) -> Step<[usize; 2]> {
        let (axis, name, multiple) = match self.subblock_mode {
            AccStoreUbDstMode::Single => return Ok(self.shape),
            AccStoreUbDstMode::SplitM => (0, "m", 2),
            AccStoreUbDstMode::SplitN => (1, "n", 2 * PANEL_COLUMNS),
        };
        let mut shape = self.shape;
        if !shape[axis].is_multiple_of(multiple) {
            return machine.fail(format_args!("`{name}` is {}; a split needs a multiple of {multiple}", shape[axis]));
        }
        shape[axis] /= 2;
        Ok(shape)
    }

    fn store_matrix(&self, machine: &mut Machine, start: Address, matrix: &Matrix) -> Step {
        let element_bytes = matrix.element.get_byte_size();
        let stride = self.destination_stride * element_bytes;
        match self.layout {
            AccStoreMode::Nz2nd => machine.store_panels(Panels::new_row_major(start, stride), matrix, self.atomic),
            AccStoreMode::Nz2dn => {
                machine.store_panels(Panels::new_row_major(start, stride), &matrix.to_transposed(), self.atomic)
            }
            AccStoreMode::Nz2nz => {
                let width = if self.splits_channels { BLOCK } else { BLOCK.max(PANEL_COLUMNS * element_bytes) };
                machine.store_panels(
                    Panels { start, width, row_stride: width, panel_stride: stride },
                    matrix,
                    self.atomic,
                )
            }
        }
    }
}

/// The first or the last `shape` rows and columns of `matrix`, for `index` 0 or 1.
fn extract_part(matrix: &Matrix, shape: [usize; 2], index: usize) -> Matrix {
    let [first_row, first_column] = [0, 1].map(|axis| index * (matrix.shape[axis] - shape[axis]));
    let mut part = Matrix::new_zeroed(matrix.element, shape);
    for (part_row, row) in part.iter_rows_mut().zip(matrix.iter_rows().skip(first_row)) {
        part_row.copy_from_slice(&row[first_column * matrix.element.get_byte_size()..][..part_row.len()]);
    }
    part
}
