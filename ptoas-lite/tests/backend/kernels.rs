//! Compiles every kernel in `testdata/kernels/`. `NAME.snap` contains the HIVM IR of `NAME.pto`.

use std::path::{Path, PathBuf};

use ptoas_lite::{Emit, Options};

use crate::{compile_to_hivm, compile_with_options};

pub fn get_kernel_directory() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../testdata/kernels")
}

pub fn read_kernel(name: &str) -> String {
    std::fs::read_to_string(get_kernel_directory().join(name).with_extension("pto")).unwrap()
}

fn read_all_kernels() -> Vec<(String, String)> {
    let paths = std::fs::read_dir(get_kernel_directory()).unwrap().map(|entry| entry.unwrap().path());
    let read_entry = |path: PathBuf| {
        (path.file_stem().unwrap().to_str().unwrap().to_owned(), std::fs::read_to_string(&path).unwrap())
    };
    let kernels: Vec<_> =
        paths.filter(|path| path.extension().is_some_and(|extension| extension == "pto")).map(read_entry).collect();
    assert!(!kernels.is_empty());
    kernels
}

#[test]
fn each_kernel_compiles_to_its_snapshot() {
    insta::with_settings!({snapshot_path => get_kernel_directory(), prepend_module_to_snapshot => false, omit_expression => true}, {
        for (name, text) in read_all_kernels() {
            insta::assert_snapshot!(name, compile_to_hivm(&text));
        }
    });
}

#[test]
fn lowered_pto_is_valid_and_needs_no_more_lowering() {
    let list_intrinsics = |hivm: String| {
        let mut names: Vec<String> =
            crate::list_calls(&hivm, "").iter().map(|call| call.split('(').next().unwrap().into()).collect();
        names.sort();
        names
    };
    for (name, text) in read_all_kernels() {
        let lowered = compile_with_options(&text, Options { emit: Emit::Vpto, ..Options::default() });
        assert_eq!(list_intrinsics(compile_to_hivm(&lowered)), list_intrinsics(compile_to_hivm(&text)), "{name}");
    }
}

#[test]
fn stock_llvm_uses_i8_for_8_bit_floats_and_the_same_intrinsic_names() {
    let text = read_kernel("quantize");
    let vendor = compile_to_hivm(&text);
    let stock = compile_with_options(&text, Options { stock_llvm: true, ..Options::default() });
    assert!(vendor.contains("declare <256 x float8e4m3> @llvm.hivm.vcvtff.f322f8e4m3.x("));
    assert!(stock.contains("declare <256 x i8> @llvm.hivm.vcvtff.f322f8e4m3.x("));
    assert!(!stock.contains("float8"));
}
