//! Loads of fractals and of their MX scales from L1 into L0A and L0B.

use ptobc::schema::ops::*;
use ptobc::schema::{FieldName, Space, fields};
use ptobc::target::control_words::l0;
use ptobc::target::{BLOCK_BYTES, FRACTAL_ROWS, MX_FRACTAL_COLUMNS};

use super::SCALE_GROUP_SIZE;
use super::panels::{BLOCK, FRACTAL, Panels, count_fractals};
use crate::element::ElementType;
use crate::machine::{Machine, Step};
use crate::memory::{Address, MemoryId, Region};
use crate::ops::transfer::ControlFields;
use crate::program::{OpContext, OpEntry, Result, Scalar};

pub const OPS: &[OpEntry] = &[
    (
        &[
            PTO_MTE_L1_L0A,
            PTO_MTE_L1_L0B,
            PTO_LOAD_CBUF_TO_CA,
            PTO_LOAD_CBUF_TO_CB,
            PTO_LOAD_CBUF_TO_CA_S4,
            PTO_LOAD_CBUF_TO_CB_S4,
        ],
        compile_matrix_load,
    ),
    (&[PTO_MTE_L1_L0A_MX, PTO_MTE_L1_L0B_MX], |context| compile_scale_load(context, false)),
    (&[PTO_LOAD_CBUF_TO_CA_MX, PTO_LOAD_CBUF_TO_CB_MX], |context| compile_scale_load(context, true)),
];

const MATRIX_CONTROLS: [FieldName; 6] =
    [fields::M_START, fields::K_START, fields::M_STEP, fields::K_STEP, fields::SRC_STRIDE, fields::DST_STRIDE];

/// A rectangle in a grid of fractals. Each pair is along the rows, then along the columns.
struct FractalRange {
    start: [usize; 2],
    count: [usize; 2],
    /// Of the source and of the destination, in fractals.
    strides: [usize; 2],
}

/// The operands that define a [`FractalRange`].
enum RangeOperands {
    Controls(ControlFields<6>),
    /// M or N, K, the start row and the start column.
    Shape([Scalar; 4]),
}

impl RangeOperands {
    /// `names` are the op's six controls. A scale load has the bit fields of a matrix load.
    fn resolve(context: &mut OpContext, names: [FieldName; 6]) -> Result<Self> {
        if context.find_value(fields::K).is_none() {
            let layouts = [l0::MATRIX_RANGE, l0::STRIDES];
            return Ok(Self::Controls(context.get_renamed_control_fields(&layouts, MATRIX_CONTROLS, names)?));
        }
        let size = if context.find_value(fields::M).is_some() { fields::M } else { fields::N };
        Ok(Self::Shape([
            context.get_scalar(size)?,
            context.get_scalar(fields::K)?,
            context.get_scalar(fields::START_ROW)?,
            context.get_scalar(fields::START_COL)?,
        ]))
    }

    fn get_range(&self, machine: &Machine, from_shape: impl Fn([usize; 4]) -> FractalRange) -> Step<FractalRange> {
        let scalars = match self {
            Self::Controls(controls) => {
                let [row, column, row_count, column_count, strides @ ..] = machine.get_control_fields(controls);
                return Ok(FractalRange { start: [row, column], count: [row_count, column_count], strides });
            }
            Self::Shape(scalars) => scalars,
        };
        let shape = scalars.map(|scalar| machine.get_int(scalar));
        let max_value = l0::MATRIX_RANGE[0].get_max_value();
        if shape.iter().all(|value| (0..=max_value).contains(value)) {
            let range = from_shape(shape.map(|value| value as usize));
            if range.count.iter().all(|&count| count as i64 <= l0::MATRIX_RANGE[2].get_max_value()) {
                return Ok(range);
            }
        }
        let [size, inner_size, row, column] = shape;
        machine.fail(format_args!(
            "the size {size}, `k` {inner_size} and start ({row}, {column}) do not fit in one load instruction"
        ))
    }
}

/// The number of values in a block.
fn count_block_values(element: ElementType) -> usize {
    BLOCK / element.get_byte_size() * if is_4_bit(element) { 2 } else { 1 }
}

fn is_4_bit(element: ElementType) -> bool {
    element.get_value_count() > element.get_byte_size()
}

/// The side of the squares that a load transposes, in values.
fn get_square_size(element: ElementType) -> usize {
    count_block_values(element).max(FRACTAL_ROWS as usize)
}

