//! Expansion of the placeholders in an intrinsic's name template.
//!
//! `{style:field}` is the mnemonic of an operand's or result's type; `{style}` that of the first result, or else the first
//! operand. The styles differ because the intrinsics' names do.
//!
//! | style | for `f32`, `ui16`, `f8E4M3FN` and `!pto.hif8` lanes |
//! |---|---|
//! | `vec` | `v64f32`, `v128i16`, `v256f8e4m3`, `v256hif8` |
//! | `mem` | the same, but `v256s8` for `hif8` |
//! | `blocks` | the same, but `v256i8` for both |
//! | `raw` | the same, but `v256u8` for both |
//! | `signed` | `v64f32`, `v128u16`; no low precision |
//! | `elem` | `f32`, `u16`, `f8e4m3`, `hif8` |
//! | `copy` | `f32`, `u16`, `e4m3`, `hif8` |
//! | `cube` | the same, and 4-bit floats, integers of any width and `e8m0` have names of their own |
//! | `sign` | `s`, `u`; no low precision |
//! | `bits` | `32`, `16`, `8`, `8` |
//! | `letter` | `f`; also `h` and `y` for `f16` and `bf16` |
//! | `thread` | `fp32`, `s16` or `u16` as the op's `signedness` specifies; `f32x2` and `f8e4m3x2` for pairs |
//! | `size` | the bits of all lanes together |
//! | `memory` | for a pointer: `G` if it is global, else `S` |
//! | `llvm` | as LLVM's own intrinsics mangle the whole type |
//!
//! `{keyword:attribute}` is that attribute in lower case, with dots for underscores. `{post}` is `.post` if the op returns
//! an updated pointer. `{variant}` comes from the entry's `variants`. A test checks each field name against the schema.

use std::fmt::Write;

use ptobc::ir::{Module, Op, Type, TypeId};
use ptobc::schema::{FieldName, Signedness, Space, types};

use super::entry::{IntrinsicEntry, Variants};
use crate::a5::emit::types::to_low_precision;
use crate::a5::emit::{Emitter, Result, make_unsupported_error};
use crate::analysis::scalar::get_op_sign;
use crate::integer::Sign::Unsigned;
use crate::llvm::LowPrecision;

/// An element type, at the granularity that intrinsic names distinguish.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Element {
    Int { bits: u32, unsigned: bool },
    Float(&'static str, u32),
    Low(LowPrecision),
    Bf16Pair,
    HiFloat8Pair,
    E8M0,
}

impl Element {
    /// The type of a scalar, or the element type of a register, vector or pointer.
    pub fn from_type(module: &Module, ty: &Type) -> Option<Self> {
        Some(match *ty.element().map_or(ty, |element| &module[element]) {
            Type::Integer { sign, width } => Self::Int { bits: width, unsigned: sign == Signedness::Unsigned },
            Type::Named(types::F16) => Self::Float("f16", 16),
            Type::Named(types::BF16) => Self::Float("bf16", 16),
            Type::Named(types::F32) => Self::Float("f32", 32),
            Type::Named(types::BF16X2) => Self::Bf16Pair,
            Type::Named(types::HIF8X2) => Self::HiFloat8Pair,
            Type::Named(types::F8E8M0) => Self::E8M0,
            Type::Named(named) => Self::Low(to_low_precision(named)?),
            _ => return None,
        })
    }

    pub fn from_field(op: Op, field: FieldName) -> Option<Self> {
        Self::from_type(op.module(), op.field_type(field)?)
    }

    pub fn get_bit_width(self) -> u32 {
        match self {
            Self::Int { bits, .. } | Self::Float(_, bits) => bits,
            Self::Low(_) | Self::E8M0 => 8,
            Self::HiFloat8Pair => 16,
            Self::Bf16Pair => 32,
        }
    }

    fn write_simt_mnemonic(self, op: Op, is_pair: bool, output: &mut String) -> Option<()> {
        match self {
            Self::Int { bits, .. } => {
                Self::Int { bits, unsigned: get_op_sign(op) == Unsigned }.write_mnemonic("elem", output)?
            }
            Self::Float("f16" | "f32", bits) if !is_pair => write!(output, "fp{bits}").ok()?,
            Self::HiFloat8Pair => output.push_str("hif8x2"),
            _ => self.write_mnemonic("elem", output)?,
        }
        output.write_str(if is_pair { "x2" } else { "" }).ok()
    }

