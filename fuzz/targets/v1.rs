#![no_main]

use ptobc::fuzzing::{FileKind, check_repaired_file};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    check_repaired_file(FileKind::V1, bytes).unwrap();
});
