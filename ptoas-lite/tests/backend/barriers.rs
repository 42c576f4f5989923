//! The insertion of memory barriers in vector scopes.

use crate::{build_kernel, list_lowered_ops};

/// The memory ops and barriers of a scope with `body`. `%a` is at byte 0 and `%b` at byte 4096; `%p` may alias either.
fn list_memory_ops(body: &str) -> String {
    let body = format!(
        "%a = pto.castptr %c0_i64 : i64 -> !ub %b = pto.castptr %c4096_i64 : i64 -> !ub pto.vecscope {{ {body} }}"
    );
    let text = build_kernel("%p: !ub, %x: !v, %m: !m, %n: index, %flag: i1, %offsets: !pto.vreg<64xi32>", &body);
    list_lowered_ops(&text, &["pto.mem_bar", "pto.vld", "pto.vst", "pto.vgather", "pto.load", "scf.for", "scf.if"])
}

fn format_store(value: &str, address: &str) -> String {
    format!("pto.vsts {value}, {address}, %m : !v, !ub, index, !m\n")
}

fn format_copy(source: &str, destination: &str) -> String {
    format!("%y = pto.vlds {source} : !ub, index -> !v\n") + &format_store("%y", destination)
}

fn format_loop(upper: &str, body: &str) -> String {
    format!("scf.for %i = %c0 to {upper} step %c64 {{ {body} }}\n")
}

#[test]
fn a_load_waits_for_a_store_that_may_overlap() {
    assert_eq!(
        list_memory_ops(&(format_store("%x", "%a[%c0]") + &format_copy("%a[%c56]", "%b[%c0]"))),
        "vsts VST_VLD vlds vsts"
    );
    assert_eq!(
        list_memory_ops(&(format_store("%x", "%a[%c0]") + &format_copy("%a[%c64]", "%b[%c0]"))),
        "vsts vlds vsts"
    );
    assert_eq!(
        list_memory_ops(&(format_store("%x", "%p[%c0]") + &format_copy("%a[%c64]", "%p[%c64]"))),
        "vsts VST_VLD vlds vsts"
    );
}

#[test]
fn a_store_waits_for_a_load_unless_it_uses_its_data() {
    assert_eq!(list_memory_ops(&format_copy("%a[%c0]", "%a[%c0]")), "vlds vsts");
    let independent_store = "%y = pto.vlds %a[%c0] : !ub, index -> !v\n".to_owned()
        + &format_store("%x", "%a[%c0]")
        + &format_store("%y", "%b[%c0]");
    assert_eq!(list_memory_ops(&independent_store), "vlds VLD_VST vsts vsts");
}

#[test]
fn the_store_of_a_mask_waits_even_for_the_load_that_it_tests() {
    let body = r#"%y = pto.vlds %a[%c0] : !ub, index -> !v
        %less = pto.vcmp %x, %y, %m, "lt" : !v, !v, !m -> !m
        pto.psts %less, %a[%c0], "NORM" : !m, !ub, index"#;
    assert_eq!(list_memory_ops(body), "vlds VLD_VST");
}

#[test]
fn a_short_mask_shortens_a_store() {
    let list_masked_stores = |pattern: &str| {
        list_memory_ops(&format!(
            "%few = pto.pset_b32 \"{pattern}\" : !m
             pto.vsts %x, %a[%c0], %few : !v, !ub, index, !m pto.vsts %x, %a[%c8], %few : !v, !ub, index, !m"
        ))
    };
    assert_eq!(list_masked_stores("PAT_VL8"), "vsts vsts");
    assert_eq!(list_masked_stores("PAT_VL16"), "vsts VST_VST vsts");
}

#[test]
fn loop_iterations_are_fenced_only_if_they_may_overlap() {
    assert_eq!(list_memory_ops(&format_loop("%n", &format_copy("%p[%i]", "%p[%i]"))), "scf.for vlds vsts");
    assert_eq!(list_memory_ops(&format_loop("%c1024", &format_copy("%a[%i]", "%b[%i]"))), "scf.for vlds vsts");
    assert_eq!(list_memory_ops(&format_loop("%c1088", &format_copy("%a[%i]", "%b[%i]"))), "scf.for vlds vsts VST_VLD");
    assert_eq!(list_memory_ops(&format_loop("%c1024", &format_copy("%a[%i]", "%p[%i]"))), "scf.for vlds vsts VV_ALL");
}

#[test]
fn a_barrier_between_two_loops_is_outside_both() {
    let loops =
        format_loop("%c1024", &format_store("%x", "%a[%i]")) + &format_loop("%c1024", &format_copy("%a[%i]", "%b[%i]"));
    assert_eq!(list_memory_ops(&loops), "scf.for vsts VST_VLD scf.for vlds vsts");
}

#[test]
fn an_explicit_barrier_suffices_only_if_it_always_executes() {
    let list_ops_around = |between: &str| {
        list_memory_ops(&(format_store("%x", "%a[%c0]") + between + &format_copy("%a[%c0]", "%b[%c0]")))
    };
    assert_eq!(list_ops_around("pto.mem_bar \"VV_ALL\"\n"), "vsts VV_ALL vlds vsts");
    assert_eq!(list_ops_around("scf.if %flag { pto.mem_bar \"VV_ALL\" }\n"), "vsts scf.if VV_ALL VST_VLD vlds vsts");
}

#[test]
fn gathers_unaligned_loads_and_scalar_loads_wait_too() {
    let list_ops_after_store =
        |load: &str| list_memory_ops(&(format_store("%x", "%b[%c0]") + load + &format_store("%y", "%a[%c0]")));
    let gather = "%y = pto.vgather2 %a, %offsets, %m : !ub, !pto.vreg<64xi32>, !m -> !v\n";
    assert_eq!(list_ops_after_store(gather), "vsts VST_VLD vgather2 vsts");
    assert_eq!(
        list_ops_after_store("%y = \"pto.uvld\"(%b, %c3) : (!ub, index) -> !v\n"),
        "vsts VST_VLD vldas vldus vsts"
    );
    let scalar = "%s = pto.load %b[%c63] : !ub, index -> f32 %y = pto.vbr %s : f32 -> !v\n";
    assert_eq!(list_ops_after_store(scalar), "vsts VST_LD load vsts");
}
