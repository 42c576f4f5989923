//! Decodes the structured and the raw transfers out of the accumulator.

use ptobc::schema::cases::{AccStoreMode, AccStoreSatMode, AccStoreUbDstMode, QuantPreMode, ReluPreMode, UnitFlagCtrl};
use ptobc::schema::ops::*;
use ptobc::schema::{CaseEnum, FieldName, Space, TypeKind, fields};
use ptobc::target::control_words::{BitField, ctrl, fixpipe};

use super::fixpipe::FixpipeTransfer;
use super::panels::collect_elements;
use super::registers::Register;
use super::tables::select_fixpipe_table;
use super::{FixpipeConversion, Quantization, Relu};
use crate::element::{ElementType, to_f64};
use crate::machine::{Machine, Step};
use crate::memory::{Address, MemoryId, Region};
use crate::ops::transfer::{AtomicStore, unpack_fields};
use crate::program::{OpContext, OpEntry, Pointer, Result, Scalar};

pub const OPS: &[OpEntry] = &[
    (&[PTO_MTE_L0C_GM, PTO_MTE_L0C_L1, PTO_MTE_L0C_UB], compile_structured),
    (&[PTO_COPY_MATRIX_CC_TO_GM], |context| compile_raw(context, [fields::XM, fields::XT])),
    (&[PTO_COPY_MATRIX_CC_TO_CBUF, PTO_COPY_MATRIX_CC_TO_UB], |context| {
        compile_raw(context, [fields::CONFIG0, fields::CONFIG1])
    }),
];

const OUTER_LOOP_FIELDS: [FieldName; 3] = [fields::LOOP3_COUNT, fields::LOOP3_SRC_STRIDE, fields::LOOP3_DST_STRIDE];
const SINGLE_MATRIX: [usize; 3] = [1, 0, 0];

/// Whether a mode has a parameter, and whether that is a table.
#[derive(Clone, Copy, PartialEq, Eq)]
enum ParameterKind {
    None,
    Scalar,
    Table,
}

/// The kind of scale of `mode`; `None` if no source defines its conversion of `source` to `result`.
fn get_scale_kind(mode: QuantPreMode, source: ElementType, result: ElementType) -> Option<ParameterKind> {
    use {ElementType::*, QuantPreMode as Mode};
    let (scalar_mode, table_mode) = match (mode, source, result) {
        (Mode::NoConvert, ..) => {
            return FixpipeConversion::supports_types(source, result, false).then_some(ParameterKind::None);
        }
        (Mode::F32F16, F32, F16) | (Mode::F32Bf16, F32, Bf16) => return Some(ParameterKind::None),
        (_, F32, F32) => (Mode::Qf322f32PreScalar, Mode::Qf322f32PreVec),
        (_, F32, F16) => (Mode::Qf322f16PreScalar, Mode::Qf322f16PreVec),
        (_, F32, Bf16) => (Mode::Qf322bf16PreScalar, Mode::Qf322bf16PreVec),
        (_, F32, F8E4M3) => (Mode::Qf322fp8PreScalar, Mode::Qf322fp8PreVec),
        (_, F32, Hif8) => (Mode::Qf322hif8PreScalar, Mode::Qf322hif8PreVec),
        (_, F32, I8 | U8) => (Mode::Qf322b8PreScalar, Mode::Qf322b8PreVec),
        (_, I32, I8 | U8) => (Mode::Req8Scalar, Mode::Req8Vec),
        (_, I32, F16) => (Mode::Deqf16Scalar, Mode::Deqf16Vec),
        (_, I32, Bf16) => (Mode::Qs322bf16PreScalar, Mode::Qs322bf16PreVec),
        _ => return None,
    };
    (mode == scalar_mode).then_some(ParameterKind::Scalar).or((mode == table_mode).then_some(ParameterKind::Table))
}

/// The value of a scale or a slope.
#[derive(Clone, Copy)]
enum Parameter {
    None,
    /// Its low half is an `f32`.
    Word(u64),
    Table(Address),
}

fn read_quantization(machine: &mut Machine, scale: Parameter, column_count: usize) -> Step<Quantization> {
    Ok(match scale {
        Parameter::None => Quantization::None,
        Parameter::Word(word) => Quantization::Scalar(word),
        Parameter::Table(start) => {
            machine.check_alignment(start, 1 << fixpipe::SCALE_TABLE.first_bit)?;
            let bytes = machine.read_region(Region::new_contiguous(start, column_count * size_of::<u64>()))?;
            Quantization::PerColumn(collect_elements(&bytes))
        }
    })
}

