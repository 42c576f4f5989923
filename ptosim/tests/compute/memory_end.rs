//! No expansion starts a register load after its source, which may be the last tile in the vector buffer.

use crate::case::{Case, Layout};
use crate::number::*;

fn get_index(row: usize, column: usize) -> f64 {
    (100 * row + column) as f64
}

#[test]
fn a_comparison_loads_an_odd_number_of_registers() {
    for column_count in [64, 192] {
        Case::new("pto.tcmps ins([a b | cmpMode = #pto<cmp ge>]) outs([out])")
            .add_scalar("b", F32, 104.0)
            .add_scratch("out", U8, Layout::new_dense([2, 32]))
            .expect_window([1, 0], [1, column_count / 8], |_, index| if index == 0 { 240.0 } else { 255.0 })
            .add_final_source("a", F32, Layout::new_dense([2, column_count]), get_index)
            .check_values();
    }
}

#[test]
fn a_pattern_gather_loads_part_of_a_period() {
    Case::new("pto.tgather ins(%a, {maskPattern = #pto.mask_pattern<P0010>} : !a, \"row\") outs([out])")
        .add_result("out", F32, Layout::new_dense([2, 16]), |row, column| get_index(row, 4 * column + 1))
        .add_final_source("a", F32, Layout::new_dense([2, 64]), get_index)
        .check_values();
}

#[test]
fn a_deinterleave_loads_one_register() {
    let half_layout = Layout::new_dense([2, 32]);
    Case::new("pto.tdeinterleave ins([a]) outs([even odd])")
        .add_result("even", F32, half_layout, |row, column| get_index(row, 2 * column))
        .add_result("odd", F32, half_layout, |row, column| get_index(row, 2 * column + 1))
        .add_final_source("a", F32, Layout::new_dense([2, 64]), get_index)
        .check_values();
}

#[test]
fn a_histogram_loads_half_of_its_elements() {
    Case::new("pto.thistogram ins([a i]) outs([out]) {byte = 3 : i32}")
        .add_source("i", U8, Layout::new_dense([1, 128]), |_, _| 0.0)
        .add_result("out", U32, Layout::new_dense([1, 256]), |_, bin| (bin + 1).min(128) as f64)
        .add_final_source("a", U32, Layout::new_dense([1, 128]), |_, column| (column << 24) as f64)
        .check_values();
}

#[test]
fn a_partial_op_loads_only_the_rows_of_a_subview() {
    let layout = Layout::new_dense([4, 64]);
    Case::new(
        "%last_row = arith.constant 3 : index
        %window = pto.subview %a[%last_row, %c0] sizes [1, 64] : !a -> !pto.tile_buf<vec, 1x64xf32>
        pto.tpartadd ins(%b, %window : !b, !pto.tile_buf<vec, 1x64xf32>) outs([out])",
    )
    .add_source("b", F32, Layout { valid: [4, 8], ..layout }, |_, _| 0.5)
    .add_result("out", F32, layout, |row, column| {
        (if row == 0 { get_index(3, column) } else { 0.0 }) + if column < 8 { 0.5 } else { 0.0 }
    })
    .add_final_source("a", F32, layout, get_index)
    .skip_dynamic_form()
    .check_values();
}
