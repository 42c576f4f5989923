//! Transfers between a view of global memory and a tile in the vector buffer.

use ptobc::ir::{TypeId, ValueId};
use ptobc::schema::cases::ArithCmpi;
use ptobc::schema::{FieldName, fields, ops};
use ptobc::target::{TileLayout, ViewLayout, get_byte_size};

use super::padding;
use crate::a5::tiles::view::{CONTIGUOUS_LINES, WHOLE_FRACTAL_COLUMNS};
use crate::a5::tiles::{ExpansionContext, Result, Tile, View};
use crate::rewrite::Builder;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    Load,
    Store,
}

/// An axis of the view along which bursts repeat. The stride counts elements.
#[derive(Clone, Copy)]
struct Axis {
    count: ValueId,
    stride: ValueId,
}

/// The contiguous runs of a transfer. Those of the view, in row-major order of `axes`, map to consecutive lines of the
/// tile.
struct Bursts {
    /// In elements.
    length: ValueId,
    /// Outermost first.
    axes: [Axis; 4],
    /// The number of valid lines in the tile. The view's bursts beyond it are not moved.
    max_count: ValueId,
    /// The line stride of the tile, in elements.
    tile_stride: ValueId,
}

/// The parameters that all DMA instructions of one transfer share.
struct Dma {
    direction: Direction,
    element_bytes: i64,
    pad_value: Option<ValueId>,
    /// Pointers to the first element in global memory and in the tile.
    pointers: [ValueId; 2],
}

pub fn expand_transfer(context: &mut ExpansionContext, view: &View, tile: &Tile, direction: Direction) -> Result {
    context.require_supported(!tile.ty.has_gaps(), "for a tile that is not `row_plus_one`")?;
    let has_same_size = get_byte_size(context.module, view.element) == Some(tile.element_bytes);
    context.require_supported(has_same_size, "when the view's elements and the tile's have one size")?;
    let has_padding = direction == Direction::Load && tile.ty.pad != 0;
    let pad_value = if has_padding { Some(padding::create_pad_value(context, tile)?) } else { None };
    let pointers = [view.pointer, tile.create_pointer(context)];
    let dma = Dma { direction, element_bytes: tile.element_bytes, pad_value, pointers };
    match tile.get_layout() {
        TileLayout::RowMajor => transfer_rows(context, &dma, view, tile),
        TileLayout::ColumnMajor => transfer_rows(context, &dma, &view.to_transposed(), &tile.to_transposed()),
        TileLayout::Nz => transfer_fractals(context, &dma, view, tile),
        _ => {
            Err(context
                .make_unsupported_error("it can be compiled only for a row-major, column-major or NZ `vec` tile"))
        }
    }
}

/// The view's last axis is a row of the tile, and its other axes count rows.
fn transfer_rows(context: &mut ExpansionContext, dma: &Dma, view: &View, tile: &Tile) -> Result {
    context.require_supported(view.may_have_contiguous_rows(context), CONTIGUOUS_LINES)?;
    let length = context.compute_min(view.sizes[4], tile.valid[1]);
    let axes = [0, 1, 2, 3].map(|axis| Axis { count: view.sizes[axis], stride: view.strides[axis] });
    let mut bursts =
        Bursts { length, axes, max_count: tile.valid[0], tile_stride: context.create_index(tile.ty.shape[1]) };
    context.emit_unless_empty(&bursts.list_sizes(), |context| {
        context.require_stride(length, view.strides[4], 1, CONTIGUOUS_LINES)?;
        if tile.ty.shape[1] % tile.get_block_elements() != 0 {
            let row_count = bursts.compute_count(context);
            let requirement = "for whole rows or columns, when their length is not a multiple of 32 bytes";
            context.require_stride(row_count, length, tile.ty.shape[1], requirement)?;
        }
        if dma.direction == Direction::Store && tile.extent[0] == 1 && !view.is_transposed && view.is_matrix(context) {
            bursts.split_single_row(context, view, tile);
        }
        dma.emit_transfer(context, &bursts);
        Ok(())
    })
}

