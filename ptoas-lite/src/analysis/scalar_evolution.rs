//! Scalar evolution: integers and pointers as affine expressions of loop iteration numbers and opaque values.

use std::cell::OnceCell;

use foldhash::HashMap;
use ptobc::ir::{Module, Op, OpId, Parents, ValueId};
use ptobc::schema::ops;
use ptobc::target::is_vector_scope;

use super::access::{Access, get_element_bytes};
use super::scalar::{self, IntegerOp};
use crate::integer::{IntOp, Sign};

/// An expression with more terms is treated as opaque, which bounds the work for each op.
const MAX_TERMS: usize = 12;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Symbol {
    /// The number of completed iterations of this `scf.for`.
    Iteration(OpId),
    Value(ValueId),
}

/// `constant` plus a linear combination of symbols. The unit of a pointer is the byte.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct AffineExpr {
    pub constant: i64,
    /// Symbols and their nonzero coefficients, sorted by symbol.
    pub terms: Vec<(Symbol, i64)>,
    /// Whether the expression is valid only if some 32-bit arithmetic does not wrap, which is true of any valid
    /// address.
    pub assumes_no_wrap: bool,
}

impl AffineExpr {
    fn from_constant(constant: i64) -> Self {
        Self { constant, ..Self::default() }
    }

    fn from_symbol(symbol: Symbol) -> Self {
        Self { terms: vec![(symbol, 1)], ..Self::default() }
    }

    fn as_constant(&self) -> Option<i64> {
        self.terms.is_empty().then_some(self.constant)
    }

    pub fn get_coefficient(&self, symbol: Symbol) -> i64 {
        self.terms.iter().find(|term| term.0 == symbol).map_or(0, |term| term.1)
    }

    /// `self + other * scale`
    fn add_scaled(mut self, other: &Self, scale: i64) -> Option<Self> {
        self.constant = self.constant.checked_add(other.constant.checked_mul(scale)?)?;
        self.assumes_no_wrap |= other.assumes_no_wrap;
        for &(symbol, coefficient) in &other.terms {
            let coefficient = coefficient.checked_mul(scale)?;
            match self.terms.binary_search_by_key(&symbol, |term| term.0) {
                Ok(index) => self.terms[index].1 = self.terms[index].1.checked_add(coefficient)?,
                Err(index) => self.terms.insert(index, (symbol, coefficient)),
            }
        }
        self.terms.retain(|term| term.1 != 0);
        (self.terms.len() <= MAX_TERMS).then_some(self)
    }
}

/// The affine expressions of the values of one function.
pub struct ScalarEvolution<'m> {
    module: &'m Module,
    /// An absent value is a constant or its own symbol. Loop-carried values remain symbols until `resolve_recurrences`.
    expressions: HashMap<ValueId, AffineExpr>,
    /// For each loop-carried value with a constant step: `initial value + step * iteration`.
    recurrences: HashMap<ValueId, AffineExpr>,
    /// Shared by all functions of the module, and computed on first use.
    parents: &'m OnceCell<Parents>,
}

/// Whether one execution of `op` may execute one of its blocks more than once.
pub fn may_repeat_blocks(op: Op) -> bool {
    matches!(op.kind(), ops::SCF_FOR | ops::SCF_WHILE)
        || op.regions().iter().any(|&region| op.module().blocks(region).len() > 1)
}

impl<'m> ScalarEvolution<'m> {
    /// `None` if `function` has no vector scope, since only the passes on vector scopes query the analysis.
    pub fn analyze_function(function: Op<'m>, parents: &'m OnceCell<Parents>) -> Option<Self> {
        function.find(&mut is_vector_scope)?;
        let mut evolution = Self {
            module: function.module(),
            expressions: HashMap::default(),
            recurrences: HashMap::default(),
            parents,
        };
        evolution.visit_op(function);
        Some(evolution)
    }

