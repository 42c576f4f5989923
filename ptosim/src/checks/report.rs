//! The diagnostic of a race.

use std::ops::Range;

use ptobc::ir::{Op, OpId, Owner, ValueId};
use ptobc::schema::{Space, Target};
use ptobc::target::{SCOPE_HAZARDS, is_view};
use ptobc::{Error, ErrorKind};

use super::Location;
use super::history::Accessor;
use crate::machine::{CoreId, Machine};
use crate::memory::{AccessKind, Address, MemoryId, get_global_address};

#[derive(Clone, Copy)]
pub struct RaceSide {
    pub accessor: Accessor,
    pub op: OpId,
    pub block_index: u32,
}

/// `earlier` and `later` give the order in which the simulator ran the accesses.
pub struct Race {
    pub earlier: RaceSide,
    pub later: RaceSide,
    pub location: Location,
    pub bytes: Range<usize>,
    pub is_in_scope: bool,
}

impl Machine<'_> {
    /// For example "bytes 0..32 of `vec` memory".
    pub(super) fn format_bytes(&self, location: Location, bytes: &Range<usize>) -> String {
        let address = match location {
            Location::OnChip(index) => Address { memory: MemoryId::ON_CHIP[index], offset: 0 },
            Location::Buffer(index) => Address { memory: MemoryId::Global, offset: get_global_address(index, 0) },
        };
        format!("bytes {bytes:?} of {}", self.describe_address(address).0)
    }

    #[cold]
    pub(super) fn make_race_error(&self, race: &Race) -> Error {
        let module = self.environment.module;
        let earlier_op = module.op(race.earlier.op);
        let later_op = module.op(race.later.op);
        let message = format!(
            "race: it {} {} on {}, and `{}` {} them on {}, in no guaranteed order",
            get_verb(&race.later),
            self.format_bytes(race.location, &race.bytes),
            self.format_thread(&race.later),
            earlier_op.name(),
            get_verb(&race.earlier),
            self.format_thread(&race.earlier),
        );
        let aliasing_note = matches!(race.location, Location::Buffer(_)).then(|| format_aliasing(earlier_op, later_op));
        later_op
            .error(ErrorKind::Runtime, message)
            .with_related_op(earlier_op, "the other access")
            .with_note(aliasing_note.flatten())
            .with_note(format_fix(race, module.target()))
    }

    /// Names the core and block only if the run has several.
    fn format_thread(&self, side: &RaceSide) -> String {
        let thread = side.accessor.thread;
        let mut text = thread.get_pipe().name().to_owned();
        if self.core_ids.len() > 1 {
            text += &format!(" of {}", thread.get_core());
        }
        if self.environment.options.block_count > 1 {
            text += &format!(" of block {}", side.block_index);
        }
        text
    }
}

fn get_verb(side: &RaceSide) -> &'static str {
    match side.accessor.kind {
        AccessKind::Read => "reads",
        AccessKind::Write => "writes",
        AccessKind::Atomic => "atomically updates",
    }
}

/// The sync that would order the later access after the earlier one.
fn format_fix(race: &Race, target: Option<Target>) -> String {
    let earlier = race.earlier.accessor;
    let later = race.later.accessor;
    let source = earlier.thread.get_pipe().name();
    let sink = later.thread.get_pipe().name();
    let scope_hazard = SCOPE_HAZARDS
        .iter()
        .find(|hazard| hazard.earlier == earlier.to_scope_access() && hazard.later == later.to_scope_access());
    let cores = [earlier.thread.get_core(), later.thread.get_core()];
    if race.earlier.block_index != race.later.block_index {
        "blocks run concurrently: give them disjoint bytes, or put `pto.syncall` between the accesses".into()
    } else if cores[0] != cores[1] {
        let (set, wait) = match (cores.contains(&CoreId::Cube), target) {
            (true, Some(Target::A5)) => ("`pto.set_intra_block`", "`pto.wait_intra_block`"),
            (true, _) => ("`pto.sync.set`", "`pto.sync.wait`"),
            (false, _) => ("`pto.sync.set` with `ffts_mode = 1`, which both cores must run,", "`pto.sync.wait`"),
        };
        format!("to order them, put {set} on {source} after the other access, and {wait} on {sink} before this one")
    } else if let Some(hazard) = scope_hazard.filter(|_| race.is_in_scope) {
        format!("to order them, put `pto.mem_bar \"{}\"` between them", hazard.barrier.name())
    } else if source == sink {
        format!("to order them, put `pto.barrier <{source}>` between them")
    } else {
        format!(
            "to order them, put `pto.set_flag[<{source}>, <{sink}>, <EVENT_IDn>]` after the other access, and its \
             `pto.wait_flag` before this one"
        )
    }
}

/// A note, if the ops reach the same buffer through different parameters of one function.
fn format_aliasing(earlier: Op, later: Op) -> Option<String> {
    let module = earlier.module();
    let parameters = [find_base_pointer(earlier)?, find_base_pointer(later)?];
    let Owner::Block(block) = module.owner(parameters[0]) else { return None };
    let mut functions = module.root().modules().into_iter().flat_map(Op::children);
    functions.find(|function| function.blocks().next() == Some(block))?;
    let [first, second] =
        parameters.map(|parameter| module.arguments(block).position(|argument| argument == parameter));
    let numbers = [first?.min(second?) + 1, first?.max(second?) + 1];
    (first != second).then(|| {
        format!(
            "the pointer arguments {} and {} are aliased; the compiler assumes that pointer parameters do not overlap",
            numbers[0], numbers[1]
        )
    })
}

/// Follows the operand of `op` that is in global memory through views and pointer arithmetic.
fn find_base_pointer(op: Op) -> Option<ValueId> {
    let module = op.module();
    let find_global_operand = |op: Op| {
        op.operands().iter().copied().find(|&operand| {
            let ty = module.type_of(operand);
            is_view(ty) || matches!(module.space_of(ty), Some(Space::Gm | Space::Zero))
        })
    };
    std::iter::successors(find_global_operand(op), |&value| find_global_operand(module.defining_op(value)?)).last()
}