fn read_relu(machine: &mut Machine, mode: ReluPreMode, slope: Parameter, column_count: usize) -> Step<Relu> {
    Ok(match slope {
        Parameter::None if mode == ReluPreMode::NormalRelu => Relu::Normal,
        Parameter::None => Relu::None,
        Parameter::Word(word) => Relu::Leaky(vec![f32::from_bits(word as u32); column_count]),
        Parameter::Table(start) => {
            // The op implies the table.
            let start = Address { memory: MemoryId::Slopes, ..select_fixpipe_table(start) };
            machine.check_alignment(start, 1 << fixpipe::SLOPE_TABLE.first_bit)?;
            let bytes = machine.read_region(Region::new_contiguous(start, column_count * size_of::<f32>()))?;
            Relu::Leaky(collect_elements(&bytes))
        }
    })
}

/// The operand `pre_quant` or `pre_relu`.
#[derive(Clone, Copy)]
enum ParameterOperand {
    None,
    Scalar(Scalar, ElementType),
    Table(Pointer),
}

impl ParameterOperand {
    fn resolve(context: &mut OpContext, name: FieldName, is_used: bool) -> Result<Self> {
        Ok(if context.find_value(name).is_none() || !is_used {
            Self::None
        } else if context.get_type(name)?.kind() == TypeKind::Ptr {
            Self::Table(context.get_pointer(name)?)
        } else {
            Self::Scalar(context.get_scalar(name)?, context.get_element_type(name)?)
        })
    }

    /// A scalar's word also has `upper_bits`.
    fn get_value(self, machine: &Machine, upper_bits: u64) -> Parameter {
        match self {
            Self::None => Parameter::None,
            Self::Scalar(scalar, element) => {
                Parameter::Word(u64::from((to_f64(element, machine.get_bits(scalar)) as f32).to_bits()) | upper_bits)
            }
            Self::Table(pointer) => Parameter::Table(machine.get_address(pointer)),
        }
    }
}

/// The pointers and their element types.
fn get_typed_endpoints(context: &mut OpContext) -> Result<([Pointer; 2], [ElementType; 2])> {
    let types = [context.get_element_type(fields::SOURCE)?, context.get_element_type(fields::DESTINATION)?];
    Ok((context.get_endpoints()?, types))
}

fn get_destination(machine: &Machine, pointer: Pointer, subblock: usize) -> Address {
    Address { memory: MemoryId::from_space(pointer.space, subblock as u8), ..machine.get_address(pointer) }
}

/// Only stores to global memory are atomic.
fn get_atomic_mode(machine: &Machine, destination: Address) -> Step<Option<AtomicStore>> {
    if destination.memory == MemoryId::Global { AtomicStore::from_control_register(machine) } else { Ok(None) }
}

