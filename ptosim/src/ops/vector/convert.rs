//! Conversions. The mask governs the lanes of the source, and all other lanes of the result become zero.

use ptobc::schema::cases::{VectorPart, VectorRounding, VectorSaturation};
use ptobc::schema::fields;
use ptobc::schema::ops::*;
use ptobc::target::control_words::ctrl;

use super::{Mask, REGISTER_BYTES, Register, broadcast_bits};
use crate::element::{BinaryOp, Conversion, ElementType, Rounding, Saturation, extract_units, spread_units};
use crate::program::{OpContext, OpEntry, Result};

pub const OPS: &[OpEntry] = &[
    (&[PTO_VCVT], compile_convert),
    (&[PTO_VBITCAST], |context| context.alias_input()),
    (&[PTO_VEXPDIF], compile_exp_difference),
    (&[PTO_VMULSCVT], compile_scale_and_convert),
    (&[PTO_VADDRELUCONV], compile_add_relu),
    (&[PTO_VMULCONV], |context| context.reject("the manuals disagree on whether it applies a ReLU")),
];

/// The conversions that CTRL selects from.
#[derive(Clone, Copy)]
pub struct ControlledConversion {
    wrapping: Conversion,
    saturating: Conversion,
    preserving_nan: Conversion,
    saturation: Option<VectorSaturation>,
    widens_range: bool,
}

impl ControlledConversion {
    pub fn resolve(
        context: &OpContext,
        [source, result]: [ElementType; 2],
        rounding: Rounding,
        saturation: Option<VectorSaturation>,
    ) -> Result<Self> {
        let require =
            |conversion| context.require_some(conversion, "with hybrid rounding, which the manuals do not define");
        let saturating = require(Conversion::resolve(source, result, rounding, true))?;
        let preserving_nan = if matches!(result, ElementType::F8E4M3 | ElementType::F8E5M2) {
            require(Conversion::resolve_with_saturation(source, result, rounding, Saturation::PreserveNan))?
        } else {
            saturating
        };
        let wrapping =
            require(Conversion::resolve(source, result, rounding, Conversion::always_saturates(source, result)))?;
        let widens_range = source == ElementType::F16 && result == ElementType::Bf16;
        Ok(Self { wrapping, saturating, preserving_nan, saturation, widens_range })
    }

    #[inline]
    pub fn select_conversion(&self, control_register: u64) -> &Conversion {
        let has_control_bit = |bit: i64| control_register & bit as u64 != 0;
        let saturates = match self.saturation {
            None => self.widens_range && !has_control_bit(ctrl::NO_SATURATION),
            Some(_) if has_control_bit(ctrl::GLOBAL_SATURATION) => !has_control_bit(ctrl::GLOBAL_NO_SATURATION),
            Some(saturation) => saturation == VectorSaturation::Sat,
        };
        match (saturates, has_control_bit(ctrl::PRESERVE_NAN)) {
            (false, _) => &self.wrapping,
            (true, false) => &self.saturating,
            (true, true) => &self.preserving_nan,
        }
    }
}

/// A conversion of whole registers. Of the narrower type, it uses the lanes `factor * i + part`.
#[derive(Clone, Copy)]
struct RegisterConversion {
    conversion: Conversion,
    source_bytes: usize,
    result_bytes: usize,
    is_widening: bool,
    factor: usize,
    part: usize,
}

impl RegisterConversion {
    /// The conversion that does not saturate, and the alternatives to its `conversion`.
    fn resolve(context: &OpContext) -> Result<(Self, ControlledConversion)> {
        let source = context.get_element_type(fields::INPUT)?;
        let result = context.get_element_type(fields::RESULT)?;
        let rounding = context.find_case::<VectorRounding>(fields::RND)?.map_or(Rounding::NearestEven, Rounding::from);
        let controlled =
            ControlledConversion::resolve(context, [source, result], rounding, context.find_case(fields::SAT)?)?;
        let [source_bits, result_bits] = [source, result].map(|ty| 8 * ty.get_byte_size() / ty.get_value_count());
        let part = match context.find_case(fields::PART)? {
            None | Some(VectorPart::Even | VectorPart::P0) => 0,
            Some(VectorPart::Odd | VectorPart::P1) => 1,
            Some(VectorPart::P2) => 2,
            Some(VectorPart::P3) => 3,
        };
        let wrapping = Self {
            conversion: controlled.wrapping,
            source_bytes: source.get_byte_size(),
            result_bytes: result.get_byte_size(),
            is_widening: result_bits > source_bits,
            factor: source_bits.max(result_bits) / source_bits.min(result_bits),
            part,
        };
        Ok((wrapping, controlled))
    }

