//! Rejects a use of a tile whose address or valid shape may have been changed through another value.
//!
//! `arith.select`, `scf.if` and `scf.for` produce a copy of a tile's handle, so `pto.set_validshape` or `pto.tassign`
//! on one value leaves its aliases stale. This is a forward dataflow analysis of the fields that may be stale.

use foldhash::{HashMap, HashSet};
use ptobc::ir::{BlockId, Op, OpId, ValueId};
use ptobc::schema::ops;

use super::Result;
use super::handles::resolve_assignments;
use crate::analysis::scalar;
use crate::make_unsupported_error;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Field {
    Address,
    ValidShape,
}

const FIELDS: [Field; 2] = [Field::Address, Field::ValidShape];

type StaleFields = HashSet<(ValueId, Field)>;

pub fn reject_stale_uses(function: Op) -> Result {
    let module = function.module();
    if !module.may_contain_op(ops::PTO_SET_VALIDSHAPE) && !module.may_contain_op(ops::PTO_TASSIGN) {
        return Ok(());
    }
    let mut analysis = StalenessAnalysis::default();
    function.walk(&mut |op| analysis.record_copies(op));
    let mut has_changed = !analysis.sources.is_empty();
    while has_changed {
        analysis.has_changed = false;
        analysis.visit_op(function, &mut StaleFields::default())?;
        has_changed = analysis.has_changed;
    }
    Ok(())
}

#[derive(Default)]
struct StalenessAnalysis {
    /// For each copy, the values that it may be a direct copy of.
    sources: HashMap<ValueId, Vec<ValueId>>,
    /// The inverse of `sources`.
    copies: HashMap<ValueId, Vec<ValueId>>,
    /// The stale fields at the entry of each loop body. Each set grows until it reaches a fixed point.
    loop_entries: HashMap<OpId, StaleFields>,
    has_changed: bool,
}

impl StalenessAnalysis {
    fn record_copies(&mut self, op: Op) {
        let results: Vec<ValueId> = op.results().collect();
        match op.kind() {
            ops::ARITH_SELECT => {
                for &source in &op.operands()[1..] {
                    self.record_edges(op, &results, &[source]);
                }
            }
            ops::SCF_IF => {
                for block in op.blocks() {
                    self.record_edges(op, &results, get_yielded_values(op, block));
                }
            }
            ops::SCF_FOR => {
                for body in op.blocks() {
                    let arguments = get_carried_arguments(op, body);
                    self.record_edges(op, &arguments, scalar::split_loop_operands(op.operands()).1);
                    self.record_edges(op, &arguments, get_yielded_values(op, body));
                    self.record_edges(op, &results, &arguments);
                }
            }
            _ => {}
        }
    }

    fn record_edges(&mut self, op: Op, copies: &[ValueId], sources: &[ValueId]) {
        for (&copy, &source) in copies.iter().zip(sources) {
            if op.module().type_of(copy).as_tile().is_some() {
                let source = resolve_assignments(op.module(), source);
                self.sources.entry(copy).or_default().push(source);
                self.copies.entry(source).or_default().push(copy);
            }
        }
    }

    /// Updates `stale` from before `op` to after it.
    fn visit_op(&mut self, op: Op, stale: &mut StaleFields) -> Result {
        let results: Vec<ValueId> = op.results().collect();
        match op.kind() {
            ops::PTO_SET_VALIDSHAPE => self.visit_mutation(op, Field::ValidShape, stale),
            ops::PTO_TASSIGN => self.visit_mutation(op, Field::Address, stale),
            ops::ARITH_SELECT => {
                let inherited = inherit_fields(op, &[results[0]; 2], &op.operands()[1..], stale);
                define_values(&results, inherited, stale);
            }
            ops::SCF_IF => {
                let mut merged = StaleFields::default();
                for region_index in 0..2 {
                    let mut branch = stale.clone();
                    if let Some(block) = op.entry_block(region_index) {
                        self.visit_block(op, block, &results, &mut branch)?;
                    }
                    merged.extend(branch);
                }
                *stale = merged;
            }
            ops::SCF_FOR => op.blocks().try_for_each(|body| self.visit_loop(op, body, &results, stale))?,
            ops::SCF_YIELD => {}
            _ => {
                check_operands(op, stale)?;
                op.children().try_for_each(|child| self.visit_op(child, stale))?;
                define_values(&results, Vec::new(), stale);
            }
        }
        Ok(())
    }

