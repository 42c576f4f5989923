//! Flags and barriers: matches the explicit ones of the input, and creates new ones.

use std::ops::Range;

use foldhash::{HashMap, HashSet};
use ptobc::ir::{Module, Op, OpId};
use ptobc::schema::{FieldName, OpKind, Pipe, enums, fields, ops};
use ptobc::target::{EVENT_ID_COUNT, get_pipe_attr};

use super::clock::{PIPE_COUNT, PIPES, get_pipe_index};
use super::events::{EventSet, Flag, PipePair};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum SyncOp {
    Set(Flag),
    Wait(Flag),
    Barrier(usize),
    BarrierAll,
}

impl SyncOp {
    /// The pipes that this op blocks.
    pub fn get_blocked_pipes(self) -> Range<usize> {
        match self {
            Self::Set(_) => 0..0,
            Self::Wait(Flag { pipes: (_, pipe), .. }) | Self::Barrier(pipe) => pipe..pipe + 1,
            Self::BarrierAll => 0..PIPE_COUNT,
        }
    }

    /// Creates the op, detached from any block.
    pub fn create_op(self, module: &mut Module) -> OpId {
        match self {
            Self::Set(flag) => create_flag_op(module, ops::PTO_SET_FLAG, flag),
            Self::Wait(flag) => create_flag_op(module, ops::PTO_WAIT_FLAG, flag),
            Self::Barrier(pipe) => create_barrier_op(module, PIPES[pipe]),
            Self::BarrierAll => create_barrier_op(module, Pipe::All),
        }
    }
}

fn create_flag_op(module: &mut Module, kind: OpKind, flag: Flag) -> OpId {
    let source_pipe = module.intern_case(PIPES[flag.pipes.0]);
    let sink_pipe = module.intern_case(PIPES[flag.pipes.1]);
    let event_id = module.enum_case(enums::EVENT, flag.id.into());
    module
        .build(kind)
        .attr(fields::SRC_PIPE, source_pipe)
        .attr(fields::DST_PIPE, sink_pipe)
        .attr(fields::EVENT_ID, event_id)
        .finish()
}

fn create_barrier_op(module: &mut Module, pipe: Pipe) -> OpId {
    let pipe = module.intern_case(pipe);
    module.build(ops::PTO_BARRIER).attr(fields::PIPE, pipe).finish()
}

pub fn match_sync_op(op: Op) -> Option<SyncOp> {
    match op.kind() {
        ops::PTO_SET_FLAG | ops::PTO_RECORD_EVENT => get_flag(op).map(SyncOp::Set),
        ops::PTO_WAIT_FLAG | ops::PTO_WAIT_EVENT => get_flag(op).map(SyncOp::Wait),
        ops::PTO_BARRIER | ops::PTO_BARRIER_SYNC => match find_pipe_attr(op, [fields::PIPE, fields::OP_TYPE])? {
            Pipe::All => Some(SyncOp::BarrierAll),
            pipe => get_pipe_index(pipe).map(SyncOp::Barrier),
        },
        _ => None,
    }
}

fn get_flag(op: Op) -> Option<Flag> {
    let pipes = get_pipe_pair(op)?;
    let id = op.int(fields::EVENT_ID).filter(|id| (0..EVENT_ID_COUNT as i64).contains(id))?;
    Some(Flag { pipes, id: id as u8 })
}

fn find_pipe_attr(op: Op, names: [FieldName; 2]) -> Option<Pipe> {
    names.into_iter().find_map(|name| get_pipe_attr(op, name))
}

fn get_pipe_pair(op: Op) -> Option<PipePair> {
    let source_pipe = find_pipe_attr(op, [fields::SRC_PIPE, fields::SRC_OP])?;
    let sink_pipe = find_pipe_attr(op, [fields::DST_PIPE, fields::DST_OP])?;
    get_pipe_index(source_pipe).zip(get_pipe_index(sink_pipe))
}

/// The flags that one function of the input already uses.
#[derive(Default)]
pub struct ExplicitFlags {
    pub ids: EventSet,
    /// The flags whose sets and waits do not alternate, so that the set that matches a wait is unknown.
    pub unpaired: HashSet<Flag>,
}

impl ExplicitFlags {
    pub fn analyze_function(function: Op) -> Self {
        let mut flags = Self::default();
        let mut flag_states = HashMap::default();
        let mut dynamic_pairs = HashSet::default();
        function.walk(&mut |op| match match_sync_op(op) {
            Some(sync @ (SyncOp::Set(flag) | SyncOp::Wait(flag))) => {
                flags.ids.insert(flag);
                let is_set = sync == SyncOp::Set(flag);
                let was_set = flag_states.insert(flag, is_set).unwrap_or(false);
                if was_set == is_set {
                    flags.unpaired.insert(flag);
                }
            }
            _ if matches!(op.kind(), ops::PTO_SET_FLAG_DYN | ops::PTO_WAIT_FLAG_DYN) => {
                dynamic_pairs.extend(get_pipe_pair(op))
            }
            _ if op.kind() == ops::PTO_SDMA_GM_GM && op.flag(fields::SOFT_PUT) => {
                if let Some((load, store)) = get_pipe_index(Pipe::Mte2).zip(get_pipe_index(Pipe::Mte3)) {
                    dynamic_pairs.extend([(load, store), (store, load)]);
                }
            }
            _ => {}
        });
        // A dynamic id may be any id of its pipe pair.
        for &pipes in &dynamic_pairs {
            flags.ids.insert_pipe_pair(pipes);
        }
        flags.unpaired.extend(flag_states.into_keys().filter(|flag| dynamic_pairs.contains(&flag.pipes)));
        flags
    }
}
