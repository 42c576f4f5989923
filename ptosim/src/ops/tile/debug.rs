//! `pto.tprint`, in the format of pto-isa, and `pto.tdump`.

use ptobc::ir::DYNAMIC;
use ptobc::schema::cases::PrintFormat;
use ptobc::schema::ops::*;
use ptobc::schema::{Pipe, Space, fields};
use ptobc::target::{TileLayout, ViewLayout};

use super::global_matrix::GlobalMatrix;
use super::{Matrix, Tile, ViewOperand};
use crate::element::{ElementType, read_bits, to_f64};
use crate::machine::{Machine, Step};
use crate::program::{OpContext, OpEntry, Result};

pub const OPS: &[OpEntry] = &[(&[PTO_TPRINT], compile_print), (&[PTO_TDUMP], compile_dump)];

const DUMP_MAGIC: u32 = u32::from_le_bytes(*b"PTD0");
const DUMP_VERSION: u32 = 1;
const DUMP_HEADER_BYTES: usize = 64;

#[derive(Clone, Copy)]
struct NumberFormat {
    width: usize,
    precision: usize,
}

impl NumberFormat {
    fn format_rows(self, matrix: &Matrix) -> impl Iterator<Item = Vec<String>> {
        let Self { width, precision } = self;
        let precision = if matrix.element.is_integer() { 0 } else { precision };
        let format_element = move |row, column| {
            let value = to_f64(matrix.element, read_bits(row, matrix.element.get_byte_size(), column));
            format!("{value:width$.precision$}").to_lowercase()
        };
        matrix.iter_rows().map(move |row| (0..matrix.shape[1]).map(|column| format_element(row, column)).collect())
    }
}

fn format_type_name(element: ElementType) -> String {
    let family = match element {
        _ if element.is_float() => "float",
        _ if element.is_signed_integer() => "int",
        _ => "uint",
    };
    format!("{family}{}", 8 * element.get_byte_size())
}

/// Prints all of `matrix`, the contents of `tile`, with separators after the valid rows and columns.
fn format_tile(tile: &Tile, heading: &str, matrix: &Matrix, format: NumberFormat) -> String {
    let [valid_rows, valid_columns] = tile.valid;
    let mut rows: Vec<_> = format.format_rows(matrix).collect();
    if (1..tile.shape[0]).contains(&valid_rows) {
        rows.insert(valid_rows, vec!["-".repeat(format.width); tile.shape[1]]);
    }
    let mut text = format!("{heading}\n  Shape: {:?}, Valid Shape: {:?}\n", tile.shape, tile.valid);
    for mut row in rows {
        if (1..tile.shape[1]).contains(&valid_columns) {
            row[valid_columns - 1].push('|');
        }
        text += &(row.join(" ") + "\n");
    }
    text
}

fn format_view(machine: &mut Machine, view: ViewOperand, format: NumberFormat) -> Step<String> {
    let descriptor = machine.get(view.slot);
    let layout = descriptor.infer_layout(view.rank);
    let source = GlobalMatrix::from_view(&descriptor, view.element, layout);
    let matrix = source.read(machine, source.get_shape())?;
    machine.count_steps(matrix.bytes.len() as u64)?;
    let format_matrix =
        |matrix: &Matrix| format.format_rows(matrix).map(|row| row.join(" ") + "\n").collect::<String>();
    let layout_name = format!("{layout:?}").to_uppercase();
    let mut text =
        format!("=== [TPRINT GlobalTensor] Data Type: {}, Layout: {layout_name} ===\n", format_type_name(view.element));
    if layout == ViewLayout::Nz {
        return Ok(format!("{text}  Logical Shape: {:?}\n{}", matrix.shape, format_matrix(&matrix)));
    }
    text += &format!("  Shape: {:?}\n", descriptor.sizes);
    let [_, middle, inner, ..] = descriptor.sizes.map(|size| size as usize);
    let shape = [source.row_axes[3].size, matrix.shape[1]];
    let batch_bytes = shape[0].saturating_mul(matrix.get_row_bytes()).max(1);
    for (index, bytes) in matrix.bytes.chunks(batch_bytes).enumerate() {
        let batch = Matrix { element: matrix.element, shape, bytes: bytes.to_vec() };
        text += &format!("  Batch {:?}:\n", [index / inner / middle, index / inner % middle, index % inner]);
        text += &format_matrix(&if layout == ViewLayout::Dn { batch.to_transposed() } else { batch });
    }
    Ok(text)
}

