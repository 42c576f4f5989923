//! Pipes, and the entries that pass through them. As in upstream, no function is checked against its peer.

use foldhash::{HashMap, HashSet};
use pto_schema::cases::KernelKind;
use pto_schema::{CaseEnum, Target, TypeKind, fields, ops};

use super::fixpipe;
use super::pipe_ops::{Direction, PipeOps};
use super::sizes::are_sizes_compatible;
use crate::ir::{Op, Type};
use crate::verify::context::{VerifyContext, VerifyResult};

/// Attributes of a push that only the lowered ops may have. These are strings because most are alternative names that
/// no op declares.
const PRIVATE_ATTRIBUTES: [&str; 13] = [
    "stPhase",
    "st_phase",
    "atomicType",
    "atomic_type",
    "subBlockId",
    "subBlockid",
    "sub_blockid",
    "clipReluMode",
    "clip_relu_mode",
    "isChannelSplit",
    "is_channel_split",
    "channelSplit",
    "channel_split",
];

pub fn verify_no_private_attributes(context: &VerifyContext) -> VerifyResult {
    if context.op.get_signature().extra.is_none() {
        return Ok(());
    }
    match PRIVATE_ATTRIBUTES.iter().find(|name| context.op.attr(name).is_some()) {
        Some(name) => context.fail_expected(format_args!("no `{name}`, which pipe ops do not offer")),
        None => Ok(()),
    }
}

/// A function's pipes, by `id`.
pub(super) type PipesById<'m> = HashMap<Option<i64>, Op<'m>>;

pub(super) const EXPECTED_PIPE_ID: &str = "an `id` that an `initialize_pipe` op of this function has";

/// Runs on a function. Buffer names and pipe ids must be unique, and each transfer must be compatible with its pipe.
pub fn verify_function_pipes(context: &VerifyContext) -> VerifyResult {
    if !PipeOps::may_occur_in(context.module) {
        return Ok(());
    }
    let pipe_ops = PipeOps::from_function(context.op);
    let mut names = HashSet::default();
    let mut pipes = PipesById::default();
    for &buffer in &pipe_ops.buffers {
        let is_new = names.insert((buffer.string(fields::NAME), buffer.string(fields::PEER_FUNC)));
        context.with_op(buffer).require_condition(is_new, "a `name` that no earlier buffer of this function has")?;
    }
    for &initializer in &pipe_ops.initializers {
        let is_new = pipes.insert(initializer.int(fields::ID), initializer).is_none();
        context.with_op(initializer).require_condition(is_new, "an `id` that no earlier pipe of this function has")?;
    }
    for &(transfer, direction) in &pipe_ops.transfers {
        let context = &context.with_op(transfer);
        let Some(&initializer) = pipes.get(&transfer.int(fields::ID)) else {
            return context.fail_expected(EXPECTED_PIPE_ID);
        };
        verify_transfer_initializer(context, direction, initializer)?;
        fixpipe::verify_transfer(context, initializer, &pipe_ops)?;
    }
    fixpipe::verify_pop_types(context, &pipe_ops)?;
    fixpipe::verify_scales(context, &pipe_ops, pipes)
}

fn verify_transfer_initializer(context: &VerifyContext, direction: Direction, initializer: Op) -> VerifyResult {
    context.require_condition(
        direction.is_enabled_in(initializer),
        format_args!("a pipe with `dir_mask` {} or 3", direction as u8),
    )?;
    let has_operand = |name| initializer.operand(name).is_some();
    if has_odd_split(context.op) {
        let buffer = if direction == Direction::ToVector { fields::C2V_CONSUMER_BUF } else { fields::V2C_CONSUMER_BUF };
        let has_global_slots = has_operand(fields::GM_SLOT_TENSOR)
            || has_operand(fields::GM_SLOT_BUFFER) && context.target != Some(Target::A5);
        context.require_condition(
            has_global_slots && has_operand(buffer),
            format_args!("a pipe with slots in global memory and a `{buffer}`, since `split` is odd"),
        )?;
    }
    get_view_entry_type(context.op).map_or(Ok(()), |entry| {
        verify_entry_matches_slot(context, entry, initializer.field_type(fields::GM_SLOT_TENSOR))
    })
}

