//! Finds an op that satisfies its definition's rules by local search: starts from a random candidate, and repairs one
//! violated rule at a time.

use pto_schema::{Expr, Function, OpKind, Target, ops};

use super::candidate::Candidate;
use super::sample::Sampler;
use crate::rules::{EnclosingContext, Evaluator, Value};

const MAX_RESTARTS: usize = 6;
const MAX_REPAIRS: usize = 80;
const MAX_MUTATIONS: u32 = 16;

/// An expression, and the term that its variable `it` is bound to.
#[derive(Clone, Copy)]
pub struct Term<'a> {
    pub expr: &'a Expr,
    pub it: Option<&'a Term<'a>>,
}

impl<'a> Term<'a> {
    pub fn with_expr(self, expr: &'a Expr) -> Self {
        Self { expr, ..self }
    }
}

pub struct Solver<'s, 'm> {
    pub sampler: &'s mut Sampler<'m>,
    pub op: Candidate,
    target: Option<Target>,
    marks_are_fixed: bool,
    /// The marks that any op in a function in a module has.
    implicit_marks: u64,
    /// The mutation budget of the current repair; mutations can recurse without bound.
    pub remaining_mutations: u32,
}

/// With `marks`, the op must be valid within them; with `None`, the candidate records the marks that it requires.
pub fn solve_constraints(sampler: &mut Sampler, kind: OpKind, marks: Option<u64>) -> Option<Candidate> {
    let is_implicit =
        |mark: &pto_schema::Text| [ops::FUNC_FUNC, ops::BUILTIN_MODULE].iter().any(|kind| *mark == kind.name());
    let implicit_marks =
        pto_schema::marks().iter().enumerate().map(|(bit, mark)| u64::from(is_implicit(mark)) << bit).sum();
    (0..MAX_RESTARTS).find_map(|_| {
        sampler.resample_defaults();
        let op = Candidate::generate_random(sampler, kind, marks.unwrap_or(0));
        let mut solver = Solver {
            sampler,
            op,
            target: None,
            marks_are_fixed: marks.is_some(),
            implicit_marks,
            remaining_mutations: 0,
        };
        for _ in 0..MAX_REPAIRS {
            let Some(expr) = solver.find_violated_rule() else { return Some(solver.op) };
            solver.remaining_mutations = MAX_MUTATIONS;
            solver.repair_condition(Term { expr, it: None }, true);
        }
        None
    })
}

impl Solver<'_, '_> {
    fn with_evaluator<T>(&self, callback: impl FnOnce(Evaluator) -> T) -> T {
        let signature = self.op.build_signature();
        let constants = Vec::from_iter(self.op.iter_operands().map(|slot| slot.constant));
        let context = EnclosingContext {
            target: self.target,
            parent: ops::FUNC_FUNC,
            marks: self.op.marks | self.implicit_marks,
        };
        callback(Evaluator::for_candidate(self.sampler.module, signature.view(), &constants, context))
    }

