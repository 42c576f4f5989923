//! Analyses of PTO modules that several passes share. They depend on no pass and no back end.

pub mod access;
pub mod aliases;
pub mod call_graph;
pub mod effects;
pub mod intervals;
pub mod liveness;
pub mod masks;
pub mod memory;
pub mod ranges;
pub mod scalar;
pub mod scalar_evolution;
pub mod union_find;
pub mod windows;
