//! `roundtrip`, `diff`, `strip` and the bundle commands, through the program.
#![cfg(feature = "cli")]

#[path = "common/program.rs"]
mod program;

use program::{ADD, NESTED, TestDirectory};

#[test]
fn roundtrip_summarizes_files_directories_and_bundles() {
    let directory = TestDirectory::with_bundle();
    let summary = "3 kernels: 3 exact in text and v1, 2 of them in v0 too; 0 failed\n";
    assert_eq!(directory.expect_success("roundtrip model"), summary);
    assert_eq!(directory.expect_success("roundtrip model.ptobundle"), summary);
    let verbose = directory.expect_success("roundtrip -v model.ptobundle --kernel nested");
    assert!(verbose.starts_with("model.ptobundle(nested): `builtin.module`: format v0 cannot represent"), "{verbose}");
    directory.write_file("model/broken.pto", "func.func");
    let output = directory.expect_failure("roundtrip model missing.pto", "broken.pto:1:10");
    assert!(output.starts_with("5 kernels: 3 exact in text and v1, 2 of them in v0 too; 2 failed\n"), "{output}");
}

#[test]
fn diff_ignores_format_and_names() {
    let directory = TestDirectory::with_bundle();
    directory.expect_success("encode model/add.pto --format v0 -o v0.ptobc");
    for pair in
        ["model/add.pto model/layer.1/add.pto", "v0.ptobc model/add.pto", "v0.ptobc model.ptobundle --kernel add"]
    {
        assert_eq!(directory.expect_success(&format!("diff {pair}")), "");
    }
    directory.expect_exit_code("diff v0.ptobc v0.ptobc --kernel add", 2, "is not a bundle");
}

#[test]
fn diff_shows_an_added_op_without_renumbering_the_rest() {
    let directory = TestDirectory::new();
    directory.write_file(
        "new.pto",
        ADD.replace("%1 = arith.muli %double", "%t = arith.shli %double, %x : i32 %1 = arith.muli %t"),
    );
    directory.expect_success("encode new.pto -o new.ptobc");
    insta::assert_snapshot!(directory.expect_failure("diff model/add.pto new.ptobc", "differ"));
}

#[test]
fn strip_keeps_the_format() {
    let directory = TestDirectory::new();
    for format in ["v0", "v1"] {
        directory.expect_success(&format!("encode model/add.pto --format {format} -o stripped"));
        directory.expect_success(&format!("encode model/add.pto --format {format} --debug-info -o file"));
        assert!(
            directory
                .expect_success("decode file --locations")
                .contains(r#"%sum = arith.addi %x, %y : i32 loc("model.py":3:4)"#)
        );
        directory.expect_success("strip file -o file");
        assert_eq!(directory.read_file("file"), directory.read_file("stripped"));
    }
    assert_eq!(directory.expect_success("strip model/add.pto"), directory.expect_success("decode stripped"));
}

#[test]
fn a_failed_v0_encode_preserves_the_existing_file() {
    let directory = TestDirectory::new();
    directory.write_file("out", "old");
    directory.expect_failure(
        "encode model/nested.pto --format v0 -o out",
        "nested.pto:1:10: error: `builtin.module`: format v0",
    );
    assert_eq!(directory.read_file("out"), b"old");
}

#[test]
fn unpack_writes_the_same_bytes_as_encode() {
    let directory = TestDirectory::with_bundle();
    assert_eq!(directory.expect_success("list model.ptobundle"), "add\nlayer.1/add\nnested\n");
    assert!(directory.expect_success("list -l model.ptobundle").contains(" 0  layer.1/add = add\n"));
    directory.expect_success("unpack model.ptobundle -o out/deep");
    for name in ["add", "layer.1/add", "nested"] {
        directory.expect_success(&format!("encode model/{name}.pto -o one"));
        assert_eq!(directory.read_file(&format!("out/deep/{name}.ptobc")), directory.read_file("one"));
    }
    directory.expect_success("unpack model.ptobundle --kernel nested");
    assert!(directory.has_file("nested.ptobc") && !directory.has_file("add.ptobc"));
}

#[test]
fn packing_depends_on_names_and_modules_alone() {
    let directory = TestDirectory::with_bundle();
    directory.expect_success("unpack model.ptobundle -o out");
    for inputs in ["out", "model.ptobundle", "model/nested.pto out model/add.pto"] {
        directory.expect_success(&format!("pack {inputs} -o again"));
        assert_eq!(directory.read_file("again"), directory.read_file("model.ptobundle"), "{inputs}");
    }
    directory.expect_success("pack model --debug-info -o again");
    assert!(directory.expect_success("decode again --kernel layer.1/add").contains("%total"));
}

#[test]
fn pack_rejects_duplicate_names_and_invalid_kernels() {
    let directory = TestDirectory::new();
    directory.write_file("other/add.pto", NESTED);
    directory.expect_failure("pack model other -o out", "two different kernels would be named `add`");
    directory.write_file("model/broken.pto", "func.func");
    directory.expect_failure("pack model -o out", "broken.pto:1:10");
    let from_pipe = directory.run_ptobc("pack - -o out", ADD.as_bytes());
    assert!(String::from_utf8_lossy(&from_pipe.stderr).contains("has no name") && !directory.has_file("out"));
}

#[test]
fn every_command_takes_a_kernel_of_a_bundle() {
    let directory = TestDirectory::with_bundle();
    directory.expect_success("encode model/add.pto -o add.ptobc");
    for command in ["print", "decode", "encode", "verify", "inspect", "dump", "strip", "roundtrip"] {
        let expected = directory.run_ptobc(&format!("{command} add.ptobc"), b"");
        assert!(expected.status.success());
        assert_eq!(directory.run_ptobc(&format!("{command} model.ptobundle --kernel layer.1/add"), b""), expected);
        assert_eq!(
            directory.run_ptobc(&format!("{command} - --kernel add"), &directory.read_file("model.ptobundle")),
            expected
        );
        directory.expect_failure(&format!("{command} model.ptobundle --kernel nestd"), "no kernel named `nestd`");
        directory.expect_failure(&format!("{command} add.ptobc --kernel add"), "add.ptobc is not a bundle");
    }
    directory.expect_failure("print model.ptobundle", "choose a kernel with `--kernel NAME`");
}

#[test]
fn a_corrupt_kernel_fails_unpack_and_leaves_the_others_readable() {
    let directory = TestDirectory::with_bundle();
    let mut bundle = directory.read_file("model.ptobundle");
    *bundle.last_mut().unwrap() ^= 1;
    directory.write_file("model.ptobundle", bundle);
    directory.expect_success("verify model.ptobundle --kernel add");
    directory.expect_failure("verify model.ptobundle", "kernel `nested` is damaged");
    directory.expect_failure("unpack model.ptobundle -o out", "model.ptobundle: byte ");
    assert!(!directory.has_file("out"));
}

#[cfg(unix)]
#[test]
fn unpack_follows_no_link_out_of_its_output_directory() {
    for (link, target) in [("out/layer.1", "../outside"), ("out/nested.ptobc", "../outside/add.ptobc")] {
        let directory = TestDirectory::with_bundle();
        for name in ["outside/add.ptobc", "out/other"] {
            directory.write_file(name, "old");
        }
        std::os::unix::fs::symlink(target, directory.0.path().join(link)).unwrap();
        directory.expect_failure("unpack model.ptobundle -o out", "it is a symbolic link");
        assert!(directory.read_file("outside/add.ptobc") == b"old" && !directory.has_file("out/add.ptobc"));
    }
}
