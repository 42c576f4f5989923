//! Stores and moves from an accumulator.

use crate::kernel::*;
use crate::matmul::{Operands, get_product};

/// The product of [`Operands::F16`].
fn get_sum(row: usize, column: usize) -> f64 {
    get_product(row, column, 40)
}

#[test]
fn stores_convert_rectify_and_add() {
    type Transform = fn(f64) -> f64;
    let cases: [(_, _, Transform); 4] = [
        ("f16", "", |sum| sum),
        ("bf16", "{reluPreMode = #pto<relu_pre_mode normal_relu>}", |sum| sum.max(0.0)),
        ("f32", "{atomicType = #pto<atomic_type atomic_add>}", |sum| sum + UNWRITTEN),
        ("f16", "{atomicType = #pto<atomic_type atomic_add>}", |sum| sum + UNWRITTEN),
    ];
    for (element, attributes, transform) in cases {
        let mut kernel = Operands::F16.make_product_kernel();
        let output = kernel.add_output(element, 48 * 50);
        let view = kernel.add_view(output, [&[0, 0], &[48, 48], &[50, 1]], "");
        kernel.add_op("tstore", &["sums"], &view, attributes);
        let expected = tabulate_within([48, 50], [21, 35], |row, column| transform(get_sum(row, column)));
        kernel.assert_outputs(BOTH_STAGES, &[(output, expected)]);
    }
}

#[test]
fn stores_keep_the_matmul_stride_in_each_view_layout() {
    let mut kernel = Operands::F16.make_product_kernel();
    kernel.add_text("pto.set_validshape %sums, %c9, %c32 : !sums");
    let columns = kernel.add_output("f32", 48 * 50);
    let view = kernel.add_view(columns, [&[0, 0], &[48, 48], &[1, 50]], "");
    kernel.add_op("tstore", &["sums"], &view, "");
    let mut expected = vec![(columns, tabulate_within([48, 50], [32, 9], |column, row| get_sum(row, column)))];
    for width in [8, 16] {
        let fractals = kernel.add_output("f32", 32 * 32);
        let view = kernel.add_dense_view(fractals, &[1, 32 / width, 2, 16, width], "");
        kernel.add_op("tstore", &["sums"], &view, "");
        let get_element = |line: usize, column| {
            if line % 32 < 9 { get_sum(line % 32, line / 32 * width + column) } else { UNWRITTEN }
        };
        expected.push((fractals, tabulate([32 * 32 / width, width], get_element)));
    }
    kernel.assert_outputs(BOTH_STAGES, &expected);
}

/// Loads `%scales` with words that multiply by `get_scale` of their column, and give signed bytes.
pub fn add_scale_table(kernel: &mut Kernel, column_count: usize, get_scale: impl Fn(usize) -> f64) {
    kernel.add_tile("staged_scales", "mat", [1, 2 * column_count], "i32", "");
    kernel.add_tile_type("words", "mat", [1, column_count], "i64", "");
    kernel.add_tile("scales", "scaling", [1, column_count], "i64", "");
    kernel.load_matrix("staged_scales", "i32", [1, 2 * column_count], |_, index| {
        f64::from(if index % 2 == 0 { (get_scale(index / 2) as f32).to_bits() } else { 1 << 14 })
    });
    kernel.add_text("%words = pto.treshape %staged_scales : !staged_scales -> !words");
    kernel.add_op("tmov", &["words"], "scales", "");
}

#[test]
fn stores_scale_by_a_table_or_a_scalar() {
    let get_scale = |column: usize| [0.5, 2.0, 0.25][column % 3];
    let half_bits = 0.5f32.to_bits();
    for (element, is_table) in [("f16", true), ("i8", true), ("f16", false)] {
        let mut kernel = Operands::F16.make_product_kernel();
        add_scale_table(&mut kernel, 48, get_scale);
        let output = kernel.add_output(element, 48 * 48);
        let view = kernel.add_dense_view(output, &[48, 48], "");
        let scale = if is_table { " fp %scales : !scales".into() } else { format!(", %l{half_bits} : i64") };
        kernel.add_text(&format!("pto.tstore ins(%sums : !sums{scale}) outs(%{view} : !{view})"));
        let expected = tabulate_within([48, 48], [21, 35], |row, column| {
            let value = get_sum(row, column) * if is_table { get_scale(column) } else { 0.5 };
            if element == "i8" { value.round_ties_even().clamp(-128.0, 127.0) } else { value }
        });
        kernel.assert_outputs(if is_table { BOTH_STAGES } else { TILE_STAGE }, &[(output, expected)]);
    }
}

