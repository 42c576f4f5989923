//! Convolution tiles, and `pto.timg2col`, which unfolds the windows of a feature map into a left tile.

use ptobc::ir::{Attr, Module};
use ptobc::schema::cases::FmatrixMode;
use ptobc::schema::ops::*;
use ptobc::schema::{FieldName, fields};
use ptobc::target::{BLOCK_BYTES, FRACTAL_ROWS, TileLayout};

use super::{Matrix, Tile};
use crate::element::{ElementType, from_f64, to_f64};
use crate::machine::Machine;
use crate::memory::{Address, MemoryId};
use crate::ops::cube::im2col::{Axis, get_source_block};
use crate::program::{OpContext, OpEntry, Result, Slot};

pub const OPS: &[OpEntry] = &[
    (&[PTO_SET_FMATRIX, PTO_SET_IMG2COL_PADDING, PTO_SET_IMG2COL_RPT], compile_setting),
    (&[PTO_TIMG2COL], compile_unfold),
];

/// The part of a configuration that `pto.timg2col` reads from registers.
#[derive(Clone, Copy, Default)]
struct Setting {
    /// For the height and the width: the size, and the leading and trailing padding.
    feature_map: Option<[[usize; 3]; 2]>,
    pad_bits: Option<u64>,
    /// `repeat_time`, `dst_mposition` and `dst_stride`.
    repeats: Option<[usize; 3]>,
}

/// The register sets A and B.
#[derive(Default)]
pub struct WindowSettings([Setting; 2]);

#[derive(Clone, Copy)]
pub struct ConvolutionTile {
    pub address: Slot<i64>,
    pub element: ElementType,
    pub is_transposed: bool,
    element_count: usize,
    /// The output channels, if the tile contains weights.
    column_count: usize,
    setting: Setting,
    /// For the height and the width: the filter's size, stride and dilation.
    filter: [[usize; 3]; 2],
    channel_count: usize,
}

/// The bits of the number `value` as an `element`.
fn encode_pad_value(module: &Module, value: &Attr, element: ElementType) -> Option<u64> {
    let number = match *value {
        Attr::Int { value, .. } => value as f64,
        Attr::Float { ty, bits } => to_f64(ElementType::from_type(&module[ty])?, bits.0 as u64),
        _ => return None,
    };
    Some(if element.is_integer() { number as i64 as u64 } else { from_f64(element, number) })
}

impl ConvolutionTile {
    /// The configuration is that of the `pto.alloc_tile` that defines the operand `name`.
    pub fn resolve(context: &mut OpContext, name: FieldName) -> Result<Self> {
        let module = context.module;
        let Some(shape) = context.get_type(name)?.shape() else {
            return context.reject("expected a `conv_tile_buf`");
        };
        let element_count = shape.iter().product::<i64>() as usize;
        if element_count > crate::limits::MAX_ACCESS_BYTES {
            return context.reject("a tile must fit on the chip");
        }
        let mut definition = module.defining_op(context.get_value(name)?);
        while let Some(assignment) = definition.filter(|op| op.kind() == PTO_TASSIGN) {
            definition = module.defining_op(assignment.operands()[0]);
        }
        let allocation = definition.filter(|op| op.kind() == PTO_ALLOC_TILE);
        let allocation =
            context.require_some(allocation, "for a convolution tile that passes through control flow or a call")?;
        let find_field = |name| Some(&module[allocation.attr(fields::CONFIG)?.get_field(name)?]);
        let get_size = |name, default| find_field(name).and_then(Attr::as_int).map_or(default, |size| size as usize);
        let padding = find_field(fields::PAD_LIST).and_then(|list| <[i64; 4]>::try_from(module.ints(list)?).ok());
        let [left, right, top, bottom] = padding.unwrap_or_default().map(|size| size as usize);
        let element = context.get_element_type(name)?;
        let pad_bits = find_field(fields::PAD_VALUE).map_or(Some(0), |value| encode_pad_value(module, value, element));
        let setting = Setting {
            feature_map: Some([[get_size(fields::FMAP_H, 0), top, bottom], [get_size(fields::FMAP_W, 0), left, right]]),
            pad_bits: Some(context.require_some(pad_bits, "with this `pad_value`")?),
            repeats: Some([
                get_size(fields::REPEAT_TIME, 1),
                get_size(fields::DST_MPOSITION, 0),
                get_size(fields::DST_STRIDE, 0),
            ]),
        };
        let filter_fields = [
            [fields::FILTER_H, fields::STRIDE_H, fields::DILATION_H],
            [fields::FILTER_W, fields::STRIDE_W, fields::DILATION_W],
        ];
        Ok(Self {
            address: context.get_bytes_slot(name)?.cast(),
            element,
            is_transposed: get_size(fields::TRANSPOSE, 0) != 0,
            element_count,
            column_count: if shape.len() == 4 { shape[1] * shape[2] } else { shape[3] } as usize,
            setting,
            filter: filter_fields.map(|names| names.map(|name| get_size(name, 1))),
            channel_count: get_size(fields::CHANNEL_SIZE, 0),
        })
    }

