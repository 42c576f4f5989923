//! Limits on the growth from inlining, unrolling and rematerialization. `ptobc::limits` has those on the input.

/// The maximum depth of nested regions and inlined calls.
pub const NESTING: usize = 2 * ptobc::limits::REGION_DEPTH;

/// The ops that one pass may clone, for a module of `op_count` ops.
pub fn copied_ops(op_count: usize) -> usize {
    (1 << 21) + 8 * op_count
}

/// The ops that one pass may rematerialize in later vector scopes, for a module of `op_count` ops.
pub fn get_max_rematerialized_ops(op_count: usize) -> usize {
    (1 << 17) + 8 * op_count
}

/// How often a module of `op_count` ops is compiled again to find more unsupported ops.
pub fn get_max_compile_attempts(op_count: usize) -> usize {
    ((1 << 21) / op_count.max(1)).clamp(8, 100)
}
