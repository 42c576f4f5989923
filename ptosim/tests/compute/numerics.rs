//! Remainders, divisions and `high_precision` functions over the whole range of their types.

use crate::case::{Case, Layout};
use crate::number::*;

type Binary = fn(f64, f64) -> f64;

/// Both zeros, subnormal and maximal values, infinities, NaN, and `spread_count` bit patterns across the whole range.
fn list_values(element: Element, spread_count: u64) -> Vec<f64> {
    let bit_width = 8 * element.get_byte_size();
    let infinity = element.encode_value(f64::INFINITY);
    let min_normal = 1 << infinity.trailing_zeros();
    let special =
        [0, 1, 3, min_normal - 1, min_normal, element.encode_value(1.0), infinity - 1, infinity, infinity + 1];
    let signed = special.into_iter().flat_map(|bits| [bits, bits | 1 << (bit_width - 1)]);
    let spread = (1..=spread_count).map(|index| index.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> (64 - bit_width));
    signed.chain(spread).map(|bits| element.decode_bits(bits)).collect()
}

fn list_pairs(element: Element) -> Vec<[f64; 2]> {
    let values = list_values(element, 28);
    let large_quotients =
        [[2000.0, 0.3], [1000.0, 0.01], [-7.0, 3.0], [7.0, -3.0], [-6.0, 3.0], [1e8, 3.0], [-1e-30, 1e-20], [0.9, 0.1]];
    let pairs = values.iter().flat_map(|&lhs| values.iter().map(move |&rhs| [lhs, rhs]));
    pairs.chain(large_quotients.map(|pair| pair.map(|value| element.round_value(value)))).collect()
}

/// `op` reads the first values of `pairs` from `%a`, and the second from `%b`.
fn build_case(op: &str, element: Element, pairs: &[[f64; 2]], compute: Binary) -> Case {
    let layout = Layout::new_padded([1, pairs.len()]);
    Case::new(op)
        .add_source("a", element, layout, |_, index| pairs[index][0])
        .add_source("b", element, layout, |_, index| pairs[index][1])
        .add_result("out", element, layout, |_, index| compute(pairs[index][0], pairs[index][1]))
        .skip_dynamic_form()
}

/// Runs `name` once for each distinct second value of `pairs`, as the scalar.
fn check_scalar_op(name: &str, element: Element, pairs: &[[f64; 2]], compute: Binary) {
    let mut pairs = pairs.to_vec();
    pairs.sort_by_key(|pair| pair[1].to_bits());
    for group in pairs.chunk_by(|first, second| first[1].to_bits() == second[1].to_bits()).step_by(3) {
        build_case(&format!("{name} ins([a s]) outs([out])"), element, group, compute)
            .add_scalar("s", element, group[0][1])
            .check_values();
    }
}

const REMAINDERS: [([&str; 3], Binary); 2] = [
    (["pto.tfmod", "pto.tfmods", "fmod"], |lhs, rhs| lhs % rhs),
    (["pto.trem", "pto.trems", "rem"], compute_floored_remainder),
];

#[test]
fn remainders_of_16_bit_floats_are_exact() {
    for ([tile_name, scalar_name, _], compute) in REMAINDERS {
        build_case(&format!("{tile_name} ins([a b]) outs([out])"), F16, &list_pairs(F16), compute).check_values();
        check_scalar_op(scalar_name, F16, &list_pairs(F16), compute);
    }
    check_scalar_op("pto.tfmods", BF16, &list_pairs(BF16), |lhs, rhs| lhs % rhs);
}

#[test]
fn default_f32_remainders_are_exact_for_quotients_below_2_to_the_48() {
    let mut pairs = list_pairs(F32);
    pairs.retain(|&[lhs, rhs]| {
        !(rhs as f32).is_subnormal() && (!lhs.is_finite() || rhs == 0.0 || (lhs / rhs).abs() < 2f64.powi(48))
    });
    for ([tile_name, scalar_name, _], compute) in REMAINDERS {
        build_case(&format!("{tile_name} ins([a b]) outs([out])"), F32, &pairs, compute).check_values();
        check_scalar_op(scalar_name, F32, &pairs, compute);
    }
}

#[test]
fn high_precision_f32_remainders_are_exact() {
    for ([name, _, prefix], compute) in REMAINDERS {
        let op = format!("{name} ins([a b]) outs([out]) {{precisionType = #pto<{prefix}_precision high_precision>}}");
        build_case(&op, F32, &list_pairs(F32), compute).check_values();
    }
}

#[test]
fn integer_divisions_are_exact_at_the_ends_of_the_range() {
    for element in [I16, U16, I32, U32] {
        let limit = ((8 * element.get_byte_size() - 1) as f64).exp2();
        let values = [1.0, 3.0, -3.0, 6.0, -7.0, 1000.0, limit - 1.0, 1.0 - limit, -limit, limit / 3.0, -1.0]
            .map(|value| element.round_value(value));
        let pairs = Vec::from_iter(values.iter().flat_map(|&lhs| values.map(|rhs| [lhs, rhs])));
        build_case("pto.tdiv ins([a b]) outs([out])", element, &pairs, |lhs, rhs| lhs / rhs).check_values();
        for ([name, ..], compute) in REMAINDERS {
            build_case(&format!("{name} ins([a b]) outs([out])"), element, &pairs, compute).check_values();
        }
    }
}

#[test]
fn high_precision_functions_keep_subnormal_values() {
    let functions: [(&str, &str, u64, Binary); 5] = [
        ("exp", "a", 1, |value, _| value.exp()),
        ("log", "a", 1, |value, _| value.ln()),
        ("sqrt", "a", 0, |value, _| value.sqrt()),
        ("rsqrt", "a b", 1, |value, _| value.sqrt().recip()),
        ("recip", "a", 0, |value, _| value.recip()),
    ];
    for (name, operands, max_ulps, compute) in functions {
        let op = format!(
            "pto.t{name} ins([{operands}]) outs([out]) {{precisionType = #pto<{name}_precision high_precision>}}"
        );
        for (element, max_ulps) in [(F32, max_ulps), (F16, 0)] {
            let values = list_values(element, 300).into_iter().chain([-87.3, -87.34, -95.0, -103.0]);
            let pairs = Vec::from_iter(values.map(|value| [element.round_value(value); 2]));
            build_case(&op, element, &pairs, compute).allow_ulps(max_ulps).check_values();
        }
    }
}

#[test]
fn quotients_with_subnormals_have_their_declared_precision() {
    for (precision, element, max_ulps) in
        [("diff_compensation", F16, 0), ("diff_compensation", F32, 0), ("precision_1ulp_ftz_false", F16, 1)]
    {
        let op = format!("pto.tdiv ins([a b]) outs([out]) {{precisionType = #pto<div_precision {precision}>}}");
        build_case(&op, element, &list_pairs(element), |lhs, rhs| lhs / rhs).allow_ulps(max_ulps).check_values();
    }
}
