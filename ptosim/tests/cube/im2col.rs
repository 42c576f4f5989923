//! Loads of convolution windows.

use crate::common::{make_buffer, make_zeroed_buffer};
use crate::{assert_script_fails, format_fractal_load, make_matrix, run_script};

/// A feature map of 2 blocks of 8 channels and 7x9 pixels, padded by 1 above, 2 below and 1 on the right. A 2x3 filter
/// with the strides 1 and 2 and the dilations 2 and 1 has 8x4 positions.
const GEOMETRY: &str = "#7, #9, #2, #3, #16, #1, #2, #2, #1, #1, #2, #0, #1";
const TYPES: &str = ": !pto.ptr<f32, l1>, !pto.ptr<f32, l0a>";

/// The pixels are numbered from 1.
fn get_window_element(window: usize, k: usize, padding: f32) -> f32 {
    let [channel_block, filter_row, filter_column, channel] = [k / 48, k / 24 % 2, k / 8 % 3, k % 8];
    let row = (window / 4 + filter_row * 2).wrapping_sub(1);
    let column = window % 4 * 2 + filter_column;
    if row < 7 && column < 9 { (((channel_block * 7 + row) * 9 + column) * 8 + channel + 1) as f32 } else { padding }
}

/// The left matrix that `load` writes, observed through a product with the identity.
fn run_load(load: &str, [m, k]: [usize; 2]) -> Vec<f32> {
    let script = format!(
        "{}pto.mte_l1_l0b @l1:f32:8192, @l0b:f32:0, #{k}, #{k}, #0, #0
        pto.mte_gm_l1 @gm:f32:0, @l1:f32:0, #4032 nburst(#1, #0, #0)
        {load} {TYPES}
        pto.mad @l0a:f32:0, @l0b:f32:0, @l0c:f32:0, #{m}, #{k}, #{k}
        pto.mte_l0c_gm @l0c:f32:0, @gm:f32:2, #{m}, #{k}, #{m}, #{k}, #0, #0, nz2nd",
        format_fractal_load(1, 8192, k, k * 4)
    );
    let feature_map: Vec<_> = (1..=1008).map(|index| index as f32).collect();
    let identity = make_matrix([k, k], |row, column| f32::from(row == column));
    run_script(&script, &[make_buffer(&feature_map), make_buffer(&identity), make_zeroed_buffer(m * k * 4)])
        .get_elements(2)
}

#[test]
fn windows_become_rows() {
    for repeat_count in [1, 2] {
        let load = format!("pto.mte_l1_l0a_3d @l1:f32:0, @l0a:f32:0, {GEOMETRY}, #0, #0, #{repeat_count}, #0, #0");
        assert_eq!(run_load(&load, [32, 96]), make_matrix([32, 96], |window, k| get_window_element(window, k, 0.0)));
    }
}

#[test]
fn raw_load_starts_at_an_offset_and_repeats_along_k() {
    let feature_map = 9i64 | 7 << 16 | 1 << 40 | 1 << 48 | 2 << 56;
    // Two repeats of two blocks, which start five blocks apart.
    let repeats = 5i64 | 2 << 16 | 1 << 24 | 1 << 32;
    let load = format!(
        "pto.set_l3d_fmatrix #{feature_map}
        pto.set_l3d_rpt #{repeats}
        pto.set_padding #{}
        pto.load_l1_to_l0a_3d @l1:f32:0, @l0a:f32:0, #14, #16, #16, #16, #2, #1, #3, #2, #1, #2, #16",
        (-5f32).to_bits()
    );
    let expected = make_matrix([16, 32], |row, k| get_window_element(row + 14, 16 + k % 16 + k / 16 * 40, -5.0));
    assert_eq!(run_load(&load, [16, 32]), expected);
}

#[test]
fn partial_channel_block_is_an_error() {
    let geometry = GEOMETRY.replace("#16", "#12");
    let script = format!("pto.mte_l1_l0a_3d @l1:f32:0, @l0a:f32:0, {geometry}, #0, #0, #1, #0, #0 {TYPES}");
    assert_script_fails(&script, &[], "`channel_size` is 12");
}
