//! Elementwise ops whose sources may each cover only part of `dst`.

use ptobc::schema::fields;
use ptobc::schema::ops::*;

use super::operands::{get_tile_of, resolve_binary, resolve_compare};
use crate::element::BinaryOp::{self, *};
use crate::element::Comparison;
use crate::machine::{Machine, Step};
use crate::ops::tile::{Matrix, TileOperand};
use crate::program::{OpContext, OpEntry, Result};

pub const OPS: &[OpEntry] = &[
    (&[PTO_TPARTADD], |context| compile_partial(context, Add)),
    (&[PTO_TPARTMUL], |context| compile_partial(context, Mul)),
    (&[PTO_TPARTMAX], |context| compile_partial(context, Max)),
    (&[PTO_TPARTMIN], |context| compile_partial(context, Min)),
    (&[PTO_TPARTARGMAX], |context| compile_partial_arg(context, Comparison::Gt)),
    (&[PTO_TPARTARGMIN], |context| compile_partial_arg(context, Comparison::Lt)),
];

fn intersect_shapes(lhs: [usize; 2], rhs: [usize; 2]) -> [usize; 2] {
    [0, 1].map(|axis| lhs[axis].min(rhs[axis]))
}

/// Copies the elements that both matrices have.
fn copy_intersection(source: &Matrix, destination: &mut Matrix) {
    let row_bytes = source.get_row_bytes().min(destination.get_row_bytes());
    for (source_row, destination_row) in source.iter_rows().zip(destination.iter_rows_mut()) {
        destination_row[..row_bytes].copy_from_slice(&source_row[..row_bytes]);
    }
}

/// The valid elements of two sources within the valid shape of `dst`.
struct PartialSources {
    shape: [usize; 2],
    parts: [Matrix; 2],
}

impl PartialSources {
    fn read_tiles(machine: &mut Machine, sources: [TileOperand; 2], shape: [usize; 2]) -> Step<Self> {
        let [first, second] = sources
            .map(|source| machine.read_operand(source, intersect_shapes(shape, machine.get_operand_shape(source))));
        Ok(Self { shape, parts: [first?, second?] })
    }

    /// The elements of each source where both have one.
    fn get_overlap(&self) -> [Matrix; 2] {
        let shape = intersect_shapes(self.parts[0].shape, self.parts[1].shape);
        self.parts.each_ref().map(|part| {
            let mut overlap = Matrix::new_zeroed(part.element, shape);
            copy_intersection(part, &mut overlap);
            overlap
        })
    }

    /// `combined` where both sources have an element, the element where one has, and `default_bits` elsewhere.
    fn merge_with(&self, combined: &Matrix, default_bits: u64) -> Matrix {
        let mut result = Matrix::new_filled(combined.element, self.shape, default_bits);
        for part in self.parts.iter().chain([combined]) {
            copy_intersection(part, &mut result);
        }
        result
    }
}

/// An element that neither source has is the identity.
fn compile_partial(context: &mut OpContext, op: BinaryOp) -> Result {
    let destination = context.get_tile(fields::DST)?;
    let element = destination.element;
    let sources = [get_tile_of(context, fields::SRC0, element)?, get_tile_of(context, fields::SRC1, element)?];
    let kernel = resolve_binary(context, op, element)?;
    let identity = op.get_identity(element).unwrap_or(0);
    context.emit(move |machine| {
        let values = PartialSources::read_tiles(machine, sources, machine.get_operand_shape(destination))?;
        let [lhs, rhs] = values.get_overlap();
        machine.write_result(destination, &values.merge_with(&lhs.zip_binary(&kernel, &rhs), identity))
    })
}

/// Takes the element and index of `src1` where `comparison` of that element with the one of `src0` is true.
fn compile_partial_arg(context: &mut OpContext, comparison: Comparison) -> Result {
    let destinations = [context.get_tile(fields::DST)?, context.get_tile(fields::DST_IDX)?];
    let value_sources = [context.get_tile(fields::SRC0)?, context.get_tile(fields::SRC1)?];
    let index_sources = [context.get_tile(fields::SRC0_IDX)?, context.get_tile(fields::SRC1_IDX)?];
    let kernel = resolve_compare(context, comparison, destinations[0].element)?;
    context.emit(move |machine| {
        let shape = machine.get_operand_shape(destinations[0]);
        let values = PartialSources::read_tiles(machine, value_sources, shape)?;
        let source_shapes = values.parts.each_ref().map(|part| part.shape);
        if !shape.contains(&0) && !source_shapes.contains(&shape) {
            return machine
                .fail(format_args!("expected a source with the valid shape {shape:?}, found {source_shapes:?}"));
        }
        let [first, second] = [0, 1].map(|index| machine.read_operand(index_sources[index], source_shapes[index]));
        let indices = PartialSources { shape, parts: [first?, second?] };
        let [lhs, rhs] = values.get_overlap();
        let flags = rhs.zip_compare(&kernel, &lhs);
        for (sources, destination) in [values, indices].iter().zip(destinations) {
            let [mut selected, alternative] = sources.get_overlap();
            selected.replace_flagged(&flags, &alternative);
            machine.write_result(destination, &sources.merge_with(&selected, 0))?;
        }
        Ok(())
    })
}
