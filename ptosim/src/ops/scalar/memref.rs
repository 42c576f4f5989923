//! The `memref` dialect. A memref is a [`ViewDescriptor`].

use ptobc::ir::DYNAMIC;
use ptobc::schema::ops::*;
use ptobc::schema::{FieldName, Pipe, Space, fields};
use ptobc::target::MAX_VIEW_RANK;

use super::pointer::emit_access;
use super::values::compile_bit_cast;
use crate::machine::{Machine, Step};
use crate::memory::Address;
use crate::ops::tile::ViewDescriptor;
use crate::program::{OpContext, OpEntry, Pointer, Result, Scalar, Slot};

pub const OPS: &[OpEntry] = &[
    (&[MEMREF_ALLOC, MEMREF_ALLOCA], compile_allocation),
    // A buffer stays allocated until its core or thread finishes.
    (&[MEMREF_DEALLOC], |context| context.get_pointer(fields::BUFFER).map(drop)),
    (&[MEMREF_LOAD, MEMREF_STORE], compile_access),
    (&[MEMREF_COPY], compile_copy),
    (&[MEMREF_DIM], compile_dimension_query),
    (&[MEMREF_EXTRACT_ALIGNED_POINTER_AS_INDEX], compile_base_query),
    (&[MEMREF_CAST], compile_bit_cast),
    (&[MEMREF_MEMORY_SPACE_CAST], |context| {
        let source_space = context.get_pointer(fields::SOURCE)?.space;
        let result_space = context.get_pointer(fields::RESULT)?.space;
        if source_space != result_space && !(is_global(source_space) && is_global(result_space)) {
            return context.reject("a memref cannot be cast to another memory");
        }
        compile_bit_cast(context)
    }),
    (&[MEMREF_SUBVIEW], compile_subview),
    (&[MEMREF_REINTERPRET_CAST], compile_reinterpret_cast),
];

/// A ranked memref.
#[derive(Clone, Copy)]
struct Memref<'m> {
    slot: Slot<ViewDescriptor>,
    pointer: Pointer,
    shape: &'m [i64],
}

impl Memref<'_> {
    /// The index of its first axis in the descriptor.
    fn get_first_axis(&self) -> usize {
        MAX_VIEW_RANK - self.shape.len()
    }
}

fn is_global(space: Space) -> bool {
    matches!(space, Space::Gm | Space::Zero)
}

fn get_memref<'m>(context: &mut OpContext<'_, 'm>, name: FieldName) -> Result<Memref<'m>> {
    let shape = context.get_type(name)?.shape().filter(|shape| shape.len() <= MAX_VIEW_RANK);
    let shape = context.require_some(shape, format_args!("unless `{name}` has a rank of at most {MAX_VIEW_RANK}"))?;
    Ok(Memref { slot: context.get_slot(name)?, pointer: context.get_pointer(name)?, shape })
}

/// A scalar for each of `entries`. The operands `name` replace the dynamic ones.
fn resolve_mixed_list(context: &mut OpContext, entries: &[i64], name: FieldName) -> Result<Vec<Scalar>> {
    let mut operands = context.get_scalar_group(name)?.into_iter();
    let resolve_entry = |&entry: &i64| match entry {
        DYNAMIC => context.require_some(operands.next(), format_args!("without enough operands in `{name}`")),
        _ => context.create_constant(entry),
    };
    entries.iter().map(resolve_entry).collect()
}

/// The offsets, sizes and strides of a view op.
fn resolve_view_lists(context: &mut OpContext) -> Result<[Vec<Scalar>; 3]> {
    let mut resolve_list = |attribute, operands| {
        let entries = context.get_integer_list(attribute);
        resolve_mixed_list(context, &entries, operands)
    };
    Ok([
        resolve_list(fields::STATIC_OFFSETS, fields::OFFSETS)?,
        resolve_list(fields::STATIC_SIZES, fields::SIZES)?,
        resolve_list(fields::STATIC_STRIDES, fields::STRIDES)?,
    ])
}

