//! A view of one op.

use std::borrow::Cow;
use std::fmt;

use pto_schema::{AttrKind, CaseEnum, CaseSet, EnumSpelling, FieldKey, OpDef, OpKind, fields, ops};

use super::module::OpData;
use super::signature_table::SignatureShape;
use super::{Attr, AttrId, BlockId, Module, OpId, Region, Signature, SignatureId, Type, TypeId, ValueId};
use crate::{Error, ErrorKind};

/// The attribute that stores the name of an op of the kind `FOREIGN`.
pub const FOREIGN_NAME: &str = "op name";
/// The attribute that stores the properties, `<{...}>`, of an op of the kind `FOREIGN`.
pub const FOREIGN_PROPERTIES: &str = "op properties";

/// Fields are selected by a handle from `schema::fields`, or by name. A field that the op lacks reads as absent.
#[derive(Clone, Copy)]
pub struct Op<'m> {
    module: &'m Module,
    id: OpId,
    shape: &'m SignatureShape,
}

impl<'m> Op<'m> {
    #[inline]
    pub(super) fn new(module: &'m Module, id: OpId) -> Self {
        Self { module, id, shape: module.tables.signatures.get_shape(module.get_signature_id(id)) }
    }

    #[inline]
    fn get_data(self) -> OpData {
        self.module.ops[self.id.index()]
    }

