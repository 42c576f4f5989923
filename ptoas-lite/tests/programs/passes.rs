//! `--print-after` and `--time-passes`.

use ptoas_lite::Emit;

use crate::Shell;

/// Standard error of a successful compilation of a tile kernel, whose output must equal the default one.
fn get_report(options: &str) -> String {
    let shell = Shell::new();
    let outcome = shell.run_script(&format!("ptoas-lite kernels/rms_norm.pto {options}"));
    assert_eq!(outcome.status, Some(0), "{}", outcome.stderr);
    assert_eq!(outcome.stdout, shell.expect_success("ptoas-lite kernels/rms_norm.pto"));
    outcome.stderr
}

#[test]
fn print_after_all_prints_readable_ir_after_each_pass() {
    let report = get_report("--print-after all");
    let dumps: Vec<_> = report.split("// IR after ").skip(1).map(|dump| dump.split_once('\n').unwrap()).collect();
    let expected_headers = Emit::Hivm.get_pass_names().map(|name| format!("{name}: kernels/rms_norm.pto"));
    assert!(expected_headers.eq(dumps.iter().map(|dump| dump.0)), "{report}");
    for (header, text) in dumps {
        ptobc::read(&ptobc::Source::new(header, text), &Default::default()).expect(header);
    }
}

#[test]
fn print_after_selects_passes_by_name() {
    let report = get_report("--print-after sync,expand-tiles");
    let [_, synced, expanded] = report.split("// IR after ").collect::<Vec<_>>()[..] else { panic!("{report}") };
    assert!(synced.starts_with("sync:") && synced.contains("pto.tload") && synced.contains("pto.set_flag"));
    assert!(expanded.starts_with("expand-tiles:") && !expanded.contains("pto.tload") && expanded.contains("pto.vlds"));
}

#[test]
fn a_pass_of_another_output_is_rejected() {
    let error = Shell::new().expect_failure("ptoas-lite kernel.pto --emit-pto-ir --print-after legalize", 1);
    assert!(error.contains("no pass `legalize`") && error.contains("allocate, sync"), "{error}");
}

#[test]
fn time_passes_has_a_line_for_each_pass() {
    let report = get_report("--time-passes");
    let names = report.lines().skip(1).filter_map(|line| line.rsplit(' ').next());
    assert!(names.eq(Emit::Hivm.get_pass_names().chain(["write-output", "total"])), "{report}");
}
