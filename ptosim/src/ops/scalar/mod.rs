//! Scalar arithmetic, pointers, local variables and launch queries.

mod conversion;
mod float;
mod integer;
mod lanewise;
mod layout;
mod llvm;
mod locals;
mod memref;
mod pointer;
mod print;
mod runtime;
mod stack;
mod values;

pub use layout::Layout;
pub use runtime::get_subblock_count;
pub use stack::Stack;

use crate::program::OpEntry;

pub const TABLES: &[&[OpEntry]] = &[
    conversion::OPS,
    float::OPS,
    integer::OPS,
    llvm::OPS,
    locals::OPS,
    memref::OPS,
    pointer::OPS,
    print::OPS,
    runtime::OPS,
    values::OPS,
];
