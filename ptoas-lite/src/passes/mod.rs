//! The passes that do not depend on the target's instructions. `pipeline.rs` gives their order.

pub mod cores;
pub mod dead_code;
pub mod fold;
pub mod inline;
pub mod memory_planning;
pub mod sync;

use foldhash::HashSet;
use ptobc::Error;
use ptobc::ir::{Edits, Module, Op, OpId};

pub use crate::analysis::call_graph::{get_functions, get_symbol};
use crate::rewrite::{RewritePattern, Rewriter, Simplification};

/// The ids of [`get_functions`], for a pass that edits the module one function at a time.
pub fn collect_function_ids(module: &Module) -> Vec<OpId> {
    get_functions(module).map(Op::id).collect()
}

/// Rewrites the functions in `selected` with `pattern`, and returns whether there were any.
pub fn rewrite_functions(
    module: &mut Module,
    pattern: impl RewritePattern,
    simplification: Simplification,
    selected: &HashSet<OpId>,
) -> Result<bool, Error> {
    if selected.is_empty() {
        return Ok(false);
    }
    let ordered: Vec<OpId> = get_functions(module).map(Op::id).filter(|function| selected.contains(function)).collect();
    let mut edits = Edits::default();
    let mut rewriter = Rewriter::new(module, pattern, simplification);
    for function in ordered {
        edits.replace(function, [rewriter.clone_function(function)?]);
    }
    module.apply_edits(module.root().id(), edits);
    Ok(true)
}
