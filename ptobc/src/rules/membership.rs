//! The rule language's `in`.

use pto_schema::{Expr, Function};

use super::Evaluator;
use super::value::{self, TypeValue, Value};

impl<'m> Evaluator<'m> {
    pub(super) fn is_member(&self, subject: &Value<'m>, choices: &Expr, it: &Value<'m>) -> Option<bool> {
        let is_list = |expr: &Expr| matches!(expr, Expr::Call(Function::List, _));
        match (subject, self.resolve_choices(choices, it)?) {
            (Value::Unknown, _) => None,
            (Value::Type(ty), choices) => self.is_type_member(ty, choices, it),
            // A list is matched as a whole only if some choice is a list; otherwise element-wise.
            (Value::List(_), Expr::Call(Function::List, alternatives)) if alternatives.iter().any(is_list) => {
                value::eval_disjunction(alternatives.iter().map(|choice| self.matches_pattern(subject, choice, it)))
            }
            (Value::List(elements), choices) => {
                value::eval_conjunction(elements.iter().map(|element| self.is_member(element, choices, it)))
            }
            (_, Expr::Call(Function::List, alternatives)) => {
                value::eval_disjunction(alternatives.iter().map(|choice| self.is_member(subject, choice, it)))
            }
            (_, Expr::Kind(_) | Expr::Class(..)) => Some(false),
            (_, choices) => subject.is_among(&self.eval_literal(choices, it)),
        }
    }

    /// Inlines the common choices: a type kind or a type literal.
    #[inline(always)]
    pub(super) fn is_type_member(&self, ty: &TypeValue<'m>, choices: &Expr, it: &Value<'m>) -> Option<bool> {
        match choices {
            Expr::Kind(kind) => Some(ty.kind() == *kind),
            Expr::Type(expected) => Some(ty.is(*expected)),
            _ => self.is_type_member_slow(ty, choices, it),
        }
    }

    #[inline(never)]
    fn is_type_member_slow(&self, ty: &TypeValue<'m>, choices: &Expr, it: &Value<'m>) -> Option<bool> {
        match self.resolve_choices(choices, it)? {
            Expr::Call(Function::List, alternatives) => {
                value::eval_disjunction(alternatives.iter().map(|choice| self.is_type_member(ty, choice, it)))
            }
            Expr::Class(_, condition) => self.eval_condition(&condition[0], &Value::Type(ty.clone())),
            single @ (Expr::Kind(_) | Expr::Type(_)) => self.is_type_member(ty, single, it),
            choices => Value::Type(ty.clone()).is_among(&self.eval_expr(choices, it)),
        }
    }

    /// Whether each element of `subject` is a member of the element of `pattern` with the same index.
    fn matches_pattern(&self, subject: &Value<'m>, pattern: &Expr, it: &Value<'m>) -> Option<bool> {
        match (subject, pattern) {
            (Value::List(elements), Expr::Call(Function::List, element_choices))
                if elements.len() == element_choices.len() =>
            {
                value::eval_conjunction(
                    elements
                        .iter()
                        .zip(*element_choices)
                        .map(|(element, choices)| self.is_member(element, choices, it)),
                )
            }
            _ => subject.is_equal_to(&self.eval_expr(pattern, it)),
        }
    }

    /// Unwraps descriptions, and selects the branch of each `if`. `None` if a condition is unknown.
    #[inline(always)]
    fn resolve_choices<'e>(&self, mut choices: &'e Expr, it: &Value<'m>) -> Option<&'e Expr> {
        loop {
            choices = match choices {
                Expr::Worded(_, inner) => &inner[0],
                Expr::Call(Function::If, arguments) => {
                    &arguments[if self.eval_condition(&arguments[0], it)? { 1 } else { 2 }]
                }
                _ => return Some(choices),
            };
        }
    }
}
