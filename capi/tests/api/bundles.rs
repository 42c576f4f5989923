//! Opening bundles, with and without a signature, and reading from them.

use std::ffi::{CStr, CString};
use std::ptr::{self, null, null_mut};
use std::thread;

use ptobc_capi::*;
use serde_json::Value;

use crate::common::*;

const RELEASE: &str = "frozen/bundle-metadata/release.ptobundle";

/// Closes the bundle when it is dropped.
struct Handle(*mut PtobcBundle);

impl Handle {
    fn get_bundle(&self) -> Option<&PtobcBundle> {
        unsafe { self.0.as_ref() }
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        unsafe { ptobc_close_bundle(self.0) };
    }
}

fn call_open(
    function: impl FnOnce(*mut *mut PtobcBundle, *mut *mut PtobcDiagnostics) -> PtobcStatus,
) -> Outcome<Handle> {
    let mut bundle = ptr::dangling_mut();
    let Outcome { status, diagnostics, .. } = call_with_diagnostics(|diagnostics| function(&mut bundle, diagnostics));
    assert_eq!(bundle.is_null(), status != PtobcStatus::Ok);
    Outcome { status, output: Handle(bundle), diagnostics }
}

fn open_memory(file: &[u8], options: *const PtobcOpenOptions) -> Outcome<Handle> {
    call_open(|output, list| unsafe {
        ptobc_open_bundle_memory(file.as_ptr().cast(), file.len(), options, output, list)
    })
}

fn open_testdata(name: &str, options: *const PtobcOpenOptions) -> Outcome<Handle> {
    let path = CString::new(get_testdata_path(name)).unwrap();
    call_open(|output, list| unsafe { ptobc_open_bundle_file(path.as_ptr(), options, output, list) })
}

fn read_kernel(bundle: Option<&PtobcBundle>, name: &CStr) -> Outcome<Vec<u8>> {
    call_with_buffer(|output, list| unsafe { ptobc_read_kernel(bundle, name.as_ptr(), output, list) })
}

fn read_manifest(bundle: Option<&PtobcBundle>) -> Outcome<Vec<u8>> {
    call_with_buffer(|output, list| unsafe { ptobc_read_manifest(bundle, output, list) })
}

#[test]
fn a_bundle_has_names_metadata_and_a_manifest() {
    for outcome in [open_memory(&read_testdata(RELEASE), null()), open_testdata(RELEASE, null())] {
        let handle = outcome.expect_success();
        let bundle = handle.get_bundle();
        assert_eq!((ptobc_get_kernel_count(bundle), ptobc_get_metadata_count(bundle)), (2, 2));
        let names = [0, 1, 2].map(|index| copy_string(ptobc_get_kernel_name(bundle, index)));
        assert_eq!(names, [Some("quantize".into()), Some("softmax".into()), None]);
        let keys = [0, 1, 2].map(|index| copy_string(ptobc_get_metadata_key(bundle, index)));
        assert_eq!(keys, [Some("model".into()), Some("version".into()), None]);
        let values = [c"model".as_ptr(), c"version".as_ptr(), c"mode".as_ptr(), null()]
            .map(|key| copy_string(unsafe { ptobc_get_metadata_value(bundle, key, null_mut()) }));
        assert_eq!(values, [Some("示例".into()), Some("1.2".into()), None, None]);
        let manifest: Value = serde_json::from_slice(&read_manifest(bundle).expect_success()).unwrap();
        assert_eq!(manifest["kernels"][1]["functions"][0], "softmax");
        read_kernel(bundle, c"softmx").assert_failure(PtobcStatus::Invalid, "did you mean `softmax`?");
        call_with_buffer(|output, list| unsafe { ptobc_read_kernel(bundle, null(), output, list) })
            .assert_failure(PtobcStatus::Usage, "`name` is NULL");
    }
}