    fn visit_mutation(&self, op: Op, field: Field, stale: &mut StaleFields) {
        let tile = resolve_assignments(op.module(), op.operands()[0]);
        let origins = collect_reachable(&self.sources, HashSet::from_iter([tile]));
        stale.extend(collect_reachable(&self.copies, origins).into_iter().map(|alias| (alias, field)));
        stale.remove(&(tile, field));
    }

    /// `targets` receive the values that `block` yields.
    fn visit_block(&mut self, parent: Op, block: BlockId, targets: &[ValueId], stale: &mut StaleFields) -> Result {
        parent.module().ops(block).try_for_each(|child| self.visit_op(child, stale))?;
        let inherited = inherit_fields(parent, targets, get_yielded_values(parent, block), stale);
        define_values(targets, inherited, stale);
        Ok(())
    }

    fn visit_loop(&mut self, op: Op, body: BlockId, results: &[ValueId], stale: &mut StaleFields) -> Result {
        let arguments = get_carried_arguments(op, body);
        let inherited = inherit_fields(op, &arguments, scalar::split_loop_operands(op.operands()).1, stale);
        define_values(&arguments, inherited, stale);
        stale.extend(self.loop_entries.remove(&op.id()).unwrap_or_default());

        let mut after_body = stale.clone();
        self.visit_block(op, body, &arguments, &mut after_body)?;
        self.has_changed |= !after_body.is_subset(stale);
        stale.extend(after_body);
        self.loop_entries.insert(op.id(), stale.clone());

        let inherited = inherit_fields(op, results, &arguments, stale);
        define_values(results, inherited, stale);
        Ok(())
    }
}

fn check_operands(op: Op, stale: &StaleFields) -> Result {
    for &operand in op.operands() {
        let tile = resolve_assignments(op.module(), operand);
        if let Some(field) = FIELDS.into_iter().find(|&field| stale.contains(&(tile, field))) {
            let mutation_name = if field == Field::Address { "pto.tassign" } else { "pto.set_validshape" };
            let reason = format_args!(
                "`{mutation_name}` may have changed its tile through an alias from `arith.select`, `scf.if` or `scf.for`; \
                 change the value that this op uses"
            );
            return Err(make_unsupported_error(op, reason));
        }
    }
    Ok(())
}

/// The stale fields that each of `copies` inherits from the source at its index.
fn inherit_fields(op: Op, copies: &[ValueId], sources: &[ValueId], stale: &StaleFields) -> Vec<(ValueId, Field)> {
    let mut inherited = Vec::new();
    for (&copy, &source) in copies.iter().zip(sources) {
        let source = resolve_assignments(op.module(), source);
        inherited
            .extend(FIELDS.into_iter().filter(|&field| stale.contains(&(source, field))).map(|field| (copy, field)));
    }
    inherited
}

/// A definition replaces the stale fields of an earlier iteration with `inherited`.
fn define_values(values: &[ValueId], inherited: Vec<(ValueId, Field)>, stale: &mut StaleFields) {
    for &value in values {
        for field in FIELDS {
            stale.remove(&(value, field));
        }
    }
    stale.extend(inherited);
}

fn collect_reachable(edges: &HashMap<ValueId, Vec<ValueId>>, mut reached: HashSet<ValueId>) -> HashSet<ValueId> {
    let mut worklist: Vec<ValueId> = reached.iter().copied().collect();
    while let Some(value) = worklist.pop() {
        worklist.extend(edges.get(&value).into_iter().flatten().filter(|&&next| reached.insert(next)));
    }
    reached
}

fn get_yielded_values<'m>(parent: Op<'m>, block: BlockId) -> &'m [ValueId] {
    let terminator = parent.module().ops(block).next_back().filter(|op| op.kind() == ops::SCF_YIELD);
    terminator.map_or(&[], |op| op.operands())
}

fn get_carried_arguments(loop_op: Op, body: BlockId) -> Vec<ValueId> {
    loop_op.module().arguments(body).skip(1).collect()
}
