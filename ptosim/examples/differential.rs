//! Runs the differential check of the compiler on a range of seeds, and lists each finding.
//!
//! Usage: `differential FIRST_SEED SEED_COUNT SIZE`. `ptobc generate --profile executable` reproduces a kernel.

use std::process::ExitCode;

use ptobc::generate::executable::ExecutableKernel;
use ptosim::fuzzing::check_kernel;
use rayon::prelude::*;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    let arguments: Result<Vec<u64>, _> = std::env::args().skip(1).map(|argument| argument.parse()).collect();
    let Ok(&[first_seed, seed_count, size]) = arguments.as_deref() else {
        eprintln!("usage: differential FIRST_SEED SEED_COUNT SIZE");
        return ExitCode::from(2);
    };
    let has_finding = |&seed: &u64| {
        let outcome = check_kernel(&ExecutableKernel::from_seed(seed, size as usize));
        outcome.map_err(|finding| println!("--seed {seed} --size {size}: {finding:?}")).is_err()
    };
    let finding_count = (first_seed..first_seed + seed_count).into_par_iter().filter(has_finding).count();
    println!("{finding_count} findings in {seed_count} kernels");
    ExitCode::from(u8::from(finding_count > 0))
}
