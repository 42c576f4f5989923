//! The cube core's transfers and matmuls, and their configuration registers.

use ptobc::ir::Op;
use ptobc::schema::Space::{self, Acc, Bias, Gm, Left, Mat, Right, Scaling};
use ptobc::schema::fields;
use ptobc::schema::ops::*;
use ptobc::target::control_words::{fixpipe, im2col, l0, l1, matmul};

use super::entry::Arg::*;
use super::entry::{Arg, IntrinsicEntry, Variants, map_op};
use super::names::Element;
use crate::a5::emit::types::get_pointer_type;
use crate::a5::emit::{Emitter, Result};
use crate::llvm::{Scalar, Type, Value};

const fn make_destination_arg(space: Space) -> Arg {
    Pointer(fields::DESTINATION, space)
}

const fn make_source_arg(space: Space) -> Arg {
    Pointer(fields::SOURCE, space)
}

// ---- Into and out of L1

const BURSTS_TO_L1: &[Arg] =
    &[make_destination_arg(Mat), make_source_arg(Gm), Fields(l1::FROM_GM_BURSTS), Fields(l1::FROM_GM_STRIDES)];
const FRACTALS_TO_L1: &[Arg] =
    &[make_destination_arg(Mat), make_source_arg(Gm), Fields(l1::FRACTAL_ROWS), Fields(l1::FRACTAL_COLUMNS)];

const BIAS_VARIANTS: Variants =
    Variants(&[fields::SOURCE], &[("f16", "f16"), ("bf16", "bf16"), ("f32", "f32"), ("s32", "s32"), ("u32", "s32")]);

// ---- Into L0

const FRACTAL_STRIDES: Arg = Fields(l0::STRIDES);
const FRACTAL_RANGE: Arg = Fields(l0::MATRIX_RANGE);
const SCALE_RANGE: Arg = Fields(l0::SCALE_RANGE);
const TRANSPOSE_FLAG: Arg = Fields(l0::TRANSPOSE);

const TO_L0A: &[Arg] =
    &[make_destination_arg(Left), make_source_arg(Mat), FRACTAL_RANGE, FRACTAL_STRIDES, TRANSPOSE_FLAG];
const TO_L0B: &[Arg] =
    &[make_destination_arg(Right), make_source_arg(Mat), FRACTAL_RANGE, FRACTAL_STRIDES, TRANSPOSE_FLAG];
const FLOAT4_TO_L0A: &[Arg] =
    &[make_destination_arg(Left), make_source_arg(Mat), FRACTAL_RANGE, FRACTAL_STRIDES, Operand(fields::TRANSPOSE)];
const FLOAT4_TO_L0B: &[Arg] =
    &[make_destination_arg(Right), make_source_arg(Mat), FRACTAL_RANGE, FRACTAL_STRIDES, Operand(fields::TRANSPOSE)];
const MX_SCALE_ARGS: &[Arg] =
    &[Bits(fields::DESTINATION, Type::I64), make_source_arg(Mat), SCALE_RANGE, FRACTAL_STRIDES];

const IM2COL_ARGS: &[Arg] =
    &[make_destination_arg(Left), make_source_arg(Mat), Fields(im2col::RANGE), Fields(im2col::FILTER)];

// ---- Matmuls

const MATMUL_ARGS: &[Arg] =
    &[Pointer(fields::DST, Acc), Pointer(fields::LHS, Left), Pointer(fields::RHS, Right), Operand(fields::XT)];
const MATMUL_BIAS_ARGS: &[Arg] = &[
    Computed(emit_accumulator_with_bias),
    Pointer(fields::LHS, Left),
    Pointer(fields::RHS, Right),
    Operand(fields::XT),
];

const MATMUL_VARIANTS: Variants = Variants(
    &[fields::LHS, fields::RHS, fields::DST],
    &[
        ("f16 f16 f32", "f162f32.c310"),
        ("f16 f16 f16", "f162f16"),
        ("f16 f16 s32", "f162s32.1952"),
        ("bf16 bf16 f32", "bf162f32.c310"),
        ("f32 f32 f32", "f322f32.c310"),
        ("s8 s8 s32", "s8.c310"),
        ("e4m3 e4m3 f32", "e4m3e4m3.c310"),
        ("e4m3 e5m2 f32", "e4m3e5m2.c310"),
        ("e5m2 e4m3 f32", "e5m2e4m3.c310"),
        ("e5m2 e5m2 f32", "e5m2e5m2.c310"),
        // `ctrl::HIF8` distinguishes the two formats.
        ("hif8 hif8 f32", "e4m3e4m3.c310"),
        ("f16 s4 *", "f16s4.c310"),
        ("f16 s8 *", "f16s8.c310"),
        ("f16 u2 *", "f16u2"),
        ("f16 e8m0 *", "f16e8m0.c310"),
    ],
);

// ---- Out of the accumulator