/// The `mat` tile is read back through a multiplication by the identity.
#[test]
fn windows_move_to_mat() {
    for (op, [first_row, first_column], [row_offset, column_offset]) in
        [("tmov", [0, 0], [0, 0]), ("textract", [3, 16], [0, 0]), ("tinsert", [0, 0], [5, 16])]
    {
        let mut kernel = Operands { sizes: [[48, 64, 48], [21, 40, 32]], ..Operands::F16 }.make_product_kernel();
        let shape = if op == "textract" { [16, 16] } else { [48, 48] };
        let moved = if op == "textract" { shape } else { [21, 32] };
        kernel.add_tile("target", "mat", shape, "f16", NZ);
        kernel.load_matrix("target", "f16", shape, |_, _| 7.0);
        let [row, column] = [first_row + row_offset, first_column + column_offset]
            .map(|offset: usize| kernel.add_dynamic_size(offset as i64));
        kernel.add_op(op, &["sums", &row, &column][..if op == "tmov" { 1 } else { 3 }], "target", "");
        kernel.add_tile("staged_identity", "mat", shape, "f16", NZ);
        kernel.add_tile("identity", "right", shape, "f16", ZN);
        kernel.add_tile("factor", "left", shape, "f16", NZ);
        kernel.add_tile("copy", "acc", shape, "f32", ACC);
        kernel.load_matrix("staged_identity", "f16", shape, |row, column| f64::from(u8::from(row == column)));
        kernel.add_op("tmov", &["staged_identity"], "identity", "");
        kernel.add_op("tmov", &["target"], "factor", "");
        kernel.add_op("tmatmul", &["factor", "identity"], "copy", "");
        let output = kernel.store_matrix("copy", "f32", shape);
        let expected =
            tabulate(shape, |row, column| match [row.wrapping_sub(row_offset), column.wrapping_sub(column_offset)] {
                [row, column] if row < moved[0] && column < moved[1] => get_sum(row + first_row, column + first_column),
                _ => 7.0,
            });
        kernel.assert_outputs(BOTH_STAGES, &[(output, expected)]);
    }
}

/// Stores `%part` of each vector core to its half of a new buffer, and returns the index of that.
pub fn store_part_of_each_core(kernel: &mut Kernel, element: &'static str, shape: Shape) -> usize {
    let output = kernel.add_output(element, 2 * shape[0] * shape[1]);
    let view = kernel.add_dense_view(output, &[2, shape[0], shape[1]], "");
    kernel.add_text(&format!(
        "%subblock{output} = pto.get_subblock_idx
         %index{output} = arith.index_cast %subblock{output} : i64 to index
         %half{output} = pto.partition_view %{view}_parent, offsets = [%index{output}, %c0, %c0], sizes = [%c1, %c{}, %c{}] : !{view}_parent -> !{view}
         pto.tstore ins(%part : !part) outs(%half{output} : !{view})",
        shape[0], shape[1]
    ));
    output
}

#[test]
fn windows_move_to_the_vector_cores() {
    let cases = [
        ("single_mode_vec1", [20, 32], [0, 0]),
        ("dual_mode_split_m", [10, 32], [10, 0]),
        ("dual_mode_split_n", [20, 16], [0, 16]),
    ];
    for (mode, part_shape, second_origin) in cases {
        let mut kernel = Operands { sizes: [[32, 64, 32], [20, 40, 32]], ..Operands::F16 }.make_product_kernel();
        kernel.add_tile_type("part", "vec", [32, 32], "f32", ", valid=?x?");
        let allocation = |[rows, columns]: Shape| {
            format!("%part = pto.alloc_tile addr = %l0 valid_row = %c{rows} valid_col = %c{columns} : !part")
        };
        kernel.add_text(&allocation([32, 32]));
        kernel.add_op(
            "tinsert",
            &["sums", "%c0", "%c0"],
            "part",
            &format!("{{accToVecMode = #pto.acc_to_vec_mode<{mode}>}}"),
        );
        kernel.add_text("pto.set_intra_block <PIPE_FIX>, 0\npto.set_intra_block <PIPE_FIX>, 16");
        kernel.end_cube_function();
        let is_single = second_origin == [0, 0];
        kernel.add_text(&allocation(part_shape));
        kernel.add_text("pto.wait_intra_block <PIPE_MTE3>, 0");
        if is_single {
            kernel.add_text(
                "%core = pto.get_subblock_idx
                 %core_index = arith.index_cast %core : i64 to index
                 %rows = arith.muli %core_index, %c20 : index
                 pto.set_validshape %part, %rows, %c32 : !part",
            );
        }
        let output = store_part_of_each_core(&mut kernel, "f32", [32, 32]);
        let first_part = tabulate_within([32, 32], if is_single { [0, 0] } else { part_shape }, get_sum);
        let second_part = tabulate_within([32, 32], part_shape, |row, column| {
            get_sum(row + second_origin[0], column + second_origin[1])
        });
        kernel.assert_outputs(BOTH_STAGES, &[(output, [first_part, second_part].concat())]);
    }
}
