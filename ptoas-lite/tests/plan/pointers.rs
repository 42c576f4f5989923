//! Tiles are allocated around the bytes that a kernel addresses through integers.

use crate::{get_addresses, get_error};

const POINTER: &str = "!pto.ptr<f32, ub>";

/// A kernel with one tile to allocate, in which `%raw` points to byte 64.
fn make_body(access: &str) -> String {
    format!("%base = arith.constant 64 : i64; %raw = pto.castptr %base : i64 -> {POINTER}; new a; load a; {access}")
}

#[test]
fn tiles_start_after_the_bytes_accessed_through_a_pointer() {
    let make_store = |pointer, index| format!("pto.store %x, %{pointer}[%{index}] : {POINTER}, f32");
    let sizes = "%zero = arith.constant 0 : i64; %four = arith.constant 4 : i64; %stride = arith.constant 256 : i64";
    let cases = [
        (make_store("raw", "c0"), 96),
        (make_store("raw", "c64"), 352),
        (format!("loop c32; {}; }}", make_store("raw", "i")), 192),
        (format!("%next = pto.addptr %raw, %c64 : {POINTER} -> {POINTER}; {}", make_store("next", "c64")), 608),
        (format!("%v = pto.vlds %raw[%c64] : {POINTER} -> !pto.vreg<64xf32>"), 576),
        (
            format!(
                "{sizes}; pto.mte_gm_ub %in_ptr, %raw, %zero, %base nburst(%four, %base, %stride) : \
                 !pto.ptr<f32, gm>, {POINTER}, i64, i64, i64, i64, i64"
            ),
            896,
        ),
    ];
    for (access, expected) in cases {
        assert_eq!(get_addresses("a5", &make_body(&access)), [expected], "{access}");
    }
}

#[test]
fn an_unbounded_access_is_rejected_if_a_tile_could_overlap_it() {
    let error = get_error("a5", &make_body(&format!("pto.store %x, %raw[%n] : {POINTER}, f32")));
    assert!(error.contains("`pto.store`: it may access any byte of the `vec` memory from address 0"), "{error}");
    let ascending = make_body(&format!("loop n; pto.store %x, %raw[%i] : {POINTER}, f32; }}"));
    assert!(get_error("a5", &ascending).contains("from address 64, so %a : "));
    assert_eq!(get_addresses("a5", &ascending.replace("constant 64", "constant 16384")), [0]);
}

#[test]
fn a_pointer_into_a_reserved_buffer_is_not_a_fixed_address() {
    let body = format!(
        "%r = pto.reserve_buffer {{name = \"r\", size = 64, location = #pto.address_space<vec>, auto = true}} -> i32
        %base = arith.extsi %r : i32 to i64; %raw = pto.castptr %base : i64 -> {POINTER}
        new a; load a; pto.store %x, %raw[%n] : {POINTER}, f32"
    );
    assert_eq!(get_addresses("a5", &body), [0, 64]);
}

#[test]
fn tiles_avoid_an_assigned_address() {
    let body = "%zero = arith.constant 0 : i64; %d = pto.declare_tile -> !t; %b = pto.tassign %d, %zero : !t -> !t
        new a; abs b a";
    assert_eq!(get_addresses("a5", body), [16384]);
}
