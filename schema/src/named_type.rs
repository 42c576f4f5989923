//! Types without parameters.

use crate::pool::define_id;
use crate::{Text, TypeKind};

define_id! {
    /// Identifies a type without parameters; the constants are in [`types`](crate::types).
    NamedType(u8) -> NamedTypeDef, TYPE_DEFINITIONS, TYPE_INDEX
}

pub struct NamedTypeDef {
    pub kind: NamedType,
    pub name: Text,
    pub spelling: Text,
    pub class: TypeKind,
    pub bits: Option<u32>,
    pub float: Option<FloatFormat>,
}

/// A sign bit, then the exponent, then the fraction.
#[derive(Clone, Copy)]
pub struct FloatFormat {
    pub bits: u32,
    pub exponent_bits: u32,
    pub bias: i32,
    pub specials: Specials,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Specials {
    /// The maximum exponent encodes the infinities and NaNs.
    Ieee,
    /// No infinity; all ones is NaN.
    NanOnly,
    /// No infinity; negative zero is NaN.
    UnsignedZero,
}
