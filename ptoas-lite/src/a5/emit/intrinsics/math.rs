//! Scalar functions.

use ptobc::schema::ops::*;

use super::entry::Arg::*;
use super::entry::{Arg, IntrinsicEntry, map_op};
use crate::analysis::scalar::get_op_sign;
use crate::integer::Sign;
use crate::llvm::Type;

/// The last argument is LLVM's `is_poison` flag, which is false: every input has a defined result.
const NO_POISON_ARGS: &[Arg] = &[Operands, Constant(Type::I1, 0)];

pub const ENTRIES: &[IntrinsicEntry] = &[
    map_op(PTO_ABSF, "llvm.fabs.{llvm}"),
    map_op(PTO_ABSI, "llvm.abs.{llvm}")
        .with_condition(|_, op| get_op_sign(op) == Sign::Signed)
        .with_args(NO_POISON_ARGS),
    map_op(PTO_EXP, "llvm.exp.{llvm}"),
    map_op(PTO_LOG, "llvm.log.{llvm}"),
    map_op(PTO_SQRT, "llvm.sqrt.{llvm}"),
    map_op(PTO_POW, "llvm.pow.{llvm}"),
    map_op(PTO_FMA, "llvm.fma.{llvm}"),
    map_op(PTO_MAXF, "llvm.maxnum.{llvm}"),
    map_op(PTO_MINF, "llvm.minnum.{llvm}"),
    map_op(PTO_MAXIMUM, "llvm.maximum.{llvm}"),
    map_op(PTO_MINIMUM, "llvm.minimum.{llvm}"),
    map_op(PTO_CEIL, "ceil.{letter}"),
    map_op(PTO_FLOOR, "floor.{letter}"),
    map_op(PTO_RINT, "rint.{letter}"),
    map_op(PTO_ROUND, "round.{letter}"),
    map_op(PTO_ADDUI_EXTENDED, "llvm.uadd.with.overflow.{llvm}"),
    map_op(ARITH_ADDUI_EXTENDED, "llvm.uadd.with.overflow.{llvm}"),
    map_op(MATH_ABSF, "llvm.fabs.{llvm}"),
    map_op(MATH_ABSI, "llvm.abs.{llvm}").with_args(NO_POISON_ARGS),
    map_op(MATH_CEIL, "llvm.ceil.{llvm}"),
    map_op(MATH_COPYSIGN, "llvm.copysign.{llvm}"),
    map_op(MATH_COS, "llvm.cos.{llvm}"),
    map_op(MATH_CTLZ, "llvm.ctlz.{llvm}").with_args(NO_POISON_ARGS),
    map_op(MATH_CTPOP, "llvm.ctpop.{llvm}"),
    map_op(MATH_CTTZ, "llvm.cttz.{llvm}").with_args(NO_POISON_ARGS),
    map_op(MATH_EXP, "llvm.exp.{llvm}"),
    map_op(MATH_EXP2, "llvm.exp2.{llvm}"),
    map_op(MATH_FLOOR, "llvm.floor.{llvm}"),
    map_op(MATH_FMA, "llvm.fma.{llvm}"),
    map_op(MATH_FPOWI, "llvm.powi.{llvm}.{llvm:rhs}"),
    map_op(MATH_LOG, "llvm.log.{llvm}"),
    map_op(MATH_LOG10, "llvm.log10.{llvm}"),
    map_op(MATH_LOG2, "llvm.log2.{llvm}"),
    map_op(MATH_POWF, "llvm.pow.{llvm}"),
    map_op(MATH_ROUND, "llvm.round.{llvm}"),
    map_op(MATH_ROUNDEVEN, "llvm.roundeven.{llvm}"),
    map_op(MATH_SIN, "llvm.sin.{llvm}"),
    map_op(MATH_SQRT, "llvm.sqrt.{llvm}"),
    map_op(MATH_TRUNC, "llvm.trunc.{llvm}"),
];
