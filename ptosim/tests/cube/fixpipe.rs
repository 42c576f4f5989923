//! Transfers out of the accumulator.

use half::{bf16, f16};

use crate::common::{Input, Outputs, make_buffer, make_zeroed_buffer};
use crate::{
    assert_script_fails, format_fractal_load, format_mixed_script, format_subblock_script, make_matrix, run_script,
};

const SHAPE: [usize; 2] = [16, 64];
const OUTPUT_BYTES: usize = 8192;

/// The accumulator's element, from -100 to 100.
fn get_value(row: usize, column: usize) -> f32 {
    ((row * 64 + column) * 37 % 201) as f32 - 100.0
}

/// Writes the values to the accumulator as a product with the identity, as `f32` at 0 and as `i32` at 4096. Loads the
/// scales and the slopes from buffer 4.
fn format_prologue() -> String {
    format!(
        "{}{}pto.mte_l1_l0a @l1:i8:0, @l0a:i8:0, #16, #16, #0, #0
        pto.mte_l1_l0b @l1:i8:4096, @l0b:i8:0, #16, #64, #0, #0
        pto.mad @l0a:i8:0, @l0b:i8:0, @l0c:i32:4096, #16, #64, #16
        {}{}pto.mte_l1_l0a @l1:f32:0, @l0a:f32:0, #16, #16, #0, #0
        pto.mte_l1_l0b @l1:f32:4096, @l0b:f32:0, #16, #64, #0, #0
        pto.mad @l0a:f32:0, @l0b:f32:0, @l0c:f32:0, #16, #64, #16
        pto.mte_gm_l1 @gm:i8:4, @l1:i8:0, #768 nburst(#1, #0, #0)
        pto.mte_l1_fb @l1:f32:0, @fb:f32:256, #8 nburst(#1, #0, #0)
        pto.mte_l1_fb @l1:f32:512, @fb:f32:65792, #4 nburst(#1, #0, #0)\n",
        format_fractal_load(0, 0, 16, 16),
        format_fractal_load(1, 4096, 64, 16),
        format_fractal_load(2, 0, 16, 64),
        format_fractal_load(3, 4096, 64, 64),
    )
}

fn get_scale(column: usize) -> f32 {
    (column as f32 - 20.0) / 8.0
}

fn get_offset(column: usize) -> f32 {
    column as f32 * 3.0 - 90.0
}

fn get_slope(column: usize) -> f32 {
    (column % 4) as f32 / 4.0 + 0.25
}

/// The last two buffers are outputs, filled with `background`.
fn make_inputs(background: f32) -> Vec<Input> {
    // The low 13 bits of a scale are not significant. Even columns are signed.
    let words = (0..64).map(|column| {
        let offset = get_offset(column) as i64 as u64 & 0x1FF;
        u64::from(get_scale(column).to_bits() | 0x1FFF) | offset << 37 | u64::from(column % 2 == 0) << 46
    });
    let slopes = (0..64).flat_map(|column| get_slope(column).to_le_bytes());
    let output = make_buffer(&[background; OUTPUT_BYTES / 4]);
    vec![
        make_buffer(&make_matrix([16, 16], |row, column| i8::from(row == column))),
        make_buffer(&make_matrix([64, 16], |column, row| get_value(row, column) as i8)),
        make_buffer(&make_matrix([16, 16], |row, column| f32::from(row == column))),
        make_buffer(&make_matrix([64, 16], |column, row| get_value(row, column))),
        Input::Buffer(words.flat_map(u64::to_le_bytes).chain(slopes).collect()),
        output.clone(),
        output,
    ]
}

fn run_transfer(script: &str) -> Outputs {
    run_script(&(format_prologue() + script), &make_inputs(0.0))
}

