//! Transfers between global memory and the vector buffer, and the debugging ops.

use crate::common::Stage;
use crate::kernel::*;

#[test]
fn loads_and_stores_move_the_valid_part_of_a_window() {
    for (element, valid, view_shape) in
        [("f32", [5, 19], [8, 32]), ("i16", [8, 32], [3, 17]), ("i8", [7, 1], [8, 32]), ("f16", [0, 9], [8, 32])]
    {
        for is_column_major in [false, true] {
            let orient = |[first, second]: Shape| if is_column_major { [second, first] } else { [first, second] };
            let mut kernel = Kernel::default();
            kernel.add_dynamic_tile(
                "tile",
                "vec",
                [orient([8, 32]), orient(valid)],
                element,
                if is_column_major { DN } else { "" },
            );
            let input = kernel.add_buffer(element, &tabulate([12, 50], get_small_value));
            let output = kernel.add_output(element, 8 * 40);
            let source = kernel.add_view(input, [&orient([2, 7]), &orient(view_shape), &orient([50, 1])], "");
            let destination = kernel.add_view(output, [&[0, 0], &orient(view_shape), &orient([40, 1])], "");
            kernel.add_op("tload", &[&source], "tile", "");
            kernel.add_op("tstore", &["tile"], &destination, "");
            let moved = [0, 1].map(|axis| valid[axis].min(view_shape[axis]));
            let expected = tabulate_within([8, 40], moved, |row, column| get_small_value(row + 2, column + 7));
            kernel.assert_outputs(BOTH_STAGES, &[(output, expected)]);
        }
    }
}

#[test]
fn the_leading_axes_of_a_view_count_rows() {
    let mut kernel = Kernel::default();
    kernel.add_dynamic_tile("tile", "vec", [[24, 8], [22, 5]], "f32", "");
    let input = kernel.add_buffer("f32", &tabulate([1, 2000], get_position_value));
    let view = kernel.add_view(input, [&[0, 1, 0, 1, 2], &[2, 2, 2, 3, 5], &[1000, 200, 70, 10, 1]], "");
    kernel.add_op("tload", &[&view], "tile", "");
    let output = kernel.store_matrix("tile", "f32", [24, 8]);
    let get_offset =
        |row: usize, column| 212 + row / 12 * 1000 + row / 6 % 2 * 200 + row / 3 % 2 * 70 + row % 3 * 10 + column;
    kernel.assert_outputs(
        BOTH_STAGES,
        &[(output, tabulate_within([24, 8], [22, 5], |row, column| get_offset(row, column) as f64))],
    );
}

#[test]
fn an_nz_tile_has_the_bytes_of_its_fractal_columns() {
    let mut kernel = Kernel::default();
    kernel.add_tile("tile", "vec", [32, 24], "f32", NZ);
    let input = kernel.add_buffer("f32", &tabulate([4, 400], get_position_value));
    let output = kernel.add_output("f32", 768);
    let source = kernel.add_view(input, [&[0, 1, 1, 0, 0], &[1, 3, 2, 16, 8], &[1600, 400, 128, 8, 1]], "");
    let destination = kernel.add_dense_view(output, &[1, 3, 2, 16, 8], "");
    kernel.add_op("tload", &[&source], "tile", "");
    kernel.add_text("%value = pto.tgetval ins(%tile, %c300 : !tile, index) outs : f32\npto.tsetval ins(%c0, %value : index, f32) outs(%tile : !tile)");
    kernel.add_op("tstore", &["tile"], &destination, "");
    let mut expected = tabulate([3, 256], |row, column| get_position_value(row + 1, column + 128));
    expected[0] = expected[300];
    kernel.assert_outputs(BOTH_STAGES, &[(output, expected)]);
}

#[test]
fn a_load_pads_the_last_block_of_each_row() {
    for (pad, pad_value) in [(1, 0.0), (2, f64::INFINITY), (3, f64::NEG_INFINITY)] {
        let mut kernel = Kernel::default();
        kernel.add_dynamic_tile("tile", "vec", [[2, 24], [2, 24]], "f32", &format!(", pad={pad}"));
        kernel.load_matrix("tile", "f32", [2, 24], |_, _| 7.0);
        kernel.load_matrix("tile", "f32", [2, 11], get_position_value);
        let output = kernel.store_matrix("tile", "f32", [2, 24]);
        let expected = tabulate([2, 24], |row, column| match column {
            ..11 => get_position_value(row, column),
            11..16 => pad_value,
            _ => 7.0,
        });
        kernel.assert_outputs(BOTH_STAGES, &[(output, expected)]);
    }
}

#[test]
fn one_row_fills_a_view_of_the_same_size() {
    let mut kernel = Kernel::default();
    kernel.add_tile("tile", "vec", [1, 32], "f32", "");
    kernel.load_matrix("tile", "f32", [1, 32], get_position_value);
    let output = kernel.add_output("f32", 40);
    let view = kernel.add_view(output, [&[0, 0], &[4, 8], &[10, 1]], "");
    kernel.add_op("tstore", &["tile"], &view, "");
    kernel.assert_outputs(
        BOTH_STAGES,
        &[(output, tabulate_within([4, 10], [4, 8], |row, column| (row * 8 + column) as f64))],
    );
}

