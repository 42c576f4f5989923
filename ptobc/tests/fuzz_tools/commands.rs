use std::fs;
use std::process::{Command, Output};
use std::time::Duration;

use ptobc::cli::Failure;
use ptobc::fuzzing::campaign::{
    CampaignObserver, CampaignOptions, CampaignReport, Finding, MutationLevel, Symptom, run_campaign,
};
use ptobc::fuzzing::{FileKind, count_ops};

use crate::KERNEL;
use crate::common::parse_text;

const PROGRAM: &str = env!("CARGO_BIN_EXE_ptobc");

/// A working directory with `kernel.pto`.
struct TestDirectory(tempfile::TempDir);

impl TestDirectory {
    fn new() -> Self {
        let directory = tempfile::tempdir().unwrap();
        fs::write(directory.path().join("kernel.pto"), KERNEL).unwrap();
        Self(directory)
    }

    /// A non-empty `script` is the command, and gets the file as `$0`. Returns standard output, then standard error.
    fn run_ptobc(&self, arguments: &str, script: &str, expected_code: i32) -> String {
        let mut command = Command::new(PROGRAM);
        command.args(arguments.split(' ')).current_dir(self.0.path()).env("PTOBC", PROGRAM);
        if !script.is_empty() {
            command.args(["--", "sh", "-c", script]);
        }
        let Output { status, stdout, stderr } = command.output().unwrap();
        let text = String::from_utf8([stdout, stderr].concat()).unwrap();
        assert_eq!(status.code(), Some(expected_code), "{arguments}: {text}");
        text
    }

    fn read_file(&self, name: &str) -> Vec<u8> {
        fs::read(self.0.path().join(name)).unwrap()
    }

    /// The content of the only file in `findings` with this prefix and extension.
    fn read_finding(&self, prefix: &str, extension: &str) -> Vec<u8> {
        let names = fs::read_dir(self.0.path().join("findings")).unwrap();
        let names = names.map(|entry| entry.unwrap().file_name().into_string().unwrap());
        let names: Vec<_> = names.filter(|name| name.starts_with(prefix) && name.ends_with(extension)).collect();
        assert_eq!(names.len(), 1, "{names:?}");
        self.read_file(&format!("findings/{}", names[0]))
    }
}

