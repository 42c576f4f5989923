//! Insertion, replacement and removal of ops.

use foldhash::HashMap;
use smallvec::SmallVec;

use super::{BlockId, Module, Op, OpId, ValueId};

/// Changes that a pass records while it reads a module, and that [`Module::apply_edits`] makes in one traversal.
///
/// ```
/// use ptobc::ir::Edits;
/// use ptobc::schema::ops;
///
/// let kernel = "func.func @f(%x: i32) -> i32 {
///   %y = arith.andi %x, %x : i32
///   return %y : i32
/// }";
/// let mut module = ptobc::read(&ptobc::Source::new("f.pto", kernel), &Default::default())?;
/// let mut edits = Edits::default();
/// module.root().walk(&mut |op| {
///     if op.kind() == ops::ARITH_ANDI && op.operands()[0] == op.operands()[1] {
///         edits.replace_with_values(op, &op.operands()[..1]);
///     }
/// });
/// module.apply_edits(module.root().id(), edits);
/// assert!(ptobc::text::print(&module, Default::default()).contains("return %arg0 : i32"));
/// # Ok::<(), ptobc::Error>(())
/// ```
#[derive(Default)]
pub struct Edits {
    ops: HashMap<OpId, OpEdit>,
    blocks: HashMap<BlockId, BlockEdit>,
    values: HashMap<ValueId, ValueId>,
}

#[derive(Default)]
struct OpEdit {
    before: SmallVec<[OpId; 2]>,
    after: SmallVec<[OpId; 2]>,
    action: OpAction,
}

#[derive(Default)]
enum OpAction {
    #[default]
    Keep,
    Erase,
    InlineRegions,
}

#[derive(Default)]
struct BlockEdit {
    at_start: Vec<OpId>,
    at_end: Vec<OpId>,
}

impl Edits {
    pub fn is_empty(&self) -> bool {
        !self.has_list_edits() && self.values.is_empty()
    }

    fn has_list_edits(&self) -> bool {
        !self.ops.is_empty() || !self.blocks.is_empty()
    }

    /// Inserts `ops` directly before `anchor`, so after the ops of earlier calls. `anchor` must already be in a block.
    pub fn insert_before(&mut self, anchor: OpId, ops: impl IntoIterator<Item = OpId>) {
        self.ops.entry(anchor).or_default().before.extend(ops);
    }

    /// Inserts `ops` after `anchor` and after the ops of earlier calls. `anchor` must already be in a block.
    pub fn insert_after(&mut self, anchor: OpId, ops: impl IntoIterator<Item = OpId>) {
        self.ops.entry(anchor).or_default().after.extend(ops);
    }

    /// Inserts `ops` at the start of `block`, which may be empty, after the ops of earlier calls.
    pub fn insert_at_start(&mut self, block: BlockId, ops: impl IntoIterator<Item = OpId>) {
        self.blocks.entry(block).or_default().at_start.extend(ops);
    }

    /// Inserts `ops` at the end of `block`, which may be empty and must have no terminator.
    pub fn insert_at_end(&mut self, block: BlockId, ops: impl IntoIterator<Item = OpId>) {
        self.blocks.entry(block).or_default().at_end.extend(ops);
    }

    /// Removes `op` from its block. To move it, also insert it elsewhere or list it in the block of a new op.
    pub fn erase(&mut self, op: OpId) {
        self.ops.entry(op).or_default().action = OpAction::Erase;
    }

    /// Replaces `op` with the ops of its blocks, including their own edits. The blocks must have no terminator, and
    /// their arguments and the results of `op` no remaining use.
    pub fn inline_regions(&mut self, op: OpId) {
        self.ops.entry(op).or_default().action = OpAction::InlineRegions;
    }

    /// Puts `replacements` at the position of `op`. Uses of its results need [`replace_uses`](Self::replace_uses).
    pub fn replace(&mut self, op: OpId, replacements: impl IntoIterator<Item = OpId>) {
        self.insert_before(op, replacements);
        self.erase(op);
    }

