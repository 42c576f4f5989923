//! Moves the ops of one module into another, so that each parser thread can build a separate module.

use super::module::{BlockData, OpData, ValueData};
use super::translate::Translator;
use super::{BlockId, Module, OpId, Owner, Region, TypeId, ValueId};
use crate::span::Span;

/// The offsets that `append_module` added to the ids of the appended ops and values.
#[derive(Clone, Copy)]
pub(crate) struct IdOffsets {
    op_offset: u32,
    value_offset: u32,
}

impl IdOffsets {
    pub fn map_op(self, op: OpId) -> OpId {
        OpId(op.0 + self.op_offset)
    }

    pub fn map_value(self, value: ValueId) -> ValueId {
        ValueId(value.0 + self.value_offset)
    }
}

impl Module {
    /// A module that has this one's types, attributes and strings under the same ids.
    pub(crate) fn clone_without_ops(&self) -> Self {
        let mut module = Self::new(self.target());
        module.tables = self.tables.clone();
        module
    }

    /// Appends the arenas of `other`. An op that belongs to no block there belongs to none here.
    pub(crate) fn append_module(&mut self, other: Self) -> IdOffsets {
        let offsets = IdOffsets { op_offset: self.get_op_count() as u32, value_offset: self.get_value_count() as u32 };
        let block_offset = self.blocks.len() as u32;
        let operand_offset = self.operands.len() as u32;
        let link_offset = self.links.len() as u32;
        let block_list_offset = self.block_lists.len() as u32;
        let op_list_offset = self.op_lists.len() as u32;
        let shift_span = |Span { start, end }, offset: u32| Span { start: start + offset, end: end + offset };

        // The translator borrows the whole module, though it adds only to the tables.
        let mut ops = std::mem::take(&mut self.ops);
        let mut values = std::mem::take(&mut self.values);
        let mut debug = std::mem::take(&mut self.debug);
        let mut translator = Translator::new(&other, &mut *self);
        ops.extend(other.ops.iter().map(|op| OpData {
            signature: translator.import_signature(op.signature),
            first_operand: op.first_operand + operand_offset,
            first_result: op.first_result + offsets.value_offset,
            first_link: op.first_link + link_offset,
            ..*op
        }));
        values.extend(other.values.iter().map(|value| {
            let ty = Some(value.ty).filter(|&ty| ty != TypeId::UNSET).and_then(|ty| translator.translate_type(ty));
            let owner = match value.get_owner() {
                Owner::Op(op) => Owner::Op(offsets.map_op(op)),
                Owner::Block(block) => Owner::Block(BlockId(block.0 + block_offset)),
            };
            ValueData::new(ty.unwrap_or(TypeId::UNSET), owner)
        }));
        debug.append_debug_info(&other.debug, offsets, &mut translator);
        self.ops = ops;
        self.values = values;
        self.debug = debug;

        self.blocks.extend(other.blocks.into_iter().map(|block| BlockData {
            arguments: shift_span(block.arguments, offsets.value_offset),
            ops: shift_span(block.ops, op_list_offset),
            ..block
        }));
        self.operands.extend(other.operands.into_iter().map(|operand| offsets.map_value(operand)));
        self.links.extend(other.links.into_iter().map(|list| Region(shift_span(list.0, block_list_offset))));
        self.block_lists.extend(other.block_lists.into_iter().map(|block| BlockId(block.0 + block_offset)));
        self.op_lists.extend(other.op_lists.into_iter().map(|op| offsets.map_op(op)));
        offsets
    }
}
