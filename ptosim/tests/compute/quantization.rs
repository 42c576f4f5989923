//! Conversions between floats and scaled narrow types.

use crate::case::{Case, Layout};
use crate::number::*;

#[test]
fn quantization_scales_offsets_rounds_and_saturates() {
    let layout = Layout::new_wide(F32);
    let get_source = |row, column| F32.make_sample(0, row, column);
    let get_scale = |row: usize, _| [0.5, 4.0, 20.0][row];
    for (element, operands, quant_type, offset, [min, max]) in
        [(I8, "a scale", "SYM", 0.0, [-128.0, 127.0]), (U8, "a scale offset", "ASYM", 100.5, [0.0, 255.0])]
    {
        let build_case = || {
            Case::new(format!(
                "pto.tquant ins([{operands}]) outs([out]) {{quant_type = #pto<quant_type INT8_{quant_type}>}}"
            ))
            .add_source("a", F32, layout, get_source)
            .add_source("scale", F32, Layout::new_column(3), get_scale)
            .add_source("offset", F32, Layout::new_column(3), |_, _| offset)
            .add_result("out", element, layout, |row, column| {
                (get_source(row, column) * get_scale(row, 0) + offset).round_ties_even().clamp(min, max)
            })
        };
        build_case().skip_lowering().check_values();
        build_case().select_a3().skip_dynamic_form().check_values();
    }
}

#[test]
fn dequantization_subtracts_the_offset_and_scales() {
    for element in [I8, I16] {
        let layout = Layout::new_padded([3, 139]);
        let get_source = |row, column| element.make_sample(0, row, column);
        let [get_scale, get_offset] = [1, 2].map(|seed| move |row, _| F32.make_sample(seed, row, 0));
        Case::new("pto.tdequant ins([a scale offset]) outs([out])")
            .add_source("a", element, layout, get_source)
            .add_source("scale", F32, Layout::new_column(3), get_scale)
            .add_source("offset", F32, Layout::new_column(3), get_offset)
            .add_result("out", F32, layout, |row, column| {
                (get_source(row, column) - get_offset(row, 0)) * get_scale(row, 0)
            })
            .check_values();
    }
}

/// The code of the `e2m1` value that is nearest to `value`, the even one on a tie.
fn encode_e2m1(value: f64) -> usize {
    let distances = [0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0].map(|magnitude: f64| (magnitude - value.abs()).abs());
    (0..8).min_by_key(|&code| (distances[code].to_bits(), code % 2)).unwrap() + 8 * usize::from(value < 0.0)
}

#[test]
fn an_mx_group_shares_one_exponent() {
    // The element type, the largest result, whether the algorithm is `nv`, the group axis, and `interleave`.
    let forms = [
        (F32, 448.0, false, 1, false),
        (F32, 448.0, true, 0, false),
        (F16, 448.0, false, 1, false),
        (BF16, 6.0, false, 0, true),
        (BF16, 6.0, true, 0, false),
    ];
    for (element, largest, is_nv, axis, interleaves) in forms {
        let shape = if axis == 0 { [64, 64] } else { [4, 128] };
        let group_shape = if axis == 0 { [2, 64] } else { [1, 16] };
        let get_group =
            |row: usize, column: usize| if axis == 0 { row / 32 * 64 + column } else { row * 4 + column / 32 };
        let get_source =
            |row, column| element.make_sample(0, row, column) * f64::from(1 << (get_group(row, column) % 5));
        let mut maxima = vec![0.0_f64; group_shape[0] * group_shape[1]];
        for index in 0..shape[0] * shape[1] {
            let [row, column] = [index / shape[1], index % shape[1]];
            maxima[get_group(row, column)] = maxima[get_group(row, column)].max(get_source(row, column).abs());
        }
        let get_exponent = |group: usize| {
            if is_nv {
                (maxima[group] / largest).log2().ceil()
            } else {
                maxima[group].log2().floor() - f64::log2(largest).floor()
            }
        };
        let get_scaled = |row, column| {
            (get_source(row, column) / get_exponent(get_group(row, column)).exp2()).clamp(-largest, largest)
        };
        let group_layout =
            Layout { shape: [group_shape[0], if axis == 0 { 64 } else { 128 }], ..Layout::new_dense(group_shape) };
        let case = Case::new(format!(
            "pto.tquant.mx ins([a]) outs([out exp maxima scaling]) {{quant_type = #pto<quant_type {}>, \
            quantScaleAlg = #pto<quant_scale_alg {}>, grpAxis = #pto<mx_group_axis axis{axis}>, interleave = {interleaves}}}",
            if largest == 6.0 { "MXFP4_E2M1" } else { "MXFP8" },
            if is_nv { "nv" } else { "ocp" }
        ));
        let case = if largest == 6.0 {
            let get_byte = |row, index: usize| {
                (encode_e2m1(get_scaled(row, 2 * index)) + 16 * encode_e2m1(get_scaled(row, 2 * index + 1))) as f64
            };
            case.add_result("out", U8, Layout::new_dense([shape[0], shape[1] / 2]), get_byte)
                .declare_type("!pto.f4E2M1x2")
        } else {
            case.add_result("out", F8, Layout::new_dense(shape), get_scaled).declare_type("i8")
        };
        let case = if interleaves {
            case.add_result("exp", U8, Layout::new_dense([1, 128]), |_, column| {
                127.0 + get_exponent(column % 2 * 64 + column / 2)
            })
        } else {
            case.add_result("exp", U8, group_layout, |row, column| 127.0 + get_exponent(row * 64 + column))
        };
        case.add_source("a", element, Layout::new_dense(shape), get_source)
            .add_result("maxima", element, group_layout, |row, column| maxima[row * 64 + column])
            .add_result("scaling", if element == F32 { F32 } else { BF16 }, group_layout, |row, column| {
                (-get_exponent(row * 64 + column)).exp2()
            })
            .declare_type(if element == F32 {
                "f32"
            } else if element == F16 {
                "f16"
            } else {
                "bf16"
            })
            .skip_dynamic_form()
            .skip_lowering()
            .check_values();
    }
}
