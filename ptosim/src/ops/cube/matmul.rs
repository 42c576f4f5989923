//! Matrix multiplication on dense operands, shared by the tile ops and the micro-ops.

use ndarray::linalg::general_mat_mul;
use ndarray::{Array2, ArrayViewMut2, Axis};
use ptobc::target::control_words::ctrl;

use super::panels::collect_elements;
use crate::element::{Conversion, ElementType, Rounding, Saturation, decode_to_f32, round_to_tf32, to_f64};
use crate::machine::{Machine, Step};
use crate::ops::tile::Matrix;

/// The number of values along K that share an MX scale.
pub const SCALE_GROUP_SIZE: usize = 32;
/// A sum of this many products of 8-bit integers is exact in `f32`.
const EXACT_TERM_COUNT: usize = 256;
/// The multiplications that count as one step.
const PRODUCTS_PER_STEP: usize = 1024;

/// One operand, with a row for each row of the left matrix or each column of the right one.
#[derive(Clone, Copy)]
pub struct MatmulInput<'a> {
    /// Each row has at least K values. An element of a packed type is two values.
    pub values: &'a Matrix,
    /// Each row has one `f8E8M0` scale for each [`SCALE_GROUP_SIZE`] values.
    pub scales: Option<&'a Matrix>,
}

#[derive(Clone, Copy)]
pub struct Matmul {
    /// The number of values along K.
    pub inner_size: usize,
    /// The rounding of `f32` inputs to TF32.
    pub tf32_rounding: Option<Rounding>,
    /// Clamps infinite inputs and results to their type's finite range, and replaces NaN by 0.
    pub saturates: bool,
}

impl Matmul {
    /// The modes are those of `control_register`.
    pub fn new(inner_size: usize, control_register: u64) -> Self {
        let is_set = |bit: i64| control_register & bit as u64 != 0;
        let rounding = if is_set(ctrl::TF32_ROUNDS_AWAY) { Rounding::NearestAway } else { Rounding::NearestEven };
        Self {
            inner_size,
            tf32_rounding: is_set(ctrl::TF32).then_some(rounding),
            saturates: !is_set(ctrl::NO_SATURATION),
        }
    }

    /// Whether the cube unit multiplies these element types.
    pub fn supports_types(lhs: ElementType, rhs: ElementType, result: ElementType) -> bool {
        use ElementType::*;
        match (lhs, rhs, result) {
            (I8 | U8, I8 | U8, I32 | U32) => true,
            (F8E4M3 | F8E5M2, F8E4M3 | F8E5M2, F32) | (F4E1M2x2 | F4E2M1x2, F4E1M2x2 | F4E2M1x2, F32) => true,
            (F16 | Bf16 | F32 | Hif8, _, F32) => lhs == rhs,
            _ => false,
        }
    }

