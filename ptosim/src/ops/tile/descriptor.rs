//! A tile operand: the static part from its type, and the dynamic part from its descriptor.

use bytemuck::{Pod, Zeroable};
use ptobc::ir::{TileBuf, Type, ValueId};
use ptobc::schema::cases::PadValue;
use ptobc::schema::{CaseEnum, FieldName, Space};
use ptobc::target::{ACCUMULATOR_FRACTAL_BYTES, FRACTAL_ROWS, Memory, OPERAND_FRACTAL_BYTES, TileGeometry, TileLayout};

use crate::element::ElementType;
use crate::limits::MAX_ACCESS_BYTES;
use crate::machine::{Machine, Step};
use crate::memory::{Address, MemoryId};
use crate::program::{OpContext, ProgramBuilder, Result, Slot};

/// The address of a declared tile or view. The addresses of its subviews are below half of it.
pub const UNASSIGNED_ADDRESS: i64 = -1 << 62;

/// A tile in a frame. A multi-tile buffer has the descriptor of its first slot.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct TileDescriptor {
    pub address: i64,
    /// The valid row and column counts. They are within the tile's shape.
    pub valid: [i64; 2],
    /// The shape that determines the strides: that of the outermost parent, for a subview.
    pub storage_shape: [i64; 2],
}

/// What is known of a tile when its op is compiled.
#[derive(Clone, Copy)]
pub struct TileOperand {
    pub slot: Slot<TileDescriptor>,
    pub ty: TileBuf,
    pub element: ElementType,
    pub memory: Memory,
}

/// A tile at run time.
#[derive(Clone, Copy, Debug)]
pub struct Tile {
    pub address: Address,
    pub element: ElementType,
    /// The declared row and column counts.
    pub shape: [usize; 2],
    /// The valid row and column counts.
    pub valid: [usize; 2],
    pub geometry: TileGeometry,
}

impl TileOperand {
    pub fn get_layout(&self) -> TileLayout {
        TileLayout::from_tile(&self.ty)
    }

    pub fn get_geometry(&self) -> TileGeometry {
        TileGeometry::from_tile(&self.ty, self.element.get_byte_size() as i64)
    }

    /// The bits of the element that the tile's `pad` parameter selects; `None` for `null`.
    pub fn get_pad_bits(&self) -> Option<u64> {
        match PadValue::from_value(self.ty.pad.into())? {
            PadValue::Null => None,
            PadValue::Zero => Some(0),
            PadValue::Max => Some(self.element.get_highest_bits()),
            PadValue::Min => Some(self.element.get_lowest_bits()),
        }
    }
}

impl Tile {
    /// The same bytes with rows and columns exchanged.
    #[must_use]
    pub fn to_transposed(mut self) -> Self {
        self.shape.reverse();
        self.valid.reverse();
        self.geometry.shape.reverse();
        self.geometry.layout = self.geometry.layout.to_transposed();
        self
    }

    /// The address of element (`row`, `column`).
    pub fn get_element_address(&self, row: usize, column: usize) -> Address {
        self.address.add_bytes(self.geometry.get_subview_offset(row as i64, column as i64))
    }

    /// Whether adjacent elements in memory are in one column.
    pub fn has_contiguous_columns(&self) -> bool {
        matches!(self.geometry.layout, TileLayout::ColumnMajor | TileLayout::Zn | TileLayout::Nn)
    }

    /// Whether the shape counts 4-bit values, as on the cube core, and not pairs of them.
    pub fn counts_nibbles(&self) -> bool {
        matches!(self.element, ElementType::F4E1M2x2 | ElementType::F4E2M1x2)
            && !matches!(self.address.memory, MemoryId::Vector(_))
    }

    /// The bytes that contain the first `sizes` rows and columns; `sizes` unless the tile counts 4-bit values.
    pub fn to_packed_sizes(self, mut sizes: [usize; 2]) -> [usize; 2] {
        if self.counts_nibbles() {
            let axis = usize::from(!self.has_contiguous_columns());
            sizes[axis] = sizes[axis].div_ceil(2);
        }
        sizes
    }

