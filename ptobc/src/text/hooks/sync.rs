//! Buffer tokens: `"PIPE_V", 3, 0` for a pipe, but `[#pto.sync_op_type<TVEC>, 3, 0]` for an op type.

use pto_schema::{AttrKind, Style, enums, fields};

use super::Hook;
use crate::ir::{Attr, Op};

/// Parses only the quoted form; the op definitions have a separate syntax string for the bracketed form.
pub const TOKEN_OWNER: Hook = Hook {
    parse: |parser, state| {
        if parser.peek_byte() != Some(b'"') {
            return parser.fail_expected("a quoted pipe");
        }
        let owner = match parser
            .parse_optional(|parser| parser.parse_declared_attr(AttrKind::Enum(enums::PIPE), Style::Quoted))?
        {
            Some(pipe) => pipe,
            None => parser.parse_declared_attr(AttrKind::Enum(enums::PIPE_EVENT_TYPE), Style::Quoted)?,
        };
        state.set_attr(parser.module, fields::OP_TYPE, owner);
        Ok(())
    },
    print: |builder| {
        builder.take_attr(fields::OP_TYPE);
        match (get_pipe_name(builder.op), builder.op.attr_id(fields::OP_TYPE)) {
            (Some(pipe), _) => builder.print_display(format_args!("\"{pipe}\"")),
            (None, Some(owner)) => builder.print_display(format_args!("[{}", builder.module.show(owner))),
            (None, None) => {}
        }
    },
};

pub const TOKEN_END: Hook = Hook {
    parse: |_, _| Ok(()),
    print: |builder| builder.print_text(if get_pipe_name(builder.op).is_some() { "" } else { "]" }),
};

fn get_pipe_name(op: Op<'_>) -> Option<&str> {
    op.word(fields::OP_TYPE).filter(|_| matches!(op.attr(fields::OP_TYPE), Some(Attr::Enum { kind: enums::PIPE, .. })))
}
