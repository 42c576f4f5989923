//! Conversions between lane types. The verifier ensures that an op has exactly the attributes that its types require.

use ptobc::ir::Op;
use ptobc::schema::cases::{VectorPart, VectorRounding, VectorSaturation};
use ptobc::schema::fields;
use ptobc::schema::ops::*;

use super::entry::Arg::*;
use super::entry::{Arg, IntrinsicEntry, make_case_arg, map_op};
use super::names::Element;
use crate::llvm::LowPrecision;

const ROUND: Arg = make_case_arg::<VectorRounding>(fields::RND, None);
const SATURATE: Arg = make_case_arg::<VectorSaturation>(fields::SAT, None);
const PART: Arg = make_case_arg::<VectorPart>(fields::PART, None);

const DEFAULT_ARGS: &[Arg] = &[Operands, ROUND, SATURATE, PART];

pub const ENTRIES: &[IntrinsicEntry] = &[
    map_op(PTO_VCVT, "vcvtff.bf162f16.x")
        .with_condition(|_, op| {
            get_element_types(op) == [Some(Element::Float("bf16", 16)), Some(Element::Float("f16", 16))]
        })
        .with_args(&[Operands, SATURATE, ROUND]),
    map_op(PTO_VCVT, "vcvtff2.{elem:input}2{elem}.x")
        .with_condition(|_, op| get_element_types(op).into_iter().any(is_float4))
        .with_args(DEFAULT_ARGS),
    map_op(PTO_VCVT, "vcvtff.{elem:input}2{elem}.x")
        .with_condition(|_, op| get_integer_flags(op) == [false, false])
        .with_args(DEFAULT_ARGS),
    map_op(PTO_VCVT, "vcvtfi.{elem:input}2{elem}.x")
        .with_condition(|_, op| get_integer_flags(op) == [false, true])
        .with_args(DEFAULT_ARGS),
    map_op(PTO_VCVT, "vcvtif.{elem:input}2{elem}.x")
        .with_condition(|_, op| get_integer_flags(op) == [true, false])
        .with_args(DEFAULT_ARGS),
    map_op(PTO_VCVT, "vcvtii.{elem:input}2{elem}.x").with_args(DEFAULT_ARGS),
    map_op(PTO_VTRC, "vtrc.{elem}.x").with_args(&[
        Operand(fields::INPUT),
        make_case_arg::<VectorRounding>(fields::ROUND_MODE, None),
        Operand(fields::MASK),
    ]),
];

fn get_element_types(op: Op) -> [Option<Element>; 2] {
    [fields::INPUT, fields::RESULT].map(|field| Element::from_field(op, field))
}

fn get_integer_flags(op: Op) -> [bool; 2] {
    get_element_types(op).map(|element| matches!(element, Some(Element::Int { .. })))
}

fn is_float4(element: Option<Element>) -> bool {
    matches!(element, Some(Element::Low(LowPrecision::E1M2x2 | LowPrecision::E2M1x2)))
}