    /// The same memory as bytes, if the tile counts 4-bit values.
    #[must_use]
    pub fn to_packed(self) -> Self {
        if !self.counts_nibbles() {
            return self;
        }
        let storage_shape = self.to_packed_sizes(self.geometry.shape.map(|size| size as usize));
        Self {
            element: ElementType::U8,
            shape: self.to_packed_sizes(self.shape),
            valid: self.to_packed_sizes(self.valid),
            geometry: TileGeometry { shape: storage_shape.map(|size| size as i64), ..self.geometry },
            ..self
        }
    }

    /// A tile that is valid throughout, with the `fractal` parameter of a matmul operand.
    pub fn new(address: Address, element: ElementType, shape: [usize; 2], layout: TileLayout) -> Self {
        let geometry = TileGeometry {
            shape: shape.map(|size| size as i64),
            element_bytes: element.get_byte_size() as i64,
            layout,
            fractal_bytes: OPERAND_FRACTAL_BYTES,
            has_gaps: false,
        };
        Self { address, element, shape, valid: shape, geometry }
    }
}

impl ProgramBuilder<'_> {
    /// `value` is a tile or a multi-tile buffer.
    pub fn get_value_tile(&mut self, value: ValueId) -> Result<TileOperand> {
        let ty = match self.module.type_of(value) {
            &Type::MultiTileBuf { slot, .. } => &self.module[slot],
            ty => ty,
        };
        let tile = *self.require_some(ty.as_tile(), "without a `tile_buf`")?;
        let memory = self.require_some(Memory::from_type(self.module, ty), "for a tile in global memory")?;
        let is_bounded = ty.element_count().is_some_and(|count| count <= MAX_ACCESS_BYTES as i64);
        if !is_bounded || tile.shape.iter().any(|&size| size <= 0) {
            return self.reject("a tile must have a static shape that is not empty and fits on the chip");
        }
        let element = self.get_value_element_type(value)?;
        Ok(TileOperand { slot: self.get_value_slot(value)?.cast(), ty: tile, element, memory })
    }
}

impl OpContext<'_, '_> {
    pub fn get_tile(&mut self, name: FieldName) -> Result<TileOperand> {
        let value = self.get_value(name)?;
        self.get_value_tile(value)
    }
}

impl Machine<'_> {
    pub fn check_assigned(&self, tile: &Tile) -> Step {
        if tile.address.offset < UNASSIGNED_ADDRESS / 2 {
            return self.fail("it accesses a declared tile that has no address");
        }
        Ok(())
    }

    #[inline]
    pub fn get_tile(&self, operand: TileOperand) -> Tile {
        let tile = self.get_declared_tile(operand);
        if operand.has_variable_stride() { self.apply_current_stride(operand, tile) } else { tile }
    }

    /// The tile with the strides of its type, or of its outermost parent.
    #[inline]
    pub fn get_declared_tile(&self, operand: TileOperand) -> Tile {
        let descriptor = self.get(operand.slot);
        let mut geometry = TileGeometry { shape: descriptor.storage_shape, ..operand.get_geometry() };
        if operand.ty.space == Space::Acc {
            geometry.layout = TileLayout::Nz;
            geometry.fractal_bytes = ACCUMULATOR_FRACTAL_BYTES;
            geometry.shape[0] = (geometry.shape[0] as u64).next_multiple_of(FRACTAL_ROWS as u64) as i64;
        } else if geometry.shape[0] == 1 && matches!(geometry.layout, TileLayout::Nz | TileLayout::Zz) {
            // A single row fills no fractal, and is contiguous.
            geometry.layout = TileLayout::RowMajor;
        }
        let memory = MemoryId::from_memory(operand.memory, self.core.id.get_subblock());
        Tile {
            address: Address { memory, offset: descriptor.address },
            element: operand.element,
            shape: operand.ty.shape.map(|size| size as usize),
            valid: descriptor.valid.map(|size| size as usize),
            geometry,
        }
    }
}
