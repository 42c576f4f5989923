//! Pointers, scalar loads and stores, and the stack.

use ptobc::ir::{self, Op, TypeId, ValueId};
use ptobc::schema::{TypeKind, fields, ops};

use super::types::to_storage_type;
use super::{Emitter, LoweringResult, Result, make_unsupported_error};
use crate::integer::Sign::Signed;
use crate::llvm::{Type, Value, format_trailing_indices};

/// Sufficient for any member of a struct or array.
const STACK_ALIGNMENT: u32 = 8;

impl Emitter<'_> {
    pub(super) fn lower_memory_op(&mut self, op: Op) -> LoweringResult {
        let address = match op.kind() {
            ops::PTO_ADDPTR => return Ok(Some(vec![self.emit_element_address(op)?])),
            ops::PTO_CASTPTR => return Ok(Some(vec![self.emit_pointer_cast(op)?])),
            ops::PTO_DECLARE_STRUCT | ops::PTO_DECLARE_LOCAL_ARRAY => {
                let storage = self.format_storage_type(op, op.get_signature().result_types[0])?;
                return Ok(Some(vec![self.code.write_alloca(storage, STACK_ALIGNMENT)]));
            }
            ops::PTO_LOAD | ops::PTO_STORE => self.emit_element_address(op)?,
            ops::PTO_STRUCT_GET | ops::PTO_STRUCT_SET => {
                let path = op.attr(fields::PATH).and_then(|path| self.module.ints(path)).unwrap_or_default();
                self.emit_member_address(op, path.into_iter().map(Value::new_i32).collect())?
            }
            ops::PTO_LOCAL_ARRAY_GET | ops::PTO_LOCAL_ARRAY_SET => {
                self.emit_member_address(op, self.get_values(op, op.operand_group(fields::INDICES))?)?
            }
            _ => return Ok(None),
        };
        if op.results().len() == 0 {
            self.code.write_store(self.get_operand(op, fields::VALUE)?, address);
            return Ok(Some(Vec::new()));
        }
        Ok(Some(vec![self.code.write_load(self.convert_result_type(op)?, address)]))
    }

    /// An offset operand, sign-extended to 64 bits.
    pub(super) fn emit_i64_offset(&mut self, op: Op, offset: ValueId) -> Result<Value> {
        Ok(self.code.write_int_cast(self.get_value(op, offset)?, Type::I64, Signed))
    }

    /// The address of `ptr[offset]`.
    pub(super) fn emit_element_address(&mut self, op: Op) -> Result<Value> {
        let (Some(element), Some(offset)) =
            (op.field_type(fields::PTR).and_then(ir::Type::element), op.operand(fields::OFFSET))
        else {
            return Err(make_unsupported_error(op, "expected a pointer and an offset"));
        };
        let element = to_storage_type(self.convert_type(op, element)?);
        let offset = self.emit_i64_offset(op, offset)?;
        Ok(self.code.write_gep(self.get_operand(op, fields::PTR)?, element, offset))
    }

    fn emit_pointer_cast(&mut self, op: Op) -> Result<Value> {
        let input = self.get_operand(op, fields::INPUT)?;
        let result_type = self.convert_result_type(op)?;
        match (input.ty.is_pointer(), result_type.is_pointer()) {
            _ if input.ty == result_type => Ok(input),
            (false, true) => Ok(self.code.write_inttoptr(input, result_type)),
            (true, false) => Ok(self.code.write_to_bits(input, result_type)),
            _ => Err(make_unsupported_error(op, "a pointer cannot be cast to another memory space")),
        }
    }

    /// The address of the member at `path` in the struct or array that is the op's first operand.
    fn emit_member_address(&mut self, op: Op, path: Vec<Value>) -> Result<Value> {
        let storage = self.format_storage_type(op, op.get_signature().operand_types[0])?;
        let base = self.get_operands(op)?[0];
        let path = format_trailing_indices(path);
        Ok(self.code.write_value(base.ty, format_args!("getelementptr {storage}, {base}, i32 0{path}")))
    }

    /// The LLVM type of the stack storage of a struct or local array.
    fn format_storage_type(&self, op: Op, id: TypeId) -> Result<String> {
        Ok(match &self.module[id] {
            ir::Type::Struct(members) => {
                let members: Result<Vec<String>> =
                    members.iter().map(|&member| self.format_storage_type(op, member)).collect();
                format!("{{ {} }}", members?.join(", "))
            }
            ir::Type::Shaped(ir::Shaped { kind: TypeKind::LocalArray, shape: Some(shape), element, .. }) => {
                shape.iter().rfold(self.format_storage_type(op, *element)?, |inner, size| format!("[{size} x {inner}]"))
            }
            _ => self.convert_type(op, id)?.to_string(),
        })
    }
}
