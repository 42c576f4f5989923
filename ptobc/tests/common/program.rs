//! Runs the `ptobc` program in a temporary directory.

use std::fs;
use std::io::Write;
use std::process::{Command, Output, Stdio};

pub const ADD: &str = r#"func.func @f(%x: i32, %y: i32) -> i32 {
  %sum = arith.addi %x, %y : i32 loc("model.py":3:4)
  %double = arith.addi %sum, %sum : i32
  %1 = arith.muli %double, %x : i32
  %2 = arith.subi %1, %y : i32
  %3 = arith.andi %2, %1 : i32
  %4 = arith.ori %3, %2 : i32
  %5 = arith.xori %4, %3 : i32
  return %5 : i32
}"#;

pub const NESTED: &str = "module { module { func.func private @g() } }";

/// A temporary working directory. Its subdirectory `model` has three kernels, of which two are equal.
pub struct TestDirectory(pub tempfile::TempDir);

impl TestDirectory {
    pub fn new() -> Self {
        let directory = Self(tempfile::tempdir().unwrap());
        directory.write_file("model/add.pto", ADD);
        directory.write_file("model/layer.1/add.pto", ADD.replace("%sum", "%total"));
        directory.write_file("model/nested.pto", NESTED);
        directory
    }

    pub fn with_bundle() -> Self {
        let directory = Self::new();
        directory.expect_success("pack model -o model.ptobundle");
        directory
    }

    pub fn write_file(&self, name: &str, content: impl AsRef<[u8]>) {
        let path = self.0.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(path, content)).unwrap();
    }

    pub fn read_file(&self, name: &str) -> Vec<u8> {
        fs::read(self.0.path().join(name)).unwrap()
    }

    pub fn has_file(&self, name: &str) -> bool {
        self.0.path().join(name).exists()
    }

    pub fn run_ptobc(&self, arguments: &str, input: &[u8]) -> Output {
        let mut command = Command::new(env!("CARGO_BIN_EXE_ptobc"));
        command.args(arguments.split(' ')).current_dir(self.0.path());
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        child.stdin.take().unwrap().write_all(input).unwrap();
        child.wait_with_output().unwrap()
    }

    /// Asserts that the command succeeds without diagnostics, and returns its standard output.
    #[track_caller]
    pub fn expect_success(&self, arguments: &str) -> String {
        let Output { status, stdout, stderr } = self.run_ptobc(arguments, b"");
        assert!(status.success() && stderr.is_empty(), "{arguments}: {}", String::from_utf8_lossy(&stderr));
        String::from_utf8(stdout).unwrap()
    }

    /// Asserts that the command fails with `expected_error`, and returns standard output followed by standard error.
    #[track_caller]
    pub fn expect_failure(&self, arguments: &str, expected_error: &str) -> String {
        self.expect_exit_code(arguments, 1, expected_error)
    }

    /// Like [`Self::expect_failure`], for any `exit_code`.
    #[track_caller]
    pub fn expect_exit_code(&self, arguments: &str, exit_code: i32, expected_error: &str) -> String {
        let Output { status, stdout, stderr } = self.run_ptobc(arguments, b"");
        let [stdout, stderr] = [stdout, stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert!(status.code() == Some(exit_code) && stderr.contains(expected_error), "{arguments}: {status}: {stderr}");
        stdout + &stderr
    }
}
