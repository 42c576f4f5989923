//! Checks of regions, blocks, terminators, symbols and uses.

use std::ops::Range;

use foldhash::{HashMap, HashMapExt};
use pto_schema::{Trait, fields, ops};

use super::cache::RemainingChecks;
use super::context::SymbolTable;
use super::dominance::{Visit, walk_dominator_tree};
use super::verifier::Verifier;
use crate::ErrorKind::Invalid;
use crate::ir::{Attr, BlockId, Op, OpId, Region};
use crate::parallel;
use crate::rules::EnclosingContext;

impl<'m> Verifier<'m> {
    /// Returns whether all operands of `op` are visible.
    #[inline(always)]
    pub(super) fn verify_uses(&mut self, op: Op<'m>) -> bool {
        let Some(index) = self.visibility.find_invisible_operand(op.operands()) else { return true };
        self.report_invisible_operand(op.id(), index);
        false
    }

    #[cold]
    fn report_invisible_operand(&mut self, op: OpId, index: usize) {
        let op = self.module.op(op);
        let requirement = match self.visibility.is_in_outer_scope(op.operands()[index]) {
            false => "to be defined on every path that leads here",
            true => "to be defined within the isolated region that uses it",
        };
        self.report_error(op.error(Invalid, format_args!("expected operand {index} {requirement}")));
    }

    pub(super) fn verify_region(&mut self, parent: Op<'m>, region: Region, enclosing: EnclosingContext) {
        let module = self.module;
        let blocks = module.blocks(region);
        let def = parent.def();
        if blocks.len() > 1 && def.has(Trait::SingleBlock) {
            let message = format!("expected a region of one block, found {}", blocks.len());
            return self.report_error(parent.error(Invalid, message));
        }
        if let [block] = *blocks
            && module.ops(block).next_back().is_none_or(|last_op| last_op.successors().is_empty())
        {
            if def.has(Trait::Graph) {
                self.visibility.open_block_with_results(module, block);
            }
            self.verify_block(parent, block, !def.has(Trait::NoTerminator), enclosing);
            return self.visibility.close_block(block);
        }
        let result = walk_dominator_tree(module, blocks, &mut |visit| match visit {
            Visit::Enter(block) => self.verify_block(parent, block, true, enclosing),
            Visit::Leave(block) => self.visibility.close_block(block),
            Visit::MakeVisible(block) => self.visibility.open_block_with_results(module, block),
        });
        if let Err(error) = result {
            self.report_error(error);
        }
    }

    fn verify_block(&mut self, parent: Op<'m>, block: BlockId, needs_terminator: bool, enclosing: EnclosingContext) {
        self.visibility.open_block(self.module, block);
        let op_ids = self.module.op_ids(block);
        match self.choose_thread_count(parent, op_ids) {
            None => self.verify_ops(block, op_ids, enclosing),
            Some(thread_count) => self.verify_ops_in_parallel(block, thread_count, enclosing),
        }
        let last_op = self.module.ops(block).next_back();
        let may_terminate = |op: Op| op.def().has(Trait::Terminator) || op.kind() == ops::FOREIGN;
        if needs_terminator && !last_op.is_some_and(may_terminate) {
            let message = format!("expected the block of `{}` to end with a terminator", parent.name());
            self.report_error(last_op.unwrap_or(parent).error(Invalid, message));
        }
    }

    #[inline]
    fn choose_thread_count(&self, parent: Op, op_ids: &[OpId]) -> Option<usize> {
        if !self.may_spawn_threads || parent.kind() != ops::BUILTIN_MODULE {
            return None;
        }
        // Readers number ops in post-order, so the id range estimates the count of nested ops.
        let nested_op_count = op_ids.last()?.index().saturating_sub(op_ids.first()?.index());
        parallel::choose_thread_count(nested_op_count).filter(|_| self.has_only_module_ancestors())
    }

    /// Whether all ancestors are modules that define no value, so that their ops can be verified in any order.
    fn has_only_module_ancestors(&self) -> bool {
        let has_no_values = |module_op: &Op| {
            module_op.blocks().all(|block| self.module.arguments(block).len() == 0)
                && module_op.children().all(|op| op.results().len() == 0)
        };
        self.ancestors.iter().all(|ancestor| ancestor.kind() == ops::BUILTIN_MODULE && has_no_values(ancestor))
    }

    fn verify_ops_in_parallel(&mut self, block: BlockId, thread_count: usize, enclosing: EnclosingContext) {
        let op_ids = self.module.op_ids(block);
        let verify_range = |worker: &mut Self, indices: Range<usize>| {
            worker.verify_ops(block, &op_ids[indices], enclosing);
            std::mem::take(&mut worker.errors)
        };
        let errors = parallel::map_ranges(thread_count, op_ids.len(), || self.clone_for_thread(), verify_range);
        for error in errors.into_iter().flatten() {
            self.report_error(error);
        }
    }

    fn verify_ops(&mut self, block: BlockId, op_ids: &[OpId], enclosing: EnclosingContext) {
        let module = self.module;
        for &op_id in op_ids {
            let op = module.op(op_id);
            match self.cache.get_remaining_checks(op.get_signature_id(), enclosing.target) {
                RemainingChecks::Nothing => {
                    self.verify_uses(op);
                }
                _ if self.is_at_error_limit() => return,
                RemainingChecks::IrregularChecks => {
                    if self.verify_uses(op) {
                        self.run_irregular_checks(op, enclosing);
                    }
                }
                _ => self.verify_op_in_block(block, op, enclosing),
            }
            self.visibility.define_values(block, op.results());
        }
    }

    #[inline(never)]
    fn verify_op_in_block(&mut self, block: BlockId, op: Op<'m>, enclosing: EnclosingContext) {
        let ends_block = op.def().has(Trait::Terminator) || !op.successors().is_empty();
        if ends_block && self.module.op_ids(block).last() != Some(&op.id()) {
            self.report_error(op.error(Invalid, "expected it to be the last op of its block"));
        }
        self.verify_op(op, enclosing);
    }

    pub(super) fn build_symbol_table(&mut self, table_op: Op<'m>) -> SymbolTable {
        let symbol_count = table_op.children().filter(|op| op.def().has(Trait::Symbol)).count();
        let mut symbols = HashMap::with_capacity(symbol_count);
        for op in table_op.children() {
            if let Some(&Attr::String(name)) = op.attr(fields::SYM_NAME)
                && symbols.insert(name, op.id()).is_some()
            {
                let message = format!("the symbol `@{}` is defined twice", self.module.text(name));
                self.report_error(op.error(Invalid, message));
            }
        }
        symbols.into()
    }
}
