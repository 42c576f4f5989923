//! The defaults that differ between releases 0.60 and 0.80: `ReadOptions::release`, inference and its warning.

use ptobc::text::{PrintOptions, print};
use ptobc::{Fault, ReadOptions, Release, Severity, Source};

const CONVERSION: &str = "pto.tcvt ins(%src : !source) outs(%dst : !result)";

const OLD_SYNTAX: [&str; 3] = [
    "%a = pto.load_scalar %pointer[%index] : !pointer -> f32",
    "%a = pto.addptr %pointer, %index : !pointer -> !pointer",
    r#""x.op"() {precision = #pto<div_precision default>} : () -> ()"#,
];

const NEW_SYNTAX: [&str; 3] = [
    "%b = pto.load %pointer[%index] : !pointer, index -> f32",
    "%b = pto.addptr %pointer, %index : !pointer, index -> !pointer",
    r#""x.op"() {precision = #pto<div_precision intrinsic>} : () -> ()"#,
];

/// The first of `lines` is line 5.
fn make_kernel(lines: &[&str]) -> String {
    format!(
        "!source = !pto.tile_buf<vec, 8x64xf32>\n!result = !pto.tile_buf<vec, 8x64xf16>\n!pointer = !pto.ptr<f32, gm>
        func.func @f(%src: !source, %dst: !result, %pointer: !pointer, %index: index) {{\n{}\nreturn }}",
        lines.join("\n")
    )
}

/// Whether the printed module has a saturating conversion, and the warnings; or the errors.
fn read_kernel(lines: &[&str], release: Option<Release>) -> Result<(bool, Vec<Fault>), Vec<Fault>> {
    let source = Source::new("k.pto", make_kernel(lines));
    let options = ReadOptions { release, ..ReadOptions::default() };
    let module = ptobc::read(&source, &options).map_err(|error| error.faults(&source))?;
    Ok((print(&module, PrintOptions::default()).contains("saturation_mode ON"), module.warnings(&source)))
}

#[test]
fn an_inferred_default_has_a_warning() {
    for old_syntax in OLD_SYNTAX {
        let (saturates, warnings) = read_kernel(&[CONVERSION, old_syntax], None).unwrap();
        assert!(!saturates);
        let [warning] = &warnings[..] else { panic!("{warnings:?}") };
        assert_eq!((warning.severity, warning.line), (Severity::Warning, Some(5)));
        assert!(warning.message.ends_with("default of release 0.60, inferred from the syntax at line 6"), "{warning}");
    }
}

#[test]
fn syntax_of_both_releases_is_rejected_only_if_a_default_matters() {
    for (old_syntax, new_syntax) in OLD_SYNTAX.into_iter().zip(NEW_SYNTAX) {
        let errors = read_kernel(&[old_syntax, CONVERSION, new_syntax], None).unwrap_err();
        assert_eq!((errors[0].kind, errors[0].line), ("ambiguous", Some(6)));
        assert!(errors[0].message.ends_with("both release 0.60 (line 5) and release 0.80 (line 7)"), "{}", errors[0]);

        let explicit = CONVERSION.replace("%src", "%src {satmode = #pto<saturation_mode ON>}");
        let (saturates, warnings) = read_kernel(&[old_syntax, &explicit, new_syntax], None).unwrap();
        assert!(saturates && warnings.is_empty());
    }
}

#[test]
fn a_file_without_old_syntax_has_the_current_defaults() {
    for lines in [&[CONVERSION][..], &[CONVERSION, NEW_SYNTAX[0]]] {
        let (saturates, warnings) = read_kernel(lines, None).unwrap();
        assert!(saturates && warnings.is_empty());
    }
}

#[test]
fn a_given_release_overrides_the_syntax() {
    for lines in [&[CONVERSION][..], &[CONVERSION, OLD_SYNTAX[0]], &[CONVERSION, OLD_SYNTAX[0], NEW_SYNTAX[0]]] {
        for release in Release::ALL {
            let (saturates, warnings) = read_kernel(lines, Some(release)).unwrap();
            assert_eq!((saturates, warnings.len()), (release == Release::V0_80, 0));
        }
    }
}

#[test]
fn threads_collect_the_same_evidence() {
    let format_function = |name, line| {
        make_kernel(&[line]).split_once("func.func @f").map(|parts| format!("func.func @{name}{}\n", parts.1)).unwrap()
    };
    for last_line in [CONVERSION, NEW_SYNTAX[0]] {
        let text =
            make_kernel(&[CONVERSION]) + "\n" + &format_function("g", OLD_SYNTAX[0]) + &format_function("h", last_line);
        ptobc::fuzzing::check_parallel_parse(text.replace("        func", "func").as_bytes()).unwrap();
    }
}

#[cfg(feature = "cli")]
#[test]
fn the_program_reports_warnings_and_takes_the_flag() {
    let directory = tempfile::tempdir().unwrap();
    std::fs::write(directory.path().join("k.pto"), make_kernel(&[CONVERSION, OLD_SYNTAX[0]])).unwrap();
    let run_program = |arguments: &str| {
        let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_ptobc"));
        let output = command.args(arguments.split(' ')).current_dir(&directory).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap())
    };
    assert!(run_program("print k.pto")[1].starts_with("k.pto:5:1: warning: `pto.tcvt`: `sat_mode` is omitted"));
    let json: serde_json::Value = serde_json::from_str(&run_program("verify . --error-format json")[1]).unwrap();
    assert_eq!((&json["severity"], &json["line"]), (&"warning".into(), &5.into()));
    let [stdout, stderr] = run_program("print k.pto --input-release 0.80");
    assert!(stdout.contains("saturation_mode ON") && stderr.is_empty());
}
