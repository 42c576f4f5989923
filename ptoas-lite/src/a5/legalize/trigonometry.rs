//! Sine and cosine of one `f32`: Taylor series around the nearest multiple of pi/2.

use std::f64::consts::{FRAC_2_PI, FRAC_PI_2};

use ptobc::ir::{OpId, ValueId};
use ptobc::schema::cases::ArithCmpf;
use ptobc::schema::ops::*;
use ptobc::schema::{OpKind, fields};

use crate::rewrite::Builder;

pub fn expand_sin_cos(builder: &mut Builder, id: OpId) -> Option<ValueId> {
    let op = builder.module.op(id);
    let angle = op.operand(fields::VALUE)?;
    let phase = usize::from(op.kind() == PTO_COS);
    let ty = builder.module.type_id(angle);
    let create_with_constant = |builder: &mut Builder, kind: OpKind, value, constant| {
        let constant = builder.create_float(ty, constant);
        builder.create_same_type(kind, &[value, constant])
    };
    // Range reduction: returns the nearest number of periods, and the remainder.
    let reduce_range = |builder: &mut Builder, value, period, frequency| {
        let periods = create_with_constant(builder, ARITH_MULF, value, frequency);
        let count = builder.create_same_type(PTO_ROUND, &[periods]);
        let multiple = create_with_constant(builder, ARITH_MULF, count, period);
        (count, builder.create_same_type(ARITH_SUBF, &[value, multiple]))
    };
    let (quadrant_count, reduced_angle) = reduce_range(builder, angle, FRAC_PI_2, FRAC_2_PI);
    let (_, quadrant) = reduce_range(builder, quadrant_count, 4.0, 0.25);
    let zero = builder.create_float(ty, 0.0);
    let wrapped = create_with_constant(builder, ARITH_ADDF, quadrant, 4.0);
    let is_negative = builder.create_cmpf(ArithCmpf::Olt, [quadrant, zero]);
    let quadrant = builder.create_value(ARITH_SELECT, &[is_negative, wrapped, quadrant], ty);

    let square = builder.create_same_type(ARITH_MULF, &[reduced_angle, reduced_angle]);
    let cube = builder.create_same_type(ARITH_MULF, &[reduced_angle, square]);
    let higher_terms = create_taylor_series(builder, square, 3, 6)?;
    let correction = builder.create_same_type(ARITH_MULF, &[cube, higher_terms]);
    let sine = builder.create_same_type(ARITH_SUBF, &[reduced_angle, correction]);
    let cosine = create_taylor_series(builder, square, 0, 8)?;
    let negated = [sine, cosine].map(|value| builder.create_same_type(ARITH_SUBF, &[zero, value]));
    // The sine in each quadrant; the cosine is one quadrant ahead.
    let sines = [[sine, cosine], negated].concat();
    Some((1..4).fold(sines[phase], |result, index| {
        let number = builder.create_float(ty, index as f64);
        let is_in_quadrant = builder.create_cmpf(ArithCmpf::Oeq, [quadrant, number]);
        builder.create_value(ARITH_SELECT, &[is_in_quadrant, sines[(index + phase) % 4], result], ty)
    }))
}

/// `1/first! - square/(first + 2)! + square^2/(first + 4)! - ...`, by Horner's rule.
fn create_taylor_series(builder: &mut Builder, square: ValueId, first: i32, term_count: i32) -> Option<ValueId> {
    let ty = builder.module.type_id(square);
    let compute_coefficient = |term| (-1f64).powi(term) / (1..=first + 2 * term).map(f64::from).product::<f64>();
    let coefficients: Vec<ValueId> =
        (0..term_count).map(|term| builder.create_float(ty, compute_coefficient(term))).collect();
    coefficients.into_iter().rev().reduce(|sum, next| builder.create_same_type(PTO_FMA, &[sum, square, next]))
}
