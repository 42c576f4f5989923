//! A tile that is read before any op writes it.

use std::collections::BTreeMap;

use foldhash::HashMap;
use pto_schema::{FieldName, OpKind, fields, ops};

use super::addresses::{TileFootprint, lint_tile_address};
use super::scope::Scope;
use super::{Diagnostics, make_warning};
use crate::ir::{Module, Op, Type, ValueId};
use crate::target::{Memory, get_byte_size, get_histogram_byte, is_tile};

/// With any of these ops, something other than an allocated tile of the function may write a given address.
const INDIRECT_WRITERS: [OpKind; 7] = [
    ops::PTO_CASTPTR,
    ops::PTO_TASSIGN,
    ops::PTO_SYNC_WAIT,
    ops::PTO_WAIT_CROSS_BLOCK,
    ops::PTO_WAIT_INTRA_BLOCK,
    ops::PTO_SYNCALL,
    ops::FUNC_CALL,
];

#[derive(Clone, Copy)]
enum Placement {
    /// The compiler allocates it, so it has no alias but its views.
    Unplaced,
    Constant(i64, TileFootprint),
    /// It may overlap any tile with an address.
    Unknown,
}

struct Allocation<'m> {
    op: Op<'m>,
    placement: Placement,
    /// It was written, passed to an op that may write it, or reported.
    is_initialized: bool,
    /// Its first read, if later ops of the text may precede that.
    deferred_read: Option<(Op<'m>, usize)>,
}

pub struct TileLint<'m> {
    module: &'m Module,
    has_indirect_writers: bool,
    /// Indexed by type, and filled on demand.
    footprints: Vec<Option<TileFootprint>>,
    /// Indexed by value: 1 plus the index in `allocations` of the tile that it refers to, or 0.
    allocation_numbers: Vec<u32>,
    allocations: Vec<Allocation<'m>>,
    /// The index in `allocations` of the current function's first.
    function_start: usize,
    written: WrittenBytes,
}

impl<'m> TileLint<'m> {
    pub fn new(module: &'m Module) -> Self {
        Self {
            module,
            has_indirect_writers: INDIRECT_WRITERS.iter().any(|&kind| module.may_contain_op(kind)),
            footprints: vec![None; module.get_type_count()],
            allocation_numbers: vec![0; module.get_value_count()],
            allocations: Vec::with_capacity(module.get_op_count() / 4),
            function_start: 0,
            written: WrittenBytes::default(),
        }
    }

    /// For `pto.alloc_tile`, `pto.alloc_multi_tile` and `pto.tassign`.
    pub fn visit_allocation(&mut self, op: Op<'m>, diagnostics: &mut Diagnostics) {
        let Some(tile) = op.results().next() else { return };
        let placement = match op.operand(fields::ADDR) {
            Some(address) => match self.module.index_constant(address).zip(self.get_footprint(tile)) {
                Some((address, footprint)) => Placement::Constant(address, footprint),
                None => Placement::Unknown,
            },
            None if op.attr(fields::PTO_MULTI_BUFFER_ADDRS).is_some() => Placement::Unknown,
            None => Placement::Unplaced,
        };
        if let Placement::Constant(address, footprint) = placement
            && let Some(warning) = lint_tile_address(op, address, footprint)
        {
            diagnostics.push(warning);
        }
        self.allocations.push(Allocation { op, placement, is_initialized: false, deferred_read: None });
        self.allocation_numbers[tile.index()] = self.allocations.len() as u32;
    }

    fn get_footprint(&mut self, tile: ValueId) -> Option<TileFootprint> {
        let ty = self.module.type_id(tile);
        let footprint = &mut self.footprints[ty.index()];
        if footprint.is_none() {
            *footprint = TileFootprint::from_type(self.module, &self.module[ty]);
        }
        *footprint
    }

    /// The index of the allocation that `value` refers to, unless that is initialized.
    #[inline]
    fn find_uninitialized(&self, value: ValueId) -> Option<usize> {
        let index = (self.allocation_numbers[value.index()] as usize).checked_sub(1)?;
        (!self.allocations[index].is_initialized).then_some(index)
    }

    /// For any op with a tile among its operands.
    pub fn visit_use(&mut self, op: Op<'m>, scope: &Scope, diagnostics: &mut Diagnostics) {
        let operands = op.operands();
        let Some(first_index) = operands.iter().position(|&operand| self.find_uninitialized(operand).is_some()) else {
            return;
        };
        let def = op.def();
        if def.pipe.is_some() {
            self.visit_reads(op, scope, diagnostics);
        } else if is_descriptor_op(op.kind()) {
            return;
        } else if def.view_of.is_some()
            && let Some(view) = op.results().next().filter(|&view| is_tile(self.module.type_of(view)))
        {
            self.allocation_numbers[view.index()] = self.allocation_numbers[operands[first_index].index()];
            return;
        }
        // What remains is written, or escapes.
        for &operand in &operands[first_index..] {
            if let Some(index) = self.find_uninitialized(operand)
                && !(self.allocations[index].deferred_read.is_some() && is_only_read(op, operand))
            {
                self.mark_written(operand);
            }
        }
    }

    pub fn mark_written(&mut self, tile: ValueId) {
        if let Some(index) = self.find_uninitialized(tile) {
            self.allocations[index].is_initialized = true;
            self.written.add_tile(self.allocations[index].placement);
        }
    }

