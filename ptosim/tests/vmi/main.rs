//! The `pto.vmi` ops, against formulas on logical lanes.
// A table of cases states its tuple type once, where it is used.
#![allow(clippy::type_complexity)]

#[path = "../common/mod.rs"]
mod common;

mod arithmetic;
mod conversions;
mod hazards;
mod lanes;
mod memory;

use common::{Input, Stage, format_kernel, make_zeroed_buffer};
use half::{bf16, f16};

/// The lanes of `!v` and `!m`. A register of 32-bit lanes spans two physical ones.
const LANE_COUNT: usize = 128;
/// The elements of each input buffer.
const ELEMENT_COUNT: usize = 4 * LANE_COUNT;
const BUFFER_BYTES: usize = 4 * ELEMENT_COUNT;

/// The element at each index.
type Formula<'a> = &'a dyn Fn(usize) -> f64;

/// The lanes of `%m`.
fn is_active(lane: usize) -> bool {
    lane % 3 != 1
}

fn apply_mask(lane: usize, value: f64) -> f64 {
    if is_active(lane) { value } else { 0.0 }
}

/// Small integers of both signs, without a zero.
fn get_lhs(index: usize) -> f64 {
    (index * 7 % 41) as f64 * 2.0 - 41.0
}

fn get_rhs(index: usize) -> f64 {
    (index * 5 % 7) as f64 * 2.0 - 7.0
}

/// Floats round to nearest even, and integers wrap. Other types are given as their bits.
fn encode_element(ty: &str, value: f64) -> Vec<u8> {
    let byte_count = match ty {
        "f32" => return (value as f32).to_le_bytes().into(),
        "f16" => return f16::from_f64(value).to_le_bytes().into(),
        "bf16" => return bf16::from_f64(value).to_le_bytes().into(),
        "i32" | "si32" | "ui32" | "!pto.bf16x2" => 4,
        "i16" | "si16" | "ui16" => 2,
        _ => 1,
    };
    (value as i64).to_le_bytes()[..byte_count].into()
}

/// A kernel around `body`, with these definitions:
///
/// - `!v`, `!m` and `!p`: a register, mask and pointer of the type `source_type`; `!w` and `!q`: those of `result_type`.
/// - `%pa` and `%pb`, which point to the two inputs, and `%a` and `%b`, their first lanes.
/// - `%out`, which points to the output; `%m`, the lanes of [`is_active`]; `%c0` to `%c200`, indices.
struct Kernel {
    text: String,
    inputs: [Input; 3],
    result_type: &'static str,
}

