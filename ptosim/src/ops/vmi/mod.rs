//! The virtual vector ops, `pto.vmi`. They compute on logical lanes, so a layout changes no value.

mod convert;
mod create;
mod elementwise;
mod fused;
mod gather;
mod memory;
mod physical;
mod rearrange;
mod reduce;
mod register;

use crate::program::OpEntry;

pub const TABLES: &[&[OpEntry]] = &[
    convert::OPS,
    create::OPS,
    elementwise::OPS,
    fused::OPS,
    gather::OPS,
    memory::OPS,
    physical::OPS,
    rearrange::OPS,
    reduce::OPS,
];
