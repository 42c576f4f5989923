//! The fields of a parsed op, and the op's construction from them: operands are sorted by group, omitted types are
//! inferred, and the syntax of release 0.60 is upgraded.

use pto_schema::{Arity, Expr, Field, FieldKey, Group, OpKind, Step, Trait, ops};

use super::SEGMENTS_ATTR;
use crate::ir::{Attr, AttrId, BlockId, Entry, Module, OpId, Region, SignatureBuf, SignatureId, TypeId, ValueId};
use crate::release::ReleaseInference;
use crate::{Error, ErrorKind, Release, rules};

#[derive(Clone, Copy)]
pub struct OperandUse {
    /// The operand group, or `Step::ALL` if only the order is known.
    pub group: u8,
    /// A placeholder of type `TypeId::UNSET` is assigned its type when the op is created.
    pub value: ValueId,
    pub offset: u32,
}

/// The fields of an op in source order. Each is a list, so that backtracking is a truncation.
pub struct OperationState {
    pub kind: OpKind,
    /// All results are listed; none is inferred.
    pub is_generic: bool,
    /// The signature depends on the constant values of operands, not only on their types.
    pub reads_constants: bool,
    pub uses: Vec<OperandUse>,
    pub operand_types: Vec<(u8, TypeId)>,
    pub result_types: Vec<(u8, TypeId)>,
    pub attrs: Vec<(u8, AttrId)>,
    /// Undeclared attributes, `operandSegmentSizes` among them.
    pub extra_attrs: Vec<Entry>,
    pub regions: Vec<Region>,
    pub successors: Vec<BlockId>,
    signature: SignatureBuf,
    operands: Vec<ValueId>,
}

/// The lengths of the lists of an [`OperationState`].
#[derive(Clone, Copy, Default)]
pub struct Checkpoint {
    use_count: usize,
    operand_type_count: usize,
    result_type_count: usize,
    attr_count: usize,
    extra_attr_count: usize,
    successor_count: usize,
}

impl OperationState {
    pub fn new(kind: OpKind) -> Self {
        Self {
            kind,
            is_generic: false,
            reads_constants: false,
            uses: Vec::new(),
            operand_types: Vec::new(),
            result_types: Vec::new(),
            attrs: Vec::new(),
            extra_attrs: Vec::new(),
            regions: Vec::new(),
            successors: Vec::new(),
            signature: SignatureBuf::new(kind),
            operands: Vec::new(),
        }
    }

    pub fn reset_state(&mut self, kind: OpKind) {
        self.kind = kind;
        self.is_generic = false;
        self.reads_constants = false;
        self.regions.clear();
        self.restore_checkpoint(Checkpoint::default());
    }

    pub fn save_checkpoint(&self) -> Checkpoint {
        Checkpoint {
            use_count: self.uses.len(),
            operand_type_count: self.operand_types.len(),
            result_type_count: self.result_types.len(),
            attr_count: self.attrs.len(),
            extra_attr_count: self.extra_attrs.len(),
            successor_count: self.successors.len(),
        }
    }

    /// Does not restore `regions`: the parser never backtracks over a region.
    pub fn restore_checkpoint(&mut self, checkpoint: Checkpoint) {
        self.uses.truncate(checkpoint.use_count);
        self.operand_types.truncate(checkpoint.operand_type_count);
        self.result_types.truncate(checkpoint.result_type_count);
        self.attrs.truncate(checkpoint.attr_count);
        self.extra_attrs.truncate(checkpoint.extra_attr_count);
        self.successors.truncate(checkpoint.successor_count);
    }

    /// Sets an attribute by name, declared or not.
    pub fn set_attr(&mut self, module: &mut Module, name: impl FieldKey, value: AttrId) {
        match self.kind.def().attr_slot(name) {
            Some(slot) => self.attrs.push((slot as u8, value)),
            None => self.extra_attrs.push((module.intern_str(name.name_bytes()), value)),
        }
    }

    pub fn has_explicit_default(&self, module: &Module) -> bool {
        self.attrs.iter().any(|&(slot, value)| {
            self.kind.def().attributes[usize::from(slot)]
                .default
                .is_some_and(|default| module.equals_literal(value, default))
        })
    }