/// The result of storing the whole accumulator of `source` as `result`, with `clauses`.
fn convert_values(source: &str, result: &str, clauses: &str, suffix: &str) -> Vec<f32> {
    let address = if source == "i32" { 4096 } else { 0 };
    let script = format!(
        "pto.mte_l0c_gm @l0c:{source}:{address}, @gm:{result}:5, #16, #64, #16, #64, #0, #0, {clauses}, nz2nd{suffix}"
    );
    let outputs = run_transfer(&script);
    let values: Vec<_> = match result {
        "f32" => outputs.get_elements(5),
        "f16" => outputs.get_elements(5).into_iter().map(|bits| f16::from_bits(bits).to_f32()).collect(),
        "bf16" => outputs.get_elements(5).into_iter().map(|bits| bf16::from_bits(bits).to_f32()).collect(),
        "i32" => outputs.get_elements::<i32>(5).into_iter().map(|value| value as f32).collect(),
        "i8" => outputs.get_elements::<i8>(5).into_iter().map(f32::from).collect(),
        _ => outputs.get_elements::<u8>(5).into_iter().map(f32::from).collect(),
    };
    values[..1024].to_vec()
}

#[track_caller]
fn assert_converts(source: &str, result: &str, clauses: &str, convert: &dyn Fn(f32, usize) -> f32) {
    let expected = make_matrix(SHAPE, |row, column| convert(get_value(row, column), column));
    assert_eq!(convert_values(source, result, clauses, ""), expected, "{source} to {result} with {clauses}");
}

fn round_to_f16(value: f32) -> f32 {
    f16::from_f32(value).to_f32()
}

fn round_to_bf16(value: f32) -> f32 {
    bf16::from_f32(value).to_f32()
}

#[test]
fn float_results_are_scaled_and_rounded() {
    let cases: [(&str, &str, &str, fn(f32) -> f32); 5] = [
        ("f32", "f32", "qf322f32_pre", |value| value),
        ("f32", "f16", "qf322f16_pre", round_to_f16),
        ("f32", "bf16", "qf322bf16_pre", round_to_bf16),
        ("i32", "f16", "deqf16", round_to_f16),
        ("i32", "bf16", "qs322bf16_pre", round_to_bf16),
    ];
    for (source, result, mode, round) in cases {
        let clause = format!("pre_quant(#-1.375:f16, mode = {mode}_scalar)");
        assert_converts(source, result, &clause, &|value, _| round(value * -1.375));
        let clause = format!("pre_quant(@fb:f32:256, mode = {mode}_vec)");
        assert_converts(source, result, &clause, &|value, column| round(value * get_scale(column)));
    }
    // These modes have no scale.
    assert_converts("f32", "f16", "pre_quant(#3.0:f32, mode = f32_f16)", &|value, _| value);
    assert_converts("f32", "bf16", "pre_quant(#3.0:f32, mode = f32_bf16)", &|value, _| value);
}

#[test]
fn byte_results_have_an_offset_and_a_signedness() {
    for (source, mode) in [("f32", "qf322b8_pre"), ("i32", "req8")] {
        let clause = format!("pre_quant(#3.5:f32, mode = {mode}_scalar)");
        assert_converts(source, "i8", &clause, &|value, _| (value * 3.5).round_ties_even().clamp(-128.0, 127.0));
        assert_converts(source, "ui8", &clause, &|value, _| (value * 3.5).round_ties_even().clamp(0.0, 255.0));
        assert_converts(source, "ui8", &format!("pre_quant(@fb:f32:256, mode = {mode}_vec)"), &|value, column| {
            let sum = (value * get_scale(column)).round_ties_even().clamp(-256.0, 255.0) + get_offset(column);
            if column % 2 == 0 { sum.clamp(-128.0, 127.0).rem_euclid(256.0) } else { sum.clamp(0.0, 255.0) }
        });
    }
}

#[test]
fn eight_bit_floats_round_their_ties() {
    // Halved, 34 is halfway between 16 and 18, and 36 between 16 and 20. `hif8` has two fraction bits there.
    let cases = [
        ("f8E4M3FN", "qf322fp8_pre_scalar", [(2.0, 0x38), (-6.0, 0xC4), (34.0, 0x58)]),
        ("!pto.hif8", "qf322hif8_pre_scalar", [(2.0, 0x08), (-6.0, 0x94), (36.0, 0x41)]),
    ];
    let values = make_matrix(SHAPE, get_value);
    for (result, mode, samples) in cases {
        let bytes = convert_values("f32", result, &format!("pre_quant(#0.5:f32, mode = {mode})"), "");
        for (value, expected_bits) in samples {
            let index = values.iter().position(|&element| element == value).unwrap();
            assert_eq!(bytes[index] as u8, expected_bits, "{value} to {result}");
        }
    }
}

