//! The ops of MLIR's `llvm` dialect, which SIMT code uses for private buffers, short vectors and structs.

use ptobc::ir::Op;
use ptobc::schema::cases::LlvmOrdering;
use ptobc::schema::{FieldName, fields, ops};

use super::{Emitter, LoweringResult, Result, make_unsupported_error};
use crate::integer::Sign::Signed;
use crate::llvm::{Type, Value, format_trailing_indices};

impl Emitter<'_> {
    pub(super) fn lower_llvm_dialect_op(&mut self, op: Op) -> LoweringResult {
        Ok(Some(vec![match (op.kind(), &self.get_operands(op)?[..]) {
            (ops::LLVM_ALLOCA, &[count]) => {
                if count.as_constant().is_none_or(|count| count < 0) {
                    return Err(make_unsupported_error(op, "the count must be a constant, and not negative"));
                }
                let element = self.convert_element_type(op)?;
                let pointer = self.convert_result_type(op)?;
                let slot = self.code.write_alloca(format_args!("{element}, {count}"), resolve_alignment(op, element)?);
                if slot.ty != pointer {
                    return Err(make_unsupported_error(op, "the stack is in address space 0"));
                }
                slot
            }
            (ops::LLVM_LOAD, &[address]) => {
                let ty = self.convert_result_type(op)?;
                let qualifier = get_access_qualifier(op)?;
                let alignment = resolve_alignment(op, ty)?;
                self.code.write_value(ty, format_args!("load {qualifier}{ty}, {address}, align {alignment}"))
            }
            (ops::LLVM_STORE, &[value, address]) => {
                let qualifier = get_access_qualifier(op)?;
                let alignment = resolve_alignment(op, value.ty)?;
                self.code.write_void(format_args!("store {qualifier}{value}, {address}, align {alignment}"));
                return Ok(Some(Vec::new()));
            }
            (ops::LLVM_GETELEMENTPTR, &[base, ref dynamic_indices @ ..]) => {
                self.emit_getelementptr(op, base, dynamic_indices)?
            }
            (ops::LLVM_EXTRACTVALUE, &[aggregate]) => {
                let path = format_trailing_indices(get_int_array(op, fields::POSITION));
                self.code.write_value(self.convert_result_type(op)?, format_args!("extractvalue {aggregate}{path}"))
            }
            (ops::LLVM_INSERTVALUE, &[aggregate, member]) => {
                let path = format_trailing_indices(get_int_array(op, fields::POSITION));
                self.code.write_value(aggregate.ty, format_args!("insertvalue {aggregate}, {member}{path}"))
            }
            (ops::LLVM_PTRTOINT, &[pointer]) => self.code.write_to_bits(pointer, self.convert_result_type(op)?),
            (ops::LLVM_INTTOPTR, &[address]) => self.code.write_inttoptr(address, self.convert_result_type(op)?),
            (ops::LLVM_ADDRSPACECAST | ops::LLVM_BITCAST, &[input]) => match self.convert_result_type(op)? {
                result_type if result_type == input.ty => input,
                result_type if result_type.is_pointer() => self.code.write_cast("addrspacecast", input, result_type),
                result_type if result_type.as_integer() == input.ty.as_integer() => {
                    self.code.write_bitcast(input, result_type)
                }
                _ => return Err(make_unsupported_error(op, "the two types differ in size")),
            },
            (ops::LLVM_MLIR_UNDEF | ops::LLVM_MLIR_POISON, _) => Value::new_undef(self.convert_result_type(op)?),
            (ops::LLVM_MLIR_ZERO, _) => self.emit_zero(op)?,
            (ops::LLVM_MLIR_CONSTANT, _) => {
                self.emit_constant(op, op.attr(fields::VALUE), self.convert_result_type(op)?)?
            }
            (ops::LLVM_EXTRACTELEMENT, &[vector, index]) => self
                .code
                .write_value(Type::from_scalar(vector.ty.scalar), format_args!("extractelement {vector}, {index}")),
            (ops::LLVM_INSERTELEMENT, &[vector, lane, index]) => {
                self.code.write_value(vector.ty, format_args!("insertelement {vector}, {lane}, {index}"))
            }
            _ => return Ok(None),
        }]))
    }

    fn emit_getelementptr(&mut self, op: Op, base: Value, mut dynamic_indices: &[Value]) -> Result<Value> {
        // The sentinel in `rawConstantIndices` for an index that is an operand.
        const DYNAMIC_INDEX: i64 = i32::MIN as i64;
        let mut indices = Vec::new();
        for index in get_int_array(op, fields::RAW_CONSTANT_INDICES) {
            let operand = if index == DYNAMIC_INDEX { dynamic_indices.split_off_first() } else { None };
            indices.push(match operand {
                Some(&operand) => self.code.write_int_cast(operand, Type::I64, Signed),
                None => Value::new_i64(index),
            });
        }
        let element = self.convert_element_type(op)?;
        if let [index] = indices[..] {
            return Ok(self.code.write_gep(base, element, index));
        }
        // LLVM requires `i32` indices into structs.
        let narrow_to_i32 = |index: Value| {
            index.as_constant().filter(|&constant| i32::try_from(constant).is_ok()).map_or(index, Value::new_i32)
        };
        let path = format_trailing_indices(indices.into_iter().map(narrow_to_i32));
        Ok(self.code.write_value(base.ty, format_args!("getelementptr {element}, {base}{path}")))
    }

    fn emit_zero(&mut self, op: Op) -> Result<Value> {
        let ty = self.convert_result_type(op)?;
        Ok(self.code.write_bitcast(Value::new_constant(super::types::to_storage_type(ty), 0), ty))
    }

    fn convert_element_type(&self, op: Op) -> Result<Type> {
        let element =
            op.type_attr(fields::ELEM_TYPE).ok_or_else(|| make_unsupported_error(op, "has no element type"))?;
        self.convert_type(op, element).map(super::types::to_storage_type)
    }
}

pub(super) fn get_int_array(op: Op, name: FieldName) -> Vec<i64> {
    op.attr(name).and_then(|numbers| op.module().ints(numbers)).unwrap_or_default()
}

fn resolve_alignment(op: Op, ty: Type) -> Result<u32> {
    match op.int(fields::ALIGNMENT) {
        None | Some(0) => Ok(ty.get_alignment()),
        Some(bytes) => (u32::try_from(bytes).ok().filter(|bytes| bytes.is_power_of_two()))
            .ok_or_else(|| make_unsupported_error(op, "the alignment must be a power of two")),
    }
}

fn get_access_qualifier(op: Op) -> Result<&'static str> {
    if op.get_case(fields::ORDERING) != Some(LlvmOrdering::NotAtomic) {
        return Err(make_unsupported_error(
            op,
            "atomic loads and stores are not supported; use `pto.atomic_exch` or another atomic op",
        ));
    }
    Ok(if op.flag(fields::VOLATILE) { "volatile " } else { "" })
}
