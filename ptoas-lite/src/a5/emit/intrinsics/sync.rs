//! Flags, barriers, cache maintenance and system registers.

use ptobc::ir::Op;
use ptobc::schema::ops::*;
use ptobc::schema::{FieldName, Pipe, Space, fields};
use ptobc::target::control_words::{Masking, cross_core};
use ptobc::target::get_pipe_attr;

use super::entry::Arg::*;
use super::entry::{Arg, IntrinsicEntry, ReturnKind, map_op};
use crate::a5::emit::{Emitter, Result, make_unsupported_error};
use crate::integer::{IntOp, Sign};
use crate::llvm::{Type, Value};

const FLAG: &[Arg] = &[
    Computed(|_, op| encode_pipe(op, fields::SRC_PIPE)),
    Computed(|_, op| encode_pipe(op, fields::DST_PIPE)),
    Bits(fields::EVENT_ID, Type::I64),
];
const PIPE: Arg = Computed(|_, op| encode_pipe(op, fields::PIPE));
const SIGNAL: &[Arg] = &[PIPE, Computed(emit_event_id)];
/// An op has exactly one of `event_id` and `event_id_dyn`.
const BLOCK_SIGNAL: &[Arg] = &[PIPE, Bits(fields::EVENT_ID, Type::I64), Bits(fields::EVENT_ID_DYN, Type::I64)];
const BUFFER: &[Arg] = &[Computed(encode_buffer_pipe), Bits(fields::BUF_ID, Type::I64), Bits(fields::MODE, Type::I64)];
const CACHE: &[Arg] = &[Operands, Bits(fields::CACHE, Type::I64), Bits(fields::DST, Type::I64)];
const ELEMENT_ADDRESS: Arg = Computed(|emitter, op| emitter.emit_element_address(op));

pub const ENTRIES: &[IntrinsicEntry] = &[
    map_op(PTO_SET_FLAG, "SET.FLAG.IMM").with_args(FLAG),
    map_op(PTO_WAIT_FLAG, "WAIT.FLAG.IMM").with_args(FLAG),
    map_op(PTO_SET_FLAG_DYN, "SET.FLAG.REG").with_args(FLAG),
    map_op(PTO_WAIT_FLAG_DYN, "WAIT.FLAG.REG").with_args(FLAG),
    map_op(PTO_BARRIER, "BARRIER").with_args(&[PIPE]),
    map_op(PTO_GET_BUF, "GET.BUFI.mode").with_args(BUFFER),
    map_op(PTO_RLS_BUF, "RLS.BUFI.mode").with_args(BUFFER),
    map_op(PTO_GET_BUF_DYN, "GET.BUF.mode").with_args(BUFFER),
    map_op(PTO_RLS_BUF_DYN, "RLS.BUF.mode").with_args(BUFFER),
    map_op(PTO_SYNC_SET, "SET.CROSS.CORE").with_args(&[PIPE, Computed(emit_cross_core_message)]),
    map_op(PTO_SYNC_WAIT, "WAIT.FLAG.DEV.PIPE.IMM").with_required_field(fields::EVENT_ID).with_args(SIGNAL),
    map_op(PTO_SYNC_WAIT, "WAIT.FLAG.DEV.PIPE.REG").with_args(SIGNAL),
    map_op(PTO_SET_CROSS_BLOCK, "SET.CROSS.CORE").with_args(&[PIPE, Computed(emit_cross_core_message)]),
    map_op(PTO_WAIT_CROSS_BLOCK, "WAIT.FLAG.DEV.PIPE.IMM").with_required_field(fields::EVENT_ID).with_args(SIGNAL),
    map_op(PTO_WAIT_CROSS_BLOCK, "WAIT.FLAG.DEV.PIPE.REG").with_args(SIGNAL),
    map_op(PTO_SET_INTRA_BLOCK, "SET.INTRA.BLOCK.mode").with_args(BLOCK_SIGNAL),
    map_op(PTO_WAIT_INTRA_BLOCK, "WAIT.INTRA.BLOCK.mode").with_args(BLOCK_SIGNAL),
    map_op(PTO_DSB, "DSB").with_args(&[Bits(fields::MEM, Type::I64)]),
    map_op(PTO_DCCI, "DCCI.DST.UB")
        .with_condition(|_, op| is_in_vector_buffer(op) && op.attr(fields::DST).is_some())
        .with_args(CACHE),
    map_op(PTO_DCCI, "DCCI.UB").with_condition(|_, op| is_in_vector_buffer(op)).with_args(CACHE),
    map_op(PTO_DCCI, "DCCI.DST").with_required_field(fields::DST).with_args(CACHE),
    map_op(PTO_DCCI, "DCCI").with_args(CACHE),
    map_op(PTO_LD_DEV, "LD.DEV.u{bits}.GM")
        .with_args(&[ELEMENT_ADDRESS, Constant(Type::I64, 0)])
        .with_return(ReturnKind::Widened(Type::I64)),
    map_op(PTO_ST_DEV, "ST.DEV.u{bits:value}").with_args(&[
        Bits(fields::VALUE, Type::I64),
        ELEMENT_ADDRESS,
        Constant(Type::I64, 0),
    ]),
    map_op(PTO_TRAP, "TRAP"),
    map_op(PTO_GET_CTRL, "GET.CTRL"),
    map_op(PTO_SET_CTRL, "SET.CTRL"),
    map_op(PTO_SBITSET0, "SBITSET0"),
    map_op(PTO_SBITSET1, "SBITSET1"),
    map_op(PTO_GET_SUBBLOCK_IDX, "GET.SUBBLOCKID"),
    map_op(PTO_GET_SUBBLOCK_NUM, "GET.SUBBLOCKDIM"),
];

fn encode_pipe(op: Op, attribute: FieldName) -> Result<Value> {
    let pipe = get_pipe_attr(op, attribute).filter(|&pipe| pipe < Pipe::Num);
    pipe.map(|pipe| Value::new_i64(pipe as i64))
        .ok_or_else(|| make_unsupported_error(op, format_args!("`{attribute}` names no pipe of the A5")))
}

fn encode_buffer_pipe(_: &mut Emitter, op: Op) -> Result<Value> {
    encode_pipe(op, fields::OP_TYPE)
}

fn is_in_vector_buffer(op: Op) -> bool {
    op.field_type(fields::PTR).and_then(|pointer| op.module().space_of(pointer)) == Some(Space::Vec)
}

fn emit_event_id(emitter: &mut Emitter, op: Op) -> Result<Value> {
    let id = op
        .int(fields::EVENT_ID)
        .map_or_else(|| emitter.get_operand(op, fields::EVENT_ID_DYN), |id| Ok(Value::new_i64(id)))?;
    Ok(emitter.code.write_int_cast(id, Type::I64, Sign::Signed))
}

/// Packs the `cross_core` control word.
fn emit_cross_core_message(emitter: &mut Emitter, op: Op) -> Result<Value> {
    const DEFAULT_MODE: i64 = 2;
    let mode = op.int(fields::FFTS_MODE).unwrap_or(DEFAULT_MODE);
    let constant_fields = cross_core::VALID.pack_value(1) | cross_core::MODE.pack_value(mode);
    let event_id = emit_event_id(emitter, op)?;
    let event_field = cross_core::EVENT_ID.encode_value(&mut emitter.code, event_id, Masking::Required);
    Ok(emitter.code.write_int_op_imm(IntOp::Or, event_field, constant_fields))
}
