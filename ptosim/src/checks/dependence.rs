//! The ops that a store's registers are computed from.

use std::cell::OnceCell;

use foldhash::{HashMap, HashSet};
use ptobc::ir::{Op, OpId, Owner, Parents, ValueId};
use ptobc::schema::Trait;
use ptobc::target::is_vector_type;

/// Which executions of a producer an op depends on.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Dependence {
    LastExecution,
    /// The register passes through control flow, which may carry it from any iteration.
    AnyExecution,
}

#[derive(Default)]
pub struct DependenceCache {
    /// By user and producer.
    dependences: HashMap<(OpId, OpId), Option<Dependence>>,
    parents: OnceCell<Parents>,
}

impl DependenceCache {
    #[inline]
    pub fn find_dependence(&mut self, user: Op, producer: OpId) -> Option<Dependence> {
        *self.dependences.entry((user.id(), producer)).or_insert_with(|| search_producer(user, producer, &self.parents))
    }
}

/// A depth-first search through registers, masks and alignment states.
fn search_producer(user: Op, producer: OpId, parents: &OnceCell<Parents>) -> Option<Dependence> {
    let module = user.module();
    let mut stack: Vec<(ValueId, Dependence)> =
        user.operands().iter().map(|&operand| (operand, Dependence::LastExecution)).collect();
    let mut visited = HashSet::default();
    let mut result = None;
    while let Some((value, dependence)) = stack.pop() {
        if !is_vector_type(module, module.type_id(value)) || !visited.insert((value, dependence)) {
            continue;
        }
        let owner = match module.owner(value) {
            Owner::Op(op) => Some(op),
            Owner::Block(block) => parents.get_or_init(|| Parents::new(module)).get_block_owner(block),
        };
        let Some(owner) = owner.map(|op| module.op(op)) else { continue };
        if owner.id() == producer {
            if dependence == Dependence::AnyExecution {
                return Some(dependence);
            }
            result = Some(dependence);
        }
        let dependence = if owner.regions().is_empty() { dependence } else { Dependence::AnyExecution };
        let terminators = owner.children().filter(|child| child.def().has(Trait::Terminator));
        let sources = terminators.chain([owner]).flat_map(|op| op.operands());
        stack.extend(sources.map(|&source| (source, dependence)));
    }
    result
}
