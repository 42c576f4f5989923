//! Decides whether suspect reads affect the results, by repeating the run with other contents in their bytes.
//!
//! Kernels routinely read padding that they never store: uninitialized bytes, and the lanes of a register that extend
//! into a tile that another pipe is writing.

use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use foldhash::{HashMap, HashSet};
use ptobc::ir::OpId;
use ptobc::{Error, ErrorKind};

use super::report::Race;
use super::{Access, Location};
use crate::machine::{Environment, Machine};
use crate::memory::{AccessKind, Difference};

/// What uninitialized bytes contain in a replay: a NaN in most float formats.
const FILL_BYTE: u8 = 0xff;
/// The number of racing reads that are tested for each pair of ops.
const MAX_READS_PER_RACE: usize = 64;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum SuspectKey {
    /// The earlier and the later op.
    Race([OpId; 2]),
    UninitializedRead(OpId),
}

#[derive(Clone)]
struct RacingRead {
    block_index: u32,
    time: u64,
    memory_index: usize,
    bytes: Range<usize>,
}

enum Finding {
    Race(Error, Vec<RacingRead>),
    /// Has the op, and describes the bytes of its first such read.
    UninitializedRead(OpId, String),
}

struct Suspect {
    /// The block and time of the first occurrence.
    position: (u32, u64),
    finding: Finding,
}

#[derive(Default)]
pub struct Suspects(HashMap<SuspectKey, Suspect>);

