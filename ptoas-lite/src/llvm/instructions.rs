//! Scalar instructions. Each folds its constants, so that packing constant fields writes nothing.

use super::function::Function;
use super::value::{Scalar, Type, Value};
use crate::integer::Sign::{Signed, Unsigned};
use crate::integer::{self, Comparison, Folded, IntOp, Sign};

impl Function {
    pub fn write_int_op(&mut self, op: IntOp, lhs: Value, rhs: Value) -> Value {
        match op.try_fold(lhs.as_constant(), rhs.as_constant(), lhs.ty.get_bit_width()) {
            Some(Folded::Constant(value)) => return Value::new_constant(lhs.ty, value),
            Some(Folded::Lhs) => return lhs,
            Some(Folded::Rhs) => return rhs,
            None => {}
        }
        let mnemonic = match op {
            IntOp::Add => "add",
            IntOp::Sub => "sub",
            IntOp::Mul => "mul",
            IntOp::And => "and",
            IntOp::Or => "or",
            IntOp::Xor => "xor",
            IntOp::Shl => "shl",
            IntOp::Shr(Signed) => "ashr",
            IntOp::Shr(Unsigned) => "lshr",
            IntOp::Div(Signed) => "sdiv",
            IntOp::Div(Unsigned) => "udiv",
            IntOp::Rem(Signed) => "srem",
            IntOp::Rem(Unsigned) => "urem",
            IntOp::Min(sign) => return self.write_min_max(Comparison::Lt(sign), lhs, rhs),
            IntOp::Max(sign) => return self.write_min_max(Comparison::Gt(sign), lhs, rhs),
            IntOp::CeilDiv(sign) => return self.write_rounded_division(lhs, rhs, sign, 1),
            IntOp::FloorDiv => return self.write_rounded_division(lhs, rhs, Signed, -1),
        };
        self.write_binary(mnemonic, lhs, rhs)
    }

    /// [`Self::write_int_op`] with a constant on the right.
    pub fn write_int_op_imm(&mut self, op: IntOp, lhs: Value, rhs: i64) -> Value {
        self.write_int_op(op, lhs, Value::new_constant(lhs.ty, rhs))
    }

    pub fn write_binary(&mut self, mnemonic: &str, lhs: Value, rhs: Value) -> Value {
        self.write_value(lhs.ty, format_args!("{mnemonic} {lhs}, {}", rhs.display_untyped()))
    }

    fn write_min_max(&mut self, comparison: Comparison, lhs: Value, rhs: Value) -> Value {
        let selects_lhs = self.write_icmp(comparison, lhs, rhs);
        self.write_select(selects_lhs, lhs, rhs)
    }

    /// Division truncates toward zero. This adds `direction`, 1 for ceiling or -1 for floor, if the exact quotient lies on that side.
    fn write_rounded_division(&mut self, lhs: Value, rhs: Value, sign: Sign, direction: i64) -> Value {
        let quotient = self.write_int_op(IntOp::Div(sign), lhs, rhs);
        let product = self.write_int_op(IntOp::Mul, quotient, rhs);
        let mut needs_adjustment = self.write_icmp(Comparison::Ne, product, lhs);
        if sign == Signed {
            let signs = self.write_int_op(IntOp::Xor, lhs, rhs);
            let sign_comparison = if direction < 0 { Comparison::Lt(Signed) } else { Comparison::Ge(Signed) };
            let has_matching_sign = self.write_icmp(sign_comparison, signs, Value::new_constant(lhs.ty, 0));
            needs_adjustment = self.write_int_op(IntOp::And, needs_adjustment, has_matching_sign);
        }
        let adjusted = self.write_int_op_imm(IntOp::Add, quotient, direction);
        self.write_select(needs_adjustment, adjusted, quotient)
    }

    pub fn write_icmp(&mut self, comparison: Comparison, lhs: Value, rhs: Value) -> Value {
        let result_type = lhs.ty.with_scalar(Scalar::Int(1));
        if let (Some(lhs_constant), Some(rhs_constant), ..=64) =
            (lhs.as_constant(), rhs.as_constant(), lhs.ty.get_bit_width())
        {
            return Value::new_constant(
                result_type,
                comparison.evaluate_constants(lhs_constant, rhs_constant, lhs.ty.get_bit_width()).into(),
            );
        }
        let prefix = |sign| if sign == Signed { "s" } else { "u" };
        let (prefix, relation) = match comparison {
            Comparison::Eq => ("", "eq"),
            Comparison::Ne => ("", "ne"),
            Comparison::Lt(sign) => (prefix(sign), "lt"),
            Comparison::Le(sign) => (prefix(sign), "le"),
            Comparison::Gt(sign) => (prefix(sign), "gt"),
            Comparison::Ge(sign) => (prefix(sign), "ge"),
        };
        self.write_value(result_type, format_args!("icmp {prefix}{relation} {lhs}, {}", rhs.display_untyped()))
    }

