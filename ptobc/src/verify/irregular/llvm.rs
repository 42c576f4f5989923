//! Indices into LLVM structs and arrays.

use pto_schema::{FieldName, fields};

use crate::ir::Op;
use crate::ir::llvm::{DYNAMIC_INDEX, find_member_type};
use crate::verify::context::{VerifyContext, VerifyResult};

fn get_int_list(op: Op, name: FieldName) -> Vec<i64> {
    op.attr(name).and_then(|list| op.module().ints(list)).unwrap_or_default()
}

pub fn verify_element_pointer(context: &VerifyContext) -> VerifyResult {
    let op = context.op;
    let indices = get_int_list(context.op, fields::RAW_CONSTANT_INDICES);
    let expected = indices.iter().filter(|&&index| index == DYNAMIC_INDEX).count();
    let actual = op.operands().len() - 1;
    context.require_condition(
        expected == actual,
        format_args!("an operand for each dynamic index, found {actual} for {expected}"),
    )
}

pub fn verify_member_type(context: &VerifyContext) -> VerifyResult {
    let op = context.op;
    let module = context.module;
    let container = module.show(op.get_signature().operand_types[0]).to_string();
    let Some(expected) = find_member_type(&container, &get_int_list(op, fields::POSITION)) else {
        return context.fail_expected(format_args!("a position that {container} has"));
    };
    let actual = op.get_signature().operand_types.get(1).unwrap_or(&op.get_signature().result_types[0]);
    let actual = module.show(*actual).to_string();
    context.require_condition(expected == actual, format_args!("a member of type {expected}, found {actual}"))
}