    pub fn count_group_uses(&self, group: u8) -> usize {
        self.uses.iter().filter(|operand| operand.group == group || group == Step::ALL).count()
    }

    /// Adds the op to `module`. An error has a source offset only if it concerns a single operand.
    pub fn create_op(&mut self, module: &mut Module, inference: &mut ReleaseInference) -> Result<OpId, Error> {
        let signature = self.build_signature(module, inference)?;
        self.operands.clear();
        self.operands.extend(self.uses.iter().map(|operand| operand.value));
        Ok(module.add_op(signature, &self.operands, &self.regions, &self.successors))
    }

    /// Sorts `uses` by group and interns the signature, without adding an op.
    #[inline]
    pub fn build_signature(
        &mut self,
        module: &mut Module,
        inference: &mut ReleaseInference,
    ) -> Result<SignatureId, Error> {
        self.signature.reset(self.kind);
        self.signature.region_count = self.regions.len() as u32;
        self.signature.successor_count = self.successors.len() as u32;
        self.sort_operands(module, inference)?;
        if self.kind.def().has(Trait::NotedSegments) && !self.is_generic {
            self.add_segment_sizes_attr(module);
        }
        if self.kind == ops::PTO_TGATHER {
            self.add_implied_gather_axis(module, inference);
        }
        self.resolve_attrs(module, inference)?;
        self.resolve_types(module)?;
        Ok(module.intern_signature(&mut self.signature))
    }

    fn make_invalid_error(&self, message: impl std::fmt::Display) -> Error {
        Error::new(ErrorKind::Invalid, None, format!("`{}`: {message}", self.kind.name()))
    }

    fn sort_operands(&mut self, module: &Module, inference: &mut ReleaseInference) -> Result<(), Error> {
        let def = self.kind.def();
        if def.has(Trait::Segments) {
            let explicit_sizes = self
                .extra_attrs
                .iter()
                .position(|entry| is_segment_sizes_name(&module[entry.0]))
                .map(|index| self.extra_attrs.swap_remove(index).1);
            // If the syntax determines the groups, explicit sizes are redundant and are ignored.
            if self.is_generic && explicit_sizes.is_some() || self.uses.iter().any(|operand| operand.group == Step::ALL)
            {
                self.assign_groups(module, explicit_sizes, inference)?;
            }
            self.signature.segments.resize(def.operands.len(), 0);
            for operand in &self.uses {
                self.signature.segments[usize::from(operand.group)] += 1;
            }
        }
        if !self.uses.is_sorted_by_key(|operand| operand.group) {
            self.uses.sort_by_key(|operand| operand.group);
        }
        Ok(())
    }

    fn add_segment_sizes_attr(&mut self, module: &mut Module) {
        let groups = 0..self.kind.def().operands.len() as u8;
        let sizes = module.int_array(TypeId::I32, groups.map(|group| self.count_group_uses(group) as i64));
        let name = module.intern_str(SEGMENTS_ATTR);
        self.extra_attrs.retain(|entry| entry.0 != name);
        self.extra_attrs.push((name, sizes));
    }

