//! Elementwise ops, comparisons and selection.

use crate::case::{Case, Layout};
use crate::number::*;

type Unary = fn(f64) -> f64;
type Binary = fn(f64, f64) -> f64;

const DIVIDENDS: &[Element] = &[I16, I32, U16, F16, F32];

#[test]
fn unary_ops_match_their_formulas() {
    let ops: [(&str, &[Element], u64, Unary); 9] = [
        ("pto.tabs", &[I8, I16, I32, F16, F32], 0, f64::abs),
        ("pto.tneg", &[I8, I16, U32, F16, BF16, F32], 0, |value| -value),
        ("pto.tnot", INTEGERS, 0, |value| -value - 1.0),
        ("pto.trelu", &[I32, F16, F32], 0, |value| value.max(0.0)),
        ("pto.texp", FLOATS, 1, f64::exp),
        ("pto.tlog", FLOATS, 1, f64::ln),
        ("pto.tsqrt", FLOATS, 0, f64::sqrt),
        ("pto.trecip", FLOATS, 0, f64::recip),
        ("pto.trsqrt", FLOATS, 1, |value| value.sqrt().recip()),
    ];
    for (name, elements, max_ulps, compute) in ops {
        for &element in elements {
            let layout = Layout::new_wide(element);
            let get_source = |row, column| element.make_sample(0, row, column);
            Case::new(format!("{name} ins([a]) outs([out])"))
                .add_source("a", element, layout, get_source)
                .add_result("out", element, layout, |row, column| compute(get_source(row, column)))
                .allow_ulps(max_ulps)
                .check_values();
        }
    }
}

/// `get_rhs` maps a sample to a valid right operand.
fn build_binary_case(name: &str, element: Element, layout: Layout, get_rhs: Unary, compute: Binary) -> Case {
    let get_lhs = |row, column| element.make_sample(0, row, column);
    let get_rhs = |row, column| get_rhs(element.make_sample(1, row, column));
    Case::new(format!("{name} ins([a b]) outs([out])"))
        .add_source("a", element, layout, get_lhs)
        .add_source("b", element, layout, get_rhs)
        .add_result("out", element, layout, |row, column| compute(get_lhs(row, column), get_rhs(row, column)))
}

fn build_scalar_case(op: String, element: Element, scalar_type: Element, scalar: f64, compute: Binary) -> Case {
    let layout = Layout::new_wide(element);
    let get_source = |row, column| element.make_sample(0, row, column);
    Case::new(op).add_source("a", element, layout, get_source).add_scalar("s", scalar_type, scalar).add_result(
        "out",
        element,
        layout,
        |row, column| compute(get_source(row, column), scalar),
    )
}

fn check_binary_ops(ops: &[([&str; 2], &[Element], Binary)]) {
    for &([tile_name, scalar_name], elements, compute) in ops {
        for &element in elements {
            build_binary_case(tile_name, element, Layout::new_wide(element), |value| value, compute).check_values();
            let op = format!("{scalar_name} ins([a s]) outs([out])");
            build_scalar_case(op, element, element, element.make_sample(2, 0, 0), compute).check_values();
        }
    }
}

#[test]
fn arithmetic_matches_its_formulas() {
    check_binary_ops(&[
        (["pto.tadd", "pto.tadds"], NUMBERS, |lhs, rhs| lhs + rhs),
        (["pto.tsub", "pto.tsubs"], NUMBERS, |lhs, rhs| lhs - rhs),
        (["pto.tmul", "pto.tmuls"], FACTORS, |lhs, rhs| lhs * rhs),
        (["pto.tmax", "pto.tmaxs"], NUMBERS, f64::max),
        (["pto.tmin", "pto.tmins"], NUMBERS, f64::min),
    ]);
}

#[test]
fn divisions_match_their_formulas() {
    check_binary_ops(&[
        (["pto.tdiv", "pto.tdivs"], DIVIDENDS, |lhs, rhs| lhs / rhs),
        (["pto.tfmod", "pto.tfmods"], DIVIDENDS, |lhs, rhs| lhs % rhs),
        (["pto.trem", "pto.trems"], DIVIDENDS, compute_floored_remainder),
    ]);
    for &element in DIVIDENDS {
        let op = "pto.tdivs ins([s a]) outs([out])".into();
        build_scalar_case(op, element, element, 1000.0, |tile, scalar| scalar / tile).check_values();
    }
}

