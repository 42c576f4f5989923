//! The rules as Rust functions, which `schema/build/compiler/codegen` generates, and the functions that those call.

use std::ops::Range;

use pto_schema::{Context, Field, Function, INTERPRETED_CONDITIONS, Rule, Target, TypeKind, TypeLiteral};

use super::Evaluator;
use super::arithmetic::{get_element, get_static_size, reduce_numbers};
use super::value::{TypeValue, Value};
use crate::ir::{Attr, Module, Type, TypeId};

#[allow(unused_parens, unused_variables, clippy::all, reason = "it is generated")]
mod generated {
    use pto_schema::{Signedness, types};

    use super::super::arithmetic::eval_arithmetic;
    use super::*;

    pto_schema::compiled_rules!();
}

/// An interned type; `None` is unknown.
pub(super) type MaybeType<'a> = Option<&'a Type>;

/// A subset of an op's rules.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum RuleScope {
    /// Those that read only the signature and the target.
    Signature,
    /// Those that read more.
    Context,
    All,
}

impl RuleScope {
    fn contains_rule(self, rule: &Rule) -> bool {
        self == Self::All || (self == Self::Signature) == (rule.context == Context::Target)
    }
}

/// The indices of the violated rules, in no order.
#[derive(Default)]
pub(super) struct Violations(Vec<usize>);

impl Violations {
    #[cold]
    #[inline(never)]
    fn insert(&mut self, rule_index: usize) {
        self.0.push(rule_index);
    }
}

/// A group index counts the operand groups and then the result groups.
pub(super) struct RuleInputs<'e, 'm> {
    evaluator: &'e Evaluator<'m>,
    pub module: &'m Module,
    /// By group index, the first type of each group.
    types: [MaybeType<'m>; generated::MAX_GROUP_COUNT],
}

impl Evaluator<'_> {
    /// The first rule in `scope` that is violated. The signature must have the fields that its op declares.
    #[inline]
    pub fn find_violated_rule(&self, scope: RuleScope) -> Option<&'static Rule> {
        debug_assert!(self.find_miscompiled_rule(scope).is_none(), "a compiled rule of `{}` is wrong", self.def.name);
        Some(&self.def.rules.as_slice()[self.run_compiled_rules(scope).0.into_iter().min()?])
    }

    /// A rule on which the compiled code and the interpreter disagree, which is a bug.
    pub fn find_miscompiled_rule(&self, scope: RuleScope) -> Option<&'static Rule> {
        let violations = self.run_compiled_rules(scope);
        let mut rules = self.def.rules.into_iter().enumerate();
        let is_violated = |rule: &Rule| scope.contains_rule(rule) && !self.is_satisfied(&rule.condition);
        rules.find(|(index, rule)| violations.0.contains(index) != is_violated(rule)).map(|(_, rule)| rule)
    }

    fn run_compiled_rules(&self, scope: RuleScope) -> Violations {
        let mut inputs = RuleInputs { evaluator: self, module: self.module, types: [None; generated::MAX_GROUP_COUNT] };
        inputs.resolve_types();
        let mut violations = Violations::default();
        if scope != RuleScope::Context {
            generated::check_signature_rules(&inputs, &mut violations);
        }
        if scope != RuleScope::Signature && self.def.context != Context::Target {
            generated::check_context_rules(&inputs, &mut violations);
        }
        violations
    }
}

type TypeTest = fn(&RuleInputs, MaybeType, MaybeType) -> bool;

impl<'m> RuleInputs<'_, 'm> {
    #[inline(always)]
    fn resolve_types(&mut self) {
        let Evaluator { signature, def, .. } = self.evaluator;
        let operand_group_count = def.operands.len();
        if signature.segments.len() == operand_group_count {
            let mut start = 0;
            for (group, &len) in signature.segments.iter().enumerate().filter(|(_, len)| **len > 0) {
                self.types[group] = self.get_first_type(signature.operand_types.get(start..).unwrap_or_default());
                start += len as usize;
            }
        } else {
            self.resolve_groups(0..operand_group_count, signature.operand_types);
        }
        self.resolve_groups(operand_group_count..operand_group_count + def.results.len(), signature.result_types);
    }

    #[inline(always)]
    fn resolve_groups(&mut self, groups: Range<usize>, types: &[TypeId]) {
        let has_one_type_each = groups.len() == types.len();
        for (index, group) in groups.enumerate() {
            let group_types = if has_one_type_each { &types[index..] } else { self.get_group_types(group) };
            self.types[group] = self.get_first_type(group_types);
        }
    }

    #[inline(always)]
    fn get_first_type(&self, types: &[TypeId]) -> MaybeType<'m> {
        types.first().filter(|&&ty| ty != TypeId::UNSET).map(|&ty| &self.module[ty])
    }

    #[inline(never)]
    fn get_group_types(&self, group: usize) -> &'m [TypeId] {
        self.evaluator.signature.field_types(match group.checked_sub(self.evaluator.def.operands.len()) {
            Some(result_group) => Field::Result(result_group as u8),
            None => Field::Operand(group as u8),
        })
    }

    fn get_op_id(&self) -> u16 {
        self.evaluator.signature.kind.id()
    }

    fn is_a5(&self) -> bool {
        self.evaluator.context.target == Some(Target::A5)
    }

    fn is_inside(&self, mark: u8) -> bool {
        self.evaluator.context.marks >> mark & 1 == 1
    }

    fn has_attr(&self, slot: usize) -> bool {
        matches!(self.evaluator.signature.attrs.get(slot), Some(Some(_)))
    }

    fn has_group(&self, group: usize) -> bool {
        self.types[group].is_some()
    }

    fn count_group(&self, group: usize) -> Option<i64> {
        Some(self.get_group_types(group).len() as i64)
    }

    /// The value of an integer attribute, or the number of an enum case.
    #[inline(never)]
    fn get_int_attr(&self, slot: usize) -> Option<i64> {
        match self.module[self.evaluator.signature.attrs[slot]?] {
            Attr::Int { value, .. } => Some(value),
            Attr::Enum { value, .. } => Some(value.into()),
            _ => None,
        }
    }

    fn get_attr_type(&self, slot: usize) -> MaybeType<'m> {
        self.get_first_type(&[self.module[self.evaluator.signature.attrs[slot]?].ty()?])
    }

    #[inline(never)]
    fn get_constant(&self, function: Function, group: usize) -> Option<i64> {
        self.evaluator.get_operand_constant(function, self.evaluator.signature.operand_range(group).next()?)
    }

    /// Whether the conjunction of a test over `group` is `expected`. `test` is whether it is so for one type.
    #[inline(never)]
    fn test_group(&self, group: usize, it: MaybeType, test: TypeTest, expected: bool) -> bool {
        let results = self.get_group_types(group).iter().map(|&ty| test(self, it, self.get_first_type(&[ty])));
        reduce_conjunction(results, expected)
    }

    #[inline(never)]
    fn interpret_condition(&self, index: usize, it: MaybeType, expected: bool) -> bool {
        // `Evaluator` is invariant in its lifetime, which `it` need not have.
        let Evaluator { module, signature, operands, context, .. } = *self.evaluator;
        let it = it.map_or(Value::Unknown, |ty| Value::Type(TypeValue::Interned(ty)));
        let evaluator = Evaluator::with_operand_source(module, signature, operands, context);
        evaluator.eval_condition(&INTERPRETED_CONDITIONS[index], &it) == Some(expected)
    }
}

