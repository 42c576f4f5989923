//! Transfers between a view of global memory and a tile.

use ptobc::ir::Type;
use ptobc::schema::cases::{AtomicType, Layout};
use ptobc::schema::ops::*;
use ptobc::schema::{Space, fields};
use ptobc::target::{BLOCK_BYTES, MX_FRACTAL_BYTES, TileLayout, ViewLayout};

use super::accumulator::EpilogueOperands;
use super::global_matrix::GlobalMatrix;
use super::scale_view::ScaleLayout;
use super::{Matrix, Tile, ViewOperand, convolution_load};
use crate::element::{BinaryKernel, BinaryOp};
use crate::machine::{Machine, Step};
use crate::memory::MemoryId;
use crate::program::{OpContext, OpEntry, Result};

pub const OPS: &[OpEntry] =
    &[(&[PTO_TLOAD], compile_load), (&[PTO_TSTORE], compile_store), (&[PTO_TPREFETCH], compile_prefetch)];

/// `view` as a matrix, and whether that is the transpose of `tile`.
fn orient_view(machine: &Machine, view: ViewOperand, tile: &Tile) -> Step<(GlobalMatrix, bool)> {
    let descriptor = machine.get(view.slot);
    let is_in_vector_buffer = matches!(tile.address.memory, MemoryId::Vector(_));
    let layout = match tile.geometry.layout {
        TileLayout::RowMajor => ViewLayout::Nd,
        TileLayout::ColumnMajor => ViewLayout::Dn,
        // The vector core has no transfer that converts to or from fractals.
        TileLayout::Nz if is_in_vector_buffer && descriptor.sizes[4] == tile.geometry.get_fractal_shape()[1] => {
            ViewLayout::Nz
        }
        TileLayout::Zz | TileLayout::Nn if !is_in_vector_buffer && tile.geometry.fractal_bytes == MX_FRACTAL_BYTES => {
            return orient_scales(machine, view, tile.geometry.layout == TileLayout::Nn);
        }
        _ => descriptor.infer_layout(view.rank),
    };
    if layout == ViewLayout::Other {
        return machine.fail("a view of MX scales needs a `mat` tile with `fractal=32`");
    }
    Ok((GlobalMatrix::from_view(&descriptor, view.element, layout), layout == ViewLayout::Dn))
}

/// As in PTOAS, a view that declares no MX layout has the fractals of its tile.
fn orient_scales(machine: &Machine, view: ViewOperand, is_right: bool) -> Step<(GlobalMatrix, bool)> {
    let descriptor = machine.get(view.slot);
    let is_whole = descriptor.sizes[..3] == [1; 3] && descriptor.sizes[3..] == descriptor.root_shape;
    let implied_layout = ScaleLayout::new(if is_right { Layout::MxBNn } else { Layout::MxAZz }, descriptor.root_shape);
    match descriptor.find_scale_layout().or(implied_layout.filter(|_| is_whole)) {
        Some(layout) if layout.is_right == is_right => Ok((layout.make_matrix(&descriptor, view.element), is_right)),
        _ => {
            machine.fail(format_args!("its view must declare an `mx_{}` layout", if is_right { "b_*" } else { "a_*" }))
        }
    }
}

impl Machine<'_> {
    /// Fails unless `tile` starts a block, or `shape` is empty.
    fn check_transfer_alignment(&self, tile: &Tile, shape: [usize; 2]) -> Step {
        self.check_assigned(tile)?;
        if shape.contains(&0) { Ok(()) } else { self.check_alignment(tile.address, BLOCK_BYTES) }
    }

    /// Loads the rows and columns that `source` and the valid shape of `tile` have in common. Fills the last block of
    /// each row with `pad_bits`, which in `mat` memory default to 0.
    pub fn load_tile(&mut self, source: &GlobalMatrix, tile: &Tile, pad_bits: Option<u64>) -> Step {
        if tile.counts_nibbles() && tile.has_contiguous_columns() {
            return self.fail("a load cannot transpose 4-bit values");
        }
        let tile = tile.to_packed();
        let shape = source.intersect_shape(tile.valid);
        self.check_transfer_alignment(&tile, shape)?;
        let matrix = source.read(self, shape)?;
        self.write_matrix(&tile, &matrix)?;
        let is_in_l1 = tile.address.memory == MemoryId::Matrix;
        let pad_bits = if is_in_l1 && tile.geometry.layout.has_fractals() { Some(0) } else { pad_bits };
        let Some(pad_bits) = pad_bits.or(is_in_l1.then_some(0)) else { return Ok(()) };
        let axis = usize::from(!tile.has_contiguous_columns());
        let block_size = match tile.geometry.layout.has_fractals() {
            true => tile.geometry.get_fractal_shape()[axis] as usize,
            false => BLOCK_BYTES as usize / tile.element.get_byte_size(),
        };
        let mut origin = [0; 2];
        origin[axis] = shape[axis];
        let mut padding_shape = shape;
        padding_shape[axis] = shape[axis].next_multiple_of(block_size).min(tile.shape[axis]) - shape[axis];
        self.write_window(&tile, origin, &Matrix::new_filled(tile.element, padding_shape, pad_bits))
    }
}

