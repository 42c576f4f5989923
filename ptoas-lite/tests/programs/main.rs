//! The programs together, as a shell runs them.
#![cfg(all(unix, feature = "cli"))]

mod behaviour;
mod directories;
mod lints;
mod manual;
mod options;
mod outputs;
mod passes;
mod simulator;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::{env, fs};

fn get_project_root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// The directory that contains the programs.
static PROGRAM_DIRECTORY: LazyLock<PathBuf> = LazyLock::new(|| {
    let directory = Path::new(env!("CARGO_BIN_EXE_ptoas-lite")).parent().unwrap();
    let profile = directory.file_name().unwrap().to_str().unwrap().replace("debug", "test");
    // Cargo builds only this package's program for this test. After `cargo test` at the workspace root, this is a no-op.
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["test", "--quiet", "--no-run", "--profile", &profile, "--target-dir"]);
    assert!(cargo.arg(directory.parent().unwrap()).current_dir(get_project_root()).status().unwrap().success());
    directory.into()
});

#[derive(Debug)]
struct ScriptOutput {
    status: Option<i32>,
    stdout: String,
    stderr: String,
}

/// A temporary working directory with the inputs of the manual's examples: `testdata/`, `kernels/` and `kernel.pto`.
struct Shell(tempfile::TempDir);

impl Shell {
    fn new() -> Self {
        let shell = Self(tempfile::tempdir().unwrap());
        std::os::unix::fs::symlink(get_project_root().join("testdata"), shell.0.path().join("testdata")).unwrap();
        shell.expect_success("mkdir kernels; cp testdata/kernels/*.pto kernels; cp kernels/softmax.pto kernel.pto");
        shell
    }

    fn write_file(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::write(self.0.path().join(name), content).unwrap();
    }

    fn build_command(&self, script: &str) -> Command {
        let path = format!("{}:{}", PROGRAM_DIRECTORY.display(), env::var("PATH").unwrap());
        let mut bash = Command::new("bash");
        bash.args(["-e", "-o", "pipefail", "-c", script]).current_dir(&self.0);
        bash.env_clear().env("PATH", path).env("HOME", self.0.path());
        bash
    }

    fn run_script(&self, script: &str) -> ScriptOutput {
        let output = self.build_command(script).output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into());
        ScriptOutput { status: output.status.code(), stdout, stderr }
    }

    /// Asserts that `script` succeeds without diagnostics, and returns its standard output.
    #[track_caller]
    fn expect_success(&self, script: &str) -> String {
        let ScriptOutput { status, stdout, stderr } = self.run_script(script);
        assert!(status == Some(0) && stderr.is_empty(), "{script}\n{status:?}: {stderr}");
        stdout
    }

    /// Asserts that `script` succeeds without an error or a warning. It may report its status on standard error.
    #[track_caller]
    fn run_example(&self, script: &str) {
        let ScriptOutput { status, stderr, .. } = self.run_script(script);
        let has_diagnostic = stderr.contains("error:") || stderr.contains("warning:");
        assert!(status == Some(0) && !has_diagnostic, "{script}\n{status:?}: {stderr}");
    }

    /// Asserts that `script` exits with `expected_status` and no output, and returns its standard error.
    #[track_caller]
    fn expect_failure(&self, script: &str, expected_status: i32) -> String {
        let ScriptOutput { status, stdout, stderr } = self.run_script(script);
        assert!(status == Some(expected_status) && stdout.is_empty(), "{script}\n{status:?}: {stdout}{stderr}");
        stderr
    }
}
