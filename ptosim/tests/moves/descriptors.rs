//! Allocation, valid shapes, subviews, reshapes, and the queries of tiles and views.

use crate::kernel::*;

/// A kernel with the loaded 8x32 tile `%whole`.
fn make_loaded_kernel() -> Kernel {
    let mut kernel = Kernel::default();
    kernel.add_tile("whole", "vec", [8, 32], "f32", "");
    kernel.load_matrix("whole", "f32", [8, 32], get_position_value);
    kernel
}

/// Stores the `index` values `names` to a new buffer, and returns its index.
fn store_indices(kernel: &mut Kernel, names: &[&str]) -> usize {
    let buffer = kernel.add_output("i32", names.len());
    for (index, name) in names.iter().enumerate() {
        kernel.add_text(&format!(
            "%{name}_word = arith.index_cast %{name} : index to i32
             pto.store %{name}_word, %p{buffer}[%c{index}] : !pto.ptr<i32>, index, i32"
        ));
    }
    buffer
}

#[test]
fn set_validshape_changes_queries_and_stores() {
    let mut kernel = Kernel::default();
    kernel.add_dynamic_tile("tile", "vec", [[8, 32], [7, 29]], "f32", "");
    kernel.load_matrix("tile", "f32", [8, 32], get_position_value);
    let width = kernel.add_dynamic_size(11);
    kernel.add_text(&format!(
        "%rows, %columns = pto.get_validshape %tile : !tile
         pto.set_validshape %tile, %c3, {width} : !tile
         %new_rows = pto.tile_valid_rows %tile : !tile -> index
         %new_columns = pto.tile_valid_cols %tile : !tile -> index"
    ));
    let sizes = store_indices(&mut kernel, &["rows", "columns", "new_rows", "new_columns"]);
    let output = kernel.store_matrix("tile", "f32", [8, 32]);
    let expected = tabulate_within([8, 32], [3, 11], get_position_value);
    kernel.assert_outputs(BOTH_STAGES, &[(sizes, vec![7.0, 29.0, 3.0, 11.0]), (output, expected)]);
}

#[test]
fn a_copied_descriptor_has_its_own_valid_shape() {
    let mut kernel = Kernel::default();
    kernel.add_dynamic_tile("tile", "vec", [[4, 8], [4, 7]], "f32", "");
    kernel.add_alias("copy", "!tile");
    kernel.load_matrix("tile", "f32", [4, 8], get_position_value);
    kernel.add_text("%copy = pto.copy_tile_descriptor %tile : !tile\npto.set_validshape %copy, %c2, %c3 : !tile");
    let expected = [("tile", [4, 7]), ("copy", [2, 3])].map(|(name, valid)| {
        (kernel.store_matrix(name, "f32", [4, 8]), tabulate_within([4, 8], valid, get_position_value))
    });
    kernel.assert_outputs(TILE_STAGE, &expected);
}

#[test]
fn nested_subviews_keep_the_parent_stride() {
    let mut kernel = make_loaded_kernel();
    let [row, width] = [2, 5].map(|value| kernel.add_dynamic_size(value));
    kernel.add_tile_type("outer", "vec", [4, 24], "f32", "");
    kernel.add_tile_type("inner", "vec", [2, 8], "f32", ", valid=2x?");
    kernel.add_text(&format!(
        "%outer = pto.subview %whole[{row}, %c8] sizes [4, 24] : !whole -> !outer
         %inner = pto.subview %outer[%c1, %c16] sizes [2, 8] valid [%c2, {width}] : !outer -> !inner"
    ));
    let output = kernel.store_matrix("inner", "f32", [2, 8]);
    let expected = tabulate_within([2, 8], [2, 5], |row, column| get_position_value(row + 3, column + 24));
    kernel.assert_outputs(BOTH_STAGES, &[(output, expected)]);
}

#[test]
fn reshapes_and_bitcasts_keep_the_bytes() {
    let mut kernel = make_loaded_kernel();
    kernel.add_tile_type("reshaped", "vec", [16, 16], "f32", "");
    kernel.add_tile_type("bits", "vec", [8, 32], "i32", "");
    kernel.add_text(
        "%reshaped = pto.treshape %whole : !whole -> !reshaped\n%bits = pto.bitcast %whole : !whole -> !bits",
    );
    let reshaped = kernel.store_matrix("reshaped", "f32", [16, 16]);
    let bits = kernel.store_matrix("bits", "i32", [8, 32]);
    let values = tabulate([8, 32], get_position_value);
    let expected_bits = values.iter().map(|&value| (value as f32).to_bits().into()).collect();
    kernel.assert_outputs(BOTH_STAGES, &[(reshaped, values), (bits, expected_bits)]);
}

#[test]
fn a_reshaped_row_inherits_its_valid_size_as_a_column() {
    let mut kernel = Kernel::default();
    kernel.add_dynamic_tile("row", "vec", [[1, 16], [1, 11]], "f32", "");
    kernel.load_matrix("row", "f32", [1, 16], get_position_value);
    kernel.add_tile_type("column", "vec", [16, 1], "f32", &format!(", valid=?x?{DN}"));
    kernel.add_text("%column = pto.treshape %row : !row -> !column");
    let output = kernel.store_matrix("column", "f32", [16, 1]);
    kernel.assert_outputs(BOTH_STAGES, &[(output, tabulate_within([16, 1], [11, 1], |row, _| row as f64))]);
}

