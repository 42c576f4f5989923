#![no_main]

use ptobc::bytecode::Format;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| ptobc::fuzzing::check_bytecode_roundtrip(Format::V0, bytes).unwrap());
