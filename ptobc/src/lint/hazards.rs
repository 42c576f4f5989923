//! Micro-ops on two pipes that access one address, with no sync between them.
//!
//! Accesses are numbered in the order of the text, and each pipe has a vector clock of those numbers.

use foldhash::HashMap;
use pto_schema::{Pipe, Space, fields};
use smallvec::SmallVec;

use super::addresses::Address;
use super::flags::Flag;
use super::scope::Scope;
use super::{Diagnostics, make_warning};
use crate::ir::Op;
use crate::target::{PIPES, get_pipe_index, is_tile};

/// For each pipe, the number of the last access that is known to be complete.
type Clock = [u32; PIPES.len()];

fn join_clock(clock: &mut Clock, other: Clock) {
    for (time, other_time) in clock.iter_mut().zip(other) {
        *time = other_time.max(*time);
    }
}

#[derive(Clone, Copy)]
struct Access<'m> {
    op: Op<'m>,
    pipe_index: usize,
    is_write: bool,
    time: u32,
    /// Outside this branch the access may not have happened.
    branch_id: u32,
}

/// The state for one function.
#[derive(Default)]
pub struct HazardLint<'m> {
    time: u32,
    /// Indexed by pipe: what its next op is ordered after.
    clocks: [Clock; PIPES.len()],
    /// Indexed by source and destination pipe: the clock of the last set, whatever its event id.
    flag_clocks: [[Clock; PIPES.len()]; PIPES.len()],
    /// The join of all `pto.rls_buf`, whatever their buffer ids.
    token_clock: Clock,
    /// The last read and the last write of each pipe.
    accesses: HashMap<Address, SmallVec<[Access<'m>; 2]>>,
    diagnostics: Diagnostics,
}

impl<'m> HazardLint<'m> {
    pub fn visit_access(&mut self, op: Op<'m>, pipe: Pipe, address: Address, is_write: bool, scope: &Scope) {
        let Some(pipe_index) = get_pipe_index(pipe) else { return };
        if address.space == Space::Acc && pipe == Pipe::M && may_use_unit_flag(op) {
            return;
        }
        self.time += 1;
        let access = Access { op, pipe_index, is_write, time: self.time, branch_id: scope.get_frame().branch_id };
        let accesses = self.accesses.entry(address).or_default();
        for earlier in accesses.iter() {
            let completed_time = &mut self.clocks[pipe_index][earlier.pipe_index];
            let conflicts = earlier.pipe_index != pipe_index && (earlier.is_write || is_write);
            if conflicts && earlier.time > *completed_time && scope.is_branch_open(earlier.branch_id) {
                // The suggested flag also orders the other accesses of this pair of pipes.
                *completed_time = self.time;
                report_hazard(earlier, &access, address.space, &mut self.diagnostics);
            }
        }
        // A scalar load is complete before the next op is issued.
        if pipe != Pipe::S || is_write {
            accesses.retain(|earlier| (earlier.pipe_index, earlier.is_write) != (pipe_index, is_write));
            accesses.push(access);
        }
    }

    /// What is complete once `pipe_index` has run all its ops so far.
    fn get_drained_clock(&self, pipe_index: usize) -> Clock {
        let mut clock = self.clocks[pipe_index];
        clock[pipe_index] = self.time;
        clock
    }

    /// A wait on the scalar pipe delays the issue of every later op.
    fn order_pipe_after(&mut self, pipe_index: usize, clock: Clock) {
        for (index, waiting_clock) in self.clocks.iter_mut().enumerate() {
            if index == pipe_index || PIPES[pipe_index] == Pipe::S {
                join_clock(waiting_clock, clock);
            }
        }
    }

    pub fn visit_flag(&mut self, flag: Flag, is_set: bool) {
        match get_pipe_index(flag.source).zip(get_pipe_index(flag.destination)) {
            Some((source, destination)) if is_set => {
                self.flag_clocks[source][destination] = self.get_drained_clock(source)
            }
            Some((source, destination)) => self.order_pipe_after(destination, self.flag_clocks[source][destination]),
            None => self.order_all_pipes(),
        }
    }

    pub fn visit_token(&mut self, pipe: Option<Pipe>, is_release: bool) {
        match pipe.and_then(get_pipe_index) {
            Some(index) if is_release => {
                let clock = self.get_drained_clock(index);
                join_clock(&mut self.token_clock, clock);
            }
            Some(index) => self.order_pipe_after(index, self.token_clock),
            None => self.order_all_pipes(),
        }
    }

    pub fn order_all_pipes(&mut self) {
        self.clocks = [[self.time; PIPES.len()]; PIPES.len()];
    }

    pub fn has_hazards(&self) -> bool {
        !self.diagnostics.0.is_empty()
    }

    pub fn report_hazards(self, diagnostics: &mut Diagnostics) {
        for warning in self.diagnostics.0 {
            diagnostics.push(warning);
        }
    }
}

/// Whether an op within `root` reads or writes a tile. The compiler adds the sync of such a function.
pub fn has_tile_access(root: Op) -> bool {
    let module = root.module();
    let accesses_tile =
        &mut |op: Op| op.def().pipe.is_some() && op.operands().iter().any(|&operand| is_tile(module.type_of(operand)));
    root.find(accesses_tile).is_some()
}

/// A unit flag orders a matmul and the fixpipe. A raw matmul has it in a control word.
fn may_use_unit_flag(matmul: Op) -> bool {
    matmul.def().attr_slot(fields::UNIT_FLAG_MODE).is_none()
        || matmul.attr(fields::UNIT_FLAG_MODE).is_some()
        || matmul.operand(fields::UNIT_FLAG_VALUE).is_some()
}

#[cold]
fn report_hazard(earlier: &Access, later: &Access, space: Space, diagnostics: &mut Diagnostics) {
    let [source, destination] = [earlier, later].map(|access| PIPES[access.pipe_index].name());
    let [earlier_verb, later_verb] = [earlier, later].map(|access| if access.is_write { "writes" } else { "reads" });
    let warning = make_warning(
        later.op,
        format_args!(
            "it {later_verb} `{}` memory on {destination} that an earlier op {earlier_verb} on {source}, with no sync between them",
            space.name()
        ),
        format_args!("add `pto.set_flag` and `pto.wait_flag` from {source} to {destination} between the two ops"),
    );
    diagnostics.push(warning.with_related_op(earlier.op, format_args!("{earlier_verb} the same address")));
}
