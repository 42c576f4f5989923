//! SIMT ops: thread indices, global memory, atomics, warp operations, conversions and packed math.

use ptobc::ir::{Op, TypeId};
use ptobc::schema::cases::{FloatRounding, Saturation};
use ptobc::schema::ops::*;
use ptobc::schema::{Pipe, fields};
use ptobc::target::control_words::{Masking, simt};

use super::entry::Arg::*;
use super::entry::ReturnKind::Widened;
use super::entry::{Arg, IntrinsicEntry, make_case_arg, map_op};
use super::names::Element;
use crate::a5::emit::{Emitter, Result};
use crate::analysis::scalar::get_op_sign;
use crate::integer::IntOp;
use crate::integer::Sign::Unsigned;
use crate::llvm::{Scalar, Type, Value};

const ELEMENT_ADDRESS: Arg = Computed(|emitter, op| emitter.emit_element_address(op));
const CACHE_POLICY: Arg = Bits(fields::L2CACHE, Type::I32);
const ATOMIC: &[Arg] = &[Operands, CACHE_POLICY];
const SHUFFLE: &[Arg] = &[Operand(fields::VALUE), Computed(emit_shuffle_control)];
const GRID: &[Arg] = &[Fields(simt::GRID)];
const CONVERSION: &[Arg] = &[
    Operands,
    make_case_arg::<FloatRounding>(fields::ROUNDINGMODE, Some(0)),
    make_case_arg::<Saturation>(fields::SATURATION, None),
];

const CONVERT: &str = "{thread:src}.to.{thread:dst}";

#[rustfmt::skip]
pub const ENTRIES: &[IntrinsicEntry] = &[
    map_op(PTO_STORE_VFSIMT_INFO, "store.vfsimt.info").with_args(GRID),
    map_op(PTO_SYNCTHREADS, "sync.workitems"),
    map_op(PTO_THREADFENCE, "fence.workitems"),
    map_op(PTO_THREADFENCE_BLOCK, "fenceblock.workitems"),
    map_op(PTO_BARRIER, "sync.workitems").with_condition(|emitter, op| emitter.is_in_simt() && op.get_case(fields::PIPE) == Some(Pipe::All)),

    map_op(PTO_GET_TID_X, "get.TID.X"),
    map_op(PTO_GET_TID_Y, "get.TID.Y"),
    map_op(PTO_GET_TID_Z, "get.TID.Z"),
    map_op(PTO_GET_BLOCK_DIM_X, "get.BLOCK.DIM.X"),
    map_op(PTO_GET_BLOCK_DIM_Y, "get.BLOCK.DIM.Y"),
    map_op(PTO_GET_BLOCK_DIM_Z, "get.BLOCK.DIM.Z"),
    map_op(PTO_GET_BLOCK_IDX_X, "get.BLOCK.IDX.X"),
    map_op(PTO_GET_BLOCK_IDX_Y, "get.BLOCK.IDX.Y"),
    map_op(PTO_GET_BLOCK_IDX_Z, "get.BLOCK.IDX.Z"),
    map_op(PTO_GET_GRID_DIM_X, "tpe.get.BLOCK.NUM"),
    map_op(PTO_GET_BLOCK_IDX, "tpe.get.BLOCK.IDX").with_condition(|emitter, _| emitter.is_in_simt()).with_return(Widened(Type::I32)),
    map_op(PTO_GET_BLOCK_NUM, "tpe.get.BLOCK.NUM").with_condition(|emitter, _| emitter.is_in_simt()).with_return(Widened(Type::I32)),
    map_op(PTO_GET_VECCOREID, "tpe.get.VECCOREID"),
    map_op(PTO_GET_CLOCK32, "get.CLOCK32"),
    map_op(PTO_GET_CLOCK64, "get.CLOCK64"),
    map_op(PTO_GET_LANEID, "get.laneID"),
    map_op(PTO_GET_LANEMASK_EQ, "get.LANEMASK.EQ"),
    map_op(PTO_GET_LANEMASK_LT, "get.LANEMASK.LT"),
    map_op(PTO_GET_LANEMASK_LE, "get.LANEMASK.LE"),
    map_op(PTO_GET_LANEMASK_GT, "get.LANEMASK.GT"),
    map_op(PTO_GET_LANEMASK_GE, "get.LANEMASK.GE"),

    map_op(PTO_LDG, "ldg.{keyword:l1cache}.s64").with_condition(|emitter, op| emitter.convert_result_type(op).is_ok_and(|ty| ty.get_byte_size() == 8))
        .with_args(&[ELEMENT_ADDRESS, CACHE_POLICY]).with_return(Widened(Type::I64)),
    map_op(PTO_LDG, "ldg.{keyword:l1cache}.s{size}").with_args(&[ELEMENT_ADDRESS, CACHE_POLICY]).with_return(Widened(Type::I32)),
    map_op(PTO_STG, "stg.{keyword:l1cache}.b{size:value}").with_args(&[ELEMENT_ADDRESS, Computed(emit_store_value), CACHE_POLICY]),
    map_op(PTO_ATOMIC_EXCH, "atom.EXCH.{memory:ptr}.{thread}").with_args(ATOMIC),
    map_op(PTO_ATOMIC_CAS, "atom.CAS.{memory:ptr}.{thread}").with_args(ATOMIC),
    map_op(PTO_ATOMIC_ADD, "atom.ADD.{memory:ptr}.{thread}").with_args(ATOMIC),
    map_op(PTO_ATOMIC_SUB, "atom.SUB.{memory:ptr}.{thread}").with_args(ATOMIC),
    map_op(PTO_ATOMIC_MAX, "atom.MAX.{memory:ptr}.{thread}").with_args(ATOMIC),
    map_op(PTO_ATOMIC_MIN, "atom.MIN.{memory:ptr}.{thread}").with_args(ATOMIC),
    map_op(PTO_ATOMIC_AND, "atom.AND.{memory:ptr}.{thread}").with_args(ATOMIC),
    map_op(PTO_ATOMIC_OR, "atom.OR.{memory:ptr}.{thread}").with_args(ATOMIC),
    map_op(PTO_ATOMIC_XOR, "atom.XOR.{memory:ptr}.{thread}").with_args(ATOMIC),

    map_op(PTO_VOTE_ALL, "vote.all"),
    map_op(PTO_VOTE_ANY, "vote.any"),
    map_op(PTO_VOTE_UNI, "vote.uni"),
    map_op(PTO_VOTE_BALLOT, "vote.ballot"),
    map_op(PTO_SHUFFLE_IDX, "shfl.idx.{llvm}").with_args(SHUFFLE),
    map_op(PTO_SHUFFLE_UP, "shfl.up.{llvm}").with_args(SHUFFLE),
    map_op(PTO_SHUFFLE_DOWN, "shfl.down.{llvm}").with_args(SHUFFLE),
    map_op(PTO_SHUFFLE_BFLY, "shfl.bfly.{llvm}").with_args(SHUFFLE),
    map_op(PTO_REDUX_ADDF, "redux.add.{elem}"),
    map_op(PTO_REDUX_MAXF, "redux.max.{elem}"),
    map_op(PTO_REDUX_MINF, "redux.min.{elem}"),
    map_op(PTO_REDUX_ADDI, "redux.add.{thread}"),
    map_op(PTO_REDUX_MAXI, "redux.max.{thread}"),
    map_op(PTO_REDUX_MINI, "redux.min.{thread}"),

    map_op(PTO_PRMT, "prmt"),
    map_op(PTO_MULHI, "mul64hi.ui").with_condition(|_, op| op.get_signature().result_types[..] == [TypeId::I64]),
    map_op(PTO_MULHI, "mulhi.ui").with_condition(|_, op| get_op_sign(op) == Unsigned),
    map_op(PTO_MULHI, "mulhi.i"),
    map_op(PTO_MUL_I32TOI64, "mul.i32toi64.ui").with_condition(|_, op| get_op_sign(op) == Unsigned),
    map_op(PTO_MUL_I32TOI64, "mul.i32toi64.i"),
    map_op(PTO_FMA, "ffma.{thread}.rrr").with_condition(is_packed_16_bit),
    map_op(PTO_FTOF, CONVERT).with_condition(is_hardware_conversion).with_args(CONVERSION),
    map_op(PTO_FTOI, CONVERT).with_condition(is_hardware_conversion).with_args(CONVERSION),
    map_op(PTO_ITOF, CONVERT).with_condition(is_hardware_conversion).with_args(CONVERSION),
];

