//! Parent links: from an op to its block, and from a block to its op.

use super::{BlockId, Module, Op, OpId, Owner, ValueId};

/// The parent links of a module at the time of [`Parents::new`]. An op or block that was added later has no parent.
///
/// ```
/// let module = ptobc::read(&ptobc::Source::new("f.pto", "func.func @f() { return }"), &Default::default())?;
/// let parents = ptobc::ir::Parents::new(&module);
/// let terminator = module.root().children().flat_map(|function| function.children()).next().unwrap();
/// let names: Vec<_> = parents.get_ancestors(terminator.id()).map(|op| module.op(op).name()).collect();
/// assert_eq!(names, ["func.func", "builtin.module"]);
/// # Ok::<(), ptobc::Error>(())
/// ```
pub struct Parents {
    /// By op: its block, and its index in that block.
    positions: Vec<Option<(BlockId, u32)>>,
    /// By block.
    owners: Vec<Option<OpId>>,
}

impl Parents {
    /// Takes time linear in the size of `module`.
    pub fn new(module: &Module) -> Self {
        let mut parents =
            Self { positions: vec![None; module.get_op_count()], owners: vec![None; module.get_block_count()] };
        module.root().walk(&mut |op: Op| {
            for block in op.blocks() {
                parents.owners[block.index()] = Some(op.id());
                for (child, index) in module.op_ids(block).iter().zip(0..) {
                    parents.positions[child.index()] = Some((block, index));
                }
            }
        });
        parents
    }

    /// The block that contains `op`, and the index of `op` in it.
    pub fn get_position(&self, op: OpId) -> Option<(BlockId, usize)> {
        let (block, index) = (*self.positions.get(op.index())?)?;
        Some((block, index as usize))
    }

    /// The op that has `block` in one of its regions.
    pub fn get_block_owner(&self, block: BlockId) -> Option<OpId> {
        *self.owners.get(block.index())?
    }

    /// The op that directly contains `op`.
    pub fn get_parent(&self, op: OpId) -> Option<OpId> {
        self.get_block_owner(self.get_position(op)?.0)
    }

    /// The ops that contain `op`, innermost first.
    pub fn get_ancestors(&self, op: OpId) -> impl Iterator<Item = OpId> {
        std::iter::successors(self.get_parent(op), |&ancestor| self.get_parent(ancestor))
    }

    /// Whether `value` is defined in a region of `op`, at any depth.
    pub fn is_defined_inside(&self, module: &Module, value: ValueId, op: OpId) -> bool {
        let innermost = match module.owner(value) {
            Owner::Op(definition) => self.get_parent(definition),
            Owner::Block(block) => self.get_block_owner(block),
        };
        innermost.is_some_and(|innermost| innermost == op || self.get_ancestors(innermost).any(|each| each == op))
    }
}
