//! Runs the checks of the fuzz targets on their seeds and on mutations of those.

mod common;

use ptobc::bundle::{KernelName, pack};
use ptobc::bytecode::{Format, encode};
use ptobc::fuzzing::{self, FileKind, check_repaired_file};

/// Runs `check` on `bytes`, and on eight copies with one bit flipped.
fn check_mutations<T>(bytes: &[u8], check: impl Fn(&[u8]) -> Result<T, ptobc::Error>) {
    let mut rng = fastrand::Rng::with_seed(bytes.len() as u64);
    check(bytes).unwrap();
    for _ in 0..8 {
        let mut mutated = bytes.to_vec();
        let offset = rng.usize(..bytes.len());
        mutated[offset] ^= 1 << rng.u32(..u8::BITS);
        check(&mutated).unwrap_or_else(|error| panic!("with byte {offset} as {}: {error}", mutated[offset]));
    }
}

#[test]
fn seeds_pass_every_check() {
    for source in common::load_valid_sources() {
        check_mutations(source.bytes(), |bytes| check_repaired_file(FileKind::Text, bytes));
        check_mutations(&source.bytes()[..source.bytes().len().min(40)], fuzzing::check_generated_roundtrip);
        let module = fuzzing::try_read_module(source.bytes()).unwrap();
        for format in Format::ALL {
            let Ok(file) = encode(&module, format, true) else { continue };
            check_mutations(&file, |bytes| check_repaired_file(FileKind::detect(&file), bytes));
            check_mutations(&pack(&[(KernelName::new("kernel").unwrap(), file)].into()).unwrap(), |bytes| {
                check_repaired_file(FileKind::Bundle, bytes)
            });
        }
    }
}
