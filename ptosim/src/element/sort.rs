//! Sorting and merging of records, and histograms.
//!
//! A record has a score, zero-extended to 4 bytes, and then a 4-byte index. The order is descending and stable. NaN is
//! above every number, and the two zeros are equal.

use std::cmp::Reverse;

use super::{ElementType, read_bits, to_f64};

pub const RECORD_BYTES: usize = 8;
pub const RECORD_INDEX_BYTES: usize = 4;

/// An integer that has the order of the score at the start of `record`.
fn get_sort_key(score_type: ElementType, record: &[u8]) -> i64 {
    let score = to_f64(score_type, read_bits(record, score_type.get_byte_size(), 0));
    let magnitude = score.abs().to_bits() as i64;
    match score {
        _ if score.is_nan() => i64::MAX,
        ..0.0 => -magnitude,
        _ => magnitude,
    }
}

/// Pairs each of `scores`, of at most 4 bytes, with its element of `indices`, and sorts them into `records`.
pub fn sort_records(score_type: ElementType, scores: &[u8], indices: &[u8], records: &mut [u8]) {
    let score_bytes = score_type.get_byte_size();
    let (records, _) = records.as_chunks_mut::<RECORD_BYTES>();
    let record_count = records.len().min(scores.len() / score_bytes).min(indices.len() / RECORD_INDEX_BYTES);
    let records = &mut records[..record_count];
    for (index, record) in records.iter_mut().enumerate() {
        let bits = read_bits(scores, score_bytes, index) | read_bits(indices, RECORD_INDEX_BYTES, index) << 32;
        *record = bits.to_le_bytes();
    }
    records.sort_by_cached_key(|record| Reverse(get_sort_key(score_type, record)));
}

/// Merges sorted `lists` of records into `records`, until that is full. A tie goes to the earlier list.
///
/// If `stops_when_exhausted`, the merge ends with the last record of any list. Returns the number of records that were
/// taken from each list.
pub fn merge_records<const LIST_COUNT: usize>(
    score_type: ElementType,
    lists: [&[u8]; LIST_COUNT],
    stops_when_exhausted: bool,
    records: &mut [u8],
) -> [usize; LIST_COUNT] {
    let lists = lists.map(|list| list.as_chunks::<RECORD_BYTES>().0);
    let get_key = |list: &[[u8; RECORD_BYTES]], index: usize| Some(get_sort_key(score_type, list.get(index)?));
    let mut consumed_counts = [0; LIST_COUNT];
    let mut head_keys = lists.map(|list| get_key(list, 0));
    for record in records.as_chunks_mut().0 {
        let largest = head_keys.iter().enumerate().min_by_key(|&(_, key)| Reverse(key));
        let Some((list_index, Some(_))) = largest else { break };
        *record = lists[list_index][consumed_counts[list_index]];
        consumed_counts[list_index] += 1;
        head_keys[list_index] = get_key(lists[list_index], consumed_counts[list_index]);
        if stops_when_exhausted && head_keys[list_index].is_none() {
            break;
        }
    }
    consumed_counts
}

/// For each byte value, the number of `samples` that equal it or, if `is_cumulative`, that are at most it.
pub fn compute_histogram(samples: impl IntoIterator<Item = u8>, is_cumulative: bool) -> [u32; 256] {
    let mut counts = [0; 256];
    for sample in samples {
        counts[usize::from(sample)] += 1;
    }
    if is_cumulative {
        for index in 1..counts.len() {
            counts[index] += counts[index - 1];
        }
    }
    counts
}
