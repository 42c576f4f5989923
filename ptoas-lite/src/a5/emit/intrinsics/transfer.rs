//! The vector core's transfers, and their configuration registers.

use ptobc::schema::fields;
use ptobc::schema::ops::*;
use ptobc::target::control_words::ub;

use super::entry::Arg::*;
use super::entry::{Arg, IntrinsicEntry, map_op};
use crate::analysis::access::get_element_bytes;
use crate::llvm::Type;

const DESTINATION: Arg = Operand(fields::DESTINATION);
const SOURCE: Arg = Operand(fields::SOURCE);
const LOOP_STRIDES: &[Arg] = &[Fields(ub::LOOP_STRIDES)];
const LOOP_SIZES: &[Arg] = &[Fields(ub::LOOP_COUNTS)];
const GM_TO_UB: &[Arg] = &[DESTINATION, SOURCE, Fields(ub::FROM_GM_BURSTS), Fields(ub::FROM_GM_STRIDES)];
const UB_TO_GM: &[Arg] = &[DESTINATION, SOURCE, Fields(ub::TO_GM_BURSTS), Fields(ub::TO_GM_STRIDES)];
const UB_TO_UB: &[Arg] = &[DESTINATION, SOURCE, Fields(ub::LOCAL_BURSTS)];

pub const ENTRIES: &[IntrinsicEntry] = &[
    // The element type only affects the padding, and no variant exists for 64-bit elements.
    map_op(PTO_COPY_GM_TO_UBUF, "MOV.OUT.TO.UB.ALIGN.V2.s32.DV")
        .with_condition(|_, op| {
            op.operand(fields::SOURCE).and_then(|source| get_element_bytes(op.module(), source)) == Some(8)
        })
        .with_args(GM_TO_UB),
    map_op(PTO_COPY_GM_TO_UBUF, "MOV.OUT.TO.UB.ALIGN.V2.{copy:source}.DV").with_args(GM_TO_UB),
    map_op(PTO_COPY_UBUF_TO_GM, "MOV.UB.TO.OUT.ALIGN.V2.DV").with_args(UB_TO_GM),
    map_op(PTO_COPY_UBUF_TO_UBUF, "MOV.UB.TO.UB.v310").with_args(UB_TO_UB),
    map_op(PTO_MTE_UB_UB, "MOV.UB.TO.UB.v310").with_args(UB_TO_UB),
    map_op(PTO_SET_LOOP1_STRIDE_OUTTOUB, "SET.LOOP1.STRIDE.OUTTOUB").with_args(LOOP_STRIDES),
    map_op(PTO_SET_LOOP2_STRIDE_OUTTOUB, "SET.LOOP2.STRIDE.OUTTOUB").with_args(LOOP_STRIDES),
    map_op(PTO_SET_LOOP_SIZE_OUTTOUB, "SET.LOOP.SIZE.OUTTOUB").with_args(LOOP_SIZES),
    map_op(PTO_SET_LOOP1_STRIDE_UBTOOUT, "SET.LOOP1.STRIDE.UBTOOUT").with_args(LOOP_STRIDES),
    map_op(PTO_SET_LOOP2_STRIDE_UBTOOUT, "SET.LOOP2.STRIDE.UBTOOUT").with_args(LOOP_STRIDES),
    map_op(PTO_SET_LOOP_SIZE_UBTOOUT, "SET.LOOP.SIZE.UBTOOUT").with_args(LOOP_SIZES),
    map_op(PTO_SET_MOV_PAD_VAL, "SET.MOV.PAD.VAL").with_args(&[Bits(fields::VALUE, Type::I64)]),
    map_op(PTO_SET_STORE_ATOMIC_CFG, "SET.ST.ATOMIC.CFG"),
];