#[test]
fn bitwise_ops_match_their_formulas() {
    check_binary_ops(&[
        (["pto.tand", "pto.tands"], INTEGERS, |lhs, rhs| (lhs as i64 & rhs as i64) as f64),
        (["pto.tor", "pto.tors"], INTEGERS, |lhs, rhs| (lhs as i64 | rhs as i64) as f64),
        (["pto.txor", "pto.txors"], INTEGERS, |lhs, rhs| (lhs as i64 ^ rhs as i64) as f64),
    ]);
    let shifts: [([&str; 2], Binary); 2] = [
        (["pto.tshl", "pto.tshls"], |value, count| value * count.exp2()),
        (["pto.tshr", "pto.tshrs"], |value, count| (value / count.exp2()).floor()),
    ];
    for ([tile_name, scalar_name], compute) in shifts {
        for &element in INTEGERS {
            build_binary_case(tile_name, element, Layout::new_wide(element), |count| count.abs() % 8.0, compute)
                .check_values();
            build_scalar_case(format!("{scalar_name} ins([a s]) outs([out])"), element, I32, 3.0, compute)
                .check_values();
        }
    }
}

#[test]
fn leaky_activations_scale_negative_elements() {
    let compute: Binary = |value, slope| if value < 0.0 { value * slope } else { value };
    for &element in FLOATS {
        build_binary_case("pto.tprelu", element, Layout::new_wide(element), |slope| slope, compute).check_values();
        build_scalar_case("pto.tlrelu ins([a s]) outs([out])".into(), element, F32, 0.375, compute).check_values();
    }
}

#[test]
fn dense_and_empty_tiles_have_the_same_formula() {
    for layout in
        [Layout::new_dense([5, 32]), Layout::new_padded([0, 0]), Layout::new_padded([2, 0]), Layout::new_padded([1, 1])]
    {
        for element in [I8, F32] {
            build_binary_case("pto.tsub", element, layout, |value| value, |lhs, rhs| lhs - rhs).check_values();
        }
    }
}

#[test]
fn ops_that_only_the_simulator_has_match_their_formulas() {
    for element in [I16, F32] {
        let layout = Layout::new_wide(element);
        build_binary_case("pto.taddrelu", element, layout, |value| value, |lhs, rhs| (lhs + rhs).max(0.0))
            .select_a3()
            .check_values();
        build_binary_case("pto.tpow", element, layout, |value| value.abs().floor() % 4.0, f64::powf)
            .skip_lowering()
            .check_values();
        build_scalar_case("pto.tpows ins([a s]) outs([out])".into(), element, element, 3.0, f64::powf)
            .skip_lowering()
            .check_values();
    }
    for [source_type, result_type] in [[F16, F16], [F16, F32], [BF16, BF16]] {
        let layout = Layout::new_wide(source_type);
        let get_sample = |seed, row, column| source_type.make_sample(seed, row, column);
        Case::new("pto.taxpy ins([a s]) outs([out])")
            .add_source("a", source_type, layout, |row, column| get_sample(0, row, column))
            .add_scalar("s", source_type, 13.125)
            .add_source("out", result_type, layout, |row, column| get_sample(1, row, column))
            .expect_values(layout.valid, |row, column| get_sample(0, row, column) * 13.125 + get_sample(1, row, column))
            .skip_lowering()
            .check_values();
    }
}

#[test]
fn three_sources_are_combined_from_the_left() {
    let ops =
        [("pto.taddc", 1.0, false), ("pto.tsubc", -1.0, false), ("pto.taddsc", 1.0, true), ("pto.tsubsc", -1.0, true)];
    for (name, sign, has_scalar) in ops {
        for element in [I8, I16, BF16, F32] {
            let layout = Layout::new_wide(element);
            let get_sample = |seed, row, column| element.make_sample(seed, row, column);
            let get_second = |row, column| if has_scalar { 77.0 } else { get_sample(1, row, column) };
            let case = Case::new(format!("{name} ins([a b c]) outs([out])"));
            let case = if has_scalar {
                case.add_scalar("b", element, 77.0)
            } else {
                case.add_source("b", element, layout, get_second)
            };
            case.add_source("a", element, layout, |row, column| get_sample(0, row, column))
                .add_source("c", element, layout, |row, column| get_sample(2, row, column))
                .add_result("out", element, layout, |row, column| {
                    element.round_value(get_sample(0, row, column) + sign * get_second(row, column))
                        + get_sample(2, row, column)
                })
                .check_values();
        }
    }
}

