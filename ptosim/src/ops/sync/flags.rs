//! Flags between two pipes of one core.

use std::fmt;

use ptobc::ir::OpId;
use ptobc::schema::ops::*;
use ptobc::schema::{Pipe, fields};
use ptobc::target::EVENT_ID_COUNT;

use super::signals::Semaphore;
use crate::machine::{CoreId, Interrupt, Machine, Step};
use crate::program::{OpContext, OpEntry, Result};

pub const OPS: &[OpEntry] = &[
    (&[PTO_SET_FLAG, PTO_SET_FLAG_DYN, PTO_RECORD_EVENT], |context| compile_flag(context, true)),
    (&[PTO_WAIT_FLAG, PTO_WAIT_FLAG_DYN, PTO_WAIT_EVENT], |context| compile_flag(context, false)),
];

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Flag {
    core: CoreId,
    source: Pipe,
    sink: Pipe,
    id: u8,
}

impl fmt::Display for Flag {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "[<{}>, <{}>, <EVENT_ID{}>]", self.source.name(), self.sink.name(), self.id)
    }
}

#[derive(Default)]
pub struct FlagState {
    /// Only a run without checks can have more than one set pending.
    sets: Semaphore,
    /// The set that no wait has consumed yet.
    pending_set: Option<OpId>,
}

fn compile_flag(context: &mut OpContext, is_set: bool) -> Result {
    let source = context.get_single_pipe(&[fields::SRC_PIPE, fields::SRC_OP])?;
    let sink = context.get_single_pipe(&[fields::DST_PIPE, fields::DST_OP])?;
    let event_id = context.get_scalar_or(fields::EVENT_ID, 0)?;
    context.emit_on_pipe(Some(if is_set { source } else { sink }), move |machine| {
        let id = machine.get_int(event_id);
        if !(0..EVENT_ID_COUNT as i64).contains(&id) {
            return machine.fail(format_args!("the event id is {id}; expected 0 to {}", EVENT_ID_COUNT - 1));
        }
        let flag = Flag { core: machine.core.id, source, sink, id: id as u8 };
        if is_set { set_flag(machine, flag) } else { wait_for_flag(machine, flag) }
    })
}

/// A wait that is issued between two sets separates them, even if the first pipe may run ahead of it. PTOAS and pto-isa
/// reuse ids in that way.
fn set_flag(machine: &mut Machine, flag: Flag) -> Step {
    let token = machine.release_token(flag.source);
    let op = machine.get_current_op().id();
    let state = machine.sync.flags.entry(flag).or_default();
    state.sets.push_token(token);
    match state.pending_set.replace(op) {
        Some(earlier_set) if machine.has_checks() => {
            let error = machine
                .make_error(format_args!("the flag {flag} is set twice without a wait in between"))
                .with_related_op(machine.environment.module.op(earlier_set), "the earlier set")
                .with_note(format!("put `pto.wait_flag{flag}` between them, or use another event id"));
            Err(Interrupt::Failed(error))
        }
        _ => Ok(()),
    }
}

fn wait_for_flag(machine: &mut Machine, flag: Flag) -> Step {
    let state = machine.sync.flags.entry(flag).or_default();
    let Some(token) = state.sets.pop_token() else {
        return machine.wait(format_args!("{} waits for a `pto.set_flag{flag}` that never runs", flag.sink.name()));
    };
    state.pending_set = None;
    machine.acquire_token(flag.sink, &token);
    Ok(())
}
