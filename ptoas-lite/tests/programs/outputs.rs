//! An output never overwrites an input or a log, and a failed or interrupted run leaves no stale or partial file.

use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;

use ptobc::generate::executable::{Argument, ENTRY_NAME, ExecutableKernel};

use crate::Shell;

const OVERWRITE_ERROR: &str = "would be overwritten";

#[test]
fn an_output_that_is_the_input_is_rejected() {
    let shell = Shell::new();
    shell.expect_success("ptobc encode kernel.pto --debug-info -o k; cp k original; ln -s k symlink; ln k hardlink");
    for command in
        ["ptoas-lite", "ptoas-lite --emit-pto-ir", "ptobc inspect", "ptobc dump", "ptobc encode", "ptobc print"]
    {
        for arguments in [
            "k -o ./k",
            "k -o symlink",
            "symlink -o k",
            "k -o hardlink",
            "- -o k < k",
            "/dev/stdin -o k < k",
            "k >> k",
            "k -o /dev/fd/3 3>> k",
        ] {
            let error = shell.expect_failure(&format!("{command} {arguments}"), 1);
            assert!(error.contains(OVERWRITE_ERROR), "{command} {arguments}: {error}");
        }
    }
    shell.expect_success("cmp k original");
}

#[test]
fn a_bundle_is_not_replaced_by_one_of_its_kernels() {
    let shell = Shell::new();
    shell.expect_success("ptobc pack kernels -o softmax.ptobc; cp softmax.ptobc original");
    for command in ["ptoas-lite", "ptobc strip", "ptobc print", "ptobc encode --debug-info"] {
        let error = shell.expect_failure(&format!("{command} softmax.ptobc --kernel softmax -o softmax.ptobc"), 1);
        assert!(error.contains(OVERWRITE_ERROR), "{command}: {error}");
    }
    assert!(
        shell.expect_failure("ptobc pack softmax.ptobc --kernel softmax -o softmax.ptobc", 1).contains("would be lost")
    );
    assert!(shell.expect_failure("ptobc unpack softmax.ptobc", 1).contains(OVERWRITE_ERROR));
    assert_eq!(shell.expect_success("cmp softmax.ptobc original; ls *.ptobc"), "softmax.ptobc\n");
}

#[test]
fn a_kernel_is_rewritten_in_place_if_it_keeps_its_debug_info() {
    let shell = Shell::new();
    assert!(shell.expect_failure("ptobc encode kernel.pto -o kernel.pto", 1).contains(OVERWRITE_ERROR));
    shell.expect_success("cp kernel.pto k");
    for command in ["print", "encode --debug-info", "decode --locations", "encode --debug-info", "strip", "encode"] {
        shell.expect_success(&format!("ptobc {command} k > expected; ptobc {command} k -o k; cmp k expected"));
    }
    shell.expect_success("ptobc diff k kernel.pto");
    assert!(shell.expect_failure("ptobc strip k >> k", 1).contains(OVERWRITE_ERROR));
}

#[test]
fn pack_replaces_an_input_only_if_it_is_a_bundle_that_loses_nothing() {
    let shell = Shell::new();
    assert!(shell.expect_failure("ptobc pack kernels -o kernels/softmax.pto", 1).contains(OVERWRITE_ERROR));
    shell.expect_success("cmp kernel.pto kernels/softmax.pto");

    shell.expect_success("ptobc pack kernel.pto --debug-info -o all");
    assert!(shell.expect_failure("ptobc pack all -o all", 1).contains(OVERWRITE_ERROR));
    let names = shell.expect_success("ptobc pack all kernels/softmax.pto --debug-info -o all; ptobc list all");
    assert_eq!(names, "kernel\nsoftmax\n");

    let repack = "ptobc pack kernels -o kernels/all.ptobundle";
    shell.expect_success(&format!(
        "ptobc pack kernels -o expected; {repack}; {repack}; cmp expected kernels/all.ptobundle"
    ));
    shell.expect_success("ptobc pack kernels > kernels/all.ptobundle; cmp expected kernels/all.ptobundle");
    assert!(shell.expect_failure(&format!("rm kernels/softmax.pto; {repack}"), 1).contains("`softmax` would be lost"));
}

#[test]
fn a_directory_build_overwrites_no_input() {
    let shell = Shell::new();
    shell.expect_success("mkdir -p in/sub; cp kernel.pto in/a.pto; cp kernel.pto in/sub/a.pto");
    for output_directory in ["in", "in/sub"] {
        assert!(
            shell
                .expect_failure(&format!("ptoas-lite in --emit-pto-ir -o {output_directory}"), 1)
                .contains(OVERWRITE_ERROR)
        );
    }
    let listing = shell.expect_success("cmp kernel.pto in/a.pto; cmp kernel.pto in/sub/a.pto; find in -type f | sort");
    assert_eq!(listing, "in/a.pto\nin/sub/a.pto\n");

    shell.expect_success("ptobc pack kernel.pto -o kernel.ll; cp kernel.ll original");
    assert!(shell.run_script("ptoas-lite kernel.ll -o .").stderr.contains(OVERWRITE_ERROR));
    shell.expect_success("cmp kernel.ll original");
}

