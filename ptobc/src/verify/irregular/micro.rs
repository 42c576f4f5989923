//! The micro-ops whose rules concern other ops.

use pto_schema::{fields, ops};

use crate::verify::context::{VerifyContext, VerifyResult, verify_types_match};

/// The body takes the scope's operands as its arguments.
pub fn verify_scope_arguments(context: &VerifyContext) -> VerifyResult {
    let Some(body) = context.op.entry_block(0) else { return context.fail_expected("a block in its region") };
    let arguments = context.module.arguments(body).map(|argument| context.module.type_id(argument));
    verify_types_match(context.op, "the arguments of its region", context.op.get_signature().operand_types, arguments)
}

/// Checks the addresses of a load of block scales, where they are constants.
pub fn verify_scale_addresses(context: &VerifyContext) -> VerifyResult {
    [(fields::SOURCE, 32), (fields::DESTINATION, 16)].into_iter().try_for_each(|(name, alignment)| {
        let cast = context.op.operand(name).and_then(|pointer| context.module.defining_op(pointer));
        let input = cast.filter(|op| op.kind() == ops::PTO_CASTPTR).and_then(|cast| cast.operand(fields::INPUT));
        let address = input.and_then(|input| context.module.constant_int(input)).unwrap_or(0);
        context.require_condition(
            address % alignment == 0,
            format_args!("the address of `{name}` to be a multiple of {alignment}, found {address}"),
        )
    })
}

pub fn verify_control_guard(context: &VerifyContext) -> VerifyResult {
    let controlled = context.op.int(fields::CONTROLLED_BITS).unwrap_or(0);
    let required = context.op.int(fields::REQUIRED_BITS).unwrap_or(0);
    context.require_condition(
        required & !controlled == 0,
        format_args!("`required_bits` within `controlled_bits`, found {required:#b} and {controlled:#b}"),
    )?;
    let matmul_kinds = [ops::PTO_MAD_RAW, ops::PTO_MAD_BIAS_RAW, ops::PTO_MAD_MX_RAW, ops::PTO_MAD_MX_BIAS_RAW];
    let matmul_count = context.op.children().filter(|op| matmul_kinds.contains(&op.kind())).count();
    context.require_condition(matmul_count == 1, format_args!("one raw matmul in its body, found {matmul_count}"))?;
    let control_user_kinds = [
        ops::PTO_GET_CTRL,
        ops::PTO_SET_CTRL,
        ops::PTO_COPY_MATRIX_CC_TO_GM,
        ops::PTO_COPY_MATRIX_CC_TO_CBUF,
        ops::PTO_COPY_MATRIX_CC_TO_UB,
    ];
    context.op.children().find(|op| control_user_kinds.contains(&op.kind())).map_or(Ok(()), |user| {
        context.fail_expected(format_args!(
            "nothing else in its body to use the control register, found `{}`",
            user.name()
        ))
    })
}