    /// The start address of `access`, which belongs to `op`.
    pub fn get_address(&self, op: Op, access: &Access) -> Option<AffineExpr> {
        let pointer = self.get_unresolved(access.pointer);
        self.resolve_recurrences(match access.get_displacement(op) {
            Some(offset) => pointer.add_scaled(&self.analyze_offset(offset)?, access.unit_bytes)?,
            None => pointer,
        })
    }

    /// Whether `symbol` may change during one execution of `for_loop`.
    pub fn is_loop_variant(&self, symbol: Symbol, for_loop: OpId) -> bool {
        let parents = self.parents.get_or_init(|| Parents::new(self.module));
        match symbol {
            Symbol::Iteration(inner) => inner == for_loop || parents.get_ancestors(inner).any(|op| op == for_loop),
            Symbol::Value(value) => parents.is_defined_inside(self.module, value, for_loop),
        }
    }

    pub fn get_trip_count(&self, for_loop: OpId) -> Option<i64> {
        scalar::get_trip_count(self.module, scalar::split_loop_operands(self.module.op(for_loop).operands()).0)
    }

    fn get_unresolved(&self, value: ValueId) -> AffineExpr {
        self.expressions.get(&value).cloned().unwrap_or_else(|| {
            scalar::get_constant(self.module, value)
                .map_or_else(|| AffineExpr::from_symbol(Symbol::Value(value)), AffineExpr::from_constant)
        })
    }

    fn resolve_recurrences(&self, mut expr: AffineExpr) -> Option<AffineExpr> {
        let find_recurrence = |term: &(Symbol, i64)| match term.0 {
            Symbol::Value(value) => Some((*term, self.recurrences.get(&value)?)),
            Symbol::Iteration(_) => None,
        };
        for _ in 0..4 * MAX_TERMS {
            let Some(((symbol, coefficient), recurrence)) = expr.terms.iter().find_map(find_recurrence) else {
                return Some(expr);
            };
            expr.terms.retain(|term| term.0 != symbol);
            expr = expr.add_scaled(recurrence, coefficient)?;
        }
        None
    }

    fn visit_op(&mut self, op: Op) {
        if op.kind() == ops::SCF_FOR
            && let Some((variable, expr)) = self.analyze_induction_variable(op)
        {
            self.expressions.insert(variable, expr);
        }
        for child in op.children() {
            self.visit_op(child);
        }
        if op.kind() == ops::SCF_FOR {
            self.record_recurrences(op);
        } else if let Some((value, expr)) = self.analyze_result(op) {
            self.expressions.insert(value, expr);
        }
    }

    fn analyze_induction_variable(&self, for_loop: Op) -> Option<(ValueId, AffineExpr)> {
        let ([lower, _, step], _) = scalar::split_loop_operands(for_loop.operands());
        let iteration = AffineExpr::from_symbol(Symbol::Iteration(for_loop.id()));
        let expr = self.get_unresolved(lower).add_scaled(&iteration, scalar::get_constant(self.module, step)?)?;
        Some((self.module.arguments(for_loop.entry_block(0)?).next()?, expr))
    }

    fn record_recurrences(&mut self, for_loop: Op) {
        let Some(body) = for_loop.entry_block(0) else { return };
        let Some(terminator) = self.module.ops(body).next_back() else { return };
        let (_, initial_values) = scalar::split_loop_operands(for_loop.operands());
        let iteration = AffineExpr::from_symbol(Symbol::Iteration(for_loop.id()));
        let updates = self.module.arguments(body).skip(1).zip(terminator.operands());
        for ((argument, &yielded), (&initial, result)) in updates.zip(initial_values.iter().zip(for_loop.results())) {
            let Some(increment) = self.get_unresolved(yielded).add_scaled(&self.get_unresolved(argument), -1) else {
                continue;
            };
            let Some(step) = increment.as_constant() else { continue };
            let mut initial = self.get_unresolved(initial);
            initial.assumes_no_wrap |= increment.assumes_no_wrap;
            if let Some(trip_count) = self.get_trip_count(for_loop.id())
                && let Some(exit_value) = initial.clone().add_scaled(&increment, trip_count)
            {
                self.expressions.insert(result, exit_value);
            }
            if let Some(recurrence) = initial.add_scaled(&iteration, step) {
                self.recurrences.insert(argument, recurrence);
            }
        }
    }

