//! Loads of a feature map or of weights into a convolution tile, which stores channels in blocks of 32 bytes.

use ptobc::ir::{Attr, Type};
use ptobc::schema::cases::ConvLayout;
use ptobc::schema::{CaseEnum, enums, fields};
use ptobc::target::BLOCK_BYTES;

use super::convolution::ConvolutionTile;
use super::global_matrix::Axis;
use crate::memory::Region;
use crate::program::{OpContext, Result};

/// An axis of the view, and the size of the corresponding axis of the tile.
type PairedAxis = (Axis, usize);

fn get_layout(context: &OpContext, ty: &Type) -> Result<ConvLayout> {
    let layout = ty.layout().and_then(|layout| match context.module[layout] {
        Attr::Enum { kind: enums::CONV_LAYOUT, value } => ConvLayout::from_value(value),
        _ => None,
    });
    context.require_some(layout, "without a `conv_layout`")
}

/// The tile's axes before its last, outermost first, each with its axis of the view; the index of the one that counts
/// blocks of channels, if the view has no such blocks; and the view's axis of channels.
fn pair_axes(layouts: [ConvLayout; 2], axes: [Axis; 5], shape: &[usize]) -> (Vec<PairedAxis>, Option<usize>, Axis) {
    use ConvLayout::*;
    let block_size = shape[shape.len() - 1];
    let pair_with_shape = |axes: &[Axis]| axes.iter().copied().zip(shape.iter().copied()).collect();
    if layouts == [Ndc1hwc0; 2] {
        // The view counts blocks, and leaves out their axis.
        return (pair_with_shape(&axes), None, Axis { size: block_size, stride: 1 });
    }
    if layouts[0] == layouts[1] {
        return (pair_with_shape(&axes[axes.len() - shape.len()..axes.len() - 1]), None, axes[4]);
    }
    let [batch, channels, depth, height, width] = match layouts[0] {
        Nhwc => [axes[1], axes[4], axes[0], axes[2], axes[3]],
        Nchw => [axes[1], axes[2], axes[0], axes[3], axes[4]],
        _ => axes,
    };
    let blocks =
        Axis { size: channels.size.div_ceil(block_size), stride: channels.stride.wrapping_mul(block_size as i64) };
    let (paired_axes, block_axis) = match layouts[1] {
        Nc1hwc0 => (pair_with_shape(&[batch, blocks, height, width]), 1),
        Ndc1hwc0 => (pair_with_shape(&[batch, depth, blocks, height, width]), 2),
        _ => {
            let output_channels = if shape.len() == 4 { shape[1] * shape[2] } else { shape[3] };
            let positions = [depth, blocks, height, width].map(|axis| (axis, axis.size));
            ([&positions[..], &[(batch, output_channels)]].concat(), 1)
        }
    };
    (paired_axes, Some(block_axis), channels)
}

/// The last block of channels is padded with zeros.
pub fn compile_load(context: &mut OpContext) -> Result {
    let view = context.get_view(fields::SRC)?;
    let tile = ConvolutionTile::resolve(context, fields::DST)?;
    let [view_type, tile_type] = [context.get_type(fields::SRC)?, context.get_type(fields::DST)?];
    let layouts = [get_layout(context, view_type)?, get_layout(context, tile_type)?];
    let shape: Vec<_> = tile_type.shape().unwrap_or_default().iter().map(|&size| size as usize).collect();
    let element_bytes = tile.element.get_byte_size();
    let block_size = BLOCK_BYTES as usize / element_bytes;
    let capacity = shape.iter().product::<usize>() / block_size;
    context.emit(move |machine| {
        let view = machine.get(view.slot);
        if view.sizes.iter().any(|&size| size <= 0) {
            return Ok(());
        }
        let (axes, block_axis, channels) = pair_axes(layouts, view.get_axes(), &shape);
        let tile_blocks = axes.iter().fold(1usize, |count, &(_, size)| count.saturating_mul(size));
        if tile_blocks > capacity || axes.iter().any(|&(axis, size)| axis.size > size) {
            return machine
                .fail(format_args!("out of bounds: a view of {:?} does not fit a tile of {shape:?}", view.sizes));
        }
        for mut index in 0..axes.iter().map(|(axis, _)| axis.size).product() {
            let mut region = Region {
                start: view.get_address(),
                burst_bytes: element_bytes,
                burst_count: channels.size.min(block_size),
                stride: channels.stride.wrapping_mul(element_bytes as i64),
            };
            let mut destination = tile.get_address(machine);
            let mut tile_stride = BLOCK_BYTES;
            for (axis_index, &(axis, tile_size)) in axes.iter().enumerate().rev() {
                let coordinate = index % axis.size;
                index /= axis.size;
                region.start = region.start.add_scaled(axis.stride, (coordinate * element_bytes) as i64);
                destination = destination.add_scaled(coordinate as i64, tile_stride);
                tile_stride *= tile_size as i64;
                if block_axis == Some(axis_index) {
                    region.burst_count = (channels.size - coordinate * block_size).min(block_size);
                }
            }
            let mut block = [0; BLOCK_BYTES as usize];
            machine.read_strided(region, &mut block, element_bytes)?;
            machine.write_bytes(destination, &block)?;
        }
        Ok(())
    })
}
