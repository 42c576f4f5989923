//! The functions of the rule language, other than logic and the properties of types.

use pto_schema::{AttrKind, Expr, Field, Function, OpKind};

use super::arithmetic::{eval_arithmetic, get_element, reduce_numbers};
use super::value::{self, Value};
use super::{Evaluator, OperandSource};
use crate::ir::{Attr, AttrId, Op};

impl<'m> Evaluator<'m> {
    pub(super) fn eval_call(&self, function: Function, arguments: &[Expr], it: &Value<'m>) -> Value<'m> {
        let eval_argument = |index: usize| self.eval_expr(&arguments[index], it);
        let eval_all_arguments = || match arguments {
            [argument] => self.eval_expr(argument, it),
            _ => Value::List(arguments.iter().map(|argument| self.eval_expr(argument, it)).collect()),
        };
        let eval_comparison = |predicate: fn(&i64, &i64) -> bool| {
            eval_argument(0)
                .zip_elements(&eval_argument(1), &|lhs, rhs| Value::Bool(predicate(&lhs, &rhs)))
                .as_bool()
                .into()
        };
        let reduce_elements =
            |values: Value| reduce_numbers(function, values.as_elements().iter().map(Value::as_int)).into();
        match function {
            Function::Less => eval_comparison(i64::lt),
            Function::AtMost => eval_comparison(i64::le),
            Function::Greater => eval_comparison(i64::gt),
            Function::AtLeast => eval_comparison(i64::ge),
            Function::Add
            | Function::Subtract
            | Function::Multiply
            | Function::Divide
            | Function::Remainder
            | Function::CeilDiv => eval_argument(0)
                .zip_elements(&eval_argument(1), &|lhs, rhs| eval_arithmetic(function, Some(lhs), Some(rhs)).into()),
            Function::SignedBits => eval_argument(0).as_int().map(count_signed_bits).into(),
            Function::Sum | Function::Product | Function::Min | Function::Max => reduce_elements(eval_all_arguments()),
            Function::List => Value::List(arguments.iter().map(|argument| self.eval_expr(argument, it)).collect()),
            Function::Index => get_list_element(eval_argument(0), eval_argument(1).as_int()),
            Function::Count => match (&arguments[0], eval_argument(0)) {
                (_, Value::List(elements)) => Value::Int(elements.len() as i64),
                (Expr::Field(_), Value::Unknown) => Value::Int(0),
                (_, Value::Unknown) => Value::Unknown,
                _ => Value::Int(1),
            },
            Function::Same => are_all_equal(eval_all_arguments().as_elements()).into(),
            Function::Any => {
                let choices = &arguments[1];
                value::eval_disjunction(
                    eval_argument(0).as_elements().iter().map(|element| self.is_member(element, choices, it)),
                )
                .into()
            }
            Function::If => self
                .eval_condition(&arguments[0], it)
                .map_or(Value::Unknown, |is_true| eval_argument(if is_true { 1 } else { 2 })),
            Function::Default => match eval_argument(0) {
                Value::Unknown => eval_argument(1),
                value => value,
            },
            Function::StartsWith => match (eval_argument(0), eval_argument(1)) {
                (Value::Identifier(identifier), Value::Identifier(prefix)) => {
                    Value::Bool(identifier.starts_with(&prefix))
                }
                _ => Value::Unknown,
            },
            Function::Number => eval_argument(0).map_elements(&|identifier| parse_trailing_number(identifier).into()),
            Function::Known => Value::Bool(eval_argument(0).is_fully_known()),
            Function::Get => {
                let key = eval_argument(1);
                eval_argument(0)
                    .map_elements(&|container| self.get_attr_member(container, &key).unwrap_or(Value::Unknown))
            }
            Function::Attr => self.get_attr_value(self.find_named_attr(&arguments[0], it), AttrKind::Any),
            Function::TypeOf => match self.resolve_attr_id(&arguments[0], it) {
                Some(attr) => self.module[attr].ty().map_or(Value::Unknown, |ty| self.get_type_value(ty)),
                None => match eval_argument(0) {
                    value @ (Value::Type(_) | Value::List(_)) => value,
                    _ => Value::Unknown,
                },
            },
            Function::Constant | Function::IndexConstant => {
                self.map_operands(&arguments[0], |index| self.get_operand_constant(function, index).into())
            }
            Function::DefinedBy => self.map_operands(&arguments[0], |index| match self.get_operand_definition(index) {
                Some((kind, _)) => Value::from_identifier(kind.map_or("argument", OpKind::name)),
                None => Value::Unknown,
            }),
            Function::Targeted => Value::Bool(self.context.target.is_some()),
            Function::Parent => Value::from_identifier(self.context.parent.name()),
            _ => unreachable!("`eval_expr` evaluates logic functions and properties"),
        }
    }

    /// The attribute that `expr` names, without conversion to a [`Value`].
    fn resolve_attr_id(&self, expr: &Expr, it: &Value<'m>) -> Option<AttrId> {
        match expr {
            Expr::Field(Field::Attr(slot)) => self.signature.attrs[usize::from(*slot)],
            Expr::Call(Function::Attr, name) => self.find_named_attr(&name[0], it),
            _ => None,
        }
    }

    fn find_named_attr(&self, name: &Expr, it: &Value<'m>) -> Option<AttrId> {
        let Value::Identifier(name) = self.eval_expr(name, it) else { return None };
        self.module.get_signature_attr(self.signature, &name)
    }

    /// Calls `eval_operand` with the index of each operand in the group `operand`.
    fn map_operands(&self, operand: &Expr, eval_operand: impl Fn(usize) -> Value<'m>) -> Value<'m> {
        let &Expr::Field(field @ Field::Operand(group)) = operand else { return Value::Unknown };
        self.collect_field_values(field, self.signature.operand_range(group.into()).map(eval_operand))
    }

    /// The kind of the op that defines operand `index`, and its constant value. `None` if the op is still being read.
    #[inline]
    fn get_operand_definition(&self, index: usize) -> Option<(Option<OpKind>, Option<i64>)> {
        match self.operands {
            OperandSource::Unknown => None,
            OperandSource::Op(op) => {
                let value = op.operands()[index];
                Some((self.module.defining_op(value).map(Op::kind), self.module.constant_int(value)))
            }
            #[cfg(feature = "fuzzing")]
            OperandSource::Candidate(constants) => {
                Some((constants[index].map(|_| pto_schema::ops::ARITH_CONSTANT), constants[index]))
            }
        }
    }

    /// `function` is `constant` or `index_constant`.
    pub(super) fn get_operand_constant(&self, function: Function, index: usize) -> Option<i64> {
        let (kind, constant) = self.get_operand_definition(index)?;
        if function == Function::Constant || self.module.is_index_constant(kind?) { constant } else { None }
    }

    fn get_attr_member(&self, container: &Value, key: &Value) -> Option<Value<'m>> {
        let Value::Attr(container) = container else { return None };
        let Value::Identifier(key) = key else { return None };
        Some(match (&self.module[*container], &**key) {
            (Attr::Record { kind, fields }, key) => {
                let (field, declared) =
                    fields.iter().zip(kind.def().fields).find(|(_, declared)| declared.name.as_bytes() == key)?;
                self.get_attr_value(*field, declared.kind)
            }
            (Attr::Dictionary(entries), key) => self.get_attr_value(self.module.lookup(entries, key), AttrKind::Any),
            (Attr::VmiLayout(layout), b"kind") => Value::from_identifier(layout.kind.name()),
            (Attr::VmiLayout(layout), b"factor") => Value::Int(layout.factor),
            (Attr::VmiLayout(layout), b"slots") => Value::Int(layout.slots),
            (Attr::VmiLayout(layout), b"lane_stride") => Value::Int(layout.lane_stride),
            (Attr::Strided(layout), b"strides") => {
                Value::List(layout.strides.iter().copied().map(Value::from_size).collect())
            }
            (Attr::Strided(layout), b"offset") => Value::from_size(layout.offset),
            _ => return None,
        })
    }
}

fn get_list_element(list: Value<'_>, index: Option<i64>) -> Value<'_> {
    let Value::List(elements) = list else { return Value::Unknown };
    index.and_then(|index| get_element(&elements, index).cloned()).unwrap_or(Value::Unknown)
}

/// Compares each value with the first that is not unknown, and with its neighbour, since a list may be partly unknown.
fn are_all_equal(values: &[Value]) -> Option<bool> {
    let first = values.iter().find(|value| !value.is_unknown())?;
    value::eval_conjunction(
        values
            .iter()
            .map(|value| value.is_equal_to(first))
            .chain(values.windows(2).map(|pair| pair[0].is_equal_to(&pair[1]))),
    )
}

fn parse_trailing_number(identifier: &Value) -> Option<i64> {
    let Value::Identifier(identifier) = identifier else { return None };
    let digit_count = identifier.iter().rev().take_while(|byte| byte.is_ascii_digit()).count();
    str::from_utf8(&identifier[identifier.len() - digit_count..]).ok()?.parse().ok()
}

fn count_signed_bits(number: i64) -> i64 {
    (i64::BITS + 1 - number.leading_zeros().max(number.leading_ones())).into()
}