fn compile_structured(context: &mut OpContext) -> Result {
    let (pointers, [source_type, result_type]) = get_typed_endpoints(context)?;
    let layouts = [fixpipe::EXTENT, fixpipe::OPTIONS, fixpipe::CHANNELS, fixpipe::OUTER_LOOP];
    let sizes = context.get_control_fields(&layouts, [fields::M, fields::N, fields::SRC_STRIDE, fields::DST_STRIDE])?;
    let options =
        context.get_control_fields(&layouts, [fields::LOOP0_SRC_STRIDE, fields::SPLIT, fields::SUB_BLOCKID])?;
    let outer_loop = context.get_control_fields(&layouts, OUTER_LOOP_FIELDS)?;
    let has_outer_loop = context.find_value(fields::LOOP3_COUNT).is_some();
    let layout = context.find_case(fields::MODE)?.unwrap_or(AccStoreMode::Nz2nd);
    let subblock_mode = context.find_case(fields::DST_MODE)?.unwrap_or(AccStoreUbDstMode::Single);

    let scale_mode = context.find_case(fields::PRE_QUANT_MODE)?.unwrap_or(QuantPreMode::NoConvert);
    let scale_kind = context.require_some(
        get_scale_kind(scale_mode, source_type, result_type),
        format_args!("from {source_type} to {result_type} with the mode `{}`", scale_mode.name()),
    )?;
    let scale = ParameterOperand::resolve(context, fields::PRE_QUANT, scale_kind != ParameterKind::None)?;
    let signedness = fixpipe::QUANT_SIGNED.pack_value((result_type == ElementType::I8).into()) as u64;
    let relu_mode = context.find_case(fields::PRE_RELU_MODE)?.unwrap_or(ReluPreMode::NoRelu);
    let slope = ParameterOperand::resolve(context, fields::PRE_RELU, true)?;
    let clip_bound = context.get_optional(fields::CLIP_VALUE, OpContext::get_scalar)?;
    let saturation_bits = context.find_case(fields::SAT_MODE)?.map(|mode| match mode {
        AccStoreSatMode::Sat => 0,
        AccStoreSatMode::Nosat => ctrl::NO_SATURATION as u64,
        AccStoreSatMode::SatPreserveNan => ctrl::PRESERVE_NAN as u64,
    });
    let atomic = context.find_case(fields::ATOMIC_TYPE)?.zip(context.find_case(fields::ATOMIC_OP)?);
    let atomic = atomic.map(|(ty, op)| AtomicStore::new(ty, op));
    let has_unit_flag =
        context.find_case(fields::UNIT_FLAG)?.is_some_and(|mode: UnitFlagCtrl| mode != UnitFlagCtrl::Off);
    context.mark_read(&[fields::SID, fields::L2_CACHE_CTRL]);

    context.emit(move |machine| {
        let [row_count, column_count, source_panel_stride, destination_stride] = machine.get_control_fields(&sizes);
        let [source_row_stride, splits_channels, subblock] = machine.get_control_fields(&options);
        let destination = get_destination(machine, pointers[1], subblock);
        let conversion = FixpipeConversion {
            result_type,
            quantization: read_quantization(machine, scale.get_value(machine, signedness), column_count)?,
            relu: read_relu(machine, relu_mode, slope.get_value(machine, 0), column_count)?,
            clip_bits: clip_bound.map(|bound| machine.get_int(bound) as u16),
            control_register: saturation_bits.unwrap_or(machine.core.control_register),
        };
        let transfer = FixpipeTransfer {
            source: machine.get_address(pointers[0]),
            source_type,
            destination,
            shape: [row_count, column_count],
            source_panel_stride,
            source_row_stride: if layout == AccStoreMode::Nz2dn { source_row_stride } else { 1 },
            destination_stride,
            layout,
            splits_channels: splits_channels != 0,
            outer_loop: if has_outer_loop { machine.get_control_fields(&outer_loop) } else { SINGLE_MATRIX },
            subblock_mode,
            conversion,
            has_unit_flag,
            atomic: if atomic.is_some() { atomic } else { get_atomic_mode(machine, destination)? },
        };
        transfer.copy_matrices(machine)
    })
}

/// The case in the field `name` of the second control word.
fn decode_case<T: CaseEnum>(machine: &Machine, options: u64, name: FieldName) -> Step<T> {
    let [value] = unpack_fields(fixpipe::OPTIONS, options, [name]);
    T::from_value(value as _)
        .map_or_else(|| machine.fail(format_args!("the field `{name}` has the undefined value {value}")), Ok)
}

/// The word in `register`, or the table at the address in the field `table`.
fn get_raw_parameter(machine: &Machine, kind: ParameterKind, register: Register, table: BitField) -> Step<Parameter> {
    Ok(match kind {
        ParameterKind::None => Parameter::None,
        ParameterKind::Scalar => Parameter::Word(machine.get_cube_register(register)?),
        ParameterKind::Table => {
            let offset = table.unpack_value(machine.get_cube_register(Register::TableAddresses)? as i64);
            Parameter::Table(Address { memory: MemoryId::Fixpipe, offset })
        }
    })
}

