//! Loads of matrices from global memory into fractals in L1, and fills of L1.

use ptobc::schema::cases::CubeLoadFracMode;
use ptobc::schema::ops::*;
use ptobc::schema::{FieldName, fields};
use ptobc::target::BLOCK_BYTES;
use ptobc::target::control_words::l1;

use super::panels::{BLOCK, Panels};
use super::registers::Register;
use crate::element::{ElementType, fill};
use crate::machine::{Machine, Step};
use crate::memory::{Address, Region};
use crate::ops::tile::Matrix;
use crate::ops::transfer::{make_gapped_region, unpack_fields};
use crate::program::{OpContext, OpEntry, Result};

pub const OPS: &[OpEntry] = &[
    (&[PTO_MTE_GM_L1_FRAC, PTO_COPY_GM_TO_CBUF_MULTI_ND2NZ, PTO_COPY_GM_TO_CBUF_MULTI_DN2NZ], compile_fractal_load),
    (&[PTO_RAW_FILL_L1, PTO_CREATE_CBUF_MATRIX], compile_fill),
];

const GROUP_FIELDS: [FieldName; 4] =
    [fields::GROUP_COUNT, fields::DST_LOOP2_STRIDE, fields::DST_LOOP3_STRIDE, fields::DST_LOOP4_STRIDE];
/// The number of elements in a row with `smallc0_en`.
const SMALL_ROW_SIZE: usize = 4;

fn compile_fractal_load(context: &mut OpContext) -> Result {
    let pointers = context.get_endpoints()?;
    let element = context.get_element_type(fields::SOURCE)?;
    let field_names =
        [fields::N_VALUE, fields::D_VALUE, fields::LOOP1_SRC_STRIDE, fields::LOOP4_SRC_STRIDE, fields::SMALLC0_EN];
    let mut operand_names = field_names;
    let mut groups = None;
    let mut is_column_major = context.op.kind() == PTO_COPY_GM_TO_CBUF_MULTI_DN2NZ;
    if let Some(mode) = context.find_case::<CubeLoadFracMode>(fields::MODE)? {
        operand_names[2..4].copy_from_slice(&[fields::SRC_INNER_STRIDE, fields::SRC_OUTER_STRIDE]);
        groups = Some(context.get_control_fields(&[l1::FRACTAL_GROUPS], GROUP_FIELDS)?);
        is_column_major = mode == CubeLoadFracMode::Dn2nz;
    }
    let layouts = [l1::FRACTAL_ROWS, l1::FRACTAL_COLUMNS];
    let controls = context.get_renamed_control_fields(&layouts, field_names, operand_names)?;
    context.mark_read(&[fields::SID, fields::L2_CACHE_CTRL]);
    context.emit(move |machine| {
        let [row_count, column_count, line_stride, matrix_stride, has_small_rows] =
            machine.get_control_fields(&controls);
        let [group_count, row_stride, panel_stride, group_stride] = match &groups {
            Some(groups) => machine.get_control_fields(groups),
            None => {
                unpack_fields(l1::FRACTAL_GROUPS, machine.get_cube_register(Register::FractalGroups)?, GROUP_FIELDS)
            }
        };
        if row_count == 0 || column_count == 0 {
            return Ok(());
        }
        if has_small_rows != 0 && column_count > SMALL_ROW_SIZE {
            return machine.fail(format_args!("`d_value` is {column_count}; `smallc0_en` allows {SMALL_ROW_SIZE}"));
        }
        let [source, destination] = pointers.map(|pointer| machine.get_address(pointer));
        machine.check_alignment(destination, BLOCK_BYTES)?;
        let row_alignment = if has_small_rows != 0 { SMALL_ROW_SIZE } else { BLOCK / element.get_byte_size() };
        let layout = SourceLayout { element, shape: [row_count, column_count], line_stride, is_column_major };
        for group in 0..group_count as i64 {
            machine.count_steps(1)?;
            let source = source.add_scaled(group, matrix_stride as i64);
            let mut matrix = read_padded_rows(machine, source, &layout, column_count.next_multiple_of(row_alignment))?;
            let start = destination.add_scaled(group, (group_stride * BLOCK) as i64);
            if has_small_rows != 0 {
                matrix.bytes.resize(matrix.bytes.len().next_multiple_of(BLOCK), 0);
                machine.write_bytes(start, &matrix.bytes)?;
            } else {
                let panels =
                    Panels { start, width: BLOCK, row_stride: row_stride * BLOCK, panel_stride: panel_stride * BLOCK };
                machine.write_panels(panels, &matrix)?;
            }
        }
        Ok(())
    })
}

/// A matrix in global memory.
struct SourceLayout {
    element: ElementType,
    shape: [usize; 2],
    /// The bytes from one row, or one column, to the next.
    line_stride: usize,
    is_column_major: bool,
}

/// The matrix at `start`, with zeros appended to each row up to `padded_column_count`.
fn read_padded_rows(
    machine: &mut Machine,
    start: Address,
    layout: &SourceLayout,
    padded_column_count: usize,
) -> Step<Matrix> {
    let mut shapes = [layout.shape, [layout.shape[0], padded_column_count]];
    if layout.is_column_major {
        shapes.iter_mut().for_each(|shape| shape.reverse());
    }
    let [[line_count, line_size], padded_shape] = shapes;
    let mut lines = machine.allocate_panel_matrix(layout.element, padded_shape)?;
    let burst_bytes = line_size * layout.element.get_byte_size();
    let region = Region { start, burst_bytes, burst_count: line_count, stride: layout.line_stride as i64 };
    let padded_line_bytes = lines.get_row_bytes();
    machine.read_strided(region, &mut lines.bytes, padded_line_bytes)?;
    Ok(if layout.is_column_major { lines.to_transposed() } else { lines })
}

fn compile_fill(context: &mut OpContext) -> Result {
    let destination = context.get_pointer(fields::DST)?;
    let byte_offset = context.get_scalar_or(fields::BYTE_OFFSET, 0)?;
    let value = context.get_scalar(fields::RAW_VALUE)?;
    let word_bytes = if context.find_int(fields::FILL_WORD_BITS) == Some(16) { 2 } else { 4 };
    let bursts =
        context.get_control_fields(&[l1::FILL], [fields::REPEAT_TIMES, fields::BLOCK_NUM_32B, fields::DST_GAP_32B])?;
    context.emit(move |machine| {
        let [burst_count, length, gap] = machine.get_control_fields(&bursts);
        let start = machine.get_address(destination).add_bytes(machine.get_int(byte_offset));
        machine.check_alignment(start, BLOCK_BYTES)?;
        let mut burst = vec![0; length * BLOCK * burst_count.min(1)];
        fill(&mut burst, word_bytes, machine.get_bits(value));
        machine.write_strided(make_gapped_region(start, burst_count, length, gap, BLOCK), &burst, 0)
    })
}
