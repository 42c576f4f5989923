//! Lowers each `pto.ctrl_state_guard` to writes of the CTRL register. Matmuls share those writes where possible: if all
//! matmuls of a loop require the same bits, CTRL is set before the loop and restored after it.

use foldhash::HashMap;
use ptobc::ir::{BlockId, Edits, Module, Op, OpId, TypeId, ValueId};
use ptobc::schema::{Space, Trait, fields, ops};
use ptobc::target::control_words::ctrl;
use ptobc::target::get_accessed_spaces;

use crate::analysis::effects::is_pure;
use crate::rewrite::Builder;

#[derive(Clone, Copy, PartialEq, Eq)]
struct CtrlSetting {
    controlled: i64,
    required: i64,
}

/// The CTRL value that an op and its nested ops require.
#[derive(Clone, Copy, PartialEq, Eq)]
enum CtrlRequirement {
    /// The op does not depend on the matmul bits.
    Any,
    Bits(CtrlSetting),
    /// The value that CTRL has outside any guard.
    Original,
}

pub fn lower_ctrl_guards(module: &mut Module) {
    if !module.may_contain_op(ops::PTO_CTRL_STATE_GUARD) {
        return;
    }
    let functions = crate::passes::collect_function_ids(module);
    let mut lowering = GuardLowering {
        builder: Builder::new(module, crate::a5::legalize::LEGALIZE),
        requirements: HashMap::default(),
        edits: Edits::default(),
    };
    for function in functions {
        lowering.lower_function(function);
    }
}

/// Returns the requirement of `op`, and records that of every op with regions in `requirements`.
fn collect_requirements(op: Op, requirements: &mut HashMap<OpId, CtrlRequirement>) -> CtrlRequirement {
    if op.regions().is_empty() {
        return get_leaf_requirement(op);
    }
    let mut nested = CtrlRequirement::Any;
    for child in op.children() {
        nested = join_requirements(nested, collect_requirements(child, requirements));
    }
    let requirement = match op.kind() {
        ops::PTO_CTRL_STATE_GUARD => CtrlRequirement::Bits(CtrlSetting {
            controlled: op.int(fields::CONTROLLED_BITS).unwrap_or(0),
            required: op.int(fields::REQUIRED_BITS).unwrap_or(0),
        }),
        ops::SCF_FOR | ops::SCF_IF | ops::SCF_WHILE | ops::SCF_INDEX_SWITCH if is_hoistable(nested) => nested,
        _ => CtrlRequirement::Original,
    };
    requirements.insert(op.id(), requirement);
    requirement
}

fn join_requirements(first: CtrlRequirement, second: CtrlRequirement) -> CtrlRequirement {
    match (first, second) {
        (CtrlRequirement::Any, other) | (other, CtrlRequirement::Any) => other,
        _ if first == second => first,
        _ => CtrlRequirement::Original,
    }
}

/// Whether the bits may stay set while other ops run.
fn is_hoistable(requirement: CtrlRequirement) -> bool {
    !matches!(requirement, CtrlRequirement::Bits(bits) if bits.controlled & !(ctrl::MATMUL_MODES | ctrl::NO_SATURATION) != 0)
}

/// Conservative: only scalar ops, flags and transfers into L1 and L0 are known not to depend on CTRL.
fn get_leaf_requirement(op: Op) -> CtrlRequirement {
    use ptobc::schema::ops::*;
    let accesses_space = |space| get_accessed_spaces(op).any(|accessed| accessed == space);
    match op.kind() {
        SCF_YIELD
        | SCF_CONDITION
        | PTO_LOAD
        | PTO_STORE
        | PTO_SET_FLAG
        | PTO_WAIT_FLAG
        | PTO_SET_FLAG_DYN
        | PTO_WAIT_FLAG_DYN
        | PTO_BARRIER
        | PTO_GET_BUF
        | PTO_RLS_BUF
        | PTO_GET_BUF_DYN
        | PTO_RLS_BUF_DYN
        | PTO_SET_INTRA_BLOCK
        | PTO_WAIT_INTRA_BLOCK
        | PTO_SET_MTE2_NZ_PARA
        | PTO_SET_LOOP_SIZE_OUTTOL1
        | PTO_SET_LOOP1_STRIDE_OUTTOL1
        | PTO_SET_LOOP2_STRIDE_OUTTOL1 => CtrlRequirement::Any,
        _ if is_pure(op) && !op.def().has(Trait::Terminator) => CtrlRequirement::Any,
        _ if accesses_space(Space::Mat) && !accesses_space(Space::Acc) => CtrlRequirement::Any,
        _ => CtrlRequirement::Original,
    }
}

