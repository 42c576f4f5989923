//! Attributes that accept a case of any of several enums.

use pto_schema::{enums, fields};

use crate::ir::Attr;
use crate::verify::context::{VerifyContext, VerifyResult};

fn is_op_type_attr(attr: Option<&Attr>) -> bool {
    matches!(attr, Some(Attr::Enum { kind: enums::PIPE_EVENT_TYPE | enums::SYNC_OP_TYPE, .. }))
}

pub fn verify_op_type_attrs(context: &VerifyContext) -> VerifyResult {
    let is_valid = is_op_type_attr(context.op.attr(fields::SRC_OP)) && is_op_type_attr(context.op.attr(fields::DST_OP));
    context.require_condition(is_valid, "`src_op` and `dst_op` to be a #pto.sync_op_type or a #pto.pipe_event_type")
}

pub fn verify_pipe_or_op_type_attr(context: &VerifyContext) -> VerifyResult {
    let op_type = context.op.attr(fields::OP_TYPE);
    let is_valid = is_op_type_attr(op_type) || matches!(op_type, Some(Attr::Enum { kind: enums::PIPE, .. }));
    context.require_condition(is_valid, "`op_type` to be a #pto.pipe, a #pto.sync_op_type or a #pto.pipe_event_type")
}
