//! Compiles a function to a flat list of closures, so that each op is resolved once and not on each execution.

mod builder;
mod calls;
mod context;
mod control;
mod frame;

pub use builder::{ProgramBuilder, compile_program};
pub use calls::{ActiveCall, Function};
pub use context::{OpContext, OpEntry};
use foldhash::HashMap;
pub use frame::{Frame, OperandFrame, Pointer, Scalar, Slot, ValueSlot};
use ptobc::ir::OpId;
use ptobc::schema::Pipe;
use ptobc::target::Memory;

use crate::machine::{Machine, Step};

/// The ops that this module implements itself.
pub const TABLES: &[&[OpEntry]] = &[calls::OPS, control::OPS];

/// The result of compiling an op.
pub type Result<T = ()> = std::result::Result<T, ptobc::Error>;

pub struct Instruction {
    pub execute: Box<dyn Fn(&mut Machine) -> Step + Send + Sync>,
    pub op: OpId,
    /// The pipe that runs the op; `None` for scalar arithmetic and control flow.
    pub pipe: Option<Pipe>,
    /// Whether the op works on vector registers.
    pub is_vector_op: bool,
    /// Whether a profile counts it as an execution of its op: it is the first one, of an op that is not control flow.
    pub is_counted: bool,
}

/// A jump target.
#[derive(Clone, Copy)]
pub struct Label(usize);

/// The code of one core. Execution starts at the first instruction.
#[derive(Default)]
pub struct Program {
    pub instructions: Vec<Instruction>,
    /// The entry function's parameters.
    pub parameters: Vec<ValueSlot>,
    /// For each memory that has tiles without an address: the end of their storage, which follows the real memory.
    pub private_storage_ends: HashMap<Memory, u64>,
    pub functions: Vec<Function>,
    label_indices: Vec<usize>,
}

impl Program {
    /// The index of the instruction at `label`.
    #[inline]
    pub fn get_label_index(&self, label: Label) -> usize {
        self.label_indices[label.0]
    }
}
