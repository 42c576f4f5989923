//! Gathers from global memory, and scatters to it. An index is unsigned, and selects a row or an element of a view.

use ptobc::schema::cases::{Coalesce, GatherOob, ScatterAtomicOp, ScatterOob};
use ptobc::schema::fields;
use ptobc::schema::ops::*;
use ptobc::target::MAX_VIEW_RANK;

use super::operands::resolve_binary;
use crate::element::{BinaryOp, ElementType};
use crate::machine::{Machine, Step};
use crate::memory::{Address, MemoryId, Region};
use crate::ops::tile::{Matrix, TileOperand, ViewDescriptor};
use crate::program::{OpContext, OpEntry, Result, Slot};

pub const OPS: &[OpEntry] = &[(&[PTO_MGATHER], compile_gather), (&[PTO_MSCATTER], compile_scatter)];

/// What an index outside the view selects.
#[derive(Clone, Copy)]
enum OutOfBounds {
    Undefined,
    Nothing,
    Clamp,
    Wrap,
}

#[derive(Clone, Copy)]
enum IndexSource {
    Tile(TileOperand),
    View(Slot<ViewDescriptor>),
}

/// The view that is indexed, and its indices.
#[derive(Clone, Copy)]
struct IndexedView {
    view: Slot<ViewDescriptor>,
    element_bytes: usize,
    indices: IndexSource,
    /// Without it, the indices select elements if they have the valid shape of the tile, and else rows.
    coalesce: Option<Coalesce>,
    out_of_bounds: OutOfBounds,
}

/// The product of `sizes`, saturated.
fn count_elements(sizes: &[i64]) -> u64 {
    sizes.iter().fold(1, |count, &size| count.saturating_mul(size.max(0) as u64))
}

/// The address of the element of `view` with the row-major `index`. `view` is not empty.
fn get_element_address(view: &ViewDescriptor, element_bytes: usize, mut index: u64) -> Address {
    let mut address = Address { memory: MemoryId::Global, offset: view.address };
    for (&size, &stride) in view.sizes.iter().zip(&view.strides).rev() {
        address = address.add_scaled((index % size as u64) as i64, stride.wrapping_mul(element_bytes as i64));
        index /= size as u64;
    }
    address
}

impl IndexedView {
    fn from_context(context: &mut OpContext, out_of_bounds: OutOfBounds) -> Result<Self> {
        let indices = match context.get_type(fields::IDX)?.as_tile() {
            Some(_) => IndexSource::Tile(context.get_tile(fields::IDX)?),
            None => IndexSource::View(context.get_slot(fields::IDX)?),
        };
        Ok(Self {
            view: context.get_slot(fields::MEM)?,
            element_bytes: context.get_element_type(fields::MEM)?.get_byte_size(),
            indices,
            coalesce: context.find_case(fields::COALESCE)?,
            out_of_bounds,
        })
    }

    fn selects_rows(&self, machine: &Machine, shape: [usize; 2]) -> bool {
        match (self.coalesce, self.indices) {
            (None, IndexSource::Tile(tile)) => machine.get_operand_shape(tile) != shape,
            (coalesce, _) => coalesce == Some(Coalesce::Row),
        }
    }

    /// One index for each row or each element of a tile of `shape`.
    fn read_indices(&self, machine: &mut Machine, shape: [usize; 2], selects_rows: bool) -> Step<Vec<u64>> {
        let index_shape = if selects_rows { [shape[0], 1] } else { shape };
        match self.indices {
            IndexSource::Tile(operand) => {
                let tile = machine.get_tile(operand);
                let is_one_row = selects_rows && tile.valid[0] == 1;
                Ok(machine
                    .read_matrix(&tile, if is_one_row { [1, shape[0]] } else { index_shape })?
                    .iter_bits()
                    .collect())
            }
            IndexSource::View(slot) => {
                let view = machine.get(slot);
                let row_length = if selects_rows { 1 } else { view.sizes[MAX_VIEW_RANK - 1].max(0) as u64 };
                if row_length < index_shape[1] as u64 || count_elements(&view.sizes) / row_length < shape[0] as u64 {
                    return machine
                        .fail(format_args!("expected {index_shape:?} indices, found a view of {:?}", view.sizes));
                }
                let byte_size = ElementType::U32.get_byte_size();
                let positions = (0..shape[0] as u64).flat_map(|row| (row * row_length..).take(index_shape[1]));
                positions
                    .map(|index| machine.read_element(get_element_address(&view, byte_size, index), byte_size))
                    .collect()
            }
        }
    }

