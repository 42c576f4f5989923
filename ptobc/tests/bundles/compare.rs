//! The manifest, and `diff` of bundles and directories.

use serde_json::json;

use crate::program::{ADD, NESTED, TestDirectory};
use crate::read_testdata;

#[test]
fn the_manifest_agrees_with_the_summary_of_each_kernel() {
    let directory = TestDirectory::new();
    directory.write_file("model/route.pto", read_testdata("frozen/revision-1/kernels-route_tokens.generic"));
    for flags in ["", " --debug-info"] {
        directory.expect_success(&format!("pack model -o all --metadata version=1.2{flags}"));
        let manifest = directory.expect_json("list all --json");
        assert_eq!(manifest, directory.expect_json("inspect all --json"));
        let totals = ["bytes", "targets", "revision", "metadata"].map(|key| &manifest[key]);
        assert_eq!(json!(totals), json!([directory.read_file("all").len(), ["a5"], 1, {"version": "1.2"}]));
        assert_eq!(manifest["ops"]["arith.xori"], 2);
        let kernels = manifest["kernels"].as_array().unwrap();
        assert_eq!(kernels.len(), 4);
        for (kernel, name) in kernels.iter().zip(["add", "layer.1/add", "nested", "route"]) {
            let summary = directory.expect_json(&format!("inspect model/{name}.pto --json"));
            for key in ["content_id", "target", "revision", "features"] {
                assert_eq!(kernel[key], summary[key], "{key} of {name}");
            }
            assert!(kernel["name"] == name && kernel["supported"] == true && kernel["debug_info"] == !flags.is_empty());
        }
        assert_eq!(manifest["features"], kernels[3]["features"]);
        assert_eq!(kernels[0]["functions"], json!(["f"]));
    }
    let text = directory.expect_success("inspect all");
    assert!(text.starts_with("format      bundle\ntarget      a5\n") && text.contains("metadata    version=1.2\n"));
    directory.expect_failure("inspect all --pto-arch a3", "applies to one kernel");
}

#[test]
fn diff_lists_added_removed_and_changed_kernels() {
    let directory = TestDirectory::with_bundle();
    directory.expect_success("pack model --debug-info -o debug");
    directory.expect_success("unpack debug -o unpacked");
    for pair in ["model model.ptobundle", "model.ptobundle debug", "unpacked model"] {
        assert_eq!(directory.expect_success(&format!("diff {pair}")), "");
    }
    directory.write_file("new/add.pto", ADD.replace("arith.ori", "arith.shli"));
    directory.write_file("new/layer.1/add.pto", ADD);
    directory.write_file("new/other.pto", NESTED);
    directory.expect_success("pack new -o new.ptobundle");
    let listing = "changed  add\nremoved  nested\nadded    other\n";
    let summary = "error: the inputs differ: of the kernels, 1 added, 1 removed, 1 changed\n";
    for pair in ["model new", "model.ptobundle new", "model new.ptobundle", "model.ptobundle new.ptobundle"] {
        assert_eq!(directory.expect_failure(&format!("diff -q {pair}"), summary), format!("{listing}{summary}"));
    }
    let output = directory.expect_failure("diff model new.ptobundle", summary);
    assert!(output.starts_with(&format!("{listing}--- model/add.pto\n+++ new.ptobundle(add)\n")), "{output}");
    assert!(output.contains("\n-    %4 = arith.ori %3, %2 : i32\n+    %4 = arith.shli %3, %2 : i32\n"), "{output}");
}

#[test]
fn diff_compares_metadata_between_bundles_only() {
    let directory = TestDirectory::new();
    directory.expect_success("pack model -o old --metadata version=1 --metadata same=x");
    directory.expect_success("pack model -o new --metadata version=2 --metadata same=x --metadata chip=950");
    let output = directory.expect_failure("diff old new", "the metadata differs");
    assert!(output.starts_with("metadata chip: unset -> `950`\nmetadata version: `1` -> `2`\nerror"), "{output}");
    directory.expect_success("diff old model");
}

#[test]
fn diff_exits_with_2_if_it_cannot_compare() {
    let directory = TestDirectory::with_bundle();
    directory.write_file("broken/a.pto", "func.func");
    directory.write_file("ambiguous/a.pto", ADD);
    directory.write_file("ambiguous/a.ptobc", NESTED);
    directory.write_file("truncated", &directory.read_file("model.ptobundle")[..40]);
    for (pair, expected_error) in [
        ("missing model/add.pto", "no such file"),
        ("model/add.pto broken/a.pto", "a.pto:1:10"),
        ("model broken", "a.pto:1:10"),
        ("model truncated", "truncated"),
        ("model ambiguous", "different kernels with the name `a`"),
        ("model model/add.pto", "not with a kernel"),
        ("model.ptobundle model/add.pto", "choose a kernel"),
        ("model model.ptobundle --kernel add", "is a directory"),
    ] {
        directory.expect_exit_code(&format!("diff {pair}"), 2, expected_error);
    }
    let output = directory.expect_failure("diff -q model/add.pto model/nested.pto", "the modules differ");
    assert!(output.starts_with("error"), "{output}");
}
