//! Sorting, merging and histograms.

use crate::case::{Case, Layout};
use crate::number::*;

type Record = (f64, usize);

fn sort_descending(mut records: Vec<Record>) -> Vec<Record> {
    records.sort_by(|first, second| second.0.total_cmp(&first.0));
    records
}

fn get_record_length(element: Element) -> usize {
    8 / element.get_byte_size()
}

/// The element `column` of a row of `records`. An index is below 2^10, so that its bits are a number in every type.
fn get_record_element(element: Element, records: &[Record], column: usize) -> f64 {
    let (score, index) = records[column / get_record_length(element)];
    match column % get_record_length(element) * element.get_byte_size() {
        0 => score,
        4 => element.decode_bits(index as u64),
        _ => 0.0,
    }
}

#[test]
fn each_group_of_32_is_sorted_with_its_indices() {
    for (element, column_count, index_row_count) in [(F32, 96, 2), (F16, 64, 1), (F32, 75, 1), (F16, 139, 2)] {
        let get_score = |row, column| element.make_sample(0, row, column);
        let get_index = |row: usize, column: usize| 500 * (row % index_row_count) + column;
        let sorted_rows = [0, 1].map(|row| {
            let records =
                Vec::from_iter((0..column_count).map(|column| (get_score(row, column), get_index(row, column))));
            Vec::from_iter(records.chunks(32).flat_map(|group| sort_descending(group.to_vec())))
        });
        let layout = Layout::new_padded([2, column_count]);
        let result_shape = [2, column_count * get_record_length(element)];
        let result_layout =
            Layout { shape: [2, layout.shape[1] * get_record_length(element)], ..Layout::new_dense(result_shape) };
        Case::new("pto.tsort32 ins([a i tmp]) outs([out])")
            .add_source("a", element, layout, get_score)
            .add_source("i", U32, Layout::new_padded([index_row_count, column_count]), |row, column| {
                get_index(row, column) as f64
            })
            .add_scratch("tmp", element, layout)
            .add_scratch("out", element, result_layout)
            .expect_values(result_shape, |row, column| get_record_element(element, &sorted_rows[row], column))
            .skip_dynamic_form()
            .check_values();
    }
}

fn make_sorted_list(element: Element, seed: usize, record_count: usize) -> Vec<Record> {
    sort_descending((0..record_count).map(|index| (element.make_sample(seed, 0, index), 100 * seed + index)).collect())
}

fn add_records(case: Case, name: &'static str, element: Element, records: &[Record]) -> Case {
    let layout = Layout::new_dense([1, records.len() * get_record_length(element)]);
    case.add_source(name, element, layout, |_, column| get_record_element(element, records, column))
}

#[test]
fn each_four_blocks_are_merged() {
    for &element in FLOATS {
        let block_record_count = 64 / get_record_length(element);
        let records = Vec::from_iter((0..8).flat_map(|seed| make_sorted_list(element, seed, block_record_count)));
        let merged =
            Vec::from_iter(records.chunks(4 * block_record_count).flat_map(|group| sort_descending(group.to_vec())));
        add_records(Case::new("pto.tmrgsort ins([a length]) outs([out])"), "a", element, &records)
            .add_scalar("length", I32, 64.0)
            .add_result("out", element, Layout::new_dense([1, 512]), |_, column| {
                get_record_element(element, &merged, column)
            })
            .check_values();
    }
}

#[test]
fn tiles_are_merged_until_the_result_is_full_or_a_list_is_exhausted() {
    let cases = [(F32, 2, 56, false), (F16, 3, 96, false), (F32, 4, 16, false), (F32, 3, 96, true)];
    for (element, list_count, capacity, stops_when_exhausted) in cases {
        let names = &["a", "b", "c", "d"][..list_count];
        let lists = Vec::from_iter((0..list_count).map(|seed| make_sorted_list(element, seed, 24 + 8 * seed)));
        let merged = sort_descending(lists.concat());
        let is_last_of_list = |record: &Record| lists.iter().any(|list| list.last() == Some(record));
        let record_count =
            if stops_when_exhausted { merged.iter().position(is_last_of_list).unwrap() + 1 } else { capacity };
        let op = format!(
            "%counts = arith.constant dense<0> : vector<4xi16>
            pto.tmrgsort ins([{} tmp | exhausted = {stops_when_exhausted}]) outs(%out, %counts : !out, vector<4xi16>)",
            names.join(" ")
        );
        let record_length = get_record_length(element);
        let case =
            names.iter().zip(&lists).fold(Case::new(op), |case, (name, list)| add_records(case, name, element, list));
        case.add_scratch("tmp", element, Layout::new_dense([1, merged.len() * record_length]))
            .add_scratch("out", element, Layout::new_dense([1, capacity * record_length]))
            .expect_values([1, record_count * record_length], |_, column| get_record_element(element, &merged, column))
            .check_values();
    }
}

#[test]
fn a_histogram_is_cumulative_over_the_elements_with_the_expected_higher_bytes() {
    let forms = [
        (U16, 1, ""),
        (U16, 0, "{byte = 0 : i32}"),
        (U16, 0, "{isMSB = false}"),
        (U32, 3, "{byte = 3 : i32}"),
        (U32, 2, "{byte = 2 : i32}"),
        (U32, 0, "{byte = 0 : i32}"),
    ];
    for (element, byte_index, attributes) in forms {
        let layout = Layout { shape: [32, 288], ..Layout::new_dense([2, 267]) };
        let prefix_length = element.get_byte_size() - 1 - byte_index;
        let get_byte = |row, column, index: usize| {
            let hash = hash_position(index, row, column);
            if index == byte_index { hash % 256 } else { 10 * index + hash % 2 }
        };
        let get_expected_byte = |row: usize, index: usize| 10 * index + if element == U16 { row } else { index % 2 };
        let case = Case::new(format!("pto.thistogram ins([a i]) outs([out]) {attributes}")).add_source(
            "a",
            element,
            layout,
            |row, column| {
                (0..element.get_byte_size()).map(|index| get_byte(row, column, index) << (8 * index)).sum::<usize>()
                    as f64
            },
        );
        let case = if element == U16 {
            case.add_source("i", U8, Layout::new_column(2), |row, _| get_expected_byte(row, 1) as f64)
        } else {
            let row_count = prefix_length.max(1);
            let prefix_layout = Layout { shape: [row_count, 288], ..Layout::new_dense([row_count, 267]) };
            case.add_source("i", U8, prefix_layout, |row, _| get_expected_byte(0, 3 - row) as f64)
        };
        let samples = [0, 1].map(|row| {
            let has_prefix = |&column: &usize| {
                (1..=prefix_length)
                    .all(|step| get_byte(row, column, byte_index + step) == get_expected_byte(row, byte_index + step))
            };
            Vec::from_iter((0..267).filter(has_prefix).map(|column| get_byte(row, column, byte_index)))
        });
        let result_layout = Layout { shape: [32, 256], ..Layout::new_dense([2, 256]) };
        case.add_result("out", U32, result_layout, |row, bin| {
            samples[row].iter().filter(|&&sample| sample <= bin).count() as f64
        })
        .check_values();
    }
}
