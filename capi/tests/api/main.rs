//! Calls every function as C does.

mod arguments;
mod bundles;
mod common;
#[cfg(feature = "compiler")]
mod compile;
mod header;
mod kernels;