    #[inline]
    pub fn module(self) -> &'m Module {
        self.module
    }

    #[inline]
    pub fn id(self) -> OpId {
        self.id
    }

    #[inline]
    pub fn kind(self) -> OpKind {
        self.shape.kind
    }

    #[inline]
    pub fn def(self) -> &'static OpDef {
        self.shape.def
    }

    /// The name with its dialect prefix. For an op outside the schema, of the kind `FOREIGN`, it is [`FOREIGN_NAME`].
    pub fn name(self) -> Cow<'m, str> {
        match self.kind() {
            ops::FOREIGN => String::from_utf8_lossy(self.string(FOREIGN_NAME).unwrap_or_default()),
            kind => kind.name().into(),
        }
    }

    /// The op's kind, attributes, types and counts.
    #[inline(always)]
    pub fn get_signature(self) -> Signature<'m> {
        self.module.get_signature(self.get_signature_id())
    }

    /// The id of the op's interned signature, a cache key for anything computed from the signature alone.
    /// [`Module::set_attr`] changes it.
    #[inline]
    pub fn get_signature_id(self) -> SignatureId {
        self.get_data().signature
    }

    #[inline]
    pub fn operands(self) -> &'m [ValueId] {
        &self.module.operands[self.get_data().first_operand as usize..][..self.shape.operand_count as usize]
    }

    /// The operands of the group with the index `group` in [`OpDef::operands`], which must be in range.
    #[inline]
    pub fn get_group_operands(self, group: usize) -> &'m [ValueId] {
        &self.operands()[self.module.tables.signatures.get_operand_range(self.shape, group)]
    }

    #[inline]
    pub fn operand_group(self, name: impl FieldKey) -> &'m [ValueId] {
        let Some(group) = self.def().operand_group(name) else { return &[] };
        self.get_group_operands(group)
    }

    #[inline]
    pub fn operand(self, name: impl FieldKey) -> Option<ValueId> {
        self.operand_group(name).first().copied()
    }

    #[inline]
    pub fn results(self) -> impl ExactSizeIterator<Item = ValueId> + DoubleEndedIterator + Clone + use<> {
        let first = self.get_data().first_result as usize;
        (first..first + self.shape.result_count as usize).map(ValueId::from_index)
    }

    #[inline]
    pub fn result(self, name: impl FieldKey) -> Option<ValueId> {
        self.results().nth(self.get_signature().result_range(self.def().result_group(name)?).next()?)
    }

    /// The type of the first result.
    #[inline]
    pub fn result_type(self) -> Option<&'m Type> {
        Some(&self.module[*self.get_signature().result_types.first()?])
    }

    /// The type of an operand or result.
    #[inline]
    pub fn field_type(self, name: impl FieldKey) -> Option<&'m Type> {
        Some(self.module.type_of(self.operand(name).or_else(|| self.result(name))?))
    }

    /// An attribute, declared or not.
    #[inline]
    pub fn attr_id(self, name: impl FieldKey) -> Option<AttrId> {
        self.module.get_signature_attr(self.get_signature(), name)
    }

    #[inline]
    pub fn attr(self, name: impl FieldKey) -> Option<&'m Attr> {
        Some(&self.module[self.attr_id(name)?])
    }

    /// An integer attribute's value, or an enum's number.
    #[inline]
    pub fn int(self, name: impl FieldKey) -> Option<i64> {
        self.attr(name)?.as_int()
    }

    /// Whether a unit attribute is present, or a boolean one is true.
    pub fn flag(self, name: impl FieldKey) -> bool {
        self.attr(name).is_some_and(|attr| attr.as_int() != Some(0))
    }

    /// A string attribute, or the name in a symbol.
    pub fn string(self, name: impl FieldKey) -> Option<&'m [u8]> {
        Some(&self.module[self.attr(name)?.as_name()?])
    }

    /// A string attribute, or the name of an enum's case.
    #[inline]
    pub fn word(self, name: impl FieldKey) -> Option<&'m str> {
        match (self.attr(name)?, self.get_declared_kind(name)) {
            (&Attr::Enum { kind, value }, _) => kind.def().name_of(value),
            (&Attr::Int { value, .. }, Some(AttrKind::Enum(kind))) => kind.def().name_of(value.try_into().ok()?),
            (attr, _) => str::from_utf8(&self.module[attr.as_name()?]).ok(),
        }
    }

    /// An enum attribute, an integer that stores an enum, or a string, as a case of `T`. Aliases are resolved.
    /// `None` if the attribute is absent, belongs to another enum, or is not a single case of `T`.
    pub fn get_case<T: CaseEnum>(self, name: impl FieldKey) -> Option<T> {
        let (kind, value) = match (self.attr(name)?, T::SET) {
            (&Attr::Enum { kind, value }, _) => (kind, value),
            (&Attr::Int { value, .. }, CaseSet::Enum(expected)) => match self.get_declared_kind(name) {
                Some(AttrKind::Enum(declared)) => (declared, value.try_into().ok()?),
                None if matches!(expected.def().spelling, EnumSpelling::Integer(_)) => {
                    (expected, value.try_into().ok()?)
                }
                _ => return None,
            },
            (attr, _) => return T::from_name(&self.module[attr.as_name()?]),
        };
        if T::SET == CaseSet::Enum(kind) { T::from_value(value) } else { None }
    }

    /// The kind with which the schema declares the attribute `name`.
    fn get_declared_kind(self, name: impl FieldKey) -> Option<AttrKind> {
        Some(self.def().attributes[self.def().attr_slot(name)?].kind)
    }

    /// The value of a type attribute.
    pub fn type_attr(self, name: impl FieldKey) -> Option<TypeId> {
        if let Attr::Type(ty) = self.attr(name)? { Some(*ty) } else { None }
    }

    /// The inputs and results of a function.
    pub fn function_type(self) -> Option<(&'m [TypeId], &'m [TypeId])> {
        self.module.get_function_type(self.get_signature())
    }

    #[inline]
    pub fn regions(self) -> &'m [Region] {
        &self.module.links[self.get_data().first_link as usize..][..self.shape.region_count as usize]
    }

    /// The first block of the region with this index.
    #[inline]
    pub fn entry_block(self, region: usize) -> Option<BlockId> {
        self.module.blocks(*self.regions().get(region)?).first().copied()
    }

    /// Whether it has regions or successors.
    #[inline]
    pub(crate) fn has_regions_or_successors(self) -> bool {
        self.shape.region_count | self.shape.successor_count != 0
    }

    #[inline]
    pub fn successors(self) -> &'m [BlockId] {
        if self.shape.successor_count == 0 {
            return &[];
        }
        self.module.blocks(self.module.links[(self.get_data().first_link + self.shape.region_count) as usize])
    }

    /// Each successor of a `cf` branch, with the operands passed to its block arguments.
    pub fn edges(self) -> impl Iterator<Item = (BlockId, &'m [ValueId])> {
        let first_group = usize::from(self.kind() != ops::CF_BR);
        let mut successor_operands: Vec<_> =
            (first_group..self.def().operands.len()).map(|group| self.get_group_operands(group)).collect();
        if self.kind() == ops::CF_SWITCH {
            let lengths = self.attr(fields::CASE_OPERAND_SEGMENTS).and_then(|lengths| self.module.ints(lengths));
            let mut case_operands = successor_operands.pop().unwrap_or_default();
            successor_operands
                .extend(lengths.into_iter().flatten().filter_map(|length| case_operands.split_off(..length as usize)));
        }
        self.successors().iter().copied().zip(successor_operands)
    }

    /// The blocks of all its regions.
    pub fn blocks(self) -> impl Iterator<Item = BlockId> + Clone + use<'m> {
        self.regions().iter().flat_map(move |&region| self.module.blocks(region)).copied()
    }

    /// The ops directly nested in this one.
    pub fn children(self) -> impl Iterator<Item = Self> + Clone + use<'m> {
        self.blocks().flat_map(move |block| self.module.ops(block))
    }

    /// Visits this op and all nested ops in pre-order, which is the order of the text.
    ///
    /// ```
    /// let module = ptobc::read(&ptobc::Source::new("f.pto", "func.func @f() { return }"), &Default::default())?;
    /// let mut names = Vec::new();
    /// module.root().walk(&mut |op| names.push(op.name()));
    /// assert_eq!(names, ["builtin.module", "func.func", "func.return"]);
    /// # Ok::<(), ptobc::Error>(())
    /// ```
    pub fn walk(self, visit: &mut impl FnMut(Self)) {
        visit(self);
        if self.shape.region_count > 0 {
            // Internal iteration: `for_each` compiles the nested `flat_map`s to plain loops.
            self.children().for_each(|child| child.walk(visit));
        }
    }

    /// The first op, in the order of [`walk`](Self::walk), that satisfies `predicate`.
    pub fn find(self, predicate: &mut impl FnMut(Self) -> bool) -> Option<Self> {
        if predicate(self) { Some(self) } else { self.children().find_map(|child| child.find(predicate)) }
    }

    /// An error that names this op, with its offset in the input and its location in the producer's source.
    pub fn error(self, kind: ErrorKind, message: impl fmt::Display) -> Error {
        let origin = self.module.location(self.id).and_then(|location| self.module.source_line(location));
        Error::new(kind, self.module.offset(self.id), format!("`{}`: {message}", self.name()))
            .with_note(origin.map(|line| format!("the op comes from {line}")))
    }
}
