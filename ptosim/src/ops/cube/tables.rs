//! Loads from L1 into the bias table and the fixpipe buffer.

use ptobc::schema::fields;
use ptobc::schema::ops::*;
use ptobc::target::BLOCK_BYTES;
use ptobc::target::control_words::l1;

use super::panels::BLOCK;
use crate::element::{Conversion, ElementType, Rounding};
use crate::memory::{Address, MemoryId};
use crate::ops::transfer::{ControlFields, make_gapped_region};
use crate::program::{OpContext, OpEntry, Result};

pub const OPS: &[OpEntry] = &[
    (&[PTO_MTE_L1_BT, PTO_COPY_CBUF_TO_BT], compile_bias_load),
    (&[PTO_MTE_L1_FB, PTO_COPY_CBUF_TO_FBUF], compile_fixpipe_table_load),
];

pub const BIAS_ALIGNMENT: i64 = 64;
/// The unit of a load into the fixpipe buffer.
const FIXPIPE_UNIT_BYTES: usize = 64;
/// The address of the ReLU slopes in the fixpipe buffer. The scales are at 0.
const SLOPE_TABLE_ADDRESS: i64 = 1 << 16;

/// Resolves `address`, in the fixpipe buffer, to the table that it selects.
pub fn select_fixpipe_table(address: Address) -> Address {
    if address.offset >= SLOPE_TABLE_ADDRESS {
        Address { memory: MemoryId::Slopes, offset: address.offset - SLOPE_TABLE_ADDRESS }
    } else {
        address
    }
}

/// The burst count, the burst length, and the gaps of the source and the destination.
fn get_bursts(context: &mut OpContext) -> Result<ControlFields<4>> {
    let field_names = [fields::N_BURST, fields::LEN_BURST, fields::SOURCE_GAP, fields::DST_GAP];
    let structured_names = [fields::N_BURST, fields::LEN_BURST, fields::NBURST_SRC_GAP, fields::NBURST_DST_GAP];
    let operand_names =
        if context.find_value(fields::NBURST_SRC_GAP).is_some() { structured_names } else { field_names };
    context.get_renamed_control_fields(&[l1::BIAS_BURSTS], field_names, operand_names)
}

fn compile_bias_load(context: &mut OpContext) -> Result {
    let pointers = context.get_endpoints()?;
    let bursts = get_bursts(context)?;
    let converts_f16 = context.get_scalar_or(fields::CONV_CONTROL, 1)?;
    let element = context.get_element_type(fields::SOURCE)?;
    let widen = |source, result| Conversion::resolve(source, result, Rounding::NearestEven, false);
    // Indexed by `conv_control`, without which the bits of an `f16` are stored in a 32-bit entry.
    let conversions = match element {
        ElementType::F16 => [widen(ElementType::U16, ElementType::U32), widen(element, ElementType::F32)],
        ElementType::Bf16 => [widen(element, ElementType::F32); 2],
        ElementType::F32 | ElementType::I32 | ElementType::U32 => [None; 2],
        _ => return context.reject(format_args!("the bias table cannot be loaded from {element}")),
    };
    let growth_factor = size_of::<f32>() / element.get_byte_size();
    context.emit(move |machine| {
        let [burst_count, length, source_gap, destination_gap] = machine.get_control_fields(&bursts);
        let [source, destination] = pointers.map(|pointer| machine.get_address(pointer));
        machine.check_alignment(source, BLOCK_BYTES)?;
        machine.check_alignment(destination, BIAS_ALIGNMENT)?;
        let mut bytes = machine.read_region(make_gapped_region(source, burst_count, length, source_gap, BLOCK))?;
        if let Some(conversion) = conversions[usize::from(machine.get_bool(converts_f16))] {
            let mut widened = machine.allocate_bytes(bytes.len() * growth_factor)?;
            conversion.apply(&bytes, &mut widened);
            bytes = widened;
        }
        let region = make_gapped_region(destination, burst_count, length * growth_factor, destination_gap, BLOCK);
        machine.write_region(region, &bytes)
    })
}

fn compile_fixpipe_table_load(context: &mut OpContext) -> Result {
    let pointers = context.get_endpoints()?;
    let bursts = get_bursts(context)?;
    context.emit(move |machine| {
        let [burst_count, length, source_gap, destination_gap] = machine.get_control_fields(&bursts);
        let [source, destination] = pointers.map(|pointer| machine.get_address(pointer));
        let destination = select_fixpipe_table(destination);
        machine.check_alignment(source, BLOCK_BYTES)?;
        machine.check_alignment(destination, FIXPIPE_UNIT_BYTES as i64)?;
        let bytes =
            machine.read_region(make_gapped_region(source, burst_count, length, source_gap, FIXPIPE_UNIT_BYTES))?;
        let region = make_gapped_region(destination, burst_count, length, destination_gap, FIXPIPE_UNIT_BYTES);
        machine.write_region(region, &bytes)
    })
}
