//! Conversions between `f64` and the bits of any float format.

use pto_schema::{FloatFormat, Specials};
use rustc_apfloat::ieee::{Double, Quad, X87DoubleExtended};
use rustc_apfloat::{Float, FloatConvert};

fn convert_bits<From: FloatConvert<To>, To: Float>(bits: u128) -> u128 {
    From::from_bits(bits).convert(&mut false).value.to_bits()
}

/// Decodes `bits`. Exact for formats of up to 64 bits, except for a NaN's payload; wider formats are rounded.
pub fn float_to_f64(format: FloatFormat, bits: u128) -> f64 {
    match format.bits {
        128 => return f64::from_bits(convert_bits::<Quad, Double>(bits) as u64),
        80 => return f64::from_bits(convert_bits::<X87DoubleExtended, Double>(bits) as u64),
        64 => return f64::from_bits(bits as u64),
        _ => {}
    }
    let fraction_bits = format.bits - 1 - format.exponent_bits;
    let sign_bit = 1 << (format.bits - 1);
    let magnitude = bits as u32 & (sign_bit - 1);
    let exponent = magnitude >> fraction_bits;
    let fraction = magnitude & ((1 << fraction_bits) - 1);
    let value = match format.specials {
        Specials::Ieee if magnitude == get_max_finite_bits(format) + 1 => f64::INFINITY,
        Specials::UnsignedZero if bits as u32 == sign_bit => f64::NAN,
        _ if magnitude > get_max_finite_bits(format) => f64::NAN,
        _ => {
            let significand = fraction | u32::from(exponent > 0) << fraction_bits;
            f64::from(significand) * compute_power_of_two(exponent.max(1) as i32 - format.bias - fraction_bits as i32)
        }
    };
    if bits as u32 & sign_bit == 0 { value } else { -value }
}

/// Encodes `value`, rounding to nearest, ties to even. Overflow gives infinity, or NaN in a format without one.
pub fn float_from_f64(format: FloatFormat, value: f64) -> u128 {
    match format.bits {
        128 => return convert_bits::<Double, Quad>(value.to_bits().into()),
        80 => return convert_bits::<Double, X87DoubleExtended>(value.to_bits().into()),
        64 => return value.to_bits().into(),
        _ => {}
    }
    let fraction_bits = format.bits - 1 - format.exponent_bits;
    let sign_bit = 1 << (format.bits - 1);
    let exponent = ((value.to_bits() >> 52 & 0x7FF) as i32 - 1023 + format.bias).clamp(1, 1 << format.exponent_bits);
    let significand =
        (value.abs() / compute_power_of_two(exponent - format.bias - fraction_bits as i32)).round_ties_even();
    // The significand's leading one, and any carry from rounding, add to the exponent field.
    let magnitude = (u64::from(exponent as u32 - 1) << fraction_bits).saturating_add(significand as u64);
    let sign = if value.is_sign_negative() { sign_bit } else { 0 };
    let overflow_bits = get_max_finite_bits(format) + 1;
    let bits = match format.specials {
        Specials::Ieee if value.is_nan() => sign | overflow_bits | 1 << (fraction_bits - 1),
        _ if value.is_nan() || magnitude >= overflow_bits.into() => sign | overflow_bits,
        Specials::UnsignedZero if magnitude == 0 => 0,
        _ => sign | magnitude as u32,
    };
    bits.into()
}

/// The bits of the largest finite value.
fn get_max_finite_bits(format: FloatFormat) -> u32 {
    let all_ones = (1 << (format.bits - 1)) - 1;
    match format.specials {
        Specials::Ieee => all_ones - (1 << (format.bits - 1 - format.exponent_bits)),
        Specials::NanOnly => all_ones - 1,
        Specials::UnsignedZero => all_ones,
    }
}

fn compute_power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}

#[cfg(test)]
mod tests {
    use pto_schema::{NamedType, types};
    use rustc_apfloat::ieee::{BFloat, Float8E4M3FN, Half, Single};

    use super::*;

    #[test]
    fn every_small_float_roundtrips_through_f64() {
        for format in NamedType::all().iter().filter_map(|ty| ty.float).filter(|format| format.bits <= 16) {
            for bits in (0..1 << format.bits).filter(|&bits| !float_to_f64(format, bits).is_nan()) {
                assert_eq!(float_from_f64(format, float_to_f64(format, bits)), bits);
            }
        }
    }

    #[test]
    fn rounding_agrees_with_apfloat() {
        let references = [
            (types::F32, convert_bits::<Double, Single> as fn(u128) -> u128),
            (types::F16, convert_bits::<Double, Half>),
            (types::BF16, convert_bits::<Double, BFloat>),
            (types::F8E4M3FN, convert_bits::<Double, Float8E4M3FN>),
        ];
        for (ty, reference) in references {
            for bits in (0..0x1_0000_u64).map(|high| high << 48).flat_map(|bits| [bits, bits | 1 << 41, bits | 1]) {
                let value = f64::from_bits(bits);
                if !value.is_nan() {
                    assert_eq!(
                        float_from_f64(ty.def().float.unwrap(), value),
                        reference(bits.into()),
                        "{value} as {ty:?}"
                    );
                }
            }
        }
    }
}
