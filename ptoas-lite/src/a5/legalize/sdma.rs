//! Copies within global memory by the SDMA engine, whose queue the kernel fills itself.
//!
//! The layouts are those that the host's runtime writes and the engine reads. Offsets are in bytes.

use ptobc::ir::{OpId, Type, TypeId, ValueId};
use ptobc::schema::cases::{DcciCacheLine, DsbMem};
use ptobc::schema::ops::*;
use ptobc::schema::{OpKind, Pipe, Space, fields};
use ptobc::target::control_words::{Masking, sdma};

use super::cube::pack::create_binary_imm;
use super::transfer::get_required_operands;
use crate::a5::control_words::describe_overflow;
use crate::analysis::ranges::ValueRange;
use crate::rewrite::Builder;

/// The byte offset and the type of a field in a record.
type RecordField = (i64, TypeId);

/// The fields of a session's template: the address of the channel records, a staging buffer in `vec` memory and its event
/// id, the channel, the multiplier from channel to record index, the bytes per request, and the quality of service.
const TEMPLATE: [RecordField; 7] = [
    (0, TypeId::I64),
    (8, TypeId::I64),
    (24, TypeId::I32),
    (32, TypeId::I32),
    (40, TypeId::I32),
    (48, TypeId::I64),
    (72, TypeId::I32),
];

/// The fields of a channel's record: the addresses of the queue, its doorbell, its tail and its head; the mask of a
/// queue index; the stream id.
const CHANNEL: [RecordField; 6] =
    [(0, TypeId::I64), (8, TypeId::I64), (16, TypeId::I64), (24, TypeId::I64), (32, TypeId::I32), (36, TypeId::I32)];

/// The size of a channel record, and of a request.
const RECORD_BYTES: i64 = 64;
/// The size of a session's staging buffer.
const STAGING_BUFFER_BYTES: i64 = 32768;

/// A session has no state other than its fields, which an unrealized cast aggregates.
pub fn expand_session_init(builder: &mut Builder, id: OpId) -> Option<ValueId> {
    let op = builder.module.op(id);
    let template = op.operand(fields::TEMPLATE_GM)?;
    let ty = op.get_signature().result_types[0];
    let template = builder.create_value(PTO_CASTPTR, &[template], TypeId::I64);
    let session_fields = TEMPLATE.map(|field| load_field(builder, template, field));
    Some(builder.create_value(BUILTIN_UNREALIZED_CONVERSION_CAST, &session_fields, ty))
}

/// Returns the address of the channel record, or null for a copy that is already complete.
pub fn expand_sdma_copy(builder: &mut Builder, id: OpId) -> Option<ValueId> {
    let op = builder.module.op(id);
    let [destination, source, byte_count, session] =
        get_required_operands(op, [fields::DESTINATION, fields::SOURCE, fields::NBYTES, fields::SESSION])?;
    let ty = op.get_signature().result_types[0];
    let is_staged = op.flag(fields::SOFT_PUT);
    let channel_override = op.int(fields::CHANNEL_IDX);
    let chunk_bytes_override = op.int(fields::BLOCK_BYTES);
    let aggregate = builder.module.defining_op(session).filter(|op| op.kind() == BUILTIN_UNREALIZED_CONVERSION_CAST);
    let session_fields = aggregate.filter(|op| op.get_signature().operand_types[..] == [TypeId::I64; TEMPLATE.len()]);
    let Some(&[records, staging_buffer, event, channel, record_multiplier, chunk_bytes, quality]) =
        session_fields.map(|op| op.operands())
    else {
        builder.report_unsupported("its session must be a result of `pto.session_init`, not of a branch or a loop");
        return None;
    };
    if let Some(message) =
        chunk_bytes_override.and_then(|chunk_bytes| describe_overflow(&sdma::LENGTH, ValueRange::constant(chunk_bytes)))
    {
        builder.report_unsupported(message);
    }
    let endpoints = [source, destination].map(|endpoint| builder.create_value(PTO_CASTPTR, &[endpoint], TypeId::I64));
    let record = if is_staged {
        create_staged_copy(builder, staging_buffer, event, endpoints, byte_count);
        builder.create_i64(0)
    } else {
        let channel = channel_override.map_or(channel, |channel| builder.create_i64(channel));
        let chunk_bytes = chunk_bytes_override.map_or(chunk_bytes, |chunk_bytes| builder.create_i64(chunk_bytes));
        let record_index = builder.create_mul(channel, record_multiplier);
        let record = create_record_address(builder, records, record_index);
        let chunk_bytes = create_binary_imm(builder, ARITH_MAXUI, chunk_bytes, 1);
        enqueue_requests(builder, record, quality, endpoints, [byte_count, chunk_bytes]);
        record
    };
    Some(builder.create_value(PTO_CASTPTR, &[record], ty))
}

