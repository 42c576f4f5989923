//! The layout of VMI values in physical registers.

use pto_schema::{VmiLayoutKind, fields};

use crate::ir::{Type, TypeId, VmiLayout};
use crate::target::{VmiLaneMap, get_vmi_layout};
use crate::verify::context::{VerifyContext, VerifyResult};

/// The type of `whole`, and the types of the components that the op splits it into or merges it from.
fn get_whole_and_component_types<'m>(context: &VerifyContext<'_, 'm>) -> (&'m Type, &'m [TypeId]) {
    let operands = context.op.get_signature().operand_types;
    let results = context.op.get_signature().result_types;
    let (whole, components) =
        if context.op.operand(fields::WHOLE).is_some() { (operands, results) } else { (results, operands) };
    (&context.module[whole[0]], components)
}

pub fn verify_channel_layouts(context: &VerifyContext) -> VerifyResult {
    let (whole, channels) = get_whole_and_component_types(context);
    let channel_count = channels.len() as i64;
    let whole_layout = get_vmi_layout(context.module, whole);
    let expected = whole_layout.map(|_| VmiLayoutKind::Contiguous);
    context.require_condition(
        channels.iter().all(|&channel| {
            get_vmi_layout(context.module, &context.module[channel]).map(|layout| layout.kind) == expected
        }),
        "contiguous channels if the whole register has a layout, and else channels without one",
    )?;
    let deinterleaved =
        VmiLayout { kind: VmiLayoutKind::Deinterleaved, factor: channel_count, slots: 0, lane_stride: 1 };
    context.require_condition(
        !matches!(channel_count, 2 | 4)
            || whole_layout.is_none_or(|layout| layout.kind == VmiLayoutKind::Contiguous || layout == deinterleaved),
        format_args!("the whole register's layout to be `contiguous` or `deinterleaved = {channel_count}`"),
    )
}

pub fn verify_physical_register_count(context: &VerifyContext) -> VerifyResult {
    let (whole, components) = get_whole_and_component_types(context);
    let Some(expected) = VmiLaneMap::from_type(context.module, whole).map(|map| map.count_registers()) else {
        return context.fail_expected("a layout that physical registers can represent");
    };
    context.require_condition(
        expected == components.len() as i128,
        format_args!("the number of physical registers to be {expected}, found {}", components.len()),
    )
}
