//! The pipe ops of one function, collected in one traversal so that no check searches for related ops.

use foldhash::HashSet;
use pto_schema::{OpKind, fields, ops};

use crate::ir::{Module, Op, OpId};

const BUFFER_OPS: [OpKind; 2] = [ops::PTO_RESERVE_BUFFER, ops::PTO_IMPORT_RESERVED_BUFFER];
const INITIALIZER_OPS: [OpKind; 2] = [ops::PTO_AIC_INITIALIZE_PIPE, ops::PTO_AIV_INITIALIZE_PIPE];
const LOWERED_INITIALIZER_OPS: [OpKind; 2] = [ops::PTO_INITIALIZE_L2L_PIPE, ops::PTO_INITIALIZE_L2G2L_PIPE];
const SCALE_OPS: [OpKind; 2] = [ops::PTO_SET_QUANT_SCALAR, ops::PTO_SET_QUANT_VECTOR];
const TO_VECTOR_OPS: [OpKind; 4] =
    [ops::PTO_TALLOC_TO_AIV, ops::PTO_TPUSH_TO_AIV, ops::PTO_TPOP_FROM_AIC, ops::PTO_TFREE_FROM_AIC];
const TO_CUBE_OPS: [OpKind; 4] =
    [ops::PTO_TALLOC_TO_AIC, ops::PTO_TPUSH_TO_AIC, ops::PTO_TPOP_FROM_AIV, ops::PTO_TFREE_FROM_AIV];

/// Each list is in source order.
#[derive(Default)]
pub struct PipeOps<'m> {
    pub buffers: Vec<Op<'m>>,
    pub initializers: Vec<Op<'m>>,
    /// The initializers that return the pipe as an SSA value.
    pub lowered_initializers: Vec<Op<'m>>,
    pub transfers: Vec<(Op<'m>, Direction)>,
    pub scales: Vec<Op<'m>>,
    /// The transfers that follow a scale for their pipe in their own block.
    pub scaled_transfers: HashSet<OpId>,
}

impl<'m> PipeOps<'m> {
    pub fn may_occur_in(module: &Module) -> bool {
        [&BUFFER_OPS[..], &INITIALIZER_OPS, &SCALE_OPS, &TO_VECTOR_OPS, &TO_CUBE_OPS]
            .into_iter()
            .flatten()
            .any(|&kind| module.may_contain_op(kind))
    }

    pub fn from_function(function: Op<'m>) -> Self {
        let mut pipe_ops = Self::default();
        pipe_ops.collect_ops(function);
        pipe_ops
    }

    fn collect_ops(&mut self, parent: Op<'m>) {
        for block in parent.blocks() {
            let mut scaled_pipes = HashSet::default();
            for op in parent.module().ops(block) {
                match op.kind() {
                    kind if BUFFER_OPS.contains(&kind) => self.buffers.push(op),
                    kind if INITIALIZER_OPS.contains(&kind) => self.initializers.push(op),
                    kind if LOWERED_INITIALIZER_OPS.contains(&kind) => self.lowered_initializers.push(op),
                    kind if SCALE_OPS.contains(&kind) => {
                        scaled_pipes.insert(op.int(fields::ID));
                        self.scales.push(op);
                    }
                    kind if TO_VECTOR_OPS.contains(&kind) => {
                        if scaled_pipes.contains(&op.int(fields::ID)) {
                            self.scaled_transfers.insert(op.id());
                        }
                        self.transfers.push((op, Direction::ToVector));
                    }
                    kind if TO_CUBE_OPS.contains(&kind) => self.transfers.push((op, Direction::ToCube)),
                    ops::FUNC_FUNC => {}
                    _ => self.collect_ops(op),
                }
            }
        }
    }
}

/// The discriminant is the bit in `dir_mask`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    ToVector = 1,
    ToCube = 2,
}

impl Direction {
    pub fn is_enabled_in(self, pipe: Op) -> bool {
        pipe.int(fields::DIR_MASK).is_some_and(|mask| mask & self as i64 != 0)
    }
}
