//! Views of global memory, whose sizes and layout may be specified only by their defining ops.

use pto_schema::cases::Layout;
use pto_schema::{CaseEnum, Target, enums, fields, ops, types};

use super::sizes::is_size_compatible;
use crate::ir::{Attr, DYNAMIC, Module, Op, Type, ValueId};
use crate::limits::TRACED_DEFINITIONS;
use crate::target::{self, FRACTAL_ROWS};
use crate::verify::context::{VerifyContext, VerifyResult};

/// A partition must be within the bounds of its source, and must not split a fractal or a pair of scale groups.
pub fn verify_partition_view(context: &VerifyContext) -> VerifyResult {
    let VerifyContext { op, module, .. } = *context;
    let &[source, ..] = op.operands() else { return Ok(()) };
    let Some(result_shape) = op.result_type().and_then(Type::shape) else { return Ok(()) };
    // The schema rules guarantee one offset and one size per axis.
    let (offsets, sizes) = op.operands()[1..].split_at(op.operands().len() / 2);
    let get_offset_and_size = |axis: usize| (module.index_constant(offsets[axis]), module.index_constant(sizes[axis]));
    let source_shape = StaticShape::from_view(module, source);
    for axis in 0..sizes.len() {
        let (offset, size) = get_offset_and_size(axis);
        let offset = offset.unwrap_or(0);
        if offset < 0 {
            return context.fail_expected(format_args!("offset {axis} not to be negative, found {offset}"));
        }
        let Some(size) = size else { continue };
        if size <= 0 {
            return context.fail_expected(format_args!("size {axis} to be positive, found {size}"));
        }
        if result_shape.len() == sizes.len() && !is_size_compatible(result_shape[axis], size) {
            return context.fail_expected(format_args!("axis {axis} of the result's type to be {size} or `?`"));
        }
        if let Some(limit) =
            source_shape.get_size(axis).filter(|&limit| offset.checked_add(size).is_none_or(|end| end > limit))
        {
            return context.fail_expected(format_args!(
                "a window inside axis {axis} of size {limit}, found {size} from {offset}"
            ));
        }
    }

    let explicit_layout = find_explicit_layout(module, source);
    if let (Some(source_layout), Some(result_layout)) =
        (explicit_layout, op.result_type().and_then(|ty| get_type_layout(module, ty)))
    {
        context.require_condition(
            result_layout == source_layout,
            format_args!("the source's layout, `{}`, found `{}`", source_layout.name(), result_layout.name()),
        )?;
    }
    match explicit_layout.or_else(|| if sizes.len() == 5 { infer_layout(module, source) } else { None }) {
        Some(Layout::Nz) => {
            let is_full_axis = |axis| {
                source_shape.get_size(axis).is_some_and(|size| get_offset_and_size(axis) == (Some(0), Some(size)))
            };
            context.require_condition(
                sizes.len() == 5 && is_full_axis(3) && is_full_axis(4),
                "a window of an nz view to have five axes, and to keep the last two whole, by constants",
            )
        }
        Some(packed_layout @ (Layout::MxAZz | Layout::MxBNn)) => {
            context.require_condition(
                sizes.len() == 2 && result_shape.len() == 2,
                "a window of packed scales to be a matrix",
            )?;
            let (lane_axis, group_axis) = if packed_layout == Layout::MxAZz { (0, 1) } else { (1, 0) };
            let group_count =
                get_offset_and_size(group_axis).1.or(Some(result_shape[group_axis]).filter(|&size| size != DYNAMIC));
            let multiples = [
                (get_offset_and_size(lane_axis).0, FRACTAL_ROWS),
                (get_offset_and_size(group_axis).0, 2),
                (group_count, 2),
            ];
            context.require_condition(
                multiples.into_iter().all(|(value, alignment)| value.is_none_or(|value| value % alignment == 0)),
                "a window of packed scales to start at a multiple of 16 lanes, and to contain whole pairs of groups",
            )
        }
        _ => Ok(()),
    }
}