fn compile_load(context: &mut OpContext) -> Result {
    context.mark_read(&[fields::CACHE_POLICY, fields::L2_HINT]);
    if let Type::ConvTileBuf(_) = context.get_type(fields::DST)? {
        return convolution_load::compile_load(context);
    }
    let view = context.get_view(fields::SRC)?;
    let destination = context.get_tile(fields::DST)?;
    if !matches!(destination.ty.space, Space::Vec | Space::Mat) {
        return context.reject("it can load only a `vec` or `mat` tile");
    }
    let pad_bits = destination.get_pad_bits();
    context.emit(move |machine| {
        let tile = machine.get_tile(destination);
        let (source, is_transposed) = orient_view(machine, view, &tile)?;
        machine.load_tile(&source, &if is_transposed { tile.to_transposed() } else { tile }, pad_bits)
    })
}

fn compile_store(context: &mut OpContext) -> Result {
    context.mark_read(&[fields::L2_HINT]);
    let source = context.get_tile(fields::SRC)?;
    let view = context.get_view(fields::DST)?;
    let is_accumulator = source.ty.space == Space::Acc;
    let epilogue =
        is_accumulator.then(|| EpilogueOperands::resolve(context, source.element, view.element)).transpose()?;
    let is_atomic = context.find_case(fields::TILE_ATOMIC_TYPE)? == Some(AtomicType::AtomicAdd);
    let resolve_addition =
        || context.require_some(BinaryKernel::resolve(BinaryOp::Add, view.element), "with this element type");
    let atomic_kernel = is_atomic.then(resolve_addition).transpose()?;
    context.emit(move |machine| {
        let tile = machine.get_tile(source);
        let (destination, is_transposed) = orient_view(machine, view, &tile)?;
        let oriented_tile = if is_transposed { tile.to_transposed() } else { tile };
        let shape = destination.intersect_shape(oriented_tile.valid);
        machine.check_transfer_alignment(&tile, shape)?;
        let view_shape = destination.get_shape();
        let matrix = match epilogue.map(|operands| operands.get_epilogue(machine)) {
            Some(epilogue) if is_transposed => {
                machine.read_accumulator(&tile, [0, 0], [shape[1], shape[0]], epilogue)?.to_transposed()
            }
            Some(epilogue) => machine.read_accumulator(&tile, [0, 0], shape, epilogue)?,
            // As in pto-isa, a tile of one row fills a view that has exactly as many elements as are valid.
            None if tile.shape[0] == 1
                && shape[0] == 1
                && view_shape[0].checked_mul(view_shape[1]) == Some(tile.valid[1]) =>
            {
                Matrix { shape: view_shape, ..machine.read_matrix(&tile, tile.valid)? }
            }
            None => machine.read_matrix(&oriented_tile, shape)?,
        };
        destination.write(machine, &matrix, atomic_kernel.as_ref())
    })
}

/// Reads the whole view. The tile is scratch, and receives as many of its first bytes as fit.
fn compile_prefetch(context: &mut OpContext) -> Result {
    let view = context.get_view(fields::SRC)?;
    let scratch = context.get_tile(fields::DST)?;
    context.emit(move |machine| {
        let descriptor = machine.get(view.slot);
        let source = GlobalMatrix::from_view(&descriptor, view.element, descriptor.infer_layout(view.rank));
        let bytes = source.read(machine, source.get_shape())?.bytes;
        let tile = machine.get_tile(scratch);
        machine.check_assigned(&tile)?;
        let capacity = tile.shape[0] * tile.shape[1] * tile.element.get_byte_size();
        machine.write_bytes(tile.address, &bytes[..capacity.min(bytes.len())])
    })
}
