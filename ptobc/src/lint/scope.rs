//! The control flow that encloses the op being linted.

use pto_schema::ops;

use crate::ir::{BlockId, Module, Op, Owner, ValueId};
use crate::target::is_vector_scope;

/// How often a block runs for each execution of its parent op.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Execution {
    Once,
    /// The body of an `scf.for`.
    Loop,
    /// At most once.
    Branch,
    /// Any number of times, in an order that the text does not show: `scf.while`, `cf` blocks, the sections of two cores.
    Unstructured,
}

impl Execution {
    pub fn from_op(op: Op) -> Self {
        match op.kind() {
            ops::SCF_FOR => Self::Loop,
            ops::SCF_IF | ops::SCF_INDEX_SWITCH => Self::Branch,
            _ if op.blocks().nth(1).is_some() => Self::Unstructured,
            ops::BUILTIN_MODULE
            | ops::FUNC_FUNC
            | ops::SCF_EXECUTE_REGION
            | ops::PTO_FUSION_REGION
            | ops::PTO_SECTION_SIMT => Self::Once,
            ops::PTO_SECTION_CUBE | ops::PTO_SECTION_VECTOR if !has_both_sections(op.module()) => Self::Once,
            _ if is_vector_scope(op) => Self::Once,
            _ => Self::Unstructured,
        }
    }
}

fn has_both_sections(module: &Module) -> bool {
    module.may_contain_op(ops::PTO_SECTION_CUBE) && module.may_contain_op(ops::PTO_SECTION_VECTOR)
}

/// An open block.
#[derive(Clone, Copy)]
pub struct Frame<'m> {
    pub parent: Op<'m>,
    pub block: BlockId,
    /// Identifies the innermost conditional block, this one included. Ids increase with depth.
    pub branch_id: u32,
    is_in_loop: bool,
    /// An op that is later in the text may run before the first execution of this block.
    pub may_follow_later_ops: bool,
    /// Scalar loads and stores run on the vector pipe here.
    pub is_on_vector_pipe: bool,
}

#[derive(Default)]
pub struct Scope<'m> {
    /// Outermost first.
    frames: Vec<Frame<'m>>,
    branch_count: u32,
}

impl<'m> Scope<'m> {
    pub fn enter_block(&mut self, parent: Op<'m>, block: BlockId, execution: Execution) {
        let outer = self.frames.last().copied().unwrap_or(Frame {
            parent,
            block,
            branch_id: 0,
            is_in_loop: false,
            may_follow_later_ops: false,
            is_on_vector_pipe: false,
        });
        let mut frame = Frame { parent, block, ..outer };
        if matches!(execution, Execution::Branch | Execution::Unstructured) {
            self.branch_count += 1;
            frame.branch_id = self.branch_count;
        }
        let has_dynamic_bounds =
            || parent.operands()[..2].iter().any(|&bound| parent.module().index_constant(bound).is_none());
        frame.may_follow_later_ops |= match execution {
            Execution::Once => false,
            Execution::Loop => outer.is_in_loop && has_dynamic_bounds(),
            Execution::Branch => outer.is_in_loop,
            Execution::Unstructured => true,
        };
        frame.is_in_loop |= execution == Execution::Loop;
        frame.is_on_vector_pipe |= is_vector_scope(parent) || parent.kind() == ops::PTO_SECTION_SIMT;
        self.frames.push(frame);
    }

    pub fn exit_block(&mut self) {
        self.frames.pop();
    }

    pub fn get_frame(&self) -> &Frame<'m> {
        self.frames.last().expect("every linted op is in a block")
    }

    /// Whether the conditional block `branch_id` encloses the current op.
    pub fn is_branch_open(&self, branch_id: u32) -> bool {
        self.frames.binary_search_by_key(&branch_id, |frame| frame.branch_id).is_ok()
    }

    /// The open block that has `value` as an argument, and the argument's index.
    pub fn find_argument(&self, module: &Module, value: ValueId) -> Option<(&Frame<'m>, usize)> {
        let Owner::Block(block) = module.owner(value) else { return None };
        let frame = self.frames.iter().rev().find(|frame| frame.block == block)?;
        Some((frame, value.index().checked_sub(module.arguments(block).next()?.index())?))
    }

    /// Whether a branch within the block of `frame` encloses the current op, which may then skip some iterations.
    pub fn is_guarded_within(&self, frame: &Frame) -> bool {
        frame.branch_id != self.get_frame().branch_id
    }

    /// The operand that the block argument `value` equals when the current op first runs.
    pub fn get_initial_value(&self, module: &Module, value: ValueId) -> Option<ValueId> {
        let (frame, index) = self.find_argument(module, value)?;
        let operand_index = match frame.parent.kind() {
            ops::PTO_STRICT_VECSCOPE => index,
            ops::SCF_FOR if self.is_guarded_within(frame) => return None,
            ops::SCF_FOR if index == 0 => 0,
            // The initial values follow the upper bound and the step.
            ops::SCF_FOR => index + 2,
            _ => return None,
        };
        frame.parent.operands().get(operand_index).copied()
    }
}
