//! Number literals, and their conversion to typed attributes.

use num_bigint::BigInt;
use pto_schema::{Signedness, types};

use super::cursor::attach_offset;
use super::tokens::{self, Number, NumberForm};
use super::{ParseResult, Parser};
use crate::ir::{Attr, AttrId, Type, TypeId, float_from_f64};
use crate::{ErrorKind, limits};

impl Number<'_> {
    fn get_radix(self) -> u32 {
        if self.form == NumberForm::Hex { 16 } else { 10 }
    }

    /// The magnitude, if the literal is an integer that fits in 128 bits.
    #[inline]
    fn to_u128_magnitude(self) -> Option<u128> {
        if self.form == NumberForm::Decimal && self.digits.len() <= u64::MAX.ilog10() as usize {
            return Some(self.digits.iter().fold(0, |number, digit| number * 10 + u64::from(digit - b'0')).into());
        }
        u128::from_str_radix(str::from_utf8(self.digits).ok()?, self.get_radix()).ok()
    }

    fn to_i128(self) -> Option<i128> {
        i128::try_from(self.to_u128_magnitude()?)
            .ok()
            .map(|magnitude| if self.is_negative { -magnitude } else { magnitude })
    }
}

impl Parser<'_> {
    /// An integer literal without a type, as in a type parameter.
    pub(in crate::text) fn parse_integer<T: TryFrom<i128>>(&mut self) -> ParseResult<T> {
        let integer = tokens::lex_number(self.rest)
            .ok()
            .and_then(|(rest, number)| Some((rest, number.to_i128()?.try_into().ok()?)));
        let Some((rest, integer)) = integer else { return self.fail_expected("an integer within range") };
        self.advance_to(rest);
        Ok(integer)
    }

    /// A number with its `: type`, which may be omitted for `i64` and `f64`.
    pub(super) fn parse_typed_number(&mut self) -> ParseResult<AttrId> {
        let offset = self.get_offset();
        let number = self.parse_token(tokens::lex_number, "a number")?;
        let ty = match self.parse_optional_after(":", Self::parse_type)? {
            Some(ty) => ty,
            None if number.form == NumberForm::Float => self.module.intern_type(Type::Named(types::F64)),
            None => TypeId::I64,
        };
        self.convert_number(number, ty, offset)
    }

    pub(super) fn parse_boolean(&mut self) -> Option<AttrId> {
        let value = ["false", "true"].into_iter().position(|keyword| self.consume_token(keyword))?;
        Some(self.module.int(TypeId::I1, value as i64))
    }

    /// A number of type `ty` with no type suffix.
    pub(in crate::text) fn parse_bare_number(&mut self, ty: TypeId) -> ParseResult<AttrId> {
        if ty == TypeId::I1
            && let Some(boolean) = self.parse_boolean()
        {
            return Ok(boolean);
        }
        let offset = self.get_offset();
        let number = self.parse_token(tokens::lex_number, "a number")?;
        self.convert_number(number, ty, offset)
    }

    fn convert_number(&mut self, number: Number, ty: TypeId, offset: usize) -> ParseResult<AttrId> {
        let attr = match (self.module[ty].integer_format(), self.module[ty].float_format(), number.form) {
            (Some(_), _, NumberForm::Float) => Err("an integer"),
            (Some((sign, width)), ..) => {
                self.build_integer_attr(number, ty, sign, width).ok_or("a number within the range")
            }
            (_, Some(format), NumberForm::Float) => {
                // As in MLIR, the literal is rounded to f64 first.
                let magnitude = str::from_utf8(number.digits).ok().and_then(|digits| digits.parse::<f64>().ok());
                let value = magnitude.map(|magnitude| if number.is_negative { -magnitude } else { magnitude });
                value.map(|value| Attr::float(ty, float_from_f64(format, value))).ok_or("a float")
            }
            (_, Some(_), NumberForm::Hex) if !number.is_negative => {
                number.to_u128_magnitude().map(|bits| Attr::float(ty, bits)).ok_or("the bit pattern")
            }
            (_, Some(_), _) => {
                Err("a number with a decimal point, such as `1.0`, or a hexadecimal bit pattern, for a value")
            }
            _ => Err("an integer or float type for this number, not a value"),
        };
        match attr {
            Ok(attr) => attach_offset(offset, self.module.checked_attr(attr)),
            Err(expected) => {
                self.fail_at(ErrorKind::Invalid, offset, format!("expected {expected} of {}", self.module.show(ty)))
            }
        }
    }

    /// A signless type accepts both its signed and its unsigned range.
    fn build_integer_attr(&self, number: Number, ty: TypeId, sign: Signedness, width: u32) -> Option<Attr> {
        let allows_signed = sign != Signedness::Unsigned;
        let allows_unsigned = sign != Signedness::Signed && ty != TypeId::INDEX;
        if width <= 64 {
            let value = number.to_i128()?;
            let half_range = (1i128 << width) / 2;
            let is_in_range = value == 0
                || allows_signed && (-half_range..half_range).contains(&value)
                || allows_unsigned && (0..2 * half_range).contains(&value);
            if !is_in_range {
                return None;
            }
            return Some(Attr::Int { ty, value: self.module.truncate_to_type(ty, value as i64) });
        }
        if number.digits.len() > limits::INTEGER_WIDTH as usize {
            return None;
        }
        let magnitude = BigInt::parse_bytes(number.digits, number.get_radix())?;
        let wraps = allows_signed && allows_unsigned && !number.is_negative && magnitude.bits() == u64::from(width);
        let value = if wraps {
            magnitude - (BigInt::from(1) << width)
        } else if number.is_negative {
            -magnitude
        } else {
            magnitude
        };
        Some(Attr::WideInt { ty, value: value.into() })
    }
}
