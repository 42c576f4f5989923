//! Reductions and histograms.

use ptobc::schema::fields;
use ptobc::schema::ops::*;

use super::elementwise::resolve_binary;
use super::register::{Register, emit_lanes, fill_inactive_lanes, get_active_lanes, get_lane_type};
use crate::element::{BinaryOp, compute_histogram, read_bits, write_bits};
use crate::program::{OpContext, OpEntry, Result};

pub const OPS: &[OpEntry] = &[
    (
        &[
            PTO_VMI_VCADD,
            PTO_VMI_REDUCE_ADDF,
            PTO_VMI_REDUCE_ADDI,
            PTO_VMI_GROUP_REDUCE_ADDF,
            PTO_VMI_GROUP_REDUCE_ADDI,
        ],
        |context| compile_reduction(context, BinaryOp::Add),
    ),
    (
        &[
            PTO_VMI_VCMAX,
            PTO_VMI_REDUCE_MAXF,
            PTO_VMI_REDUCE_MAXI,
            PTO_VMI_GROUP_REDUCE_MAXF,
            PTO_VMI_GROUP_REDUCE_MAXI,
        ],
        |context| compile_reduction(context, BinaryOp::Max),
    ),
    (
        &[
            PTO_VMI_VCMIN,
            PTO_VMI_REDUCE_MINF,
            PTO_VMI_REDUCE_MINI,
            PTO_VMI_GROUP_REDUCE_MINF,
            PTO_VMI_GROUP_REDUCE_MINI,
        ],
        |context| compile_reduction(context, BinaryOp::Min),
    ),
    (&[PTO_VMI_VDHIST, PTO_VMI_VCHIST], compile_histogram),
];

fn compile_reduction(context: &mut OpContext, op: BinaryOp) -> Result {
    // The group count is the lane count of the result, and sums are always pairwise.
    context.mark_read(&[fields::GROUP, fields::NUM_GROUPS, fields::REASSOC]);
    let result = Register::from_field(context, fields::RESULT)?;
    let ty = get_lane_type(context, fields::SOURCE)?;
    let kernel = resolve_binary(context, op, ty)?;
    let identity = context.require_some(op.get_identity(ty), format_args!("on {ty}"))?;
    emit_lanes(context, [fields::SOURCE, fields::MASK], result, move |[source, mask], lanes| {
        let mut source = source.to_vec();
        fill_inactive_lanes(&mut source, mask, identity);
        for (index, group) in source.chunks_exact(source.len() / result.lane_count).enumerate() {
            write_bits(lanes, result.lane_bytes, index, kernel.reduce(group));
        }
    })
}

fn compile_histogram(context: &mut OpContext) -> Result {
    let result = Register::from_field(context, fields::RESULT)?;
    let is_cumulative = context.op.kind() == PTO_VMI_VCHIST;
    emit_lanes(
        context,
        [fields::ACC, fields::SOURCE, fields::MASK],
        result,
        move |[accumulator, source, mask], lanes| {
            let counts = compute_histogram(get_active_lanes(mask).map(|lane| source[lane]), is_cumulative);
            for (bin, &count) in counts[..result.lane_count].iter().enumerate() {
                let total = read_bits(accumulator, result.lane_bytes, bin) + u64::from(count);
                write_bits(lanes, result.lane_bytes, bin, total);
            }
        },
    )
}