    fn analyze_result(&self, op: Op) -> Option<(ValueId, AffineExpr)> {
        let result = op.results().next()?;
        let get_operand = |index: usize| self.get_unresolved(op.operands()[index]);
        let scale_expr = |expr: AffineExpr, scale: i64| AffineExpr::default().add_scaled(&expr, scale);
        let expr = match (op.kind(), IntegerOp::from_op(op)) {
            (ops::PTO_CASTPTR, _) => get_operand(0),
            (ops::PTO_ADDPTR, _) => get_operand(0)
                .add_scaled(&self.analyze_offset(op.operands()[1])?, get_element_bytes(self.module, result)?)?,
            (_, Some(IntegerOp::Binary(IntOp::Add))) => get_operand(0).add_scaled(&get_operand(1), 1)?,
            (_, Some(IntegerOp::Binary(IntOp::Sub))) => get_operand(0).add_scaled(&get_operand(1), -1)?,
            (_, Some(IntegerOp::Binary(IntOp::Mul))) => match (get_operand(0), get_operand(1)) {
                (expr, scale) | (scale, expr) if scale.terms.is_empty() => scale_expr(expr, scale.constant)?,
                _ => return None,
            },
            (_, Some(IntegerOp::Binary(IntOp::Shl))) => {
                let shift = get_operand(1).as_constant().filter(|shift| (0..63).contains(shift))?;
                scale_expr(get_operand(0), 1 << shift)?
            }
            // An expression equals its value modulo the bit width, so only an extension needs a range check.
            (_, Some(IntegerOp::Resize(sign))) => {
                let source = op.operands()[0];
                if scalar::get_bit_width(self.module, source)? < scalar::get_bit_width(self.module, result)? {
                    self.analyze_extension(source, sign)?
                } else {
                    get_operand(0)
                }
            }
            _ => {
                let access = Access::from_op(op)?;
                let expr = self
                    .get_unresolved(access.pointer)
                    .add_scaled(&self.analyze_offset(access.offset?)?, access.unit_bytes)?;
                return Some((access.updated_pointer?, expr));
            }
        };
        Some((result, expr))
    }

    /// The expression of an offset operand, sign-extended to 64 bits.
    fn analyze_offset(&self, value: ValueId) -> Option<AffineExpr> {
        match scalar::get_bit_width(self.module, value)? {
            64 => Some(self.get_unresolved(value)),
            _ => self.analyze_extension(value, Sign::Signed),
        }
    }

    fn analyze_extension(&self, value: ValueId, sign: Sign) -> Option<AffineExpr> {
        let bit_width = scalar::get_bit_width(self.module, value).filter(|bit_width| (1..64).contains(bit_width))?;
        let mut expr = self.get_unresolved(value);
        let representable =
            if sign == Sign::Signed { -1 << (bit_width - 1)..1 << (bit_width - 1) } else { 0..1i128 << bit_width };
        if !self.compute_bounds(&expr).is_some_and(|bounds| bounds.iter().all(|bound| representable.contains(bound))) {
            expr.assumes_no_wrap = true;
            return (bit_width >= 32).then_some(expr);
        }
        Some(expr)
    }

    fn compute_bounds(&self, expr: &AffineExpr) -> Option<[i128; 2]> {
        expr.terms.iter().try_fold([i128::from(expr.constant); 2], |[low, high], &(symbol, coefficient)| {
            let Symbol::Iteration(for_loop) = symbol else { return None };
            let extent = i128::from(coefficient) * i128::from(self.get_trip_count(for_loop)? - 1);
            Some([low.checked_add(extent.min(0))?, high.checked_add(extent.max(0))?])
        })
    }
}
