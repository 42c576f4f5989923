//! `pto.trandom`: the Philox 4x32 generator (Salmon et al., 2011).

use ptobc::schema::fields;
use ptobc::schema::ops::*;
use ptobc::target::REGISTER_BYTES;

use crate::ops::tile::Matrix;
use crate::program::{OpContext, OpEntry, Result};

pub const OPS: &[OpEntry] = &[(&[PTO_TRANDOM], compile_random)];

const LANE_COUNT: usize = REGISTER_BYTES as usize / size_of::<u32>();
const WORDS_PER_COUNTER: usize = 4;

fn compute_philox(counter: u128, mut key: [u32; 2], round_count: i64) -> [u32; WORDS_PER_COUNTER] {
    let mut words = [0, 32, 64, 96].map(|shift| (counter >> shift) as u32);
    for _ in 0..round_count {
        let first = u64::from(words[0]) * 0xD251_1F53;
        let second = u64::from(words[2]) * 0xCD9E_8D57;
        words = [
            (second >> 32) as u32 ^ words[1] ^ key[0],
            second as u32,
            (first >> 32) as u32 ^ words[3] ^ key[1],
            first as u32,
        ];
        key = [key[0].wrapping_add(0x9E37_79B9), key[1].wrapping_add(0xBB67_AE85)];
    }
    words
}

/// The distance between the first counters of two rows: one for each lane of each batch of four registers, except that
/// the last batch counts the valid lanes of the row's last register.
fn get_row_increment(column_count: usize) -> usize {
    let last_column = column_count.saturating_sub(1);
    last_column / (WORDS_PER_COUNTER * LANE_COUNT) * LANE_COUNT + last_column % LANE_COUNT + 1
}

fn compile_random(context: &mut OpContext) -> Result {
    let destination = context.get_tile(fields::DST)?;
    let key = [context.get_scalar(fields::KEY0)?, context.get_scalar(fields::KEY1)?];
    let counter_names = [fields::COUNTER0, fields::COUNTER1, fields::COUNTER2, fields::COUNTER3];
    let counter_words = counter_names.into_iter().map(|name| context.get_scalar(name)).collect::<Result<Vec<_>>>()?;
    let round_count = context.find_int(fields::ROUNDS).unwrap_or(10);
    context.emit(move |machine| {
        let [row_count, column_count] = machine.get_operand_shape(destination);
        let key = key.map(|word| machine.get_bits(word) as u32);
        let counter =
            counter_words.iter().rfold(0, |counter, &word| counter << 32 | u128::from(machine.get_bits(word)));
        let words = (0..row_count).flat_map(|row| {
            let counters = (row * get_row_increment(column_count)..).map(|index| counter.wrapping_add(index as u128));
            counters.flat_map(|counter| compute_philox(counter, key, round_count)).take(column_count).map(u64::from)
        });
        machine.write_result(destination, &Matrix::from_bits(destination.element, [row_count, column_count], words))
    })
}
