//! Reads and writes of special registers that need bit manipulation.

use ptobc::ir::Op;
use ptobc::schema::ops;
use ptobc::target::control_words::{ctrl, sort};

use super::{Emitter, LoweringResult, Result};
use crate::integer::IntOp;
use crate::integer::Sign::Unsigned;
use crate::llvm::{Type, Value};

impl Emitter<'_> {
    pub(super) fn lower_system_op(&mut self, op: Op) -> LoweringResult {
        if let Some((field, value)) = ctrl::get_atomic_setting(op.kind()) {
            self.emit_ctrl_update(op, |emitter, old_ctrl| {
                let cleared = emitter.code.write_int_op_imm(IntOp::And, old_ctrl, !field.get_mask());
                Ok(emitter.code.write_int_op_imm(IntOp::Or, cleared, field.pack_value(value)))
            })?;
            return Ok(Some(Vec::new()));
        }
        Ok(Some(match op.kind() {
            ops::PTO_GET_BLOCK_IDX => vec![self.emit_low_32_bit_read(op, "GET.BLOCK.IDX")?],
            ops::PTO_GET_BLOCK_NUM => vec![self.emit_low_32_bit_read(op, "GET.BLOCK.NUM")?],
            ops::PTO_GET_VMS4_SR => {
                let counts = self.emit_intrinsic_value(op, "GET.VMS4.SR", Type::I64, &[])?;
                let mut results = Vec::new();
                for field in sort::CONSUMED_COUNTS {
                    let shifted = self.code.write_int_op_imm(IntOp::Shr(Unsigned), counts, field.bit_offset.into());
                    results.push(self.code.write_int_cast(shifted, Type::I16, Unsigned));
                }
                results
            }
            _ => return Ok(None),
        }))
    }

    /// Reads CTRL, and writes back the result of `update`.
    pub(super) fn emit_ctrl_update(
        &mut self,
        op: Op,
        update: impl FnOnce(&mut Self, Value) -> Result<Value>,
    ) -> Result<()> {
        let old_ctrl = self.emit_intrinsic_value(op, "GET.CTRL", Type::I64, &[])?;
        let new_ctrl = update(self, old_ctrl)?;
        self.emit_intrinsic(op, "SET.CTRL", &[], &[new_ctrl]).map(drop)
    }

    /// Reads a register of which only the low 32 bits are defined.
    fn emit_low_32_bit_read(&mut self, op: Op, name: &str) -> Result<Value> {
        let register = self.emit_intrinsic_value(op, name, Type::I64, &[])?;
        let low_bits = self.code.write_int_cast(register, Type::I32, Unsigned);
        Ok(self.code.write_int_cast(low_bits, Type::I64, Unsigned))
    }
}
