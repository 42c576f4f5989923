//! Tile ops that PTOAS miscompiles. The expected values are those that Huawei's library passes to the hardware.

use crate::{build_op_kernel, compile_to_hivm, get_compile_error, list_calls, list_lowered_ops, parse_last_arguments};

const NZ: &str = "blayout=col_major, slayout=row_major";
const ACCUMULATOR: &str = "sum@0 acc, 32x32xf32, blayout=col_major, slayout=row_major, fractal=1024";

/// The argument `from_end` positions before the last, of each call of `intrinsic`.
fn list_arguments(text: &str, intrinsic: &str, from_end: usize) -> Vec<String> {
    let get_argument = |call: &String| call.trim_end_matches(')').rsplit(", ").nth(from_end).unwrap().to_owned();
    list_calls(&compile_to_hivm(text), intrinsic).iter().map(get_argument).collect()
}

#[test]
fn a_conversion_follows_its_saturation_mode() {
    let is_saturating = |from: &str, to: &str, mode: &str| {
        let op =
            format!("pto.tcvt ins(%a {{satmode = #pto<saturation_mode {mode}>}} : !pto.tile_buf<vec, 1x64x{from}>)");
        let tiles = [format!("a@0 1x64x{from}"), format!("out@512 1x64x{to}")];
        let part_count = usize::from((from, to) != ("f32", "i32"));
        list_arguments(&build_op_kernel(&[&tiles[0], &tiles[1]], &(op + " outs({out})")), "vcvt", part_count)
            .pop()
            .unwrap()
            == "1"
    };
    for (from, to) in [
        ("f32", "bf16"),
        ("f32", "f16"),
        ("f16", "i16"),
        ("i32", "i16"),
        ("i32", "ui16"),
        ("f32", "i32"),
        ("bf16", "i32"),
        ("f16", "!pto.hif8"),
        ("f32", "!pto.hif8"),
    ] {
        assert!(is_saturating(from, to, "ON") && !is_saturating(from, to, "OFF"), "{from} to {to}");
    }
}

#[test]
fn rsqrt_divides_a_constant_one() {
    let text = build_op_kernel(&["a@0 1x64xf32", "out@256 1x64xf32"], "pto.trsqrt ins({a}) outs({out})");
    assert_eq!(list_lowered_ops(&text, &["pto.v"]), "vecscope vlds vsqrt vbr vdiv vsts");
}

#[test]
fn the_values_of_a_column_are_loaded_one_element_at_a_time() {
    const BRC_B32: &str = "3";
    let tiles = ["a@0 8x64xf32", "q@2048 8x64xi16", "s@4096 8x1xf32, blayout=col_major", "out@8192 8x64xf32"];
    let list_broadcasts = |op: &str| {
        list_arguments(&build_op_kernel(&tiles, op), if op.contains("{a") { "vlds" } else { "vldsx1.post.v64f32" }, 1)
    };
    assert!(list_broadcasts("pto.trowexpandmul ins({a s}) outs({out})").contains(&BRC_B32.into()));
    assert_eq!(list_broadcasts("pto.tdequant ins({q s s}) outs({out})"), [BRC_B32]);
}

#[test]
fn columns_within_a_block_take_unaligned_loads_and_stores() {
    let list_accesses =
        |tiles: &[&str], op: &str| list_lowered_ops(&build_op_kernel(tiles, op), &["pto.vld", "pto.vst"]);
    let list_extract_accesses = |column: u32| {
        list_accesses(
            &["a@0 2x64xf32", "out@512 2x16xf32"],
            &format!("pto.textract ins({{a c0 c{column}}}) outs({{out}})"),
        )
    };
    assert_eq!(list_extract_accesses(8), "vlds vsts");
    assert_eq!(list_extract_accesses(3), "vldas vldus vsts");
    let tiles = ["a@0 1x16xf32, valid=1x13", "b@64 1x16xf32, valid=1x10", "out@512 1x32xf32, valid=1x23"];
    let concat = "pto.tconcat ins({a b}) outs({out})";
    assert_eq!(list_accesses(&tiles, concat), "vlds vsts vlds vstus vstas");
    let output = compile_to_hivm(&build_op_kernel(&tiles, concat));
    assert!(output.contains(&format!("(i64 {} to ptr addrspace(6)), i32 40, ", 512 + 4 * 13)), "{output}");
}

#[test]
fn a_dequantized_row_ends_at_its_last_column() {
    let tiles = ["q@0 1x64xi8, valid=1x63", "s@64 1x8xf32, valid=1x1", "out@512 1x64xf32, valid=1x63"];
    let output = compile_to_hivm(&build_op_kernel(&tiles, "pto.tdequant ins({q s s}) outs({out})"));
    assert_eq!(list_calls(&output, "plt"), ["plt.b16.v300(63)", "plt.b16.v300(0)"]);
}

#[test]
fn each_register_of_a_row_is_padded_under_its_own_mask() {
    let tiles = ["a@0 1x128xf32, valid=1x70", "out@0 1x128xf32, pad=3"];
    let output = compile_to_hivm(&build_op_kernel(&tiles, "pto.tfillpad ins({a}) outs({out})"));
    assert!(output.contains("phi i32 [ 128, ") && output.contains("phi i32 [ 70, "), "{output}");
    assert!(list_calls(&output, "plt").iter().all(|mask| mask.contains("(%")), "{output}");
}

