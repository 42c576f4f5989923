//! The files that a directory argument expands to.

use crate::Shell;

/// A shell whose directory `in` contains the kernel `a.pto`.
fn create_shell() -> Shell {
    let shell = Shell::new();
    shell.expect_success("mkdir in; cp kernel.pto in/a.pto");
    shell
}

/// Checks that both programs find exactly the kernels `expected_names` in `in`.
#[track_caller]
fn assert_kernels(shell: &Shell, expected_names: &[&str]) {
    assert_eq!(Vec::from_iter(shell.expect_success("ptobc pack in | ptobc list -").lines()), expected_names);
    let outputs = shell.expect_success("ptoas-lite in -o out > /dev/null; find out -type f | sort");
    let expected_outputs: String = expected_names.iter().map(|name| format!("out/{name}.ll\n")).collect();
    assert_eq!(outputs, expected_outputs);
}

#[test]
fn hidden_entries_and_special_files_are_skipped() {
    let shell = create_shell();
    shell.expect_success("cd in; mkdir .git; touch ._a.pto .git/b.pto notes; ln -s user@host.1 '.#a.pto'");
    shell.expect_success("cd in; mkfifo fifo fifo.pto; ln -s /dev/zero device.pto; ln -s missing broken");
    assert_kernels(&shell, &["a"]);
    assert_eq!(shell.expect_success("mv in .hidden; ptobc pack .hidden | ptobc list -"), "a\n");
}

#[test]
fn extensions_match_in_any_case() {
    let shell = create_shell();
    shell.expect_success("cp kernel.pto in/b.PTO; ptobc encode kernel.pto -o in/c.PtoBC");
    assert_kernels(&shell, &["a", "b", "c"]);
}

#[test]
fn a_bundle_counts_as_a_subdirectory() {
    let shell = create_shell();
    shell.expect_success("ptobc pack in/a.pto -o in/model.ptobundle; cp in/model.ptobundle in/other.bin");
    assert_kernels(&shell, &["a", "model/a", "other/a"]);
}

#[test]
fn a_truncated_bundle_fails_verification() {
    let shell = create_shell();
    shell.expect_success("ptobc pack kernels -o whole");
    for (name, byte_count) in [("b.ptobundle", 100), ("b.PTOBUNDLE", 3), ("b.ptobundle", 0), ("b.bin", 100)] {
        let error =
            shell.expect_failure(&format!("rm -f in/b.*; head -c {byte_count} whole > in/{name}; ptobc verify in"), 1);
        assert!(error.starts_with(&format!("in/{name}:")), "{error}");
    }
}

#[test]
fn symbolic_links_are_followed_except_in_loops() {
    let shell = create_shell();
    shell.expect_success("mkdir other; cp kernel.pto other/b.pto; ln -s . other/loop; ln -s ../in other/back");
    shell.expect_success("cd in; ln -s ../other linked; ln -s .. parent; ln -s self self; ln -s a.pto c.pto");
    assert_kernels(&shell, &["a", "c", "linked/b"]);

    assert!(
        shell.run_script("ptoas-lite in -o in").stderr.contains("cannot write to in/linked: it is a symbolic link")
    );
    shell.expect_success("test ! -e other/b.ll");
}

#[test]
fn mutually_linked_directories_are_not_walked_exponentially() {
    let shell = create_shell();
    shell.expect_success("mkdir in/{1..12}; for n in {1..12}; do (cd in/$n; ln -s ../{1..12} .); done");
    assert_kernels(&shell, &["a"]);
}

#[test]
fn a_piped_bundle_is_compiled_whole() {
    let shell = create_shell();
    shell.expect_success("ptobc pack in | ptoas-lite - -o first; ptoas-lite <(ptobc pack in) -o second");
    shell.expect_success("ptoas-lite in/a.pto -o expected; cmp expected first/a.ll; cmp expected second/a.ll");
}
