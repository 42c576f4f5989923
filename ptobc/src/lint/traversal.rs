//! The one traversal that runs all lints. Each signature is classified once, so most ops cost one table lookup.

use pto_schema::{Pipe, Space, fields, ops};

use super::flags::{Flag, FlagLint};
use super::hazards::{HazardLint, has_tile_access};
use super::scope::{Execution, Scope};
use super::tiles::TileLint;
use super::{Diagnostics, addresses, attributes, slots};
use crate::ir::{BlockId, Module, Op, Signature, Type};
use crate::target::{get_pipe_attr, is_tile};

/// What the lints do with the ops of a signature, apart from checking attribute names.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Ignored,
    Regions,
    TileAllocation,
    TileUse,
    PointerAccess,
    SetFlag,
    WaitFlag,
    AcquireToken,
    ReleaseToken,
    /// It may order any two pipes.
    Barrier,
}

#[derive(Clone, Copy)]
struct SignatureInfo {
    role: Role,
    /// It has undeclared attributes, and no op of it has been visited.
    has_unchecked_attributes: bool,
    /// For [`Role::PointerAccess`], once an op of it has been visited.
    pipe: Option<Pipe>,
}

fn classify_signature(module: &Module, signature: Signature) -> Role {
    use ops::*;
    match signature.kind {
        _ if signature.region_count > 0 => Role::Regions,
        PTO_ALLOC_TILE | PTO_ALLOC_MULTI_TILE | PTO_TASSIGN => Role::TileAllocation,
        PTO_SET_FLAG | PTO_SET_FLAG_DYN | PTO_RECORD_EVENT => Role::SetFlag,
        PTO_WAIT_FLAG | PTO_WAIT_FLAG_DYN | PTO_WAIT_EVENT => Role::WaitFlag,
        PTO_GET_BUF | PTO_GET_BUF_DYN => Role::AcquireToken,
        PTO_RLS_BUF | PTO_RLS_BUF_DYN => Role::ReleaseToken,
        PTO_BARRIER
        | PTO_DSB
        | PTO_TSYNC
        | PTO_FENCE_BARRIER_ALL
        | PTO_SYNCALL
        | PTO_SYNC_WAIT
        | PTO_WAIT_CROSS_BLOCK
        | PTO_WAIT_INTRA_BLOCK
        | FUNC_CALL
        | FOREIGN => Role::Barrier,
        kind => {
            for &ty in signature.operand_types {
                match &module[ty] {
                    ty if is_tile(ty) => return Role::TileUse,
                    // Scalar accesses to global memory go through a cache, which flags do not order.
                    Type::Ptr { space: Space::Gm, .. } if matches!(kind, PTO_LOAD | PTO_STORE) => break,
                    Type::Ptr { .. } if kind.def().pipe.is_some() => return Role::PointerAccess,
                    _ => {}
                }
            }
            Role::Ignored
        }
    }
}

pub fn lint_module(module: &Module, diagnostics: &mut Diagnostics) {
    let mut has_pointer_accesses = false;
    let mut has_work = false;
    let classify = |id| {
        let signature = module.get_signature(id);
        let role = classify_signature(module, signature);
        let has_unchecked_attributes = signature.extra.is_some() && signature.kind != ops::FOREIGN;
        has_pointer_accesses |= role == Role::PointerAccess;
        has_work |= has_unchecked_attributes || !matches!(role, Role::Ignored | Role::Regions | Role::Barrier);
        SignatureInfo { role, has_unchecked_attributes, pipe: None }
    };
    let signatures = module.iter_signature_ids().map(classify).collect();
    if !has_work {
        return;
    }
    let mut linter = Linter {
        module,
        signatures,
        scope: Scope::default(),
        flags: FlagLint::new(module),
        has_waits: [ops::PTO_WAIT_FLAG, ops::PTO_WAIT_FLAG_DYN, ops::PTO_WAIT_EVENT]
            .iter()
            .any(|&kind| module.may_contain_op(kind)),
        tiles: None,
        hazards: has_pointer_accesses.then(Box::default),
        module_has_tile_access: None,
        diagnostics,
    };
    linter.visit_op(module.root());
    linter.flags.report_waits(linter.diagnostics);
}

struct Linter<'a, 'm> {
    module: &'m Module,
    signatures: Vec<SignatureInfo>,
    scope: Scope<'m>,
    flags: FlagLint<'m>,
    has_waits: bool,
    /// `None` until the first allocation.
    tiles: Option<TileLint<'m>>,
    /// `None` if no op accesses memory through a pointer.
    hazards: Option<Box<HazardLint<'m>>>,
    /// Computed on demand.
    module_has_tile_access: Option<bool>,
    diagnostics: &'a mut Diagnostics,
}

