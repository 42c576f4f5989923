//! Conversions between element types, and casts that keep the bits.

use ptobc::schema::cases::VectorRounding;
use ptobc::schema::fields;
use ptobc::schema::ops::*;

use super::register::{MaskedResult, emit_masked_lanes, get_lane_type};
use crate::element::{Conversion, ElementType, Rounding, read_bits, write_bits};
use crate::ops::vector::ControlledConversion;
use crate::program::{OpContext, OpEntry, Result};

pub const OPS: &[OpEntry] = &[
    (&[PTO_VMI_VCVT, PTO_VMI_EXTF, PTO_VMI_TRUNCF, PTO_VMI_FPTOSI, PTO_VMI_FPTOUI, PTO_VMI_SITOFP], compile_convert),
    (&[PTO_VMI_EXTSI, PTO_VMI_EXTUI, PTO_VMI_TRUNCI], compile_convert),
    (&[PTO_VMI_DEINTERLEAVE_EXTF], compile_deinterleaving_convert),
    (&[PTO_VMI_VINTERPRET_CAST, PTO_VMI_BITCAST], compile_copy),
    (&[PTO_VMI_ENSURE_LAYOUT, PTO_VMI_ENSURE_MASK_LAYOUT, PTO_VMI_ENSURE_MASK_GRANULARITY], compile_copy),
];

fn compile_convert(context: &mut OpContext) -> Result {
    let source_type = get_lane_type(context, fields::SOURCE)?;
    let result_type = get_lane_type(context, fields::RESULT)?;
    let default_rounding = if result_type == ElementType::Hif8 { VectorRounding::A } else { VectorRounding::R };
    let rounding = context.find_case(fields::ROUNDING)?.unwrap_or(default_rounding);
    let saturation = context.find_case(fields::SATURATE)?;
    let conversion = ControlledConversion::resolve(context, [source_type, result_type], rounding.into(), saturation)?;
    let source = context.get_bytes_slot(fields::SOURCE)?;
    let result = MaskedResult::from_field(context, fields::RESULT)?;
    context.emit(move |machine| {
        let conversion = conversion.select_conversion(machine.core.control_register);
        result.compute_lanes(machine, [source], |[source], lanes| conversion.apply(source, lanes))
    })
}

/// An exact conversion.
pub fn resolve_widening(context: &OpContext, source_type: ElementType, result_type: ElementType) -> Result<Conversion> {
    let conversion = Conversion::resolve(source_type, result_type, Rounding::NearestEven, false);
    context.require_some(conversion, format_args!("from {source_type} to {result_type}"))
}

fn compile_deinterleaving_convert(context: &mut OpContext) -> Result {
    let source_type = context.get_element_type(fields::SOURCE)?;
    let result_type = context.get_element_type(fields::EVEN)?;
    let conversion = resolve_widening(context, source_type, result_type)?;
    let lane_bytes = result_type.get_byte_size();
    for (parity, name) in [fields::EVEN, fields::ODD].into_iter().enumerate() {
        emit_masked_lanes(context, [fields::SOURCE], name, move |[source], result| {
            for lane in 0..result.len() / lane_bytes {
                let bits = read_bits(source, source_type.get_byte_size(), 2 * lane + parity);
                write_bits(result, lane_bytes, lane, conversion.apply_bits(bits));
            }
        })?;
    }
    Ok(())
}

fn compile_copy(context: &mut OpContext) -> Result {
    let source = context.get_bytes_slot(fields::SOURCE)?;
    if source.get_byte_count() != context.get_bytes_slot(fields::RESULT)?.get_byte_count() {
        return context.reject("the simulator supports it only on elements of whole bytes");
    }
    emit_masked_lanes(context, [fields::SOURCE], fields::RESULT, |[source], result| result.copy_from_slice(source))
}
