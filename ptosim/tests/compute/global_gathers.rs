//! `pto.mgather` and `pto.mscatter`, on a table of 4 rows and 8 columns.

use ptosim::Options;

use crate::common::{Stage, format_kernel, make_buffer, try_run_kernel};

const INDICES: [i32; 8] = [3, 0, 3, 6, 1, 37, 2, -1];

fn make_table() -> Vec<i32> {
    (100..132).collect()
}

/// Runs `op` on the view `%table`, the tile `%indices`, and the tile `%values` of `row_count` rows, which starts as 0, 1,
/// 2 and so on. Returns the table and the values.
fn run_op(op: &str, row_count: usize, indices: [i32; 8]) -> Result<[Vec<i32>; 2], String> {
    let mut body = String::new();
    for size in [0, 1, 4, 8] {
        body += &format!("%c{size} = arith.constant {size} : index\n");
    }
    for (name, row_count) in [("table", 4), ("index", 1), ("value", row_count)] {
        let view = format!("!pto.tensor_view<{row_count}x8xi32>");
        body += &format!(
            "%{name}_view = pto.make_tensor_view %{name}_buffer, shape = [%c{row_count}, %c8], strides = [%c8, %c1] : {view}
            %{name} = pto.partition_view %{name}_view, offsets = [%c0, %c0], sizes = [%c{row_count}, %c8] : {view} -> !{name}\n"
        );
    }
    body += &format!(
        "%indices = pto.alloc_tile : !indices
        %values = pto.alloc_tile : !values
        pto.tload ins(%index : !index) outs(%indices : !indices)
        pto.tload ins(%value : !value) outs(%values : !values)
        {op}
        pto.tstore ins(%values : !values) outs(%value : !value)"
    );
    let text = format!(
        "!table = !pto.partition_tensor_view<4x8xi32>
        !index = !pto.partition_tensor_view<1x8xi32>
        !value = !pto.partition_tensor_view<{row_count}x8xi32>
        !indices = !pto.tile_buf<vec, 1x8xi32>
        !values = !pto.tile_buf<vec, {row_count}x8xi32>\n{}",
        format_kernel(
            "%table_buffer: !pto.ptr<i32, gm>, %index_buffer: !pto.ptr<i32, gm>, %value_buffer: !pto.ptr<i32, gm>",
            &body
        )
    );
    let inputs =
        [make_buffer(&make_table()), make_buffer(&indices), make_buffer(&Vec::from_iter(0..8 * row_count as i32))];
    let outputs = try_run_kernel(&text, Stage::Prepared, &inputs, &Options::default())?;
    Ok([outputs.get_elements(0), outputs.get_elements(2)])
}

/// The `coalesce` case, the row count of the values, and the number of elements that an index selects.
const UNITS: [(&str, usize, usize); 2] = [("row", 8, 8), ("elem", 1, 1)];

fn resolve_index(policy: &str, index: i32, capacity: usize) -> Option<usize> {
    let index = index as u32 as usize;
    match policy {
        "clamp" => Some(index.min(capacity - 1)),
        "wrap" => Some(index % capacity),
        _ => (index < capacity).then_some(index),
    }
}

fn format_gather(coalesce: &str, policy: &str) -> String {
    format!(
        "pto.mgather ins(%table, %indices : !table, !indices) outs(%values : !values)
        {{coalesce = #pto<coalesce {coalesce}>, gatherOob = #pto<gather_oob {policy}>}}"
    )
}

#[test]
fn a_gather_reads_rows_or_elements() {
    for (coalesce, row_count, unit_length) in UNITS {
        for policy in ["clamp", "wrap", "zero"] {
            let get_expected = |position: usize| {
                let index = resolve_index(policy, INDICES[position / unit_length], 32 / unit_length);
                index.map_or(0, |index| make_table()[index * unit_length + position % unit_length])
            };
            let expected = [make_table(), (0..8 * row_count).map(get_expected).collect()];
            assert_eq!(
                run_op(&format_gather(coalesce, policy), row_count, INDICES).unwrap(),
                expected,
                "{coalesce} {policy}"
            );
        }
    }
}

#[test]
fn a_scatter_applies_its_indices_in_order() {
    type Combine = fn(i32, i32) -> i32;
    let forms: [(&str, &str, Combine); 4] = [
        ("skip", "none", |_, value| value),
        ("clamp", "add", i32::wrapping_add),
        ("wrap", "min", i32::min),
        ("skip", "max", i32::max),
    ];
    for (coalesce, row_count, unit_length) in UNITS {
        for (policy, atomic, combine) in forms {
            let op = format!(
                "pto.mscatter ins(%values, %indices : !values, !indices) outs(%table : !table) {{coalesce = #pto<coalesce {coalesce}>,
                scatterAtomicOp = #pto<scatter_atomic_op {atomic}>, scatterOob = #pto<scatter_oob {policy}>}}"
            );
            let mut expected = make_table();
            for position in 0..8 * row_count {
                if let Some(index) = resolve_index(policy, INDICES[position / unit_length], 32 / unit_length) {
                    let element = &mut expected[index * unit_length + position % unit_length];
                    *element = combine(*element, position as i32);
                }
            }
            assert_eq!(run_op(&op, row_count, INDICES).unwrap()[0], expected, "{coalesce} {policy} {atomic}");
        }
    }
}

#[test]
fn an_index_outside_the_view_is_an_error_without_a_policy() {
    let op = format_gather("elem", "undefined");
    assert_eq!(run_op(&op, 1, [31; 8]).unwrap()[1], [131; 8]);
    assert!(run_op(&op, 1, INDICES).unwrap_err().contains("index 37 is not below 32"));
}