#[test]
fn a_file_descriptor_is_appended_to() {
    let shell = Shell::new();
    shell.expect_success("ln -s /dev/stdout link");
    let mut redirections = vec!["/dev/stdout >>", "/dev/stderr 2>>", "/dev/fd/1 >>", "/dev/fd/5 5>>", "link >>"];
    if cfg!(target_os = "linux") {
        redirections.extend(["/proc/self/fd/1 >>", "/proc/self/fd/5 5>>"]);
    }
    for command in ["ptobc print kernel.pto", "ptoas-lite kernel.pto"] {
        let output = shell.expect_success(command);
        for redirection in &redirections {
            let log = shell.expect_success(&format!("echo old > log; {command} -o {redirection} log; cat log"));
            assert_eq!(log, format!("old\n{output}"), "{redirection}");
        }
        let log =
            shell.expect_success(&format!("{{ echo before; {command} -o /dev/stdout; echo after; }} > log; cat log"));
        assert_eq!(log, format!("before\n{output}after\n"));
    }
}

#[test]
fn a_symbolic_link_is_written_through() {
    let shell = Shell::new();
    shell.expect_success("mkdir out; ln -s target out/link; ptobc print kernel.pto -o out/link; test -L out/link");
    assert_eq!(shell.expect_success("cat out/target"), shell.expect_success("ptobc print kernel.pto"));
    assert!(shell.expect_failure("ln -s loop loop; ptobc print kernel.pto -o loop", 1).contains("cannot write"));
}

#[test]
fn the_stale_output_of_a_failed_kernel_is_removed() {
    let shell = Shell::new();
    shell.expect_success("mkdir in; for name in syntax lowering link valid; do cp kernel.pto in/$name.pto; done");
    shell.expect_success("ptoas-lite in -o out; touch out/unrelated.ll; ln -sf missing in/link.pto");
    shell.write_file("in/syntax.pto", "func.func");
    shell.write_file("in/lowering.pto", "module {}");
    let outcome = shell.run_script("ptoas-lite in -o out");
    assert_eq!((outcome.status, outcome.stdout.as_str()), (Some(1), "4 kernels: 1 compiled, 3 failed\n"));
    assert_eq!(shell.expect_success("ls -A out"), "unrelated.ll\nvalid.ll\n");
}

/// Sends `signal` to `script` once it has created a file in `out`, and returns the signal that terminated it, if any.
fn interrupt_writer(shell: &Shell, script: &str, signal: &str) -> Option<i32> {
    shell.expect_success("rm -rf out; mkdir out");
    let mut child = shell.build_command(script).stdout(Stdio::null()).spawn().unwrap();
    let output_directory = shell.0.path().join("out");
    while output_directory.read_dir().unwrap().next().is_none() {
        assert!(child.try_wait().unwrap().is_none_or(|status| status.success()), "{script}");
        std::thread::yield_now();
    }
    shell.run_script(&format!("kill -{signal} {}", child.id()));
    child.wait().unwrap().signal()
}

#[test]
fn a_termination_signal_leaves_no_temporary_file() {
    let shell = Shell::new();
    let format_function = |index| format!("func.func @f{index}() {{ pto.barrier <PIPE_ALL> return }}\n");
    shell.write_file("large.pto", (0..10_000).map(format_function).collect::<String>());
    shell.expect_success(
        "ptobc print large.pto --generic -o expected; mkdir in; for n in {1..200}; do ln kernel.pto in/$n.pto; done",
    );
    let print = "exec ptobc print large.pto --generic -o out/large.pto";
    for (signal, number) in [("HUP", 1), ("INT", 2), ("TERM", 15)] {
        // The program may have finished before the signal arrived.
        assert!(interrupt_writer(&shell, print, signal).is_none_or(|actual| actual == number));
        assert_eq!(shell.expect_success("cmp expected out/large.pto; ls -A out"), "large.pto\n");
        assert!(interrupt_writer(&shell, "exec ptoas-lite in -o out", signal).is_none_or(|actual| actual == number));
        assert_eq!(shell.expect_success("find out -type f ! -name '*.ll'"), "");
    }
    assert_eq!(interrupt_writer(&shell, "trap '' HUP; exec ptoas-lite in -o out", "HUP"), None);
    assert_eq!(shell.expect_success("ls -A out").lines().count(), 200);
}

/// Unlike the signals above, SIGXFSZ always arrives during the write.
#[test]
fn exceeding_the_file_size_limit_leaves_no_temporary_file() {
    let shell = Shell::new();
    shell.expect_success("mkdir out; echo old > out/file");
    let outcome = shell.run_script("ulimit -c 0 -f 1; exec ptoas-lite kernel.pto -o out/file");
    assert_eq!(outcome.status, None);
    assert_eq!(shell.expect_success("ls -A out; cat out/file"), "file\nold\n");
}

#[test]
fn generate_writes_the_inputs_of_an_executable_kernel() {
    let shell = Shell::new();
    shell.expect_success("ptobc generate --profile executable --seed 7 --size 40 --inputs inputs -o random.pto");
    let launches: serde_json::Value = serde_json::from_str(&shell.expect_success("cat inputs/launches.json")).unwrap();
    assert_eq!(launches[0]["entry"], ENTRY_NAME);
    let actual = launches[0]["args"].as_array().unwrap();
    let expected = ExecutableKernel::from_seed(7, 40).arguments;
    assert_eq!(actual.len(), expected.len());
    for (text, argument) in actual.iter().map(|text| text.as_str().unwrap()).zip(expected) {
        match argument {
            Argument::Integer(value) => assert_eq!(text.parse(), Ok(value)),
            Argument::Float(value) => assert_eq!(text.parse(), Ok(value)),
            Argument::Buffer(buffer) => assert_eq!(std::fs::read(shell.0.path().join(text)).unwrap(), buffer.bytes),
        }
    }
    assert!(shell.expect_failure("ptobc generate --inputs other", 1).contains("requires `--profile executable`"));
    assert!(shell.expect_failure("ptobc generate --profile executable --size 10001", 1).contains("at most 10000"));
}
