//! The addresses that memory planning assigns to tiles.

use ptoas_lite::{Level, Options};

use crate::{get_error, make_kernel, parse_addresses, plan_and_simulate, try_plan_kernel};

/// In KiB, in source order.
fn parse_kibibyte_addresses(planned: &str) -> Vec<i64> {
    parse_addresses(planned).into_iter().map(|address| address >> 10).collect()
}

pub fn make_reservation(kibibytes: usize) -> String {
    let size = kibibytes << 10;
    format!(
        "%r = pto.reserve_buffer {{name = \"r\", size = {size}, location = #pto.address_space<vec>, auto = true}} -> i32"
    )
}

#[test]
fn tiles_share_memory_only_if_capacity_requires_it() {
    let body = "new a b c; load a; abs a b; abs b c; store c";
    assert_eq!(parse_kibibyte_addresses(&plan_and_simulate(&make_kernel("a5", body))), [0, 16, 32]);
    assert_eq!(
        parse_kibibyte_addresses(&plan_and_simulate(&make_kernel("a5", &format!("{}; {body}", make_reservation(216))))),
        [0, 216, 232, 216]
    );
}

#[test]
fn a_tile_defined_outside_a_loop_is_live_throughout_it() {
    let body =
        format!("{}; new a; load a; loop n; store a; new b; load b; store b; new c; load c; }}", make_reservation(216));
    assert_eq!(parse_kibibyte_addresses(&plan_and_simulate(&make_kernel("a5", &body))), [0, 216, 232, 232]);
}

#[test]
fn explicit_addresses_are_kept_and_avoided() {
    let body =
        "%address = arith.constant 16384 : i64; %a = pto.alloc_tile addr = %address : !t; new b c; abs a b; abs b c";
    assert_eq!(parse_kibibyte_addresses(&plan_and_simulate(&make_kernel("a5", body))), [16, 0, 32]);
}

#[test]
fn a_callees_tiles_are_disjoint_from_its_callers() {
    let callee = format!(
        "func.func private @f() attributes {{no_inline}} {{ {}\nreturn }}\nfunc.func @k",
        crate::expand_shorthand("new t; abs t t")
    );
    let text = make_kernel("a5", "new a; load a; func.call @f() : () -> (); store a").replace("func.func @k", &callee);
    assert_eq!(parse_kibibyte_addresses(&plan_and_simulate(&text)), [0, 16]);
}

#[test]
fn a_caller_avoids_the_explicit_addresses_of_its_callee() {
    let body =
        crate::expand_shorthand("%address = arith.constant 0 : i64; %t = pto.alloc_tile addr = %address : !t; abs t t");
    let callee = format!("func.func private @f() attributes {{no_inline}} {{ {body}\nreturn }}\nfunc.func @k");
    let text = make_kernel("a5", "new a; load a; func.call @f() : () -> (); store a").replace("func.func @k", &callee);
    assert_eq!(parse_kibibyte_addresses(&plan_and_simulate(&text)), [0, 16]);
}

#[test]
fn a3_tiles_avoid_the_scratch_area_of_pto_isa() {
    let column = "!pto.tile_buf<vec, 64x1xf32, blayout=col_major>";
    let body = format!(
        "{}; new a; %s = pto.alloc_tile : {column}; pto.trowexpandmul ins(%a, %s : !t, {column}) outs(%a : !t)",
        make_reservation(168)
    );
    assert!(get_error("a3", &body).contains("bytes 188416 to 196608 are in use by `pto.trowexpandmul`"));
}

#[test]
fn a_missing_scratch_tile_is_allocated() {
    let body = "new a; %s = pto.alloc_tile : !pto.tile_buf<vec, 1x64xf32>
        pto.tcolsum ins(%a : !t) outs(%s : !pto.tile_buf<vec, 1x64xf32>) {isBinary = true}";
    assert_eq!(parse_kibibyte_addresses(&plan_and_simulate(&make_kernel("a5", body))), [0, 24, 16]);
}

#[test]
fn many_live_tiles_are_rejected_with_their_total_size() {
    let format_statements = |mnemonic: &str| (0..4000).map(|index| format!("{mnemonic} t{index};")).collect::<String>();
    let error = get_error("a5", &["new", "load", "store"].map(format_statements).concat());
    assert!(error.contains("65536000 bytes are live at once, in 4000 tiles"), "{error}");
}

#[test]
fn level3_requires_explicit_addresses() {
    let options = Options { level: Level::Level3, ..Options::default() };
    let error = try_plan_kernel(&make_kernel("a5", "new a; load a"), options).unwrap_err();
    assert!(error.contains("`pto.alloc_tile`: `--pto-level=level3` requires an explicit address"), "{error}");
}

#[test]
fn the_overflow_error_lists_the_largest_live_tiles() {
    let body = format!("{}; new a b; load a; abs a b", make_reservation(168));
    let error = try_plan_kernel(&make_kernel("a3", &body), Options::default()).unwrap_err();
    let notes: Vec<_> = error.lines().filter_map(|line| line.strip_prefix("  note: ")).collect();
    assert!(
        error.contains("do not fit the `vec` memory: they need 204800 bytes, 8192 more than its 196608"),
        "{error}"
    );
    assert_eq!(
        notes[1..],
        [
            "204800 bytes are live at once, in 3 tiles; the largest are:",
            "172032 bytes: the reserved buffer `r`",
            "16384 bytes: %a : !pto.tile_buf<vec, 64x64xf32>",
            "16384 bytes: %b : !pto.tile_buf<vec, 64x64xf32>",
        ]
    );
}
