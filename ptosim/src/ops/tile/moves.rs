//! Copies of a window from one tile to another: `pto.tmov`, `pto.textract` and `pto.tinsert`.

use ptobc::ir::{DYNAMIC, Type};
use ptobc::schema::cases::AccToVecMode;
use ptobc::schema::ops::*;
use ptobc::schema::{OpKind, Space, fields};
use ptobc::target::{ACCUMULATOR_FRACTAL_COLUMNS, BLOCK_BYTES, FRACTAL_ROWS, Memory, TileLayout};

use super::accumulator::EpilogueOperands;
use super::convolution::ConvolutionTile;
use super::{Tile, TileOperand, rearrange};
use crate::element::{Conversion, ElementType, Rounding};
use crate::machine::{Machine, Step};
use crate::memory::Region;
use crate::program::{OpContext, OpEntry, Result, Scalar};

pub const OPS: &[OpEntry] = &[(&[PTO_TMOV, PTO_TEXTRACT, PTO_TINSERT], compile_move)];

/// The rows and columns that a move copies.
#[derive(Clone, Copy)]
struct Window {
    /// Its first row and column in the source and in the destination.
    origins: [[usize; 2]; 2],
    shape: [usize; 2],
}

impl Window {
    /// Rounds the shape up to multiples of `units`, as far as both `tiles` extend. The window must be within them.
    fn round_up(&mut self, units: [i64; 2], tiles: &[Tile; 2]) {
        for (axis, unit) in units.into_iter().enumerate() {
            let [source_room, destination_room] = [0, 1].map(|side| tiles[side].shape[axis] - self.origins[side][axis]);
            self.shape[axis] = self.shape[axis].next_multiple_of(unit as usize).min(source_room).min(destination_room);
        }
    }
}

#[derive(Clone, Copy)]
struct WindowOperands {
    kind: OpKind,
    offsets: [Scalar; 2],
}

impl WindowOperands {
    fn resolve(context: &mut OpContext) -> Result<Self> {
        let offsets = [context.get_scalar_or(fields::INDEX_ROW, 0)?, context.get_scalar_or(fields::INDEX_COL, 0)?];
        Ok(Self { kind: context.op.kind(), offsets })
    }

    /// The window between the source and the destination in `tiles`; `None` if it is empty.
    fn find_window(&self, machine: &Machine, tiles: &[Tile; 2]) -> Step<Option<Window>> {
        let offsets = self.offsets.map(|offset| machine.get_int(offset));
        let origin = offsets.map(|offset| offset as usize);
        let window = match self.kind {
            PTO_TEXTRACT => Window { origins: [origin, [0, 0]], shape: tiles[1].valid },
            PTO_TINSERT => Window { origins: [[0, 0], origin], shape: tiles[0].valid },
            _ => Window {
                origins: [[0, 0]; 2],
                shape: [0, 1].map(|axis| tiles[0].valid[axis].min(tiles[1].valid[axis])),
            },
        };
        if window.shape.contains(&0) {
            return Ok(None);
        }
        if offsets.iter().any(|&offset| offset < 0) {
            return machine.fail(format_args!("out of bounds: its offsets are {offsets:?}"));
        }
        (0..2).try_for_each(|side| machine.check_window(&tiles[side], window.origins[side], window.shape))?;
        Ok(Some(window))
    }
}

fn check_origin(machine: &Machine, origin: [usize; 2], alignment: [i64; 2]) -> Step {
    if (0..2).any(|axis| !origin[axis].is_multiple_of(alignment[axis] as usize)) {
        return machine
            .fail(format_args!("misaligned access: the offsets {origin:?} are not multiples of {alignment:?}"));
    }
    Ok(())
}

fn compile_move(context: &mut OpContext) -> Result {
    let destination = context.get_tile(fields::DST)?;
    let window = WindowOperands::resolve(context)?;
    if let Type::ConvTileBuf(_) = context.get_type(fields::SRC)? {
        let weights = ConvolutionTile::resolve(context, fields::SRC)?;
        if weights.is_transposed {
            return context.reject("the simulator does not support it with `transpose` in the tile's `config`");
        }
        return context
            .emit(move |machine| load_operand(machine, weights.get_weight_tile(machine), destination, window));
    }
    let source = context.get_tile(fields::SRC)?;
    match (source.ty.space, destination.memory) {
        (Space::Acc, _) => compile_accumulator_move(context, source, destination, window),
        (Space::Mat, Memory::Space(Space::Bias | Space::Scaling)) if window.kind == PTO_TMOV => {
            compile_table_move(context, source, destination)
        }
        _ if source.element.get_byte_size() != destination.element.get_byte_size() => {
            context.reject(format_args!("it cannot convert {} to {}", source.element, destination.element))
        }
        (Space::Mat, _) => {
            context.emit(move |machine| load_operand(machine, machine.get_tile(source), destination, window))
        }
        _ if context.op.operand(fields::FP).is_some() => {
            rearrange::compile_scale_repacking(context, source, destination)
        }
        _ => {
            // The mode splits one copy into several instructions.
            context.mark_read(&[fields::TINSERT_MODE]);
            context.emit(move |machine| copy_from_vector(machine, [source, destination], window))
        }
    }
}

