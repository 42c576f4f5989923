//! Partitions a module's functions by whether they are called.

use foldhash::HashSet;
use ptobc::ir::{Module, Op, OpId, StrId};
use ptobc::schema::{fields, ops};

/// A callee's tiles and flags are live together with its caller's, so callees are processed first and their resources
/// are unavailable to all later functions.
pub struct FunctionOrder {
    pub called: Vec<OpId>,
    pub uncalled: Vec<OpId>,
}

impl FunctionOrder {
    pub fn from_module(module: &Module) -> Self {
        let mut callees = HashSet::default();
        if module.may_contain_op(ops::FUNC_CALL) || module.may_contain_op(ops::FUNC_CONSTANT) {
            module.root().walk(&mut |op| callees.extend(get_callee(op)));
        }
        let is_called = |&function: &OpId| get_symbol(module.op(function)).is_some_and(|name| callees.contains(&name));
        let (called, uncalled) = get_functions(module).map(Op::id).partition(is_called);
        Self { called, uncalled }
    }

    /// Each function, and whether it is called; called functions come first.
    pub fn iter(&self) -> impl Iterator<Item = (OpId, bool)> {
        let called = self.called.iter().map(|&function| (function, true));
        called.chain(self.uncalled.iter().map(|&function| (function, false)))
    }
}

pub fn get_symbol(function: Op) -> Option<StrId> {
    function.attr(fields::SYM_NAME)?.as_name()
}

/// Every function of every nested module.
pub fn get_functions(module: &Module) -> impl Iterator<Item = Op<'_>> {
    module.root().modules().into_iter().flat_map(Op::children).filter(|op| op.kind() == ops::FUNC_FUNC)
}

/// The symbol of the function that `op` calls or takes the address of.
pub fn get_callee(op: Op) -> Option<StrId> {
    match op.kind() {
        ops::FUNC_CALL => op.attr(fields::CALLEE)?.as_name(),
        ops::FUNC_CONSTANT => op.attr(fields::VALUE)?.as_name(),
        _ => None,
    }
}