    pub fn get_address(&self, machine: &Machine) -> Address {
        Address { memory: MemoryId::Matrix, offset: machine.get(self.address) }
    }

    /// Weights as a matrix with a column for each output channel.
    pub fn get_weight_tile(&self, machine: &Machine) -> Tile {
        let shape = [self.element_count / self.column_count, self.column_count];
        Tile::new(self.get_address(machine), self.element, shape, TileLayout::Zn)
    }
}

/// The index of the register set that the op uses, and whether the op sets it itself.
fn get_register_set(context: &OpContext) -> Result<(usize, bool)> {
    use FmatrixMode::*;
    let mode = context.find_case(fields::FMATRIX_MODE)?.unwrap_or(AManual);
    Ok((matches!(mode, BAuto | BManual).into(), matches!(mode, AAuto | BAuto)))
}

fn compile_setting(context: &mut OpContext) -> Result {
    let setting = ConvolutionTile::resolve(context, fields::SRC)?.setting;
    let (set_index, _) = get_register_set(context)?;
    let kind = context.op.kind();
    context.emit(move |machine| {
        let registers = &mut machine.tile_state.window_settings.0[set_index];
        match kind {
            PTO_SET_FMATRIX => registers.feature_map = setting.feature_map,
            PTO_SET_IMG2COL_PADDING => registers.pad_bits = setting.pad_bits,
            _ => registers.repeats = setting.repeats,
        }
        Ok(())
    })
}

fn compile_unfold(context: &mut OpContext) -> Result {
    let source = ConvolutionTile::resolve(context, fields::SRC)?;
    let destination = context.get_tile(fields::DST)?;
    let positions = [context.get_scalar_or(fields::POS_M, 0)?, context.get_scalar_or(fields::POS_K, 0)?];
    let (set_index, is_automatic) = get_register_set(context)?;
    let block_bytes = BLOCK_BYTES as usize;
    let block_size = block_bytes / source.element.get_byte_size();
    if source.is_transposed || source.channel_count == 0 || !source.channel_count.is_multiple_of(block_size) {
        return context.reject(format_args!(
            "the simulator needs a `config` without `transpose`, whose `channel_size` is a positive multiple of {block_size}"
        ));
    }
    context.emit(move |machine| {
        let registers = &mut machine.tile_state.window_settings.0[set_index];
        if is_automatic {
            *registers = source.setting;
        }
        let Setting { feature_map: Some(map), pad_bits: Some(pad_bits), repeats: Some(repeats) } = *registers else {
            return machine.fail("it needs a preceding `pto.set_fmatrix`, `pto.set_img2col_padding` and `pto.set_img2col_rpt`");
        };
        let [row_count, column_count] = machine.get_tile(destination).valid;
        if row_count == 0 || column_count == 0 {
            return Ok(());
        }
        let stride = row_count.div_ceil(FRACTAL_ROWS as usize);
        if repeats != [1, 0, 0] && repeats != [1, 0, stride] {
            return machine.fail(format_args!(
                "`repeat_time`, `dst_mposition` and `dst_stride` are {repeats:?}; the simulator needs [1, 0, {stride}]"
            ));
        }
        let [first_row, first_column] = positions.map(|position| machine.get_int(position));
        if [first_row, first_column].iter().any(|&index| u16::try_from(index).is_err()) || first_column % block_size as i64 != 0 {
            return machine.fail(format_args!(
                "`posM` and `posK` are {first_row} and {first_column}; expected 0 to 65535, with `posK` a multiple of {block_size}"
            ));
        }
        let axes = [Axis::new(machine, map[0], source.filter[0])?, Axis::new(machine, map[1], source.filter[1])?];
        let block_count = column_count.div_ceil(block_size);
        let mut windows = Matrix::new_filled(source.element, [row_count, block_count * block_size], pad_bits);
        for (index, block) in windows.bytes.chunks_exact_mut(block_bytes).enumerate() {
            let window = first_row as usize + index / block_count;
            let column_block = first_column as usize / block_size + index % block_count;
            if let Some(source_block) = get_source_block(axes, source.channel_count / block_size, window, column_block) {
                machine.read_bytes(source.get_address(machine).add_scaled(source_block as i64, BLOCK_BYTES), block)?;
            }
        }
        let tile = machine.begin_production(destination, windows.shape);
        machine.write_matrix(&tile, &windows)
    })
}
