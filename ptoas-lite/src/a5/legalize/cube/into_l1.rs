//! Expands the transfers into L1, and the transfer from L1 to the vector buffer.

use ptobc::ir::{OpId, Type};
use ptobc::schema::cases::CubeLoadFracMode;
use ptobc::schema::{FieldName, Signedness, fields, ops};
use ptobc::target::control_words::l1;

use super::create_endpoint_pointers;
use super::pack::pack_control_word;
use crate::a5::legalize::transfer::{
    LoopRegisters, collect_loop_clauses, create_software_loops, get_required_operands, with_hardware_loops,
};
use crate::rewrite::Builder;

const GM_TO_L1: LoopRegisters = LoopRegisters {
    sizes: ops::PTO_SET_LOOP_SIZE_OUTTOL1,
    inner_strides: ops::PTO_SET_LOOP1_STRIDE_OUTTOL1,
    outer_strides: ops::PTO_SET_LOOP2_STRIDE_OUTTOL1,
    order_strides: |clause| [clause.source_stride, clause.destination_stride],
    create_setter: |builder, kind, [first, second]| {
        let layout = if kind == ops::PTO_SET_LOOP_SIZE_OUTTOL1 { l1::LOOP_COUNTS } else { l1::LOOP_STRIDES };
        let word = pack_control_word(
            builder,
            builder.origin,
            layout,
            &[(layout[0].source, first), (layout[1].source, second)],
        );
        builder.create_void(kind, &[word]);
    },
};

const BURSTS: [FieldName; 4] =
    [fields::N_BURST, fields::LEN_BURST, fields::NBURST_SRC_STRIDE, fields::NBURST_DST_STRIDE];

/// Unlike on the vector core, the clauses that become software loops are listed innermost first.
pub fn expand_gm_to_l1(builder: &mut Builder, id: OpId) -> Option<()> {
    let endpoints = create_endpoint_pointers(builder, id)?;
    let op = builder.module.op(id);
    let bursts = get_required_operands(op, BURSTS)?;
    let mut clauses = collect_loop_clauses(op);
    clauses.get_mut(2..).unwrap_or_default().reverse();
    with_hardware_loops(builder, &GM_TO_L1, &clauses, |builder, software_clauses| {
        create_software_loops(builder, software_clauses, endpoints, &|builder, endpoints| {
            builder.create_void(ops::PTO_COPY_GM_TO_CBUF, &[&endpoints[..], &bursts].concat());
        });
    })
}

pub fn expand_l1_to_ub(builder: &mut Builder, id: OpId) -> Option<()> {
    let endpoints = create_endpoint_pointers(builder, id)?;
    let stream_id = builder.create_i64(0);
    let op = builder.module.op(id);
    let bursts = get_required_operands(op, BURSTS)?;
    let mut clauses = collect_loop_clauses(op);
    clauses.reverse();
    if clauses.len() > ptobc::limits::RANK {
        return None;
    }
    create_software_loops(builder, &clauses, endpoints, &|builder, endpoints| {
        builder.create_void(ops::PTO_COPY_CBUF_TO_UBUF, &[&endpoints[..], &[stream_id], &bursts].concat());
    });
    Some(())
}

pub fn expand_gm_to_l1_fractal(builder: &mut Builder, id: OpId) -> Option<()> {
    let [source, destination] = create_endpoint_pointers(builder, id)?;
    let zero = builder.create_i64(0);
    let op = builder.module.op(id);
    let [inner_stride, cache_control, n, d, is_small_c0] = get_required_operands(
        op,
        [fields::SRC_INNER_STRIDE, fields::L2_CACHE_CTRL, fields::N_VALUE, fields::D_VALUE, fields::SMALLC0_EN],
    )?;
    let outer_stride = op.operand(fields::SRC_OUTER_STRIDE).unwrap_or(zero);
    let kind = match op.get_case(fields::MODE)? {
        CubeLoadFracMode::Nd2nz => ops::PTO_COPY_GM_TO_CBUF_MULTI_ND2NZ,
        CubeLoadFracMode::Dn2nz => ops::PTO_COPY_GM_TO_CBUF_MULTI_DN2NZ,
    };
    let groups = pack_control_word(builder, id, l1::FRACTAL_GROUPS, &[]);
    builder.create_void(ops::PTO_SET_MTE2_NZ_PARA, &[groups]);
    builder
        .create_void(kind, &[source, destination, zero, inner_stride, cache_control, n, d, outer_stride, is_small_c0]);
    Some(())
}

pub fn expand_l1_fill(builder: &mut Builder, id: OpId) -> Option<()> {
    let op = builder.module.op(id);
    let [base, offset, pattern, repeat_count, block_count, gap] = get_required_operands(
        op,
        [
            fields::DST,
            fields::BYTE_OFFSET,
            fields::RAW_VALUE,
            fields::REPEAT_TIMES,
            fields::BLOCK_NUM_32B,
            fields::DST_GAP_32B,
        ],
    )?;
    let width = op.int(fields::FILL_WORD_BITS)? as u32;
    let attrs = [(fields::FILL_WORD_BITS, op.attr_id(fields::FILL_WORD_BITS)?)];
    let element = builder.module.intern_type(Type::Integer { sign: Signedness::Unsigned, width });
    let address = builder.create_byte_addptr(base, offset);
    let address = builder.create_pointer_cast(address, element);
    builder.create_op(ops::PTO_CREATE_CBUF_MATRIX, &[address, pattern, repeat_count, block_count, gap], &[], &attrs);
    Some(())
}
