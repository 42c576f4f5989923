//! Assigns an address to each tile and reserved buffer that has none.

use std::ops::Range;

use foldhash::HashMap;
use ptobc::Error;
use ptobc::ir::{Edits, Module, Op, OpId, TypeId};
use ptobc::schema::{OpKind, Space, Target, fields, ops};
use ptobc::target::{Memory, SIMT_VECTOR_CAPACITY};

use super::fixed::{Collector, FixedRange};
use super::operands::add_operand;
use super::overflow::Overflow;
use super::packing::{self, Buffer};
use super::{Level, accumulators};
use crate::analysis::aliases::{AliasAnalysis, Origin, is_allocation};
use crate::analysis::call_graph::FunctionOrder;
use crate::analysis::intervals::ValueRanges;
use crate::analysis::liveness::{ALWAYS_LIVE, ScratchPredicate, ScratchUses};
use crate::analysis::{liveness, memory};
use crate::{Emit, Options, make_unsupported_error};

pub fn allocate_tiles(
    module: &mut Module,
    functions: &FunctionOrder,
    ranges: &ValueRanges,
    options: &Options,
    accesses_scratch: ScratchPredicate,
) -> Result<(), Error> {
    let Some(first_request) = module.root().find(&mut needs_address) else { return Ok(()) };
    if options.level == Level::Level3 {
        let message = "`--pto-level=level3` requires an explicit address; specify one, or use `--pto-level=level2`";
        return Err(make_unsupported_error(first_request, message));
    }
    let aliases = AliasAnalysis::analyze_module(module, ranges);
    let groups = accumulators::find_groups(module, &aliases);
    let compute_addresses = |scratch_uses: ScratchUses| {
        let mut live_ranges = HashMap::default();
        for (root, live_range) in
            aliases.roots.iter().zip(liveness::compute_live_ranges(module, &aliases, scratch_uses))
        {
            if let (Origin::Allocation(op), Some(live_range)) = (root.origin, live_range) {
                live_ranges.insert(op, live_range);
            }
        }
        let allocator = Allocator { module, ranges, scratch_uses, groups: &groups, live_ranges, addresses: Vec::new() };
        allocator.allocate_functions(functions)
    };
    // Every output gets the same addresses where possible. Printed PTO may go to a back end that accesses any `tmp`.
    let addresses = match compute_addresses(ScratchUses::All) {
        Err(_) if options.emit != Emit::PtoIr => compute_addresses(ScratchUses::Accessed(accesses_scratch))?,
        result => result?,
    };
    apply_addresses(module, &addresses);
    Ok(())
}

fn needs_address(op: Op) -> bool {
    match op.kind() {
        ops::PTO_RESERVE_BUFFER => op.attr(fields::BASE).is_none(),
        _ => {
            is_allocation(op) && op.operand(fields::ADDR).is_none() && op.attr(fields::PTO_MULTI_BUFFER_ADDRS).is_none()
        }
    }
}

struct Allocator<'m> {
    module: &'m Module,
    ranges: &'m ValueRanges,
    scratch_uses: ScratchUses,
    /// The group of each accumulator that shares its address.
    groups: &'m HashMap<OpId, usize>,
    /// An unused allocation has no entry.
    live_ranges: HashMap<OpId, Range<u64>>,
    addresses: Vec<(OpId, u64)>,
}

/// The ops of one function that need an address in one memory.
struct Requests<'m> {
    memory: Memory,
    ops: Vec<Op<'m>>,
}

