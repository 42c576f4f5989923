//! The simulator's limits. `docs/limits.md` lists them.

/// The default of [`Options::step_limit`](crate::Options::step_limit).
pub const DEFAULT_STEP_LIMIT: u64 = 1_000_000_000;
/// An op is one step, and one more for each this many bytes that it accesses.
pub const BYTES_PER_STEP: usize = 256;
/// The bytes that one access may transfer. No on-chip memory is nearly as large.
pub const MAX_ACCESS_BYTES: usize = 64 << 20;
/// The bytes of all SSA values of a kernel.
pub const MAX_FRAME_BYTES: usize = 1 << 30;
/// The number of calls that may be active at once.
pub const MAX_CALL_DEPTH: usize = 256;
/// The bytes of local variables that a core may allocate. The threads of a SIMT launch share the free part equally.
pub const CORE_STACK_BYTES: usize = 4 << 20;
/// The field width and the precision in the format of `pto.print`.
pub const MAX_PRINT_WIDTH: usize = 4096;
/// A larger step limit is reduced to this one, so that the race checker's times cannot overflow.
pub const MAX_STEP_LIMIT: u64 = crate::checks::MAX_TIME / 4;
/// The number of blocks of a kernel that has signals between blocks. They are all in memory at once.
pub const MAX_INTERLEAVED_BLOCKS: u32 = 256;
/// The number of ops that a core may issue to a pipe whose wait precedes its set.
pub const MAX_DEFERRED_OPS: usize = 1024;
/// The events of a trace. Later ones are counted and dropped.
pub const MAX_TRACE_EVENTS: usize = 1 << 20;
