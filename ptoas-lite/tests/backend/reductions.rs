//! Reductions, partial ops, sorting and generated tiles: the forms that PTOAS lacks or miscompiles.

use crate::{build_op_kernel, compile_to_hivm, get_compile_error, list_calls, list_lowered_ops};

#[test]
fn a_partial_extremum_in_place_reads_its_sources_before_it_writes() {
    let list_ops = |address: u32| {
        let out = format!("out@{address} 1x64xf32");
        let text = build_op_kernel(
            &["a@0 1x64xf32", "b@256 1x64xf32, valid=1x9", &out],
            "pto.tpartmax ins({a b}) outs({out})",
        );
        list_lowered_ops(&text, &["pto.vlds", "pto.vsts"])
    };
    assert_eq!(list_ops(0), "vlds vlds vsts");
    assert_eq!(list_ops(512), "vsts vlds vsts vlds vlds vsts");
}

#[test]
fn a_partial_sum_needs_no_source_that_covers_the_result() {
    let tiles = ["a@0 1x64xf32, valid=1x20", "b@256 1x64xf32, valid=1x9", "out@512 1x64xf32, valid=1x30"];
    let output = compile_to_hivm(&build_op_kernel(&tiles, "pto.tpartadd ins({a b}) outs({out})"));
    assert_eq!(list_calls(&output, "plt"), ["plt.b32.v300(30)", "plt.b32.v300(20)", "plt.b32.v300(9)"]);
}

#[test]
fn a_partial_argmin_selects_value_and_index_with_one_mask() {
    let tiles =
        ["a@0 1x64xf32", "b@256 1x64xf32", "i@512 1x64xi32", "j@768 1x64xi32", "v@1024 1x64xf32", "k@1280 1x64xi32"];
    let output = compile_to_hivm(&build_op_kernel(&tiles, "pto.tpartargmin ins({a b i j}) outs({v k})"));
    assert_eq!(list_calls(&output, "vcmp.lt").len(), 1);
    let masks: Vec<_> =
        list_calls(&output, "vsel").iter().map(|call| call.rsplit(' ').next().unwrap().to_owned()).collect();
    assert!(masks.len() == 2 && masks[0] == masks[1], "{output}");
}

#[test]
fn a_short_group_is_padded_after_its_data_with_minus_infinity() {
    let build_sort_kernel = |scratch: &str| {
        let tiles = ["a@0 1x64xf16, valid=1x45", "i@256 1x64xui32, valid=1x45", scratch, "out@1024 1x256xf16"];
        build_op_kernel(&tiles, "pto.tsort32 ins({a i t}) outs({out})")
    };
    let text = build_sort_kernel("t@512 1x32xf16");
    assert_eq!(list_lowered_ops(&text, &["pto.vbitsort", "pto.vsel", "pto.vsts"]), "vbitsort vsel vsts vbitsort");
    assert_eq!(list_calls(&compile_to_hivm(&text), "vbr"), ["vbr.v128f16(0xHFC00)"]);
    assert_eq!(list_calls(&compile_to_hivm(&text), "plt"), ["plt.b16.v300(13)", "plt.b16.v300(32)"]);
    assert!(
        get_compile_error(&build_sort_kernel("t@512 1x16xf16"))
            .contains("`tmp` has the element type of `src` and at least 32 columns")
    );
}

#[test]
fn a_row_of_510_groups_takes_two_full_sorts() {
    let tiles = ["a@0 1x16320xf16", "i@32768 1x16320xui32", "out@98304 1x65280xf16"];
    let output = compile_to_hivm(&build_op_kernel(&tiles, "pto.tsort32 ins({a i}) outs({out})"));
    assert!(output.contains("sub i64 510, ") && output.contains(", 510") && output.contains(" 255"), "{output}");
}

#[test]
fn a_merge_that_is_longer_than_its_destination_goes_through_the_scratch_tile() {
    let compile_merge = |column_count: u32| {
        let source_type = "!pto.tile_buf<vec, 1x64xf32>";
        let scratch_type = "!pto.tile_buf<vec, 1x128xf32>";
        let op = format!(
            "%n = arith.constant dense<0> : vector<4xi16>
             pto.tmrgsort ins(%a, %b, %t {{exhausted = true}} : {source_type}, {source_type}, {scratch_type})
               outs(%out, %n : !pto.tile_buf<vec, 1x{column_count}xf32>, vector<4xi16>)"
        );
        let out = format!("out@2048 1x{column_count}xf32");
        let output =
            compile_to_hivm(&build_op_kernel(&["a@0 1x64xf32", "b@256 1x64xf32", "t@1024 1x128xf32", &out], &op));
        output.lines().find(|line| line.contains("call void @llvm.hivm.VMRGSORT")).unwrap().to_owned()
    };
    assert!(compile_merge(64).contains("(ptr addrspace(6) inttoptr (i64 1024 "));
    assert!(compile_merge(128).contains("(ptr addrspace(6) inttoptr (i64 2048 "));
    assert!(compile_merge(64).ends_with(&format!("i64 {}, i64 {})", 32 << 16 | 32, 0x1301)));
}

#[test]
fn a_triangle_stays_within_the_valid_columns() {
    let output =
        compile_to_hivm(&build_op_kernel(&["out@0 1x16xf32, valid=1x10"], "pto.ttri ins({c40_i32}) outs({out})"));
    let masks = list_calls(&output, "plt");
    assert!(!masks.is_empty() && masks.iter().all(|mask| mask == "plt.b32.v300(10)"), "{output}");
}

#[test]
fn tci_uses_the_pipe_that_sync_expects() {
    let list_ops = |inputs: &str| {
        let op = format!("pto.tci ins({{{inputs}}}) outs({{out}}) {{descending = true}}");
        list_lowered_ops(
            &build_op_kernel(&["t@0 1x512xf32", "out@2048 1x64xi32"], &op),
            &["pto.store", "pto.vci", "pto.vneg", "pto.vsts"],
        )
    };
    assert_eq!(list_ops("c5_i32"), "store");
    assert_eq!(list_ops("c5_i32 t"), "vci vneg vsts");
}

#[test]
fn interleaving_splits_each_row_at_its_middle() {
    let build_source = |op: &str, valid: u32| {
        let tiles = ["a@0", "b@256", "x@512", "y@768"].map(|tile| format!("{tile} 1x64xf32, valid=1x{valid}"));
        build_op_kernel(&tiles.each_ref().map(String::as_str), &format!("pto.{op} ins({{a b}}) outs({{x y}})"))
    };
    let list_offsets = |op: &str, intrinsic: &str, from_end: usize| -> Vec<String> {
        let get_offset = |call: &String| call.rsplit(", ").nth(from_end).unwrap().to_owned();
        list_calls(&compile_to_hivm(&build_source(op, 48)), intrinsic).iter().map(get_offset).collect()
    };
    assert_eq!(list_offsets("tinterleave", "vlds", 2), ["0", "0", "96", "96"]);
    assert_eq!(list_offsets("tdeinterleave", "vsts", 3), ["0", "0", "96", "96"]);
    assert!(get_compile_error(&build_source("tinterleave", 40)).contains("multiple of 64 bytes"));
}
