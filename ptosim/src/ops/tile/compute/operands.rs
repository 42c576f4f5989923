//! The operands of compute ops, and the kernels and matrix accessors that the ops share.

use ptobc::schema::{FieldName, Target};
use ptobc::target::{BLOCK_BYTES, TileLayout};

use crate::element::{
    BinaryKernel, BinaryOp, CompareKernel, Comparison, Conversion, ElementType, Rounding, UnaryKernel, UnaryOp, fill,
    read_bits, sign_extend, write_bits,
};
use crate::machine::{Machine, Step};
use crate::ops::tile::{Matrix, Tile, TileOperand};
use crate::program::{OpContext, Result, Scalar};

/// A scalar operand, converted to the element type of its op as by a C++ cast.
#[derive(Clone, Copy)]
pub struct ScalarInput {
    scalar: Scalar,
    conversion: Option<Conversion>,
    element: ElementType,
}

#[derive(Clone, Copy)]
pub enum Input {
    Tile(TileOperand),
    Scalar(ScalarInput),
}

pub fn is_a5(context: &OpContext) -> bool {
    context.module.target() == Some(Target::A5)
}

fn require_kernel<T>(context: &OpContext, kernel: Option<T>, element: ElementType) -> Result<T> {
    context.require_some(kernel, format_args!("on `{element}` elements"))
}

pub fn resolve_unary(context: &OpContext, op: UnaryOp, element: ElementType) -> Result<UnaryKernel> {
    require_kernel(context, UnaryKernel::resolve(op, element), element)
}

pub fn resolve_binary(context: &OpContext, op: BinaryOp, element: ElementType) -> Result<BinaryKernel> {
    require_kernel(context, BinaryKernel::resolve(op, element), element)
}

pub fn resolve_compare(context: &OpContext, comparison: Comparison, element: ElementType) -> Result<CompareKernel> {
    require_kernel(context, CompareKernel::resolve(comparison, element), element)
}

pub fn resolve_conversion(
    context: &OpContext,
    [source, result]: [ElementType; 2],
    rounding: Rounding,
    saturates: bool,
) -> Result<Conversion> {
    let conversion = Conversion::resolve(source, result, rounding, saturates);
    context.require_some(conversion, format_args!("from `{source}` to `{result}`"))
}

/// The conversion of a C++ cast. `None` if the types are equal.
pub fn resolve_cast(context: &OpContext, source: ElementType, result: ElementType) -> Result<Option<Conversion>> {
    let rounding = if result.is_integer() { Rounding::Truncate } else { Rounding::NearestEven };
    (source != result).then(|| resolve_conversion(context, [source, result], rounding, false)).transpose()
}

pub fn get_scalar_input(context: &mut OpContext, name: FieldName, element: ElementType) -> Result<ScalarInput> {
    let conversion = resolve_cast(context, context.get_element_type(name)?, element)?;
    Ok(ScalarInput { scalar: context.get_scalar(name)?, conversion, element })
}

/// The tile operand `name`, which must have elements of type `element`.
pub fn get_tile_of(context: &mut OpContext, name: FieldName, element: ElementType) -> Result<TileOperand> {
    let tile = context.get_tile(name)?;
    if tile.element != element {
        return context.reject(format_args!("expected `{element}` elements in `{name}`, found `{}`", tile.element));
    }
    Ok(tile)
}

pub fn get_tile_group(context: &mut OpContext, name: FieldName) -> Result<Vec<TileOperand>> {
    context.get_operand_group(name).iter().map(|&value| context.get_value_tile(value)).collect()
}

pub fn get_input(context: &mut OpContext, name: FieldName, element: ElementType) -> Result<Input> {
    if context.get_type(name)?.element().is_some() {
        get_tile_of(context, name, element).map(Input::Tile)
    } else {
        get_scalar_input(context, name, element).map(Input::Scalar)
    }
}

impl ScalarInput {
    pub fn get_bits(&self, machine: &Machine) -> u64 {
        let bits = machine.get_bits(self.scalar);
        self.conversion.map_or(bits, |conversion| conversion.apply_bits(bits))
    }
}

impl Input {
    /// A scalar is repeated to `shape`.
    pub fn read_matrix(&self, machine: &mut Machine, shape: [usize; 2]) -> Step<Matrix> {
        match self {
            &Self::Tile(tile) => machine.read_operand(tile, shape),
            Self::Scalar(scalar) => Ok(Matrix::new_filled(scalar.element, shape, scalar.get_bits(machine))),
        }
    }
}

