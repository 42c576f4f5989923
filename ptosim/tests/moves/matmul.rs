//! Matmuls and GEMVs, and the moves that load their operands.

use crate::kernel::*;

pub fn get_right_value(row: usize, column: usize) -> f64 {
    get_small_value(column + 3, row + 5)
}

/// An element of the product of [`get_small_value`] and [`get_right_value`].
pub fn get_product(row: usize, column: usize, inner_size: usize) -> f64 {
    (0..inner_size).map(|index| get_small_value(row, index) * get_right_value(index, column)).sum()
}

/// The tiles of a matmul, whose operands are windows of larger `mat` tiles unless `origin` is zero.
#[derive(Clone, Copy)]
pub struct Operands {
    pub element: &'static str,
    pub layout: &'static str,
    /// The physical and the valid M, K and N.
    pub sizes: [[usize; 3]; 2],
    pub origin: usize,
}

impl Operands {
    pub const F16: Self = Self { element: "f16", layout: NZ, sizes: [[48, 64, 48], [21, 40, 35]], origin: 0 };

    fn get_shapes(&self, row_axis: usize, column_axis: usize) -> [Shape; 2] {
        self.sizes.map(|sizes| [sizes[row_axis], sizes[column_axis]])
    }

    pub fn get_result_type(&self) -> &'static str {
        if self.element == "i8" { "i32" } else { "f32" }
    }

    /// Loads `%left` and `%right`, and allocates `%sums`.
    pub fn add_tiles(&self, kernel: &mut Kernel) {
        let left_layout = if kernel.is_a3 { ZZ } else { NZ };
        let get_values: [fn(usize, usize) -> f64; 2] = [get_small_value, get_right_value];
        for (side, (space, layout)) in [("left", left_layout), ("right", ZN)].into_iter().enumerate() {
            let shapes = self.get_shapes(side, side + 1);
            let staged_shapes = shapes.map(|shape| shape.map(|size| size + self.origin));
            let staged = format!("staged_{space}");
            kernel.add_dynamic_tile(&staged, "mat", staged_shapes, self.element, self.layout);
            kernel.add_dynamic_tile(space, space, shapes, self.element, layout);
            kernel.load_matrix(&staged, self.element, staged_shapes[0], |row, column| {
                row.checked_sub(self.origin)
                    .zip(column.checked_sub(self.origin))
                    .map_or(50.0, |(row, column)| get_values[side](row, column))
            });
            if self.origin == 0 {
                kernel.add_op("tmov", &[&staged], space, "");
            } else {
                let offset = kernel.add_dynamic_size(self.origin as i64);
                kernel.add_op("textract", &[&staged, &offset, &offset], space, "");
            }
        }
        kernel.add_dynamic_tile("sums", "acc", self.get_shapes(0, 2), self.get_result_type(), ACC);
    }

    /// A kernel that has the product in `%sums`.
    pub fn make_product_kernel(&self) -> Kernel {
        let mut kernel = Kernel::default();
        self.add_tiles(&mut kernel);
        kernel.add_op("tmatmul", &["left", "right"], "sums", "");
        kernel
    }
}

/// Loads `%bias` with the index of each column.
pub fn add_bias(kernel: &mut Kernel, element: &'static str, column_count: usize) {
    kernel.add_tile("staged_bias", "mat", [1, column_count], element, "");
    kernel.add_tile("bias", "bias", [1, column_count], element, "");
    kernel.load_matrix("staged_bias", element, [1, column_count], get_position_value);
    kernel.add_op("tmov", &["staged_bias"], "bias", "");
}

/// Runs an op, its `.bias` form and its `.acc` form, which are `names`, on `inputs`, and stores each result. Returns the buffers
/// and their expected elements.
pub fn add_all_forms(
    kernel: &mut Kernel,
    names: [&str; 3],
    inputs: &[&str],
    element: &'static str,
    [shape, valid]: [Shape; 2],
    get_product: impl Fn(usize, usize) -> f64,
) -> [(usize, Vec<f64>); 3] {
    add_bias(kernel, element, shape[1]);
    let forms = [
        (names[0], inputs.to_vec(), 1.0, 0.0),
        (names[1], [inputs, &["bias"]].concat(), 1.0, 1.0),
        (names[2], [&["sums"], inputs].concat(), 2.0, 1.0),
    ];
    forms.map(|(name, sources, product_count, bias_count)| {
        kernel.add_op(name, &sources, "sums", "");
        let get_sum = |row, column| product_count * get_product(row, column) + bias_count * column as f64;
        (kernel.store_matrix("sums", element, shape), tabulate_within(shape, valid, get_sum))
    })
}

