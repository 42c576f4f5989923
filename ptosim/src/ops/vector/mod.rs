//! Vector and predicate micro-ops.

mod addressing;
mod arithmetic;
mod convert;
mod gather;
mod lanes;
mod mask;
mod memory;
mod predicate;
mod reduce;
mod repeat;
mod sort;
mod unaligned;

use bytemuck::Pod;
pub use convert::ControlledConversion;
use ptobc::schema::{FieldName, fields};
use ptobc::target;

use self::mask::Mask;
use crate::program::{Frame, OpContext, OpEntry, OperandFrame, Result, Slot};

pub const TABLES: &[&[OpEntry]] = &[
    arithmetic::OPS,
    convert::OPS,
    gather::OPS,
    lanes::OPS,
    memory::OPS,
    predicate::OPS,
    reduce::OPS,
    repeat::OPS,
    sort::OPS,
    unaligned::OPS,
];

const REGISTER_BYTES: usize = target::REGISTER_BYTES as usize;
const HALF_REGISTER_BYTES: usize = REGISTER_BYTES / 2;
const BLOCK_BYTES: usize = target::BLOCK_BYTES as usize;
/// The number of blocks in a register.
const BLOCK_COUNT: usize = REGISTER_BYTES / BLOCK_BYTES;

type Register = [u8; REGISTER_BYTES];

/// The special registers that these ops keep in their core.
#[derive(Clone, Default)]
pub struct Registers {
    /// AR: the byte offset at which `pto.vstur` stores.
    store_offset: i64,
    /// SQZN: the number of bytes that the last `pto.vsqz` kept.
    squeezed_byte_count: usize,
    /// The mask register of A2/A3.
    element_mask: repeat::ElementMask,
    /// VMS4_SR: the number of records that the last merge took from each list.
    pub consumed_record_counts: [usize; 4],
}

// Unlike the generic getters, these coerce to byte slices.
impl Frame {
    #[inline]
    fn get_register(&self, slot: Slot<Register>) -> &Register {
        self.get_ref(slot)
    }

    #[inline]
    fn get_register_mut(&mut self, slot: Slot<Register>) -> &mut Register {
        self.get_mut(slot)
    }
}

impl<'a> OperandFrame<'a> {
    #[inline]
    fn get_register(&self, slot: Slot<Register>) -> &'a Register {
        self.get_ref(slot)
    }
}

impl OpContext<'_, '_> {
    fn get_register(&mut self, name: FieldName) -> Result<Slot<Register>> {
        self.get_slot(name)
    }

    fn get_mask(&mut self, name: FieldName) -> Result<Slot<Mask>> {
        self.get_slot(name)
    }

    /// The size of the elements of the register `name`.
    fn get_lane_bytes(&self, name: FieldName) -> Result<usize> {
        Ok(self.get_element_type(name)?.get_byte_size())
    }

    /// Appends an instruction that computes the result `name` from operands alone. `compute` must set all its bytes.
    fn emit_result<T: Pod>(
        &mut self,
        name: FieldName,
        compute: impl Fn(&OperandFrame, &mut T) + Send + Sync + 'static,
    ) -> Result {
        let result = self.get_slot(name)?;
        self.emit(move |machine| {
            let (operands, result) = machine.core.frame.split_result(result);
            compute(&operands, result);
            Ok(())
        })
    }

    /// Like [`Self::emit_result`] for the register `result`, whose inactive lanes become zero.
    fn emit_masked_result(&mut self, compute: impl Fn(&OperandFrame, &mut Register) + Send + Sync + 'static) -> Result {
        let mask = self.get_mask(fields::MASK)?;
        let lane_bytes = self.get_lane_bytes(fields::RESULT)?;
        self.emit_result(fields::RESULT, move |operands, result| {
            compute(operands, result);
            operands.get_ref(mask).zero_inactive_lanes(lane_bytes, result);
        })
    }

    /// Makes `result` refer to the bits of `input`.
    fn alias_input(&mut self) -> Result {
        let input = self.get_bytes_slot(fields::INPUT)?;
        let result = self.get_value(fields::RESULT)?;
        self.alias_value(result, input)
    }
}

/// A register with the low `lane_bytes` bytes of `bits` in every lane.
#[inline]
fn broadcast_bits(lane_bytes: usize, bits: u64) -> Register {
    let mut register = [0; REGISTER_BYTES];
    crate::element::fill(&mut register, lane_bytes, bits);
    register
}
