//! Compiling a directory or a bundle.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::process::Command;

use ptobc::bundle::{self, KernelName};
use ptobc::bytecode::{self, Format};

use crate::{make_kernel, parse_module};

/// Whether `ptoas-lite` succeeded, and its stderr followed by its stdout.
fn run_compiler(directory: &Path, arguments: &str) -> (bool, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_ptoas-lite"));
    let output = command.current_dir(directory).args(arguments.split(' ')).output().unwrap();
    (output.status.success(), String::from_utf8([output.stderr, output.stdout].concat()).unwrap())
}

#[test]
fn directory_compilation_continues_after_a_failed_kernel() {
    let directory = tempfile::tempdir().unwrap();
    let get_path = |file| directory.path().join(file);
    fs::create_dir_all(get_path("in/deep")).unwrap();
    fs::write(get_path("in/bad.pto"), "nonsense").unwrap();
    fs::write(get_path("in/deep/good.pto"), make_kernel("a5", "")).unwrap();
    let (succeeded, output) = run_compiler(directory.path(), "in -o out");
    assert!(
        !succeeded && output.contains("bad.pto:1:1") && output.ends_with("2 kernels: 1 compiled, 1 failed\n"),
        "{output}"
    );
    assert!(fs::read_to_string(get_path("out/deep/good.ll")).unwrap().contains("define void @k"));
    assert!(!get_path("out/bad.ll").exists());

    assert!(run_compiler(directory.path(), "in").1.contains("name an output directory with `-o DIR`"));
    assert!(run_compiler(directory.path(), "in -o in --emit-pto-ir").1.contains("would be overwritten"));
    fs::copy(get_path("in/deep/good.pto"), get_path("in/deep/good.ptobc")).unwrap();
    assert!(run_compiler(directory.path(), "in -o out").1.contains("would both be deep/good.ll"));
}

#[test]
fn every_kernel_of_a_bundle_is_compiled() {
    let directory = tempfile::tempdir().unwrap();
    let bytes = bytecode::encode(&parse_module(&make_kernel("a3", "new a; load a")), Format::V1, false).unwrap();
    let kernels = BTreeMap::from(["one", "layer.0/two.1"].map(|name| (KernelName::new(name).unwrap(), bytes.clone())));
    fs::write(directory.path().join("all"), bundle::pack(&kernels).unwrap()).unwrap();
    assert_eq!(
        run_compiler(directory.path(), "all -o out --emit-pto-ir"),
        (true, "2 kernels: 2 compiled, 0 failed\n".into())
    );
    assert!(fs::read_to_string(directory.path().join("out/layer.0/two.1.pto")).unwrap().contains("pto.barrier"));
}
