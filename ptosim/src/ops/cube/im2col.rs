//! Loads that unroll the windows of a convolution over an NC1HWC0 feature map into the rows of a left matrix.

use ptobc::schema::ops::*;
use ptobc::schema::{FieldName, fields};
use ptobc::target::control_words::im2col;
use ptobc::target::{BLOCK_BYTES, FRACTAL_ROWS};

use super::panels::{BLOCK, FRACTAL, count_fractals};
use super::registers::Register;
use crate::element::fill;
use crate::machine::{Machine, Step};
use crate::ops::transfer::unpack_fields;
use crate::program::{OpContext, OpEntry, Pointer, Result};

pub const OPS: &[OpEntry] = &[(&[PTO_MTE_L1_L0A_3D, PTO_LOAD_L1_TO_L0A_3D], compile_load)];

const MAP_FIELDS: [FieldName; 6] =
    [fields::FMAP_H, fields::PAD_TOP, fields::PAD_BOTTOM, fields::FMAP_W, fields::PAD_LEFT, fields::PAD_RIGHT];
const FILTER_FIELDS: [FieldName; 6] =
    [fields::FILTER_H, fields::STRIDE_H, fields::DILATION_H, fields::FILTER_W, fields::STRIDE_W, fields::DILATION_W];
const RANGE_FIELDS: [FieldName; 5] =
    [fields::M_START, fields::K_START, fields::M_STEP, fields::K_STEP, fields::CHANNEL_SIZE];
const REPEAT_FIELDS: [FieldName; 5] = [
    fields::REPEAT_TIME,
    fields::REPEAT_MODE,
    fields::REPEAT_SOURCE_STRIDE,
    fields::DST_STRIDE,
    fields::DST_M_POSITION,
];

/// The geometry along the height or the width.
#[derive(Clone, Copy)]
pub struct Axis {
    size: usize,
    leading_padding: usize,
    filter_size: usize,
    stride: usize,
    dilation: usize,
    window_count: usize,
}

impl Axis {
    /// `map` has the size, and the leading and trailing padding.
    pub fn new(machine: &Machine, map: [usize; 3], [filter_size, stride, dilation]: [usize; 3]) -> Step<Self> {
        let [size, leading_padding, _] = map;
        let dilation = dilation.max(1);
        let padded_size: usize = map.iter().sum();
        if filter_size == 0 || stride == 0 || (filter_size - 1) * dilation >= padded_size {
            return machine.fail(format_args!(
                "a filter of size {filter_size}, stride {stride} and dilation {dilation} has no position in {padded_size} padded pixels"
            ));
        }
        let window_count = (padded_size - (filter_size - 1) * dilation - 1) / stride + 1;
        Ok(Self { size, leading_padding, filter_size, stride, dilation, window_count })
    }

    /// The pixel under position `filter_index` of a window; `None` in the padding.
    fn get_pixel(self, window_index: usize, filter_index: usize) -> Option<usize> {
        let pixel = (window_index * self.stride + filter_index * self.dilation).checked_sub(self.leading_padding)?;
        (window_index < self.window_count && pixel < self.size).then_some(pixel)
    }
}

/// Pairs are along M, in rows, then along K, in blocks.
struct WindowLoad {
    axes: [Axis; 2],
    channel_block_count: usize,
    start: [usize; 2],
    count: [usize; 2],
    repeat_count: usize,
    /// 0 for M, 1 for K.
    repeat_axis: usize,
    /// In fractals of the unrolled matrix.
    repeat_stride: usize,
    /// The fractals from one panel of the destination to the next, and those before its first row.
    destination_stride: usize,
    destination_offset: usize,
    padding_bits: u64,
}