fn copy_from_vector(machine: &mut Machine, operands: [TileOperand; 2], window: WindowOperands) -> Step {
    let tiles = operands.map(|operand| machine.get_tile(operand));
    // A `vec` tile counts pairs of 4-bit values.
    let tiles = [tiles[0], tiles[1].to_packed()];
    let Some(mut window) = window.find_window(machine, &tiles)? else { return Ok(()) };
    if operands[1].ty.space == Space::Mat && tiles[1].geometry.layout == TileLayout::Nz {
        let units = [1, tiles[1].geometry.get_fractal_shape()[1]];
        window.origins.into_iter().try_for_each(|origin| check_origin(machine, origin, units))?;
        window.round_up(units, &tiles);
    }
    machine.copy_window(tiles, window.origins, window.shape)
}

/// Copies whole fractals of a matmul operand, or of its MX scales, from `mat` memory.
fn load_operand(machine: &mut Machine, source: Tile, destination: TileOperand, window: WindowOperands) -> Step {
    let mut tiles = [source, machine.get_declared_tile(destination)];
    let Some(mut window) = window.find_window(machine, &tiles)? else { return Ok(()) };
    tiles[1] = machine.begin_production(destination, tiles[1].valid);
    machine.check_alignment(source.address, BLOCK_BYTES)?;
    let mut alignment = source.geometry.get_fractal_shape();
    let is_small_left = source.element.get_byte_size() == 2 && tiles[1].shape[0] == FRACTAL_ROWS as usize;
    if destination.ty.space == Space::Left
        && source.geometry.layout == TileLayout::Nz
        && (is_small_left || !machine.is_a5())
    {
        alignment[0] = 1;
    }
    check_origin(machine, window.origins[0], alignment)?;
    window.round_up(tiles[1].geometry.get_fractal_shape(), &tiles);
    machine.copy_window(tiles, window.origins, window.shape)
}

/// Copies the bytes of the smaller tile to the bias table or the fixpipe buffer. 16-bit float biases are widened.
fn compile_table_move(context: &mut OpContext, source: TileOperand, destination: TileOperand) -> Result {
    let [source_bytes, destination_bytes] = [source, destination].map(|tile| tile.element.get_byte_size());
    let widening = match (source.element, destination.element, destination.ty.space) {
        (ElementType::F16 | ElementType::Bf16, ElementType::F32, Space::Bias) => {
            Conversion::resolve(source.element, destination.element, Rounding::NearestEven, false)
        }
        _ if source_bytes == destination_bytes => None,
        _ => return context.reject(format_args!("it cannot convert {} to {}", source.element, destination.element)),
    };
    let [source_count, destination_count] = [source, destination].map(|tile| tile.ty.shape.iter().product::<i64>());
    let element_count = source_count.min(destination_count) as usize;
    context.emit(move |machine| {
        let tiles = [source, destination].map(|operand| machine.get_tile(operand));
        if tiles.iter().any(|tile| tile.valid.contains(&0)) {
            return Ok(());
        }
        tiles.iter().try_for_each(|tile| machine.check_assigned(tile))?;
        let mut bytes = machine.read_region(Region::new_contiguous(tiles[0].address, element_count * source_bytes))?;
        if let Some(widening) = &widening {
            let narrow_bytes = std::mem::replace(&mut bytes, vec![0; element_count * destination_bytes]);
            widening.apply(&narrow_bytes, &mut bytes);
        }
        machine.write_bytes(tiles[1].address, &bytes)
    })
}

fn compile_accumulator_move(
    context: &mut OpContext,
    source: TileOperand,
    destination: TileOperand,
    window: WindowOperands,
) -> Result {
    let epilogue = EpilogueOperands::resolve(context, source.element, destination.element)?;
    let mode = context.find_case(fields::ACC_TO_VEC_MODE)?;
    let split_axis =
        [AccToVecMode::DualModeSplitM, AccToVecMode::DualModeSplitN].iter().position(|&split| mode == Some(split));
    let is_nz = destination.get_layout() == TileLayout::Nz;
    let is_insert = window.kind == PTO_TINSERT;
    // pto-isa lets these ops read a tile of dynamic valid rows as a compact one.
    let follows_valid_rows = source.ty.valid[0] == DYNAMIC && (window.kind == PTO_TMOV || is_insert && !is_nz);
    context.emit(move |machine| {
        let mut tiles = [source, destination].map(|operand| machine.get_tile(operand));
        let is_subview = machine.get(source.slot).storage_shape[0] != source.ty.shape[0];
        if follows_valid_rows && !is_subview && !machine.has_producer(source) {
            tiles[0] = tiles[0].fit_stride(tiles[0].valid);
        }
        let mut destination_tile = tiles[1];
        if mode == Some(AccToVecMode::SingleModeVec1) {
            destination_tile = destination_tile.to_subblock(1);
        }
        // Each vector core receives half of the window.
        if let Some(axis) = split_axis {
            tiles[1].shape[axis] *= 2;
            tiles[1].valid[axis] *= 2;
        }
        let Some(mut window) = window.find_window(machine, &tiles)? else { return Ok(()) };
        let block_size = match destination_tile.geometry.layout {
            TileLayout::RowMajor => BLOCK_BYTES / destination.element.get_byte_size() as i64,
            _ => destination_tile.geometry.get_fractal_shape()[1],
        };
        check_origin(machine, window.origins[0], [1, ACCUMULATOR_FRACTAL_COLUMNS])?;
        check_origin(machine, window.origins[1], [1, block_size])?;
        if is_nz || is_insert {
            window.round_up([1, block_size], &tiles);
        }
        let matrix =
            machine.read_accumulator(&tiles[0], window.origins[0], window.shape, epilogue.get_epilogue(machine))?;
        match split_axis {
            Some(axis) => machine.write_halves(&destination_tile, window.origins[1], &matrix, axis),
            None => machine.write_window(&destination_tile, window.origins[1], &matrix),
        }
    })
}
