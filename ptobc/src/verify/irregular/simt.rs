//! SIMT launches, and constraints on the registers of SIMT threads.

use foldhash::HashSet;
use pto_schema::{OpKind, Trait, TypeKind, fields, ops};

use super::functions::{resolve_callee, verify_call_types};
use crate::ir::{BlockId, Op};
use crate::verify::context::{VerifyContext, VerifyResult};

/// The operands of a launch that precede the callee's arguments.
const GRID_OPERAND_COUNT: usize = 3;

pub fn verify_launch(context: &VerifyContext) -> VerifyResult {
    let function = resolve_callee(context, fields::CALLEE)?;
    context.require_condition(function.attr(fields::PTO_SIMT_ENTRY).is_some(), "a callee marked `pto.simt_entry`")?;
    function.function_type().map_or(Ok(()), |ty| {
        verify_call_types(context.op, &context.op.get_signature().operand_types[GRID_OPERAND_COUNT..], ty)
    })
}

/// Runs on a function. `resume` ops must start their block and `keep` ops must end it, each with distinct slots.
pub fn verify_keep_and_resume(context: &VerifyContext) -> VerifyResult {
    if !context.module.may_contain_op(ops::PTO_KEEP) && !context.module.may_contain_op(ops::PTO_RESUME) {
        return Ok(());
    }
    context.verify_each_op(|parent| parent.blocks().try_for_each(|block| verify_block_slots(context, parent, block)))
}

fn verify_block_slots(context: &VerifyContext, parent: Op, block: BlockId) -> VerifyResult {
    let block_ops = context.module.ops(block);
    let leading_ops = block_ops.clone().skip_while(|op| op.def().has(Trait::Constant));
    verify_slot_ops(context, block, leading_ops, ops::PTO_RESUME, "at the start of its block, after constants only")?;
    let mut trailing_ops = block_ops.rev().peekable();
    let ends_threads = trailing_ops.next_if(|last_op| last_op.kind() == ops::FUNC_RETURN).is_some()
        || parent.kind() == ops::PTO_SECTION_SIMT;
    let trailing_ops = trailing_ops.skip_while(|op| op.kind() == ops::PTO_SYNCTHREADS).filter(|_| ends_threads);
    verify_slot_ops(
        context,
        block,
        trailing_ops,
        ops::PTO_KEEP,
        "at the end of its function or section, before `syncthreads` only",
    )
}

/// Checks that the ops of `kind` in `block` form a prefix of `candidates`, and that their slots do not overlap.
fn verify_slot_ops<'m>(
    context: &VerifyContext<'_, 'm>,
    block: BlockId,
    candidates: impl Iterator<Item = Op<'m>>,
    kind: OpKind,
    position: &str,
) -> VerifyResult {
    let prefix_ops: HashSet<_> = candidates.take_while(|op| op.kind() == kind).map(Op::id).collect();
    let mut used_slots = HashSet::default();
    context.module.ops(block).filter(|op| op.kind() == kind).try_for_each(|op| {
        let context = context.with_op(op);
        context.require_condition(prefix_ops.contains(&op.id()), format_args!("a position {position}"))?;
        let is_64_bit =
            op.field_type(fields::PAYLOAD).or(op.field_type(fields::RESULT)).and_then(|ty| ty.bits()) == Some(64);
        let first_slot = op.int(fields::SLOT).unwrap_or(0);
        context.require_condition(
            (first_slot..=first_slot + i64::from(is_64_bit)).all(|slot| used_slots.insert(slot)),
            "a slot that no earlier value takes",
        )
    })
}

const PACKED_ATOMICS: [OpKind; 6] = [
    ops::PTO_ATOMIC_ADD,
    ops::PTO_ATOMIC_SUB,
    ops::PTO_ATOMIC_MAX,
    ops::PTO_ATOMIC_MIN,
    ops::PTO_ATOMIC_EXCH,
    ops::PTO_ATOMIC_CAS,
];

/// Runs on a function. The hardware does not return the old value of an atomic on a packed pair.
pub fn verify_packed_results_unused(context: &VerifyContext) -> VerifyResult {
    context.verify_each_use(&PACKED_ATOMICS, |atomic, _| {
        let is_packed = atomic.field_type(fields::OLD).is_some_and(|old| old.kind() == TypeKind::Vector);
        context
            .with_op(atomic)
            .require_condition(!is_packed, "no use of the result, which an atomic on a pair does not return")
    })
}
