//! The element types that the vector core distinguishes.

use ptobc::ir::Type;
use ptobc::schema::{Signedness, types};

use crate::a5::tiles::{ExpansionContext, Result, Tile};

/// A signless integer is treated as signed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ElementType {
    I8,
    I16,
    I32,
    I64,
    U8,
    U16,
    U32,
    F16,
    Bf16,
    F32,
    Float8,
    HiFloat8,
    Float4Pair,
}

use ElementType::*;

pub const FLOATS: &[ElementType] = &[F16, F32];
pub const INTEGERS: &[ElementType] = &[I8, I16, I32, U8, U16, U32];
pub const NUMBERS: &[ElementType] = &[I8, I16, I32, U8, U16, U32, F16, Bf16, F32];

impl ElementType {
    pub fn from_tile(context: &ExpansionContext, tile: &Tile) -> Option<Self> {
        Some(match context.module[tile.ty.element] {
            Type::Integer { sign, width } => match (sign == Signedness::Unsigned, width) {
                (false, 8) => I8,
                (false, 16) => I16,
                (false, 32) => I32,
                (false, 64) => I64,
                (true, 8) => U8,
                (true, 16) => U16,
                (true, 32) => U32,
                _ => return None,
            },
            Type::Named(types::F16) => F16,
            Type::Named(types::BF16) => Bf16,
            Type::Named(types::F32) => F32,
            Type::Named(types::F8E4M3FN | types::F8E4M3 | types::F8E5M2) => Float8,
            Type::Named(types::HIF8) => HiFloat8,
            Type::Named(types::F4E1M2X2 | types::F4E2M1X2) => Float4Pair,
            _ => return None,
        })
    }

    /// Returns the element type of `tile`, which must be in `allowed`.
    pub fn require_one_of(context: &ExpansionContext, tile: &Tile, allowed: &[Self]) -> Result<Self> {
        Self::from_tile(context, tile).filter(|element| allowed.contains(element)).ok_or_else(|| {
            context.make_unsupported_error(format_args!(
                "it cannot be compiled for `{}` elements",
                context.module.show(tile.ty.element)
            ))
        })
    }
}
