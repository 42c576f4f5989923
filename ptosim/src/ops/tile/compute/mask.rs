//! Comparisons into masks, and selection by masks. A mask has one bit for each element, least significant bit first.

use ptobc::schema::cases::Cmp;
use ptobc::schema::ops::*;
use ptobc::schema::{FieldName, fields};
use ptobc::target::{REGISTER_BYTES, TileLayout};

use super::operands::{get_input, get_tile_of, is_a5, resolve_compare};
use crate::element::{Comparison, ElementType};
use crate::machine::Machine;
use crate::ops::tile::{Matrix, Tile, TileOperand};
use crate::program::{OpContext, OpEntry, Result};

pub const OPS: &[OpEntry] = &[
    (&[PTO_TCMP], |context| compile_compare(context, [fields::SRC0, fields::SRC1])),
    (&[PTO_TCMPS], |context| compile_compare(context, [fields::SRC, fields::SCALAR])),
    (&[PTO_TSEL, PTO_TPARTSEL], |context| compile_select(context, [fields::SRC0, fields::SRC1])),
    (&[PTO_TSELS], |context| compile_select(context, [fields::SRC, fields::SCALAR])),
];

pub fn get_comparison(context: &OpContext) -> Result<Comparison> {
    Ok(match context.find_case(fields::TILE_CMP_MODE)? {
        None | Some(Cmp::Eq) => Comparison::Eq,
        Some(Cmp::Ne) => Comparison::Ne,
        Some(Cmp::Lt) => Comparison::Lt,
        Some(Cmp::Le) => Comparison::Le,
        Some(Cmp::Gt) => Comparison::Gt,
        Some(Cmp::Ge) => Comparison::Ge,
    })
}

fn get_mask_operand(context: &mut OpContext, name: FieldName) -> Result<TileOperand> {
    let mask = context.get_tile(name)?;
    context.require_some((mask.get_layout() == TileLayout::RowMajor).then_some(mask), "unless its mask is row-major")
}

/// The bytes of `mask`, as a tile of `ui8`.
fn get_mask_bytes(machine: &Machine, mask: TileOperand) -> Tile {
    let mut tile = machine.get_tile(mask);
    tile.shape[1] *= mask.element.get_byte_size();
    tile.geometry.shape[1] *= tile.geometry.element_bytes;
    tile.geometry.element_bytes = 1;
    tile.element = ElementType::U8;
    tile
}

/// Iterates over the valid shape of the first source. The A5 stores the bits of whole 8-bit or 16-bit registers, with
/// zeros past the valid columns.
fn compile_compare(context: &mut OpContext, [lhs_name, rhs_name]: [FieldName; 2]) -> Result {
    let lhs = context.get_tile(lhs_name)?;
    let rhs = get_input(context, rhs_name, lhs.element)?;
    let destination = get_mask_operand(context, fields::DST)?;
    let kernel = resolve_compare(context, get_comparison(context)?, lhs.element)?;
    let store_bytes = if is_a5(context) { REGISTER_BYTES as usize / 8 / lhs.element.get_byte_size().min(2) } else { 1 };
    context.emit(move |machine| {
        let shape = machine.get_operand_shape(lhs);
        let flags = machine.read_operand(lhs, shape)?.zip_compare(&kernel, &rhs.read_matrix(machine, shape)?);
        let tile = get_mask_bytes(machine, destination);
        let used_bytes = shape[1].div_ceil(8);
        let row_bytes = used_bytes.next_multiple_of(store_bytes).min(tile.shape[1]).max(used_bytes);
        let mut mask = Matrix::new_zeroed(ElementType::U8, [shape[0], row_bytes]);
        for (flag_row, mask_row) in flags.iter_rows().zip(mask.iter_rows_mut()) {
            for (byte_flags, byte) in flag_row.chunks(8).zip(mask_row) {
                *byte = byte_flags.iter().rfold(0, |bits, flag| bits << 1 | flag);
            }
        }
        machine.write_matrix(&tile, &mask)
    })
}

fn compile_select(context: &mut OpContext, [true_name, false_name]: [FieldName; 2]) -> Result {
    let destination = context.get_tile(fields::DST)?;
    let mask = get_mask_operand(context, fields::MASK)?;
    let true_source = get_tile_of(context, true_name, destination.element)?;
    let false_source = get_input(context, false_name, destination.element)?;
    context.emit(move |machine| {
        let shape = machine.get_operand_shape(destination);
        let mask = machine.read_matrix(&get_mask_bytes(machine, mask), [shape[0], shape[1].div_ceil(8)])?;
        let mut flags = Matrix::new_zeroed(ElementType::U8, shape);
        for (flag_row, mask_row) in flags.iter_rows_mut().zip(mask.iter_rows()) {
            for (column, flag) in flag_row.iter_mut().enumerate() {
                *flag = mask_row[column / 8] >> (column % 8) & 1;
            }
        }
        let mut result = false_source.read_matrix(machine, shape)?;
        result.replace_flagged(&flags, &machine.read_operand(true_source, shape)?);
        machine.write_result(destination, &result)
    })
}
