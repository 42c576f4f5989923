//! Transfers of the URMA engine, which are tied to the session that submits them.

use pto_schema::cases::UrmaCqePolicy;
use pto_schema::{fields, ops, types};

use crate::ir::Type;
use crate::verify::context::{VerifyContext, VerifyResult};

pub fn verify_session_scratch(context: &VerifyContext) -> VerifyResult {
    let session = context.op.operand(fields::SESSION).and_then(|session| context.module.defining_op(session));
    let scratch = session.and_then(|session| session.operand(fields::SCRATCH));
    context.require_condition(
        context.op.operand(fields::SCRATCH) == scratch,
        "the same `scratch` that the session was built with",
    )
}

pub fn verify_completion_event(context: &VerifyContext) -> VerifyResult {
    if context.op.field_type(fields::EVENT) != Some(&Type::Named(types::URMA_ASYNC_EVENT)) {
        return Ok(());
    }
    let transfer =
        context.op.operand(fields::EVENT).and_then(|event| context.module.defining_op(event)).filter(|transfer| {
            matches!(transfer.kind(), ops::PTO_COMM_TPUT_ASYNC_GATHER | ops::PTO_COMM_TGET_ASYNC_SCATTER)
                && transfer.operand(fields::SESSION) == context.op.operand(fields::SESSION)
        });
    let Some(transfer) = transfer else {
        return context.fail_expected("the event of a gather or scatter on this session");
    };
    context.require_condition(
        transfer.get_case(fields::CQE_POLICY) != Some(UrmaCqePolicy::NoCqe),
        "the event of a transfer that reports completion, not `no_cqe`",
    )
}