/// The view's first two axes count fractal columns, and each such column is one burst.
fn transfer_fractals(context: &mut ExpansionContext, dma: &Dma, view: &View, tile: &Tile) -> Result {
    let width = tile.get_block_elements();
    let has_fractals =
        view.infer_layout(context) == ViewLayout::Nz && context.get_constant(view.sizes[4]) == Some(width);
    context.require_supported(
        has_fractals && tile.get_strides()[0] == width,
        "for an NZ tile when its view is NZ, with fractals 32 bytes wide",
    )?;
    context.emit_unless_empty(&[&view.sizes[..], &tile.valid].concat(), |context| {
        let size = view.intersect_nz_shape(context, tile.valid)?;
        if dma.direction == Direction::Store {
            context.require_multiple(size[1], width, WHOLE_FRACTAL_COLUMNS)?;
        }
        let [outer_axis, inner_axis] = [0, 1].map(|axis| Axis { count: view.sizes[axis], stride: view.strides[axis] });
        let unit_axis = Axis { count: context.create_index(1), stride: context.create_index(0) };
        let bursts = Bursts {
            length: context.create_mul(size[0], width),
            axes: [outer_axis, unit_axis, unit_axis, inner_axis],
            max_count: context.divide_rounding_up(size[1], width),
            tile_stride: context.create_index(tile.ty.shape[0] * width),
        };
        dma.emit_transfer(context, &bursts);
        Ok(())
    })
}

impl Bursts {
    /// The transfer is empty unless all of these are positive.
    fn list_sizes(&self) -> Vec<ValueId> {
        let mut sizes = vec![self.length, self.max_count];
        sizes.extend(self.axes.map(|axis| axis.count));
        sizes
    }

    /// The number of bursts that are moved.
    fn compute_count(&self, builder: &mut Builder) -> ValueId {
        builder.compute_clamped_product(&self.axes.map(|axis| axis.count), self.max_count)
    }

    /// As in pto-isa, a tile of one row fills several rows of a view that has exactly as many elements as are valid.
    fn split_single_row(&mut self, builder: &mut Builder, view: &View, tile: &Tile) {
        let [.., row_count, column_count] = view.sizes;
        // Clamping one past the valid columns preserves the equality test, and prevents overflow.
        let limit = builder.create_add(tile.valid[1], 1);
        let element_count = builder.compute_clamped_product(&[row_count, column_count], limit);
        let has_same_size = builder.compare_sizes(ArithCmpi::Eq, element_count, tile.valid[1]);
        let has_several_rows = builder.compare_sizes(ArithCmpi::Sgt, row_count, 1);
        let should_split = builder.create_same_type(ops::ARITH_ANDI, &[has_same_size, has_several_rows]);
        self.max_count =
            builder.create_value(ops::ARITH_SELECT, &[should_split, row_count, self.max_count], TypeId::INDEX);
        self.tile_stride =
            builder.create_value(ops::ARITH_SELECT, &[should_split, column_count, self.tile_stride], TypeId::INDEX);
    }

    /// Whether the view provably has at most `max_count` bursts, all counts being constants.
    fn covers_whole_view(&self, builder: &Builder) -> bool {
        let count = self.axes.iter().try_fold(1i64, |count, axis| count.checked_mul(builder.get_constant(axis.count)?));
        count.is_some_and(|count| i128::from(count) <= builder.compute_range(self.max_count).min)
    }
}

impl Dma {
    fn emit_transfer(&self, builder: &mut Builder, bursts: &Bursts) {
        if bursts.covers_whole_view(builder) {
            return self.emit_whole_view(builder, bursts);
        }
        let mut axes = bursts.axes.to_vec();
        axes.retain(|axis| builder.get_constant(axis.count) != Some(1));
        self.emit_partial_view(builder, bursts, &axes, self.pointers, bursts.max_count);
    }

    /// The DMA engine iterates over the three inner axes, and an `scf.for` over the outermost.
    fn emit_whole_view(&self, builder: &mut Builder, bursts: &Bursts) {
        let mut tile_stride = bursts.tile_stride;
        let [burst_axis, inner, middle, (outer, outer_tile_stride)] = [3, 2, 1, 0].map(|index| {
            let entry = (bursts.axes[index], tile_stride);
            tile_stride = builder.create_mul(tile_stride, bursts.axes[index].count);
            entry
        });
        let mut loop_axes = vec![inner, middle];
        loop_axes.retain(|(axis, _)| builder.get_constant(axis.count) != Some(1));
        builder.create_range_loop(outer.count, 1, |builder, iteration| {
            let pointers = advance_pointers(builder, self.pointers, iteration, [outer.stride, outer_tile_stride]);
            self.emit_instruction(builder, pointers, bursts.length, burst_axis, &loop_axes);
        });
    }

