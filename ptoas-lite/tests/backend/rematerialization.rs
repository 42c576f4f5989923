//! A chain of pure vector ops that crosses many inferred scopes is not recomputed quadratically.

use crate::{build_kernel, compile_to_hivm, get_compile_error, list_calls};

/// A chain of `length` multiplications with a barrier after each. The last result is stored, and all if `stores_each`.
fn build_chain(length: usize, stores_each: bool) -> String {
    let mut body = "%all = pto.pset_b32 \"PAT_ALL\" : !m\n%v0 = pto.vbr %x : f32 -> !v\n".to_owned();
    for index in 1..=length {
        let previous = index - 1;
        body += &format!("%v{index} = pto.vmul %v{previous}, %v{previous}, %all : !v, !v, !m -> !v\n");
        if stores_each || index == length {
            body += &format!("pto.vsts %v{index}, %out[%c0], %all : !v, !ub, !m\n");
        }
        body += "pto.barrier <PIPE_ALL>\n";
    }
    build_kernel("%x: f32, %out: !ub", &body)
}

#[test]
fn a_chain_that_is_stored_once_is_computed_once() {
    assert_eq!(list_calls(&compile_to_hivm(&build_chain(3000, false)), "vmul").len(), 3000);
}

#[test]
fn each_scope_recomputes_the_prefix_that_it_stores() {
    assert_eq!(list_calls(&compile_to_hivm(&build_chain(100, true)), "vmul").len(), 100 * 101 / 2);
}

#[test]
fn quadratic_recomputation_is_rejected() {
    let error = get_compile_error(&build_chain(2000, true));
    assert!(error.contains("`pto.vmul`: too many ops are recomputed"), "{error}");
}
