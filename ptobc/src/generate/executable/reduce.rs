//! Reductions of rows and of columns.

use self::Reduction::*;
use super::ElementType::{self, *};
use super::elementwise::NOT_BF16_OR_I8;
use super::generator::Generator;
use super::range::Range;
use super::tiles::TileType;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Reduction {
    Sum,
    Product,
    Extremum,
    IndexOfExtremum,
}

/// The op, the axis that it reduces, its element types and its kind.
const REDUCTIONS: &[(&str, usize, &[ElementType], Reduction)] = &[
    ("trowsum", 1, NOT_BF16_OR_I8, Sum),
    ("trowprod", 1, NOT_BF16_OR_I8, Product),
    ("trowmax", 1, NOT_BF16_OR_I8, Extremum),
    ("trowmin", 1, NOT_BF16_OR_I8, Extremum),
    ("trowargmax", 1, NOT_BF16_OR_I8, IndexOfExtremum),
    ("trowargmin", 1, NOT_BF16_OR_I8, IndexOfExtremum),
    ("tcolsum", 0, ElementType::ALL, Sum),
    ("tcolprod", 0, NOT_BF16_OR_I8, Product),
    ("tcolmax", 0, ElementType::ALL, Extremum),
    ("tcolmin", 0, ElementType::ALL, Extremum),
    ("tcolargmax", 0, &[F32, F16], IndexOfExtremum),
    ("tcolargmin", 0, &[F32, F16], IndexOfExtremum),
];

pub fn generate_reduction(generator: &mut Generator) -> Option<()> {
    let source = generator.choose_source(ElementType::ALL)?;
    let entries: Vec<_> = REDUCTIONS.iter().filter(|entry| entry.2.contains(&source.ty.element)).collect();
    let &(name, axis, _, reduction) = generator.choices.choose_item(&entries);
    if source.ty.valid[axis].min == 0 {
        return None;
    }
    let length = source.ty.valid[axis].max;
    let limit = source.ty.element.get_exact_limit();
    let source_range = generator.get_range(&source);
    // Every partial sum or product must be exact, in any order.
    let (source, range) = match reduction {
        Sum => {
            source_range.require_integers()?;
            let max_term = Some(limit / length).filter(|&magnitude| magnitude > 0)?;
            let source = generator.clamp_tile(source, Range::from_magnitude(max_term).with_signed_zero());
            let terms = generator.get_range(&source);
            (source, terms.with_bounds(terms.min.min(terms.min * length), terms.max.max(terms.max * length)))
        }
        Product => {
            source_range.require_integers()?;
            let max_product = 2_i64.checked_pow(length as u32).filter(|&product| product <= limit)?;
            (generator.clamp_tile(source, Range::new(1, 2)), Range::new(1, max_product))
        }
        Extremum => (source, source_range),
        IndexOfExtremum => (generator.clear_zero_signs(source), Range::new(0, length - 1)),
    };
    let element = if reduction == IndexOfExtremum { I32 } else { source.ty.element };
    let mut valid = source.ty.valid;
    valid[axis] = generator.get_index(1);
    let is_column = axis == 1 && !generator.choices.choose_one_in(4);
    let ty = if is_column {
        TileType::from_valid_column(element, valid)
    } else {
        TileType::from_valid_shape(element, valid)
    };
    let destination = generator.choose_destination(ty, range, &[], &[&source]);
    generator.emit_op(name, &[&source], &[], &destination, range);
    Some(())
}
