//! The per-lane computation of an elementwise op.

use ptobc::ir::{AttrId, ValueId};
use ptobc::schema::cases::{
    DivPrecision, ExpPrecision, FmodPrecision, LogPrecision, RecipPrecision, RemPrecision, RsqrtPrecision,
    SqrtPrecision, VectorPart,
};
use ptobc::schema::ops::*;
use ptobc::schema::{AnyCase, OpKind, fields};

use super::element::ElementType::{self, *};
use super::precise;
use crate::a5::masked_builder::{LaneType, MaskedBuilder};
use crate::a5::tiles::{ExpansionContext, Result, Tile};

#[derive(Clone, Copy)]
pub enum Operation {
    /// Applies the micro-op to the operands.
    MicroOp(OpKind),
    /// Applies the micro-op to the first two operands, and adds the third.
    ThenAdd(OpKind),
    Negation,
    Exponential,
    Logarithm,
    SquareRoot,
    Reciprocal,
    ReciprocalSqrt,
    Division,
    /// Like `Division`, but unsigned integers use bit-serial division.
    BroadcastDivision,
    TruncatedRemainder,
    FlooredRemainder,
    /// `exp(lhs - rhs)`. The field is the `part` of `pto.vexpdif`.
    ExpOfDifference(VectorPart),
}

