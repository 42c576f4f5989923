//! The diagnostic for tiles that exceed the capacity of their memory.

use std::cmp::Reverse;

use ptobc::Error;
use ptobc::ir::Op;
use ptobc::schema::fields;
use ptobc::target::Memory;

use super::fixed::FixedRange;
use super::packing::{self, Buffer};
use crate::analysis::aliases::is_allocation;
use crate::analysis::memory::SIZE_LIMIT;
use crate::make_unsupported_error;

/// The maximum number of tiles, and of fixed ranges, that the error lists.
const MAX_REPORTED_ENTRIES: usize = 5;

/// An allocation whose `end_address` exceeds `capacity`.
pub struct Overflow<'a> {
    pub memory: Memory,
    pub capacity: u64,
    pub end_address: u64,
    pub buffers: &'a [Buffer],
    /// For each buffer, the first op that requests it.
    pub buffer_ops: &'a [Op<'a>],
    /// Sorted by address.
    pub fixed_ranges: &'a [FixedRange],
}

impl Overflow<'_> {
    pub fn into_error(self) -> Error {
        let Self { memory, capacity, end_address, buffers, buffer_ops, fixed_ranges } = self;
        let name = memory.get_name();
        let mut live_indices = packing::find_peak_live_buffers(buffers);
        if live_indices.is_empty() {
            live_indices = (0..buffers.len()).collect();
        }
        live_indices.sort_by_key(|&index| Reverse(buffers[index].size));
        let live_size = packing::sum_sizes(buffers, &live_indices);
        let largest_op = buffer_ops[live_indices[0]];
        let module = largest_op.module();
        if live_size <= capacity
            && let Some(unbounded) = fixed_ranges.last().filter(|range| range.bytes.end >= SIZE_LIMIT)
        {
            let message = format!(
                "it may access any byte of the `{name}` memory from address {}, so {} cannot be allocated",
                unbounded.bytes.start,
                format_allocation(largest_op)
            );
            let note = "derive the address from `pto.reserve_buffer`, or specify an address for every tile";
            return make_unsupported_error(module.op(unbounded.op), message).with_note(note.to_owned());
        }
        let required_size = if end_address > SIZE_LIMIT { live_size } else { end_address };
        let excess = required_size.saturating_sub(capacity);
        let message = format!(
            "the tiles do not fit the `{name}` memory: they need {required_size} bytes, {excess} more than its {capacity}"
        );
        let summary = format!("{live_size} bytes are live at once, in {} tiles; the largest are:", live_indices.len());
        let mut error = make_unsupported_error(largest_op, message).with_note(summary);
        for &index in live_indices.iter().take(MAX_REPORTED_ENTRIES) {
            error = error.with_note(format!("{} bytes: {}", buffers[index].size, format_allocation(buffer_ops[index])));
        }
        for FixedRange { op, bytes, .. } in fixed_ranges.iter().take(MAX_REPORTED_ENTRIES) {
            let op_name = module.op(*op).name();
            error = error.with_note(format!("bytes {} to {} are in use by `{op_name}`", bytes.start, bytes.end));
        }
        error
    }
}

fn format_allocation(op: Op) -> String {
    let module = op.module();
    let Some(tile) = op.results().next().filter(|_| is_allocation(op)) else {
        return format!("the reserved buffer `{}`", op.word(fields::NAME).unwrap_or_default());
    };
    let name = module.value_name(tile).map(|name| format!("%{} : ", module.text(name))).unwrap_or_default();
    format!("{name}{}", module.show(module.type_id(tile)))
}
