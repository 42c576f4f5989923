//! The sizes, strides and offsets of memrefs and of views on them.

use pto_schema::{FieldName, fields};

use super::sizes::{add_dynamic, are_sizes_compatible, format_sizes, is_size_compatible, multiply_dynamic};
use crate::Error;
use crate::ir::{Attr, DYNAMIC, Module, Shaped, Strided, Type};
use crate::verify::context::{VerifyContext, VerifyResult};

fn get_memref_type<'m>(context: &VerifyContext<'_, 'm>, field: FieldName) -> Result<&'m Shaped, Error> {
    match context.op.field_type(field) {
        Some(Type::Shaped(shaped)) => Ok(shaped),
        _ => context.fail_expected(format_args!("`{field}` to be a memref")),
    }
}

/// The source and the result, which must be in one memory space.
fn get_same_space_memrefs<'m>(context: &VerifyContext<'_, 'm>) -> Result<(&'m Shaped, &'m Shaped), Error> {
    let source = get_memref_type(context, fields::SOURCE)?;
    let result = get_memref_type(context, fields::RESULT)?;
    context.require_condition(source.space == result.space, "a result in the source's memory space")?;
    Ok((source, result))
}

fn get_sizes(memref: &Shaped) -> &[i64] {
    memref.shape.as_deref().unwrap_or_default()
}

/// `None` if the memref has no rank, or an affine map for its layout.
fn get_offset_and_strides(module: &Module, memref: &Shaped) -> Option<(i64, Vec<i64>)> {
    match memref.layout.map(|layout| &module[layout]) {
        Some(Attr::Strided(layout)) => Some((layout.offset, layout.strides.to_vec())),
        Some(_) => None,
        None => {
            let inner_sizes = memref.shape.as_ref()?.iter().rev();
            let mut strides: Vec<_> = inner_sizes
                .scan(1, |stride, &size| Some(std::mem::replace(stride, multiply_dynamic(*stride, size))))
                .collect();
            strides.reverse();
            Some((0, strides))
        }
    }
}

fn verify_dynamic_operand_count(context: &VerifyContext, group: FieldName, entries: &[i64]) -> VerifyResult {
    let expected = entries.iter().filter(|&&entry| entry == DYNAMIC).count();
    let actual = context.op.operand_group(group).len();
    context.require_condition(
        expected == actual,
        format_args!("an operand in `{group}` for each `?`, found {actual} for {expected}"),
    )
}

/// A view's offsets, sizes and strides.
fn get_offsets_sizes_strides(context: &VerifyContext) -> Result<[Vec<i64>; 3], Error> {
    let get_list = |group, attr| {
        let entries = context.op.attr(attr).and_then(|list| context.module.ints(list)).unwrap_or_default();
        let is_allowed = |&entry: &i64| entry >= 0 || entry == DYNAMIC || group == fields::STRIDES;
        context.require_condition(entries.iter().all(is_allowed), format_args!("{group} that are not negative"))?;
        verify_dynamic_operand_count(context, group, &entries)?;
        Ok::<_, Error>(entries)
    };
    Ok([
        get_list(fields::OFFSETS, fields::STATIC_OFFSETS)?,
        get_list(fields::SIZES, fields::STATIC_SIZES)?,
        get_list(fields::STRIDES, fields::STATIC_STRIDES)?,
    ])
}

pub fn verify_allocation(context: &VerifyContext) -> VerifyResult {
    let result = get_memref_type(context, fields::RESULT)?;
    verify_dynamic_operand_count(context, fields::DYNAMIC_SIZES, get_sizes(result))?;
    match result.layout.map(|layout| &context.module[layout]) {
        None => verify_dynamic_operand_count(context, fields::SYMBOL_OPERANDS, &[]),
        Some(Attr::Strided(layout)) => {
            let Strided { strides, offset } = &**layout;
            verify_dynamic_operand_count(context, fields::SYMBOL_OPERANDS, &[strides, &[*offset][..]].concat())
        }
        Some(_) => Ok(()),
    }
}

pub fn verify_cast(context: &VerifyContext) -> VerifyResult {
    let (source, result) = get_same_space_memrefs(context)?;
    let layouts = get_offset_and_strides(context.module, source).zip(get_offset_and_strides(context.module, result));
    context.require_condition(
        layouts.is_none_or(|(source_layout, result_layout)| {
            is_size_compatible(source_layout.0, result_layout.0)
                && are_sizes_compatible(&source_layout.1, &result_layout.1)
        }),
        "the source's offset and strides, wherever both types specify them",
    )
}

pub fn verify_space_cast(context: &VerifyContext) -> VerifyResult {
    let source = get_memref_type(context, fields::SOURCE)?;
    let result = get_memref_type(context, fields::RESULT)?;
    context.require_condition(
        source.shape == result.shape && source.layout == result.layout,
        "the source's shape and layout",
    )
}

pub fn verify_reinterpret_cast(context: &VerifyContext) -> VerifyResult {
    let (_, result) = get_same_space_memrefs(context)?;
    let [offsets, expected_sizes, strides] = get_offsets_sizes_strides(context)?;
    context.require_condition(
        are_sizes_compatible(get_sizes(result), &expected_sizes),
        format_args!("a result of sizes {}", format_sizes(&expected_sizes)),
    )?;
    context.require_condition(
        get_offset_and_strides(context.module, result).is_none_or(|actual| {
            are_sizes_compatible(&[actual.0], &offsets) && are_sizes_compatible(&actual.1, &strides)
        }),
        format_args!("a result with offset {} and strides {}", format_sizes(&offsets), format_sizes(&strides)),
    )
}

pub fn verify_subview(context: &VerifyContext) -> VerifyResult {
    let (source, result) = get_same_space_memrefs(context)?;
    let [starts, expected_sizes, steps] = get_offsets_sizes_strides(context)?;
    let layouts = get_offset_and_strides(context.module, source).zip(get_offset_and_strides(context.module, result));
    let Some(((source_offset, source_strides), (actual_offset, actual_strides))) = layouts else { return Ok(()) };
    let scale_by_strides = |factors: &[i64]| {
        factors
            .iter()
            .zip(&source_strides)
            .map(|(&factor, &stride)| multiply_dynamic(factor, stride))
            .collect::<Vec<_>>()
    };
    let offset = scale_by_strides(&starts).into_iter().fold(source_offset, add_dynamic);
    let strides = scale_by_strides(&steps);
    context
        .require_condition(actual_offset == offset, format_args!("a result with offset {}", format_sizes(&[offset])))?;
    let mut result_dimensions = get_sizes(result).iter().zip(&actual_strides).peekable();
    let has_all_dimensions = expected_sizes
        .iter()
        .zip(&strides)
        .all(|dimension| result_dimensions.next_if_eq(&dimension).is_some() || *dimension.0 == 1);
    context.require_condition(
        has_all_dimensions && result_dimensions.next().is_none(),
        format_args!(
            "a result of sizes {} and strides {}, less any dimensions of size 1",
            format_sizes(&expected_sizes),
            format_sizes(&strides)
        ),
    )
}