fn decode_conversion(
    machine: &mut Machine,
    options: u64,
    [source_type, result_type]: [ElementType; 2],
    column_count: usize,
) -> Step<FixpipeConversion> {
    let scale_mode: QuantPreMode = decode_case(machine, options, fields::PRE_QUANT_MODE)?;
    let Some(scale_kind) = get_scale_kind(scale_mode, source_type, result_type) else {
        let mode = scale_mode.name();
        return machine.fail(format_args!(
            "the simulator does not support it from {source_type} to {result_type} with the mode `{mode}`"
        ));
    };
    let relu_mode = decode_case(machine, options, fields::PRE_RELU_MODE)?;
    let slope_kind = match relu_mode {
        ReluPreMode::NoRelu | ReluPreMode::NormalRelu => ParameterKind::None,
        ReluPreMode::ScalarRelu => ParameterKind::Scalar,
        ReluPreMode::VectorRelu => ParameterKind::Table,
        ReluPreMode::Pwl => return machine.fail("the simulator does not support it with the ReLU mode `pwl`"),
    };
    let scale = get_raw_parameter(machine, scale_kind, Register::Scale, fixpipe::SCALE_TABLE)?;
    let slope = get_raw_parameter(machine, slope_kind, Register::Slope, fixpipe::SLOPE_TABLE)?;
    let is_clipped = fixpipe::CLIP.unpack_value(options as i64) != 0;
    Ok(FixpipeConversion {
        result_type,
        quantization: read_quantization(machine, scale, column_count)?,
        relu: read_relu(machine, relu_mode, slope, column_count)?,
        clip_bits: if is_clipped { Some(machine.get_cube_register(Register::ClipBound)? as u16) } else { None },
        control_register: machine.core.control_register,
    })
}

fn compile_raw(context: &mut OpContext, word_names: [FieldName; 2]) -> Result {
    let (pointers, types) = get_typed_endpoints(context)?;
    let words = [context.get_scalar(word_names[0])?, context.get_scalar(word_names[1])?];
    let known_bits = fixpipe::OPTIONS.iter().fold(0, |mask, field| mask | field.get_mask()) as u64;
    context.emit(move |machine| {
        let [extent, options] = words.map(|word| machine.get_bits(word));
        if options & !known_bits != 0 {
            let (name, bits) = (word_names[1], options & !known_bits);
            return machine.fail(format_args!("the simulator does not support the bits {bits:#x} of `{name}`"));
        }
        let [row_count, column_count, destination_stride] =
            unpack_fields(fixpipe::EXTENT, extent, [fields::M, fields::N, fields::DST_STRIDE]);
        let [source_panel_stride, splits_channels, subblock] =
            unpack_fields(fixpipe::OPTIONS, options, [fields::SRC_STRIDE, fields::SPLIT, fields::SUB_BLOCKID]);
        let layout = match [fixpipe::NZ_TO_ND, fixpipe::NZ_TO_DN].map(|flag| flag.unpack_value(options as i64) != 0) {
            [false, false] => AccStoreMode::Nz2nz,
            [true, false] => AccStoreMode::Nz2nd,
            [false, true] => AccStoreMode::Nz2dn,
            [true, true] => return machine.fail(format_args!("`{}` selects both nz2nd and nz2dn", word_names[1])),
        };
        let mut outer_loop = SINGLE_MATRIX;
        let mut source_row_stride = 1;
        if layout != AccStoreMode::Nz2nz {
            outer_loop =
                unpack_fields(fixpipe::OUTER_LOOP, machine.get_cube_register(Register::OuterLoop)?, OUTER_LOOP_FIELDS);
        }
        if layout == AccStoreMode::Nz2dn {
            let channels = machine.get_cube_register(Register::Channels)?;
            [source_row_stride] = unpack_fields(fixpipe::CHANNELS, channels, [fields::LOOP0_SRC_STRIDE]);
        }
        let destination = get_destination(machine, pointers[1], subblock);
        let transfer = FixpipeTransfer {
            source: machine.get_address(pointers[0]),
            source_type: types[0],
            destination,
            shape: [row_count, column_count],
            source_panel_stride,
            source_row_stride,
            destination_stride,
            layout,
            splits_channels: splits_channels != 0,
            outer_loop,
            subblock_mode: match pointers[1].space {
                Space::Vec => decode_case(machine, options, fields::DST_MODE)?,
                _ => AccStoreUbDstMode::Single,
            },
            conversion: decode_conversion(machine, options, types, column_count)?,
            has_unit_flag: decode_case::<UnitFlagCtrl>(machine, options, fields::UNIT_FLAG)? != UnitFlagCtrl::Off,
            atomic: get_atomic_mode(machine, destination)?,
        };
        transfer.copy_matrices(machine)
    })
}
