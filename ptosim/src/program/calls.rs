//! Functions and calls. A function's values have fixed slots, so a recursive call saves the frame.

use foldhash::HashMap;
use ptobc::ir::{Op, OpId, StrId, TypeId, ValueId};
use ptobc::schema::{FieldName, fields, ops};
use ptobc::target::is_simt_entry;

use super::{Frame, Label, OpContext, OpEntry, ProgramBuilder, Result, Scalar, ValueSlot};
use crate::limits::{BYTES_PER_STEP, MAX_CALL_DEPTH, MAX_FRAME_BYTES};
use crate::machine::{Interrupt, Machine, Step};
use crate::ops::scalar::Stack;
use crate::ops::simt::compile_entry_call;

/// The index of the kernel in [`Program::functions`](super::Program::functions).
const ENTRY_FUNCTION_INDEX: usize = 0;

/// A call that has not returned.
#[derive(Clone)]
pub struct ActiveCall {
    pub function_index: usize,
    /// The index of the instruction that receives the results.
    pub return_index: usize,
    caller_stack: Stack,
    /// For a recursive call: the caller's values, which the callee overwrites.
    saved_frame: Option<Frame>,
}

impl ActiveCall {
    pub fn is_recursive(&self) -> bool {
        self.saved_frame.is_some()
    }
}

pub const OPS: &[OpEntry] = &[
    (&[ops::FUNC_CALL], compile_call),
    (&[ops::FUNC_CONSTANT], compile_function_constant),
    (&[ops::FUNC_CALL_INDIRECT], compile_indirect_call),
];

/// A function that is compiled, or queued to be. Its index is its value.
pub struct Function {
    pub entry: Label,
    pub parameters: Vec<ValueSlot>,
    results: Vec<ValueSlot>,
    ty: Option<TypeId>,
    /// Covers `parameters` and `results`.
    pub signature_values: ValueSlot,
    /// Covers its other values.
    pub body_values: ValueSlot,
}

#[derive(Default)]
pub struct Functions<'m> {
    /// The functions with a body, by name. Those of the entry function's module take precedence.
    definitions: HashMap<StrId, Op<'m>>,
    /// Keyed by the function and [`ProgramBuilder::is_shared`].
    indices: HashMap<(OpId, bool), usize>,
    queue: Vec<(Op<'m>, bool, usize)>,
}

impl<'m> ProgramBuilder<'m> {
    pub(super) fn compile_entry_function(&mut self, entry: Op<'m>) -> Result {
        let mut modules = self.module.root().modules();
        modules.sort_by_key(|module| module.children().any(|op| op.id() == entry.id()));
        for function in modules.into_iter().flat_map(Op::children).filter(|op| op.kind() == ops::FUNC_FUNC) {
            if let Some(name) = function.attr(fields::SYM_NAME).and_then(|name| name.as_name())
                && function.entry_block(0).is_some()
            {
                self.functions.definitions.insert(name, function);
            }
        }
        self.request_function(entry)?;
        self.program.parameters = self.get_function(ENTRY_FUNCTION_INDEX).parameters.clone();
        while let Some((op, is_shared, index)) = self.functions.queue.pop() {
            self.current_op = op;
            self.is_shared = is_shared;
            let frame_start = self.initial_frame.get_byte_count();
            // A function that is compiled for both values of `is_shared` has separate slots for each.
            self.reset_value_slots(get_parameters(op).zip(self.get_function(index).parameters.clone()));
            self.bind_label(self.get_function(index).entry);
            self.compile_region(0, &self.get_function(index).results.clone())?;
            self.emit(return_from_function)?;
            self.program.functions[index].body_values = self.initial_frame.get_suffix(frame_start);
        }
        Ok(())
    }

    pub fn get_function(&self, index: usize) -> &Function {
        &self.program.functions[index]
    }

    /// Queues `function` for compilation, and returns its index. Its return gives [`Interrupt::Finished`] if no call is
    /// active.
    pub fn request_function(&mut self, function: Op<'m>) -> Result<usize> {
        let key = (function.id(), self.is_shared);
        if let Some(&index) = self.functions.indices.get(&key) {
            return Ok(index);
        }
        let frame_start = self.initial_frame.get_byte_count();
        let (parameter_types, result_types) = function.function_type().unwrap_or_default();
        let parameters = parameter_types.iter().map(|&ty| self.allocate_typed_slot(ty)).collect::<Result<_>>()?;
        let results = result_types.iter().map(|&ty| self.allocate_typed_slot(ty)).collect::<Result<_>>()?;
        let signature_values = self.initial_frame.get_suffix(frame_start);
        let entry = self.create_label();
        let ty = function.type_attr(fields::FUNCTION_TYPE);
        let index = self.program.functions.len();
        let body_values = signature_values;
        self.program.functions.push(Function { entry, parameters, results, ty, signature_values, body_values });
        self.functions.indices.insert(key, index);
        self.functions.queue.push((function, self.is_shared, index));
        Ok(index)
    }
}

