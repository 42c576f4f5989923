//! The arenas of ops, values and blocks.

use std::ops::Index;

use pto_schema::{FieldKey, OpKind, Space, Target, Trait, fields, ops};

use super::debug::DebugInfo;
use super::intern::InternTables;
use super::{Attr, AttrId, BlockId, Op, OpId, OpPrototype, SignatureId, StrId, Type, TypeId, ValueId};
use crate::Error;
use crate::span::Span;
use crate::verify::Legacy;

/// A kernel file in memory. Index it with the id of a type, attribute or string.
#[derive(Clone)]
pub struct Module {
    pub(super) tables: InternTables,
    pub(super) debug: DebugInfo,
    pub(super) ops: Vec<OpData>,
    pub(super) values: Vec<ValueData>,
    pub(super) blocks: Vec<BlockData>,
    pub(super) operands: Vec<ValueId>,
    /// For each op, its regions and then, if it has any, its successors.
    pub(super) links: Vec<Region>,
    pub(super) block_lists: Vec<BlockId>,
    pub(super) op_lists: Vec<OpId>,
    root: OpId,
    pub(crate) target: Option<Target>,
    pub(crate) warnings: Vec<Error>,
    /// Set for bytecode that is valid only under the legacy rules.
    pub(crate) legacy: Option<Legacy>,
}

/// The start of each of the op's lists in its pool. The signature has their lengths.
#[derive(Clone, Copy)]
pub(super) struct OpData {
    pub signature: SignatureId,
    pub first_operand: u32,
    pub first_result: u32,
    pub first_link: u32,
    /// The op's byte offset in the input, or `NO_OFFSET`.
    pub offset: u32,
}

pub(super) const NO_OFFSET: u32 = u32::MAX;

#[derive(Clone, Copy)]
pub(super) struct ValueData {
    pub ty: TypeId,
    /// An op's index, or a block's index with `BLOCK_OWNER_FLAG` set.
    owner: u32,
}

const BLOCK_OWNER_FLAG: u32 = 1 << 31;

impl ValueData {
    #[inline]
    pub fn new(ty: TypeId, owner: Owner) -> Self {
        let owner = match owner {
            Owner::Op(op) => op.0,
            Owner::Block(block) => block.0 | BLOCK_OWNER_FLAG,
        };
        Self { ty, owner }
    }

    #[inline]
    pub fn get_owner(self) -> Owner {
        match self.owner {
            owner if owner & BLOCK_OWNER_FLAG == 0 => Owner::Op(OpId(owner)),
            owner => Owner::Block(BlockId(owner & !BLOCK_OWNER_FLAG)),
        }
    }
}

const MAX_RESERVED_OPS: usize = 1 << 21;

#[derive(Clone, Copy, Default)]
pub(super) struct BlockData {
    pub arguments: Span,
    pub ops: Span,
    /// The block's index in the region that it was last added to.
    pub index_in_region: u32,
}

/// A list of blocks; the default has none.
#[derive(Clone, Copy, Debug, Default)]
pub struct Region(pub(super) Span);

/// The definition of a value: the op that has it as a result, or the block that has it as an argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Owner {
    Op(OpId),
    Block(BlockId),
}

impl Module {
    /// A module under construction, which needs [`set_root`](Self::set_root). With a target, every left tile takes
    /// that target's block layout.
    pub fn new(target: Option<Target>) -> Self {
        Self {
            tables: InternTables::new(),
            debug: DebugInfo::default(),
            ops: Vec::new(),
            values: Vec::new(),
            blocks: Vec::new(),
            operands: Vec::new(),
            links: Vec::new(),
            block_lists: Vec::new(),
            op_lists: Vec::new(),
            root: OpId(0),
            target,
            warnings: Vec::new(),
            legacy: None,
        }
    }

    /// Reserves capacity for about `count` ops, so that the arenas rarely reallocate. Unused capacity costs only
    /// address space.
    pub(crate) fn reserve_for_ops(&mut self, count: usize) {
        let count = count.min(MAX_RESERVED_OPS);
        self.ops.reserve(count);
        self.values.reserve(count);
        self.operands.reserve(2 * count);
        self.op_lists.reserve(count);
        self.blocks.reserve(count / 8);
        self.block_lists.reserve(count / 8);
        self.links.reserve(count / 8);
        self.tables.reserve_for_ops(count);
    }

