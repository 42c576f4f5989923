//! Cores, pipes, registers and SIMT limits.

use pto_schema::{Pipe, Space};

/// The size of an A5 vector register, in bytes.
pub const REGISTER_BYTES: i64 = 256;
/// The size of an A5 vector register, in bits.
pub const REGISTER_BITS: i64 = 8 * REGISTER_BYTES;
/// The size of a block, the unit in which the cores address on-chip memory, in bytes.
pub const BLOCK_BYTES: i64 = 32;
/// The number of event ids of each ordered pair of pipes.
pub const EVENT_ID_COUNT: usize = 8;
/// The maximum thread count of one SIMT launch on A5.
pub const MAX_THREADS: i64 = 2048;
/// The number of 32-bit registers that a SIMT thread can preserve from one launch to the next.
pub const PERSISTENT_SLOTS: i64 = 123;
/// The number of elements in each group that `pto.tsort32` sorts. It pads a shorter group in `tmp`.
pub const SORT_GROUP_SIZE: i64 = 32;

/// A kind of compute core. Every target has both.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Core {
    /// Runs vector and SIMT ops on the `vec` buffer.
    Vector,
    /// Runs matmuls, and owns every other on-chip memory.
    Cube,
}

impl Core {
    /// Both cores, in the order in which the compiler prints their modules.
    pub const ALL: [Self; 2] = [Self::Vector, Self::Cube];

    /// The name of the core's `#pto.kernel_kind` case.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Vector => "vector",
            Self::Cube => "cube",
        }
    }

    /// The pipes that only this core has. Both cores have a scalar pipe, MTE2 and MTE3.
    #[inline]
    pub fn get_exclusive_pipes(self) -> &'static [Pipe] {
        match self {
            Self::Vector => &[Pipe::V, Pipe::V2],
            Self::Cube => &[Pipe::M, Pipe::Mte1, Pipe::Fix],
        }
    }

    /// The only core that has `pipe`; `None` if the pipe is not exclusive to one.
    #[inline]
    pub fn from_pipe(pipe: Pipe) -> Option<Self> {
        Self::ALL.into_iter().find(|core| core.get_exclusive_pipes().contains(&pipe))
    }

    /// The core that owns `space`; `None` for global memory.
    #[inline]
    pub fn from_space(space: Space) -> Option<Self> {
        match space {
            Space::Zero | Space::Gm => None,
            Space::Vec => Some(Self::Vector),
            Space::Mat | Space::Left | Space::Right | Space::Acc | Space::Bias | Space::Scaling => Some(Self::Cube),
        }
    }
}
