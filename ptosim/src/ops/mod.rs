//! The meaning of each op: a table entry, whose function compiles the op to instructions.

pub mod cube;
pub mod scalar;
pub mod simt;
pub mod sync;
pub mod tile;
pub mod transfer;
pub mod vector;
pub mod vmi;

use crate::program::{self, OpEntry};

pub fn get_entries() -> impl Iterator<Item = &'static OpEntry> {
    let families = [
        program::TABLES,
        cube::TABLES,
        scalar::TABLES,
        simt::TABLES,
        sync::TABLES,
        tile::TABLES,
        tile::compute::TABLES,
        transfer::TABLES,
        vector::TABLES,
        vmi::TABLES,
    ];
    families.into_iter().flatten().copied().flatten()
}
