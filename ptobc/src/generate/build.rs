//! Builds the ops of a `ModuleSpec`.

use pto_schema::{AttrKind, EnumKind, OpKind, fields, ops};

use super::candidate::Candidate;
use super::sample::Sampler;
use super::solve::solve_constraints;
use super::spec::{FunctionSpec, ModuleSpec, StepAction, StepSpec};
use crate::ir::{Attr, AttrId, BlockId, Module, OpId, Region, Type, TypeId, ValueId};

/// The function that every module declares as the target of symbol attributes. It has no arguments or results.
pub const CALLEE_NAME: &str = "callee";

pub fn build_module(module: &mut Module, spec: &ModuleSpec) {
    let mut sampler = Sampler::new(module, spec.profile, 0);
    let mut top_level_ops = vec![build_callee(&mut sampler)];
    let mut nested_functions = Vec::new();
    for (index, function) in spec.functions.iter().enumerate() {
        let mut builder = FunctionBuilder::new(Sampler::new(module, spec.profile, function.steps[0].seed));
        let function_op = builder.build_function(index, function);
        if builder.sampler.sample_one_in(8) {
            nested_functions.push(function_op)
        } else {
            top_level_ops.push(function_op)
        }
    }
    let mut sampler = Sampler::new(module, spec.profile, spec.functions.first().map_or(0, |first| first.steps[0].seed));
    if !nested_functions.is_empty() {
        nested_functions.push(build_callee(&mut sampler));
        top_level_ops.push(wrap_in_module(&mut sampler, &nested_functions));
    }
    let root = wrap_in_module(&mut sampler, &top_level_ops);
    module.set_root(root);
}

fn wrap_in_module(sampler: &mut Sampler, functions: &[OpId]) -> OpId {
    let body = sampler.module.add_block(&[]);
    sampler.module.set_ops(body, functions);
    let module = sampler.module.build(ops::BUILTIN_MODULE).region(&[body]).finish();
    sampler.decorate_op(module);
    module
}

fn build_callee(sampler: &mut Sampler) -> OpId {
    let name = sampler.intern_string_attr(CALLEE_NAME);
    let visibility = sampler.intern_string_attr("private");
    let ty = intern_function_type(sampler.module, &[]);
    sampler
        .module
        .build(ops::FUNC_FUNC)
        .attr(fields::SYM_NAME, name)
        .attr(fields::SYM_VISIBILITY, visibility)
        .attr(fields::FUNCTION_TYPE, ty)
        .region(&[])
        .finish()
}

fn intern_function_type(module: &mut Module, inputs: &[TypeId]) -> AttrId {
    let ty = module.intern_type(Type::Function { inputs: inputs.into(), results: [].into() });
    module.intern_attr(Attr::Type(ty))
}

/// The state of a function under construction.
pub struct FunctionBuilder<'m> {
    pub sampler: Sampler<'m>,
    /// Placeholders, until the function's arguments are all known.
    arguments: Vec<ValueId>,
    /// The other values that the next op may use.
    pub visible_values: Vec<ValueId>,
    /// The ops of the innermost block.
    pub block_ops: Vec<OpId>,
    /// Every op created for the function, at any depth.
    all_ops: Vec<OpId>,
    step_number: usize,
}

impl<'m> FunctionBuilder<'m> {
    fn new(sampler: Sampler<'m>) -> Self {
        Self {
            sampler,
            arguments: Vec::new(),
            visible_values: Vec::new(),
            block_ops: Vec::new(),
            all_ops: Vec::new(),
            step_number: 0,
        }
    }

    fn build_function(&mut self, index: usize, spec: &FunctionSpec) -> OpId {
        let marks = pto_schema::marks()
            .iter()
            .enumerate()
            .filter(|(bit, _)| spec.marks >> bit & 1 == 1)
            .map(|(_, mark)| mark.as_str());
        let (wrappers, attributes): (Vec<_>, Vec<_>) =
            marks.partition(|mark| OpKind::from_name(mark.as_bytes()).is_some());
        self.build_steps(&spec.steps);
        self.step_number = spec.steps[0].number;
        for kind in wrappers.iter().filter_map(|name| OpKind::from_name(name.as_bytes())) {
            let nested_ops = std::mem::take(&mut self.block_ops);
            let wrapper = solve_constraints(&mut self.sampler, kind, None);
            self.visible_values.clear();
            if let Some(wrapper) = wrapper {
                self.build_candidate(&wrapper, &nested_ops);
            }
        }
        let terminator = self.sampler.module.build(ops::FUNC_RETURN).finish();
        self.append_op(terminator);
        let (inputs, entry) = self.build_entry_block();
        let name = [format!("kernel{index}").as_bytes(), self.sampler.sample_name_suffix()].concat();
        let name = self.sampler.intern_string_attr(name);
        let ty = intern_function_type(self.sampler.module, &inputs);
        let function = self
            .sampler
            .module
            .build(ops::FUNC_FUNC)
            .attr(fields::SYM_NAME, name)
            .attr(fields::FUNCTION_TYPE, ty)
            .region(&[entry])
            .finish();
        for mark in attributes {
            let (name, value) = self.build_mark_attr(mark);
            self.sampler.module.set_attr(function, name, value);
        }
        self.append_op(function);
        function
    }