#[test]
fn relu_and_clip_follow_the_scale() {
    let leak = |value: f32, slope: f32| if value < 0.0 { value * slope } else { value };
    let add_scale = |relu: &str| format!("pre_quant(#-2.0:f32, mode = qf322f16_pre_scalar), pre_relu({relu})");
    assert_converts("f32", "f16", &add_scale("mode = normal_relu"), &|value, _| (value * -2.0).max(0.0));
    assert_converts("f32", "f16", &add_scale("mode = no_relu, clip = #7.5:f16"), &|value, _| (value * -2.0).min(7.5));
    assert_converts("f32", "f16", &add_scale("#0.25:bf16, mode = scalar_relu"), &|value, _| leak(value * -2.0, 0.25));
    assert_converts("f32", "f16", &add_scale("@fb:f32:65792, mode = vector_relu"), &|value, column| {
        leak(value * -2.0, get_slope(column))
    });
    assert_converts("i32", "i32", "pre_relu(mode = normal_relu)", &|value, _| value.max(0.0));
    let clauses = "pre_quant(#1.0:f32, mode = req8_scalar), pre_relu(mode = no_relu, clip = #-9:i8)";
    assert_converts("i32", "i8", clauses, &|value, _| value.min(-9.0));
}

#[test]
fn saturation_mode_decides_overflow_and_nan() {
    let get_results = |scale: &str, mode| {
        convert_values("f32", "f16", &format!("pre_quant(#{scale}:f32, mode = qf322f16_pre_scalar)"), mode)
    };
    for (mode, limit, keeps_nan) in
        [(", sat", 65504.0, false), (", sat(preserve_nan)", 65504.0, true), (", nosat", f32::INFINITY, true)]
    {
        let expected =
            make_matrix(SHAPE, |row, column| round_to_f16(get_value(row, column) * 1024.0).clamp(-limit, limit));
        assert_eq!(get_results("1024.0", mode), expected, "{mode}");
        assert!(get_results("0x7FC00000", mode).iter().all(|&value| if keeps_nan {
            value.is_nan()
        } else {
            value == 0.0
        }));
    }
}

#[test]
fn layouts_address_each_element() {
    // The operands from `m` to `dst_stride`, the clauses, and the result's index for each row and column.
    let cases: [(&str, &str, fn(usize, usize) -> Option<usize>); 6] = [
        ("#5, #37, #16, #50", "nz2nd", |row, column| (row < 5 && column < 37).then_some(row * 50 + column)),
        ("#5, #37, #16, #9", "nz2dn(#1)", |row, column| (row < 5 && column < 37).then_some(column * 9 + row)),
        ("#8, #16, #16, #8", "nz2dn(#2)", |row, column| (row % 2 == 0 && column < 16).then_some(column * 8 + row / 2)),
        ("#16, #64, #16, #300", "nz2nz(#0)", |row, column| Some(column / 16 * 300 + row * 16 + column % 16)),
        ("#16, #64, #16, #200", "nz2nz(#1)", |row, column| Some(column / 8 * 200 + row * 8 + column % 8)),
        ("#3, #16, #16, #16", "nz2nd, loop3(#2, #32, #100)", |row, column| {
            (row < 3 && column % 32 < 16).then_some(column / 32 * 100 + row * 16 + column % 16)
        }),
    ];
    for (sizes, clauses, get_index) in cases {
        let mut expected = vec![0.0; OUTPUT_BYTES / 4];
        for (row, column) in make_matrix(SHAPE, |row, column| (row, column)) {
            if let Some(index) = get_index(row, column) {
                expected[index] = get_value(row, column);
            }
        }
        let script = format!("pto.mte_l0c_gm @l0c:f32:0, @gm:f32:5, {sizes}, #0, #0, {clauses}");
        assert_eq!(run_transfer(&script).get_elements::<f32>(5), expected, "{clauses}");
    }
}

