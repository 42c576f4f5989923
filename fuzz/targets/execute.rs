#![no_main]

use ptobc::generate::executable::ExecutableKernel;

libfuzzer_sys::fuzz_target!(|kernel: ExecutableKernel| ptosim::fuzzing::check_kernel(&kernel).unwrap());
