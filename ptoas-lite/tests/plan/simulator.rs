//! Simulates a planned kernel along many control-flow paths. Only its flags and barriers order the pipes.
//!
//! The simulator checks every pair of accesses with vector clocks, and shares no code with the passes.

use std::collections::HashMap;
use std::ops::Range;

use ptobc::ir::{BlockId, Module, Op, OpId, ValueId};
use ptobc::schema::{Pipe, Target, fields, ops};

const PATH_COUNT: u64 = 24;
const MAX_PIPE_COUNT: usize = 16;
/// Every tile of a test kernel has `f32` elements, and every subview has rows of 64 elements.
const ELEMENT_BYTES: i64 = 4;
const ROW_BYTES: i64 = 64 * ELEMENT_BYTES;

/// For each pipe, a count of its ops.
type VectorClock = [usize; MAX_PIPE_COUNT];

#[derive(Clone)]
struct MemoryRef {
    /// `None` for global memory.
    allocation: Option<OpId>,
    bytes: Range<i64>,
    covers_allocation: bool,
}

impl MemoryRef {
    fn has_overlap(&self, other: &Self) -> bool {
        self.bytes.start < other.bytes.end && other.bytes.start < self.bytes.end
    }
}

#[derive(PartialEq, Eq, Hash)]
struct Flag {
    source_pipe: usize,
    destination_pipe: usize,
    event_id: usize,
}

impl Flag {
    fn from_op(op: Op) -> Self {
        let get_index = |field| op.int(field).unwrap() as usize;
        Self {
            source_pipe: get_index(fields::SRC_PIPE),
            destination_pipe: get_index(fields::DST_PIPE),
            event_id: get_index(fields::EVENT_ID),
        }
    }
}

struct Access {
    pipe: usize,
    /// The number of ops issued to `pipe`, up to and including this one.
    timestamp: usize,
    memory: MemoryRef,
    is_write: bool,
}

struct InitializedTile {
    memory: MemoryRef,
    /// A write to another tile has overlapped `memory`.
    is_clobbered: bool,
}

struct Simulator<'m> {
    module: &'m Module,
    /// Selects branches and dynamic trip counts. The state 0 selects every `else` branch, and trip counts of 0.
    random_state: u64,
    values: HashMap<ValueId, MemoryRef>,
    issued: VectorClock,
    /// For each pipe, the ops that complete before its next op starts.
    completed: [VectorClock; MAX_PIPE_COUNT],
    /// The flags that are set, each with the ops that complete before it.
    pending_flags: HashMap<Flag, VectorClock>,
    accesses: Vec<Access>,
    initialized_tiles: HashMap<OpId, InitializedTile>,
}

/// Returns the first data race, unpaired flag or clobbered tile in the last function of `module`.
pub fn check_module(module: &Module) -> Result<(), String> {
    let body = module.root().children().last().unwrap().entry_block(0).unwrap();
    // The first two parameters point to disjoint global memory.
    let make_global_ref = |(index, parameter)| {
        let start = (1 + index as i64) << 32;
        (parameter, MemoryRef { allocation: None, bytes: start..start + 1, covers_allocation: true })
    };
    for path_index in 0..PATH_COUNT {
        let mut simulator = Simulator {
            module,
            random_state: path_index.wrapping_mul(0x9e37_79b9_7f4a_7c15),
            values: module.arguments(body).take(2).enumerate().map(make_global_ref).collect(),
            issued: VectorClock::default(),
            completed: Default::default(),
            pending_flags: HashMap::new(),
            accesses: Vec::new(),
            initialized_tiles: HashMap::new(),
        };
        simulator.run_block(body, Vec::new())?;
        if !simulator.pending_flags.is_empty() {
            return Err("a flag is still set at kernel exit".into());
        }
        if simulator.completed[Pipe::S as usize] != simulator.issued {
            return Err("a pipe has outstanding ops at kernel exit".into());
        }
    }
    Ok(())
}

