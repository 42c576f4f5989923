//! Moves into the cube core's `mat` buffer, and from there to the operand buffers of a matmul.

use ptobc::ir::{TypeId, ValueId};
use ptobc::schema::cases::CubeLoadFracMode;
use ptobc::schema::{Pipe, Space, fields, ops};
use ptobc::target::{BLOCK_BYTES, FRACTAL_ROWS, MX_FRACTAL_BYTES, TileLayout};

use super::TileMove;
use super::fractal_strides::{get_full_stride, get_stride_axis, has_parent_stride};
use crate::a5::tiles::view::CONTIGUOUS_LINES;
use crate::a5::tiles::{ExpansionContext, Result, Tile, View};
use crate::rewrite::Builder;

/// The unit of `len_burst` in a move to the fixpipe buffer, in bytes.
const SCALE_UNIT_BYTES: i64 = 64;

/// The DMA engine writes NZ. A ZN tile is the NZ tile of the transposed matrix.
pub fn expand_load(context: &mut ExpansionContext, mut view: View, mut tile: Tile) -> Result {
    if tile.get_layout() == TileLayout::Zn {
        view = view.to_transposed();
        tile = tile.to_transposed();
    }
    let size = context.intersect_shapes([view.sizes[3], view.sizes[4]], tile.valid);
    let is_dense_nz = tile.get_layout() == TileLayout::Nz
        && tile.get_strides()[0] == tile.get_block_elements()
        && !tile.ty.has_gaps();
    // One row of whole blocks has the same bytes in row-major order as in NZ.
    let is_single_row = tile.get_layout() == TileLayout::RowMajor
        && tile.ty.shape[0] == 1
        && tile.ty.shape[1] % tile.get_block_elements() == 0;
    context.require_supported(
        (is_dense_nz || is_single_row) && tile.element_bytes <= 4,
        "for a `mat` tile of one row, or in NZ or ZN order with fractals 32 bytes wide",
    )?;
    context
        .require_supported(view.is_matrix(context) && !tile.is_packed(context), "from one matrix of whole elements")?;
    let Some(axis) = view.find_contiguous_axis(context) else {
        return Err(
            context.make_unsupported_error("it can be compiled only from a view with contiguous rows or columns")
        );
    };
    context.emit_unless_empty(&size, |context| {
        context.require_stride(size[axis], view.strides[3 + axis], 1, CONTIGUOUS_LINES)?;
        let zero = context.create_i64(0);
        let one = context.create_i64(1);
        let operands = [
            (fields::SOURCE, view.pointer),
            (fields::DESTINATION, tile.create_pointer(context)),
            (fields::N_VALUE, size[0]),
            (fields::D_VALUE, size[1]),
            (fields::SRC_INNER_STRIDE, context.create_mul(view.strides[4 - axis], tile.element_bytes)),
            (fields::GROUP_COUNT, one),
            (fields::DST_LOOP2_STRIDE, one),
            (fields::DST_LOOP3_STRIDE, context.create_i64(tile.ty.shape[0])),
            (fields::DST_LOOP4_STRIDE, zero),
            (fields::L2_CACHE_CTRL, zero),
            (fields::SMALLC0_EN, context.create_int(TypeId::I1, 0)),
        ];
        context.create_from_fields(
            ops::PTO_MTE_GM_L1_FRAC,
            &operands,
            &[(fields::MODE, [CubeLoadFracMode::Dn2nz, CubeLoadFracMode::Nd2nz][axis].into())],
            &[],
        );
        Ok(())
    })
}

/// A load from L1 to L0. The instruction treats its source as NZ, and a right operand as the NZ tile of the transposed
/// matrix.
#[derive(Clone, Copy)]
struct OperandLoad {
    pointers: [ValueId; 2],
    /// The first fractal row and column of the source, and the number of each that are loaded.
    start: [ValueId; 2],
    count: [ValueId; 2],
    /// The column strides of the source and the destination, in fractals.
    strides: [ValueId; 2],
    is_transposed: bool,
}

