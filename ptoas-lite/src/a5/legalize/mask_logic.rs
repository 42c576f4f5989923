//! Constant folding of logic on prefix masks, whose active lanes are the first N.

use ptobc::ir::{OpId, Type, ValueId};
use ptobc::schema::ops;

use crate::analysis::masks;
use crate::rewrite::Builder;

enum MaskFoldResult {
    Operand(ValueId),
    /// A prefix mask of this length.
    Prefix(i64),
}

impl Builder<'_> {
    pub(super) fn fold_mask_logic(&mut self, id: OpId) -> Option<Vec<ValueId>> {
        use MaskFoldResult::{Operand, Prefix};
        let op = self.module.op(id);
        let &ty = op.get_signature().result_types.first()?;
        let operands = op.operands();
        let Type::Mask(granularity) = self.module[ty] else { return None };
        if op.get_signature().operand_types.iter().any(|&operand_type| operand_type != ty) {
            return None;
        }
        let lane_count = masks::get_lane_count(granularity)?;
        let prefix_lengths: Vec<Option<i64>> =
            operands.iter().map(|&mask| masks::get_prefix_length(self.module, mask)).collect();
        let is_all_active = |index: usize| masks::is_all_active(self.module, operands[index]);
        // The last operand of `pand`, `por`, `pxor` and `pnot` is the governing mask; its inactive lanes are zero in the result.
        let results = match (op.kind(), &prefix_lengths[..]) {
            (ops::PTO_PAND | ops::PTO_POR | ops::PTO_PXOR | ops::PTO_PNOT, [.., Some(0)]) => vec![Prefix(0)],
            (ops::PTO_PAND, [Some(0), ..] | [_, Some(0), _]) => vec![Prefix(0)],
            (ops::PTO_PAND, &[Some(lhs), Some(rhs), Some(governing)]) => vec![Prefix(lhs.min(rhs).min(governing))],
            (ops::PTO_POR, &[Some(lhs), Some(rhs), Some(governing)]) => vec![Prefix(lhs.max(rhs).min(governing))],
            (ops::PTO_PAND | ops::PTO_POR, _) if is_all_active(2) && operands[0] == operands[1] => {
                vec![Operand(operands[0])]
            }
            (ops::PTO_PAND, _) if is_all_active(2) => {
                vec![Operand(operands[1 - (0..2).find(|&index| is_all_active(index))?])]
            }
            (ops::PTO_POR, _) if is_all_active(2) => {
                vec![Operand(operands[(0..2).find(|&index| is_all_active(index))?])]
            }
            (ops::PTO_PXOR, _) if operands[0] == operands[1] => vec![Prefix(0)],
            (ops::PTO_PNOT, _) if is_all_active(0) => vec![Prefix(0)],
            (ops::PTO_PNOT, [Some(0), _]) => vec![Operand(operands[1])],
            (
                ops::PTO_PINTLV_B8
                | ops::PTO_PINTLV_B16
                | ops::PTO_PINTLV_B32
                | ops::PTO_PDINTLV_B8
                | ops::PTO_PDINTLV_B16
                | ops::PTO_PDINTLV_B32,
                _,
            ) if is_all_active(0) && is_all_active(1) => vec![Operand(operands[0]), Operand(operands[1])],
            (ops::PTO_PDINTLV_B8 | ops::PTO_PDINTLV_B16 | ops::PTO_PDINTLV_B32, &[Some(lhs), Some(rhs)])
                if lhs == lane_count || rhs == 0 =>
            {
                vec![Prefix((lhs + rhs + 1) / 2), Prefix((lhs + rhs) / 2)]
            }
            _ => return None,
        };
        let materialize_mask = |result| match result {
            Operand(mask) => Some(mask),
            Prefix(length) => Some(self.create_mask(granularity, masks::find_prefix_pattern(length, lane_count)?)),
        };
        results.into_iter().map(materialize_mask).collect()
    }
}