/// Whether a conjunction is `expected`, given whether each of its operands is.
#[inline(always)]
fn reduce_conjunction(mut operands: impl Iterator<Item = bool>, expected: bool) -> bool {
    if expected { operands.all(|operand| operand) } else { operands.any(|operand| operand) }
}

/// Each function is false if an argument is unknown.
macro_rules! define_predicates {
    ($($name:ident $operator:tt,)*) => {$(
        #[inline]
        fn $name(lhs: Option<i64>, rhs: Option<i64>) -> bool {
            matches!((lhs, rhs), (Some(lhs), Some(rhs)) if lhs $operator rhs)
        }
    )*};
}

define_predicates!(is_equal ==, is_unequal !=, is_less <, is_at_most <=, is_greater >, is_at_least >=,);

/// Interned types are equal if they have the same address.
#[inline]
fn is_equal_type(lhs: MaybeType, rhs: MaybeType) -> bool {
    matches!((lhs, rhs), (Some(lhs), Some(rhs)) if std::ptr::eq(lhs, rhs))
}

#[inline]
fn is_unequal_type(lhs: MaybeType, rhs: MaybeType) -> bool {
    matches!((lhs, rhs), (Some(lhs), Some(rhs)) if !std::ptr::eq(lhs, rhs))
}

#[inline]
fn is_equal_literal(ty: MaybeType, literal: TypeLiteral) -> bool {
    matches!(ty, Some(ty) if ty.is(literal))
}

#[inline]
fn is_unequal_literal(ty: MaybeType, literal: TypeLiteral) -> bool {
    matches!(ty, Some(ty) if !ty.is(literal))
}

#[inline(never)]
fn has_kind(ty: &Type, kind: TypeKind) -> bool {
    ty.kind() == kind
}

#[inline(never)]
fn are_sizes_known(sizes: Option<&[i64]>) -> bool {
    sizes.is_some_and(|sizes| sizes.iter().all(|&size| get_static_size(size).is_some()))
}

#[inline(never)]
fn get_size(sizes: Option<&[i64]>, index: Option<i64>) -> Option<i64> {
    get_static_size(*get_element(sizes?, index?)?)
}

#[inline(never)]
fn reduce_sizes(function: Function, sizes: Option<&[i64]>) -> Option<i64> {
    reduce_numbers(function, sizes?.iter().copied().map(get_static_size))
}

type Predicate = fn(Option<i64>, Option<i64>) -> bool;

/// Whether a comparison of all `sizes` with `rhs` is `expected`. `predicate` is whether it is so for one size.
#[inline(never)]
fn compare_sizes(sizes: Option<&[i64]>, rhs: Option<i64>, predicate: Predicate, expected: bool) -> bool {
    let Some(sizes) = sizes else { return false };
    reduce_conjunction(sizes.iter().map(|&size| predicate(get_static_size(size), rhs)), expected)
}

/// Whether `lhs == rhs` is `expected`.
#[inline(never)]
fn are_sizes_equal(lhs: Option<&[i64]>, rhs: Option<&[i64]>, expected: bool) -> bool {
    let Some((lhs, rhs)) = lhs.zip(rhs) else { return false };
    if lhs.len() != rhs.len() {
        return !expected;
    }
    let predicate = if expected { is_equal } else { is_unequal };
    let results = lhs.iter().zip(rhs).map(|(&lhs, &rhs)| predicate(get_static_size(lhs), get_static_size(rhs)));
    reduce_conjunction(results, expected)
}