#[test]
fn biases_and_scales_move_in_units_of_32_and_64_bytes() {
    let get_burst_length = |space: &str, shape: &str, intrinsic: &str| {
        let tiles = [format!("a@0 mat, {shape}"), format!("out@0 {space}, {shape}")];
        let output = compile_to_hivm(&build_op_kernel(&[&tiles[0], &tiles[1]], "pto.tmov ins({a}) outs({out})"));
        parse_last_arguments::<1>(&list_calls(&output, intrinsic)[0])[0] >> 16
    };
    assert_eq!(get_burst_length("bias", "1x32xf32", "MOV.L1.TO.BT"), 4);
    assert_eq!(get_burst_length("scaling", "1x32xui64", "MOV.L1.TO.FB"), 4);
}

#[test]
fn a_move_from_the_accumulator_narrows_and_keeps_its_fractals() {
    const TO_BF16: u64 = 16;
    let out = format!("out@0 mat, 64x32xbf16, {NZ}");
    let output = compile_to_hivm(&build_op_kernel(&[ACCUMULATOR, &out], "pto.tinsert ins({sum c0 c0}) outs({out})"));
    let [sizes, modes] = parse_last_arguments(&list_calls(&output, "FIX.L0C.TO.L1")[0]);
    assert_eq!(sizes, (64 * 16) << 32 | 32 << 16 | 32 << 4);
    assert_eq!(modes, TO_BF16 << 34 | 32);
}

#[test]
fn a_matmul_accumulates_only_in_place() {
    let lhs = format!("a@0 left, 32x32xf16, {NZ}");
    let other = ACCUMULATOR.replace("sum@0", "other@4096");
    let tiles = [&lhs, "b@0 right, 32x32xf16, slayout=col_major", ACCUMULATOR, &other];
    assert!(
        get_compile_error(&build_op_kernel(&tiles, "pto.tmatmul.acc ins({other a b}) outs({sum})"))
            .contains("one address")
    );
}

#[test]
fn a_gather_of_blocks_counts_down_in_elements_of_its_result() {
    let tiles = ["a@0 1x256xf16", "at@512 1x16xui32, valid=1x9", "out@1024 1x256xf16, valid=1x144"];
    let output = compile_to_hivm(&build_op_kernel(&tiles, "pto.tgatherb ins({a at}) outs({out})"));
    // The second register must get 144 - 128 lanes; the mask of the offsets would leave 144 - 64.
    let remaining = output.split("phi i32 [ 144, ").nth(1).and_then(|phi| phi.split(['[', ',']).nth(2)).unwrap().trim();
    let (before, _) = output.split_once(&format!("{remaining} = extractvalue")).unwrap();
    assert!(list_calls(before, "plt").last().unwrap().starts_with("plt.b16"), "{output}");
}

#[test]
fn an_extract_from_the_accumulator_starts_at_its_offsets() {
    let out = format!("out@0 mat, 16x16xf16, {NZ}");
    let output = compile_to_hivm(&build_op_kernel(&[ACCUMULATOR, &out], "pto.textract ins({sum c16 c16}) outs({out})"));
    // One column of fractals of 32 rows, plus 16 rows.
    let start = 4 * (32 * 16 + 16 * 16);
    assert!(output.contains(&format!("inttoptr (i64 {start} to ptr addrspace(5))")), "{output}");
}

#[test]
fn rows_that_start_within_a_block_are_rejected() {
    // With `compact=2` each row is padded by one element.
    let build_abs_kernel = |shape: &str| {
        let tiles = [format!("a@0 {shape}"), format!("out@512 {shape}")];
        build_op_kernel(&[&tiles[0], &tiles[1]], "pto.tabs ins({a}) outs({out})")
    };
    assert!(get_compile_error(&build_abs_kernel("2x16xf32, compact=2")).contains("rows are a multiple of 32 bytes"));
    assert_eq!(list_calls(&compile_to_hivm(&build_abs_kernel("2x16xf32, valid=2x12")), "plt"), ["plt.b32.v300(12)"]);
}

#[test]
fn a_row_major_tile_with_one_valid_column_broadcasts_one_value_per_row() {
    let list_broadcasts = |valid: u32| {
        let tiles = ["a@0 1x64xf32", &format!("s@256 1x8xf32, valid=1x{valid}"), "out@512 1x64xf32"];
        let text = build_op_kernel(&tiles, "pto.trowexpandmul ins({a s}) outs({out})");
        (list_lowered_ops(&text, &["pto.vd", "pto.vm"]), list_arguments(&text, "vlds", 1).pop().unwrap())
    };
    const NORM: &str = "0";
    const BRC_BLK: &str = "15";
    assert_eq!(list_broadcasts(1), ("vdup vmul".into(), NORM.into()));
    assert_eq!(list_broadcasts(8), ("vmul".into(), BRC_BLK.into()));
}
