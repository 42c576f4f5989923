//! Expands transfers between global memory and the vector buffer to register writes and a raw copy.

use ptobc::ir::{Op, OpId, TypeId, ValueId};
use ptobc::schema::{FieldName, OpKind, fields, ops};

use crate::analysis::scalar;
use crate::rewrite::Builder;

/// One `loop(...)` clause; the strides are in bytes.
#[derive(Clone, Copy)]
pub struct LoopClause {
    pub count: ValueId,
    pub source_stride: ValueId,
    pub destination_stride: ValueId,
}

/// The ops that configure the two hardware loops of one transfer direction.
pub struct LoopRegisters {
    pub sizes: OpKind,
    pub inner_strides: OpKind,
    pub outer_strides: OpKind,
    /// The operands of the two stride ops; the stride in global memory is first.
    pub order_strides: fn(&LoopClause) -> [ValueId; 2],
    /// Creates one of the three ops from its two values.
    pub create_setter: fn(&mut Builder, OpKind, [ValueId; 2]),
}

const GM_TO_UB: LoopRegisters = LoopRegisters {
    sizes: ops::PTO_SET_LOOP_SIZE_OUTTOUB,
    inner_strides: ops::PTO_SET_LOOP1_STRIDE_OUTTOUB,
    outer_strides: ops::PTO_SET_LOOP2_STRIDE_OUTTOUB,
    order_strides: |clause| [clause.source_stride, clause.destination_stride],
    create_setter: |builder, kind, values| builder.create_void(kind, &values),
};

const UB_TO_GM: LoopRegisters = LoopRegisters {
    sizes: ops::PTO_SET_LOOP_SIZE_UBTOOUT,
    inner_strides: ops::PTO_SET_LOOP1_STRIDE_UBTOOUT,
    outer_strides: ops::PTO_SET_LOOP2_STRIDE_UBTOOUT,
    order_strides: |clause| [clause.destination_stride, clause.source_stride],
    ..GM_TO_UB
};

pub fn collect_loop_clauses(op: Op) -> Vec<LoopClause> {
    let strides = op.operand_group(fields::LOOP_SRC_STRIDES).iter().zip(op.operand_group(fields::LOOP_DST_STRIDES));
    let clauses = op.operand_group(fields::LOOP_COUNTS).iter().zip(strides);
    clauses
        .map(|(&count, (&source_stride, &destination_stride))| LoopClause { count, source_stride, destination_stride })
        .collect()
}

/// The operands `names`; `None` if any is absent.
pub fn get_required_operands<const N: usize>(op: Op, names: [FieldName; N]) -> Option<[ValueId; N]> {
    names.iter().map(|name| op.operand(name)).collect::<Option<Vec<_>>>()?.try_into().ok()
}

const BURSTS: [FieldName; 6] = [
    fields::SOURCE,
    fields::DESTINATION,
    fields::N_BURST,
    fields::LEN_BURST,
    fields::NBURST_SRC_STRIDE,
    fields::NBURST_DST_STRIDE,
];

pub fn expand_gm_to_ub(builder: &mut Builder, id: OpId) -> Option<()> {
    let zero = builder.create_i64(0);
    let op = builder.module.op(id);
    let [source, destination, burst_count, burst_length, source_stride, destination_stride] =
        get_required_operands(op, BURSTS)?;
    let cache_control = op.operand(fields::L2_CACHE_CTL).unwrap_or(zero);
    let left_padding = op.operand(fields::LEFT_PADDING_COUNT).unwrap_or(zero);
    let right_padding = op.operand(fields::RIGHT_PADDING_COUNT).unwrap_or(zero);
    let clauses = collect_loop_clauses(op);
    let padding = op.operand(fields::PAD_VALUE);
    let has_padding = builder.create_int(TypeId::I1, padding.is_some().into());
    with_hardware_loops(builder, &GM_TO_UB, &clauses, |builder, software_clauses| {
        if let Some(padding) = padding {
            builder.create_void(ops::PTO_SET_MOV_PAD_VAL, &[padding]);
        }
        create_software_loops(builder, software_clauses, [source, destination], &|builder, [source, destination]| {
            let operands = [
                source,
                destination,
                zero,
                burst_count,
                burst_length,
                left_padding,
                right_padding,
                has_padding,
                cache_control,
                source_stride,
                destination_stride,
            ];
            builder.create_void(ops::PTO_COPY_GM_TO_UBUF, &operands);
        });
    })
}

pub fn expand_ub_to_gm(builder: &mut Builder, id: OpId) -> Option<()> {
    let zero = builder.create_i64(0);
    let op = builder.module.op(id);
    let [source, destination, burst_count, burst_length, source_stride, destination_stride] =
        get_required_operands(op, BURSTS)?;
    let clauses = collect_loop_clauses(op);
    let cache_control = op.operand(fields::L2_CACHE_CTL).unwrap_or(zero);
    with_hardware_loops(builder, &UB_TO_GM, &clauses, |builder, software_clauses| {
        create_software_loops(builder, software_clauses, [source, destination], &|builder, [source, destination]| {
            builder.create_void(
                ops::PTO_COPY_UBUF_TO_GM,
                &[
                    source,
                    destination,
                    zero,
                    burst_count,
                    burst_length,
                    cache_control,
                    destination_stride,
                    source_stride,
                ],
            );
        });
    })
}

/// Maps the first two `clauses` to hardware loops and passes the others to `body`, then resets the trip counts to 1.
pub fn with_hardware_loops(
    builder: &mut Builder,
    registers: &LoopRegisters,
    clauses: &[LoopClause],
    body: impl FnOnce(&mut Builder, &[LoopClause]),
) -> Option<()> {
    let (hardware_clauses, software_clauses) = clauses.split_at(clauses.len().min(2));
    if software_clauses.len() > ptobc::limits::RANK {
        return None;
    }
    let one = builder.create_i64(1);
    let mut outer_count = None;
    if let [outer, _] = hardware_clauses {
        (registers.create_setter)(builder, registers.outer_strides, (registers.order_strides)(outer));
        outer_count = Some(outer.count);
    }
    if let Some(inner) = hardware_clauses.last() {
        (registers.create_setter)(builder, registers.inner_strides, (registers.order_strides)(inner));
        (registers.create_setter)(builder, registers.sizes, [outer_count.unwrap_or(one), inner.count]);
    }
    body(builder, software_clauses);
    if hardware_clauses.iter().any(|clause| scalar::get_constant(builder.module, clause.count) != Some(1)) {
        (registers.create_setter)(builder, registers.sizes, [one, one]);
    }
    Some(())
}

/// Calls `create_copy` with the source and destination of each iteration. The first clause is outermost.
pub fn create_software_loops(
    builder: &mut Builder,
    clauses: &[LoopClause],
    pointers: [ValueId; 2],
    create_copy: &dyn Fn(&mut Builder, [ValueId; 2]),
) {
    let Some((outer, inner)) = clauses.split_first() else { return create_copy(builder, pointers) };
    let bounds = [builder.create_i64(0), outer.count, builder.create_i64(1)];
    builder.create_for(bounds, &[], |builder, iteration, _| {
        let advanced_pointers =
            [(pointers[0], outer.source_stride), (pointers[1], outer.destination_stride)].map(|(pointer, stride)| {
                let byte_offset = builder.create_same_type(ops::ARITH_MULI, &[iteration, stride]);
                builder.create_byte_addptr(pointer, byte_offset)
            });
        create_software_loops(builder, inner, advanced_pointers, create_copy);
        Vec::new()
    });
}
