//! The vector instructions of A2/A3.

use crate::harness::*;

const BINARY_TYPES: &str = "$p, $p, $p, i64, i64, i64, i64, i64, i64, i64";

fn make_input(ty: &str) -> Vec<f64> {
    (0..AREA_BYTES / get_byte_size(ty))
        .map(|index| (index * 7 % 23) as f64 - 11.5 + f64::from(ty == "i16") / 2.0)
        .collect()
}

fn run_instructions(ty: &str, input: &[f64], ops: &str) -> Vec<f64> {
    let output = try_run_buffer_ops("a3", ty, &encode_values(ty, input.iter().copied()), ops);
    decode_values(ty, &output.unwrap_or_else(|error| panic!("{error}")))
}

/// An output area with `elements`, which are indices and values.
fn make_output(ty: &str, elements: impl Iterator<Item = (usize, f64)>) -> Vec<f64> {
    let mut output = decode_values(ty, &make_output_bytes(0, &[]));
    elements.for_each(|(index, value)| output[index] = value);
    decode_values(ty, &encode_values(ty, output))
}

fn format_set_mask() -> String {
    let words = decode_values("i32", &pack_bits(128, is_active));
    let [low, high] = [0, 2].map(|index| (words[index + 1] as i64) << 32 | words[index] as i32 as u32 as i64);
    format!("pto.ub.set_mask %d{low}, %d{high} : i64, i64\n").replace('-', "_")
}

/// Checks one repetition over adjacent blocks, under a mask.
#[track_caller]
fn check_masked_instruction(ty: &str, input: &[f64], op: &str, compute: impl Fn(usize) -> f64) {
    let lanes = (0..get_lane_count(ty)).filter(|&lane| is_active(lane));
    let expected = make_output(ty, lanes.map(|lane| (lane, compute(lane))));
    assert_eq!(run_instructions(ty, input, &(format_set_mask() + op)), expected, "{op}");
}

#[test]
fn binary_instructions_write_active_elements() {
    let cases: [(&str, &str, fn(f64, f64) -> f64); 9] = [
        ("vadd", "f32", |x, y| x + y),
        ("vaddrelu", "f16", |x, y| (x + y).max(0.0)),
        ("vsub", "i16", |x, y| x - y),
        ("vmul", "f16", |x, y| x * y),
        ("vdiv", "f32", |x, y| x / y),
        ("vmax", "f32", f64::max),
        ("vmin", "i16", f64::min),
        ("vand", "i16", |x, y| (x as i64 & y as i64) as f64),
        ("vor", "i16", |x, y| (x as i64 | y as i64) as f64),
    ];
    for (op, ty, compute) in cases {
        let input = make_input(ty);
        let ops = format!(
            "%rhs = pto.addptr %in, %c128 : $p -> $p
            pto.ub.{op} %out, %in, %rhs, %d1, %d1, %d1, %d1, %d8, %d8, %d8 : {BINARY_TYPES}"
        );
        check_masked_instruction(ty, &input, &ops, |lane| compute(input[lane], input[128 + lane]));
    }
}

#[test]
fn unary_instructions_write_active_elements() {
    let cases: [(&str, &str, f64, fn(f64) -> f64); 7] = [
        ("vabs", "f32", 0.0, f64::abs),
        ("vnot", "i16", 0.0, |x| -x - 1.0),
        ("vrelu", "f16", 0.0, |x| x.max(0.0)),
        ("vexp", "f16", -1.0, f64::exp),
        ("vln", "f16", 12.0, f64::ln),
        ("vsqrt", "f32", 12.0, f64::sqrt),
        ("vrsqrt", "f16", 12.0, |x| 1.0 / x.sqrt()),
    ];
    for (op, ty, bias, compute) in cases {
        let input: Vec<f64> = make_input(ty).iter().map(|value| value + bias).collect();
        let ops = format!("pto.ub.{op} %out, %in, %d1, %d1, %d1, %d8, %d8 : $p, $p, i64, i64, i64, i64, i64");
        check_masked_instruction(ty, &input, &ops, |lane| compute(input[lane]));
    }
}

