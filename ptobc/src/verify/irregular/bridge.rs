//! Calls into the C++ tile library.

use pto_schema::{fields, ops};

use crate::verify::context::{VerifyContext, VerifyResult};

/// A routine `pipe_*` takes a `#pto.bridge_pipe_spec`, and `cube_*` a `#pto.bridge_cube_spec`.
pub fn verify_spec_kind(context: &VerifyContext) -> VerifyResult {
    let Some(spec) = context.op.attr_id(fields::SPEC) else { return Ok(()) };
    let Some(routine) = context.op.word(fields::ENTRY) else { return Ok(()) };
    let expected_prefix = format!("#pto.bridge_{}_spec<", routine.split('_').next().unwrap_or_default());
    context.require_condition(
        context.module.show(spec).to_string().starts_with(&expected_prefix),
        format_args!("the kind of `spec` that `{routine}` takes"),
    )
}

pub fn verify_instance(context: &VerifyContext) -> VerifyResult {
    let Some(name) = context.op.attr(fields::INSTANCE) else { return Ok(()) };
    let Some(instance) = context.lookup_symbol(name).filter(|instance| instance.kind() == ops::PTO_BRIDGE_INSTANCE)
    else {
        return context.fail_expected("`instance` to name a `pto.bridge.instance`");
    };
    let matches_instance = |name| context.op.attr(name).is_none_or(|attr| instance.attr(name) == Some(attr));
    context.require_condition(
        matches_instance(fields::ENTRY) && matches_instance(fields::SPEC),
        "the routine and `spec` of its instance",
    )
}
