//! Row and column reductions, and partial ops.

use crate::case::{Case, Layout};
use crate::number::*;

type Binary = fn(f64, f64) -> f64;

/// Mostly 1 and -1, so that a product is exact in any order.
fn make_factor(element: Element, row: usize, column: usize) -> f64 {
    element.make_sample(0, row, column).signum() * if (row + column) % 31 == 2 { 3.0 } else { 1.0 }
}

fn build_reduction(
    name: &str,
    element: Element,
    layout: Layout,
    get_source: &dyn Fn(usize, usize) -> f64,
    combine: Binary,
) -> Case {
    let [row_count, column_count] = layout.valid;
    let case = Case::new(format!("{name} ins([a]) outs([out])")).add_source("a", element, layout, get_source);
    if name.starts_with("pto.trow") {
        // Both forms of a result tile.
        let result_layout =
            if element.is_float() { Layout::new_column(row_count) } else { Layout::new_padded([row_count, 1]) };
        case.add_result("out", element, result_layout, |row, _| {
            (0..column_count).map(|column| get_source(row, column)).reduce(combine).unwrap()
        })
    } else {
        case.add_result("out", element, Layout::new_padded([1, column_count]), |_, column| {
            (0..row_count).map(|row| get_source(row, column)).reduce(combine).unwrap()
        })
    }
}

#[test]
fn sums_and_extrema_match_their_formulas() {
    let ops: [(&str, &[Element], Binary); 6] = [
        ("pto.trowsum", &[I16, U16, I32, F16, F32], |lhs, rhs| lhs + rhs),
        ("pto.trowmax", &[I8, U8, I16, U32, F16, F32], f64::max),
        ("pto.trowmin", &[I8, U8, U16, I32, F16, F32], f64::min),
        ("pto.tcolsum", NUMBERS, |lhs, rhs| lhs + rhs),
        ("pto.tcolmax", NUMBERS, f64::max),
        ("pto.tcolmin", NUMBERS, f64::min),
    ];
    for (name, elements, combine) in ops {
        for &element in elements {
            // The extrema of row 1 are in the tail.
            let layout = Layout::new_wide(element);
            let get_source = |row, column| match element.make_sample(0, row, column) {
                sample if row == 1 && column + 11 < layout.valid[1] => sample.signum() * 2.0,
                sample => sample,
            };
            build_reduction(name, element, layout, &get_source, combine).check_values();
        }
    }
}

#[test]
fn products_match_their_formula() {
    for (name, elements) in [("pto.trowprod", &[I16, I32, F16, F32][..]), ("pto.tcolprod", FACTORS)] {
        for &element in elements {
            let get_source = |row, column| make_factor(element, row, column);
            build_reduction(name, element, Layout::new_wide(element), &get_source, |lhs, rhs| lhs * rhs).check_values();
        }
    }
}

#[test]
fn sums_and_products_of_16_bit_floats_accumulate_in_f32() {
    let get_addend = |index: usize| if index == 0 { 2048.0 } else { 0.5 };
    let get_factor = |index: usize| if index % 4 < 2 { 512.0 } else { 1.0 / 512.0 };
    let wide = Layout::new_padded([2, 200]);
    let tall = Layout::new_padded([40, 3]);
    build_reduction("pto.trowsum", F16, wide, &|_, column| get_addend(column), |lhs, rhs| lhs + rhs).check_values();
    build_reduction("pto.trowprod", F16, Layout::new_padded([2, 8]), &|_, column| get_factor(column), |lhs, rhs| {
        lhs * rhs
    })
    .check_values();
    for element in [F16, BF16] {
        build_reduction("pto.tcolsum", element, tall, &|row, _| get_addend(row), |lhs, rhs| lhs + rhs).check_values();
        build_reduction("pto.tcolprod", element, tall, &|row, _| get_factor(row), |lhs, rhs| lhs * rhs).check_values();
    }
}

/// 2^24 + 1 rounds to 2^24 in `f32`, so the sum shows which elements were added first.
const LARGE: f64 = 16_777_216.0;

#[test]
fn a_row_is_summed_in_the_order_of_its_chip() {
    // The A5 sums each register first. A2/A3 first adds the registers lane by lane.
    let build_sum = |expected: f64| {
        let get_source = |_, column| match column {
            0 => LARGE,
            64 | 65 => 1.0,
            _ => 0.0,
        };
        Case::new("pto.trowsum ins([a]) outs([out])")
            .add_source("a", F32, Layout::new_padded([1, 200]), get_source)
            .add_result("out", F32, Layout::new_column(1), |_, _| expected)
    };
    build_sum(LARGE + 2.0).check_values();
    build_sum(LARGE).select_a3().check_values();
}

#[test]
fn a_binary_column_sum_adds_the_unpaired_row_as_its_chip_does() {
    let build_sum = |expected: f64| {
        let layout = Layout::new_padded([5, 9]);
        Case::new("pto.tcolsum ins([a tmp | isBinary = true]) outs([out])")
            .add_source("a", F32, layout, |row, _| [LARGE, 0.0, 1.0, 0.0, 1.0][row])
            .add_scratch("tmp", F32, layout)
            .add_result("out", F32, Layout::new_padded([1, 9]), |_, _| expected)
            .skip_dynamic_form()
    };
    build_sum(LARGE + 2.0).skip_lowering().check_values();
    build_sum(LARGE).select_a3().check_values();
}