    pub fn write_fcmp(&mut self, predicate: &str, lhs: Value, rhs: Value) -> Value {
        self.write_value(
            lhs.ty.with_scalar(Scalar::Int(1)),
            format_args!("fcmp {predicate} {lhs}, {}", rhs.display_untyped()),
        )
    }

    pub fn write_select(&mut self, condition: Value, true_value: Value, false_value: Value) -> Value {
        match condition.as_constant() {
            Some(0) => false_value,
            Some(_) => true_value,
            None => self.write_value(true_value.ty, format_args!("select {condition}, {true_value}, {false_value}")),
        }
    }

    pub fn write_cast(&mut self, mnemonic: &str, value: Value, result_type: Type) -> Value {
        self.write_value(result_type, format_args!("{mnemonic} {value} to {result_type}"))
    }

    /// Extends or truncates an integer.
    pub fn write_int_cast(&mut self, value: Value, result_type: Type, sign: Sign) -> Value {
        let source_width = value.ty.get_bit_width();
        let result_width = result_type.get_bit_width();
        match value
            .as_constant()
            .and_then(|constant| integer::resize_constant(constant, source_width, result_width, sign))
        {
            Some(constant) => Value::new_constant(result_type, constant),
            None if source_width == result_width => value,
            None if source_width > result_width => self.write_cast("trunc", value, result_type),
            None => self.write_cast(if sign == Signed { "sext" } else { "zext" }, value, result_type),
        }
    }

    /// Reinterprets `value` as a type of the same size.
    pub fn write_bitcast(&mut self, value: Value, result_type: Type) -> Value {
        match value.as_constant() {
            _ if value.ty == result_type => value,
            Some(bits) if value.ty.lanes == result_type.lanes && !matches!(result_type.scalar, Scalar::Low(_)) => {
                Value::new_constant(result_type, bits)
            }
            _ => self.write_cast("bitcast", value, result_type),
        }
    }

    /// The bits of an integer, float or pointer as the integer type `result_type`, zero-extended or truncated.
    pub fn write_to_bits(&mut self, value: Value, result_type: Type) -> Value {
        let integer_type = value.ty.with_scalar(Scalar::Int(value.ty.get_bit_width() as u16));
        let bits = match value.as_constant() {
            None if value.ty.is_pointer() => self.write_cast("ptrtoint", value, integer_type),
            _ => self.write_bitcast(value, integer_type),
        };
        self.write_int_cast(bits, result_type, Unsigned)
    }

    /// A value of type `result_type` from an integer's bits, zero-extended or truncated.
    pub fn write_from_bits(&mut self, bits: Value, result_type: Type) -> Value {
        let integer = if bits.ty.lanes == result_type.lanes {
            result_type.with_scalar(Scalar::Int(result_type.get_bit_width() as u16))
        } else {
            result_type.as_integer()
        };
        let resized = self.write_int_cast(bits, integer, Unsigned);
        self.write_bitcast(resized, result_type)
    }

    pub fn write_inttoptr(&mut self, address: Value, result_type: Type) -> Value {
        let address = self.write_int_cast(address, Type::I64, Unsigned);
        match address.as_constant() {
            Some(constant) => Value::new_constant(result_type, constant),
            None => self.write_cast("inttoptr", address, result_type),
        }
    }

    /// Advances `pointer` by `count` values of type `element`.
    pub fn write_gep(&mut self, pointer: Value, element: Type, count: Value) -> Value {
        match (pointer.as_constant(), count.as_constant()) {
            (_, Some(0)) => pointer,
            (Some(address), Some(count)) if !element.is_aggregate() => Value::new_constant(
                pointer.ty,
                address.wrapping_add(count.wrapping_mul(element.get_byte_size().into())),
            ),
            _ => self.write_value(pointer.ty, format_args!("getelementptr {element}, {pointer}, {count}")),
        }
    }

    pub fn write_load(&mut self, ty: Type, pointer: Value) -> Value {
        self.write_value(ty, format_args!("load {ty}, {pointer}, align {}", ty.get_alignment()))
    }

    pub fn write_store(&mut self, value: Value, pointer: Value) {
        self.write_void(format_args!("store {value}, {pointer}, align {}", value.ty.get_alignment()));
    }
}
