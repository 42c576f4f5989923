//! The check that each operand is defined before its use, in the same isolated region. No reader repeats it.
//!
//! A value maps to its block once its definition has been visited, and a block maps to its isolated region while it
//! dominates the current op. So an operand costs two loads and a comparison, a result one store, and leaving a block
//! one store.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use crate::ir::{BlockId, Module, ValueId};

/// The scope id of a block that does not dominate the current op. Isolated regions are numbered from 1.
const NO_SCOPE: u32 = 0;

/// Allocated once per module and shared by all threads. Threads visit disjoint blocks and use distinct scope ids, so
/// no result depends on another thread's stores, and relaxed ordering suffices.
pub struct VisibilityTables {
    /// For each value, its block index plus 1, or 0 until its definition is visited.
    defining_blocks: Vec<AtomicU32>,
    /// For each block index plus 1, the id of the scope in which the block's values are visible.
    block_scopes: Vec<AtomicU32>,
    next_scope: AtomicU32,
}

impl VisibilityTables {
    pub fn new(module: &Module) -> Self {
        let allocate_zeroed = |len| (0..len).map(|_| AtomicU32::new(0)).collect();
        Self {
            defining_blocks: allocate_zeroed(module.get_value_count()),
            block_scopes: allocate_zeroed(module.get_block_count() + 1),
            next_scope: AtomicU32::new(NO_SCOPE + 1),
        }
    }
}

/// The values that are visible at one thread's current op.
pub struct Visibility<'t> {
    defining_blocks: &'t [AtomicU32],
    block_scopes: &'t [AtomicU32],
    next_scope: &'t AtomicU32,
    current_scope: u32,
    /// The ids of the enclosing isolated regions, outermost first.
    outer_scopes: Vec<u32>,
}

impl<'t> Visibility<'t> {
    /// No value is visible initially.
    pub fn new(tables: &'t VisibilityTables) -> Self {
        Self {
            defining_blocks: &tables.defining_blocks,
            block_scopes: &tables.block_scopes,
            next_scope: &tables.next_scope,
            current_scope: tables.next_scope.fetch_add(1, Relaxed),
            outer_scopes: Vec::new(),
        }
    }

    /// The state for another thread, in which no value is visible.
    pub fn fork_empty(&self) -> Self {
        Self { current_scope: self.next_scope.fetch_add(1, Relaxed), outer_scopes: Vec::new(), ..*self }
    }

    /// Hides all values until the matching [`Self::leave_isolated`].
    pub fn enter_isolated(&mut self) {
        self.outer_scopes.push(self.current_scope);
        self.current_scope = self.next_scope.fetch_add(1, Relaxed);
    }

    pub fn leave_isolated(&mut self) {
        debug_assert!(!self.outer_scopes.is_empty());
        self.current_scope = self.outer_scopes.pop().unwrap_or(self.current_scope);
    }

    /// Makes the arguments of `block` visible. Its op results become visible through [`Self::define_values`].
    pub fn open_block(&self, module: &Module, block: BlockId) {
        self.block_scopes[block.index() + 1].store(self.current_scope, Relaxed);
        self.define_values(block, module.arguments(block));
    }

    /// Makes the arguments and all op results of `block` visible.
    pub fn open_block_with_results(&self, module: &Module, block: BlockId) {
        self.open_block(module, block);
        for op in module.ops(block) {
            self.define_values(block, op.results());
        }
    }

    pub fn close_block(&self, block: BlockId) {
        self.block_scopes[block.index() + 1].store(NO_SCOPE, Relaxed);
    }

    #[inline(always)]
    pub fn define_values(&self, block: BlockId, values: impl Iterator<Item = ValueId>) {
        let defining_blocks = self.defining_blocks;
        for value in values {
            defining_blocks[value.index()].store(block.index() as u32 + 1, Relaxed);
        }
    }

    /// The index of the first of `operands` that is not visible.
    #[inline(always)]
    pub fn find_invisible_operand(&self, operands: &[ValueId]) -> Option<usize> {
        operands.iter().position(|&operand| self.get_scope(operand) != self.current_scope)
    }

    /// Whether `value` dominates the current op but is defined outside the innermost isolated region.
    pub fn is_in_outer_scope(&self, value: ValueId) -> bool {
        self.outer_scopes.contains(&self.get_scope(value))
    }

    #[inline(always)]
    fn get_scope(&self, value: ValueId) -> u32 {
        self.block_scopes[self.defining_blocks[value.index()].load(Relaxed) as usize].load(Relaxed)
    }
}
