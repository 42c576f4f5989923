//! Constants, selection, and casts that keep the bits.

use ptobc::ir::Attr;
use ptobc::schema::ops::*;
use ptobc::schema::{TypeKind, fields};

use crate::element::write_bits;
use crate::limits::BYTES_PER_STEP;
use crate::program::{OpContext, OpEntry, Result};

pub const OPS: &[OpEntry] = &[
    (&[ARITH_CONSTANT, PTO_CONSTANT, LLVM_MLIR_CONSTANT], compile_constant),
    // A slot is zero until it is written.
    (&[PTO_UNSPECIFIED_VALUE, LLVM_MLIR_UNDEF, LLVM_MLIR_POISON, LLVM_MLIR_ZERO], |context| {
        context.get_result_slots().map(drop)
    }),
    (&[ARITH_SELECT, PTO_SELECT], compile_select),
    (&[ARITH_BITCAST, LLVM_BITCAST, BUILTIN_UNREALIZED_CONVERSION_CAST], compile_bit_cast),
];

fn compile_constant(context: &mut OpContext) -> Result {
    let module = context.module;
    let result = context.get_result(0);
    let result = context.get_value_lanes(result)?;
    let get_bits = |number: &Attr| match *number {
        Attr::Int { value, .. } => Some(value as u64),
        Attr::Float { bits, .. } => Some(bits.0 as u64),
        _ => None,
    };
    let values: Option<Vec<u64>> = context.find_attr(fields::VALUE).and_then(|value| match value.elements() {
        Some(elements) => elements.iter().map(|&element| get_bits(&module[element])).collect(),
        None => Some(vec![get_bits(value)?]),
    });
    let values = values.filter(|values| values.len() == 1 || values.len() == result.lane_count);
    let values = context.require_some(values, "unless its value is one number, or one for each lane")?;
    let bytes = context.initial_frame.get_bytes_mut(result.slot);
    for (index, &bits) in values.iter().cycle().take(result.lane_count).enumerate() {
        write_bits(bytes, result.lane_bytes, index, bits);
    }
    Ok(())
}

fn compile_select(context: &mut OpContext) -> Result {
    let is_scalar = context.get_type(fields::RESULT)?.integer_format().is_some();
    if is_scalar || context.get_type(fields::CONDITION)?.kind() == TypeKind::Vector {
        return context.emit_lanewise(|[condition, if_true, if_false]| if condition != 0 { if_true } else { if_false });
    }
    let condition = context.get_scalar(fields::CONDITION)?;
    let true_value = context.get_bytes_slot(fields::TRUE_VALUE)?;
    let false_value = context.get_bytes_slot(fields::FALSE_VALUE)?;
    let result = context.get_bytes_slot(fields::RESULT)?;
    context.emit(move |machine| {
        let source = if machine.get_bool(condition) { true_value } else { false_value };
        machine.core.frame.copy_value(source, result);
        machine.count_steps((result.get_byte_count() / BYTES_PER_STEP) as u64)
    })
}

/// Each result shares the slot of its operand.
pub fn compile_bit_cast(context: &mut OpContext) -> Result {
    let operands = context.get_all_operands();
    if operands.len() != context.op.results().len() {
        return context.reject("the simulator supports it only with one operand for each result");
    }
    for (&operand, result) in operands.iter().zip(context.op.results()) {
        let slot = context.get_value_slot(operand)?;
        let result_type = context.module.type_id(result);
        let result_bytes = context.get_type_byte_count(result_type)?;
        if slot.get_byte_count() != result_bytes {
            return context.reject("the simulator represents its operand and its result differently");
        }
        context.alias_value(result, slot)?;
    }
    Ok(())
}
