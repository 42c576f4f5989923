//! Generates Rust functions from the rules. `ptobc/src/rules/compiled.rs` includes them, and defines what they call.
//!
//! The rule language has three truth values, so a condition is compiled for one `expected` value: to a `bool` that is
//! true if the condition is known and equals `expected`. A condition whose terms have no static type is compiled to a
//! call of the interpreter.
//!
//! In the generated code, `op` is the `RuleInputs`, and `it` is the subject of the innermost class test.

mod comparisons;
mod conditions;
mod membership;
mod terms;

use std::collections::BTreeMap;

use super::definitions::Schema;
use super::node::Node;
use super::op::Fields;
use super::output::{Numbering, Output};
use super::rules::Context;

/// The generated functions. Equal ones are generated once, so ops share most of their code.
#[derive(Default)]
pub struct RuleCode {
    /// For each function, its source after the name.
    functions: Numbering,
    /// The source of each `Expr` that is left to the interpreter.
    interpreted_conditions: Numbering,
    /// The ids of the ops that each function checks: for the rules that read only a signature, and for the others.
    signature_dispatch: BTreeMap<String, Vec<String>>,
    context_dispatch: BTreeMap<String, Vec<String>>,
    max_group_count: usize,
}

impl RuleCode {
    /// Returns the function's name.
    fn intern_function(&mut self, source: &str) -> String {
        format!("rule_{}", self.functions.intern_name(source))
    }

    pub fn format_items(&self) -> [String; 2] {
        let functions = self.functions.get_names().iter().enumerate().map(|(index, source)| {
            // Inlining every op's function into the dispatcher would make one function that is slow to optimize.
            let attribute = if source.contains("violations") { "#[inline(never)] " } else { "" };
            format!("{attribute}fn rule_{index}{source}\n")
        });
        let dispatchers = [("signature", &self.signature_dispatch), ("context", &self.context_dispatch)];
        let dispatchers = dispatchers.map(|(scope, dispatch)| {
            let arms = dispatch.iter().map(|(name, ids)| format!("{}=>{name}(op,violations),\n", ids.join("|")));
            format!(
                "pub fn check_{scope}_rules(op:&RuleInputs,violations:&mut Violations){{\
                 match op.get_op_id(){{{}_=>{{}}}}}}\n",
                String::from_iter(arms)
            )
        });
        let conditions = self.interpreted_conditions.get_names();
        [
            format!(
                "/// The Rust functions that check the rules.\n\
                 #[macro_export] macro_rules! compiled_rules {{ () => {{\n\
                 pub const MAX_GROUP_COUNT:usize={};\n{}{} }} }}",
                self.max_group_count,
                String::from_iter(functions),
                dispatchers.concat()
            ),
            format!(
                "/// The conditions that `compiled_rules!` leaves to the interpreter.\n\
                 pub static INTERPRETED_CONDITIONS: [Expr; {}] = [{}];",
                conditions.len(),
                conditions.join(",\n")
            ),
        ]
    }
}

/// Generates the code for the rules of one op.
pub struct CodeGenerator<'a> {
    pub schema: &'a Schema,
    pub fields: &'a Fields<'a>,
    pub out: &'a mut Output,
}

impl CodeGenerator<'_> {
    pub fn generate_op(&mut self, op_id: u16, rules: &[(Node, Context)]) {
        let mut signature_checks = String::new();
        let mut context_checks = String::new();
        for (index, (condition, context)) in rules.iter().enumerate() {
            let is_violated = self.generate_condition(condition, false);
            let checks = if *context == Context::Target { &mut signature_checks } else { &mut context_checks };
            *checks += &format!("if {is_violated}{{violations.insert({index})}}");
        }
        let code = &mut self.out.rule_code;
        code.max_group_count = code.max_group_count.max(self.fields.operands.len() + self.fields.results.len());
        for (checks, is_signature) in [(signature_checks, true), (context_checks, false)] {
            if checks.is_empty() {
                continue;
            }
            let name = code.intern_function(&format!(
                "(op:&RuleInputs,violations:&mut Violations){{let it:MaybeType=None;{checks}}}"
            ));
            let dispatch = if is_signature { &mut code.signature_dispatch } else { &mut code.context_dispatch };
            dispatch.entry(name).or_default().push(op_id.to_string());
        }
    }
}
