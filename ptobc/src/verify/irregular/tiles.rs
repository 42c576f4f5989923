//! Checks of the addresses, the defining ops and the aliasing of tiles.

use pto_schema::{FieldName, Space, Target, fields, ops};

use crate::ir::{Attr, DYNAMIC, Module, Op, Type, TypeId, ValueId};
use crate::limits::TRACED_DEFINITIONS;
use crate::verify::context::{VerifyContext, VerifyResult};

/// The address that memory planning assigned to each slot of a multi-tile buffer.
const SLOT_ADDRESSES_ATTR: FieldName = fields::PTO_MULTI_BUFFER_ADDRS;

// A rule could express this, but the address would then be in the cache key, and nearly every allocation would miss.
pub fn verify_address_alignment(context: &VerifyContext) -> VerifyResult {
    let VerifyContext { op, module, .. } = *context;
    let Some(address) = op.operand(fields::ADDR).and_then(|address| module.index_constant(address)) else {
        return Ok(());
    };
    if address >= 0 && address % i64::from(Space::MOST_ALIGNMENT) == 0 {
        return Ok(());
    }
    let alignment =
        i64::from(op.result_type().and_then(|tile| module.space_of(tile)).unwrap_or(Space::Vec).alignment());
    context.require_condition(
        address >= 0 && address % alignment == 0,
        format_args!("`addr` to be a multiple of {alignment} that is not negative, found {address}"),
    )
}

pub fn verify_slot_addresses(context: &VerifyContext) -> VerifyResult {
    let VerifyContext { op, module, .. } = *context;
    let Some(addresses_attr) = op.attr(SLOT_ADDRESSES_ATTR) else { return Ok(()) };
    let Some(&Type::MultiTileBuf { slot, count }) = op.result_type() else { return Ok(()) };
    context.require_condition(
        op.operand(fields::ADDR).is_none(),
        format_args!("`addr` or `{SLOT_ADDRESSES_ATTR}`, not both"),
    )?;
    let mut addresses = match addresses_attr {
        Attr::DenseArray { element: TypeId::I64, .. } => module.ints(addresses_attr).unwrap_or_default(),
        _ => Vec::new(),
    };
    context.require_condition(
        addresses.len() as i64 == count && addresses.iter().all(|&address| address >= 0),
        format_args!("`{SLOT_ADDRESSES_ATTR}` to be an array<i64> of {count} addresses"),
    )?;
    let element_bytes =
        module[slot].element().and_then(|element| crate::target::get_whole_bytes(&module[element])).unwrap_or(0);
    let slot_bytes = module[slot].element_count().unwrap_or(i64::MAX).saturating_mul(element_bytes);
    addresses.sort_unstable();
    match addresses.windows(2).find(|pair| pair[1] - pair[0] < slot_bytes) {
        Some(pair) => context
            .fail_expected(format_args!("slots at least {slot_bytes} bytes apart, found {} and {}", pair[0], pair[1])),
        None => Ok(()),
    }
}

/// Only the function that defines a tile's descriptor may modify it.
pub fn verify_locally_defined(context: &VerifyContext) -> VerifyResult {
    let module = context.module;
    let mut worklist = context.op.operand_group(fields::SOURCE).to_vec();
    for _ in 0..TRACED_DEFINITIONS {
        let Some(tile) = worklist.pop() else { break };
        let defining_op = module.defining_op(tile);
        match defining_op.map(|defining_op| (defining_op, defining_op.kind())) {
            Some((
                _,
                ops::PTO_ALLOC_TILE | ops::PTO_DECLARE_TILE | ops::PTO_TPOP_FROM_AIC | ops::PTO_TPOP_FROM_AIV,
            )) => {}
            Some((view, ops::PTO_SUBVIEW | ops::PTO_TRESHAPE | ops::PTO_BITCAST | ops::PTO_COPY_TILE_DESCRIPTOR)) => {
                worklist.extend(view.operands().first());
            }
            Some((select, ops::ARITH_SELECT)) => worklist.extend(select.operands().iter().skip(1)),
            Some((if_op, ops::SCF_IF)) => {
                let result_index = if_op.results().position(|result| result == tile);
                let get_yielded_value = |block| module.ops(block).next_back()?.operands().get(result_index?);
                worklist.extend(if_op.blocks().filter_map(get_yielded_value));
            }
            _ => {
                let actual = defining_op
                    .map_or("an argument".into(), |defining_op| format!("a result of `{}`", defining_op.name()));
                return context.fail_expected(format_args!(
                    "a tile that this function allocates, declares or pops, or a view or choice of such; found {actual}"
                ));
            }
        }
    }
    Ok(())
}