#[test]
fn slots_and_selects_choose_a_tile_at_run_time() {
    let mut kernel = Kernel::default();
    kernel.add_tile_type("slot0", "vec", [2, 8], "f32", "");
    kernel.add_alias("slots", "!pto.multi_tile_buf<!slot0, count=3>");
    for name in ["slot1", "slot2", "indexed", "selected"] {
        kernel.add_alias(name, "!slot0");
    }
    kernel.add_text("%slots = pto.alloc_multi_tile : !slots");
    for slot in 0..3 {
        kernel.add_text(&format!("%slot{slot} = pto.multi_tile_get %slots[%c{slot}] : !slots -> !slot0"));
        kernel.load_matrix(&format!("slot{slot}"), "f32", [2, 8], |row, column| {
            get_position_value(row + 2 * slot, column)
        });
    }
    let index = kernel.add_dynamic_size(2);
    kernel.add_text(&format!(
        "%indexed = pto.multi_tile_get %slots[{index}] : !slots -> !slot0
         %is_zero = arith.cmpi eq, {index}, %c0 : index
         %selected = arith.select %is_zero, %slot0, %slot1 : !slot0"
    ));
    let expected = [("indexed", 4), ("selected", 2)].map(|(name, first_row)| {
        (
            kernel.store_matrix(name, "f32", [2, 8]),
            tabulate([2, 8], |row, column| get_position_value(row + first_row, column)),
        )
    });
    kernel.assert_outputs(BOTH_STAGES, &expected);
}

#[test]
fn tassign_moves_its_operand() {
    let mut kernel = Kernel::default();
    kernel.add_tile_type("whole", "vec", [4, 8], "f32", "");
    kernel.add_tile_type("row", "vec", [1, 8], "f32", "");
    kernel.add_text("%whole = pto.alloc_tile addr = %l256 : !whole\n%row = pto.declare_tile -> !row");
    kernel.load_matrix("whole", "f32", [4, 8], get_position_value);
    let expected = [1, 3].map(|row| {
        kernel.add_text(&format!("%assigned{row} = pto.tassign %row, %l{} : !row -> !row", 256 + 32 * row));
        (kernel.store_matrix("row", "f32", [1, 8]), tabulate([1, 8], |_, column| get_position_value(row, column)))
    });
    kernel.assert_outputs(BOTH_STAGES, &expected);
}

#[test]
fn elements_are_accessed_by_offset_and_by_pointer() {
    let mut kernel = make_loaded_kernel();
    let offset = kernel.add_dynamic_size(70);
    kernel.add_text(&format!(
        "%by_offset = pto.tgetval ins(%whole, {offset} : !whole, index) outs : f32
         pto.tsetval ins(%c33, %by_offset : index, f32) outs(%whole : !whole)
         %pointer = pto.tile_buf_addr %whole : !whole -> !pto.ptr<f32, ub>
         %by_pointer = pto.load %pointer[%c255] : !pto.ptr<f32, ub>, index -> f32
         pto.tsetval ins(%c2, %by_pointer : index, f32) outs(%whole : !whole)"
    ));
    let output = kernel.store_matrix("whole", "f32", [8, 32]);
    let mut expected = tabulate([8, 32], get_position_value);
    expected[33] = expected[70];
    expected[2] = expected[255];
    kernel.assert_outputs(BOTH_STAGES, &[(output, expected)]);
}

#[test]
fn views_report_their_sizes_strides_and_address() {
    let mut kernel = Kernel::default();
    let input = kernel.add_buffer("i32", &tabulate([1, 400], get_position_value));
    let view = kernel.add_view(input, [&[1, 2, 3], &[2, 4, 6], &[100, 10, 1]], "");
    let axis = kernel.add_dynamic_size(1);
    kernel.add_text(&format!(
        "%extent = pto.get_tensor_view_dim %{view}, {axis} : !{view} -> index
         %stride = pto.get_tensor_view_stride %{view}, %c0 : !{view} -> index
         %pointer = pto.tensor_view_addr %{view} : !{view} -> !pto.ptr<i32, gm>
         %word = pto.load %pointer[%c0] : !pto.ptr<i32, gm>, index -> i32
         %first = arith.index_cast %word : i32 to index"
    ));
    let output = store_indices(&mut kernel, &["extent", "stride", "first"]);
    kernel.assert_outputs(BOTH_STAGES, &[(output, vec![4.0, 100.0, 123.0])]);
}

#[test]
fn invalid_descriptors_are_errors() {
    let cases = [
        (9, "%tile = pto.alloc_tile valid_row = SIZE valid_col = %c8 : !dynamic", "valid shape 9x8 is not within"),
        (-1, "%tile = pto.alloc_tile valid_row = SIZE valid_col = %c8 : !dynamic", "valid shape -1x8 is not within"),
        (5, "%part = pto.subview %whole[SIZE, %c0] sizes [4, 32] : !whole", "exceeds the parent's shape"),
        (256, "%value = pto.tgetval ins(%whole, SIZE : !whole, index) outs : f32", "element 256 of 256"),
        (
            2,
            "%slots = pto.alloc_multi_tile : !slots\n%slot = pto.multi_tile_get %slots[SIZE] : !slots -> !whole",
            "slot 2 of 2",
        ),
        (0, "%tile = pto.declare_tile -> !whole\npto.tmov ins(%whole : !whole) outs(%tile : !whole)", "has no address"),
    ];
    for (size, text, expected) in cases {
        let mut kernel = make_loaded_kernel();
        kernel.add_tile_type("dynamic", "vec", [8, 32], "f32", ", valid=?x?");
        kernel.add_alias("slots", "!pto.multi_tile_buf<!whole, count=2>");
        let size = kernel.add_dynamic_size(size);
        kernel.add_text(&text.replace("SIZE", &size));
        kernel.assert_error(expected);
    }
}
