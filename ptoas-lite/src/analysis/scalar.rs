//! One classification for the integer ops of `arith` and their equivalents in `pto`.

use ptobc::ir::{Module, Op, ValueId};
use ptobc::schema::cases::{ArithCmpi, ScalarCmpPredicate, Signedness};
use ptobc::schema::{OpKind, fields, ops};

use crate::integer::Sign::{Signed, Unsigned};
use crate::integer::{self, Comparison, IntOp, Sign};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IntegerOp {
    Binary(IntOp),
    Compare(Comparison),
    /// Extends with this sign, or truncates.
    Resize(Sign),
}

impl IntegerOp {
    pub fn from_op(op: Op) -> Option<Self> {
        match op.kind() {
            ops::ARITH_CMPI => get_arith_comparison(op).map(Self::Compare),
            ops::PTO_CMPI => get_pto_comparison(op).map(Self::Compare),
            ops::ARITH_EXTSI
            | ops::ARITH_EXTUI
            | ops::ARITH_TRUNCI
            | ops::ARITH_INDEX_CAST
            | ops::ARITH_INDEX_CASTUI
            | ops::PTO_EXTI
            | ops::PTO_TRUNCI
            | ops::PTO_INDEX_CAST => Some(Self::Resize(get_op_sign(op))),
            kind => classify_binary(kind, || get_op_sign(op)).map(Self::Binary),
        }
    }
}

fn get_arith_comparison(op: Op) -> Option<Comparison> {
    Some(match op.get_case(fields::PREDICATE)? {
        ArithCmpi::Eq => Comparison::Eq,
        ArithCmpi::Ne => Comparison::Ne,
        ArithCmpi::Slt => Comparison::Lt(Signed),
        ArithCmpi::Sle => Comparison::Le(Signed),
        ArithCmpi::Sgt => Comparison::Gt(Signed),
        ArithCmpi::Sge => Comparison::Ge(Signed),
        ArithCmpi::Ult => Comparison::Lt(Unsigned),
        ArithCmpi::Ule => Comparison::Le(Unsigned),
        ArithCmpi::Ugt => Comparison::Gt(Unsigned),
        ArithCmpi::Uge => Comparison::Ge(Unsigned),
    })
}

fn get_pto_comparison(op: Op) -> Option<Comparison> {
    let sign = get_op_sign(op);
    Some(match op.get_case(fields::PREDICATE)? {
        ScalarCmpPredicate::Eq => Comparison::Eq,
        ScalarCmpPredicate::Ne => Comparison::Ne,
        ScalarCmpPredicate::Lt => Comparison::Lt(sign),
        ScalarCmpPredicate::Le => Comparison::Le(sign),
        ScalarCmpPredicate::Gt => Comparison::Gt(sign),
        ScalarCmpPredicate::Ge => Comparison::Ge(sign),
        _ => return None,
    })
}

/// `get_sign` is called only for a `kind` whose result depends on the signedness.
pub fn classify_binary(kind: OpKind, get_sign: impl Fn() -> Sign) -> Option<IntOp> {
    Some(match kind {
        ops::ARITH_ADDI | ops::PTO_ADDI => IntOp::Add,
        ops::ARITH_SUBI | ops::PTO_SUBI => IntOp::Sub,
        ops::ARITH_MULI | ops::PTO_MULI => IntOp::Mul,
        ops::ARITH_ANDI | ops::PTO_AND => IntOp::And,
        ops::ARITH_ORI | ops::PTO_OR => IntOp::Or,
        ops::ARITH_XORI | ops::PTO_XOR => IntOp::Xor,
        ops::ARITH_SHLI | ops::PTO_SHL => IntOp::Shl,
        ops::ARITH_SHRSI | ops::ARITH_SHRUI | ops::PTO_SHR => IntOp::Shr(get_sign()),
        ops::ARITH_DIVSI | ops::ARITH_DIVUI | ops::PTO_DIVI => IntOp::Div(get_sign()),
        ops::ARITH_REMSI | ops::ARITH_REMUI | ops::PTO_REMI => IntOp::Rem(get_sign()),
        ops::ARITH_MINSI | ops::ARITH_MINUI | ops::PTO_MINI => IntOp::Min(get_sign()),
        ops::ARITH_MAXSI | ops::ARITH_MAXUI | ops::PTO_MAXI => IntOp::Max(get_sign()),
        ops::ARITH_CEILDIVSI | ops::ARITH_CEILDIVUI | ops::PTO_CEILDIV => IntOp::CeilDiv(get_sign()),
        ops::PTO_FLOORDIV if get_sign() == Unsigned => IntOp::Div(Unsigned),
        ops::ARITH_FLOORDIVSI | ops::PTO_FLOORDIV => IntOp::FloorDiv,
        _ => return None,
    })
}

/// `arith` encodes the signedness in the op's name, and `pto` in the `signedness` attribute.
pub fn get_op_sign(op: Op) -> Sign {
    if op.get_case(fields::SIGNEDNESS) == Some(Signedness::Unsigned) { Unsigned } else { get_kind_sign(op.kind()) }
}

pub fn get_kind_sign(kind: OpKind) -> Sign {
    match kind {
        ops::ARITH_SHRUI
        | ops::ARITH_DIVUI
        | ops::ARITH_REMUI
        | ops::ARITH_MINUI
        | ops::ARITH_MAXUI
        | ops::ARITH_CEILDIVUI
        | ops::ARITH_EXTUI
        | ops::ARITH_INDEX_CASTUI
        | ops::ARITH_UITOFP
        | ops::ARITH_FPTOUI
        | ops::ARITH_MULUI_EXTENDED => Unsigned,
        _ => Signed,
    }
}

/// The width of an integer or `index`.
pub fn get_bit_width(module: &Module, value: ValueId) -> Option<u32> {
    Some(module.type_of(value).integer_format()?.1)
}

/// An integer constant, sign-extended whatever its type.
pub fn get_constant(module: &Module, value: ValueId) -> Option<i64> {
    Some(integer::wrap_to_width(module.constant_int(value)?, get_bit_width(module, value)?))
}

/// The trip count of a loop, if `lower`, `upper` and `step` are constants or the bounds are the same value.
pub fn get_trip_count(module: &Module, [lower, upper, step]: [ValueId; 3]) -> Option<i64> {
    if lower == upper {
        return Some(0);
    }
    let distance = get_constant(module, upper)?.checked_sub(get_constant(module, lower)?)?;
    let step = get_constant(module, step).filter(|&step| step > 0)?;
    Some(if distance > 0 { (distance - 1) / step + 1 } else { 0 })
}

/// The bounds and step of an `scf.for`, and the initial values of its `iter_args`.
pub fn split_loop_operands(operands: &[ValueId]) -> ([ValueId; 3], &[ValueId]) {
    ([operands[0], operands[1], operands[2]], &operands[3..])
}
