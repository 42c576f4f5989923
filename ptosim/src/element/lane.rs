//! The encodings of lanes, and the loops over them that the compiler vectorizes.

use bytemuck::Pod;

use super::bits::{read_bits, write_bits};
use super::float::Float;

/// An element encoding, with the host type that computes on it.
pub(super) trait Lane: 'static {
    type Bytes: Pod;
    type Value: Copy + PartialOrd;

    fn load(bytes: Self::Bytes) -> Self::Value;

    /// Rounds to nearest even, and makes a NaN canonical.
    fn store(value: Self::Value) -> Self::Bytes;

    #[inline(always)]
    fn load_bits(bits: u64) -> Self::Value {
        let mut bytes: Self::Bytes = bytemuck::Zeroable::zeroed();
        write_bits(bytemuck::bytes_of_mut(&mut bytes), size_of::<Self::Bytes>(), 0, bits);
        Self::load(bytes)
    }

    #[inline(always)]
    fn store_bits(value: Self::Value) -> u64 {
        read_bits(bytemuck::bytes_of(&Self::store(value)), size_of::<Self::Bytes>(), 0)
    }

    /// Rounds `value` to the precision of the encoding.
    #[inline(always)]
    fn round_value(value: Self::Value) -> Self::Value {
        value
    }
}

macro_rules! impl_lane {
    ($($ty:ty),* => |$value:ident| $stored:expr) => {$(
        impl Lane for $ty {
            type Bytes = [u8; size_of::<$ty>()];
            type Value = $ty;

            #[inline(always)]
            fn load(bytes: Self::Bytes) -> $ty {
                <$ty>::from_le_bytes(bytes)
            }

            #[inline(always)]
            fn store($value: $ty) -> Self::Bytes {
                $stored.to_le_bytes()
            }
        }
    )*};
}
impl_lane!(i8, u8, i16, u16, i32, u32, i64, u64 => |value| value);
impl_lane!(f32, f64 => |value| value.get_canonical_bits());

/// `f32` has more than twice the precision of the 16-bit floats, so a sum, product, quotient or square root that is
/// rounded to `f32` first is still correctly rounded.
pub(super) struct F16;
pub(super) struct Bf16;

impl Lane for F16 {
    type Bytes = [u8; 2];
    type Value = f32;

    // Both directions are branchless: the conversions of `half` are calls, which keep a loop from vectorizing.
    #[inline(always)]
    fn load(bytes: [u8; 2]) -> f32 {
        let bits = u16::from_le_bytes(bytes) as u32;
        let shifted = (bits & 0x7FFF) << 13;
        let normal = shifted + (112 << 23);
        // The subtraction of 2^-14 normalizes the fraction.
        let subnormal = (f32::from_bits(shifted + (113 << 23)) - f32::from_bits(113 << 23)).to_bits();
        let finite = if shifted < 1 << 23 { subnormal } else { normal };
        let magnitude = if shifted >= 31 << 23 { shifted | 0xFF << 23 } else { finite };
        f32::from_bits(magnitude | (bits & 0x8000) << 16)
    }

    #[inline(always)]
    fn store(value: f32) -> [u8; 2] {
        let magnitude = value.abs().to_bits() as i32;
        let normal = (magnitude - (112 << 23) + 0xFFF + (magnitude >> 13 & 1)) >> 13;
        // The unit in the last place of 0.5 is that of the subnormals, so the addition rounds.
        let subnormal = ((value.abs() + 0.5).to_bits() - 0.5_f32.to_bits()) as i32;
        let rounded = if magnitude < 113 << 23 { subnormal } else { normal.min(0x7C00) };
        let bits = if value.is_nan() { 0x7E00 } else { rounded as u32 | value.to_bits() >> 16 & 0x8000 };
        (bits as u16).to_le_bytes()
    }

    #[inline(always)]
    fn round_value(value: f32) -> f32 {
        Self::load(Self::store(value))
    }
}

impl Lane for Bf16 {
    type Bytes = [u8; 2];
    type Value = f32;

    #[inline(always)]
    fn load(bytes: [u8; 2]) -> f32 {
        f32::from_bits((u16::from_le_bytes(bytes) as u32) << 16)
    }

    #[inline(always)]
    fn store(value: f32) -> [u8; 2] {
        let bits = value.get_canonical_bits();
        (((bits + 0x7FFF + (bits >> 16 & 1)) >> 16) as u16).to_le_bytes()
    }

    #[inline(always)]
    fn round_value(value: f32) -> f32 {
        Self::load(Self::store(value))
    }
}

/// Runs `body`, which must be inlined, compiled for the widest vector extension of the host.
#[inline(always)]
pub(super) fn vectorize<R>(body: impl FnOnce() -> R) -> R {
    pulp::Arch::new().dispatch(body)
}

#[inline(always)]
pub(super) fn get_lanes<T: Lane>(bytes: &[u8]) -> &[T::Bytes] {
    bytemuck::cast_slice(&bytes[..bytes.len() - bytes.len() % size_of::<T::Bytes>()])
}

#[inline(always)]
pub(super) fn get_lanes_mut<T: Lane>(bytes: &mut [u8]) -> &mut [T::Bytes] {
    let byte_count = bytes.len() - bytes.len() % size_of::<T::Bytes>();
    bytemuck::cast_slice_mut(&mut bytes[..byte_count])
}

#[inline(always)]
pub(super) fn map_lanes<S: Lane, R: Lane>(source: &[u8], result: &mut [u8], compute: impl Fn(S::Value) -> R::Value) {
    vectorize(
        #[inline(always)]
        move || {
            for (result, source) in get_lanes_mut::<R>(result).iter_mut().zip(get_lanes::<S>(source)) {
                *result = R::store(compute(S::load(*source)));
            }
        },
    );
}

#[inline(always)]
pub(super) fn zip_lanes<S: Lane, R: Lane>(
    lhs: &[u8],
    rhs: &[u8],
    result: &mut [u8],
    compute: impl Fn(S::Value, S::Value) -> R::Value,
) {
    vectorize(
        #[inline(always)]
        move || {
            let operands = get_lanes::<S>(lhs).iter().zip(get_lanes::<S>(rhs));
            for (result, (lhs, rhs)) in get_lanes_mut::<R>(result).iter_mut().zip(operands) {
                *result = R::store(compute(S::load(*lhs), S::load(*rhs)));
            }
        },
    );
}

/// Evaluates `$body` with `$lane` as the lane type of `$ty`, or gives `None` for a type that is not listed.
macro_rules! match_lane {
    ($ty:expr, [$($variant:ident: $lane_type:ty),*], $lane:ident => $body:expr) => {
        match $ty {
            $($crate::element::ElementType::$variant => {
                type $lane = $lane_type;
                $body
            })*
            _ => None,
        }
    };
    ($ty:expr, integer $lane:ident => $body:expr) => {
        match_lane!($ty, [I8: i8, U8: u8, I16: i16, U16: u16, I32: i32, U32: u32, I64: i64, U64: u64], $lane => $body)
    };
    // The unsigned integer of the same size, for any type.
    ($ty:expr, bits $lane:ident => $body:expr) => {
        match_lane!(
            $crate::element::ElementType::from_integer_format($ty.get_byte_size(), false)?,
            [U8: u8, U16: u16, U32: u32, U64: u64],
            $lane => $body
        )
    };
    ($ty:expr, float $lane:ident => $body:expr) => {
        match_lane!(
            $ty,
            [F16: $crate::element::lane::F16, Bf16: $crate::element::lane::Bf16, F32: f32, F64: f64],
            $lane => $body
        )
    };
}
pub(super) use match_lane;
