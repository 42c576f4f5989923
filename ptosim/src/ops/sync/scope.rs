//! Vector scopes, and the barriers within one.

use ptobc::schema::ops::*;
use ptobc::schema::{MemBar, Pipe, fields};

use crate::program::{OpContext, OpEntry, Result};

pub const OPS: &[OpEntry] =
    &[(&[PTO_VECSCOPE, PTO_STRICT_VECSCOPE], compile_vector_scope), (&[PTO_MEM_BAR], compile_memory_barrier)];

/// The scope has one instruction on the vector pipe before its body, and one after.
fn compile_vector_scope(context: &mut OpContext) -> Result {
    let captures = context.get_all_operands();
    let captures = context.get_value_slots(captures.iter().copied())?;
    let arguments = context.get_argument_slots(0)?;
    context.emit_copies(&captures, &arguments)?;
    context.emit_on_pipe(Some(Pipe::V), |machine| {
        machine.begin_vector_scope();
        Ok(())
    })?;
    context.compile_region(0, &[])?;
    context.emit_on_pipe(Some(Pipe::V), |machine| {
        machine.end_vector_scope();
        Ok(())
    })
}

fn compile_memory_barrier(context: &mut OpContext) -> Result {
    let barrier: MemBar = context.get_case(fields::KIND)?;
    context.emit(move |machine| {
        machine.apply_memory_barrier(barrier);
        Ok(())
    })
}
