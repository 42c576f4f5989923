//! Views.

use pto_schema::{TypeKind, ops};

use super::Hook;
use crate::ir::{DYNAMIC, Module, Op, Shaped, TileBuf, Type, ValueId};
use crate::text::operation_state::OperationState;
use crate::text::parse::{Parser, attach_offset};
use crate::text::print::TemplateBuilder;

/// The operand group for the sizes of `pto.partition_view`.
const SIZES_GROUP: u8 = 2;
/// The operand group for the valid row count of `pto.subview`. The valid column count is the next group.
const VALID_ROW_GROUP: u8 = 2;

/// `-> type`, which is omitted if it can be inferred from the source type and the constant sizes.
pub const PARTITION_RESULT: Hook = Hook {
    parse: |parser, state| {
        let result = match parser.parse_optional_after("->", Parser::parse_type)? {
            Some(explicit_type) => explicit_type,
            None => {
                state.reads_constants = true;
                let sizes = state.uses.iter().filter(|operand| operand.group == SIZES_GROUP);
                let shape: Box<[_]> = sizes.map(|size| infer_size(parser.module, size.value)).collect();
                let source = state.operand_types.first().map(|source| &parser.module[source.1]);
                let Some(source) = source.and_then(|source| as_view(source, shape.len())) else {
                    return parser.fail_expected("`->`");
                };
                let inferred_type =
                    Type::Shaped(Shaped { kind: TypeKind::PartitionTensorView, shape: Some(shape), ..*source });
                attach_offset(parser.get_offset(), parser.module.checked_type(inferred_type))?
            }
        };
        state.result_types.push((0, result));
        Ok(())
    },
    print: |builder| builder.print_unless(is_result_type_inferable, print_result_type),
};

/// `-> type`, which is optional on input. The default is the source type with the subview's sizes and valid shape.
pub const SUBVIEW_RESULT: Hook = Hook {
    parse: |parser, state| {
        let result = match parser.parse_optional_after("->", Parser::parse_type)? {
            Some(explicit_type) => explicit_type,
            None => {
                state.reads_constants = true;
                let Some(subview) = infer_subview_type(parser.module, state) else {
                    return parser.fail_expected("`->`");
                };
                attach_offset(parser.get_offset(), parser.module.checked_type(Type::TileBuf(subview)))?
            }
        };
        state.result_types.push((0, result));
        Ok(())
    },
    print: print_result_type,
};

fn print_result_type(builder: &mut TemplateBuilder) {
    builder.print_text(" -> ");
    builder.print_types(builder.op.get_signature().result_types);
}

fn infer_subview_type(module: &Module, state: &OperationState) -> Option<TileBuf> {
    let source = module[state.operand_types.first()?.1].as_tile()?;
    let shape: [i64; 2] = module.ints(&module[state.attrs.first()?.1])?.try_into().ok()?;
    let mut valid = shape;
    for (size, operand) in valid.iter_mut().zip(state.uses.iter().filter(|operand| operand.group >= VALID_ROW_GROUP)) {
        *size = infer_size(module, operand.value);
    }
    Some(crate::target::get_subview_tile(source, shape, valid))
}

/// Upstream's parser infers `?` from a `pto.constant`, and an omitted type must be the same type in both parsers.
fn infer_size(module: &Module, size: ValueId) -> i64 {
    let is_inferred = module.defining_op(size).is_some_and(|op| op.kind() == ops::ARITH_CONSTANT);
    module.index_constant(size).filter(|&size| is_inferred && size >= 0).unwrap_or(DYNAMIC)
}

fn as_view(ty: &Type, rank: usize) -> Option<&Shaped> {
    let Type::Shaped(view @ Shaped { shape: Some(shape), .. }) = ty else { return None };
    (crate::target::is_view(ty) && shape.len() == rank).then_some(view)
}

fn is_result_type_inferable(op: Op) -> bool {
    let module = op.module();
    let signature = op.get_signature();
    let sizes = op.get_group_operands(SIZES_GROUP.into());
    let Type::Shaped(Shaped { shape: Some(shape), element, layout, .. }) = &module[signature.result_types[0]] else {
        return false;
    };
    // The parser cannot infer a size from a constant that is defined later in the text.
    let is_defined_later = |&size: &ValueId| module.defining_op(size).is_some_and(|constant| constant.id() > op.id());
    as_view(&module[signature.operand_types[0]], sizes.len())
        .is_some_and(|source| (source.element, source.layout) == (*element, *layout))
        && shape.iter().copied().eq(sizes.iter().map(|&size| infer_size(module, size)))
        && !sizes.iter().any(is_defined_later)
}
