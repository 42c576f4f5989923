//! The matmul instruction, which multiplies fractals in L0A and L0B into the accumulator.

use ptobc::schema::cases::{MadSatMode, Tf32Mode};
use ptobc::schema::ops::*;
use ptobc::schema::{Pipe, Trait, fields};
use ptobc::target::control_words::{ctrl, l0, matmul};
use ptobc::target::{ACCUMULATOR_FRACTAL_BYTES, FRACTAL_ROWS, MX_FRACTAL_COLUMNS};

use super::fixpipe::make_accumulator_panels;
use super::panels::{BLOCK, FRACTAL, Panels, count_fractals};
use super::tables::BIAS_ALIGNMENT;
use super::{Matmul, MatmulInput, SCALE_GROUP_SIZE};
use crate::element::{ElementType, Rounding};
use crate::machine::{Machine, Step};
use crate::memory::{Address, MemoryId, Region};
use crate::ops::tile::Matrix;
use crate::ops::transfer::unpack_fields;
use crate::program::{OpContext, OpEntry, Pointer, Result};

pub const OPS: &[OpEntry] = &[
    (&[PTO_MAD, PTO_MAD_MX], |context| compile_structured(context, InitialValue::Zero)),
    (&[PTO_MAD_ACC, PTO_MAD_MX_ACC], |context| compile_structured(context, InitialValue::Accumulator)),
    (&[PTO_MAD_BIAS, PTO_MAD_MX_BIAS], |context| compile_structured(context, InitialValue::Bias)),
    (&[PTO_MAD_RAW, PTO_MAD_BIAS_RAW, PTO_MAD_MX_RAW, PTO_MAD_MX_BIAS_RAW], compile_raw),
];

/// What the product is added to.
#[derive(Clone, Copy, PartialEq, Eq)]
enum InitialValue {
    Zero,
    Accumulator,
    Bias,
}

impl InitialValue {
    fn from_flags(starts_from_zero: bool, starts_from_bias: bool) -> Self {
        match (starts_from_zero, starts_from_bias) {
            (true, _) => Self::Zero,
            (false, true) => Self::Bias,
            (false, false) => Self::Accumulator,
        }
    }
}

#[derive(Clone, Copy)]
struct MadOperands {
    inputs: [Pointer; 2],
    input_types: [ElementType; 2],
    destination: Pointer,
    result_type: ElementType,
    bias: Option<Pointer>,
    is_scaled: bool,
}

struct MadParameters {
    /// M and N.
    shape: [usize; 2],
    matmul: Matmul,
    initial_value: InitialValue,
    /// Whether a left matrix of one row is contiguous.
    allows_gemv: bool,
    has_unit_flag: bool,
}

impl MadOperands {
    fn resolve(context: &mut OpContext) -> Result<Self> {
        let [lhs, rhs] = [context.get_element_type(fields::LHS)?, context.get_element_type(fields::RHS)?];
        let result_type = context.get_element_type(fields::DST)?;
        let is_supported = Matmul::supports_types(lhs, rhs, result_type);
        context.require_some(is_supported.then_some(()), format_args!("for {lhs} times {rhs} into {result_type}"))?;
        Ok(Self {
            inputs: [context.get_pointer(fields::LHS)?, context.get_pointer(fields::RHS)?],
            input_types: [lhs, rhs],
            destination: context.get_pointer(fields::DST)?,
            result_type,
            bias: context.get_optional(fields::BIAS, OpContext::get_pointer)?,
            is_scaled: context.op.def().has(Trait::Mx),
        })
    }
}

fn compile_structured(context: &mut OpContext, initial_value: InitialValue) -> Result {
    let operands = MadOperands::resolve(context)?;
    let sizes = context.get_control_fields(&[matmul::CONFIG], [fields::M, fields::N, fields::K])?;
    let disables_gemv = context.get_flag(fields::DISABLE_GEMV);
    let flags = [
        context.get_scalar_or(fields::ACC_INIT_VALUE, (initial_value == InitialValue::Zero).into())?,
        context.get_scalar_or(fields::BIAS_INIT_VALUE, (initial_value == InitialValue::Bias).into())?,
        context.get_scalar_or(fields::DISABLE_GEMV_VALUE, disables_gemv.into())?,
    ];
    let saturates = context.find_case(fields::SAT_MODE)?.map(|mode: MadSatMode| mode == MadSatMode::Sat);
    let tf32_rounding = context.find_case(fields::TF32_MODE)?.map(|mode| match mode {
        Tf32Mode::RoundEven => Rounding::NearestEven,
        Tf32Mode::RoundAway => Rounding::NearestAway,
    });
    let has_unit_flag_clause = context.find_attr(fields::UNIT_FLAG_MODE).is_some();
    let unit_flag = context.get_control_fields(&[matmul::CONFIG], [fields::UNIT_FLAG_VALUE])?;
    context.mark_read(&[fields::N_DIR]);
    context.emit(move |machine| {
        let [row_count, column_count, inner_size] = machine.get_control_fields(&sizes);
        let [starts_from_zero, starts_from_bias, disables_gemv] = flags.map(|flag| machine.get_bits(flag) & 1 != 0);
        let saturates = saturates.unwrap_or(Matmul::new(inner_size, machine.core.control_register).saturates);
        let parameters = MadParameters {
            shape: [row_count, column_count],
            matmul: Matmul { inner_size, tf32_rounding, saturates },
            initial_value: InitialValue::from_flags(starts_from_zero, starts_from_bias),
            allows_gemv: !disables_gemv,
            has_unit_flag: has_unit_flag_clause || machine.get_control_fields(&unit_flag) != [0],
        };
        run_mad(machine, &operands, &parameters)
    })
}

