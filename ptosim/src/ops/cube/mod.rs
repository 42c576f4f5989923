//! The micro-ops of the cube core: operand loads, matmuls and the fixpipe.

mod fixpipe;
mod fixpipe_operands;
pub mod im2col;
mod l0_loads;
mod l1_loads;
mod mad;
mod matmul;
mod panels;
mod quantization;
mod registers;
mod tables;

pub use matmul::{Matmul, MatmulInput, SCALE_GROUP_SIZE};
pub use quantization::{FixpipeConversion, Quantization, Relu};
pub use registers::Registers;

use crate::program::OpEntry;

pub const TABLES: &[&[OpEntry]] =
    &[fixpipe_operands::OPS, im2col::OPS, l0_loads::OPS, l1_loads::OPS, mad::OPS, registers::OPS, tables::OPS];
