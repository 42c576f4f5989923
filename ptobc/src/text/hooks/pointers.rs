//! Pointer types with the `!pto.ptr` prefix omitted: `<f32, gm>`.

use super::Hook;
use crate::ir::TypeId;
use crate::text::parse::{ParseResult, Parser, attach_offset};
use crate::text::print::TemplateBuilder;

/// The type of the first operand.
pub const OPERAND_TYPE: Hook = Hook {
    parse: |parser, state| parse_pointer_type(parser).map(|ty| state.operand_types.push((0, ty))),
    print: |builder| print_pointer_type(builder, builder.op.get_signature().operand_types[0]),
};

pub const RESULT_TYPE: Hook = Hook {
    parse: |parser, state| parse_pointer_type(parser).map(|ty| state.result_types.push((0, ty))),
    print: |builder| print_pointer_type(builder, builder.op.get_signature().result_types[0]),
};

fn parse_pointer_type(parser: &mut Parser) -> ParseResult<TypeId> {
    if parser.peek_byte() != Some(b'<') {
        return parser.parse_type();
    }
    let offset = parser.get_offset();
    let pointer = parser.parse_pto_type(b"ptr", offset)?;
    attach_offset(offset, parser.module.checked_type(pointer))
}

fn print_pointer_type(builder: &mut TemplateBuilder, ty: TypeId) {
    let text = builder.module.show(ty).to_string();
    builder.print_text(text.strip_prefix("!pto.ptr").unwrap_or(&text));
}