fn compile_matrix_load(context: &mut OpContext) -> Result {
    let pointers = context.get_endpoints()?;
    let element = context.get_element_type(fields::SOURCE)?;
    let operands = RangeOperands::resolve(context, MATRIX_CONTROLS)?;
    let transposes = context.get_flag(fields::TRANSPOSE);
    let transposes = context.get_scalar_or(fields::TRANSPOSE, transposes.into())?;
    context.emit(move |machine| {
        let transposes = machine.get_bits(transposes) & 1 != 0;
        let range = operands.get_range(machine, |[size, inner_size, row, column]| {
            let alignment = if transposes { get_square_size(element) } else { 1 };
            let [size, inner_size] = [size, inner_size].map(|size| size.next_multiple_of(alignment));
            let [row_count, column_count] = if transposes { [inner_size, size] } else { [size, inner_size] };
            FractalRange {
                start: [row, if is_4_bit(element) { column / 2 } else { column }],
                count: [count_fractals(row_count), column_count.div_ceil(count_block_values(element))],
                strides: [row_count, size].map(count_fractals),
            }
        })?;
        let [source, destination] = pointers.map(|pointer| machine.get_address(pointer));
        machine.check_alignment(source, BLOCK_BYTES)?;
        machine.check_alignment(destination, FRACTAL as i64)?;
        let source = source.add_bytes(((range.start[1] * range.strides[0] + range.start[0]) * FRACTAL) as i64);
        if transposes {
            transpose_fractals(machine, [source, destination], &range, element)
        } else {
            copy_lines(machine, [source, destination], [range.count[1], range.count[0]], range.strides, FRACTAL)
        }
    })
}

/// Copies `line_count` lines of `length` units, which start `strides` units apart.
fn copy_lines(
    machine: &mut Machine,
    endpoints: [Address; 2],
    [line_count, length]: [usize; 2],
    strides: [usize; 2],
    unit_bytes: usize,
) -> Step {
    let [source, destination] = [0, 1].map(|side| Region {
        start: endpoints[side],
        burst_bytes: length * unit_bytes,
        burst_count: line_count,
        stride: (strides[side] * unit_bytes) as i64,
    });
    let bytes = machine.read_region(source)?;
    machine.write_region(destination, &bytes)
}

fn transpose_fractals(
    machine: &mut Machine,
    [source, destination]: [Address; 2],
    range: &FractalRange,
    element: ElementType,
) -> Step {
    let row_count = range.count[0] * FRACTAL_ROWS as usize;
    let value_count = range.count[1] * count_block_values(element);
    let square_size = get_square_size(element);
    if !row_count.is_multiple_of(square_size) || !value_count.is_multiple_of(square_size) {
        return machine.fail(format_args!(
            "it transposes {row_count}x{value_count} values of {element}; both sizes must be multiples of {square_size}"
        ));
    }
    let shape = [row_count, range.count[1] * BLOCK / element.get_byte_size()];
    let matrix = machine.read_panels(Panels::new_fractals(source, range.strides[0]), element, shape)?;
    let transposed = if is_4_bit(element) {
        matrix.unpack_nibbles(value_count).to_transposed().pack_nibbles()
    } else {
        matrix.to_transposed()
    };
    machine.write_panels(Panels::new_fractals(destination, range.strides[1]), &transposed)
}

/// The destination of a raw load is an address in the scale buffer. That of a structured one is the matrix.
fn compile_scale_load(context: &mut OpContext, is_raw: bool) -> Result {
    let [source, destination] = context.get_endpoints()?;
    let [row, column] =
        if is_raw { [fields::X_START_POSITION, fields::Y_START_POSITION] } else { [fields::X_START, fields::Y_START] };
    let names = [row, column, fields::X_STEP, fields::Y_STEP, fields::SRC_STRIDE, fields::DST_STRIDE];
    let operands = RangeOperands::resolve(context, names)?;
    if matches!(operands, RangeOperands::Shape(_)) && source.element_bytes != 1 {
        return context.reject("a shape of MX scales needs a pointer to one-byte elements");
    }
    let memory = if destination.space == Space::Left { MemoryId::LeftScales } else { MemoryId::RightScales };
    let shift = if is_raw { 0 } else { l0::SCALE_ADDRESS_SHIFT };
    context.emit(move |machine| {
        let range = operands.get_range(machine, |[size, inner_size, row, column]| {
            let block_count = inner_size.div_ceil(SCALE_GROUP_SIZE * MX_FRACTAL_COLUMNS as usize);
            FractalRange { start: [row, column], count: [count_fractals(size), block_count], strides: [block_count; 2] }
        })?;
        let source = machine.get_address(source);
        let destination = machine.get_address(destination);
        machine.check_alignment(source, BLOCK_BYTES)?;
        machine.check_alignment(destination, 1 << shift)?;
        let source = source.add_bytes(((range.start[0] * range.strides[0] + range.start[1]) * BLOCK) as i64);
        let destination = Address { memory, offset: destination.offset >> shift };
        copy_lines(machine, [source, destination], range.count, range.strides, BLOCK)
    })
}
