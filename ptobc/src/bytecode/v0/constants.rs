//! The table of `arith.constant` values.

use num_bigint::{BigInt, Sign};
use pto_schema::Signedness;

use super::tables::{TableReader, TableWriter, TypeText, make_unsupported_feature_error, read_count};
use crate::Error;
use crate::bytecode::cursor::{Cursor, format_excerpt, make_corruption_error_at};
use crate::bytecode::sink::Sink;
use crate::interner::Interner;
use crate::ir::{Attr, AttrId, FloatBits, Module, TypeId};

mod tag {
    pub const INTEGER: u8 = 1;
    pub const FLOAT: u8 = 2;
    pub const INDEX_LIST: u8 = 3;
    pub const WIDE_INTEGER: u8 = 4;
}

/// The type of `attr`, if the table can represent it.
pub fn get_storable_type(module: &Module, attr: AttrId) -> Option<TypeId> {
    match module[attr] {
        Attr::Int { ty, .. } | Attr::WideInt { ty, .. } | Attr::Float { ty, .. } => Some(ty),
        _ => None,
    }
}

#[derive(Default)]
pub struct ConstantWriter(Interner<AttrId>);

impl ConstantWriter {
    /// The table index of `attr`, for which [`get_storable_type`] must return a type.
    pub fn intern_constant(&mut self, attr: AttrId) -> usize {
        self.0.intern_entry(attr)
    }

    pub fn encode_section(self, module: &Module, tables: &mut TableWriter) -> Vec<u8> {
        let mut out = Vec::new();
        out.write_count(self.0.len());
        for &attr in self.0.iter() {
            let mut write_entry_header = |tag, ty: TypeId| {
                out.push(tag);
                out.write_count(tables.intern_type(module, ty));
                module[ty].bits().unwrap_or(u64::BITS)
            };
            match module[attr] {
                Attr::Int { ty, value } => {
                    // Regardless of the type's signedness, the value is sign-extended: `true` is -1.
                    let unused_bits = u64::BITS - write_entry_header(tag::INTEGER, ty).max(1);
                    out.write_signed(value << unused_bits >> unused_bits);
                }
                Attr::Float { ty, bits: FloatBits(bits) } => {
                    let width = write_entry_header(tag::FLOAT, ty);
                    out.write_counted_bytes(&bits.to_le_bytes()[..width.div_ceil(8) as usize]);
                }
                Attr::WideInt { ty, ref value } => {
                    let width = write_entry_header(tag::WIDE_INTEGER, ty);
                    let mut bytes = (&**value & ((BigInt::from(1) << width) - 1u8)).to_bytes_le().1;
                    bytes.resize(width.div_ceil(8) as usize, 0);
                    out.write_counted_bytes(&bytes);
                }
                _ => {}
            }
        }
        out
    }
}

/// An entry whose type is not parsed yet.
#[derive(Clone, Copy)]
pub struct Constant<'a> {
    offset: u32,
    pub ty: TypeText,
    value: ConstantValue<'a>,
}

#[derive(Clone, Copy)]
enum ConstantValue<'a> {
    Integer(i64),
    Float(&'a [u8]),
    WideInteger(&'a [u8]),
}

pub fn read_constants<'a>(cursor: &mut Cursor<'a>, tables: &TableReader) -> Result<Vec<Constant<'a>>, Error> {
    let mut constants = Vec::new();
    for index in 0..read_count(cursor, "constants")? {
        let offset = cursor.get_offset();
        let tag = cursor.read_byte("a constant tag")?;
        let ty = match tag {
            tag::INTEGER | tag::FLOAT | tag::WIDE_INTEGER => tables.read_type(cursor)?,
            tag::INDEX_LIST => {
                return Err(make_unsupported_feature_error(offset, &format!("a constant index list (tag {tag})")));
            }
            _ => {
                return Err(make_corruption_error_at(
                    offset,
                    format!("expected a constant tag from {} to {}, found {tag}", tag::INTEGER, tag::WIDE_INTEGER),
                ));
            }
        };
        let value = match tag {
            tag::INTEGER => ConstantValue::Integer(cursor.read_signed("an integer")?),
            tag::FLOAT => ConstantValue::Float(cursor.read_counted_bytes("the length of a float")?),
            _ => ConstantValue::WideInteger(cursor.read_counted_bytes("the length of an integer")?),
        };
        cursor.annotate_bytes(|| match value {
            ConstantValue::Integer(value) => format!("constant {index}: {value} : {}", tables.format_type_excerpt(ty)),
            _ => format!("constant {index}: the bits of a {}", tables.format_type_excerpt(ty)),
        });
        constants.push(Constant { offset: offset as u32, ty, value });
    }
    Ok(constants)
}

impl Constant<'_> {
    /// Interns the constant. `ty` is its parsed type.
    pub fn intern_attr(self, module: &mut Module, ty: TypeId) -> Result<AttrId, Error> {
        let matches_type_width =
            |bytes: &[u8]| module[ty].bits().is_some_and(|bits| bits.div_ceil(8) as usize == bytes.len());
        let attr = match (self.value, module[ty].integer_format()) {
            (ConstantValue::Integer(value), Some((_, width @ ..=64))) if fits_in_width(value, width) => {
                return Ok(module.int(ty, value));
            }
            (ConstantValue::Float(bytes), None) if matches_type_width(bytes) => {
                Attr::float(ty, bytes.iter().rfold(0, |high, &byte| high << 8 | u128::from(byte)))
            }
            (ConstantValue::WideInteger(bytes), Some((sign, width @ 65..))) if matches_type_width(bytes) => {
                let bits = BigInt::from_bytes_le(Sign::Plus, bytes);
                let is_negative = sign != Signedness::Unsigned && bits.bits() == u64::from(width);
                Attr::WideInt {
                    ty,
                    value: Box::new(if is_negative { bits - (BigInt::from(1) << width) } else { bits }),
                }
            }
            _ => {
                let actual = match self.value {
                    ConstantValue::Integer(value) => format!("the integer {value}"),
                    ConstantValue::Float(bytes) => format!("a {}-byte float", bytes.len()),
                    ConstantValue::WideInteger(bytes) => format!("a {}-byte wide integer", bytes.len()),
                };
                let message =
                    format!("expected a constant of type {}, found {actual}", format_excerpt(module.show(ty)));
                return Err(make_corruption_error_at(self.offset as usize, message));
            }
        };
        module.checked_attr(attr).map_err(|error| error.or_at(self.offset as usize))
    }
}

/// Whether `value` fits in `width` bits as a signed or as an unsigned number.
fn fits_in_width(value: i64, width: u32) -> bool {
    (-(1i128 << width) / 2..1 << width).contains(&value.into())
}