fn compile_print(context: &mut OpContext) -> Result {
    let format = match context.find_case(fields::PRINT_FORMAT)? {
        None | Some(PrintFormat::Width8Precision4) => NumberFormat { width: 8, precision: 4 },
        Some(PrintFormat::Width8Precision2) => NumberFormat { width: 8, precision: 2 },
        Some(PrintFormat::Width10Precision6) => NumberFormat { width: 10, precision: 6 },
    };
    let element = context.get_element_type(fields::SRC)?;
    let is_printable =
        matches!(element, ElementType::F16 | ElementType::F32) || element.is_integer() && element.get_byte_size() <= 4;
    context.require_some(is_printable.then_some(()), format_args!("for {element}"))?;
    if context.get_type(fields::SRC)?.as_tile().is_none() {
        let view = context.get_view(fields::SRC)?;
        return emit_printing(context, move |machine| format_view(machine, view, format));
    }
    let source = context.get_tile(fields::SRC)?;
    let staging = context.get_optional(fields::TMP, OpContext::get_view)?.filter(|_| source.ty.space != Space::Vec);
    let layout_name = match source.get_layout() {
        TileLayout::RowMajor => "ND".into(),
        TileLayout::ColumnMajor => "DN".into(),
        layout => format!("{layout:?}"),
    };
    let type_name = format_type_name(element);
    let heading =
        format!("=== [TPRINT Tile] Data Type: {type_name}, Layout: {layout_name}, TileType: {:?} ===", source.ty.space);
    emit_printing(context, move |machine| {
        let tile = machine.get_tile(source);
        let matrix = machine.read_matrix(&tile, tile.shape)?;
        machine.count_steps(matrix.bytes.len() as u64)?;
        if let Some(staging) = staging {
            machine.write_bytes(machine.get(staging.slot).get_address(), &matrix.bytes)?;
        }
        Ok(format_tile(&tile, &heading, &matrix, format))
    })
}

/// As in pto-isa, the scalar unit prints, after a barrier on all pipes.
fn emit_printing(
    context: &mut OpContext,
    format_text: impl Fn(&mut Machine) -> Step<String> + Send + Sync + 'static,
) -> Result {
    context.emit_on_pipe(Some(Pipe::S), move |machine| {
        for pipe in [Pipe::V, Pipe::M, Pipe::Mte1, Pipe::Mte2, Pipe::Mte3, Pipe::Fix] {
            let token = machine.release_token(pipe);
            machine.acquire_token(Pipe::S, &token);
        }
        let text = format_text(machine)?;
        machine.environment.host.write_text(&text);
        Ok(())
    })
}

/// Writes a header of 16 words, and then the valid elements without gaps.
fn compile_dump(context: &mut OpContext) -> Result {
    let source = context.get_tile(fields::SRC)?;
    let view = context.get_view(fields::DST)?;
    let element_bytes = source.element.get_byte_size() as u32;
    let type_code = match source.element {
        ElementType::F16 => 1,
        ElementType::Bf16 => 2,
        ElementType::F32 => 3,
        _ => 4 + element_bytes.ilog2(),
    };
    let [row_count, column_count] = source.ty.shape.map(|size| size as u32);
    let [valid_rows, valid_columns] = source.ty.valid.map(|size| if size == DYNAMIC { u32::MAX } else { size as u32 });
    let words = [
        DUMP_MAGIC,
        DUMP_VERSION,
        element_bytes,
        type_code,
        2,
        row_count,
        column_count,
        valid_rows,
        valid_columns,
        DUMP_HEADER_BYTES as u32,
    ];
    let mut header: Vec<_> = words.into_iter().flat_map(u32::to_le_bytes).collect();
    header.resize(DUMP_HEADER_BYTES, 0);
    context.emit(move |machine| {
        let tile = machine.get_tile(source);
        let view = machine.get(view.slot);
        let [.., row_stride, column_stride] = view.strides;
        let is_dense =
            (tile.valid[0] <= 1 || row_stride == tile.valid[1] as i64) && (tile.valid[1] <= 1 || column_stride == 1);
        if view.sizes[3..] != tile.valid.map(|size| size as i64) || !is_dense {
            return machine.fail(format_args!(
                "`dst` must be a row-major view without gaps, of the valid shape {:?}",
                tile.valid
            ));
        }
        machine.check_alignment(view.get_address(), size_of::<u32>() as i64)?;
        let values = machine.read_matrix(&tile, tile.valid)?;
        machine.write_bytes(view.get_address(), &[&header[..], &values.bytes].concat())
    })
}