#[test]
fn arg_reductions_give_the_first_index_of_the_extremum() {
    let ops: [(&str, &[Element], Binary); 4] = [
        ("pto.trowargmax", &[I16, U32, F16, BF16, F32], f64::max),
        ("pto.trowargmin", &[U16, I32, F16, BF16, F32], f64::min),
        ("pto.tcolargmax", &[I8, I16, U32, F16, F32], f64::max),
        ("pto.tcolargmin", &[U8, U16, I32, F16, F32], f64::min),
    ];
    for (name, elements, combine) in ops {
        for &element in elements {
            let layout = Layout::new_wide(element);
            let [row_count, column_count] = layout.valid;
            // Row 0 has many ties, and the extrema of row 1 are in the tail.
            let get_source = |row, column| match element.make_sample(0, row, column) {
                sample if row == 0 || row == 1 && column + 11 < column_count => sample.signum() * 2.0,
                sample => sample,
            };
            let reduces_rows = name.starts_with("pto.trow");
            let list_line = |row, column| match reduces_rows {
                true => Vec::from_iter((0..column_count).map(|column| get_source(row, column))),
                false => Vec::from_iter((0..row_count).map(|row| get_source(row, column))),
            };
            let get_extremum = |row, column| list_line(row, column).into_iter().reduce(combine).unwrap();
            let get_index = |row, column| {
                let extremum = get_extremum(row, column);
                list_line(row, column).iter().position(|&value| value == extremum).unwrap() as f64
            };
            let result_layout =
                if reduces_rows { Layout::new_column(row_count) } else { Layout::new_padded([1, column_count]) };
            let has_value = reduces_rows || [F16, F32, U16, U32].contains(&element);
            let index_type =
                if has_value && !reduces_rows { Element::Unsigned(8 * element.get_byte_size() as u32) } else { I32 };
            let case = Case::new(format!("{name} ins([a]) outs([index{}])", if has_value { " value" } else { "" }))
                .add_source("a", element, layout, get_source)
                .add_result("index", index_type, result_layout, get_index);
            if has_value { case.add_result("value", element, result_layout, get_extremum) } else { case }
                .check_values();
        }
    }
}

#[test]
fn extrema_of_infinities_are_infinite() {
    for (name, infinity) in [("pto.trowmax", f64::NEG_INFINITY), ("pto.trowmin", f64::INFINITY)] {
        for &element in FLOATS {
            build_reduction(name, element, Layout::new_wide(element), &|_, _| infinity, f64::max).check_values();
        }
    }
}

/// The sample `seed` at a position within `valid`.
fn find_sample(element: Element, seed: usize, valid: [usize; 2], row: usize, column: usize) -> Option<f64> {
    (row < valid[0] && column < valid[1]).then(|| element.make_sample(seed, row, column))
}

#[test]
fn a_partial_op_copies_the_elements_that_one_source_has() {
    let ops: [(&str, &[Element], f64, Binary); 4] = [
        ("pto.tpartadd", &[I8, F16, F32], 0.0, |lhs, rhs| lhs + rhs),
        ("pto.tpartmul", &[I16, BF16, F32], 1.0, |lhs, rhs| lhs * rhs),
        ("pto.tpartmax", &[I8, F16, F32], f64::NEG_INFINITY, f64::max),
        ("pto.tpartmin", &[U8, BF16, F32], f64::INFINITY, f64::min),
    ];
    for (name, elements, identity, combine) in ops {
        for (index, &element) in elements.iter().enumerate() {
            let layout = Layout::new_wide(element);
            let [row_count, column_count] = layout.valid;
            // In the last pair, neither source has the last elements.
            let shapes = [
                [layout.valid, [2, column_count - 5]],
                [[row_count, 7], layout.valid],
                [[row_count, 9], [1, column_count]],
            ][index];
            let [first, second] =
                [0, 1].map(|seed| move |row, column| find_sample(element, seed, shapes[seed], row, column));
            Case::new(format!("{name} ins([a b]) outs([out])"))
                .add_source("a", element, Layout { valid: shapes[0], ..layout }, |row, column| {
                    first(row, column).unwrap()
                })
                .add_source("b", element, Layout { valid: shapes[1], ..layout }, |row, column| {
                    second(row, column).unwrap()
                })
                .add_result("out", element, layout, |row, column| {
                    first(row, column).into_iter().chain(second(row, column)).reduce(combine).unwrap_or(identity)
                })
                .check_values();
        }
    }
}

#[test]
fn a_partial_arg_op_takes_the_second_source_only_where_it_is_better() {
    for (name, sign) in [("pto.tpartargmax", 1.0), ("pto.tpartargmin", -1.0)] {
        for (element, smaller_index) in [(F32, 0), (F16, 1), (I32, 1)] {
            let layout = Layout::new_wide(element);
            let mut layouts = [layout; 2];
            layouts[smaller_index].valid = [2, layout.valid[1] - 5];
            let find_value = |seed: usize, row, column| {
                Some(find_sample(element, seed, layouts[seed].valid, row, column)?.trunc() % 3.0 + 0.0)
            };
            let get_index = |seed, row, column| (seed * 100_000 + row * 1000 + column) as f64;
            let select_source = |row, column| match [0, 1].map(|seed| find_value(seed, row, column)) {
                [Some(first), Some(second)] => usize::from(sign * second > sign * first),
                [first, _] => usize::from(first.is_none()),
            };
            let mut case = Case::new(format!("{name} ins([a b i j]) outs([value index])"));
            for (seed, [value_name, index_name]) in [["a", "i"], ["b", "j"]].into_iter().enumerate() {
                case = case
                    .add_source(value_name, element, layouts[seed], |row, column| {
                        find_value(seed, row, column).unwrap()
                    })
                    .add_source(index_name, I32, layouts[seed], |row, column| get_index(seed, row, column));
            }
            case.add_result("value", element, layout, |row, column| {
                find_value(select_source(row, column), row, column).unwrap()
            })
            .add_result("index", I32, layout, |row, column| get_index(select_source(row, column), row, column))
            .skip_lowering_if(element == F16)
            .check_values();
        }
    }
}