#[test]
fn atomic_clause_combines_with_global_memory() {
    let cases: [(&str, fn(f32, f32) -> f32); 3] = [("add", |lhs, rhs| lhs + rhs), ("max", f32::max), ("min", f32::min)];
    for (operation, combine) in cases {
        let store = "pto.mte_l0c_gm @l0c:f32:0, @gm:f32:5, #16, #64, #16, #64, #0, #0, nz2nd";
        let script = format!(
            "{}{store}, atomic(type = f32, op = {operation})\n{}",
            format_prologue(),
            store.replace(":5", ":6")
        );
        let outputs = run_script(&script, &make_inputs(7.5));
        assert_eq!(
            outputs.get_elements::<f32>(5)[..1024],
            make_matrix(SHAPE, |row, column| combine(7.5, get_value(row, column)))
        );
        assert_eq!(outputs.get_elements::<f32>(6)[..1024], make_matrix(SHAPE, get_value), "the next store overwrites");
    }
}

/// The first 2048 bytes of each vector buffer after `script`, in buffers 5 and 6.
fn run_and_read_vector_buffers(script: &str) -> Outputs {
    let stores = [0, 1].map(|subblock| {
        let store = format!("pto.mte_ub_gm @ub:i8:0, @gm:i8:{}, #2048 nburst(#1, #0, #0)", 5 + subblock);
        format_subblock_script(subblock, &store)
    });
    run_script(&format_mixed_script(&(format_prologue() + script), &stores.concat()), &make_inputs(0.0))
}

#[test]
fn vector_cores_receive_their_parts() {
    let cases = [
        ("pto.mte_l0c_ub @l0c:f32:0, @ub:f32:0, #16, #64, #16, #64, dst_mode(split_m), nz2nd", [8, 64], [8, 0]),
        ("pto.mte_l0c_ub @l0c:f32:0, @ub:f32:0, #16, #64, #16, #32, dst_mode(split_n), nz2nd", [16, 32], [0, 32]),
        (
            "pto.mte_l0c_ub @l0c:f32:0, @ub:f32:0, #8, #64, #16, #64, dst_mode(#0), nz2nd
            pto.mte_l0c_ub @l0c:f32:192, @ub:f32:0, #8, #64, #16, #64, dst_mode(#1), nz2nd",
            [8, 64],
            [3, 0],
        ),
    ];
    for (script, shape, [row_offset, column_offset]) in cases {
        let outputs = run_and_read_vector_buffers(script);
        assert_eq!(outputs.get_elements::<f32>(5)[..512], make_matrix(shape, get_value), "{script}");
        let expected = make_matrix(shape, |row, column| get_value(row + row_offset, column + column_offset));
        assert_eq!(outputs.get_elements::<f32>(6)[..512], expected, "{script}");
    }
}

#[test]
fn bytes_in_l1_have_panels_of_32_columns() {
    let outputs = run_and_read_vector_buffers(
        "pto.mte_l0c_ub @l0c:f32:0, @ub:f32:0, #16, #64, #16, #64, dst_mode(split_m), nz2nd
        pto.mte_l0c_l1 @l0c:i32:4096, @l1:i8:0, #16, #64, #16, #512, pre_quant(#1.0:f32, mode = req8_scalar), nz2nz
        pto.mte_l1_ub @l1:i8:0, @ub:i8:0, #32 nburst(#1, #0, #0)",
    );
    let expected = make_matrix([32, 32], |line, column| get_value(line % 16, line / 16 * 32 + column) as i8);
    assert_eq!(outputs.get_elements::<i8>(5)[..1024], expected);
}

#[test]
fn undefined_conversions_are_errors() {
    let raw_store = |options: u64| format!("pto.copy_matrix_cc_to_gm @l0c:f32:0, @gm:f32:0, #65552, #{options}");
    let hybrid_store = "pto.mte_l0c_gm @l0c:f32:0, @gm:!pto.hif8:0, #1, #1, #16, #1, #0, #0, \
        pre_quant(#1.0:f32, mode = qf322hif8_pre_hybrid_scalar), nz2nd";
    let cases = [
        (hybrid_store.to_owned(), "with the mode `qf322hif8_pre_hybrid_scalar`"),
        (raw_store(1 << 43), "`pto.set_loop3_para`"),
        (raw_store(15 << 34), "`pto.set_quant_pre`"),
        (raw_store(9 << 34), "from f32 to f32 with the mode `req8_scalar`"),
        (raw_store(1 << 44), "the bits 0x100000000000 of `xt`"),
    ];
    for (script, expected_message) in cases {
        assert_script_fails(&script, &[make_zeroed_buffer(64)], expected_message);
    }
}
