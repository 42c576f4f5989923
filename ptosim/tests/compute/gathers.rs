//! Gathers and scatters between tiles.

use crate::case::{Case, Layout};
use crate::number::*;

/// The name, period and phase of each mask pattern.
const PATTERNS: [(&str, usize, usize); 7] = [
    ("P1111", 1, 0),
    ("P0101", 2, 0),
    ("P1010", 2, 1),
    ("P0001", 4, 0),
    ("P0010", 4, 1),
    ("P0100", 4, 2),
    ("P1000", 4, 3),
];

#[test]
fn a_gather_index_is_an_offset_in_the_source() {
    for (element, index_type) in [(F32, I32), (I16, I32), (F16, I16), (I8, U16)] {
        let source_layout = Layout::new_padded([5, 40]);
        let layout = Layout::new_dense([2, 160]);
        let get_source = |row, column| element.make_sample(0, row, column);
        let get_position = |row, column| [hash_position(1, row, column) % 5, hash_position(2, row, column) % 40];
        Case::new("pto.tgather ins([a i]) outs([out])")
            .add_source("a", element, source_layout, get_source)
            .add_source("i", index_type, layout, |row, column| {
                let [row, column] = get_position(row, column);
                (row * source_layout.shape[1] + column) as f64
            })
            .add_result("out", element, layout, |row, column| {
                let [row, column] = get_position(row, column);
                get_source(row, column)
            })
            .skip_lowering_if(index_type.get_byte_size() > element.get_byte_size().max(2))
            .check_values();
    }
}

#[test]
fn a_pattern_selects_columns_or_rows() {
    for ((pattern, period, phase), element) in PATTERNS.into_iter().zip([F32, I8, F16].into_iter().cycle()) {
        for (axis, periods, phases) in [("row", [1, period], [0, phase]), ("col", [period, 1], [phase, 0])] {
            let format_op = |name: &str| {
                format!("{name} ins(%a, {{maskPattern = #pto.mask_pattern<{pattern}>}} : !a, \"{axis}\") outs([out])")
            };
            let get_source = |row, column| element.make_sample(0, row, column);
            let scale_layout =
                |layout: Layout| Layout::new_padded([0, 1].map(|axis| layout.valid[axis] * periods[axis]));
            let dense = Layout::new_dense([3, 288]);
            Case::new(format_op("pto.tgather"))
                .add_source("a", element, scale_layout(dense), get_source)
                .add_result("out", element, dense, |row, column| {
                    get_source(row * periods[0] + phases[0], column * periods[1] + phases[1])
                })
                .check_values();
            let layout = Layout::new_wide(element);
            let spread = scale_layout(layout);
            Case::new(format_op("pto.tscatter"))
                .add_source("a", element, layout, get_source)
                .add_tile("out", element, spread)
                .expect_values(if period == 1 { spread.valid } else { spread.shape }, |row, column| {
                    let is_selected = [row % periods[0], column % periods[1]] == phases
                        && row < spread.valid[0]
                        && column < spread.valid[1];
                    if is_selected { get_source(row / periods[0], column / periods[1]) } else { 0.0 }
                })
                .check_values();
        }
    }
}

#[test]
fn a_scatter_zeroes_the_elements_that_no_index_selects() {
    for (element, index_type) in [(F32, I32), (F16, I16), (I8, U16)] {
        let layout = Layout::new_wide(element);
        let [row_count, column_count] = layout.valid;
        let get_source = |row, column| element.make_sample(0, row, column);
        let get_index = |row, column| (column_count - 1 - column) * row_count + row + 7;
        let mut expected = vec![0.0; layout.shape[0] * layout.shape[1]];
        for index in 0..row_count * column_count {
            let [row, column] = [index / column_count, index % column_count];
            expected[get_index(row, column)] = get_source(row, column);
        }
        Case::new("pto.tscatter ins([a i]) outs([out])")
            .add_source("a", element, layout, get_source)
            .add_source("i", index_type, layout, |row, column| get_index(row, column) as f64)
            .add_tile("out", element, layout)
            .expect_values(layout.shape, |row, column| expected[row * layout.shape[1] + column])
            .check_values();
    }
}

#[test]
fn a_block_gather_takes_a_byte_offset_for_each_block() {
    for element in [I8, F16, F32] {
        let block_length = 32 / element.get_byte_size();
        let get_source = |row, column| element.make_sample(0, row, column);
        let get_block = |row, index| hash_position(1, row, index) % 12;
        Case::new("pto.tgatherb ins([a offsets]) outs([out])")
            .add_source("a", element, Layout::new_dense([12, block_length]), get_source)
            .add_source("offsets", U32, Layout::new_dense([3, 16]), |row, index| 32.0 * get_block(row, index) as f64)
            .add_result("out", element, Layout::new_wide(element), |row, column| {
                get_source(get_block(row, column / block_length), column % block_length)
            })
            .check_values();
    }
}

#[test]
fn a_comparison_gather_lists_indices_and_counts_them() {
    let layout = Layout::new_padded([2, 70]);
    let build_gather = |count_scale: f64| {
        Case::new("pto.tgather ins([a k]) outs([list count]) {cmpMode = #pto<cmp gt>, offset = 5 : i32}")
            .add_source("a", F32, layout, |row, column| if column % 7 == row { 3.0 } else { 2.0 })
            .add_scalar("k", F32, 2.0)
            .add_tile("list", U32, Layout::new_dense([2, 16]))
            .expect_values([2, 10], |row, index| (5 + row * layout.shape[1] + 7 * index + row) as f64)
            .add_result("count", U32, Layout::new_padded([1, 2]), |_, _| 10.0 * count_scale)
            .skip_lowering()
    };
    build_gather(4.0).check_values();
    build_gather(1.0).select_a3().skip_dynamic_form().check_values();
}

#[test]
fn an_index_outside_its_tile_is_an_error() {
    let layout = Layout::new_dense([1, 8]);
    for (name, index) in [("pto.tgather", 8.0), ("pto.tscatter", 8.0), ("pto.tgatherb", 32.0), ("pto.tgather", -1.0)] {
        Case::new(format!("{name} ins([a i]) outs([out])"))
            .add_source("a", F32, layout, |_, _| 1.0)
            .add_source("i", I32, layout, |_, _| index)
            .add_tile("out", F32, layout)
            .check_error("of a tile of 32 bytes");
    }
}
