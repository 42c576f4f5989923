//! Broadcasts of one value per row or per column.

use crate::case::{Case, Layout};
use crate::number::*;

type Binary = fn(f64, f64) -> f64;

const OPS: [([&str; 2], &[Element], Binary); 6] = [
    (["pto.trowexpandadd", "pto.tcolexpandadd"], &[I8, F16, F32], |lhs, rhs| lhs + rhs),
    (["pto.trowexpandsub", "pto.tcolexpandsub"], &[U8, BF16, I32], |lhs, rhs| lhs - rhs),
    (["pto.trowexpandmul", "pto.tcolexpandmul"], &[I16, BF16, F32], |lhs, rhs| lhs * rhs),
    (["pto.trowexpanddiv", "pto.tcolexpanddiv"], &[U8, U32, F16, BF16, F32], |lhs, rhs| lhs / rhs),
    (["pto.trowexpandmax", "pto.tcolexpandmax"], &[I8, U16, F32], f64::max),
    (["pto.trowexpandmin", "pto.tcolexpandmin"], &[U8, F16, I32], f64::min),
];

#[derive(Clone, Copy)]
enum Source {
    Column,
    Block,
    Row,
}

fn build_case(name: &str, element: Element, source: Source, is_repeated_first: bool, compute: Binary) -> Case {
    let layout = Layout::new_wide(element);
    let [row_count, column_count] = layout.valid;
    let repeated_layout = match source {
        Source::Column => Layout::new_column(row_count),
        Source::Block => Layout::new_dense([row_count, 32 / element.get_byte_size()]),
        Source::Row => Layout::new_padded([1, column_count]),
    };
    let get_full = |row, column| element.make_sample(0, row, column);
    let get_repeated =
        |row, column| element.make_sample(1, row % repeated_layout.valid[0], column % repeated_layout.valid[1]);
    let operands = if is_repeated_first { "repeated full" } else { "full repeated" };
    Case::new(format!("{name} ins([{operands}]) outs([out])"))
        .add_source("full", element, layout, get_full)
        .add_source("repeated", element, repeated_layout, get_repeated)
        .add_result("out", element, layout, |row, column| {
            let [full, repeated] = [get_full(row, column), get_repeated(row, column)];
            if is_repeated_first { compute(repeated, full) } else { compute(full, repeated) }
        })
}

#[test]
fn a_repeated_source_is_combined_with_each_element() {
    for ([row_name, column_name], elements, compute) in OPS {
        for &element in elements {
            build_case(row_name, element, Source::Column, false, compute).check_values();
            build_case(column_name, element, Source::Row, false, compute).check_values();
        }
        build_case(row_name, elements[0], Source::Block, false, compute).check_values();
    }
    for element in [I16, I32] {
        build_case("pto.tcolexpanddiv", element, Source::Row, false, |lhs, rhs| lhs / rhs).check_values();
    }
    for &element in FLOATS {
        for (name, source) in [("pto.trowexpandexpdif", Source::Column), ("pto.tcolexpandexpdif", Source::Row)] {
            build_case(name, element, source, false, |lhs, rhs| (lhs - rhs).exp()).allow_ulps(1).check_values();
        }
    }
}

#[test]
fn the_first_source_may_be_the_repeated_one() {
    for source in [Source::Column, Source::Block] {
        build_case("pto.trowexpandsub", F32, source, true, |lhs, rhs| lhs - rhs).check_values();
    }
    build_case("pto.tcolexpandsub", F16, Source::Row, true, |lhs, rhs| lhs - rhs).skip_dynamic_form().check_values();
}

#[test]
fn a_broadcast_repeats_the_first_row_or_column() {
    for element in [I8, BF16, F32] {
        let layout = Layout::new_wide(element);
        let get_source = |row, column| element.make_sample(0, row, column);
        for source_layout in [Layout::new_column(layout.valid[0]), Layout::new_padded([layout.valid[0], 5])] {
            Case::new("pto.trowexpand ins([a]) outs([out])")
                .add_source("a", element, source_layout, get_source)
                .add_result("out", element, layout, |row, _| get_source(row, 0))
                .check_values();
        }
        Case::new("pto.tcolexpand ins([a]) outs([out])")
            .add_source("a", element, Layout::new_padded([2, layout.valid[1]]), get_source)
            .add_result("out", element, layout, |_, column| get_source(0, column))
            .check_values();
    }
}
