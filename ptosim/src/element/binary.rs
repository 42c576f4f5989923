//! Ops with two operands, and reductions by them.

use super::bits::get_low_mask;
use super::float::Float;
use super::lane::{Lane, match_lane, zip_lanes};
use super::reduction::Reducer;
use super::{ElementType, fill, from_f64, read_bits};

/// Integer results wrap. No op panics, since inactive lanes and padding have arbitrary values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BinaryOp {
    Add,
    Sub,
    Mul,
    /// For integers, truncates, and a zero divisor gives all ones.
    Div,
    /// Propagates NaN, and orders -0 below +0.
    Max,
    /// Propagates NaN, and orders -0 below +0.
    Min,
    And,
    Or,
    Xor,
    /// The count is unsigned, and one of at least the bit width shifts all bits out.
    Shl,
    /// Arithmetic for signed types. The count is as for `Shl`.
    Shr,
    /// The remainder with the sign of `lhs`. For integers, a zero divisor gives `lhs`.
    Fmod,
    /// The remainder with the sign of `rhs`. For integers, a zero divisor gives `lhs`.
    Rem,
    /// For integers, a negative exponent gives the truncated reciprocal, or 0 for a zero base.
    Pow,
    /// `lhs` if it is at least zero, else `lhs * rhs`.
    Prelu,
    /// `exp(lhs - rhs)`, computed in at least `f32`.
    ExpDif,
    /// `lhs + rhs` if that is above zero, else +0.
    AddRelu,
}

impl BinaryOp {
    /// The bits of the value that an inactive lane contributes to a reduction. That of a float sum is +0.
    pub fn get_identity(self, ty: ElementType) -> Option<u64> {
        BinaryKernel::resolve(self, ty)?;
        match self {
            Self::Add | Self::Or | Self::Xor => Some(0),
            Self::Mul => Some(from_f64(ty, 1.0)),
            Self::And => Some(get_low_mask(ty.get_byte_size() as u32 * 8)),
            Self::Max => Some(ty.get_lowest_bits()),
            Self::Min => Some(ty.get_highest_bits()),
            _ => None,
        }
    }
}

/// The size of the stack buffers that stand in for a scalar or an overwritten operand.
const CHUNK_BYTES: usize = 512;

#[derive(Clone, Copy, Debug)]
pub struct BinaryKernel {
    zip_slices: fn(&[u8], &[u8], &mut [u8]),
    zip_bits: fn(u64, u64) -> u64,
    reducer: Option<Reducer>,
    op: BinaryOp,
    ty: ElementType,
}

macro_rules! make_kernel {
    ($op:expr, $ty:expr, $lane:ty, |$lhs:ident, $rhs:ident| $body:expr) => {{
        #[inline(always)]
        fn compute($lhs: <$lane as Lane>::Value, $rhs: <$lane as Lane>::Value) -> <$lane as Lane>::Value {
            $body
        }
        Some(BinaryKernel {
            zip_slices: |lhs, rhs, result| {
                zip_lanes::<$lane, $lane>(
                    lhs,
                    rhs,
                    result,
                    #[inline(always)]
                    |lhs, rhs| compute(lhs, rhs),
                )
            },
            zip_bits: |lhs, rhs| <$lane>::store_bits(compute(<$lane>::load_bits(lhs), <$lane>::load_bits(rhs))),
            reducer: Reducer::resolve($op, $ty),
            op: $op,
            ty: $ty,
        })
    }};
}

impl BinaryKernel {
    /// `None` if `op` is not defined on `ty`. Bitwise ops take any type, and float arithmetic takes `f16`, `bf16`,
    /// `f32` and `f64`.
    pub fn resolve(op: BinaryOp, ty: ElementType) -> Option<Self> {
        match op {
            BinaryOp::And => match_lane!(ty, bits T => make_kernel!(op, ty, T, |lhs, rhs| lhs & rhs)),
            BinaryOp::Or => match_lane!(ty, bits T => make_kernel!(op, ty, T, |lhs, rhs| lhs | rhs)),
            BinaryOp::Xor => match_lane!(ty, bits T => make_kernel!(op, ty, T, |lhs, rhs| lhs ^ rhs)),
            _ if ty.is_integer() => Self::resolve_signless(op, ty).or_else(|| Self::resolve_integer(op, ty)),
            _ => Self::resolve_float(op, ty),
        }
    }