impl OperandLoad {
    fn emit_instruction(&self, builder: &mut Builder, space: Space) {
        let names = [
            fields::SOURCE,
            fields::DESTINATION,
            fields::M_START,
            fields::K_START,
            fields::M_STEP,
            fields::K_STEP,
            fields::SRC_STRIDE,
            fields::DST_STRIDE,
        ];
        let values = [self.pointers, self.start, self.count, self.strides].concat();
        let operands: Vec<_> = names.into_iter().zip(values).collect();
        let kind = if space == Space::Left { ops::PTO_MTE_L1_L0A } else { ops::PTO_MTE_L1_L0B };
        builder.create_from_fields(kind, &operands, &[], if self.is_transposed { &[fields::TRANSPOSE] } else { &[] });
    }

    /// A transpose of 8-bit elements writes pairs of fractals. With an odd stride, each column of the destination
    /// overlaps the next by one fractal, so they are written one at a time, with a barrier after each.
    fn emit_column_by_column(&self, builder: &mut Builder, space: Space) {
        let pair_size = builder.create_index(2);
        let pipe = builder.module.intern_case(Pipe::Mte1);
        builder.create_range_loop(self.count[0], 2, |builder, row| {
            let mut column_load = *self;
            let fractal_count = builder.create_mul(row, self.strides[1]);
            let offset = builder.create_mul(fractal_count, FRACTAL_ROWS * BLOCK_BYTES / 2);
            column_load.pointers[1] = builder.create_addptr(self.pointers[1], offset);
            column_load.start[0] = builder.create_add(self.start[0], row);
            column_load.count[0] = pair_size;
            column_load.emit_instruction(builder, space);
            builder.create_op(ops::PTO_BARRIER, &[], &[], &[(fields::PIPE, pipe)]);
        });
    }
}

/// Writes the destination with the stride that a matmul of its valid shape reads.
pub fn expand_operand_move(context: &mut ExpansionContext, tile_move: TileMove) -> Result {
    let TileMove { source, destination, size, .. } = tile_move;
    let is_zn = source.get_layout() == TileLayout::Zn;
    context.require_supported(is_zn || source.get_layout() == TileLayout::Nz, "from a `mat` tile in NZ or ZN order")?;
    context.require_supported(!source.ty.has_gaps(), "for a tile that is not `row_plus_one`")?;
    let has_unpacked_elements = source.element_bytes == destination.element_bytes && !source.is_packed(context);
    context
        .require_supported(has_unpacked_elements && source.element_bytes <= 4, "for elements of 8, 16 or 32 bits")?;
    let space = destination.ty.space;
    let is_transposed = is_zn == (space == Space::Left);
    let stride_axis = get_stride_axis(&destination);
    let strided_size = if has_parent_stride(&destination) {
        context.create_index(get_full_stride(&destination))
    } else {
        destination.valid[stride_axis]
    };
    context.record_producer(&destination, strided_size);
    context.emit_unless_empty(&size, |context| {
        require_origin(context, tile_move.destination_offset, "to the start of its tile")?;
        tile_move.require_in_bounds(context)?;
        let nz_source = if is_zn { source.to_transposed() } else { source };
        let mut start = tile_move.source_offset;
        let mut stored_size = size;
        if is_zn {
            start.reverse();
            stored_size.reverse();
        }
        let fractal_shape = [FRACTAL_ROWS, nz_source.get_block_elements()];
        // The instruction writes whole fractals, and whole squares of them when it transposes.
        let units = if is_transposed { [FRACTAL_ROWS.max(nz_source.get_block_elements()); 2] } else { fractal_shape };
        stored_size = [0, 1].map(|axis| context.align_up(stored_size[axis], units[axis]));
        let written_size = if is_zn { [stored_size[1], stored_size[0]] } else { stored_size };
        context.require_shape_within(written_size, &destination, fields::DST)?;
        let count = [0, 1].map(|axis| context.divide_rounding_up(stored_size[axis], fractal_shape[axis]));
        let mut pointers = [source.create_pointer(context), destination.create_pointer(context)];
        let is_small_left = space == Space::Left && source.element_bytes == 2 && destination.extent[0] == FRACTAL_ROWS;
        if is_small_left && !is_transposed && !context.compute_range(start[0]).is_multiple_of(FRACTAL_ROWS) {
            pointers[0] = advance_to_row(context, &source, start, count[1])?;
            start[0] = context.create_index(0);
        }
        for axis in 0..2 {
            context.require_multiple(start[axis], fractal_shape[axis], "from the start of a fractal")?;
            start[axis] = context.create_binary(ops::ARITH_DIVUI, start[axis], fractal_shape[axis]);
        }
        let strides =
            [context.create_index(nz_source.ty.shape[0]), context.compute_fractal_stride(&destination, strided_size)];
        let strides = strides.map(|stride| context.divide_rounding_up(stride, FRACTAL_ROWS));
        let load = OperandLoad { pointers, start, count, strides, is_transposed };
        if is_transposed && source.element_bytes == 1 && !context.compute_range(strides[1]).is_multiple_of(2) {
            load.emit_column_by_column(context, space);
        } else {
            load.emit_instruction(context, space);
        }
        Ok(())
    })
}

