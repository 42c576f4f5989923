//! Dependence testing: whether two accesses to the vector buffer may overlap, by a bounds test and a GCD test.

use std::ops::Range;

use ptobc::ir::{Op, OpId};
use ptobc::schema::{Space, ops};
use ptobc::target::{ScopeAccess, is_vector_op, is_vector_type};

use crate::analysis::access::Access;
use crate::analysis::scalar_evolution::{AffineExpr, ScalarEvolution, Symbol};

/// Limits the search for the accesses that a store already depends on through registers.
const MAX_PRODUCERS: usize = 128;

pub fn classify_accesses(op: Op) -> &'static [ScopeAccess] {
    if op.kind() == ops::FUNC_CALL {
        return &[ScopeAccess::ScalarLoad, ScopeAccess::ScalarStore];
    }
    let is_in_vector_buffer =
        |access: &Access| op.module().space_of(op.module().type_of(access.pointer)) == Some(Space::Vec);
    match Access::from_op(op).map(|access| (is_vector_op(op), access.is_write, is_in_vector_buffer(&access))) {
        Some((true, false, _)) => &[ScopeAccess::VectorLoad],
        Some((true, true, _)) => &[ScopeAccess::VectorStore],
        Some((false, false, true)) => &[ScopeAccess::ScalarLoad],
        Some((false, true, true)) => &[ScopeAccess::ScalarStore],
        _ => &[],
    }
}

/// The iteration in which the later access executes.
#[derive(Clone, Copy)]
pub enum DependenceDistance {
    /// The same iteration of every loop that contains both accesses.
    SameIteration,
    /// A later iteration of this loop.
    LaterIteration(OpId),
}

pub struct MemoryAccess {
    op: OpId,
    pub kind: ScopeAccess,
    /// The address, and the byte range relative to it. `None` may alias any address.
    location: Option<(AffineExpr, Range<i64>)>,
    /// The ops whose result registers or stream state this op depends on.
    producers: Vec<OpId>,
}

impl MemoryAccess {
    pub fn collect_from_op(op: Op, evolution: &ScalarEvolution) -> impl Iterator<Item = Self> {
        // PTOAS does not assume that a mask store waits for the loads that the mask was computed from.
        let stores_mask = matches!(op.kind(), ops::PTO_PSTS | ops::PTO_PSTI);
        classify_accesses(op).iter().map(move |&kind| Self {
            op: op.id(),
            kind,
            location: Access::from_op(op)
                .and_then(|access| Some((evolution.get_address(op, &access)?, access.get_byte_range(op)))),
            producers: if kind == ScopeAccess::VectorStore && !stores_mask {
                collect_producers(op)
            } else {
                Vec::new()
            },
        })
    }

    pub fn may_conflict(&self, later: &Self, distance: DependenceDistance, evolution: &ScalarEvolution) -> bool {
        let (Some((first, first_bytes)), Some((second, second_bytes))) = (&self.location, &later.location) else {
            return !self.is_producer_of(later, distance);
        };
        let mut difference = AddressDifference::from_constant(i128::from(second.constant) - i128::from(first.constant));
        let second_only = second.terms.iter().filter(|&&(symbol, _)| first.get_coefficient(symbol) == 0);
        for &(symbol, _) in first.terms.iter().chain(second_only) {
            let first_coefficient = i128::from(first.get_coefficient(symbol));
            let second_coefficient = i128::from(second.get_coefficient(symbol));
            let range = match symbol {
                Symbol::Iteration(for_loop) => {
                    [0, evolution.get_trip_count(for_loop).map_or(UNBOUNDED, |count| i128::from(count) - 1)]
                }
                Symbol::Value(_) => [-UNBOUNDED, UNBOUNDED],
            };
            match distance {
                DependenceDistance::LaterIteration(for_loop) if symbol == Symbol::Iteration(for_loop) => {
                    difference.add_loop_carried_term(first_coefficient, second_coefficient, range[1])
                }
                DependenceDistance::LaterIteration(for_loop) if evolution.is_loop_variant(symbol, for_loop) => {
                    difference.add_term(-first_coefficient, range);
                    difference.add_term(second_coefficient, range);
                }
                _ => difference.add_term(second_coefficient - first_coefficient, range),
            }
        }
        let is_empty = first_bytes.is_empty() || second_bytes.is_empty();
        let overlap_range = [first_bytes.start - second_bytes.end + 1, first_bytes.end - second_bytes.start - 1];
        !is_empty && difference.may_intersect(overlap_range.map(i128::from)) && !self.is_producer_of(later, distance)
    }

    /// A store waits for the loads that produce its data, and the stores of one stream write different bytes.
    fn is_producer_of(&self, later: &Self, distance: DependenceDistance) -> bool {
        matches!(distance, DependenceDistance::SameIteration) && later.producers.contains(&self.op)
    }
}

fn collect_producers(store: Op) -> Vec<OpId> {
    let module = store.module();
    let mut producers = vec![store.id()];
    let mut next_index = 0;
    while producers.len() < MAX_PRODUCERS
        && let Some(&user) = producers.get(next_index)
    {
        next_index += 1;
        let vector_operands =
            module.op(user).operands().iter().filter(|&&operand| is_vector_type(module, module.type_id(operand)));
        for producer in vector_operands.filter_map(|&operand| module.defining_op(operand)) {
            // The result of a region op or a select may not depend on a given operand.
            let depends_on_operands = producer.regions().is_empty() && producer.kind() != ops::ARITH_SELECT;
            if depends_on_operands && !producers.contains(&producer.id()) {
                producers.push(producer.id());
            }
        }
    }
    producers
}

/// The bound of a value whose range is unknown.
const UNBOUNDED: i128 = 1 << 56;

/// The later address minus the earlier: a value in `low..=high` that equals `base` plus a multiple of `stride`.
struct AddressDifference {
    low: i128,
    high: i128,
    base: i128,
    stride: i128,
}

impl AddressDifference {
    fn from_constant(value: i128) -> Self {
        Self { low: value, high: value, base: value, stride: 0 }
    }

    /// Adds `coefficient * x`, for some `x` in `min..=max`.
    fn add_term(&mut self, coefficient: i128, [min, max]: [i128; 2]) {
        self.widen_range(&[coefficient.saturating_mul(min), coefficient.saturating_mul(max)], &[coefficient]);
    }

    /// Adds `second * j - first * i`, for some iterations `i < j <= last`.
    fn add_loop_carried_term(&mut self, first: i128, second: i128, last: i128) {
        let corners = [(0, 1), (0, last), (last - 1, last)].map(|(i, j)| (second * j).saturating_sub(first * i));
        self.widen_range(&corners, &[first, second]);
    }

    fn widen_range(&mut self, extremes: &[i128], coefficients: &[i128]) {
        self.low = self.low.saturating_add(extremes.iter().copied().min().unwrap_or(0));
        self.high = self.high.saturating_add(extremes.iter().copied().max().unwrap_or(0));
        self.stride =
            coefficients.iter().fold(self.stride, |stride, coefficient| compute_gcd(stride, coefficient.abs()));
    }

    fn may_intersect(&self, [min, max]: [i128; 2]) -> bool {
        let min = min.max(self.low);
        let max = max.min(self.high);
        min <= max && (self.stride == 0 || min + (self.base - min).rem_euclid(self.stride) <= max)
    }
}

fn compute_gcd(a: i128, b: i128) -> i128 {
    if b == 0 { a } else { compute_gcd(b, a % b) }
}
