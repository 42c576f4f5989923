//! `pto.tprint`, as a heading and a `pto.print` of each valid element.

use ptobc::ir::{Type, ValueId};
use ptobc::schema::{Pipe, Signedness, fields, ops};
use ptobc::target::is_row_major_vector_tile;

use super::copy::load_element;
use crate::a5::tiles::{ExpansionContext, Result};
use crate::rewrite::Builder;

pub fn expand_print(context: &mut ExpansionContext) -> Result {
    let tile = context.get_tile(fields::SRC)?;
    context.require_supported(is_row_major_vector_tile(&tile.ty), "for a row-major `vec` tile")?;
    let [Some(valid_rows), Some(valid_columns)] = tile.valid.map(|size| context.get_constant(size)) else {
        return Err(context.make_unsupported_error("it can be compiled only for a constant valid shape"));
    };
    let (type_name, format) = match context.module[tile.ty.element] {
        Type::Integer { sign: Signedness::Unsigned, .. } => ("uint", "%6u"),
        Type::Integer { .. } => ("int", "%6d"),
        _ => ("float", "%6.2f"),
    };
    // Sync insertion assigns this op to the vector pipe, but the scalar unit reads the tile.
    let all_pipes = context.module.intern_case(Pipe::All);
    context.create_op(ops::PTO_BARRIER, &[], &[], &[(fields::PIPE, all_pipes)]);
    let [rows, columns] = tile.extent;
    let bit_width = 8 * tile.element_bytes;
    // `pto.print` requires an operand even if its format has no conversion.
    let unused = context.create_i64(0);
    create_print(
        context,
        &format!("=== [TPRINT Tile] Data Type: {type_name}{bit_width}, Layout: ND, TileType: Vec ===\n"),
        unused,
    );
    create_print(
        context,
        &format!("  Shape: [{rows}, {columns}], Valid Shape: [{valid_rows}, {valid_columns}]\n"),
        unused,
    );
    context.create_range_loop(valid_rows, 1, |builder, row| {
        builder.create_range_loop(valid_columns, 1, |builder, column| {
            let offset = tile.create_offset(builder, row, column);
            let element = load_element(builder, &tile, offset);
            create_print(builder, format, element);
        });
    });
    Ok(())
}

fn create_print(builder: &mut Builder, format: &str, value: ValueId) {
    let format = builder.get_string_attr(format);
    builder.create_op(ops::PTO_PRINT, &[value], &[], &[(fields::FORMAT, format)]);
}