fn get_parameters(function: Op<'_>) -> impl Iterator<Item = ValueId> {
    function.entry_block(0).into_iter().flat_map(move |block| function.module().arguments(block))
}

impl<'m> OpContext<'_, 'm> {
    /// The function that the symbol attribute `name` refers to.
    pub fn get_callee_definition(&self, name: FieldName) -> Result<Op<'m>> {
        let symbol = self.find_attr(name).and_then(|symbol| symbol.as_name());
        let callee = symbol.and_then(|symbol| self.functions.definitions.get(&symbol).copied());
        self.require_some(callee, "for a function without a body")
    }
}

fn compile_call(context: &mut OpContext) -> Result {
    let callee = context.get_callee_definition(fields::CALLEE)?;
    if is_simt_entry(callee) {
        return compile_entry_call(context, callee);
    }
    let function_index = context.request_function(callee)?;
    let function_index = context.create_constant(function_index as i64)?;
    emit_call(context, function_index, callee.type_attr(fields::FUNCTION_TYPE), context.get_all_operands())
}

fn compile_function_constant(context: &mut OpContext) -> Result {
    let function = context.get_callee_definition(fields::VALUE)?;
    if is_simt_entry(function) {
        return context.reject("a `pto.simt_entry` function can only be launched by name");
    }
    let function_index = context.request_function(function)?;
    let result = context.get_slot(fields::RESULT)?;
    context.initial_frame.set(result, function_index as u64);
    Ok(())
}

fn compile_indirect_call(context: &mut OpContext) -> Result {
    let function_index = context.get_scalar(fields::CALLEE)?;
    let ty = context.module.type_id(context.get_value(fields::CALLEE)?);
    emit_call(context, function_index, Some(ty), context.get_operand_group(fields::CALLEE_OPERANDS))
}

fn emit_call(context: &mut OpContext, function_index: Scalar, ty: Option<TypeId>, arguments: &[ValueId]) -> Result {
    let arguments = context.get_value_slots(arguments.iter().copied())?;
    let results = context.get_result_slots()?;
    context.emit(move |machine| {
        let function_index = machine.get_bits(function_index) as usize;
        if machine.core.program.functions.get(function_index).is_none_or(|function| function.ty != ty) {
            return machine.fail("`callee` is no function of its type");
        }
        enter_function(machine, function_index, &arguments)
    })?;
    context.emit(move |machine| {
        let core = &mut machine.core;
        let call = core.active_calls.pop().expect("only a return reaches this instruction");
        core.stack = core.stack.end_activation(call.caller_stack);
        let callee_frame = call.saved_frame.map(|saved_frame| std::mem::replace(&mut core.frame, saved_frame));
        let callee = &core.program.functions[call.function_index];
        copy_values(callee_frame.as_ref(), &callee.results, &mut core.frame, &results);
        Ok(())
    })
}

/// Copies `sources` from `source_frame`, or else from `frame`, to `destinations` in `frame`.
fn copy_values(source_frame: Option<&Frame>, sources: &[ValueSlot], frame: &mut Frame, destinations: &[ValueSlot]) {
    for (&source, &destination) in sources.iter().zip(destinations) {
        match source_frame {
            Some(source_frame) => frame.get_bytes_mut(destination).copy_from_slice(source_frame.get_bytes(source)),
            None => frame.copy_value(source, destination),
        }
    }
}

fn enter_function(machine: &mut Machine, function_index: usize, arguments: &[ValueSlot]) -> Step {
    let depth = machine.core.active_calls.len();
    if depth == MAX_CALL_DEPTH {
        return machine.fail(format_args!("calls are nested more than {MAX_CALL_DEPTH} deep"));
    }
    let is_recursive = function_index == ENTRY_FUNCTION_INDEX
        || machine.core.active_calls.iter().any(|call| call.function_index == function_index);
    let saved_byte_count = if is_recursive { machine.core.frame.get_byte_count() } else { 0 };
    if saved_byte_count > MAX_FRAME_BYTES / (depth + 1) {
        return machine
            .fail(format_args!("the values of the active calls exceed the limit of {MAX_FRAME_BYTES} bytes"));
    }
    let activation_id = machine.create_activation_id();
    let core = &mut machine.core;
    let callee = &core.program.functions[function_index];
    let saved_frame = is_recursive.then(|| core.frame.clone());
    copy_values(saved_frame.as_ref(), arguments, &mut core.frame, &callee.parameters);
    let caller_stack = core.stack;
    core.active_calls.push(ActiveCall { function_index, return_index: core.next_index, caller_stack, saved_frame });
    core.stack = caller_stack.start_activation(activation_id);
    core.next_index = core.program.get_label_index(callee.entry);
    machine.count_steps((saved_byte_count / BYTES_PER_STEP) as u64)
}

fn return_from_function(machine: &mut Machine) -> Step {
    machine.core.next_index = machine.core.active_calls.last().ok_or(Interrupt::Finished)?.return_index;
    Ok(())
}
