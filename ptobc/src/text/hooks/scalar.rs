//! PTO's scalar ops.

use pto_schema::TypeKind;

use super::Hook;
use crate::ir::TypeId;

/// Unlike in `arith.select`, the condition type is omitted if it has the shape of the values, and is printed if a
/// scalar `i1` selects between vectors.
pub const SELECT_TYPES: Hook = Hook {
    parse: |parser, state| {
        let condition_type = parser.parse_optional(|parser| {
            let ty = parser.parse_type()?;
            parser.expect_token(",")?;
            Ok(ty)
        })?;
        if let Some(ty) = condition_type {
            state.operand_types.push((0, ty));
        }
        state.result_types.push((0, parser.parse_type()?));
        Ok(())
    },
    print: |builder| {
        let types = builder.op.get_signature().operand_types;
        let selects_whole_vector = types[0] == TypeId::I1 && builder.module[types[1]].kind() == TypeKind::Vector;
        builder.print_types(&types[usize::from(!selects_whole_vector)..2]);
    },
};
