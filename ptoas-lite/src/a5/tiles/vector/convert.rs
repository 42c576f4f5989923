//! `pto.tcvt`.
//!
//! Lanes have the width of the widest source, intermediate or destination type. Narrower elements occupy the low bits
//! of those lanes: loads unpack them, and stores pack them.

use ptobc::ir::{TypeId, ValueId};
use ptobc::schema::cases::{
    LoadDist, RoundMode, SaturationMode, StoreDist, VectorPart, VectorRounding, VectorSaturation,
};
use ptobc::schema::ops::*;
use ptobc::schema::{Granularity, MemBar, fields};

use super::element::ElementType::{self, *};

use super::{Position, are_dense, compute_iteration_shape, for_each_step, get_row_major_tile};
use crate::a5::masked_builder::{LaneType, MaskedBuilder};
use crate::a5::tiles::{ExpansionContext, Result, Tile};
use crate::rewrite::Builder;

/// Whether the `pto.vcvt` of a conversion has a `sat` attribute.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Saturation {
    NotApplicable,
    /// `sat` follows the op's `sat_mode`.
    FromAttribute,
}

use Saturation::*;

// The `rnd` values that a conversion supports.
const NO_ROUNDING: &[VectorRounding] = &[];
const ALL_ROUNDINGS: &[VectorRounding] =
    &[VectorRounding::R, VectorRounding::A, VectorRounding::F, VectorRounding::C, VectorRounding::Z];
const NEAREST_OR_ZERO: &[VectorRounding] = &[VectorRounding::R, VectorRounding::A, VectorRounding::Z];
// An 8-bit float has one tie rule, which `pto-isa` uses for every `rmode` that rounds to nearest.
const TIES_AWAY: &[VectorRounding] = &[VectorRounding::A];
const TIES_TO_EVEN: &[VectorRounding] = &[VectorRounding::R];

