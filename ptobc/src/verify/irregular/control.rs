//! The values that flow into and out of regions, and along branches.

use foldhash::HashSet;
use pto_schema::{OpKind, fields, ops};

use crate::ir::{BlockId, Op, TypeId};
use crate::verify::context::{VerifyContext, VerifyResult, verify_types_match};

/// Checks that the entry block of region `region_index` has `argument_types`, and ends with a `terminator` that
/// forwards `forwarded_types`.
fn verify_region_types(
    context: &VerifyContext,
    region_index: usize,
    argument_types: &[TypeId],
    terminator: OpKind,
    forwarded_types: &[TypeId],
) -> VerifyResult {
    let Some(block) = context.op.entry_block(region_index) else {
        return context.fail_expected(format_args!("a block in region {region_index}"));
    };
    verify_block_arguments(context.op, "the arguments of its region", block, argument_types)?;
    match context.module.ops(block).next_back().filter(|last_op| last_op.kind() == terminator) {
        Some(last_op) => verify_terminator_operands(last_op, forwarded_types),
        None => context.fail_expected(format_args!("region {region_index} to end with `{}`", terminator.name())),
    }
}

fn verify_block_arguments(op: Op, description: &str, block: BlockId, expected: &[TypeId]) -> VerifyResult {
    let module = op.module();
    verify_types_match(op, description, expected, module.arguments(block).map(|argument| module.type_id(argument)))
}

fn verify_terminator_operands(terminator: Op, expected: &[TypeId]) -> VerifyResult {
    let first_forwarded = usize::from(terminator.kind() == ops::SCF_CONDITION);
    verify_types_match(
        terminator,
        "the types that it passes on",
        expected,
        terminator.get_signature().operand_types[first_forwarded..].iter().copied(),
    )
}

pub fn verify_for(context: &VerifyContext) -> VerifyResult {
    let signature = context.op.get_signature();
    // The step has the induction variable's type, and the loop-carried values follow it.
    verify_region_types(context, 0, &signature.operand_types[2..], ops::SCF_YIELD, signature.result_types)
}

pub fn verify_if(context: &VerifyContext) -> VerifyResult {
    let results = context.op.get_signature().result_types;
    verify_region_types(context, 0, &[], ops::SCF_YIELD, results)?;
    match context.op.entry_block(1) {
        Some(_) => verify_region_types(context, 1, &[], ops::SCF_YIELD, results),
        None => context.require_condition(results.is_empty(), "an `else` region, since it has results"),
    }
}

pub fn verify_while(context: &VerifyContext) -> VerifyResult {
    let inputs = context.op.get_signature().operand_types;
    let results = context.op.get_signature().result_types;
    verify_region_types(context, 0, inputs, ops::SCF_CONDITION, results)?;
    verify_region_types(context, 1, results, ops::SCF_YIELD, inputs)
}

pub fn verify_fusion_region(context: &VerifyContext) -> VerifyResult {
    verify_region_types(context, 0, &[], ops::PTO_YIELD, context.op.get_signature().result_types)
}

pub fn verify_execute_region(context: &VerifyContext) -> VerifyResult {
    let Some(entry) = context.op.entry_block(0) else { return context.fail_expected("at least one block") };
    verify_block_arguments(context.op, "the arguments of its region", entry, &[])?;
    let mut yields = context.op.children().filter(|op| op.kind() == ops::SCF_YIELD);
    yields.try_for_each(|yield_op| verify_terminator_operands(yield_op, context.op.get_signature().result_types))
}

pub fn verify_index_switch(context: &VerifyContext) -> VerifyResult {
    let op = context.op;
    let cases = context.op.attr(fields::CASES).and_then(|cases| cases.elements()).unwrap_or_default();
    context.require_condition(
        cases.len() + 1 == op.regions().len(),
        format_args!("a region for each of {} cases", cases.len()),
    )?;
    context.require_condition(cases.iter().collect::<HashSet<_>>().len() == cases.len(), "each case once")?;
    (0..op.regions().len()).try_for_each(|region_index| {
        verify_region_types(context, region_index, &[], ops::SCF_YIELD, op.get_signature().result_types)
    })
}

pub fn verify_switch(context: &VerifyContext) -> VerifyResult {
    let op = context.op;
    let module = context.module;
    let case_count = context.op.successors().len() - 1;
    let value_count = op.attr(fields::CASE_VALUES).and_then(|values| module[values.ty()?].element_count()).unwrap_or(0);
    let lengths = op.attr(fields::CASE_OPERAND_SEGMENTS).and_then(|lengths| module.ints(lengths)).unwrap_or_default();
    let is_valid =
        value_count == case_count as i64 && lengths.len() == case_count && lengths.iter().all(|&length| length >= 0);
    context.require_condition(is_valid, format_args!("a value and an operand count for each of {case_count} cases"))
}

pub fn verify_branch(context: &VerifyContext) -> VerifyResult {
    let module = context.module;
    context.op.edges().try_for_each(|(block, operands)| {
        let types: Vec<_> = operands.iter().map(|&value| module.type_id(value)).collect();
        verify_block_arguments(context.op, "the arguments of its successor", block, &types)
    })
}
