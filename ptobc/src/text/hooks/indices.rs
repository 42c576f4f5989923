//! The index lists of `memref` and `llvm` ops.

use pto_schema::{FieldName, fields};

use super::Hook;
use crate::ErrorKind;
use crate::ir::{DYNAMIC, TypeId, llvm};
use crate::release::ReleaseInference;
use crate::text::operation_state::OperationState;
use crate::text::parse::{ParseResult, Parser, parse_type};
use crate::text::print::{Placeholder, TemplateBuilder};

/// `[1, %x]`. `attr` stores the constants, and `dynamic_marker` at the index of each operand of `group`.
struct MixedList {
    attr: FieldName,
    element: TypeId,
    dynamic_marker: i64,
    group: u8,
}

impl MixedList {
    const fn for_view(attr: FieldName, group: u8) -> Self {
        Self { attr, element: TypeId::I64, dynamic_marker: DYNAMIC, group }
    }

    fn parse_list(&self, parser: &mut Parser, state: &mut OperationState) -> ParseResult<()> {
        let entries = parser.parse_list("[", "]", |parser| match parser.peek_byte() {
            Some(b'%') => {
                state.uses.push(parser.parse_operand(self.group)?);
                Ok(self.dynamic_marker)
            }
            _ if self.element == TypeId::I32 => parser.parse_integer::<i32>().map(i64::from),
            _ => parser.parse_integer(),
        })?;
        let entries = parser.module.int_array(self.element, entries);
        state.set_attr(parser.module, self.attr, entries);
        Ok(())
    }

    fn print_list(&self, builder: &mut TemplateBuilder) {
        let entries = builder.take_attr(self.attr).and_then(|entries| builder.module.ints(entries)).unwrap_or_default();
        let mut operands = builder.op.get_signature().operand_range(self.group.into());
        builder.print_text("[");
        builder.print_comma_separated(entries, |builder, entry| {
            let operand = if entry == self.dynamic_marker { operands.next() } else { None };
            match operand {
                Some(operand) => builder.add_placeholder(Placeholder::Operand(operand)),
                None => builder.print_display(entry),
            }
        });
        builder.print_text("]");
    }
}

macro_rules! make_mixed_list_hook {
    ($list:expr) => {
        Hook { parse: |parser, state| $list.parse_list(parser, state), print: |builder| $list.print_list(builder) }
    };
}

pub const OFFSETS: Hook = make_mixed_list_hook!(MixedList::for_view(fields::STATIC_OFFSETS, 1));
pub const SIZES: Hook = make_mixed_list_hook!(MixedList::for_view(fields::STATIC_SIZES, 2));
pub const STRIDES: Hook = make_mixed_list_hook!(MixedList::for_view(fields::STATIC_STRIDES, 3));
pub const ELEMENT_POINTER: Hook = make_mixed_list_hook!(MixedList {
    attr: fields::RAW_CONSTANT_INDICES,
    element: TypeId::I32,
    dynamic_marker: llvm::DYNAMIC_INDEX,
    group: 1
});

/// Has no text. Infers the type of `member`, an operand or the result, from the container type and the position.
pub const MEMBER_TYPE: Hook = Hook {
    parse: |parser, state| {
        let offset = parser.get_offset();
        let module = &*parser.module;
        let position = state.attrs.first().and_then(|position| module.ints(&module[position.1]));
        let container = state.operand_types.first().map(|container| module.show(container.1).to_string());
        let member_text = container.zip(position).and_then(|(ty, position)| llvm::find_member_type(&ty, &position));
        let Some(Ok(member)) =
            member_text.map(|ty| parse_type(parser.module, ty.as_bytes(), &mut ReleaseInference::default()))
        else {
            return parser.fail_at(
                ErrorKind::Invalid,
                offset,
                "expected an LLVM struct or array with a member at that position",
            );
        };
        match state.kind.def().operand_group(fields::MEMBER) {
            Some(group) => state.operand_types.push((group as u8, member)),
            None => state.result_types.push((0, member)),
        }
        Ok(())
    },
    print: |_| {},
};
