//! A view of global memory as a matrix, and its transfer from and to a dense matrix.

use ptobc::target::ViewLayout;

use super::{Matrix, ViewDescriptor};
use crate::element::{BinaryKernel, ElementType};
use crate::machine::{Machine, Step};
use crate::memory::{Address, MemoryId, Region};

/// An axis of a view. The stride counts elements.
#[derive(Clone, Copy)]
pub struct Axis {
    pub size: usize,
    pub stride: i64,
}

impl Axis {
    pub const UNIT: Self = Self { size: 1, stride: 0 };
}

/// A matrix whose rows consist of contiguous runs of elements.
#[derive(Clone, Copy)]
pub struct GlobalMatrix {
    pub address: Address,
    pub element: ElementType,
    /// The axes that count rows, outermost first.
    pub row_axes: [Axis; 4],
    /// The axes that count the runs of a row, outermost first.
    pub run_axes: [Axis; 2],
    /// The axis within a run. Its stride must be 1, unless one element is accessed.
    pub inner_axis: Axis,
}

impl ViewDescriptor {
    /// A negative size counts as 0.
    pub fn get_axes(&self) -> [Axis; 5] {
        std::array::from_fn(|axis| Axis { size: self.sizes[axis].max(0) as usize, stride: self.strides[axis] })
    }

    pub fn get_address(&self) -> Address {
        Address { memory: MemoryId::Global, offset: self.address }
    }
}

fn get_total_size(axes: &[Axis]) -> usize {
    axes.iter().fold(1, |size, axis| size.saturating_mul(axis.size))
}

/// The offset in elements of position `index`, in row-major order, along `axes`, which must not be empty.
fn get_offset(axes: &[Axis], mut index: usize) -> i64 {
    axes.iter().rev().fold(0i64, |offset, axis| {
        let coordinate = index % axis.size;
        index /= axis.size;
        offset.wrapping_add(axis.stride.wrapping_mul(coordinate as i64))
    })
}

impl GlobalMatrix {
    /// For [`ViewLayout::Dn`], the result is the transpose of the view.
    pub fn from_view(view: &ViewDescriptor, element: ElementType, layout: ViewLayout) -> Self {
        let [outer, middle, inner, rows, columns] = view.get_axes();
        let (row_axes, run_axes, inner_axis) = match layout {
            ViewLayout::Nz => ([Axis::UNIT, Axis::UNIT, inner, rows], [outer, middle], columns),
            ViewLayout::Dn => ([outer, middle, inner, columns], [Axis::UNIT; 2], rows),
            _ => ([outer, middle, inner, rows], [Axis::UNIT; 2], columns),
        };
        Self { address: view.get_address(), element, row_axes, run_axes, inner_axis }
    }

    /// A matrix whose rows are contiguous, and `row_stride` elements apart.
    pub fn new_row_major(address: Address, element: ElementType, shape: [usize; 2], row_stride: usize) -> Self {
        let rows = Axis { size: shape[0], stride: row_stride as i64 };
        let row_axes = [Axis::UNIT, Axis::UNIT, Axis::UNIT, rows];
        Self { address, element, row_axes, run_axes: [Axis::UNIT; 2], inner_axis: Axis { size: shape[1], stride: 1 } }
    }

    /// The row and column counts, saturated.
    pub fn get_shape(&self) -> [usize; 2] {
        [get_total_size(&self.row_axes), get_total_size(&self.run_axes).saturating_mul(self.inner_axis.size)]
    }

    /// The rows and columns that are within `valid`.
    pub fn intersect_shape(&self, valid: [usize; 2]) -> [usize; 2] {
        let shape = self.get_shape();
        [shape[0].min(valid[0]), shape[1].min(valid[1])]
    }

    /// Splits the first `shape` rows and columns into regions whose bursts are runs of consecutive rows. Calls `visit`
    /// with each, and with the byte offset of its first element in a matrix of `shape`.
    fn visit_regions(
        &self,
        machine: &mut Machine,
        shape: [usize; 2],
        visit: &mut dyn FnMut(&mut Machine, Region, usize) -> Step,
    ) -> Step {
        if shape.contains(&0) {
            return Ok(());
        }
        let Axis { size: run_length, stride } = self.inner_axis;
        if stride != 1 && run_length.min(shape[1]) > 1 {
            return machine.fail(format_args!(
                "the view has stride {stride} along the axis that is moved contiguously; expected 1"
            ));
        }
        let element_bytes = self.element.get_byte_size();
        let burst_axis = self.row_axes.into_iter().rfind(|axis| axis.size > 1).unwrap_or(Axis::UNIT);
        for row in (0..shape[0]).step_by(burst_axis.size) {
            for (run_index, column) in (0..shape[1]).step_by(run_length).enumerate() {
                let offset = get_offset(&self.row_axes, row).wrapping_add(get_offset(&self.run_axes, run_index));
                let region = Region {
                    start: self.address.add_scaled(offset, element_bytes as i64),
                    burst_bytes: run_length.min(shape[1] - column) * element_bytes,
                    burst_count: burst_axis.size.min(shape[0] - row),
                    stride: burst_axis.stride.wrapping_mul(element_bytes as i64),
                };
                visit(machine, region, (row * shape[1] + column) * element_bytes)?;
            }
        }
        Ok(())
    }

    /// The first `shape` rows and columns, which must exist.
    pub fn read(&self, machine: &mut Machine, shape: [usize; 2]) -> Step<Matrix> {
        let byte_count = shape[0].saturating_mul(shape[1]).saturating_mul(self.element.get_byte_size());
        let shape = if byte_count == 0 { [0; 2] } else { shape };
        let mut matrix = Matrix { element: self.element, shape, bytes: machine.allocate_bytes(byte_count)? };
        let row_bytes = matrix.get_row_bytes();
        self.visit_regions(machine, shape, &mut |machine, region, offset| {
            machine.read_strided(region, &mut matrix.bytes[offset..], row_bytes)
        })?;
        Ok(matrix)
    }

    /// Writes `matrix` to the first rows and columns, which must exist, or combines it with them by `atomic_kernel`.
    pub fn write(&self, machine: &mut Machine, matrix: &Matrix, atomic_kernel: Option<&BinaryKernel>) -> Step {
        let row_bytes = matrix.get_row_bytes();
        self.visit_regions(machine, matrix.shape, &mut |machine, region, offset| {
            let bytes = &matrix.bytes[offset..];
            let Some(kernel) = atomic_kernel else { return machine.write_strided(region, bytes, row_bytes) };
            machine.update_atomically(region, &mut |burst, index| {
                let source_index = index / region.burst_bytes * row_bytes + index % region.burst_bytes;
                kernel.apply_in_place(burst, &bytes[source_index..]);
            })
        })
    }
}
