//! The layout of a pipe's entries in its slots.

use ptobc::schema::cases::FixpipeLayout;
use ptobc::target::TileLayout;

use super::channel::Endpoint;
use crate::machine::{CoreId, Machine, Step};
use crate::memory::{Address, MemoryId};
use crate::ops::tile::accumulator::Epilogue;
use crate::ops::tile::global_matrix::GlobalMatrix;
use crate::ops::tile::{Matrix, Tile, TileDescriptor, TileOperand, ViewDescriptor};

/// The part of an entry that belongs to the current core.
#[derive(Clone, Copy)]
pub struct Share {
    /// The axis along which the entry is split between the vector cores.
    pub axis: Option<usize>,
    /// Whether sub-block 0 has one more row or column than sub-block 1.
    pub is_odd: bool,
    /// `None` for the cube core, which has the whole entry.
    pub subblock: Option<usize>,
}

impl Share {
    /// For a part of `shape`: its first row and column in the entry, and the shape of the entry.
    fn locate_part(self, shape: [usize; 2]) -> ([usize; 2], [usize; 2]) {
        let mut origin = [0; 2];
        let mut entry_shape = shape;
        if let (Some(axis), Some(subblock)) = (self.axis, self.subblock) {
            let excess = usize::from(self.is_odd);
            let first_size = shape[axis] + subblock * excess;
            origin[axis] = subblock * first_size;
            entry_shape[axis] = (2 * first_size).saturating_sub(excess);
        }
        (origin, entry_shape)
    }
}

impl Endpoint {
    fn get_slot_offset(&self) -> i64 {
        ((self.entry_count % self.configuration.slot_count) as i64).wrapping_mul(self.configuration.slot_bytes)
    }

    fn get_local_address(&self, machine: &Machine) -> Step<i64> {
        self.local_address.map_or_else(|| machine.fail("its pipe has no buffer for tiles in the consumer's memory"), Ok)
    }

    /// With checks on, fails if `shape` elements of `element_bytes` exceed a slot.
    fn check_entry_size(&self, machine: &Machine, shape: [usize; 2], element_bytes: usize) -> Step {
        let byte_count = shape[0] * shape[1] * element_bytes;
        let slot_bytes = self.configuration.slot_bytes;
        if machine.has_checks() && byte_count as i64 > slot_bytes {
            return machine.fail(format_args!(
                "out of bounds: its entry has {byte_count} bytes, but `slot_size` is {slot_bytes}"
            ));
        }
        Ok(())
    }

    /// The part of the current slot in global memory for the valid shape of `tile`. An entry has no gaps between rows.
    fn get_global_part(
        &self,
        machine: &Machine,
        slots: Address,
        tile: &Tile,
        share: Share,
        is_from_cube: bool,
    ) -> Step<GlobalMatrix> {
        let ([row, column], entry_shape) = share.locate_part(tile.valid);
        let element_bytes = tile.element.get_byte_size();
        self.check_entry_size(machine, entry_shape, element_bytes)?;
        // The slots of the vector cores follow those of the cube core.
        let skipped_slots =
            if self.configuration.is_bidirectional && !is_from_cube { self.configuration.slot_count } else { 0 };
        let slot =
            slots.add_bytes(self.get_slot_offset()).add_scaled(skipped_slots as i64, self.configuration.slot_bytes);
        let address = slot.add_bytes(((row * entry_shape[1] + column) * element_bytes) as i64);
        Ok(GlobalMatrix::new_row_major(address, tile.element, tile.valid, entry_shape[1]))
    }