/// A new view must have the sizes and strides that its layout requires.
pub fn verify_view_layout(context: &VerifyContext) -> VerifyResult {
    let VerifyContext { op, module, .. } = *context;
    let Some(view) = op.results().next() else { return Ok(()) };
    let attr_layout = get_attr_layout(op);
    let type_layout = get_type_layout(module, module.type_of(view));
    if let Some((attr_layout, type_layout)) = attr_layout.zip(type_layout) {
        context.require_condition(
            attr_layout == type_layout,
            format_args!("the layout in the type, `{}`, found `{}`", type_layout.name(), attr_layout.name()),
        )?;
    }
    match attr_layout.or(type_layout) {
        Some(Layout::Nz) => verify_dense_fractals(context, view),
        Some(Layout::Nd | Layout::Dn) | None => Ok(()),
        Some(mx_layout) => verify_dense_scales(context, view, mx_layout),
    }
}

fn verify_dense_fractals(context: &VerifyContext, view: ValueId) -> VerifyResult {
    let module = context.module;
    let strides = context.op.operand_group(fields::STRIDES);
    let Some(lanes) = get_elements_per_block(module, view).filter(|_| strides.len() == 5) else {
        return context.fail_expected("an nz view to have five axes, and elements that divide 32 bytes");
    };
    let shape = StaticShape::from_view(module, view);
    let get_size = |axis| shape.get_size(axis);
    let get_stride = |axis: usize| module.index_constant(strides[axis]);
    let constraints = [
        (get_size(3), FRACTAL_ROWS),
        (get_size(4), lanes),
        (get_stride(2), FRACTAL_ROWS * lanes),
        (get_stride(3), lanes),
        (get_stride(4), 1),
    ];
    context.require_condition(
        constraints.into_iter().all(|(value, expected)| value.is_none_or(|value| value == expected)),
        format_args!("an nz view to end in dense fractals of {FRACTAL_ROWS}x{lanes}"),
    )?;
    let steps_over_inner_axes = |axis: usize| {
        let inner_extent =
            get_size(axis + 1).zip(get_stride(axis + 1)).map_or(0, |(size, stride)| size.saturating_mul(stride));
        inner_extent >= 0 && get_stride(axis).is_none_or(|stride| stride % lanes == 0 && stride >= inner_extent)
    };
    context.require_condition(
        get_size(0).is_none_or(|size| size > 0) && steps_over_inner_axes(0) && steps_over_inner_axes(1),
        "the outer axes of an nz view to step over the inner ones, by whole blocks",
    )
}

fn verify_dense_scales(context: &VerifyContext, view: ValueId, layout: Layout) -> VerifyResult {
    let VerifyContext { op, module, .. } = *context;
    let has_scale_elements =
        module.type_of(view).element().is_some_and(|element| module[element] == Type::Named(types::F8E8M0));
    context.require_condition(
        context.target == Some(Target::A5) && has_scale_elements,
        "a view with an MX layout to contain !pto.f8E8M0, on A5",
    )?;
    let (&[rows, cols], &[row_stride, col_stride]) =
        (op.operand_group(fields::SIZES), op.operand_group(fields::STRIDES))
    else {
        return context.fail_expected("a view with an MX layout to be a matrix");
    };
    let group_axis = usize::from(matches!(layout, Layout::MxAZz | Layout::MxANd | Layout::MxADn));
    let group_count = StaticShape::from_view(module, view).get_size(group_axis);
    context.require_condition(
        group_count.is_none_or(|group_count| group_count % 2 == 0),
        "an even number of scale groups",
    )?;
    let (unit_stride, line_stride, line_size) = if matches!(layout, Layout::MxADn | Layout::MxBDn) {
        (row_stride, col_stride, rows)
    } else {
        (col_stride, row_stride, cols)
    };
    let get_constant = |value| module.index_constant(value);
    let is_contiguous =
        line_stride == line_size || get_constant(line_size).is_some_and(|size| get_constant(line_stride) == Some(size));
    context.require_condition(
        get_constant(unit_stride) == Some(1) && is_contiguous,
        "MX scales without gaps: a stride of 1 along the inner axis, and its size as the other stride",
    )
}

