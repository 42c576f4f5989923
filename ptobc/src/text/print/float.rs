//! Float formatting that matches MLIR digit for digit.

use pto_schema::FloatFormat;
use rustc_apfloat::Float;
use rustc_apfloat::ieee::Double;

use crate::ir::{float_from_f64, float_to_f64};

/// Uses the first of these that parses back to `bits`: six digits, the precision of `format`, the bits in hexadecimal.
pub fn format_float(format: FloatFormat, bits: u128) -> String {
    let value = float_to_f64(format, bits);
    let is_exact =
        |text: &str| text.contains('.') && text.parse().is_ok_and(|parsed| float_from_f64(format, parsed) == bits);
    let double = Double::from_bits(value.to_bits().into());
    let significand_bits = (format.bits - format.exponent_bits).min(f64::MANTISSA_DIGITS) as usize;
    // 59/196 is just over log10(2).
    let digit_count = 2 + significand_bits * 59 / 196;
    if value.is_finite() {
        let short_text = format!("{double:#width$.6}", width = 0);
        if is_exact(&short_text) {
            return short_text;
        }
        let full_text = format!("{double:.digit_count$}");
        if is_exact(&full_text) {
            return full_text;
        }
    }
    format!("0x{bits:X}")
}
