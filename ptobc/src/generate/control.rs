//! Loops, conditionals and branches around other steps.

use pto_schema::{OpKind, fields, ops};

use super::build::FunctionBuilder;
use crate::ir::{BlockId, Module, OpBuilder, OpId, TypeId, ValueId};

#[derive(Clone, Copy)]
pub enum ControlConstruct {
    For,
    If,
    While,
    IndexSwitch,
    /// A region of several blocks, in which a use textually precedes its definition.
    Branches,
}

impl ControlConstruct {
    pub const ALL: [Self; 5] = [Self::For, Self::If, Self::While, Self::IndexSwitch, Self::Branches];
}

type BodyCallback<'a, 'm> = &'a mut dyn FnMut(&mut FunctionBuilder<'m>);

impl<'m> FunctionBuilder<'m> {
    /// Appends the construct; `build_body` appends the ops within it.
    pub fn build_construct(&mut self, construct: ControlConstruct, build_body: BodyCallback<'_, 'm>) {
        let types: Vec<_> = (0..self.sampler.rng.usize(..3))
            .map(|_| self.sampler.sample_scalar_type(|ty| ty.bits() != Some(8)))
            .collect();
        let initial_values = self.pick_values(&types);
        let op = match construct {
            ControlConstruct::For => {
                let induction_type = self.sampler.pick_element(&[TypeId::INDEX, TypeId::I32]);
                let [lower, upper, step] = [0, 64, 4].map(|bound| self.build_constant(induction_type, bound));
                let body = self.build_yielding_block(&[&[induction_type], &types[..]].concat(), &types, build_body);
                let loop_op = self
                    .start_op(ops::SCF_FOR)
                    .operands(fields::LOWER_BOUND, lower)
                    .operands(fields::UPPER_BOUND, upper)
                    .operands(fields::STEP, step);
                loop_op.operands(fields::INIT_ARGS, initial_values).region(&[body])
            }
            ControlConstruct::If => {
                let condition = self.pick_value(TypeId::I1);
                let then_block = self.build_yielding_block(&[], &types, build_body);
                let has_else = !types.is_empty() || self.sampler.rng.bool();
                let else_block =
                    if has_else { Some(self.build_yielding_block(&[], &types, &mut |_| {})) } else { None };
                self.start_op(ops::SCF_IF)
                    .operand(fields::CONDITION, condition)
                    .region(&[then_block])
                    .region(else_block.as_slice())
            }
            ControlConstruct::While => {
                let before = self.get_module().add_block(&types);
                self.fill_block(before, |builder| {
                    let condition = builder.pick_value(TypeId::I1);
                    let forwarded_values = builder.pick_values(&types);
                    builder
                        .start_op(ops::SCF_CONDITION)
                        .operand(fields::CONDITION, condition)
                        .operands(fields::ARGS, forwarded_values)
                        .finish()
                });
                let after = self.build_yielding_block(&types, &types, build_body);
                self.start_op(ops::SCF_WHILE).operands(fields::INITS, initial_values).region(&[before]).region(&[after])
            }
            ControlConstruct::IndexSwitch => {
                let selector = self.pick_value(TypeId::INDEX);
                let case_value = self.sampler.sample_number();
                let default = self.build_yielding_block(&[], &types, &mut |_| {});
                let case = self.build_yielding_block(&[], &types, build_body);
                let cases = self.get_module().int_array(TypeId::I64, [case_value]);
                self.start_op(ops::SCF_INDEX_SWITCH)
                    .operand(fields::ARG, selector)
                    .attr(fields::CASES, cases)
                    .region(&[default])
                    .region(&[case])
            }
            ControlConstruct::Branches => {
                let blocks = self.build_branches(&types, build_body);
                self.start_op(ops::SCF_EXECUTE_REGION).region(&blocks)
            }
        };
        let op = op.results(types).finish();
        self.append_op(op);
    }

    /// Three blocks. Control flows from the first to the last, and from there to the second.
    fn build_branches(&mut self, types: &[TypeId], build_body: BodyCallback<'_, 'm>) -> [BlockId; 3] {
        let [entry, exit, body_block] = [&[], types, &[]].map(|arguments| self.get_module().add_block(arguments));
        self.fill_block(entry, |builder| builder.start_op(ops::CF_BR).successor(body_block).finish());
        let mut late_definition = None;
        self.fill_block(body_block, |builder| {
            build_body(builder);
            late_definition = builder.build_constant(TypeId::I32, -1);
            let true_operands = builder.pick_values(types);
            let false_operands = builder.pick_values(types);
            if builder.sampler.rng.bool() {
                let condition = builder.pick_value(TypeId::I1);
                let branch = builder.start_op(ops::CF_COND_BR).operand(fields::CONDITION, condition);
                branch
                    .operands(fields::TRUE_DEST_OPERANDS, true_operands)
                    .operands(fields::FALSE_DEST_OPERANDS, false_operands)
                    .successor(exit)
                    .successor(exit)
                    .finish()
            } else {
                let no_cases = builder.get_module().int_array(TypeId::I32, []);
                let switch = builder
                    .start_op(ops::CF_SWITCH)
                    .operands(fields::FLAG, late_definition)
                    .attr(fields::CASE_OPERAND_SEGMENTS, no_cases);
                switch.operands(fields::DEFAULT_OPERANDS, true_operands).successor(exit).finish()
            }
        });
        self.fill_block(exit, |builder| {
            let early_use = builder
                .start_op(ops::ARITH_ADDI)
                .operands(fields::LHS, late_definition)
                .operands(fields::RHS, late_definition)
                .results([TypeId::I32])
                .finish();
            builder.append_op(early_use);
            builder.build_yield(types)
        });
        [entry, exit, body_block]
    }

    fn get_module(&mut self) -> &mut Module {
        self.sampler.module
    }

    fn start_op(&mut self, kind: OpKind) -> OpBuilder<'_> {
        self.get_module().build(kind)
    }

    fn pick_values(&mut self, types: &[TypeId]) -> Vec<ValueId> {
        types.iter().map(|&ty| self.pick_value(ty)).collect()
    }

    fn build_yield(&mut self, types: &[TypeId]) -> OpId {
        let values = self.pick_values(types);
        self.start_op(ops::SCF_YIELD).operands(fields::RESULTS, values).finish()
    }

    fn build_yielding_block(
        &mut self,
        arguments: &[TypeId],
        yielded: &[TypeId],
        build_body: BodyCallback<'_, 'm>,
    ) -> BlockId {
        let block = self.get_module().add_block(arguments);
        self.fill_block(block, |builder| {
            build_body(builder);
            builder.build_yield(yielded)
        });
        block
    }

    /// `build_ops` appends the ops of `block`, and returns its terminator.
    fn fill_block(&mut self, block: BlockId, build_ops: impl FnOnce(&mut Self) -> OpId) {
        let outer_ops = std::mem::take(&mut self.block_ops);
        let visible_count = self.visible_values.len();
        self.visible_values.extend(self.sampler.module.arguments(block));
        let terminator = build_ops(self);
        self.append_op(terminator);
        self.sampler.module.set_ops(block, &std::mem::replace(&mut self.block_ops, outer_ops));
        self.visible_values.truncate(visible_count);
    }
}