    /// Copies the valid part of `source` to the current slot.
    pub fn write_tile(&self, machine: &mut Machine, source: TileOperand, share: Share) -> Step {
        let tile = machine.get_tile(source);
        let is_from_cube = machine.core.id == CoreId::Cube;
        let conversion = self.configuration.conversion;
        let matrix = if is_from_cube {
            let result_type = conversion.and_then(|conversion| conversion.result_type).unwrap_or(tile.element);
            let has_relu = conversion.is_some_and(|conversion| conversion.has_relu);
            machine.read_accumulator(
                &tile,
                [0, 0],
                tile.valid,
                Epilogue { result_type, scales: self.scales, has_relu, has_unit_flag: false },
            )?
        } else {
            machine.read_matrix(&tile, tile.valid)?
        };
        let layout = match conversion.map(|conversion| conversion.layout) {
            None if !is_from_cube && self.global_slot.is_none() => TileLayout::Nz,
            None | Some(FixpipeLayout::Nz2nd) => TileLayout::RowMajor,
            Some(FixpipeLayout::Nz2dn) => TileLayout::ColumnMajor,
            Some(FixpipeLayout::Nz2nz) => TileLayout::Nz,
        };
        match self.global_slot {
            None => self.write_local_slot(machine, &tile, &matrix, layout, share),
            Some(_) if layout != TileLayout::RowMajor => {
                machine.fail("an entry in global memory must have the layout `nz2nd`")
            }
            Some(slots) => {
                let entry = Tile { element: matrix.element, ..tile };
                self.get_global_part(machine, slots.get_address(), &entry, share, is_from_cube)?
                    .write(machine, &matrix, None)
            }
        }
    }

    /// A slot in the consumer's memory has the physical shape of the producer's `tile`, halved or doubled by a split.
    fn write_local_slot(
        &self,
        machine: &mut Machine,
        tile: &Tile,
        matrix: &Matrix,
        layout: TileLayout,
        share: Share,
    ) -> Step {
        if share.is_odd {
            return machine.fail("an odd split needs a pipe whose slots are in global memory");
        }
        let (_, mut shape) = share.locate_part(tile.shape);
        let cube_split_axis = share.axis.filter(|_| share.subblock.is_none());
        if let Some(axis) = cube_split_axis {
            shape[axis] /= 2;
        }
        self.check_entry_size(machine, shape, matrix.element.get_byte_size())?;
        let memory = if share.subblock.is_some() { MemoryId::Matrix } else { MemoryId::Vector(0) };
        let address = Address { memory, offset: self.get_local_address(machine)?.wrapping_add(self.get_slot_offset()) };
        // The producer's 4-bit values are packed already.
        let element =
            if matrix.element.get_byte_size() == 1 { crate::element::ElementType::U8 } else { matrix.element };
        let slot = Tile::new(address, element, shape, layout);
        match cube_split_axis {
            Some(axis) => machine.write_halves(&slot, [0, 0], matrix, axis),
            None => machine.write_window(&slot, share.locate_part(tile.valid).0, matrix),
        }
    }

    /// Points `destination` at the current slot. If that is in global memory, loads its valid part to a local one.
    pub fn bind_tile(&self, machine: &mut Machine, destination: TileOperand, share: Share) -> Step {
        let offset = match self.global_slot {
            None => self.get_slot_offset(),
            Some(_) => {
                let tile_bytes = destination.get_geometry().get_physical_bytes().filter(|_| machine.is_a5());
                let index = self.entry_count % self.configuration.local_slot_count;
                (index as i64).wrapping_mul(tile_bytes.unwrap_or(self.configuration.slot_bytes))
            }
        };
        let address = self.get_local_address(machine)?.wrapping_add(offset);
        machine.set_descriptor(destination, TileDescriptor { address, ..machine.get(destination.slot) })?;
        let Some(slots) = self.global_slot else { return Ok(()) };
        let tile = machine.get_tile(destination);
        let source =
            self.get_global_part(machine, slots.get_address(), &tile.to_packed(), share, share.subblock.is_some())?;
        machine.load_tile(&source, &tile, destination.get_pad_bits())
    }

    /// The current core's part of the current slot. `declared` gives the shape if the pipe has no view of a slot.
    pub fn locate_view(
        &self,
        machine: &Machine,
        declared: ViewDescriptor,
        element_bytes: i64,
        share: Share,
    ) -> Step<ViewDescriptor> {
        let Some(slots) = self.global_slot else {
            return machine.fail("a view needs a pipe whose slots are in global memory");
        };
        let view = if slots.sizes.contains(&0) { declared } else { slots };
        if view.sizes.iter().any(|&size| size < 0) {
            return machine.fail("the view of a slot must have a static shape");
        }
        let [.., row_count, column_count] = view.sizes;
        let part_size = share.axis.map_or(0, |axis| [row_count.wrapping_mul(column_count), column_count][axis]);
        let slot = slots.get_address().add_bytes(self.get_slot_offset());
        let address = slot.add_scaled(part_size, share.subblock.unwrap_or(0) as i64 * element_bytes).offset;
        Ok(ViewDescriptor { address, ..view })
    }
}