/// The byte `index` of a mask of `column_count` bits.
fn pack_bits(index: usize, column_count: usize, is_set: impl Fn(usize) -> bool) -> f64 {
    (0..8).filter(|bit| 8 * index + bit < column_count && is_set(8 * index + bit)).map(|bit| f64::from(1 << bit)).sum()
}

fn make_mask_layout(layout: Layout) -> Layout {
    Layout { shape: [layout.shape[0], 64], ..Layout::new_dense([layout.valid[0], layout.valid[1].div_ceil(8)]) }
}

#[test]
fn comparisons_pack_one_bit_for_each_element() {
    type Predicate = fn(&f64, &f64) -> bool;
    let modes: [(&str, Predicate); 6] =
        [("eq", f64::eq), ("ne", f64::ne), ("lt", f64::lt), ("le", f64::le), ("gt", f64::gt), ("ge", f64::ge)];
    let elements = [F32, I8, F16, U32, I16, U8, I32].into_iter().cycle();
    for (index, (element, (mode, predicate))) in elements.zip(modes.into_iter().cycle()).take(12).enumerate() {
        let has_scalar = index >= modes.len();
        let layout = Layout::new_padded([3, 267]);
        let get_sample = |seed, row, column| element.make_sample(seed, row, column).trunc() % 3.0;
        let get_rhs = |row, column| if has_scalar { 1.0 } else { get_sample(1, row, column) };
        let name = if has_scalar { "pto.tcmps" } else { "pto.tcmp" };
        let case = Case::new(format!("{name} ins([a b | cmpMode = #pto<cmp {mode}>]) outs([out])"));
        let case = if has_scalar {
            case.add_scalar("b", element, 1.0)
        } else {
            case.add_source("b", element, layout, get_rhs)
        };
        let mask_layout = make_mask_layout(layout);
        case.add_source("a", element, layout, |row, column| get_sample(0, row, column))
            .add_scratch("out", U8, mask_layout)
            .expect_values(mask_layout.valid, |row, index| {
                pack_bits(index, layout.valid[1], |column| {
                    predicate(&get_sample(0, row, column), &get_rhs(row, column))
                })
            })
            .check_values();
    }
}

#[test]
fn selection_follows_the_mask_bits() {
    for name in ["pto.tsel", "pto.tsels", "pto.tpartsel"] {
        for element in [I8, I16, F16, F32] {
            let layout = Layout::new_padded([3, 267]);
            let is_set = |row, column| hash_position(2, row, column).is_multiple_of(2);
            let has_scalar = name == "pto.tsels";
            let get_first = |row, column| element.make_sample(0, row, column);
            let get_second = |row, column| if has_scalar { -5.0 } else { element.make_sample(1, row, column) };
            let case = Case::new(format!("{name} ins([mask a b]) outs([out])"));
            let case = if has_scalar {
                case.add_scalar("b", element, -5.0)
            } else {
                case.add_source("b", element, layout, get_second)
            };
            let case = case.skip_lowering_if(name == "pto.tpartsel");
            case.add_source("mask", U8, make_mask_layout(layout), |row, index| {
                pack_bits(index, usize::MAX, |column| is_set(row, column))
            })
            .add_source("a", element, layout, get_first)
            .add_result("out", element, layout, |row, column| {
                if is_set(row, column) { get_first(row, column) } else { get_second(row, column) }
            })
            .check_values();
        }
    }
}

#[test]
fn a_source_that_is_smaller_than_the_result_is_an_error() {
    Case::new("pto.tneg ins([a]) outs([out])")
        .add_tile("a", F32, Layout::new_dense([2, 8]))
        .add_tile("out", F32, Layout::new_dense([3, 8]))
        .check_error("rows 0..3 and columns 0..8 of a 2x8 tile");
}
