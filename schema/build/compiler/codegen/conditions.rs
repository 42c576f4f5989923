//! Generates the code of conditions.

use super::super::function::Function;
use super::super::node::Node;
use super::super::op::Field;
use super::CodeGenerator;
use super::terms::Term;

/// A longer condition becomes a function, which other rules can share.
const MAX_INLINE_BYTES: usize = 100;

/// Whether a conjunction is `expected`, given whether each of its operands is.
pub fn join_conjunction(operands: Vec<String>, expected: bool) -> String {
    match &operands[..] {
        [] => expected.to_string(),
        [operand] => operand.clone(),
        _ => format!("({})", operands.join(if expected { "&&" } else { "||" })),
    }
}

/// Whether a disjunction is `expected`, given whether each of its operands is.
pub fn join_disjunction(operands: Vec<String>, expected: bool) -> String {
    join_conjunction(operands, !expected)
}

/// `code` is a `bool` that is never unknown.
fn test_bool(code: String, expected: bool) -> String {
    if expected { code } else { format!("!{code}") }
}

impl CodeGenerator<'_> {
    /// A `bool` expression: whether `condition` is known and equals `expected`.
    pub(super) fn generate_condition(&mut self, condition: &Node, expected: bool) -> String {
        let condition = condition.strip_descriptions();
        match self.try_generate_condition(condition, expected) {
            Some(code) if code.len() <= MAX_INLINE_BYTES => code,
            Some(code) => {
                let source = format!("(op:&RuleInputs,it:MaybeType)->bool{{{code}}}");
                format!("{}(op,it)", self.out.rule_code.intern_function(&source))
            }
            None => self.generate_interpreter_call(condition, expected),
        }
    }

    fn generate_interpreter_call(&mut self, condition: &Node, expected: bool) -> String {
        let expr = condition.format_expr(self.out);
        let index = self.out.rule_code.interpreted_conditions.intern_name(&expr);
        format!("op.interpret_condition({index},it,{expected})")
    }

    /// Evaluates `then` or `otherwise` according to `test`; `unknown` if that is unknown.
    pub(super) fn generate_selection(&mut self, test: &Node, [then, otherwise, unknown]: [&str; 3]) -> String {
        let is_true = self.generate_condition(test, true);
        let is_false = self.generate_condition(test, false);
        format!("(if {is_true}{{{then}}}else if {is_false}{{{otherwise}}}else{{{unknown}}})")
    }

    fn try_generate_condition(&mut self, condition: &Node, expected: bool) -> Option<String> {
        let (function, arguments) = match condition {
            Node::Bool(value) => return Some((*value == expected).to_string()),
            Node::Inside(mark) => return Some(test_bool(format!("op.is_inside({mark})"), expected)),
            Node::Call(function, arguments) => (*function, &arguments[..]),
            _ => return None,
        };
        Some(match (function, arguments) {
            (Function::And | Function::Or, _) => {
                let operands = arguments.iter().map(|operand| self.generate_condition(operand, expected)).collect();
                let join = if function == Function::And { join_conjunction } else { join_disjunction };
                join(operands, expected)
            }
            (Function::Not, [inner]) => self.generate_condition(inner, !expected),
            (Function::Implies, [premise, conclusion]) => {
                let premise = self.generate_condition(premise, !expected);
                join_disjunction(vec![premise, self.generate_condition(conclusion, expected)], expected)
            }
            (Function::If, [test, then, otherwise]) => {
                let then = self.generate_condition(then, expected);
                let otherwise = self.generate_condition(otherwise, expected);
                self.generate_selection(test, [&then, &otherwise, "false"])
            }
            (Function::A5, _) => test_bool("op.is_a5()".into(), expected),
            (Function::Present, [subject]) => test_bool(self.generate_presence(subject)?, expected),
            (Function::Known, [subject]) => test_bool(generate_is_known(&self.generate_term(subject)?)?, expected),
            (Function::In, [subject, choices]) => {
                let subject = self.generate_term(subject)?;
                self.generate_membership(&subject, choices, expected)?
            }
            _ => self.generate_comparison(function, arguments, expected)?,
        })
    }

    fn generate_presence(&mut self, subject: &Node) -> Option<String> {
        Some(match subject {
            Node::Field(Field::Attr(slot)) => format!("op.has_attr({slot})"),
            Node::Field(group) => format!("op.has_group({})", self.get_group_index(*group)?),
            // The container is usually absent.
            Node::Call(Function::Get, arguments) => {
                let has_container = self.generate_presence(&arguments[0])?;
                let presence = Node::Call(Function::Present, vec![subject.clone()]);
                format!("({has_container}&&{})", self.generate_interpreter_call(&presence, true))
            }
            _ => format!("{}.is_some()", self.generate_term(subject)?.get_optional_code()?),
        })
    }
}

fn generate_is_known(term: &Term) -> Option<String> {
    Some(match term {
        Term::Sizes(sizes) => format!("are_sizes_known({sizes})"),
        Term::Tuple(elements) => join_conjunction(elements.iter().map(generate_is_known).collect::<Option<_>>()?, true),
        _ => format!("{}.is_some()", term.get_optional_code()?),
    })
}
