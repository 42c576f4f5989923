//! Conversions between scalar types, and between builtin vectors.

use ptobc::schema::cases::{ArithRounding, FloatRounding, Saturation};
use ptobc::schema::fields;
use ptobc::schema::ops::*;

use super::values::compile_bit_cast;
use crate::element::{Conversion, ElementType, Rounding, sign_extend};
use crate::program::{OpContext, OpEntry, Result};

pub const OPS: &[OpEntry] = &[
    (
        &[
            ARITH_EXTSI,
            ARITH_EXTUI,
            ARITH_TRUNCI,
            ARITH_INDEX_CAST,
            ARITH_INDEX_CASTUI,
            PTO_EXTI,
            PTO_TRUNCI,
            PTO_INDEX_CAST,
        ],
        compile_integer_cast,
    ),
    (&[ARITH_SITOFP, ARITH_UITOFP, PTO_ITOF], compile_integer_to_float),
    (&[ARITH_FPTOSI, ARITH_FPTOUI, PTO_FTOI], compile_float_to_integer),
    (&[ARITH_EXTF, ARITH_TRUNCF, PTO_FTOF], compile_float_to_float),
];

fn compile_integer_cast(context: &mut OpContext) -> Result {
    let is_signed = context.is_signed(&[ARITH_EXTUI, ARITH_INDEX_CASTUI])?;
    let bit_width = context.get_operand_bit_width()?;
    let result = context.get_result(0);
    if context.get_value_lanes(result)?.bit_width == bit_width {
        compile_bit_cast(context)
    } else if is_signed {
        context.emit_lanewise(move |[value]| sign_extend(value, bit_width) as u64)
    } else {
        context.emit_lanewise(|[value]| value)
    }
}

fn resolve_conversion(
    context: &OpContext,
    source_type: ElementType,
    result_type: ElementType,
    default_rounding: Rounding,
) -> Result<Conversion> {
    let rounding = if context.op.kind() == ARITH_TRUNCF {
        context.find_case::<ArithRounding>(fields::ROUNDINGMODE)?.map(Rounding::from)
    } else {
        context.find_case::<FloatRounding>(fields::ROUNDINGMODE)?.map(Rounding::from)
    };
    // Without saturation, an integer result that is out of range is poison, so it may saturate too.
    let saturates = context.find_case(fields::SATURATION)? == Some(Saturation::Sat) || result_type.is_integer();
    let conversion = Conversion::resolve(source_type, result_type, rounding.unwrap_or(default_rounding), saturates);
    context.require_some(conversion, "with this rounding mode")
}

fn compile_integer_to_float(context: &mut OpContext) -> Result {
    let is_signed = context.is_signed(&[ARITH_UITOFP])?;
    let extended_width = if is_signed { context.get_operand_bit_width()? } else { 64 };
    let source_type = if is_signed { ElementType::I64 } else { ElementType::U64 };
    let result_type = context.get_value_element_type(context.get_result(0))?;
    let conversion = resolve_conversion(context, source_type, result_type, Rounding::NearestEven)?;
    context.emit_lanewise(move |[value]| conversion.apply_bits(sign_extend(value, extended_width) as u64))
}

fn compile_float_to_integer(context: &mut OpContext) -> Result {
    let is_signed = context.is_signed(&[ARITH_FPTOUI])?;
    let source_type = context.get_value_element_type(context.op.operands()[0])?;
    let result = context.get_result(0);
    let result_bytes = context.get_value_lanes(result)?.lane_bytes.next_power_of_two();
    let result_type =
        context.require_some(ElementType::from_integer_format(result_bytes, is_signed), "on this type")?;
    // Only the conversion instructions of the SIMT unit saturate, and they round to nearest by default.
    let saturates = context.find_case(fields::SATURATION)? == Some(Saturation::Sat);
    let default_rounding = if saturates { Rounding::NearestEven } else { Rounding::Truncate };
    let conversion = resolve_conversion(context, source_type, result_type, default_rounding)?;
    context.emit_lanewise(move |[value]| conversion.apply_bits(value))
}

fn compile_float_to_float(context: &mut OpContext) -> Result {
    let source = context.get_all_operands()[0];
    let result = context.get_result(0);
    let source_type = context.get_value_element_type(source)?;
    let result_type = context.get_value_element_type(result)?;
    let conversion = resolve_conversion(context, source_type, result_type, Rounding::NearestEven)?;
    if source_type.get_value_count() == result_type.get_value_count() {
        return context.emit_lanewise(move |[value]| conversion.apply_bits(value));
    }
    // One side is a packed pair, and the other a vector of two lanes.
    context.mark_read(&[fields::FASTMATH]);
    let source = context.get_value_lanes(source)?;
    let result = context.get_value_lanes(result)?;
    let value_counts =
        [source.lane_count * source_type.get_value_count(), result.lane_count * result_type.get_value_count()];
    if value_counts != [2, 2] || source.slot.get_byte_count().max(result.slot.get_byte_count()) > 8 {
        return context.reject("a packed pair converts only from and to a vector of two floats of up to 32 bits");
    }
    let [source, result] = [source, result].map(|lanes| lanes.slot.to_scalar(lanes.slot.get_byte_count() as u32 * 8));
    context.emit(move |machine| {
        machine.set_bits(result, conversion.apply_bits(machine.get_bits(source)));
        Ok(())
    })
}
