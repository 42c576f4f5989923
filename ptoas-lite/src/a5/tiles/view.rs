//! Views of global memory.

use ptobc::ir::{DYNAMIC, TypeId, ValueId};
use ptobc::schema::cases::{ArithCmpi, Layout};
use ptobc::schema::ops::*;
use ptobc::schema::{FieldName, Space, TypeKind, fields};
use ptobc::target::{MAX_VIEW_RANK, ViewLayout, infer_transfer_layout};

use super::{ExpansionContext, ExpansionEntry, Handle, Result};
use crate::rewrite::Builder;

pub const EXPANSIONS: &[ExpansionEntry] = &[
    (&[PTO_MAKE_TENSOR_VIEW], expand_make_view),
    (&[PTO_PARTITION_VIEW], expand_partition_view),
    (&[PTO_GET_TENSOR_VIEW_DIM, PTO_GET_TENSOR_VIEW_STRIDE], expand_axis_query),
    (&[PTO_TENSOR_VIEW_ADDR], expand_view_address),
];

/// The requirement of a transfer on the innermost stride of its view.
pub const CONTIGUOUS_LINES: &str = "when the view is contiguous along the rows or columns that are moved";
/// The requirement of a store to an NZ view, which would otherwise write past the valid columns.
pub const WHOLE_FRACTAL_COLUMNS: &str = "for whole fractal columns of an NZ view";

/// The descriptor of a view. `sizes` and `strides` are padded to [`MAX_VIEW_RANK`] with leading axes of size 1.
#[derive(Clone, Copy)]
pub struct View {
    /// Points to the first element.
    pub pointer: ValueId,
    pub element: TypeId,
    pub rank: usize,
    pub sizes: [ValueId; MAX_VIEW_RANK],
    /// In elements.
    pub strides: [ValueId; MAX_VIEW_RANK],
    /// The declared layout, if any.
    pub layout: Option<ViewLayout>,
    pub is_transposed: bool,
}

impl View {
    /// The same elements with the last two axes exchanged.
    pub fn to_transposed(mut self) -> Self {
        self.sizes.swap(3, 4);
        self.strides.swap(3, 4);
        self.is_transposed ^= true;
        self.layout = self.layout.map(ViewLayout::to_transposed);
        self
    }

    pub fn is_matrix(&self, builder: &Builder) -> bool {
        self.sizes[..3].iter().all(|&size| builder.get_constant(size) == Some(1))
    }

    /// Whether the last axis is contiguous, or may be so at run time in a view that is not declared column-major.
    pub fn may_have_contiguous_rows(&self, builder: &Builder) -> bool {
        builder.get_constant(self.sizes[4]) == Some(1)
            || builder.get_constant(self.strides[4]).map_or(self.layout != Some(ViewLayout::Dn), |stride| stride == 1)
    }

    /// The axis of a matrix along which a cube transfer reads or writes contiguous elements: 1 for a row-major view,
    /// and 0 for a column-major one. A stride that is not a constant still needs a run-time check.
    pub fn find_contiguous_axis(&self, builder: &Builder) -> Option<usize> {
        match self.infer_layout(builder) {
            _ if !self.is_matrix(builder) => None,
            ViewLayout::Nd if self.may_have_contiguous_rows(builder) => Some(1),
            ViewLayout::Dn if self.to_transposed().may_have_contiguous_rows(builder) => Some(0),
            _ => None,
        }
    }

    /// The rows and columns of an NZ view that are within `valid`. All sizes must be positive. Requires each fractal
    /// column to be contiguous.
    pub fn intersect_nz_shape(&self, context: &mut ExpansionContext, valid: [ValueId; 2]) -> Result<[ValueId; 2]> {
        let mut expected_stride = context.create_index(1);
        for axis in [4, 3, 2] {
            let requirement = "when each fractal column of the NZ view is contiguous";
            context.require_stride(self.sizes[axis], self.strides[axis], expected_stride, requirement)?;
            expected_stride = context.create_mul(expected_stride, self.sizes[axis]);
        }
        let row_count = context.compute_clamped_product(&self.sizes[2..4], valid[0]);
        let column_count = context.compute_clamped_product(&[self.sizes[0], self.sizes[1], self.sizes[4]], valid[1]);
        Ok([row_count, column_count])
    }

    /// The layout in which a transfer accesses the view.
    pub fn infer_layout(&self, builder: &Builder) -> ViewLayout {
        let sizes = self.sizes.map(|size| builder.get_constant(size));
        let strides = self.strides.map(|stride| builder.get_constant(stride));
        infer_transfer_layout(self.layout, self.rank, sizes, strides)
    }
}

