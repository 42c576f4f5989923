//! Each lint warns about its error, and is silent on similar correct kernels.

#[path = "../common/mod.rs"]
mod common;
mod memory;
mod sync;

use ptobc::bytecode::{Format, encode};
use ptobc::{ErrorKind, LintOptions, Severity, Source};

const PRELUDE: &str = r#"!ub = !pto.ptr<f32, ub>
!gm = !pto.ptr<f32, gm>
!v = !pto.vreg<64xf32>
!t = !pto.tile_buf<vec, 8x8xf32>
module attributes {pto.target_arch = "a5"} {
func.func @k(%gm: !gm, %n: index, %flag: i1, %mask: !pto.mask<b32>, %one: f32) {
%c0 = arith.constant 0 : index %c1 = arith.constant 1 : index %c2 = arith.constant 2 : index
%c3 = arith.constant 3 : index %c64 = arith.constant 64 : index
%a0 = arith.constant 0 : i64 %a1 = arith.constant 1 : i64 %a256 = arith.constant 256 : i64
"#;

fn build_kernel(body: &str) -> Source {
    Source::new("k.pto", format!("{PRELUDE}{body}\nreturn }} }}"))
}

/// Each warning as its message followed by its notes.
fn list_warnings(source: &Source) -> Vec<String> {
    let mut module = common::read_source(source);
    ptobc::lint(&mut module, LintOptions::default()).unwrap();
    module
        .warnings(source)
        .into_iter()
        .map(|warning| format!("{}; {}", warning.message, warning.notes.join("; ")))
        .collect()
}

/// Each case is a kernel body, and a part of its only warning; an empty part means that it has none.
#[track_caller]
fn check_cases(cases: &[(impl AsRef<str>, &str)]) {
    for (body, expected) in cases {
        let body = body.as_ref();
        let warnings = list_warnings(&build_kernel(body));
        let is_expected = match &warnings[..] {
            [] => expected.is_empty(),
            [warning] => !expected.is_empty() && warning.contains(expected),
            _ => false,
        };
        assert!(is_expected, "{body}\nexpected {expected:?}, found {warnings:#?}");
    }
}

#[test]
fn a_misspelt_attribute_has_a_suggestion() {
    let load = |attributes| {
        format!("%p = pto.castptr %a0 : i64 -> !ub %x = pto.vlds %p[%c0] {{{attributes}}} : !ub, index -> !v")
    };
    let repeat = |attributes| format!("scf.for %i = %c0 to %c2 step %c1 {{ }} {{{attributes}}}");
    check_cases(&[
        (load(r#"dst = "BRC_B32""#), "unknown attribute `dst` has no effect; did you mean `dist`?"),
        (load(r#"Dist = "BRC_B32""#), "did you mean `dist`?"),
        (load(r#"dist = "BRC_B32", comment = "first", my.dist = 1"#), ""),
        (repeat(r#"pto.unrol = "full""#), "did you mean `pto.unroll`?"),
        (repeat(r#"unroll = "full""#), "did you mean `pto.unroll`?"),
        (repeat(r#"pto.unroll = "full", pto.last_use"#), ""),
    ]);
}

#[test]
fn the_example_kernels_pass_strict_mode() {
    for source in common::load_sources("kernels") {
        let result = ptobc::lint(&mut common::read_source(&source), LintOptions { strict: true });
        result.unwrap_or_else(|error| panic!("{}", error.render(&source)));
    }
}

#[test]
fn text_and_bytecode_have_the_same_number_of_warnings() {
    for source in common::load_sources("generic") {
        let bytecode = Source::new("k.ptobc", encode(&common::read_source(&source), Format::V1, false).unwrap());
        assert_eq!(list_warnings(&source).len(), list_warnings(&bytecode).len(), "{}", source.name());
    }
}

#[test]
fn strict_mode_rejects_warnings_and_unknown_dialects() {
    let cases = [
        (r#""other.op"() : () -> ()"#, "`other.op`: unknown op", 0),
        ("pto.trap {note = [#other.tag<1>]}", "an attribute of the unknown dialect `other`", 0),
        ("pto.trap {note = (!other.handle) -> ()}", "a type of the unknown dialect `other`", 0),
        ("pto.trap {pto.kernal}", "unknown attribute `pto.kernal`", 1),
    ];
    for (body, expected, warning_count) in cases {
        let source = build_kernel(body);
        assert_eq!(list_warnings(&source).len(), warning_count, "{body}");
        let error = ptobc::lint(&mut common::read_source(&source), LintOptions { strict: true }).unwrap_err();
        let [fault] = &error.faults(&source)[..] else { panic!("{error}") };
        assert_eq!((error.kind(), fault.severity, fault.line), (ErrorKind::Lint, Severity::Error, Some(10)));
        assert!(fault.message.contains(expected), "{error}");
    }
}

#[test]
fn strict_mode_rejects_the_warnings_of_the_reader() {
    let file = std::fs::read(common::get_testdata_directory().join("legacy/window_past_view.v0.ptobc")).unwrap();
    let error = ptobc::lint(&mut common::read_source(&Source::new("old", file)), LintOptions { strict: true });
    assert_eq!(error.unwrap_err().kind(), ErrorKind::Invalid);
}

#[test]
fn the_number_of_warnings_is_limited() {
    let body: String = (0..50).map(|index| format!("pto.trap {{pto.kernal = {index}}}\n")).collect();
    assert_eq!(list_warnings(&build_kernel(&body)).len(), ptobc::limits::REPORTED_ERRORS);
}

#[cfg(feature = "cli")]
#[test]
fn verify_fails_on_a_warning_only_with_strict() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("k.pto");
    std::fs::write(&path, build_kernel("pto.trap {pto.kernal}").bytes()).unwrap();
    for (flags, exit_code, severity) in [(&[][..], 0, "warning"), (&["--strict"], 1, "error")] {
        let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_ptobc"));
        let output = command.args(["verify", "--error-format", "json"]).args(flags).arg(&path).output().unwrap();
        let diagnostic: serde_json::Value = serde_json::from_slice(&output.stderr).unwrap();
        assert_eq!(output.status.code(), Some(exit_code));
        assert_eq!([&diagnostic["kind"], &diagnostic["severity"]], ["lint", severity]);
    }
}
