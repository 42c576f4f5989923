//! Transposes by scattering each row of a wide tile, or gathering each column of a tall one.

use ptobc::schema::{fields, ops};

use super::gather::{gather_and_store, load_for_scatter, require_indexable};
use crate::a5::tiles::{ExpansionContext, Result};

pub fn expand_transpose(context: &mut ExpansionContext) -> Result {
    let [source, destination] = context.get_contiguous_tiles([fields::SRC, fields::DST])?;
    require_indexable(context, &source)?;
    context.require_room_for_shape(&destination, &source.to_transposed())?;
    let [rows, columns] = source.valid;
    let is_wide = match source.valid.map(|size| context.get_constant(size)) {
        [Some(rows), Some(columns)] => rows < columns,
        _ => source.ty.shape[0] < source.ty.shape[1],
    };
    let strided_tile = if is_wide { destination } else { source };
    let size = if is_wide { [rows, columns] } else { [columns, rows] };
    let lane_bytes = source.element_bytes.max(2);
    let stride = strided_tile.ty.shape[1];
    let can_address_rows =
        |row_count: i64| lane_bytes > 2 || row_count.min(strided_tile.ty.shape[0]) * stride <= 1 << 16;
    // If 16-bit offsets cannot address the whole tile, they are made relative to each register's first element.
    let needs_rebase = source.element_bytes == 1 || !can_address_rows(i64::MAX);
    context.require_supported(
        can_address_rows(128),
        "when 128 rows of a tile of 8 or 16 bits hold at most 65,536 elements",
    )?;
    let offset_type = context.get_integer_type(lane_bytes);
    let lane_indices = context.create_iota(offset_type);
    context.for_each_row_register(lane_bytes, size, |builder, [line, first_lane], mask| {
        let mut pointer = strided_tile.create_pointer(builder);
        let mut max_index = builder.create_add(size[1], -1);
        let mut steps = Vec::new();
        if needs_rebase {
            let base_offset = builder.create_mul(first_lane, stride);
            pointer = builder.create_addptr(pointer, base_offset);
            max_index = builder.create_binary(ops::ARITH_SUBI, max_index, first_lane);
        } else {
            steps.push((ops::PTO_VADDS, first_lane));
        }
        steps.extend([
            (ops::PTO_VMINS, max_index),
            (ops::PTO_VMULS, builder.create_index(stride)),
            (ops::PTO_VADDS, line),
        ]);
        let offsets = steps.into_iter().fold(lane_indices, |offsets, (kind, operand)| {
            let scalar = builder.create_index_cast(offset_type, operand);
            builder.create_same_type(kind, &[offsets, scalar, mask])
        });
        if is_wide {
            let value = load_for_scatter(builder, &source, [line, first_lane]);
            builder.create_void(ops::PTO_VSCATTER, &[value, pointer, offsets, mask]);
        } else {
            gather_and_store(builder, &destination, [line, first_lane], [pointer, offsets, mask]);
        }
    });
    Ok(())
}
