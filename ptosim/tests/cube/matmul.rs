//! Loads into L0, and matmuls.

use half::{bf16, f16};

use crate::common::{Input, make_buffer, make_zeroed_buffer};
use crate::{assert_script_fails, format_fractal_load, hash_index, make_matrix, run_script};

/// An element type, and the bits and values of four of its numbers.
struct TestType {
    name: &'static str,
    bit_width: usize,
    numbers: [(u32, f32); 4],
}

const fn define_type(name: &'static str, bit_width: usize, bits: [u32; 4], values: [f32; 4]) -> TestType {
    let numbers = [(bits[0], values[0]), (bits[1], values[1]), (bits[2], values[2]), (bits[3], values[3])];
    TestType { name, bit_width, numbers }
}

const VALUES: [f32; 4] = [1.0, -2.0, 0.5, 3.0];
const F32: TestType = define_type("f32", 32, [0x3F80_0000, 0xC000_0000, 0x3F00_0000, 0x4040_0000], VALUES);
const F16: TestType = define_type("f16", 16, [0x3C00, 0xC000, 0x3800, 0x4200], VALUES);
const BF16: TestType = define_type("bf16", 16, [0x3F80, 0xC000, 0x3F00, 0x4040], VALUES);
const E4M3: TestType = define_type("f8E4M3FN", 8, [0x38, 0xC0, 0x30, 0x44], VALUES);
const E5M2: TestType = define_type("f8E5M2", 8, [0x3C, 0xC0, 0x38, 0x42], VALUES);
const HIF8: TestType = define_type("!pto.hif8", 8, [0x08, 0x90, 0x18, 0x14], VALUES);
const E2M1: TestType = define_type("!pto.f4E2M1x2", 4, [0x2, 0xC, 0x1, 0x5], VALUES);
const E1M2: TestType = define_type("!pto.f4E1M2x2", 4, [0x4, 0xE, 0x2, 0x7], [1.0, -1.5, 0.5, 1.75]);

impl TestType {
    /// The number in row or column `line` of an operand, at `k`. `side` is 0 for the left operand.
    fn get_number(&self, side: usize, line: usize, k: usize) -> (u32, f32) {
        self.numbers[hash_index((line * 1000 + k) * 2 + side) % 4]
    }

    /// An operand in row-major order, with K along the rows or, if `is_transposed`, along the columns.
    fn encode_operand(&self, side: usize, shape: [usize; 2], is_transposed: bool) -> Input {
        let numbers = match is_transposed {
            true => make_matrix([shape[1], shape[0]], |k, line| self.get_number(side, line, k).0),
            false => make_matrix(shape, |line, k| self.get_number(side, line, k).0),
        };
        Input::Buffer(match self.bit_width {
            4 => numbers.chunks(2).map(|pair| (pair[0] | pair[1] << 4) as u8).collect(),
            _ => numbers.iter().flat_map(|bits| bits.to_le_bytes().into_iter().take(self.bit_width / 8)).collect(),
        })
    }

    /// Loads the buffer `side` into L1 at the address `side << 16`.
    fn format_l1_load(&self, side: usize, [line_count, inner_size]: [usize; 2], is_transposed: bool) -> String {
        let [row_count, column_count] = if is_transposed { [inner_size, line_count] } else { [line_count, inner_size] };
        format_fractal_load(side, side << 16, row_count, column_count * self.bit_width / 8)
    }
}

