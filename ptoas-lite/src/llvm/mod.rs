//! Writes LLVM IR as text, in the dialect of LLVM 15 that Bisheng reads. It is independent of PTO's ops.

mod aggregates;
mod function;
mod instructions;
mod module;
mod value;

pub use aggregates::Aggregates;
pub use function::{Function, Header, Label};
pub use module::{Module, Symbol};
pub use value::{LowPrecision, Scalar, Type, Value, format_trailing_indices};
