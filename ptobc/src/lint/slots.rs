//! A slot index that can be outside its multi-tile buffer.

use pto_schema::fields;

use super::make_warning;
use super::sampler::{LAST_ITERATION, Sampler};
use super::scope::Scope;
use crate::Error;
use crate::ir::{Op, Type};

/// Bounds the number of sampled iterations.
const MAX_SAMPLED_SLOTS: i64 = 64;

/// Samples the index of a `pto.multi_tile_get` until each slot could have been used once, and in the last iteration.
pub fn lint_slot_index<'m>(op: Op<'m>, scope: &Scope<'m>) -> Option<Error> {
    let &Type::MultiTileBuf { count, .. } = op.field_type(fields::SOURCE)? else { return None };
    let position = op.operand(fields::POSITION)?;
    let iterations = (0..=count.min(MAX_SAMPLED_SLOTS)).chain([LAST_ITERATION]);
    let mut samples =
        iterations.filter_map(|iteration| Sampler::new(op.module(), scope, iteration).sample_value(position));
    let index = samples.find(|index| !(0..count).contains(index))?;
    Some(make_warning(
        op,
        format_args!("the slot index can be {index}, and `source` has {count} slots"),
        format_args!("take the index modulo {count} with `arith.remui`, or allocate more slots"),
    ))
}
