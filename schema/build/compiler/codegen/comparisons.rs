//! Generates the code of `==`, `!=`, the orderings and `same`.

use super::super::function::Function;
use super::super::node::Node;
use super::CodeGenerator;
use super::conditions::join_conjunction;
use super::terms::Term;

/// The name of the function that tests whether two numbers are known, and `comparison` of them is `expected`.
fn get_predicate(comparison: Function, expected: bool) -> Option<&'static str> {
    Some(match (comparison, expected) {
        (Function::Equal, true) | (Function::NotEqual, false) => "is_equal",
        (Function::Equal, false) | (Function::NotEqual, true) => "is_unequal",
        (Function::Less, true) | (Function::AtLeast, false) => "is_less",
        (Function::Less, false) | (Function::AtLeast, true) => "is_at_least",
        (Function::Greater, true) | (Function::AtMost, false) => "is_greater",
        (Function::Greater, false) | (Function::AtMost, true) => "is_at_most",
        _ => return None,
    })
}

impl CodeGenerator<'_> {
    /// `None` also if `function` is not a comparison.
    pub(super) fn generate_comparison(
        &mut self,
        function: Function,
        arguments: &[Node],
        expected: bool,
    ) -> Option<String> {
        if function != Function::Same {
            get_predicate(function, expected)?;
        }
        let terms = arguments.iter().map(|argument| self.generate_term(argument)).collect::<Option<Vec<_>>>()?;
        match (function, &terms[..]) {
            // For more than three lists, `same` does not compare every pair.
            (Function::Same, [_, _, ..]) if terms.len() <= 3 || !terms.iter().any(Term::is_list) => {
                let pairs = (0..terms.len()).flat_map(|rhs| (0..rhs).map(move |lhs| (lhs, rhs)));
                let pairs =
                    pairs.map(|(lhs, rhs)| self.compare_terms(Function::Equal, &terms[lhs], &terms[rhs], expected));
                Some(join_conjunction(pairs.collect::<Option<_>>()?, expected))
            }
            (_, [lhs, rhs]) => self.compare_terms(function, lhs, rhs, expected),
            _ => None,
        }
    }

    pub(super) fn compare_terms(&self, comparison: Function, lhs: &Term, rhs: &Term, expected: bool) -> Option<String> {
        if comparison == Function::NotEqual && lhs.is_list() && rhs.is_list() {
            return self.compare_terms(Function::Equal, lhs, rhs, !expected);
        }
        let predicate = get_predicate(comparison, expected)?;
        let is_equality = matches!(comparison, Function::Equal | Function::NotEqual);
        let compare_pairs = |pairs: &mut dyn Iterator<Item = (&Term, &Term)>| {
            let operands = pairs.map(|(lhs, rhs)| self.compare_terms(comparison, lhs, rhs, expected));
            Some(join_conjunction(operands.collect::<Option<_>>()?, expected))
        };
        Some(match (lhs, rhs) {
            (Term::Int(lhs), Term::Int(rhs)) => format!("{predicate}({lhs},{rhs})"),
            (Term::Tuple(lhs), Term::Tuple(rhs)) if lhs.len() == rhs.len() => compare_pairs(&mut lhs.iter().zip(rhs))?,
            (Term::Tuple(lhs), _) if !rhs.is_list() => compare_pairs(&mut lhs.iter().map(|lhs| (lhs, rhs)))?,
            // An unknown number is not equal to an empty list, but an ordering of the two holds.
            (Term::Sizes(lhs), Term::Int(rhs)) if !is_equality || rhs.starts_with("Some(") => {
                format!("compare_sizes({lhs},{rhs},{predicate},{expected})")
            }
            _ if !is_equality => return None,
            (Term::Sizes(lhs), Term::Sizes(rhs)) => format!("are_sizes_equal({lhs},{rhs},{expected})"),
            (Term::Type(lhs), Term::Type(rhs)) => format!("{predicate}_type({lhs},{rhs})"),
            (Term::Type(ty), Term::TypeLiteral(literal)) => format!("{predicate}_literal({ty},{literal})"),
            (Term::Case(set, lhs), Term::Case(other_set, rhs)) if set == other_set => {
                format!("{predicate}({lhs},{rhs})")
            }
            (Term::Case(set, case), Term::Word(name)) => {
                format!("{predicate}({case},Some({}))", self.find_case_number(set, name)?)
            }
            _ => return None,
        })
    }
}
