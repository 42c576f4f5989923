//! Queues of tiles between the cube core and the vector cores, with the slots and credits of pto-isa's `TPipe`.

mod channel;
mod entries;
mod setup;
mod transfer;

pub use channel::Pipes;
pub use setup::OPS as SETUP_OPS;
pub use transfer::OPS as TRANSFER_OPS;
