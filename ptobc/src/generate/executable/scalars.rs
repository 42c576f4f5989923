//! Indices, scalars and conditions, and the steps that move single elements.

use super::generator::Generator;
use super::range::Range;
use super::tensors::Access;
use super::tiles::Tile;
use super::writer::{Value, Writer};
use super::{Argument, ElementType};

/// Beyond this many parameters, constants replace new scalar parameters and tensors share pointers.
pub const PARAMETER_BUDGET: usize = 24;
/// The types that have scalar arithmetic.
pub const ARITHMETIC_TYPES: &[ElementType] = &[ElementType::I32, ElementType::F32];

/// A non-negative `index` value within `min..=max`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Index {
    pub value: Value,
    pub min: i64,
    pub max: i64,
    pub is_constant: bool,
}

impl Index {
    pub fn from_constant(writer: &mut Writer, constant: i64) -> Self {
        Self { value: writer.get_index_constant(constant), min: constant, max: constant, is_constant: true }
    }

    pub fn from_value(value: Value, min: i64, max: i64) -> Self {
        Self { value, min, max, is_constant: false }
    }
}

#[derive(Clone, Copy)]
pub struct Scalar {
    pub value: Value,
    pub element: ElementType,
    pub range: Range,
}

impl Generator<'_, '_> {
    pub fn get_index(&mut self, constant: i64) -> Index {
        Index::from_constant(&mut self.writer, constant)
    }

    /// Emits the op `name` unless the result is a constant. `bounds` are those of the result.
    fn emit_index_op(&mut self, name: &str, [left, right]: [Index; 2], [min, max]: [i64; 2]) -> Index {
        if left.is_constant && right.is_constant {
            return self.get_index(max);
        }
        Index::from_value(self.writer.define_arithmetic(name, &[left.value, right.value]), min, max)
    }

    pub fn add_indices(&mut self, left: Index, right: Index) -> Index {
        match [left, right] {
            [zero, other] | [other, zero] if zero.is_constant && zero.max == 0 => other,
            _ => self.emit_index_op("addi", [left, right], [left.min + right.min, left.max + right.max]),
        }
    }

    pub fn offset_index(&mut self, index: Index, offset: i64) -> Index {
        let offset = self.get_index(offset);
        self.add_indices(index, offset)
    }

    pub fn scale_index(&mut self, index: Index, factor: i64) -> Index {
        if factor == 1 {
            return index;
        }
        let operands = [index, self.get_index(factor)];
        self.emit_index_op("muli", operands, [index.min * factor, index.max * factor])
    }

    /// Returns `index` modulo `modulus`.
    pub fn wrap_index(&mut self, index: Index, modulus: i64) -> Index {
        if modulus == 1 {
            return self.get_index(0);
        }
        let operands = [index, self.get_index(modulus)];
        let bounds = if index.min == index.max { [index.max % modulus; 2] } else { [0, index.max.min(modulus - 1)] };
        self.emit_index_op("remui", operands, bounds)
    }

    /// Returns an index that is `constant` at run time: a parameter, while the budget lasts.
    pub fn create_index_parameter(&mut self, constant: i64) -> Index {
        if self.writer.arguments.len() >= PARAMETER_BUDGET {
            return self.get_index(constant);
        }
        Index::from_value(self.writer.add_parameter("index", Argument::Integer(constant)), constant, constant)
    }

    /// Chooses a constant, a parameter, or a function of a loop counter or of data, within `min..=max`.
    pub fn choose_index(&mut self, min: i64, max: i64) -> Index {
        if min < max
            && self.choices.choose_one_in(2)
            && let Some(index) = self.choices.choose_recent(&self.indices)
        {
            let offset = self.choices.choose_integer(0..=max - min);
            let shifted = self.offset_index(index, offset);
            let wrapped = self.wrap_index(shifted, max - min + 1);
            return self.offset_index(wrapped, min);
        }
        let constant = max - self.choices.choose_integer(0..=max - min);
        if self.choices.choose_one_in(3) { self.create_index_parameter(constant) } else { self.get_index(constant) }
    }

