//! The load that unrolls a convolution's windows into the rows of a left matrix.

use ptobc::ir::{OpId, TypeId, ValueId};
use ptobc::schema::cases::ArithCmpi;
use ptobc::schema::{fields, ops};
use ptobc::target::control_words::im2col;
use ptobc::target::{BLOCK_BYTES, FRACTAL_ROWS};

use super::create_endpoint_pointers;
use super::pack::{create_align_up, create_binary_imm, create_ceil_div, pack_control_word};
use crate::a5::legalize::transfer::get_required_operands;
use crate::analysis::access::get_element_bytes;
use crate::rewrite::Builder;

pub fn expand_im2col_load(builder: &mut Builder, id: OpId) -> Option<()> {
    let endpoints = create_endpoint_pointers(builder, id)?;
    let zero = builder.create_i64(0);
    let op = builder.module.op(id);
    let vertical_axis = get_required_operands(
        op,
        [fields::FMAP_H, fields::PAD_TOP, fields::PAD_BOTTOM, fields::FILTER_H, fields::DILATION_H, fields::STRIDE_H],
    )?;
    let horizontal_axis = get_required_operands(
        op,
        [fields::FMAP_W, fields::PAD_LEFT, fields::PAD_RIGHT, fields::FILTER_W, fields::DILATION_W, fields::STRIDE_W],
    )?;
    let [m_start, k_start, repeat_count, mode] =
        get_required_operands(op, [fields::M_START, fields::K_START, fields::REPEAT_TIME, fields::REPEAT_MODE])?;
    let filter @ [_, _, width, height, _, _, channels] = get_required_operands(
        op,
        [
            fields::STRIDE_W,
            fields::STRIDE_H,
            fields::FILTER_W,
            fields::FILTER_H,
            fields::DILATION_W,
            fields::DILATION_H,
            fields::CHANNEL_SIZE,
        ],
    )?;
    let has_strides = op.operand(fields::DST_STRIDE).is_some();
    let attrs = [(fields::TRANSPOSE, op.attr_id(fields::TRANSPOSE)?)];
    let block_elements = BLOCK_BYTES / get_element_bytes(builder.module, endpoints[0])?;

    let output_sizes = [vertical_axis, horizontal_axis].map(|axis| compute_output_size(builder, axis));
    let window_count = builder.create_same_type(ops::ARITH_MULI, &output_sizes);
    let repeat_count = clamp_to_min_one(builder, repeat_count);
    let rows = builder.create_same_type(ops::ARITH_CEILDIVUI, &[window_count, repeat_count]);
    let elements = [width, height]
        .into_iter()
        .fold(channels, |size, factor| builder.create_same_type(ops::ARITH_MULI, &[size, factor]));
    let columns = create_align_up(builder, elements, block_elements);

    let mut strides = Vec::new();
    if !has_strides {
        let repeats_along_m = builder.create_cmpi(ArithCmpi::Eq, [mode, zero]);
        let row_fractals = create_ceil_div(builder, rows, FRACTAL_ROWS);
        let column_blocks = create_binary_imm(builder, ops::ARITH_DIVUI, columns, block_elements);
        let source_stride =
            builder.create_value(ops::ARITH_SELECT, &[repeats_along_m, row_fractals, column_blocks], TypeId::I64);
        strides.push((fields::REPEAT_SOURCE_STRIDE.into(), source_stride));
        strides.push((fields::DST_STRIDE.into(), create_ceil_div(builder, window_count, FRACTAL_ROWS)));
    }
    let feature_map = pack_control_word(builder, id, im2col::FEATURE_MAP, &[]);
    let repeats = pack_control_word(builder, id, im2col::REPEATS, &strides);
    builder.create_void(ops::PTO_SET_L3D_FMATRIX, &[feature_map]);
    builder.create_void(ops::PTO_SET_PADDING, &[zero]);
    builder.create_void(ops::PTO_SET_L3D_RPT, &[repeats]);
    let operands = [&endpoints[..], &[m_start, k_start, rows, columns], &filter].concat();
    builder.create_op(ops::PTO_LOAD_L1_TO_L0A_3D, &operands, &[], &attrs);
    Some(())
}

/// The number of filter positions along one axis of the padded feature map; 1 if the filter is larger than the map.
fn compute_output_size(
    builder: &mut Builder,
    [size, leading_pad, trailing_pad, filter, dilation, stride]: [ValueId; 6],
) -> ValueId {
    let padded = [leading_pad, trailing_pad]
        .into_iter()
        .fold(size, |sum, pad| builder.create_same_type(ops::ARITH_ADDI, &[sum, pad]));
    let gap_count = create_binary_imm(builder, ops::ARITH_SUBI, filter, 1);
    let dilation = clamp_to_min_one(builder, dilation);
    let span = builder.create_same_type(ops::ARITH_MULI, &[gap_count, dilation]);
    let span = create_binary_imm(builder, ops::ARITH_ADDI, span, 1);
    let max_offset = builder.create_same_type(ops::ARITH_SUBI, &[padded, span]);
    let max_offset = create_binary_imm(builder, ops::ARITH_MAXSI, max_offset, 0);
    let stride = clamp_to_min_one(builder, stride);
    let step_count = builder.create_same_type(ops::ARITH_DIVUI, &[max_offset, stride]);
    create_binary_imm(builder, ops::ARITH_ADDI, step_count, 1)
}

/// The hardware treats 0 as 1, and a division by 0 is undefined in LLVM.
fn clamp_to_min_one(builder: &mut Builder, value: ValueId) -> ValueId {
    create_binary_imm(builder, ops::ARITH_MAXUI, value, 1)
}
