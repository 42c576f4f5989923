//! Generates the code of `in`.

use super::super::function::Function;
use super::super::node::Node;
use super::CodeGenerator;
use super::conditions::{join_conjunction, join_disjunction};
use super::terms::Term;

impl CodeGenerator<'_> {
    pub(super) fn generate_membership(&mut self, subject: &Term, choices: &Node, expected: bool) -> Option<String> {
        let choices = choices.strip_descriptions();
        if let Node::Call(Function::If, arguments) = choices {
            let then = self.generate_membership(subject, &arguments[1], expected)?;
            let otherwise = self.generate_membership(subject, &arguments[2], expected)?;
            return Some(self.generate_selection(&arguments[0], [&then, &otherwise, "false"]));
        }
        let alternatives = choices.as_list();
        let patterns = alternatives.filter(|choices| choices.iter().any(|choice| choice.as_list().is_some()));
        match (subject, patterns) {
            (Term::Type(ty), _) => Some(format!("{}(op,it,{ty})", self.generate_type_test(choices, expected)?)),
            (Term::Types(group), None) => {
                Some(format!("op.test_group({group},it,{},{expected})", self.generate_type_test(choices, expected)?))
            }
            (Term::Tuple(elements), None) => {
                let operands = elements.iter().map(|element| self.generate_membership(element, choices, expected));
                Some(join_conjunction(operands.collect::<Option<_>>()?, expected))
            }
            (Term::Tuple(elements), Some(patterns)) => {
                let operands = patterns.iter().map(|pattern| self.generate_pattern_match(elements, pattern, expected));
                Some(join_disjunction(operands.collect::<Option<_>>()?, expected))
            }
            (Term::Int(_) | Term::Case(..), _) => match alternatives {
                Some([]) => None,
                Some(choices) => {
                    let operands = choices.iter().map(|choice| self.generate_membership(subject, choice, expected));
                    Some(join_disjunction(operands.collect::<Option<_>>()?, expected))
                }
                None => self.compare_with_choice(subject, choices, expected),
            },
            _ => None,
        }
    }

    fn generate_pattern_match(&mut self, elements: &[Term], pattern: &Node, expected: bool) -> Option<String> {
        let pattern = pattern.as_list().filter(|pattern| pattern.len() == elements.len())?;
        let operands =
            elements.iter().zip(pattern).map(|(element, choices)| self.generate_membership(element, choices, expected));
        Some(join_conjunction(operands.collect::<Option<_>>()?, expected))
    }

    fn compare_with_choice(&mut self, subject: &Term, choice: &Node, expected: bool) -> Option<String> {
        let choice = self.generate_term(choice).filter(|choice| !choice.is_list())?;
        self.compare_terms(Function::Equal, subject, &choice, expected)
    }

    /// The name of a function that tests whether `subject in choices` is `expected`. It is shared by all subjects.
    fn generate_type_test(&mut self, choices: &Node, expected: bool) -> Option<String> {
        let test = self.generate_type_choices(choices, expected)?;
        Some(self.out.rule_code.intern_function(&format!(
            "(op:&RuleInputs,it:MaybeType,subject:MaybeType)->bool{{let Some(ty)=subject else{{return false}};{test}}}"
        )))
    }

    /// The code may read `ty`, and `subject`, which is `Some(ty)`.
    fn generate_type_choices(&mut self, choices: &Node, expected: bool) -> Option<String> {
        let negation = if expected { "" } else { "!" };
        let subject = Term::Type("subject".into());
        Some(match choices.strip_descriptions() {
            Node::Kind(kind) => format!("{negation}has_kind(ty,TypeKind::{kind:?})"),
            Node::Type(literal) => format!("{negation}ty.is({literal})"),
            Node::Class(_, condition) => {
                format!("({{let it=subject;{}}})", self.generate_condition(condition, expected))
            }
            Node::Call(Function::List, choices) => {
                let operands = choices.iter().map(|choice| self.generate_type_choices(choice, expected));
                join_disjunction(operands.collect::<Option<_>>()?, expected)
            }
            selection @ Node::Call(Function::If, _) => self.generate_membership(&subject, selection, expected)?,
            choice => self.compare_with_choice(&subject, choice, expected)?,
        })
    }
}
