//! Transfers into and out of L1.

use crate::common::{make_buffer, make_zeroed_buffer};
use crate::{format_mixed_script, format_subblock_script, make_bytes, run_script};

const BYTE_COUNT: usize = 2048;
const BACKGROUND: u8 = 0xEE;

/// The first bytes of L1 after `script`, whose buffer 0 is `source`. L1 starts as `BACKGROUND`.
fn run_and_read_l1(script: &str, source: &[u8]) -> Vec<u8> {
    let cube_script = format!(
        "pto.raw_fill_l1 @l1:ui16:0, #0, #0xEEEE:i32, #1, #64, #0 {{fill_word_bits = 16}}
        {script}
        pto.mte_l1_ub @l1:i8:0, @ub:i8:0, #64 nburst(#1, #0, #0)"
    );
    let store = format!("pto.mte_ub_gm @ub:i8:0, @gm:i8:1, #{BYTE_COUNT} nburst(#1, #0, #0)");
    let script = format_mixed_script(&cube_script, &format_subblock_script(0, &store));
    run_script(&script, &[make_buffer(source), make_zeroed_buffer(BYTE_COUNT)]).buffers.remove(1)
}

#[test]
fn bursts_into_l1_follow_two_loops() {
    let source = make_bytes(2048);
    let script = "pto.set_pad_val_outtol1 #0
        pto.mte_gm_l1 @gm:i8:0, @l1:i8:0, #32 nburst(#2, #33, #64) loop(#3, #100, #128) loop(#2, #700, #512) \
        : !pto.ptr<i8, gm>, !pto.ptr<i8, l1>, i64, i64, i64, i64, loop i64, i64, i64, loop i64, i64, i64";
    let mut expected = vec![BACKGROUND; BYTE_COUNT];
    for [burst, inner, outer] in (0..12).map(|index| [index % 2, index / 2 % 3, index / 6]) {
        let bytes = &source[burst * 33 + inner * 100 + outer * 700..][..32];
        expected[burst * 64 + inner * 128 + outer * 512..][..32].copy_from_slice(bytes);
    }
    assert_eq!(run_and_read_l1(script, &source), expected);
}

#[test]
fn fill_skips_gaps() {
    let script = "pto.raw_fill_l1 @l1:ui32:0, #64, #0x04030201:i32, #2, #1, #2 {fill_word_bits = 32}";
    let mut expected = vec![BACKGROUND; BYTE_COUNT];
    for offset in [64, 160] {
        expected[offset..][..32].copy_from_slice(&[1, 2, 3, 4].repeat(8));
    }
    assert_eq!(run_and_read_l1(script, &[0; 8]), expected);
}

#[test]
fn fractal_loads_pad_rows_with_zeros() {
    let source = make_bytes(2048);
    // Two matrices of five rows, with 2-byte elements.
    for (mode, column_count, has_small_rows) in
        [("nd2nz", 20, false), ("dn2nz", 20, false), ("nd2nz", 3, true), ("dn2nz", 3, true)]
    {
        let script = format!(
            "pto.mte_gm_l1_frac @gm:f16:0, @l1:f16:0, {mode}, shape(#5, #{column_count}), src_layout(#44, #900), \
             dst_group(#2, #2, #11, #30), ctrl(#0, #{}:i1) : !pto.ptr<f16, gm>, !pto.ptr<f16, l1>, {mode}, \
             shape i64, i64, src_layout(i64, i64), dst_group i64, i64, i64, i64, ctrl i64, i1",
            u8::from(has_small_rows)
        );
        let mut expected = vec![BACKGROUND; BYTE_COUNT];
        let [padded_row_count, padded_column_count] = if has_small_rows { [8, 4] } else { [5, 32] };
        for (group, row) in (0..2).flat_map(|group| (0..padded_row_count).map(move |row| (group, row))) {
            for column in 0..padded_column_count {
                let source_offset = if mode == "nd2nz" { row * 44 + column * 2 } else { column * 44 + row * 2 };
                let bytes = if row < 5 && column < column_count {
                    &source[group * 900 + source_offset..][..2]
                } else {
                    &[0; 2]
                };
                let offset = if has_small_rows { row * 8 } else { (row * 2 + column / 16 * 11) * 32 };
                expected[group * 960 + offset + column % 16 * 2..][..2].copy_from_slice(bytes);
            }
        }
        assert_eq!(run_and_read_l1(&script, &source), expected, "{mode} with {column_count} columns");
    }
}

#[test]
fn blocks_pass_from_the_vector_buffer_through_l1() {
    let source = make_bytes(256);
    for store in [
        "mte_ub_l1 @ub:i8:0, @l1:i8:0, #1 nburst(#4, #1, #2)",
        "copy_ubuf_to_cbuf @ub:i8:0, @l1:i8:0, #0, #4, #1, #1, #2",
    ] {
        let vector_script = format!(
            "pto.mte_gm_ub @gm:i8:0, @ub:i8:0, #0, #256 nburst(#1, #0, #0)
            pto.{store}
            pto.set_intra_block <PIPE_MTE3>, 2
            pto.wait_intra_block <PIPE_MTE3>, 1
            pto.mte_ub_gm @ub:i8:512, @gm:i8:1, #128 nburst(#1, #0, #0)"
        );
        let script = format!(
            "pto.section.cube {{
            pto.wait_intra_block <PIPE_MTE1>, 2
            pto.mte_l1_ub @l1:i8:0, @ub:i8:512, #1 nburst(#2, #5, #0) loop(#2, #96, #64) \
            : !pto.ptr<i8, l1>, !pto.ptr<i8, ub>, i64, i64, i64, i64, loop i64, i64, i64
            pto.set_intra_block <PIPE_MTE1>, 1
            }}
            pto.section.vector {{
            %subblock = pto.get_subblock_idx
            {}}}",
            format_subblock_script(0, &vector_script)
        );
        let expected = [0, 128, 64, 192].map(|offset| &source[offset..][..32]).concat();
        assert_eq!(run_script(&script, &[make_buffer(&source), make_zeroed_buffer(128)]).buffers[1], expected);
    }
}
