//! Scalar floating-point instructions. Functions such as `exp` are entries of `intrinsics::math`.

use ptobc::ir::{Op, TypeId};
use ptobc::schema::cases::{ArithRounding, FloatRounding, Saturation, ScalarCmpPredicate};
use ptobc::schema::{CaseEnum, TypeKind, fields, ops};

use super::{Emitter, LoweringResult, Result, make_unsupported_error};
use crate::a5::legalize::is_native_division;
use crate::analysis::scalar::get_op_sign;
use crate::integer::Sign::Signed;
use crate::llvm::{Scalar, Type, Value};

/// The `roundingmode` of a `pto` or `arith` conversion.
fn get_rounding_mode(op: Op) -> Option<FloatRounding> {
    op.get_case(fields::ROUNDINGMODE).or_else(|| {
        Some(match op.get_case(fields::ROUNDINGMODE)? {
            ArithRounding::ToNearestEven => FloatRounding::R,
            ArithRounding::Downward => FloatRounding::F,
            ArithRounding::Upward => FloatRounding::C,
            ArithRounding::TowardZero => FloatRounding::Z,
            ArithRounding::ToNearestAway => FloatRounding::A,
        })
    })
}

/// LLVM's name for the rounding mode of a float truncation; `None` for round-to-nearest-even and for modes that LLVM lacks.
fn get_directed_rounding(op: Op) -> Option<&'static str> {
    match get_rounding_mode(op).filter(|_| matches!(op.kind(), ops::ARITH_TRUNCF | ops::PTO_FTOF))? {
        FloatRounding::Z => Some("towardzero"),
        FloatRounding::F => Some("downward"),
        FloatRounding::C => Some("upward"),
        FloatRounding::A => Some("tonearestaway"),
        FloatRounding::R | FloatRounding::O | FloatRounding::H => None,
    }
}

/// The `fcmp` predicate, which has the name of the op's case. A `pto.cmpf` predicate without a prefix is ordered.
fn get_fcmp_predicate(op: Op<'_>) -> &str {
    use ScalarCmpPredicate::*;
    match op.get_case(fields::PREDICATE) {
        Some(Eq) => Oeq.name(),
        Some(Ne) => One.name(),
        Some(Lt) => Olt.name(),
        Some(Le) => Ole.name(),
        Some(Gt) => Ogt.name(),
        Some(Ge) => Oge.name(),
        _ => op.word(fields::PREDICATE).unwrap_or_default(),
    }
}

