//! Structured control flow, branches and sections.

use ptobc::ir::{BlockId, Op};
use ptobc::schema::fields;
use ptobc::schema::ops::*;
use ptobc::target::get_section_core;

use super::{Label, OpContext, OpEntry, ProgramBuilder, Result, Scalar, ValueSlot};
use crate::ops::simt::{converge_lanes, may_exchange_lanes};

pub const OPS: &[OpEntry] = &[
    (&[SCF_FOR], compile_for),
    (&[SCF_IF], compile_if),
    (&[SCF_WHILE], compile_while),
    (&[SCF_INDEX_SWITCH], compile_index_switch),
    (&[SCF_EXECUTE_REGION, PTO_FUSION_REGION], |context| {
        let results = context.get_result_slots()?;
        context.compile_region(0, &results)
    }),
    (&[PTO_SECTION_CUBE, PTO_SECTION_VECTOR], compile_section),
];

impl<'m> ProgramBuilder<'m> {
    pub fn get_result_slots(&mut self) -> Result<Vec<ValueSlot>> {
        self.get_value_slots(self.current_op.results())
    }

    /// The slots of the entry block's arguments, for the region of the current op with the index `region_index`.
    pub fn get_argument_slots(&mut self, region_index: usize) -> Result<Vec<ValueSlot>> {
        let module = self.module;
        self.get_value_slots(
            self.current_op.entry_block(region_index).into_iter().flat_map(|block| module.arguments(block)),
        )
    }

    /// Compiles a region of the current op. Its yielded values are copied to `results`, and execution then continues at
    /// the next instruction.
    pub fn compile_region(&mut self, region_index: usize, results: &[ValueSlot]) -> Result {
        let parent = self.current_op;
        let blocks = self.module.blocks(parent.regions()[region_index]);
        let exit = self.create_label();
        for &block in blocks {
            let label = self.create_label();
            self.block_labels.insert(block, label);
        }
        let may_exchange = blocks.len() > 1 && may_exchange_lanes(parent);
        for &block in blocks {
            self.bind_label(self.block_labels[&block]);
            match self.compile_block(block)? {
                Some(branch) if !branch.successors().is_empty() => self.compile_branch(branch, may_exchange)?,
                terminator => {
                    let yielded = self.get_value_slots(terminator.iter().flat_map(|op| op.operands()).copied())?;
                    self.emit_copies(&yielded, results)?;
                    if Some(&block) != blocks.last() {
                        self.emit_jump(exit)?;
                    }
                }
            }
            self.current_op = parent;
        }
        self.bind_label(exit);
        Ok(())
    }

    /// `may_exchange` tells whether the region of `branch` may exchange values among SIMT lanes.
    fn compile_branch(&mut self, branch: Op<'m>, may_exchange: bool) -> Result {
        self.current_op = branch;
        let edge_labels: Vec<_> = branch.edges().map(|_| self.create_label()).collect();
        // The first edge directly follows, so it is taken by default.
        match branch.kind() {
            CF_BR => {}
            CF_COND_BR => {
                let condition = self.get_value_scalar(branch.operands()[0])?;
                self.emit_jump_unless(condition, edge_labels[1])?;
            }
            CF_SWITCH => {
                let selector = self.get_value_scalar(branch.operands()[0])?;
                let values = branch.attr(fields::CASE_VALUES).and_then(|values| self.module.ints(values));
                self.emit_switch(selector, values.unwrap_or_default(), &edge_labels[1..])?;
            }
            _ => return self.reject("the simulator does not implement this op"),
        }
        for ((successor, operands), label) in branch.edges().zip(edge_labels) {
            self.bind_label(label);
            let sources = self.get_value_slots(operands.iter().copied())?;
            let destinations = self.get_value_slots(self.module.arguments(successor))?;
            self.emit_copies(&sources, &destinations)?;
            let target = self.block_labels[&successor];
            let is_backward = self.program.get_label_index(target) <= self.program.instructions.len();
            if is_backward && may_exchange {
                self.emit(converge_lanes)?;
            }
            self.emit_jump(target)?;
        }
        Ok(())
    }

    pub fn emit_jump_unless(&mut self, condition: Scalar, label: Label) -> Result {
        self.emit(move |machine| {
            if !machine.get_bool(condition) {
                machine.core.jump_to(label);
            }
            Ok(())
        })
    }

    /// Jumps to the label of the first of `values` that equals `selector`, if there is one.
    fn emit_switch(&mut self, selector: Scalar, values: Vec<i64>, labels: &[Label]) -> Result {
        let cases: Vec<_> = values.into_iter().zip(labels.iter().copied()).collect();
        let unused_bit_count = 64 - selector.get_bit_width();
        self.emit(move |machine| {
            let selected = machine.get_int(selector);
            if let Some(&(_, label)) = cases.iter().find(|&&(value, _)| (value ^ selected) << unused_bit_count == 0) {
                machine.core.jump_to(label);
            }
            Ok(())
        })
    }