struct GuardLowering<'m> {
    builder: Builder<'m>,
    requirements: HashMap<OpId, CtrlRequirement>,
    /// The edits of the current function.
    edits: Edits,
}

/// A range of ops in one block during which CTRL differs from its original value.
struct OverrideRange {
    original: ValueId,
    setting: CtrlSetting,
    /// The last op that requires `setting`.
    last_op: OpId,
}

impl GuardLowering<'_> {
    fn lower_function(&mut self, function: OpId) {
        let op = self.builder.module.op(function);
        if op.find(&mut |op| op.kind() == ops::PTO_CTRL_STATE_GUARD).is_none() {
            return;
        }
        collect_requirements(op, &mut self.requirements);
        self.lower_regions(function, false);
        self.builder.module.apply_edits(function, std::mem::take(&mut self.edits));
    }

    fn lower_regions(&mut self, parent: OpId, is_set_outside: bool) {
        for block in self.builder.module.op(parent).blocks().collect::<Vec<_>>() {
            self.lower_block(block, is_set_outside);
        }
    }

    /// `is_set_outside` tells that an enclosing block has already set the hoistable bits that `block` requires.
    fn lower_block(&mut self, block: BlockId, is_set_outside: bool) {
        let mut open_range = None;
        for index in 0..self.builder.module.op_ids(block).len() {
            let id = self.builder.module.op_ids(block)[index];
            let op = self.builder.module.op(id);
            let requirement = self.requirements.get(&id).copied().unwrap_or_else(|| get_leaf_requirement(op));
            if op.kind() == ops::PTO_CTRL_STATE_GUARD {
                self.edits.inline_regions(id);
            }
            match requirement {
                _ if is_set_outside && is_hoistable(requirement) => {}
                CtrlRequirement::Any => {}
                CtrlRequirement::Original => self.restore_ctrl(open_range.take()),
                CtrlRequirement::Bits(setting) => open_range = Some(self.apply_setting(id, setting, open_range)),
            }
            self.lower_regions(id, is_set_outside || requirement != CtrlRequirement::Original);
            if !is_hoistable(requirement) {
                self.restore_ctrl(open_range.take());
            }
        }
        self.restore_ctrl(open_range);
    }

    /// Makes `setting` current before `op`, and returns the range that now ends at `op`.
    fn apply_setting(&mut self, op: OpId, setting: CtrlSetting, open_range: Option<OverrideRange>) -> OverrideRange {
        let original = match open_range {
            Some(range) if range.setting == setting => return OverrideRange { last_op: op, ..range },
            Some(range) => range.original,
            None => {
                let read = self.builder.module.build(ops::PTO_GET_CTRL).results([TypeId::I64]).finish();
                self.edits.insert_before(op, [read]);
                self.builder.module.op(read).results().next().expect("`pto.get_ctrl` has a result")
            }
        };
        let write_ops = self.builder.build_detached_ops(op, |builder| {
            let mut value = original;
            for bit in (0..64).filter(|bit| setting.controlled >> bit & 1 == 1) {
                let kind = if setting.required >> bit & 1 == 1 { ops::PTO_SBITSET1 } else { ops::PTO_SBITSET0 };
                let bit_index = builder.create_i64(bit);
                value = builder.create_same_type(kind, &[value, bit_index]);
            }
            builder.create_void(ops::PTO_SET_CTRL, &[value]);
        });
        self.edits.insert_before(op, write_ops);
        OverrideRange { original, setting, last_op: op }
    }

    fn restore_ctrl(&mut self, range: Option<OverrideRange>) {
        let Some(OverrideRange { original, last_op, .. }) = range else { return };
        let write = self.builder.module.build(ops::PTO_SET_CTRL).operand(fields::VALUE, original).finish();
        self.edits.insert_after(last_op, [write]);
    }
}