impl Emitter<'_> {
    pub(super) fn lower_float_op(&mut self, op: Op) -> LoweringResult {
        let operands = self.get_operands(op)?;
        let is_signed = get_op_sign(op) == Signed;

        let result = match (op.kind(), &operands[..]) {
            (ops::ARITH_ADDF | ops::PTO_ADDF, &[lhs, rhs]) => self.code.write_binary("fadd", lhs, rhs),
            (ops::ARITH_SUBF | ops::PTO_SUBF, &[lhs, rhs]) => self.code.write_binary("fsub", lhs, rhs),
            (ops::ARITH_MULF | ops::PTO_MULF, &[lhs, rhs]) => self.code.write_binary("fmul", lhs, rhs),
            (ops::ARITH_DIVF | ops::PTO_DIVF, &[lhs, rhs]) if is_native_division(op) => {
                self.code.write_binary("fdiv", lhs, rhs)
            }
            (ops::ARITH_REMF | ops::PTO_REMF, &[lhs, rhs]) => self.code.write_binary("frem", lhs, rhs),
            (ops::ARITH_NEGF | ops::PTO_NEGF, &[input]) => {
                self.code.write_value(input.ty, format_args!("fneg {input}"))
            }
            (ops::ARITH_MAXIMUMF, &[lhs, rhs]) => self.emit_min_max("ugt", [lhs, rhs], rhs),
            (ops::ARITH_MINIMUMF, &[lhs, rhs]) => self.emit_min_max("ult", [lhs, rhs], rhs),
            (ops::ARITH_MAXNUMF, &[lhs, rhs]) => self.emit_min_max("ugt", [lhs, rhs], lhs),
            (ops::ARITH_MINNUMF, &[lhs, rhs]) => self.emit_min_max("ult", [lhs, rhs], lhs),
            (ops::ARITH_CMPF | ops::PTO_CMPF, &[lhs, rhs]) => self.code.write_fcmp(get_fcmp_predicate(op), lhs, rhs),
            (ops::ARITH_SITOFP | ops::ARITH_UITOFP | ops::PTO_ITOF, &[input]) => {
                self.code.write_cast(if is_signed { "sitofp" } else { "uitofp" }, input, self.convert_result_type(op)?)
            }
            (ops::ARITH_FPTOSI | ops::ARITH_FPTOUI | ops::PTO_FTOI, &[input]) => {
                self.code.write_cast(if is_signed { "fptosi" } else { "fptoui" }, input, self.convert_result_type(op)?)
            }
            (ops::ARITH_EXTF | ops::ARITH_TRUNCF | ops::PTO_FTOF, &[input]) => match get_directed_rounding(op) {
                Some(rounding) => self.emit_constrained_fptrunc(input, self.convert_result_type(op)?, rounding),
                None => self.emit_float_cast(input, self.convert_result_type(op)?),
            },
            (ops::MATH_RSQRT, &[input]) => {
                let root = self.emit_math_call(op, "sqrt", input)?;
                let one = self.get_float_one(input.ty);
                self.code.write_binary("fdiv", one, root)
            }
            (ops::MATH_EXPM1, &[input]) => {
                let power = self.emit_math_call(op, "exp", input)?;
                let one = self.get_float_one(input.ty);
                self.code.write_binary("fsub", power, one)
            }
            (ops::MATH_LOG1P, &[input]) => {
                let sum = self.code.write_binary("fadd", self.get_float_one(input.ty), input);
                self.emit_math_call(op, "log", sum)?
            }
            _ => return Ok(None),
        };
        self.check_float_support(op)?;
        Ok(Some(vec![result]))
    }

    /// LLVM's instructions do not saturate, and do not support low-precision floats.
    fn check_float_support(&self, op: Op) -> Result<()> {
        let signature = op.get_signature();
        let is_low_precision = |&ty: &TypeId| {
            let lane = &self.module[self.module[ty].element().unwrap_or(ty)];
            lane.kind() == TypeKind::LowPrecision || lane.kind() == TypeKind::Float && lane.bits() < Some(16)
        };
        if signature.types().any(is_low_precision) {
            return Err(make_unsupported_error(op, "the scalar unit cannot compute with low-precision floats"));
        }
        let is_default_mode = |mode| mode == FloatRounding::R && op.kind() != ops::PTO_FTOI;
        let has_custom_rounding = get_rounding_mode(op).is_some_and(|mode| !is_default_mode(mode));
        if op.get_case(fields::SATURATION) == Some(Saturation::Sat)
            || has_custom_rounding && get_directed_rounding(op).is_none()
        {
            return Err(make_unsupported_error(
                op,
                "the scalar unit supports neither saturation nor this rounding mode",
            ));
        }
        Ok(())
    }

    /// Selects `lhs` if the unordered `predicate` is true, but `rhs` whenever `nan_operand` is a NaN.
    fn emit_min_max(&mut self, predicate: &str, [lhs, rhs]: [Value; 2], nan_operand: Value) -> Value {
        let selects_lhs = self.code.write_fcmp(predicate, lhs, rhs);
        let selected = self.code.write_select(selects_lhs, lhs, rhs);
        let is_nan = self.code.write_fcmp("uno", nan_operand, nan_operand);
        self.code.write_select(is_nan, rhs, selected)
    }

    fn emit_constrained_fptrunc(&mut self, input: Value, result_type: Type, rounding: &str) -> Value {
        let name = format!(
            "llvm.experimental.constrained.fptrunc.{}.{}",
            result_type.to_mangled_name(),
            input.ty.to_mangled_name()
        );
        let parameters = [input.ty, Type::from_scalar(Scalar::Metadata), Type::from_scalar(Scalar::Metadata)];
        // The name encodes the types, so the declaration cannot conflict.
        let _is_declared = self.output.declare_function(name.as_bytes(), &[result_type], parameters.into_iter(), "");
        let modes = format!("metadata !\"round.{rounding}\", metadata !\"fpexcept.ignore\"");
        self.code.write_value(result_type, format_args!("call {result_type} @{name}({input}, {modes}) strictfp"))
    }

    pub(super) fn emit_float_cast(&mut self, input: Value, result_type: Type) -> Value {
        match input.ty.get_bit_width().cmp(&result_type.get_bit_width()) {
            _ if input.ty == result_type => input,
            std::cmp::Ordering::Less => self.code.write_cast("fpext", input, result_type),
            std::cmp::Ordering::Greater => self.code.write_cast("fptrunc", input, result_type),
            std::cmp::Ordering::Equal => {
                let extended = self.code.write_cast("fpext", input, result_type.with_scalar(Scalar::Float));
                self.code.write_cast("fptrunc", extended, result_type)
            }
        }
    }

    fn emit_math_call(&mut self, op: Op, name: &str, input: Value) -> Result<Value> {
        self.emit_intrinsic_value(op, &format!("llvm.{name}.{}", input.ty.to_mangled_name()), input.ty, &[input])
    }

    fn get_float_one(&self, ty: Type) -> Value {
        let bits = match ty.scalar {
            Scalar::Half => 0x3C00,
            Scalar::BFloat => 0x3F80,
            Scalar::Float => 1f32.to_bits().into(),
            _ => 1f64.to_bits() as i64,
        };
        Value::new_constant(ty, bits)
    }
}
