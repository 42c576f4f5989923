//! Sizes, addresses and constants, which in kernels are mostly multiples of a power of two.

use num_bigint::BigInt;

use super::{Reader, Writer};
use crate::Error;
use crate::bytecode::cursor::make_corruption_error_at;
use crate::bytecode::sink::Sink;
use crate::ir::{Attr, AttrId, DYNAMIC, FloatBits, Type, TypeId};

/// The two low bits of a number's code select the left shift of the payload in the other bits, or are `SPECIAL`.
const SHIFTS: [u32; 3] = [0, 5, 10];
const SPECIAL: u64 = 3;

/// With `SPECIAL`, the payload is one of these codes, or else one more than the magnitude of a negative number.
const MIN_VALUE_CODE: u64 = 0;
const FULL_WIDTH_CODE: u64 = 1;

/// The encoding of a type's constants.
#[derive(Clone, Copy)]
pub enum ScalarEncoding {
    Int,
    WideInt,
    Float { bits: u32 },
}

impl ScalarEncoding {
    #[inline]
    pub fn from_type(ty: &Type) -> Option<Self> {
        match ty.integer_format() {
            Some((_, ..=64)) => Some(Self::Int),
            Some(_) => Some(Self::WideInt),
            None => ty.float_format().map(|format| Self::Float { bits: format.bits }),
        }
    }
}

/// Moves the sign and exponent to the low bits, so that trailing zeros of the mantissa take no LEB128 bytes.
fn reverse_float_bits(value: u128, bits: u32) -> u128 {
    value.reverse_bits() >> (128 - bits)
}

impl Writer<'_> {
    #[inline]
    pub fn write_number(&mut self, value: i64) {
        let magnitude = value.unsigned_abs();
        if value == DYNAMIC {
            self.out.write_unsigned(MIN_VALUE_CODE << 2 | SPECIAL);
        } else if magnitude >= 1 << 61 {
            self.out.write_unsigned(FULL_WIDTH_CODE << 2 | SPECIAL);
            self.out.write_signed(value);
        } else if value < 0 {
            self.out.write_unsigned((magnitude + 1) << 2 | SPECIAL);
        } else {
            let scale = SHIFTS.iter().rposition(|&shift| value != 0 && value.trailing_zeros() >= shift).unwrap_or(0);
            self.out.write_unsigned(magnitude >> SHIFTS[scale] << 2 | scale as u64);
        }
    }

    pub fn write_numbers(&mut self, values: &[i64]) {
        for &value in values {
            self.write_number(value);
        }
    }

    /// Writes `value` without its type, which the reader derives from the context.
    pub fn write_typed_value(&mut self, value: AttrId) {
        match self.module[value] {
            Attr::Int { value, .. } => self.write_number(value),
            Attr::WideInt { ref value, .. } => self.out.write_counted_bytes(&value.to_signed_bytes_le()),
            Attr::Float { ty, bits: FloatBits(bits) } => {
                let width = self.module[ty].float_format().map_or(128, |format| format.bits);
                let reversed = reverse_float_bits(bits, width);
                self.out.write_unsigned(reversed as u64);
                if width > 64 {
                    self.out.write_unsigned((reversed >> 64) as u64);
                }
            }
            _ => self.write_attr(value),
        }
    }
}

impl Reader<'_> {
    #[inline]
    pub fn read_number(&mut self) -> Result<i64, Error> {
        let offset = self.cursor.get_offset();
        let code = self.cursor.read_unsigned("a number")?;
        match (code & 3, code >> 2) {
            (SPECIAL, MIN_VALUE_CODE) => Ok(DYNAMIC),
            (SPECIAL, FULL_WIDTH_CODE) => self.cursor.read_signed("a number"),
            (SPECIAL, payload) => Ok(1 - payload as i64),
            (scale, payload) => (payload as i64).checked_mul(1 << SHIFTS[scale as usize]).ok_or_else(|| {
                make_corruption_error_at(
                    offset,
                    format!("expected a number of at most 64 bits, found {payload} << {}", SHIFTS[scale as usize]),
                )
            }),
        }
    }

    pub fn read_numbers(&mut self, count: usize) -> Result<Box<[i64]>, Error> {
        (0..count).map(|_| self.read_number()).collect()
    }

    /// Does not check that an integer is within the range of `ty`.
    #[inline]
    pub fn read_scalar(&mut self, ty: TypeId, encoding: ScalarEncoding) -> Result<Attr, Error> {
        Ok(match encoding {
            ScalarEncoding::Int => Attr::Int { ty, value: self.read_number()? },
            ScalarEncoding::WideInt => Attr::WideInt {
                ty,
                value: BigInt::from_signed_bytes_le(self.cursor.read_counted_bytes("a wide integer")?).into(),
            },
            ScalarEncoding::Float { bits } => {
                let offset = self.cursor.get_offset();
                let low = u128::from(self.cursor.read_unsigned("a float")?);
                let reversed =
                    if bits > 64 { u128::from(self.cursor.read_unsigned("a float")?) << 64 | low } else { low };
                if reversed.checked_shr(bits).is_some_and(|excess| excess != 0) {
                    return Err(make_corruption_error_at(
                        offset,
                        format!("expected a float of {bits} bits, found {} bits", reversed.ilog2() + 1),
                    ));
                }
                Attr::float(ty, reverse_float_bits(reversed, bits))
            }
        })
    }

    /// Reads a number if `ty` is an integer or float type, and otherwise any attribute.
    pub fn read_typed_value(&mut self, ty: TypeId) -> Result<AttrId, Error> {
        let Some(encoding) = ScalarEncoding::from_type(&self.module[ty]) else { return self.read_attr() };
        let offset = self.cursor.get_offset();
        let value = self.read_scalar(ty, encoding)?;
        self.module.checked_attr(value).map_err(|error| error.or_at(offset))
    }
}