#[test]
fn scalars_are_the_bits_of_an_element() {
    let cases: [(&str, &str, u32, fn(f64) -> f64); 6] = [
        ("vadds", "f32", 2.5_f32.to_bits(), |x| x + 2.5),
        ("vmuls", "f16", 0xC000, |x| x * -2.0),
        ("vmaxs", "i16", 3, |x| x.max(3.0)),
        ("vmins", "f32", 0, |x| x.min(0.0)),
        ("vshl", "i16", 3, |x| x * 8.0),
        ("vshr", "i16", 1, |x| (x / 2.0).floor()),
    ];
    for (op, ty, bits, compute) in cases {
        let input = make_input(ty);
        let ops =
            format!("pto.ub.{op} %out, %in, %d{bits}, %d1, %d1, %d1, %d8, %d8 : $p, $p, i64, i64, i64, i64, i64, i64");
        check_masked_instruction(ty, &input, &ops, |lane| compute(input[lane]));
    }
    let duplicate = "pto.ub.vdup %out, %d15360, %d1, %d1, %d1, %d8, %d8 : $p, i64, i64, i64, i64, i64, i64";
    check_masked_instruction("f16", &[], duplicate, |_| 1.0);
}

#[test]
fn strides_count_blocks_in_each_mask_mode() {
    let input = make_input("f32");
    let count_mode = "pto.ub.set_mask_count\npto.ub.set_mask %d141, %d0 : i64, i64\n";
    let restored_mode = format!("pto.ub.set_mask_count\npto.ub.set_mask_norm\n{}", format_set_mask());
    let modes: [(&str, fn(usize) -> bool); 3] = [
        ("", |index| index < 128),
        (count_mode, |index| index < 141),
        (&restored_mode, |index| index < 128 && is_active(index % 64)),
    ];
    for (setup, is_written) in modes {
        let ops = format!("{setup}pto.ub.vsub %out, %in, %in, %d2, %d2, %d3, %d0, %d17, %d5, %d1 : {BINARY_TYPES}");
        let elements = (0..192).filter(|&index| is_written(index)).map(|index| {
            let locate = |block_stride, repeat_stride| {
                (index / 64 * repeat_stride + index % 64 / 8 * block_stride) * 8 + index % 8
            };
            (locate(2, 17), input[locate(3, 5)] - input[locate(0, 1)])
        });
        assert_eq!(run_instructions("f32", &input, &ops), make_output("f32", elements), "{setup}");
    }
}

#[test]
fn gathers_take_byte_offsets() {
    // The first 128 elements are offsets, and the table follows them.
    let input: Vec<f64> = (0..512).map(|index| if index < 128 { index * 5 % 32 * 32 } else { index } as f64).collect();
    let get_entry = |index: usize| 128.0 + input[index] / 4.0;
    let ops = format_set_mask() + "pto.ub.vgather %out, %in, %d512, %d10, %d2 : $p, $p, i64, i64, i64";
    let elements =
        (0..128).filter(|index| is_active(index % 64)).map(|index| (index / 64 * 80 + index % 64, get_entry(index)));
    assert_eq!(run_instructions("i32", &input, &ops), make_output("i32", elements));

    let ops = "%table = pto.addptr %in, %c128 : $p -> $p
        pto.ub.vgatherb %out, %in, %table, %d20, %d2, %d2 : $p, $p, $p, i64, i64, i64";
    let elements = (0..128)
        .map(|index| (index / 64 * 160 + index % 64 / 8 * 16 + index % 8, get_entry(index / 8) + (index % 8) as f64));
    assert_eq!(run_instructions("i32", &input, ops), make_output("i32", elements));
}

#[test]
fn invalid_operands_are_errors() {
    let run = |offset, repeat_count| {
        let ops = format!(
            "%lhs = pto.addptr %in, %c{offset} : $p -> $p
            pto.ub.vadd %out, %lhs, %in, %d{repeat_count}, %d1, %d1, %d1, %d8, %d8, %d8 : {BINARY_TYPES}"
        );
        try_run_buffer_ops("a3", "f32", &[], &ops)
    };
    assert_error(run(0, 256), "`repeat` is 256");
    assert_error(run(1, 1), "is not a multiple of 32");
}