#[test]
fn matmuls_multiply_the_valid_parts() {
    let wide_sizes = [[64, 64, 64], [19, 45, 33]];
    let cases = [
        Operands::F16,
        Operands { layout: ZN, origin: 16, ..Operands::F16 },
        Operands { element: "bf16", origin: 32, ..Operands::F16 },
        Operands { element: "f32", origin: 16, ..Operands::F16 },
        Operands { element: "f32", layout: ZN, ..Operands::F16 },
        Operands { element: "i8", sizes: wide_sizes, origin: 32, ..Operands::F16 },
        Operands { element: "i8", layout: ZN, sizes: wide_sizes, origin: 0 },
        Operands { element: "f8E5M2", sizes: wide_sizes, ..Operands::F16 },
    ];
    for (operands, is_a3) in cases.iter().map(|case| (case, false)).chain([(&cases[1], true), (&cases[5], true)]) {
        let mut kernel = Kernel::default();
        kernel.is_a3 = is_a3;
        operands.add_tiles(&mut kernel);
        let get_element = |row, column| get_product(row, column, operands.sizes[1][1]);
        let expected = add_all_forms(
            &mut kernel,
            ["tmatmul", "tmatmul.bias", "tmatmul.acc"],
            &["left", "right"],
            operands.get_result_type(),
            operands.get_shapes(0, 2),
            get_element,
        );
        kernel.assert_outputs(if is_a3 { TILE_STAGE } else { BOTH_STAGES }, &expected);
    }
}

#[test]
fn gemvs_multiply_one_row() {
    let operands = Operands { sizes: [[16, 64, 48], [1, 50, 35]], origin: 16, ..Operands::F16 };
    let mut kernel = Kernel::default();
    operands.add_tiles(&mut kernel);
    let get_element = |row, column| get_product(row, column, 50);
    let expected = add_all_forms(
        &mut kernel,
        ["tgemv", "tgemv.bias", "tgemv.acc"],
        &["left", "right"],
        "f32",
        operands.get_shapes(0, 2),
        get_element,
    );
    kernel.assert_outputs(BOTH_STAGES, &expected);
}

#[test]
fn a_column_major_view_loads_either_fractal_layout() {
    for layout in [NZ, ZN] {
        let mut kernel = Kernel::default();
        Operands { layout, ..Operands::F16 }.add_tiles(&mut kernel);
        let input = kernel.add_buffer("f16", &tabulate([48, 70], |column, row| -get_right_value(row, column)));
        let view = kernel.add_view(input, [&[0, 0], &[64, 48], &[1, 70]], "");
        kernel.add_op("tload", &[&view], "staged_right", "");
        kernel.add_op("tmov", &["staged_right"], "right", "");
        kernel.add_op("tmatmul", &["left", "right"], "sums", "");
        let output = kernel.store_matrix("sums", "f32", [48, 48]);
        let expected = tabulate_within([48, 48], [21, 35], |row, column| 0.0 - get_product(row, column, 40));
        kernel.assert_outputs(BOTH_STAGES, &[(output, expected)]);
    }
}

#[test]
fn tfillpad_zeroes_the_rest_of_a_mat_tile() {
    let mut kernel = Kernel::default();
    Operands { sizes: [[16, 32, 32]; 2], ..Operands::F16 }.add_tiles(&mut kernel);
    kernel.add_dynamic_tile("padded", "mat", [[32, 32]; 2], "f16", &format!("{NZ}, pad=1"));
    kernel.load_matrix("padded", "f16", [32, 32], get_right_value);
    kernel.add_text("pto.set_validshape %padded, %c21, %c16 : !padded");
    kernel.add_op("tfillpad", &["padded"], "padded", "");
    kernel.add_text("pto.set_validshape %padded, %c32, %c32 : !padded");
    kernel.add_op("tmov", &["padded"], "right", "");
    kernel.add_op("tmatmul", &["left", "right"], "sums", "");
    let output = kernel.store_matrix("sums", "f32", [16, 32]);
    let expected = tabulate([16, 32], |row, column| if column < 16 { get_product(row, column, 21) } else { 0.0 });
    kernel.assert_outputs(TILE_STAGE, &[(output, expected)]);
}

#[test]
fn operands_that_the_cube_unit_would_misread_are_errors() {
    let cases = [
        ("pto.set_validshape %left, %c5, %c40 : !left", "`lhs` has the fractal stride 32"),
        ("pto.set_validshape %left, %c21, %c0 : !left", "K, the valid columns of `lhs`, is 0"),
        (
            "pto.textract ins(%staged_right, SIZE, %c0 : !staged_right, index, index) outs(%right : !right)",
            "not multiples",
        ),
    ];
    for (text, expected) in cases {
        let mut kernel = Kernel::default();
        Operands::F16.add_tiles(&mut kernel);
        let size = kernel.add_dynamic_size(3);
        kernel.add_text(&text.replace("SIZE", &size));
        kernel.add_op("tmatmul", &["left", "right"], "sums", "");
        kernel.assert_error(expected);
    }
}
