//! Scalar operands of vector ops. An integer scalar is signless, regardless of the signedness of the lanes.

use ptobc::ir::{Type, TypeId, ValueId};
use ptobc::schema::cases::IndexOrder;
use ptobc::schema::{Signedness, fields, ops, types};

use super::{ExpansionContext, Result};
use crate::rewrite::Builder;

impl Builder<'_> {
    /// A register of `element` with `scalar` in every lane.
    pub fn create_broadcast(&mut self, scalar: ValueId, element: TypeId) -> ValueId {
        let ty = self.get_register_type(element);
        self.create_value(ops::PTO_VBR, &[scalar], ty)
    }

    /// A register of the signless type `element` in which each lane contains its index.
    pub fn create_iota(&mut self, element: TypeId) -> ValueId {
        let zero = self.create_int(element, 0);
        let ty = self.get_register_type(element);
        self.create_with_cases(ops::PTO_VCI, &[zero], &[ty], &[(fields::ORDER, IndexOrder::Asc.into())])[0]
    }
}

impl ExpansionContext<'_, '_> {
    /// The maximum or minimum value of `ty`; an infinity for a float.
    pub fn get_extreme_value(&mut self, ty: TypeId, is_max: bool) -> Result<ValueId> {
        match self.module[ty] {
            Type::Named(types::F32 | types::F16 | types::BF16) => {
                Ok(self.create_float(ty, if is_max { f64::INFINITY } else { f64::NEG_INFINITY }))
            }
            Type::Integer { sign, width: width @ 1..=32 } => {
                let sign_bit = 1i64 << (width - 1);
                let [min, max] = if sign == Signedness::Unsigned { [0, -1] } else { [-sign_bit, sign_bit - 1] };
                let ty = self.module.intern_type(Type::signless(width));
                Ok(self.create_int(ty, if is_max { max } else { min }))
            }
            _ => {
                Err(self.make_unsupported_error("it cannot be compiled with the maximum or minimum value of this type"))
            }
        }
    }
}
