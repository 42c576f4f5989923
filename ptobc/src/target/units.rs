//! Classifies ops and functions by the unit that runs them.

use pto_schema::cases::SyncOpType;
use pto_schema::{CaseEnum, FieldKey, Pipe, Space, Trait, fields, ops, types};

use crate::ir::{Attr, Module, Op, Type, TypeId};

/// A register, mask or alignment state: these exist only within one vector scope.
#[inline]
pub fn is_vector_type(module: &Module, ty: TypeId) -> bool {
    matches!(
        module[ty],
        Type::VReg { .. } | Type::Mask(_) | Type::Named(types::ALIGN) | Type::VmiVReg { .. } | Type::VmiMask { .. }
    )
}

/// Whether `op` must be inside a vector scope. Control flow ops only forward vector values.
#[inline]
pub fn is_vector_op(op: Op) -> bool {
    let signature = op.get_signature();
    let mut types = signature.types();
    matches!(op.kind(), ops::PTO_MEM_BAR | ops::PTO_SPRCLR | ops::PTO_SPRSTI | ops::PTO_SPRSTS)
        || types.any(|&ty| is_vector_type(op.module(), ty))
            && op.regions().is_empty()
            && !op.def().has(Trait::Terminator)
            && op.kind() != ops::FUNC_CALL
}

#[inline]
pub fn is_vector_scope(op: Op) -> bool {
    matches!(op.kind(), ops::PTO_VECSCOPE | ops::PTO_STRICT_VECSCOPE)
}

/// Whether `op` is a function that SIMT threads run.
pub fn is_simt_entry(op: Op) -> bool {
    op.kind() == ops::FUNC_FUNC && op.flag(fields::PTO_SIMT_ENTRY)
}

/// The address spaces that `op` reads or writes, in the order of its operands.
pub fn get_accessed_spaces(op: Op) -> impl Iterator<Item = Space> {
    let module = op.module();
    let accessed_groups = op.def().operands.iter().enumerate().filter(|(_, group)| group.reads || group.writes);
    accessed_groups
        .flat_map(move |(index, _)| op.get_group_operands(index))
        .filter_map(move |&operand| module.space_of(module.type_of(operand)))
}

/// Whether the host launches `function`.
pub fn is_kernel(function: Op) -> bool {
    let has_kernel_attribute = [fields::PTO_KERNEL, fields::PTO_ENTRY, fields::PTO_AICORE, fields::HACC_ENTRY]
        .into_iter()
        .any(|attribute| function.flag(attribute));
    has_kernel_attribute && function.entry_block(0).is_some()
}

pub fn is_public(function: Op) -> bool {
    matches!(function.word(fields::SYM_VISIBILITY), None | Some("public"))
}

/// The pipe that `attribute` of a sync op selects. It is either a pipe, or a type of op that runs on one.
pub fn get_pipe_attr(op: Op, attribute: impl FieldKey) -> Option<Pipe> {
    if let &Attr::Enum { kind: Pipe::KIND, value } = op.attr(attribute)? {
        return Pipe::from_value(value);
    }
    // The lookup is by case name, since `#pto.pipe_event_type` has the same cases as `#pto.sync_op_type`.
    Some(match SyncOpType::from_name(op.word(attribute)?.as_bytes())? {
        SyncOpType::Tload => Pipe::Mte2,
        SyncOpType::TstoreVec => Pipe::Mte3,
        SyncOpType::TstoreAcc | SyncOpType::TmovM2s | SyncOpType::TmovV2m => Pipe::Fix,
        SyncOpType::TmovM2l | SyncOpType::TmovM2b => Pipe::Mte1,
        SyncOpType::Tmatmul => Pipe::M,
        SyncOpType::TmovM2v | SyncOpType::Tvec | SyncOpType::TvecwaitEvent => Pipe::V,
    })
}
