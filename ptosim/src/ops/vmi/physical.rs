//! `pack` and `unpack`, which expose the physical registers of a value with a layout.

use ptobc::schema::ops::*;
use ptobc::schema::{TypeKind, fields};
use ptobc::target::{REGISTER_BYTES, VmiLaneMap};

use super::register::Register;
use crate::program::{OpContext, OpEntry, Result};

pub const OPS: &[OpEntry] = &[(&[PTO_VMI_PACK, PTO_VMI_UNPACK], compile_parts)];

/// `unpack` zeroes the physical lanes that contain no logical lane.
fn compile_parts(context: &mut OpContext) -> Result {
    let is_pack = context.op.kind() == PTO_VMI_PACK;
    let whole_type = context.get_type(fields::WHOLE)?;
    let is_mask = whole_type.kind() == TypeKind::VmiMask;
    let whole = Register::from_field(context, fields::WHOLE)?;
    let parts = if is_pack { context.get_all_operands().to_vec() } else { context.op.results().collect() };
    let parts = context.get_value_slots(parts)?;
    if !is_mask && parts.iter().any(|part| part.get_byte_count() != REGISTER_BYTES as usize) {
        return context.reject(format_args!("each physical register must have {REGISTER_BYTES} bytes"));
    }
    let lane_map = VmiLaneMap::from_type(context.module, whole_type);
    let locations = (0..whole.lane_count).map(|lane| lane_map?.locate_lane(lane)).collect::<Option<Vec<_>>>();
    let locations = context.require_some(locations, "with a layout that does not give the position of each lane")?;
    context.emit(move |machine| {
        // The lanes that are not written keep the zeros of the initial frame.
        for (lane, &(part, offset)) in locations.iter().enumerate() {
            let logical_bytes = lane * whole.lane_bytes..(lane + 1) * whole.lane_bytes;
            let physical_bytes = offset..offset + whole.lane_bytes;
            let (source, result) = if is_pack { (parts[part], whole.slot) } else { (whole.slot, parts[part]) };
            let ([source], result) = machine.core.frame.split_bytes([source], result);
            let bit = offset % 8;
            match (is_pack, is_mask) {
                (true, false) => result[logical_bytes].copy_from_slice(&source[physical_bytes]),
                (false, false) => result[physical_bytes].copy_from_slice(&source[logical_bytes]),
                (true, true) => result[lane] = source[offset / 8] >> bit & 1,
                (false, true) => result[offset / 8] = result[offset / 8] & !(1 << bit) | source[lane] << bit,
            }
        }
        whole.count_steps(machine)
    })
}
