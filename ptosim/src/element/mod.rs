//! Arithmetic on elements, shared by every level of ops.
//!
//! Data is little-endian bytes without alignment, and a single value is its zero-extended bits in a `u64`. A kernel is
//! resolved once, and then applied to whole registers, rows or tiles. It processes as many elements as its shortest
//! slice has. Results do not depend on the host: every computed NaN is the positive quiet NaN without a payload.

mod binary;
mod bits;
mod compare;
mod conversion;
mod conversion_loops;
mod float;
mod fma;
mod format;
mod lane;
mod mx_scale;
mod reduction;
mod rounding;
mod shuffle;
mod sort;
mod types;
mod unary;

pub use binary::{BinaryKernel, BinaryOp};
pub use bits::{fill, read_bits, sign_extend, write_bits};
pub use compare::{CompareKernel, Comparison};
pub use conversion::{Conversion, Saturation, decode_to_f32, from_f64, round_to_tf32, to_f64};
pub use fma::FmaKernel;
pub use mx_scale::{MX_GROUP_SIZE, MxScale, MxScaleAlgorithm};
pub use rounding::Rounding;
pub use shuffle::{extract_units, interleave_units, spread_units};
pub use sort::{RECORD_BYTES, RECORD_INDEX_BYTES, compute_histogram, merge_records, sort_records};
pub use types::ElementType;
pub use unary::{UnaryKernel, UnaryOp};