    /// Chooses a scalar in scope that `is_candidate` accepts, or creates one in `domain`.
    pub fn choose_scalar(
        &mut self,
        element: ElementType,
        domain: Range,
        is_candidate: impl Fn(Range) -> bool,
    ) -> Scalar {
        let mut candidates = self.scalars.clone();
        candidates.retain(|scalar| scalar.element == element && is_candidate(scalar.range));
        if let Some(scalar) = self.choices.choose_recent(&candidates)
            && !self.choices.choose_one_in(4)
        {
            return scalar;
        }
        let constant = self.choices.choose_integer(domain.min..=domain.max);
        let value = if self.choices.choose_one_in(4) && self.writer.arguments.len() < PARAMETER_BUDGET {
            let argument =
                if element.is_float() { Argument::Float(constant as f64) } else { Argument::Integer(constant) };
            self.writer.add_parameter(element, argument)
        } else {
            self.writer.get_element_constant(constant, element)
        };
        Scalar { value, element, range: Range::new(constant, constant) }
    }

    /// Chooses a scalar that is an integer of at most `magnitude`.
    pub fn choose_bounded_scalar(&mut self, element: ElementType, magnitude: i64) -> Scalar {
        let bounds = Range::from_magnitude(magnitude);
        self.choose_scalar(element, Range::from_magnitude(magnitude.min(9)), |range| {
            range.require_within(bounds).is_some()
        })
    }

    /// `comparison` is the op and its predicate.
    pub fn emit_comparison(&mut self, comparison: &str, left: Value, right: Value) -> Value {
        let condition = self.writer.declare_value("i1");
        let ty = self.writer.get_type(left);
        self.writer.write_line(format_args!("{condition} = arith.{comparison}, {left}, {right} : {ty}"));
        condition
    }

    /// Compares data, a loop counter or a parameter with a constant.
    pub fn choose_condition(&mut self) -> Value {
        let mut candidates = self.scalars.clone();
        candidates.retain(|scalar| ARITHMETIC_TYPES.contains(&scalar.element));
        if let Some(scalar) = self.choices.choose_recent(&candidates)
            && self.choices.choose_one_in(2)
        {
            let threshold = self.writer.get_element_constant((scalar.range.min + scalar.range.max) / 2, scalar.element);
            let comparison = if scalar.element.is_float() { "cmpf ogt" } else { "cmpi sgt" };
            return self.emit_comparison(comparison, scalar.value, threshold);
        }
        let index = self.choices.choose_recent(&self.indices).unwrap_or_else(|| self.create_index_parameter(1));
        let threshold = self.writer.get_index_constant(self.choices.choose_integer(index.min..=index.max));
        let comparison = self.choices.choose_item(&["cmpi eq", "cmpi ne", "cmpi slt", "cmpi uge"]);
        self.emit_comparison(comparison, index.value, threshold)
    }

    pub fn read_element(&mut self, tile: &Tile, offset: Value) -> Scalar {
        let operands = self.writer.format_operands(&[tile.value, offset]);
        let element = tile.ty.element;
        let value = self.writer.define_value(format_args!("pto.tgetval ins({operands}) outs :"), element);
        Scalar { value, element, range: self.get_range(tile) }
    }

    /// Chooses the offset of an element within `valid`, whose rows are `row_stride` elements apart.
    fn choose_element_offset(&mut self, valid: [i64; 2], row_stride: i64) -> Index {
        let [row, column] = valid.map(|size| self.choose_index(0, size - 1));
        let row_start = self.scale_index(row, row_stride);
        self.add_indices(row_start, column)
    }

    fn add_scalar(&mut self, scalar: Scalar) {
        self.scalars.push(scalar);
        // Offsets, slots and trip counts can then depend on data.
        if scalar.element == ElementType::I32 && self.choices.choose_one_in(2) {
            let mask = self.writer.get_element_constant(7, scalar.element);
            let low_bits = self.writer.define_arithmetic("andi", &[scalar.value, mask]);
            let value = self.writer.define_value(format_args!("arith.index_cast {low_bits} : i32 to"), "index");
            self.indices.push(Index::from_value(value, 0, 7));
        }
    }

    fn emit_scalar_store(&mut self, value: Value, pointer: Value, offset: Index) {
        let types = self.writer.format_types(&[pointer, offset.value, value]);
        self.writer.write_line(format_args!("pto.store {value}, {pointer}[{}] : {types}", offset.value));
    }

