//! The tile ops of the vector unit.
//!
//! An op iterates over the valid shape that `pto-isa` uses for it, which is that of `dst` unless its comment names
//! another. Only `tmrgsort` accesses `tmp`. Each `precisionType` gives the most precise result.

mod broadcast;
mod convert;
mod elementwise;
mod gather;
mod generate;
mod global_gather;
mod join;
mod mask;
mod operands;
mod partial;
mod quantize;
mod random;
mod reduce;
mod sort;

use crate::program::OpEntry;

pub const TABLES: &[&[OpEntry]] = &[
    broadcast::OPS,
    convert::OPS,
    elementwise::OPS,
    gather::OPS,
    generate::OPS,
    global_gather::OPS,
    join::OPS,
    mask::OPS,
    partial::OPS,
    quantize::OPS,
    random::OPS,
    reduce::OPS,
    sort::OPS,
];
