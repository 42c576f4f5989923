//! Expands the loads of matmul inputs from L1: matrices, MX scales, biases and fixpipe parameters.

use ptobc::ir::{OpId, Type, TypeId, ValueId};
use ptobc::schema::{FieldName, OpKind, fields, ops, types};
use ptobc::target::control_words::l0::SCALE_ADDRESS_SHIFT;
use ptobc::target::{BLOCK_BYTES, FRACTAL_ROWS};

use super::create_endpoint_pointers;
use super::pack::{create_align_up, create_binary_imm, create_ceil_div, create_i64_bits};
use crate::a5::legalize::transfer::get_required_operands;
use crate::analysis::access::get_element_bytes;
use crate::integer::Sign;
use crate::rewrite::Builder;

/// The number of elements along K that share one scale.
const SCALE_GROUP: i64 = 32;

/// The left or the right operand of a matmul.
pub struct MatmulOperand {
    /// The operand that specifies its dimension other than K.
    dimension_name: FieldName,
    load: OpKind,
    load_float4: OpKind,
    load_scales: OpKind,
}

pub const LEFT: MatmulOperand = MatmulOperand {
    dimension_name: fields::M,
    load: ops::PTO_LOAD_CBUF_TO_CA,
    load_float4: ops::PTO_LOAD_CBUF_TO_CA_S4,
    load_scales: ops::PTO_LOAD_CBUF_TO_CA_MX,
};

pub const RIGHT: MatmulOperand = MatmulOperand {
    dimension_name: fields::N,
    load: ops::PTO_LOAD_CBUF_TO_CB,
    load_float4: ops::PTO_LOAD_CBUF_TO_CB_S4,
    load_scales: ops::PTO_LOAD_CBUF_TO_CB_MX,
};

pub fn expand_matrix_load(builder: &mut Builder, id: OpId, side: &MatmulOperand) -> Option<()> {
    let endpoints = create_endpoint_pointers(builder, id)?;
    let op = builder.module.op(id);
    let element = &builder.module[builder.module.type_of(endpoints[0]).element()?];
    let is_float4 = matches!(element, Type::Named(types::F4E1M2X2 | types::F4E2M1X2));
    let transpose = op.flag(fields::TRANSPOSE);
    let attrs = [(fields::TRANSPOSE, op.attr_id(fields::TRANSPOSE)?)];
    let controls = get_required_operands(
        op,
        [fields::M_START, fields::K_START, fields::M_STEP, fields::K_STEP, fields::SRC_STRIDE, fields::DST_STRIDE],
    )
    .or_else(|| compute_matrix_controls(builder, id, side, is_float4))?;
    if is_float4 {
        let transpose = builder.create_i64(transpose.into());
        builder.create_void(side.load_float4, &[&endpoints[..], &controls, &[transpose]].concat());
    } else {
        builder.create_op(side.load, &[&endpoints[..], &controls].concat(), &[], &attrs);
    }
    Some(())
}

/// Derives the six range and stride operands from a shape. Rows are in fractals, and columns in blocks.
fn compute_matrix_controls(
    builder: &mut Builder,
    id: OpId,
    side: &MatmulOperand,
    is_float4: bool,
) -> Option<[ValueId; 6]> {
    let op = builder.module.op(id);
    let [source, mut size, k, row, column] = get_required_operands(
        op,
        [fields::SOURCE, side.dimension_name, fields::K, fields::START_ROW, fields::START_COL],
    )?;
    // Shapes count individual 4-bit floats, although an element contains two.
    let element_bytes = get_element_bytes(builder.module, source)?;
    let values_per_element = if is_float4 { 2 } else { 1 };
    let (rows, columns) = if op.flag(fields::TRANSPOSE) {
        let alignment = (BLOCK_BYTES * values_per_element / element_bytes).max(FRACTAL_ROWS);
        size = create_align_up(builder, size, alignment);
        (create_align_up(builder, k, alignment), size)
    } else {
        (size, k)
    };
    let row_bytes = create_binary_imm(builder, ops::ARITH_MULI, columns, element_bytes);
    let block_count = create_ceil_div(builder, row_bytes, BLOCK_BYTES * values_per_element);
    let fractal_count = create_ceil_div(builder, rows, FRACTAL_ROWS);
    let column = create_binary_imm(builder, ops::ARITH_DIVUI, column, values_per_element);
    Some([row, column, fractal_count, block_count, fractal_count, create_ceil_div(builder, size, FRACTAL_ROWS)])
}

pub fn expand_scale_load(builder: &mut Builder, id: OpId, side: &MatmulOperand) -> Option<()> {
    let [source, matrix] = create_endpoint_pointers(builder, id)?;
    let address = create_i64_bits(builder, matrix, Sign::Unsigned);
    let address = create_binary_imm(builder, ops::ARITH_SHRUI, address, SCALE_ADDRESS_SHIFT);
    let destination = builder.create_value(ops::PTO_CASTPTR, &[address], builder.module.type_id(matrix));
    let controls = get_required_operands(
        builder.module.op(id),
        [fields::X_START, fields::Y_START, fields::X_STEP, fields::Y_STEP, fields::SRC_STRIDE, fields::DST_STRIDE],
    )
    .or_else(|| compute_scale_controls(builder, id, side))?;
    builder.create_void(side.load_scales, &[&[source, destination][..], &controls].concat());
    Some(())
}

/// A block contains two bytes of scales for each row of a fractal.
fn compute_scale_controls(builder: &mut Builder, id: OpId, side: &MatmulOperand) -> Option<[ValueId; 6]> {
    let [source, size, k, row, column] = get_required_operands(
        builder.module.op(id),
        [fields::SOURCE, side.dimension_name, fields::K, fields::START_ROW, fields::START_COL],
    )?;
    let element_bytes = get_element_bytes(builder.module, source)?;
    let group_count = create_ceil_div(builder, k, SCALE_GROUP);
    let row_bytes = create_binary_imm(builder, ops::ARITH_MULI, group_count, element_bytes);
    let block_count = create_ceil_div(builder, row_bytes, 2);
    // The strides of the right operand assume one-byte scales, regardless of the pointer's element type.
    let stride = if side.load == LEFT.load { block_count } else { create_ceil_div(builder, group_count, 2) };
    Some([row, column, create_ceil_div(builder, size, FRACTAL_ROWS), block_count, stride, stride])
}

const TABLE_BURSTS: [FieldName; 4] =
    [fields::N_BURST, fields::LEN_BURST, fields::NBURST_SRC_GAP, fields::NBURST_DST_GAP];

pub fn expand_bias_load(builder: &mut Builder, id: OpId) -> Option<()> {
    let endpoints = create_endpoint_pointers(builder, id)?;
    let bursts = get_required_operands(builder.module.op(id), TABLE_BURSTS)?;
    let is_f16 = builder.module[builder.module.type_of(endpoints[0]).element()?] == Type::Named(types::F16);
    let converts_to_f32 = builder.create_int(TypeId::I1, is_f16.into());
    builder.create_void(ops::PTO_COPY_CBUF_TO_BT, &[&endpoints[..], &[converts_to_f32], &bursts].concat());
    Some(())
}

pub fn expand_fixpipe_table_load(builder: &mut Builder, id: OpId) -> Option<()> {
    let endpoints = create_endpoint_pointers(builder, id)?;
    let bursts = get_required_operands(builder.module.op(id), TABLE_BURSTS)?;
    builder.create_void(ops::PTO_COPY_CBUF_TO_FBUF, &[&endpoints[..], &bursts].concat());
    Some(())
}
