//! Each compile option selects the same output as in the Rust library.

use std::ptr::null;

use ptoas_lite::{Emit, Level, Options};
use ptobc::{ReadOptions, Source};
use ptobc_capi::*;

use crate::common::*;

fn compile_in_rust(kernel: &[u8], options: Options) -> Option<Vec<u8>> {
    let read_options = ReadOptions { keep: options.emit.needs(), ..Default::default() };
    let mut module = ptobc::read(&Source::new("<kernel>", kernel), &read_options).unwrap();
    ptoas_lite::compile(&mut module, &options).ok().map(String::into_bytes)
}

#[test]
fn each_option_reaches_the_compiler() {
    let default = Options::default();
    let with_flags = |flags| PtobcCompileOptions { flags, ..create_options() };
    let with_emit = |emit: &std::ffi::CStr| PtobcCompileOptions { emit: emit.as_ptr(), ..create_options() };
    let level3 = PtobcCompileOptions { level: c"level3".as_ptr(), ..create_options() };
    let cases = [
        (with_emit(c"vpto"), Options { emit: Emit::Vpto, ..default }),
        (with_emit(c"pto"), Options { emit: Emit::PtoIr, ..default }),
        (level3, Options { level: Level::Level3, ..default }),
        (with_flags(PTOBC_COMPILE_NO_INSERT_SYNC), Options { insert_sync: false, ..default }),
        (with_flags(PTOBC_COMPILE_NO_MEMORY_BARRIERS), Options { memory_barriers: false, ..default }),
        (with_flags(PTOBC_COMPILE_NO_POST_UPDATE), Options { post_update: false, ..default }),
        (with_flags(PTOBC_COMPILE_STOCK_LLVM), Options { stock_llvm: true, ..default }),
    ];
    let kernels = ["softmax", "quantize", "rms_norm", "dense_layer", "exp_scores"].map(|name| {
        let kernel = read_testdata(&format!("kernels/{name}.pto"));
        let default_output = Some(compile_kernel(&kernel, null()).expect_success());
        assert!(default_output == compile_in_rust(&kernel, default), "{name}");
        (kernel, default_output)
    });
    for (c_options, options) in cases {
        let affected_kernel = kernels.iter().find_map(|(kernel, default_output)| {
            let expected = compile_in_rust(kernel, options);
            (expected != *default_output).then_some((kernel, expected))
        });
        let (kernel, expected) = affected_kernel.unwrap_or_else(|| panic!("{options:?} affects no kernel"));
        let outcome = compile_kernel(kernel, &c_options);
        assert!((outcome.status == PtobcStatus::Ok).then_some(outcome.output) == expected, "{options:?}");
    }
}

#[test]
fn an_unsupported_target_or_output_is_an_error() {
    let kernel = br#"module attributes {pto.target_arch = "a3"} { func.func @f() { return } }"#;
    compile_kernel(kernel, null()).assert_failure(PtobcStatus::Unsupported, "<kernel>");
    compile_kernel(kernel, &PtobcCompileOptions { emit: c"cpp".as_ptr(), ..create_options() })
        .assert_failure(PtobcStatus::Usage, "`compile_options.emit` is \"cpp\": expected hivm, vpto or pto");
}
