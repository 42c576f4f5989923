//! The ops that create, query or mutate a tile descriptor.

use ptobc::ir::{DYNAMIC, Type};
use ptobc::schema::ops::*;
use ptobc::schema::{FieldName, fields};
use ptobc::target::{Memory, get_slot_stride, get_storage_bytes};

use super::descriptor::UNASSIGNED_ADDRESS;
use super::{TileDescriptor, TileOperand};
use crate::machine::{Machine, Step};
use crate::program::{OpContext, OpEntry, Result, Scalar, Slot};

pub const OPS: &[OpEntry] = &[
    (&[PTO_ALLOC_TILE, PTO_ALLOC_MULTI_TILE, PTO_DECLARE_TILE], compile_allocation),
    (&[PTO_MULTI_TILE_GET], compile_multi_tile_get),
    (&[PTO_COPY_TILE_DESCRIPTOR], compile_copy_descriptor),
    (&[PTO_TASSIGN], compile_assign),
    (&[PTO_SET_VALIDSHAPE], compile_set_valid_shape),
    (&[PTO_GET_VALIDSHAPE, PTO_TILE_VALID_ROWS, PTO_TILE_VALID_COLS], compile_get_valid_shape),
    (&[PTO_TGETVAL, PTO_TSETVAL], compile_element_access),
];

/// The valid row and column counts that an op specifies.
pub type ValidOperands = [Option<Scalar>; 2];

pub fn get_valid_operands(context: &mut OpContext) -> Result<ValidOperands> {
    let row_count = context.get_optional(fields::VALID_ROW, OpContext::get_scalar)?;
    Ok([row_count, context.get_optional(fields::VALID_COL, OpContext::get_scalar)?])
}

impl TileOperand {
    /// The descriptor of a tile of this type. `dynamic_valid` supplies the valid sizes that are `?` in the type; they
    /// default to the shape.
    pub fn make_descriptor(&self, address: i64, dynamic_valid: [Option<i64>; 2]) -> TileDescriptor {
        let valid = [0, 1].map(|axis| match self.ty.valid[axis] {
            DYNAMIC => dynamic_valid[axis].unwrap_or(self.ty.shape[axis]),
            size => size,
        });
        TileDescriptor { address, valid, storage_shape: self.ty.shape }
    }
}

impl Machine<'_> {
    pub fn get_valid_sizes(&self, operands: ValidOperands) -> [Option<i64>; 2] {
        operands.map(|size| size.map(|size| self.get_int(size)))
    }

    /// Fails unless the valid shape of `descriptor` is within the shape of `tile`.
    pub fn set_descriptor(&mut self, tile: TileOperand, descriptor: TileDescriptor) -> Step {
        let [valid_rows, valid_columns] = descriptor.valid;
        let [row_count, column_count] = tile.ty.shape;
        if !(0..=row_count).contains(&valid_rows) || !(0..=column_count).contains(&valid_columns) {
            return self.fail(format_args!(
                "the valid shape {valid_rows}x{valid_columns} is not within the tile's shape, {row_count}x{column_count}"
            ));
        }
        self.set(tile.slot, descriptor);
        Ok(())
    }
}

/// The `addr` operand of an op, and the storage that it locates.
#[derive(Clone, Copy)]
struct Allocation {
    address: Scalar,
    memory: Memory,
    byte_count: u64,
    /// Whether the op has no `addr`, so that the tile has storage of its own beyond the memory's capacity.
    is_private: bool,
}

impl Allocation {
    fn resolve(context: &mut OpContext) -> Result<Self> {
        let ty = context.get_type(fields::RESULT)?;
        let memory = context.require_some(Memory::from_type(context.module, ty), "for a tile in global memory")?;
        let byte_count = context.require_some(get_storage_bytes(context.module, ty), "for a tile of unknown size")?;
        let address = context.get_optional(fields::ADDR, OpContext::get_scalar)?;
        let is_private = address.is_none();
        let address = address.map_or_else(|| context.reserve_private_storage(memory, byte_count), Ok)?;
        Ok(Self { address, memory, byte_count, is_private })
    }

    /// With checks on, fails unless the storage is aligned and within its memory.
    fn get_address(&self, machine: &Machine) -> Step<i64> {
        let address = machine.get_int(self.address);
        let capacity = self.memory.get_capacity(machine.environment.module.target());
        let name = self.memory.get_name();
        if machine.has_checks() && !self.is_private && (address as u64).saturating_add(self.byte_count) > capacity {
            return machine.fail(format_args!(
                "out of bounds: a tile of {} bytes at address {address} exceeds `{name}` memory, which has {capacity} bytes",
                self.byte_count
            ));
        }
        if machine.has_checks() && address % ptobc::target::BLOCK_BYTES != 0 {
            return machine.fail(format_args!("misaligned tile: address {address} of `{name}` memory starts no block"));
        }
        Ok(address)
    }
}

