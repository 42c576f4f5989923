//! The values of the compute ops on tiles, before and after lowering.

#[path = "../common/mod.rs"]
mod common;

mod aliases;
mod broadcasts;
mod case;
mod conversions;
mod coverage;
mod elementwise;
mod gathers;
mod global_gathers;
mod kernel;
mod memory_end;
mod number;
mod numerics;
mod quantization;
mod reductions;
mod sequences;
mod sorting;
