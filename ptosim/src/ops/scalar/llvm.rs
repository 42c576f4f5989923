//! The `llvm` dialect. A struct or array value is stored as its image in memory.

use ptobc::ir::llvm::DYNAMIC_INDEX;
use ptobc::ir::{Type, ValueId};
use ptobc::schema::cases::LlvmOrdering;
use ptobc::schema::ops::*;
use ptobc::schema::{Space, fields};

use super::layout::Layout;
use super::pointer::{compile_address_cast, emit_access};
use crate::limits::BYTES_PER_STEP;
use crate::program::{OpContext, OpEntry, Pointer, Result};

pub const OPS: &[OpEntry] = &[
    (&[LLVM_ALLOCA], compile_alloca),
    (&[LLVM_LOAD, LLVM_STORE], compile_access),
    (&[LLVM_GETELEMENTPTR], compile_element_pointer),
    (&[LLVM_PTRTOINT, LLVM_INTTOPTR], compile_integer_cast),
    (&[LLVM_ADDRSPACECAST], |context| {
        let source_space = get_address_space(context, context.get_value(fields::SOURCE)?)?;
        if source_space != get_address_space(context, context.get_result(0))? {
            return context.reject("a pointer cannot be cast to another memory");
        }
        compile_address_cast(context)
    }),
    (&[LLVM_EXTRACTELEMENT, LLVM_INSERTELEMENT], compile_lane_access),
    (&[LLVM_EXTRACTVALUE, LLVM_INSERTVALUE], compile_member_access),
];

/// The space of an `!llvm.ptr`. Global memory and the stack share [`Space::Gm`].
fn get_address_space(context: &OpContext, pointer: ValueId) -> Result<Space> {
    let &Type::Opaque(text) = context.module.type_of(pointer) else {
        return context.reject("it needs an LLVM pointer");
    };
    let space = match context.module.text(text).split_once('<') {
        Some((_, number)) => number.trim_end_matches('>').trim().parse().ok().and_then(Space::from_value),
        None => Some(Space::Gm),
    };
    context
        .require_some(space.map(|space| if space == Space::Zero { Space::Gm } else { space }), "in this address space")
}

fn get_element_layout(context: &OpContext) -> Result<Layout> {
    context.mark_read(&[fields::ELEM_TYPE]);
    context.get_memory_layout(context.require_some(context.op.type_attr(fields::ELEM_TYPE), "without `elem_type`")?)
}

fn compile_alloca(context: &mut OpContext) -> Result {
    if get_address_space(context, context.get_result(0))? != Space::Gm {
        return context.reject("the stack is in address space 0");
    }
    let element = get_element_layout(context)?;
    let count = context.get_scalar(fields::COUNT)?;
    let result = context.get_scalar(fields::RESULT)?;
    let alignment = context.find_int(fields::ALIGNMENT).max(Some(element.alignment));
    let variable = context.create_local_variable(alignment)?;
    let is_persistent = context.op.flag(fields::PTO_PERSISTENT);
    context.emit(move |machine| {
        let byte_count = machine.get_bits(count).saturating_mul(element.byte_count as u64);
        let address = if is_persistent && machine.core.simt.thread_index.is_none() {
            machine.allocate_thread_variable(variable, byte_count)?
        } else {
            machine.allocate_local_variable(variable, byte_count)?
        };
        machine.set_int(result, address);
        Ok(())
    })
}

fn compile_access(context: &mut OpContext) -> Result {
    if context.get_case::<LlvmOrdering>(fields::ORDERING)? != LlvmOrdering::NotAtomic {
        return context.reject("atomic loads and stores are not supported; use `pto.atomic_exch` or another atomic op");
    }
    context.mark_read(&[fields::VOLATILE, fields::NONTEMPORAL, fields::INVARIANT]);
    let space = get_address_space(context, context.get_value(fields::ADDRESS)?)?;
    let pointer = Pointer { address: context.get_scalar(fields::ADDRESS)?, space, element_bytes: 1 };
    emit_access(context, move |machine| Ok(machine.get_address(pointer)))
}

