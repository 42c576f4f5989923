//! Transfers between memories, and the registers that configure them.
//!
//! A structured op (`mte_*`) has all its parameters as operands. Its raw form takes some from special registers.

mod atomic;
mod blocks;
mod bursts;
mod control;
mod loops;
mod operands;
mod sdma;

pub use atomic::AtomicStore;
pub use blocks::make_gapped_region;
pub use operands::{ControlFields, unpack_fields};

use crate::program::OpEntry;

pub const TABLES: &[&[OpEntry]] = &[blocks::OPS, bursts::OPS, control::OPS, loops::OPS, sdma::OPS];

/// The special registers that these ops keep in their core.
#[derive(Clone, Default)]
pub struct Registers {
    /// The inner and the outer hardware loop of each [`loops::Route`].
    loops: [[loops::Loop; 2]; 3],
    /// The bits of the element that pads transfers to the vector buffer.
    pad_value: u64,
}
