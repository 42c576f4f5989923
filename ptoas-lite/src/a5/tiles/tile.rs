//! The descriptor of a tile during expansion.

use ptobc::ir::{TileBuf, Type, TypeId, ValueId};
use ptobc::schema::cases::CompactMode;
use ptobc::schema::{CaseEnum, ops, types};
use ptobc::target::{BLOCK_BYTES, REGISTER_BYTES, TileGeometry, TileLayout};

use crate::rewrite::{Builder, IndexOperand};

#[derive(Clone, Copy)]
pub struct Tile {
    /// The declared type, except that a subview has its parent's `shape` if that determines its strides.
    pub ty: TileBuf,
    /// The declared row and column counts.
    pub extent: [i64; 2],
    pub element_bytes: i64,
    /// In bytes, as an `i64`.
    pub address: ValueId,
    /// The valid row and column counts. They may be constants even if `ty.valid` is dynamic.
    pub valid: [ValueId; 2],
    /// For a subview whose extent may exceed its parent: the number of its rows and columns that are within the parent.
    pub parent_bounds: Option<[ValueId; 2]>,
}

impl Tile {
    pub fn get_geometry(&self) -> TileGeometry {
        TileGeometry::from_tile(&self.ty, self.element_bytes)
    }

    pub fn get_layout(&self) -> TileLayout {
        TileLayout::from_tile(&self.ty)
    }

    /// The number of elements in a register.
    pub fn get_lane_count(&self) -> i64 {
        REGISTER_BYTES / self.element_bytes
    }

    /// The number of elements in a block.
    pub fn get_block_elements(&self) -> i64 {
        BLOCK_BYTES / self.element_bytes
    }

    /// Whether its fractal stride follows its valid shape.
    pub fn is_compact(&self) -> bool {
        CompactMode::from_value(self.ty.compact.into()) == Some(CompactMode::Normal)
    }

    /// Whether each element is a packed pair of 4-bit values.
    pub fn is_packed(&self, builder: &Builder) -> bool {
        matches!(builder.module[self.ty.element], Type::Named(types::F4E1M2X2 | types::F4E2M1X2))
    }

    /// False only if the two addresses are different constants.
    pub fn may_have_address_of(&self, builder: &Builder, other: &Self) -> bool {
        let constants = builder.get_constant(self.address).zip(builder.get_constant(other.address));
        constants.is_none_or(|(address, other_address)| address == other_address)
    }

    /// See [`TileGeometry::get_strides`].
    pub fn get_strides(&self) -> [i64; 2] {
        self.get_geometry().get_strides()
    }

    /// The row and column counts that an op may access.
    pub fn get_bounds(&self, builder: &mut Builder) -> [ValueId; 2] {
        self.parent_bounds.unwrap_or_else(|| self.extent.map(|size| builder.create_index(size)))
    }

    /// The same bytes with rows and columns exchanged.
    pub fn to_transposed(mut self) -> Self {
        self.ty.shape.reverse();
        self.extent.reverse();
        self.ty.valid.reverse();
        self.valid.reverse();
        self.parent_bounds = self.parent_bounds.map(|[rows, columns]| [columns, rows]);
        (self.ty.block_layout, self.ty.box_layout) = self.get_layout().to_transposed().to_parameters();
        self
    }

    pub fn create_pointer(&self, builder: &mut Builder) -> ValueId {
        self.create_typed_pointer(builder, self.ty.element)
    }

    pub fn create_typed_pointer(&self, builder: &mut Builder, element: TypeId) -> ValueId {
        let ty = builder.module.intern_type(Type::Ptr { element, space: self.ty.space });
        builder.create_value(ops::PTO_CASTPTR, &[self.address], ty)
    }

    /// The offset of element (`row`, `column`), in elements. With fractals, both must be multiples of
    /// [`TileGeometry::get_subview_alignment`].
    pub fn create_offset(&self, builder: &mut Builder, row: impl IndexOperand, column: impl IndexOperand) -> ValueId {
        let [row_stride, column_stride] = self.get_strides();
        let row_offset = builder.create_mul(row, row_stride);
        let column_offset = builder.create_mul(column, column_stride);
        builder.create_add(row_offset, column_offset)
    }
}
