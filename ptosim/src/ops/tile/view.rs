//! The descriptor of a view or memref, and the ops that create or query a view.

use bytemuck::{Pod, Zeroable};
use ptobc::ir::{Attr, DYNAMIC, ValueId};
use ptobc::schema::cases::Layout;
use ptobc::schema::ops::*;
use ptobc::schema::{CaseEnum, FieldName, Space, enums, fields};
use ptobc::target::{MAX_VIEW_RANK, ViewLayout, infer_transfer_layout};

use super::descriptor::UNASSIGNED_ADDRESS;
use crate::element::ElementType;
use crate::machine::Machine;
use crate::program::{OpContext, OpEntry, ProgramBuilder, Result, Scalar, Slot};

pub const OPS: &[OpEntry] = &[
    (&[PTO_MAKE_TENSOR_VIEW], compile_make_view),
    (&[PTO_DECLARE_GLOBAL], compile_declare_view),
    (&[PTO_PARTITION_VIEW], compile_partition_view),
    (&[PTO_GET_TENSOR_VIEW_DIM, PTO_GET_TENSOR_VIEW_STRIDE], compile_axis_query),
];

/// A view or memref in a frame. A lower rank is padded with leading axes of size 1 and stride 0.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct ViewDescriptor {
    /// The address of the first element.
    pub address: i64,
    pub sizes: [i64; MAX_VIEW_RANK],
    /// In elements.
    pub strides: [i64; MAX_VIEW_RANK],
    /// The value of the declared `layout` case plus one, or 0 if there is none.
    pub layout_code: i64,
    /// The last two sizes of the view that this one is a partition of.
    pub root_shape: [i64; 2],
    /// For a memref: the bytes from its base to `address`.
    pub offset_bytes: i64,
}

/// What is known of a view when its op is compiled.
#[derive(Clone, Copy)]
pub struct ViewOperand {
    pub slot: Slot<ViewDescriptor>,
    pub element: ElementType,
    pub rank: usize,
}

/// `values`, after as many copies of `padding` as give [`MAX_VIEW_RANK`] axes.
fn pad_to_max_rank<T: Copy>(values: &[T], padding: T) -> [T; MAX_VIEW_RANK] {
    let mut padded = [padding; MAX_VIEW_RANK];
    padded[MAX_VIEW_RANK - values.len()..].copy_from_slice(values);
    padded
}

impl ViewDescriptor {
    /// A view without a declared layout. It must have at most [`MAX_VIEW_RANK`] axes.
    pub fn new(address: i64, sizes: &[i64], strides: &[i64]) -> Self {
        let sizes = pad_to_max_rank(sizes, 1);
        Self {
            address,
            sizes,
            root_shape: [sizes[3], sizes[4]],
            strides: pad_to_max_rank(strides, 0),
            layout_code: 0,
            offset_bytes: 0,
        }
    }

    /// A row-major view without gaps.
    pub fn new_dense(address: i64, sizes: &[i64]) -> Self {
        let get_stride = |axis: usize| sizes[axis + 1..].iter().fold(1i64, |stride, &size| stride.wrapping_mul(size));
        Self::new(address, sizes, &Vec::from_iter((0..sizes.len()).map(get_stride)))
    }

    pub fn get_declared_layout(&self) -> Option<Layout> {
        Layout::from_value((self.layout_code as u32).checked_sub(1)?)
    }

    /// The layout in which a transfer accesses the view, which has `rank` axes.
    pub fn infer_layout(&self, rank: usize) -> ViewLayout {
        let declared = self.get_declared_layout().map(ViewLayout::from);
        infer_transfer_layout(declared, rank, self.sizes.map(Some), self.strides.map(Some))
    }
}

impl ProgramBuilder<'_> {
    pub fn get_value_view(&mut self, value: ValueId) -> Result<ViewOperand> {
        let ty = self.module.type_of(value);
        let shape = ty.shape().filter(|shape| ptobc::target::is_view(ty) && shape.len() <= MAX_VIEW_RANK);
        let rank = self.require_some(shape, "without a view of at most five axes")?.len();
        Ok(ViewOperand { slot: self.get_value_slot(value)?.cast(), element: self.get_value_element_type(value)?, rank })
    }
}

impl OpContext<'_, '_> {
    pub fn get_view(&mut self, name: FieldName) -> Result<ViewOperand> {
        let value = self.get_value(name)?;
        self.get_value_view(value)
    }
}

/// An operand for each axis of a view.
#[derive(Clone, Copy)]
struct AxisOperands([Scalar; MAX_VIEW_RANK]);

impl AxisOperands {
    fn resolve(context: &mut OpContext, name: FieldName, padding: i64) -> Result<Self> {
        let values = Some(context.get_scalar_group(name)?).filter(|values| values.len() <= MAX_VIEW_RANK);
        let values = context.require_some(values, "for a view of more than five axes")?;
        Ok(Self(pad_to_max_rank(&values, context.create_constant(padding)?)))
    }

