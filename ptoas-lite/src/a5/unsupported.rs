//! Rejects unsupported kernels before any pass runs.

use foldhash::HashSet;
use ptobc::Error;
use ptobc::ir::{Module, Op};
use ptobc::schema::{Target, TypeKind, fields};
use ptobc::target::REGISTER_BYTES;
use ptobc::target::distribution::Distribution;

use crate::analysis::masks;
use crate::recovery::is_rejected;
use crate::{Emit, make_unsupported_error};

pub fn check_input(module: &Module, emit: Emit) -> Result<(), Error> {
    ptobc::check_current_rules(module)?;
    if emit != Emit::PtoIr || module.target().is_none() {
        check_target(module)?;
    }
    check_supported_ops(module)
}

pub fn check_target(module: &Module) -> Result<(), Error> {
    let message = match module.target() {
        Some(Target::A5) => return Ok(()),
        Some(Target::A2A3) => "the kernel is for A2/A3, and only A5 kernels can be compiled",
        None => "the module names no target; pass `--pto-arch a5` or set `pto.target_arch`",
    };
    Err(make_unsupported_error(module.root(), message))
}

/// Rejects the ops that belong to `pto.vmi` or have a mask of the wrong granularity: the first of each kind. Each
/// signature is checked once.
fn check_supported_ops(module: &Module) -> Result<(), Error> {
    let mut is_checked = vec![false; module.get_signature_count()];
    let mut rejected_kinds = HashSet::default();
    let mut errors = Vec::new();
    module.root().walk(&mut |op| {
        // Control flow only forwards the values of an op that is reported.
        let is_redundant = || !errors.is_empty() && !op.kind().name().starts_with("pto.");
        if !std::mem::replace(&mut is_checked[op.get_signature_id().index()], true)
            && let Some(reason) =
                diagnose_vmi_op(op).or_else(|| diagnose_mask_mismatch(op).filter(|_| !is_rejected(op)))
            && !is_redundant()
            && rejected_kinds.insert(op.kind())
        {
            errors.push(make_unsupported_error(op, reason));
        }
    });
    Error::gather(errors)
}

/// The hardware would accept a mask of another granularity, and enable the wrong lanes.
fn diagnose_mask_mismatch(op: Op) -> Option<&'static str> {
    use ptobc::schema::ops::*;
    let module = op.module();
    let register = match op.kind() {
        PTO_VSLDB | PTO_VGATHER2_BC => op.field_type(fields::RESULT)?,
        // The verifier checks the masks of the stores that pack or merge lanes.
        PTO_VSTS if Distribution::from_op(op).is_some_and(|dist| dist.mask_granularity.is_some()) => {
            return None;
        }
        PTO_VABS | PTO_VEXP | PTO_VLN | PTO_VSQRT | PTO_VRELU | PTO_VNOT | PTO_VCADD | PTO_VCMAX | PTO_VCMIN
        | PTO_VADD | PTO_VSUB | PTO_VMUL | PTO_VDIV | PTO_VMAX | PTO_VMIN | PTO_VAND | PTO_VOR | PTO_VXOR
        | PTO_VSHL | PTO_VSHR | PTO_VADDC | PTO_VSUBC | PTO_VADDCS | PTO_VSUBCS | PTO_VCMP | PTO_VCMPS | PTO_VSEL
        | PTO_VMULL | PTO_VMULA | PTO_VSTS | PTO_VSSTB | PTO_VSTSX2 => module.type_of(op.operands()[0]),
        _ => return None,
    };
    // No mask granularity exists for 64-bit lanes.
    let lane_count = register.lanes().filter(|&lane_count| lane_count > REGISTER_BYTES / 8)?;
    let mut masks =
        op.operands().iter().copied().chain(op.results()).filter_map(|value| masks::get_mask_lane_count(module, value));
    masks.any(|mask_lane_count| mask_lane_count != lane_count).then_some(
        "the mask granularity differs from the register's lane width; cast the mask with `pto.pbitcast` if that is intended",
    )
}

fn diagnose_vmi_op(op: Op) -> Option<&'static str> {
    let signature = op.get_signature();
    signature.types().find_map(|&ty| match op.module()[ty].kind() {
        TypeKind::VmiVReg | TypeKind::VmiMask => {
            Some("`pto.vmi` ops cannot be compiled; write the kernel in micro-ops")
        }
        _ => None,
    })
}
