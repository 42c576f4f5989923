//! Sorting and merging of records.

use crate::harness::*;

/// A score and an index.
type Record = (f64, u32);

fn encode_records(ty: &str, records: &[Record]) -> Vec<u8> {
    let encode = |&(score, index): &Record| {
        let mut bytes = encode_values(ty, [score]);
        bytes.resize(4, 0);
        bytes.into_iter().chain(index.to_le_bytes())
    };
    records.iter().flat_map(encode).collect()
}

/// Records with equal scores, stably sorted in descending order within each group.
fn make_records(count: u32, group_size: usize) -> Vec<Record> {
    let mut records: Vec<Record> = (0..count).map(|index| (f64::from(index * 7 % 19) - 9.0, 1000 - index)).collect();
    sort_groups(&mut records, group_size);
    records
}

fn sort_groups(records: &mut [Record], group_size: usize) {
    records.chunks_mut(group_size).for_each(|group| group.sort_by(|lhs, rhs| rhs.0.total_cmp(&lhs.0)));
}

#[test]
fn group_sort_is_descending_and_stable() {
    let records = make_records(64, 1);
    for ty in ["f16", "f32"] {
        let mut input = encode_values("ui32", records.iter().map(|record| record.1.into()));
        input.extend(encode_values(ty, records.iter().map(|record| record.0)));
        let format_ops = |count| {
            format!(
                "%indices = pto.castptr %d0 : i64 -> !pto.ptr<ui32, ub>
                %scores = pto.castptr %d256 : i64 -> $p
                pto.vbitsort %out, %scores, %indices, %c{count} : $p, $p, !pto.ptr<ui32, ub>, index"
            )
        };
        let expected = make_output_bytes(0, &encode_records(ty, &make_records(64, 32)));
        assert_eq!(try_run_buffer_ops("a5", ty, &input, &format_ops(2)), Ok(expected));
        assert_error(try_run_buffer_ops("a5", ty, &input, &format_ops(256)), "`repeat_times` is 256");
    }
}

/// Merges lists of eight records, and stores the status at byte 1024 of the output.
fn run_merge(ty: &str, records: &[Record], config: u32) -> Vec<u8> {
    let mut ops = format!(
        "%list1 = pto.castptr %d64 : i64 -> $p
        %list2 = pto.castptr %d128 : i64 -> $p
        %list3 = pto.castptr %d192 : i64 -> $p
        pto.vmrgsort4 %out, %in, %list1, %list2, %list3, %d{}, %d{config} : $p, $p, $p, $p, $p, i64, i64
        pto.barrier <PIPE_ALL>
        %count0, %count1, %count2, %count3 = pto.get_vms4_sr : i16, i16, i16, i16
        %status = pto.castptr %d3072 : i64 -> !pto.ptr<i16, ub>\n",
        0x0008_0008_0008_0008_u64
    );
    for list in 0..4 {
        ops += &format!("pto.store %count{list}, %status[%c{list}] : !pto.ptr<i16, ub>, i16\n");
    }
    try_run_buffer_ops("a5", ty, &encode_records(ty, records), &ops).unwrap()
}

#[test]
fn merge_repeats_over_consecutive_lists() {
    for ty in ["f16", "f32"] {
        let mut records = make_records(64, 8);
        let output = run_merge(ty, &records, 0xF02);
        sort_groups(&mut records, 32);
        assert_eq!(output[..1024], make_output_bytes(0, &encode_records(ty, &records))[..1024]);
    }
}

#[test]
fn merge_stops_at_the_first_exhausted_list() {
    let records = make_records(32, 8);
    let mut merged = records[..24].to_vec();
    sort_groups(&mut merged, 24);
    let last_positions = [7, 15, 23].map(|index| merged.iter().position(|record| *record == records[index]).unwrap());
    merged.truncate(last_positions.into_iter().min().unwrap() + 1);
    let counts = records.chunks(8).map(|list| list.iter().filter(|record| merged.contains(record)).count() as f64);
    let mut expected = make_output_bytes(0, &encode_records("f32", &merged));
    expected[1024..1032].copy_from_slice(&encode_values("i16", counts));
    assert_eq!(run_merge("f32", &records, 0x1701), expected);
}
