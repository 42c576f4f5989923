//! Elementwise ops, conversions and selections.

use self::Operand::*;
use super::ElementType::{self, *};
use super::generator::Generator;
use super::range::Range;
use super::tiles::{Tile, TileType, round_up};
use super::writer::Value;

const ALL: &[ElementType] = ElementType::ALL;
const FLOATS: &[ElementType] = &[F32, F16];
const INTEGERS: &[ElementType] = &[I32, I16, I8];
const NOT_I8: &[ElementType] = &[F32, F16, Bf16, I32, I16];
const NOT_BF16: &[ElementType] = &[F32, F16, I32, I16, I8];
pub const NOT_BF16_OR_I8: &[ElementType] = &[F32, F16, I32, I16];

/// A source after the first, which is always a row-major tile.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Operand {
    /// A tile with the valid shape of the first source.
    Full,
    /// A tile with the type of the first source.
    SameType,
    /// A tile whose valid shape is at most that of the first source. The two sources may be exchanged.
    Partial,
    Scalar,
    /// A scalar, of an op that cannot run in place.
    ScalarOutOfPlace,
    PerRow,
    PerColumn,
}

/// What an op computes, whatever the form of its operands.
#[derive(Clone, Copy)]
struct Function {
    /// The range of the result, from that of the first source and that of each other one. `None` where the op is
    /// undefined or its result depends on the expansion.
    compute_range: fn(Range, Range) -> Option<Range>,
    /// Ranges of the same two, for which the result fits every element type.
    domains: [Range; 2],
}

const SMALL: Range = Range::from_magnitude(11);
const MEDIUM: Range = Range::from_magnitude(40);
const POSITIVE: Range = Range::new(1, i64::MAX);
const DIVISORS: Range = Range::new(1, 9);
const SHIFT_COUNTS: Range = Range::new(0, 3);
const EXPONENTS: Range = Range::from_magnitude(6);

const fn define_function(domains: [Range; 2], compute_range: fn(Range, Range) -> Option<Range>) -> Function {
    Function { compute_range, domains }
}

const ADD: Function = define_function([MEDIUM; 2], Range::compute_sum);
const SUBTRACT: Function = define_function([MEDIUM; 2], Range::compute_difference);
const MULTIPLY: Function = define_function([SMALL; 2], Range::compute_product);
const MAX: Function = define_function([MEDIUM; 2], |left, right| Some(left.compute_max(right)));
const MIN: Function = define_function([MEDIUM; 2], |left, right| Some(left.compute_min(right)));
const PARTIAL_ADD: Function =
    define_function([MEDIUM; 2], |full, partial| Some(full.compute_sum(partial)?.join_range(full)));
const PARTIAL_MULTIPLY: Function =
    define_function([SMALL; 2], |full, partial| Some(full.compute_product(partial)?.join_range(full)));
const PARTIAL_EXTREMUM: Function = define_function([MEDIUM; 2], |full, partial| Some(full.join_range(partial)));
/// Bounds every partial sum of three terms, with any signs.
const SUM_OF_THREE: Function = define_function([MEDIUM; 2], |first, others| {
    let magnitude = first.get_magnitude() + 2 * others.get_magnitude();
    Some(first.join_range(others).require_integers()?.with_bounds(-magnitude, magnitude))
});
const DIVIDE: Function = define_function([MEDIUM, DIVISORS], |dividend, divisor| {
    divisor.require_within(POSITIVE)?;
    Some(dividend.require_integers()?.join_range(Range::new(0, 0)).with_fraction())
});
const REMAINDER: Function = define_function([MEDIUM, DIVISORS], |dividend, divisor| {
    dividend.require_integers()?;
    Some(Range::from_magnitude(divisor.require_within(POSITIVE)?.max).with_signed_zero())
});
const LEAKY_RELU: Function =
    define_function([SMALL; 2], |input, slope| Some(input.compute_product(slope)?.join_range(input)));
const BITWISE: Function = define_function([MEDIUM; 2], |left, right| Some(left.compute_bitwise(right)));
const SHIFT_LEFT: Function = define_function([SMALL, SHIFT_COUNTS], |input, count| {
    input.compute_product(Range::new(1, 1 << count.require_within(SHIFT_COUNTS)?.max))
});
const SHIFT_RIGHT: Function = define_function([MEDIUM, SHIFT_COUNTS], |input, count| {
    count.require_within(SHIFT_COUNTS).map(|_| input.join_range(Range::new(0, 0)))
});
const ABSOLUTE: Function = define_function([MEDIUM; 2], |input, _| Some(input.with_bounds(0, input.get_magnitude())));
const NEGATE: Function = define_function([MEDIUM; 2], |input, _| Some(input.compute_negation()));
const NOT: Function = define_function([MEDIUM; 2], |input, _| Some(Range::new(!input.max, !input.min)));
const RELU: Function =
    define_function([MEDIUM; 2], |input, _| Some(input.compute_max(Range::new(0, 0)).with_signed_zero()));
