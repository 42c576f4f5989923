//! Clones ops into a separate module.

use super::translate::Translator;
use super::{BlockId, Module, Op, OpId, Region, Types, ValueId};

impl Module {
    /// Clones `ops`, with their nested ops, into a new module for the same target. Returns that module and the id of
    /// each clone, in the order of `ops`.
    ///
    /// `ops` must have no successors, and may use only values that they or their nested ops define; functions qualify.
    /// The clones belong to no block, and the new module needs [`set_root`](Self::set_root). Of the debug info, only
    /// op offsets and op locations are copied, which is what diagnostics need.
    pub fn extract_ops(&self, ops: &[OpId]) -> (Self, Vec<OpId>) {
        let mut extracted = Self::new(self.target());
        let translator = Translator::new(self, &mut extracted);
        let mut cloner = OpCloner { source: self, translator, value_map: vec![0; self.get_value_count()] };
        let copies = ops.iter().map(|&op| cloner.clone_op(self.op(op), &[])).collect();
        let value_map = cloner.value_map;
        extracted.replace_uses(|old| ValueId(value_map[old.index()]));
        (extracted, copies)
    }
}

struct OpCloner<'m> {
    source: &'m Module,
    translator: Translator<'m, &'m mut Module>,
    /// The id of each value's clone. A use may precede its definition, so operands are remapped at the end.
    value_map: Vec<u32>,
}

impl OpCloner<'_> {
    /// `blocks` are the cloned blocks of the enclosing region, to which successors are mapped.
    fn clone_op(&mut self, op: Op, blocks: &[BlockId]) -> OpId {
        let regions: Vec<_> = op.regions().iter().map(|&region| self.clone_region(region)).collect();
        let successors: Vec<_> =
            op.successors().iter().map(|&block| blocks[self.source.get_block_index(block)]).collect();
        let signature = self.translator.import_signature(op.get_signature_id());
        let location = self.source.location(op.id()).and_then(|location| self.translator.translate_attr(location));
        let destination = &mut self.translator.destination;
        let copy = destination.add_op(signature, op.operands(), &regions, &successors);
        if let Some(offset) = self.source.offset(op.id()) {
            destination.set_offset(copy, offset);
        }
        if let Some(location) = location {
            destination.set_location(copy, location);
        }
        for (old, new) in op.results().zip(destination.op(copy).results()) {
            self.value_map[old.index()] = new.0;
        }
        copy
    }

    fn clone_region(&mut self, region: Region) -> Region {
        let source = self.source;
        let blocks: Vec<_> = source.blocks(region).iter().map(|&block| self.clone_block_header(block)).collect();
        for (&old, &new) in source.blocks(region).iter().zip(&blocks) {
            let ops: Vec<_> = source.ops(old).map(|op| self.clone_op(op, &blocks)).collect();
            self.translator.destination.set_ops(new, &ops);
        }
        self.translator.destination.add_region(&blocks)
    }

    fn clone_block_header(&mut self, block: BlockId) -> BlockId {
        let arguments = self.source.arguments(block);
        let types: Types = arguments
            .clone()
            .filter_map(|argument| self.translator.translate_type(self.source.type_id(argument)))
            .collect();
        let destination = &mut self.translator.destination;
        let copy = destination.add_block(&types);
        for (old, new) in arguments.zip(destination.arguments(copy)) {
            self.value_map[old.index()] = new.0;
        }
        copy
    }
}