/// Writes one request for each chunk, and writes the doorbell register once the requests are visible to the engine.
fn enqueue_requests(
    builder: &mut Builder,
    record: ValueId,
    quality: ValueId,
    endpoints: [ValueId; 2],
    sizes: [ValueId; 2],
) {
    const WORD: RecordField = (0, TypeId::I32);
    let [queue, doorbell, tail_address, head_address, index_mask, stream] =
        CHANNEL.map(|field| load_field(builder, record, field));
    let tail = load_field(builder, tail_address, WORD);
    let head = load_field(builder, head_address, WORD);
    let stream_field = sdma::STREAM_ID.encode_value(builder, stream, Masking::Required);
    let quality_field = sdma::QUALITY_OF_SERVICE.encode_value(builder, quality, Masking::Required);
    let tail = for_each_chunk(builder, endpoints, sizes, &[tail], |builder, [source, destination], length, tail| {
        let queue_index = builder.create_binary(ARITH_ANDI, tail[0], index_mask);
        let request = create_record_address(builder, queue, queue_index);
        let task_id = builder.create_binary(ARITH_SUBI, tail[0], head);
        // The 32-bit store truncates `task_id`.
        let ids = sdma::TASK_ID.insert_value(builder, stream_field, task_id, Masking::Redundant);
        let request_kind = builder.create_i64(0x80B);
        let timeout = builder.create_i64(0xFE_0000);
        let address_translation = builder.create_i64(0xF00);
        for (offset, ty, value) in [
            (0, TypeId::I32, request_kind),
            (4, TypeId::I32, ids),
            (12, TypeId::I32, timeout),
            (16, TypeId::I32, address_translation),
            (20, TypeId::I32, quality_field),
            (32, TypeId::I64, source),
            (40, TypeId::I64, destination),
            (48, TypeId::I32, length),
        ] {
            store_field(builder, PTO_STORE, request, (offset, ty), value);
        }
        let next_tail = create_binary_imm(builder, ARITH_ADDI, tail[0], 1);
        vec![builder.create_binary(ARITH_ANDI, next_tail, index_mask)]
    })[0];
    store_field(builder, PTO_STORE, tail_address, WORD, tail);
    let queue = create_pointer(builder, queue, TypeId::I8, Space::Gm);
    builder.create_with_cases(PTO_DCCI, &[queue], &[], &[(fields::CACHE, DcciCacheLine::EntireDataCache.into())]);
    create_store_barrier(builder);
    store_field(builder, PTO_ST_DEV, doorbell, WORD, tail);
}