    /// Moves the first `max_count` bursts along `axes`. The last iteration of an outer axis may be incomplete, which
    /// the engine's loops cannot express.
    fn emit_partial_view(
        &self,
        builder: &mut Builder,
        bursts: &Bursts,
        axes: &[Axis],
        pointers: [ValueId; 2],
        max_count: ValueId,
    ) {
        let [outer, inner_axes @ ..] = axes else {
            return self.emit_instruction(builder, pointers, bursts.length, (bursts.axes[3], bursts.tile_stride), &[]);
        };
        if inner_axes.is_empty() {
            let axis = Axis { count: builder.compute_min(outer.count, max_count), ..*outer };
            return self.emit_instruction(builder, pointers, bursts.length, (axis, bursts.tile_stride), &[]);
        }
        let inner_counts: Vec<_> = inner_axes.iter().map(|axis| axis.count).collect();
        let bursts_per_iteration = builder.compute_clamped_product(&inner_counts, max_count);
        let iteration_count = builder.create_binary(ops::ARITH_CEILDIVUI, max_count, bursts_per_iteration);
        let iteration_count = builder.compute_min(outer.count, iteration_count);
        let tile_stride = builder.create_mul(bursts_per_iteration, bursts.tile_stride);
        builder.create_range_loop(iteration_count, 1, |builder, iteration| {
            let pointers = advance_pointers(builder, pointers, iteration, [outer.stride, tile_stride]);
            let moved_count = builder.create_mul(iteration, bursts_per_iteration);
            let remaining_count = builder.create_binary(ops::ARITH_SUBI, max_count, moved_count);
            self.emit_partial_view(builder, bursts, inner_axes, pointers, remaining_count);
        });
    }

    /// Each axis is paired with its stride in the tile.
    fn emit_instruction(
        &self,
        builder: &mut Builder,
        mut pointers: [ValueId; 2],
        length: ValueId,
        mut burst_axis: (Axis, ValueId),
        loop_axes: &[(Axis, ValueId)],
    ) {
        // A single burst never uses its stride.
        if builder.get_constant(burst_axis.0.count) == Some(1) {
            burst_axis.0.stride = builder.create_index(0);
        }
        let zero = builder.create_i64(0);
        let mut operands =
            vec![(fields::L2_CACHE_CTL, zero), (fields::LEN_BURST, builder.create_mul(length, self.element_bytes))];
        let mut add_axis = |(axis, tile_stride): (Axis, ValueId), names: [FieldName; 3]| {
            let mut strides = [axis.stride, tile_stride].map(|stride| builder.create_mul(stride, self.element_bytes));
            if self.direction == Direction::Store {
                strides.reverse();
            }
            operands.extend(names.into_iter().zip([axis.count, strides[0], strides[1]]));
        };
        add_axis(burst_axis, [fields::N_BURST, fields::NBURST_SRC_STRIDE, fields::NBURST_DST_STRIDE]);
        for &axis in loop_axes {
            add_axis(axis, [fields::LOOP_COUNTS, fields::LOOP_SRC_STRIDES, fields::LOOP_DST_STRIDES]);
        }
        if let Some(pad_value) = self.pad_value {
            operands.extend([
                (fields::PAD_VALUE, pad_value),
                (fields::LEFT_PADDING_COUNT, zero),
                (fields::RIGHT_PADDING_COUNT, zero),
            ]);
        }
        if self.direction == Direction::Store {
            pointers.reverse();
        }
        operands.extend([fields::SOURCE, fields::DESTINATION].into_iter().zip(pointers));
        let kind = if self.direction == Direction::Load { ops::PTO_MTE_GM_UB } else { ops::PTO_MTE_UB_GM };
        builder.create_from_fields(kind, &operands, &[], &[]);
    }
}

fn advance_pointers(
    builder: &mut Builder,
    pointers: [ValueId; 2],
    iteration: ValueId,
    strides: [ValueId; 2],
) -> [ValueId; 2] {
    [0, 1].map(|index| {
        let offset = builder.create_mul(iteration, strides[index]);
        builder.create_addptr(pointers[index], offset)
    })
}
