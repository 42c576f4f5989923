//! Static properties of a mask, derived from its defining op.

use ptobc::ir::{Module, Type, ValueId};
use ptobc::schema::cases::PredicatePattern;
use ptobc::schema::{CaseEnum, Granularity, fields, ops};
use ptobc::target::REGISTER_BYTES;

use super::scalar;

pub fn get_lane_count(granularity: Granularity) -> Option<i64> {
    match granularity {
        Granularity::B8 => Some(REGISTER_BYTES),
        Granularity::B16 => Some(REGISTER_BYTES / 2),
        Granularity::B32 => Some(REGISTER_BYTES / 4),
        Granularity::Pred => None,
    }
}

pub fn get_mask_lane_count(module: &Module, mask: ValueId) -> Option<i64> {
    let &Type::Mask(granularity) = module.type_of(mask) else { return None };
    get_lane_count(granularity)
}

/// The pattern of the `pset` or `pge` that defines `mask`.
fn get_pattern(module: &Module, mask: ValueId) -> Option<PredicatePattern> {
    module.defining_op(mask).filter(|op| op.operands().is_empty())?.get_case(fields::PATTERN)
}

pub fn is_all_active(module: &Module, mask: ValueId) -> bool {
    get_pattern(module, mask) == Some(PredicatePattern::All)
}

/// The number of active lanes, if `pattern` enables a fixed-length prefix of `lane_count` lanes.
fn get_pattern_length(pattern: PredicatePattern, lane_count: i64) -> Option<i64> {
    use PredicatePattern::*;
    let length = match pattern {
        All => lane_count,
        Allf => 0,
        Vl1 => 1,
        Vl2 => 2,
        Vl3 => 3,
        Vl4 => 4,
        Vl8 => 8,
        Vl16 => 16,
        Vl32 => 32,
        Vl64 => 64,
        Vl128 => 128,
        H | Q | M3 | M4 => return None,
    };
    (length <= lane_count).then_some(length)
}

/// The number of active lanes, if `mask` is a constant prefix mask.
pub fn get_prefix_length(module: &Module, mask: ValueId) -> Option<i64> {
    get_pattern_length(get_pattern(module, mask)?, get_mask_lane_count(module, mask)?)
}

/// The pattern that enables the first `length` of `lane_count` lanes. `PAT_ALL` takes precedence, as the first case.
pub fn find_prefix_pattern(length: i64, lane_count: i64) -> Option<PredicatePattern> {
    PredicatePattern::ALL.iter().copied().find(|&pattern| get_pattern_length(pattern, lane_count) == Some(length))
}

/// The constant element count of the `plt` that defines `mask`.
fn get_plt_count(module: &Module, mask: ValueId) -> Option<i64> {
    let op = module
        .defining_op(mask)
        .filter(|op| matches!(op.kind(), ops::PTO_PLT_B8 | ops::PTO_PLT_B16 | ops::PTO_PLT_B32))?;
    scalar::get_constant(module, op.operand(fields::SCALAR)?).filter(|&count| count >= 0)
}

/// The size of a register prefix that contains all lanes that `mask` enables.
pub fn get_active_bytes(module: &Module, mask: ValueId) -> i64 {
    let length = get_prefix_length(module, mask).or_else(|| get_plt_count(module, mask));
    match (length, get_mask_lane_count(module, mask)) {
        (Some(length), Some(lane_count)) => length.min(lane_count) * REGISTER_BYTES / lane_count,
        _ => REGISTER_BYTES,
    }
}
