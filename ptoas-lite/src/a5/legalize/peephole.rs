//! Peephole optimizations of vector ops, based on the ops that define their operands.

use ptobc::ir::{Module, Op, OpId, ValueId};
use ptobc::schema::cases::VectorPart;
use ptobc::schema::{Signedness, fields, ops};
use ptobc::target::distribution::{Distribution, LaneMapping};

use crate::analysis::access::get_element_bytes;
use crate::analysis::masks;
use crate::rewrite::Builder;

impl Builder<'_> {
    pub fn apply_peepholes(&mut self, id: OpId) -> Option<Vec<ValueId>> {
        match self.module.op(id).kind() {
            ops::PTO_VCVT => self.simplify_widening(id).map(|result| vec![result]),
            _ => self.fold_mask_logic(id),
        }
    }

    fn simplify_widening(&mut self, id: OpId) -> Option<ValueId> {
        let op = self.module.op(id);
        let &[input, mask] = op.operands() else { return None };
        let result = op.results().next()?;
        let narrow_bytes = get_element_bytes(self.module, input)?;
        let wide_bytes = get_element_bytes(self.module, result)?;
        if narrow_bytes >= wide_bytes || !is_pset_all(self.module, mask) {
            return None;
        }
        let ty = self.module.type_id(result);
        let is_unsigned = |value| {
            let element =
                self.module.type_of(value).element().and_then(|element| self.module[element].integer_format());
            matches!(element, Some((Signedness::Unsigned, _)))
        };
        if is_first_part_conversion(op)
            && is_unsigned(input)
            && is_unsigned(result)
            && has_zero_high_bytes(self.module, input, narrow_bytes, wide_bytes)
        {
            return Some(self.create_value(ops::PTO_VBITCAST, &[input], ty));
        }
        // Converting the even lanes has the same result, and is often a common subexpression.
        if op.get_case(fields::PART) == Some(VectorPart::Odd) && has_equal_lane_pairs(self.module.defining_op(input)?) {
            let even = self.module.intern_case(VectorPart::Even);
            self.module.set_attr(id, fields::PART, Some(even));
            return self.insert_op(id).pop();
        }
        None
    }
}

fn is_pset_all(module: &Module, mask: ValueId) -> bool {
    let is_pset = |op: Op| matches!(op.kind(), ops::PTO_PSET_B8 | ops::PTO_PSET_B16 | ops::PTO_PSET_B32);
    module.defining_op(mask).is_some_and(is_pset) && masks::is_all_active(module, mask)
}

fn is_first_part_conversion(conversion: Op) -> bool {
    matches!(conversion.get_case(fields::PART), Some(VectorPart::Even | VectorPart::P0))
}

/// Whether each odd lane of the op's result equals the even one before it.
fn has_equal_lane_pairs(op: Op) -> bool {
    if op.kind() != ops::PTO_VLDS {
        return op.kind() == ops::PTO_VBR;
    }
    let Some(Distribution { mapping, unit_bytes, .. }) = Distribution::from_op(op) else { return false };
    match mapping {
        LaneMapping::Broadcast if unit_bytes == Some(1) => true,
        LaneMapping::Broadcast | LaneMapping::Upsample | LaneMapping::ElementToBlock => {
            unit_bytes == op.results().next().and_then(|result| get_element_bytes(op.module(), result))
        }
        _ => false,
    }
}

/// Whether each unit of `wide_bytes` bytes in `register` is zero above its low `narrow_bytes` bytes.
fn has_zero_high_bytes(module: &Module, register: ValueId, narrow_bytes: i64, wide_bytes: i64) -> bool {
    const MAX_CASTS: usize = 8;
    let producers =
        std::iter::successors(module.defining_op(register), |op| module.defining_op(*op.operands().first()?));
    let Some(op) = producers.take(MAX_CASTS).find(|op| op.kind() != ops::PTO_VBITCAST) else { return false };
    let get_lane_bytes = |value: Option<ValueId>| get_element_bytes(module, value?);
    let input_bytes = get_lane_bytes(op.operands().first().copied());
    let result_bytes = get_lane_bytes(op.results().next());
    match op.kind() {
        ops::PTO_VLDS => {
            let is_matching_unpack = Distribution::from_op(op).is_some_and(|dist| {
                dist.mapping == LaneMapping::Unpack(wide_bytes / narrow_bytes) && dist.unit_bytes == Some(narrow_bytes)
            });
            is_matching_unpack && result_bytes == Some(narrow_bytes)
        }
        ops::PTO_VCVT => {
            input_bytes == Some(wide_bytes)
                && result_bytes == Some(narrow_bytes)
                && is_first_part_conversion(op)
                && is_pset_all(module, op.operands()[1])
        }
        ops::PTO_VZUNPACK if result_bytes == Some(wide_bytes) => {
            2 * narrow_bytes == wide_bytes
                || 2 * narrow_bytes < wide_bytes
                    && has_zero_high_bytes(module, op.operands()[0], narrow_bytes, wide_bytes / 2)
        }
        _ => false,
    }
}
