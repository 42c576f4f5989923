//! A builder for sequences of vector ops that share one mask.

use ptobc::ir::{Type, TypeId, ValueId};
use ptobc::schema::cases::VectorCmp;
use ptobc::schema::{AnyCase, FieldName, Granularity, OpKind, Signedness, fields, ops, types};

use crate::rewrite::Builder;

#[derive(Clone, Copy)]
pub enum LaneType {
    Signed(u32),
    Unsigned(u32),
    F32,
    Element(TypeId),
}

pub struct MaskedBuilder<'a, 'm> {
    pub builder: &'a mut Builder<'m>,
    pub mask: ValueId,
}

impl<'m> Builder<'m> {
    /// Creates `value` as a scalar operand for lanes of type `element`. An integer scalar is signless.
    pub fn create_lane_constant(&mut self, element: TypeId, value: f64) -> ValueId {
        let Some((_, width)) = self.module[element].integer_format() else {
            return self.create_float(element, value);
        };
        let signless = self.module.intern_type(Type::signless(width));
        self.create_int(signless, value as i64)
    }

    /// Returns a builder with all lanes of `lane_bytes` bytes active. A mask treats a 64-bit lane as two 32-bit lanes.
    pub fn with_full_mask(&mut self, lane_bytes: i64) -> MaskedBuilder<'_, 'm> {
        let mask = self.create_full_mask(match lane_bytes {
            1 => Granularity::B8,
            2 => Granularity::B16,
            _ => Granularity::B32,
        });
        MaskedBuilder { builder: self, mask }
    }
}

impl<'m> MaskedBuilder<'_, 'm> {
    pub fn with_mask(&mut self, mask: ValueId) -> MaskedBuilder<'_, 'm> {
        MaskedBuilder { builder: self.builder, mask }
    }

    /// Creates an op with the mask appended to `operands`. The result has the type of `operands[0]`.
    pub fn create_op(&mut self, kind: OpKind, operands: &[ValueId]) -> ValueId {
        self.builder.create_same_type(kind, &[operands, &[self.mask]].concat())
    }

    pub fn create_scalar_op(&mut self, kind: OpKind, register: ValueId, scalar: f64) -> ValueId {
        let scalar = self.builder.create_lane_constant(self.get_element_type(register), scalar);
        self.create_op(kind, &[register, scalar])
    }

    pub fn create_cmp(&mut self, predicate: VectorCmp, lhs: ValueId, rhs: ValueId) -> ValueId {
        let is_scalar = self.builder.module.type_of(rhs).lanes().is_none();
        let kind = if is_scalar { ops::PTO_VCMPS } else { ops::PTO_VCMP };
        let predicate = self.builder.module.intern_case(predicate);
        let ty = self.builder.module.type_id(self.mask);
        self.builder.create_op(kind, &[lhs, rhs, self.mask], &[ty], &[(fields::CMP_MODE, predicate)])[0]
    }

    pub fn create_scalar_cmp(&mut self, predicate: VectorCmp, register: ValueId, scalar: f64) -> ValueId {
        let scalar = self.builder.create_lane_constant(self.get_element_type(register), scalar);
        self.create_cmp(predicate, register, scalar)
    }

    pub fn create_select(&mut self, condition: ValueId, true_value: ValueId, false_value: ValueId) -> ValueId {
        self.builder.create_same_type(ops::PTO_VSEL, &[true_value, false_value, condition])
    }

    /// Broadcasts the constant `value` to the active lanes.
    pub fn create_splat(&mut self, lane_type: LaneType, value: f64) -> ValueId {
        let scalar = self.create_constant(lane_type, value);
        self.create_vdup(scalar, lane_type)
    }

    /// Broadcasts `value`, a scalar or lane 0 of a register, to the active lanes.
    pub fn create_vdup(&mut self, value: ValueId, lane_type: LaneType) -> ValueId {
        let ty = self.get_register_type(lane_type);
        self.builder.create_value(ops::PTO_VDUP, &[value, self.mask], ty)
    }

    /// Broadcasts the constant `value` to all lanes, ignoring the mask.
    pub fn create_broadcast(&mut self, lane_type: LaneType, value: f64) -> ValueId {
        let scalar = self.create_constant(lane_type, value);
        let ty = self.get_register_type(lane_type);
        self.builder.create_value(ops::PTO_VBR, &[scalar], ty)
    }

    /// `kind` is `pto.vshls` or `pto.vshrs`.
    pub fn create_shift(&mut self, kind: OpKind, register: ValueId, bit_count: i64) -> ValueId {
        let bit_count = self.builder.create_int(TypeId::I16, bit_count);
        self.create_op(kind, &[register, bit_count])
    }

    pub fn create_vcvt(
        &mut self,
        register: ValueId,
        result_type: LaneType,
        attributes: &[(FieldName, AnyCase)],
    ) -> ValueId {
        let ty = self.get_register_type(result_type);
        self.builder.create_with_cases(ops::PTO_VCVT, &[register, self.mask], &[ty], attributes)[0]
    }

    pub fn create_bitcast(&mut self, register: ValueId, lane_type: LaneType) -> ValueId {
        let element = self.get_lane_type(lane_type);
        self.builder.create_vbitcast(register, element)
    }

    pub fn create_bitcast_like(&mut self, register: ValueId, reference: ValueId) -> ValueId {
        self.builder.create_vbitcast(register, self.get_element_type(reference))
    }

    fn create_constant(&mut self, lane_type: LaneType, value: f64) -> ValueId {
        let element = self.get_lane_type(lane_type);
        self.builder.create_lane_constant(element, value)
    }

    pub fn get_element_type(&self, register: ValueId) -> TypeId {
        let ty = self.builder.module.type_id(register);
        self.builder.module[ty].element().unwrap_or(ty)
    }

    fn get_register_type(&mut self, lane_type: LaneType) -> TypeId {
        let element = self.get_lane_type(lane_type);
        self.builder.get_register_type(element)
    }

    fn get_lane_type(&mut self, lane_type: LaneType) -> TypeId {
        self.builder.module.intern_type(match lane_type {
            LaneType::Signed(width) => Type::Integer { sign: Signedness::Signed, width },
            LaneType::Unsigned(width) => Type::Integer { sign: Signedness::Unsigned, width },
            LaneType::F32 => Type::Named(types::F32),
            LaneType::Element(element) => return element,
        })
    }
}
