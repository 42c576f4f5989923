//! The description of the chips, and of the layout of tiles and views, that the verifier, the compiler and the simulator share.
//!
//! | subject | items |
//! |---|---|
//! | cores, pipes, registers | [`Core`], [`REGISTER_BYTES`], [`BLOCK_BYTES`], [`EVENT_ID_COUNT`] |
//! | the core or unit that runs an op | [`infer_function_cores`], [`get_core_in_mixed_kernel`], [`is_vector_op`] |
//! | the order of accesses | [`is_pipe_in_order`], [`SCOPE_HAZARDS`] |
//! | SIMT limits | [`MAX_THREADS`], [`PERSISTENT_SLOTS`], [`SIMT_VECTOR_CAPACITY`] |
//! | capacity and alignment | [`Memory`], [`get_slot_stride`] |
//! | tile layout | [`TileLayout`], [`TileGeometry`], [`get_default_layout`] |
//! | view layout | [`ViewLayout`], [`infer_transfer_layout`] |
//! | the physical registers of a VMI value | [`VmiLaneMap`] |
//! | the `dist` of loads and stores | [`distribution`] |
//! | bit fields of control words and of CTRL | [`control_words`] |
//! | sizes and kinds of IR types | [`get_byte_size`], [`get_storage_bytes`], [`is_tile`], [`is_view`] |
//!
//! Layouts are computed on integers, so they need no module:
//!
//! ```
//! use ptobc::target::{TileGeometry, TileLayout};
//!
//! let tile =
//!     TileGeometry { shape: [32, 64], element_bytes: 2, layout: TileLayout::Nz, fractal_bytes: 512, has_gaps: false };
//! assert_eq!(tile.get_fractal_shape(), [16, 16]);
//! // One column of fractals, one row, and one element.
//! assert_eq!(tile.get_element_offset(1, 17), 32 * 16 + 16 + 1);
//! ```

mod chip;
pub mod control_words;
mod core_assignment;
pub mod distribution;
mod memory;
mod ordering;
#[cfg(test)]
mod tests;
mod tile;
mod types;
mod units;
mod view;
mod vmi_layout;

pub use chip::*;
pub use core_assignment::*;
pub use memory::*;
pub use ordering::*;
pub use tile::*;
pub use types::*;
pub use units::*;
pub use view::*;
pub use vmi_layout::*;
