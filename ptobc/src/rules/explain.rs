//! Formats the message for a violated rule: the expected condition, and the actual value of each term.

use pto_schema::{Expr, Field, Function, Number};

use super::Evaluator;
use super::value::Value;
use crate::ir::Type;

#[derive(Clone, Copy, PartialEq)]
enum Polarity {
    /// "x to be 1"
    Required,
    /// "x is 1"
    Asserted,
    /// "x not to be 1"
    Forbidden,
    /// "x is not 1"
    Negated,
}

impl Polarity {
    fn to_negated(self) -> Self {
        match self {
            Self::Required => Self::Forbidden,
            Self::Asserted => Self::Negated,
            Self::Forbidden => Self::Required,
            Self::Negated => Self::Asserted,
        }
    }

    fn get_verb(self, is_plural: bool) -> &'static str {
        match (self, is_plural) {
            (Self::Required, _) => "to be",
            (Self::Forbidden, _) => "not to be",
            (Self::Asserted, false) => "is",
            (Self::Asserted, true) => "are",
            (Self::Negated, false) => "is not",
            (Self::Negated, true) => "are not",
        }
    }
}

/// The maximum number of terms in a message; more make it harder to read.
const MAX_TERMS: usize = 6;

impl Evaluator<'_> {
    /// The message for `condition`, which must evaluate to false.
    pub fn explain_violation(&self, condition: &Expr) -> String {
        debug_assert!(!self.is_satisfied(condition));
        let mut premises = Vec::new();
        let mut terms = Vec::new();
        let violated = self.find_violated_subexpr(condition, &mut premises);
        let premises: Vec<_> = premises.iter().map(|premise| self.describe_expr(premise, Polarity::Asserted)).collect();
        let premise_clause =
            if premises.is_empty() { String::new() } else { format!(" when {}", premises.join(" and ")) };
        self.collect_terms(violated, &mut terms);
        terms.truncate(MAX_TERMS);
        let actual_clause = match &terms[..] {
            [] => String::new(),
            [(_, value)] if is_direct_comparison(violated) => format!(", found {value}"),
            _ => format!(
                ", but {}",
                join_with_conjunction(terms.iter().map(|(term, value)| format!("{term} is {value}")).collect(), "and")
            ),
        };
        format!("expected {}{premise_clause}{actual_clause}", self.describe_expr(violated, Polarity::Required))
    }

    /// Narrows a conjunction to its first false operand, and an implication to its conclusion.
    fn find_violated_subexpr<'e>(&self, condition: &'e Expr, premises: &mut Vec<&'e Expr>) -> &'e Expr {
        let Expr::Call(function, arguments) = condition else { return condition };
        match (function, arguments.as_slice()) {
            (Function::And, arguments) => arguments
                .iter()
                .find(|argument| !self.is_satisfied(argument))
                .map_or(condition, |argument| self.find_violated_subexpr(argument, premises)),
            (Function::Implies, [premise, conclusion]) => {
                premises.push(premise);
                self.find_violated_subexpr(conclusion, premises)
            }
            (Function::If, [test, then, otherwise]) => {
                self.find_violated_subexpr(if self.is_satisfied(test) { then } else { otherwise }, premises)
            }
            _ => condition,
        }
    }

    fn describe_expr(&self, expr: &Expr, polarity: Polarity) -> String {
        let def = self.def;
        match *expr {
            Expr::Int(Number(value)) => value.to_string(),
            Expr::Bool(value) => value.to_string(),
            Expr::Word(text) | Expr::Class(text, _) | Expr::Worded(text, _) => text.to_string(),
            Expr::Type(literal) => self.module.show(&Type::from(literal)).to_string(),
            Expr::Kind(kind) => kind.noun().into(),
            Expr::It => "it".into(),
            Expr::Field(Field::Operand(group)) => format!("`{}`", def.operands[usize::from(group)].name),
            Expr::Field(Field::Result(group)) => format!("`{}`", def.results[usize::from(group)].name),
            Expr::Field(Field::Attr(slot)) => format!("`{}`", def.attributes[usize::from(slot)].name),
            Expr::Inside(mark) => {
                format!("the op {} inside {}", polarity.get_verb(false), pto_schema::marks()[usize::from(mark)])
            }
            Expr::Call(function, arguments) => self.describe_call(function, &arguments, polarity),
        }
    }

    fn describe_call(&self, function: Function, arguments: &[Expr], polarity: Polarity) -> String {
        let describe_arguments =
            |polarity| arguments.iter().map(|argument| self.describe_expr(argument, polarity)).collect::<Vec<_>>();
        let is_negative = matches!(polarity, Polarity::Forbidden | Polarity::Negated);
        let descriptions = match (function, arguments) {
            (Function::Not, [Expr::Field(_) | Expr::Worded(..)]) => {
                return format!("not {}", self.describe_expr(&arguments[0], polarity));
            }
            (Function::Equal, [Expr::Field(Field::Operand(_) | Field::Result(_)), Expr::Field(_)]) => {
                describe_arguments(polarity).iter().map(|field| format!("the type of {field}")).collect()
            }
            (Function::Not, [inner]) => return self.describe_expr(inner, polarity.to_negated()),
            (Function::And | Function::Or, _) if is_negative => {
                return describe_arguments(polarity).join(if function == Function::And { ", or " } else { " and " });
            }
            (Function::If, [test, then, otherwise]) => {
                return self.describe_expr(if self.is_satisfied(test) { then } else { otherwise }, polarity);
            }
            (Function::Implies, [premise, conclusion]) => {
                vec![self.describe_expr(premise, Polarity::Asserted), self.describe_expr(conclusion, polarity)]
            }
            (Function::In, [subject, choices]) => {
                vec![self.describe_expr(subject, polarity), self.describe_choices(choices)]
            }
            _ => describe_arguments(polarity),
        };
        let phrase =
            (function.phrase().replace("{is}", polarity.get_verb(false)).replace("{are}", polarity.get_verb(true)))
                .replace("{is not}", polarity.to_negated().get_verb(false));
        let joined = if function == Function::List {
            descriptions.join(", ")
        } else {
            join_with_conjunction(descriptions.clone(), "and")
        };
        descriptions
            .iter()
            .enumerate()
            .fold(phrase, |phrase, (index, description)| phrase.replace(&format!("{{{index}}}"), description))
            .replace("{*}", &joined)
    }

    fn describe_choices(&self, choices: &Expr) -> String {
        match choices {
            Expr::Call(Function::List, elements) => join_with_conjunction(
                elements.iter().map(|choice| self.describe_expr(choice, Polarity::Asserted)).collect(),
                "or",
            ),
            Expr::Call(Function::If, arguments) => {
                self.describe_choices(&arguments[if self.is_satisfied(&arguments[0]) { 1 } else { 2 }])
            }
            _ => self.describe_expr(choices, Polarity::Asserted),
        }
    }

    /// Appends the description and the value of each term that `expr` compares.
    fn collect_terms(&self, expr: &Expr, terms: &mut Vec<(String, String)>) {
        use Function::*;
        match expr {
            Expr::Call(Present | A5 | Targeted, _) => {}
            Expr::Call(If, arguments) => {
                self.collect_terms(&arguments[if self.is_satisfied(&arguments[0]) { 1 } else { 2 }], terms)
            }
            Expr::Worded(_, arguments) | Expr::Call(Default, arguments) if !self.is_quantity(expr) => {
                self.collect_terms(&arguments[0], terms)
            }
            Expr::Call(
                Implies | Or | And | Not | Equal | NotEqual | Less | AtMost | Greater | AtLeast | In | Add | Subtract
                | Multiply | Divide | Remainder | CeilDiv | List | Min | Max | Same | Any | StartsWith | Known,
                arguments,
            ) => {
                for argument in arguments.iter() {
                    self.collect_terms(argument, terms);
                }
            }
            Expr::Field(_) | Expr::Worded(..) | Expr::Call(..) => {
                let term = self.describe_expr(expr, Polarity::Asserted);
                let value = self.eval_expr(expr, &Value::Unknown);
                if !value.is_unknown() && terms.iter().all(|existing| existing.0 != term) {
                    terms.push((term, self.format_value(&value)));
                }
            }
            _ => {}
        }
    }

    /// Whether `expr` evaluates to a printable value, unlike a condition or a list of choices.
    fn is_quantity(&self, expr: &Expr) -> bool {
        matches!(self.eval_expr(expr, &Value::Unknown), Value::Int(_) | Value::Identifier(_) | Value::Type(_))
    }

    fn format_value(&self, value: &Value) -> String {
        match value {
            Value::Unknown => "?".into(),
            Value::Bool(value) => value.to_string(),
            Value::Int(value) => value.to_string(),
            Value::Identifier(text) => String::from_utf8_lossy(text).into(),
            Value::Type(ty) => self.module.show(&**ty).to_string(),
            Value::Attr(attr) => self.module.show(*attr).to_string(),
            Value::List(elements) => {
                format!(
                    "[{}]",
                    elements.iter().map(|element| self.format_value(element)).collect::<Vec<_>>().join(", ")
                )
            }
        }
    }
}

/// Whether `condition` compares one term directly, so that the term need not be named again.
fn is_direct_comparison(condition: &Expr) -> bool {
    use Function::*;
    let Expr::Call(Equal | NotEqual | Less | AtMost | Greater | AtLeast | In, operands) = condition else {
        return false;
    };
    !matches!(operands[0], Expr::Call(Add | Subtract | Multiply | Divide | Remainder | CeilDiv | List | Min | Max, _))
}

/// For example, "a, b and c".
fn join_with_conjunction(mut items: Vec<String>, conjunction: &str) -> String {
    let last = items.pop().unwrap_or_default();
    if items.is_empty() { last } else { format!("{} {conjunction} {last}", items.join(", ")) }
}