    /// The chip family that the whole module targets; see [`declared_target`](Self::declared_target).
    pub fn target(&self) -> Option<Target> {
        self.target
    }

    /// The outermost `builtin.module`.
    pub fn root(&self) -> Op<'_> {
        self.op(self.root)
    }

    /// Makes `root`, which must be a `builtin.module`, the outermost op.
    pub fn set_root(&mut self, root: OpId) {
        self.root = root;
    }

    /// A view of the op `id`.
    #[inline]
    pub fn op(&self, id: OpId) -> Op<'_> {
        Op::new(self, id)
    }

    #[inline]
    pub(crate) fn get_signature_id(&self, op: OpId) -> SignatureId {
        self.ops[op.index()].signature
    }

    /// The number of ops in the arena, erased ones included: the length of a side table indexed by [`OpId`].
    pub fn get_op_count(&self) -> usize {
        self.ops.len()
    }

    /// The number of values in the arena, including placeholders and results of erased ops: the length of a side
    /// table indexed by [`ValueId`].
    pub fn get_value_count(&self) -> usize {
        self.values.len()
    }

    /// The number of blocks in the arena, detached ones included: the length of a side table indexed by [`BlockId`].
    pub fn get_block_count(&self) -> usize {
        self.blocks.len()
    }

    /// A constant-time, conservative test: `false` means that the module has no op of `kind`. `true` means that a
    /// signature of `kind` was interned; its ops may have been erased since.
    pub fn may_contain_op(&self, kind: OpKind) -> bool {
        self.tables.used_kinds[usize::from(kind.id())]
    }

    #[inline]
    pub fn type_id(&self, value: ValueId) -> TypeId {
        self.values[value.index()].ty
    }

    #[inline]
    pub fn type_of(&self, value: ValueId) -> &Type {
        &self[self.type_id(value)]
    }

    #[inline]
    pub fn owner(&self, value: ValueId) -> Owner {
        self.values[value.index()].get_owner()
    }

    /// The op that has `value` as a result; `None` for a block argument.
    #[inline]
    pub fn defining_op(&self, value: ValueId) -> Option<Op<'_>> {
        match self.owner(value) {
            Owner::Op(op) => Some(self.op(op)),
            Owner::Block(_) => None,
        }
    }

    /// The value's attribute, if a constant op defines it.
    pub fn constant(&self, value: ValueId) -> Option<&Attr> {
        self.defining_op(value).filter(|op| op.def().has(Trait::Constant))?.attr(fields::VALUE)
    }

    pub fn constant_int(&self, value: ValueId) -> Option<i64> {
        self.constant(value)?.as_int()
    }

    /// The value of an `arith.constant` or a `pto.constant`, for checks of sizes, offsets and addresses. Under the
    /// legacy rules a `pto.constant` is a run-time value.
    #[inline]
    pub(crate) fn index_constant(&self, value: ValueId) -> Option<i64> {
        let constant = self.defining_op(value).filter(|op| self.is_index_constant(op.kind()))?;
        self[(*constant.get_signature().attrs.first()?)?].as_int()
    }

    #[inline]
    pub(crate) fn is_index_constant(&self, kind: OpKind) -> bool {
        kind == ops::ARITH_CONSTANT || kind == ops::PTO_CONSTANT && self.legacy.is_none()
    }

    /// The memory that a pointer, tile or memref refers to.
    #[inline]
    pub fn space_of(&self, ty: &Type) -> Option<Space> {
        match ty {
            Type::Ptr { space, .. } => Some(*space),
            Type::TileBuf(tile) => Some(tile.space),
            Type::ConvTileBuf(tile) => Some(tile.space),
            Type::MultiTileBuf { slot, .. } => self.space_of(&self[*slot]),
            Type::Shaped(shaped) => match self[shaped.space?] {
                Attr::Enum { kind: Space::KIND, value } => Space::from_value(value),
                Attr::Int { value, .. } => Space::from_value(value.try_into().ok()?),
                _ => None,
            },
            _ => None,
        }
    }

    #[inline]
    pub fn blocks(&self, region: Region) -> &[BlockId] {
        &self.block_lists[region.0.to_range()]
    }

    /// The index of `block` in its region.
    #[inline]
    pub(crate) fn get_block_index(&self, block: BlockId) -> usize {
        self.blocks[block.index()].index_in_region as usize
    }

    /// The index of `block` in the region `blocks`, if it is a valid branch target there: any block but the entry.
    #[inline]
    pub(crate) fn get_successor_index(&self, blocks: &[BlockId], block: BlockId) -> Option<usize> {
        Some(self.get_block_index(block)).filter(|&index| index > 0 && blocks.get(index) == Some(&block))
    }

    #[inline]
    pub fn arguments(
        &self,
        block: BlockId,
    ) -> impl ExactSizeIterator<Item = ValueId> + DoubleEndedIterator + Clone + use<> {
        self.blocks[block.index()].arguments.to_range().map(ValueId::from_index)
    }

    #[inline]
    pub fn op_ids(&self, block: BlockId) -> &[OpId] {
        &self.op_lists[self.blocks[block.index()].ops.to_range()]
    }

    #[inline]
    pub fn ops(&self, block: BlockId) -> impl ExactSizeIterator<Item = Op<'_>> + DoubleEndedIterator + Clone {
        self.op_ids(block).iter().map(|&op| self.op(op))
    }

    /// Creates an empty block that belongs to no region.
    #[inline]
    pub fn add_block(&mut self, argument_types: &[TypeId]) -> BlockId {
        let block = BlockId::from_index(self.blocks.len());
        self.blocks.push(BlockData::default());
        if !argument_types.is_empty() {
            self.set_arguments(block, argument_types);
        }
        block
    }

    /// Replaces the arguments of `block` with new values of `types`. Uses of the old arguments are not updated.
    pub(crate) fn set_arguments(&mut self, block: BlockId, types: &[TypeId]) {
        let arguments = types.iter().map(|&ty| ValueData::new(ty, Owner::Block(block)));
        self.blocks[block.index()].arguments = Span::append_to_pool(&mut self.values, arguments);
    }

    /// Replaces the op list of `block`. In the finished module an op must be in at most one block.
    pub fn set_ops(&mut self, block: BlockId, ops: &[OpId]) {
        self.blocks[block.index()].ops = Span::append_to_pool(&mut self.op_lists, ops.iter().copied());
    }

    /// Creates a region of `blocks`, entry block first. A block belongs to the region that it was last added to.
    #[inline]
    pub fn add_region(&mut self, blocks: &[BlockId]) -> Region {
        for (block, index) in blocks.iter().zip(0..) {
            self.blocks[block.index()].index_in_region = index;
        }
        self.add_block_list(blocks)
    }

    #[inline]
    fn add_block_list(&mut self, blocks: &[BlockId]) -> Region {
        Region(Span::append_to_pool(&mut self.block_lists, blocks.iter().copied()))
    }

    /// Creates an op that belongs to no block, with a new value for each result type of `signature`.
    ///
    /// `operands` must have the signature's operand types, in order, and the lengths of `regions` and `successors`
    /// must equal its counts. This is not checked; [`build`](Self::build) derives a signature that matches.
    #[inline]
    pub fn add_op(
        &mut self,
        signature: SignatureId,
        operands: &[ValueId],
        regions: &[Region],
        successors: &[BlockId],
    ) -> OpId {
        let op = OpId::from_index(self.ops.len());
        let first_result = self.values.len() as u32;
        let first_operand = self.operands.len() as u32;
        let first_link = self.links.len() as u32;
        // These lists are so short that pushing each element is faster than a call to `memcpy`.
        for &ty in self.tables.signatures.get(signature).result_types {
            self.values.push(ValueData::new(ty, Owner::Op(op)));
        }
        for &operand in operands {
            self.operands.push(operand);
        }
        for &region in regions {
            self.links.push(region);
        }
        if !successors.is_empty() {
            let successors = self.add_block_list(successors);
            self.links.push(successors);
        }
        self.ops.push(OpData { signature, first_operand, first_result, first_link, offset: NO_OFFSET });
        op
    }

    /// The fast path of [`add_op`](Self::add_op) for a reader's inner loop; it also returns the op's result, if any.
    /// `next_operand` is called once per operand. Returns `None` and adds nothing if an operand is missing or has the
    /// wrong type, or if the op has regions, successors or several results.
    #[inline(always)]
    pub(crate) fn try_add_op(
        &mut self,
        prototype: &OpPrototype,
        offset: usize,
        mut next_operand: impl FnMut() -> Option<ValueId>,
    ) -> Option<(OpId, Option<ValueId>)> {
        let (operand_types, result_type) = self.tables.signatures.get_prototype_types(prototype)?;
        for (pushed_count, &ty) in operand_types.iter().enumerate() {
            let Some(value) = next_operand().filter(|value| self.values[value.index()].ty == ty) else {
                self.operands.truncate(self.operands.len() - pushed_count);
                return None;
            };
            self.operands.push(value);
        }
        let op = OpId::from_index(self.ops.len());
        let first_operand = (self.operands.len() - operand_types.len()) as u32;
        let first_result = self.values.len() as u32;
        let offset = offset as u32;
        self.ops.push(OpData { signature: prototype.signature, first_operand, first_result, first_link: 0, offset });
        let Some(ty) = result_type else { return Some((op, None)) };
        self.values.push(ValueData::new(ty, Owner::Op(op)));
        Some((op, Some(ValueId(first_result))))
    }

    /// Creates a value of type `ty` for a forward reference. It is the argument of a detached block, so each use must
    /// be replaced, as by [`replace_uses`](Self::replace_uses), before the module is verified or written.
    pub fn add_placeholder(&mut self, ty: TypeId) -> ValueId {
        let block = self.add_block(&[ty]);
        ValueId(self.blocks[block.index()].arguments.start)
    }

    pub(crate) fn set_placeholder_type(&mut self, placeholder: ValueId, ty: TypeId) {
        self.values[placeholder.index()].ty = ty;
    }

    /// Replaces each operand of every op in the arena with `replacement(operand)`, which must have the same type.
    pub fn replace_uses(&mut self, mut replacement: impl FnMut(ValueId) -> ValueId) {
        for operand in &mut self.operands {
            *operand = replacement(*operand);
        }
    }

    /// Replaces operand `index` of `op`, which must exist and have the type of `value`.
    pub fn set_operand(&mut self, op: OpId, index: usize, value: ValueId) {
        debug_assert!(index < self.op(op).operands().len(), "operand index {index} is out of range");
        self.operands[self.ops[op.index()].first_operand as usize + index] = value;
    }

    /// Replaces region `index` of `op`, which must exist.
    pub fn set_region(&mut self, op: OpId, index: usize, region: Region) {
        debug_assert!(index < self.op(op).regions().len(), "region index {index} is out of range");
        self.links[self.ops[op.index()].first_link as usize + index] = region;
    }

    /// Sets or removes an attribute, declared or not.
    pub fn set_attr(&mut self, op: OpId, name: impl FieldKey, value: Option<AttrId>) {
        let mut signature = self.op(op).get_signature().to_buf();
        self.set_signature_attr(&mut signature, name, value);
        self.ops[op.index()].signature = self.intern_signature(&mut signature);
    }
}

macro_rules! impl_index {
    ($($id:ty => $table:ident: $item:ty,)*) => {$(
        impl Index<$id> for Module {
            type Output = $item;

            #[inline]
            fn index(&self, id: $id) -> &$item {
                &self.tables.$table[id.index()]
            }
        }
    )*};
}

impl_index! {
    TypeId => types: Type,
    AttrId => attrs: Attr,
    StrId => strings: [u8],
}

#[test]
fn ops_and_values_stay_small() {
    assert_eq!((size_of::<OpData>(), size_of::<ValueData>()), (20, 8));
}
