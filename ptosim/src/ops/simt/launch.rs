//! The ops that start threads.

use ptobc::ir::{Op, ValueId};
use ptobc::schema::ops::*;
use ptobc::schema::{Pipe, fields};
use ptobc::target::{Core, MAX_THREADS};

use super::threads::{ThreadCode, run_threads};
use crate::machine::Interrupt;
use crate::program::{OpContext, OpEntry, Result};

pub const OPS: &[OpEntry] = &[
    (&[PTO_STORE_VFSIMT_INFO], emit_dimensions),
    (&[PTO_SIMT_LAUNCH], |context| {
        emit_dimensions(context)?;
        let entry = context.get_callee_definition(fields::CALLEE)?;
        let arguments = context.get_operand_group(fields::ARGS);
        emit_entry_launch(context, entry, arguments)
    }),
    (&[PTO_SECTION_SIMT], compile_section),
];

fn emit_dimensions(context: &mut OpContext) -> Result {
    let axes = [fields::DIM_X, fields::DIM_Y, fields::DIM_Z];
    let dimensions = axes.iter().map(|&axis| context.get_scalar_or(axis, 0)).collect::<Result<Vec<_>>>()?;
    context.emit(move |machine| {
        if machine.core.simt.thread_index.is_some() {
            return machine.fail("a SIMT thread cannot configure a launch");
        }
        machine.core.simt.dimensions = Some(std::array::from_fn(|axis| machine.get_int(dimensions[axis])));
        Ok(())
    })
}

/// Compiles a `func.call` of `entry`, a `pto.simt_entry` function.
pub fn compile_entry_call<'m>(context: &mut OpContext<'_, 'm>, entry: Op<'m>) -> Result {
    let arguments = context.get_all_operands();
    if context.op.results().len() > 0 {
        return context.reject("a `pto.simt_entry` function cannot return values");
    }
    match context.core {
        Core::Vector => emit_entry_launch(context, entry, arguments),
        Core::Cube if context.is_shared => Ok(()),
        Core::Cube => context.reject("the cube core cannot launch SIMT threads"),
    }
}

fn emit_entry_launch<'m>(context: &mut OpContext<'_, 'm>, entry: Op<'m>, arguments: &[ValueId]) -> Result {
    let max_thread_count = entry.int(fields::PTO_SIMT_MAX_THREADS).map_or(MAX_THREADS, |count| count.min(MAX_THREADS));
    let was_shared = std::mem::replace(&mut context.is_shared, false);
    let function_index = context.request_function(entry)?;
    context.is_shared = was_shared;
    let arguments = context.get_value_slots(arguments.iter().copied())?;
    let parameters = context.get_function(function_index).parameters.clone();
    context.emit_copies(&arguments, &parameters)?;
    context.emit_on_pipe(Some(Pipe::V), move |machine| {
        let function = &machine.core.program.functions[function_index];
        run_threads(machine, ThreadCode { entry: function.entry, values: function.body_values, max_thread_count })
    })
}

fn compile_section(context: &mut OpContext) -> Result {
    emit_dimensions(context)?;
    let entry = context.create_label();
    let launch = context.create_label();
    context.emit_jump(launch)?;
    context.bind_label(entry);
    let frame_start = context.initial_frame.get_byte_count();
    let was_shared = std::mem::replace(&mut context.is_shared, false);
    context.compile_region(0, &[])?;
    context.is_shared = was_shared;
    context.emit(|_| Err(Interrupt::Finished))?;
    let code =
        ThreadCode { entry, values: context.initial_frame.get_suffix(frame_start), max_thread_count: MAX_THREADS };
    context.bind_label(launch);
    context.emit_on_pipe(Some(Pipe::V), move |machine| run_threads(machine, code))
}
