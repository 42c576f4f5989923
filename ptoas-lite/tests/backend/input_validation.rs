//! What the compiler requires of its input beyond the reader, and what the reader requires of its output.

use ptoas_lite::{Emit, Options};
use ptobc::{Source, limits};

use crate::{build_kernel, build_module, try_compile};

#[test]
fn bytecode_that_only_the_legacy_rules_accept_is_rejected() {
    let file = include_bytes!("../../../testdata/legacy/window_past_view.v0.ptobc");
    for emit in [Emit::PtoIr, Emit::Vpto, Emit::Hivm] {
        let error = try_compile(&Source::new("k.ptobc", file), Options { emit, ..Options::default() }).unwrap_err();
        assert!(error.contains("error: `pto.partition_view`: expected a window inside axis 1"), "{error}");
    }
}

#[test]
fn device_spec_selects_the_target() {
    let text = build_module("func.func @k() attributes {pto.kernel} { pto.barrier <PIPE_ALL> return }");
    let text = text.replace(r#"pto.target_arch = "a5""#, r#""pto.device-spec" = "Ascend950""#);
    assert!(try_compile(&Source::new("k.pto", text), Options::default()).unwrap().contains("llvm.hivm.BARRIER"));
}

#[test]
fn lowered_text_that_is_nested_too_deeply_is_rejected() {
    let compile_nested = |if_count: usize, emit| {
        let body = "scf.if %condition {".repeat(if_count) + "pto.barrier <PIPE_ALL>" + &"}".repeat(if_count);
        try_compile(
            &Source::new("k.pto", build_kernel("%condition: i1", &body)),
            Options { emit, ..Options::default() },
        )
    };
    // The module and the function are two regions, and lowering adds the module of the core.
    let check_depths = move || {
        assert!(compile_nested(limits::REGION_DEPTH - 3, Emit::Vpto).is_ok());
        assert!(compile_nested(limits::REGION_DEPTH - 2, Emit::Hivm).is_ok());
        let error = compile_nested(limits::REGION_DEPTH - 2, Emit::Vpto).unwrap_err();
        assert!(error.contains("the output would be unreadable: regions are nested more than 200 deep"), "{error}");
    };
    // An unoptimized build has large stack frames.
    std::thread::Builder::new().stack_size(64 << 20).spawn(check_depths).unwrap().join().unwrap();
}
