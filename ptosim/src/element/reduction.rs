//! Vectorized loops for the common reductions.

use super::float::Float;
use super::lane::{Bf16, F16, Lane, get_lanes, match_lane, vectorize};
use super::{BinaryOp, ElementType};

/// The element count of a vectorized summation tree.
const BLOCK_LANES: usize = 64;

/// Gives the result of the pairwise tree for 1 to `max_element_count` elements.
#[derive(Clone, Copy, Debug)]
pub(super) struct Reducer {
    pub reduce: fn(&[u8]) -> u64,
    pub max_element_count: usize,
}

impl Reducer {
    pub fn resolve(op: BinaryOp, ty: ElementType) -> Option<Self> {
        let make_unbounded = |reduce| Some(Self { reduce, max_element_count: usize::MAX });
        match op {
            BinaryOp::Add if ty.is_integer() => match_lane!(ty, bits T => {
                make_unbounded(|source| T::store_bits(fold_lanes::<T, _>(source, 0, T::wrapping_add)))
            }),
            BinaryOp::Max if ty.is_integer() => match_lane!(ty, integer T => {
                make_unbounded(|source| T::store_bits(fold_lanes::<T, _>(source, T::MIN, T::max)))
            }),
            BinaryOp::Min if ty.is_integer() => match_lane!(ty, integer T => {
                make_unbounded(|source| T::store_bits(fold_lanes::<T, _>(source, T::MAX, T::min)))
            }),
            BinaryOp::Add => {
                match_lane!(ty, [F16: F16, Bf16: Bf16, F32: f32], T => {
                    Some(Self { reduce: sum_block::<T>, max_element_count: BLOCK_LANES })
                })
            }
            BinaryOp::Max | BinaryOp::Min => match_lane!(ty, [F16: F16, Bf16: Bf16, F32: f32], T => {
                make_unbounded(if op == BinaryOp::Max { find_extremum::<T, false> } else { find_extremum::<T, true> })
            }),
            _ => None,
        }
    }
}

#[inline(always)]
fn fold_lanes<T: Lane, A>(source: &[u8], initial: A, combine: impl Fn(A, T::Value) -> A) -> A {
    vectorize(
        #[inline(always)]
        move || {
            let mut accumulator = initial;
            for lane in get_lanes::<T>(source) {
                accumulator = combine(accumulator, T::load(*lane));
            }
            accumulator
        },
    )
}

/// Takes the maximum of integer keys, since the compiler does not reorder a float reduction. A canonical NaN has the
/// largest key. A minimum is the negated maximum of the negated values.
fn find_extremum<T: Lane<Value = f32>, const IS_MIN: bool>(source: &[u8]) -> u64 {
    let negate_for_min = |value: f32| if IS_MIN { -value } else { value };
    // Maps sign and magnitude to two's complement order, and is its own inverse.
    let toggle_order = |bits: i32| bits ^ (bits >> 31 & i32::MAX);
    let max_key = fold_lanes::<T, _>(
        source,
        i32::MIN,
        #[inline(always)]
        |max_key, value| max_key.max(toggle_order(negate_for_min(value).get_canonical_bits() as i32)),
    );
    T::store_bits(negate_for_min(f32::from_bits(toggle_order(max_key) as u32)))
}

/// Pads `source` to `BLOCK_LANES` elements with -0, which changes no sum, so that each level has a constant length.
fn sum_block<T: Lane<Value = f32>>(source: &[u8]) -> u64 {
    vectorize(
        #[inline(always)]
        move || {
            let mut padded;
            let lanes = get_lanes::<T>(source);
            let block: &[T::Bytes; BLOCK_LANES] = if let Some(block) = lanes.first_chunk() {
                block
            } else {
                padded = [T::store(-0.0); BLOCK_LANES];
                padded[..lanes.len()].copy_from_slice(lanes);
                &padded
            };
            let mut values = [0.0; BLOCK_LANES];
            for (value, lane) in values.iter_mut().zip(block) {
                *value = T::load(*lane);
            }
            let sums = add_pairs::<T, 32>(&values);
            let sums = add_pairs::<T, 16>(&sums);
            let sums = add_pairs::<T, 8>(&sums);
            let sums = add_pairs::<T, 4>(&sums);
            let sums = add_pairs::<T, 2>(&sums);
            T::store_bits(sums[0] + sums[1])
        },
    )
}

#[inline(always)]
fn add_pairs<T: Lane<Value = f32>, const PAIR_COUNT: usize>(values: &[f32]) -> [f32; PAIR_COUNT] {
    let mut sums = [0.0; PAIR_COUNT];
    for (index, sum) in sums.iter_mut().enumerate() {
        *sum = T::round_value(values[2 * index] + values[2 * index + 1]);
    }
    sums
}
