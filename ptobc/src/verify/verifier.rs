//! The state of the traversal, and the checks of one op. Regions and blocks are in [`super::structure`].

use pto_schema::{OpDef, Target, Trait, ops};

use super::cache::VerifyCache;
use super::context::{SymbolTable, VerifyContext};
use super::fields::verify_fields;
use super::irregular;
use super::marks::compute_marks;
use super::visibility::{Visibility, VisibilityTables};
use crate::ir::{Module, Op};
use crate::rules::{EnclosingContext, Evaluator, RuleScope};
use crate::{Error, ErrorKind, limits};

pub struct Verifier<'m> {
    pub module: &'m Module,
    pub errors: Vec<Error>,
    max_errors: usize,
    pub cache: VerifyCache,
    /// Outermost first.
    pub ancestors: Vec<Op<'m>>,
    symbol_tables: Vec<SymbolTable>,
    pub visibility: Visibility<'m>,
    /// False in a worker thread.
    pub may_spawn_threads: bool,
}

impl<'m> Verifier<'m> {
    pub fn new(module: &'m Module, cache: VerifyCache, tables: &'m VisibilityTables, max_errors: usize) -> Self {
        Self {
            module,
            errors: Vec::new(),
            max_errors,
            cache,
            ancestors: Vec::new(),
            symbol_tables: Vec::new(),
            visibility: Visibility::new(tables),
            may_spawn_threads: true,
        }
    }

    /// The state for a worker thread, in which no value is visible.
    pub fn clone_for_thread(&self) -> Self {
        Self {
            errors: Vec::new(),
            cache: self.cache.clone(),
            ancestors: self.ancestors.clone(),
            symbol_tables: self.symbol_tables.clone(),
            visibility: self.visibility.fork_empty(),
            may_spawn_threads: false,
            ..*self
        }
    }

    pub fn report_error(&mut self, error: Error) {
        if !self.is_at_error_limit() {
            self.errors.push(error);
        }
    }

    pub fn is_at_error_limit(&self) -> bool {
        self.errors.len() >= self.max_errors
    }

    #[inline(always)]
    pub fn verify_op(&mut self, op: Op<'m>, enclosing: EnclosingContext) {
        let initial_error_count = self.errors.len();
        self.verify_uses(op);
        if !self.cache.contains_op(op, enclosing) {
            match self.verify_against_definition(op, enclosing) {
                Ok(()) => self.cache.insert_op(op, enclosing),
                Err(error) => self.report_error(error),
            }
        }
        if !op.regions().is_empty() {
            self.verify_regions(op, enclosing);
        }
        // Irregular checks may assume that the op and its nested ops are otherwise valid.
        if self.errors.len() == initial_error_count && !self.is_at_error_limit() {
            self.run_irregular_checks(op, enclosing);
        }
    }

    #[inline(always)]
    pub fn run_irregular_checks(&mut self, op: Op<'m>, enclosing: EnclosingContext) {
        for &check_index in op.def().checks {
            let context = VerifyContext::new(op, &self.ancestors, &self.symbol_tables, enclosing.target);
            if let Err(error) = irregular::CHECKS[usize::from(check_index)](&context) {
                return self.report_error(error);
            }
        }
    }

    #[inline(never)]
    fn verify_against_definition(&self, op: Op<'m>, enclosing: EnclosingContext) -> Result<(), Error> {
        let scope = if self.cache.contains_prefix(op.get_signature_id(), enclosing.target) {
            RuleScope::Context
        } else {
            verify_fields(self.module, op.get_signature()).map_err(|message| op.error(ErrorKind::Invalid, message))?;
            RuleScope::All
        };
        let Some(message) = find_rule_violation(op, enclosing, scope) else { return Ok(()) };
        let note = suggest_other_target(op, enclosing).map(str::to_owned);
        Err(op.error(ErrorKind::Invalid, message).with_note(note))
    }

    #[inline(never)]
    fn verify_regions(&mut self, op: Op<'m>, outer: EnclosingContext) {
        // An empty region counts too: bytecode and the generic form write it, even where custom syntax omits it.
        if let Err(error) = limits::check_region_depth(self.ancestors.len() + 1) {
            return self.report_error(op.error(ErrorKind::Limit, error));
        }
        let legacy = self.module.legacy.as_ref().filter(|_| op.kind() == ops::BUILTIN_MODULE);
        let nested_target = legacy.and_then(|legacy| legacy.get_nested_target(op));
        let inner = EnclosingContext {
            target: nested_target.or(outer.target),
            parent: op.kind(),
            marks: outer.marks | compute_marks(op),
        };
        let is_isolated = op.def().has(Trait::Isolated);
        if is_isolated {
            self.visibility.enter_isolated();
        }
        let is_symbol_table = op.def().has(Trait::SymbolTable);
        if is_symbol_table {
            let symbols = self.build_symbol_table(op);
            self.symbol_tables.push(symbols);
        }
        self.ancestors.push(op);
        for &region in op.regions().iter().filter(|&&region| !op.module().blocks(region).is_empty()) {
            self.verify_region(op, region, inner);
        }
        self.ancestors.pop();
        if is_symbol_table {
            self.symbol_tables.pop();
        }
        if is_isolated {
            self.visibility.leave_isolated();
        }
    }
}

/// The message for the first rule that `op` violates, among those in `scope`.
fn find_rule_violation(op: Op, enclosing: EnclosingContext, scope: RuleScope) -> Option<String> {
    if let Some(message) = find_target_mismatch(op.def(), enclosing.target) {
        return Some(message.into());
    }
    if op.def().rules.is_empty() {
        return None;
    }
    let evaluator = Evaluator::new(op, enclosing);
    let violated = evaluator.find_violated_rule(scope)?;
    Some(evaluator.explain_violation(&violated.condition))
}

/// A note for an invalid op that satisfies its rules on the other target.
fn suggest_other_target(op: Op, enclosing: EnclosingContext) -> Option<&'static str> {
    let (other_target, note) = match enclosing.target {
        None => {
            (Target::A5, "the module names no target and is checked as A2/A3; with `--pto-arch a5` this op is valid")
        }
        Some(Target::A2A3) => (Target::A5, "this op is valid on A5"),
        Some(Target::A5) => (Target::A2A3, "this op is valid on A2/A3"),
    };
    let retargeted = EnclosingContext { target: Some(other_target), ..enclosing };
    find_rule_violation(op, retargeted, RuleScope::All).is_none().then_some(note)
}

pub fn find_target_mismatch(def: &OpDef, target: Option<Target>) -> Option<&'static str> {
    match (def.only_on?, target == Some(Target::A5)) {
        (Target::A5, false) => Some("expected the target A5, the only one with this op"),
        (Target::A2A3, true) => Some("expected the target A2 or A3; A5 lacks this op"),
        _ => None,
    }
}