/// The `valid` operands of a subview determine the valid shape in its type.
pub fn verify_subview_valid_shape(context: &VerifyContext) -> VerifyResult {
    let VerifyContext { op, module, .. } = *context;
    let Some(result_tile) = op.result_type().and_then(Type::as_tile) else { return Ok(()) };
    for (axis, name) in [fields::VALID_ROW, fields::VALID_COL].into_iter().enumerate() {
        let size_in_type = result_tile.valid[axis];
        let Some(size) = op.operand(name).map(|size| skip_casts(module, size)) else {
            context.require_condition(
                size_in_type != DYNAMIC,
                "`valid` operands, since the result's valid shape has a `?`",
            )?;
            continue;
        };
        // Upstream requires `?` for a `pto.constant`, so both types are accepted for it.
        let may_be_dynamic = module.defining_op(size).is_some_and(|op| op.kind() == ops::PTO_CONSTANT);
        match module.index_constant(size) {
            None => context
                .require_condition(size_in_type == DYNAMIC, format_args!("`?` for `{name}` in the result's type")),
            Some(size) if may_be_dynamic && size_in_type == DYNAMIC => context.require_condition(
                (0..=result_tile.shape[axis]).contains(&size),
                format_args!("`{name}` to be from 0 to {}, found {size}", result_tile.shape[axis]),
            ),
            Some(size) => context.require_condition(
                size >= 0 && size_in_type == size,
                format_args!("the result's type to have the constant `{name}`, {size}, in its valid shape"),
            ),
        }?;
    }
    Ok(())
}

/// The input of the chain of integer casts that ends in `value`.
fn skip_casts(module: &Module, value: ValueId) -> ValueId {
    let get_cast_input = |&value: &ValueId| {
        let cast = module.defining_op(value)?;
        let is_cast =
            matches!(cast.kind(), ops::ARITH_INDEX_CAST | ops::ARITH_EXTSI | ops::ARITH_EXTUI | ops::ARITH_TRUNCI);
        cast.operands().first().copied().filter(|_| is_cast)
    };
    std::iter::successors(Some(value), get_cast_input).take(TRACED_DEFINITIONS).last().unwrap_or(value)
}

/// Repacking scales overwrites the scratch tile and the source's padding while it reads the source.
pub fn verify_distinct_when_repacking(context: &VerifyContext) -> VerifyResult {
    match *context.op.operands() {
        [src, dst, scratch] if context.module.space_of(context.module.type_of(scratch)) == Some(Space::Vec) => context
            .require_condition(
                src != dst && src != scratch && dst != scratch,
                "three different tiles to repack scales",
            ),
        _ => Ok(()),
    }
}

/// The field `name` of the `config` attribute of a convolution tile allocation.
fn get_conv_config_field<'m>(allocation: Op<'m>, name: FieldName) -> Option<&'m Attr> {
    Some(&allocation.module()[allocation.attr(fields::CONFIG)?.get_field(name)?])
}

/// On A5, unfolding past the last channel and filter position raises a hardware exception.
pub fn verify_img2col_bounds(context: &VerifyContext) -> VerifyResult {
    let VerifyContext { op, module, .. } = *context;
    let compute_end_and_limit = || {
        let start = module.index_constant(op.operand(fields::POS_K)?).filter(|&start| start > 0)?;
        let width = Some(op.field_type(fields::DST)?.as_tile()?.valid[1]).filter(|&width| width != DYNAMIC)?;
        let get_filter_size =
            |name| get_conv_config_field(module.defining_op(op.operand(fields::SRC)?)?, name)?.as_int();
        let feature_map_shape = op.field_type(fields::SRC)?.shape()?;
        let factors = [
            *feature_map_shape.get(1)?,
            *feature_map_shape.get(4)?,
            get_filter_size(fields::FILTER_H)?,
            get_filter_size(fields::FILTER_W)?,
        ];
        Some((start.saturating_add(width), factors.into_iter().fold(1, i64::saturating_mul)))
    };
    match compute_end_and_limit() {
        Some((end, limit)) if context.target == Some(Target::A5) && end > limit => context
            .fail_expected(format_args!("columns within the {limit} of the unfolded map, found them to end at {end}")),
        _ => Ok(()),
    }
}
