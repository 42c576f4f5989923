//! The fuzzer's check, on its seeds and on generated kernels.

use ptoas_lite::fuzzing::check_input;
use ptoas_lite::{Options, compile};
use ptobc::generate::executable::ExecutableKernel;

const SEED_COUNT: u64 = 500;
const STEP_COUNT: usize = 8;

#[test]
fn lowered_testdata_verifies() {
    insta::glob!("../../testdata", "{kernels,generic,a5-mx}/*.pto", |path| {
        check_input(&std::fs::read(path).unwrap()).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
    });
}

/// The back end rejects nearly all of these. It must do so without a panic or an internal error.
#[test]
fn generated_modules_with_arbitrary_ops_cause_no_internal_error() {
    for seed in 0..=u8::MAX {
        check_input(&[0xFF, seed, 1, 2, 3, 4, 5, 6, seed]).unwrap_or_else(|error| panic!("seed {seed}: {error}"));
    }
}

#[test]
fn every_executable_kernel_compiles_to_hivm() {
    let mut failures = Vec::new();
    for seed in 0..SEED_COUNT {
        let kernel = ExecutableKernel::from_seed(seed, STEP_COUNT);
        match kernel.parse_module().and_then(|mut module| compile(&mut module, &Options::default())) {
            Ok(hivm) => assert!(hivm.contains("@llvm.hivm.MOV.OUT.TO."), "seed {seed} has no load:\n{hivm}"),
            Err(error) => failures.push(format!("seed {seed}: {error}")),
        }
    }
    assert!(failures.is_empty(), "{} of {SEED_COUNT} kernels do not compile: {failures:#?}", failures.len());
}

/// A shrinker truncates the input and lowers its bytes.
#[test]
fn truncated_and_constant_inputs_give_kernels_that_compile() {
    let noise: Vec<u8> = (0..400_u32).map(|index| (index.wrapping_mul(0x9E37_79B9) >> 24) as u8).collect();
    let truncated = (0..noise.len()).step_by(23).map(|length| noise[..length].to_vec());
    for choices in truncated.chain([0, 1, 4, 0xFF].map(|byte| vec![byte; 200])) {
        check_input(&[&[0xFE], &choices[..]].concat()).unwrap_or_else(|error| panic!("{choices:?}: {error}"));
    }
}