    /// A static size in the result type takes precedence over the corresponding operand.
    fn resolve_sizes(context: &mut OpContext) -> Result<Self> {
        let mut sizes = Self::resolve(context, fields::SIZES, 1)?;
        let shape = context.get_type(fields::RESULT)?.shape().unwrap_or_default();
        if shape.len() == context.get_operand_group(fields::SIZES).len() {
            for (size, &declared_size) in sizes.0.iter_mut().rev().zip(shape.iter().rev()) {
                if declared_size != DYNAMIC {
                    *size = context.create_constant(declared_size)?;
                }
            }
        }
        Ok(sizes)
    }

    fn get_values(&self, machine: &Machine) -> [i64; MAX_VIEW_RANK] {
        self.0.map(|value| machine.get_int(value))
    }
}

/// The [`ViewDescriptor::layout_code`] that the op's attribute or its result type declares.
fn get_layout_code(context: &OpContext) -> i64 {
    let type_layout = context.op.result_type().and_then(|ty| ty.layout()).map(|layout| &context.module[layout]);
    match context.find_attr(fields::LAYOUT).or(type_layout) {
        Some(&Attr::Enum { kind: enums::LAYOUT, value }) => i64::from(value) + 1,
        _ => 0,
    }
}

fn compile_make_view(context: &mut OpContext) -> Result {
    let pointer = context.get_pointer(fields::PTR)?;
    if !matches!(pointer.space, Space::Gm | Space::Zero) {
        return context.reject("a view must be of global memory");
    }
    let sizes = AxisOperands::resolve_sizes(context)?;
    let strides = AxisOperands::resolve(context, fields::STRIDES, 0)?;
    let layout_code = get_layout_code(context);
    let result = context.get_slot(fields::RESULT)?;
    context.emit(move |machine| {
        let address = machine.get_int(pointer.address);
        let [sizes, strides] = [sizes, strides].map(|operands| operands.get_values(machine));
        machine.set(result, ViewDescriptor { layout_code, ..ViewDescriptor::new(address, &sizes, &strides) });
        Ok(())
    })
}

fn compile_declare_view(context: &mut OpContext) -> Result {
    let result = context.get_view(fields::ENTRY)?;
    let shape = context.get_type(fields::ENTRY)?.shape().unwrap_or_default();
    let layout_code = get_layout_code(context);
    let descriptor = ViewDescriptor { layout_code, ..ViewDescriptor::new_dense(UNASSIGNED_ADDRESS, shape) };
    context.emit(move |machine| {
        machine.set(result.slot, descriptor);
        Ok(())
    })
}

/// A partition may extend past its parent: only its accesses are checked, against the buffer.
fn compile_partition_view(context: &mut OpContext) -> Result {
    let source = context.get_view(fields::SOURCE)?;
    let offsets = AxisOperands::resolve(context, fields::OFFSETS, 0)?;
    let sizes = AxisOperands::resolve_sizes(context)?;
    let result = context.get_slot(fields::RESULT)?;
    let element_bytes = source.element.get_byte_size() as i64;
    context.emit(move |machine| {
        let mut view = machine.get(source.slot);
        let offsets = offsets.get_values(machine);
        let offset = match view.find_scale_layout().map(|layout| layout.find_offset(offsets)) {
            Some(Some(offset)) => offset,
            Some(None) => {
                return machine.fail(format_args!(
                    "misaligned partition: the offsets {:?} split a pair or a fractal of scales",
                    &offsets[3..]
                ));
            }
            None => offsets
                .into_iter()
                .zip(view.strides)
                .map(|(offset, stride)| offset.wrapping_mul(stride))
                .fold(0, i64::wrapping_add),
        };
        view.address = view.address.wrapping_add(offset.wrapping_mul(element_bytes));
        view.sizes = sizes.get_values(machine);
        machine.set(result, view);
        Ok(())
    })
}

fn compile_axis_query(context: &mut OpContext) -> Result {
    let ViewOperand { slot, rank, .. } = context.get_view(fields::TENSOR_VIEW)?;
    let axis = context.get_scalar(fields::DIM_INDEX)?;
    let result = context.get_scalar(fields::RESULT)?;
    let is_size = context.op.kind() == PTO_GET_TENSOR_VIEW_DIM;
    context.emit(move |machine| {
        let view = machine.get(slot);
        let axis = machine.get_int(axis);
        let values = if is_size { view.sizes } else { view.strides };
        let Some(&value) = values[MAX_VIEW_RANK - rank..].get(axis as usize) else {
            return machine.fail(format_args!("out of bounds: it queries axis {axis} of a view of rank {rank}"));
        };
        machine.set_int(result, value);
        Ok(())
    })
}
