//! Modules, functions and calls.

use pto_schema::{FieldName, OpKind, fields, ops};

use crate::Error;
use crate::ir::{Attr, Entry, FOREIGN_NAME, Op, TypeId};
use crate::verify::context::{VerifyContext, VerifyResult, verify_types_match};

pub fn verify_module(context: &VerifyContext) -> VerifyResult {
    let op = context.op;
    let module = context.module;
    context.require_condition(
        op.entry_block(0).is_some_and(|body| module.arguments(body).len() == 0),
        "one block, without arguments",
    )?;
    verify_dialect_attr_names(context, module.get_extra_attrs(op.get_signature()))?;
    verify_visibility(context)
}

pub fn verify_function(context: &VerifyContext) -> VerifyResult {
    let op = context.op;
    let module = context.module;
    let (inputs, results) = op.function_type().unwrap_or_default();
    verify_visibility(context)?;
    for (name, count) in [(fields::ARG_ATTRS, inputs.len()), (fields::RES_ATTRS, results.len())] {
        let Some(elements) = op.attr(name).and_then(Attr::elements) else { continue };
        let dictionaries = elements.iter().filter_map(|&element| module[element].entries());
        context.require_condition(
            elements.len() == count && dictionaries.clone().count() == count,
            format_args!("{count} dictionaries in `{name}`"),
        )?;
        dictionaries.into_iter().try_for_each(|entries| verify_dialect_attr_names(context, entries))?;
    }
    match op.entry_block(0) {
        Some(body) => verify_types_match(
            op,
            "the arguments of its body",
            inputs,
            module.arguments(body).map(|argument| module.type_id(argument)),
        ),
        None => context.require_condition(
            !matches!(op.word(fields::SYM_VISIBILITY), None | Some("public")),
            "a body, or `private` on a declaration",
        ),
    }
}

fn verify_visibility(context: &VerifyContext) -> VerifyResult {
    let is_valid = matches!(context.op.string(fields::SYM_VISIBILITY), None | Some(b"public" | b"private" | b"nested"));
    context.require_condition(is_valid, "the visibility public, private or nested")
}

fn verify_dialect_attr_names(context: &VerifyContext, entries: &[Entry]) -> VerifyResult {
    match entries.iter().find(|entry| !context.module[entry.0].contains(&b'.')) {
        Some(entry) => context.fail_expected(format_args!(
            "attribute names with a dialect, such as `pto.x`, found `{}`",
            context.module.text(entry.0)
        )),
        None => Ok(()),
    }
}

pub fn verify_return(context: &VerifyContext) -> VerifyResult {
    let Some((_, results)) = context.ancestors.last().and_then(|function| function.function_type()) else {
        return Ok(());
    };
    verify_types_match(
        context.op,
        "the returned types",
        results,
        context.op.get_signature().operand_types.iter().copied(),
    )
}

/// The function that the symbol attribute `name` refers to.
pub fn resolve_callee<'m>(context: &VerifyContext<'_, 'm>, name: FieldName) -> Result<Op<'m>, Error> {
    let symbol = context.op.attr(name).filter(|symbol| symbol.as_name().is_some());
    match symbol.and_then(|symbol| context.lookup_symbol(symbol)).filter(|callee| callee.kind() == ops::FUNC_FUNC) {
        Some(callee) => Ok(callee),
        None => {
            let actual =
                context.op.attr_id(name).map(|symbol| context.module.show(symbol).to_string()).unwrap_or_default();
            context.fail_expected(format_args!("`{name}` to name a function of this module, found {actual}"))
        }
    }
}

pub fn verify_call(context: &VerifyContext) -> VerifyResult {
    let Some(function_type) = resolve_callee(context, fields::CALLEE)?.function_type() else { return Ok(()) };
    verify_call_types(context.op, context.op.get_signature().operand_types, function_type)
}

pub fn verify_call_indirect(context: &VerifyContext) -> VerifyResult {
    let types = context.op.get_signature().operand_types;
    verify_call_types(context.op, &types[1..], context.module[types[0]].as_function().unwrap_or_default())
}

pub(super) fn verify_call_types(
    call: Op,
    arguments: &[TypeId],
    (inputs, results): (&[TypeId], &[TypeId]),
) -> VerifyResult {
    verify_types_match(call, "the argument types", inputs, arguments.iter().copied())?;
    verify_types_match(call, "the result types", results, call.get_signature().result_types.iter().copied())
}

pub fn verify_function_reference(context: &VerifyContext) -> VerifyResult {
    let result = context.op.field_type(fields::RESULT).and_then(|result| result.as_function());
    context.require_condition(
        resolve_callee(context, fields::VALUE)?.function_type() == result,
        "the result to have the function's type",
    )
}

pub fn verify_foreign_op(context: &VerifyContext) -> VerifyResult {
    let name = context.op.string(FOREIGN_NAME).unwrap_or_default();
    let is_foreign = name.contains(&b'.') && !name.starts_with(b"pto.") && OpKind::from_name(name).is_none();
    context.require_condition(is_foreign, "the name of an op of another dialect")
}
