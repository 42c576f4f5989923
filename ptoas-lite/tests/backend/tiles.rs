//! Addresses and valid shapes of tiles and views, and the control-word fields of the ops that move them.

use std::collections::BTreeSet;

use ptoas_lite::Options;

use crate::{build_kernel, compile_to_hivm, compile_with_options, list_calls, parse_last_arguments};

const TYPES: &str = "!t = !pto.tile_buf<vec, 16x64xf32>\n!open = !pto.tile_buf<vec, 16x64xf32, valid=?x?>\n";

fn build_tile_kernel(parameters: &str, body: &str) -> String {
    format!("{TYPES}{}", build_kernel(parameters, body))
}

fn compile_split_k(options: Options) -> String {
    compile_with_options(&crate::kernels::read_kernel("split_k_matmul"), options)
}

/// The value operand of each scalar `i64` store.
fn list_stored_values(hivm: &str) -> Vec<&str> {
    hivm.lines().filter_map(|line| Some(line.trim().strip_prefix("store i64 ")?.split_once(',')?.0)).collect()
}

/// Stores the valid shape of a tile to `%p`.
fn format_shape_stores(tile: &str, ty: &str) -> String {
    let format_store = |dimension| {
        format!(
            "{tile}_{dimension}_wide = arith.index_cast {tile}_{dimension} : index to i64
             pto.store {tile}_{dimension}_wide, %p[%c0] : !pto.ptr<i64, gm>, index, i64\n"
        )
    };
    format!(
        "{tile}_rows, {tile}_cols = pto.get_validshape {tile} : {ty}\n{}{}",
        format_store("rows"),
        format_store("cols")
    )
}

#[test]
fn the_manual_lists_the_ops_that_compile() {
    let manual = include_str!("../../../docs/tiles.md");
    let section = manual.split("\n## ").find(|section| section.starts_with("Ops that compile")).unwrap();
    let cells = section.lines().filter_map(|line| line.split('|').nth(2));
    let listed: BTreeSet<&str> = cells.flat_map(|cell| cell.split('`').skip(1).step_by(2)).collect();
    let names = ptoas_lite::tile_ops().map(|kind| kind.def().name.as_str().trim_start_matches("pto."));
    assert_eq!(listed, names.collect());
}

#[test]
fn an_extract_counts_in_fractals_and_uses_the_source_stride() {
    // The start and count in fractal rows and columns; the source and destination strides; the transpose flag.
    let decode_fields = |call: &String| {
        let [window, strides, transposes] = parse_last_arguments(call);
        let window = [window & 0xFFFF, window >> 16 & 0xFFFF, window >> 32 & 0xFF, window >> 40];
        (window, [strides & 0xFFFF, strides >> 16], transposes)
    };
    let loads = list_calls(&compile_split_k(Options::default()), "LOAD.L1.TO.L0");
    let expected =
        [([0, 0, 2, 4], [2, 2], 0), ([0, 0, 4, 4], [8, 4], 1), ([0, 4, 2, 4], [2, 2], 0), ([4, 0, 4, 4], [8, 4], 1)];
    assert_eq!(loads.iter().map(decode_fields).collect::<Vec<_>>(), expected);
}

#[test]
fn an_atomic_store_sets_its_mode_and_restores_it() {
    let output = compile_split_k(Options::default());
    let (_, after_matmuls) = output.rsplit_once("call void @llvm.hivm.MAD").unwrap();
    let (before, after) = after_matmuls.split_once("call void @llvm.hivm.FIX.L0C.TO.OUT").unwrap();
    // One write restores the matmul's modes, and one selects the atomic add.
    assert_eq!(list_calls(before, "SET.CTRL").len(), 2, "{output}");
    assert_eq!(list_calls(after, "SET.CTRL").len(), 1, "{output}");
}

#[test]
fn a_dynamic_stride_reaches_the_transfer() {
    let text = build_tile_kernel(
        "%p: !gm, %pitch: index",
        "%t = pto.alloc_tile addr = %c0_i64 : !t
         %all = pto.make_tensor_view %p, shape = [%c16, %c64], strides = [%pitch, %c1] : !pto.tensor_view<?x?xf32>
         %v = pto.partition_view %all, offsets = [%c0, %c0], sizes = [%c16, %c64]
           : !pto.tensor_view<?x?xf32> -> !pto.partition_tensor_view<16x64xf32>
         pto.tload ins(%v : !pto.partition_tensor_view<16x64xf32>) outs(%t : !t)",
    );
    let load = list_calls(&compile_to_hivm(&text), "MOV.OUT.TO.UB").remove(0);
    assert!(load.rsplit(", ").next().unwrap().starts_with('%'), "{load}");
}

#[test]
fn a_valid_shape_follows_control_flow() {
    let compile_update = |update: &str| {
        let start = "%t = pto.alloc_tile addr = %c0_i64 valid_row = %c16 valid_col = %c64 : !open";
        let body = format!("{start}\n{update}\n{}", format_shape_stores("%t", "!open"));
        compile_to_hivm(&build_tile_kernel("%p: !pto.ptr<i64, gm>, %if: i1, %n: index", &body))
    };
    let set_shape = "pto.set_validshape %t, %c3, %c64 : !open";
    assert_eq!(list_stored_values(&compile_update(set_shape)), ["3", "64"]);
    let branch = compile_update(&format!("scf.if %if {{ {set_shape} }}"));
    assert!(branch.contains(&format!("{} = select i1 %v1, i64 3, i64 16", list_stored_values(&branch)[0])), "{branch}");
    assert_eq!(list_stored_values(&branch)[1], "64");
    let in_loop = compile_update(&format!("scf.for %i = %c0 to %n step %c1 {{ {set_shape} }}"));
    assert!(in_loop.contains(&format!("{} = phi i64 [ 16, ", list_stored_values(&in_loop)[0])), "{in_loop}");
}