const FIXPIPE_VARIANTS: Variants = Variants(
    &[fields::SOURCE, fields::DESTINATION],
    &[
        ("f32 f32", "f32"),
        ("f32 f16", "f322f16"),
        ("f32 bf16", "f322bf16"),
        ("f32 s8", "f322s8"),
        ("f32 u8", "f322u8"),
        ("f32 e4m3", "f322f8e4m3"),
        ("f32 e5m2", "f322f8e5m2"),
        ("f32 hif8", "f322hif8"),
        ("s32 s32", "s32"),
        ("s32 u32", "s32"),
        ("s32 f16", "s322f16"),
        ("s32 bf16", "s322bf16"),
        ("s32 s8", "s322s8"),
        ("s32 u8", "s322u8"),
    ],
);

const SPLIT_CONFIG: &[Arg] = &[Fields(fixpipe::OPERAND_SPLIT)];

#[rustfmt::skip]
pub const ENTRIES: &[IntrinsicEntry] = &[
    map_op(PTO_COPY_GM_TO_CBUF, "MOV.OUT.TO.L1.ALIGN.V2.{copy:source}.DV").with_condition(is_at_most_32_bits).with_args(BURSTS_TO_L1),
    map_op(PTO_COPY_GM_TO_CBUF_MULTI_ND2NZ, "MOV.OUT.TO.L1.MULTI.ND2NZ.U{bits:source}.V310").with_condition(is_at_most_32_bits).with_args(FRACTALS_TO_L1),
    map_op(PTO_COPY_GM_TO_CBUF_MULTI_DN2NZ, "MOV.OUT.TO.L1.MULTI.DN2NZ.u{bits:source}").with_condition(is_at_most_32_bits).with_args(FRACTALS_TO_L1),
    map_op(PTO_MTE_UB_L1, "MOV.UB.TO.L1.v310").with_args(&[make_destination_arg(Mat), make_source_arg(Space::Vec), Fields(l1::UB_BURSTS_WITHOUT_SID)]),
    map_op(PTO_COPY_UBUF_TO_CBUF, "MOV.UB.TO.L1.v310").with_args(&[make_destination_arg(Mat), make_source_arg(Space::Vec), Fields(l1::UB_BURSTS)]),
    map_op(PTO_COPY_CBUF_TO_UBUF, "MOV.L1.TO.UB.v310").with_args(&[make_destination_arg(Space::Vec), make_source_arg(Mat), Fields(l1::UB_BURSTS)]),
    map_op(PTO_COPY_CBUF_TO_BT, "MOV.L1.TO.BT.{variant}").with_variants(&BIAS_VARIANTS).with_args(&[Computed(emit_bias_address), make_source_arg(Mat), Fields(l1::BIAS_BURSTS)]),
    map_op(PTO_COPY_CBUF_TO_FBUF, "MOV.L1.TO.FB.v220").with_args(&[make_destination_arg(Scaling), make_source_arg(Mat), Fields(l1::FIXPIPE_TABLE_BURSTS)]),
    map_op(PTO_CREATE_CBUF_MATRIX, "CREATE.CBUF.MATRIX.v3.u16.h")
        .with_condition(|_, op| op.int(fields::FILL_WORD_BITS) == Some(16))
        .with_args(&[Pointer(fields::DST, Mat), Fields(l1::FILL), Computed(emit_f16_fill_value)]),
    map_op(PTO_CREATE_CBUF_MATRIX, "CREATE.CBUF.MATRIX.v3.u32").with_args(&[Pointer(fields::DST, Mat), Fields(l1::FILL), Bits(fields::RAW_VALUE, Type::I64)]),
    map_op(PTO_SET_LOOP1_STRIDE_OUTTOL1, "SET.LOOP1.STRIDE.OUTTOL1"),
    map_op(PTO_SET_LOOP2_STRIDE_OUTTOL1, "SET.LOOP2.STRIDE.OUTTOL1"),
    map_op(PTO_SET_LOOP_SIZE_OUTTOL1, "SET.LOOP.SIZE.OUTTOL1"),
    map_op(PTO_SET_MTE2_NZ_PARA, "SET.MTE2.NZ.PARA"),
    map_op(PTO_SET_PAD_VAL_OUTTOL1, "SET.PAD.VAL.OUTTOL1"),

    map_op(PTO_LOAD_CBUF_TO_CA, "LOAD.L1.TO.L0A.2Dv2.s8").with_condition(is_low_precision).with_args(TO_L0A),
    map_op(PTO_LOAD_CBUF_TO_CA, "LOAD.L1.TO.L0A.2Dv2.{copy:source}").with_condition(is_at_most_32_bits).with_args(TO_L0A),
    map_op(PTO_LOAD_CBUF_TO_CB, "LOAD.L1.TO.L0B.2Dv2.s8").with_condition(is_low_precision).with_args(TO_L0B),
    map_op(PTO_LOAD_CBUF_TO_CB, "LOAD.L1.TO.L0B.2Dv2.{copy:source}").with_condition(is_at_most_32_bits).with_args(TO_L0B),
    map_op(PTO_LOAD_CBUF_TO_CA_S4, "LOAD.L1.TO.L0A.2Dv2.s4").with_args(FLOAT4_TO_L0A),
    map_op(PTO_LOAD_CBUF_TO_CB_S4, "LOAD.L1.TO.L0B.2Dv2.s4").with_args(FLOAT4_TO_L0B),
    map_op(PTO_LOAD_CBUF_TO_CA_MX, "LOAD.L1.TO.L0A.MX.2Dv2.v").with_args(MX_SCALE_ARGS),
    map_op(PTO_LOAD_CBUF_TO_CB_MX, "LOAD.L1.TO.L0B.MX.2Dv2.v").with_args(MX_SCALE_ARGS),
    map_op(PTO_LOAD_L1_TO_L0A_3D, "LOAD.L1.TO.L0A.3DV2.c310.{copy:source}.C310.NO.DUAL").with_args(IM2COL_ARGS),
    map_op(PTO_SET_L3D_FMATRIX, "SET.FMATRIX"),
    map_op(PTO_SET_L3D_RPT, "SET.L3D.RPT"),
    map_op(PTO_SET_PADDING, "SET.PADDING"),

    map_op(PTO_MAD_RAW, "MAD.{variant}").with_variants(&MATMUL_VARIANTS).with_args(MATMUL_ARGS),
    map_op(PTO_MAD_BIAS_RAW, "MAD.{variant}").with_variants(&MATMUL_VARIANTS).with_args(MATMUL_BIAS_ARGS),
    map_op(PTO_MAD_MX_RAW, "MMAD.MX.{cube:lhs}{cube:rhs}").with_args(MATMUL_ARGS),
    map_op(PTO_MAD_MX_BIAS_RAW, "MMAD.MX.{cube:lhs}{cube:rhs}").with_args(MATMUL_BIAS_ARGS),

    map_op(PTO_COPY_MATRIX_CC_TO_GM, "FIX.L0C.TO.OUT.{variant}.EXT").with_variants(&FIXPIPE_VARIANTS).with_args(&[make_destination_arg(Gm), make_source_arg(Acc), Operand(fields::XM), Operand(fields::XT)]),
    map_op(PTO_COPY_MATRIX_CC_TO_CBUF, "FIX.L0C.TO.L1.{variant}.EXT").with_variants(&FIXPIPE_VARIANTS).with_args(&[make_destination_arg(Mat), make_source_arg(Acc), Operand(fields::CONFIG0), Operand(fields::CONFIG1)]),
    map_op(PTO_COPY_MATRIX_CC_TO_UB, "FIX.L0C.TO.UB.{variant}.EXT").with_variants(&FIXPIPE_VARIANTS).with_args(&[make_destination_arg(Space::Vec), make_source_arg(Acc), Operand(fields::CONFIG0), Operand(fields::CONFIG1)]),
    map_op(PTO_SET_LOOP3_PARA, "SET.LOOP3.PARA").with_args(SPLIT_CONFIG),
    map_op(PTO_SET_CHANNEL_PARA, "SET.CHANNEL.PARA").with_args(SPLIT_CONFIG),
    map_op(PTO_SET_QUANT_PRE, "SET.QUANT.PRE.v300"),
    map_op(PTO_SET_RELU_ALPHA, "SET.RELU.ALPHA"),
    map_op(PTO_SET_FIX_CLIP_RELU, "SET.FIX.CLIP.RELU"),
    map_op(PTO_SET_FPC, "SET.FPC"),
];

