//! The earlier accesses to one memory or buffer.
//!
//! The accesses of one thread complete in the order of its clock, so only its last one of each kind to a byte is kept.

use std::ops::Range;

use super::clock::Thread;
use super::stamps::{Stamp, StampMap};
use crate::memory::{AccessKind, Region};

/// The number of accesses to global memory that a layer lists before it enters them in its map.
const MAX_PENDING_ACCESSES: usize = 1 << 14;

/// A [`Region`] that is within its memory or buffer, with offsets relative to that, in ascending order.
#[derive(Clone, Copy)]
pub struct Bursts {
    start: usize,
    byte_count: usize,
    count: usize,
    stride: usize,
}

impl Bursts {
    /// `region` starts at `offset`.
    #[inline]
    pub fn new(region: Region, offset: i64) -> Self {
        let count = if region.stride == 0 { 1 } else { region.burst_count };
        let start = offset + region.stride.min(0) * (count as i64 - 1);
        Self { start: start as usize, byte_count: region.burst_bytes, count, stride: region.stride.unsigned_abs() as _ }
    }

    fn from_range(bytes: Range<usize>) -> Self {
        Self { start: bytes.start, byte_count: bytes.len(), count: 1, stride: 0 }
    }

    #[inline]
    pub fn iter_ranges(self) -> impl Iterator<Item = Range<usize>> {
        (0..self.count)
            .map(move |index| self.start + index * self.stride)
            .map(move |start| start..start + self.byte_count)
    }

    #[inline]
    fn get_span(self) -> Range<usize> {
        self.start..self.start + (self.count - 1) * self.stride + self.byte_count
    }
}

/// What the accesses of one layer have in common.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Accessor {
    pub thread: Thread,
    pub kind: AccessKind,
    pub is_vector_op: bool,
}

impl Accessor {
    #[inline]
    pub fn is_register_load(self) -> bool {
        self.is_vector_op && self.kind == AccessKind::Read
    }

    /// Two reads commute, and so do two atomic updates.
    #[inline]
    pub fn conflicts_with(self, other: Self) -> bool {
        self.kind != other.kind || self.kind == AccessKind::Write
    }
}

/// An earlier access to `bytes` that the clocks do not order before a later one.
#[derive(Clone)]
pub struct Conflict {
    pub accessor: Accessor,
    pub stamp: Stamp,
    pub bytes: Range<usize>,
    /// The start of the later access's burst that contains `bytes`.
    pub burst_start: usize,
}

struct Layer {
    accessor: Accessor,
    /// The times of the last instruction with an access, and of the one before it.
    latest_times: [u64; 2],
    /// Contains all accessed bytes.
    span: Range<usize>,
    /// Accesses that are not in `stamps` yet. Most buffers are only read, or written once from start to end, and so
    /// never need the map.
    pending: Vec<(Bursts, Stamp)>,
    stamps: StampMap,
}

impl Layer {
    #[inline]
    fn may_overlap(&self, span: &Range<usize>) -> bool {
        span.start < self.span.end && self.span.start < span.end
    }

    fn enter_pending(&mut self) {
        for (bursts, stamp) in self.pending.drain(..) {
            bursts.iter_ranges().for_each(|bytes| self.stamps.set_stamp(bytes, stamp, false));
        }
    }

    /// Appends the accesses to `bursts` that are later than `time`.
    fn collect_conflicts(&mut self, bursts: Bursts, time: u64, conflicts: &mut Vec<Conflict>) {
        if !self.pending.is_empty() {
            self.enter_pending();
        }
        for burst in bursts.iter_ranges() {
            let burst_start = burst.start;
            self.stamps.visit_later_runs(burst, time, |bytes, stamp| {
                conflicts.push(Conflict { accessor: self.accessor, stamp, bytes, burst_start });
            });
        }
    }

    /// Accesses that cover the same bytes as all recorded ones.
    fn take_accesses(&mut self) -> Vec<(Bursts, Stamp)> {
        let mut accesses = Vec::new();
        self.stamps
            .visit_later_runs(self.span.clone(), 0, |bytes, stamp| accesses.push((Bursts::from_range(bytes), stamp)));
        accesses.append(&mut self.pending);
        accesses
    }
}

#[derive(Default)]
pub struct History {
    layers: Vec<Layer>,
}

