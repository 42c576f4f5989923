#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| ptobc::fuzzing::check_generated_roundtrip(bytes).unwrap());
