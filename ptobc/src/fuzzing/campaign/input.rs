//! Creates one input of a campaign.

use std::ops::Range;

use fastrand::Rng;
use serde::{Deserialize, Serialize};

use crate::bytecode;
use crate::fuzzing::encoding::{pack_kernel, read_first_module};
use crate::fuzzing::{Encoding, FileKind, mutate_bytes, mutate_module};
use crate::generate::{Profile, StepSeeds, generate_module};
use crate::ir::Module;

const MAX_STEP_COUNT: usize = 24;
const MAX_EDIT_COUNT: usize = 4;

/// What a mutation changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum MutationLevel {
    /// The input is a valid module.
    Ops,
    /// The input is usually invalid.
    Bytes,
}

crate::option_values!(MutationLevel { Ops = "ops", Bytes = "bytes" });

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct InputRecipe {
    pub kind: FileKind,
    pub level: MutationLevel,
    pub seed: u64,
}

/// Mutates `parent`, or a generated module if that is empty. Lengths and checksums are not yet repaired. Returns `None`
/// if the parent cannot be converted to the recipe's kind of file, as when v0 cannot represent it.
pub(super) fn create_input(InputRecipe { kind, level, seed }: InputRecipe, parent: &[u8]) -> Option<Vec<u8>> {
    let rng = &mut Rng::with_seed(seed);
    let is_byte_level = level == MutationLevel::Bytes;
    // The parent's own bytes have syntax that no writer emits, and it need not be valid.
    if is_byte_level && !parent.is_empty() && FileKind::detect(parent) == kind && rng.bool() {
        return Some(mutate_file(parent.to_vec(), rng));
    }
    let mut module = if parent.is_empty() { generate_random_module(rng)? } else { read_first_module(parent)? };
    let encoding = rng.choice(Encoding::list_variants(kind))?;
    if !is_byte_level && (!parent.is_empty() || rng.bool()) {
        module = mutate_module(&module, rng.u64(..), rng.usize(1..=MAX_EDIT_COUNT), None).unwrap_or(module);
    }
    // Most mutations of a compressed frame end in zstd, so half of them are made before compression.
    if is_byte_level && kind == FileKind::Bundle && rng.bool() {
        let kernel = Encoding { kind: FileKind::V1, ..encoding }.encode_module(&module).ok()?;
        return pack_kernel(mutate_file(kernel, rng)).ok();
    }
    let file = encoding.encode_module(&module).ok()?;
    Some(if is_byte_level { mutate_file(file, rng) } else { file })
}

/// Half of the mutations of bytecode are confined to one random section, since the largest would receive nearly all.
fn mutate_file(mut file: Vec<u8>, rng: &mut Rng) -> Vec<u8> {
    let range = choose_section(&file, rng).filter(|_| rng.bool()).unwrap_or(0..file.len());
    let mut part = file[range.clone()].to_vec();
    mutate_bytes(&mut part, rng);
    file.splice(range, part);
    file
}

/// The byte range of a section after the header, unless it has little more than a length or a checksum.
fn choose_section(file: &[u8], rng: &mut Rng) -> Option<Range<usize>> {
    const MIN_SECTION_BYTES: usize = 8;
    let mut end = 0;
    let locate_section = |(_, len)| {
        end += len;
        end - len..end
    };
    let ranges = bytecode::read_sections(file).ok()?.into_iter().map(locate_section).skip(1);
    rng.choice(ranges.filter(|range| range.len() >= MIN_SECTION_BYTES && range.end <= file.len()).collect::<Vec<_>>())
}

fn generate_random_module(rng: &mut Rng) -> Option<Module> {
    let profile = rng.choice([Profile::Generic, Profile::A5Mx, Profile::Executable])?;
    Some(generate_module(profile, &StepSeeds::from_seed(rng.u64(..), rng.usize(1..=MAX_STEP_COUNT))))
}
