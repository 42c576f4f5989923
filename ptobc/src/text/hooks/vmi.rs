//! VMI loads and stores.

use pto_schema::{FieldName, TypeKind, fields};

use super::Hook;
use crate::text::parse::Parser;

/// `, type` if there is a mask. Also assigns groups to the operands after the offset: the last is the mask if this type
/// is present, and a remaining one is the row stride if the op has a `group` attribute, otherwise the block stride.
pub const MODE: Hook = Hook {
    parse: |parser, state| {
        // Release 0.60 has the mask type at the position of the offset type.
        if state.operand_types.last().is_some_and(|offset| parser.module[offset.1].kind() == TypeKind::VmiMask) {
            return parser.fail_expected("the offset type");
        }
        let def = state.kind.def();
        let find_group = |name: FieldName| def.operand_group(name).map(|group| group as u8);
        let trailing_operands = def.operand_group(fields::STRIDE).and_then(|first| state.uses.get_mut(first..));
        let mut strides = trailing_operands.unwrap_or_default().iter_mut();
        if let Some(group) = find_group(fields::MASK)
            && let Some(ty) = parser.parse_optional_after(",", Parser::parse_type)?
        {
            if let Some(mask) = strides.next_back() {
                mask.group = group;
            }
            state.operand_types.push((group, ty));
        }
        let has_group_attr = state.attrs.iter().any(|attr| Some(attr.0.into()) == def.attr_slot(fields::GROUP));
        if !has_group_attr
            && let [stride] = strides.into_slice()
            && let Some(group) = find_group(fields::BLOCK_STRIDE)
        {
            stride.group = group;
        }
        Ok(())
    },
    print: |builder| {
        if let Some(mask) = builder.op.operand(fields::MASK) {
            builder.print_text(", ");
            builder.print_type(builder.module.type_id(mask));
        }
    },
};