/// Loads both operands into L0, and returns the script with its first three buffers.
fn prepare_operands([lhs, rhs]: [&TestType; 2], [m, n, k]: [usize; 3], is_transposed: bool) -> (String, Vec<Input>) {
    let script = format!(
        "{}{}pto.mte_l1_l0a @l1:{lhs}:0, @l0a:{lhs}:1024, #{m}, #{k}, #0, #0 {{transpose = {is_transposed}}}
        pto.mte_l1_l0b @l1:{rhs}:65536, @l0b:{rhs}:2048, #{k}, #{n}, #0, #0 {{transpose = {is_transposed}}}\n",
        lhs.format_l1_load(0, [m, k], is_transposed),
        rhs.format_l1_load(1, [n, k], is_transposed),
        lhs = lhs.name,
        rhs = rhs.name
    );
    let operands = [lhs.encode_operand(0, [m, k], is_transposed), rhs.encode_operand(1, [n, k], is_transposed)];
    (script, [&operands[..], &[make_zeroed_buffer(m * n * 4)]].concat())
}

fn format_pointers([lhs, rhs]: [&TestType; 2]) -> String {
    format!("@l0a:{}:1024, @l0b:{}:2048, @l0c:f32:0", lhs.name, rhs.name)
}

fn format_store(m: usize, n: usize) -> String {
    format!("\npto.mte_l0c_gm @l0c:f32:0, @gm:f32:2, #{m}, #{n}, #{}, #{n}, #0, #0, nz2nd", m.next_multiple_of(16))
}

fn compute_term([lhs, rhs]: [&TestType; 2], row: usize, column: usize, k: usize) -> f32 {
    lhs.get_number(0, row, k).1 * rhs.get_number(1, column, k).1
}

fn compute_product(types: [&TestType; 2], [m, n, k]: [usize; 3]) -> Vec<f32> {
    make_matrix([m, n], |row, column| (0..k).map(|index| compute_term(types, row, column, index)).sum())
}

#[test]
fn each_type_multiplies_with_and_without_transposition() {
    for types in [[&F32; 2], [&F16; 2], [&BF16; 2], [&HIF8; 2], [&E4M3; 2], [&E4M3, &E5M2], [&E5M2, &E4M3]] {
        for (sizes @ [m, n, k], is_transposed) in [([19, 21, 37], false), ([32, 64, 64], true)] {
            let (loads, inputs) = prepare_operands(types, sizes, is_transposed);
            let script = format!("{loads}pto.mad {}, #{m}, #{n}, #{k}{}", format_pointers(types), format_store(m, n));
            assert_eq!(run_script(&script, &inputs).get_elements::<f32>(2), compute_product(types, sizes), "{script}");
        }
    }
}

#[test]
fn loads_start_at_a_fractal() {
    // Both select lines 16 to 48 and K 32 to 80 of 64x96 operands.
    let script = format!(
        "{}{}pto.mte_l1_l0a @l1:f16:0, @l0a:f16:1024, #1, #2, #2, #3, #4, #2
        pto.mte_l1_l0b @l1:f16:65536, @l0b:f16:2048, #2, #1, #3, #2, #6, #2 {{transpose = true}}
        pto.mad {}, #32, #32, #48{}",
        F16.format_l1_load(0, [64, 96], false),
        F16.format_l1_load(1, [64, 96], true),
        format_pointers([&F16; 2]),
        format_store(32, 32)
    );
    let inputs =
        [F16.encode_operand(0, [64, 96], false), F16.encode_operand(1, [64, 96], true), make_zeroed_buffer(4096)];
    let expected: Vec<f32> =
        make_matrix([32, 32], |row, column| (32..80).map(|k| compute_term([&F16; 2], row + 16, column + 16, k)).sum());
    assert_eq!(run_script(&script, &inputs).get_elements::<f32>(2), expected);
}