/// The values of the operand group `name`, with `padding` for the leading axes.
fn pad_to_max_rank(context: &ExpansionContext, name: FieldName, padding: ValueId) -> Result<[ValueId; MAX_VIEW_RANK]> {
    let values = context.get_operand_group(name);
    context.require_supported((1..=MAX_VIEW_RANK).contains(&values.len()), "for a view of one to five axes")?;
    let mut padded = [padding; MAX_VIEW_RANK];
    padded[MAX_VIEW_RANK - values.len()..].copy_from_slice(values);
    Ok(padded)
}

/// A static size in the result type takes precedence over the corresponding operand.
fn get_view_sizes(context: &mut ExpansionContext) -> Result<[ValueId; MAX_VIEW_RANK]> {
    let one = context.create_index(1);
    let mut sizes = pad_to_max_rank(context, fields::SIZES, one)?;
    let declared_shape = context.module[context.get_result_type()].shape().unwrap_or_default().to_vec();
    if declared_shape.len() == context.get_operand_group(fields::SIZES).len() {
        for (size, declared_size) in sizes.iter_mut().rev().zip(declared_shape.into_iter().rev()) {
            if declared_size != DYNAMIC {
                *size = context.create_index(declared_size);
            }
        }
    }
    Ok(sizes)
}

fn expand_make_view(context: &mut ExpansionContext) -> Result {
    let pointer = context.get_operand(fields::PTR)?;
    let zero = context.create_index(0);
    let rank = context.get_operand_group(fields::SIZES).len();
    let sizes = get_view_sizes(context)?;
    let strides = pad_to_max_rank(context, fields::STRIDES, zero)?;
    let space = context.module.space_of(context.module.type_of(pointer));
    context.require_supported(matches!(space, Some(Space::Gm | Space::Zero)), "on a pointer to global memory")?;
    let layout = context.get_case::<Layout>(fields::LAYOUT).map(ViewLayout::from);
    let element = context.module[context.get_result_type()].element().unwrap_or(TypeId::I8);
    let pointer = context.create_pointer_cast(pointer, element);
    let view = View { pointer, element, rank, sizes, strides, layout, is_transposed: false };
    context.push_handle_result(Handle::View(view));
    Ok(())
}

fn expand_partition_view(context: &mut ExpansionContext) -> Result {
    let parent = context.get_view(fields::SOURCE)?;
    let zero = context.create_index(0);
    let rank = context.get_operand_group(fields::SIZES).len();
    context.require_supported(rank == parent.rank, "when it keeps the rank of its view")?;
    let offsets = pad_to_max_rank(context, fields::OFFSETS, zero)?;
    let sizes = get_view_sizes(context)?;
    let mut element_offset = zero;
    for (offset, stride) in offsets.into_iter().zip(parent.strides) {
        let axis_offset = context.create_mul(offset, stride);
        element_offset = context.create_add(element_offset, axis_offset);
    }
    let pointer = context.create_addptr(parent.pointer, element_offset);
    context.push_handle_result(Handle::View(View { pointer, sizes, ..parent }));
    Ok(())
}

/// Expands to a chain of selects, which folds if `dim_index` is a constant.
fn expand_axis_query(context: &mut ExpansionContext) -> Result {
    let view = context.get_view(fields::TENSOR_VIEW)?;
    let axis = context.get_operand(fields::DIM_INDEX)?;
    let is_in_range = context.get_constant(axis).is_none_or(|axis| (0..view.rank as i64).contains(&axis));
    context.require_supported(is_in_range, "for an axis of the view")?;
    let values = if context.get_op().kind() == PTO_GET_TENSOR_VIEW_DIM { view.sizes } else { view.strides };
    let mut selected = values[MAX_VIEW_RANK - 1];
    for (index, &value) in (0..).zip(&values[MAX_VIEW_RANK - view.rank..MAX_VIEW_RANK - 1]) {
        let index = context.create_index(index);
        let is_queried = context.create_cmpi(ArithCmpi::Eq, [axis, index]);
        selected = context.create_value(ARITH_SELECT, &[is_queried, value, selected], TypeId::INDEX);
    }
    context.push_result(selected);
    Ok(())
}

fn expand_view_address(context: &mut ExpansionContext) -> Result {
    let view = context.get_view(fields::SRC)?;
    let ty = context.get_result_type();
    context.require_supported(context.module[ty].kind() == TypeKind::Ptr, "with a `!pto.ptr` result")?;
    let pointer = context.create_value(PTO_CASTPTR, &[view.pointer], ty);
    context.push_result(pointer);
    Ok(())
}
