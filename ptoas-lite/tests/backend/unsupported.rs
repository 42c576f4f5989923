//! Unsupported input is rejected with the name and source position of the op.

use ptoas_lite::Options;
use ptobc::Source;

use crate::{build_kernel, build_module, get_compile_error, try_compile};

/// The line number and message of each compile error for `text`.
fn list_compile_errors(text: &str) -> Vec<(usize, String)> {
    let rendered = try_compile(&Source::new("k.pto", text), Options::default()).unwrap_err();
    let parse_line = |line: &str| {
        let (position, message) = line.strip_prefix("k.pto:")?.split_once(": error: ")?;
        Some((position.split(':').next()?.parse().ok()?, message.to_owned()))
    };
    rendered.lines().filter_map(parse_line).collect()
}

#[track_caller]
fn assert_compile_errors(text: &str, expected: &[(usize, &str)]) {
    let actual = list_compile_errors(text);
    let matches = actual
        .iter()
        .zip(expected)
        .all(|(actual, expected)| actual.0 == expected.0 && actual.1.starts_with(expected.1));
    assert!(matches && actual.len() == expected.len(), "{actual:#?}");
}

#[test]
fn one_run_reports_the_unsupported_ops_of_every_pass() {
    let body = "%y = pto.vdiv %x, %x, %m : !pto.vreg<256xi8>, !pto.vreg<256xi8>, !pto.mask<b8> -> !pto.vreg<256xi8>
        %z = pto.vdiv %y, %x, %m : !pto.vreg<256xi8>, !pto.vreg<256xi8>, !pto.mask<b8> -> !pto.vreg<256xi8>
        pto.vsts %z, %p[%c0], %m : !pto.vreg<256xi8>, !ub, index, !pto.mask<b8>
        pto.vsts %v, %p[%c0], %m : !v, !ub, index, !pto.mask<b8>
        pto.print ins(\"%s\", %c1_i32 : i32)
        %t = pto.alloc_tile : !pto.tile_buf<vec, 8x8xf32>
        \"other.consume\"(%t) : (!pto.tile_buf<vec, 8x8xf32>) -> ()
        %u = \"other.produce\"() : () -> !pto.tile_buf<vec, 8x8xf32>
        pto.tneg ins(%u : !pto.tile_buf<vec, 8x8xf32>) outs(%t : !pto.tile_buf<vec, 8x8xf32>)
        %session = pto.session_init %q : !pto.ptr<i3, gm> -> !pto.dma_session<sdma>";
    let parameters = "%x: !pto.vreg<256xi8>, %v: !v, %p: !ub, %m: !pto.mask<b8>, %q: !pto.ptr<i3, gm>";
    let expected = [
        (7, "`pto.vdiv`"),
        (10, "`pto.vsts`: the mask"),
        (11, "`pto.print`"),
        (13, "`other.consume`"),
        (14, "`other.produce`"),
        (16, "`pto.session_init`"),
    ];
    assert_compile_errors(&build_kernel(parameters, body), &expected);
}

#[test]
fn an_error_names_the_op_as_the_source_does() {
    let transfer = "pto.mte_gm_ub %g, %p, %c0_i64, %c32_i64 nburst(%c99999999_i64, %c32_i64, %c32_i64) : !gm, !ub, i64, i64, i64, i64, i64";
    let expected = [(7, "`pto.mte_gm_ub`: in its expansion, `pto.copy_gm_to_ubuf`: ")];
    assert_compile_errors(&build_kernel("%g: !gm, %p: !ub", transfer), &expected);
    let old_op = "%s = pto.subset %t[%c0, %c0] sizes [8, 8] : !pto.tile_buf<vec, 8x8xf32>";
    let expected = [(6, "`func.func`"), (7, "`pto.subset`: it uses a tile or view that is an argument")];
    let read = "pto.tneg ins(%s : !pto.tile_buf<vec, 8x8xf32>) outs(%s : !pto.tile_buf<vec, 8x8xf32>)";
    assert_compile_errors(&build_kernel("%t: !pto.tile_buf<vec, 8x8xf32>", &format!("{old_op}\n{read}")), &expected);
}

#[test]
fn the_marker_of_reported_ops_is_reserved() {
    assert_compile_errors(
        &build_kernel("", "pto.trap {__pto.rejected}"),
        &[(7, "`pto.trap`: the attribute `__pto.rejected` is reserved")],
    );
}

#[test]
fn each_unsupported_input_has_its_message() {
    let texts = [
        build_module("").replace("a5", "a3"),
        "func.func @k() { return }".to_owned(),
        build_kernel("%x: i32", "pto.print ins(\"%s\", %x : i32)"),
        build_kernel("%x: f80", ""),
        build_kernel("%x: !v, %p: !ub, %m: !pto.mask<b8>", "pto.vsts %x, %p[%c0], %m : !v, !ub, index, !pto.mask<b8>"),
        build_kernel(
            "%x: !pto.vreg<256xi8>, %p: !ub, %m: !pto.mask<b8>",
            "%y = pto.vdiv %x, %x, %m : !pto.vreg<256xi8>, !pto.vreg<256xi8>, !pto.mask<b8> -> !pto.vreg<256xi8>
             pto.vsts %y, %p[%c0], %m : !pto.vreg<256xi8>, !ub, index, !pto.mask<b8>",
        ),
        build_kernel(
            "%p: !ub, %m: !m",
            "%x = pto.vlds %p[%c0] : !ub, index -> !v pto.barrier <PIPE_ALL>\npto.vsts %x, %p[%c0], %m : !v, !ub, index, !m",
        ),
        build_kernel("", "pto.set_loop_size_outtoub %c1_i64, %c2097152_i64 : i64, i64"),
        build_module("func.func @llvm.hivm.TRAP() { return }"),
    ];
    insta::assert_snapshot!(texts.map(|text| get_compile_error(&text)).join("\n"));
}

#[test]
fn inlining_and_unrolling_have_limits() {
    let build_call_chain = |length: usize, call_count: usize| {
        let format_function = |index| {
            format!(
                "func.func private @f{index}() {{ {} return }}\n",
                format!("call @f{}() : () -> ()\n", index + 1).repeat(call_count)
            )
        };
        let functions: String = (0..length).map(format_function).collect();
        build_module(&format!(
            "{functions} func.func private @f{length}() {{ return }} func.func @k() {{ call @f0() : () -> () return }}"
        ))
    };
    assert!(get_compile_error(&build_call_chain(60, 2)).contains("too many ops"));
    assert!(get_compile_error(&build_call_chain(5000, 1)).contains("nest too deeply"));
    let huge_loop = "scf.for %i = %c0 to %c4000000000000 step %c1 { pto.trap } {pto.unroll = \"full\"}";
    assert!(get_compile_error(&build_kernel("", huge_loop)).contains("too many ops"));
}

#[test]
fn a_cast_of_a_pointer_to_an_unsupported_integer_width_is_rejected() {
    let body = "%session = pto.session_init %p : !pto.ptr<i3, gm> -> !pto.dma_session<sdma>";
    let message = get_compile_error(&build_kernel("%p: !pto.ptr<i3, gm>", body));
    assert!(message.contains("`pto.session_init`") && message.contains("8, 16, 32 or 64 bits"), "{message}");
}