    /// Assigns each operand of the generic form to its group.
    fn assign_groups(
        &mut self,
        module: &Module,
        explicit_sizes: Option<AttrId>,
        inference: &mut ReleaseInference,
    ) -> Result<(), Error> {
        let def = self.kind.def();
        let operand_count = self.uses.len();
        let sizes = match (explicit_sizes.map(|sizes| &module[sizes]), def.old.operands) {
            (Some(sizes @ Attr::DenseArray { element: TypeId::I32, .. }), _) => module.ints(sizes).unwrap_or_default(),
            (None, Some(old)) if old.is_empty() => {
                inference.record_syntax(Release::V0_60);
                def.operands.iter().map(|group| (group.arity == Arity::One).into()).collect()
            }
            _ => return Err(self.make_invalid_error(format_args!("expected `{SEGMENTS_ATTR}`, an array<i32>"))),
        };
        let groups: Vec<_> = match def.old.operands {
            old if sizes.len() == def.operands.len() => {
                if old.is_some() && explicit_sizes.is_some() {
                    inference.record_syntax(Release::V0_80);
                }
                (0..sizes.len() as u8).map(Some).collect()
            }
            Some(old) if old.len() == sizes.len() => {
                inference.record_syntax(Release::V0_60);
                old.to_vec()
            }
            _ => {
                let expected = def.operands.len();
                let actual = sizes.len();
                return Err(self.make_invalid_error(format_args!(
                    "expected {expected} sizes in `{SEGMENTS_ATTR}`, found {actual}"
                )));
            }
        };
        if sizes.iter().any(|&size| size < 0) || sizes.iter().sum::<i64>() != operand_count as i64 {
            return Err(self.make_invalid_error(format_args!(
                "expected operand groups that add up to {operand_count}, found {sizes:?}"
            )));
        }
        let operand_groups =
            groups.iter().zip(sizes).flat_map(|(&group, size)| std::iter::repeat_n(group, size as usize));
        for (index, group) in operand_groups.enumerate() {
            let group = group.ok_or_else(|| {
                self.make_invalid_error(format_args!("operand {index} was removed after release 0.60"))
            })?;
            self.uses[index].group = group;
            if let Some((type_group, _)) = self.operand_types.get_mut(index) {
                *type_group = group;
            }
        }
        Ok(())
    }

    fn resolve_attrs(&mut self, module: &mut Module, inference: &mut ReleaseInference) -> Result<(), Error> {
        let declared = self.kind.def().attributes.as_slice();
        for &(slot, value) in &self.attrs {
            if self.signature.attrs[usize::from(slot)].replace(value).is_some_and(|previous| previous != value) {
                return Err(
                    self.make_invalid_error(format_args!("`{}` is specified twice", declared[usize::from(slot)].name))
                );
            }
        }
        for (slot, declared) in self.signature.attrs.iter_mut().zip(declared) {
            match (*slot, declared.old_dropped) {
                (None, _) => {
                    *slot = inference
                        .resolve_omitted(self.kind, declared)
                        .map(|default| module.intern_literal(declared, default));
                }
                (Some(value), Some(dropped)) if module.equals_literal(value, dropped) => {
                    *slot = None;
                    inference.record_syntax(Release::V0_60);
                }
                _ => {}
            }
        }
        if !self.extra_attrs.is_empty() {
            module.sort_entries(&mut self.extra_attrs);
            self.signature.extra = Some(module.checked_attr(Attr::Dictionary(self.extra_attrs.as_slice().into()))?);
        }
        Ok(())
    }

    fn resolve_types(&mut self, module: &mut Module) -> Result<(), Error> {
        self.resolve_operand_types(module)?;
        self.resolve_result_types();
        let contains_unset = |types: &[TypeId]| types.contains(&TypeId::UNSET);
        // A type may be inferred from one that is itself inferred.
        for _ in 0..2 {
            if contains_unset(&self.signature.operand_types) || contains_unset(&self.signature.result_types) {
                self.infer_types(module)?;
            }
        }
        if contains_unset(&self.signature.result_types) {
            return Err(self.make_invalid_error("cannot infer the type of a result from these operands and attributes"));
        }
        for (operand, &ty) in self.uses.iter().zip(&self.signature.operand_types) {
            let message = match module.type_id(operand.value) {
                _ if ty == TypeId::UNSET => {
                    "this value must be defined before this use, which does not specify its type".into()
                }
                actual if actual == ty => continue,
                TypeId::UNSET => {
                    module.set_placeholder_type(operand.value, ty);
                    continue;
                }
                actual => format!("this use expects {}, but the value is {}", module.show(ty), module.show(actual)),
            };
            return Err(self.make_invalid_error(message).or_at(operand.offset as usize));
        }
        Ok(())
    }

