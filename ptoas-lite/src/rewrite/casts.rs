//! Integer types, and casts between scalar types.

use ptobc::ir::{Type, TypeId, ValueId};
use ptobc::schema::{Signedness, ops, types};

use super::Builder;

impl Builder<'_> {
    pub fn get_integer_type(&mut self, bytes: i64) -> TypeId {
        self.module.intern_type(Type::signless(8 * bytes as u32))
    }

    pub fn get_unsigned_type(&mut self, bytes: i64) -> TypeId {
        self.module.intern_type(Type::Integer { sign: Signedness::Unsigned, width: 8 * bytes as u32 })
    }

    /// Returns the type of twice the width of `element`: an integer of the same signedness, or `f32` for a 16-bit float.
    pub fn get_widened_type(&mut self, element: TypeId) -> TypeId {
        self.module.intern_type(match self.module[element] {
            Type::Integer { sign, width } => Type::Integer { sign, width: 2 * width },
            _ => Type::Named(types::F32),
        })
    }

    /// Bitcasts `integer` to the signless type of its width. A value of any other type is returned unchanged.
    pub fn cast_to_signless(&mut self, integer: ValueId) -> ValueId {
        let Type::Integer { width, .. } = *self.module.type_of(integer) else { return integer };
        let ty = self.module.intern_type(Type::signless(width));
        self.create_value(ops::BUILTIN_UNREALIZED_CONVERSION_CAST, &[integer], ty)
    }

    /// Casts `integer` to `index`, with zero extension if its type is unsigned.
    pub fn cast_to_index(&mut self, integer: ValueId) -> ValueId {
        let cast_kind = match self.module.type_of(integer) {
            Type::Integer { sign: Signedness::Unsigned, .. } => ops::ARITH_INDEX_CASTUI,
            Type::Integer { .. } => ops::ARITH_INDEX_CAST,
            _ => return integer,
        };
        let signless = self.cast_to_signless(integer);
        self.create_value(cast_kind, &[signless], TypeId::INDEX)
    }
}
