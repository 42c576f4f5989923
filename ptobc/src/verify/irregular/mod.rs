//! Checks that the rule language cannot express. An op definition names one as `module::function`.

mod align;
mod bridge;
mod control;
mod fixpipe;
mod functions;
mod llvm;
mod memref;
mod micro;
mod pipe_ops;
mod pipes;
mod simt;
mod sizes;
mod structs;
mod sync;
mod tile_compute;
mod tiles;
mod urma;
mod views;
mod vmi;

use super::context::{VerifyContext, VerifyResult};

pub static CHECKS: &[fn(&VerifyContext) -> VerifyResult] = &pto_schema::verifier_checks!();
