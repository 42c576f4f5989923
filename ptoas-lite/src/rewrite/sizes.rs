//! Arithmetic on sizes, offsets and strides. They have the type `index`, and fold when they are constants.

use ptobc::ir::{TypeId, ValueId};
use ptobc::schema::{OpKind, ops};

use super::Builder;
use crate::analysis::scalar;

/// An `i64` constant, or a value of type `index`.
pub trait IndexOperand: Copy {
    fn to_value(self, builder: &mut Builder) -> ValueId;
}

impl IndexOperand for i64 {
    fn to_value(self, builder: &mut Builder) -> ValueId {
        builder.create_index(self)
    }
}

impl IndexOperand for ValueId {
    fn to_value(self, _: &mut Builder) -> ValueId {
        self
    }
}

impl Builder<'_> {
    pub fn get_constant(&self, value: ValueId) -> Option<i64> {
        scalar::get_constant(self.module, value)
    }

    /// Creates the binary `arith` op `kind`.
    pub fn create_binary(&mut self, kind: OpKind, lhs: impl IndexOperand, rhs: impl IndexOperand) -> ValueId {
        let operands = [lhs.to_value(self), rhs.to_value(self)];
        self.create_same_type(kind, &operands)
    }

    pub fn create_add(&mut self, lhs: impl IndexOperand, rhs: impl IndexOperand) -> ValueId {
        self.create_binary(ops::ARITH_ADDI, lhs, rhs)
    }

    pub fn create_mul(&mut self, lhs: impl IndexOperand, rhs: impl IndexOperand) -> ValueId {
        self.create_binary(ops::ARITH_MULI, lhs, rhs)
    }

    /// Casts `size` to the signless integer type `ty`.
    pub fn create_index_cast(&mut self, ty: TypeId, size: impl IndexOperand) -> ValueId {
        let size = size.to_value(self);
        if self.module.type_id(size) == ty { size } else { self.create_value(ops::ARITH_INDEX_CAST, &[size], ty) }
    }

    /// Casts `size` to `i64`, the operand type of transfer ops.
    pub fn cast_to_i64(&mut self, size: impl IndexOperand) -> ValueId {
        self.create_index_cast(TypeId::I64, size)
    }

    /// Advances `pointer` by `element_offset` elements.
    pub fn create_addptr(&mut self, pointer: ValueId, element_offset: impl IndexOperand) -> ValueId {
        let element_offset = element_offset.to_value(self);
        self.create_same_type(ops::PTO_ADDPTR, &[pointer, element_offset])
    }

    /// Runs `body` for 0, `step`, ... below `end`.
    pub fn create_range_loop(&mut self, end: impl IndexOperand, step: i64, body: impl FnOnce(&mut Self, ValueId)) {
        let bounds = [self.create_index(0), end.to_value(self), self.create_index(step)];
        self.create_for(bounds, &[], |builder, induction_variable, _| {
            body(builder, induction_variable);
            Vec::new()
        });
    }
}
