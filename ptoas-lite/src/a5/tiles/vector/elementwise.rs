//! Elementwise ops, whose sources are scalars or tiles with the shape of `dst`.

use ptobc::ir::TypeId;
use ptobc::schema::ops::*;
use ptobc::schema::{FieldName, fields};

use super::element::ElementType::{self, *};
use super::element::{FLOATS, INTEGERS, NUMBERS};
use super::lane_computation::Operation::*;
use super::lane_computation::{LaneComputation, OpEntry};
use super::{Input, are_dense, compute_iteration_shape, covers_valid_shape, get_row_major_tile, store_each_register};
use crate::a5::masked_builder::LaneType;
use crate::a5::tiles::{ExpansionContext, Result, Tile};

const DIVISION_TYPES: &[ElementType] = &[I16, I32, U16, U32, F16, F32];

pub const OPS: [OpEntry; 41] = [
    (PTO_TABS, MicroOp(PTO_VABS), &[I8, I16, I32, F16, F32]),
    (PTO_TNEG, Negation, &[I8, I16, I32, U16, U32, F16, Bf16, F32]),
    (PTO_TNOT, MicroOp(PTO_VNOT), INTEGERS),
    (PTO_TRELU, MicroOp(PTO_VRELU), &[I32, F16, F32]),
    (PTO_TEXP, Exponential, FLOATS),
    (PTO_TLOG, Logarithm, FLOATS),
    (PTO_TSQRT, SquareRoot, FLOATS),
    (PTO_TRECIP, Reciprocal, FLOATS),
    (PTO_TRSQRT, ReciprocalSqrt, FLOATS),
    (PTO_TADD, MicroOp(PTO_VADD), NUMBERS),
    (PTO_TADDS, MicroOp(PTO_VADD), NUMBERS),
    (PTO_TSUB, MicroOp(PTO_VSUB), NUMBERS),
    (PTO_TSUBS, MicroOp(PTO_VSUB), NUMBERS),
    (PTO_TMUL, MicroOp(PTO_VMUL), NUMBERS),
    (PTO_TMULS, MicroOp(PTO_VMUL), NUMBERS),
    (PTO_TMAX, MicroOp(PTO_VMAX), NUMBERS),
    (PTO_TMAXS, MicroOp(PTO_VMAX), NUMBERS),
    (PTO_TMIN, MicroOp(PTO_VMIN), NUMBERS),
    (PTO_TMINS, MicroOp(PTO_VMIN), NUMBERS),
    (PTO_TDIV, Division, DIVISION_TYPES),
    (PTO_TDIVS, Division, DIVISION_TYPES),
    (PTO_TFMOD, TruncatedRemainder, DIVISION_TYPES),
    (PTO_TFMODS, TruncatedRemainder, &[I16, I32, U16, U32, F16, Bf16, F32]),
    (PTO_TREM, FlooredRemainder, DIVISION_TYPES),
    (PTO_TREMS, FlooredRemainder, DIVISION_TYPES),
    (PTO_TPRELU, MicroOp(PTO_VPRELU), FLOATS),
    (PTO_TLRELU, MicroOp(PTO_VPRELU), FLOATS),
    (PTO_TAND, MicroOp(PTO_VAND), INTEGERS),
    (PTO_TANDS, MicroOp(PTO_VAND), INTEGERS),
    (PTO_TOR, MicroOp(PTO_VOR), INTEGERS),
    (PTO_TORS, MicroOp(PTO_VOR), INTEGERS),
    (PTO_TXOR, MicroOp(PTO_VXOR), INTEGERS),
    (PTO_TXORS, MicroOp(PTO_VXOR), INTEGERS),
    (PTO_TSHL, MicroOp(PTO_VSHL), INTEGERS),
    (PTO_TSHLS, MicroOp(PTO_VSHL), INTEGERS),
    (PTO_TSHR, MicroOp(PTO_VSHR), INTEGERS),
    (PTO_TSHRS, MicroOp(PTO_VSHR), INTEGERS),
    (PTO_TADDC, ThenAdd(PTO_VADD), NUMBERS),
    (PTO_TADDSC, ThenAdd(PTO_VADD), NUMBERS),
    (PTO_TSUBC, ThenAdd(PTO_VSUB), NUMBERS),
    (PTO_TSUBSC, ThenAdd(PTO_VSUB), NUMBERS),
];

pub fn expand_elementwise(context: &mut ExpansionContext) -> Result {
    let destination = get_row_major_tile(context, fields::DST)?;
    let computation = LaneComputation::new(context, &OPS, destination)?;
    let names = context.get_op().def().operands.iter().map(|group| group.field);
    let names: Vec<_> = names.filter(|name| ![fields::TMP, fields::DST].contains(name)).collect();
    let inputs = names.iter().map(|&name| get_input(context, name, &destination)).collect::<Result<Vec<_>>>()?;

    let mut sources = inputs.iter().filter_map(Input::as_tile);
    let is_dense = sources.clone().all(|tile| tile.ty.valid == destination.ty.valid)
        && are_dense(sources.clone().chain([destination]));
    context.require_supported(
        sources.all(|tile| covers_valid_shape(&tile, &destination)),
        "for sources with the valid shape of `dst`",
    )?;
    let shape = compute_iteration_shape(context, &destination, is_dense);
    store_each_register(context, &destination, shape, |masked, position| {
        let operands: Vec<_> = inputs.iter().map(|input| input.load_value(masked.builder, position)).collect();
        computation.create_result(masked, &operands)
    });
    Ok(())
}

/// Resolves the operand `name`. A scalar shift count is cast to `i16` for every element type, and the `f32` slope of
/// `pto.tlrelu` is cast to the element type.
fn get_input(context: &mut ExpansionContext, name: FieldName, destination: &Tile) -> Result<Input> {
    let value = context.get_operand(name)?;
    let ty = context.module.type_id(value);
    let bit_width = context.module.type_of(value).bits();
    let (cast_kind, expected_type) = match (context.get_op().kind(), name) {
        (PTO_TLRELU, fields::SCALAR) => (ARITH_TRUNCF, destination.ty.element),
        (PTO_TSHLS | PTO_TSHRS, fields::SCALAR) => {
            context.require_supported(
                [TypeId::I8, TypeId::I16, TypeId::I32, TypeId::I64].contains(&ty),
                "with a signless count",
            )?;
            (if bit_width < Some(16) { ARITH_EXTUI } else { ARITH_TRUNCI }, TypeId::I16)
        }
        _ => return Input::from_operand(context, name, destination),
    };
    Ok(Input::Scalar(if ty == expected_type {
        value
    } else {
        context.create_value(cast_kind, &[value], expected_type)
    }))
}

pub fn expand_scalar_broadcast(context: &mut ExpansionContext) -> Result {
    let destination = get_row_major_tile(context, fields::DST)?;
    ElementType::require_one_of(context, &destination, NUMBERS)?;
    let scalar = context.get_operand(fields::SCALAR)?;
    let shape = compute_iteration_shape(context, &destination, are_dense([destination]));
    store_each_register(context, &destination, shape, |masked, _| {
        masked.create_vdup(scalar, LaneType::Element(destination.ty.element))
    });
    Ok(())
}
