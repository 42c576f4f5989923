//! Atomic updates of one element. Each returns the previous value.

use ptobc::schema::ops::*;
use ptobc::schema::{FieldName, Pipe, fields};

use crate::element::{BinaryKernel, BinaryOp, ElementType, read_bits, write_bits};
use crate::memory::Region;
use crate::program::{OpContext, OpEntry, Result};

pub const OPS: &[OpEntry] = &[
    (&[PTO_ATOMIC_EXCH, PTO_ATOMIC_CAS], |context| emit_update(context, None)),
    (&[PTO_ATOMIC_ADD], |context| emit_update(context, Some(BinaryOp::Add))),
    (&[PTO_ATOMIC_SUB], |context| emit_update(context, Some(BinaryOp::Sub))),
    (&[PTO_ATOMIC_MAX], |context| emit_update(context, Some(BinaryOp::Max))),
    (&[PTO_ATOMIC_MIN], |context| emit_update(context, Some(BinaryOp::Min))),
    (&[PTO_ATOMIC_AND], |context| emit_update(context, Some(BinaryOp::And))),
    (&[PTO_ATOMIC_OR], |context| emit_update(context, Some(BinaryOp::Or))),
    (&[PTO_ATOMIC_XOR], |context| emit_update(context, Some(BinaryOp::Xor))),
];

impl OpContext<'_, '_> {
    /// The kernel of `op` for the lanes of the operand `name`, with the op's signedness.
    pub(super) fn resolve_signed_kernel(&self, op: BinaryOp, name: FieldName) -> Result<BinaryKernel> {
        let ty = self.get_element_type(name)?;
        let is_signed = self.is_signed(&[])?;
        let ty =
            if ty.is_integer() { ElementType::from_integer_format(ty.get_byte_size(), is_signed) } else { Some(ty) };
        self.require_some(ty.and_then(|ty| BinaryKernel::resolve(op, ty)), "with this element type")
    }
}

/// Without `op`, the operand `value` replaces the element. The operand `compare` is compared bit for bit.
fn emit_update(context: &mut OpContext, op: Option<BinaryOp>) -> Result {
    context.mark_read(&[fields::L2CACHE]);
    let kernel = op.map(|op| context.resolve_signed_kernel(op, fields::VALUE)).transpose()?;
    let pointer = context.get_pointer(fields::PTR)?;
    let value = context.get_scalar(fields::VALUE)?;
    let compare = context.get_optional(fields::COMPARE, OpContext::get_scalar)?;
    let result = context.get_scalar(fields::OLD)?;
    let byte_count = pointer.element_bytes as usize;
    context.emit_on_pipe(Some(Pipe::S), move |machine| {
        let address = machine.resolve_stack_address(machine.get_address(pointer));
        machine.check_alignment(address, pointer.element_bytes)?;
        let value_bits = machine.get_bits(value);
        let expected_bits = compare.map(|compare| machine.get_bits(compare));
        let mut old_bits = 0;
        machine.update_atomically(Region::new_contiguous(address, byte_count), &mut |element, _| {
            if element.len() < byte_count {
                return;
            }
            old_bits = read_bits(element, byte_count, 0);
            if let Some(kernel) = &kernel {
                kernel.apply(&old_bits.to_le_bytes(), &value_bits.to_le_bytes(), element);
            } else if expected_bits.is_none_or(|expected_bits| expected_bits == old_bits) {
                write_bits(element, byte_count, 0, value_bits);
            }
        })?;
        machine.set_bits(result, old_bits);
        Ok(())
    })
}