/// The source types, destination types, rounding modes and saturation of a group of conversions.
type ConversionEntry = (&'static [ElementType], &'static [ElementType], &'static [VectorRounding], Saturation);

const CONVERSIONS: &[ConversionEntry] = &[
    (&[I8], &[I16, I32, F16], NO_ROUNDING, NotApplicable),
    (&[U8], &[U16, U32, F16], NO_ROUNDING, NotApplicable),
    (&[I16], &[I32, U32, F32], NO_ROUNDING, NotApplicable),
    (&[I16], &[F16], ALL_ROUNDINGS, NotApplicable),
    (&[U16], &[U32], NO_ROUNDING, NotApplicable),
    (&[I16, U16], &[U8], NO_ROUNDING, FromAttribute),
    (&[I32], &[I64], NO_ROUNDING, NotApplicable),
    (&[I32, U32], &[U8, I16, U16], NO_ROUNDING, FromAttribute),
    (&[I64], &[I32], NO_ROUNDING, FromAttribute),
    (&[I32, I64], &[F32], ALL_ROUNDINGS, NotApplicable),
    (&[F16, Bf16, Float8, HiFloat8], &[F32], NO_ROUNDING, NotApplicable),
    (&[F16], &[I32], ALL_ROUNDINGS, NotApplicable),
    (&[F16], &[I8, U8, I16], ALL_ROUNDINGS, FromAttribute),
    (&[F16, F32], &[HiFloat8], TIES_AWAY, FromAttribute),
    (&[Bf16], &[I32, F16], ALL_ROUNDINGS, FromAttribute),
    (&[Bf16], &[Float4Pair], ALL_ROUNDINGS, NotApplicable),
    (&[F32], &[I16, I32, I64], ALL_ROUNDINGS, FromAttribute),
    (&[F32], &[F16, Bf16], NEAREST_OR_ZERO, FromAttribute),
    (&[F32], &[Float8], TIES_TO_EVEN, FromAttribute),
    (&[F32], &[F32], ALL_ROUNDINGS, NotApplicable),
];

struct Conversion {
    source: Tile,
    destination: Tile,
    element_types: (ElementType, ElementType),
    rounding: Option<VectorRounding>,
    saturation: Option<VectorSaturation>,
    iteration_shape: [ValueId; 2],
}

pub fn expand_convert(context: &mut ExpansionContext) -> Result {
    let conversion = Conversion::from_context(context)?;
    match (conversion.source.element_bytes, conversion.destination.element_bytes) {
        (1, 4) => conversion.widen_bytes(context),
        (4, 1) => conversion.narrow_to_bytes(context),
        _ if conversion.element_types.1 == Float4Pair => conversion.narrow_to_bytes(context),
        _ => conversion.convert_lanewise(context),
    }
    Ok(())
}

impl Conversion {
    fn from_context(context: &mut ExpansionContext) -> Result<Self> {
        let source = get_row_major_tile(context, fields::SRC)?;
        let destination = get_row_major_tile(context, fields::DST)?;
        context.require_room_for_shape(&source, &destination)?;
        let make_error = |suffix: &str| {
            let [from, to] = [source, destination].map(|tile| context.module.show(tile.ty.element));
            context.make_unsupported_error(format_args!("it cannot be compiled from `{from}` to `{to}`{suffix}"))
        };
        let source_type = ElementType::from_tile(context, &source).ok_or_else(|| make_error(""))?;
        let destination_type = ElementType::from_tile(context, &destination).ok_or_else(|| make_error(""))?;
        let entry =
            CONVERSIONS.iter().find(|entry| entry.0.contains(&source_type) && entry.1.contains(&destination_type));
        let &(_, _, supported_roundings, saturation) = entry.ok_or_else(|| make_error(""))?;
        let [is_source_float, is_destination_float] =
            [source, destination].map(|tile| context.module[tile.ty.element].integer_format().is_none());
        let requested = match context.get_case(fields::RMODE) {
            Some(RoundMode::Round) => VectorRounding::A,
            Some(RoundMode::Floor) => VectorRounding::F,
            Some(RoundMode::Ceil) => VectorRounding::C,
            Some(RoundMode::Trunc) => VectorRounding::Z,
            Some(RoundMode::Odd) => VectorRounding::O,
            Some(RoundMode::None) if is_source_float && !is_destination_float => VectorRounding::Z,
            _ => VectorRounding::R,
        };
        let rounding = match supported_roundings {
            NO_ROUNDING => None,
            TIES_AWAY | TIES_TO_EVEN if matches!(requested, VectorRounding::R | VectorRounding::A) => {
                Some(supported_roundings[0])
            }
            _ if supported_roundings.contains(&requested) => Some(requested),
            _ => return Err(make_error(" with this `rmode`")),
        };
        let saturation = match (saturation, context.get_case(fields::SAT_MODE)) {
            (NotApplicable, _) => None,
            (FromAttribute, Some(SaturationMode::Off)) => Some(VectorSaturation::Nosat),
            (FromAttribute, _) => Some(VectorSaturation::Sat),
        };
        let iteration_shape = compute_iteration_shape(context, &destination, are_dense([source, destination]));
        Ok(Self {
            source,
            destination,
            element_types: (source_type, destination_type),
            rounding,
            saturation,
            iteration_shape,
        })
    }

    /// Converts `value` with a single `pto.vcvt`.
    fn convert_directly(&self, masked: &mut MaskedBuilder, value: ValueId, part: Option<VectorPart>) -> ValueId {
        create_vcvt(
            masked,
            value,
            LaneType::Element(self.destination.ty.element),
            (self.rounding, self.saturation, part),
        )
    }

    fn convert_lanewise(&self, builder: &mut Builder) {
        let source_bytes = self.source.element_bytes;
        let destination_bytes = self.destination.element_bytes;
        let [row_count, column_count] = self.iteration_shape;
        let lane_bytes = if self.element_types == (F16, I16) { 4 } else { source_bytes.max(destination_bytes) };
        let load_dist = match source_bytes {
            _ if source_bytes == lane_bytes => None,
            1 => Some(LoadDist::UnpkB8),
            2 => Some(LoadDist::UnpkB16),
            _ => Some(LoadDist::UnpkB32),
        };
        let store_dist = match (destination_bytes < lane_bytes, lane_bytes) {
            (true, 2) => StoreDist::PkB16,
            (true, 4) => StoreDist::PkB32,
            (true, _) => StoreDist::PkB64,
            (false, 1) => StoreDist::NormB8,
            (false, 2) => StoreDist::NormB16,
            (false, _) => StoreDist::NormB32,
        };
        // A mask treats a 64-bit lane as two 32-bit lanes.
        let mask_lane_bytes = lane_bytes.min(4);
        let mask_lanes_per_element = (lane_bytes / 4).max(1);
        let mask_lane_count = builder.create_mul(column_count, mask_lanes_per_element);
        builder.for_each_row_register(
            mask_lane_bytes,
            [row_count, mask_lane_count],
            |builder, [row, lane_index], mask| {
                let column = builder.create_binary(ARITH_DIVUI, lane_index, mask_lanes_per_element);
                let value = match load_dist {
                    Some(dist) => builder.load_with_dist(&self.source, [row, column], dist),
                    None => self.source.load_register(builder, row, column),
                };
                let result = self.convert_register(&mut MaskedBuilder { builder, mask }, value, mask_lane_count);
                let pointer = self.destination.create_pointer(builder);
                let offset = self.destination.create_offset(builder, row, column);
                builder.create_with_cases(
                    PTO_VSTS,
                    &[result, pointer, offset, mask],
                    &[],
                    &[(fields::DIST, store_dist.into())],
                );
            },
        );
    }

    /// `masked` has the mask of the lanes that will be stored. `mask_lane_count` is the lane count of the whole row.
    fn convert_register(&self, masked: &mut MaskedBuilder, value: ValueId, mask_lane_count: ValueId) -> ValueId {
        const EVEN: Option<VectorPart> = Some(VectorPart::Even);
        let source_bytes = self.source.element_bytes;
        match self.element_types {
            (F32, F32) => masked.round_to_integral(value, self.rounding.unwrap_or(VectorRounding::R)),
            (F32, F16 | Bf16) => self.convert_directly(masked, value, EVEN),
            (F16 | F32, I16) => {
                let options = if source_bytes == 2 {
                    (self.rounding, None, EVEN)
                } else {
                    (self.rounding, self.saturation, None)
                };
                let i32_value =
                    create_vcvt(&mut masked.builder.with_full_mask(source_bytes), value, LaneType::Signed(32), options);
                let lane_type = LaneType::Element(self.destination.ty.element);
                create_vcvt(&mut masked.builder.with_full_mask(4), i32_value, lane_type, (None, self.saturation, EVEN))
            }
            (F16, I8) if self.saturation == Some(VectorSaturation::Nosat) => {
                let options = (self.rounding, self.saturation, None);
                let i16_value =
                    create_vcvt(&mut masked.builder.with_full_mask(2), value, LaneType::Signed(16), options);
                let low_byte_mask = masked.builder.with_full_mask(2).create_splat(LaneType::Signed(16), 255.0);
                let low_byte = masked.create_op(PTO_VAND, &[i16_value, low_byte_mask]);
                let lane_type = LaneType::Element(self.source.ty.element);
                let f16_value = create_vcvt(
                    &mut masked.builder.with_full_mask(2),
                    low_byte,
                    lane_type,
                    (self.rounding, None, None),
                );
                self.convert_directly(&mut masked.builder.with_full_mask(2), f16_value, EVEN)
            }
            (I64, _) if self.source.ty.valid[0] != 1 && !are_dense([self.source, self.destination]) => {
                let [mask, _] = masked.builder.create_prefix_mask(4, mask_lane_count);
                self.convert_directly(&mut masked.with_mask(mask), value, EVEN)
            }
            _ if source_bytes == self.destination.element_bytes => self.convert_directly(masked, value, None),
            _ => self.convert_directly(&mut masked.builder.with_full_mask(source_bytes), value, EVEN),
        }
    }

    /// One load unpacks 128 bytes to 16-bit lanes. Interleaving them with zeros produces two registers of 32-bit lanes.
    fn widen_bytes(&self, builder: &mut Builder) {
        let lane_count = self.destination.get_lane_count();
        for_each_step(builder, self.iteration_shape, 2 * lane_count, |builder, Position { row, column }| {
            let unpacked = builder.load_with_dist(&self.source, [row, column], LoadDist::UnpkB8);
            let mut full_lanes = builder.with_full_mask(1);
            let bytes = full_lanes.create_bitcast(unpacked, LaneType::Unsigned(8));
            let zeros = full_lanes.create_splat(LaneType::Unsigned(8), 0.0);
            let registers = full_lanes.builder.create_pair(PTO_VINTLV, &[bytes, zeros]);
            for (register, column_offset) in registers.into_iter().zip([0, lane_count]) {
                let register = full_lanes.create_bitcast_like(register, unpacked);
                let result = self.convert_directly(&mut full_lanes, register, Some(VectorPart::P0));
                let builder = &mut *full_lanes.builder;
                let column = builder.create_add(column, column_offset);
                let mask = builder.create_tail_mask(2, column, self.iteration_shape[1]);
                let mask = builder.unpack_lower_mask(mask);
                self.destination.store_register(builder, row, column, result, mask);
            }
        });
    }

    /// `pto.vcvt` writes its results to every fourth byte, and `pto.vselr` packs them.
    fn narrow_to_bytes(&self, builder: &mut Builder) {
        const RESULT_BYTES_PER_REGISTER: i64 = 64;
        let sources_per_byte = 4 / self.source.element_bytes;
        for_each_step(builder, self.iteration_shape, RESULT_BYTES_PER_REGISTER, |builder, Position { row, column }| {
            let remaining = builder.create_binary(ARITH_SUBI, self.iteration_shape[1], column);
            let source_column = builder.create_mul(column, sources_per_byte);
            let source_count = builder.create_mul(remaining, sources_per_byte);
            let value = self.source.load_register(builder, row, source_column);
            let mask = if sources_per_byte == 1 {
                builder.create_full_mask(Granularity::B32)
            } else {
                builder.create_prefix_mask(2, source_count)[0]
            };
            let converted = self.convert_directly(&mut MaskedBuilder { builder, mask }, value, Some(VectorPart::P0));
            let indices = create_stride_4_indices(builder);
            let packed = builder.create_same_type(PTO_VSELR, &[converted, indices]);
            builder.create_with_cases(PTO_MEM_BAR, &[], &[], &[(fields::KIND, MemBar::VstVst.into())]);
            let store_count = builder.create_binary(ARITH_MINSI, remaining, RESULT_BYTES_PER_REGISTER);
            let [mask, _] = builder.create_prefix_mask(1, store_count);
            self.destination.store_register(builder, row, column, packed, mask);
        });
    }
}

/// The `rnd`, `sat` and `part` attributes of a `pto.vcvt`.
type VcvtOptions = (Option<VectorRounding>, Option<VectorSaturation>, Option<VectorPart>);

fn create_vcvt(masked: &mut MaskedBuilder, value: ValueId, result_type: LaneType, options: VcvtOptions) -> ValueId {
    let (rounding, saturation, part) = options;
    let attributes = [
        rounding.map(|case| (fields::RND, case.into())),
        saturation.map(|case| (fields::SAT, case.into())),
        part.map(|case| (fields::PART, case.into())),
    ];
    masked.create_vcvt(value, result_type, &attributes.into_iter().flatten().collect::<Vec<_>>())
}

/// Creates a register whose first bytes are 0, 4, 8 and so on. There is no 8-bit multiply instruction, so the indices
/// are scaled in 16-bit lanes.
fn create_stride_4_indices(builder: &mut Builder) -> ValueId {
    let zero = builder.create_int(TypeId::I8, 0);
    let ty = builder.get_register_type(TypeId::I8);
    let lane_indices = builder.create_value(PTO_VCI, &[zero], ty);
    let full_mask = builder.create_full_mask(Granularity::B8);
    let mask = builder.create_pbitcast(full_mask, Granularity::B16);
    let mut masked = MaskedBuilder { builder, mask };
    let pairs = masked.create_bitcast(lane_indices, LaneType::Signed(16));
    let scaled = masked.create_scalar_op(PTO_VMULS, pairs, 4.0);
    masked.create_bitcast(scaled, LaneType::Unsigned(8))
}