    /// Creates the entry block from `block_ops`, and replaces each placeholder with a block argument.
    fn build_entry_block(&mut self) -> (Vec<TypeId>, BlockId) {
        let module = &mut *self.sampler.module;
        let inputs: Vec<_> = self.arguments.iter().map(|&argument| module.type_id(argument)).collect();
        let entry = module.add_block(&inputs);
        module.set_ops(entry, &self.block_ops);
        for &op in &self.all_ops {
            for (index, operand) in module.op(op).operands().to_vec().into_iter().enumerate() {
                let position = self.arguments.iter().position(|&placeholder| placeholder == operand);
                if let Some(argument) = position.and_then(|position| module.arguments(entry).nth(position)) {
                    module.set_operand(op, index, argument);
                }
            }
        }
        (inputs, entry)
    }

    /// The attribute for `mark`, which is `name` for a unit attribute, or `pto.name=case` for the enum of that name.
    fn build_mark_attr(&mut self, mark: &'static str) -> (&'static str, Option<AttrId>) {
        let Some((name, case)) = mark.split_once('=') else { return (mark, self.sampler.sample_attr(AttrKind::Unit)) };
        let kind = EnumKind::from_name(name.trim_start_matches("pto.").as_bytes());
        (name, kind.and_then(|kind| Some(self.sampler.module.enum_case(kind, kind.def().value_of(case.as_bytes())?))))
    }

    pub fn build_steps(&mut self, mut steps: &[StepSpec]) {
        while let Some(step) = steps.split_off_first() {
            self.sampler.rng.seed(!step.seed);
            self.step_number = step.number;
            match step.action {
                StepAction::Op(ref op) => self.build_candidate(op, &[]),
                StepAction::Control(construct, length) => {
                    let nested_steps = steps.split_off(..length.min(steps.len())).unwrap_or_default();
                    self.build_construct(construct, &mut |builder| {
                        builder.build_steps(nested_steps);
                        builder.step_number = step.number;
                    });
                }
            }
        }
    }

    /// Appends `op`. Its first region, if it has any, contains `nested_ops`.
    fn build_candidate(&mut self, op: &Candidate, mut nested_ops: &[OpId]) {
        let operands: Vec<_> = op
            .iter_operands()
            .map(|slot| {
                slot.constant
                    .and_then(|value| self.build_constant(slot.ty, value))
                    .unwrap_or_else(|| self.pick_value(slot.ty))
            })
            .collect();
        let module = &mut *self.sampler.module;
        let build_region = |_| {
            let block = module.add_block(&[]);
            module.set_ops(block, std::mem::take(&mut nested_ops));
            module.add_region(&[block])
        };
        let regions: Vec<Region> = op.kind.def().regions.iter().map(build_region).collect();
        let signature = module.intern_signature(&mut op.build_signature());
        let op = module.add_op(signature, &operands, &regions, &[]);
        self.append_op(op);
    }

    /// Appends the op to the innermost block.
    pub fn append_op(&mut self, op: OpId) {
        self.sampler.module.set_offset(op, self.step_number);
        self.sampler.decorate_op(op);
        self.visible_values.extend(self.sampler.module.op(op).results());
        self.block_ops.push(op);
        self.all_ops.push(op);
    }

    pub fn build_constant(&mut self, ty: TypeId, value: i64) -> Option<ValueId> {
        let value = self.sampler.intern_number_attr(ty, value)?;
        let op = self.sampler.module.build(ops::ARITH_CONSTANT).attr(fields::VALUE, value).results([ty]).finish();
        self.append_op(op);
        self.visible_values.pop()
    }

    /// An earlier value of this type, or else a new argument of the function.
    pub fn pick_value(&mut self, ty: TypeId) -> ValueId {
        let module = &mut *self.sampler.module;
        let candidates: Vec<_> = self
            .visible_values
            .iter()
            .chain(&self.arguments)
            .copied()
            .filter(|&value| module.type_id(value) == ty)
            .collect();
        let reused = self.sampler.rng.choice(candidates).filter(|_| self.sampler.rng.u32(..4) > 0);
        reused.unwrap_or_else(|| {
            self.arguments.push(module.add_placeholder(ty));
            self.arguments[self.arguments.len() - 1]
        })
    }
}
