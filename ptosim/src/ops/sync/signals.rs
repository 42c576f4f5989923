//! Signals between the cores of one block, and between blocks.

use std::collections::VecDeque;
use std::ops::Range;

use foldhash::HashMap;
use ptobc::ir::Op;
use ptobc::schema::cases::SyncCoreType;
use ptobc::schema::ops::*;
use ptobc::schema::{Pipe, Target, fields};

use super::barriers::emit_barrier;
use crate::checks::Token;
use crate::machine::{CoreId, Machine, SUBBLOCK_COUNT, Step};
use crate::memory::{Address, MemoryId, Region};
use crate::program::{OpContext, OpEntry, Result};

/// The number of event ids that each core can receive.
const SIGNAL_ID_COUNT: i64 = 16;
/// The number of tokens that a semaphore keeps apart. Some signals are never waited for.
const MAX_PENDING_TOKENS: usize = 1 << 12;

// The values of `ffts_mode`.
const ALL_BLOCKS_MODE: i64 = 0;
const VECTOR_PAIR_MODE: i64 = 1;
const CUBE_VECTOR_MODE: i64 = 2;

pub const OPS: &[OpEntry] = &[
    (&[PTO_SYNC_SET, PTO_SET_CROSS_BLOCK, PTO_SET_INTRA_BLOCK], |context| compile_signal(context, true)),
    (&[PTO_SYNC_WAIT, PTO_WAIT_CROSS_BLOCK, PTO_WAIT_INTRA_BLOCK], |context| compile_signal(context, false)),
    (&[PTO_SYNCALL], compile_sync_all),
];

/// A counter whose increments each carry a token.
#[derive(Default)]
pub struct Semaphore {
    count: u64,
    /// The last token also stands for the increments that have none.
    tokens: VecDeque<Token>,
}

impl Semaphore {
    pub fn push_token(&mut self, token: Token) {
        let is_merged = self.tokens.len() == MAX_PENDING_TOKENS || (self.tokens.len() as u64) < self.count;
        match self.tokens.back_mut() {
            Some(last) if is_merged => last.join_with(&token),
            _ => self.tokens.push_back(token),
        }
        self.count += 1;
    }

