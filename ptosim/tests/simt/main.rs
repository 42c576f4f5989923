//! SIMT launches, and the ops of their threads.

#[path = "../common/mod.rs"]
mod common;
mod launches;
mod memory;
mod warps;

use common::{Stage, expect_error, make_zeroed_buffer, run_kernel};

/// `%0` to `%9`, as `i32`.
fn format_constants() -> String {
    (0..10).map(|value| format!("%{value} = arith.constant {value} : i32\n")).collect()
}

/// A module with `functions`, and a vector kernel that runs `body`. `%shared` points to the vector buffer.
fn format_module(functions: &str, body: &str) -> String {
    format!(
        "module attributes {{pto.target_arch = \"a5\", pto.kernel_kind = #pto.kernel_kind<vector>}} {{
         {functions}
         func.func @kernel(%output: !pto.ptr<i32, gm>) attributes {{pto.kernel}} {{
           {}%shared_address = arith.constant 0 : i64
           %shared = pto.castptr %shared_address : i64 -> !pto.ptr<i32, ub>
           {body}
           return
         }}
         }}",
        format_constants()
    )
}

/// A section that runs `code`, in which `%tid` is the thread index.
fn format_section(thread_count: i32, code: &str) -> String {
    format!("pto.section.simt<<<{thread_count}, 1, 1>>> {{\n%tid = pto.get_tid_x : i32\n{code}\n}}\n")
}

/// Like [`format_section`], and then stores the `i32` `%r` of each thread.
fn format_storing_section(thread_count: i32, code: &str) -> String {
    format_section(thread_count, &format!("{code}\npto.stg %r, %output[%tid] : !pto.ptr<i32, gm>, i32, i32"))
}

/// Checks the first `element_count` elements of `%output`, before and after lowering.
#[track_caller]
fn check_output(functions: &str, body: &str, element_count: i32, get_expected: impl Fn(i32) -> i32) {
    let expected = Vec::from_iter((0..element_count).map(get_expected));
    for stage in [Stage::Unchanged, Stage::Lowered] {
        let outputs = run_kernel(&format_module(functions, body), stage, &[make_zeroed_buffer(4 * expected.len())]);
        assert_eq!(outputs.get_elements::<i32>(0), expected, "{stage:?}: {body}");
    }
}

/// Checks the `%r` that `code` computes in each thread.
#[track_caller]
fn check_threads(thread_count: i32, code: &str, get_expected: impl Fn(i32) -> i32) {
    check_output("", &format_storing_section(thread_count, code), thread_count, get_expected);
}

#[track_caller]
fn assert_kernel_fails(functions: &str, body: &str, expected_message: &str) {
    let message = expect_error(&format_module(functions, body), Stage::Unchanged, &[make_zeroed_buffer(16)]);
    assert!(message.contains(expected_message), "expected `{expected_message}` in: {message}");
}
