//! The distribution of a VMI value's logical lanes over physical registers.

use pto_schema::{Granularity, VmiLayoutKind};

use super::{BLOCK_BYTES, REGISTER_BITS, REGISTER_BYTES};
use crate::ir::{Attr, Module, Type, VmiLayout};

/// The layout attribute of a VMI register or mask.
pub fn get_vmi_layout(module: &Module, ty: &Type) -> Option<VmiLayout> {
    match module[ty.layout()?] {
        Attr::VmiLayout(ref layout) => Some(**layout),
        _ => None,
    }
}

/// Runs of `run_length` lanes are distributed round-robin over `stream_count` streams, each with its own registers.
#[derive(Clone, Copy, Debug)]
pub struct VmiLaneMap {
    layout: VmiLayout,
    lane_count: i128,
    /// The lanes of one physical register.
    register_lanes: i128,
    /// The physical lanes from one lane of a stream to the next.
    stride: i128,
    stream_count: i128,
    run_length: i128,
}

impl VmiLaneMap {
    /// `None` unless `ty` has a layout that physical registers can represent.
    pub fn from_type(module: &Module, ty: &Type) -> Option<Self> {
        let layout = get_vmi_layout(module, ty)?;
        let lane_stride = i128::from(layout.lane_stride);
        // A mask with a lane stride is stored as a dense mask for wider elements.
        let (lane_bits, stride) = match *ty {
            Type::VmiMask { granularity: Granularity::B8, .. } => (8 * lane_stride, 1),
            Type::VmiMask { granularity: Granularity::B16, .. } => (16 * lane_stride, 1),
            Type::VmiMask { granularity: Granularity::B32, .. } => (32 * lane_stride, 1),
            _ if layout.kind == VmiLayoutKind::NumGroups => (module[ty.element()?].bits()?.into(), 1),
            _ => (module[ty.element()?].bits()?.into(), lane_stride),
        };
        if !matches!(lane_bits, 8 | 16 | 32) {
            return None;
        }
        let register_lanes = i128::from(REGISTER_BITS) / lane_bits;
        let block_lanes = register_lanes / i128::from(REGISTER_BYTES / BLOCK_BYTES);
        let (stream_count, run_length) = match layout.kind {
            VmiLayoutKind::NumGroups | VmiLayoutKind::Contiguous => (1, 1),
            VmiLayoutKind::Deinterleaved => (layout.factor.into(), 1),
            VmiLayoutKind::BlockDeinterleaved => (layout.factor.into(), block_lanes),
        };
        Some(Self { layout, lane_count: ty.lanes()?.into(), register_lanes, stride, stream_count, run_length })
    }

    pub fn count_registers(&self) -> i128 {
        if self.layout.kind == VmiLayoutKind::NumGroups && self.layout.slots > 0 {
            return ceil_div(self.layout.factor.into(), self.layout.slots.into());
        }
        self.count_stream_registers(self.stream_count)
    }

    /// The registers of the first `stream_count` streams.
    fn count_stream_registers(&self, stream_count: i128) -> i128 {
        let full_rounds = self.lane_count / (self.stream_count * self.run_length);
        let remaining_lanes = self.lane_count % (self.stream_count * self.run_length);
        let lengths = (0..stream_count).map(|stream| {
            full_rounds * self.run_length + (remaining_lanes - stream * self.run_length).clamp(0, self.run_length)
        });
        let spans = lengths.filter(|&length| length > 0).map(|length| (length - 1) * self.stride + 1);
        spans.map(|span| ceil_div(span, self.register_lanes)).sum()
    }

    /// The index of the register that contains `lane`, and the lane's byte offset in it. For a mask, that is its bit.
    /// `None` for a `num_groups` layout, unless it has dense slots that fit in a register, and one lane for each group.
    pub fn locate_lane(&self, lane: usize) -> Option<(usize, usize)> {
        let lane = lane as i128;
        let (register, physical_lane) = if self.layout.kind == VmiLayoutKind::NumGroups {
            let slot_count = i128::from(self.layout.slots);
            let is_dense = self.layout.lane_stride == 1 && i128::from(self.layout.factor) == self.lane_count;
            if !is_dense || !(1..=self.register_lanes).contains(&slot_count) {
                return None;
            }
            (lane / slot_count, lane % slot_count)
        } else {
            let run = lane / self.run_length;
            let index = (run / self.stream_count * self.run_length + lane % self.run_length) * self.stride;
            let first_register = self.count_stream_registers(run % self.stream_count);
            (first_register + index / self.register_lanes, index % self.register_lanes)
        };
        Some((register as usize, (physical_lane * i128::from(REGISTER_BYTES) / self.register_lanes) as usize))
    }
}

fn ceil_div(dividend: i128, divisor: i128) -> i128 {
    (dividend + divisor - 1) / divisor
}
