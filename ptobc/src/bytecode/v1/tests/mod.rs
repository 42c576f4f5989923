//! Tests of the codec's internals. `tests/v1.rs` tests its public interface.

mod frozen;
mod growth;