impl<'m> Linter<'_, 'm> {
    fn visit_block(&mut self, block: BlockId) {
        let module = self.module;
        for &id in module.op_ids(block) {
            let info = self.signatures[module.get_signature_id(id).index()];
            if (info.role != Role::Ignored || info.has_unchecked_attributes) && !self.diagnostics.is_full() {
                self.visit_op(module.op(id));
            }
        }
    }

    fn visit_op(&mut self, op: Op<'m>) {
        let info = &mut self.signatures[op.get_signature_id().index()];
        let role = info.role;
        if std::mem::take(&mut info.has_unchecked_attributes) {
            attributes::lint_attribute_names(op, self.diagnostics);
        }
        match role {
            Role::Ignored => {}
            Role::Regions => {
                self.visit_tile_use(op);
                self.visit_regions(op);
            }
            Role::TileAllocation => {
                let tiles = self.tiles.get_or_insert_with(|| TileLint::new(self.module));
                tiles.visit_allocation(op, self.diagnostics);
                if op.kind() == ops::PTO_TASSIGN {
                    // The operand has the new address too.
                    tiles.mark_written(op.operands()[0]);
                }
            }
            Role::TileUse => {
                if op.kind() == ops::PTO_MULTI_TILE_GET
                    && let Some(warning) = slots::lint_slot_index(op, &self.scope)
                {
                    self.diagnostics.push(warning);
                }
                self.visit_tile_use(op);
            }
            Role::PointerAccess => {
                self.visit_tile_use(op);
                self.visit_pointer_access(op);
            }
            Role::SetFlag | Role::WaitFlag => self.visit_flag(op, role == Role::SetFlag),
            Role::AcquireToken | Role::ReleaseToken => {
                if let Some(hazards) = &mut self.hazards {
                    hazards.visit_token(get_pipe_attr(op, fields::OP_TYPE), role == Role::ReleaseToken);
                }
            }
            Role::Barrier => {
                self.visit_tile_use(op);
                if let Some(hazards) = &mut self.hazards
                    && (op.kind() != ops::PTO_BARRIER || op.get_case(fields::PIPE) == Some(Pipe::All))
                {
                    hazards.order_all_pipes();
                }
            }
        }
    }

    fn visit_tile_use(&mut self, op: Op<'m>) {
        if let Some(tiles) = &mut self.tiles {
            tiles.visit_use(op, &self.scope, self.diagnostics);
        }
    }

    fn visit_flag(&mut self, op: Op<'m>, is_set: bool) {
        let Some(flag) = Flag::from_op(op) else { return };
        if is_set {
            self.flags.visit_set(flag);
        } else {
            self.flags.visit_wait(op, flag, &self.scope);
        }
        if let Some(hazards) = &mut self.hazards {
            hazards.visit_flag(flag, is_set);
        }
    }

    fn visit_pointer_access(&mut self, op: Op<'m>) {
        let info = &mut self.signatures[op.get_signature_id().index()];
        info.pipe = info.pipe.or_else(|| op.pipe());
        let (Some(declared_pipe), Some(hazards)) = (info.pipe, &mut self.hazards) else { return };
        let pipe = if self.scope.get_frame().is_on_vector_pipe { Pipe::V } else { declared_pipe };
        for (index, group) in op.def().operands.iter().enumerate().filter(|(_, group)| group.reads || group.writes) {
            let &[pointer] = op.get_group_operands(index) else { continue };
            let Some(address) = addresses::resolve_address(op, pointer, &self.scope) else { continue };
            if let Some(warning) = addresses::lint_access(op, declared_pipe, address) {
                self.diagnostics.push(warning);
            }
            hazards.visit_access(op, pipe, address, group.writes, &self.scope);
        }
    }

    fn visit_regions(&mut self, op: Op<'m>) {
        let execution = Execution::from_op(op);
        if execution == Execution::Once || !self.has_waits {
            op.blocks().for_each(|block| self.visit_nested_block(op, block, execution));
        } else {
            // Any of the blocks may be skipped, so the counts before the op remain possible.
            let before = self.flags.pending_counts.clone();
            let mut joined = before.clone();
            for block in op.blocks() {
                self.visit_nested_block(op, block, execution);
                let after = std::mem::replace(&mut self.flags.pending_counts, before.clone());
                joined.join_block(&before, &after, execution);
            }
            self.flags.pending_counts = joined;
        }
        if op.kind() == ops::FUNC_FUNC {
            self.finish_function(op);
        }
    }

    fn visit_nested_block(&mut self, parent: Op<'m>, block: BlockId, execution: Execution) {
        self.scope.enter_block(parent, block, execution);
        self.visit_block(block);
        self.scope.exit_block();
    }

    fn finish_function(&mut self, function: Op) {
        self.flags.finish_function(self.diagnostics);
        if let Some(tiles) = &mut self.tiles {
            tiles.finish_function(self.diagnostics);
        }
        let Some(hazards) = self.hazards.as_deref_mut().map(std::mem::take).filter(HazardLint::has_hazards) else {
            return;
        };
        // Calls are inlined before the compiler adds sync.
        let gets_sync = match self.module.may_contain_op(ops::FUNC_CALL) {
            true => *self.module_has_tile_access.get_or_insert_with(|| has_tile_access(self.module.root())),
            false => has_tile_access(function),
        };
        if !gets_sync {
            hazards.report_hazards(self.diagnostics);
        }
    }
}