    /// The integer ops whose result does not depend on signedness.
    fn resolve_signless(op: BinaryOp, ty: ElementType) -> Option<Self> {
        match_lane!(ty, bits T => match op {
            BinaryOp::Add => make_kernel!(op, ty, T, |lhs, rhs| lhs.wrapping_add(rhs)),
            BinaryOp::Sub => make_kernel!(op, ty, T, |lhs, rhs| lhs.wrapping_sub(rhs)),
            BinaryOp::Mul => make_kernel!(op, ty, T, |lhs, rhs| lhs.wrapping_mul(rhs)),
            BinaryOp::Shl => make_kernel!(op, ty, T, |lhs, rhs| if rhs < T::BITS as T { lhs << rhs } else { 0 }),
            _ => None,
        })
    }

    // The comparisons with zero are constant for the unsigned types.
    #[allow(unused_comparisons, clippy::absurd_extreme_comparisons, clippy::unnecessary_min_or_max)]
    fn resolve_integer(op: BinaryOp, ty: ElementType) -> Option<Self> {
        match_lane!(ty, integer T => match op {
            BinaryOp::Div => make_kernel!(op, ty, T, |lhs, rhs| if rhs == 0 { !0 } else { lhs.wrapping_div(rhs) }),
            BinaryOp::Max => make_kernel!(op, ty, T, |lhs, rhs| lhs.max(rhs)),
            BinaryOp::Min => make_kernel!(op, ty, T, |lhs, rhs| lhs.min(rhs)),
            BinaryOp::Shr => make_kernel!(op, ty, T, |lhs, rhs| {
                if (0..T::BITS as T).contains(&rhs) { lhs >> rhs } else { lhs >> (T::BITS - 1) >> 1 }
            }),
            BinaryOp::Fmod => make_kernel!(op, ty, T, |lhs, rhs| if rhs == 0 { lhs } else { lhs.wrapping_rem(rhs) }),
            BinaryOp::Rem => make_kernel!(op, ty, T, |lhs, rhs| {
                let remainder = if rhs == 0 { lhs } else { lhs.wrapping_rem(rhs) };
                if remainder != 0 && (remainder < 0) != (rhs < 0) { remainder + rhs } else { remainder }
            }),
            BinaryOp::Pow => make_kernel!(op, ty, T, |lhs, rhs| compute_integer_power(lhs.into(), rhs.into()) as T),
            BinaryOp::Prelu => make_kernel!(op, ty, T, |lhs, rhs| if lhs < 0 { lhs.wrapping_mul(rhs) } else { lhs }),
            BinaryOp::AddRelu => make_kernel!(op, ty, T, |lhs, rhs| lhs.wrapping_add(rhs).max(0)),
            _ => None,
        })
    }

    fn resolve_float(op: BinaryOp, ty: ElementType) -> Option<Self> {
        match_lane!(ty, float T => match op {
            BinaryOp::Add => make_kernel!(op, ty, T, |lhs, rhs| lhs + rhs),
            BinaryOp::Sub => make_kernel!(op, ty, T, |lhs, rhs| lhs - rhs),
            BinaryOp::Mul => make_kernel!(op, ty, T, |lhs, rhs| lhs * rhs),
            BinaryOp::Div => make_kernel!(op, ty, T, |lhs, rhs| lhs / rhs),
            BinaryOp::Max => make_kernel!(op, ty, T, |lhs, rhs| lhs.select_max(rhs)),
            BinaryOp::Min => make_kernel!(op, ty, T, |lhs, rhs| lhs.select_min(rhs)),
            BinaryOp::Fmod => make_kernel!(op, ty, T, |lhs, rhs| lhs.compute_fmod(rhs)),
            BinaryOp::Rem => make_kernel!(op, ty, T, |lhs, rhs| lhs.compute_floored_remainder(rhs)),
            BinaryOp::Pow => make_kernel!(op, ty, T, |lhs, rhs| lhs.compute_pow(rhs)),
            BinaryOp::Prelu => make_kernel!(op, ty, T, |lhs, rhs| if lhs >= 0.0 { lhs } else { lhs * rhs }),
            BinaryOp::ExpDif => make_kernel!(op, ty, T, |lhs, rhs| (lhs - rhs).compute_exp()),
            BinaryOp::AddRelu => make_kernel!(op, ty, T, |lhs, rhs| (lhs + rhs).compute_relu()),
            BinaryOp::And | BinaryOp::Or | BinaryOp::Xor | BinaryOp::Shl | BinaryOp::Shr => None,
        })
    }

