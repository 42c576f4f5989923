//! Byte-addressed memories. Every access of an op goes through the methods in `access.rs`, where the checks observe it.

mod access;
mod address;
mod global;
mod journal;
mod on_chip;

pub use address::{AccessKind, Address, MemoryId, Region, split_into_chunks};
pub use global::{Buffer, Difference, GlobalMemory, get_global_address, split_global_address};
pub use on_chip::OnChipMemory;
