//! Loads and stores between the vector buffer and registers, and sorting within that buffer.

use ptobc::ir::Op;
use ptobc::schema::cases::UpdateMode;
use ptobc::schema::ops::*;
use ptobc::schema::{Granularity, Space, fields};
use ptobc::target::control_words::{Masking, sort, ub};
use ptobc::target::distribution::{Distribution, LaneMapping};

use super::entry::Arg::*;
use super::entry::{Arg, IntrinsicEntry, ReturnKind, make_case_arg, map_op};
use super::names::Element;
use crate::a5::emit::types::get_pointer_type;
use crate::a5::emit::{Emitter, Result, make_unsupported_error};
use crate::analysis::access::Access;
use crate::integer::IntOp;
use crate::integer::Sign::Unsigned;
use crate::llvm::{Scalar, Type, Value};

const DIST: Arg = Computed(encode_distribution);
const STRIDES: Arg = Fields32(ub::BLOCK_STRIDES);

const ZERO: Arg = Constant(Type::I32, 0);
/// The number of AR, the only special register that these ops access.
const AR: Arg = Constant(Type::I16, 74);
const VALUE: Arg = Operand(fields::VALUE);
const MASK: Arg = Operand(fields::MASK);
const DESTINATION: Arg = Operand(fields::DESTINATION);
const GATHER: &[Arg] = &[Operand(fields::SOURCE), Computed(emit_offsets_as_i32), MASK];

pub const ENTRIES: &[IntrinsicEntry] = &[
    map_op(PTO_VLDS, "vldsx1{post}.{mem}").with_byte_registers().with_args(&[Address, DIST, PostUpdateFlag]),
    map_op(PTO_VLDSX2, "vldsx2{post}.{mem}").with_byte_registers().with_args(&[Address, DIST, PostUpdateFlag]),
    map_op(PTO_VSTS, "vstsx1{post}.{mem:value}")
        .with_condition(|_, op| Distribution::from_op(op).is_some_and(|dist| dist.mapping == LaneMapping::FirstElement))
        .with_byte_registers()
        .with_args(&[VALUE, Address, DIST, PostUpdateFlag, Computed(get_undefined_mask)]),
    map_op(PTO_VSTS, "vstsx1{post}.{mem:value}").with_byte_registers().with_args(&[
        VALUE,
        Address,
        DIST,
        PostUpdateFlag,
        MASK,
    ]),
    map_op(PTO_VSTSX2, "vstsx2.{mem}").with_byte_registers().with_args(&[
        Operand(fields::LOW),
        Operand(fields::HIGH),
        Address,
        DIST,
        ZERO,
        MASK,
    ]),
    map_op(PTO_VSLDB, "vsldb{post}.{blocks}").with_byte_registers().with_args(&[
        Operand(fields::SOURCE),
        STRIDES,
        PostUpdateFlag,
        MASK,
    ]),
    map_op(PTO_VSSTB, "vsstb{post}.{blocks:value}").with_byte_registers().with_args(&[
        VALUE,
        DESTINATION,
        STRIDES,
        PostUpdateFlag,
        MASK,
    ]),
    map_op(PTO_VGATHER2, "vgather2.v300.v256{elem:source}")
        .with_condition(|_, op| {
            Element::from_field(op, fields::SOURCE).is_some_and(|element| element.get_bit_width() == 8)
        })
        .with_args(GATHER),
    map_op(PTO_VGATHER2, "vgather2.v300.{signed}").with_args(GATHER),
    map_op(PTO_VGATHER2_BC, "vgather2.bc.{signed}"),
    map_op(PTO_VGATHERB, "vgatherb.v310.{signed}"),
    map_op(PTO_VSCATTER, "vscatter.{signed}.v300"),
    map_op(PTO_PLDS, "plds{post}.b8").with_args(&[Address, DIST, PostUpdateFlag]),
    map_op(PTO_PLDI, "pldi{post}.b8").with_args(&[UnscaledAddress, DIST, PostUpdateFlag]),
    map_op(PTO_PSTS, "psts{post}.b8").with_args(&[VALUE, Address, DIST, PostUpdateFlag]),
    map_op(PTO_PSTI, "psti{post}.b8").with_args(&[VALUE, UnscaledAddress, DIST, PostUpdateFlag]),
    map_op(PTO_VLDAS, "vldas"),
    map_op(PTO_VLDUS, "vldus.post.{mem}").with_required_field(fields::INCREMENT).with_byte_registers().with_args(&[
        Operand(fields::SOURCE),
        Operand(fields::ALIGN),
        Computed(emit_stream_increment),
    ]),
    map_op(PTO_VLDUS, "vldus.{mem}").with_byte_registers().with_return(ReturnKind::ExtraPointer(fields::SOURCE)),
    map_op(PTO_INIT_ALIGN, "init.vector.align.data"),
    map_op(PTO_VSTUS, "vstus{post}.{mem:value}").with_byte_registers().with_args(&[
        VALUE,
        Operand(fields::BASE),
        Computed(emit_stream_increment),
        Operand(fields::ALIGN_IN),
    ]),
    map_op(PTO_VSTUR, "vstur.{mem:value}").with_byte_registers().with_args(&[
        VALUE,
        Operand(fields::BASE),
        Operand(fields::ALIGN_IN),
        make_case_arg::<UpdateMode>(fields::MODE, None),
        ZERO,
    ]),
    map_op(PTO_PSTU, "pstu.b{bits:base}")
        .with_condition(|_, op| op.field_type(fields::VALUE) != Some(&ptobc::ir::Type::Mask(Granularity::B8)))
        .with_args(&[VALUE, Operand(fields::BASE), Operand(fields::ALIGN_IN)]),
    map_op(PTO_VSTAS, "vstas{post}").with_args(&[VALUE, Address, PostUpdateFlag]),
    map_op(PTO_VSTAR, "vstar").with_args(&[Operands, ZERO]),
    map_op(PTO_SPRCLR, "sprclr").with_args(&[AR]),
    map_op(PTO_SPRSTS, "sprsts{post}").with_args(&[AR, Operands, PostUpdateFlag]),
    map_op(PTO_SPRSTI, "sprsti{post}").with_args(&[AR, Operands, PostUpdateFlag]),
    map_op(PTO_MEM_BAR, "mem.bar.{keyword:kind}"),
    map_op(PTO_VBITSORT, "VBS32.V300.{elem:source}")
        .with_condition(|_, op| {
            matches!(Element::from_field(op, fields::SOURCE), Some(Element::Float("f16" | "f32", _)))
        })
        .with_args(&[DESTINATION, Operand(fields::SOURCE), Operand(fields::INDICES), Fields(sort::BITONIC_CONFIG)]),
    map_op(PTO_VMRGSORT4, "VMRGSORT.{elem}.V300").with_args(&[
        DESTINATION,
        Computed(pack_list_addresses),
        Operand(fields::COUNT),
        Operand(fields::CONFIG),
    ]),
];

