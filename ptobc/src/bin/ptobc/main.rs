//! The `ptobc` program.

mod bundles;
mod diff;
mod dump;
mod edit;
mod encode;
mod fuzz;
mod generate;
mod inspect;
mod mutate;
mod ops;
mod print;
mod roundtrip;
mod shrink;
mod sign;
mod storage;
mod strip;
mod verify;

use std::process::ExitCode;

use clap::Parser;

/// Stores, checks and prints PTO kernels.
#[derive(Parser)]
#[command(
    defer = true,
    after_help = "Examples:
  ptobc encode kernel.pto -o kernel.ptobc
  ptobc decode kernel.ptobc
  ptobc verify kernels/
  ptobc help encode"
)]
enum Command {
    /// Store a kernel as bytecode, or each kernel of a directory or bundle
    #[command(after_help = "Examples:
  ptobc encode kernel.pto -o kernel.ptobc
  ptobc encode kernel.pto --format v0 -o for-ptoas.ptobc
  ptobc encode kernels/ -o encoded/")]
    Encode(encode::Encode),
    /// Turn bytecode back into text
    #[command(after_help = "Example:\n  ptobc decode kernel.ptobc -o decoded.pto")]
    Decode(print::Print),
    /// Print text or bytecode as canonical text
    #[command(after_help = "Example:\n  ptobc print kernel.pto --generic --locations")]
    Print(print::Print),
    /// Check kernels, bundles, or all of both in directories
    #[command(after_help = "Example:\n  ptobc verify kernel.pto kernels/ --pto-arch a5")]
    Verify(verify::Verify),
    /// Show a kernel's format, needs, content id, sizes, functions and ops, or a bundle's manifest
    #[command(after_help = "Example:\n  ptobc inspect kernel.ptobc --json")]
    Inspect(inspect::Inspect),
    /// Show the bytes of a bytecode file beside their meaning
    #[command(after_help = "Example:\n  ptobc dump kernel.ptobc")]
    Dump(dump::Dump),
    /// List the ops, or describe one
    #[command(after_help = "Example:\n  ptobc ops tadd")]
    Ops(ops::Ops),
    /// Print a random valid module
    #[command(after_help = "Example:\n  ptobc generate --profile a5-mx --seed 7 -o random.pto")]
    Generate(generate::Generate),
    /// Print a random valid variant of a kernel
    #[command(after_help = "Example:\n  ptobc mutate kernel.pto --seed 7 -o variant.pto")]
    Mutate(mutate::Mutate),
    /// Reduce a kernel while a command still finds a bug in it
    #[command(after_help = "Example:\n  ptobc shrink kernel.pto -o small.pto -- grep -q pto.vexp")]
    Shrink(shrink::Shrink),
    /// Test ptobc or another tool on random inputs, and save each finding shrunk
    #[command(after_help = "Example:\n  ptobc fuzz kernel.pto --runs 10 -o findings/")]
    Fuzz(fuzz::Fuzz),
    #[command(name = fuzz::WORKER_COMMAND, hide = true)]
    FuzzWorker,
    /// Check that kernels survive text, v1 and v0 unchanged
    #[command(after_help = "Example:\n  ptobc roundtrip kernels/")]
    Roundtrip(roundtrip::Roundtrip),
    /// Compare two kernels, bundles or directories, whatever their format and value names
    #[command(after_help = "Exit code: 0 if the inputs are equal, 1 if they differ, 2 on an error.

Examples:
  ptobc diff kernel.pto kernel.ptobc
  ptobc diff kernels/ model.ptobundle --brief")]
    Diff(diff::Diff),
    /// Drop the locations and value names of a kernel or bundle, and keep the format
    #[command(after_help = "Example:\n  ptobc strip kernel.ptobc -o stripped.ptobc")]
    Strip(strip::Strip),
    /// Store many kernels as one bundle
    #[command(after_help = "Example:\n  ptobc pack kernels/ -o model.ptobundle")]
    Pack(bundles::Pack),
    /// Show the names of a bundle's kernels, or its manifest
    #[command(after_help = "Example:\n  ptobc list model.ptobundle --long")]
    List(bundles::List),
    /// Write a bundle's kernels to a directory
    #[command(after_help = "Example:\n  ptobc unpack model.ptobundle -o unpacked/")]
    Unpack(bundles::Unpack),
    /// Add kernels to a bundle
    #[command(after_help = "Example:\n  ptobc add model.ptobundle kernel.pto --name decode/softmax")]
    Add(edit::Insert),
    /// Replace kernels of a bundle
    #[command(after_help = "Example:\n  ptobc replace model.ptobundle kernel.pto --name softmax")]
    Replace(edit::Insert),
    /// Remove kernels from a bundle
    #[command(after_help = "Example:\n  ptobc remove model.ptobundle softmax -o smaller.ptobundle")]
    Remove(edit::Remove),
    /// Show or change a bundle's key-value metadata
    #[command(after_help = "Examples:
  ptobc metadata model.ptobundle --set version=1.2
  ptobc metadata model.ptobundle")]
    Metadata(edit::EditMetadata),
    /// Verify a bundle or kernel, and write its signature in minisign's format
    #[command(after_help = "Examples:
  ptobc sign model.ptobundle --secret-key release.key
  ptobc verify model.ptobundle --public-key release.pub")]
    Sign(sign::Sign),
}

/// It uses huge pages. With the system allocator, page faults take a third of the time that a large module takes to load.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    ptobc::cli::run_program(run_command)
}

fn run_command(command: Command) -> Result<(), ptobc::cli::Failure> {
    match command {
        Command::Encode(command) => command.run_command(),
        Command::Decode(command) | Command::Print(command) => command.run_command(),
        Command::Generate(command) => command.run_command(),
        Command::Mutate(command) => command.run_command(),
        Command::Shrink(command) => command.run_command(),
        Command::Fuzz(command) => command.run_command(),
        Command::FuzzWorker => ptobc::fuzzing::campaign::serve_requests(),
        Command::Ops(command) => command.run_command(),
        Command::Verify(command) => command.run_command(),
        Command::Inspect(command) => command.run_command(),
        Command::Dump(command) => command.run_command(),
        Command::Roundtrip(command) => command.run_command(),
        Command::Diff(command) => command.run_command(),
        Command::Strip(command) => command.run_command(),
        Command::Pack(command) => command.run_command(),
        Command::List(command) => command.run_command(),
        Command::Unpack(command) => command.run_command(),
        Command::Add(command) => command.run_command(edit::InsertMode::Add),
        Command::Replace(command) => command.run_command(edit::InsertMode::Replace),
        Command::Remove(command) => command.run_command(),
        Command::Metadata(command) => command.run_command(),
        Command::Sign(command) => command.run_command(),
    }
}