impl Simulator<'_> {
    /// A pseudo-random integer in `0..limit`.
    fn generate_integer(&mut self, limit: u64) -> i64 {
        self.random_state = self.random_state.wrapping_mul(6_364_136_223_846_793_005);
        ((self.random_state >> 40) % limit) as i64
    }

    fn get_memory_refs(&self, values: &[ValueId]) -> Vec<MemoryRef> {
        values.iter().filter_map(|value| self.values.get(value).cloned()).collect()
    }

    /// Binds `iter_args` to the arguments after the induction variable, and returns the tiles that `block` yields.
    fn run_block(&mut self, block: BlockId, iter_args: Vec<MemoryRef>) -> Result<Vec<MemoryRef>, String> {
        self.values.extend(self.module.arguments(block).skip(1).zip(iter_args));
        for op in self.module.ops(block) {
            let results = self.run_op(op).map_err(|error| format!("{error}\n  at {}", op.name()))?;
            self.values.extend(op.results().zip(results));
        }
        Ok(self.get_memory_refs(self.module.ops(block).last().unwrap().operands()))
    }

    /// Returns the memory that each result of `op` refers to.
    fn run_op(&mut self, op: Op) -> Result<Vec<MemoryRef>, String> {
        let module = self.module;
        let mut memory_refs = self.get_memory_refs(op.operands());
        let get_result_size = || ELEMENT_BYTES * op.field_type(fields::RESULT).unwrap().element_count().unwrap();
        match op.kind() {
            ops::PTO_ALLOC_TILE => {
                let start = module.constant_int(op.operand(fields::ADDR).unwrap()).unwrap();
                let bytes = start..start + get_result_size();
                memory_refs.push(MemoryRef { allocation: Some(op.id()), bytes, covers_allocation: true });
            }
            ops::PTO_SUBVIEW => {
                let view = &mut memory_refs[0];
                let start = view.bytes.start + ROW_BYTES * module.constant_int(op.operands()[1]).unwrap();
                view.bytes = start..start + get_result_size();
                view.covers_allocation = false;
            }
            ops::SCF_FOR => {
                let trip_count = module.constant_int(op.operands()[1]).unwrap_or_else(|| self.generate_integer(4));
                for _ in 0..trip_count {
                    memory_refs = self.run_block(op.entry_block(0).unwrap(), memory_refs)?;
                }
            }
            ops::SCF_IF => {
                if let Some(branch) = op.entry_block(1 - self.generate_integer(2) as usize) {
                    memory_refs = self.run_block(branch, Vec::new())?;
                }
            }
            ops::PTO_SET_FLAG => {
                let flag = Flag::from_op(op);
                let clock = self.get_drained_clock(flag.source_pipe);
                if self.pending_flags.insert(flag, clock).is_some() {
                    return Err("`set_flag` on a flag that is already set".into());
                }
            }
            ops::PTO_WAIT_FLAG => {
                let flag = Flag::from_op(op);
                let clock = self.pending_flags.remove(&flag).ok_or("`wait_flag` on a flag that is not set")?;
                self.merge_clock(flag.destination_pipe, clock);
            }
            ops::PTO_BARRIER => match op.get_case(fields::PIPE).unwrap() {
                Pipe::All => self.completed = [self.issued; MAX_PIPE_COUNT],
                pipe => self.drain_pipe(pipe as usize),
            },
            _ => {
                if let Some(pipe) = op.pipe() {
                    self.issue_op(op, pipe)?;
                }
            }
        }
        Ok(memory_refs)
    }

    /// The ops that are complete once all ops issued to `pipe` are.
    fn get_drained_clock(&self, pipe: usize) -> VectorClock {
        let mut clock = self.completed[pipe];
        clock[pipe] = self.issued[pipe];
        clock
    }

    fn merge_clock(&mut self, pipe: usize, clock: VectorClock) {
        self.completed[pipe] = std::array::from_fn(|other| self.completed[pipe][other].max(clock[other]));
    }

    fn drain_pipe(&mut self, pipe: usize) {
        self.merge_clock(pipe, self.get_drained_clock(pipe));
    }

    fn issue_op(&mut self, op: Op, pipe: Pipe) -> Result<(), String> {
        let is_in_order = pipe == Pipe::S || pipe == Pipe::V && self.module.target() == Some(Target::A5);
        let pipe = pipe as usize;
        if is_in_order {
            self.drain_pipe(pipe);
        }
        self.issued[pipe] += 1;
        let previous_access_count = self.accesses.len();
        for (index, group) in op.def().operands.iter().enumerate() {
            for memory in self.get_memory_refs(op.get_group_operands(index)) {
                let is_race = |other: &&Access| {
                    (other.is_write || group.writes)
                        && other.memory.has_overlap(&memory)
                        && self.completed[pipe][other.pipe] < other.timestamp
                };
                if let Some(other) = self.accesses[..previous_access_count].iter().find(is_race) {
                    return Err(format!("data race with {:?}", Pipe::from_value(other.pipe as u32).unwrap()));
                }
                let is_full_write = group.writes && memory.covers_allocation && op.kind() != ops::PTO_TSETVAL;
                self.track_contents(&memory, group.writes, is_full_write)?;
                self.accesses.push(Access { pipe, timestamp: self.issued[pipe], memory, is_write: group.writes });
            }
        }
        Ok(())
    }

    /// Rejects an access that depends on clobbered contents, and records which tiles a write clobbers.
    fn track_contents(&mut self, memory: &MemoryRef, is_write: bool, is_full_write: bool) -> Result<(), String> {
        let Some(allocation) = memory.allocation else { return Ok(()) };
        if !is_full_write && self.initialized_tiles.get(&allocation).is_some_and(|tile| tile.is_clobbered) {
            return Err("access to a tile that a write to another tile has clobbered".into());
        }
        if is_write {
            for (&other_allocation, tile) in &mut self.initialized_tiles {
                tile.is_clobbered |= other_allocation != allocation && tile.memory.has_overlap(memory);
            }
        }
        if is_full_write {
            self.initialized_tiles.insert(allocation, InitializedTile { memory: memory.clone(), is_clobbered: false });
        }
        Ok(())
    }
}
