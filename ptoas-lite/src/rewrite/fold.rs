//! Constant folding and algebraic identities of scalar ops, casts and branches.

use ptobc::ir::{Module, Op, OpId, TypeId, ValueId};
use ptobc::schema::{OpKind, ops};
use ptobc::target::is_vector_type;

use super::Builder;
use crate::analysis::scalar::{self, IntegerOp};
use crate::integer::{self, Folded, IntOp};

enum FoldResult {
    Value(ValueId),
    Constant(i64),
}

impl Builder<'_> {
    pub(super) fn fold_op(&mut self, id: OpId) -> Option<Vec<ValueId>> {
        let op = self.module.op(id);
        let &[ty] = op.get_signature().result_types else { return None };
        let folded = try_fold_op(op, ty)?;
        Some(vec![self.materialize_fold_result(folded, ty)])
    }

    /// Folds a binary `arith` op before it is created. Most of those that expansions create fold.
    pub(super) fn fold_binary(&mut self, kind: OpKind, operands: &[ValueId], ty: TypeId) -> Option<ValueId> {
        let operation = scalar::classify_binary(kind, || scalar::get_kind_sign(kind))?;
        let folded = try_fold_binary(self.module, operation, operands)?;
        Some(self.materialize_fold_result(folded, ty))
    }

    fn materialize_fold_result(&mut self, folded: FoldResult, ty: TypeId) -> ValueId {
        match folded {
            FoldResult::Value(value) => value,
            FoldResult::Constant(value) => self.create_int(ty, value),
        }
    }

    /// Each scalar result of an `scf.if` for which both branches yield a value from outside becomes a select.
    pub(super) fn convert_yields_to_selects(&mut self, id: OpId, mut results: Vec<ValueId>) -> Vec<ValueId> {
        for (index, result) in results.iter_mut().enumerate() {
            let op = self.module.op(id);
            let ty = self.module.type_id(*result);
            let get_outer_yield = |region| {
                let value = self.module.ops(op.entry_block(region)?).next_back()?.operands()[index];
                (usize::from(self.value_depths[value.index()]) < self.frames.len()).then_some(value)
            };
            if let (Some(then), Some(otherwise), false) =
                (get_outer_yield(0), get_outer_yield(1), is_vector_type(self.module, ty))
            {
                *result = self.create_value(ops::ARITH_SELECT, &[op.operands()[0], then, otherwise], ty);
            }
        }
        results
    }
}

fn try_fold_op(op: Op, ty: TypeId) -> Option<FoldResult> {
    let module = op.module();
    let get_constant = |value| scalar::get_constant(module, value);
    let get_width = |value| get_foldable_width(module, value);
    match (op.kind(), op.operands()) {
        (ops::ARITH_SELECT | ops::PTO_SELECT, &[condition, then, otherwise]) => {
            let selects_then = then == otherwise || get_constant(condition)? != 0;
            Some(FoldResult::Value(if selects_then { then } else { otherwise }))
        }
        (ops::PTO_ADDPTR, &[pointer, offset]) => (get_constant(offset)? == 0).then_some(FoldResult::Value(pointer)),
        (
            ops::PTO_CASTPTR | ops::PTO_VBITCAST | ops::PTO_PBITCAST | ops::BUILTIN_UNREALIZED_CONVERSION_CAST,
            &[input],
        ) => {
            let inner =
                module.defining_op(input).filter(|inner| inner.kind() == op.kind() && inner.operands().len() == 1);
            let mut sources = [input].into_iter().chain(inner.map(|inner| inner.operands()[0]));
            sources.find(|&source| module.type_id(source) == ty).map(FoldResult::Value)
        }
        (_, operands) => match (IntegerOp::from_op(op)?, operands) {
            (IntegerOp::Binary(kind), _) => try_fold_binary(module, kind, operands),
            (IntegerOp::Compare(comparison), &[lhs, rhs]) => {
                let (a, b) = if lhs == rhs { (0, 0) } else { (get_constant(lhs)?, get_constant(rhs)?) };
                Some(FoldResult::Constant(comparison.evaluate_constants(a, b, get_width(lhs)?).into()))
            }
            (IntegerOp::Resize(sign), &[input]) => {
                integer::resize_constant(get_constant(input)?, get_width(input)?, module[ty].integer_format()?.1, sign)
                    .map(FoldResult::Constant)
            }
            _ => None,
        },
    }
}

fn try_fold_binary(module: &Module, kind: IntOp, operands: &[ValueId]) -> Option<FoldResult> {
    let &[lhs, rhs] = operands else { return None };
    let width = get_foldable_width(module, lhs)?;
    if lhs == rhs && matches!(kind, IntOp::Sub | IntOp::Xor) {
        return Some(FoldResult::Constant(0));
    }
    Some(match kind.try_fold(scalar::get_constant(module, lhs), scalar::get_constant(module, rhs), width)? {
        Folded::Constant(value) => FoldResult::Constant(value),
        Folded::Lhs => FoldResult::Value(lhs),
        Folded::Rhs => FoldResult::Value(rhs),
    })
}

fn get_foldable_width(module: &Module, value: ValueId) -> Option<u32> {
    scalar::get_bit_width(module, value).filter(|bits| (1..=64).contains(bits))
}