    fn get_entry_block(&self, region_index: usize) -> Result<BlockId> {
        self.require_some(self.current_op.entry_block(region_index), "with an empty region")
    }
}

fn compile_for(context: &mut OpContext) -> Result {
    let lower_bound = context.get_scalar(fields::LOWER_BOUND)?;
    let upper_bound = context.get_scalar(fields::UPPER_BOUND)?;
    let step = context.get_scalar(fields::STEP)?;
    let initial_values = context.get_operand_group(fields::INIT_ARGS);
    let initial_values = context.get_value_slots(initial_values.iter().copied())?;
    let arguments = context.get_argument_slots(0)?;
    let counter = arguments[0].to_scalar(lower_bound.get_bit_width());
    let carried = &arguments[1..];
    let body = context.create_label();
    let exit = context.create_label();

    context.emit_copies(&initial_values, carried)?;
    context.emit(move |machine| {
        let first = machine.get_int(lower_bound);
        machine.set_int(counter, first);
        if first >= machine.get_int(upper_bound) {
            machine.core.jump_to(exit);
        } else if machine.get_int(step) <= 0 {
            return machine.fail(format_args!("the step is {}; it must be positive", machine.get_int(step)));
        }
        Ok(())
    })?;
    context.bind_label(body);
    context.compile_region(0, carried)?;
    if may_exchange_lanes(context.op) {
        context.emit(converge_lanes)?;
    }
    context.emit(move |machine| {
        let next = machine.get_int(counter).saturating_add(machine.get_int(step));
        if next < machine.get_int(upper_bound) {
            machine.set_int(counter, next);
            machine.core.jump_to(body);
        }
        Ok(())
    })?;
    context.bind_label(exit);
    context.op.results().zip(carried).try_for_each(|(result, &slot)| context.alias_value(result, slot))
}

fn compile_if(context: &mut OpContext) -> Result {
    let condition = context.get_scalar(fields::CONDITION)?;
    let results = context.get_result_slots()?;
    let else_label = context.create_label();
    let exit = context.create_label();
    context.emit_jump_unless(condition, else_label)?;
    context.compile_region(0, &results)?;
    if context.op.entry_block(1).is_some() {
        context.emit_jump(exit)?;
    }
    context.bind_label(else_label);
    context.compile_region(1, &results)?;
    context.bind_label(exit);
    Ok(())
}

fn compile_while(context: &mut OpContext) -> Result {
    let initial_values = context.get_all_operands();
    let initial_values = context.get_value_slots(initial_values.iter().copied())?;
    let before_arguments = context.get_argument_slots(0)?;
    let after_arguments = context.get_argument_slots(1)?;
    let header = context.create_label();
    let exit = context.create_label();

    context.emit_copies(&initial_values, &before_arguments)?;
    context.bind_label(header);
    let before_block = context.get_entry_block(0)?;
    let terminator = context.compile_block(before_block)?;
    let operands = context.require_some(terminator, "without `scf.condition`")?.operands();
    let operands = context.get_value_slots(operands.iter().copied())?;
    context.emit_copies(&operands[1..], &after_arguments)?;
    context.emit_jump_unless(operands[0].to_scalar(1), exit)?;
    context.compile_region(1, &before_arguments)?;
    if may_exchange_lanes(context.op) {
        context.emit(converge_lanes)?;
    }
    context.emit_jump(header)?;
    context.bind_label(exit);
    context.op.results().zip(after_arguments).try_for_each(|(result, slot)| context.alias_value(result, slot))
}

fn compile_index_switch(context: &mut OpContext) -> Result {
    let selector = context.get_scalar(fields::ARG)?;
    let values = context.find_attr(fields::CASES).and_then(|values| context.module.ints(values));
    let results = context.get_result_slots()?;
    let labels: Vec<_> = context.op.regions().iter().map(|_| context.create_label()).collect();
    let exit = context.create_label();
    context.emit_switch(selector, values.unwrap_or_default(), &labels[1..])?;
    for (region_index, label) in labels.into_iter().enumerate() {
        context.bind_label(label);
        context.compile_region(region_index, &results)?;
        context.emit_jump(exit)?;
    }
    context.bind_label(exit);
    Ok(())
}

fn compile_section(context: &mut OpContext) -> Result {
    if get_section_core(context.op) != Some(context.core) {
        return Ok(());
    }
    let was_shared = std::mem::replace(&mut context.is_shared, false);
    context.compile_region(0, &[])?;
    context.is_shared = was_shared;
    Ok(())
}