fn is_packed_16_bit(emitter: &Emitter, op: Op) -> bool {
    emitter.convert_result_type(op).is_ok_and(|ty| ty.lanes == 2 && ty.get_bit_width() == 16)
}

/// All other conversions lower to LLVM instructions.
fn is_hardware_conversion(emitter: &Emitter, op: Op) -> bool {
    let is_low_precision =
        |field| matches!(Element::from_field(op, field), Some(Element::Low(_) | Element::HiFloat8Pair));
    let has_explicit_mode =
        op.attr(fields::ROUNDINGMODE).is_some() || op.get_case(fields::SATURATION) == Some(Saturation::Sat);
    emitter.is_in_simt() && (has_explicit_mode || is_low_precision(fields::SRC) || is_low_precision(fields::DST))
}

/// The intrinsic takes a 16-bit value as a `half`, and an 8-bit or 32-bit value as an `i32`.
fn emit_store_value(emitter: &mut Emitter, op: Op) -> Result<Value> {
    let value = emitter.get_operand(op, fields::VALUE)?;
    let bits = emitter.code.write_bitcast(value, value.ty.as_integer());
    Ok(match value.ty.get_byte_size() {
        2 => emitter.code.write_bitcast(bits, Type::from_scalar(Scalar::Half)),
        8 => bits,
        _ => emitter.code.write_to_bits(bits, Type::I32),
    })
}

fn emit_shuffle_control(emitter: &mut Emitter, op: Op) -> Result<Value> {
    const WARP_SIZE: i64 = 32;
    let bound = op.int(fields::BOUND).unwrap_or(if op.kind() == PTO_SHUFFLE_UP { 0 } else { WARP_SIZE - 1 });
    let group_mask = WARP_SIZE - op.int(fields::WIDTH).unwrap_or(WARP_SIZE);
    let constant_fields = simt::SHUFFLE_GROUP_MASK.pack_value(group_mask) | simt::SHUFFLE_BOUND.pack_value(bound);
    let lane = emitter.get_operand(op, fields::LANE)?;
    let lane_field = simt::SHUFFLE_LANE.encode_value(&mut emitter.code, lane, Masking::Required);
    Ok(emitter.code.write_int_op_imm(IntOp::Or, lane_field, constant_fields))
}
