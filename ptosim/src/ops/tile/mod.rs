//! Tile ops, written from their definitions. An op reads its sources into dense matrices, computes on those, and writes
//! the result, so it works in place and for every layout.

mod accumulator;
mod allocate;
pub mod compute;
mod convolution;
mod convolution_load;
mod debug;
mod descriptor;
mod fractal_strides;
mod global_matrix;
mod load_store;
mod matmul;
mod matrix;
mod moves;
mod pipes;
mod rearrange;
mod scale_view;
mod subview;
pub mod transposition;
mod view;

pub use descriptor::{Tile, TileDescriptor, TileOperand};
pub use matrix::Matrix;
pub use view::{ViewDescriptor, ViewOperand};

use crate::program::OpEntry;

pub const TABLES: &[&[OpEntry]] = &[
    allocate::OPS,
    convolution::OPS,
    debug::OPS,
    load_store::OPS,
    matmul::OPS,
    moves::OPS,
    pipes::SETUP_OPS,
    pipes::TRANSFER_OPS,
    rearrange::OPS,
    subview::OPS,
    view::OPS,
];

/// The state of a block that only tile ops use.
#[derive(Default)]
pub struct State {
    fractal_strides: fractal_strides::FractalStrides,
    window_settings: convolution::WindowSettings,
    pipes: pipes::Pipes,
}
