//! [`Builder`] methods for A5 vector registers and masks.

use ptobc::ir::{Type, TypeId, ValueId};
use ptobc::schema::cases::{PredicatePattern, RegisterHalf};
use ptobc::schema::{Granularity, fields, ops};
use ptobc::target::{REGISTER_BYTES, get_byte_size};

use crate::rewrite::Builder;

impl Builder<'_> {
    /// Returns the type of a register whose lanes have type `element`.
    pub fn get_register_type(&mut self, element: TypeId) -> TypeId {
        let lane_count = REGISTER_BYTES / get_byte_size(self.module, element).unwrap_or(1).max(1);
        self.module.intern_type(Type::VReg { lanes: lane_count, element })
    }

    /// Bitcasts `register` to lanes of type `element`.
    pub fn create_vbitcast(&mut self, register: ValueId, element: TypeId) -> ValueId {
        let ty = self.get_register_type(element);
        self.create_value(ops::PTO_VBITCAST, &[register], ty)
    }

    pub fn create_full_mask(&mut self, granularity: Granularity) -> ValueId {
        self.create_mask(granularity, PredicatePattern::All)
    }

    pub fn create_mask(&mut self, granularity: Granularity, pattern: PredicatePattern) -> ValueId {
        let kind = match granularity {
            Granularity::B32 => ops::PTO_PSET_B32,
            Granularity::B16 => ops::PTO_PSET_B16,
            _ => ops::PTO_PSET_B8,
        };
        let ty = self.module.intern_type(Type::Mask(granularity));
        let pattern = self.module.intern_case(pattern);
        self.create_op(kind, &[], &[ty], &[(fields::PATTERN, pattern)])[0]
    }

    /// Bitcasts `mask` to `granularity`.
    pub fn create_pbitcast(&mut self, mask: ValueId, granularity: Granularity) -> ValueId {
        let ty = self.module.intern_type(Type::Mask(granularity));
        self.create_value(ops::PTO_PBITCAST, &[mask], ty)
    }

    /// Converts the first 64 16-bit lanes of `mask` to 32-bit lanes.
    pub fn unpack_lower_mask(&mut self, mask: ValueId) -> ValueId {
        let ty = self.module.intern_type(Type::Mask(Granularity::B32));
        let part = self.module.intern_case(RegisterHalf::Lower);
        self.create_op(ops::PTO_PUNPACK, &[mask], &[ty], &[(fields::PART, part)])[0]
    }
}