#[test]
fn product_is_added_to_the_bias_and_the_accumulator() {
    let sizes = [5, 32, 16];
    let biases: Vec<f32> = (0..64).map(|index| index as f32 - 9.0).collect();
    let cases = [
        ("f32", make_buffer(&biases), 2),
        ("f16", make_buffer(&Vec::from_iter(biases.iter().map(|&bias| f16::from_f32(bias).to_bits()))), 1),
        ("bf16", make_buffer(&Vec::from_iter(biases.iter().map(|&bias| bf16::from_f32(bias).to_bits()))), 1),
    ];
    for (bias_type, bias_buffer, length) in cases {
        let (loads, mut inputs) = prepare_operands([&F16; 2], sizes, false);
        inputs.push(bias_buffer);
        let pointers = format_pointers([&F16; 2]);
        // Two bursts of 16 biases, with 16 between them.
        let script = format!(
            "{loads}pto.mte_gm_l1 @gm:i8:3, @l1:i8:8192, #{} nburst(#1, #0, #0)
            pto.mte_l1_bt @l1:{bias_type}:8192, @bt:f32:128, #{length} nburst(#2, #{length}, #0)
            pto.mad_bias {pointers}, @bt:f32:128, #5, #32, #16
            pto.mad_acc {pointers}, #5, #32, #16
            pto.mad {pointers}, #5, #32, #16 acc_init(#0:i1){}",
            length * 128,
            format_store(5, 32)
        );
        let product = compute_product([&F16; 2], sizes);
        let expected =
            make_matrix([5, 32], |row, column| 3.0 * product[row * 32 + column] + biases[column + column / 16 * 16]);
        assert_eq!(run_script(&script, &inputs).get_elements::<f32>(2), expected, "{bias_type}");
    }
}

#[test]
fn one_row_is_contiguous_unless_gemv_is_disabled() {
    let sizes = [1, 16, 48];
    let (loads, inputs) = prepare_operands([&F16; 2], sizes, false);
    let pointers = format_pointers([&F16; 2]);
    let contiguous_load = "pto.mte_gm_l1 @gm:f16:0, @l1:f16:0, #96 nburst(#1, #0, #0)
        pto.load_cbuf_to_ca @l1:f16:0, @l0a:f16:1024, #0, #0, #1, #1, #1, #1
        pto.raw_fill_l1 @l1:ui16:0, #0, #0:i32, #1, #32, #0 {fill_word_bits = 16}
        pto.load_cbuf_to_ca @l1:f16:0, @l0a:f16:1536, #0, #0, #1, #2, #1, #1\n";
    for (extra_loads, clause) in [("", " disable_gemv"), (contiguous_load, "")] {
        let script = format!("{loads}{extra_loads}pto.mad {pointers}, #1, #16, #48{clause}{}", format_store(1, 16));
        assert_eq!(run_script(&script, &inputs).get_elements::<f32>(2), compute_product([&F16; 2], sizes));
    }
}

