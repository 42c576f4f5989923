//! Valid shapes, subviews, slots and addresses that are out of bounds or misaligned: an error or a trap.

use std::collections::HashMap;

use ptoas_lite::Options;
use ptobc::ir::{Op, ValueId};
use ptobc::schema::cases::ArithCmpi;
use ptobc::schema::fields;
use ptobc::schema::ops::*;
use ptobc::{ReadOptions, Source};

use crate::{build_kernel, compile_to_hivm, get_compile_error, list_lowered_ops};

const TYPES: &str = "!full = !pto.tile_buf<vec, 8x64xf32>
    !open = !pto.tile_buf<vec, 8x64xf32, valid=?x?>
    !tail = !pto.tile_buf<vec, 8x64xf32, valid=?x64>
    !row = !pto.tile_buf<vec, 1x8xf32>\n";

/// Interprets the integer ops and branches within `parent`, and returns whether they reach a `pto.trap`.
fn reaches_trap(parent: Op, values: &mut HashMap<ValueId, i64>) -> bool {
    for op in parent.children() {
        let operands: Option<Vec<i64>> = op.operands().iter().map(|operand| values.get(operand).copied()).collect();
        let result = match (op.kind(), operands.as_deref()) {
            (PTO_TRAP, _) => return true,
            (SCF_IF, Some(&[condition])) if condition != 0 && reaches_trap(op, values) => return true,
            (ARITH_CONSTANT, _) => op.int(fields::VALUE),
            (ARITH_INDEX_CAST, Some(&[value])) => Some(value),
            (ARITH_ADDI, Some(&[lhs, rhs])) => Some(lhs.wrapping_add(rhs)),
            (ARITH_SUBI, Some(&[lhs, rhs])) => Some(lhs.wrapping_sub(rhs)),
            (ARITH_MULI, Some(&[lhs, rhs])) => Some(lhs.wrapping_mul(rhs)),
            (ARITH_ANDI, Some(&[lhs, rhs])) => Some(lhs & rhs),
            (ARITH_MINSI, Some(&[lhs, rhs])) => Some(lhs.min(rhs)),
            (ARITH_CMPI, Some(&[lhs, rhs])) => match op.get_case(fields::PREDICATE) {
                Some(ArithCmpi::Ne) => Some((lhs != rhs).into()),
                Some(ArithCmpi::Sgt) => Some((lhs > rhs).into()),
                Some(ArithCmpi::Ugt) => Some((lhs as u64 > rhs as u64).into()),
                _ => None,
            },
            _ => None,
        };
        values.extend(op.results().zip(result));
    }
    false
}

fn build_bounds_kernel(body: &str) -> String {
    format!("{TYPES}{}", build_kernel("%n: index", body))
}

/// The values of `%n` among `arguments` for which `body` traps.
fn list_trapping_arguments(body: &str, arguments: &[i64]) -> Vec<i64> {
    let mut module = ptobc::read(&Source::new("k.pto", build_bounds_kernel(body)), &ReadOptions::default()).unwrap();
    ptoas_lite::compile(&mut module, &Options::default()).unwrap();
    let mut trapping = Vec::new();
    module.root().walk(&mut |op| {
        if op.kind() == FUNC_FUNC {
            let parameter = module.arguments(op.entry_block(0).unwrap()).next().unwrap();
            trapping
                .extend(arguments.iter().filter(|&&value| reaches_trap(op, &mut HashMap::from([(parameter, value)]))));
        }
    });
    trapping
}

fn format_abs(tile: &str, ty: &str) -> String {
    format!("pto.tabs ins({tile} : {ty}) outs({tile} : {ty})")
}

fn format_subview(offsets: &str, use_of_view: &str) -> String {
    format!(
        "%parent = pto.alloc_tile addr = %c0_i64 : !full
         %view = pto.subview %parent[{offsets}] sizes [1, 8] : !full -> !row\n{use_of_view}"
    )
}

#[test]
fn a_valid_shape_outside_the_physical_shape_traps_where_it_is_used() {
    let format_allocation = |rows, columns| {
        format!("%t = pto.alloc_tile addr = %c0_i64 valid_row = {rows} valid_col = {columns} : !open\n")
    };
    let abs = format_abs("%t", "!open");
    assert_eq!(
        list_trapping_arguments(&(format_allocation("%n", "%c64") + &abs), &[-1, 0, 8, 9, 1 << 32]),
        [-1, 9, 1 << 32]
    );
    let resized = format_allocation("%c8", "%c64") + "pto.set_validshape %t, %c8, %n : !open\n";
    assert_eq!(list_trapping_arguments(&(resized.clone() + &abs), &[-1, 0, 64, 65]), [-1, 65]);
    assert!(list_trapping_arguments(&resized, &[-1, 65]).is_empty());
}

