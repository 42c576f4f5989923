//! Flags, barriers and signals between cores.
//!
//! Each of these ops releases or acquires a [`Token`] on its pipe. A wait blocks with or without checks.

mod barriers;
mod flags;
mod scope;
mod signals;

use foldhash::HashMap;
use ptobc::ir::Op;
use ptobc::schema::{FieldName, Pipe};
use ptobc::target::{get_pipe_attr, get_pipe_index};
pub use signals::{Signals, waits_for_other_blocks};

use crate::checks::Token;
use crate::machine::CoreId;
use crate::program::{OpContext, OpEntry, Result};

pub const TABLES: &[&[OpEntry]] = &[barriers::OPS, flags::OPS, scope::OPS, signals::OPS];

/// The sync state of one block.
#[derive(Default)]
pub struct State {
    flags: HashMap<flags::Flag, flags::FlagState>,
    /// By core and buffer id: the work of all releases so far.
    buffer_tokens: HashMap<(CoreId, u64), Token>,
    pub signals: Signals,
}

pub fn is_sync_op(op: Op) -> bool {
    TABLES.iter().copied().flatten().any(|(kinds, _)| kinds.contains(&op.kind()))
}

impl OpContext<'_, '_> {
    /// The pipe that the first present attribute of `names` selects. It may be `PIPE_ALL`.
    fn get_pipe_or_all(&self, names: &[FieldName]) -> Result<Pipe> {
        self.mark_read(names);
        let pipe = names.iter().find_map(|&name| get_pipe_attr(self.op, name));
        self.require_some(pipe.filter(|&pipe| pipe == Pipe::All || get_pipe_index(pipe).is_some()), "on this pipe")
    }

    fn get_single_pipe(&self, names: &[FieldName]) -> Result<Pipe> {
        self.require_some(Some(self.get_pipe_or_all(names)?).filter(|&pipe| pipe != Pipe::All), "on PIPE_ALL")
    }
}