fn get_values(machine: &Machine, scalars: &[Scalar]) -> Vec<i64> {
    scalars.iter().map(|&scalar| machine.get_int(scalar)).collect()
}

fn count_elements(machine: &Machine, sizes: &[i64]) -> Step<u64> {
    sizes.iter().try_fold(1u64, |count, &size| match u64::try_from(size) {
        Ok(size) => Ok(count.saturating_mul(size)),
        Err(_) => machine.fail(format_args!("a size is {size}; it must not be negative")),
    })
}

fn compile_allocation(context: &mut OpContext) -> Result {
    let Memref { slot, pointer, shape } = get_memref(context, fields::RESULT)?;
    if !is_global(pointer.space) || context.get_type(fields::RESULT)?.layout().is_some() {
        return context.reject("the simulator allocates only memrefs without a layout or an on-chip memory space");
    }
    let sizes = resolve_mixed_list(context, shape, fields::DYNAMIC_SIZES)?;
    let alignment = context.find_int(fields::ALIGNMENT);
    let variable = context.create_local_variable(alignment)?;
    let is_local = context.op.kind() == MEMREF_ALLOCA;
    context.emit(move |machine| {
        let sizes = get_values(machine, &sizes);
        let byte_count = count_elements(machine, &sizes)?.saturating_mul(pointer.element_bytes as u64);
        let address = if is_local {
            machine.allocate_local_variable(variable, byte_count)?
        } else {
            machine.allocate_heap_buffer(byte_count, alignment)?
        };
        machine.set(slot, ViewDescriptor::new_dense(address, &sizes));
        Ok(())
    })
}

fn compile_access(context: &mut OpContext) -> Result {
    context.mark_read(&[fields::NONTEMPORAL]);
    let buffer = get_memref(context, fields::BUFFER)?;
    let Memref { slot, pointer, .. } = buffer;
    let first_axis = buffer.get_first_axis();
    let indices = context.get_scalar_group(fields::INDICES)?;
    emit_access(context, move |machine| {
        let descriptor = machine.core.frame.get_ref(slot);
        let mut address = machine.get_address(pointer);
        for (axis, &index) in indices.iter().enumerate() {
            let index = machine.get_bounded_index(index, axis, descriptor.sizes[first_axis + axis])?;
            address =
                address.add_scaled(index, descriptor.strides[first_axis + axis].wrapping_mul(pointer.element_bytes));
        }
        Ok(address)
    })
}

/// The address of the element with the row-major index `index`.
fn get_element_address(machine: &Machine, slot: Slot<ViewDescriptor>, pointer: Pointer, mut index: u64) -> Address {
    let descriptor = machine.core.frame.get_ref(slot);
    let mut address = machine.get_address(pointer);
    for (&size, &stride) in descriptor.sizes.iter().zip(&descriptor.strides).rev() {
        address = address.add_scaled((index % size as u64) as i64, stride.wrapping_mul(pointer.element_bytes));
        index /= size as u64;
    }
    machine.resolve_stack_address(address)
}

fn compile_copy(context: &mut OpContext) -> Result {
    let source = context.get_slot::<ViewDescriptor>(fields::SOURCE)?;
    let target = context.get_slot::<ViewDescriptor>(fields::TARGET)?;
    let source_pointer = context.get_pointer(fields::SOURCE)?;
    let target_pointer = context.get_pointer(fields::TARGET)?;
    context.emit_on_pipe(Some(Pipe::S), move |machine| {
        let sizes = machine.get(source).sizes;
        let target_sizes = machine.get(target).sizes;
        if sizes != target_sizes {
            return machine.fail(format_args!("`source` has the sizes {sizes:?}, but `target` has {target_sizes:?}"));
        }
        let element_count = count_elements(machine, &sizes)?;
        machine.count_steps(element_count)?;
        let mut element = machine.allocate_bytes(source_pointer.element_bytes as usize)?;
        for index in 0..element_count {
            machine.read_bytes(get_element_address(machine, source, source_pointer, index), &mut element)?;
            machine.write_bytes(get_element_address(machine, target, target_pointer, index), &element)?;
        }
        Ok(())
    })
}