fn compile_load(context: &mut OpContext) -> Result {
    let pointers = context.get_endpoints()?;
    let layouts = [im2col::RANGE, im2col::FILTER, im2col::FEATURE_MAP, im2col::REPEATS];
    let filter = context.get_control_fields(&layouts, FILTER_FIELDS)?;
    let range = context.get_control_fields(&layouts, RANGE_FIELDS)?;
    let map = context.get_control_fields(&layouts, MAP_FIELDS)?;
    let repeats = context.get_control_fields(&layouts, REPEAT_FIELDS)?;
    let is_raw = context.op.kind() == PTO_LOAD_L1_TO_L0A_3D;
    let has_strides = is_raw || context.find_value(fields::DST_STRIDE).is_some();
    let block_size = BLOCK / context.get_element_type(fields::SOURCE)?.get_byte_size();
    context.mark_read(&[fields::ELEMENT_TYPE]);
    context.emit(move |machine| {
        let mut map = machine.get_control_fields(&map);
        let mut repeats = machine.get_control_fields(&repeats);
        let mut padding_bits = 0;
        if is_raw {
            map = unpack_fields(im2col::FEATURE_MAP, machine.get_cube_register(Register::FeatureMap)?, MAP_FIELDS);
            repeats =
                unpack_fields(im2col::REPEATS, machine.get_cube_register(Register::WindowRepeats)?, REPEAT_FIELDS);
            padding_bits = machine.get_cube_register(Register::WindowPadding)?;
        }
        let filter = machine.get_control_fields(&filter);
        let make_axis = |index: usize| Axis::new(machine, map.as_chunks().0[index], filter.as_chunks().0[index]);
        let axes @ [height, width] = [make_axis(0)?, make_axis(1)?];
        let [first_row, first_column, row_count, column_count, channel_count] = machine.get_control_fields(&range);
        for (name, value) in [(fields::CHANNEL_SIZE, channel_count), (fields::K_START, first_column)] {
            if !value.is_multiple_of(block_size) {
                return machine
                    .fail(format_args!("`{name}` is {value}; the simulator needs a multiple of {block_size}"));
            }
        }
        let [repeat_count, repeat_axis, repeat_stride, destination_stride, destination_offset] = repeats;
        let mut load = WindowLoad {
            axes,
            channel_block_count: channel_count / block_size,
            start: [first_row, first_column / block_size],
            count: [row_count, column_count.div_ceil(block_size)],
            repeat_count,
            repeat_axis: repeat_axis & 1,
            repeat_stride,
            destination_stride,
            destination_offset,
            padding_bits,
        };
        let window_count = height.window_count * width.window_count;
        if !is_raw {
            let block_count = load.channel_block_count * height.filter_size * width.filter_size;
            load.count = [window_count.div_ceil(repeat_count.max(1)), block_count];
        }
        if !has_strides {
            load.repeat_stride = [count_fractals(load.count[0]), load.count[1]][load.repeat_axis];
            load.destination_stride = count_fractals(window_count);
        }
        load.copy_windows(machine, pointers)
    })
}

impl WindowLoad {
    fn copy_windows(&self, machine: &mut Machine, pointers: [Pointer; 2]) -> Step {
        let [source, destination] = pointers.map(|pointer| machine.get_address(pointer));
        machine.check_alignment(source, BLOCK_BYTES)?;
        machine.check_alignment(destination, FRACTAL as i64)?;
        let mut panel = machine.allocate_bytes(self.count[0].saturating_mul(BLOCK))?;
        for repeat in 0..self.repeat_count {
            let [row_repeat, column_repeat] = if self.repeat_axis == 0 { [repeat, 0] } else { [0, repeat] };
            let first_window = self.start[0] + row_repeat * self.repeat_stride * FRACTAL_ROWS as usize;
            let first_block = self.start[1] + column_repeat * self.repeat_stride;
            for column in 0..self.count[1] {
                machine.count_steps(1 + self.count[0] as u64)?;
                fill(&mut panel, pointers[0].element_bytes as usize, self.padding_bits);
                for (row, block) in panel.chunks_exact_mut(BLOCK).enumerate() {
                    if let Some(index) =
                        get_source_block(self.axes, self.channel_block_count, first_window + row, first_block + column)
                    {
                        machine.read_bytes(source.add_scaled(index as i64, BLOCK_BYTES), block)?;
                    }
                }
                let fractal_index = (column_repeat * self.count[1] + column) * self.destination_stride
                    + self.destination_offset
                    + row_repeat * count_fractals(self.count[0]);
                machine.write_bytes(destination.add_scaled(fractal_index as i64, FRACTAL as i64), &panel)?;
            }
        }
        Ok(())
    }
}

/// The index in the feature map of a window's block; `None` for padding. The blocks of a window are ordered by
/// channel block, filter row and filter column.
pub fn get_source_block(
    [height, width]: [Axis; 2],
    channel_block_count: usize,
    window: usize,
    block: usize,
) -> Option<usize> {
    let channel_block = block / width.filter_size / height.filter_size;
    let row = height.get_pixel(window / width.window_count, block / width.filter_size % height.filter_size)?;
    let column = width.get_pixel(window % width.window_count, block % width.filter_size)?;
    (channel_block < channel_block_count).then_some((channel_block * height.size + row) * width.size + column)
}
