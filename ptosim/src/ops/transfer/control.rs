//! The control register, CTRL.

use ptobc::schema::fields;
use ptobc::schema::ops::*;
use ptobc::target::control_words::ctrl;

use crate::program::{OpContext, OpEntry, Result, Slot};

pub const OPS: &[OpEntry] = &[
    (&[PTO_GET_CTRL], compile_get_register),
    (&[PTO_SET_CTRL], compile_set_register),
    (&[PTO_SBITSET0, PTO_SBITSET1], compile_set_bit),
    (&[PTO_CTRL_STATE_GUARD], compile_guard),
    // It configures the scalar instruction `st_atomic`, which no op generates.
    (&[PTO_SET_STORE_ATOMIC_CFG], |context| context.get_scalar(fields::VALUE).map(drop)),
    (
        &[
            PTO_SET_ATOMIC_NONE,
            PTO_SET_ATOMIC_ADD,
            PTO_SET_ATOMIC_MAX,
            PTO_SET_ATOMIC_MIN,
            PTO_SET_ATOMIC_F32,
            PTO_SET_ATOMIC_F16,
            PTO_SET_ATOMIC_BF16,
            PTO_SET_ATOMIC_S32,
            PTO_SET_ATOMIC_S16,
            PTO_SET_ATOMIC_S8,
        ],
        compile_set_atomic,
    ),
];

fn compile_get_register(context: &mut OpContext) -> Result {
    let result = context.get_scalar(fields::RESULT)?;
    context.emit(move |machine| {
        machine.set_bits(result, machine.core.control_register);
        Ok(())
    })
}

fn compile_set_register(context: &mut OpContext) -> Result {
    let value = context.get_scalar(fields::VALUE)?;
    context.emit(move |machine| {
        machine.core.control_register = machine.get_bits(value);
        Ok(())
    })
}

fn compile_set_bit(context: &mut OpContext) -> Result {
    let word = context.get_scalar(fields::FIRST)?;
    let bit_index = context.get_scalar(fields::SECOND)?;
    let result = context.get_scalar(fields::RESULT)?;
    let bit = u64::from(context.op.kind() == PTO_SBITSET1);
    context.emit(move |machine| {
        let bit_index = machine.get_int(bit_index);
        if !(0..64).contains(&bit_index) {
            return machine.fail(format_args!("the bit index {bit_index} is not within 0..64"));
        }
        machine.set_bits(result, machine.get_bits(word) & !(1 << bit_index) | bit << bit_index);
        Ok(())
    })
}

/// Appends an instruction that replaces the bits `mask` of CTRL with those of `bits`.
fn emit_update(context: &mut OpContext, mask: i64, bits: i64) -> Result {
    context.emit(move |machine| {
        machine.core.control_register = machine.core.control_register & !mask as u64 | (bits & mask) as u64;
        Ok(())
    })
}

fn compile_set_atomic(context: &mut OpContext) -> Result {
    let (field, value) = ctrl::get_atomic_setting(context.op.kind()).expect("the table lists only atomic settings");
    emit_update(context, field.get_mask(), field.pack_value(value))
}

fn compile_guard(context: &mut OpContext) -> Result {
    let [mask, bits] = [fields::CONTROLLED_BITS, fields::REQUIRED_BITS].map(|name| context.find_int(name).unwrap_or(0));
    let saved_register: Slot<u64> = context.allocate_slot(size_of::<u64>())?.cast();
    context.emit(move |machine| {
        machine.set(saved_register, machine.core.control_register);
        Ok(())
    })?;
    emit_update(context, mask, bits)?;
    if let Some(body) = context.op.entry_block(0) {
        context.compile_block(body)?;
    }
    context.emit(move |machine| {
        machine.core.control_register = machine.get(saved_register);
        Ok(())
    })
}
