//! Folding, inlining, inferred scopes and post-update.

use ptoas_lite::Options;

use crate::{build_kernel, build_module, compile_to_hivm, compile_with_options, list_calls, list_lowered_ops};

const OP_PREFIXES: &[&str] =
    &["pto.v", "pto.pset", "pto.barrier", "pto.store", "scf.for", "scf.if", "arith.div", "arith.mul"];

#[test]
fn a_mask_is_rematerialized_in_each_inferred_scope() {
    let body = r#"%m = pto.pset_b32 "PAT_ALL" : !m
        pto.vsts %x, %p[%c0], %m : !v, !ub, index, !m
        pto.barrier <PIPE_ALL>
        pto.vsts %x, %p[%c64], %m : !v, !ub, index, !m"#;
    assert_eq!(
        list_lowered_ops(&build_kernel("%x: !v, %p: !ub", body), OP_PREFIXES),
        "vecscope pset_b32 vsts barrier vecscope pset_b32 vsts"
    );
}

#[test]
fn a_scalar_that_later_scopes_need_is_computed_once_before_its_scope() {
    let body = "pto.vsts %x, %p[%c0], %m : !v, !ub, index, !m
        %at = arith.muli %n, %n : index
        %y = pto.vabs %x, %m : !v, !m -> !v
        pto.vsts %y, %p[%c64], %m : !v, !ub, index, !m
        pto.barrier <PIPE_ALL>
        pto.vsts %x, %p[%at], %m : !v, !ub, index, !m";
    let text = build_kernel("%x: !v, %p: !ub, %m: !m, %n: index", body);
    assert_eq!(list_lowered_ops(&text, OP_PREFIXES), "arith.muli vecscope vsts vabs vsts barrier vecscope vsts");
}

#[test]
fn a_loop_joins_a_scope_unless_it_contains_sync() {
    let list_loop_ops = |extra_op: &str| {
        let body =
            format!("scf.for %i = %c0 to %n step %c64 {{ pto.vsts %x, %p[%i], %m : !v, !ub, index, !m {extra_op} }}");
        list_lowered_ops(&build_kernel("%x: !v, %p: !ub, %m: !m, %n: index", &body), OP_PREFIXES)
    };
    assert_eq!(list_loop_ops(""), "vecscope scf.for vsts");
    assert_eq!(list_loop_ops("pto.barrier <PIPE_ALL>"), "scf.for vecscope vsts barrier");
}

#[test]
fn loop_invariants_are_hoisted_except_a_division_that_may_trap() {
    let body = "scf.for %i = %c0 to %n step %c1 {
        %square = arith.muli %n, %n : index
        %again = arith.muli %n, %n : index
        %unused = arith.muli %i, %i : index
        %share = arith.divui %square, %again : index
        pto.store %x, %p[%share] : !gm, index, f32
    }";
    assert_eq!(
        list_lowered_ops(&build_kernel("%x: f32, %p: !gm, %n: index", body), OP_PREFIXES),
        "arith.muli scf.for arith.divui store"
    );
}

#[test]
fn a_load_is_not_eliminated_across_a_store() {
    let body = "%a = pto.load %p[%c0] : !gm, index -> f32
        pto.store %a, %q[%c0] : !gm, index, f32
        %b = pto.load %p[%c0] : !gm, index -> f32
        pto.store %b, %q[%c1] : !gm, index, f32";
    assert_eq!(compile_to_hivm(&build_kernel("%p: !gm, %q: !gm", body)).matches("= load").count(), 2);
}

#[test]
fn constant_arguments_fold_branches_in_inlined_calls() {
    let text = build_module(
        "func.func private @sync(%condition: i1) { scf.if %condition { pto.barrier <PIPE_ALL> } return }
         func.func @k() attributes {pto.kernel} {
           %yes = arith.constant true %no = arith.constant false
           call @sync(%no) : (i1) -> () call @sync(%yes) : (i1) -> () return
         }",
    );
    let output = compile_to_hivm(&text);
    assert_eq!(list_calls(&output, "BARRIER"), ["BARRIER(6)"]);
    assert!(!output.contains("@sync") && !output.contains("br "), "{output}");
}

#[test]
fn a_strided_store_uses_post_update() {
    let body = "scf.for %i = %c8 to %n step %c2 {
        %at = arith.muli %i, %c64 : index
        pto.vsts %x, %p[%at], %m : !v, !ub, index, !m
    }";
    let text = build_kernel("%x: !v, %p: !ub, %m: !m, %n: index", body);
    let output = compile_to_hivm(&text);
    assert!(output.contains("getelementptr float, ptr addrspace(6) %v1, i64 512"), "{output}");
    assert!(
        matches!(&list_calls(&output, "vstsx1.post")[..], [call] if call.ends_with(", 512, 2, 1, %v2)")),
        "{output}"
    );
    assert!(!compile_with_options(&text, Options { post_update: false, ..Options::default() }).contains(".post"));
}

#[test]
fn a_block_strided_access_advances_in_blocks_that_fit_15_bits() {
    let compile_copy = |step: u32| {
        let body = format!(
            "scf.for %i = %c0 to %n step %c{step} {{
               %at = pto.addptr %p, %i : !ub, index -> !ub
               %x = pto.vsldb %at, %c2_i16, %c0_i16, %m : !ub, i16, i16, !m -> !v
               pto.vsstb %x, %at, %c2_i16, %c1_i16, %m : !v, !ub, i16, i16, !m
             }}"
        );
        compile_to_hivm(&build_kernel("%p: !ub, %m: !m, %n: index", &body))
    };
    let output = compile_copy(128);
    let strides = format!(", {}, 1, %v1)", 2 << 16 | 16);
    for name in ["vsldb.post", "vsstb.post"] {
        assert!(matches!(&list_calls(&output, name)[..], [call] if call.ends_with(&strides)), "{output}");
    }
    assert!(output.contains("getelementptr i8, ptr addrspace(6) %v0, i64 32\n"), "{output}");
    assert!(!compile_copy(4).contains(".post") && !compile_copy(8 * 32768).contains(".post"));
}

#[test]
fn an_offset_that_may_wrap_does_not_use_post_update() {
    let body = "scf.for %i = %c0_i16 to %n step %c1_i16 : i16 {
        %narrow = arith.muli %i, %c64_i16 : i16
        %at = arith.index_cast %narrow : i16 to index
        pto.vsts %x, %p[%at], %m : !v, !ub, index, !m
    }";
    assert!(!compile_to_hivm(&build_kernel("%x: !v, %p: !ub, %m: !m, %n: i16", body)).contains(".post"));
}

#[test]
fn blocks_pass_their_arguments_as_phis() {
    let text = build_module(
        "func.func @k(%key: i32, %flag: i1, %a: i32, %b: i32) -> i32 {
           cf.switch %key : i32, [ default: ^choose, 5: ^end(%key : i32) ]
         ^end(%result: i32): return %result : i32
         ^never: cf.br ^end(%a : i32)
         ^choose: cf.cond_br %flag, ^end(%a : i32), ^end(%b : i32)
         }",
    );
    let output = compile_to_hivm(&text);
    insta::assert_snapshot!(output[output.find("define").unwrap()..output.find("\n\nattributes").unwrap()]);
}
