//! Calls are inlined before allocation and sync.

use crate::sync::format_outline;
use crate::{get_error, make_kernel, plan_and_simulate};

const INLINED_SYNC: &str = "load +MTE2>V:0 -MTE2>V:0 abs +V>MTE3:0 -V>MTE3:0 store |ALL";
const ABS_BODY: &str = "pto.tabs ins(%t : !t) outs(%t : !t)";

/// Plans a kernel that loads a tile, passes it to the private function `@f`, and stores it.
fn plan_call(callee_attributes: &str, callee_body: &str) -> String {
    let callee = format!("func.func private @f(%t: !t, %p: i1) {callee_attributes} {{ {callee_body}\nreturn }}");
    let body = "new a; %no = arith.constant false; load a; func.call @f(%a, %no) : (!t, i1) -> (); store a";
    plan_and_simulate(&make_kernel("a5", body).replace("func.func @k", &format!("{callee}\nfunc.func @k")))
}

#[test]
fn an_inlined_helper_requires_no_barrier_and_is_erased() {
    let planned = plan_call("", ABS_BODY);
    assert_eq!(format_outline(&planned), INLINED_SYNC);
    assert!(!planned.contains("@f"), "{planned}");
}

#[test]
fn a_caller_inherits_the_kernel_kind_of_its_inlined_helper() {
    let planned = plan_call("attributes {pto.kernel_kind = #pto.kernel_kind<vector>}", ABS_BODY);
    assert_eq!(format_outline(&planned), INLINED_SYNC);
    assert!(planned.lines().any(|line| line.contains("@k(") && line.contains("kernel_kind<vector>")), "{planned}");
}

#[test]
fn a_branch_on_a_constant_argument_is_folded_before_sync() {
    let planned = plan_call("", &format!("scf.if %p {{ {ABS_BODY} }}"));
    assert_eq!(format_outline(&planned), "load +MTE2>MTE3:0 -MTE2>MTE3:0 store |ALL");
}

#[test]
fn all_pipes_drain_around_a_call_that_is_not_inlined() {
    assert_eq!(format_outline(&plan_call("attributes {no_inline}", ABS_BODY)), "load |ALL call |ALL store |ALL");
    let section = format!("pto.section.vector {{ {ABS_BODY} }}");
    assert_eq!(format_outline(&plan_call("", &section)), "load |ALL call |ALL store |ALL");
}

#[test]
fn a_constant_argument_is_checked_against_the_rules_of_the_callee() {
    let body = "func.call @f(%in_all, %c32) : (!all, index) -> ()
        return }
        func.func private @f(%all: !all, %row: index) {
        %c64 = arith.constant 64 : index
        %window = pto.partition_view %all, offsets = [%row, %row], sizes = [%c64, %c64] : !all -> !view
        new t; pto.tload ins(%window : !view) outs(%t : !t)";
    let error = get_error("a5", body);
    assert!(error.contains("`pto.partition_view`") && !error.contains("internal error"), "{error}");
}
