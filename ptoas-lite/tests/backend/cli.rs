//! The command line.
#![cfg(feature = "cli")]

use std::path::Path;
use std::process::{Command, Output};

fn run_compiler(input: &Path, flags: &[&str]) -> Output {
    Command::new(env!("CARGO_BIN_EXE_ptoas-lite")).arg(input).args(flags).output().unwrap()
}

fn compile_softmax(flags: &[&str]) -> Output {
    run_compiler(&crate::kernels::get_kernel_directory().join("softmax.pto"), flags)
}

#[test]
fn barriers_are_enabled_by_default() {
    let has_barrier = |flags| String::from_utf8(compile_softmax(flags).stdout).unwrap().contains("mem.bar");
    assert!(has_barrier(&[]) && has_barrier(&["--enable-vecscope-mem-bar"]));
    assert!(!has_barrier(&["--enable-vecscope-mem-bar=false"]));
}

#[test]
fn upstream_flags_do_not_change_the_output() {
    let flags = [
        "--pto-arch=a5",
        "--pto-backend=vpto",
        "--pto-level=level3",
        "--enable-insert-sync",
        "--enable-tile-op-expand",
        "--emit-vpto-llvm-ir",
        "--cann-output-version=9.0.0-beta.2",
    ];
    let without_flags = compile_softmax(&[]);
    let with_flags = compile_softmax(&flags);
    assert!(without_flags.status.success() && with_flags.status.success());
    assert_eq!(without_flags.stdout, with_flags.stdout);
}

#[test]
fn unsupported_options_exit_with_1_and_usage_errors_with_2() {
    for (flags, expected_code) in [
        (&["--cann-output-version=9.0.0-beta.1"][..], 1),
        (&["--cann-output-version=8.5.0"], 1),
        (&["--pto-backend=emitc"], 1),
        (&["--cann-output-version=nine"], 2),
        (&["--emit-vpto", "--emit-pto-ir"], 2),
    ] {
        let output = compile_softmax(flags);
        assert_eq!(output.status.code(), Some(expected_code), "{flags:?}");
        assert!(output.stdout.is_empty(), "{flags:?}");
    }
}

#[test]
fn a_rejected_kernel_does_not_modify_the_output_file() {
    let directory = tempfile::tempdir().unwrap();
    let input = directory.path().join("k.pto");
    let output = directory.path().join("k.ll");
    std::fs::write(&input, crate::build_kernel("%x: f80", "")).unwrap();
    std::fs::write(&output, "earlier").unwrap();
    assert_eq!(run_compiler(&input, &["-o", output.to_str().unwrap()]).status.code(), Some(1));
    assert_eq!(std::fs::read_to_string(output).unwrap(), "earlier");
}
