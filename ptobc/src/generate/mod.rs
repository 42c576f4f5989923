//! Random valid modules, for property tests and fuzzers. Ops come from the schema, so a new op definition is covered
//! without new code: a constraint solver finds types and attributes that satisfy its rules.

mod assign;
mod build;
mod candidate;
mod control;
mod decorate;
pub mod executable;
mod reshape;
mod sample;
mod solve;
mod spec;

use fastrand::Rng;
use pto_schema::Target;

use self::executable::ExecutableKernel;
use self::spec::ModuleSpec;
use crate::ir::{Arch, Module};
use crate::verify::collect_errors;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Profile {
    /// Names no target, and is valid on A3 and on A5.
    Generic,
    /// For A5: each function starts with an MX op, and any op may use low-precision types.
    A5Mx,
    /// An A5 tile kernel that compiles and runs. [`ExecutableKernel`] also has its arguments.
    Executable,
}

crate::option_values!(Profile { Generic = "generic", A5Mx = "a5-mx", Executable = "executable" });

impl Profile {
    fn get_targets(self) -> &'static [Option<Target>] {
        match self {
            Self::Generic => &[None, Some(Target::A2A3), Some(Target::A5)],
            Self::A5Mx | Self::Executable => &[Some(Target::A5)],
        }
    }
}

/// The generator's input: for each function, one seed per step of its body. A step creates about one op.
/// Removing a step or a function has little effect on the others, so a failing case shrinks well.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StepSeeds(pub Vec<Vec<u64>>);

const MAX_FUNCTION_STEPS: usize = 12;

impl StepSeeds {
    /// Derives `step_count` steps in total from `seed`.
    pub fn from_seed(seed: u64, step_count: usize) -> Self {
        let mut rng = Rng::with_seed(seed);
        let mut remaining_steps = step_count;
        let mut functions = Vec::new();
        while remaining_steps > 0 {
            let function_steps = rng.usize(1..=MAX_FUNCTION_STEPS.min(remaining_steps));
            functions.push((0..function_steps).map(|_| rng.u64(..)).collect());
            remaining_steps -= function_steps;
        }
        Self(functions)
    }

    /// From a fuzzer's input: four bytes to a step.
    pub fn from_bytes(bytes: &[u8]) -> Self {
        let decode_seed = |chunk: &[u8]| chunk.iter().fold(0, |seed, &byte| seed << 8 | u64::from(byte));
        Self(
            bytes
                .chunks(4 * MAX_FUNCTION_STEPS)
                .map(|function| function.chunks(4).map(decode_seed).collect())
                .collect(),
        )
    }
}

/// A valid module, with locations and value names unless it is executable. The same arguments give the same module
/// within one release.
pub fn generate_module(profile: Profile, seeds: &StepSeeds) -> Module {
    if profile == Profile::Executable {
        return ExecutableKernel::from_step_seeds(seeds).parse_module().expect("a generated kernel is valid");
    }
    let mut module = Module::new(profile.get_targets()[0]);
    let mut spec = ModuleSpec::new(&mut module, profile, seeds);
    // The solver evaluates the declarative rules but not the checks written in Rust, so steps that those reject are
    // removed and the module is rebuilt.
    loop {
        build::build_module(&mut module, &spec);
        if profile == Profile::A5Mx {
            module.record_arch(Arch::A5);
        }
        let errors: Vec<_> =
            profile.get_targets().iter().flat_map(|&target| collect_errors(&module, target, usize::MAX)).collect();
        if errors.is_empty() || !spec.remove_steps(errors.iter().filter_map(|error| error.diagnostics()[0].offset)) {
            return module;
        }
    }
}
