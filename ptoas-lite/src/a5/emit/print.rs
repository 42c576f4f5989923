//! `pto.print`, as calls to the small wrappers around `cce::printf` that `docs/backend.md` lists.

use ptobc::ir::Op;
use ptobc::schema::{Signedness, fields, ops};

use super::{Emitter, LoweringResult, Result, make_unsupported_error};
use crate::integer::Sign::{Signed, Unsigned};
use crate::llvm::{Scalar, Symbol, Type, Value};

/// The symbol prefix of the wrappers.
pub const WRAPPER_PREFIX: &str = "pto_vpto_print_";

/// Whether the function takes the host's print buffer as an additional parameter.
pub fn has_print_op(function: Op) -> bool {
    let mut has_print = false;
    if function.module().may_contain_op(ops::PTO_PRINT) {
        function.walk(&mut |op| has_print |= op.kind() == ops::PTO_PRINT);
    }
    has_print
}

/// A conversion's letter, and whether it has a 64-bit length modifier.
type FormatSpecifier = (u8, bool);

/// `None` if a specifier is truncated.
fn parse_format_specifiers(format: &[u8]) -> Option<Vec<FormatSpecifier>> {
    let mut remaining = format;
    let mut specifiers = Vec::new();
    while let Some(start) = remaining.iter().position(|&byte| byte == b'%') {
        let spec = &remaining[start + 1..];
        let end = spec.iter().position(|byte| !b"-+ #.0123456789hljzt".contains(byte))?;
        if spec[0] != b'%' {
            specifiers.push((spec[end], spec[..end].iter().any(|byte| b"ljzt".contains(byte))));
        }
        remaining = &spec[end + 1..];
    }
    Some(specifiers)
}

impl Emitter<'_> {
    pub(super) fn lower_print(&mut self, op: Op) -> LoweringResult {
        if op.kind() != ops::PTO_PRINT {
            return Ok(None);
        }
        if self.is_in_vector_scope || self.is_in_simt() {
            return Err(make_unsupported_error(
                op,
                "only the scalar unit can print; move it out of the vector scope or SIMT code",
            ));
        }
        let format = op.string(fields::FORMAT).unwrap_or_default();
        let (wrapper, value) = match parse_format_specifiers(format).as_deref() {
            Some([]) => ("str", None),
            Some(&[conversion]) => {
                self.emit_print_argument(op, conversion).map(|(wrapper, value)| (wrapper, Some(value)))?
            }
            _ => {
                return Err(make_unsupported_error(
                    op,
                    "the format must contain at most one conversion, which must be complete",
                ));
            }
        };
        let text = self.output.intern_string(format);
        self.emit_wrapper_call(wrapper, &[text].into_iter().chain(value).collect::<Vec<_>>());
        Ok(Some(Vec::new()))
    }

    /// Returns the wrapper for the op's value, and the value converted to that wrapper's parameter type.
    fn emit_print_argument(&mut self, op: Op, (letter, is_long): FormatSpecifier) -> Result<(&'static str, Value)> {
        let value = self.get_operand(op, fields::SCALAR)?;
        let integer_format = op.field_type(fields::SCALAR).and_then(|ty| ty.integer_format());
        let is_float = matches!(value.ty.scalar, Scalar::Half | Scalar::BFloat | Scalar::Float | Scalar::Double);
        match (letter, integer_format) {
            (b'f' | b'F' | b'e' | b'E' | b'g' | b'G' | b'a' | b'A', _) if is_float => {
                Ok(("f32", self.emit_float_cast(value, Type::from_scalar(Scalar::Float))))
            }
            (b'd' | b'i' | b'u' | b'o' | b'x' | b'X', Some((signedness, bits @ ..=64))) => {
                if bits > 32 && !is_long {
                    return Err(make_unsupported_error(op, "a 64-bit integer needs a conversion such as `%lld`"));
                }
                let is_signed_conversion = matches!(letter, b'd' | b'i');
                let sign = if is_signed_conversion && signedness != Signedness::Unsigned { Signed } else { Unsigned };
                Ok((if is_signed_conversion { "i64" } else { "u64" }, self.code.write_int_cast(value, Type::I64, sign)))
            }
            _ => Err(make_unsupported_error(op, "the format's conversion cannot print a value of this type")),
        }
    }

    /// Opens or closes the print buffer, if the function has one.
    pub(super) fn emit_print_buffer_call(&mut self, wrapper: &str) {
        if let Some(buffer) = self.print_buffer {
            self.emit_wrapper_call(wrapper, &[buffer]);
        }
    }

    fn emit_wrapper_call(&mut self, wrapper: &str, arguments: &[Value]) {
        let name = [WRAPPER_PREFIX, wrapper].concat();
        // No function of the input has this prefix, so the declaration cannot conflict.
        let _is_declared =
            self.output.declare_function(name.as_bytes(), &[], arguments.iter().map(|argument| argument.ty), "");
        self.code.write_call("", Symbol(name.as_bytes()), &[], arguments);
    }
}