    fn visit_reads(&mut self, op: Op<'m>, scope: &Scope, diagnostics: &mut Diagnostics) {
        for (group_index, group) in op.def().operands.iter().enumerate() {
            // Scratch tiles and optional outputs are listed as both read and written.
            if !group.reads || group.writes && !matches!(group.field, fields::DST | fields::SRC) {
                continue;
            }
            for &operand in op.get_group_operands(group_index) {
                let Some(index) = self.find_uninitialized(operand) else { continue };
                if is_content_unused(op, group.field, operand) {
                    continue;
                }
                if scope.get_frame().may_follow_later_ops {
                    self.allocations[index].deferred_read.get_or_insert((op, group_index));
                } else {
                    self.check_read(index, op, group_index, diagnostics);
                }
            }
        }
    }

    /// Reports the read of the allocation `index`, unless a tile that overlaps it was written.
    fn check_read(&mut self, index: usize, op: Op, group_index: usize, diagnostics: &mut Diagnostics) {
        let allocation = &mut self.allocations[index];
        allocation.is_initialized = true;
        let may_be_written = match allocation.placement {
            Placement::Unplaced => false,
            Placement::Constant(address, footprint) => {
                self.has_indirect_writers || self.written.overlaps_tile(address, footprint)
            }
            Placement::Unknown => true,
        };
        // Later writes to this tile are not tracked.
        self.written.add_tile(allocation.placement);
        if !may_be_written {
            let operand = op.def().operands[group_index].name;
            let warning = make_warning(
                op,
                format_args!("it reads the tile `{operand}` before any op writes it"),
                "write the tile first, as with `pto.tload` or `pto.texpands`, or pass the tile that has the data",
            );
            diagnostics.push(warning.with_related_op(allocation.op, "allocates the tile"));
        }
    }

    pub fn finish_function(&mut self, diagnostics: &mut Diagnostics) {
        for index in self.function_start..self.allocations.len() {
            if let Allocation { is_initialized: false, deferred_read: Some((op, group_index)), .. } =
                self.allocations[index]
            {
                self.check_read(index, op, group_index, diagnostics);
            }
        }
        self.function_start = self.allocations.len();
        self.written = WrittenBytes::default();
    }
}

/// Whether ops of `kind` use only the shape of a tile.
fn is_descriptor_op(kind: OpKind) -> bool {
    matches!(
        kind,
        ops::PTO_SET_VALIDSHAPE | ops::PTO_GET_VALIDSHAPE | ops::PTO_TILE_VALID_ROWS | ops::PTO_TILE_VALID_COLS
    )
}

/// Whether `op` reads no element of `tile`, its input `field`.
fn is_content_unused(op: Op, field: FieldName, tile: ValueId) -> bool {
    let module = op.module();
    // `idx` has the bytes above the counted one, and the most significant byte has none.
    let counts_top_byte = || {
        let element = op.field_type(fields::SRC).and_then(Type::element);
        element.and_then(|element| get_byte_size(module, element)?.checked_sub(1)) == Some(get_histogram_byte(op))
    };
    module.type_of(tile).as_tile().is_some_and(|tile| tile.valid.contains(&0))
        || (op.kind(), field) == (ops::PTO_THISTOGRAM, fields::IDX) && counts_top_byte()
}

fn is_only_read(op: Op, tile: ValueId) -> bool {
    let mut groups = op.def().operands.iter().enumerate();
    op.def().pipe.is_some()
        && groups.all(|(index, group)| group.reads && !group.writes || !op.get_group_operands(index).contains(&tile))
}

/// The bytes of the written tiles that have an address.
#[derive(Default)]
struct WrittenBytes {
    has_unknown_address: bool,
    /// The tiles that are not in `intervals` yet. Most reads alias one of the last, and need no more.
    recent_tiles: Vec<(i64, TileFootprint)>,
    /// Disjoint intervals, from start to end.
    intervals: HashMap<Memory, BTreeMap<i64, i64>>,
}

impl WrittenBytes {
    const MAX_SEARCHED_TILES: usize = 64;

    fn add_tile(&mut self, placement: Placement) {
        match placement {
            Placement::Unplaced => {}
            Placement::Constant(address, footprint) => self.recent_tiles.push((address, footprint)),
            Placement::Unknown => self.has_unknown_address = true,
        }
    }

    fn overlaps_tile(&mut self, address: i64, footprint: TileFootprint) -> bool {
        let end = address.saturating_add_unsigned(footprint.byte_count);
        let overlaps = |&(start, other): &(i64, TileFootprint)| {
            start < end && address < start.saturating_add_unsigned(other.byte_count) && other.memory == footprint.memory
        };
        if self.has_unknown_address || self.recent_tiles.iter().rev().take(Self::MAX_SEARCHED_TILES).any(overlaps) {
            return true;
        }
        for (mut start, tile) in self.recent_tiles.drain(..) {
            let mut end = start.saturating_add_unsigned(tile.byte_count);
            let intervals = self.intervals.entry(tile.memory).or_default();
            while let Some((&other_start, &other_end)) =
                intervals.range(..=end).next_back().filter(|(_, other_end)| **other_end >= start)
            {
                intervals.remove(&other_start);
                start = start.min(other_start);
                end = end.max(other_end);
            }
            intervals.insert(start, end);
        }
        let previous = self.intervals.get(&footprint.memory).and_then(|intervals| intervals.range(..end).next_back());
        previous.is_some_and(|(_, &previous_end)| previous_end > address)
    }
}
