//! Wraps each sequence of unscoped vector ops in a vector scope.
//!
//! Sequences are maximal. They include pure scalar ops, and loops and branches that contain only vector and pure ops;
//! any other op ends a sequence. The rewriter rematerializes a register that a later scope uses.

use foldhash::HashSet;
use ptobc::Error;
use ptobc::ir::{BlockId, Edits, Module, Op, OpId};
use ptobc::schema::{Trait, ops};
use ptobc::target::{is_vector_op, is_vector_scope, is_vector_type};

use crate::analysis::effects::{is_block_query, is_pure};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum OpClass {
    Neutral,
    Vector,
    Boundary,
}

pub fn infer_vector_scopes(module: &mut Module) -> Result<(), Error> {
    let mut inference = ScopeInference {
        classes: vec![OpClass::Neutral; module.get_op_count()],
        end_positions: vec![0; module.get_op_count()],
        last_uses: vec![0; module.get_value_count()],
        position: 0,
    };
    let mut changed_functions = HashSet::default();
    for function in crate::passes::collect_function_ids(module) {
        inference.classify_op(module.op(function));
        let mut edits = Edits::default();
        inference.wrap_regions(module, function, &mut edits);
        if !edits.is_empty() {
            module.apply_edits(function, edits);
            changed_functions.insert(function);
        }
    }
    if crate::passes::rewrite_functions(module, (), crate::a5::legalize::LEGALIZE, &changed_functions)? {
        crate::passes::dead_code::eliminate_dead_code(module);
    }
    Ok(())
}

/// Positions number the ops in preorder.
struct ScopeInference {
    classes: Vec<OpClass>,
    /// By op: the position of its last nested op, or its own if it has none.
    end_positions: Vec<u32>,
    /// By value: the position of its last user.
    last_uses: Vec<u32>,
    position: u32,
}

impl ScopeInference {
    fn classify_op(&mut self, op: Op) -> OpClass {
        self.position += 1;
        self.record_uses(op, self.position);
        let mut nested_class = OpClass::Neutral;
        for child in op.children() {
            let child_class = self.classify_op(child);
            if !child.def().has(Trait::Terminator) {
                nested_class = nested_class.max(child_class);
            }
        }
        let has_vector_result = || op.get_signature().result_types.iter().any(|&ty| is_vector_type(op.module(), ty));
        let class = match op.kind() {
            ops::SCF_FOR | ops::SCF_IF | ops::SCF_WHILE | ops::SCF_INDEX_SWITCH => match nested_class {
                OpClass::Neutral if has_vector_result() => OpClass::Vector,
                OpClass::Neutral => OpClass::Boundary,
                nested_class => nested_class,
            },
            _ if is_vector_op(op) => OpClass::Vector,
            _ if is_pure(op) && !is_block_query(op) => OpClass::Neutral,
            _ => OpClass::Boundary,
        };
        self.classes[op.id().index()] = class;
        self.end_positions[op.id().index()] = self.position;
        class
    }

    fn record_uses(&mut self, user: Op, position: u32) {
        for operand in user.operands() {
            self.last_uses[operand.index()] = position;
        }
    }

    fn wrap_regions(&mut self, module: &mut Module, parent: OpId, edits: &mut Edits) {
        if is_vector_scope(module.op(parent)) {
            return;
        }
        for block in module.op(parent).blocks().collect::<Vec<_>>() {
            self.wrap_block(module, block, edits);
        }
    }

    /// Visits `block` backward, so that the end of a scope is known before its other ops are visited.
    fn wrap_block(&mut self, module: &mut Module, block: BlockId, edits: &mut Edits) {
        let mut reversed_body: Vec<OpId> = Vec::new();
        for index in (0..module.op_ids(block).len()).rev() {
            let id = module.op_ids(block)[index];
            let op = module.op(id);
            let scope_end = self.end_positions[reversed_body.first().unwrap_or(&id).index()];
            // A scope has no results, so an op with a scalar result that is used after the scope stays outside it.
            // If that op is a loop or a branch, its regions get their own scopes.
            let escapes = self.has_escaping_scalar(op, scope_end);
            match self.classes[id.index()] {
                OpClass::Neutral if reversed_body.is_empty() => {}
                // The op ends up before the scope, so the definitions of its operands must too.
                OpClass::Neutral if escapes => self.record_uses(op, u32::MAX),
                OpClass::Neutral => reversed_body.push(id),
                OpClass::Vector if !escapes || op.regions().is_empty() => reversed_body.push(id),
                _ => {
                    create_scope(module, std::mem::take(&mut reversed_body), edits);
                    self.wrap_regions(module, id, edits);
                }
            }
        }
        create_scope(module, reversed_body, edits);
    }

    fn has_escaping_scalar(&self, op: Op, scope_end: u32) -> bool {
        let mut scalars = op.results().filter(|&result| !is_vector_type(op.module(), op.module().type_id(result)));
        scalars.any(|result| self.last_uses[result.index()] > scope_end)
    }
}

/// Moves the ops of `reversed_body`, if any, into a new scope at the position of the last one in program order.
fn create_scope(module: &mut Module, mut reversed_body: Vec<OpId>, edits: &mut Edits) {
    let Some(&last_op) = reversed_body.first() else { return };
    for &op in &reversed_body {
        edits.erase(op);
    }
    remove_unused_vector_ops(module, &mut reversed_body);
    reversed_body.reverse();
    let body = module.add_block(&[]);
    module.set_ops(body, &reversed_body);
    let scope = module.build(ops::PTO_VECSCOPE).region(&[body]).finish();
    module.copy_source_position(last_op, scope);
    edits.insert_before(last_op, [scope]);
}

/// Removes the pure vector ops that only later scopes use, since those rematerialize them. Otherwise, each scope
/// along a chain of such ops would rematerialize the whole chain so far, only for it to be dead.
fn remove_unused_vector_ops(module: &Module, reversed_body: &mut Vec<OpId>) {
    let mut used_values = HashSet::default();
    reversed_body.retain(|&id| {
        let op = module.op(id);
        let is_unused = is_pure(op) && is_vector_op(op) && !op.results().any(|result| used_values.contains(&result));
        if !is_unused {
            op.walk(&mut |user| used_values.extend(user.operands().iter().copied()));
        }
        !is_unused
    });
}
