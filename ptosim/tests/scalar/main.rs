//! Scalar ops, local variables, control flow and calls.

#[path = "../common/mod.rs"]
mod common;
mod control;
mod floats;
mod integers;
mod memory;
mod runtime;

use common::{Stage, expect_error, format_kernel, make_buffer, make_zeroed_buffer, run_kernel};

/// Runs `code` on each row of operand bits. It computes `%r`, of `result_type`, from `%a`, `%b` and `%c`.
#[track_caller]
fn evaluate_rows(code: &str, operand_types: &[&str], result_type: &str, rows: &[Vec<u64>]) -> Vec<u64> {
    let format_pointer = |name: &str, buffer: &str, index: &str, ty: &str| {
        format!(
            "%{name}_word = pto.addptr {buffer}, {index} : !pto.ptr<i64, gm>, index -> !pto.ptr<i64, gm>
             %{name}_pointer = pto.castptr %{name}_word : !pto.ptr<i64, gm> -> !pto.ptr<{ty}, gm>\n"
        )
    };
    let mut loads = String::new();
    for (name, ty) in ["a", "b", "c"].into_iter().zip(operand_types) {
        loads += &format_pointer(name, &format!("%{name}_buffer"), "%row", ty);
        loads += &format!("%{name} = pto.load %{name}_pointer[%c0] : !pto.ptr<{ty}, gm> -> {ty}\n");
    }
    let body = format!(
        "%c0 = arith.constant 0 : index
         %c1 = arith.constant 1 : index
         %row_count = arith.constant {} : index
         scf.for %row = %c0 to %row_count step %c1 {{
           {loads}{code}
           {}pto.store %r, %r_pointer[%c0] : !pto.ptr<{result_type}, gm>, {result_type}
         }}",
        rows.len(),
        format_pointer("r", "%r_buffer", "%row", result_type),
    );
    let parameters = ["r", "a", "b", "c"].map(|name| format!("%{name}_buffer: !pto.ptr<i64, gm>")).join(", ");
    let get_column = |index: usize| Vec::from_iter(rows.iter().map(|row| row.get(index).copied().unwrap_or(0)));
    let mut inputs = vec![make_zeroed_buffer(8 * rows.len())];
    inputs.extend((0..3).map(|index| make_buffer(&get_column(index))));
    run_kernel(&format_kernel(&parameters, &body), Stage::Unchanged, &inputs).get_elements(0)
}

/// A module with `functions`, and a kernel that runs `body` and then stores each of `results`, an `i32`. `%0` to `%9` are
/// those numbers as `i32`, and `%i0` to `%i9` as `index`.
fn format_program(functions: &str, body: &str, results: &[&str]) -> String {
    let format_constants =
        |value| format!("%{value} = arith.constant {value} : i32\n%i{value} = arith.constant {value} : index\n");
    let constants = String::from_iter((0..10).map(format_constants));
    let format_store = |(index, result)| format!("pto.store {result}, %output[%i{index}] : !pto.ptr<i32, gm>, i32\n");
    let stores = String::from_iter(results.iter().enumerate().map(format_store));
    let kernel = format_kernel("%output: !pto.ptr<i32, gm>", &format!("{constants}{body}\n{stores}"));
    kernel.replacen("func.func @kernel", &format!("{functions}\nfunc.func @kernel"), 1)
}

#[track_caller]
fn run_program(functions: &str, body: &str, results: &[&str]) -> Vec<i32> {
    let text = format_program(functions, body, results);
    run_kernel(&text, Stage::Unchanged, &[make_zeroed_buffer(4 * results.len())]).get_elements(0)
}

#[track_caller]
fn assert_program_fails(functions: &str, body: &str, expected_message: &str) {
    let message = expect_error(&format_program(functions, body, &[]), Stage::Unchanged, &[make_zeroed_buffer(16)]);
    assert!(message.contains(expected_message), "expected `{expected_message}` in: {message}");
}
