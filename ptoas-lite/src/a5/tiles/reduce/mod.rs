//! Row and column reductions, histograms, and partial ops, which combine two tiles of different valid shapes.

mod columns;
mod histogram;
mod partial;
mod rows;

use ptobc::ir::{TypeId, ValueId};
use ptobc::schema::cases::{LoadDist, VectorCmp, VectorPart, VectorRounding, VectorSaturation};
use ptobc::schema::ops::*;
use ptobc::schema::{Granularity, OpKind, fields};

use super::{ExpansionContext, ExpansionEntry, Result, Tile};
use crate::a5::masked_builder::{LaneType, MaskedBuilder};
use crate::rewrite::Builder;

pub const EXPANSIONS: &[ExpansionEntry] = &[
    (&[PTO_TROWSUM], |context| rows::expand_reduction(context, Reduction::Sum, PTO_VCADD)),
    (&[PTO_TROWMAX], |context| rows::expand_reduction(context, Reduction::Max, PTO_VCMAX)),
    (&[PTO_TROWMIN], |context| rows::expand_reduction(context, Reduction::Min, PTO_VCMIN)),
    (&[PTO_TROWPROD], rows::expand_product_reduction),
    (&[PTO_TROWARGMAX], |context| rows::expand_arg_reduction(context, Reduction::Max, PTO_VCMAX)),
    (&[PTO_TROWARGMIN], |context| rows::expand_arg_reduction(context, Reduction::Min, PTO_VCMIN)),
    (&[PTO_TCOLSUM], |context| columns::expand_reduction(context, Reduction::Sum)),
    (&[PTO_TCOLPROD], |context| columns::expand_reduction(context, Reduction::Product)),
    (&[PTO_TCOLMAX], |context| columns::expand_reduction(context, Reduction::Max)),
    (&[PTO_TCOLMIN], |context| columns::expand_reduction(context, Reduction::Min)),
    (&[PTO_TCOLARGMAX], |context| columns::expand_arg_reduction(context, Reduction::Max)),
    (&[PTO_TCOLARGMIN], |context| columns::expand_arg_reduction(context, Reduction::Min)),
    (&[PTO_TPARTADD], |context| partial::expand_partial_binary(context, Reduction::Sum)),
    (&[PTO_TPARTMUL], |context| partial::expand_partial_binary(context, Reduction::Product)),
    (&[PTO_TPARTMAX], |context| partial::expand_partial_binary(context, Reduction::Max)),
    (&[PTO_TPARTMIN], |context| partial::expand_partial_binary(context, Reduction::Min)),
    (&[PTO_TPARTARGMAX], |context| partial::expand_arg_reduction(context, Reduction::Max)),
    (&[PTO_TPARTARGMIN], |context| partial::expand_arg_reduction(context, Reduction::Min)),
    (&[PTO_THISTOGRAM], histogram::expand_histogram),
];

/// The binary operation that a reduction applies.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Reduction {
    Sum,
    Product,
    Max,
    Min,
}

impl Reduction {
    fn is_extremum(self) -> bool {
        matches!(self, Self::Max | Self::Min)
    }

    /// Whether the elements of `source` are accumulated in `f32`: sums and products of 16-bit floats are, as in `pto-isa`.
    fn accumulates_in_f32(self, builder: &Builder, source: &Tile) -> bool {
        !self.is_extremum() && source.element_bytes == 2 && builder.module[source.ty.element].float_format().is_some()
    }

    fn combine_registers(self, builder: &mut Builder, lhs: ValueId, rhs: ValueId, mask: ValueId) -> ValueId {
        let kind: OpKind = match self {
            Self::Sum => PTO_VADD,
            Self::Product => PTO_VMUL,
            Self::Max => PTO_VMAX,
            Self::Min => PTO_VMIN,
        };
        builder.create_same_type(kind, &[lhs, rhs, mask])
    }

    /// For `Max` or `Min`: the strict predicates that are true if the first operand is the extremum, and if the second is.
    fn get_predicates(self) -> [VectorCmp; 2] {
        if self == Self::Max { [VectorCmp::Gt, VectorCmp::Lt] } else { [VectorCmp::Lt, VectorCmp::Gt] }
    }

    /// Creates a register with the identity element in every lane.
    fn create_identity(self, context: &mut ExpansionContext, element: TypeId) -> Result<ValueId> {
        let scalar = match self {
            Self::Sum => context.create_lane_constant(element, 0.0),
            Self::Product => context.create_lane_constant(element, 1.0),
            Self::Max | Self::Min => context.get_extreme_value(element, self == Self::Min)?,
        };
        Ok(context.create_broadcast(scalar, element))
    }
}

fn is_empty(builder: &Builder, tile: &Tile) -> bool {
    tile.valid.iter().any(|&size| builder.get_constant(size) == Some(0))
}

/// The lanes in which the elements of a tile are reduced: its own elements, or 16-bit floats widened to `f32`.
#[derive(Clone, Copy)]
struct SourceLanes {
    tile: Tile,
    is_widened: bool,
    element: TypeId,
    element_bytes: i64,
}

impl SourceLanes {
    fn new(builder: &mut Builder, tile: Tile, is_widened: bool) -> Self {
        let element = if is_widened { builder.get_widened_type(tile.ty.element) } else { tile.ty.element };
        Self { tile, is_widened, element, element_bytes: tile.element_bytes << u8::from(is_widened) }
    }

    fn load_register(&self, builder: &mut Builder, row: ValueId, column: ValueId) -> ValueId {
        if !self.is_widened {
            return self.tile.load_register(builder, row, column);
        }
        let unpacked = builder.load_with_dist(&self.tile, [row, column], LoadDist::UnpkB16);
        let full_mask = builder.create_full_mask(Granularity::B16);
        widen_lanes(builder, unpacked, self.element, full_mask, VectorPart::Even)
    }

    /// Rounds widened lanes to the tile's element type. Each result is in the low half of its lane.
    fn narrow_register(&self, builder: &mut Builder, register: ValueId, mask: ValueId) -> ValueId {
        if !self.is_widened {
            return register;
        }
        let attributes = [
            (fields::RND, VectorRounding::R.into()),
            (fields::SAT, VectorSaturation::Nosat.into()),
            (fields::PART, VectorPart::Even.into()),
        ];
        MaskedBuilder { builder, mask }.create_vcvt(register, LaneType::Element(self.tile.ty.element), &attributes)
    }
}

/// The `part` values that cover a register in a conversion to lanes of twice the width.
const PARITIES: [VectorPart; 2] = [VectorPart::Even, VectorPart::Odd];

fn widen_lanes(builder: &mut Builder, register: ValueId, element: TypeId, mask: ValueId, part: VectorPart) -> ValueId {
    let ty = builder.get_register_type(element);
    builder.create_with_cases(PTO_VCVT, &[register, mask], &[ty], &[(fields::PART, part.into())])[0]
}