/// The global memory of a gather, a scatter or a print must be row-major.
pub fn verify_row_major_memory(context: &VerifyContext) -> VerifyResult {
    let Some(view) = context.op.operand(fields::MEM).or(context.op.operand(fields::TMP)) else { return Ok(()) };
    match find_explicit_layout(context.module, view).or_else(|| infer_layout(context.module, view)) {
        Some(Layout::Nd) | None => Ok(()),
        Some(layout) => context.fail_expected(format_args!("a view with the layout `nd`, found `{}`", layout.name())),
    }
}

/// The sizes in a view's type, with each `?` resolved to its size operand if that is a constant.
struct StaticShape<'m> {
    module: &'m Module,
    type_sizes: &'m [i64],
    size_operands: &'m [ValueId],
}

impl<'m> StaticShape<'m> {
    fn from_view(module: &'m Module, view: ValueId) -> Self {
        let defining_op = module
            .defining_op(view)
            .filter(|op| matches!(op.kind(), ops::PTO_MAKE_TENSOR_VIEW | ops::PTO_PARTITION_VIEW));
        let size_operands = defining_op.map(|defining_op| defining_op.operand_group(fields::SIZES)).unwrap_or_default();
        Self { module, type_sizes: module.type_of(view).shape().unwrap_or_default(), size_operands }
    }

    fn get_size(&self, axis: usize) -> Option<i64> {
        match *self.type_sizes.get(axis)? {
            DYNAMIC => self.module.index_constant(*self.size_operands.get(axis)?),
            size => Some(size),
        }
    }
}

/// `view`, followed by the chain of views that it partitions.
fn iter_source_views(module: &Module, view: ValueId) -> impl Iterator<Item = ValueId> {
    let get_source = |&view: &ValueId| {
        module.defining_op(view).filter(|op| op.kind() == ops::PTO_PARTITION_VIEW)?.operands().first().copied()
    };
    std::iter::successors(Some(view), get_source).take(TRACED_DEFINITIONS)
}

/// The number of elements in one 32-byte block.
fn get_elements_per_block(module: &Module, view: ValueId) -> Option<i64> {
    target::get_block_elements(target::get_whole_bytes(&module[module.type_of(view).element()?])?)
}

fn find_make_tensor_view(module: &Module, view: ValueId) -> Option<Op<'_>> {
    module.defining_op(view).filter(|op| op.kind() == ops::PTO_MAKE_TENSOR_VIEW)
}

fn decode_layout(layout: &Attr) -> Option<Layout> {
    let &Attr::Enum { kind: enums::LAYOUT, value } = layout else { return None };
    Layout::from_value(value)
}

fn get_attr_layout(defining_op: Op) -> Option<Layout> {
    decode_layout(defining_op.attr(fields::LAYOUT)?)
}

fn get_type_layout(module: &Module, view: &Type) -> Option<Layout> {
    decode_layout(&module[view.layout()?])
}

fn find_explicit_layout(module: &Module, view: ValueId) -> Option<Layout> {
    iter_source_views(module, view).find_map(|view| {
        get_type_layout(module, module.type_of(view)).or_else(|| get_attr_layout(find_make_tensor_view(module, view)?))
    })
}

/// The layout that a static shape and constant strides determine unambiguously, if it is not row-major.
fn infer_layout(module: &Module, view: ValueId) -> Option<Layout> {
    let root_view = iter_source_views(module, view).last()?;
    let shape = module.type_of(root_view).shape().filter(|shape| shape.len() <= 5 && !shape.contains(&DYNAMIC))?;
    let strides = find_make_tensor_view(module, root_view)?.operand_group(fields::STRIDES).iter();
    let strides: Vec<_> =
        strides.map(|&stride| module.index_constant(stride).filter(|&stride| stride >= 0)).collect::<Option<_>>()?;
    target::infer_unambiguous_layout(shape, &strides, get_elements_per_block(module, root_view)?)
}