impl<'m> Allocator<'m> {
    fn allocate_functions(mut self, functions: &FunctionOrder) -> Result<Vec<(OpId, u64)>, Error> {
        let mut collector = Collector::new(self.module, self.ranges);
        let mut fixed_by_function = HashMap::default();
        for &function in functions.uncalled.iter().chain(functions.called.iter().rev()) {
            let mut fixed = collector.collect_ranges(self.module.op(function));
            fixed.retain(|range| !self.is_ignored(self.module.op(range.op)));
            fixed_by_function.insert(function, fixed);
        }
        let merge_functions = |functions: &mut dyn Iterator<Item = &OpId>| {
            merge_ranges(functions.flat_map(|function| &fixed_by_function[function]).cloned().collect())
        };
        // A callee may run during any other function, so it avoids their fixed ranges and they avoid its own.
        let fixed_in_callees = merge_functions(&mut functions.called.iter());
        let fixed_in_module = merge_functions(&mut functions.called.iter().chain(&functions.uncalled));
        // For each memory, the end address of the tiles of the callees allocated so far.
        let mut callee_end_addresses = HashMap::<Memory, u64>::default();
        for (function, is_called) in functions.iter() {
            let fixed_elsewhere = if is_called { &fixed_in_module } else { &fixed_in_callees };
            let own_fixed = &fixed_by_function[&function];
            for mut requests in self.collect_requests(function) {
                let memory = requests.memory;
                let fixed = own_fixed.iter().chain(fixed_elsewhere);
                let fixed: Vec<_> = fixed.filter(|range| range.memory == memory).cloned().collect();
                self.reuse_explicit_addresses(&mut requests, &fixed);
                let base_address = callee_end_addresses.get(&memory).copied().unwrap_or(0);
                let capacity = self.get_usable_capacity(memory, function);
                let end_address = self.allocate_memory(&requests, &merge_ranges(fixed), base_address..capacity)?;
                if is_called {
                    callee_end_addresses.insert(memory, end_address.max(base_address));
                }
            }
        }
        Ok(self.addresses)
    }

    /// Whether `op` allocates a tile that the back end never accesses, and that therefore occupies no memory.
    fn is_ignored(&self, op: Op) -> bool {
        matches!(self.scratch_uses, ScratchUses::Accessed(_))
            && is_allocation(op)
            && !self.live_ranges.contains_key(&op.id())
    }

    fn collect_requests(&mut self, function: OpId) -> Vec<Requests<'m>> {
        let mut all_requests: Vec<Requests> = Vec::new();
        self.module.op(function).walk(&mut |op| {
            if !needs_address(op) {
                return;
            }
            let memory = memory::get_request(op).map_or(Memory::Space(Space::Gm), |request| request.memory);
            if self.is_ignored(op) {
                self.addresses.push((op.id(), 0));
            } else if let Some(requests) = all_requests.iter_mut().find(|requests| requests.memory == memory) {
                requests.ops.push(op);
            } else {
                all_requests.push(Requests { memory, ops: vec![op] });
            }
        });
        all_requests
    }

    fn get_usable_capacity(&self, memory: Memory, function: OpId) -> u64 {
        const SIMT_OPS: [OpKind; 4] =
            [ops::PTO_SIMT_LAUNCH, ops::PTO_SECTION_SIMT, ops::PTO_MGATHER, ops::PTO_MSCATTER];
        let target = self.module.target();
        let uses_simt = memory == Memory::Space(Space::Vec)
            && target == Some(Target::A5)
            && self.module.op(function).find(&mut |op| SIMT_OPS.contains(&op.kind())).is_some();
        if uses_simt { SIMT_VECTOR_CAPACITY } else { memory.get_capacity(target) }
    }

    /// Assigns an accumulator the constant address of a member of its group, unless another tile is live in those bytes.
    /// Removes such accumulators from `requests`.
    fn reuse_explicit_addresses(&mut self, requests: &mut Requests, fixed: &[FixedRange]) {
        let get_group = |op: OpId| self.groups.get(&op);
        let fixed_members: HashMap<_, _> =
            fixed.iter().filter_map(|range| Some((get_group(range.op)?, range))).collect();
        requests.ops.retain(|&op| {
            let Some(&member) = get_group(op.id()).and_then(|group| fixed_members.get(group)) else { return true };
            let Some(bytes) = memory::get_constant_bytes(self.module.op(member.op), self.ranges) else { return true };
            let live_range = self.live_ranges.get(&op.id()).unwrap_or(&ALWAYS_LIVE);
            let has_conflict = fixed.iter().any(|other| {
                get_group(other.op) != get_group(op.id())
                    && has_overlap(&other.bytes, &bytes)
                    && has_overlap(self.live_ranges.get(&other.op).unwrap_or(&ALWAYS_LIVE), live_range)
            });
            let size = memory::get_request(op).and_then(|request| request.size);
            if has_conflict || size.is_none_or(|size| bytes.start + size > bytes.end) {
                return true;
            }
            self.addresses.push((op.id(), bytes.start));
            false
        });
    }

    /// Allocates `requests` within `bounds` and around `fixed`. Returns the end address of the highest buffer.
    fn allocate_memory(&mut self, requests: &Requests, fixed: &[FixedRange], bounds: Range<u64>) -> Result<u64, Error> {
        let alignment = requests.memory.get_alignment();
        let mut buffers: Vec<Buffer> = Vec::new();
        let mut buffer_ops = Vec::new();
        let mut buffer_indices = Vec::new();
        let mut group_buffers = HashMap::default();
        for &op in &requests.ops {
            let buffer = self.make_buffer(op, alignment)?;
            let index = match self.groups.get(&op.id()) {
                Some(group) => *group_buffers.entry(group).or_insert(buffers.len()),
                None => buffers.len(),
            };
            buffer_indices.push(index);
            if let Some(shared) = buffers.get_mut(index) {
                shared.size = shared.size.max(buffer.size);
                shared.live_range = shared.live_range.start.min(buffer.live_range.start)
                    ..shared.live_range.end.max(buffer.live_range.end);
            } else {
                buffers.push(buffer);
                buffer_ops.push(op);
            }
        }
        let free_ranges = compute_free_ranges(fixed, bounds.start, alignment);
        let addresses = packing::assign_addresses(&buffers, &free_ranges, bounds.end);
        let end_address = packing::get_end_address(&buffers, &addresses);
        if end_address > bounds.end {
            let overflow = Overflow {
                memory: requests.memory,
                capacity: bounds.end,
                end_address,
                buffers: &buffers,
                buffer_ops: &buffer_ops,
                fixed_ranges: fixed,
            };
            return Err(overflow.into_error());
        }
        for (op, index) in requests.ops.iter().zip(buffer_indices) {
            self.addresses.push((op.id(), addresses[index]));
        }
        Ok(end_address)
    }

    fn make_buffer(&self, op: Op, alignment: u64) -> Result<Buffer, Error> {
        let Some(size @ 1..) = memory::get_request(op).and_then(|request| request.size) else {
            return Err(make_unsupported_error(op, "its on-chip size is not static, so it cannot be allocated"));
        };
        // An unused tile gets an empty live range, before all others.
        let live_range =
            if is_allocation(op) { self.live_ranges.get(&op.id()).cloned().unwrap_or(0..0) } else { ALWAYS_LIVE };
        Ok(Buffer { size: size.next_multiple_of(alignment), live_range })
    }
}