    /// The first violated rule. Sets `target` to the target for which it is violated.
    fn find_violated_rule(&mut self) -> Option<&'static Expr> {
        let rules = self.op.kind.def().rules;
        self.sampler.profile.get_targets().iter().find_map(|&target| {
            self.target = target;
            self.with_evaluator(|evaluator| {
                rules.into_iter().map(|rule| &rule.condition).find(|rule| !evaluator.is_satisfied(rule))
            })
        })
    }

    pub fn evaluate_term(&self, term: Term) -> Value<'static> {
        let it = term.it.map_or(Value::Unknown, |it| self.evaluate_term(*it));
        // A class is tested on one element at a time, and the elements of a group get the same repair.
        let it = it.as_elements().first().cloned().unwrap_or(Value::Unknown);
        self.with_evaluator(|evaluator| evaluator.eval_expr(term.expr, &it).into_owned())
    }

    /// Applies one repair toward making `condition` evaluate to `expected`.
    pub fn repair_condition(&mut self, condition: Term, expected: bool) {
        let (function, arguments) = match *condition.expr {
            Expr::Call(function, arguments) => {
                (function, Vec::from_iter(arguments.into_iter().map(|argument| condition.with_expr(argument))))
            }
            Expr::Worded(_, inner) => return self.repair_condition(condition.with_expr(&inner[0]), expected),
            Expr::Inside(mark) if !self.marks_are_fixed => {
                self.op.marks = self.op.marks & !(1 << mark) | u64::from(expected) << mark;
                return;
            }
            _ => return self.assign_value(condition, Value::Bool(expected)),
        };
        match (function, expected) {
            (Function::Not, _) => self.repair_condition(arguments[0], !expected),
            (Function::And | Function::Or, _) => {
                let unsatisfied: Vec<_> = arguments
                    .into_iter()
                    .filter(|&argument| self.evaluate_term(argument).as_bool() == Some(!expected))
                    .collect();
                if let Some(argument) = self.sampler.rng.choice(unsatisfied) {
                    self.repair_condition(argument, expected);
                }
            }
            (Function::Implies, true) if self.sampler.sample_one_in(4) => self.repair_condition(arguments[0], false),
            (Function::Implies, _) => self.repair_condition(arguments[1], expected),
            (Function::If, _) => self.repair_condition(self.get_taken_branch(&arguments), expected),
            (Function::Present, _) => self.set_presence(arguments[0], expected),
            (Function::In | Function::Any, true) => self.make_member(arguments[0], arguments[1]),
            (Function::Equal | Function::Same, true) | (Function::NotEqual, false) => self.make_equal(&arguments),
            (Function::Less | Function::AtMost | Function::Greater | Function::AtLeast, _) => {
                let should_increase = matches!(function, Function::Greater | Function::AtLeast) == expected;
                let is_strict = matches!(function, Function::Less | Function::Greater) == expected;
                let (changed, kept) = self.choose_side(arguments[0], arguments[1]);
                let step = i64::from(is_strict)
                    * if should_increase == std::ptr::eq(changed.expr, arguments[0].expr) { 1 } else { -1 };
                self.assign_value(
                    changed,
                    self.evaluate_term(kept)
                        .zip_elements(&Value::Int(step), &|bound, step| Value::Int(bound.saturating_add(step))),
                );
            }
            _ => self.mutate_term(condition),
        }
    }

    pub fn get_taken_branch<'a>(&self, arguments: &[Term<'a>]) -> Term<'a> {
        arguments[if self.evaluate_term(arguments[0]).as_bool() == Some(false) { 2 } else { 1 }]
    }

    /// Returns the term to change, then the term to keep.
    pub fn choose_side<'a>(&mut self, a: Term<'a>, b: Term<'a>) -> (Term<'a>, Term<'a>) {
        if is_variable(a.expr) && (!is_variable(b.expr) || self.sampler.rng.bool()) { (a, b) } else { (b, a) }
    }

    fn make_equal(&mut self, sides: &[Term]) {
        let fixed = sides.iter().find(|side| !is_variable(side.expr)).copied();
        let reference = fixed.unwrap_or_else(|| self.sampler.pick_element(sides));
        let value = self.evaluate_term(reference);
        let value = if sides.len() == 1 { value.as_elements().first().cloned().unwrap_or(value) } else { value };
        for &side in sides.iter().filter(|side| is_variable(side.expr)) {
            if self.evaluate_term(side).is_equal_to(&value) == Some(false) {
                self.assign_value(side, value.clone());
            }
        }
    }

    fn make_member(&mut self, subject: Term, choices: Term) {
        match (*subject.expr, *choices.expr) {
            (_, Expr::Worded(_, inner)) => self.make_member(subject, choices.with_expr(&inner[0])),
            (_, Expr::Call(Function::If, arguments)) => {
                self.make_member(
                    subject,
                    self.get_taken_branch(&Vec::from_iter(
                        arguments.into_iter().map(|argument| choices.with_expr(argument)),
                    )),
                );
            }
            (Expr::Call(Function::List, subjects), Expr::Call(Function::List, alternatives)) => {
                match self.sampler.rng.choice(alternatives.as_slice()) {
                    Some(Expr::Call(Function::List, tuple)) => {
                        for (component, choice) in subjects.into_iter().zip(*tuple) {
                            self.make_member(subject.with_expr(component), choices.with_expr(choice));
                        }
                    }
                    Some(choice) => {
                        for component in subjects {
                            self.make_member(subject.with_expr(component), choices.with_expr(choice));
                        }
                    }
                    None => {}
                }
            }
            (_, Expr::Call(Function::List, alternatives)) => match self.sampler.rng.choice(alternatives.as_slice()) {
                Some(tuple @ Expr::Call(Function::List, _))
                    if matches!(self.evaluate_term(subject), Value::List(_)) =>
                {
                    self.assign_value(subject, self.evaluate_term(choices.with_expr(tuple)));
                }
                Some(choice) => self.make_member(subject, choices.with_expr(choice)),
                None => {}
            },
            (_, Expr::Kind(kind)) => {
                let ty = self.sampler.sample_type_of_kind(kind);
                self.assign_type(subject, ty);
            }
            (_, Expr::Class(_, condition)) => {
                self.repair_condition(Term { expr: &condition.as_slice()[0], it: Some(&subject) }, true)
            }
            _ => {
                let choice = self.sampler.rng.choice(self.evaluate_term(choices).as_elements().to_vec());
                self.assign_value(subject, choice.unwrap_or(Value::Unknown));
            }
        }
    }
}

/// Whether `expr` depends on a field of the op.
pub fn is_variable(expr: &Expr) -> bool {
    match expr {
        Expr::Field(_) | Expr::It | Expr::Call(Function::Attr, _) => true,
        Expr::Call(_, arguments) | Expr::Worded(_, arguments) => arguments.iter().any(is_variable),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::generate::Profile;
    use crate::ir::Module;
    use crate::rules::RuleScope;

    /// Each step requests a random truth value for a random rule, so the candidates satisfy and violate every rule.
    #[test]
    fn compiled_rules_agree_with_the_interpreter() {
        let mut outcome_counts = [0; 2];
        for def in OpKind::all().iter().filter(|def| !def.rules.is_empty()) {
            let mut module = Module::new(None);
            let sampler = &mut Sampler::new(&mut module, Profile::A5Mx, def.kind.id().into());
            let op = Candidate::generate_random(sampler, def.kind, 0);
            let mut solver =
                Solver { sampler, op, target: None, marks_are_fixed: false, implicit_marks: 0, remaining_mutations: 0 };
            for _ in 0..8 * def.rules.len() {
                solver.target = solver.sampler.pick_element(Profile::Generic.get_targets());
                solver.remaining_mutations = MAX_MUTATIONS;
                let rule = solver.sampler.pick_element(&def.rules);
                let expected = rule.declared || solver.sampler.rng.bool();
                solver.repair_condition(Term { expr: &rule.condition, it: None }, expected);
                solver.with_evaluator(|evaluator| {
                    let miscompiled = evaluator.find_miscompiled_rule(RuleScope::All).map(|rule| rule.source.as_str());
                    assert_eq!(miscompiled, None, "{}", def.name);
                    outcome_counts[usize::from(evaluator.is_satisfied(&rule.condition))] += 1;
                });
            }
        }
        assert!(outcome_counts.iter().all(|&count| count > 1000), "violated and satisfied: {outcome_counts:?}");
    }
}
