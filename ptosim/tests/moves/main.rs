//! Tile descriptors, transfers, moves, matmuls, convolution tiles and pipes, checked against formulas on indices.

#[path = "../common/mod.rs"]
mod common;

mod accumulators;
mod convolution;
mod descriptors;
mod inlining;
mod kernel;
mod matmul;
mod pipes;
mod rearrangement;
mod scaled_matmul;
mod transfers;
