//! Conversion of PTO types to LLVM types.

use ptobc::ir::{self, Op, TypeId};
use ptobc::schema::{NamedType, Space, TypeKind, types};

use super::aggregates::parse_llvm_type;
use super::{Emitter, Result, make_unsupported_error};
use crate::llvm::{LowPrecision, Scalar, Type};

const MASK: Type = Type::new_vector(256, Scalar::Int(1));
const ALIGNMENT_STATE: Type = Type::new_vector(32, Scalar::Int(8));
const STACK_POINTER: Type = Type::from_scalar(Scalar::Ptr(0));

pub fn to_low_precision(named: NamedType) -> Option<LowPrecision> {
    Some(match named {
        types::F8E4M3FN | types::F8E4M3 | types::F8E4M3FNUZ | types::F8E4M3B11FNUZ => LowPrecision::E4M3,
        types::F8E5M2 | types::F8E5M2FNUZ => LowPrecision::E5M2,
        types::HIF8 => LowPrecision::HiFloat8,
        types::F4E1M2X2 => LowPrecision::E1M2x2,
        types::F4E2M1X2 => LowPrecision::E2M1x2,
        _ => return None,
    })
}

/// LLVM's address spaces have the same numbers as PTO's.
pub fn get_pointer_type(space: Space) -> Type {
    Type::from_scalar(Scalar::Ptr(space as u8))
}

impl Emitter<'_> {
    pub(super) fn convert_type(&self, op: Op, ty: TypeId) -> Result<Type> {
        self.try_convert_type(ty).ok_or_else(|| {
            make_unsupported_error(op, format_args!("the A5 has no values of type `{}`", self.module.show(ty)))
        })
    }

    pub(super) fn convert_types(&self, op: Op, types: &[TypeId]) -> Result<Vec<Type>> {
        types.iter().map(|&ty| self.convert_type(op, ty)).collect()
    }

    pub(super) fn convert_result_types(&self, op: Op) -> Result<Vec<Type>> {
        self.convert_types(op, op.get_signature().result_types)
    }

    /// The type of the first result, which must exist.
    pub(super) fn convert_result_type(&self, op: Op) -> Result<Type> {
        self.convert_type(op, op.get_signature().result_types[0])
    }

    fn try_convert_type(&self, id: TypeId) -> Option<Type> {
        let ty = &self.module[id];
        let convert_vector = || self.try_convert_type(ty.element()?)?.to_vector(ty.lanes()?);
        match ty {
            &ir::Type::Integer { width: width @ 1..=128, .. } => Some(Type::new_int(width as u16)),
            &ir::Type::Named(named) => self.convert_named_type(named),
            &ir::Type::Ptr { space, .. } => Some(get_pointer_type(space)),
            ir::Type::VReg { .. } => convert_vector(),
            ir::Type::Mask(_) => Some(MASK),
            &ir::Type::Opaque(text) => {
                parse_llvm_type(&self.module.text(text), &mut self.output.aggregates.borrow_mut())
            }
            ir::Type::Struct(_) => Some(STACK_POINTER),
            ir::Type::Shaped(shaped) => match shaped.kind {
                TypeKind::Vector if shaped.scalable == 0 && ty.shape()?.len() == 1 => convert_vector(),
                TypeKind::MemRef if shaped.layout.is_none() => self.module.space_of(ty).map(get_pointer_type),
                TypeKind::LocalArray => Some(STACK_POINTER),
                _ => None,
            },
            _ => None,
        }
    }

    fn convert_named_type(&self, named: NamedType) -> Option<Type> {
        let convert_low_precision = |kind| if self.stock_llvm { Scalar::Int(8) } else { Scalar::Low(kind) };
        Some(match named {
            types::INDEX => Type::I64,
            types::F16 => Type::from_scalar(Scalar::Half),
            types::BF16 => Type::from_scalar(Scalar::BFloat),
            types::F32 => Type::from_scalar(Scalar::Float),
            types::F64 => Type::from_scalar(Scalar::Double),
            types::BF16X2 => Type::I32,
            types::F8E8M0 => Type::I8,
            types::HIF8X2 => Type::new_vector(2, convert_low_precision(LowPrecision::HiFloat8)),
            types::ALIGN => ALIGNMENT_STATE,
            _ => Type::from_scalar(convert_low_precision(to_low_precision(named)?)),
        })
    }
}

/// The same shape with bytes instead of a low-precision type.
pub fn to_storage_type(ty: Type) -> Type {
    if matches!(ty.scalar, Scalar::Low(_)) { ty.with_scalar(Scalar::Int(8)) } else { ty }
}
