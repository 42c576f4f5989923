//! Pipes with an `acc_push_epilogue`, which convert accumulator tiles during the transfer to the vector cores.

use foldhash::HashMap;
use pto_schema::cases::{FixpipeLayout, FixpipeQuant};
use pto_schema::{BlockLayout, BoxLayout, CaseEnum, CaseSet, FieldName, OpKind, Space, fields, ops};

use super::pipe_ops::PipeOps;
use super::pipes::{EXPECTED_PIPE_ID, PipesById, get_byte_size};
use crate::ir::{Attr, Op, Type};
use crate::verify::context::{VerifyContext, VerifyResult};

const EPILOGUE_ATTR: FieldName = fields::ACC_PUSH_EPILOGUE;

/// The names of the element types that `quant` accepts as input.
fn get_quant_input_types(quant: FixpipeQuant) -> &'static [&'static str] {
    use FixpipeQuant::*;
    match quant {
        NoConvert => &["f32", "i32", "si32", "ui32"],
        F32F16 | F32Bf16 | Qf322b8PreScalar | Qf322b8PreVec | Qf322f16PreScalar | Qf322bf16PreScalar
        | Qf322hif8PreScalar | Qf322fp8PreScalar => &["f32"],
        Req8Scalar | Req8Vec | Deqf16Scalar | Deqf16Vec | Qs322bf16PreScalar | Qs322bf16PreVec => {
            &["i32", "si32", "ui32"]
        }
    }
}

/// The names of the element types that `quant` can produce.
fn get_quant_output_types(quant: FixpipeQuant) -> &'static [&'static str] {
    use FixpipeQuant::*;
    match quant {
        NoConvert => get_quant_input_types(quant),
        Req8Scalar | Qf322b8PreScalar => &["si8", "ui8"],
        Req8Vec | Qf322b8PreVec => &["si8"],
        Qf322hif8PreScalar => &["!pto.hif8"],
        Qf322fp8PreScalar => &["f8E4M3", "f8E4M3FN", "f8E4M3FNUZ", "f8E4M3B11FNUZ"],
        F32Bf16 | Qf322bf16PreScalar | Qs322bf16PreScalar | Qs322bf16PreVec => &["bf16"],
        F32F16 | Deqf16Scalar | Deqf16Vec | Qf322f16PreScalar => &["f16"],
    }
}

fn get_epilogue_case<T: CaseEnum>(pipe: Op, name: FieldName) -> Option<T> {
    let Attr::Enum { kind, value } = pipe.module()[pipe.attr(EPILOGUE_ATTR)?.get_field(name)?] else { return None };
    if T::SET == CaseSet::Enum(kind) { T::from_value(value) } else { None }
}

/// The op that sets the scale of `quant`, if it has a scale.
fn get_scale_setter(quant: FixpipeQuant) -> Option<OpKind> {
    use FixpipeQuant::*;
    match quant {
        NoConvert | F32F16 | F32Bf16 => None,
        Req8Vec | Deqf16Vec | Qf322b8PreVec | Qs322bf16PreVec => Some(ops::PTO_SET_QUANT_VECTOR),
        Req8Scalar | Deqf16Scalar | Qf322b8PreScalar | Qf322f16PreScalar | Qf322bf16PreScalar | Qs322bf16PreScalar
        | Qf322hif8PreScalar | Qf322fp8PreScalar => Some(ops::PTO_SET_QUANT_SCALAR),
    }
}

pub fn verify_transfer(context: &VerifyContext, initializer: Op, pipe_ops: &PipeOps) -> VerifyResult {
    let Some(quant) = get_epilogue_case(initializer, fields::QUANT) else { return Ok(()) };
    context.require_condition(
        context.op.int(fields::SPLIT) == Some(0),
        format_args!("`split` 0, since the pipe has an `{EPILOGUE_ATTR}`"),
    )?;
    match context.op.kind() {
        ops::PTO_TPUSH_TO_AIV => {
            verify_tile_type(context, Space::Acc, get_quant_input_types(quant), quant)?;
            let Some(setter) = get_scale_setter(quant) else { return Ok(()) };
            context.require_condition(
                pipe_ops.scaled_transfers.contains(&context.op.id()),
                format_args!("an earlier `{}` for this pipe in the same block", setter.name()),
            )
        }
        ops::PTO_TPOP_FROM_AIC => {
            verify_tile_type(context, Space::Vec, get_quant_output_types(quant), quant)?;
            let layout = get_epilogue_case(initializer, fields::LAYOUT).unwrap_or(FixpipeLayout::Nz2nz);
            let expected = match layout {
                FixpipeLayout::Nz2nd => (BlockLayout::RowMajor, BoxLayout::NoneBox),
                FixpipeLayout::Nz2dn => (BlockLayout::ColMajor, BoxLayout::NoneBox),
                FixpipeLayout::Nz2nz => (BlockLayout::ColMajor, BoxLayout::RowMajor),
            };
            let actual = context
                .op
                .field_type(fields::TILE)
                .and_then(Type::as_tile)
                .map(|tile| (tile.block_layout, tile.box_layout));
            context.require_condition(
                actual == Some(expected),
                format_args!(
                    "a tile with blayout={} and slayout={}, as `{}` produces",
                    expected.0.name(),
                    expected.1.name(),
                    layout.name()
                ),
            )
        }
        _ => Ok(()),
    }
}