impl Machine<'_> {
    pub(super) fn get_operand_shape(&self, operand: TileOperand) -> [usize; 2] {
        self.get(operand.slot).valid.map(|size| size as usize)
    }

    /// Reads the first `shape` rows and columns with vector loads.
    pub(super) fn read_operand(&mut self, operand: TileOperand, shape: [usize; 2]) -> Step<Matrix> {
        let tile = self.get_tile(operand);
        self.check_vector_alignment(&tile, shape)?;
        self.read_matrix(&tile, shape)
    }

    /// Writes the first rows and columns with vector stores.
    pub(super) fn write_result(&mut self, operand: TileOperand, matrix: &Matrix) -> Step {
        let tile = self.get_tile(operand);
        self.check_vector_alignment(&tile, matrix.shape)?;
        self.write_matrix(&tile, matrix)
    }

    /// One value per row may have any address.
    fn check_vector_alignment(&self, tile: &Tile, shape: [usize; 2]) -> Step {
        let is_vector_access = tile.geometry.layout == TileLayout::RowMajor && shape[0] > 0 && shape[1] > 1;
        if is_vector_access { self.check_alignment(tile.address, BLOCK_BYTES) } else { Ok(()) }
    }
}

impl Matrix {
    /// `values` has the bits of the elements in row-major order.
    pub(super) fn from_bits(element: ElementType, shape: [usize; 2], values: impl IntoIterator<Item = u64>) -> Self {
        let mut matrix = Self::new_zeroed(element, shape);
        for (index, bits) in (0..shape[0] * shape[1]).zip(values) {
            write_bits(&mut matrix.bytes, element.get_byte_size(), index, bits);
        }
        matrix
    }

    /// The zero-extended elements in row-major order.
    pub(super) fn iter_bits(&self) -> impl Iterator<Item = u64> + Clone {
        let byte_size = self.element.get_byte_size();
        (0..self.shape[0] * self.shape[1]).map(move |index| read_bits(&self.bytes, byte_size, index))
    }

    /// The values of integer elements in row-major order.
    pub(super) fn iter_integers(&self) -> impl Iterator<Item = i64> {
        let bit_width = if self.element.is_signed_integer() { 8 * self.element.get_byte_size() as u32 } else { 64 };
        self.iter_bits().map(move |bits| sign_extend(bits, bit_width))
    }

    pub(super) fn map_unary(&self, kernel: &UnaryKernel) -> Self {
        let mut result = Self::new_zeroed(self.element, self.shape);
        kernel.apply(&self.bytes, &mut result.bytes);
        result
    }

    /// `rhs` has the same shape.
    pub(super) fn zip_binary(&self, kernel: &BinaryKernel, rhs: &Self) -> Self {
        let mut result = Self::new_zeroed(self.element, self.shape);
        kernel.apply(&self.bytes, &rhs.bytes, &mut result.bytes);
        result
    }

    /// One byte for each element: 1 where the comparison with `rhs` is true, else 0.
    pub(super) fn zip_compare(&self, kernel: &CompareKernel, rhs: &Self) -> Self {
        let mut result = Self::new_zeroed(ElementType::U8, self.shape);
        kernel.apply(&self.bytes, &rhs.bytes, &mut result.bytes);
        result
    }

    /// Replaces each element whose byte in `flags` is not 0 by that of `other`.
    pub(super) fn replace_flagged(&mut self, flags: &Self, other: &Self) {
        let byte_size = self.element.get_byte_size();
        for (index, _) in flags.bytes.iter().enumerate().filter(|(_, flag)| **flag != 0) {
            write_bits(&mut self.bytes, byte_size, index, read_bits(&other.bytes, byte_size, index));
        }
    }

    /// Applies `conversion`, whose result has the type `element`. Neither type is packed.
    pub(super) fn convert_elements(self, conversion: Option<Conversion>, element: ElementType) -> Self {
        let Some(conversion) = conversion else { return self };
        let mut result = Self::new_zeroed(element, self.shape);
        conversion.apply(&self.bytes, &mut result.bytes);
        result
    }

    /// Repeats each row to `column_count` columns.
    pub(super) fn repeat_columns(&self, column_count: usize) -> Self {
        let mut result = Self::new_zeroed(self.element, [self.shape[0], column_count]);
        for (pattern, row) in self.iter_rows().zip(result.iter_rows_mut()) {
            if self.shape[1] == 1 {
                fill(row, pattern.len(), read_bits(pattern, pattern.len(), 0));
                continue;
            }
            for chunk in row.chunks_mut(pattern.len()) {
                chunk.copy_from_slice(&pattern[..chunk.len()]);
            }
        }
        result
    }
}
