#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| ptoas_lite::fuzzing::check_input(bytes).unwrap());
