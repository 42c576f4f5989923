//! Matmuls with MX scales.

use crate::kernel::*;
use crate::matmul::{Operands, add_all_forms, get_right_value};

const E8M0: &str = "!pto.f8E8M0";
const INNER_SIZE: usize = 128;
const GROUP_COUNT: usize = INNER_SIZE / 32;
const SIDES: [(&str, &str); 2] = [("left", ZZ), ("right", ", blayout=col_major, slayout=col_major")];

/// The exponent of the scale of a row of the left operand, for `side` 0, or of a column of the right one.
fn get_exponent(side: usize, line: usize, group: usize) -> f64 {
    ((line * (2 + side) + group * (1 + line / 16) + group / 2) % 3) as f64 - 1.0
}

fn get_scaled_product(row: usize, column: usize, get_factor: impl Fn(usize) -> f64) -> f64 {
    let get_scale = |index: usize| (get_exponent(0, row, index / 32) + get_exponent(1, column, index / 32)).exp2();
    (0..INNER_SIZE).map(|index| get_factor(index) * get_scale(index)).sum()
}

/// The biased exponents in the order of the view layout `layout`, after the lines and groups of `origin`.
fn arrange_scales(side: usize, line_count: usize, layout: &str, origin: Shape) -> Vec<f64> {
    let line_count = origin[0] + line_count;
    let pair_count = (origin[1] + GROUP_COUNT) / 2;
    let locate_pair = |index: usize| match layout {
        "mx_a_zz" | "mx_b_nn" => [index / 16 / pair_count * 16 + index % 16, index / 16 % pair_count],
        "mx_a_nd" | "mx_b_dn" => [index / pair_count, index % pair_count],
        _ => [index % line_count, index / line_count],
    };
    tabulate([line_count * pair_count, 2], |index, group| {
        let [line, pair] = locate_pair(index);
        let position = line.checked_sub(origin[0]).zip((2 * pair + group).checked_sub(origin[1]));
        position.map_or(0.0, |(line, group)| 127.0 + get_exponent(side, line, group))
    })
}

/// Loads `%left_scales` and `%right_scales` for 32 rows and columns with tile ops.
fn add_scale_tiles(kernel: &mut Kernel, view_layouts: [&str; 2]) {
    for (side, (space, layout)) in SIDES.into_iter().enumerate() {
        let shape = [[32, GROUP_COUNT], [GROUP_COUNT, 32]][side];
        let [staged, scales] = ["staged_scales", "scales"].map(|name| format!("{space}_{name}"));
        kernel.add_tile(&staged, "mat", shape, E8M0, &format!("{layout}, fractal=32"));
        kernel.add_tile(&scales, "scaling", shape, E8M0, &format!("{layout}, fractal=32"));
        let input = kernel.add_buffer(E8M0, &arrange_scales(side, 32, view_layouts[side], [16, 2]));
        let offsets = [[16, 2], [2, 16]][side];
        let strides =
            if view_layouts[side].ends_with("dn") { [1, offsets[0] + shape[0]] } else { [offsets[1] + shape[1], 1] };
        let view =
            kernel.add_view(input, [&offsets, &shape, &strides], &format!("#pto.layout<{}>", view_layouts[side]));
        kernel.add_op("tload", &[&view], &staged, "");
        kernel.add_op("tget_scale_addr", &[space], &scales, "");
        kernel.add_op("tmov", &[&staged], &scales, "");
    }
}

const INPUTS: [&str; 4] = ["left", "left_scales", "right", "right_scales"];

#[test]
fn tile_ops_load_scales_of_each_layout() {
    for view_layouts in [["mx_a_zz", "mx_b_nn"], ["mx_a_nd", "mx_b_nd"], ["mx_a_dn", "mx_b_dn"]] {
        let mut kernel = Kernel::default();
        Operands { element: "f8E5M2", sizes: [[32, INNER_SIZE, 32]; 2], ..Operands::F16 }.add_tiles(&mut kernel);
        add_scale_tiles(&mut kernel, view_layouts);
        kernel.add_op("tmatmul.mx", &INPUTS, "sums", "");
        let output = kernel.store_matrix("sums", "f32", [32, 32]);
        let get_element = |row, column| {
            get_scaled_product(row, column, |index| get_small_value(row, index) * get_right_value(index, column))
        };
        kernel.assert_outputs(TILE_STAGE, &[(output, tabulate([32, 32], get_element))]);
    }
}