#[test]
fn mx_scales_apply_to_groups_of_32() {
    let sizes @ [m, n, k] = [64, 64, 128];
    // The exponents are far from 0, but their sums are not.
    let get_exponent = |side: usize, line: usize, group: usize| {
        (hash_index(line * 8 + group + side * 999) % 3) as i32 + [124, -126][side]
    };
    let encode_scales = |side: usize| {
        // Layout: [line / 16][group / 2][line % 16][group % 2]. The right scales follow one unused fractal on each axis.
        let block_count = 2 + side;
        make_buffer(&make_matrix([(4 + side) * block_count, 32], |block, byte| {
            let line = (block / block_count).saturating_sub(side) * 16 + byte / 2;
            (get_exponent(side, line, (block % block_count).saturating_sub(side) * 2 + byte % 2) + 127) as u8
        }))
    };
    for (types, is_transposed) in [([&E4M3, &E5M2], false), ([&E2M1, &E1M2], false), ([&E1M2, &E2M1], true)] {
        let (loads, mut inputs) = prepare_operands(types, sizes, is_transposed);
        inputs.extend([encode_scales(0), encode_scales(1), make_buffer(&[100.0f32; 64])]);
        let pointers = format_pointers(types);
        let script = format!(
            "{loads}pto.mte_gm_l1 @gm:i8:3, @l1:i8:0, #256 nburst(#1, #0, #0)
            pto.mte_gm_l1 @gm:i8:4, @l1:i8:512, #480 nburst(#1, #0, #0)
            pto.mte_gm_l1 @gm:i8:5, @l1:i8:1024, #256 nburst(#1, #0, #0)
            pto.mte_l1_bt @l1:f32:1024, @bt:f32:0, #8 nburst(#1, #0, #0)
            pto.mte_l1_l0a_mx @l1:f8E4M3FN:0, @l0a:f8E4M3FN:1024, #{m}, #{k}, #0, #0
            pto.mte_l1_l0b_mx @l1:f8E4M3FN:512, @l0b:f8E4M3FN:2048, #1, #1, #4, #2, #3, #2
            "
        );
        let [initial, biased, accumulated] = [("", ""), ("_bias", ", @bt:f32:0"), ("_acc", "")]
            .map(|(suffix, bias)| format!("pto.mad_mx{suffix} {pointers}{bias}, #{m}, #{n}, #{k}\n"));
        let product = make_matrix([m, n], |row, column| {
            let get_scale = |group| 2f32.powi(get_exponent(0, row, group) + get_exponent(1, column, group));
            (0..k).map(|index| compute_term(types, row, column, index) * get_scale(index / 32)).sum::<f32>()
        });
        for (mads, bias, factor) in [(initial, 0.0, 1.0), (biased + &accumulated, 100.0, 2.0)] {
            let expected: Vec<_> = product.iter().map(|product| bias + factor * product).collect();
            let script = format!("{script}{mads}{}", format_store(m, n));
            assert_eq!(run_script(&script, &inputs).get_elements::<f32>(2), expected, "{mads}");
        }
    }
}

#[test]
fn integer_sums_are_exact_beyond_24_bits() {
    let lhs = make_matrix([2, 2080], |row, k| if row == 0 { 127i8 } else { hash_index(k) as i8 });
    let rhs = make_matrix([2, 2080], |column, k| if column == 0 { 127 - (k % 3 == 0) as i8 } else { -128 });
    let script = format!(
        "{}{}pto.mte_l1_l0a @l1:i8:0, @l0a:i8:0, #2, #2080, #0, #0
        pto.mte_l1_l0b @l1:i8:65536, @l0b:i8:0, #2080, #2, #0, #0
        pto.mte_gm_l1 @gm:i32:3, @l1:i32:0, #32 nburst(#1, #0, #0)
        pto.mte_l1_bt @l1:i32:0, @bt:i32:0, #1 nburst(#1, #0, #0)
        pto.mad_bias @l0a:i8:0, @l0b:i8:0, @l0c:i32:0, @bt:i32:0, #2, #2, #2080
        pto.mte_l0c_gm @l0c:i32:0, @gm:i32:2, #2, #2, #16, #2, #0, #0, nz2nd",
        format_fractal_load(0, 0, 2, 2080),
        format_fractal_load(1, 65536, 2, 2080)
    );
    let inputs = [make_buffer(&lhs), make_buffer(&rhs), make_zeroed_buffer(16), make_buffer(&[1_000_000_001; 8])];
    let expected = make_matrix([2, 2], |row, column| {
        (0..2080).map(|k| i32::from(lhs[row * 2080 + k]) * i32::from(rhs[column * 2080 + k])).sum::<i32>()
            + 1_000_000_001
    });
    assert_eq!(run_script(&script, &inputs).get_elements::<i32>(2), expected);
}

/// The bits of each of `values` times `factor`, by `mad`, a script in which `POINTERS` stands for the operands.
fn multiply_column(values: [f32; 4], factor: f32, mad: &str) -> Vec<u32> {
    let (loads, mut inputs) = prepare_operands([&F32; 2], [4, 1, 1], false);
    inputs[..2].clone_from_slice(&[make_buffer(&values), make_buffer(&[factor])]);
    let script = format!("{loads}{}{}", mad.replace("POINTERS", &format_pointers([&F32; 2])), format_store(4, 1));
    run_script(&script, &inputs).get_elements(2)
}

