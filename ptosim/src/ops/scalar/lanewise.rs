//! Applies a function of bits to scalars, or to each lane of builtin vectors.

use ptobc::ir::{Type, ValueId};
use ptobc::schema::cases::Signedness;
use ptobc::schema::{OpKind, TypeKind, fields};

use crate::element::{read_bits, write_bits};
use crate::machine::Machine;
use crate::program::{OpContext, ProgramBuilder, Result, ValueSlot};

/// The bits of one lane of a result, or why they are undefined.
pub type LaneResult = std::result::Result<u64, &'static str>;

/// A scalar or a builtin vector in a frame.
#[derive(Clone, Copy)]
pub struct Lanes {
    pub slot: ValueSlot,
    pub lane_count: usize,
    pub lane_bytes: usize,
    pub bit_width: u32,
}

impl Lanes {
    /// The lane `index`, zero-extended. A scalar has the same value in every lane.
    pub fn get_bits(self, machine: &Machine, index: usize) -> u64 {
        let bits = read_bits(machine.core.frame.get_bytes(self.slot), self.lane_bytes, index % self.lane_count);
        bits & u64::MAX >> (64 - self.bit_width)
    }

    pub fn set_bits(self, machine: &mut Machine, index: usize, bits: u64) {
        write_bits(machine.core.frame.get_bytes_mut(self.slot), self.lane_bytes, index, bits);
    }
}

impl<'m> ProgramBuilder<'m> {
    /// The type of a scalar, or of the lanes of a builtin vector.
    pub fn get_lane_type(&self, value: ValueId) -> &'m Type {
        match self.module.type_of(value) {
            Type::Shaped(vector) if vector.kind == TypeKind::Vector => &self.module[vector.element],
            scalar => scalar,
        }
    }

    pub fn get_value_lanes(&mut self, value: ValueId) -> Result<Lanes> {
        let lane_type = self.get_lane_type(value);
        let bit_width = lane_type.bits().or(lane_type.integer_format().map(|(_, bit_width)| bit_width));
        let bit_width = bit_width.filter(|bit_width| (1..=64).contains(bit_width));
        let bit_width = self.require_some(bit_width, "except on numbers of up to 64 bits and vectors of them")?;
        let slot = self.get_value_slot(value)?;
        let lane_bytes = bit_width.div_ceil(8) as usize;
        Ok(Lanes { slot, lane_count: slot.get_byte_count() / lane_bytes, lane_bytes, bit_width })
    }
}

impl OpContext<'_, '_> {
    /// The width of each lane of the first operand.
    pub fn get_operand_bit_width(&mut self) -> Result<u32> {
        let operand = self.op.operands()[0];
        Ok(self.get_value_lanes(operand)?.bit_width)
    }

    /// Whether the op treats integers as signed: it is not one of `unsigned_kinds`, and does not specify `unsigned`.
    pub fn is_signed(&self, unsigned_kinds: &[OpKind]) -> Result<bool> {
        let is_unsigned = self.find_case(fields::SIGNEDNESS)? == Some(Signedness::Unsigned);
        Ok(!is_unsigned && !unsigned_kinds.contains(&self.op.kind()))
    }

    /// Computes the op's only result from the zero-extended lanes of its `N` operands.
    pub fn emit_lanewise<const N: usize>(
        &mut self,
        compute: impl Fn([u64; N]) -> u64 + Send + Sync + 'static,
    ) -> Result {
        self.emit_fallible_lanewise(0, move |operands| Ok(compute(operands)))
    }

    /// Like [`Self::emit_lanewise`], for the result with the index `result_index`.
    pub fn emit_fallible_lanewise<const N: usize>(
        &mut self,
        result_index: usize,
        compute: impl Fn([u64; N]) -> LaneResult + Send + Sync + 'static,
    ) -> Result {
        let (operands, result) = self.get_lanewise_values::<N>(result_index)?;
        if result.lane_count > 1 {
            return self.emit_vector_loop(operands, result, Box::new(compute));
        }
        let operands = operands.map(|operand| operand.slot.to_scalar(operand.bit_width));
        let result = result.slot.to_scalar(result.bit_width);
        self.emit_on_pipe(None, move |machine| {
            let mut operand_bits = [0; N];
            for index in 0..N {
                operand_bits[index] = machine.get_bits(operands[index]);
            }
            match compute(operand_bits) {
                Ok(bits) => machine.set_bits(result, bits),
                Err(message) => return machine.fail(message),
            }
            Ok(())
        })
    }

    fn get_lanewise_values<const N: usize>(&mut self, result_index: usize) -> Result<([Lanes; N], Lanes)> {
        // These flags only permit other results, such as poison on an overflow.
        self.mark_read(&[fields::OVERFLOW_FLAGS, fields::FASTMATH]);
        let result = self.get_result(result_index);
        let result = self.get_value_lanes(result)?;
        let mut operands = [result; N];
        for (lanes, &operand) in operands.iter_mut().zip(self.get_all_operands()) {
            *lanes = self.get_value_lanes(operand)?;
        }
        Ok((operands, result))
    }

    fn emit_vector_loop<const N: usize>(
        &mut self,
        operands: [Lanes; N],
        result: Lanes,
        compute: Box<dyn Fn([u64; N]) -> LaneResult + Send + Sync>,
    ) -> Result {
        self.emit_on_pipe(None, move |machine| {
            machine.count_steps(result.lane_count as u64 / 8)?;
            for index in 0..result.lane_count {
                match compute(operands.map(|operand| operand.get_bits(machine, index))) {
                    Ok(bits) => result.set_bits(machine, index, bits),
                    Err(message) => return machine.fail(format_args!("lane {index}: {message}")),
                }
            }
            Ok(())
        })
    }
}
