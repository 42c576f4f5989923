//! Writing many kernels as files, and the paths in debug info.

use crate::program::TestDirectory;

#[test]
fn encode_and_unpack_write_each_kernel_as_encode_writes_one() {
    for format in ["v0", "v1"] {
        let directory = TestDirectory::new();
        std::fs::remove_file(directory.0.path().join("model/nested.pto")).unwrap();
        for flags in ["", " --debug-info"] {
            directory.expect_success(&format!("pack model -o all{flags}"));
            directory.expect_success(&format!("unpack all --format {format} -o unpacked"));
            for (input, output) in [("model", "from_directory"), ("all", "from_bundle")] {
                let summary = directory.expect_success(&format!("encode {input} --format {format} -o {output}{flags}"));
                assert_eq!(summary, "2 kernels: 2 encoded, 0 failed\n");
            }
            for name in ["add", "layer.1/add"] {
                directory.expect_success(&format!("encode model/{name}.pto --format {format} -o expected{flags}"));
                for output in ["unpacked", "from_directory", "from_bundle"] {
                    directory.assert_same_content(&format!("{output}/{name}.ptobc"), "expected");
                }
            }
        }
    }
}

#[test]
fn a_kernel_that_v0_cannot_represent_is_reported() {
    let directory = TestDirectory::with_bundle();
    directory.expect_failure("unpack model.ptobundle --format v0 -o out", "model.ptobundle(nested)");
    assert!(!directory.has_file("out"));
    directory.expect_success("encode model -o out");
    let output = directory.expect_failure("encode model --format v0 -o out", "nested.pto:1:10");
    assert!(output.starts_with("3 kernels: 2 encoded, 1 failed\n"), "{output}");
    assert!(directory.has_file("out/add.ptobc") && !directory.has_file("out/nested.ptobc"));
    directory.expect_failure("encode model", "name an output directory with `-o DIR`");
    directory.expect_failure("encode out -o out", "would be overwritten");
}

#[test]
fn the_prefix_map_makes_output_independent_of_the_build_directory() {
    let directory = TestDirectory::new();
    for root in ["alpha", "beta"] {
        let kernel = format!(
            r#"func.func @f(%x: i32 loc("/{root}/a.py":1:2)) {{
              %y = arith.addi %x, %x : i32 loc(callsite("n"("/{root}/b.py":3:4) at "/{root}/c.py":5:6))
              %z = arith.addi %x, %y : i32 loc(fused<{{k = [loc("/{root}/d.py":1:1)]}}>["/{root}/e.py":7:8, "/src/e.py":7:8])
              return
            }}"#
        );
        directory.write_file(&format!("{root}/k.pto"), kernel);
    }
    for command in ["encode --debug-info", "encode --debug-info --format v0", "pack --debug-info", "print --locations"]
    {
        for root in ["alpha", "beta"] {
            let mappings = format!("--debug-prefix-map /{root}=/src --debug-prefix-map {root}=");
            directory.expect_success(&format!("{command} {root}/k.pto {mappings} -o {root}.out"));
        }
        directory.assert_same_content("alpha.out", "beta.out");
    }
    let text = String::from_utf8(directory.read_file("alpha.out")).unwrap();
    for path in ["/src/a.py", "/src/b.py", "/src/c.py", "/src/d.py", "/src/e.py", "k.pto"] {
        assert!(text.contains(&format!("\"{path}\":")), "{path}: {text}");
    }
}

#[test]
fn the_last_mapping_that_matches_whole_components_applies() {
    let directory = TestDirectory::new();
    for (path, mappings, expected) in [
        ("/a/b/c.py", "/a=x", "x/b/c.py"),
        ("/a/b/c.py", "/a/=x/", "x/b/c.py"),
        ("/a/b/c.py", "/a=", "b/c.py"),
        ("/a/b/c.py", "/=.", "./a/b/c.py"),
        ("/a/b/c.py", "/a/b/c.py=d.py", "d.py"),
        ("/ab/c.py", "/a=x", "/ab/c.py"),
        ("/a=b/c.py", "/a=b=x", "x/c.py"),
        ("/a/b/c.py", "/a/b=x --debug-prefix-map /a=y", "y/b/c.py"),
        ("/a/b/c.py", "/x=y --debug-prefix-map /a=/x", "/x/b/c.py"),
        (r"C:\\a\\c.py", r"C:\a=", "c.py"),
    ] {
        directory.write_file("k.pto", format!("module {{}} loc(\"{path}\":1:2)"));
        let text = directory.expect_success(&format!("print k.pto --locations --debug-prefix-map {mappings}"));
        assert!(text.contains(&format!("loc(\"{expected}\":1:2)")), "{mappings}: {text}");
    }
    for mapping in ["a", "=a"] {
        directory.expect_exit_code(&format!("print k.pto --debug-prefix-map {mapping}"), 2, "expected OLD=NEW");
    }
}
