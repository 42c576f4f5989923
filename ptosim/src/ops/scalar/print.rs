//! `pto.print`, with the formats of C's `printf`.

use ptobc::schema::ops::PTO_PRINT;
use ptobc::schema::{Signedness, fields};

use crate::element::{sign_extend, to_f64};
use crate::limits::MAX_PRINT_WIDTH;
use crate::machine::Machine;
use crate::program::{OpContext, OpEntry, Result};

pub const OPS: &[OpEntry] = &[(&[PTO_PRINT], compile_print)];

/// The part of a format from a `%` to its conversion letter.
struct Specifier {
    flags: String,
    width: usize,
    precision: Option<usize>,
    /// The width of the C type that the length modifier selects.
    integer_bit_width: u32,
    letter: char,
}

struct Format {
    prefix: String,
    specifier: Option<Specifier>,
    suffix: String,
}

/// Removes and returns the longest prefix of `text` that consists of `characters`.
fn take_prefix<'t>(text: &mut &'t str, characters: &str) -> &'t str {
    let (prefix, remainder) =
        text.split_at(text.find(|character| !characters.contains(character)).unwrap_or(text.len()));
    *text = remainder;
    prefix
}

fn take_number(text: &mut &str) -> Option<usize> {
    let digits = take_prefix(text, "0123456789");
    if digits.is_empty() { Some(0) } else { digits.parse().ok().filter(|&number| number <= MAX_PRINT_WIDTH) }
}

impl Format {
    fn parse(mut text: &str) -> Option<Self> {
        let mut format = Self { prefix: String::new(), specifier: None, suffix: String::new() };
        loop {
            let literal = if format.specifier.is_some() { &mut format.suffix } else { &mut format.prefix };
            let Some((before, after)) = text.split_once('%') else {
                literal.push_str(text);
                return Some(format);
            };
            literal.push_str(before);
            text = after;
            if let Some(remainder) = text.strip_prefix('%') {
                literal.push('%');
                text = remainder;
            } else if format.specifier.replace(Specifier::parse(&mut text)?).is_some() {
                return None;
            }
        }
    }
}

impl Specifier {
    fn parse(text: &mut &str) -> Option<Self> {
        let flags = take_prefix(text, "-+ #0").into();
        let width = take_number(text)?;
        let precision = match take_prefix(text, ".") {
            "" => None,
            "." => Some(take_number(text)?),
            _ => return None,
        };
        let integer_bit_width = match take_prefix(text, "hljzt") {
            "hh" => 8,
            "h" => 16,
            "" => 32,
            "l" | "ll" | "j" | "z" | "t" => 64,
            _ => return None,
        };
        let letter = text.chars().next()?;
        *text = &text[letter.len_utf8()..];
        Some(Self { flags, width, precision, integer_bit_width, letter })
    }

    fn get_sign(&self, is_negative: bool) -> &'static str {
        if is_negative { "-" } else { ["+", " "].into_iter().find(|&sign| self.flags.contains(sign)).unwrap_or("") }
    }

    fn pad_to_width(&self, prefix: &str, digits: &str, allows_zeros: bool) -> String {
        let padding = self.width.saturating_sub(prefix.len() + digits.len());
        let text = if self.flags.contains('-') {
            [prefix, digits, &" ".repeat(padding)].concat()
        } else if allows_zeros && self.flags.contains('0') {
            [prefix, &"0".repeat(padding), digits].concat()
        } else {
            [&" ".repeat(padding), prefix, digits].concat()
        };
        if self.letter.is_ascii_uppercase() { text.to_ascii_uppercase() } else { text }
    }

    fn format_integer(&self, bits: u64) -> String {
        let value = sign_extend(bits, self.integer_bit_width);
        let unsigned = bits & u64::MAX >> (64 - self.integer_bit_width);
        let is_alternate = self.flags.contains('#');
        let (prefix, digits) = match self.letter {
            'd' | 'i' => (self.get_sign(value < 0), value.unsigned_abs().to_string()),
            'u' => ("", unsigned.to_string()),
            'o' => ("", format!("{unsigned:o}")),
            _ => (if is_alternate && unsigned != 0 { "0x" } else { "" }, format!("{unsigned:x}")),
        };
        let digits = digits.trim_start_matches('0');
        let min_digit_count = if is_alternate && self.letter == 'o' { digits.len() + 1 } else { 0 };
        let digit_count = self.precision.unwrap_or(1).max(min_digit_count);
        self.pad_to_width(prefix, &format!("{digits:0>digit_count$}"), self.precision.is_none())
    }

    fn format_float(&self, value: f64) -> String {
        let sign = self.get_sign(value.is_sign_negative() && !value.is_nan());
        if !value.is_finite() {
            return self.pad_to_width(sign, if value.is_nan() { "nan" } else { "inf" }, false);
        }
        let magnitude = value.abs();
        let precision = self.precision.unwrap_or(6);
        let letter = self.letter.to_ascii_lowercase();
        let (mut mantissa, exponent) = match letter {
            'f' => (format!("{magnitude:.precision$}"), String::new()),
            'e' => format_scientific(magnitude, precision),
            'g' => format_general(magnitude, precision.max(1)),
            _ => format_hexadecimal(magnitude, self.precision),
        };
        if !mantissa.contains('.') {
            mantissa.push('.');
        }
        let mut mantissa = mantissa.as_str();
        if !self.flags.contains('#') {
            mantissa = if letter == 'g' { mantissa.trim_end_matches('0') } else { mantissa }.trim_end_matches('.');
        }
        self.pad_to_width(
            &[sign, if letter == 'a' { "0x" } else { "" }].concat(),
            &[mantissa, &exponent].concat(),
            true,
        )
    }
}