    #[inline]
    pub fn apply(&self, lhs: &[u8], rhs: &[u8], result: &mut [u8]) {
        (self.zip_slices)(lhs, rhs, result);
    }

    /// `accumulator` is the left operand and the result.
    pub fn apply_in_place(&self, accumulator: &mut [u8], rhs: &[u8]) {
        let mut buffer = [0; CHUNK_BYTES];
        for (accumulator, rhs) in accumulator.chunks_mut(CHUNK_BYTES).zip(rhs.chunks(CHUNK_BYTES)) {
            let lhs = &mut buffer[..accumulator.len()];
            lhs.copy_from_slice(accumulator);
            self.apply(lhs, rhs, accumulator);
        }
    }

    pub fn apply_scalar(&self, lhs: &[u8], rhs_bits: u64, result: &mut [u8]) {
        let rhs = self.broadcast_scalar(rhs_bits);
        for (lhs, result) in lhs.chunks(CHUNK_BYTES).zip(result.chunks_mut(CHUNK_BYTES)) {
            self.apply(lhs, &rhs, result);
        }
    }

    pub fn apply_scalar_lhs(&self, lhs_bits: u64, rhs: &[u8], result: &mut [u8]) {
        let lhs = self.broadcast_scalar(lhs_bits);
        for (rhs, result) in rhs.chunks(CHUNK_BYTES).zip(result.chunks_mut(CHUNK_BYTES)) {
            self.apply(&lhs, rhs, result);
        }
    }

    #[inline(always)]
    fn broadcast_scalar(&self, bits: u64) -> [u8; CHUNK_BYTES] {
        let mut chunk = [0; CHUNK_BYTES];
        fill(&mut chunk, self.ty.get_byte_size(), bits);
        chunk
    }

    #[inline]
    pub fn apply_bits(&self, lhs_bits: u64, rhs_bits: u64) -> u64 {
        (self.zip_bits)(lhs_bits, rhs_bits)
    }

    /// Combines adjacent pairs level by level, and rounds each result to the element type. An unpaired last element
    /// moves up unchanged. An empty `source` gives the identity, or 0 if the op has none.
    pub fn reduce(&self, source: &[u8]) -> u64 {
        let byte_size = self.ty.get_byte_size();
        match (source.len() >> byte_size.trailing_zeros(), self.reducer) {
            (0, _) => self.op.get_identity(self.ty).unwrap_or(0),
            (1, _) => read_bits(source, byte_size, 0),
            (element_count, Some(reducer)) if element_count <= reducer.max_element_count => (reducer.reduce)(source),
            (element_count, _) => {
                let (left, right) = source.split_at(element_count.next_power_of_two() / 2 * byte_size);
                self.apply_bits(self.reduce(left), self.reduce(right))
            }
        }
    }
}

/// The low 64 bits of the power, by binary exponentiation.
fn compute_integer_power(base: i128, exponent: i128) -> u64 {
    if exponent < 0 && base.abs() != 1 {
        return 0;
    }
    let mut power = 1_u64;
    let mut square = base as u64;
    let mut remaining_bits = exponent.unsigned_abs();
    while remaining_bits != 0 {
        if remaining_bits & 1 == 1 {
            power = power.wrapping_mul(square);
        }
        square = square.wrapping_mul(square);
        remaining_bits >>= 1;
    }
    power
}
