//! The specification of each function's steps, computed before any op is built.

use foldhash::HashSet;
use pto_schema::{OpDef, OpKind, Trait, ops};

use super::candidate::Candidate;
use super::control::ControlConstruct;
use super::sample::Sampler;
use super::solve::solve_constraints;
use super::{Profile, StepSeeds};
use crate::ir::Module;

/// The number of op kinds that are tried for one step.
const MAX_OP_ATTEMPTS: usize = 8;

pub struct ModuleSpec {
    pub profile: Profile,
    pub functions: Vec<FunctionSpec>,
}

pub struct FunctionSpec {
    /// A bit set of the schema's marks that enclose its steps.
    pub marks: u64,
    /// Never empty.
    pub steps: Vec<StepSpec>,
}

pub struct StepSpec {
    /// Unique in the module. It is stored as the offset of the step's ops, which maps an error back to its step.
    pub number: usize,
    pub seed: u64,
    pub action: StepAction,
}

pub enum StepAction {
    Op(Candidate),
    /// A construct that contains at most this many of the following steps.
    Control(ControlConstruct, usize),
}

impl ModuleSpec {
    pub fn new(module: &mut Module, profile: Profile, step_seeds: &StepSeeds) -> Self {
        let is_eligible = |def: &&OpDef| {
            is_standalone(def)
                && profile.get_targets().iter().all(|target| def.only_on.is_none_or(|only| *target == Some(only)))
        };
        let kinds: Vec<_> = OpKind::all().iter().filter(is_eligible).map(|def| def.kind).collect();
        let is_mx =
            |kind: &OpKind| kind.def().has(Trait::Mx) && kind.def().only_on.is_some() && kind.def().checks.is_empty();
        let mx_kinds: Vec<_> = kinds.iter().copied().filter(is_mx).collect();
        let mut functions = Vec::new();
        let mut numbers = 0..;
        for seeds in step_seeds.0.iter().filter(|seeds| !seeds.is_empty()) {
            let mut marks = None;
            let mut steps = Vec::new();
            // The MX op gets a separate function, since MX ops are not valid within every mark.
            if !mx_kinds.is_empty() && (functions.is_empty() || seeds[0] % 2 == 0) {
                let op = (0..).find_map(|attempt| {
                    pick_op(&mut Sampler::new(module, profile, seeds[0].wrapping_add(attempt)), &mx_kinds, None)
                });
                if let Some((op, number)) = op.zip(numbers.next()) {
                    let marks = op.marks;
                    let step = StepSpec { number, seed: !seeds[0], action: StepAction::Op(op) };
                    functions.push(FunctionSpec { marks, steps: vec![step] });
                }
            }
            for (&seed, number) in seeds.iter().zip(&mut numbers) {
                let mut sampler = Sampler::new(module, profile, seed);
                let action = if sampler.sample_one_in(6) {
                    StepAction::Control(sampler.pick_element(&ControlConstruct::ALL), sampler.rng.usize(..4))
                } else {
                    let Some(op) = pick_op(&mut sampler, &kinds, marks) else { continue };
                    marks = Some(op.marks);
                    StepAction::Op(op)
                };
                steps.push(StepSpec { number, seed, action });
            }
            if !steps.is_empty() {
                functions.push(FunctionSpec { marks: marks.unwrap_or(0), steps });
            }
        }
        Self { profile, functions }
    }

    /// Removes the steps with these `numbers`, and any function left empty. Returns whether a step was removed.
    pub fn remove_steps(&mut self, numbers: impl Iterator<Item = usize>) -> bool {
        let numbers: HashSet<_> = numbers.collect();
        let mut is_any_removed = false;
        self.functions.retain_mut(|function| {
            is_any_removed |= function.steps.extract_if(.., |step| numbers.contains(&step.number)).count() > 0;
            !function.steps.is_empty()
        });
        is_any_removed
    }
}

/// Whether the op needs only operands, and at most empty regions. [`ControlConstruct`] covers the others.
fn is_standalone(def: &OpDef) -> bool {
    let needs_context = def.has(Trait::Terminator)
        || def.has(Trait::Symbol)
        || !def.regions.is_empty() && !def.has(Trait::NoTerminator);
    !needs_context && def.kind != ops::FOREIGN
}

fn pick_op(sampler: &mut Sampler, kinds: &[OpKind], marks: Option<u64>) -> Option<Candidate> {
    (0..MAX_OP_ATTEMPTS).find_map(|_| {
        let kind = sampler.pick_element(kinds);
        solve_constraints(sampler, kind, marks)
    })
}
