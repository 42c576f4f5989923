//! `dst` shares the address of `acc_in` wherever that changes no value.

use crate::{get_addresses, get_error};

const ACC: &str = "!pto.tile_buf<acc, 16x16xf32, blayout=col_major, slayout=row_major, fractal=1024>";
const CORNER: &str = "!pto.partition_tensor_view<16x16xf32>";
const LEFT: &str = "!pto.tile_buf<left, 16x16xf16, blayout=col_major, slayout=row_major>";
const RIGHT: &str = "!pto.tile_buf<right, 16x16xf16, slayout=col_major>";

/// Expands `acc a`, `matmul a`, `accumulate a b` and `read a`. The two operand tiles come first.
fn make_body(statements: &str) -> String {
    let expand_statement = |statement: &str| match statement.split_whitespace().collect::<Vec<_>>()[..] {
        ["acc", tile] => format!("%{tile} = pto.alloc_tile : {ACC}"),
        ["matmul", tile] => format!("pto.tmatmul ins(%l, %r : {LEFT}, {RIGHT}) outs(%{tile} : {ACC})"),
        ["accumulate", input, output] => {
            format!("pto.tmatmul.acc ins(%{input}, %l, %r : {ACC}, {LEFT}, {RIGHT}) outs(%{output} : {ACC})")
        }
        ["read", tile] => format!("pto.tstore ins(%{tile} : {ACC}) outs(%corner : {CORNER})"),
        _ => statement.replace("ACC", ACC),
    };
    let statements: Vec<_> = statements.split([';', '\n']).map(expand_statement).collect();
    format!(
        "%c16 = arith.constant 16 : index
        %corner = pto.partition_view %out_all, offsets = [%c0, %c0], sizes = [%c16, %c16] : !all -> {CORNER}
        %l = pto.alloc_tile : {LEFT}; %r = pto.alloc_tile : {RIGHT}; {}",
        statements.join(";")
    )
}

#[test]
fn dst_reuses_the_address_of_a_dead_accumulator() {
    let cases: [(&str, &[i64]); 7] = [
        (
            "acc a; matmul a; %sum = scf.while (%partial = %a) : (ACC) -> (ACC) {; scf.condition(%p) %partial : ACC
            } do {; ^body(%current: ACC):; acc b; accumulate current b; scf.yield %b : ACC; }; read sum",
            &[0, 0],
        ),
        ("acc a; acc b; acc c; acc d; matmul a; matmul d; accumulate a b; accumulate b c; read c", &[0, 0, 0, 1024]),
        ("acc a; acc b; loop n; matmul a; accumulate a b; read b; }", &[0, 0]),
        ("acc a; acc b; matmul a; loop n; accumulate a b; accumulate b a; }; read a", &[0, 0]),
        (
            "acc a; matmul a; %sum = scf.for %i = %c0 to %n step %c1 iter_args(%partial = %a) -> (ACC) {
            acc b; accumulate partial b; scf.yield %b : ACC; }; read sum",
            &[0, 0],
        ),
        (
            "acc a; matmul a; %sum = scf.if %p -> (ACC) {; acc b; accumulate a b; scf.yield %b : ACC
            } else {; scf.yield %a : ACC; }; read sum",
            &[0, 0],
        ),
        (
            "%address = arith.constant 2048 : i64; %a = pto.alloc_tile addr = %address : ACC; acc b; matmul a; accumulate a b",
            &[2048, 2048],
        ),
    ];
    for (statements, expected) in cases {
        assert_eq!(get_addresses("a5", &make_body(statements))[2..], *expected, "{statements}");
    }
}

#[test]
fn a_live_accumulator_is_not_overwritten() {
    for statements in [
        "acc a; acc b; matmul a; accumulate a b; read a",
        "acc a; acc b; matmul a; loop n; accumulate a b; read b; }",
        "acc a; acc b; matmul a; matmul b; read b; accumulate a b",
    ] {
        let error = get_error("a5", &make_body(statements));
        assert!(error.contains("`pto.tmatmul.acc`: `acc_in` is at address 0 and `dst` at 1024"), "{error}");
    }
}
