//! Constants, integer arithmetic, selects and bitcasts.

use ptobc::ir::{Attr, FloatBits, Op};
use ptobc::schema::{fields, ops};

use super::types::to_storage_type;
use super::{Emitter, LoweringResult, Result, make_unsupported_error};
use crate::analysis::scalar::{IntegerOp, get_op_sign};
use crate::integer::IntOp;
use crate::integer::Sign::Unsigned;
use crate::llvm::{Scalar, Type, Value};

impl Emitter<'_> {
    pub(super) fn lower_integer_op(&mut self, op: Op) -> LoweringResult {
        let operands = self.get_operands(op)?;
        let result = match (op.kind(), IntegerOp::from_op(op), &operands[..]) {
            (ops::ARITH_CONSTANT | ops::PTO_CONSTANT, ..) => {
                self.emit_constant(op, op.attr(fields::VALUE), self.convert_result_type(op)?)?
            }
            (_, Some(IntegerOp::Binary(kind)), &[lhs, rhs]) => self.code.write_int_op(kind, lhs, rhs),
            (_, Some(IntegerOp::Compare(comparison)), &[lhs, rhs]) => self.code.write_icmp(comparison, lhs, rhs),
            (_, Some(IntegerOp::Resize(sign)), &[input]) => {
                self.code.write_int_cast(input, self.convert_result_type(op)?, sign)
            }
            (ops::ARITH_SELECT | ops::PTO_SELECT, _, &[condition, true_value, false_value]) => {
                self.code.write_select(condition, true_value, false_value)
            }
            (ops::PTO_NEGI, _, &[input]) => self.code.write_int_op(IntOp::Sub, Value::new_constant(input.ty, 0), input),
            (ops::PTO_ABSI, _, &[input]) if get_op_sign(op) == Unsigned => input,
            (ops::ARITH_BITCAST | ops::PTO_BITCAST | ops::PTO_VBITCAST | ops::PTO_PBITCAST, _, &[input]) => {
                self.code.write_bitcast(input, self.convert_result_type(op)?)
            }
            (ops::BUILTIN_UNREALIZED_CONVERSION_CAST, ..) => {
                let has_same_types = operands.iter().map(|operand| operand.ty).eq(self.convert_result_types(op)?);
                return if has_same_types {
                    Ok(Some(operands))
                } else {
                    Err(make_unsupported_error(op, "the operand and result types have different LLVM representations"))
                };
            }
            (ops::PTO_UNSPECIFIED_VALUE, ..) => Value::new_undef(self.convert_result_type(op)?),
            (ops::ARITH_MULSI_EXTENDED | ops::ARITH_MULUI_EXTENDED | ops::PTO_MUL_EXTENDED, _, &[lhs, rhs]) => {
                let bits = lhs.ty.get_bit_width();
                let sign = get_op_sign(op);
                let [wide_lhs, wide_rhs] = [lhs, rhs].map(|factor| {
                    self.code.write_int_cast(factor, lhs.ty.with_scalar(Scalar::Int(2 * bits as u16)), sign)
                });
                let product = self.code.write_int_op(IntOp::Mul, wide_lhs, wide_rhs);
                let high = self.code.write_int_op_imm(IntOp::Shr(Unsigned), product, bits.into());
                return Ok(Some([product, high].map(|half| self.code.write_int_cast(half, lhs.ty, sign)).into()));
            }
            _ => return Ok(None),
        };
        Ok(Some(vec![result]))
    }

    pub(super) fn emit_constant(&mut self, op: Op, attr: Option<&Attr>, ty: Type) -> Result<Value> {
        let bits = match attr {
            _ if ty.is_aggregate() => None,
            Some(&Attr::Int { value, .. }) => Some(value),
            Some(&Attr::Float { bits: FloatBits(bits), .. }) => Some(bits as i64),
            Some(Attr::WideInt { value, .. }) => i64::try_from(&**value).ok(),
            Some(Attr::Dense { values, .. }) if values.len() == 1 => {
                return self.emit_constant(op, Some(&self.module[values[0]]), ty);
            }
            Some(Attr::Dense { values, .. }) => {
                return values.iter().zip(0..).try_fold(Value::new_undef(ty), |vector, (&lane, index)| {
                    let lane = self.emit_constant(op, Some(&self.module[lane]), Type::from_scalar(ty.scalar))?;
                    Ok(self.code.write_value(ty, format_args!("insertelement {vector}, {lane}, i32 {index}")))
                });
            }
            _ => None,
        };
        let bits = bits.ok_or_else(|| make_unsupported_error(op, "this constant cannot be compiled"))?;
        Ok(self.code.write_bitcast(Value::new_constant(to_storage_type(ty), bits), ty))
    }
}
