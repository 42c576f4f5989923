//! SIMT launches, and SIMT arithmetic that has no instruction.

use ptobc::ir::{OpId, TypeId, ValueId};
use ptobc::schema::cases::{ArithCmpi, Signedness};
use ptobc::schema::{fields, ops};

use super::transfer::get_required_operands;
use crate::rewrite::Builder;

/// Writes the grid dimensions to a register, and calls the entry function.
pub fn expand_simt_launch(builder: &mut Builder, id: OpId) -> Option<()> {
    let op = builder.module.op(id);
    let grid = get_required_operands(op, [fields::DIM_Z, fields::DIM_Y, fields::DIM_X])?;
    let callee = op.attr_id(fields::CALLEE)?;
    let arguments = op.operand_group(fields::ARGS).to_vec();
    builder.create_void(ops::PTO_STORE_VFSIMT_INFO, &grid);
    builder.create_op(ops::FUNC_CALL, &arguments, &[], &[(fields::CALLEE, callee)]);
    Some(())
}

/// For 64 bits, only the unsigned form exists. Its result exceeds the signed one by the other factor for each negative factor.
pub fn expand_signed_mulhi(builder: &mut Builder, id: OpId) -> Option<ValueId> {
    let op = builder.module.op(id);
    let [lhs, rhs] = get_required_operands(op, [fields::LHS, fields::RHS])?;
    if builder.module.type_id(lhs) != TypeId::I64 || op.get_case(fields::SIGNEDNESS) != Some(Signedness::Signed) {
        return None;
    }
    let cases = [(fields::SIGNEDNESS, Signedness::Unsigned.into())];
    let mut high_half = builder.create_with_cases(ops::PTO_MULHI, &[lhs, rhs], &[TypeId::I64], &cases)[0];
    let zero = builder.create_i64(0);
    for (factor, other_factor) in [(lhs, rhs), (rhs, lhs)] {
        let is_negative = builder.create_cmpi(ArithCmpi::Slt, [factor, zero]);
        let excess = builder.create_value(ops::ARITH_SELECT, &[is_negative, other_factor, zero], TypeId::I64);
        high_half = builder.create_same_type(ops::ARITH_SUBI, &[high_half, excess]);
    }
    Some(high_half)
}
