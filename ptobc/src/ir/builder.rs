//! Builds an op from named fields.

use pto_schema::{FieldKey, OpKind, Trait};

use super::{AttrId, BlockId, Module, OpId, Region, SignatureBuf, TypeId, ValueId};

/// Collects an op's fields. Operand groups may be added in any order; results, regions and successors in op order.
#[must_use = "the op is created by `finish`"]
pub struct OpBuilder<'m> {
    module: &'m mut Module,
    signature: SignatureBuf,
    operands: Vec<(usize, ValueId)>,
    regions: Vec<Region>,
    successors: Vec<BlockId>,
}

impl Module {
    /// Starts an op of this kind.
    ///
    /// ```
    /// use ptobc::ir::{Module, TypeId};
    /// use ptobc::schema::{fields, ops};
    ///
    /// let mut module = Module::new(None);
    /// let seven = module.int(TypeId::I32, 7);
    /// let constant = module.build(ops::ARITH_CONSTANT).attr(fields::VALUE, seven).results([TypeId::I32]).finish();
    /// let body = module.add_block(&[]);
    /// module.set_ops(body, &[constant]);
    /// let root = module.build(ops::BUILTIN_MODULE).region(&[body]).finish();
    /// module.set_root(root);
    /// ptobc::verify(&module)?;
    /// # Ok::<(), ptobc::Error>(())
    /// ```
    pub fn build(&mut self, kind: OpKind) -> OpBuilder<'_> {
        OpBuilder {
            module: self,
            signature: SignatureBuf::new(kind),
            operands: Vec::new(),
            regions: Vec::new(),
            successors: Vec::new(),
        }
    }
}

impl OpBuilder<'_> {
    /// Appends `values` to the operand group `name`.
    ///
    /// # Panics
    /// If the op has no operand of that name.
    pub fn operands(mut self, name: impl FieldKey, values: impl IntoIterator<Item = ValueId>) -> Self {
        let kind = self.signature.kind;
        let group = kind
            .def()
            .operand_group(name)
            .unwrap_or_else(|| panic!("{kind:?} has no operand `{}`", name.name_bytes().escape_ascii()));
        self.operands.extend(values.into_iter().map(|value| (group, value)));
        self
    }

    pub fn operand(self, name: impl FieldKey, value: ValueId) -> Self {
        self.operands(name, [value])
    }

    /// Sets the attribute `name`, declared or not. `None` leaves it absent or at its default.
    pub fn attr(mut self, name: impl FieldKey, value: impl Into<Option<AttrId>>) -> Self {
        self.module.set_signature_attr(&mut self.signature, name, value.into());
        self
    }

    pub fn results(mut self, types: impl IntoIterator<Item = TypeId>) -> Self {
        self.signature.result_types.extend(types);
        self
    }

    pub fn region(mut self, blocks: &[BlockId]) -> Self {
        self.regions.push(self.module.add_region(blocks));
        self
    }

    pub fn successor(mut self, block: BlockId) -> Self {
        self.successors.push(block);
        self
    }

    /// Creates the op, which belongs to no block yet.
    pub fn finish(self) -> OpId {
        let Self { module, mut signature, mut operands, regions, successors } = self;
        let def = signature.kind.def();
        operands.sort_by_key(|&(group, _)| group);
        if def.has(Trait::Segments) {
            signature.segments.resize(def.operands.len(), 0);
            for &(group, _) in &operands {
                signature.segments[group] += 1;
            }
        }
        let operands: Vec<_> = operands.into_iter().map(|(_, value)| value).collect();
        signature.operand_types.extend(operands.iter().map(|&value| module.type_id(value)));
        signature.region_count = regions.len() as u32;
        signature.successor_count = successors.len() as u32;
        let signature = module.intern_signature(&mut signature);
        module.add_op(signature, &operands, &regions, &successors)
    }
}