impl Kernel {
    fn new([source_type, result_type]: [&'static str; 2], operands: [Formula; 2], body: &str) -> Self {
        let mask_lanes = Vec::from_iter((0..LANE_COUNT).map(|lane| is_active(lane).to_string())).join(", ");
        let indices = [0, 1, 3, 5, 20, 64, 200].map(|index| format!("%c{index} = arith.constant {index} : index\n"));
        let format_transfer = |op: &str, operands: &str, types: &str| {
            format!("pto.{op} {operands}, %size nburst(%one, %size, %size) : {types}, i64, i64, i64, i64\n")
        };
        let body = [
            &indices.concat(),
            &format!(
                "%zero = arith.constant 0 : i64
                %one = arith.constant 1 : i64
                %size = arith.constant {BUFFER_BYTES} : i64
                %third = arith.addi %size, %size : i64
                %pa = pto.castptr %zero : i64 -> !p
                %pb = pto.castptr %size : i64 -> !p
                %out = pto.castptr %third : i64 -> !q\n"
            ),
            &format_transfer("mte_gm_ub", "%ga, %pa, %zero", "!g, !p, i64"),
            &format_transfer("mte_gm_ub", "%gb, %pb, %zero", "!g, !p, i64"),
            &format_transfer("mte_gm_ub", "%gout, %out, %zero", "!h, !q, i64"),
            &format!(
                r#"pto.barrier <PIPE_ALL>
                pto.vecscope {{
                  %m = "pto.vmi.constant_mask"() {{value = dense<[{mask_lanes}]> : tensor<{LANE_COUNT}xi1>}} : () -> !m
                  %a = pto.vmi.vload %pa[%c0] : !p, index -> !v
                  %b = pto.vmi.load %pb[%c0] : !p, index -> !v
                  {body}
                }}
                pto.barrier <PIPE_ALL>
                "#
            ),
            &format_transfer("mte_ub_gm", "%out, %gout", "!q, !h"),
        ];
        let aliases = format!(
            "!v = !pto.vmi.vreg<{LANE_COUNT}x{source_type}>\n!w = !pto.vmi.vreg<{LANE_COUNT}x{result_type}>
            !m = !pto.vmi.mask<{LANE_COUNT}xpred>
            !p = !pto.ptr<{source_type}, ub>\n!q = !pto.ptr<{result_type}, ub>
            !g = !pto.ptr<{source_type}, gm>\n!h = !pto.ptr<{result_type}, gm>\n"
        );
        let text = aliases + &format_kernel("%ga: !g, %gb: !g, %gout: !h", &body.map(String::as_str).concat());
        let [first, second] = operands.map(|formula| {
            let mut bytes =
                Vec::from_iter((0..ELEMENT_COUNT).flat_map(|index| encode_element(source_type, formula(index))));
            bytes.resize(BUFFER_BYTES, 0);
            Input::Buffer(bytes)
        });
        Self { text, inputs: [first, second, make_zeroed_buffer(BUFFER_BYTES)], result_type }
    }

    /// A kernel on [`get_lhs`] and [`get_rhs`] whose input and output have one type.
    fn new_uniform(ty: &'static str, body: &str) -> Self {
        Self::new([ty; 2], [&get_lhs, &get_rhs], body)
    }

    /// The output must have `element_count` elements of `expected`, and then zeros.
    #[track_caller]
    fn check_output(&self, element_count: usize, expected: Formula) {
        let outputs = common::run_kernel(&self.text, Stage::Prepared, &self.inputs);
        let element_bytes = encode_element(self.result_type, 0.0).len();
        for (index, actual) in outputs.buffers[2].chunks(element_bytes).enumerate() {
            let value = if index < element_count { expected(index) } else { 0.0 };
            assert_eq!(actual, encode_element(self.result_type, value), "element {index}, {value}, of\n{}", self.text);
        }
    }

    #[track_caller]
    fn check_error(&self, expected: &str) {
        let message = common::expect_error(&self.text, Stage::Prepared, &self.inputs);
        assert!(message.contains(expected), "{message}");
    }
}

/// `body` defines the register `%r` of the type `!w`.
#[track_caller]
fn check_register(types: [&'static str; 2], operands: [Formula; 2], body: &str, expected: Formula) {
    let body = format!("{body}\npto.vmi.vstore %r, %out[%c0] : !w, !q, index");
    Kernel::new(types, operands, &body).check_output(LANE_COUNT, expected);
}

/// [`check_register`] on [`get_lhs`] and [`get_rhs`].
#[track_caller]
fn check_uniform(ty: &'static str, body: &str, expected: Formula) {
    check_register([ty; 2], [&get_lhs, &get_rhs], body, expected);
}

/// `body` defines the mask `%k` of the type `!m`.
#[track_caller]
fn check_mask(ty: &'static str, operands: [Formula; 2], body: &str, expected: &dyn Fn(usize) -> bool) {
    let body = format!(
        r#"{body}
        %ones = "pto.vmi.constant"() {{value = dense<1> : tensor<{LANE_COUNT}xi8>}} : () -> !w
        pto.vmi.vstore %ones, %out[%c0], %k : !w, !q, index, !m"#
    );
    Kernel::new([ty, "i8"], operands, &body).check_output(LANE_COUNT, &|lane| expected(lane).into());
}
