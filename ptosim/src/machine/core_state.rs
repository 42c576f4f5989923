//! The registers of one core.

use std::fmt;
use std::sync::Arc;

use ptobc::target::control_words::ctrl;

use crate::ops::{cube, scalar, simt, transfer, vector};
use crate::program::{ActiveCall, Frame, Label, Program};

/// The number of vector cores in a block.
pub const SUBBLOCK_COUNT: u8 = 2;

/// A core within its block.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum CoreId {
    #[default]
    Cube,
    /// Has the sub-block index.
    Vector(u8),
}

impl CoreId {
    pub const ALL: [Self; 3] = [Self::Cube, Self::Vector(0), Self::Vector(1)];

    /// The index in [`Self::ALL`].
    #[inline]
    pub fn get_index(self) -> usize {
        if let Self::Vector(subblock) = self { 1 + usize::from(subblock) } else { 0 }
    }

    /// The sub-block index; 0 for the cube core.
    #[inline]
    pub fn get_subblock(self) -> u8 {
        if let Self::Vector(subblock) = self { subblock } else { 0 }
    }
}

impl fmt::Display for CoreId {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Cube => formatter.write_str("the cube core"),
            Self::Vector(subblock) => write!(formatter, "vector core {subblock}"),
        }
    }
}

#[derive(Clone, Default)]
pub struct CoreState {
    pub id: CoreId,
    pub program: Arc<Program>,
    pub frame: Frame,
    /// The index of the instruction that is being executed.
    pub current_index: usize,
    /// The index of the instruction that follows it.
    pub next_index: usize,
    pub active_calls: Vec<ActiveCall>,
    pub stack: scalar::Stack,
    /// The control register, CTRL.
    pub control_register: u64,

    // The special registers of each family of ops.
    pub cube: cube::Registers,
    pub simt: simt::Registers,
    pub transfer: transfer::Registers,
    pub vector: vector::Registers,
}

impl CoreState {
    pub fn new(id: CoreId, program: Arc<Program>, frame: Frame) -> Self {
        // A kernel is launched in the mode that preserves infinities and NaN.
        let control_register = ctrl::NO_SATURATION as u64;
        Self { id, program, frame, control_register, stack: scalar::Stack::new(id), ..Self::default() }
    }

    /// Continues at `label` after the current instruction.
    #[inline]
    pub fn jump_to(&mut self, label: Label) {
        self.next_index = self.program.get_label_index(label);
    }
}
