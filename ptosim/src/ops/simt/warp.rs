//! Barriers, and the exchanges among the active lanes of a warp.

use ptobc::ir::Op;
use ptobc::schema::ops::*;
use ptobc::schema::{OpKind, fields};

use super::WARP_SIZE;
use super::threads::Suspension;
use crate::element::{BinaryKernel, BinaryOp};
use crate::machine::{Machine, Step};
use crate::program::{OpContext, OpEntry, Result};

const EXCHANGE_OPS: &[OpKind] = &[
    PTO_VOTE_ALL,
    PTO_VOTE_ANY,
    PTO_VOTE_UNI,
    PTO_VOTE_BALLOT,
    PTO_SHUFFLE_IDX,
    PTO_SHUFFLE_UP,
    PTO_SHUFFLE_DOWN,
    PTO_SHUFFLE_BFLY,
    PTO_REDUX_ADDI,
    PTO_REDUX_ADDF,
    PTO_REDUX_MAXI,
    PTO_REDUX_MAXF,
    PTO_REDUX_MINI,
    PTO_REDUX_MINF,
];

pub const OPS: &[OpEntry] = &[
    (EXCHANGE_OPS, compile_exchange),
    (&[PTO_SYNCTHREADS], |context| context.emit(|machine| machine.suspend_thread(Suspension::Barrier))),
    // Each access is visible to all threads at once.
    (&[PTO_THREADFENCE, PTO_THREADFENCE_BLOCK], |_| Ok(())),
];

/// The operands of one lane.
#[derive(Clone, Copy)]
pub struct LaneOperands {
    value: u64,
    /// The operand `lane` of a shuffle.
    selector: u32,
}

/// For each lane of a warp: its operands, if it is active.
type WarpOperands = [Option<LaneOperands>; WARP_SIZE as usize];

#[derive(Clone, Copy)]
pub enum Collective {
    /// Computes the result from the masks of the lanes whose predicate is true, and of the active lanes.
    Vote(fn(u32, u32) -> u32),
    Shuffle(Shuffle),
    Reduction(BinaryKernel),
}

#[derive(Clone, Copy)]
pub struct Shuffle {
    kind: OpKind,
    /// The lanes in a group: a power of two.
    width: u32,
    /// The lowest source within a group for `pto.shuffle_up`, and the highest for the others.
    bound: u32,
}

impl Shuffle {
    /// The lane that `lane` reads; `None` if it is out of range.
    fn get_source_lane(self, lane: u32, selector: u32) -> Option<u32> {
        let selector = selector % WARP_SIZE;
        let group_start = lane - lane % self.width;
        let bound = group_start + self.bound % self.width;
        let source = match self.kind {
            PTO_SHUFFLE_UP => return lane.checked_sub(selector).filter(|&source| source >= bound),
            PTO_SHUFFLE_DOWN => lane + selector,
            PTO_SHUFFLE_BFLY => lane ^ selector,
            _ => group_start + selector % self.width,
        };
        (source <= bound).then_some(source)
    }
}

impl Collective {
    /// The result of each active lane.
    pub fn compute_results(self, lanes: &WarpOperands) -> [u64; WARP_SIZE as usize] {
        match self {
            Self::Vote(decide) => {
                let get_mask = |is_set: fn(LaneOperands) -> bool| {
                    lanes.iter().rfold(0, |mask, lane| mask << 1 | u32::from(lane.is_some_and(is_set)))
                };
                [decide(get_mask(|lane| lane.value != 0), get_mask(|_| true)).into(); WARP_SIZE as usize]
            }
            Self::Shuffle(shuffle) => std::array::from_fn(|lane| {
                let Some(operands) = lanes[lane] else { return 0 };
                let source = shuffle.get_source_lane(lane as u32, operands.selector);
                source.and_then(|source| lanes[source as usize]).unwrap_or(operands).value
            }),
            Self::Reduction(kernel) => [reduce_lanes(&kernel, lanes).unwrap_or(0); WARP_SIZE as usize],
        }
    }
}

/// Combines the active lanes as a binary tree of adjacent pairs.
fn reduce_lanes(kernel: &BinaryKernel, lanes: &[Option<LaneOperands>]) -> Option<u64> {
    if let [lane] = lanes {
        return lane.map(|lane| lane.value);
    }
    let (low_lanes, high_lanes) = lanes.split_at(lanes.len() / 2);
    match (reduce_lanes(kernel, low_lanes), reduce_lanes(kernel, high_lanes)) {
        (Some(low), Some(high)) => Some(kernel.apply_bits(low, high)),
        (low, high) => low.or(high),
    }
}

fn resolve_collective(context: &OpContext) -> Result<Collective> {
    let resolve_reduction = |op| Ok(Collective::Reduction(context.resolve_signed_kernel(op, fields::VALUE)?));
    Ok(match context.op.kind() {
        PTO_VOTE_ALL => Collective::Vote(|votes, active| (votes == active).into()),
        PTO_VOTE_ANY => Collective::Vote(|votes, _| (votes != 0).into()),
        PTO_VOTE_UNI => Collective::Vote(|votes, active| (votes == 0 || votes == active).into()),
        PTO_VOTE_BALLOT => Collective::Vote(|votes, _| votes),
        PTO_REDUX_ADDI | PTO_REDUX_ADDF => return resolve_reduction(BinaryOp::Add),
        PTO_REDUX_MAXI | PTO_REDUX_MAXF => return resolve_reduction(BinaryOp::Max),
        PTO_REDUX_MINI | PTO_REDUX_MINF => return resolve_reduction(BinaryOp::Min),
        kind => {
            let width = context.find_int(fields::WIDTH).map_or(WARP_SIZE, |width| width as u32);
            let default_bound = if kind == PTO_SHUFFLE_UP { 0 } else { width - 1 };
            let bound = context.find_int(fields::BOUND).map_or(default_bound, |bound| bound as u32);
            Collective::Shuffle(Shuffle { kind, width, bound })
        }
    })
}

fn compile_exchange(context: &mut OpContext) -> Result {
    let collective = resolve_collective(context)?;
    let value = context.get_all_operands()[0];
    let value = context.get_value_scalar(value)?;
    let selector = context.get_scalar_or(fields::LANE, 0)?;
    let result = context.get_scalar(fields::RESULT)?;
    context.emit(move |machine| {
        let operands = LaneOperands { value: machine.get_bits(value), selector: machine.get_bits(selector) as u32 };
        machine.suspend_thread(Suspension::Exchange { collective, operands, result })
    })
}

/// Whether the ops in `parent`, or their callees, may exchange values among lanes.
pub fn may_exchange_lanes(parent: Op) -> bool {
    let mut may_exchange =
        |op: Op| EXCHANGE_OPS.contains(&op.kind()) || matches!(op.kind(), FUNC_CALL | FUNC_CALL_INDIRECT);
    EXCHANGE_OPS.iter().any(|&kind| parent.module().may_contain_op(kind)) && parent.find(&mut may_exchange).is_some()
}

/// The instruction before a backward jump, so that lanes in different iterations do not share an exchange.
pub fn converge_lanes(machine: &mut Machine) -> Step {
    if machine.core.simt.thread_index.is_some() { machine.suspend_thread(Suspension::Convergence) } else { Ok(()) }
}