    /// Zero converts to zero in every type, so the mask is applied to the source.
    fn apply_masked(&self, source: &Register, mask: &Mask, result: &mut Register) {
        mask.with_merged_lanes(self.source_bytes, source, &[0; REGISTER_BYTES], |source| self.apply(source, result));
    }

    fn apply(&self, source: &Register, result: &mut Register) {
        if self.factor == 1 {
            return self.conversion.apply(source, result);
        }
        let narrow_lanes = &mut [0; REGISTER_BYTES / 2][..REGISTER_BYTES >> self.factor.trailing_zeros()];
        if self.is_widening {
            extract_units(source, self.source_bytes, self.factor, self.part, narrow_lanes);
            self.conversion.apply(narrow_lanes, result);
        } else {
            self.conversion.apply(source, narrow_lanes);
            spread_units(narrow_lanes, self.result_bytes, self.factor, self.part, result);
        }
    }
}

fn compile_convert(context: &mut OpContext) -> Result {
    let (wrapping, controlled) = RegisterConversion::resolve(context)?;
    let input = context.get_register(fields::INPUT)?;
    let mask = context.get_mask(fields::MASK)?;
    let result = context.get_register(fields::RESULT)?;
    context.emit(move |machine| {
        let conversion =
            RegisterConversion { conversion: *controlled.select_conversion(machine.core.control_register), ..wrapping };
        let (operands, result) = machine.core.frame.split_result(result);
        conversion.apply_masked(operands.get_register(input), operands.get_ref(mask), result);
        Ok(())
    })
}

fn compile_exp_difference(context: &mut OpContext) -> Result {
    let kernel = context.resolve_lane_kernel(BinaryOp::ExpDif, fields::RESULT)?;
    let (widening, _) = RegisterConversion::resolve(context)?;
    let input = context.get_register(fields::INPUT)?;
    let max = context.get_register(fields::MAX)?;
    if widening.factor == 1 {
        return context.emit_masked_result(move |operands, result| {
            kernel.apply(operands.get_register(input), operands.get_register(max), result);
        });
    }
    let mask = context.get_mask(fields::MASK)?;
    context.emit_result(fields::RESULT, move |operands, result: &mut Register| {
        let mut widened = [[0; REGISTER_BYTES]; 2];
        widening.apply(operands.get_register(input), &mut widened[0]);
        widening.apply(operands.get_register(max), &mut widened[1]);
        kernel.apply(&widened[0], &widened[1], result);
        let result_mask = Mask(operands.get_ref(mask).0.map(|word| word >> (widening.part * widening.source_bytes)));
        result_mask.zero_inactive_lanes(widening.result_bytes, result);
    })
}

fn compile_scale_and_convert(context: &mut OpContext) -> Result {
    let kernel = context.resolve_lane_kernel(BinaryOp::Mul, fields::INPUT)?;
    let (narrowing, _) = RegisterConversion::resolve(context)?;
    let input = context.get_register(fields::INPUT)?;
    let scalar = context.get_scalar(fields::SCALAR)?;
    let mask = context.get_mask(fields::MASK)?;
    context.emit_result(fields::RESULT, move |operands, result| {
        let scale = broadcast_bits(narrowing.source_bytes, operands.get_bits(scalar));
        let mut products = [0; REGISTER_BYTES];
        kernel.apply(operands.get_register(input), &scale, &mut products);
        narrowing.apply_masked(&products, operands.get_ref(mask), result);
    })
}

fn compile_add_relu(context: &mut OpContext) -> Result {
    if context.get_element_type(fields::LHS)? != context.get_element_type(fields::RESULT)? {
        return context.reject("the manuals define no rounding and no lane order for a change of the element type");
    }
    let kernel = context.resolve_lane_kernel(BinaryOp::AddRelu, fields::LHS)?;
    let lhs = context.get_register(fields::LHS)?;
    let rhs = context.get_register(fields::RHS)?;
    context.emit_result(fields::RESULT, move |operands, result: &mut Register| {
        kernel.apply(operands.get_register(lhs), operands.get_register(rhs), result);
    })
}