fn compile_dimension_query(context: &mut OpContext) -> Result {
    let source = get_memref(context, fields::SOURCE)?;
    let slot = source.slot;
    let first_axis = source.get_first_axis();
    let dimension = context.get_scalar(fields::DIMENSION)?;
    let result = context.get_scalar(fields::RESULT)?;
    context.emit(move |machine| {
        let sizes = &machine.core.frame.get_ref(slot).sizes[first_axis..];
        let axis = machine.get_int(dimension);
        let Some(&size) = sizes.get(axis as usize) else {
            return machine.fail(format_args!("`dimension` is {axis}, but the rank is {}", sizes.len()));
        };
        machine.set_int(result, size);
        Ok(())
    })
}

fn compile_base_query(context: &mut OpContext) -> Result {
    let source = context.get_slot::<ViewDescriptor>(fields::SOURCE)?;
    let result = context.get_scalar(fields::RESULT)?;
    context.emit(move |machine| {
        let descriptor = machine.get(source);
        machine.set_int(result, descriptor.address.wrapping_sub(descriptor.offset_bytes));
        Ok(())
    })
}

/// A view whose first element is `offset_bytes` from the base of `source`.
fn create_view(source: &ViewDescriptor, offset_bytes: i64, sizes: &[i64], strides: &[i64]) -> ViewDescriptor {
    let address = source.address.wrapping_sub(source.offset_bytes).wrapping_add(offset_bytes);
    ViewDescriptor { offset_bytes, ..ViewDescriptor::new(address, sizes, strides) }
}

/// The axes of a subview with `sizes` that remain in `result_shape`. An axis of size 1 has only the index 0, so it does
/// not matter which of several is dropped.
fn find_kept_axes(sizes: &[i64], result_shape: &[i64]) -> Vec<usize> {
    let mut result_sizes = result_shape.iter().peekable();
    (0..sizes.len()).filter(|&axis| result_sizes.next_if_eq(&&sizes[axis]).is_some()).collect()
}

fn compile_subview(context: &mut OpContext) -> Result {
    let source = get_memref(context, fields::SOURCE)?;
    let result = get_memref(context, fields::RESULT)?;
    let [offsets, sizes, steps] = resolve_view_lists(context)?;
    let kept_axes = find_kept_axes(&context.get_integer_list(fields::STATIC_SIZES), result.shape);
    if kept_axes.len() != result.shape.len() {
        return context.reject("its sizes do not match the shape of its result");
    }
    let first_axis = source.get_first_axis();
    let Memref { slot: source, pointer, .. } = source;
    let result = result.slot;
    context.emit(move |machine| {
        let source = machine.get(source);
        let scale_by_stride = |factors: &[Scalar], axis: usize| {
            machine.get_int(factors[axis]).wrapping_mul(source.strides[first_axis + axis])
        };
        let offset = (0..offsets.len()).map(|axis| scale_by_stride(&offsets, axis)).fold(0, i64::wrapping_add);
        let offset_bytes = source.offset_bytes.wrapping_add(offset.wrapping_mul(pointer.element_bytes));
        let sizes = Vec::from_iter(kept_axes.iter().map(|&axis| machine.get_int(sizes[axis])));
        let strides = Vec::from_iter(kept_axes.iter().map(|&axis| scale_by_stride(&steps, axis)));
        machine.set(result, create_view(&source, offset_bytes, &sizes, &strides));
        Ok(())
    })
}

fn compile_reinterpret_cast(context: &mut OpContext) -> Result {
    let source = context.get_slot::<ViewDescriptor>(fields::SOURCE)?;
    let Memref { slot: result, pointer, .. } = get_memref(context, fields::RESULT)?;
    let [offsets, sizes, strides] = resolve_view_lists(context)?;
    context.emit(move |machine| {
        let offset_bytes = machine.get_int(offsets[0]).wrapping_mul(pointer.element_bytes);
        let view = create_view(
            &machine.get(source),
            offset_bytes,
            &get_values(machine, &sizes),
            &get_values(machine, &strides),
        );
        machine.set(result, view);
        Ok(())
    })
}