    /// Erases `op`, and makes the users of its results use `values`.
    pub fn replace_with_values(&mut self, op: Op, values: &[ValueId]) {
        debug_assert_eq!(op.results().len(), values.len());
        self.erase(op.id());
        self.values.extend(op.results().zip(values.iter().copied()));
    }

    /// Makes every user of `old`, including the inserted ops, use `new`, which must have the same type. If `new` is
    /// itself replaced, they use its replacement; the replacements must not form a cycle.
    pub fn replace_uses(&mut self, old: ValueId, new: ValueId) {
        self.values.insert(old, new);
    }

    /// The value that replaces `value` after the calls so far, or `value` itself. Compresses the chain of replacements.
    pub fn resolve_value(&mut self, value: ValueId) -> ValueId {
        let get_next = |&current: &ValueId| self.values.get(&current).copied().filter(|&next| next != current);
        let resolved = std::iter::successors(Some(value), get_next).last().unwrap_or(value);
        let mut current = value;
        while current != resolved {
            current = self.values.insert(current, resolved).unwrap_or(resolved);
        }
        resolved
    }
}

impl Module {
    /// Applies `edits` to the ops nested in `root`, in time linear in their count.
    pub fn apply_edits(&mut self, root: OpId, mut edits: Edits) {
        // Op lists come first, so that the operands of inserted ops are replaced too.
        if edits.has_list_edits() {
            self.edit_op_lists(root, &mut edits);
        }
        if !edits.values.is_empty() {
            self.replace_operands(root, &mut edits);
        }
    }

    /// Traverses the old lists only, so that an op that moves is erased from its old block and not from its new one.
    fn edit_op_lists(&mut self, root: OpId, edits: &mut Edits) {
        let mut new_ops = Vec::new();
        let mut worklist: Vec<BlockId> = self.op(root).blocks().collect();
        while edits.has_list_edits()
            && let Some(block) = worklist.pop()
        {
            worklist.extend(self.ops(block).flat_map(Op::blocks));
            if edits.blocks.contains_key(&block) || self.op_ids(block).iter().any(|op| edits.ops.contains_key(op)) {
                new_ops.clear();
                self.append_edited_ops(block, edits, &mut new_ops);
                self.set_ops(block, &new_ops);
            }
        }
        debug_assert!(!edits.has_list_edits(), "an edit is anchored outside `root`");
    }

    /// Appends the new op list of `block` to `new_ops`. Consumes the edits that are anchored in `block`.
    fn append_edited_ops(&self, block: BlockId, edits: &mut Edits, new_ops: &mut Vec<OpId>) {
        let block_edit = edits.blocks.remove(&block).unwrap_or_default();
        new_ops.extend(block_edit.at_start);
        for &op in self.op_ids(block) {
            let Some(edit) = edits.ops.remove(&op) else {
                new_ops.push(op);
                continue;
            };
            new_ops.extend_from_slice(&edit.before);
            match edit.action {
                OpAction::Keep => new_ops.push(op),
                OpAction::Erase => {}
                OpAction::InlineRegions => {
                    for body in self.op(op).blocks() {
                        self.append_edited_ops(body, edits, new_ops);
                    }
                }
            }
            new_ops.extend_from_slice(&edit.after);
        }
        new_ops.extend(block_edit.at_end);
    }

    fn replace_operands(&mut self, root: OpId, edits: &mut Edits) {
        let mut replacements = Vec::new();
        self.op(root).walk(&mut |op| {
            for (index, &operand) in op.operands().iter().enumerate() {
                if edits.values.contains_key(&operand) {
                    replacements.push((op.id(), index, edits.resolve_value(operand)));
                }
            }
        });
        for (op, index, value) in replacements {
            self.set_operand(op, index, value);
        }
    }
}