impl Suspects {
    /// Keeps the first occurrence of each suspect, so the order of merging does not matter.
    pub fn merge_with(&mut self, other: Self) {
        for (key, suspect) in other.0 {
            if self.0.get(&key).is_none_or(|existing| suspect.position < existing.position) {
                self.0.insert(key, suspect);
            }
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

/// The reads that one replay alters.
#[derive(Default)]
pub struct Replay {
    uninitialized_readers: HashSet<OpId>,
    /// By block and time.
    racing_reads: HashMap<(u32, u64), Vec<RacingRead>>,
    /// A buffer index and an offset.
    watched_byte: Option<(usize, usize)>,
    /// The op that last wrote the watched byte.
    writer: Mutex<Option<OpId>>,
}

impl Replay {
    fn new(suspects: &[Suspect], watched_byte: Option<(usize, usize)>) -> Arc<Self> {
        let mut replay = Self { watched_byte, ..Self::default() };
        for suspect in suspects {
            match &suspect.finding {
                Finding::Race(_, reads) => reads.iter().for_each(|read| {
                    replay.racing_reads.entry((read.block_index, read.time)).or_default().push(read.clone());
                }),
                Finding::UninitializedRead(op, _) => drop(replay.uninitialized_readers.insert(*op)),
            }
        }
        Arc::new(replay)
    }

    /// The value of each uninitialized byte that `reader` reads.
    fn get_fill_byte(&self, reader: OpId) -> u8 {
        if self.uninitialized_readers.contains(&reader) { FILL_BYTE } else { 0 }
    }
}

/// The bytes that were inverted for the instruction at `time`, with their contents.
#[derive(Default)]
pub struct AlteredBytes {
    time: u64,
    originals: Vec<(RacingRead, Vec<u8>)>,
}

impl Machine<'_> {
    /// `race` involves the register load that the block `block_index` executed at `time`.
    pub(super) fn add_race_suspect(&mut self, race: &Race, block_index: u32, time: u64) {
        let Location::OnChip(memory_index) = race.location else { return };
        let key = SuspectKey::Race([race.earlier.op, race.later.op]);
        if !self.checker.suspects.0.contains_key(&key) {
            let finding = Finding::Race(self.make_race_error(race), Vec::new());
            self.checker.suspects.0.insert(key, Suspect { position: (self.block_index, self.clocks.time), finding });
        }
        if let Some(Suspect { finding: Finding::Race(_, reads), .. }) = self.checker.suspects.0.get_mut(&key)
            && reads.len() < MAX_READS_PER_RACE
        {
            reads.push(RacingRead { block_index, time, memory_index, bytes: race.bytes.clone() });
        }
    }

    /// The current op reads `burst`, which has uninitialized bytes.
    pub(super) fn add_uninitialized_suspect(&mut self, memory_index: usize, burst: Range<usize>) {
        let op = self.get_current_op().id();
        let key = SuspectKey::UninitializedRead(op);
        if !self.checker.suspects.0.contains_key(&key) {
            let written = &self.checker.written_bytes[memory_index];
            let start = burst.clone().find(|&byte| !written.contains_byte(byte)).unwrap_or(burst.start);
            let end = (start..burst.end).find(|&byte| written.contains_byte(byte)).unwrap_or(burst.end);
            let finding =
                Finding::UninitializedRead(op, self.format_bytes(Location::OnChip(memory_index), &(start..end)));
            self.checker.suspects.0.insert(key, Suspect { position: (self.block_index, self.clocks.time), finding });
        }
    }

    /// The current op reads `bytes` just past the end of the on-chip memory `memory_index`.
    #[cold]
    pub fn read_beyond_memory(&mut self, memory_index: usize, bytes: &mut [u8]) {
        if self.has_checks() {
            let capacity = self.on_chip_memory.get_capacity(memory_index);
            self.add_uninitialized_suspect(memory_index, capacity..capacity + bytes.len());
        }
        let op = self.get_current_op().id();
        bytes.fill(self.checker.replay.as_ref().map_or(0, |replay| replay.get_fill_byte(op)));
    }

    /// In a replay, changes the suspect bytes that `access` is about to read.
    pub(super) fn alter_replayed_access(&mut self, access: &Access) {
        let Some(replay) = self.checker.replay.take() else { return };
        if self.checker.altered_bytes.time != self.clocks.time && !replay.racing_reads.is_empty() {
            self.invert_racing_bytes(&replay);
        }
        let op = self.get_current_op().id();
        match (access.location, access.accessor.kind) {
            (Location::OnChip(index), AccessKind::Read) => {
                let written = &self.checker.written_bytes[index];
                for burst in access.bursts.iter_ranges().filter(|bytes| !written.contains_range(bytes.clone())) {
                    let fill_byte = replay.get_fill_byte(op);
                    let contents = self.on_chip_memory.get_contents(index);
                    burst.filter(|&byte| !written.contains_byte(byte)).for_each(|byte| contents[byte] = fill_byte);
                }
            }
            (Location::OnChip(_), _) => self.track_initialization(access),
            (Location::Buffer(_), AccessKind::Read) => {}
            (Location::Buffer(index), _) => {
                if let Some((buffer_index, offset)) = replay.watched_byte
                    && buffer_index == index
                    && access.bursts.iter_ranges().any(|bytes| bytes.contains(&offset))
                {
                    *replay.writer.lock().unwrap_or_else(PoisonError::into_inner) = Some(op);
                }
            }
        }
        self.checker.replay = Some(replay);
    }

    /// Restores the bytes of an earlier instruction, and inverts those of the current one.
    fn invert_racing_bytes(&mut self, replay: &Replay) {
        let altered = &mut self.checker.altered_bytes;
        let memory = &mut self.on_chip_memory;
        altered.time = self.clocks.time;
        for (read, original) in altered.originals.drain(..) {
            memory.get_contents(read.memory_index)[read.bytes].copy_from_slice(&original);
        }
        for read in replay.racing_reads.get(&(self.block_index, altered.time)).into_iter().flatten() {
            altered.originals.push((read.clone(), memory.get_contents(read.memory_index)[read.bytes.clone()].to_vec()));
        }
        for (read, original) in &altered.originals {
            let contents = &mut memory.get_contents(read.memory_index)[read.bytes.clone()];
            contents.iter_mut().zip(original).for_each(|(byte, original)| *byte = !original);
        }
    }
}

/// Fails if a race affects global memory, else returns a warning if uninitialized data does. `run_replay` returns the
/// first bytes in which a replay's results differ.
pub fn confirm_suspects(
    environment: Environment,
    suspects: Suspects,
    run_replay: &mut dyn FnMut(Arc<Replay>) -> Result<Option<Difference>, Error>,
) -> Result<Option<Error>, Error> {
    let mut suspects: Vec<_> = suspects.0.into_iter().collect();
    // Races sort first, since they are errors.
    suspects.sort_by_key(|(key, suspect)| match *key {
        SuspectKey::Race([earlier, _]) => (false, suspect.position, earlier.index()),
        SuspectKey::UninitializedRead(op) => (true, suspect.position, op.index()),
    });
    let mut suspects: Vec<_> = suspects.into_iter().map(|(_, suspect)| suspect).collect();
    let Some(mut difference) = run_replay(Replay::new(&suspects, None))? else { return Ok(None) };

    // A binary search for the shortest prefix that changes the results. Its last suspect is a cause.
    let mut harmless_count = 0;
    while suspects.len() - harmless_count > 1 {
        let count = harmless_count.midpoint(suspects.len());
        match run_replay(Replay::new(&suspects[..count], None))? {
            Some(prefix_difference) => {
                difference = prefix_difference;
                suspects.truncate(count);
            }
            None => harmless_count = count,
        }
    }
    let replay = Replay::new(&suspects, Some((difference.buffer_index, difference.bytes.start)));
    let (reader, read_bytes) = match suspects.swap_remove(harmless_count).finding {
        Finding::Race(error, _) => return Err(error),
        Finding::UninitializedRead(op, bytes) => (environment.module.op(op), bytes),
    };
    run_replay(replay.clone())?;
    let writer = *replay.writer.lock().unwrap_or_else(PoisonError::into_inner);
    let buffer_name = environment.global_memory.buffers[difference.buffer_index].name;
    let stored_bytes = format!("bytes {:?} of `{buffer_name}`", difference.bytes);
    let warning = match writer {
        Some(writer) => environment
            .module
            .op(writer)
            .error(ErrorKind::Runtime, format_args!("it writes {stored_bytes}, which depend on uninitialized data")),
        None => reader
            .error(ErrorKind::Runtime, format_args!("uninitialized data decides whether {stored_bytes} are written")),
    };
    Ok(Some(warning.with_related_op(reader, format_args!("reads {read_bytes}, which no op has written"))))
}