    /// Adds the product to `accumulator`, whose shape is the row counts of `lhs` and `rhs`. The element types must
    /// satisfy [`Self::supports_types`].
    pub fn accumulate(
        &self,
        machine: &mut Machine,
        lhs: MatmulInput,
        rhs: MatmulInput,
        accumulator: &mut Matrix,
    ) -> Step {
        let [row_count, column_count] = accumulator.shape;
        let product_count = row_count * column_count * self.inner_size;
        if product_count == 0 {
            return Ok(());
        }
        machine.count_steps((product_count / PRODUCTS_PER_STEP) as u64)?;
        let element_bits = 8 * lhs.values.element.get_byte_size() / lhs.values.element.get_value_count();
        machine.record_multiplies(product_count as u64, element_bits as u64);
        let inputs = [lhs, rhs];
        let values = inputs.map(|input| self.decode_values(input.values));
        if accumulator.element.is_integer() {
            accumulate_integers(&values, accumulator);
            return Ok(());
        }
        let mut sums: Vec<f32> = collect_elements(&accumulator.bytes);
        let is_scaled = inputs.iter().any(|input| input.scales.is_some());
        if !is_scaled {
            let mut view = ArrayViewMut2::from_shape(accumulator.shape, &mut sums).expect("a matrix has its shape");
            general_mat_mul(1.0, &values[0], &values[1].t(), 1.0, &mut view);
        }
        // An infinite or NaN input always gives such a sum. The range of MX scales exceeds that of `f32` products.
        if is_scaled || has_special_value(&sums) {
            let [lhs, rhs] = [0, 1].map(|side| self.widen_values(inputs[side], &values[side]));
            let initial_sums = accumulator.bytes.as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes));
            for ((sum, product), initial_sum) in sums.iter_mut().zip(&lhs.dot(&rhs.t())).zip(initial_sums) {
                if is_scaled || !sum.is_finite() {
                    let initial_sum = self.saturate_value(initial_sum.into(), f32::MAX.into());
                    *sum = self.saturate_value(initial_sum + product, f32::MAX.into()) as f32;
                }
            }
        }
        accumulator.bytes.copy_from_slice(bytemuck::cast_slice(&sums));
        Ok(())
    }

    fn decode_values(&self, matrix: &Matrix) -> Array2<f32> {
        let shape = [matrix.shape[0], matrix.shape[1] * matrix.element.get_value_count()];
        let mut values = vec![0.0; shape[0] * shape[1]];
        decode_to_f32(matrix.element, &matrix.bytes, &mut values);
        if let (ElementType::F32, Some(rounding)) = (matrix.element, self.tf32_rounding) {
            round_to_tf32(&mut values, rounding);
        }
        Array2::from_shape_vec(shape, values)
            .expect("a matrix has its shape")
            .slice_axis_move(Axis(1), (..self.inner_size).into())
    }

    /// The saturated and scaled `values` of `input`.
    fn widen_values(&self, input: MatmulInput, values: &Array2<f32>) -> Array2<f64> {
        let max_value = get_max_finite_value(input.values.element);
        let mut widened = values.mapv(|value| self.saturate_value(value.into(), max_value));
        for (mut row, scales) in
            widened.rows_mut().into_iter().zip(input.scales.into_iter().flat_map(Matrix::iter_rows))
        {
            for (mut group, &scale) in row.axis_chunks_iter_mut(Axis(0), SCALE_GROUP_SIZE).zip(scales) {
                group *= self.saturate_value(to_f64(ElementType::F8E8M0, scale.into()), f64::MAX);
            }
        }
        widened
    }

    fn saturate_value(&self, value: f64, max_value: f64) -> f64 {
        match (value.is_nan(), self.saturates) {
            (true, true) => 0.0,
            (true, false) => f64::NAN,
            (false, true) => value.clamp(-max_value, max_value),
            (false, false) => value,
        }
    }
}

/// Whether any of `values` is infinite or NaN. Only those carry into the sign bit, and the loop vectorizes.
fn has_special_value(values: &[f32]) -> bool {
    let add_exponent_unit = |value: &f32| value.abs().to_bits() + f32::MIN_POSITIVE.to_bits();
    values.iter().map(add_exponent_unit).fold(0, |all_bits, bits| all_bits | bits) >> 31 != 0
}

fn get_max_finite_value(element: ElementType) -> f64 {
    let saturate =
        Conversion::resolve_with_saturation(ElementType::F32, element, Rounding::NearestEven, Saturation::On);
    let infinity = f32::INFINITY.to_bits().into();
    saturate.map_or(f64::INFINITY, |saturate| to_f64(element, saturate.apply_bits(infinity))).min(f32::MAX.into())
}

fn accumulate_integers([lhs, rhs]: &[Array2<f32>; 2], accumulator: &mut Matrix) {
    let mut partial_sums = Array2::zeros(accumulator.shape);
    let axis = Axis(1);
    for (lhs, rhs) in lhs.axis_chunks_iter(axis, EXACT_TERM_COUNT).zip(rhs.axis_chunks_iter(axis, EXACT_TERM_COUNT)) {
        general_mat_mul(1.0, &lhs, &rhs.t(), 0.0, &mut partial_sums);
        let partial_sums = partial_sums.as_slice().expect("a new array is contiguous");
        for (sum, &partial_sum) in accumulator.bytes.as_chunks_mut().0.iter_mut().zip(partial_sums) {
            *sum = i32::from_le_bytes(*sum).wrapping_add(partial_sum as i32).to_le_bytes();
        }
    }
}