impl History {
    #[inline]
    pub fn record_access(&mut self, accessor: Accessor, bursts: Bursts, stamp: Stamp, is_global: bool) {
        let span = bursts.get_span();
        let index = self.layers.iter().position(|layer| layer.accessor == accessor).unwrap_or_else(|| {
            let stamps = StampMap::default();
            self.layers.push(Layer { accessor, latest_times: [0; 2], span: span.clone(), pending: Vec::new(), stamps });
            self.layers.len() - 1
        });
        let layer = &mut self.layers[index];
        layer.span = layer.span.start.min(span.start)..layer.span.end.max(span.end);
        if layer.latest_times[0] != stamp.get_time() {
            layer.latest_times = [stamp.get_time(), layer.latest_times[0]];
        }
        if !is_global {
            return bursts
                .iter_ranges()
                .for_each(|bytes| layer.stamps.set_stamp(bytes, stamp, accessor.is_register_load()));
        }
        layer.pending.push((bursts, stamp));
        if layer.pending.len() == MAX_PENDING_ACCESSES {
            layer.enter_pending();
        }
    }

    /// Appends the conflicts of the access that `accessor` makes at `time`. `get_completed_time` returns the time up to
    /// which the accesses of an earlier accessor have completed.
    #[inline]
    pub fn collect_conflicts(
        &mut self,
        accessor: Accessor,
        bursts: Bursts,
        time: u64,
        get_completed_time: impl Fn(Accessor) -> u64,
        conflicts: &mut Vec<Conflict>,
    ) {
        let span = bursts.get_span();
        for layer in &mut self.layers {
            if layer.accessor.conflicts_with(accessor) && layer.may_overlap(&span) {
                let is_current_op = layer.accessor.thread == accessor.thread && layer.latest_times[0] == time;
                let completed_time = get_completed_time(layer.accessor);
                if layer.latest_times[usize::from(is_current_op)] > completed_time {
                    layer.collect_conflicts(bursts, completed_time, conflicts);
                }
            }
        }
    }
}

/// An access of a block that conflicts with one of another block.
pub struct BlockConflict {
    pub buffer_index: usize,
    pub accessor: Accessor,
    pub stamp: Stamp,
    /// The time of its stamp is the other block's index plus 1.
    pub conflict: Conflict,
}

/// A history for each buffer.
#[derive(Default)]
pub struct GlobalHistory {
    buffers: Vec<History>,
}

impl GlobalHistory {
    #[inline]
    pub(super) fn get_buffer_history(&mut self, index: usize) -> &mut History {
        if self.buffers.len() <= index {
            self.buffers.resize_with(index + 1, History::default);
        }
        &mut self.buffers[index]
    }

    /// Adds the accesses of a finished block to those of other finished blocks, none of which is ordered with it. With
    /// `orders_atomics`, two atomic updates conflict too.
    pub(super) fn merge_block(&mut self, block: Self, block_index: u32, orders_atomics: bool) -> Option<BlockConflict> {
        let mut conflicts = Vec::new();
        for (buffer_index, history) in block.buffers.into_iter().enumerate() {
            let merged = self.get_buffer_history(buffer_index);
            let layers: Vec<_> =
                history.layers.into_iter().map(|mut layer| (layer.accessor, layer.take_accesses())).collect();
            let accesses =
                layers.iter().flat_map(|(accessor, accesses)| accesses.iter().map(|&access| (*accessor, access)));
            for (accessor, (bursts, stamp)) in accesses.clone() {
                for layer in merged.layers.iter_mut().filter(|layer| layer.may_overlap(&bursts.get_span())) {
                    if layer.accessor.conflicts_with(accessor) || orders_atomics && accessor.kind == AccessKind::Atomic
                    {
                        layer.collect_conflicts(bursts, 0, &mut conflicts);
                    }
                }
                if let Some(conflict) = conflicts.first().cloned() {
                    return Some(BlockConflict { buffer_index, accessor, stamp, conflict });
                }
            }
            for (accessor, (bursts, stamp)) in accesses {
                let stamp = Stamp::new(u64::from(block_index) + 1, stamp.get_instruction_index());
                merged.record_access(accessor, bursts, stamp, true);
            }
        }
        None
    }
}
