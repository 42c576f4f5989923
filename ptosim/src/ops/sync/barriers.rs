//! Barriers, buffer tokens and cache maintenance.

use ptobc::schema::ops::*;
use ptobc::schema::{Pipe, fields};

use crate::program::{OpContext, OpEntry, Result};

const BUFFER_ID_COUNT: u64 = 32;

pub const OPS: &[OpEntry] = &[
    (&[PTO_BARRIER, PTO_BARRIER_SYNC], |context| {
        let pipe = context.get_pipe_or_all(&[fields::PIPE, fields::OP_TYPE])?;
        emit_barrier(context, pipe)
    }),
    (&[PTO_TSYNC, PTO_FENCE_BARRIER_ALL], |context| {
        context.mark_read(&[fields::EVENTS, fields::SCOPE]);
        emit_barrier(context, Pipe::All)
    }),
    (&[PTO_DSB], |context| {
        context.mark_read(&[fields::MEM]);
        emit_barrier(context, Pipe::S)
    }),
    (&[PTO_GET_BUF, PTO_RLS_BUF, PTO_GET_BUF_DYN, PTO_RLS_BUF_DYN], compile_buffer_token),
    // The simulator has no caches, and keeps the task scheduler's signals itself.
    (&[PTO_DCCI, PTO_CMO_CACHEINVALID, PTO_SET_FFTS], |context| {
        context.mark_read(&[fields::PTR, fields::CACHE, fields::DST, fields::ADDR, fields::SPACE, fields::FFTS]);
        Ok(())
    }),
];

pub fn emit_barrier(context: &mut OpContext, pipe: Pipe) -> Result {
    context.emit_on_pipe(Some(pipe), move |machine| {
        machine.drain_pipe(pipe);
        Ok(())
    })
}

/// An acquisition waits for the releases that precede it in program order. With `mode = 1` it does not wait.
fn compile_buffer_token(context: &mut OpContext) -> Result {
    let pipe = context.get_single_pipe(&[fields::OP_TYPE])?;
    let buffer_id = context.get_scalar_or(fields::BUF_ID, 0)?;
    let mode = context.find_int(fields::MODE).unwrap_or(0);
    context.require_some((mode <= 1).then_some(()), format_args!("with the mode {mode}"))?;
    let is_release = matches!(context.op.kind(), PTO_RLS_BUF | PTO_RLS_BUF_DYN);
    context.emit_on_pipe(Some(pipe), move |machine| {
        let id = machine.get_bits(buffer_id);
        if id >= BUFFER_ID_COUNT {
            return machine.fail(format_args!("the buffer id is {}; expected 0 to {}", id as i64, BUFFER_ID_COUNT - 1));
        }
        let key = (machine.core.id, id);
        let mut token = machine.sync.buffer_tokens.remove(&key).unwrap_or_default();
        if is_release {
            token.join_with(&machine.release_token(pipe));
        } else if mode == 0 {
            machine.acquire_token(pipe, &token);
        }
        machine.sync.buffer_tokens.insert(key, token);
        Ok(())
    })
}