/// A tile op, its operation, and its supported element types.
pub type OpEntry = (OpKind, Operation, &'static [ElementType]);

pub const fn collect_op_kinds<const N: usize>(entries: &[OpEntry; N]) -> [OpKind; N] {
    let mut kinds = [PTO_TADD; N];
    let mut index = 0;
    while index < N {
        kinds[index] = entries[index].0;
        index += 1;
    }
    kinds
}

/// Each binary micro-op that has a form with a scalar second operand, and that form.
const SCALAR_FORMS: &[(OpKind, OpKind)] = &[
    (PTO_VADD, PTO_VADDS),
    (PTO_VMUL, PTO_VMULS),
    (PTO_VMAX, PTO_VMAXS),
    (PTO_VMIN, PTO_VMINS),
    (PTO_VSHL, PTO_VSHLS),
    (PTO_VSHR, PTO_VSHRS),
    (PTO_VPRELU, PTO_VLRELU),
];

/// The `precisionType` cases that select the `HIGH_PRECISION` algorithm of `pto-isa`.
const HIGH_PRECISION_CASES: &[AnyCase] = &[
    ExpPrecision::HighPrecision.erase(),
    LogPrecision::HighPrecision.erase(),
    RecipPrecision::HighPrecision.erase(),
    SqrtPrecision::HighPrecision.erase(),
    RsqrtPrecision::HighPrecision.erase(),
    FmodPrecision::HighPrecision.erase(),
    RemPrecision::HighPrecision.erase(),
    DivPrecision::DiffCompensation.erase(),
    DivPrecision::Precision0ulpFtzFalse.erase(),
];

/// An [`Operation`] with the element type and precision of one op.
pub struct LaneComputation {
    operation: Operation,
    pub element: ElementType,
    pub destination: Tile,
    /// For a division of `f32`, its `precisionType`.
    pub division_precision: Option<AttrId>,
    pub preserves_f16_subnormals: bool,
    /// Whether the op selects the `HIGH_PRECISION` algorithm of `pto-isa`.
    pub is_high_precision: bool,
}

impl LaneComputation {
    pub fn new(context: &ExpansionContext, entries: &[OpEntry], destination: Tile) -> Result<Self> {
        let entry = entries.iter().find(|entry| entry.0 == context.get_op().kind());
        let &(_, operation, element_types) =
            entry.ok_or_else(|| context.make_unsupported_error("this op cannot be compiled"))?;
        let element = ElementType::require_one_of(context, &destination, element_types)?;
        let precision = context.get_case(fields::PRECISION_TYPE);
        let needs_emulation = matches!(
            precision,
            Some(
                DivPrecision::Precision0ulpFtzTrue
                    | DivPrecision::Precision0ulpFtzFalse
                    | DivPrecision::Precision1ulpFtzFalse
            )
        );
        let preserves_f16_subnormals = element == F16 && precision == Some(DivPrecision::Precision1ulpFtzFalse);
        let is_high_precision = context.has_any_case(fields::PRECISION_TYPE, HIGH_PRECISION_CASES);
        let is_implemented_for_f16 = element == F16 && (is_high_precision || preserves_f16_subnormals);
        let is_unsupported = needs_emulation && matches!(element, F16 | Bf16) && !is_implemented_for_f16;
        context.require_supported(!is_unsupported, "for `f32` elements at this precision")?;
        let is_f32_division = element == F32 && matches!(operation, Operation::Division | Operation::BroadcastDivision);
        let division_precision = if is_f32_division { context.get_op().attr_id(fields::PRECISION_TYPE) } else { None };
        Ok(Self { operation, element, destination, division_precision, preserves_f16_subnormals, is_high_precision })
    }

    /// `operands` has one register or scalar for each source of the op.
    pub fn create_result(&self, masked: &mut MaskedBuilder, operands: &[ValueId]) -> ValueId {
        let first = operands[0];
        let last = operands[operands.len() - 1];
        match self.operation {
            Operation::MicroOp(kind) if operands.len() == 1 => masked.create_op(kind, operands),
            Operation::MicroOp(kind) => self.create_binary(masked, kind, first, last),
            Operation::ThenAdd(kind) => {
                let partial = self.create_binary(masked, kind, first, operands[1]);
                self.create_binary(masked, PTO_VADD, partial, last)
            }
            Operation::Negation if matches!(self.element, U16 | U32) => masked.create_scalar_op(PTO_VMULS, first, -1.0),
            Operation::Negation => masked.create_op(PTO_VNEG, operands),
            Operation::Exponential if self.is_high_precision => self.apply_in_f32(masked, first, precise::compute_exp),
            Operation::Exponential => masked.create_op(PTO_VEXP, operands),
            // `pto.vln` accepts subnormal `f16` values.
            Operation::Logarithm if self.is_high_precision && self.element == F32 => {
                precise::compute_log(masked, first)
            }
            Operation::Logarithm => masked.create_op(PTO_VLN, operands),
            Operation::SquareRoot if self.is_high_precision => self.apply_in_f32(masked, first, precise::compute_sqrt),
            Operation::SquareRoot => masked.create_op(PTO_VSQRT, operands),
            Operation::Reciprocal => self.create_reciprocal(masked, first),
            Operation::ReciprocalSqrt if self.is_high_precision => {
                self.apply_in_f32(masked, first, precise::compute_rsqrt)
            }
            Operation::ReciprocalSqrt => {
                let root = masked.create_op(PTO_VSQRT, operands);
                self.create_reciprocal(masked, root)
            }
            Operation::Division => self.create_division(masked, first, last),
            Operation::BroadcastDivision => self.create_broadcast_division(masked, first, last),
            Operation::TruncatedRemainder => self.compute_truncated_remainder(masked, first, last),
            Operation::FlooredRemainder => self.compute_floored_remainder(masked, first, last),
            Operation::ExpOfDifference(part) if self.element == F32 => {
                let ty = masked.builder.module.type_id(first);
                masked.builder.create_with_cases(
                    PTO_VEXPDIF,
                    &[first, last, masked.mask],
                    &[ty],
                    &[(fields::PART, part.into())],
                )[0]
            }
            Operation::ExpOfDifference(_) => {
                let difference = masked.create_op(PTO_VSUB, operands);
                masked.create_op(PTO_VEXP, &[difference])
            }
        }
    }

    /// Creates the binary micro-op `kind`. `lhs` and `rhs` may each be a register or a scalar.
    pub fn create_binary(&self, masked: &mut MaskedBuilder, kind: OpKind, lhs: ValueId, rhs: ValueId) -> ValueId {
        let scalar_kind = SCALAR_FORMS.iter().find(|forms| forms.0 == kind).filter(|_| is_scalar(masked, rhs));
        if let Some(&(_, scalar_kind)) = scalar_kind {
            return masked.create_op(scalar_kind, &[lhs, rhs]);
        }
        let mut operands = [lhs, rhs].map(|operand| self.broadcast_if_scalar(masked, operand));
        if matches!(kind, PTO_VSHL | PTO_VSHR) {
            // The micro-ops take signed shift counts.
            operands[1] =
                masked.create_bitcast(operands[1], LaneType::Signed(8 * self.destination.element_bytes as u32));
        }
        if kind == PTO_VMUL && self.destination.element_bytes == 1 {
            multiply_bytes(masked, operands)
        } else {
            masked.create_op(kind, &operands)
        }
    }

    pub fn broadcast_if_scalar(&self, masked: &mut MaskedBuilder, operand: ValueId) -> ValueId {
        let ty = masked.builder.get_register_type(self.destination.ty.element);
        if is_scalar(masked, operand) { masked.builder.create_value(PTO_VBR, &[operand], ty) } else { operand }
    }

    fn create_reciprocal(&self, masked: &mut MaskedBuilder, value: ValueId) -> ValueId {
        let one = masked.create_broadcast(LaneType::Element(self.destination.ty.element), 1.0);
        self.create_division(masked, one, value)
    }

    /// Applies `compute_f32` to `value`, a register of `f32` or `f16`.
    fn apply_in_f32(
        &self,
        masked: &mut MaskedBuilder,
        value: ValueId,
        compute_f32: fn(&mut MaskedBuilder, ValueId) -> ValueId,
    ) -> ValueId {
        if self.element == F32 {
            return compute_f32(masked, value);
        }
        precise::compute_in_f32(masked, [value], |masked, [widened]| compute_f32(masked, widened))
    }
}

pub fn is_scalar(masked: &MaskedBuilder, operand: ValueId) -> bool {
    masked.builder.module.type_of(operand).lanes().is_none()
}

/// There is no 8-bit multiply instruction, so the even and the odd bytes are multiplied in 16-bit lanes.
fn multiply_bytes(masked: &mut MaskedBuilder, factors: [ValueId; 2]) -> ValueId {
    let mut full_lanes = masked.builder.with_full_mask(2);
    let pairs = factors.map(|factor| full_lanes.create_bitcast(factor, LaneType::Unsigned(16)));
    let product = full_lanes.create_op(PTO_VMUL, &pairs);
    let low_byte_mask = full_lanes.create_broadcast(LaneType::Unsigned(16), 255.0);
    let even = full_lanes.create_op(PTO_VAND, &[product, low_byte_mask]);
    let high_bytes = pairs.map(|pair| full_lanes.create_shift(PTO_VSHRS, pair, 8));
    let product = full_lanes.create_op(PTO_VMUL, &high_bytes);
    let odd = full_lanes.create_shift(PTO_VSHLS, product, 8);
    let merged = full_lanes.create_op(PTO_VOR, &[even, odd]);
    full_lanes.create_bitcast_like(merged, factors[0])
}