/// The mantissa and the decimal exponent of `magnitude`, rounded to `precision` fraction digits.
fn split_scientific(magnitude: f64, precision: usize) -> (String, i64) {
    let text = format!("{magnitude:.precision$e}");
    let (mantissa, exponent) = text.split_once('e').expect("the format has an exponent");
    (mantissa.into(), exponent.parse().expect("the exponent is an integer"))
}

fn format_scientific(magnitude: f64, precision: usize) -> (String, String) {
    let (mantissa, exponent) = split_scientific(magnitude, precision);
    (mantissa, format!("e{exponent:+03}"))
}

fn format_general(magnitude: f64, digit_count: usize) -> (String, String) {
    let (_, exponent) = split_scientific(magnitude, digit_count - 1);
    if !(-4..digit_count as i64).contains(&exponent) {
        return format_scientific(magnitude, digit_count - 1);
    }
    (format!("{magnitude:.*}", (digit_count as i64 - 1 - exponent) as usize), String::new())
}

/// `magnitude` is the value of an `f32`, so it is zero or normal, and has at most 6 fraction digits.
fn format_hexadecimal(magnitude: f64, precision: Option<usize>) -> (String, String) {
    let exponent = if magnitude == 0.0 { 0 } else { libm::ilogb(magnitude) };
    let digit_count = precision.unwrap_or(6).min(6);
    let significand = libm::scalbn(magnitude, 4 * digit_count as i32 - exponent).round_ties_even() as u64;
    let digits = format!("{significand:0width$x}", width = digit_count + 1);
    let fraction = digits[1..].trim_end_matches('0');
    (format!("{}.{fraction:0<width$}", &digits[..1], width = precision.unwrap_or(0)), format!("p{exponent:+}"))
}

fn compile_print(context: &mut OpContext) -> Result {
    context.mark_read(&[fields::FORMAT]);
    let format = Format::parse(&String::from_utf8_lossy(context.op.string(fields::FORMAT).unwrap_or_default()));
    let Some(Format { prefix, specifier, suffix }) = format else {
        return context.reject(format_args!(
            "`format` must have at most one conversion, which is complete and has a width and precision of at most \
             {MAX_PRINT_WIDTH}"
        ));
    };
    let scalar = context.get_scalar(fields::SCALAR)?;
    let integer_format = context.get_type(fields::SCALAR)?.integer_format();
    let format_value: Box<dyn Fn(&Machine) -> String + Send + Sync> = match (specifier, integer_format) {
        (None, _) => Box::new(|_| String::new()),
        (Some(specifier), None) if "fFeEgGaA".contains(specifier.letter) => {
            let ty = context.get_element_type(fields::SCALAR)?;
            Box::new(move |machine| specifier.format_float((to_f64(ty, machine.get_bits(scalar)) as f32).into()))
        }
        (Some(specifier), Some((signedness, bit_width))) if "diuoxX".contains(specifier.letter) => {
            if bit_width > 32 && specifier.integer_bit_width < 64 {
                return context.reject("a 64-bit integer needs a conversion such as `%lld`");
            }
            let is_signed = "di".contains(specifier.letter) && signedness != Signedness::Unsigned;
            let extended_width = if is_signed { bit_width } else { 64 };
            Box::new(move |machine| {
                specifier.format_integer(sign_extend(machine.get_bits(scalar), extended_width) as u64)
            })
        }
        _ => return context.reject("the conversion in `format` cannot print a value of this type"),
    };
    context.emit(move |machine| {
        let text = [prefix.as_str(), &format_value(machine), &suffix].concat();
        machine.environment.host.write_text(&text);
        machine.count_steps(text.len() as u64)
    })
}
