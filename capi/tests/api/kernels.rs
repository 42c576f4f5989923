//! Verifying, inspecting and converting, and their diagnostics.

use std::ptr::null;
use std::thread;

use ptobc_capi::*;
use serde_json::Value;

use crate::common::*;

#[test]
fn conversions_match_the_frozen_files() {
    let v1 = read_testdata("frozen/revision-1/kernels-softmax.v1.ptobc");
    assert!(convert_kernel(&v1, c"v1", PTOBC_CONVERT_DEBUG_INFO).expect_success() == v1);
    let generic = convert_kernel(&v1, c"text", PTOBC_CONVERT_GENERIC).expect_success();
    assert!(str::from_utf8(&generic).unwrap().contains("\"pto.vexp\"("));
    for (format, version) in [(c"v0", 0), (c"v1", 1)] {
        let bytecode = convert_kernel(&generic, format, 0).expect_success();
        assert_eq!((&bytecode[..6], bytecode[6]), (&b"PTOBC\0"[..], version));
        assert!(convert_kernel(&bytecode, c"text", PTOBC_CONVERT_GENERIC).expect_success() == generic);
    }
    let default = call_with_buffer(|output, diagnostics| unsafe {
        ptobc_convert_kernel(v1.as_ptr().cast(), v1.len(), null(), null(), output, diagnostics)
    });
    assert!(default.expect_success() == convert_kernel(&v1, c"v1", 0).expect_success());
}

#[test]
fn debug_info_is_kept_only_on_request() {
    for flags in [0, PTOBC_CONVERT_DEBUG_INFO] {
        let bytecode = convert_kernel(b"func.func @f() {\n  return\n}", c"v1", flags).expect_success();
        let text = convert_kernel(&bytecode, c"text", PTOBC_CONVERT_DEBUG_INFO).expect_success();
        assert_eq!(str::from_utf8(&text).unwrap().contains("\"<kernel>\":2:3"), flags != 0);
    }
}

#[test]
fn inspect_returns_json_with_the_requested_target() {
    let kernel = b"func.func @f() { return }";
    let options = PtobcReadOptions { arch: c"a3".as_ptr(), ..create_options() };
    let outcome = call_with_buffer(|output, diagnostics| unsafe {
        ptobc_inspect_kernel(kernel.as_ptr().cast(), kernel.len(), &options, output, diagnostics)
    });
    let summary: Value = serde_json::from_slice(&outcome.expect_success()).unwrap();
    assert_eq!(summary["target"], "a3");
    assert_eq!(summary["functions"][0]["name"], "f");
}

#[test]
fn an_error_has_its_position_and_notes() {
    let options = PtobcReadOptions { name: c"k.pto".as_ptr(), ..create_options() };
    let outcome = verify_kernel(b"module {\n  %x = arith.constant }", &options);
    outcome.assert_failure(PtobcStatus::Syntax, "k.pto:2:23: error: expected an attribute");
    let error = &outcome.diagnostics[0];
    assert_eq!(error.message, "expected an attribute or a type, found `}`");
    assert_eq!((error.file.as_deref(), error.position), (Some("k.pto"), (2, 23, 31)));
    assert_eq!(error.notes, ["its syntax is: arith.constant attr-dict $value"]);
    assert!(verify_kernel(&read_testdata("invalid/several-errors.pto"), null()).diagnostics.len() > 3);
}

#[test]
fn truncated_bytecode_has_no_line() {
    let outcome = verify_kernel(&read_testdata("frozen/revision-1/kernels-softmax.v1.ptobc")[..100], null());
    outcome.assert_failure(PtobcStatus::Damaged, "<kernel>");
    assert!(matches!(outcome.diagnostics[0].position, (0, 0, 0..=100)));
}

#[test]
fn an_inferred_release_is_a_warning_or_an_error() {
    let create_kernel = |extra_line: &str| {
        format!(
            "!source = !pto.tile_buf<vec, 8x64xf32>\n!result = !pto.tile_buf<vec, 8x64xf16>
            func.func @f(%src: !source, %dst: !result, %pointer: !pto.ptr<f32, gm>, %index: index) {{
              pto.tcvt ins(%src : !source) outs(%dst : !result)
              %old = pto.load_scalar %pointer[%index] : !pto.ptr<f32, gm> -> f32
              {extra_line}
              return
            }}"
        )
    };
    let outcome = verify_kernel(create_kernel("").as_bytes(), null());
    assert!(outcome.diagnostics[0].is_warning && outcome.diagnostics[0].text.contains("warning:"));
    outcome.expect_success();
    let mixed = create_kernel("%new = pto.load %pointer[%index] : !pto.ptr<f32, gm>, index -> f32");
    verify_kernel(mixed.as_bytes(), null()).assert_failure(PtobcStatus::Ambiguous, "0.60");
    let options = PtobcReadOptions { input_release: c"0.60".as_ptr(), ..create_options() };
    verify_kernel(mixed.as_bytes(), &options).expect_success();
}

#[test]
fn the_deepest_input_fits_a_small_stack() {
    let create_kernel = |depth: usize| {
        let attribute = "[".repeat(95) + &"]".repeat(95);
        let regions = "scf.if %flag {\n".repeat(depth) + &format!("pto.barrier <PIPE_ALL> {{test.deep = {attribute}}}");
        let function = format!("func.func @f(%flag: i1) attributes {{pto.kernel}} {{ {regions}{}", "}\n".repeat(depth));
        format!("module attributes {{pto.target_arch = \"a5\"}} {{ {function} return }} }}").into_bytes()
    };
    let task = move || {
        let bytecode = convert_kernel(&create_kernel(198), c"v1", 0).expect_success();
        let text = convert_kernel(&bytecode, c"text", 0).expect_success();
        assert_eq!(str::from_utf8(&text).unwrap().matches("scf.if").count(), 198);
        let expected = if ptobc_has_compiler() { PtobcStatus::Ok } else { PtobcStatus::Unsupported };
        assert_eq!(compile_kernel(&bytecode, null()).status, expected);
        verify_kernel(&create_kernel(1000), null()).assert_failure(PtobcStatus::Limit, "nest");
    };
    thread::Builder::new().stack_size(64 << 10).spawn(task).unwrap().join().unwrap();
}
