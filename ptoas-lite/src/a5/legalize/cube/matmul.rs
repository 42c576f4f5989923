//! Expands matmuls: sizes and options are packed into one word, and CTRL modes become a guard around the instruction.

use ptobc::ir::{Op, OpId, Type, TypeId};
use ptobc::schema::cases::{MadSatMode, MadUnitFlagMode, Tf32Mode, UnitFlagCtrl};
use ptobc::schema::{OpKind, fields, ops, types};
use ptobc::target::control_words::{ctrl, matmul};

use super::pack::pack_control_word;
use crate::rewrite::{BlockKind, Builder};

/// The initial value of the accumulator, unless an operand overrides it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum AccumulatorInit {
    Zero,
    Accumulator,
    Bias,
}

pub fn expand_mad(builder: &mut Builder, id: OpId, instruction: OpKind, init: AccumulatorInit) -> Option<()> {
    let op = builder.module.op(id);
    let mut operands: Vec<_> =
        [fields::LHS, fields::RHS, fields::DST, fields::BIAS].iter().filter_map(|name| op.operand(name)).collect();
    let unit_flag = match op.get_case(fields::UNIT_FLAG_MODE) {
        None => UnitFlagCtrl::Off,
        Some(MadUnitFlagMode::CheckOnly) => UnitFlagCtrl::CheckOnly,
        Some(MadUnitFlagMode::CheckAndSet) => UnitFlagCtrl::CheckAndClear,
    };
    let modes = get_ctrl_modes(op)?;
    let defaults = [
        (fields::UNIT_FLAG_VALUE, unit_flag as i64),
        (fields::DISABLE_GEMV_VALUE, op.flag(fields::DISABLE_GEMV).into()),
        (fields::BIAS_INIT_VALUE, (init == AccumulatorInit::Bias).into()),
        (fields::ACC_INIT_VALUE, (init == AccumulatorInit::Zero).into()),
    ];
    let mut overrides = Vec::new();
    for (name, value) in defaults {
        if builder.module.op(id).operand(name).is_none() {
            overrides.push((name.into(), builder.create_i64(value)));
        }
    }
    operands.push(pack_control_word(builder, id, matmul::CONFIG, &overrides));

    builder.begin_block(BlockKind::Branch, &[]);
    builder.create_void(instruction, &operands);
    let body = builder.end_block();
    let [controlled, required] = modes.map(|bits| builder.module.int(TypeId::I64, bits));
    let guard = builder.module.build(ops::PTO_CTRL_STATE_GUARD).attr(fields::CONTROLLED_BITS, controlled);
    let guard = guard.attr(fields::REQUIRED_BITS, required).region(&[body]).finish();
    builder.insert_op(guard);
    Some(())
}

/// The CTRL bits that the matmul depends on, and the subset that must be set.
fn get_ctrl_modes(op: Op) -> Option<[i64; 2]> {
    let rounding = op.get_case::<Tf32Mode>(fields::TF32_MODE);
    let saturation = op.get_case::<MadSatMode>(fields::SAT_MODE);
    let modes = [
        (ctrl::HIF8, op.module()[op.field_type(fields::LHS)?.element()?] == Type::Named(types::HIF8)),
        (ctrl::TF32, rounding.is_some()),
        (ctrl::TF32_ROUNDS_AWAY, rounding == Some(Tf32Mode::RoundAway)),
        (ctrl::NO_SATURATION, saturation == Some(MadSatMode::Nosat)),
        (ctrl::N_DIRECTION, op.flag(fields::N_DIR)),
    ];
    let controlled_bits = ctrl::MATMUL_MODES | saturation.map_or(0, |_| ctrl::NO_SATURATION);
    let required_bits = modes.iter().filter(|(_, is_set)| *is_set).map(|(bit, _)| bit).sum();
    Some([controlled_bits, required_bits])
}