#[test]
fn a_subview_of_column_major_scales_starts_at_a_2x16_fractal() {
    let format_type =
        |shape| format!("!pto.tile_buf<mat, {shape}x!pto.f8E8M0, blayout=col_major, slayout=col_major, fractal=32>");
    let parent_type = format_type("32x32");
    let view_type = format_type("16x16");
    let body = format!(
        "%parent = pto.alloc_tile addr = %c0_i64 : {parent_type}
         %view = pto.subview %parent[%c16, %c0] sizes [16, 16] : {parent_type} -> {view_type}
         %pointer = pto.tile_buf_addr %view : {view_type} -> !pto.ptr<!pto.f8E8M0, mat>
         %address = pto.castptr %pointer : !pto.ptr<!pto.f8E8M0, mat> -> i64
         pto.store %address, %out[%c0] : !pto.ptr<i64, gm>, i64"
    );
    // Row 16 follows 8 fractals of 32 bytes.
    let output = compile_to_hivm(&build_kernel("%out: !pto.ptr<i64, gm>", &body));
    assert!(output.contains("store i64 256,"), "{output}");
}

#[test]
fn a_source_with_fewer_rows_than_the_result_traps() {
    let short = "!pto.tile_buf<vec, 4x64xf32, valid=?x?>";
    let body = format!(
        "%a = pto.alloc_tile addr = %c0_i64 valid_row = %c4 valid_col = %c64 : {short}
         %out = pto.alloc_tile addr = %c4096_i64 valid_row = %n valid_col = %c64 : !open
         pto.tabs ins(%a : {short}) outs(%out : !open)"
    );
    assert_eq!(list_trapping_arguments(&body, &[4, 5, 8]), [5, 8]);
}

#[test]
fn a_subview_past_its_parent_is_rejected_or_traps() {
    let abs = format_abs("%view", "!row");
    assert_eq!(list_trapping_arguments(&format_subview("%n, %c0", &abs), &[-1, 0, 7, 8]), [-1, 8]);
    for offsets in ["%c8, %c0", "%c0, %c64"] {
        assert!(get_compile_error(&build_bounds_kernel(&format_subview(offsets, &abs))).contains("within its parent"));
    }
}

#[test]
fn only_the_accessed_region_of_a_subview_must_be_within_its_parent() {
    let format_body = |use_of_view: &str| {
        format!(
            "%parent = pto.alloc_tile addr = %c0_i64 : !full
             %view = pto.subview %parent[%c5, %c0] sizes [8, 64] valid [%n, %c64] : !full -> !tail\n{use_of_view}"
        )
    };
    assert_eq!(list_trapping_arguments(&format_body(&format_abs("%view", "!tail")), &[-1, 0, 3, 4, 100]), [-1, 4, 100]);
    let reshape = "%flat = pto.treshape %view : !tail -> !pto.tile_buf<vec, 1x512xf32>";
    let reshaped = format!("{reshape}\n{}", format_abs("%flat", "!pto.tile_buf<vec, 1x512xf32>"));
    assert!(get_compile_error(&build_bounds_kernel(&format_body(&reshaped))).contains("within its parent"));
}

#[test]
fn a_subview_traps_inside_a_fractal_unless_its_address_is_exact() {
    let format_type = |shape| format!("!pto.tile_buf<mat, {shape}xf16, blayout=col_major, slayout=row_major>");
    let list_traps = |offsets: &str| {
        let [parent, view] = ["64x64", "16x16"].map(format_type);
        let body = format!(
            "%parent = pto.alloc_tile addr = %c0_i64 : {parent}
             %view = pto.subview %parent[{offsets}] sizes [16, 16] : {parent} -> {view}
             %address = pto.tile_buf_addr %view : {view} -> !pto.ptr<f16, mat>
             %bits = pto.castptr %address : !pto.ptr<f16, mat> -> i64
             pto.set_ctrl %bits : i64"
        );
        list_trapping_arguments(&body, &[0, 3, 16, 48, 64])
    };
    assert_eq!(list_traps("%c0, %n"), [3, 64]);
    assert_eq!(list_traps("%n, %c0"), [64]);
}

#[test]
fn a_slot_index_past_the_count_traps() {
    let body = format!(
        "%all = pto.alloc_multi_tile addr = %c0_i64 : !pto.multi_tile_buf<!full, count=3>
         %t = pto.multi_tile_get %all[%n] : !pto.multi_tile_buf<!full, count=3> -> !full\n{}",
        format_abs("%t", "!full")
    );
    assert_eq!(list_trapping_arguments(&body, &[-1, 0, 2, 3]), [-1, 3]);
    let wrapped = format!("%slot = arith.remui %n, %c3 : index\n{}", body.replace("[%n]", "[%slot]"));
    assert!(!compile_to_hivm(&build_bounds_kernel(&wrapped)).contains("TRAP"));
}

