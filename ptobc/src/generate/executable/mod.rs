//! Random A5 tile kernels that compile and run, with the arguments to launch them.
//!
//! A kernel has no addresses and no sync. Its outputs do not depend on how an op is expanded: the generator tracks the
//! range of each tile, and emits only ops that are defined on it and either exact or a single instruction.

mod choices;
mod control;
mod cube;
mod elementwise;
mod empty;
mod generator;
mod launch;
mod range;
mod rearrange;
mod reduce;
mod scalars;
mod tensors;
mod tiles;
mod views;
mod writer;

use arbitrary::Arbitrary;
pub use arbitrary::Unstructured;
use fastrand::Rng;

use self::generator::Generator;
pub use self::launch::{Argument, Buffer, ElementType};
use super::StepSeeds;
use crate::ir::Module;
use crate::{Error, ReadOptions, Source, read};

/// The name of the kernel function. Any other function is a private helper.
pub const ENTRY_NAME: &str = "kernel";
/// Larger step counts are reduced to this one, which bounds the size of the buffers.
pub const MAX_STEP_COUNT: usize = 10_000;
/// The step count of [`Arbitrary`], which the end of the input usually lowers.
const ARBITRARY_STEP_COUNT: usize = 64;
/// More input than a step consumes on average.
const BYTES_PER_STEP: usize = 128;

/// A kernel for one block, and its launch arguments.
#[derive(Clone, Debug, PartialEq)]
pub struct ExecutableKernel {
    /// The module, as text.
    pub text: String,
    /// One for each parameter of [`ENTRY_NAME`].
    pub arguments: Vec<Argument>,
}

impl ExecutableKernel {
    /// Generates `max_step_count` steps, or fewer if `input` ends. Any input gives a valid kernel.
    pub fn from_unstructured(input: &mut Unstructured, max_step_count: usize) -> Self {
        Generator::generate_kernel(input, max_step_count.min(MAX_STEP_COUNT))
    }

    /// The kernel of `ptobc generate --profile executable`. The same arguments give the same kernel within one release.
    pub fn from_seed(seed: u64, step_count: usize) -> Self {
        Self::from_step_seeds(&StepSeeds::from_seed(seed, step_count.min(MAX_STEP_COUNT)))
    }

    pub(super) fn from_step_seeds(seeds: &StepSeeds) -> Self {
        let seeds: Vec<u64> = seeds.0.iter().flatten().copied().take(MAX_STEP_COUNT).collect();
        let mut bytes = vec![0; seeds.len() * BYTES_PER_STEP];
        for (chunk, &seed) in bytes.chunks_mut(BYTES_PER_STEP).zip(&seeds) {
            Rng::with_seed(seed).fill(chunk);
        }
        Self::from_unstructured(&mut Unstructured::new(&bytes), seeds.len())
    }

    /// Parses and verifies [`Self::text`]. An error is a bug in the generator.
    pub fn parse_module(&self) -> Result<Module, Error> {
        read(&Source::new("generated.pto", self.text.clone().into_bytes()), &ReadOptions::default())
    }
}

impl<'a> Arbitrary<'a> for ExecutableKernel {
    fn arbitrary(input: &mut Unstructured<'a>) -> arbitrary::Result<Self> {
        Ok(Self::from_unstructured(input, ARBITRARY_STEP_COUNT))
    }
}
