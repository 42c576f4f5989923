//! The A5 back end: from a module with addresses and sync to HIVM IR.

pub mod barriers;
pub mod batches;
pub mod control_bits;
mod control_words;
pub mod emit;
pub mod legalize;
mod masked_builder;
pub mod post_update;
pub mod simt;
pub mod tiles;
pub mod toolchain;
pub mod unsupported;
mod vector_builder;
pub mod vector_scopes;