#[test]
fn a_run_time_address_traps_if_misaligned_or_outside_its_memory() {
    for definition in [
        "%t = pto.alloc_tile addr = %address : !full",
        "%declared = pto.declare_tile -> !full\n%t = pto.tassign %declared, %address : !full -> !full",
    ] {
        let body =
            format!("%address = arith.index_cast %n : index to i64\n{definition}\n{}", format_abs("%t", "!full"));
        assert_eq!(list_trapping_arguments(&body, &[0, 4, 32, 48]), [4, 48]);
        let max_address = (256 << 10) - 8 * 64 * 4;
        assert_eq!(list_trapping_arguments(&body, &[-32, max_address, max_address + 32]), [-32, max_address + 32]);
    }
}

#[test]
fn a_misaligned_subview_is_rejected_or_traps_in_vector_ops() {
    let other = "%other = pto.alloc_tile addr = %c4096_i64 : !row\n";
    for op in [
        "pto.tabs ins(%view : !row) outs(%other : !row)",
        "pto.tabs ins(%other : !row) outs(%view : !row)",
        "pto.tcolmax ins(%view : !row) outs(%other : !row)",
        "pto.tpartadd ins(%other, %view : !row, !row) outs(%other : !row)",
        "pto.ttri ins(%c0_i32 : i32) outs(%view : !row)",
    ] {
        let use_of_view = format!("{other}{op}");
        assert!(
            get_compile_error(&build_bounds_kernel(&format_subview("%c0, %c3", &use_of_view)))
                .contains("multiple of 32 bytes")
        );
        assert_eq!(list_trapping_arguments(&format_subview("%c0, %n", &use_of_view), &[0, 3, 8, 12]), [3, 12], "{op}");
    }
}

#[test]
fn a_move_of_a_misaligned_subview_uses_unaligned_accesses() {
    let list_accesses = |from: &str, to: &str| {
        let op =
            format!("%other = pto.alloc_tile addr = %c4096_i64 : !row\npto.tmov ins({from} : !row) outs({to} : !row)");
        list_lowered_ops(&build_bounds_kernel(&format_subview("%c0, %c3", &op)), &["pto.vld", "pto.vst"])
    };
    assert_eq!(list_accesses("%view", "%other"), "vldas vldus vsts");
    assert_eq!(list_accesses("%other", "%view"), "vlds vstus vstas");
}

#[test]
fn a_misaligned_row_value_is_loaded_by_broadcast() {
    let op = "%out = pto.alloc_tile addr = %c4096_i64 : !row\npto.trowexpand ins(%view : !row) outs(%out : !row)";
    let list_ops =
        |offsets| list_lowered_ops(&build_bounds_kernel(&format_subview(offsets, op)), &["pto.vld", "pto.vdup"]);
    assert_eq!(list_ops("%c0, %c8"), "vlds vdup");
    assert_eq!(list_ops("%c0, %c3"), "vlds");
}

#[test]
fn misaligned_rows_are_rejected_outside_elementwise_ops() {
    let narrow = "!pto.tile_buf<vec, 128x4xf32>";
    for op in [
        format!("pto.tpartadd ins(%t, %t : {narrow}, {narrow}) outs(%t : {narrow})"),
        format!("pto.ttri ins(%c0_i32 : i32) outs(%t : {narrow})"),
    ] {
        let body =
            format!("%all = pto.alloc_tile addr = %c0_i64 : !full\n%t = pto.treshape %all : !full -> {narrow}\n{op}");
        assert!(get_compile_error(&build_bounds_kernel(&body)).contains("rows are a multiple of 32 bytes"), "{op}");
    }
}

#[test]
fn a_dynamic_valid_size_of_a_subview_may_fold_to_a_constant() {
    let compile_with_rows = |row_count: i64| {
        let body = format!(
            "%parent = pto.alloc_tile addr = %c0_i64 : !full
             scf.for %rows = %c{row_count} to %c100 step %c100 {{
             %view = pto.subview %parent[%c0, %c0] sizes [8, 64] valid [%rows, %c64] : !full -> !tail\n{}}}",
            format_abs("%view", "!tail")
        );
        compile_to_hivm(&(TYPES.to_owned() + &build_kernel("", &body)))
    };
    assert_ne!(compile_with_rows(5), compile_with_rows(8));
    assert_eq!(compile_with_rows(11), compile_with_rows(8), "11 rows are clipped to 8");
}