fn has_overlap(first: &Range<u64>, second: &Range<u64>) -> bool {
    first.start < second.end && second.start < first.end
}

/// Merges the overlapping ranges of each memory, and sorts them by address. Each keeps the op with the highest end address.
fn merge_ranges(mut ranges: Vec<FixedRange>) -> Vec<FixedRange> {
    ranges.retain(|range| !range.bytes.is_empty());
    ranges.sort_by_key(|range| (range.memory.get_name(), range.bytes.start));
    ranges.dedup_by(|next, merged| {
        let is_overlapping = next.memory == merged.memory && next.bytes.start < merged.bytes.end;
        if is_overlapping && next.bytes.end > merged.bytes.end {
            merged.bytes.end = next.bytes.end;
            merged.op = next.op;
        }
        is_overlapping
    });
    ranges
}

/// The aligned ranges above `base_address` and between the sorted `fixed` ranges. The last one is unbounded.
fn compute_free_ranges(fixed: &[FixedRange], base_address: u64, alignment: u64) -> Vec<Range<u64>> {
    let mut free_ranges = Vec::new();
    let mut start = base_address.next_multiple_of(alignment);
    for FixedRange { bytes, .. } in fixed {
        let end = bytes.start / alignment * alignment;
        if start < end {
            free_ranges.push(start..end);
        }
        start = start.max(bytes.end.next_multiple_of(alignment));
    }
    free_ranges.push(start..u64::MAX);
    free_ranges
}

/// Sets `base` of each reserved buffer in `addresses`, and adds a constant `addr` operand to each tile allocation.
fn apply_addresses(module: &mut Module, addresses: &[(OpId, u64)]) {
    let mut edits = Edits::default();
    for &(op, address) in addresses {
        if module.op(op).kind() == ops::PTO_RESERVE_BUFFER {
            let base = module.int(TypeId::I32, address as i64);
            module.set_attr(op, fields::BASE, Some(base));
            let false_attr = module.int(TypeId::I1, 0);
            module.set_attr(op, fields::AUTO_ALLOC, Some(false_attr));
        } else {
            let value = module.int(TypeId::I64, address as i64);
            let constant = module.build(ops::ARITH_CONSTANT).attr(fields::VALUE, value).results([TypeId::I64]).finish();
            add_operand(module, &mut edits, op, fields::ADDR, constant);
        }
    }
    module.apply_edits(module.root().id(), edits);
}