/// The rows of a fractal column are contiguous, so one row of fractals can start at any row of `source`, as in pto-isa.
fn advance_to_row(
    context: &mut ExpansionContext,
    source: &Tile,
    start: [ValueId; 2],
    column_count: ValueId,
) -> Result<ValueId> {
    let width = source.get_block_elements();
    let last_column = context.create_binary(ops::ARITH_SUBI, column_count, 1);
    let last_column = context.create_mul(last_column, width);
    let last_column = context.create_add(start[1], last_column);
    let last_fractal = source.create_offset(context, start[0], last_column);
    let max_offset = source.ty.shape[0] * source.ty.shape[1] - FRACTAL_ROWS * width;
    context.require_at_most(last_fractal, max_offset, "when the 16 rows that the hardware reads lie within `src`")?;
    let pointer = source.create_pointer(context);
    let offset = context.create_mul(start[0], width);
    Ok(context.create_addptr(pointer, offset))
}

fn require_origin(context: &mut ExpansionContext, start: [ValueId; 2], requirement: &str) -> Result {
    start.into_iter().try_for_each(|index| context.require_equal(index, 0, requirement))
}

/// Moves a row of biases to the bias table, or a row of quantization scales to the fixpipe buffer.
pub fn expand_table_move(context: &mut ExpansionContext, tile_move: TileMove) -> Result {
    let TileMove { source, destination, size, source_offset, destination_offset } = tile_move;
    context
        .require_supported(source.ty.fractal != MX_FRACTAL_BYTES, "for a row of biases or scales, not for MX scales")?;
    let (kind, unit_bytes) = if destination.ty.space == Space::Bias {
        (ops::PTO_MTE_L1_BT, BLOCK_BYTES)
    } else {
        (ops::PTO_MTE_L1_FB, SCALE_UNIT_BYTES)
    };
    let [source_size, destination_size] = [source, destination].map(|tile| tile.extent[0] * tile.extent[1]);
    let unit_count = (source_size.min(destination_size) * source.element_bytes + unit_bytes - 1) / unit_bytes;
    context.emit_unless_empty(&size, |context| {
        for offset in [source_offset, destination_offset] {
            require_origin(context, offset, "with row and column offsets of 0")?;
        }
        let zero = context.create_i64(0);
        let operands = [
            (fields::SOURCE, source.create_pointer(context)),
            (fields::DESTINATION, destination.create_pointer(context)),
            (fields::LEN_BURST, context.create_i64(unit_count)),
            (fields::N_BURST, context.create_i64(1)),
            (fields::NBURST_SRC_GAP, zero),
            (fields::NBURST_DST_GAP, zero),
        ];
        context.create_from_fields(kind, &operands, &[], &[]);
        Ok(())
    })
}