/// Copies through the staging buffer, one chunk at a time, and waits for the last chunk.
fn create_staged_copy(
    builder: &mut Builder,
    staging_buffer: ValueId,
    event: ValueId,
    endpoints: [ValueId; 2],
    byte_count: ValueId,
) {
    let staging_buffer = create_pointer(builder, staging_buffer, TypeId::I8, Space::Vec);
    let event = builder.cast_to_index(event);
    let [zero, one, chunk_bytes] = [0, 1, STAGING_BUFFER_BYTES].map(|value| builder.create_i64(value));
    let no_padding = builder.create_int(TypeId::I1, 0);
    let synchronize_pipes = |builder: &mut Builder, [source, destination]: [Pipe; 2]| {
        let cases = [(fields::SRC_PIPE, source.into()), (fields::DST_PIPE, destination.into())];
        for kind in [PTO_SET_FLAG_DYN, PTO_WAIT_FLAG_DYN] {
            builder.create_with_cases(kind, &[event], &[], &cases);
        }
    };
    for_each_chunk(builder, endpoints, [byte_count, chunk_bytes], &[], |builder, endpoints, length, _| {
        let [source, destination] = endpoints.map(|endpoint| create_pointer(builder, endpoint, TypeId::I8, Space::Gm));
        builder.create_void(
            PTO_COPY_GM_TO_UBUF,
            &[source, staging_buffer, zero, one, length, zero, zero, no_padding, zero, zero, zero],
        );
        synchronize_pipes(builder, [Pipe::Mte2, Pipe::Mte3]);
        builder.create_void(PTO_COPY_UBUF_TO_GM, &[staging_buffer, destination, zero, one, length, zero, zero, zero]);
        synchronize_pipes(builder, [Pipe::Mte3, Pipe::Mte2]);
        Vec::new()
    });
    create_store_barrier(builder);
}

/// Calls `body` with the two addresses and the length of each chunk of at most `chunk_bytes` bytes.
fn for_each_chunk(
    builder: &mut Builder,
    endpoints: [ValueId; 2],
    [byte_count, chunk_bytes]: [ValueId; 2],
    carried: &[ValueId],
    body: impl FnOnce(&mut Builder, [ValueId; 2], ValueId, &[ValueId]) -> Vec<ValueId>,
) -> Vec<ValueId> {
    let bounds =
        [builder.create_i64(0), builder.create_binary(ARITH_CEILDIVUI, byte_count, chunk_bytes), builder.create_i64(1)];
    builder.create_for(bounds, carried, |builder, chunk_index, carried| {
        let offset = builder.create_mul(chunk_index, chunk_bytes);
        let remaining_bytes = builder.create_binary(ARITH_SUBI, byte_count, offset);
        let length = builder.create_binary(ARITH_MINUI, remaining_bytes, chunk_bytes);
        let endpoints = endpoints.map(|endpoint| builder.create_add(endpoint, offset));
        body(builder, endpoints, length, carried)
    })
}

fn create_store_barrier(builder: &mut Builder) {
    builder.create_with_cases(PTO_DSB, &[], &[], &[(fields::MEM, DsbMem::Ddr.into())]);
}

/// Loads a field as an `i64`. The load bypasses the cache, since the host and the engine write the field.
fn load_field(builder: &mut Builder, record: ValueId, field @ (_, ty): RecordField) -> ValueId {
    let operands = create_field_address(builder, record, field);
    let value = builder.create_value(PTO_LD_DEV, &operands, ty);
    if ty == TypeId::I64 { value } else { builder.create_value(ARITH_EXTUI, &[value], TypeId::I64) }
}

fn store_field(builder: &mut Builder, kind: OpKind, record: ValueId, field @ (_, ty): RecordField, value: ValueId) {
    let value = if ty == TypeId::I64 { value } else { builder.create_value(ARITH_TRUNCI, &[value], ty) };
    let [pointer, offset] = create_field_address(builder, record, field);
    let op = builder
        .module
        .build(kind)
        .operand(fields::PTR, pointer)
        .operand(fields::OFFSET, offset)
        .operand(fields::VALUE, value);
    let op = op.finish();
    builder.insert_op(op);
}

/// The pointer and the offset for a load or a store.
fn create_field_address(builder: &mut Builder, record: ValueId, (offset, ty): RecordField) -> [ValueId; 2] {
    let address = create_binary_imm(builder, ARITH_ADDI, record, offset);
    [create_pointer(builder, address, ty, Space::Gm), builder.create_index(0)]
}

fn create_record_address(builder: &mut Builder, base: ValueId, record_index: ValueId) -> ValueId {
    let offset = create_binary_imm(builder, ARITH_MULI, record_index, RECORD_BYTES);
    builder.create_add(base, offset)
}

fn create_pointer(builder: &mut Builder, address: ValueId, element: TypeId, space: Space) -> ValueId {
    let ty = builder.module.intern_type(Type::Ptr { element, space });
    builder.create_value(PTO_CASTPTR, &[address], ty)
}
