//! The unit flag, which orders matmuls and the fixpipe without events.

use crate::common::{Stage, expect_error, format_kernel, make_buffer, make_zeroed_buffer, run_kernel};
use crate::expand_kernel;

const MAD_TYPES: &str = ": !pto.ptr<f32, l0a>, !pto.ptr<f32, l0b>, !pto.ptr<f32, l0c>, i64";
const STORE_TYPES: &str = ": !pto.ptr<f32, l0c>, !pto.ptr<f32, gm>, i64, i64";

/// Loads 16x16 operands from buffer 0, and runs `script` without barriers.
fn format_micro_kernel(script: &str) -> String {
    let prologue = "pto.mte_gm_l1 @gm:f32:0, @l1:f32:0, #1024 nburst(#1, #0, #0)
        pto.mte_l1_l0a @l1:f32:0, @l0a:f32:0, #16, #16, #0, #0
        pto.mte_l1_l0b @l1:f32:0, @l0b:f32:0, #16, #16, #0, #0
        %lhs = pto.castptr #0 : i64 -> !pto.ptr<f32, l0a>
        %rhs = pto.castptr #0 : i64 -> !pto.ptr<f32, l0b>
        %sums = pto.castptr #0 : i64 -> !pto.ptr<f32, l0c>
        %output = pto.castptr %buffer1 : !pto.ptr<i64, gm> -> !pto.ptr<f32, gm>";
    expand_kernel(&format!("{prologue}\n{script}"), 2)
}

fn format_structured_kernel([mad_has_flag, store_has_flag]: [bool; 2]) -> String {
    let mad_clause = if mad_has_flag { "unit_flag(check_and_set)" } else { "" };
    let store_clause = if store_has_flag { "unit_flag(check_and_clear), " } else { "" };
    let mad = format!("pto.mad %lhs, %rhs, %sums, #16, #16, #16 {mad_clause} {MAD_TYPES}, i64, i64\n");
    let store = format!(
        "pto.mte_l0c_gm %sums, %output, #16, #16, #16, #16, #0, #0, {store_clause}nz2nd {STORE_TYPES}, i64, i64, i64, i64\n"
    );
    // The second matmul overwrites what the store reads.
    format_micro_kernel(&format!("{mad}{store}{mad}"))
}

fn format_raw_kernel(flags: [bool; 2]) -> String {
    let [mad_flag, store_flag] = flags.map(|has_flag| 3 * i64::from(has_flag));
    format_micro_kernel(&format!(
        "pto.mad_raw %lhs, %rhs, %sums, #{} {MAD_TYPES}\npto.copy_matrix_cc_to_gm %sums, %output, #{}, #{} {STORE_TYPES}",
        0x010_010_010 | mad_flag << 55 | i64::MIN,
        16i64 << 4 | 16 << 16 | 256 << 32,
        16 | store_flag << 32
    ))
}

fn format_tile_kernel(flags: [bool; 2]) -> String {
    let [mad_phase, store_phase] = flags.map(|has_flag| if has_flag { "final" } else { "unspecified" });
    let [matrix, left, right, accumulator] = [
        "mat, 16x16xf32, blayout=col_major, slayout=row_major",
        "left, 16x16xf32, blayout=col_major, slayout=row_major",
        "right, 16x16xf32, slayout=col_major",
        "acc, 16x16xf32, blayout=col_major, slayout=row_major, fractal=1024",
    ]
    .map(|parameters| format!("!pto.tile_buf<{parameters}>"));
    let window = "!pto.partition_tensor_view<16x16xf32>";
    let views = ["input", "output"].map(|name| {
        format!(
            "%{name}_view = pto.make_tensor_view %{name}, shape = [%c16, %c16], strides = [%c16, %c1] : !pto.tensor_view<?x?xf32>
            %{name}_window = pto.partition_view %{name}_view, offsets = [%c0, %c0], sizes = [%c16, %c16] \
            : !pto.tensor_view<?x?xf32> -> {window}\n"
        )
    });
    let body = format!(
        "%c0 = arith.constant 0 : index
        %c1 = arith.constant 1 : index
        %c16 = arith.constant 16 : index
        %address = arith.constant 0 : i64
        {}%matrix = pto.alloc_tile addr = %address : {matrix}
        %lhs = pto.alloc_tile addr = %address : {left}
        %rhs = pto.alloc_tile addr = %address : {right}
        %sums = pto.alloc_tile addr = %address : {accumulator}
        pto.tload ins(%input_window : {window}) outs(%matrix : {matrix})
        pto.barrier <PIPE_ALL>
        pto.tmov ins(%matrix : {matrix}) outs(%lhs : {left})
        pto.tmov ins(%matrix : {matrix}) outs(%rhs : {right})
        pto.barrier <PIPE_ALL>
        pto.tmatmul ins(%lhs, %rhs : {left}, {right}) outs(%sums : {accumulator}) {{accPhase = #pto<acc_phase {mad_phase}>}}
        pto.tstore ins(%sums : {accumulator}) outs(%output_window : {window}) {{stPhase = #pto<st_phase {store_phase}>}}",
        views.concat()
    );
    format_kernel("%input: !pto.ptr<f32>, %output: !pto.ptr<f32>", &body)
}

#[test]
fn unit_flag_orders_ops_only_if_both_have_it() {
    let inputs = [make_buffer(&[3.0f32; 256]), make_zeroed_buffer(1024)];
    for format_text in [format_structured_kernel, format_raw_kernel, format_tile_kernel] {
        assert_eq!(run_kernel(&format_text([true; 2]), Stage::Unchanged, &inputs).get_elements::<f32>(1), [144.0; 256]);
        for flags in [[true, false], [false, true]] {
            let message = expect_error(&format_text(flags), Stage::Unchanged, &inputs);
            assert!(message.contains("race"), "{flags:?}: {message}");
        }
    }
}
