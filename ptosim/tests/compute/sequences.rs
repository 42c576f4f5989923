//! Generated tiles, concatenation and interleaving.

use crate::case::{Case, Layout};
use crate::number::*;

#[test]
fn a_fill_writes_the_valid_shape() {
    for &element in NUMBERS {
        Case::new("pto.texpands ins([s]) outs([out])")
            .add_scalar("s", element, 99.0)
            .add_result("out", element, Layout::new_wide(element), |_, _| 99.0)
            .check_values();
    }
}

#[test]
fn a_sequence_counts_up_or_down() {
    for element in [I16, U16, I32] {
        for (is_descending, step) in [(false, 1.0), (true, -1.0)] {
            // The op runs on the scalar unit without `tmp`.
            for operands in ["s", "s tmp"] {
                let layout = Layout { shape: [1, 160], ..Layout::new_dense([1, 139]) };
                Case::new(format!("pto.tci ins([{operands}]) outs([out]) {{descending = {is_descending}}}"))
                    .add_scalar("s", element, 20.0)
                    .add_scratch("tmp", F32, layout)
                    .add_result("out", element, layout, |_, column| 20.0 + step * column as f64)
                    .check_values();
            }
        }
    }
}

#[test]
fn a_triangle_includes_its_diagonal() {
    for (element, diagonal) in [(F32, 0), (F32, 63), (I8, -2), (F16, 130), (I16, 1000), (BF16, -1000)] {
        for is_upper in [false, true] {
            Case::new(format!("pto.ttri ins([s | upperOrLower = {} : i32]) outs([out])", u8::from(is_upper)))
                .add_scalar("s", I32, diagonal as f64)
                .add_result("out", element, Layout::new_wide(element), |row, column| {
                    let distance = column as i64 - row as i64 - diagonal;
                    f64::from(if is_upper { distance >= 0 } else { distance <= 0 })
                })
                .check_values();
        }
    }
}

fn build_random_case(round_count: u32, key: [u32; 2], counter: [u32; 4]) -> Case {
    let case = Case::new(format!("pto.trandom ins([k0 k1 w0 w1 w2 w3 | rounds = {round_count} : i32]) outs([out])"));
    let scalars = ["k0", "k1", "w0", "w1", "w2", "w3"].into_iter().zip(key.into_iter().chain(counter));
    scalars.fold(case, |case, (name, word)| case.add_scalar(name, I32, f64::from(word as i32)))
}

/// The expected words are the known-answer vectors of Philox 4x32. Each case starts at an earlier counter, so that the
/// vector is at the given row and column.
#[test]
fn random_words_are_those_of_philox() {
    const ZERO_10: [u32; 4] = [0x6627_E8D5, 0xE169_C58D, 0xBC57_AC4C, 0x9B00_DBD8];
    const ZERO_7: [u32; 4] = [0x5F6F_B709, 0x0D89_3F64, 0x4F12_1F81, 0x4F73_0A48];
    const PI_10: [u32; 4] = [0xD16C_FE09, 0x94FD_CCEB, 0x5001_E420, 0x2412_6EA1];
    const PI_KEY: [u32; 2] = [0xA409_3822, 0x299F_31D0];
    const PI_COUNTER: u128 = 0x0370_7344_1319_8A2E_85A3_08D3_243F_6A88;
    // A row of 267 columns advances the counter by 64 + 11.
    let cases =
        [(10, [0; 2], 0, [0, 0], ZERO_10), (7, [0; 2], 0, [0, 260], ZERO_7), (10, PI_KEY, PI_COUNTER, [2, 8], PI_10)];
    for (round_count, key, counter, [row, column], expected) in cases {
        let first_counter = counter.wrapping_sub((row * 75 + column / 4) as u128);
        build_random_case(round_count, key, [0, 32, 64, 96].map(|shift| (first_counter >> shift) as u32))
            .add_scratch("out", U32, Layout::new_padded([3, 267]))
            .expect_window([row, column], [1, 4], |_, index| expected[index].into())
            .check_values();
    }
}

#[test]
fn a_concatenation_starts_the_second_source_at_any_column() {
    for (element, left_count) in [(I8, 267), (F16, 5), (F32, 64), (F32, 75)] {
        let right_count = Layout::new_wide(element).valid[1];
        let get_value = |row, column| element.make_sample(0, row, column);
        Case::new("pto.tconcat ins([a b]) outs([out])")
            .add_source("a", element, Layout::new_padded([3, left_count]), get_value)
            .add_source("b", element, Layout::new_padded([3, right_count]), |row, column| {
                get_value(row, left_count + column)
            })
            .add_result("out", element, Layout::new_padded([3, left_count + right_count]), get_value)
            .check_values();
    }
}

#[test]
fn an_indexed_concatenation_takes_each_row_length_in_bytes_of_an_index() {
    let layout = Layout::new_padded([3, 20]);
    let left_counts = [0, 7, 30];
    let get_value = |seed, row, column| F16.make_sample(seed, row, column);
    Case::new("pto.tconcatidx ins([a b i j]) outs([out])")
        .add_source("a", F16, layout, |row, column| get_value(0, row, column))
        .add_source("b", F16, layout, |row, column| get_value(1, row, column))
        .add_source("i", I32, Layout::new_padded([3, 1]), |row, _| 4.0 * left_counts[row] as f64)
        .add_source("j", I32, Layout::new_padded([3, 1]), |_, _| 80.0)
        .add_result("out", F16, layout, |row, column| match column.checked_sub(left_counts[row]) {
            Some(column) => get_value(1, row, column),
            None => get_value(0, row, column),
        })
        .skip_lowering()
        .check_values();
}

#[test]
fn interleaving_and_deinterleaving_are_inverses() {
    for (element, column_count) in [(I8, 320), (F16, 160), (F32, 80), (F32, 74)] {
        let layout = Layout::new_padded([3, column_count]);
        let get_value = move |row, column| element.make_sample(0, row, column);
        let [even, odd] = [0, 1].map(|parity| move |row, column: usize| get_value(row, 2 * column + parity));
        let [low, high] = [0, column_count].map(|offset| move |row, column: usize| get_value(row, offset + column));
        let half_layout = Layout::new_padded([3, column_count / 2]);
        let [interleave, deinterleave, deinterleave_one_tile] = [
            Case::new("pto.tinterleave ins([even odd]) outs([low high])")
                .add_source("even", element, layout, even)
                .add_source("odd", element, layout, odd)
                .add_result("low", element, layout, low)
                .add_result("high", element, layout, high),
            Case::new("pto.tdeinterleave ins([low high]) outs([even odd])")
                .add_source("low", element, layout, low)
                .add_source("high", element, layout, high)
                .add_result("even", element, layout, even)
                .add_result("odd", element, layout, odd),
            Case::new("pto.tdeinterleave ins([low]) outs([even odd])")
                .add_source("low", element, layout, low)
                .add_result("even", element, half_layout, even)
                .add_result("odd", element, half_layout, odd),
        ];
        // The compiler splits a row between two tiles only at a constant multiple of 32 bytes.
        let is_unaligned = !(column_count * element.get_byte_size()).is_multiple_of(64);
        for case in [interleave, deinterleave] {
            case.skip_dynamic_form().skip_lowering_if(is_unaligned).check_values();
        }
        deinterleave_one_tile.check_values();
    }
}