    /// Resolves each operand type to the explicit type, or else to the type of the operand's value.
    fn resolve_operand_types(&mut self, module: &Module) -> Result<(), Error> {
        if !self.operand_types.is_sorted_by_key(|&(group, _)| group) {
            self.operand_types.sort_by_key(|&(group, _)| group);
        }
        let mut explicit_types = self.operand_types.iter().peekable();
        let mut previous = None;
        for operand in &self.uses {
            let ty = explicit_types.next_if(|(group, _)| *group == operand.group || *group == Step::ALL);
            if ty.is_none() && previous.is_some_and(|&(group, _)| group == operand.group || group == Step::ALL) {
                return Err(self.make_invalid_error("expected a type for this operand").or_at(operand.offset as usize));
            }
            self.signature.operand_types.push(ty.map_or(module.type_id(operand.value), |ty| ty.1));
            previous = ty;
        }
        match explicit_types.count() {
            0 => Ok(()),
            _ => Err(self.make_invalid_error(format_args!(
                "found {} types for {} operands",
                self.operand_types.len(),
                self.uses.len()
            ))),
        }
    }

    fn resolve_result_types(&mut self) {
        let types = &mut self.signature.result_types;
        if self.is_generic || self.result_types.first().is_some_and(|first| first.0 == Step::ALL) {
            return types.extend(self.result_types.iter().map(|&(_, ty)| ty));
        }
        for (index, group) in self.kind.def().results.iter().enumerate() {
            let start = types.len();
            types
                .extend(self.result_types.iter().filter(|&&(group, _)| usize::from(group) == index).map(|&(_, ty)| ty));
            if types.len() == start && group.arity == Arity::One {
                types.push(TypeId::UNSET);
            }
        }
    }

    fn infer_types(&mut self, module: &mut Module) -> Result<(), Error> {
        let def = self.kind.def();
        let operands = def.operands.iter().enumerate().map(|(index, group)| (Field::Operand(index as u8), group));
        let results = def.results.iter().enumerate().map(|(index, group)| (Field::Result(index as u8), group));
        for (field, Group { inferred, .. }) in results.chain(operands) {
            let Some(inferred) = inferred else { continue };
            if !self.signature.view().field_types(field).contains(&TypeId::UNSET) {
                continue;
            }
            let ty = match *inferred {
                Expr::Field(other @ (Field::Operand(_) | Field::Result(_))) => {
                    self.signature.view().field_types(other).first().copied()
                }
                _ => rules::infer_type(module, self.signature.view(), inferred)
                    .map(|ty| module.checked_type(ty))
                    .transpose()?,
            };
            for field_type in self.signature.get_field_types_mut(field) {
                if *field_type == TypeId::UNSET {
                    *field_type = ty.unwrap_or(TypeId::UNSET);
                }
            }
        }
        Ok(())
    }
}

pub fn is_segment_sizes_name(name: &[u8]) -> bool {
    [SEGMENTS_ATTR, "operand_segment_sizes"].iter().any(|attr_name| name == attr_name.as_bytes())
}

/// Looks up an op by its current name or its name in release 0.60. Returns `FOREIGN` for an op of another dialect that
/// has no definition.
pub fn find_op_kind(name: &[u8], inference: &mut ReleaseInference) -> Result<OpKind, Error> {
    if let Some(kind) = OpKind::from_name(name).filter(|&kind| kind != ops::FOREIGN) {
        return Ok(kind);
    }
    if !name.starts_with(b"pto.") && name.contains(&b'.') {
        return Ok(ops::FOREIGN);
    }
    let renamed = OpKind::all()
        .iter()
        .find(|def| def.old.name.is_some_and(|old| old.as_str().split(' ').any(|old| old.as_bytes() == name)));
    let kind = renamed.ok_or_else(|| make_unknown_op_error(name))?.kind;
    inference.record_syntax(Release::V0_60);
    Ok(kind)
}

/// The error for an op that is not in the schema. It suggests the op name with the smallest edit distance.
pub fn make_unknown_op_error(name: &[u8]) -> Error {
    let name = String::from_utf8_lossy(&name[..name.len().min(100)]);
    let distances = OpKind::all().iter().map(|def| (strsim::damerau_levenshtein(&name, &def.name), def.name.as_str()));
    let nearest = distances.min().filter(|(distance, _)| *distance <= name.len() / 3 + 1);
    let hint = nearest.map(|(_, nearest)| format!("; did you mean `{nearest}`?")).unwrap_or_default();
    Error::new(ErrorKind::Invalid, None, format!("unknown op `{name}`{hint}"))
}
