//! `pto.set_validshape` and `pto.tassign` on tiles that have aliases through control flow.

use crate::{build_kernel, compile_to_hivm, get_compile_error, list_calls};

/// Ops that define `%alias` as `%a` or `%b`.
const ALIASES: [&str; 3] = [
    "%alias = arith.select %flag, %a, %b : !open",
    "%alias = scf.if %flag -> (!open) { scf.yield %a : !open } else { scf.yield %b : !open }",
    "%alias = scf.for %i = %c0 to %n step %c1 iter_args(%carried = %a) -> (!open) { scf.yield %b : !open }",
];

fn build_alias_kernel(statements: &[&str]) -> String {
    let allocate = |(name, address)| {
        format!("%{name} = pto.alloc_tile addr = %c{address}_i64 valid_row = %c1 valid_col = %c64 : !open\n")
    };
    let body = [("a", 0), ("b", 256)].map(allocate).concat() + &statements.join("\n");
    format!("!open = !pto.tile_buf<vec, 1x64xf32, valid=?x?>\n{}", build_kernel("%flag: i1, %n: index", &body))
}

fn format_resize(tile: &str) -> String {
    format!("pto.set_validshape %{tile}, %c1, %c5 : !open")
}

fn format_use(tile: &str) -> String {
    format!("pto.tabs ins(%{tile} : !open) outs(%{tile} : !open)")
}

#[test]
fn a_use_after_a_change_through_an_alias_is_rejected() {
    for alias in ALIASES {
        for (changed, used) in [("a", "alias"), ("alias", "b")] {
            // The verifier rejects `pto.set_validshape` on the result of a loop.
            if changed == "a" || !alias.contains("scf.for") {
                let error =
                    get_compile_error(&build_alias_kernel(&[alias, &format_resize(changed), &format_use(used)]));
                assert!(error.contains("`pto.tabs`: `pto.set_validshape` may have changed"), "{error}");
            }
            let assign = format!("%moved = pto.tassign %{changed}, %c512_i64 : !open -> !open");
            let error = get_compile_error(&build_alias_kernel(&[alias, &assign, &format_use(used)]));
            assert!(error.contains("`pto.tabs`: `pto.tassign` may have changed"), "{error}");
        }
    }
}

#[test]
fn a_change_reaches_the_next_iteration() {
    let start = "scf.for %j = %c0 to %n step %c1 {";
    let text = build_alias_kernel(&[ALIASES[0], start, &format_use("alias"), &format_resize("a"), "}"]);
    assert!(get_compile_error(&text).contains("may have changed"));
    let start = "%last = scf.for %j = %c0 to %n step %c1 iter_args(%carried = %a) -> (!open) {";
    let text =
        build_alias_kernel(&[start, &format_use("carried"), &format_resize("a"), "scf.yield %carried : !open }"]);
    assert!(get_compile_error(&text).contains("may have changed"));
}

#[test]
fn a_change_to_the_used_value_or_to_another_tile_compiles() {
    let list_masks = |statements: &[&str]| list_calls(&compile_to_hivm(&build_alias_kernel(statements)), "plt");
    let [resize_a, resize_b, resize_alias] = ["a", "b", "alias"].map(format_resize);
    let use_alias = format_use("alias");
    assert_eq!(list_masks(&[ALIASES[0], &resize_a, &resize_alias, &use_alias]), ["plt.b32.v300(5)"]);
    assert_eq!(list_masks(&[&resize_a, &resize_b, ALIASES[0], &use_alias]), ["plt.b32.v300(5)"]);
    assert_eq!(list_masks(&[ALIASES[0], &resize_a, &format_use("b")]), ["plt.b32.v300(64)"]);
}
