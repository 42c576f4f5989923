//! Thread queries, and the registers that outlive a launch.

use std::ops::Range;

use ptobc::schema::fields;
use ptobc::schema::ops::*;

use super::{WARP_SIZE, get_thread_position};
use crate::ops::scalar::get_subblock_count;
use crate::program::{OpContext, OpEntry, Result, Scalar};

pub const OPS: &[OpEntry] = &[
    (&[PTO_GET_TID_X], |context| emit_thread_query(context, |counts, index| get_thread_position(counts, index)[0])),
    (&[PTO_GET_TID_Y], |context| emit_thread_query(context, |counts, index| get_thread_position(counts, index)[1])),
    (&[PTO_GET_TID_Z], |context| emit_thread_query(context, |counts, index| get_thread_position(counts, index)[2])),
    (&[PTO_GET_BLOCK_DIM_X], |context| emit_thread_query(context, |counts, _| counts[0])),
    (&[PTO_GET_BLOCK_DIM_Y], |context| emit_thread_query(context, |counts, _| counts[1])),
    (&[PTO_GET_BLOCK_DIM_Z], |context| emit_thread_query(context, |counts, _| counts[2])),
    (&[PTO_GET_LANEID], |context| emit_thread_query(context, |_, index| (index % WARP_SIZE).into())),
    (&[PTO_GET_LANEMASK_EQ], |context| emit_thread_query(context, |_, index| 1 << (index % WARP_SIZE))),
    (&[PTO_GET_LANEMASK_LT], |context| emit_thread_query(context, |_, index| !(-1 << (index % WARP_SIZE)))),
    (&[PTO_GET_LANEMASK_LE], |context| emit_thread_query(context, |_, index| !(-2 << (index % WARP_SIZE)))),
    (&[PTO_GET_LANEMASK_GT], |context| emit_thread_query(context, |_, index| -2 << (index % WARP_SIZE))),
    (&[PTO_GET_LANEMASK_GE], |context| emit_thread_query(context, |_, index| -1 << (index % WARP_SIZE))),
    (&[PTO_GET_BLOCK_IDX_X], |context| context.emit_query(|machine| machine.block_index.into())),
    // The blocks form a grid along the x axis.
    (&[PTO_GET_BLOCK_IDX_Y, PTO_GET_BLOCK_IDX_Z], |context| context.emit_query(|_| 0)),
    (&[PTO_GET_GRID_DIM_X], |context| context.emit_query(|machine| machine.environment.options.block_count.into())),
    (&[PTO_GET_GRID_DIM_Y, PTO_GET_GRID_DIM_Z], |context| context.emit_query(|_| 1)),
    (&[PTO_GET_VECCOREID], |context| {
        context.emit_query(|machine| {
            u64::from(machine.block_index) * u64::from(get_subblock_count(machine))
                + u64::from(machine.core.id.get_subblock())
        })
    }),
    (&[PTO_GET_CLOCK32, PTO_GET_CLOCK64], |context| context.emit_query(|machine| machine.step_count)),
    (&[PTO_KEEP], compile_keep),
    (&[PTO_RESUME], compile_resume),
];

/// `query` takes the launch's thread counts and the thread's linear index.
fn emit_thread_query(context: &mut OpContext, query: fn([i64; 3], u32) -> i64) -> Result {
    let result = context.get_scalar(fields::RESULT)?;
    context.emit(move |machine| {
        let thread_index = machine.get_thread_index()?;
        machine.set_int(result, query(machine.core.simt.dimensions.unwrap_or([1; 3]), thread_index));
        Ok(())
    })
}

/// The 32-bit slots that `value` occupies, from its low word.
fn get_slot_range(context: &OpContext, value: Scalar) -> Range<i64> {
    let first_slot = context.find_int(fields::SLOT).unwrap_or(0);
    first_slot..first_slot + i64::from(value.get_bit_width().div_ceil(32))
}

fn compile_keep(context: &mut OpContext) -> Result {
    let payload = context.get_scalar(fields::PAYLOAD)?;
    let slots = get_slot_range(context, payload);
    context.emit(move |machine| {
        let thread_index = machine.get_thread_index()?;
        let bits = machine.get_bits(payload);
        for (slot, word) in slots.clone().zip([bits as u32, (bits >> 32) as u32]) {
            machine.core.simt.kept_words.insert((thread_index, slot), word);
        }
        Ok(())
    })
}

fn compile_resume(context: &mut OpContext) -> Result {
    let result = context.get_scalar(fields::RESULT)?;
    let slots = get_slot_range(context, result);
    context.emit(move |machine| {
        let thread_index = machine.get_thread_index()?;
        let mut bits = 0;
        for slot in slots.clone().rev() {
            let word = machine.core.simt.kept_words.get(&(thread_index, slot)).copied();
            if word.is_none() && machine.has_checks() {
                return machine
                    .fail(format_args!("uninitialized read: no `pto.keep` of this thread wrote slot {slot}"));
            }
            bits = bits << 32 | u64::from(word.unwrap_or(0));
        }
        machine.set_bits(result, bits);
        Ok(())
    })
}