fn compile_raw(context: &mut OpContext) -> Result {
    let operands = MadOperands::resolve(context)?;
    let word = context.get_scalar(fields::XT)?;
    let has_shared_encoding = !operands.is_scaled
        && matches!(operands.input_types, [ElementType::Hif8, _] | [ElementType::F8E4M3, ElementType::F8E4M3]);
    context.emit(move |machine| {
        let word = machine.get_bits(word);
        let [row_count, column_count, inner_size] =
            unpack_fields(matmul::CONFIG, word, [fields::M, fields::N, fields::K]);
        let flag_names = [fields::ACC_INIT_VALUE, fields::BIAS_INIT_VALUE, fields::DISABLE_GEMV_VALUE];
        let [starts_from_zero, starts_from_bias, disables_gemv] = unpack_fields(matmul::CONFIG, word, flag_names);
        let parameters = MadParameters {
            shape: [row_count, column_count],
            matmul: Matmul::new(inner_size, machine.core.control_register),
            initial_value: InitialValue::from_flags(starts_from_zero != 0, starts_from_bias != 0),
            allows_gemv: disables_gemv == 0,
            has_unit_flag: unpack_fields(matmul::CONFIG, word, [fields::UNIT_FLAG_VALUE]) != [0],
        };
        let mut operands = operands;
        // One instruction serves both formats, and CTRL selects one.
        if has_shared_encoding {
            let is_hif8 = machine.core.control_register & ctrl::HIF8 as u64 != 0;
            operands.input_types = [if is_hif8 { ElementType::Hif8 } else { ElementType::F8E4M3 }; 2];
        }
        run_mad(machine, &operands, &parameters)
    })
}

fn run_mad(machine: &mut Machine, operands: &MadOperands, parameters: &MadParameters) -> Step {
    let shape = parameters.shape;
    if shape.contains(&0) || parameters.matmul.inner_size == 0 {
        return Ok(());
    }
    if parameters.has_unit_flag {
        machine.synchronize_unit_flag(Pipe::M);
    }
    let (lhs, lhs_scales) = read_input(machine, operands, parameters, 0)?;
    let (rhs, rhs_scales) = read_input(machine, operands, parameters, 1)?;
    let destination = machine.get_address(operands.destination);
    machine.check_alignment(destination, ACCUMULATOR_FRACTAL_BYTES.into())?;
    let panels = make_accumulator_panels(destination, shape[0].next_multiple_of(FRACTAL_ROWS as usize));
    let element = operands.result_type;
    let mut accumulator = match (parameters.initial_value, operands.bias) {
        (InitialValue::Zero, _) => machine.allocate_panel_matrix(element, shape)?,
        (InitialValue::Accumulator, _) => machine.read_panels(panels, element, shape)?,
        (InitialValue::Bias, None) => return machine.fail("`xt` selects a bias, but the op has no `bias` operand"),
        (InitialValue::Bias, Some(bias)) => {
            let bias = machine.get_address(bias);
            machine.check_alignment(bias, BIAS_ALIGNMENT)?;
            let row = machine.read_region(Region::new_contiguous(bias, shape[1] * element.get_byte_size()))?;
            Matrix { element, shape, bytes: row.repeat(shape[0]) }
        }
    };
    let lhs = MatmulInput { values: &lhs, scales: lhs_scales.as_ref() };
    let rhs = MatmulInput { values: &rhs, scales: rhs_scales.as_ref() };
    parameters.matmul.accumulate(machine, lhs, rhs, &mut accumulator)?;
    machine.write_panels(panels, &accumulator)
}

/// The values and scales of the left operand, for `side` 0, or of the right one. Both have K along their rows.
fn read_input(
    machine: &mut Machine,
    operands: &MadOperands,
    parameters: &MadParameters,
    side: usize,
) -> Step<(Matrix, Option<Matrix>)> {
    let address = machine.get_address(operands.inputs[side]);
    machine.check_alignment(address, FRACTAL as i64)?;
    let element = operands.input_types[side];
    let row_count = parameters.shape[side];
    let inner_size = parameters.matmul.inner_size;
    let is_gemv = side == 0 && row_count == 1 && parameters.allows_gemv;
    let panels = if is_gemv {
        Panels::new_row_major(address, 0)
    } else {
        Panels::new_fractals(address, count_fractals(row_count))
    };
    let values = machine.read_panels(panels, element, [row_count, inner_size.div_ceil(element.get_value_count())])?;
    if !operands.is_scaled {
        return Ok((values, None));
    }
    let memory = [MemoryId::LeftScales, MemoryId::RightScales][side];
    let start = Address { memory, offset: address.offset >> l0::SCALE_ADDRESS_SHIFT };
    let group_count = inner_size.div_ceil(SCALE_GROUP_SIZE);
    if is_gemv {
        let scales = machine.read_panels(Panels::new_row_major(start, 0), ElementType::F8E8M0, [1, group_count])?;
        return Ok((values, Some(scales)));
    }
    // Each 16 rows are a sequence of blocks, and a block has two scales of each of its rows.
    let width = MX_FRACTAL_COLUMNS as usize;
    let mut scales = Matrix { element: ElementType::F8E8M0, shape: [row_count, group_count], bytes: Vec::new() };
    for (index, first_row) in (0..row_count).step_by(FRACTAL_ROWS as usize).enumerate() {
        let start = start.add_bytes((index * group_count.div_ceil(width) * BLOCK) as i64);
        let panels = Panels { start, width, row_stride: width, panel_stride: BLOCK };
        let shape = [(row_count - first_row).min(FRACTAL_ROWS as usize), group_count];
        scales.bytes.extend(machine.read_panels(panels, scales.element, shape)?.bytes);
    }
    Ok((values, Some(scales)))
}
