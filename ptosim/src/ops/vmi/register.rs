//! VMI values in the frame, and the instruction that computes one from others.

use ptobc::ir::{Type, ValueId};
use ptobc::schema::{FieldName, Signedness, fields};

use crate::element::{ElementType, read_bits, write_bits};
use crate::limits::BYTES_PER_STEP;
use crate::machine::{Machine, Step};
use crate::program::{OpContext, Result, ValueSlot};

/// A VMI register or mask. A lane of a mask is one byte, 0 or 1.
#[derive(Clone, Copy)]
pub struct Register {
    pub slot: ValueSlot,
    pub lane_count: usize,
    pub lane_bytes: usize,
}

impl Register {
    pub fn from_value(context: &mut OpContext, value: ValueId) -> Result<Self> {
        let slot = context.get_value_slot(value)?;
        let lane_count = context.module.type_of(value).lanes().unwrap_or(1) as usize;
        let lane_bytes = slot.get_byte_count() / lane_count;
        if !matches!(lane_bytes, 1 | 2 | 4 | 8) {
            return context.reject(format_args!("the simulator does not support lanes of {lane_bytes} bytes"));
        }
        Ok(Self { slot, lane_count, lane_bytes })
    }

    pub fn from_field(context: &mut OpContext, name: FieldName) -> Result<Self> {
        Self::from_value(context, context.get_value(name)?)
    }

    /// Charges the steps for computing or copying the register.
    pub fn count_steps(self, machine: &mut Machine) -> Step {
        machine.count_steps((self.slot.get_byte_count() / BYTES_PER_STEP) as u64)
    }
}

/// The element type of the register or mask `name`. In VMI a signless integer is unsigned.
pub fn get_lane_type(context: &OpContext, name: FieldName) -> Result<ElementType> {
    let &Type::VmiVReg { element, .. } = context.get_type(name)? else { return Ok(ElementType::U8) };
    let ty = context.get_element_type(name)?;
    Ok(match context.module[element].integer_format() {
        Some((Signedness::Signless, _)) => ElementType::from_integer_format(ty.get_byte_size(), false).unwrap_or(ty),
        _ => ty,
    })
}

/// The number of equal groups that the op divides `register` into; 1 without a group attribute.
pub fn get_group_count(context: &OpContext, register: Register) -> Result<usize> {
    let group_count = context.find_int(fields::GROUP).or_else(|| context.find_int(fields::NUM_GROUPS)).unwrap_or(1);
    if group_count < 1 || register.lane_count as i64 % group_count != 0 {
        return context.reject(format_args!("{} lanes do not divide into {group_count} groups", register.lane_count));
    }
    Ok(group_count as usize)
}

/// The bits of a scalar or a one-lane register.
pub fn get_scalar_bits(bytes: &[u8]) -> u64 {
    read_bits(bytes, bytes.len(), 0)
}

/// The indices of the active lanes, in ascending order.
pub fn get_active_lanes(mask: &[u8]) -> impl Iterator<Item = usize> {
    (0..mask.len()).filter(|&lane| mask[lane] != 0)
}

/// Copies lane `source_lane` of `source` to lane `result_lane` of `result`.
#[inline]
pub fn copy_lane(source: &[u8], source_lane: usize, result: &mut [u8], result_lane: usize, lane_bytes: usize) {
    write_bits(result, lane_bytes, result_lane, read_bits(source, lane_bytes, source_lane));
}

/// Sets each lane of `lanes` that is inactive in `mask` to `bits`.
pub fn fill_inactive_lanes(lanes: &mut [u8], mask: &[u8], bits: u64) {
    if mask.contains(&0) {
        let lane_bytes = lanes.len() / mask.len();
        for lane in (0..mask.len()).filter(|&lane| mask[lane] == 0) {
            write_bits(lanes, lane_bytes, lane, bits);
        }
    }
}

pub fn get_slots<const N: usize>(context: &mut OpContext, names: [FieldName; N]) -> Result<[ValueSlot; N]> {
    let slots = names.iter().map(|&name| context.get_bytes_slot(name)).collect::<Result<Vec<_>>>()?;
    Ok(std::array::from_fn(|index| slots[index]))
}

/// A result that is zero where the op's `mask` or `seed`, if it has one, is inactive.
#[derive(Clone, Copy)]
pub struct MaskedResult {
    slot: ValueSlot,
    mask: Option<ValueSlot>,
}

impl MaskedResult {
    pub fn from_field(context: &mut OpContext, name: FieldName) -> Result<Self> {
        // The verifier allows only the mode that zeroes inactive lanes.
        context.mark_read(&[fields::PMODE]);
        let mask = context.find_value(fields::MASK).or_else(|| context.find_value(fields::SEED));
        let mask = mask.map(|mask| context.get_value_slot(mask)).transpose()?;
        Ok(Self { slot: Register::from_field(context, name)?.slot, mask })
    }

    /// `compute` writes all lanes, from the bytes of `operands`.
    pub fn compute_lanes<const N: usize>(
        self,
        machine: &mut Machine,
        operands: [ValueSlot; N],
        compute: impl FnOnce([&[u8]; N], &mut [u8]),
    ) -> Step {
        let byte_count = operands.iter().map(|slot| slot.get_byte_count()).fold(self.slot.get_byte_count(), usize::max);
        let (operands, lanes) = machine.core.frame.split_bytes(operands, self.slot);
        compute(operands, lanes);
        if let Some(mask) = self.mask {
            let ([mask], lanes) = machine.core.frame.split_bytes([mask], self.slot);
            fill_inactive_lanes(lanes, mask, 0);
        }
        machine.count_steps((byte_count / BYTES_PER_STEP) as u64)
    }
}

/// Emits an instruction that computes all of `result` from the bytes of `operands`.
pub fn emit_lanes<const N: usize>(
    context: &mut OpContext,
    operands: [FieldName; N],
    result: Register,
    compute: impl Fn([&[u8]; N], &mut [u8]) + Send + Sync + 'static,
) -> Result {
    context.mark_read(&[fields::PMODE]);
    emit_boxed(context, operands, MaskedResult { slot: result.slot, mask: None }, Box::new(compute))
}

/// Like [`emit_lanes`], for the [`MaskedResult`] `name`.
pub fn emit_masked_lanes<const N: usize>(
    context: &mut OpContext,
    operands: [FieldName; N],
    name: FieldName,
    compute: impl Fn([&[u8]; N], &mut [u8]) + Send + Sync + 'static,
) -> Result {
    let result = MaskedResult::from_field(context, name)?;
    emit_boxed(context, operands, result, Box::new(compute))
}

type LaneFunction<const N: usize> = Box<dyn Fn([&[u8]; N], &mut [u8]) + Send + Sync>;

fn emit_boxed<const N: usize>(
    context: &mut OpContext,
    operands: [FieldName; N],
    result: MaskedResult,
    compute: LaneFunction<N>,
) -> Result {
    let operands = get_slots(context, operands)?;
    context.emit(move |machine| result.compute_lanes(machine, operands, &compute))
}