    /// Stores `scalar` to a new element for each iteration, unless it has an ambiguous zero that no op can clear.
    pub fn store_scalar_output(&mut self, scalar: Scalar) {
        let mut value = scalar.value;
        if scalar.range.has_signed_zero {
            if !ARITHMETIC_TYPES.contains(&scalar.element) {
                return;
            }
            let zero = self.writer.get_element_constant(0, scalar.element);
            value = self.writer.define_arithmetic("addf", &[value, zero]);
        }
        let iteration = self.region.iteration;
        let tensor = self.create_tensor(scalar.element, [1, iteration.max + 1], Access::Output);
        let offset = self.offset_index(iteration, tensor.start);
        self.emit_scalar_store(value, tensor.pointer, offset);
    }
}

pub fn generate_element_read(generator: &mut Generator) -> Option<()> {
    let tile = generator.choose_tile(|_, tile| !tile.is_view)?;
    let offset = generator.choose_element_offset(tile.ty.valid.map(|size| size.min), tile.ty.shape[1]);
    let scalar = generator.read_element(&tile, offset.value);
    generator.add_scalar(scalar);
    Some(())
}

pub fn generate_element_write(generator: &mut Generator) -> Option<()> {
    let tile = generator.choose_tile(|generator, tile| !tile.is_view && generator.can_write(tile, Range::new(0, 0)))?;
    let offset = generator.choose_element_offset(tile.ty.valid.map(|size| size.min), tile.ty.shape[1]);
    let scalar = generator.choose_bounded_scalar(tile.ty.element, tile.ty.element.get_exact_limit());
    let range = generator.get_range(&tile).join_range(scalar.range);
    generator.emit_op("tsetval", &[], &[offset.value, scalar.value], &tile, range);
    Some(())
}

pub fn generate_scalar_load(generator: &mut Generator) -> Option<()> {
    let tensor = generator.choices.choose_recent(&generator.tensors)?;
    let relative_offset = generator.choose_element_offset(tensor.shape, tensor.row_stride);
    let offset = generator.offset_index(relative_offset, tensor.start).value;
    let pointer_type = generator.writer.get_type(tensor.pointer);
    let op = format!("pto.load {}[{offset}] : {pointer_type}, index ->", tensor.pointer);
    let value = generator.writer.define_value(op, tensor.element);
    generator.add_scalar(Scalar { value, element: tensor.element, range: tensor.range });
    Some(())
}

/// Overwrites an element that later loads may read.
pub fn generate_scalar_store(generator: &mut Generator) -> Option<()> {
    let tensor = generator.choose_tensor(|tensor| tensor.is_writable)?;
    let scalar = generator.choose_scalar(tensor.element, tensor.range, |range| tensor.range.contains_range(range));
    let relative_offset = generator.choose_element_offset(tensor.shape, tensor.row_stride);
    let offset = generator.offset_index(relative_offset, tensor.start);
    generator.emit_scalar_store(scalar.value, tensor.pointer, offset);
    Some(())
}

/// The integer op, the float op, and the range of the result.
type ArithmeticEntry = (&'static str, &'static str, fn(Range, Range) -> Option<Range>);

const ARITHMETIC_OPS: &[ArithmeticEntry] = &[
    ("addi", "addf", Range::compute_sum),
    ("subi", "subf", Range::compute_difference),
    ("muli", "mulf", Range::compute_product),
];

pub fn generate_scalar_arithmetic(generator: &mut Generator) -> Option<()> {
    let element = generator.choices.choose_item(ARITHMETIC_TYPES);
    let (integer_op, float_op, compute_range) = generator.choices.choose_item(ARITHMETIC_OPS);
    // The product of two such operands is exact.
    let [left, right] = [(); 2].map(|()| generator.choose_bounded_scalar(element, 1 << 12));
    let range = compute_range(left.range, right.range)?.convert_to(element);
    let name = if element.is_float() { float_op } else { integer_op };
    let value = generator.writer.define_arithmetic(name, &[left.value, right.value]);
    generator.add_scalar(Scalar { value, element, range });
    Some(())
}
