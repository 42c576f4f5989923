//! Null and invalid arguments, and options structs of other versions.

use std::ptr::{null, null_mut};

use ptobc_capi::PtobcStatus::{Ok, Usage};
use ptobc_capi::*;

use crate::common::*;

const KERNEL: &[u8] = b"func.func @f() { return }";

#[test]
fn a_null_output_is_a_usage_error() {
    let data = KERNEL.as_ptr().cast();
    let size = KERNEL.len();
    let outcomes = unsafe {
        [
            call_with_diagnostics(|list| ptobc_inspect_kernel(data, size, null(), null_mut(), list)),
            call_with_diagnostics(|list| ptobc_convert_kernel(data, size, null(), null(), null_mut(), list)),
            call_with_diagnostics(|list| ptobc_compile_kernel(data, size, null(), null(), null_mut(), list)),
            call_with_diagnostics(|list| ptobc_open_bundle_memory(data, size, null(), null_mut(), list)),
            call_with_diagnostics(|list| ptobc_open_bundle_file(c"file".as_ptr(), null(), null_mut(), list)),
            call_with_diagnostics(|list| ptobc_read_kernel(None, c"name".as_ptr(), null_mut(), list)),
            call_with_diagnostics(|list| ptobc_read_manifest(None, null_mut(), list)),
        ]
    };
    for outcome in outcomes {
        outcome.assert_failure(Usage, "`output` is NULL");
    }
}

#[test]
fn a_null_input_is_a_usage_error() {
    unsafe {
        call_with_diagnostics(|list| ptobc_verify_kernel(null(), 3, null(), list))
            .assert_failure(Usage, "`data` is NULL, but `size` is 3");
        call_with_diagnostics(|list| ptobc_verify_kernel(KERNEL.as_ptr().cast(), usize::MAX, null(), list))
            .assert_failure(Usage, "above PTRDIFF_MAX");
        call_with_diagnostics(|list| ptobc_open_bundle_file(null(), null(), &mut null_mut(), list))
            .assert_failure(Usage, "`path` is NULL");
        call_with_buffer(|output, list| ptobc_read_kernel(None, c"name".as_ptr(), output, list))
            .assert_failure(Usage, "`bundle` is NULL");
        call_with_buffer(|output, list| ptobc_read_manifest(None, output, list))
            .assert_failure(Usage, "`bundle` is NULL");
    }
}

#[test]
fn optional_pointers_may_be_null() {
    assert_eq!((ptobc_get_kernel_count(None), ptobc_get_metadata_count(None)), (0, 0));
    assert_eq!((ptobc_get_kernel_name(None, 0), ptobc_get_metadata_key(None, 0)), (null(), null()));
    unsafe {
        assert!(ptobc_get_metadata_value(None, null(), null_mut()).is_null());
        assert_eq!(ptobc_verify_kernel(KERNEL.as_ptr().cast(), KERNEL.len(), null(), null_mut()), Ok);
        assert_eq!(ptobc_verify_kernel(null(), 1, null(), null_mut()), Usage);
        ptobc_close_bundle(null_mut());
        ptobc_free_buffer(null_mut());
    }
}

#[test]
fn invalid_options_are_named() {
    let cases = [
        (PtobcReadOptions { struct_size: 0, ..create_options() }, "`read_options.struct_size` is 0"),
        (PtobcReadOptions { struct_size: 13, ..create_options() }, "`read_options.struct_size` is 13"),
        (PtobcReadOptions { struct_size: 1 << 20, ..create_options() }, "`read_options.struct_size` is 1048576"),
        (PtobcReadOptions { flags: 6, ..create_options() }, "`read_options.flags` has the unknown bits 0x6"),
        (PtobcReadOptions { name: c"\xff".as_ptr(), ..create_options() }, "`read_options.name` is not UTF-8"),
        (PtobcReadOptions { arch: c"a9".as_ptr(), ..create_options() }, "is \"a9\": expected a2, a3 or a5"),
        (PtobcReadOptions { input_release: c"1".as_ptr(), ..create_options() }, "expected 0.60 or 0.80"),
    ];
    for (options, expected) in cases {
        verify_kernel(KERNEL, &options).assert_failure(Usage, expected);
    }
    convert_kernel(KERNEL, c"v2", 0).assert_failure(Usage, "is \"v2\": expected v1|v0|text");
    convert_kernel(KERNEL, c"v1", 4).assert_failure(Usage, "unknown bits 0x4");
    convert_kernel(KERNEL, c"v0", PTOBC_CONVERT_GENERIC).assert_failure(Usage, "requires the format text, not v0");
    compile_kernel(KERNEL, &PtobcCompileOptions { flags: 17, ..create_options() }).assert_failure(Usage, "bits 0x10");
}

#[test]
fn fields_after_struct_size_have_their_defaults() {
    let struct_size = std::mem::offset_of!(PtobcReadOptions, arch) as u32;
    let options = PtobcReadOptions { struct_size, name: c"k.pto".as_ptr(), arch: c"a9".as_ptr(), ..create_options() };
    verify_kernel(b"module {", &options).assert_failure(PtobcStatus::Syntax, "k.pto:1:");
}

#[test]
fn fields_of_a_later_header_must_be_zero() {
    #[repr(C)]
    struct LaterOptions(PtobcReadOptions, usize);

    let mut options: LaterOptions = create_options();
    verify_kernel(KERNEL, (&raw const options).cast()).expect_success();
    options.1 = 1;
    verify_kernel(KERNEL, (&raw const options).cast()).assert_failure(Usage, "`read_options` sets a field after");
}
