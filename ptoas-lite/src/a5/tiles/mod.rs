//! Expands tile ops into micro-ops. `docs/architecture.md` describes the design.
//!
//! The output has no tile or view values: the pass replaces each by the scalar components of its [`Handle`].

mod bounds;
mod checks;
mod context;
mod control;
mod handles;
mod moves;
mod reduce;
mod registers;
mod rejected;
mod scalars;
mod scratch;
mod sequence;
mod stale;
mod tile;
mod vector;
mod view;

use context::ExpansionContext;
use foldhash::{HashMap, HashSet};
use handles::{Handle, HandleTable, is_handle};
use ptobc::Error;
use ptobc::ir::{Module, OpId, ValueId};
use ptobc::schema::OpKind;
pub use scratch::accesses_scratch;
use tile::Tile;
use view::View;

use crate::recovery::is_rejected;
use crate::rewrite::{RewritePattern, Rewriter};
use crate::{make_unsupported_error, passes};

type Result<T = ()> = std::result::Result<T, Error>;

/// A family of ops, and the function that expands them.
type ExpansionEntry = (&'static [OpKind], fn(&mut ExpansionContext) -> Result);

fn get_expansions() -> impl Iterator<Item = &'static ExpansionEntry> {
    [
        handles::EXPANSIONS,
        view::EXPANSIONS,
        moves::EXPANSIONS,
        vector::EXPANSIONS,
        reduce::EXPANSIONS,
        sequence::EXPANSIONS,
    ]
    .into_iter()
    .flatten()
}

/// Every op on tiles or views that has an expansion.
pub fn expanded_ops() -> impl Iterator<Item = OpKind> {
    get_expansions().flat_map(|&(kinds, _)| kinds).copied()
}

/// Requires memory planning to have assigned an address to every tile.
pub fn expand_tile_ops(module: &mut Module) -> Result {
    let mut function_ids = HashSet::default();
    for function in passes::get_functions(module) {
        let mut uses_handles = false;
        function.walk(&mut |op| uses_handles |= handles::has_handle_type(op));
        if uses_handles {
            control::reject_mutations_in_cfg(function, false)?;
            stale::reject_stale_uses(function)?;
            function_ids.insert(function.id());
        }
    }
    if !function_ids.is_empty() {
        let expansions = get_expansions().flat_map(|entry| entry.0.iter().map(move |&kind| (kind, entry))).collect();
        let expander =
            TileExpander { expansions, handles: HandleTable::default(), fractal_strides: Default::default() };
        passes::rewrite_functions(module, expander, crate::a5::legalize::LEGALIZE, &function_ids)?;
    }
    Ok(())
}

struct TileExpander {
    expansions: HashMap<OpKind, &'static ExpansionEntry>,
    handles: HandleTable,
    fractal_strides: moves::FractalStrides,
}

impl RewritePattern for TileExpander {
    fn rewrite_op(rewriter: &mut Rewriter<Self>, id: OpId) -> Result<Option<Vec<ValueId>>> {
        let op = rewriter.get_module().op(id);
        if !op.regions().is_empty() {
            return control::rewrite_control_flow(rewriter, id);
        }
        if !handles::has_handle_type(op) {
            return Ok(None);
        }
        if is_rejected(op) {
            return rejected::replace_rejected_op(rewriter, id).map(Some);
        }
        let Some(&&(_, expand_op)) = rewriter.pattern.expansions.get(&op.kind()) else {
            return Err(make_unsupported_error(op, "this op cannot be compiled on tiles or views"));
        };
        let accesses_data = !handles::EXPANSIONS.iter().any(|(kinds, _)| kinds.contains(&op.kind()));
        let mut context = ExpansionContext::new(rewriter, id)?;
        if accesses_data {
            bounds::check_operands(&mut context)?;
        }
        expand_op(&mut context)?;
        context.into_results().map(Some)
    }
}
