//! Moves, transposes and padding within the vector buffer.

use crate::kernel::*;

#[test]
fn tmov_copies_the_common_valid_part() {
    let mut kernel = Kernel::default();
    kernel.add_dynamic_tile("source", "vec", [[8, 80], [5, 77]], "f32", "");
    kernel.add_dynamic_tile("copy", "vec", [[8, 80], [7, 70]], "f32", "");
    kernel.load_matrix("source", "f32", [8, 80], get_position_value);
    kernel.load_matrix("copy", "f32", [8, 80], |_, _| UNWRITTEN);
    kernel.add_op("tmov", &["source"], "copy", "");
    let output = kernel.store_matrix("copy", "f32", [8, 80]);
    kernel.assert_outputs(BOTH_STAGES, &[(output, tabulate_within([8, 80], [5, 70], get_position_value))]);
}

#[test]
fn windows_are_extracted_and_inserted_at_any_offset() {
    for (element, source_origin, destination_origin) in
        [("f32", [3, 5], [1, 19]), ("f16", [2, 32], [7, 16]), ("i8", [1, 31], [4, 3])]
    {
        let mut kernel = Kernel::default();
        kernel.add_tile("source", "vec", [12, 160], element, "");
        kernel.add_dynamic_tile("window", "vec", [[8, 96], [5, 75]], element, "");
        kernel.add_tile("target", "vec", [12, 160], element, "");
        kernel.load_matrix("source", element, [12, 160], get_small_value);
        kernel.load_matrix("target", element, [12, 160], |_, _| UNWRITTEN);
        for (op, source, destination, origin) in
            [("textract", "source", "window", source_origin), ("tinsert", "window", "target", destination_origin)]
        {
            let [row, column] = origin.map(|offset: usize| kernel.add_dynamic_size(offset as i64));
            kernel.add_op(op, &[source, &row, &column], destination, "");
        }
        let output = kernel.store_matrix("target", element, [12, 160]);
        let expected = tabulate([12, 160], |row, column| {
            match [row.wrapping_sub(destination_origin[0]), column.wrapping_sub(destination_origin[1])] {
                [row @ ..5, column @ ..75] => get_small_value(row + source_origin[0], column + source_origin[1]),
                _ => UNWRITTEN,
            }
        });
        kernel.assert_outputs(BOTH_STAGES, &[(output, expected)]);
    }
}

#[test]
fn a_window_outside_its_tile_is_an_error() {
    for row in [-1, 5] {
        let mut kernel = Kernel::default();
        kernel.add_tile("source", "vec", [8, 8], "f32", "");
        kernel.add_tile("window", "vec", [4, 8], "f32", "");
        let row = kernel.add_dynamic_size(row);
        kernel.add_op("textract", &["source", &row, "%c0"], "window", "");
        kernel.assert_error("out of bounds");
    }
}

#[test]
fn ttrans_transposes_the_valid_part() {
    for (element, shape, valid) in [
        ("f32", [16, 72], [13, 70]),
        ("f32", [16, 8], [16, 8]),
        ("f16", [144, 16], [136, 8]),
        ("i8", [32, 64], [24, 40]),
        ("i8", [64, 32], [33, 5]),
    ] {
        let mut kernel = Kernel::default();
        let [transposed_shape, transposed_valid] = [shape, valid].map(|[rows, columns]: Shape| [columns, rows]);
        kernel.add_dynamic_tile("source", "vec", [shape, valid], element, "");
        kernel.add_dynamic_tile("result", "vec", [transposed_shape, transposed_valid], element, "");
        kernel.load_matrix("source", element, shape, get_small_value);
        kernel.add_op("ttrans", &["source"], "result", "");
        let output = kernel.store_matrix("result", element, transposed_shape);
        let expected = tabulate_within(transposed_shape, transposed_valid, |row, column| get_small_value(column, row));
        kernel.assert_outputs(BOTH_STAGES, &[(output, expected)]);
    }
}

#[test]
fn tfillpad_pads_to_the_physical_width() {
    for (element, source_shape, pad, pad_value) in
        [("f32", [8, 160], 3, f64::NEG_INFINITY), ("i16", [6, 80], 2, 32767.0), ("i8", [6, 96], 1, 0.0)]
    {
        let mut kernel = Kernel::default();
        kernel.add_dynamic_tile("source", "vec", [source_shape, [5, 70]], element, "");
        kernel.add_dynamic_tile("padded", "vec", [[8, 160], [7, 160]], element, &format!(", pad={pad}"));
        kernel.load_matrix("source", element, source_shape, get_small_value);
        kernel.add_op("tfillpad", &["source"], "padded", "");
        let output = kernel.store_matrix("padded", element, [8, 160]);
        let get_element = |row, column| if row < 5 && column < 70 { get_small_value(row, column) } else { pad_value };
        kernel.assert_outputs(BOTH_STAGES, &[(output, tabulate_within([8, 160], [7, 160], get_element))]);
    }
}

#[test]
fn tmov_converts_rows_to_fractals() {
    let mut kernel = Kernel::default();
    kernel.add_tile("rows", "vec", [32, 16], "f32", "");
    kernel.add_tile("fractals", "vec", [32, 16], "f32", NZ);
    kernel.load_matrix("rows", "f32", [32, 16], get_position_value);
    kernel.add_op("tmov", &["rows"], "fractals", "");
    let output = kernel.add_output("f32", 512);
    let view = kernel.add_dense_view(output, &[1, 2, 2, 16, 8], "");
    kernel.add_op("tstore", &["fractals"], &view, "");
    let expected = tabulate([64, 8], |line, column| get_position_value(line % 32, line / 32 * 8 + column));
    kernel.assert_outputs(TILE_STAGE, &[(output, expected)]);
}

#[test]
fn tmov_repacks_scales_into_fractals() {
    let get_scale = |line: usize, group: usize| (1 + line * 4 + group) as f64;
    for (groups_rows, line_count) in [(false, 20), (true, 32)] {
        let mut kernel = Kernel::default();
        kernel.add_tile("storage", "vec", [1, 128], "ui8", ZZ);
        kernel.add_tile("scratch", "vec", [1, 96], "ui8", "");
        if groups_rows {
            kernel.add_tile("scales", "vec", [4, 32], "ui8", "");
            kernel.load_matrix("scales", "ui8", [4, 32], |group, line| get_scale(line, group));
            kernel.add_text("pto.tmov ins(%scales : !scales, %scratch : !scratch) outs(%storage : !storage) {grpAxis = #pto<mx_group_axis axis0>}");
        } else {
            kernel.add_tile("scales", "vec", [1, 128], "ui8", ", valid=1x80");
            kernel.load_matrix("scales", "ui8", [1, 80], |_, index| get_scale(index / 4, index % 4));
            kernel.add_tile_type("fractals", "vec", [32, 4], "ui8", &format!(", valid=20x4{ZZ}"));
            kernel.add_text("%fractals = pto.treshape %storage : !storage -> !fractals");
            kernel.add_text("pto.tmov ins(%scales : !scales, %scratch : !scratch) outs(%fractals : !fractals)");
        }
        let output = kernel.store_matrix("storage", "ui8", [1, 128]);
        let expected = tabulate([4, 32], |fractal, index| match fractal / 2 * 16 + index / 2 {
            line if line < line_count => get_scale(line, fractal % 2 * 2 + index % 2),
            _ => 0.0,
        });
        kernel.assert_outputs(TILE_STAGE, &[(output, expected)]);
    }
}