#[test]
fn a_metadata_value_may_contain_nul() {
    let file = ptobc::bundle::pack_with_metadata(&Default::default(), &[("key".into(), "a\0b".into())].into()).unwrap();
    let handle = open_memory(&file, null()).expect_success();
    let mut size = 0;
    let value = unsafe { ptobc_get_metadata_value(handle.get_bundle(), c"key".as_ptr(), &mut size) };
    assert_eq!(unsafe { std::slice::from_raw_parts(value.cast::<u8>(), size + 1) }, b"a\0b\0");
}

#[test]
fn threads_share_a_bundle() {
    let handle = open_testdata(RELEASE, null()).expect_success();
    let bundle = handle.get_bundle();
    thread::scope(|scope| {
        for name in [c"softmax", c"quantize"].repeat(2) {
            scope.spawn(move || {
                let expected = read_testdata(&format!("frozen/revision-1/kernels-{}.v1.ptobc", name.to_str().unwrap()));
                for _ in 0..50 {
                    assert!(read_kernel(bundle, name).expect_success() == expected);
                }
                verify_kernel(&expected, null()).expect_success();
            });
        }
    });
}

#[test]
fn a_public_key_requires_a_matching_signature() {
    let [key, other_key, signature] = ["keys/example.pub", "keys/other.pub", &format!("{RELEASE}.minisig")]
        .map(|name| CString::new(read_testdata(name)).unwrap());
    let create_credentials = |public_key, signature| PtobcOpenOptions { public_key, signature, ..create_options() };
    let key_only = create_credentials(key.as_ptr(), null());
    let signed = create_credentials(key.as_ptr(), signature.as_ptr());
    let mut file = read_testdata(RELEASE);
    for outcome in [open_memory(&file, &signed), open_testdata(RELEASE, &signed), open_testdata(RELEASE, &key_only)] {
        assert_eq!(ptobc_get_kernel_count(outcome.expect_success().get_bundle()), 2);
    }
    open_memory(&file, &key_only).assert_failure(PtobcStatus::Usage, "`open_options.signature` is NULL");
    open_memory(&file, &create_credentials(null(), signature.as_ptr()))
        .assert_failure(PtobcStatus::Usage, "`open_options.public_key` is NULL");
    for (public_key, expected) in [(&*other_key, "key mismatch"), (c"", "invalid public key")] {
        open_testdata(RELEASE, &create_credentials(public_key.as_ptr(), null()))
            .assert_failure(PtobcStatus::Signature, expected);
    }
    open_testdata("legacy/kernels.ptobundle", &key_only).assert_failure(PtobcStatus::Io, "kernels.ptobundle.minisig");
    open_testdata("legacy/kernels.ptobundle", &signed).assert_failure(PtobcStatus::Signature, "signature mismatch");
    *file.last_mut().unwrap() ^= 1;
    open_memory(&file, &signed).assert_failure(PtobcStatus::Signature, "signature mismatch");
}

#[test]
fn missing_and_damaged_bundles_are_errors() {
    for name in ["missing.ptobundle", "kernels"] {
        let outcome = open_testdata(name, null());
        outcome.assert_failure(PtobcStatus::Io, name);
        assert_eq!(outcome.diagnostics[0].position, (0, 0, -1));
    }
    open_testdata("kernels/softmax.pto", null()).assert_failure(PtobcStatus::Invalid, "not a bundle");
    call_open(|output, list| unsafe { ptobc_open_bundle_memory(null(), 0, null(), output, list) })
        .assert_failure(PtobcStatus::Invalid, "not a bundle");
    let mut file = read_testdata(RELEASE);
    open_memory(&file[..500], null()).assert_failure(PtobcStatus::Damaged, "length mismatch");
    *file.last_mut().unwrap() ^= 1;
    let handle = open_memory(&file, null()).expect_success();
    read_kernel(handle.get_bundle(), c"softmax").assert_failure(PtobcStatus::Damaged, "checksum mismatch");
    read_manifest(handle.get_bundle()).assert_failure(PtobcStatus::Damaged, "checksum mismatch");
}
