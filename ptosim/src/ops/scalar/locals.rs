//! Local arrays, structs and event id arrays. The value of each is its stack address.

use ptobc::ir::TypeId;
use ptobc::schema::FieldName;
use ptobc::schema::fields;
use ptobc::schema::ops::*;

use super::layout::Layout;
use super::pointer::emit_access;
use crate::machine::{Machine, Step};
use crate::memory::{Address, MemoryId};
use crate::program::{OpContext, OpEntry, Result, Scalar};

pub const OPS: &[OpEntry] = &[
    (&[PTO_DECLARE_LOCAL_ARRAY, PTO_DECLARE_STRUCT, PTO_DECLARE_EVENTID_ARRAY], compile_declaration),
    (&[PTO_LOCAL_ARRAY_GET, PTO_LOCAL_ARRAY_SET], |context| compile_array_access(context, fields::INDICES)),
    (&[PTO_EVENTID_ARRAY_GET, PTO_EVENTID_ARRAY_SET], |context| compile_array_access(context, fields::INDEX)),
    (&[PTO_STRUCT_GET, PTO_STRUCT_SET], compile_struct_access),
];

impl OpContext<'_, '_> {
    pub(super) fn get_memory_layout(&self, ty: TypeId) -> Result<Layout> {
        self.require_some(Layout::from_type(self.module, ty), "on a type without a static memory layout")
    }

    /// The integers of the array attribute `name`.
    pub(super) fn get_integer_list(&self, name: FieldName) -> Vec<i64> {
        self.find_attr(name).and_then(|list| self.module.ints(list)).unwrap_or_default()
    }
}

impl Machine<'_> {
    /// The value of `index`, which must be less than `size`.
    pub(super) fn get_bounded_index(&self, index: Scalar, axis: usize, size: i64) -> Step<i64> {
        let index = self.get_int(index);
        if !(0..size).contains(&index) {
            return self.fail(format_args!("out of bounds: the index is {index}, but axis {axis} has the size {size}"));
        }
        Ok(index)
    }
}

fn compile_declaration(context: &mut OpContext) -> Result {
    let result = context.get_result(0);
    let byte_count = context.get_memory_layout(context.module.type_id(result))?.byte_count as u64;
    let result = context.get_value_scalar(result)?;
    let variable = context.create_local_variable(None)?;
    context.emit(move |machine| {
        let address = machine.allocate_local_variable(variable, byte_count)?;
        machine.set_int(result, address);
        Ok(())
    })
}

/// The address and the layout of the variable that is the operand `name`.
fn get_variable(context: &mut OpContext, name: FieldName) -> Result<(Scalar, Layout)> {
    let layout = context.get_memory_layout(context.module.type_id(context.get_value(name)?))?;
    Ok((context.get_scalar(name)?, layout))
}

fn compile_array_access(context: &mut OpContext, indices: FieldName) -> Result {
    let (base, layout) = get_variable(context, fields::ARRAY)?;
    let mut array = &layout;
    let mut axes = Vec::new();
    for index in context.get_scalar_group(indices)? {
        let (element, length) = context.require_some(array.as_array(), "with more indices than axes")?;
        axes.push((index, length, element.byte_count));
        array = element;
    }
    emit_access(context, move |machine| {
        let mut address = Address { memory: MemoryId::Global, offset: machine.get_int(base) };
        for (axis, &(index, length, stride)) in axes.iter().enumerate() {
            address = address.add_scaled(machine.get_bounded_index(index, axis, length)?, stride);
        }
        Ok(address)
    })
}

fn compile_struct_access(context: &mut OpContext) -> Result {
    let (base, layout) = get_variable(context, fields::S)?;
    let (offset, _) =
        context.require_some(layout.find_member(&context.get_integer_list(fields::PATH)), "with this path")?;
    emit_access(context, move |machine| {
        Ok(Address { memory: MemoryId::Global, offset: machine.get_int(base) }.add_bytes(offset))
    })
}
