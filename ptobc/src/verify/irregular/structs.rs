//! Structs on the stack.

use pto_schema::{Trait, fields, ops};

use crate::ir::Type;
use crate::verify::context::{VerifyContext, VerifyResult};

pub fn verify_member_path(context: &VerifyContext) -> VerifyResult {
    let path = context.op.attr(fields::PATH).and_then(|path| context.module.ints(path)).unwrap_or_default();
    let member = path.iter().try_fold(context.op.get_signature().operand_types[0], |outer, &index| {
        match &context.module[outer] {
            Type::Struct(members) => members.get(usize::try_from(index).ok()?).copied(),
            _ => None,
        }
    });
    let Some(member) = member else {
        return context.fail_expected(format_args!("a path to a member of the struct, found {path:?}"));
    };
    let has_member_type = context.op.field_type(fields::VALUE) == Some(&context.module[member]);
    context.require_condition(
        has_member_type,
        format_args!("a value of the member's type, {}", context.module.show(member)),
    )
}

/// Runs on a function. A struct must not escape its region, at whose end its memory is freed.
pub fn verify_no_escape(context: &VerifyContext) -> VerifyResult {
    context.verify_each_use(&[ops::PTO_DECLARE_STRUCT], |_, user| {
        context.with_op(user).require_condition(
            !user.def().has(Trait::Terminator),
            "no struct to be passed on; declare it further out and set its members",
        )
    })
}
