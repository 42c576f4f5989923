//! `pto.tcvt`.

use crate::case::{Case, Layout};
use crate::number::*;

fn build_conversion(
    [from, to]: [Element; 2],
    attributes: &str,
    get_source: &dyn Fn(usize, usize) -> f64,
    convert: &dyn Fn(f64) -> f64,
) -> Case {
    let layout = Layout::new_padded([2, 267]);
    Case::new(format!("pto.tcvt ins([a | {attributes}]) outs([out])"))
        .add_source("a", from, layout, get_source)
        .add_result("out", to, layout, |row, column| convert(from.round_value(get_source(row, column))))
}

fn clamp_to_range(element: Element, value: f64) -> f64 {
    match element {
        Element::Signed(bit_width) => {
            value.clamp(-f64::from(bit_width - 1).exp2(), f64::from(bit_width - 1).exp2() - 1.0)
        }
        Element::Unsigned(bit_width) => value.clamp(0.0, f64::from(bit_width).exp2() - 1.0),
        Element::Float(_) => value,
    }
}

#[test]
fn the_default_conversion_rounds_to_nearest_even_and_saturates() {
    let conversions: [(Element, &[Element]); 11] = [
        (I8, &[I16, I32, F16]),
        (U8, &[U16, U32, F16]),
        (I16, &[U8, I32, U32, F16, F32]),
        (U16, &[U8, U32]),
        (I32, &[U8, I16, U16, I64, F32]),
        (U32, &[U8, I16, U16]),
        (I64, &[I32, F32]),
        (F8, &[F32]),
        (F16, &[I8, U8, I16, I32, F32]),
        (BF16, &[I32, F16, F32]),
        (F32, &[I16, I32, I64, F8, F16, BF16]),
    ];
    for (from, result_types) in conversions {
        for &to in result_types {
            let scale = if from.is_float() { 21.25 } else { 70_001.0 };
            let get_source = |row, column| from.make_sample(0, row, column) * if column % 2 == 0 { scale } else { 1.0 };
            let convert = |value: f64| if to.is_float() { value } else { clamp_to_range(to, value.round_ties_even()) };
            build_conversion([from, to], "rmode = #pto<round_mode RINT>", &get_source, &convert).check_values();
        }
    }
}

#[test]
fn each_rounding_mode_matches_its_formula() {
    type Round = fn(f64) -> f64;
    let modes: [(&str, Round); 5] = [
        ("RINT", f64::round_ties_even),
        ("ROUND", f64::round),
        ("FLOOR", f64::floor),
        ("CEIL", f64::ceil),
        ("TRUNC", f64::trunc),
    ];
    let get_source = |row, column| F32.make_sample(0, row, column);
    for (mode, round) in modes {
        for types in [[F32, F32], [F32, I16], [F16, I8]] {
            build_conversion(types, &format!("rmode = #pto<round_mode {mode}>"), &get_source, &round).check_values();
        }
    }
    build_conversion([F32, I32], "rmode = #pto<round_mode NONE>", &get_source, &f64::trunc).check_values();
    build_conversion([F32, F32], "rmode = #pto<round_mode NONE>", &get_source, &f64::round_ties_even).check_values();
}

#[test]
fn a_conversion_without_saturation_wraps_or_overflows() {
    let get_source = |row, column| I32.make_sample(0, row, column) * 1001.0;
    for types in [[I32, I16], [I32, U8], [F32, I16], [F32, F16]] {
        build_conversion(types, "satmode = #pto<saturation_mode OFF>", &get_source, &|value| value).check_values();
    }
    let get_half = |row, column| I32.make_sample(0, row, column) * 17.0;
    build_conversion([F16, I8], "satmode = #pto<saturation_mode OFF>", &get_half, &|value| value).check_values();
    build_conversion([I16, U32], "satmode = #pto<saturation_mode OFF>", &get_half, &|value| value.max(0.0))
        .check_values();
    let clamp_to_f16 = |value: f64| value.clamp(-65504.0, 65504.0);
    build_conversion([F32, F16], "satmode = #pto<saturation_mode ON>", &get_source, &clamp_to_f16).check_values();
}

#[test]
fn packed_floats_have_the_even_value_in_the_low_nibble() {
    const MAGNITUDES: [f64; 8] = [0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0];
    let get_code = |row, column| hash_position(0, row, column) % 16;
    let get_value =
        |row, column| MAGNITUDES[get_code(row, column) % 8] * if get_code(row, column) < 8 { 1.0 } else { -1.0 };
    let get_byte = |row, index: usize| (get_code(row, 2 * index) + 16 * get_code(row, 2 * index + 1)) as f64;
    let packed = Layout::new_padded([2, 75]);
    let unpacked = Layout::new_padded([2, 150]);
    let unpacked = Layout { shape: [packed.shape[0], 2 * packed.shape[1]], ..unpacked };
    Case::new("pto.tcvt ins([a]) outs([out])")
        .add_source("a", BF16, unpacked, get_value)
        .add_result("out", U8, packed, get_byte)
        .declare_type("!pto.f4E2M1x2")
        .check_values();
    Case::new("pto.tcvt ins([a]) outs([out])")
        .add_source("a", U8, packed, get_byte)
        .declare_type("!pto.f4E2M1x2")
        .add_result("out", BF16, unpacked, get_value)
        .skip_lowering()
        .check_values();
}
