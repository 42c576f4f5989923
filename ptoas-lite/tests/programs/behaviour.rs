//! Behaviour common to both programs: help, version, completions, colour, errors and pipes.

use serde_json::{Value, json};

use crate::Shell;

const PROGRAMS: [&str; 2] = ["ptobc", "ptoas-lite"];

/// Each takes one kernel and prints text.
const READERS: [&str; 2] = ["ptobc print", "ptoas-lite"];

#[test]
fn every_help_has_examples_that_run() {
    let shell = Shell::new();
    shell.expect_success("ptobc encode kernel.pto -o kernel.ptobc; ptobc pack kernels -o model.ptobundle");
    shell.expect_success("cp testdata/keys/example.key release.key; cp testdata/keys/example.pub release.pub");
    let overview = shell.expect_success("ptobc --help");
    let command_lines = overview.lines().skip_while(|&line| line != "Commands:").skip(1);
    let names = command_lines.map_while(|line| line.split_whitespace().next()).filter(|&name| name != "help");
    let commands: Vec<_> = names.map(|name| format!("ptobc {name}")).chain(PROGRAMS.map(String::from)).collect();
    assert!(commands.contains(&"ptobc unpack".into()));
    for command in commands {
        let help = shell.expect_success(&format!("{command} --help"));
        let (_, examples) = help.split_once("\nExample").and_then(|(_, rest)| rest.split_once('\n')).expect(&command);
        assert!(examples.contains(&command), "{help}");
        shell.run_example(examples);
    }
}

#[test]
fn the_version_names_the_schema_and_upstream() {
    let shell = Shell::new();
    let release = env!("CARGO_PKG_VERSION");
    let revision = ptobc::schema::HISTORY.latest;
    for program in PROGRAMS {
        let expected = format!("{program} {release} (schema revision {revision}, matches PTOAS 0.80)\n");
        assert_eq!(shell.expect_success(&format!("{program} --version")), expected);
    }
}

#[test]
fn bash_completes_commands_options_and_values() {
    let shell = Shell::new();
    let get_completions = |line: &str| {
        let program = line.split(' ').next().unwrap();
        shell.expect_success(&format!(
            r#"eval "$({program} --completions bash)"; COMP_WORDS=({line}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
            completer=$(complete -p {program} | sed 's/.*-F \([^ ]*\).*/\1/')
            $completer {program} "${{COMP_WORDS[COMP_CWORD]}}" "${{COMP_WORDS[COMP_CWORD - 1]}}"; echo -n "${{COMPREPLY[@]}}""#
        ))
    };
    assert_eq!(get_completions("ptobc enc"), "encode");
    assert_eq!(get_completions("ptobc encode --deb"), "--debug-info --debug-prefix-map");
    assert_eq!(get_completions("ptobc encode --format v"), "v1 v0");
    assert_eq!(get_completions("ptoas-lite --emit-p"), "--emit-pto-ir");
    assert_eq!(get_completions("ptoas-lite --pto-arch a"), "a2 a3 a5");
    assert_eq!(get_completions("ptoas-lite --pto-level l"), "level2 level3");
    for (program, shell_name) in PROGRAMS.into_iter().zip(["zsh", "fish"]) {
        assert!(shell.expect_success(&format!("{program} --completions {shell_name}")).contains("pto-arch"));
    }
}

#[test]
fn piped_output_has_no_colour_unless_forced() {
    let shell = Shell::new();
    let commands = ["ptobc print missing", "ptoas-lite missing", "ptobc --help", "ptobc diff kernel.pto kernels/q*"];
    for command in commands {
        let get_output = |variables| shell.run_script(&format!("{variables} {command} 2>&1")).stdout;
        assert!(get_output("CLICOLOR_FORCE=1").contains('\x1b'), "{command}");
        assert!(!get_output("").contains('\x1b'), "{command}");
        assert_eq!(get_output("CLICOLOR_FORCE=1 NO_COLOR=1"), get_output(""));
    }
}

#[test]
fn json_errors_are_one_object_per_line() {
    let shell = Shell::new();
    shell.write_file("odd \"name\"", "module {\n  pto.tad\n}");
    shell.expect_success("ptobc encode kernel.pto -o complete; head -c 100 complete > truncated");
    for reader in READERS {
        let get_diagnostics = |arguments, status| -> Vec<Value> {
            let stderr =
                shell.expect_failure(&format!("CLICOLOR_FORCE=1 {reader} {arguments} --error-format json"), status);
            stderr.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
        };
        let [unknown] = &get_diagnostics("odd*", 1)[..] else { panic!() };
        let keys = ["kind", "file", "line", "column", "offset"].map(|key| &unknown[key]);
        assert_eq!(json!(keys), json!(["invalid", "odd \"name\"", 2, 3, 11]));
        assert!(unknown["message"].as_str().unwrap().starts_with("unknown op `pto.tad`"));

        let diagnostics = get_diagnostics("testdata/invalid/several-errors.pto", 1);
        assert!(diagnostics.len() > 1);
        assert_eq!(diagnostics[0]["notes"], json!(["the op comes from kernels/softmax.py:12:5"]));

        let truncated = &get_diagnostics("truncated", 1)[0];
        assert!(
            truncated["kind"] == "damaged" && truncated["line"].is_null() && truncated["offset"].is_u64(),
            "{truncated}"
        );
        assert_eq!(get_diagnostics("missing", 1)[0]["kind"], "io");
        assert_eq!(get_diagnostics("--nonsense", 2)[0]["message"], "unexpected argument '--nonsense' found");
    }
}