fn verify_tile_type(context: &VerifyContext, space: Space, elements: &[&str], quant: FixpipeQuant) -> VerifyResult {
    let Some(tile) = context.op.field_type(fields::TILE).and_then(Type::as_tile).filter(|tile| tile.space == space)
    else {
        return context
            .fail_expected(format_args!("a tile in `{}`, since the pipe has an `{EPILOGUE_ATTR}`", space.name()));
    };
    let actual = context.module.show(tile.element).to_string();
    context.require_condition(
        elements.contains(&actual.as_str()),
        format_args!("elements of {} for `{}`, found {actual}", elements.join(" or "), quant.name()),
    )
}

/// Each scale op must refer to a pipe of its function whose quantization takes that kind of scale.
pub fn verify_scales<'m>(
    context: &VerifyContext<'_, 'm>,
    pipe_ops: &PipeOps<'m>,
    mut pipes: PipesById<'m>,
) -> VerifyResult {
    for &lowered in &pipe_ops.lowered_initializers {
        pipes.entry(lowered.int(fields::PTO_FRONTEND_ID)).or_insert(lowered);
    }
    pipe_ops.scales.iter().try_for_each(|&scale| {
        let context = context.with_op(scale);
        let Some(&pipe) = pipes.get(&scale.int(fields::ID)) else { return context.fail_expected(EXPECTED_PIPE_ID) };
        let accepts_scale = get_epilogue_case(pipe, fields::QUANT).and_then(get_scale_setter) == Some(scale.kind());
        context.require_condition(
            accepts_scale && pipe.kind() != ops::PTO_AIV_INITIALIZE_PIPE,
            format_args!("the cube core's end of a pipe whose `{EPILOGUE_ATTR}` takes this kind of scale"),
        )
    })
}

/// At the vector end of a pipe with an epilogue, the entry type is inferred from the pops, which must agree.
pub fn verify_pop_types<'m>(context: &VerifyContext<'_, 'm>, pipe_ops: &PipeOps<'m>) -> VerifyResult {
    let mut pops: HashMap<_, Vec<_>> = HashMap::default();
    for &(pop, _) in pipe_ops.transfers.iter().filter(|(op, _)| op.kind() == ops::PTO_TPOP_FROM_AIC) {
        pops.entry(pop.int(fields::ID)).or_default().push(pop);
    }
    let is_epilogue_consumer = |initializer: &&Op| {
        initializer.kind() == ops::PTO_AIV_INITIALIZE_PIPE && initializer.attr(EPILOGUE_ATTR).is_some()
    };
    pipe_ops.initializers.iter().filter(is_epilogue_consumer).try_for_each(|&initializer| {
        let context = context.with_op(initializer);
        let pops = pops.remove(&initializer.int(fields::ID)).unwrap_or_default();
        let Some(popped_type) = pops.first().and_then(|pop| pop.field_type(fields::TILE)) else {
            return context.fail_expected("a `tpop_from_aic` on this pipe, which determines the type of its entries");
        };
        for &pop in &pops {
            context.with_op(pop).require_condition(
                pop.field_type(fields::TILE) == Some(popped_type),
                "the type that the pipe's first pop has",
            )?;
        }
        let tile_bytes = get_byte_size(&context, popped_type).unwrap_or(0);
        let slot_bytes = initializer.int(fields::SLOT_SIZE).unwrap_or(0) as u32;
        context.require_condition(
            i64::from(slot_bytes) >= tile_bytes,
            format_args!("a `slot_size` of at least the popped tile's {tile_bytes} bytes"),
        )
    })
}