#[test]
fn tf32_rounds_the_inputs() {
    let unit = 1.0 / 1024.0;
    let make_values = |multiples: [f32; 4]| multiples.map(|multiple| 1.0 + multiple * unit);
    let multiples = [0.5, 1.5, 0.25, 0.75];
    let cases = [
        ("", multiples),
        ("tf32_mode(round_even)", [0.0, 2.0, 0.0, 1.0]),
        ("tf32_mode(round_away)", [1.0, 2.0, 0.0, 1.0]),
    ];
    for (clause, expected) in cases {
        let actual = multiply_column(make_values(multiples), 1.0, &format!("pto.mad POINTERS, #4, #1, #1 {clause}"));
        assert_eq!(actual, make_values(expected).map(f32::to_bits), "{clause}");
    }
}

#[test]
fn guard_sets_its_bits_for_one_matmul() {
    // The guard selects TF32, and the matmul after it accumulates an unrounded product.
    let sizes = 4 | 1 << 12 | 1 << 24;
    let mad = format!(
        "%lhs = pto.addptr @l0a:f32:1024, #0:index : !pto.ptr<f32, l0a> -> !pto.ptr<f32, l0a>
        %rhs = pto.addptr @l0b:f32:2048, #0:index : !pto.ptr<f32, l0b> -> !pto.ptr<f32, l0b>
        %dst = pto.addptr @l0c:f32:0, #0:index : !pto.ptr<f32, l0c> -> !pto.ptr<f32, l0c>
        pto.ctrl_state_guard controlled_bits({tf32}) required_bits({tf32}) {{
        pto.mad_raw %lhs, %rhs, %dst, #{} : !pto.ptr<f32, l0a>, !pto.ptr<f32, l0b>, !pto.ptr<f32, l0c>, i64
        }}
        pto.barrier <PIPE_ALL>
        pto.mad_raw POINTERS, #{sizes}",
        sizes | i64::MIN,
        tf32 = 1i64 << 46
    );
    assert_eq!(multiply_column([1.0 + 1.0 / 4096.0; 4], 1.0, &mad), [(2.0f32 + 1.0 / 4096.0).to_bits(); 4]);
}

#[test]
fn saturation_normalizes_inputs_and_results() {
    let values = [f32::INFINITY, f32::NAN, -f32::MAX, 3.0];
    let cases = [
        ("sat", 0.5, [f32::MAX / 2.0, 0.0, -f32::MAX / 2.0, 1.5]),
        ("sat", 2.0, [f32::MAX, 0.0, -f32::MAX, 6.0]),
        ("nosat", 2.0, [f32::INFINITY, f32::NAN, f32::NEG_INFINITY, 6.0]),
        ("", 2.0, [f32::INFINITY, f32::NAN, f32::NEG_INFINITY, 6.0]),
    ];
    for (clause, factor, expected) in cases {
        let actual = multiply_column(values, factor, &format!("pto.mad POINTERS, #4, #1, #1 {clause}"));
        assert_eq!(actual, expected.map(f32::to_bits), "{clause} with the factor {factor}");
    }
}

#[test]
fn undefined_loads_and_matmuls_are_errors() {
    let cases = [
        ("pto.mte_l1_l0a @l1:f16:0, @l0a:f16:256, #16, #16, #0, #0", "is not a multiple of 512"),
        ("pto.mte_l1_l0a @l1:f16:0, @l0a:f16:0, #4096, #16, #0, #0", "do not fit in one load instruction"),
        ("pto.load_cbuf_to_cb @l1:i8:0, @l0b:i8:0, #0, #0, #1, #1, #1, #1 {transpose = true}", "multiples of 32"),
        ("pto.mad @l0a:f16:0, @l0b:i8:0, @l0c:f32:0, #16, #16, #16", "for f16 times i8 into f32"),
    ];
    for (script, expected_message) in cases {
        assert_script_fails(script, &[], expected_message);
    }
}