fn compile_element_pointer(context: &mut OpContext) -> Result {
    context.mark_read(&[fields::INBOUNDS]);
    let base = context.get_scalar(fields::BASE)?;
    let result = context.get_scalar(fields::RESULT)?;
    let mut dynamic_indices = context.get_scalar_group(fields::DYNAMIC_INDICES)?.into_iter();
    let pointee = get_element_layout(context)?;
    let mut layout = &pointee;
    let mut constant_offset = 0i64;
    let mut terms = Vec::new();
    for (depth, index) in context.get_integer_list(fields::RAW_CONSTANT_INDICES).into_iter().enumerate() {
        let element = if depth == 0 { Some(layout) } else { layout.as_array().map(|(element, _)| element) };
        let (offset, member) = match element {
            Some(element) if index == DYNAMIC_INDEX => {
                terms.push((context.require_some(dynamic_indices.next(), "without its index")?, element.byte_count));
                (0, element)
            }
            Some(element) => (index.wrapping_mul(element.byte_count), element),
            None => {
                context.require_some(layout.find_member(&[index]), "unless a constant selects the struct member")?
            }
        };
        constant_offset = constant_offset.wrapping_add(offset);
        layout = member;
    }
    context.emit(move |machine| {
        let offsets = terms.iter().map(|&(index, stride)| machine.get_int(index).wrapping_mul(stride));
        let address = offsets.fold(machine.get_int(base).wrapping_add(constant_offset), i64::wrapping_add);
        machine.set_int(result, address);
        Ok(())
    })
}

fn compile_integer_cast(context: &mut OpContext) -> Result {
    let source = context.get_scalar(fields::SOURCE)?;
    let result = context.get_scalar(fields::RESULT)?;
    context.emit(move |machine| {
        machine.set_bits(result, machine.get_bits(source));
        Ok(())
    })
}

/// An index out of range gives poison, and not an error: extraction gives 0, and insertion changes no lane.
fn compile_lane_access(context: &mut OpContext) -> Result {
    let source = context.get_value(fields::SOURCE)?;
    let source = context.get_value_lanes(source)?;
    let position = context.get_scalar(fields::POSITION)?;
    let inserted_value = context.get_optional(fields::VALUE, OpContext::get_scalar)?;
    let result = context.get_result(0);
    let result = context.get_value_lanes(result)?;
    context.emit(move |machine| {
        let index = Some(machine.get_bits(position) as usize).filter(|&index| index < source.lane_count);
        if let Some(value) = inserted_value {
            machine.core.frame.copy_value(source.slot, result.slot);
            if let Some(index) = index {
                result.set_bits(machine, index, machine.get_bits(value));
            }
        } else {
            result.set_bits(machine, 0, index.map_or(0, |index| source.get_bits(machine, index)));
        }
        machine.count_steps((result.slot.get_byte_count() / BYTES_PER_STEP) as u64)
    })
}

fn compile_member_access(context: &mut OpContext) -> Result {
    let layout = context.get_memory_layout(context.module.type_id(context.get_value(fields::CONTAINER)?))?;
    let container = context.get_bytes_slot(fields::CONTAINER)?;
    let member = context.get_bytes_slot(fields::MEMBER)?;
    let result = context.get_optional(fields::RESULT, OpContext::get_bytes_slot)?;
    let found = layout.find_member(&context.get_integer_list(fields::POSITION));
    let found = found.filter(|(_, layout)| member.get_byte_count() as i64 <= layout.byte_count);
    let offset = context.require_some(found, "with this position")?.0 as usize;
    context.emit(move |machine| {
        let frame = &mut machine.core.frame;
        if let Some(result) = result {
            frame.copy_value(container, result);
            frame.copy_bytes((member, 0), (result, offset), member.get_byte_count());
        } else {
            frame.copy_bytes((container, offset), (member, 0), member.get_byte_count());
        }
        machine.count_steps((container.get_byte_count() / BYTES_PER_STEP) as u64)
    })
}