const EXPONENTIAL: Function = define_function([EXPONENTS; 2], |input, _| {
    input.require_within(EXPONENTS).map(|_| Range::new(0, 404).with_fraction())
});
/// A square root, logarithm or reciprocal, none of which exceeds a positive integer operand.
const SUBLINEAR: Function = define_function([Range::new(1, 100); 2], |input, _| {
    Some(Range::new(0, input.require_within(POSITIVE)?.max).with_fraction())
});

/// The op, its sources after the first, its element types and its function.
type ElementwiseEntry = (&'static str, &'static [Operand], &'static [ElementType], Function);

const ELEMENTWISE_OPS: &[ElementwiseEntry] = &[
    ("tadd", &[Full], ALL, ADD),
    ("tsub", &[Full], ALL, SUBTRACT),
    ("tmul", &[Full], NOT_I8, MULTIPLY),
    ("tmax", &[Full], ALL, MAX),
    ("tmin", &[Full], ALL, MIN),
    ("tdiv", &[Full], NOT_BF16_OR_I8, DIVIDE),
    ("tfmod", &[Full], NOT_BF16_OR_I8, REMAINDER),
    ("trem", &[Full], NOT_BF16_OR_I8, REMAINDER),
    ("tprelu", &[SameType], FLOATS, LEAKY_RELU),
    ("tand", &[Full], INTEGERS, BITWISE),
    ("tor", &[Full], INTEGERS, BITWISE),
    ("txor", &[Full], INTEGERS, BITWISE),
    ("tshl", &[Full], INTEGERS, SHIFT_LEFT),
    ("tshr", &[Full], INTEGERS, SHIFT_RIGHT),
    ("tadds", &[Scalar], ALL, ADD),
    ("tsubs", &[Scalar], ALL, SUBTRACT),
    ("tmuls", &[Scalar], NOT_I8, MULTIPLY),
    ("tmaxs", &[Scalar], ALL, MAX),
    ("tmins", &[Scalar], ALL, MIN),
    ("tdivs", &[Scalar], &[I32, I16], DIVIDE),
    ("tfmods", &[Scalar], NOT_BF16_OR_I8, REMAINDER),
    ("trems", &[Scalar], NOT_BF16_OR_I8, REMAINDER),
    ("tlrelu", &[Scalar], &[F32], LEAKY_RELU),
    ("tands", &[ScalarOutOfPlace], INTEGERS, BITWISE),
    ("tors", &[ScalarOutOfPlace], INTEGERS, BITWISE),
    ("txors", &[ScalarOutOfPlace], INTEGERS, BITWISE),
    ("tshls", &[Scalar], INTEGERS, SHIFT_LEFT),
    ("tshrs", &[Scalar], INTEGERS, SHIFT_RIGHT),
    ("taddc", &[SameType, SameType], NOT_BF16_OR_I8, SUM_OF_THREE),
    ("tsubc", &[Full, Full], NOT_BF16_OR_I8, SUM_OF_THREE),
    ("taddsc", &[Scalar, SameType], NOT_BF16_OR_I8, SUM_OF_THREE),
    ("tsubsc", &[Scalar, Full], NOT_BF16_OR_I8, SUM_OF_THREE),
    ("tpartadd", &[Partial], ALL, PARTIAL_ADD),
    ("tpartmul", &[Partial], NOT_I8, PARTIAL_MULTIPLY),
    ("tpartmax", &[Partial], ALL, PARTIAL_EXTREMUM),
    ("tpartmin", &[Partial], ALL, PARTIAL_EXTREMUM),
    ("tabs", &[], NOT_BF16, ABSOLUTE),
    ("tneg", &[], ALL, NEGATE),
    ("tnot", &[], INTEGERS, NOT),
    ("trelu", &[], &[F32, F16, I32], RELU),
    ("texp", &[], FLOATS, EXPONENTIAL),
    ("tlog", &[], FLOATS, SUBLINEAR),
    ("tsqrt", &[], FLOATS, SUBLINEAR),
    ("trecip", &[], FLOATS, SUBLINEAR),
    ("trowexpandadd", &[PerRow], ALL, ADD),
    ("trowexpandsub", &[PerRow], ALL, SUBTRACT),
    ("trowexpandmul", &[PerRow], NOT_I8, MULTIPLY),
    ("trowexpandmax", &[PerRow], ALL, MAX),
    ("trowexpandmin", &[PerRow], ALL, MIN),
    ("trowexpanddiv", &[PerRow], FLOATS, DIVIDE),
    ("tcolexpandadd", &[PerColumn], ALL, ADD),
    ("tcolexpandsub", &[PerColumn], ALL, SUBTRACT),
    ("tcolexpandmul", &[PerColumn], NOT_I8, MULTIPLY),
    ("tcolexpandmax", &[PerColumn], ALL, MAX),
    ("tcolexpandmin", &[PerColumn], ALL, MIN),
    ("tcolexpanddiv", &[PerColumn], FLOATS, DIVIDE),
];

impl Generator<'_, '_> {
    /// Chooses a tile for `operand` whose range `is_candidate` accepts, or loads one within `domain`.
    fn choose_operand_tile(
        &mut self,
        first: &Tile,
        operand: Operand,
        domain: Range,
        is_candidate: impl Fn(Range) -> bool,
    ) -> Tile {
        let [rows, columns] = first.ty.valid;
        let one = self.get_index(1);
        let ty = match operand {
            PerRow => TileType::from_valid_column(first.ty.element, [rows, one]),
            PerColumn => TileType::from_valid_shape(first.ty.element, [one, columns]),
            Partial => {
                let valid = first.ty.valid.map(|size| if size.min > 1 { self.choose_index(1, size.min) } else { size });
                TileType { shape: first.ty.shape, ..TileType::from_valid_shape(first.ty.element, valid) }
            }
            _ => TileType { has_zero_padding: false, ..first.ty },
        };
        let allows_first = self.choices.choose_one_in(4);
        let reused = self.choose_tile(|generator, tile| {
            (tile.ty.element, tile.ty.valid, tile.ty.is_column) == (ty.element, ty.valid, ty.is_column)
                && (!matches!(operand, SameType | Partial) || tile.ty.shape == ty.shape)
                && (allows_first || tile.value != first.value)
                && is_candidate(generator.get_range(tile))
        });
        reused.unwrap_or_else(|| self.load_tile(ty, domain))
    }

    /// Applies `entry` to `source`, clamped if its range requires that.
    fn emit_elementwise(&mut self, entry: ElementwiseEntry, source: Tile) -> Option<()> {
        let (name, operands, _, Function { compute_range, domains }) = entry;
        let element = source.ty.element;
        let compute_result = |first, others| compute_range(first, others).filter(|range| range.fits_type(element));
        let source_range = self.get_range(&source);
        let first = if compute_result(source_range, domains[1]).is_some() {
            source
        } else {
            source_range.require_integers()?;
            self.clamp_tile(source, domains[0].with_signed_zero())
        };
        let first_range = self.get_range(&first);
        let is_candidate = |range| compute_result(first_range, range).is_some();
        let mut values = vec![first.value];
        let mut ranges = Vec::new();
        let mut elementwise_sources = Vec::new();
        let mut disjoint_sources = Vec::new();
        for &operand in operands {
            if matches!(operand, Scalar | ScalarOutOfPlace) {
                let scalar = self.choose_scalar(element, domains[1], is_candidate);
                values.push(scalar.value);
                ranges.push(scalar.range);
                continue;
            }
            let tile = self.choose_operand_tile(&first, operand, domains[1], is_candidate);
            values.push(tile.value);
            ranges.push(self.get_range(&tile));
            if matches!(operand, PerRow | PerColumn) { &mut disjoint_sources } else { &mut elementwise_sources }
                .push(tile);
        }
        if operands == [Partial] && self.choices.choose_one_in(2) {
            values.reverse();
        }
        let others_range = ranges.into_iter().reduce(Range::join_range).unwrap_or(domains[1]);
        let range = compute_result(first_range, others_range)?.convert_to(element);
        let ty = first.ty;
        if operands == [ScalarOutOfPlace] { &mut disjoint_sources } else { &mut elementwise_sources }.push(first);
        let destination = self.choose_destination(
            ty,
            range,
            &Vec::from_iter(&elementwise_sources),
            &Vec::from_iter(&disjoint_sources),
        );
        for source in elementwise_sources.iter().chain(&disjoint_sources) {
            self.record_read(source);
        }
        self.emit_op(name, &[], &values, &destination, range);
        Some(())
    }
}

/// Emits a chain of elementwise ops, which starts at any tile.
pub fn generate_elementwise(generator: &mut Generator) -> Option<()> {
    for _ in 0..generator.choices.choose_integer(1..=2) {
        let source = generator.choose_source(ALL)?;
        let entries: Vec<_> = ELEMENTWISE_OPS.iter().filter(|entry| entry.2.contains(&source.ty.element)).collect();
        let entry = generator.choices.choose_item(&entries);
        generator.emit_elementwise(*entry, source)?;
    }
    Some(())
}

const ALL_ROUNDINGS: &[&str] = &["RINT", "ROUND", "FLOOR", "CEIL", "TRUNC"];

/// The source type, the destination types and their rounding modes.
const CONVERSIONS: &[(ElementType, &[ElementType], &[&str])] = &[
    (F32, &[F16, Bf16], &["RINT", "ROUND", "TRUNC"]),
    (F32, &[I32, I16, F32], ALL_ROUNDINGS),
    (F16, &[F32], &["RINT"]),
    (F16, &[I32, I16, I8], ALL_ROUNDINGS),
    (Bf16, &[F32], &["RINT"]),
    (Bf16, &[I32, F16], ALL_ROUNDINGS),
    (I32, &[F32, I16], &["RINT"]),
    (I16, &[I32, F32, F16], &["RINT"]),
    (I8, &[I16, I32, F16], &["RINT"]),
];

pub fn generate_conversion(generator: &mut Generator) -> Option<()> {
    let source = generator.choose_source(ALL)?;
    let entries: Vec<_> = CONVERSIONS.iter().filter(|entry| entry.0 == source.ty.element).collect();
    let &(_, elements, roundings) = generator.choices.choose_item(&entries);
    let element = generator.choices.choose_item(elements);
    let ty = TileType { element, ..source.ty };
    if ty.shape[1] % element.get_block_length() != 0 || !ty.is_within_size_limit() {
        return None;
    }
    let source = generator.clamp_tile(source, Range::from_magnitude(element.get_exact_limit()).with_signed_zero());
    let mut range = generator.get_range(&source);
    if range.has_fraction {
        // A conversion to the same type rounds to an integer. A negative fraction may round to -0.
        range = Range { has_fraction: element != source.ty.element, ..range.with_signed_zero() };
    }
    let range = range.convert_to(element);
    let destination = generator.choose_destination(ty, range, &[&source], &[]);
    let rounding = format!("rmode = #pto<round_mode {}>", generator.choices.choose_item(roundings));
    let input = generator.record_read(&source);
    generator.writer.write_attributed_op("tcvt", &[input], destination.value, [&rounding, ""]);
    generator.record_write(&destination, range);
    Some(())
}

/// Chooses the second source of a comparison or selection: a tile of the type of `first`, or else a scalar.
fn choose_second_source(generator: &mut Generator, first: &Tile) -> (Value, Range, Option<Tile>) {
    if generator.choices.choose_one_in(2) {
        let scalar = generator.choose_scalar(first.ty.element, Range::from_magnitude(3), |_| true);
        return (scalar.value, scalar.range, None);
    }
    let tile = generator.choose_operand_tile(first, SameType, SMALL, |_| true);
    (generator.record_read(&tile), generator.get_range(&tile), Some(tile))
}

/// Emits a comparison, and one or two selections by its mask.
pub fn generate_selection(generator: &mut Generator) -> Option<()> {
    let compared = generator.choose_source(ALL)?;
    let ty = compared.ty;
    let (second, _, second_tile) = choose_second_source(generator, &compared);
    let mask_bytes = generator.get_index(round_up(ty.valid[1].max, 8) / 8);
    let mask_type = TileType { is_dynamic: ty.is_dynamic, ..TileType::from_valid_shape(I8, [ty.valid[0], mask_bytes]) };
    let allocation = format!("pto.alloc_tile{} :", mask_type.format_valid_operands());
    let mask = generator.writer.define_value(allocation, mask_type.format_with_element("ui8"));
    generator.add_storage(mask_type.get_byte_size());
    let mode = format!("cmpMode = #pto<cmp {}>", generator.choices.choose_item(&["lt", "le", "gt", "ge", "eq", "ne"]));
    let name = if second_tile.is_some() { "tcmp" } else { "tcmps" };
    generator.writer.write_attributed_op(name, &[compared.value, second], mask, [&mode, ""]);
    for _ in 0..generator.choices.choose_integer(1..=2) {
        let first = generator.choose_tile(|_, tile| tile.ty == ty)?;
        let (second, second_range, second_tile) = choose_second_source(generator, &first);
        let range = generator.get_range(&first).join_range(second_range);
        let sources: Vec<_> = std::iter::once(&first).chain(&second_tile).collect();
        let destination = generator.choose_destination(ty, range, &sources, &[]);
        let operands = [mask, generator.record_read(&first), second];
        generator.emit_op(if second_tile.is_some() { "tsel" } else { "tsels" }, &[], &operands, &destination, range);
    }
    Some(())
}