fn has_odd_split(op: Op) -> bool {
    matches!(op.int(fields::SPLIT), Some(3 | 4))
}

fn get_view_entry_type(op: Op<'_>) -> Option<&Type> {
    op.field_type(fields::ENTRY)
        .or_else(|| op.field_type(fields::TILE))
        .filter(|entry| entry.kind() == TypeKind::TensorView)
}

fn verify_entry_matches_slot(context: &VerifyContext, entry: &Type, slot: Option<&Type>) -> VerifyResult {
    let Some(slot) = slot.filter(|slot| slot.kind() == TypeKind::TensorView) else {
        return context.fail_expected("a pipe whose slots are specified as a view, since the entry is one");
    };
    let entry_shape = entry.shape().unwrap_or_default();
    let slot_shape = slot.shape().unwrap_or_default();
    let is_shape_compatible = entry_shape.len() == slot_shape.len() && are_sizes_compatible(entry_shape, slot_shape);
    context.require_condition(
        is_shape_compatible && entry.element() == slot.element(),
        "an entry with the shape and element type of the pipe's slot",
    )
}

pub(super) fn get_byte_size(context: &VerifyContext, ty: &Type) -> Option<i64> {
    ty.element_count()?.checked_mul(crate::target::get_whole_bytes(&context.module[ty.element()?])?)
}

/// Runs on an op that takes its pipe as an operand.
pub fn verify_pipe_handle(context: &VerifyContext) -> VerifyResult {
    let Some(pipe) = context.op.operand(fields::PIPE_HANDLE).and_then(|handle| context.module.defining_op(handle))
    else {
        return Ok(());
    };
    let has_local_slots = pipe.operand(fields::LOCAL_ADDR).is_some();
    if has_odd_split(context.op) {
        let is_producer = matches!(context.op.kind(), ops::PTO_TALLOC | ops::PTO_TPUSH);
        let direction = if is_producer == is_on_cube_core(context) { Direction::ToVector } else { Direction::ToCube };
        context.require_condition(
            direction == Direction::ToVector || context.target != Some(Target::A5),
            "an even `split` toward the cube core on A5",
        )?;
        let is_staged =
            pipe.kind() == ops::PTO_INITIALIZE_L2G2L_PIPE && has_local_slots && direction.is_enabled_in(pipe);
        context.require_condition(
            is_staged,
            "a pipe of this direction with both global and local slots, since `split` is odd",
        )?;
    }
    let Some(entry) = get_view_entry_type(context.op) else { return Ok(()) };
    context.require_condition(!has_local_slots, "a pipe without local slots, since the entry is a view")?;
    verify_entry_matches_slot(context, entry, pipe.field_type(fields::GM_ADDR))?;
    let Some(entry_bytes) = get_byte_size(context, entry) else { return Ok(()) };
    let Some(slot_bytes) = pipe.int(fields::SLOT_SIZE) else { return Ok(()) };
    let is_half = context.op.int(fields::SPLIT) != Some(0) && slot_bytes - entry_bytes == entry_bytes;
    context.require_condition(
        entry_bytes == slot_bytes || is_half,
        format_args!(
            "an entry that fills the slot's {slot_bytes} bytes, or half of them if split; found {entry_bytes}"
        ),
    )
}

fn is_on_cube_core(context: &VerifyContext) -> bool {
    context.ancestors.iter().any(|ancestor| {
        ancestor.kind() == ops::PTO_SECTION_CUBE
            || ancestor.word(fields::PTO_KERNEL_KIND) == Some(KernelKind::Cube.name())
    })
}
