//! The instructions for rounding modes, precisions, reduction identities and padding. `ptosim` tests the values.

use crate::{build_op_kernel, compile_to_hivm, get_compile_error, list_calls, list_lowered_ops};

/// The simulator's instructions keep subnormal values, so its tests cannot tell whether these sequences are emitted.
#[test]
fn high_precision_scales_subnormal_values() {
    let tiles = ["a@0 1x64xf32", "t@256 1x64xf32", "out@512 1x64xf32"];
    for (name, operands) in [("exp", "a"), ("log", "a"), ("sqrt", "a"), ("rsqrt", "a t"), ("recip", "a")] {
        let count_selections = |precision: &str| {
            let op = format!(
                "pto.t{name} ins({{{operands}}}) outs({{out}}) {{precisionType = #pto<{name}_precision {precision}>}}"
            );
            list_lowered_ops(&build_op_kernel(&tiles, &op), &["pto.vsel"]).matches("vsel").count()
        };
        assert!(count_selections("high_precision") > count_selections("default"), "{name}");
    }
}

#[test]
fn an_exact_division_that_flushes_subnormals_needs_f32() {
    let op = "pto.tdiv ins({a a}) outs({out}) {precisionType = #pto<div_precision precision_0ulp_ftz_true>}";
    assert!(
        get_compile_error(&build_op_kernel(&["a@0 1x128xf16", "out@256 1x128xf16"], op)).contains("for `f32` elements")
    );
}

fn build_conversion(from: &str, to: &str, mode: &str) -> String {
    let source = format!("%a {{rmode = #pto<round_mode {mode}>}} : !pto.tile_buf<vec, 1x64x{from}>");
    let tiles = [format!("a@0 1x64x{from}"), format!("out@512 1x64x{to}")];
    build_op_kernel(&[&tiles[0], &tiles[1]], &format!("pto.tcvt ins({source}) outs({{out}})"))
}

#[test]
fn rounding_mode_none_truncates_only_to_integers() {
    for (from, to, equivalent) in [("f16", "i8", "TRUNC"), ("bf16", "i32", "TRUNC"), ("i32", "f32", "RINT")] {
        assert_eq!(
            compile_to_hivm(&build_conversion(from, to, "NONE")),
            compile_to_hivm(&build_conversion(from, to, equivalent))
        );
    }
}

#[test]
fn conversions_to_8_bit_floats_round_only_to_nearest() {
    for (to, rounding_field) in [("!pto.hif8", 1), ("f8E4M3FN", 0)] {
        for mode in ["RINT", "ROUND"] {
            let conversion = list_calls(&compile_to_hivm(&build_conversion("f32", to, mode)), "vcvt").remove(0);
            assert!(conversion.ends_with(&format!(", {rounding_field}, 1, 0)")), "{conversion}");
        }
        for mode in ["TRUNC", "FLOOR", "CEIL", "ODD"] {
            assert!(get_compile_error(&build_conversion("f32", to, mode)).contains("with this `rmode`"));
        }
    }
}

#[test]
fn partial_and_arg_extrema_start_from_infinity() {
    let tiles = ["a@0 1x64xf16", "b@256 1x64xf16, valid=1x9", "out@512 1x64xf16", "at@768 1x8xi32, valid=1x1"];
    for (op, expected) in [
        ("pto.tpartmax ins({a b}) outs({out})", "vbr.v128f16(0xHFC00)"),
        ("pto.tpartmin ins({a b}) outs({out})", "vbr.v128f16(0xH7C00)"),
        ("pto.trowargmax ins({a out}) outs({at})", "vbr.v128f16(0xHFC00)"),
    ] {
        assert_eq!(list_calls(&compile_to_hivm(&build_op_kernel(&tiles, op)), "vbr")[0], expected, "{op}");
    }
}

#[test]
fn fillpad_writes_infinities_up_to_the_physical_width() {
    for (pad, expected) in [(2, "0x7FF0000000000000"), (3, "0xFFF0000000000000")] {
        let tile = format!("a@0 1x64xf32, valid=1x40, pad={pad}");
        let output = compile_to_hivm(&build_op_kernel(&[&tile], "pto.tfillpad ins({a}) outs({a})"));
        assert_eq!(list_calls(&output, "plt"), ["plt.b32.v300(64)", "plt.b32.v300(40)"]);
        assert!(list_calls(&output, "vdup")[0].contains(expected), "{output}");
    }
}