/// The cube core cannot transfer 64-bit elements.
fn is_at_most_32_bits(_: &Emitter, op: Op) -> bool {
    Element::from_field(op, fields::SOURCE).is_some_and(|element| matches!(element.get_bit_width(), 8 | 16 | 32))
}

fn is_low_precision(_: &Emitter, op: Op) -> bool {
    matches!(Element::from_field(op, fields::SOURCE), Some(Element::Low(_) | Element::E8M0))
}

fn emit_bias_address(emitter: &mut Emitter, op: Op) -> Result<Value> {
    let table = emitter.emit_pointer_in_space(op, fields::DESTINATION, Bias)?;
    Ok(emitter.code.write_to_bits(table, Type::I64))
}

/// The accumulator pointer, with the address of the bias in its upper half.
fn emit_accumulator_with_bias(emitter: &mut Emitter, op: Op) -> Result<Value> {
    let addresses = emitter.pack_fields(op, Type::I64, matmul::BIAS_ADDRESSES)?;
    Ok(emitter.code.write_inttoptr(addresses, get_pointer_type(Acc)))
}

fn emit_f16_fill_value(emitter: &mut Emitter, op: Op) -> Result<Value> {
    let bits = emitter.code.write_to_bits(emitter.get_operand(op, fields::RAW_VALUE)?, Type::I16);
    Ok(emitter.code.write_bitcast(bits, Type::from_scalar(Scalar::Half)))
}
