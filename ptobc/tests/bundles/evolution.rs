//! Files of a later revision, and files that the current rules reject.

use ptobc::bundle::{self, KernelName};
use ptobc::bytecode::{self, Format};
use ptobc::schema::HISTORY;
use ptobc::text::{self, PrintOptions};
use ptobc::{ReadOptions, Source};
use serde_json::json;

use crate::common::{load_sources, read_source};
use crate::program::TestDirectory;

const NEXT_REVISION: u32 = HISTORY.latest + 1;

/// A file of the next revision, with target code 5, feature bits 6 and 7, and a module section that cannot be decoded.
fn build_future_kernel() -> Vec<u8> {
    let revision = NEXT_REVISION as u8;
    let mut file = [b"PTOBC\0\x01\0".as_slice(), &[revision, 2]].concat();
    for name in ["feature `sparse`", "target `a6`"] {
        file.extend([&[revision, name.len() as u8], name.as_bytes()].concat());
    }
    file.extend([0xc5, 0x01, 3, 0xff, 0xff, 0xff, 0, 0, 0, 0]);
    bytecode::update_checksum(&mut file);
    file
}

#[test]
fn a_later_revision_is_unsupported_and_inspect_shows_its_header() {
    let directory = TestDirectory::new();
    directory.write_file("future", build_future_kernel());
    for command in ["verify", "print", "print --no-verify", "dump", "inspect"] {
        let output =
            directory.expect_failure(&format!("{command} future --error-format json"), r#""kind":"unsupported""#);
        assert!(output.contains("lacks feature `sparse`, target `a6`"), "{output}");
    }
    let output = directory.expect_failure("inspect future", "lacks");
    let expected = format!(
        "format      v1\ntarget      code 5\nrevision    {NEXT_REVISION}\nfeatures    simt, bit 7\n\
         uses        feature `sparse`, of revision {NEXT_REVISION}\n"
    );
    assert!(output.starts_with(&expected) && output.contains("\n         3  module\n"), "{output}");
    let header: serde_json::Value =
        serde_json::from_slice(&directory.run_ptobc("inspect future --json", b"").stdout).unwrap();
    assert_eq!(header["additions"][1], json!({"revision": NEXT_REVISION, "name": "target `a6`"}));

    let mut damaged = build_future_kernel();
    damaged[12] ^= 1;
    directory.write_file("damaged", damaged);
    assert!(directory.expect_failure("inspect damaged", "checksum mismatch").starts_with("damaged"));
}

#[test]
fn a_bundle_with_a_later_kernel_is_listed_and_edited() {
    let directory = TestDirectory::new();
    let kernels = [(KernelName::new("future").unwrap(), build_future_kernel())];
    directory.write_file("all", bundle::pack(&kernels.into()).unwrap());
    let expected_error = format!("needs revision {NEXT_REVISION} of the schema, but the maximum is {}", HISTORY.latest);
    directory.expect_failure(&format!("add all model --max-revision {}", HISTORY.latest), &expected_error);
    directory.expect_success(&format!("add all model --max-revision {NEXT_REVISION}"));
    directory.expect_success("verify all --kernel add");
    let manifest = directory.expect_json("list all --json");
    let kernel = &manifest["kernels"][1];
    assert!(manifest["revision"] == NEXT_REVISION && kernel["name"] == "future" && kernel["supported"] == false);
    assert_eq!(kernel["content_id"], blake3::hash(&build_future_kernel()).to_string());
    assert!(
        directory.expect_success("inspect all").contains(&format!("future (unsupported: revision {NEXT_REVISION})"))
    );
}

#[test]
fn max_revision_accepts_kernels_of_that_revision() {
    let directory = TestDirectory::with_bundle();
    for command in
        ["encode model/add.pto --format v0 -o v0", "encode model -o out", "pack model -o all", "verify v0 all model"]
    {
        directory.expect_success(&format!("{command} --max-revision 1"));
        directory.expect_exit_code(&format!("{command} --max-revision 0"), 2, "--max-revision");
    }
    directory.assert_same_content("all", "model.ptobundle");
}

#[test]
fn print_without_verifying_opens_an_invalid_file_for_repair() {
    let directory = TestDirectory::new();
    let invalid = Source::new("k", "func.func @f(%x: f32) -> i32 { return %x : f32 }");
    let module = ptobc::read_without_verifying(&invalid, &ReadOptions::default()).unwrap();
    directory.write_file("stored", bytecode::encode(&module, Format::V1, false).unwrap());
    directory.expect_failure("print stored", "error: `func.return`");
    directory.expect_exit_code("print stored --no-verify -o text", 0, "warning: `func.return`");
    directory.write_file("text", String::from_utf8(directory.read_file("text")).unwrap().replace("i32", "f32"));
    directory.expect_success("verify text");
    directory.expect_failure("print stored --no-verify -o stored", "would be overwritten");

    assert_eq!(
        directory.expect_success("print model/add.pto --no-verify"),
        directory.expect_success("print model/add.pto")
    );
    directory.write_file("truncated", &directory.read_file("stored")[..20]);
    directory.expect_failure("print truncated --no-verify", "error");
}

#[test]
fn unverified_modules_print_in_generic_form() {
    let mut invalid_count = 0;
    let mut print_unverified = |source: &Source| {
        let Ok(module) = ptobc::read_without_verifying(source, &ReadOptions::default()) else { return };
        let options = PrintOptions { generic: true, locations: true };
        if text::check_limits(&module, options).is_ok() {
            assert!(text::print(&module, options).starts_with('"'), "{}", source.name());
        }
        invalid_count += usize::from(ptobc::verify(&module).is_err());
    };
    load_sources("invalid").iter().for_each(&mut print_unverified);
    let file = bytecode::encode(&read_source(&load_sources("kernels")[0]), Format::V1, false).unwrap();
    for offset in 8..file.len() - 4 {
        let mut mutated = file.clone();
        mutated[offset] ^= 1 << (offset % 3);
        bytecode::update_checksum(&mut mutated);
        print_unverified(&Source::new(format!("byte {offset}"), mutated));
    }
    assert!(invalid_count > 30, "only {invalid_count} invalid modules were printed");
}