    /// The region that each row or element of a tile of `shape` corresponds to, if any.
    fn resolve_regions(&self, machine: &mut Machine, shape: [usize; 2]) -> Step<Vec<Option<Region>>> {
        if shape.contains(&0) {
            return Ok(Vec::new());
        }
        let view = machine.get(self.view);
        let selects_rows = self.selects_rows(machine, shape);
        let (unit_length, view_unit_length) =
            if selects_rows { (shape[1], view.sizes[MAX_VIEW_RANK - 1]) } else { (1, 1) };
        if view_unit_length < unit_length as i64 || unit_length > 1 && view.strides[MAX_VIEW_RANK - 1] != 1 {
            return machine.fail(format_args!(
                "expected contiguous rows of at least {unit_length} elements, found sizes {:?} and strides {:?}",
                view.sizes, view.strides
            ));
        }
        let capacity = count_elements(&view.sizes) / view_unit_length as u64;
        let indices = self.read_indices(machine, shape, selects_rows)?;
        let resolve_index = |index: u64| {
            let index = match self.out_of_bounds {
                _ if index < capacity => index,
                OutOfBounds::Clamp if capacity > 0 => capacity - 1,
                OutOfBounds::Wrap if capacity > 0 => index % capacity,
                OutOfBounds::Nothing => return Ok(None),
                _ if !machine.has_checks() => return Ok(None),
                _ => return machine.fail(format_args!("out of bounds: index {index} is not below {capacity}")),
            };
            let address = get_element_address(&view, self.element_bytes, index * view_unit_length as u64);
            Ok(Some(Region::new_contiguous(address, unit_length * self.element_bytes)))
        };
        indices.into_iter().map(resolve_index).collect()
    }
}

/// `scratch` is not accessed. With it, the elements outside the valid shape are zero.
fn compile_gather(context: &mut OpContext) -> Result {
    let destination = context.get_tile(fields::DST)?;
    let zeroes_padding = context.find_value(fields::SCRATCH).is_some();
    let out_of_bounds = match context.find_case(fields::GATHER_OOB)? {
        None | Some(GatherOob::Undefined) => OutOfBounds::Undefined,
        Some(GatherOob::Zero) => OutOfBounds::Nothing,
        Some(GatherOob::Clamp) => OutOfBounds::Clamp,
        Some(GatherOob::Wrap) => OutOfBounds::Wrap,
    };
    let source = IndexedView::from_context(context, out_of_bounds)?;
    context.emit(move |machine| {
        let tile = machine.get_tile(destination);
        let regions = source.resolve_regions(machine, tile.valid)?;
        let mut result = Matrix::new_zeroed(tile.element, tile.valid);
        let Some(unit_bytes) = result.bytes.len().checked_div(regions.len()) else { return Ok(()) };
        for (unit, region) in result.bytes.chunks_mut(unit_bytes).zip(regions) {
            if let Some(region) = region {
                machine.read_bytes(region.start, unit)?;
            }
        }
        if zeroes_padding {
            machine.write_matrix(&tile, &Matrix::new_zeroed(tile.element, tile.shape))?;
        }
        machine.write_matrix(&tile, &result)
    })
}

/// Of equal indices, the last takes effect, whatever `scatterConflict` is.
fn compile_scatter(context: &mut OpContext) -> Result {
    context.mark_read(&[fields::SCATTER_CONFLICT]);
    let source = context.get_tile(fields::SRC)?;
    let out_of_bounds = match context.find_case(fields::SCATTER_OOB)? {
        None | Some(ScatterOob::Undefined) => OutOfBounds::Undefined,
        Some(ScatterOob::Skip) => OutOfBounds::Nothing,
        Some(ScatterOob::Clamp) => OutOfBounds::Clamp,
        Some(ScatterOob::Wrap) => OutOfBounds::Wrap,
    };
    let atomic_op = match context.find_case(fields::SCATTER_ATOMIC_OP)? {
        None | Some(ScatterAtomicOp::None) => None,
        Some(ScatterAtomicOp::Add) => Some(BinaryOp::Add),
        Some(ScatterAtomicOp::Max) => Some(BinaryOp::Max),
        Some(ScatterAtomicOp::Min) => Some(BinaryOp::Min),
    };
    let atomic_kernel = atomic_op.map(|op| resolve_binary(context, op, source.element)).transpose()?;
    let destination = IndexedView::from_context(context, out_of_bounds)?;
    context.emit(move |machine| {
        let tile = machine.get_tile(source);
        let values = machine.read_matrix(&tile, tile.valid)?;
        let regions = destination.resolve_regions(machine, tile.valid)?;
        let Some(unit_bytes) = values.bytes.len().checked_div(regions.len()) else { return Ok(()) };
        for (unit, region) in values.bytes.chunks(unit_bytes).zip(regions) {
            match (region, &atomic_kernel) {
                (None, _) => {}
                (Some(region), None) => machine.write_region(region, unit)?,
                (Some(region), Some(kernel)) => {
                    machine.update_atomically(region, &mut |bytes, offset| {
                        kernel.apply_in_place(bytes, &unit[offset..])
                    })?;
                }
            }
        }
        Ok(())
    })
}
