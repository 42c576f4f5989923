//! Ops whose source has the address of `dst` only at run time.

use crate::case::{Case, Layout};
use crate::number::*;

/// Defines `%alias`, which has the type of `%a` and, at run time, the address 0 of the first tile.
const ALIAS: &str = "%block = pto.get_block_idx
    %step = arith.constant 1024 : i64
    %alias_address = arith.muli %block, %step : i64
    %alias = pto.alloc_tile addr = %alias_address : !a\n";

fn get_index(row: usize, column: usize) -> f64 {
    (100 * row + column) as f64
}

#[test]
fn a_partial_op_reads_its_source_before_it_writes() {
    let layout = Layout::new_dense([2, 64]);
    let partial_layout = Layout { valid: [1, 9], ..layout };
    Case::new(format!("{ALIAS}pto.tpartmin ins(%alias, %b : !a, !b) outs([a])"))
        .add_source("a", F32, layout, get_index)
        .expect_values(partial_layout.valid, |_, column| column.min(4) as f64)
        .add_source("b", F32, partial_layout, |_, _| 4.0)
        .skip_dynamic_form()
        .check_values();
}

#[test]
fn padding_preserves_its_source() {
    let padded_type = "!pto.tile_buf<vec, 2x64xf32, pad=1>";
    Case::new(format!(
        "{ALIAS}%padded = pto.alloc_tile addr = %a_address : {padded_type}
        pto.tfillpad ins(%alias : !a) outs(%padded : {padded_type})"
    ))
    .add_source("a", F32, Layout { valid: [1, 9], ..Layout::new_dense([1, 64]) }, get_index)
    .expect_values([2, 64], |row, column| if row == 0 && column < 9 { column as f64 } else { 0.0 })
    .skip_dynamic_form()
    .check_values();
}