#[test]
fn a_column_reshaped_to_a_row_keeps_its_valid_length() {
    let column = "!pto.tile_buf<vec, 16x1xf32, valid=?x?, blayout=col_major>";
    let row = "!pto.tile_buf<vec, 1x16xf32, valid=?x?>";
    let body = format!(
        "%t = pto.alloc_tile addr = %c0_i64 valid_row = %c5 valid_col = %c1 : {column}
         %r = pto.treshape %t : {column} -> {row}\n{}",
        format_shape_stores("%r", row)
    );
    assert_eq!(list_stored_values(&compile_to_hivm(&build_tile_kernel("%p: !pto.ptr<i64, gm>", &body))), ["1", "5"]);
}

#[test]
fn subviews_slots_and_assigned_tiles_have_their_addresses() {
    let get_address = |definition: &str, ty: &str| {
        let body = format!(
            "{definition}\n%at = pto.tile_buf_addr %t : {ty} -> !ub\n%bits = pto.castptr %at : !ub -> i64
             pto.store %bits, %p[%c0] : !pto.ptr<i64, gm>, index, i64"
        );
        list_stored_values(&compile_to_hivm(&build_tile_kernel("%p: !pto.ptr<i64, gm>", &body))).concat()
    };
    let window = "%all = pto.alloc_tile addr = %c32_i64 : !t
        %t = pto.subview %all[%c2, %c8] sizes [4, 8] : !t -> !pto.tile_buf<vec, 4x8xf32>";
    assert_eq!(get_address(window, "!pto.tile_buf<vec, 4x8xf32>"), (32 + 4 * (2 * 64 + 8)).to_string());
    let slot = "%all = pto.alloc_multi_tile addr = %c32_i64 : !pto.multi_tile_buf<!t, count=3>
        %t = pto.multi_tile_get %all[%c2] : !pto.multi_tile_buf<!t, count=3> -> !t";
    assert_eq!(get_address(slot, "!t"), (32 + 2 * 4096).to_string());
    assert_eq!(get_address("%t = pto.declare_tile -> !t\n%same = pto.tassign %t, %c96_i64 : !t -> !t", "!t"), "96");
}

#[test]
fn a_reserved_buffer_returns_its_address() {
    let format_reservation = |name: &str| {
        format!(
            r#"%{name} = pto.reserve_buffer {{name = "{name}", size = 512, location = #pto.address_space<vec>, auto = true}} -> i32
               %{name}_wide = arith.extui %{name} : i32 to i64
               pto.store %{name}_wide, %p[%c0] : !pto.ptr<i64, gm>, index, i64
            "#
        )
    };
    assert_eq!(
        list_stored_values(&compile_to_hivm(&build_kernel(
            "%p: !pto.ptr<i64, gm>",
            &(format_reservation("a") + &format_reservation("b"))
        ))),
        ["0", "512"]
    );
}

#[test]
fn a_scatter_clears_only_its_own_tile() {
    let narrow = "!pto.tile_buf<vec, 1x8xf32>";
    let tall = "!pto.tile_buf<vec, 2x8xf32>";
    let body = format!(
        "%a = pto.alloc_tile addr = %c0_i64 : {narrow}\n%b = pto.alloc_tile addr = %c32_i64 : {tall}
         pto.tscatter ins(%a, {{maskPattern = #pto.mask_pattern<P0101>}} : {narrow}, \"col\") outs(%b : {tall})"
    );
    let masks = list_calls(&compile_to_hivm(&build_tile_kernel("", &body)), "plt");
    assert!(!masks.is_empty() && masks.iter().all(|mask| mask.ends_with("(8)")), "{masks:?}");
}

#[test]
fn forms_without_an_expansion_are_rejected() {
    let format_view_store = |strides: &str, rows: &str| {
        format!(
            "%t = pto.alloc_tile addr = %c0_i64 : !open
             %all = pto.make_tensor_view %p, shape = [%c64, %c64], strides = [{strides}] : !pto.tensor_view<?x?xf32>
             %v = pto.partition_view %all, offsets = [%c0, %c0], sizes = [{rows}, %c64]
               : !pto.tensor_view<?x?xf32> -> !pto.partition_tensor_view<?x?xf32>
             pto.tstore ins(%t : !open) outs(%v : !pto.partition_tensor_view<?x?xf32>)"
        )
        .replacen(": !open", "valid_row = %c16 valid_col = %c64 : !open", 1)
    };
    let cases = [
        (format_view_store("%c128, %c2", "%c16"), "`pto.tstore`: it can be compiled only when the view is contiguous"),
        (format_view_store("%c64, %c1", "%c16") + " {atomicType = #pto<atomic_type atomic_add>}", "with `atomicType`"),
        (
            "%t = pto.declare_tile -> !t\npto.tmov ins(%t : !t) outs(%t : !t)".into(),
            "`pto.tmov`: it uses a declared tile",
        ),
        (
            "pto.tmov ins(%given : !t) outs(%given : !t)".into(),
            "`pto.tmov`: it uses a tile or view that is an argument",
        ),
    ];
    for (body, expected_message) in cases {
        let source = ptobc::Source::new("k.pto", build_tile_kernel("%p: !gm, %given: !t", &body));
        let error = crate::try_compile(&source, Default::default()).unwrap_err();
        assert!(error.contains(expected_message), "{error}");
    }
}
