//! Arithmetic, comparison, reduction and rearrangement of registers.

use ptobc::ir::Op;
use ptobc::schema::cases::{IndexOrder, LanePosition, VectorPart};
use ptobc::schema::fields;
use ptobc::schema::ops::*;

use super::entry::Arg::*;
use super::entry::{Arg, IntrinsicEntry, ReturnKind, make_case_arg, map_op};
use super::masks::REGISTER_HALF;
use super::names::Element;
use crate::a5::emit::{Emitter, Result};
use crate::llvm::{LowPrecision, Scalar, Type, Value};

const DUPLICATE: &[Arg] = &[Operands, Constant(Type::I32, 1)];
const UNPACK: &[Arg] = &[Operand(fields::SRC), Bits(fields::PART, Type::I32)];
const PARITY: Arg = make_case_arg::<VectorPart>(fields::PART, Some(1));
const I32_VECTOR: Type = Type::new_vector(64, Scalar::Int(32));

pub const ENTRIES: &[IntrinsicEntry] = &[
    map_op(PTO_VABS, "vabs.x.{vec}"),
    map_op(PTO_VNEG, "vneg.x.{vec}"),
    map_op(PTO_VNOT, "vnot.x.{vec}"),
    map_op(PTO_VEXP, "vexp.x.{vec}"),
    map_op(PTO_VLN, "vln.x.{vec}"),
    map_op(PTO_VSQRT, "vsqrt.x.{vec}"),
    map_op(PTO_VRELU, "vrelu.x.{vec}"),
    map_op(PTO_VADD, "vadd.{sign}.x.{vec}"),
    map_op(PTO_VSUB, "vsub.{sign}.x.{vec}"),
    map_op(PTO_VMUL, "vmul.{sign}.x.{vec}"),
    map_op(PTO_VDIV, "vdiv.{sign}.x.{vec}").with_condition(|_, op| crate::a5::legalize::is_native_division(op)),
    map_op(PTO_VMAX, "vmax.{sign}.x.{vec}"),
    map_op(PTO_VMIN, "vmin.{sign}.x.{vec}"),
    map_op(PTO_VSHL, "vshl.{sign}.x.{vec}"),
    map_op(PTO_VSHR, "vshr.{sign}.x.{vec}"),
    map_op(PTO_VPRELU, "vprelu.x.{vec}"),
    map_op(PTO_VAND, "vand.x.v256fp8{copy}").with_condition(is_float8),
    map_op(PTO_VAND, "vand.x.{raw}").with_byte_registers(),
    map_op(PTO_VOR, "vor.x.v256fp8{copy}").with_condition(is_float8),
    map_op(PTO_VOR, "vor.x.{raw}").with_byte_registers(),
    map_op(PTO_VXOR, "vxor.x.v256fp8{copy}").with_condition(is_float8),
    map_op(PTO_VXOR, "vxor.x.{raw}").with_byte_registers(),
    map_op(PTO_VADDS, "vadds.{sign}.x.{vec}"),
    map_op(PTO_VMULS, "vmuls.{sign}.x.{vec}"),
    map_op(PTO_VMAXS, "vmaxs.{sign}.x.{vec}"),
    map_op(PTO_VMINS, "vmins.{sign}.x.{vec}"),
    map_op(PTO_VSHLS, "vshls.{sign}.x.{vec}"),
    map_op(PTO_VSHRS, "vshrs.{sign}.x.{vec}"),
    map_op(PTO_VLRELU, "vlrelu.x.{vec}"),
    map_op(PTO_VADDC, "vaddc.{signed}"),
    map_op(PTO_VSUBC, "vsubc.{signed}"),
    map_op(PTO_VADDCS, "vaddcs.{signed}"),
    map_op(PTO_VSUBCS, "vsubcs.{signed}"),
    map_op(PTO_VMULL, "vmull.{signed}"),
    map_op(PTO_VMULA, "vmula.{sign}.m.{vec}"),
    map_op(PTO_VMADD, "vmadd.m.{vec}"),
    map_op(PTO_VAXPY, "vaxpy.m.{vec}").with_args(&[
        Operand(fields::SRC1),
        Operand(fields::SRC0),
        Operand(fields::ALPHA),
        Operand(fields::MASK),
    ]),
    map_op(PTO_VEXPDIF, "vexpdif.interleave.{vec:input}")
        .with_condition(|_, op| op.field_type(fields::INPUT) != op.field_type(fields::RESULT))
        .with_args(&[Operands, PARITY]),
    map_op(PTO_VEXPDIF, "vexpdif.{vec:input}").with_args(&[Operands, PARITY]),
    map_op(PTO_VMULSCVT, "vmulscvt.{vec}").with_args(&[Operands, PARITY]),
    map_op(PTO_VCMP, "vcmp.{keyword:cmp_mode}.{sign:src0}.z.{vec:src0}"),
    map_op(PTO_VCMPS, "vcmps.{keyword:cmp_mode}.{sign:src}.z.{vec:src}"),
    map_op(PTO_VCADD, "vcadd.{sign:input}.x.{vec}.{vec:input}"),
    map_op(PTO_VCMAX, "vcmax.{sign}.x.{vec}"),
    map_op(PTO_VCMIN, "vcmin.{sign}.x.{vec}"),
    map_op(PTO_VCBMAX, "vcbmax.{sign}.x.{vec}"),
    map_op(PTO_VCBMIN, "vcbmin.{sign}.x.{vec}"),
    map_op(PTO_VCGADD, "vcgadd.{sign}.x.{vec}"),
    map_op(PTO_VCGMAX, "vcgmax.{sign}.x.{vec}"),
    map_op(PTO_VCGMIN, "vcgmin.{sign}.x.{vec}"),
    map_op(PTO_VCPADD, "vcpadd.x.{vec}"),
    map_op(PTO_CHISTV2, "chistv2.m"),
    map_op(PTO_DHISTV2, "dhistv2.m"),
    map_op(PTO_VBR, "vbr.{vec}"),
    map_op(PTO_VDUP, "vdupm.z.{vec}")
        .with_condition(|_, op| op.get_case(fields::POSITION) == Some(LanePosition::Highest))
        .with_args(DUPLICATE),
    map_op(PTO_VDUP, "vdup.z.{vec}")
        .with_condition(|_, op| op.field_type(fields::INPUT) == op.field_type(fields::RESULT))
        .with_args(DUPLICATE),
    map_op(PTO_VDUP, "vdups.z.{vec}").with_args(DUPLICATE),
    map_op(PTO_VCI, "vci.{vec}").with_args(&[Operands, make_case_arg::<IndexOrder>(fields::ORDER, Some(0))]),
    map_op(PTO_VSEL, "vsel.{vec}"),
    map_op(PTO_VSELR, "vselr.{vec}")
        .with_condition(|_, op| Element::from_field(op, fields::SRC0) == Some(Element::Float("f32", 32)))
        .with_args(&[Computed(emit_table_as_i32), Operand(fields::SRC1)])
        .with_return(ReturnKind::Widened(I32_VECTOR)),
    map_op(PTO_VSELR, "vselr.{raw}").with_byte_registers(),
    map_op(PTO_VSQZ, "vsqz.x.{vec}").with_args(&[Operands, Computed(get_vstur_flag)]),
    map_op(PTO_VUSQZ, "vusqz.m.{vec}"),
    map_op(PTO_VINTLV, "vintlv.v64i32").with_condition(is_bf16_pair),
    map_op(PTO_VINTLV, "vintlv.{vec}"),
    map_op(PTO_VDINTLV, "vdintlv.v64i32").with_condition(is_bf16_pair),
    map_op(PTO_VDINTLV, "vdintlv.{vec}"),
    map_op(PTO_VPACK, "vpack.x.{vec:src}").with_args(&[Operands, REGISTER_HALF]),
    map_op(PTO_VSUNPACK, "vsunpack.{vec}").with_args(UNPACK),
    map_op(PTO_VZUNPACK, "vzunpack.{vec}").with_args(UNPACK),
];

fn is_float8(_: &Emitter, op: Op) -> bool {
    matches!(Element::from_field(op, fields::LHS), Some(Element::Low(LowPrecision::E4M3 | LowPrecision::E5M2)))
}

fn is_bf16_pair(_: &Emitter, op: Op) -> bool {
    Element::from_field(op, fields::LHS) == Some(Element::Bf16Pair)
}

fn emit_table_as_i32(emitter: &mut Emitter, op: Op) -> Result<Value> {
    Ok(emitter.code.write_bitcast(emitter.get_operand(op, fields::SRC0)?, I32_VECTOR))
}

/// This flag makes `vsqz` enqueue its lane count for a `vstur`. With no `vstur` to dequeue it, the queue would fill and stall.
fn get_vstur_flag(emitter: &mut Emitter, op: Op) -> Result<Value> {
    Ok(Value::new_i32(op.results().any(|result| emitter.vstur_sources.contains(&result)).into()))
}