/// A single-element store ignores its mask, so the mask need not be computed.
fn get_undefined_mask(emitter: &mut Emitter, op: Op) -> Result<Value> {
    Ok(Value::new_undef(emitter.get_operand(op, fields::MASK)?.ty))
}

/// The verifier checks `dist`, so only a store of 64-bit lanes without one has no distribution.
fn encode_distribution(_: &mut Emitter, op: Op) -> Result<Value> {
    let distribution =
        Distribution::from_op(op).ok_or_else(|| make_unsupported_error(op, "lanes of this width need a `dist`"))?;
    Ok(Value::new_i32(distribution.encoding.into()))
}

fn emit_offsets_as_i32(emitter: &mut Emitter, op: Op) -> Result<Value> {
    Ok(emitter.code.write_bitcast(emitter.get_operand(op, fields::OFFSETS)?, Type::new_vector(64, Scalar::Int(32))))
}

/// The increment of an unaligned stream in bytes. The alignment state tracks it, so it cannot be added to the pointer.
fn emit_stream_increment(emitter: &mut Emitter, op: Op) -> Result<Value> {
    let Some(Access { offset: Some(count), unit_bytes, .. }) = Access::from_op(op) else {
        return Err(make_unsupported_error(op, "the element type has no byte size"));
    };
    let count = emitter.get_value(op, count)?;
    if count.as_constant().is_some_and(|count| i32::try_from(count.saturating_mul(unit_bytes)).is_err()) {
        return Err(make_unsupported_error(op, "the increment in bytes must fit 32 bits"));
    }
    let count = emitter.code.write_int_cast(count, Type::I32, Unsigned);
    Ok(emitter.code.write_int_op_imm(IntOp::Mul, count, unit_bytes))
}

/// The four source addresses, packed into one pointer argument.
fn pack_list_addresses(emitter: &mut Emitter, op: Op) -> Result<Value> {
    let mut word = Value::new_i64(0);
    for field in sort::LIST_ADDRESSES {
        let name = field.source.get_op_field().expect("each address is an operand");
        let address = emitter.code.write_to_bits(emitter.get_operand(op, name)?, Type::I64);
        word = field.insert_value(&mut emitter.code, word, address, Masking::Required);
    }
    Ok(emitter.code.write_inttoptr(word, get_pointer_type(Space::Vec)))
}