    /// Appends the element's mnemonic in `style`; `None` if that style has none for it.
    fn write_mnemonic(self, style: &str, output: &mut String) -> Option<()> {
        use LowPrecision::*;
        let mnemonic = match (style, self) {
            ("bits", _) => return write!(output, "{}", self.get_bit_width()).ok(),
            ("cube", Self::Int { bits, unsigned }) => {
                return write!(output, "{}{bits}", if unsigned { 'u' } else { 's' }).ok();
            }
            ("cube", Self::Low(E1M2x2)) => "e1m2x2",
            ("cube", Self::Low(E2M1x2)) => "e2m1x2",
            ("cube", Self::HiFloat8Pair) => return None,
            ("cube", _) => return self.write_mnemonic("copy", output),
            ("sign", Self::Int { unsigned: true, .. }) => "u",
            ("sign", Self::Int { .. } | Self::Float(..)) => "s",
            ("letter", Self::Float("f32", _)) => "f",
            ("letter", Self::Float("f16", _)) => "h",
            ("letter", Self::Float("bf16", _)) => "y",
            ("sign" | "letter", _) => return None,
            (_, Self::Float(name, _)) => name,
            ("signed" | "elem" | "copy", Self::Int { bits: bits @ (8 | 16 | 32 | 64), unsigned }) => {
                return write!(output, "{}{bits}", if unsigned { 'u' } else { 's' }).ok();
            }
            (_, Self::Int { bits: bits @ (8 | 16 | 32 | 64), .. }) => return write!(output, "i{bits}").ok(),
            ("copy", Self::E8M0) => "e8m0",
            ("copy", Self::HiFloat8Pair) => "hif8",
            ("signed", _) | ("copy", Self::Bf16Pair) | (_, Self::Int { .. } | Self::E8M0 | Self::HiFloat8Pair) => {
                return None;
            }
            (_, Self::Bf16Pair) => "bf16x2",
            ("blocks", Self::Low(_)) => "i8",
            ("raw", Self::Low(_)) | ("copy", Self::Low(E1M2x2 | E2M1x2)) => "u8",
            ("mem", Self::Low(HiFloat8)) => "s8",
            ("copy", Self::Low(E4M3)) => "e4m3",
            ("copy", Self::Low(E5M2)) => "e5m2",
            (_, Self::Low(E4M3)) => "f8e4m3",
            (_, Self::Low(E5M2)) => "f8e5m2",
            (_, Self::Low(HiFloat8)) => "hif8",
            (_, Self::Low(E1M2x2)) => "f4e1m2x2",
            (_, Self::Low(E2M1x2)) => "f4e2m1x2",
        };
        output.push_str(mnemonic);
        Some(())
    }
}

pub fn is_post_update(op: Op) -> bool {
    op.get_signature()
        .result_types
        .last()
        .is_some_and(|&ty| matches!(op.module()[ty], Type::Ptr { .. } | Type::Shaped(_)))
}

impl Emitter<'_> {
    pub(super) fn format_intrinsic_name(&self, op: Op, entry: &IntrinsicEntry) -> Result<String> {
        let mut name = String::with_capacity(48);
        for (index, component) in entry.name.split(['{', '}']).enumerate() {
            match component.split_once(':').unwrap_or((component, "")) {
                _ if index % 2 == 0 => name.push_str(component),
                ("post", _) => name.push_str(if is_post_update(op) { ".post" } else { "" }),
                ("variant", _) => name.push_str(self.find_variant(op, entry.variants)?),
                ("keyword", field) => {
                    name.push_str(&op.word(field).unwrap_or_default().to_ascii_lowercase().replace('_', "."))
                }
                (style, field) => {
                    let value = op.operand(field).or_else(|| op.result(field)).or(op.results().next());
                    let ty = self.module.type_id(value.unwrap_or_else(|| op.operands()[0]));
                    let make_error = || {
                        make_unsupported_error(
                            op,
                            format_args!("the A5 has no such instruction for `{}`", self.module.show(ty)),
                        )
                    };
                    self.write_type_mnemonic(op, style, ty, &mut name).ok_or_else(make_error)?;
                }
            }
        }
        Ok(name)
    }

    fn find_variant(&self, op: Op, Variants(operands, names): &Variants) -> Result<&'static str> {
        let types = operands.iter().filter_map(|field| op.operand(field)).map(|operand| self.module.type_id(operand));
        let format_mnemonic = |ty| {
            let mut name = String::new();
            self.write_type_mnemonic(op, "cube", ty, &mut name).map(|()| name).unwrap_or_default()
        };
        let mnemonics: Vec<String> = types.clone().map(format_mnemonic).collect();
        let found = names.iter().find(|(key, _)| {
            key.split(' ').zip(&mnemonics).all(|(expected, actual)| expected == "*" || expected == actual)
        });
        found.map(|entry| entry.1).ok_or_else(|| {
            let type_names: Vec<String> = types.map(|ty| format!("`{}`", self.module.show(ty))).collect();
            make_unsupported_error(op, format_args!("the A5 has no such instruction for {}", type_names.join(", ")))
        })
    }

    fn write_type_mnemonic(&self, op: Op, style: &str, id: TypeId, name: &mut String) -> Option<()> {
        let element = Element::from_type(self.module, &self.module[id]);
        match style {
            "llvm" if matches!(element, None | Some(Element::Int { .. } | Element::Float(..))) => {
                let ty = self.convert_type(op, id).ok().filter(|ty| element.is_some() || ty.get_bit_width() == 64)?;
                name.push_str(&ty.to_mangled_name());
                return Some(());
            }
            "llvm" => return None,
            "size" => return write!(name, "{}", self.convert_type(op, id).ok()?.as_integer().get_bit_width()).ok(),
            "memory" => {
                return name
                    .write_char(if self.module.space_of(&self.module[id])? == Space::Gm { 'G' } else { 'S' })
                    .ok();
            }
            "thread" => return element?.write_simt_mnemonic(op, self.module[id].lanes() == Some(2), name),
            "vec" | "mem" | "blocks" | "raw" | "signed" => write!(name, "v{}", self.module[id].lanes()?).ok()?,
            _ => {}
        }
        element?.write_mnemonic(style, name)
    }
}
