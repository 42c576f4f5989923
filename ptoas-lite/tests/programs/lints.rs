//! The lints in `ptoas-lite`.

use crate::Shell;

#[test]
fn lints_warn_and_strict_rejects() {
    let shell = Shell::new();
    shell.write_file("typo.pto", "func.func @k() attributes {pto.kernal} { return }");
    let output = shell.run_script("ptoas-lite typo.pto --pto-arch a5");
    assert!(
        output.status == Some(0) && output.stderr.contains("warning: `func.func`: unknown attribute"),
        "{output:?}"
    );
    let error = shell.expect_failure("ptoas-lite typo.pto --pto-arch a5 --strict", 1);
    assert!(error.contains("error: `func.func`: unknown attribute") && !error.contains("warning"), "{error}");
    shell.expect_success("ptoas-lite kernels -o out --strict");
}

#[test]
fn a_warning_that_the_compiler_repeats_as_an_error_is_printed_once() {
    let shell = Shell::new();
    let allocation = "%a = arith.constant 262144 : i64 %t = pto.alloc_tile addr = %a : !pto.tile_buf<vec, 8x8xf32>";
    shell.write_file("far.pto", format!("func.func @k() {{ {allocation} return }}"));
    let error = shell.expect_failure("ptoas-lite far.pto --pto-arch a5 --pto-level level3", 1);
    assert_eq!(error.matches("are outside the `vec` memory").count(), 1, "{error}");
}
