//! Liveness analysis and sync insertion track aliases through subviews, reshapes, bitcasts and slots.

use crate::sync::{format_outline, get_sync_outline};
use crate::{get_addresses, make_kernel, plan_and_simulate};

const FLAT: &str = "!pto.tile_buf<vec, 1x4096xf32>";
const INTEGERS: &str = "!pto.tile_buf<vec, 64x64xi32>";
const QUARTER: &str = "!pto.tile_buf<vec, 16x64xf32>";

/// Writes the view `%v` on the scalar pipe.
fn make_write(view_type: &str) -> String {
    let (value, element) = if view_type == INTEGERS { ("%k", "i32") } else { ("%x", "f32") };
    format!("%k = arith.constant 1 : i32; pto.tsetval ins(%c0, {value} : index, {element}) outs(%v : {view_type})")
}

/// Each op that defines a view `%v` of `%a`, with its type.
fn list_views() -> [(String, &'static str); 3] {
    [
        ("%v = pto.subview %a[%c32, %c0] sizes [32, 64] : !t -> !half".into(), "!half"),
        (format!("%v = pto.treshape %a : !t -> {FLAT}"), FLAT),
        (format!("%v = pto.bitcast %a : !t -> {INTEGERS}"), INTEGERS),
    ]
}

#[test]
fn a_tile_is_live_until_the_last_use_of_its_views() {
    // The remaining capacity is two tiles.
    let reservation = crate::allocation::make_reservation(224);
    for (view, view_type) in list_views() {
        let body = format!("{reservation}; new a b c d; load a; {view}; load b; {}; abs c d", make_write(view_type));
        assert_eq!(get_addresses("a5", &body), [0, 224, 240, 224, 240].map(|kibibytes| kibibytes << 10), "{view}");
    }
}

#[test]
fn a_view_conflicts_with_its_own_tile_only() {
    for (view, view_type) in list_views() {
        let write = make_write(view_type);
        assert_eq!(get_sync_outline(&format!("new a b; {view}; load b; {write}")), "load setval |ALL");
        assert_eq!(
            get_sync_outline(&format!("new a; {view}; load a; {write}")),
            "load +MTE2>S:0 -MTE2>S:0 setval |ALL"
        );
    }
}

#[test]
fn nested_subviews_conflict_only_where_they_overlap() {
    let get_outline = |row: &str| {
        let body = format!(
            "new a; %c48 = arith.constant 48 : index; %c16 = arith.constant 16 : index
            %lower = pto.subview %a[%c32, %c0] sizes [32, 64] : !t -> !half
            %v = pto.subview %lower[%c16, %c0] sizes [16, 64] : !half -> {QUARTER}
            %w = pto.subview %a[%{row}, %c0] sizes [16, 64] : !t -> {QUARTER}
            pto.tabs ins(%w : {QUARTER}) outs(%w : {QUARTER}); {}",
            make_write(QUARTER)
        );
        format_outline(&crate::try_plan_kernel(&make_kernel("a5", &body), Default::default()).unwrap())
    };
    assert_eq!(get_outline("c32"), "abs setval |ALL");
    assert_eq!(get_outline("c48"), "abs +V>S:0 -V>S:0 setval |ALL");
    assert_eq!(get_outline("n"), "abs +V>S:0 -V>S:0 setval |ALL");
}

#[test]
fn slots_conflict_unless_their_indices_are_different_constants() {
    let get_outline = |index: &str| {
        let buffer = "!pto.multi_tile_buf<!t, count = 2>";
        let body = format!(
            "%m = pto.alloc_multi_tile : {buffer}; %a = pto.multi_tile_get %m[%c0] : {buffer} -> !t
            %b = pto.multi_tile_get %m[%{index}] : {buffer} -> !t; load a; abs b b"
        );
        format_outline(&plan_and_simulate(&make_kernel("a5", &body)))
    };
    assert_eq!(get_outline("c1"), "load abs |ALL");
    assert_eq!(get_outline("c0"), "load +MTE2>V:0 -MTE2>V:0 abs |ALL");
    assert_eq!(get_outline("n"), "load +MTE2>V:0 -MTE2>V:0 abs |ALL");
}
