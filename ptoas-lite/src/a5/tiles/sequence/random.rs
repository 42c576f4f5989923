//! `pto.trandom`: Philox 4x32 (Salmon et al., 2011). Each lane maps a 128-bit counter to four 32-bit words.

use ptobc::ir::{TypeId, ValueId};
use ptobc::schema::cases::ArithCmpi;
use ptobc::schema::ops::*;
use ptobc::schema::{Granularity, fields};

use crate::a5::masked_builder::{LaneType, MaskedBuilder};
use crate::a5::tiles::{ExpansionContext, Result};

const MULTIPLIERS: [u32; 2] = [0xD251_1F53, 0xCD9E_8D57];
const KEY_INCREMENTS: [u32; 2] = [0x9E37_79B9, 0xBB67_AE85];
const U32_LANE: LaneType = LaneType::Unsigned(32);

pub fn expand_random(context: &mut ExpansionContext) -> Result {
    let [tile] = context.get_contiguous_tiles([fields::DST])?;
    let round_count = context.get_int_attr(fields::ROUNDS).unwrap_or(10);
    context.require_supported(tile.element_bytes == 4, "for 32-bit elements")?;
    let u32_type = context.get_unsigned_type(4);
    let mask = context.create_full_mask(Granularity::B32);
    let [row_count, column_count] = tile.valid;
    let mut seeds = Vec::new();
    for name in [fields::KEY0, fields::KEY1, fields::COUNTER0, fields::COUNTER1, fields::COUNTER2, fields::COUNTER3] {
        let scalar = context.get_operand(name)?;
        let register = context.create_broadcast(scalar, TypeId::I32);
        seeds.push(context.create_vbitcast(register, u32_type));
    }
    let (key, counter) = seeds.split_at(2);
    let lane_indices = context.create_iota(TypeId::I32);
    let counter = increment_counter(&mut MaskedBuilder { builder: context, mask }, counter, lane_indices);

    // After the last batch of a row, the counter advances by the valid lane count of the row's last register.
    let last_column = context.create_add(column_count, -1);
    let last_lane = context.create_binary(ARITH_ANDI, last_column, tile.get_lane_count() - 1);
    let [tail_increment, full_increment] =
        [context.create_add(last_lane, 1), context.create_index(tile.get_lane_count())]
            .map(|increment| context.create_index_cast(TypeId::I32, increment));
    let zero = context.create_index(0);
    let one = context.create_index(1);
    let batch_size = context.create_index(4 * tile.get_lane_count());
    context.create_for([zero, row_count, one], &counter, |builder, row, counter| {
        builder.create_for([zero, column_count, batch_size], counter, |builder, column, counter| {
            let round_bounds = [zero, builder.create_index(round_count), one];
            let state = builder.create_for(round_bounds, &[counter, key].concat(), |builder, _, state| {
                create_philox_round(&mut MaskedBuilder { builder, mask }, state)
            });
            let [even, odd] = [0, 1].map(|index| builder.create_pair(PTO_VINTLV, &[state[index], state[index + 2]]));
            let words = [0, 1].map(|half| builder.create_pair(PTO_VINTLV, &[even[half], odd[half]]));
            tile.store_registers(builder, row, column, column_count, words.as_flattened());
            let next_column = builder.create_add(column, batch_size);
            let is_last_batch = builder.create_cmpi(ArithCmpi::Sge, [next_column, column_count]);
            let increment =
                builder.create_value(ARITH_SELECT, &[is_last_batch, tail_increment, full_increment], TypeId::I32);
            let increment = builder.create_broadcast(increment, TypeId::I32);
            increment_counter(&mut MaskedBuilder { builder, mask }, counter, increment)
        })
    });
    Ok(())
}

/// `state` and the result are the four counter words followed by the two key words.
fn create_philox_round(masked: &mut MaskedBuilder, state: &[ValueId]) -> Vec<ValueId> {
    debug_assert_eq!(state.len(), 6);
    let mut words = Vec::new();
    let mut key = Vec::new();
    for half in [0, 1] {
        let multiplier = masked.create_broadcast(U32_LANE, MULTIPLIERS[1 - half].into());
        let [low, high] = masked.builder.create_pair(PTO_VMULL, &[state[2 - 2 * half], multiplier, masked.mask]);
        let mixed = masked.create_op(PTO_VXOR, &[high, state[1 + 2 * half]]);
        words.extend([masked.create_op(PTO_VXOR, &[mixed, state[4 + half]]), low]);
        key.push(masked.create_scalar_op(PTO_VADDS, state[4 + half], KEY_INCREMENTS[half].into()));
    }
    [words, key].concat()
}

/// Adds the 32-bit `increment` to the multi-word `counter`, whose least significant word is first.
fn increment_counter(masked: &mut MaskedBuilder, counter: &[ValueId], increment: ValueId) -> Vec<ValueId> {
    let increment = masked.create_bitcast(increment, U32_LANE);
    let zeros = masked.create_broadcast(U32_LANE, 0.0);
    let mask = masked.mask;
    let result_types = [zeros, mask].map(|value| masked.builder.module.type_id(value));
    let mut carry = None;
    let mut sums = Vec::with_capacity(counter.len());
    for &word in counter {
        let results = match carry {
            None => masked.builder.create_op(PTO_VADDC, &[word, increment, mask], &result_types, &[]),
            Some(carry) => masked.builder.create_op(PTO_VADDCS, &[word, zeros, carry, mask], &result_types, &[]),
        };
        sums.push(results[0]);
        carry = Some(results[1]);
    }
    sums
}