#[test]
fn shrink_and_mutate_keep_the_format() {
    let directory = TestDirectory::new();
    directory.run_ptobc("encode kernel.pto -o kernel.ptobc", "", 0);
    let log = directory.run_ptobc("shrink kernel.ptobc -o small", r#""$PTOBC" print "$0" | grep -q pto.tmul"#, 0);
    assert!(log.starts_with("shrunk from 23 ops to 3 in "), "{log}");
    directory.run_ptobc("mutate kernel.ptobc --seed 3 -o variant", "", 0);
    for name in ["small", "variant"] {
        assert_eq!(FileKind::detect(&directory.read_file(name)), FileKind::V1);
        directory.run_ptobc(&format!("verify {name}"), "", 0);
    }
    directory.run_ptobc("shrink kernel.pto --bytes -o bytes", r#"grep -q tmul "$0""#, 0);
    assert_eq!(directory.read_file("bytes"), b"tmul");
}

#[test]
fn bad_arguments_are_errors() {
    let directory = TestDirectory::new();
    let cases = [
        ("shrink kernel.pto", "echo reason >&2; exit 3", 1, "the command printed: reason"),
        ("shrink kernel.pto --timeout 0.05", "sleep 100", 1, "expected the command to exit with 0, found timeout"),
        ("shrink kernel.pto", r#"cmp -s "$0" kernel.pto"#, 1, "use `--bytes`"),
        ("shrink kernel.pto -o kernel.pto", "true", 1, "would be overwritten"),
        ("shrink kernel.pto -- ./missing", "", 1, "cannot run `./missing`"),
        ("shrink kernel.pto", "", 2, "COMMAND"),
        ("mutate kernel.pto -o kernel.pto", "", 1, "would be overwritten"),
        ("fuzz kernel.pto -- ./missing", "", 1, "cannot run `./missing`"),
        ("fuzz missing.pto", "", 1, "no such file"),
        ("fuzz -o kernel.pto", "", 1, "not a directory"),
        ("fuzz --seconds 1e300", "", 2, "expected a positive number of seconds"),
    ];
    for (arguments, script, code, expected) in cases {
        let text = directory.run_ptobc(arguments, script, code);
        assert!(text.contains(expected), "{arguments}: {text}");
    }
}

#[test]
fn an_interrupted_shrink_writes_its_best_file() {
    let directory = TestDirectory::new();
    let script = r#"grep -q pto.tmul "$0" || exit 1; grep -q @scale "$0" || { kill -TERM $PPID; sleep 100; }"#;
    assert!(directory.run_ptobc("shrink kernel.pto -o small", script, 1).contains("interrupted"));
    assert!(String::from_utf8(directory.read_file("small")).unwrap().contains("pto.tmul"));
}

#[test]
fn the_round_trips_have_no_finding() {
    let directory = TestDirectory::new();
    let text = directory.run_ptobc("fuzz kernel.pto --runs 60 --seconds 1000 --timeout 1000", "", 0);
    assert!(text.starts_with("60 inputs in ") && text.contains("; 0 distinct findings"), "{text}");
    assert!(!directory.0.path().join("findings").exists());
}

#[test]
fn each_distinct_finding_is_saved_once_and_shrunk() {
    let directory = TestDirectory::new();
    let script = r#"grep -q pto.tmul "$0" && { echo "error at $$ in '$0'" >&2; kill -KILL $$; }
        grep -q arith.muli "$0" && exit 2; exit 1"#;
    let arguments = "fuzz kernel.pto --runs 30 --format text --level ops --seconds 1000 --shrink-seconds 1000";
    let text = directory.run_ptobc(arguments, script, 1);
    assert!(text.contains("0 accepted; 2 distinct findings"), "{text}");
    for (prefix, op) in [("signal-9-", "pto.tmul"), ("exit-2-", "arith.muli")] {
        let file = String::from_utf8(directory.read_finding(prefix, ".pto")).unwrap();
        assert!(file.contains(op) && count_ops(&parse_text(&*file)) <= 4, "{file}");
    }
    assert!(String::from_utf8(directory.read_finding("signal-9-", ".txt")).unwrap().contains("in 'input.pto'"));
}

#[test]
fn an_invalid_finding_is_shrunk_by_bytes() {
    let directory = TestDirectory::new();
    fs::write(directory.0.path().join("invalid.pto"), "first line\nnot a kernel\n").unwrap();
    directory.run_ptobc("fuzz invalid.pto --runs 1 --shrink-seconds 1000", r#"grep -q kernel "$0" && exit 7"#, 1);
    assert_eq!(directory.read_finding("exit-7-", ".pto"), b"kernel");
}

/// The background process inherits a descriptor of the test's pipe, so `output` would block if it survived.
#[test]
fn a_timeout_kills_the_process_group() {
    let directory = TestDirectory::new();
    let script = r#"exec "$0" fuzz kernel.pto --runs 1 --timeout 0.2 --shrink-seconds 0.001 -- sh -c 'sleep 100000 & wait' 3>&1"#;
    let output = Command::new("sh").args(["-c", script, PROGRAM]).current_dir(directory.0.path()).output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert_eq!(directory.read_finding("timeout-", ".pto"), KERNEL.as_bytes());
}

struct SilentObserver;

impl CampaignObserver for SilentObserver {
    fn report_progress(&mut self, _: &CampaignReport) {}

    fn save_finding(&mut self, _: &Finding) -> Result<(), Failure> {
        Ok(())
    }
}

#[test]
fn a_worker_that_aborts_is_a_finding() {
    let script = r#"ulimit -c 0; echo "thread 'main' ($$) panicked at src/read.rs:1:2:" >&2; kill -ABRT $$"#;
    let options = CampaignOptions {
        corpus: vec![b"module {}".to_vec()],
        kinds: vec![FileKind::Text],
        levels: vec![MutationLevel::Ops],
        seed: 0,
        duration: Duration::MAX,
        max_input_count: 5,
        timeout: Duration::MAX,
        shrink_timeout: Duration::MAX,
        command: Vec::new(),
        worker_command: ["sh", "-c", script].map(Into::into).into(),
    };
    let report = run_campaign(&options, &mut SilentObserver).unwrap();
    let [finding] = &report.findings[..] else { panic!("expected 1 finding, found {}", report.findings.len()) };
    assert_eq!(finding.symptom.compute_key(), "signal-6:  src/read.rs:1:2:");
    assert_eq!((finding.input_count, finding.file.len()), (5, 0));
}

#[test]
fn keys_ignore_values_but_not_formats() {
    let compute_key = |message: &str| Symptom::from_mismatch(message.to_owned()).compute_key();
    assert_eq!(compute_key("index 7 of `a` at 0x1f"), compute_key("index 12 of `b` at 0x20"));
    assert_ne!(compute_key("the format v0 changes the module"), compute_key("the format v1 changes the module"));
}
