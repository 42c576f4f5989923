//! Assigns functions and ops to cores.

use foldhash::HashSet;
use pto_schema::{FieldName, Pipe, Trait, fields, ops};

use super::{Core, get_accessed_spaces, get_pipe_attr, is_simt_entry, is_vector_op, is_vector_scope};
use crate::ir::Op;

/// The `pto.kernel_kind` of a module or function.
pub fn get_declared_core(op: Op) -> Option<Core> {
    Core::ALL.into_iter().find(|core| op.word(fields::PTO_KERNEL_KIND) == Some(core.as_str()))
}

/// The core of a `pto.section.vector` or `pto.section.cube`.
pub fn get_section_core(op: Op) -> Option<Core> {
    match op.kind() {
        ops::PTO_SECTION_VECTOR => Some(Core::Vector),
        ops::PTO_SECTION_CUBE => Some(Core::Cube),
        _ => None,
    }
}

/// The declared core, else the cores that the sections and other ops require. Empty if any core can run `function`.
pub fn infer_function_cores(function: Op, parent_module: Op) -> Vec<Core> {
    fn collect_cores(op: Op, required: &mut HashSet<Core>, preferred: &mut HashSet<Core>) {
        required.extend(get_section_core(op).or_else(|| get_required_core(op)));
        preferred.extend(get_preferred_core(op));
        if get_section_core(op).is_none() {
            op.children().for_each(|child| collect_cores(child, required, preferred));
        }
    }
    if let Some(core) = get_declared_core(function).or_else(|| get_declared_core(parent_module)) {
        return vec![core];
    }
    let mut required = HashSet::default();
    let mut preferred = HashSet::default();
    collect_cores(function, &mut required, &mut preferred);
    let cores = if required.is_empty() { preferred } else { required };
    Core::ALL.into_iter().filter(|core| cores.contains(core)).collect()
}

/// The one core that can run the op. A transfer runs on the core that owns its source, or its destination if the
/// source is global.
fn get_required_core(op: Op) -> Option<Core> {
    let is_staged = op.kind() == ops::PTO_SDMA_GM_GM && op.flag(fields::SOFT_PUT);
    if is_staged || is_vector_op(op) || is_vector_scope(op) || op.def().has(Trait::Simt) || is_simt_entry(op) {
        return Some(Core::Vector);
    }
    let pipe_core = get_sync_pipes(op).next().and_then(Core::from_pipe);
    pipe_core.or_else(|| get_preferred_core(op).filter(|_| !matches!(op.kind(), ops::PTO_LOAD | ops::PTO_STORE)))
}

/// The core that owns the first on-chip memory that `op` accesses.
pub fn get_preferred_core(op: Op) -> Option<Core> {
    get_accessed_spaces(op).find_map(Core::from_space)
}

/// The core that runs `op` in a kernel that uses both; `None` if both run it. A flag on a pipe that only one core has
/// belongs to that core. Any other flag on MTE3 belongs to the vector core, since the cube core stores through FIX.
pub fn get_core_in_mixed_kernel(op: Op) -> Option<Core> {
    let get_store_core = || get_sync_pipes(op).any(|pipe| pipe == Pipe::Mte3).then_some(Core::Vector);
    get_required_core(op).or_else(|| get_sync_pipes(op).find_map(Core::from_pipe)).or_else(get_store_core)
}

/// The pipe that runs a sync op, and then the other one that it names.
fn get_sync_pipes(op: Op) -> impl Iterator<Item = Pipe> {
    use pto_schema::ops::*;
    let attributes: &[FieldName] = match op.kind() {
        PTO_SET_FLAG => &[fields::SRC_PIPE, fields::DST_PIPE],
        PTO_WAIT_FLAG => &[fields::DST_PIPE, fields::SRC_PIPE],
        PTO_SYNC_SET | PTO_SYNC_WAIT | PTO_SET_CROSS_BLOCK | PTO_WAIT_CROSS_BLOCK | PTO_SET_INTRA_BLOCK
        | PTO_WAIT_INTRA_BLOCK => &[fields::PIPE],
        _ => &[],
    };
    attributes.iter().filter_map(move |&attribute| get_pipe_attr(op, attribute))
}