#[test]
fn control_characters_in_a_file_name_are_escaped() {
    let shell = Shell::new();
    let name = "a\x1B[2J\x7F\u{9B}\u{202E}";
    shell.write_file(name, "");
    for reader in READERS {
        let [text, json] =
            ["text", "json"].map(|format| shell.expect_failure(&format!("{reader} a* --error-format={format}"), 1));
        assert!([&text, &json].iter().all(|stderr| stderr.trim_end().bytes().all(|byte| matches!(byte, b' '..=b'~'))));
        assert_eq!(serde_json::from_str::<Value>(&json).unwrap()["file"], name);
    }
}

#[test]
fn a_closed_pipe_is_not_an_error() {
    let shell = Shell::new();
    let readers = READERS
        .iter()
        .flat_map(|reader| ["", "-o /dev/stdout"].map(|output_option| format!("{reader} kernel.pto {output_option}")));
    let others =
        PROGRAMS.iter().flat_map(|program| ["--help", "--completions zsh"].map(|option| format!("{program} {option}")));
    for command in readers.chain(others).chain(["ptobc encode kernel.pto".into(), "ptobc ops".into()]) {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let output = shell.build_command(&command).stdout(writer).output().unwrap();
        assert!(output.status.success() && output.stderr.is_empty(), "{command}: {output:?}");
    }
}

#[test]
fn the_file_type_of_a_non_kernel_input_is_reported() {
    let shell = Shell::new();
    shell.expect_success("ptoas-lite kernel.pto -o kernel.ll; touch empty; mkdir directory");
    shell.write_file("kernel.py", "from ptodsl import pto\n");
    shell.write_file("kernel.mlirbc", b"ML\xEFR\x0DMLIR19");
    shell.write_file("kernel.gz", b"\x1F\x8B\x08\x00");
    shell.write_file("kernel.o", b"\x7FELF\x02\x01");
    shell.write_file("weights", [1.0f32, 2.0, 3.0].map(f32::to_le_bytes).concat());
    shell.write_file("coloured", "\x1B[32mmodule {}\x1B[0m");
    shell.write_file("prefix", "PTOB");
    for reader in READERS {
        let get_error = |file| shell.expect_failure(&format!("{reader} {file}"), 1);
        assert_eq!(get_error("missing"), "missing: error: cannot read: no such file or directory\n");
        assert_eq!(get_error("empty"), "empty:1:1: error: the input is empty\n");
        assert!(get_error("directory").contains("is a directory"));
        for (file, description) in [
            ("kernel.ll", "LLVM IR"),
            ("kernel.py", "Python"),
            ("kernel.mlirbc", "MLIR's own bytecode"),
            ("kernel.gz", "a gzip file"),
            ("kernel.o", "a program or object file"),
            ("weights", "binary data"),
            ("coloured", "a terminal's colour codes"),
            ("prefix", "only the first bytes of bytecode"),
        ] {
            let error = get_error(file);
            let expected = format!("{file}:1:1: error: expected PTO text or bytecode, found {description}");
            assert!(error.starts_with(&expected) && error.lines().count() == 1, "{error}");
        }
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_write_error_is_reported_and_preserves_the_existing_file() {
    let shell = Shell::new();
    shell.expect_success("mkdir out; echo old > out/file");
    for reader in READERS {
        let get_error = |rest| shell.expect_failure(&format!("{reader} kernel.pto {rest}"), 1);
        assert_eq!(get_error("> /dev/full"), "<stdout>: error: cannot write: the disk is full\n");
        assert_eq!(get_error("--help > /dev/full"), "<stdout>: error: cannot write: the disk is full\n");
        assert_eq!(get_error("-o out"), "out: error: cannot write: this is a directory, not a file\n");
        assert_eq!(get_error("-o no/file"), "no/file: error: cannot write: no such file or directory\n");
        // The file size limit simulates a disk that becomes full during the write.
        let error = shell.expect_failure(&format!("trap '' XFSZ; ulimit -f 1; {reader} kernel.pto -o out/file"), 1);
        assert!(error.starts_with("out/file: error: cannot write: "), "{error}");
        assert_eq!(shell.expect_success("ls -A out; cat out/file"), "file\nold\n");
    }
}
