//! Random metadata for any op: locations, value names, and attributes with edge-case strings and boundary numbers.

use num_bigint::BigInt;
use pto_schema::{NamedType, Signedness, TypeKind};

use super::sample::Sampler;
use crate::ir::{Attr, AttrId, Location, OpId, Shaped, StrId, Type, TypeId};

const EDGE_CASE_STRINGS: [&[u8]; 8] =
    [b"", b" two words", b"\"quoted\\", b"\0\n\t\x7F", b"\xFF\xC3", "向量.py".as_bytes(), b"// %0 = <{", b".$-9"];

/// These collide with each other, and with the names that the printer generates.
const VALUE_NAMES: [&str; 6] = ["x", "x_1", "0", "arg0", "-a.b$", "17"];

impl Sampler<'_> {
    pub fn decorate_op(&mut self, op: OpId) {
        if self.sample_one_in(10) {
            let name = format!("test.{}", self.pick_element(&["note", "odd key", "größe"]));
            let attr = self.sample_arbitrary_attr(2);
            self.module.set_attr(op, &name, attr);
        }
        if self.sample_one_in(3) {
            let location = self.sample_location(2);
            self.module.set_location(op, location);
        }
        for result in self.module.op(op).results() {
            if self.sample_one_in(3) {
                let name = self.pick_element(&VALUE_NAMES);
                let name = self.module.intern_str(name);
                self.module.set_value_name(result, name);
            }
        }
    }

    /// An edge-case string with probability 1/6, and otherwise empty.
    pub fn sample_name_suffix(&mut self) -> &'static [u8] {
        if self.sample_one_in(6) { self.pick_element(&EDGE_CASE_STRINGS) } else { b"" }
    }

    fn sample_edge_case_string(&mut self) -> StrId {
        let text = self.pick_element(&EDGE_CASE_STRINGS);
        self.module.intern_str(text)
    }

    fn sample_location(&mut self, depth: u32) -> AttrId {
        let child_depth = depth.saturating_sub(1);
        let location = match self.rng.u32(..if depth == 0 { 2 } else { 6 }) {
            0 => Location::File {
                path: self.sample_edge_case_string(),
                line: self.rng.u32(..),
                column: self.rng.u32(..200),
            },
            1 => Location::Name { name: self.sample_edge_case_string(), inner: None },
            2 => Location::Name { name: self.sample_edge_case_string(), inner: Some(self.sample_location(0)) },
            3 => Location::CallSite {
                callee: self.sample_location(child_depth),
                caller: self.sample_location(child_depth),
            },
            4 => {
                let metadata = if self.rng.bool() { Some(self.intern_string_attr("fused by")) } else { None };
                let parts = [self.sample_location(child_depth), self.sample_location(child_depth)];
                self.module.fuse_locations(metadata, &parts)
            }
            _ => Location::Unknown,
        };
        self.module.intern_attr(Attr::Location(location))
    }

    fn sample_arbitrary_attr(&mut self, depth: u32) -> Option<AttrId> {
        let attr = match self.rng.u32(..if depth == 0 { 7 } else { 11 }) {
            0 => Attr::Unit,
            1 => Attr::String(self.sample_edge_case_string()),
            2 => Attr::Type(self.sample_any_type()),
            3 => {
                Attr::Symbol([self.module.intern_str("a b"), self.module.intern_str("c")][self.rng.usize(..2)..].into())
            }
            4..7 => {
                let ty = self.sample_arbitrary_number_type();
                return self.sample_boundary_number(ty);
            }
            7 => Attr::Array((0..self.rng.usize(..3)).filter_map(|_| self.sample_arbitrary_attr(depth - 1)).collect()),
            8 => Attr::Dictionary(
                self.sample_arbitrary_attr(depth - 1)
                    .map(|value| (self.sample_edge_case_string(), value))
                    .into_iter()
                    .collect(),
            ),
            9 => {
                let element = self.sample_scalar_type(|ty| matches!(ty.kind(), TypeKind::Integer | TypeKind::Float));
                Attr::DenseArray {
                    element,
                    values: (0..self.rng.usize(..3)).filter_map(|_| self.sample_boundary_number(element)).collect(),
                }
            }
            _ => {
                let element = self.sample_arbitrary_number_type();
                let shape = [self.rng.i64(..).rem_euclid(3), 2];
                let ty = self.module.intern_type(Type::Shaped(Shaped::new(TypeKind::Tensor, shape, element)));
                Attr::dense(ty, (0..shape[0] * 2).filter_map(|_| self.sample_boundary_number(element)).collect())
            }
        };
        self.module.checked_attr(attr).ok()
    }

    fn sample_arbitrary_number_type(&mut self) -> TypeId {
        let floats: Vec<_> =
            NamedType::all().iter().filter(|def| def.float.is_some()).map(|def| Type::Named(def.kind)).collect();
        let integer = Type::Integer {
            sign: self.pick_element(&Signedness::ALL),
            width: self.pick_element(&[1, 2, 7, 8, 32, 63, 64, 65, 128, 300]),
        };
        let ty = if self.rng.bool() { integer } else { self.pick_element(&floats) };
        self.module.intern_type(ty)
    }

    /// Often the minimum or maximum of `ty`, or for a float a zero, an infinity or a NaN.
    fn sample_boundary_number(&mut self, ty: TypeId) -> Option<AttrId> {
        let width = self.module[ty].bits()?;
        let all_ones = u128::MAX >> 128u32.saturating_sub(width);
        let sign_bit = 1 << (width.min(128) - 1);
        let random_bits = self.rng.u128(..) & all_ones;
        let bits = self.pick_element(&[0, 1, all_ones, sign_bit, sign_bit - 1, random_bits, random_bits]);
        let attr = match self.module[ty].integer_format() {
            None => Attr::float(ty, bits),
            Some((_, ..=64)) => Attr::Int { ty, value: self.module.truncate_to_type(ty, bits as i64) },
            Some((Signedness::Unsigned, _)) => Attr::WideInt { ty, value: BigInt::from(bits).into() },
            Some(_) => Attr::WideInt { ty, value: Box::new(BigInt::from(bits) - (BigInt::from(1) << (width - 1))) },
        };
        self.module.checked_attr(attr).ok()
    }
}