    pub fn pop_token(&mut self) -> Option<Token> {
        self.count = self.count.checked_sub(1)?;
        if self.tokens.len() == 1 && self.count > 0 { self.tokens.front().cloned() } else { self.tokens.pop_front() }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Channel {
    /// The A5's direct signals. The cube core adds 16 to the id for sub-block 1.
    IntraBlock(i64),
    /// The task scheduler's signals.
    Scheduler(i64),
    SyncAll(SyncCoreType),
}

/// A block index, and a core of that block.
type Participant = (u32, CoreId);

/// The cores whose signals are combined into one.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Group {
    channel: Channel,
    blocks: Range<u32>,
    senders: SyncCoreType,
    receivers: SyncCoreType,
}

#[derive(Default)]
pub struct Signals {
    received: HashMap<(Participant, Channel), Semaphore>,
    /// The signals of the senders that are ahead of the others in their group.
    arrivals: HashMap<Group, HashMap<Participant, Semaphore>>,
}

/// Whether `op` needs all blocks to run at the same time.
pub fn waits_for_other_blocks(op: Op) -> bool {
    op.kind() == PTO_SYNCALL
        || matches!(op.kind(), PTO_SYNC_SET | PTO_SET_CROSS_BLOCK) && get_mode(op) == ALL_BLOCKS_MODE
}

fn get_mode(op: Op) -> i64 {
    op.int(fields::FFTS_MODE).unwrap_or(match op.kind() {
        PTO_SET_CROSS_BLOCK => ALL_BLOCKS_MODE,
        _ => CUBE_VECTOR_MODE,
    })
}

fn includes_core(cores: SyncCoreType, core: CoreId) -> bool {
    cores == SyncCoreType::Mix || (cores == SyncCoreType::AicOnly) == (core == CoreId::Cube)
}

fn compile_signal(context: &mut OpContext, is_set: bool) -> Result {
    let is_a5 = context.module.target() == Some(Target::A5);
    let named_pipe = context.get_single_pipe(&[fields::PIPE])?;
    // On A2/A3 the whole core waits.
    let pipe = if is_set || is_a5 { named_pipe } else { Pipe::S };
    let static_id = context.find_int(fields::EVENT_ID).unwrap_or(0);
    let event_id = context.get_scalar_or(fields::EVENT_ID_DYN, static_id)?;
    context.mark_read(&[fields::FFTS_MODE]);
    let mode = get_mode(context.op);
    let is_direct = is_a5 && matches!(context.op.kind(), PTO_SET_INTRA_BLOCK | PTO_WAIT_INTRA_BLOCK);
    let id_count = if is_direct { SIGNAL_ID_COUNT * i64::from(SUBBLOCK_COUNT) } else { SIGNAL_ID_COUNT };
    context.emit_on_pipe(Some(pipe), move |machine| {
        let id = machine.get_int(event_id);
        if !(0..id_count).contains(&id) {
            return machine.fail(format_args!("the event id is {id}; expected 0 to {}", id_count - 1));
        }
        match (is_direct, is_set) {
            (true, _) => run_direct_signal(machine, pipe, id, is_set),
            (false, true) => send_scheduler_signal(machine, pipe, id, mode),
            (false, false) => receive_signal(machine, pipe, Channel::Scheduler(id), &|| {
                format!(
                    "event {id}, but not every core of its group runs `pto.sync.set` or `pto.set_cross_block` for it"
                )
            }),
        }
    })
}

fn run_direct_signal(machine: &mut Machine, pipe: Pipe, id: i64, is_set: bool) -> Step {
    let base_id = id % SIGNAL_ID_COUNT;
    // The other core, and the id that it uses for the same signal.
    let (peer, peer_id, own_id) = match machine.core.id {
        CoreId::Cube => (CoreId::Vector((id / SIGNAL_ID_COUNT) as u8), base_id, id),
        CoreId::Vector(subblock) => (CoreId::Cube, base_id + SIGNAL_ID_COUNT * i64::from(subblock), base_id),
    };
    if !is_set {
        return receive_signal(machine, pipe, Channel::IntraBlock(own_id), &|| {
            format!("a `pto.set_intra_block` of event {peer_id} that {peer} never runs")
        });
    }
    let token = machine.release_token(pipe);
    let key = ((machine.block_index, peer), Channel::IntraBlock(peer_id));
    machine.sync.signals.received.entry(key).or_default().push_token(token);
    Ok(())
}

fn send_scheduler_signal(machine: &mut Machine, pipe: Pipe, id: i64, mode: i64) -> Step {
    let (senders, others) = match machine.core.id {
        CoreId::Cube if mode == VECTOR_PAIR_MODE => {
            return machine.fail("`ffts_mode = 1` signals between vector cores, but the cube core runs it");
        }
        CoreId::Cube => (SyncCoreType::AicOnly, SyncCoreType::AivOnly),
        CoreId::Vector(_) => (SyncCoreType::AivOnly, SyncCoreType::AicOnly),
    };
    let blocks = match mode {
        ALL_BLOCKS_MODE => 0..machine.environment.options.block_count,
        _ => machine.block_index..machine.block_index + 1,
    };
    let receivers = if mode == CUBE_VECTOR_MODE { others } else { senders };
    send_to_group(machine, pipe, Group { channel: Channel::Scheduler(id), blocks, senders, receivers }, None);
    Ok(())
}

/// The launched cores of `blocks` that `cores` includes.
fn collect_participants(machine: &Machine, blocks: &Range<u32>, cores: SyncCoreType) -> Vec<Participant> {
    let core_ids = machine.core_ids.iter().filter(|&&core| includes_core(cores, core));
    core_ids.flat_map(|&core| blocks.clone().map(move |block_index| (block_index, core))).collect()
}

/// Once each sender of `group` has signalled, signals each receiver. With `quorum`, that many senders suffice, and they
/// are also the receivers.
fn send_to_group(machine: &mut Machine, pipe: Pipe, group: Group, quorum: Option<usize>) {
    let token = machine.release_token(pipe);
    let core_count = machine.core_ids.iter().filter(|&&core| includes_core(group.senders, core)).count();
    let arrivals = machine.sync.signals.arrivals.entry(group.clone()).or_default();
    arrivals.entry((machine.block_index, machine.core.id)).or_default().push_token(token);
    if arrivals.len() < quorum.unwrap_or(core_count * group.blocks.len()) {
        return;
    }
    let senders: Vec<_> = arrivals.keys().copied().collect();
    let mut combined = Token::default();
    arrivals.retain(|_, semaphore| {
        combined.join_with(&semaphore.pop_token().unwrap_or_default());
        semaphore.count > 0
    });
    let receivers =
        if quorum.is_some() { senders } else { collect_participants(machine, &group.blocks, group.receivers) };
    for receiver in receivers {
        machine.sync.signals.received.entry((receiver, group.channel)).or_default().push_token(combined.clone());
    }
}

/// `describe_signal` completes "the pipe waits for".
fn receive_signal(machine: &mut Machine, pipe: Pipe, channel: Channel, describe_signal: &dyn Fn() -> String) -> Step {
    let key = ((machine.block_index, machine.core.id), channel);
    let Some(token) = machine.sync.signals.received.get_mut(&key).and_then(Semaphore::pop_token) else {
        return machine.wait(format_args!("{} waits for {}", pipe.name(), describe_signal()));
    };
    machine.acquire_token(pipe, &token);
    Ok(())
}

/// Each participant drains its pipes, and waits for all others. The soft form counts arrivals in its workspace.
fn compile_sync_all(context: &mut OpContext) -> Result {
    let cores: SyncCoreType = context.get_case(fields::CORE_TYPE)?;
    context.mark_read(&[fields::MODE]);
    let workspace =
        context.get_optional(fields::GM_WORKSPACE, OpContext::get_bytes_slot)?.map(|slot| slot.to_scalar(64));
    let used_cores = context.get_scalar_or(fields::USED_CORES, 0)?;
    let channel = Channel::SyncAll(cores);
    emit_barrier(context, Pipe::All)?;
    context.emit_on_pipe(Some(Pipe::S), move |machine| {
        if !includes_core(cores, machine.core.id) {
            return Ok(());
        }
        let Ok(quorum) = usize::try_from(machine.get_int(used_cores)) else {
            return machine
                .fail(format_args!("`used_cores` is {}; it must not be negative", machine.get_int(used_cores)));
        };
        if let Some(workspace) = workspace {
            increment_counter(machine, Address { memory: MemoryId::Global, offset: machine.get_int(workspace) })?;
        }
        let blocks = 0..machine.environment.options.block_count;
        let group = Group { channel, blocks, senders: cores, receivers: cores };
        send_to_group(machine, Pipe::S, group, (quorum > 0).then_some(quorum));
        Ok(())
    })?;
    context.emit_on_pipe(Some(Pipe::S), move |machine| {
        if !includes_core(cores, machine.core.id) {
            return Ok(());
        }
        receive_signal(machine, Pipe::S, channel, &|| "participants that never reach a `pto.syncall`".into())
    })
}

fn increment_counter(machine: &mut Machine, address: Address) -> Step {
    machine.update_atomically(Region::new_contiguous(address, size_of::<u32>()), &mut |bytes, _| {
        if let Ok(counter) = <&mut [u8; 4]>::try_from(bytes) {
            *counter = u32::from_le_bytes(*counter).wrapping_add(1).to_le_bytes();
        }
    })
}