#[test]
fn an_atomic_store_adds() {
    let mut kernel = Kernel::default();
    kernel.add_dynamic_tile("tile", "vec", [[4, 8], [3, 5]], "i32", "");
    kernel.load_matrix("tile", "i32", [4, 8], get_position_value);
    let output = kernel.add_output("i32", 32);
    let view = kernel.add_dense_view(output, &[4, 8], "");
    kernel.add_op("tstore", &["tile"], &view, "{atomicType = #pto<atomic_type atomic_add>}");
    let expected = tabulate_within([4, 8], [3, 5], |row, column| UNWRITTEN + get_position_value(row, column));
    kernel.assert_outputs(TILE_STAGE, &[(output, expected)]);
}

#[test]
fn invalid_views_are_errors() {
    for (op, strides, expected) in
        [("tload", [16, 2], "stride 2"), ("tload", [100, 1], "out of bounds"), ("tprefetch", [100, 1], "out of bounds")]
    {
        let mut kernel = Kernel::default();
        kernel.add_tile("tile", "vec", [4, 8], "f32", "");
        let input = kernel.add_output("f32", 64);
        let view = kernel.add_view(input, [&[0, 0], &[4, 8], &strides], "");
        kernel.add_op(op, &[&view], "tile", "");
        kernel.assert_error(expected);
    }
}

#[test]
fn a_prefetch_overwrites_its_scratch_tile() {
    let mut kernel = Kernel::default();
    kernel.add_tile("tile", "vec", [2, 8], "f32", "");
    let input = kernel.add_buffer("f32", &tabulate([2, 8], get_position_value));
    let view = kernel.add_dense_view(input, &[2, 8], "");
    kernel.add_op("tprefetch", &[&view], "tile", "");
    let output = kernel.store_matrix("tile", "f32", [2, 8]);
    kernel.assert_outputs(TILE_STAGE, &[(output, tabulate([2, 8], get_position_value))]);
}

#[test]
fn a_dump_has_a_header_and_the_valid_elements() {
    let mut kernel = Kernel::default();
    kernel.add_dynamic_tile("tile", "vec", [[4, 8], [2, 3]], "i32", "");
    kernel.load_matrix("tile", "i32", [4, 8], get_position_value);
    let output = kernel.add_output("i32", 22);
    let view = kernel.add_dense_view(output, &[2, 3], "");
    kernel.add_op("tdump", &["tile"], &view, "");
    let header = [0x3044_5450, 1, 4, 6, 2, 4, 8, -1, -1, 64, 0, 0, 0, 0, 0, 0].map(f64::from);
    kernel.assert_outputs(TILE_STAGE, &[(output, [&header[..], &tabulate([2, 3], get_position_value)].concat())]);
}

#[test]
fn both_stages_print_the_elements_of_a_tile() {
    let mut kernel = Kernel::default();
    kernel.add_tile("tile", "vec", [2, 8], "f32", "");
    kernel.load_matrix("tile", "f32", [2, 8], |row, column| get_small_value(row, column) / 4.0);
    kernel.add_text("pto.tprint ins(%tile : !tile)");
    for &stage in BOTH_STAGES {
        let text = kernel.run_at(stage).printed_text;
        let heading = "=== [TPRINT Tile] Data Type: float32, Layout: ND, TileType: Vec ===\n  Shape: [2, 8], Valid Shape: [2, 8]\n";
        let numbers = text.strip_prefix(heading).expect(&text).split_whitespace();
        let numbers: Vec<f64> = numbers.map(|number| number.parse().unwrap()).collect();
        assert_eq!(numbers, tabulate([2, 8], |row, column| get_small_value(row, column) / 4.0));
    }
}

#[test]
fn printing_marks_the_valid_shape_and_the_batches() {
    let mut kernel = Kernel::default();
    kernel.add_dynamic_tile("tile", "vec", [[2, 8], [2, 8]], "i32", "");
    kernel.load_matrix("tile", "i32", [2, 8], get_position_value);
    let input = kernel.add_buffer("f32", &[0.5, -1.25, f64::NAN, 3.0]);
    let view = kernel.add_dense_view(input, &[2, 1, 2], "");
    kernel.add_text(&format!(
        "pto.set_validshape %tile, %c1, %c7 : !tile
         pto.tprint ins(%tile : !tile)
         pto.tprint ins(%{view} : !{view}) {{printFormat = #pto<print_format width8_precision2>}}"
    ));
    let expected = "\
=== [TPRINT Tile] Data Type: int32, Layout: ND, TileType: Vec ===
  Shape: [2, 8], Valid Shape: [1, 7]
       0        1        2        3        4        5        6|        7
-------- -------- -------- -------- -------- -------- --------| --------
    1000     1001     1002     1003     1004     1005     1006|     1007
=== [TPRINT GlobalTensor] Data Type: float32, Layout: ND ===
  Shape: [1, 1, 2, 1, 2]
  Batch [0, 0, 0]:
    0.50    -1.25
  Batch [0, 0, 1]:
     nan     3.00
";
    assert_eq!(kernel.run_at(Stage::Prepared).printed_text, expected);
}