fn compile_allocation(context: &mut OpContext) -> Result {
    let is_declaration = context.op.kind() == PTO_DECLARE_TILE;
    let allocation = if is_declaration { None } else { Some(Allocation::resolve(context)?) };
    let get_address = move |machine: &Machine| allocation.map_or(Ok(UNASSIGNED_ADDRESS), |it| it.get_address(machine));
    let result = context.get_result(0);
    if let Type::ConvTileBuf(_) = context.module.type_of(result) {
        // The ops that use a convolution tile read its configuration from this op.
        context.mark_read(&[fields::CONFIG]);
        let address: Slot<i64> = context.get_value_slot(result)?.cast();
        return context.emit(move |machine| get_address(machine).map(|value| machine.set(address, value)));
    }
    let tile = context.get_value_tile(result)?;
    let valid = get_valid_operands(context)?;
    context.emit(move |machine| {
        let descriptor = tile.make_descriptor(get_address(machine)?, machine.get_valid_sizes(valid));
        machine.set_descriptor(tile, descriptor)
    })
}

fn compile_multi_tile_get(context: &mut OpContext) -> Result {
    let source = context.get_tile(fields::SOURCE)?;
    let result = context.get_tile(fields::RESULT)?;
    let position = context.get_scalar(fields::POSITION)?;
    let &Type::MultiTileBuf { slot, count } = context.get_type(fields::SOURCE)? else {
        return context.reject("expected a `multi_tile_buf`");
    };
    let tile_bytes = get_storage_bytes(context.module, &context.module[slot]).unwrap_or(0);
    let slot_stride = get_slot_stride(source.ty.space, tile_bytes) as i64;
    context.emit(move |machine| {
        let index = machine.get_int(position);
        if !(0..count).contains(&index) {
            return machine.fail(format_args!("out of bounds: it selects slot {index} of {count}"));
        }
        let mut descriptor = machine.get(source.slot);
        descriptor.address = descriptor.address.wrapping_add(index.wrapping_mul(slot_stride));
        machine.set_descriptor(result, descriptor)
    })
}

fn compile_copy_descriptor(context: &mut OpContext) -> Result {
    let source = context.get_bytes_slot(fields::SOURCE)?;
    let result = context.get_bytes_slot(fields::RESULT)?;
    context.emit_copies(&[source], &[result])
}

/// Sets the address of the operand. The result is the same descriptor.
fn compile_assign(context: &mut OpContext) -> Result {
    let allocation = Allocation::resolve(context)?;
    let tile = context.get_bytes_slot(fields::TILE)?;
    let address: Slot<i64> = tile.cast();
    context.emit(move |machine| allocation.get_address(machine).map(|value| machine.set(address, value)))?;
    let result = context.get_result(0);
    context.alias_value(result, tile)
}

fn compile_set_valid_shape(context: &mut OpContext) -> Result {
    let tile = context.get_tile(fields::SOURCE)?;
    let sizes = [context.get_scalar(fields::VALID_ROW)?, context.get_scalar(fields::VALID_COL)?];
    context.emit(move |machine| {
        let valid = sizes.map(|size| machine.get_int(size));
        machine.set_descriptor(tile, TileDescriptor { valid, ..machine.get(tile.slot) })
    })
}

fn compile_get_valid_shape(context: &mut OpContext) -> Result {
    let (source, results): (_, &[(FieldName, usize)]) = match context.op.kind() {
        PTO_TILE_VALID_ROWS => (fields::SRC, &[(fields::RESULT, 0)]),
        PTO_TILE_VALID_COLS => (fields::SRC, &[(fields::RESULT, 1)]),
        _ => (fields::SOURCE, &[(fields::VALID_ROW, 0), (fields::VALID_COL, 1)]),
    };
    let tile = context.get_tile(source)?;
    let results = results.iter().map(|&(name, axis)| Ok((context.get_scalar(name)?, axis)));
    let results = results.collect::<Result<Vec<_>>>()?;
    context.emit(move |machine| {
        for &(result, axis) in &results {
            machine.set_int(result, machine.get(tile.slot).valid[axis]);
        }
        Ok(())
    })
}

/// `offset` counts elements in memory from the tile's first one, whatever its layout.
fn compile_element_access(context: &mut OpContext) -> Result {
    let is_read = context.op.kind() == PTO_TGETVAL;
    let [tile, value] = if is_read { [fields::SRC, fields::DST] } else { [fields::DST, fields::VAL] };
    let tile = context.get_tile(tile)?;
    let byte_size = tile.element.get_byte_size();
    let value_type = context.get_element_type(value)?;
    if value_type.get_byte_size() != byte_size || value_type.is_float() != tile.element.is_float() {
        return context.reject(format_args!("the value has type {value_type}, but the tile has {}", tile.element));
    }
    let value = context.get_scalar(value)?;
    let offset = context.get_scalar(fields::OFFSET)?;
    context.emit(move |machine| {
        let tile = machine.get_tile(tile);
        let offset = machine.get_int(offset);
        let element_count = tile.geometry.get_element_offset(tile.shape[0] as i64 - 1, tile.shape[1] as i64 - 1) + 1;
        if machine.has_checks() && !(0..element_count).contains(&offset) {
            return machine.fail(format_args!("out of bounds: it accesses element {offset} of {element_count}"));
        }
        machine.check_assigned(&tile)?;
        let address = tile.address.add_scaled(offset, byte_size as i64);
        if is_read {
            machine.read_element(address, byte_size).map(|bits| machine.set_bits(value, bits))
        } else {
            machine.write_element(address, byte_size, machine.get_bits(value))
        }
    })
}
