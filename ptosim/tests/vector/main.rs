//! The values of the vector and predicate micro-ops, and of the vector instructions of A2/A3.
// A table of cases states its tuple type once, where it is used.
#![allow(clippy::type_complexity)]

mod arithmetic;
#[path = "../common/mod.rs"]
mod common;
mod convert;
mod harness;
mod lanes;
mod memory;
mod predicate;
mod reduce;
mod repeat;
mod sort;
mod unaligned;
