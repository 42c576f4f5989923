//! Changing a bundle's kernels and metadata.

use std::collections::BTreeMap;
use std::io::Cursor;

use ptobc::bundle::{self, Bundle, Metadata};
use ptobc::{ErrorKind, limits};

use crate::program::{NESTED, TestDirectory};
use crate::read_testdata;

#[test]
fn an_edited_bundle_equals_one_packed_from_the_same_kernels() {
    let directory = TestDirectory::new();
    directory.expect_success("pack model -o all --metadata a=b");
    let compare_with_model = || {
        directory.expect_success("pack model -o expected --metadata a=b");
        directory.assert_same_content("all", "expected");
    };
    directory.write_file("model/new/k.pto", NESTED);
    directory.expect_success("add all model/new/k.pto --name new/k");
    compare_with_model();
    directory.write_file("model/add.pto", NESTED);
    directory.expect_success("replace all model/add.pto");
    compare_with_model();
    directory.expect_success("remove all add layer.1/add -o smaller");
    compare_with_model();
    assert_eq!(directory.expect_success("list smaller"), "nested\nnew/k\n");
    directory.expect_success("add smaller model");
    directory.assert_same_content("smaller", "all");
    assert!(directory.run_ptobc("add all - --name piped", NESTED.as_bytes()).status.success());
    directory.expect_success("diff all model/nested.pto --kernel piped");
}

#[test]
fn a_rejected_edit_changes_nothing() {
    let directory = TestDirectory::new();
    directory.expect_success("pack model -o all");
    directory.write_file("original", directory.read_file("all"));
    directory.write_file("broken.pto", "func.func");
    for (arguments, expected_error) in [
        ("add all model/nested.pto --name add", "already has a different kernel named `add`"),
        ("add all model --name one", "`--name` applies to one kernel, but there are 3"),
        ("add all model/add.pto --name ../x", "invalid kernel name"),
        ("add all broken.pto", "broken.pto:1:10"),
        ("add all model/add.pto -o model/add.pto", "would be overwritten"),
        ("add model/add.pto all", "is not a bundle"),
        ("replace all model/nested.pto --name neste", "did you mean `nested`?"),
        ("remove all add missing", "no kernel named `missing`"),
        ("metadata all --unset missing", "no key `missing`"),
        ("metadata all --get missing", "no key `missing`"),
        ("metadata all --set =x", "invalid metadata key"),
        ("metadata all -o all", "would be overwritten"),
    ] {
        directory.expect_failure(arguments, expected_error);
        directory.assert_same_content("all", "original");
    }
    directory.expect_exit_code("metadata all --set key", 2, "expected KEY=VALUE");
}

#[test]
fn a_damaged_kernel_can_be_removed() {
    let directory = TestDirectory::with_bundle();
    let mut file = directory.read_file("model.ptobundle");
    *file.last_mut().unwrap() ^= 1;
    directory.write_file("all", file);
    directory.expect_failure("list all --json", "kernel `nested` is damaged");
    directory.expect_failure("remove all add", "kernel `nested` is damaged");
    directory.expect_success("remove all nested");
    directory.expect_success("verify all");
}

#[test]
fn edits_keep_debug_info_and_metadata_and_strip_keeps_metadata() {
    let directory = TestDirectory::new();
    directory.expect_success("pack model --debug-info -o all --metadata a=b");
    directory.expect_success("remove all nested");
    directory.expect_success("pack all model/nested.pto --debug-info -o all");
    directory.expect_success("metadata all --set c=d");
    assert!(directory.expect_success("print all --kernel layer.1/add").contains("%total"));
    directory.expect_success("strip all -o all");
    directory.expect_success("pack model -o expected --metadata c=d --metadata a=b");
    directory.assert_same_content("all", "expected");
}

#[test]
fn metadata_is_set_printed_and_unset() {
    let directory = TestDirectory::with_bundle();
    directory.expect_success("metadata model.ptobundle --set url=a=b --set 模型=x\n\x1b --set empty= -o all");
    assert_eq!(directory.expect_success("metadata all"), "empty=\nurl=a=b\n模型=x\\n\\u{1b}\n");
    assert_eq!(directory.expect_success("metadata all --get url"), "a=b\n");
    assert_eq!(directory.expect_json("list all --json")["metadata"]["模型"], "x\n\x1b");
    directory.expect_success("metadata all --unset url --unset empty --unset 模型");
    directory.assert_same_content("all", "model.ptobundle");
}

#[test]
fn the_frozen_bundle_with_metadata_opens_and_repacks_identically() {
    let file = read_testdata("frozen/bundle-metadata/release.ptobundle");
    let bundle = Bundle::open(Cursor::new(&file)).unwrap();
    let expected = Metadata::from([("model".into(), "示例".into()), ("version".into(), "1.2".into())]);
    assert_eq!(bundle.get_metadata(), &expected);
    let kernels = bundle.read_all_kernels().unwrap();
    assert!(kernels["softmax"] == read_testdata("frozen/revision-1/kernels-softmax.v1.ptobc"));
    assert!(bundle::pack_with_metadata(&kernels, &expected).unwrap() == file);
}

/// A bundle without kernels, with a valid checksum and `frame` before its index, as `docs/bundle.md` specifies it.
fn build_bundle_with_frame(frame: &[u8]) -> Vec<u8> {
    let plain = bundle::pack(&BTreeMap::new()).unwrap();
    let stored_index = [frame, &plain[24..]].concat();
    let header = [&plain[..12], &(stored_index.len() as u32).to_le_bytes(), &plain[16..20]].concat();
    let checksum = crc32fast::hash(&[&header[..], &stored_index].concat());
    [&header[..], &checksum.to_le_bytes(), &stored_index].concat()
}

#[test]
fn malformed_metadata_is_rejected() {
    let open_bundle = |declared_size: u32, payload: &[u8]| {
        let frame = [b"\x50\x2a\x4d\x18", &declared_size.to_le_bytes()[..], payload].concat();
        let bundle = Bundle::open(Cursor::new(build_bundle_with_frame(&frame)));
        bundle.map(|bundle| bundle.get_metadata().clone()).map_err(|error| error.kind())
    };
    assert_eq!(open_bundle(5, b"\x01\x01k\x01v"), Ok(Metadata::from([("k".into(), "v".into())])));
    assert_eq!(open_bundle(u32::MAX, b"\x01\x01k\x01v"), Err(ErrorKind::Damaged));
    assert_eq!(open_bundle(5, b"\x01\x01\x1b\x01v"), Err(ErrorKind::Invalid));
    let payloads: [&[u8]; 6] = [
        b"\x00",
        b"\x02\x01b\x00\x01a\x00",
        b"\x02\x01a\x00\x01a\x00",
        b"\x01\x01a\x00\x00",
        b"\x01\x01a\x01\xff",
        b"\xfc\xff\xff\xff\xff",
    ];
    for payload in payloads {
        assert_eq!(open_bundle(payload.len() as u32, payload), Err(ErrorKind::Damaged), "{payload:?}");
    }
    let oversized = Metadata::from([("k".into(), "v".repeat(limits::METADATA_BYTES))]);
    assert_eq!(bundle::pack_with_metadata(&BTreeMap::new(), &oversized).unwrap_err().kind(), ErrorKind::Limit);
}
