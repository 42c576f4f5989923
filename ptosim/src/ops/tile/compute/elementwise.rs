//! Elementwise ops on tiles and scalars.

use ptobc::schema::cases::RsqrtPrecision;
use ptobc::schema::fields;
use ptobc::schema::ops::*;

use super::operands::{Input, get_input, get_scalar_input, get_tile_of, resolve_binary, resolve_cast, resolve_unary};
use crate::element::BinaryOp::{self, *};
use crate::element::FmaKernel;
use crate::element::UnaryOp::{self, *};
use crate::ops::tile::Matrix;
use crate::program::{OpContext, OpEntry, Result};

pub const OPS: &[OpEntry] = &[
    (&[PTO_TABS], |context| compile_unary(context, &[Abs])),
    (&[PTO_TNEG], |context| compile_unary(context, &[Neg])),
    (&[PTO_TNOT], |context| compile_unary(context, &[Not])),
    (&[PTO_TRELU], |context| compile_unary(context, &[Relu])),
    (&[PTO_TEXP], |context| compile_unary(context, &[Exp])),
    (&[PTO_TLOG], |context| compile_unary(context, &[Log])),
    (&[PTO_TRECIP], |context| compile_unary(context, &[Recip])),
    (&[PTO_TSQRT], |context| compile_unary(context, &[Sqrt])),
    (&[PTO_TRSQRT], compile_reciprocal_sqrt),
    (&[PTO_TADD, PTO_TADDS], |context| compile_binary(context, &[Add])),
    (&[PTO_TSUB, PTO_TSUBS], |context| compile_binary(context, &[Sub])),
    (&[PTO_TMUL, PTO_TMULS], |context| compile_binary(context, &[Mul])),
    (&[PTO_TDIV, PTO_TDIVS], |context| compile_binary(context, &[Div])),
    (&[PTO_TMAX, PTO_TMAXS], |context| compile_binary(context, &[Max])),
    (&[PTO_TMIN, PTO_TMINS], |context| compile_binary(context, &[Min])),
    (&[PTO_TFMOD, PTO_TFMODS], |context| compile_binary(context, &[Fmod])),
    (&[PTO_TREM, PTO_TREMS], |context| compile_binary(context, &[Rem])),
    (&[PTO_TPOW, PTO_TPOWS], |context| compile_binary(context, &[Pow])),
    (&[PTO_TPRELU, PTO_TLRELU], |context| compile_binary(context, &[Prelu])),
    (&[PTO_TAND, PTO_TANDS], |context| compile_binary(context, &[And])),
    (&[PTO_TOR, PTO_TORS], |context| compile_binary(context, &[Or])),
    (&[PTO_TXOR, PTO_TXORS], |context| compile_binary(context, &[Xor])),
    (&[PTO_TSHL, PTO_TSHLS], |context| compile_binary(context, &[Shl])),
    (&[PTO_TSHR, PTO_TSHRS], |context| compile_binary(context, &[Shr])),
    (&[PTO_TADDRELU], |context| compile_binary(context, &[AddRelu])),
    (&[PTO_TADDC, PTO_TADDSC], |context| compile_binary(context, &[Add, Add])),
    (&[PTO_TSUBC, PTO_TSUBSC], |context| compile_binary(context, &[Sub, Add])),
    (&[PTO_TAXPY], compile_axpy),
];

/// Applies `ops` in order, and rounds each result to the element type.
fn compile_unary(context: &mut OpContext, ops: &[UnaryOp]) -> Result {
    context.mark_read(&[fields::PRECISION_TYPE]);
    let destination = context.get_tile(fields::DST)?;
    let source = get_tile_of(context, fields::SRC, destination.element)?;
    let kernels = ops.iter().map(|&op| resolve_unary(context, op, source.element)).collect::<Result<Vec<_>>>()?;
    context.emit(move |machine| {
        let values = machine.read_operand(source, machine.get_operand_shape(destination))?;
        machine.write_result(destination, &kernels.iter().fold(values, |values, kernel| values.map_unary(kernel)))
    })
}

fn compile_reciprocal_sqrt(context: &mut OpContext) -> Result {
    let is_precise = context.find_case(fields::PRECISION_TYPE)? == Some(RsqrtPrecision::HighPrecision);
    compile_unary(context, if is_precise { &[Rsqrt] } else { &[Sqrt, Recip] })
}

/// A left fold of the sources, each a tile or a scalar. `ops` has one op for each source after the first.
fn compile_binary(context: &mut OpContext, ops: &[BinaryOp]) -> Result {
    context.mark_read(&[fields::PRECISION_TYPE]);
    let destination = context.get_tile(fields::DST)?;
    let element = destination.element;
    let names = context.op.def().operands;
    let first_input = get_input(context, names[0].field, element)?;
    let mut stages = Vec::new();
    for (&op, name) in ops.iter().zip(&names[1..]) {
        stages.push((resolve_binary(context, op, element)?, get_input(context, name.field, element)?));
    }
    context.emit(move |machine| {
        let shape = machine.get_operand_shape(destination);
        let mut lhs = first_input.read_matrix(machine, shape)?;
        for (kernel, input) in &stages {
            let mut result = Matrix::new_zeroed(element, shape);
            match input {
                &Input::Tile(rhs) => {
                    kernel.apply(&lhs.bytes, &machine.read_operand(rhs, shape)?.bytes, &mut result.bytes)
                }
                Input::Scalar(rhs) => kernel.apply_scalar(&lhs.bytes, rhs.get_bits(machine), &mut result.bytes),
            }
            lhs = result;
        }
        machine.write_result(destination, &lhs)
    })
}

/// `dst += src * scalar`, with one rounding.
fn compile_axpy(context: &mut OpContext) -> Result {
    let source = context.get_tile(fields::SRC)?;
    let destination = context.get_tile(fields::DST)?;
    let element = destination.element;
    let scalar = get_scalar_input(context, fields::SCALAR, element)?;
    let widening = resolve_cast(context, source.element, element)?;
    let kernel = context.require_some(FmaKernel::resolve(element), "with this element type")?;
    context.emit(move |machine| {
        let shape = machine.get_operand_shape(destination);
        let values = machine.read_operand(source, shape)?.convert_elements(widening, element);
        let factors = Matrix::new_filled(element, shape, scalar.get_bits(machine));
        let addends = machine.read_operand(destination, shape)?;
        let mut result = Matrix::new_zeroed(element, shape);
        kernel.apply(&values.bytes, &factors.bytes, &addends.bytes, &mut result.bytes);
        machine.write_result(destination, &result)
    })
}
