//! Expansions of the data movement ops and the matmul ops.

mod accumulator;
mod copy;
mod dequantize;
mod extents;
mod fractal_strides;
mod gather;
mod global;
mod matmul;
mod matrix;
mod padding;
mod pattern;
mod print;
mod transpose;

pub use fractal_strides::FractalStrides;
use ptobc::ir::{Attr, TypeId, ValueId};
use ptobc::schema::ops::*;
use ptobc::schema::{AnyCase, AttrKind, FieldName, OpKind, Space, fields};

use super::{ExpansionContext, ExpansionEntry, Result, Tile};
use crate::rewrite::Builder;

pub const EXPANSIONS: &[ExpansionEntry] = &[
    (&[PTO_TLOAD], expand_load),
    (&[PTO_TSTORE], expand_store),
    (&[PTO_TMOV, PTO_TEXTRACT, PTO_TINSERT], expand_move),
    (&[PTO_TCONCAT], copy::expand_concat),
    (&[PTO_TGETVAL, PTO_TSETVAL], copy::expand_element_access),
    (&[PTO_TPRINT], print::expand_print),
    (&[PTO_TFILLPAD], padding::expand_fill_pad),
    (&[PTO_TTRANS], transpose::expand_transpose),
    (&[PTO_TGATHER], gather::expand_gather),
    (&[PTO_TGATHERB], gather::expand_block_gather),
    (&[PTO_TSCATTER], gather::expand_scatter),
    (&[PTO_TDEQUANT], dequantize::expand_dequantize),
    (matmul::MATMUL_OPS, matmul::expand_matmul),
    (matmul::GEMV_OPS, matmul::expand_matmul),
];

fn expand_load(context: &mut ExpansionContext) -> Result {
    // Cache hints select how L2 allocates lines. They cannot change the data.
    context.mark_used(&[fields::CACHE_POLICY, fields::L2_HINT]);
    let view = context.get_view(fields::SRC)?;
    let tile = context.get_tile(fields::DST)?;
    match tile.ty.space {
        Space::Vec => global::expand_transfer(context, &view, &tile, global::Direction::Load),
        Space::Mat => matrix::expand_load(context, view, tile),
        _ => Err(context.make_unsupported_error("it can be compiled only for a `vec` or `mat` tile")),
    }
}

fn expand_store(context: &mut ExpansionContext) -> Result {
    context.mark_used(&[fields::L2_HINT]);
    let tile = context.get_tile(fields::SRC)?;
    let view = context.get_view(fields::DST)?;
    match tile.ty.space {
        Space::Vec => global::expand_transfer(context, &view, &tile, global::Direction::Store),
        Space::Acc => accumulator::expand_store(context, &tile, &view),
        _ => Err(context.make_unsupported_error("it can be compiled only for a `vec` or `acc` tile")),
    }
}

/// A copy of a rectangular region from one tile to another.
#[derive(Clone, Copy)]
struct TileMove {
    source: Tile,
    destination: Tile,
    size: [ValueId; 2],
    /// The region's first row and column in each tile.
    source_offset: [ValueId; 2],
    destination_offset: [ValueId; 2],
}

impl TileMove {
    /// Moves the valid region of `source` to the origin of `destination`.
    fn from_tiles(builder: &mut Builder, source: Tile, destination: Tile) -> Self {
        let origin = [builder.create_index(0); 2];
        Self { source, destination, size: source.valid, source_offset: origin, destination_offset: origin }
    }

    /// Requires the region to lie within both tiles.
    fn require_in_bounds(&self, context: &mut ExpansionContext) -> Result {
        context.require_window_within(self.source_offset, self.size, &self.source, fields::SRC)?;
        context.require_window_within(self.destination_offset, self.size, &self.destination, fields::DST)
    }
}

fn expand_move(context: &mut ExpansionContext) -> Result {
    let source = context.get_tile(fields::SRC)?;
    let destination = context.get_tile(fields::DST)?;
    let full_move = TileMove::from_tiles(context, source, destination);
    let get_offset = || Ok([context.get_operand(fields::INDEX_ROW)?, context.get_operand(fields::INDEX_COL)?]);
    let tile_move = match context.get_op().kind() {
        PTO_TEXTRACT => TileMove { size: destination.valid, source_offset: get_offset()?, ..full_move },
        PTO_TINSERT => TileMove { destination_offset: get_offset()?, ..full_move },
        _ => TileMove { size: context.intersect_shapes(source.valid, destination.valid), ..full_move },
    };
    match (source.ty.space, destination.ty.space) {
        (Space::Vec, Space::Vec) => copy::expand_vec_move(context, tile_move),
        (Space::Mat, Space::Left | Space::Right) => matrix::expand_operand_move(context, tile_move),
        (Space::Mat, Space::Bias | Space::Scaling) => matrix::expand_table_move(context, tile_move),
        (Space::Acc, Space::Mat | Space::Vec) => accumulator::expand_move(context, tile_move),
        (source_space, destination_space) => Err(context.make_unsupported_error(format_args!(
            "a move from `{}` to `{}` cannot be compiled",
            source_space.name(),
            destination_space.name()
        ))),
    }
}

impl Builder<'_> {
    /// Creates a micro-op without results. `index` operands are cast to `i64`. `flags` are the unit or boolean
    /// attributes to set.
    pub(super) fn create_from_fields(
        &mut self,
        kind: OpKind,
        operands: &[(FieldName, ValueId)],
        cases: &[(FieldName, AnyCase)],
        flags: &[FieldName],
    ) {
        let cast_index = |&(name, value)| {
            (name, if self.module.type_id(value) == TypeId::INDEX { self.cast_to_i64(value) } else { value })
        };
        let operands: Vec<(FieldName, ValueId)> = operands.iter().map(cast_index).collect();
        let mut attributes: Vec<_> = cases.iter().map(|&(name, case)| (name, self.module.intern_case(case))).collect();
        for &name in flags {
            let slot = kind.def().attr_slot(name).expect("the op declares each attribute in `flags`");
            let value = match kind.def().attributes[slot].kind {
                AttrKind::Unit => self.module.intern_attr(Attr::Unit),
                _ => self.module.int(TypeId::I1, 1),
            };
            attributes.push((name, value));
        }
        let op = operands.into_iter().fold(self.module.build(kind), |op, (name, value)| op.operand(name, value));
        let op = attributes.into_iter().fold(op, |op, (name, value)| op.attr(name, value)).finish();
        self.insert_op(op);
    }
}