#[test]
fn the_tiles_of_the_cube_core_count_4_bit_values() {
    const E2M1: &str = "!pto.f4E2M1x2";
    let get_code = |row: usize, column: usize| (row * 5 + column * 3 + row * column / 7) % 16;
    let decode = |code: usize| [0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0][code % 8] * if code < 8 { 1.0 } else { -1.0 };
    let mut kernel = Kernel::default();
    for (space, layout, shape) in [("left", NZ, [32, INNER_SIZE]), ("right", ZN, [INNER_SIZE, 64])] {
        let staged = format!("staged_{space}");
        let valid = if space == "left" { shape } else { [INNER_SIZE, 32] };
        kernel.add_tile(&staged, "mat", shape, E2M1, NZ);
        kernel.add_tile(space, space, valid, E2M1, layout);
        kernel.load_matrix(&staged, E2M1, [shape[0], shape[1] / 2], |row, pair| {
            (get_code(row, 2 * pair) + 16 * get_code(row, 2 * pair + 1)) as f64
        });
        kernel.add_op("textract", &[&staged, "%c0", "%c0"], space, "");
    }
    kernel.add_tile("sums", "acc", [32, 32], "f32", ACC);
    add_scale_tiles(&mut kernel, ["mx_a_zz", "mx_b_nn"]);
    kernel.add_op("tmatmul.mx", &INPUTS, "sums", "");
    let output = kernel.store_matrix("sums", "f32", [32, 32]);
    let get_element = |row, column| {
        get_scaled_product(row, column, |index| decode(get_code(row, index)) * decode(get_code(index, column)))
    };
    kernel.assert_outputs(TILE_STAGE, &[(output, tabulate([32, 32], get_element))]);
}

/// The compiler leaves the loads of scales to micro-ops.
#[test]
fn scaled_matmuls_and_gemvs_multiply_the_valid_parts() {
    for (names, physical_rows, row_count) in [
        (["tmatmul.mx", "tmatmul.mx.bias", "tmatmul.mx.acc"], 32, 21),
        (["tgemv.mx", "tgemv.mx.bias", "tgemv.mx.acc"], 16, 1),
    ] {
        let mut kernel = Kernel::default();
        let sizes = [[physical_rows, INNER_SIZE, 64], [row_count, INNER_SIZE, 45]];
        Operands { element: "f8E5M2", sizes, origin: 32, ..Operands::F16 }.add_tiles(&mut kernel);
        for (side, (space, layout)) in SIDES.into_iter().enumerate() {
            let shapes = sizes.map(|[rows, _, columns]| [[rows, GROUP_COUNT], [GROUP_COUNT, columns]][side]);
            kernel.add_dynamic_tile(
                &format!("{space}_scales"),
                "scaling",
                shapes,
                E8M0,
                &format!("{layout}, fractal=32"),
            );
            let mut values = arrange_scales(side, 64, "mx_a_zz", [0, 0]);
            if space == "right" {
                // A NaN scale in column 0. A matmul that saturates would give 0 there.
                values[0] = 255.0;
            }
            let input = kernel.add_buffer("f8E4M3FN", &values);
            let staged = format!("{space}_staged_scales");
            kernel.add_tile(&staged, "mat", [1, values.len()], "f8E4M3FN", "");
            let view = kernel.add_dense_view(input, &[1, values.len()], "");
            kernel.add_op("tload", &[&view], &staged, "");
            let (buffer, [first_size, second_size]) =
                [("l0a", [row_count, INNER_SIZE]), ("l0b", [INNER_SIZE, 45])][side];
            kernel.add_text(&format!(
                "%{space}_source = pto.tile_buf_addr %{staged} : !{staged} -> !pto.ptr<f8E4M3FN, l1>
                 %{space}_operand = pto.tile_buf_addr %{space} : !{space} -> !pto.ptr<f8E5M2, {buffer}>
                 pto.mte_l1_{buffer}_mx %{space}_source, %{space}_operand, %l{first_size}, %l{second_size}, %l0, %l0
                   : !pto.ptr<f8E4M3FN, l1>, !pto.ptr<f8E5M2, {buffer}>, i64, i64, i64, i64"
            ));
        }
        let get_element = |row, column| match column {
            0 => f64::NAN,
            _ => get_scaled_product(row, column, |index| get_small_value(row, index) * get_right_value(index, column)),
        };
        let expected =
            add_all_forms(&mut kernel, names, &INPUTS, "f32", [[physical_rows, 64], [row_count, 45]], get_element);
        kernel.assert_outputs(BOTH_STAGES, &expected);
    }
}
