//! The state of the expansion of one op.

use std::cell::Cell;
use std::fmt::Display;
use std::ops::{Deref, DerefMut};

use ptobc::Error;
use ptobc::ir::{Attr, Op, OpId, TypeId, ValueId};
use ptobc::schema::{AnyCase, CaseEnum, CaseSet, FieldName, fields};

use super::moves::FractalStrides;
use super::{Handle, HandleTable, Result, Tile, TileExpander, View};
use crate::make_unsupported_error;
use crate::rewrite::{Builder, Rewriter};

/// Provides the op's fields to an expansion, and dereferences to the builder of the replacement ops.
///
/// It records which fields the expansion reads. The op is rejected if it has an unread operand, or an unread attribute
/// with a non-default value.
pub struct ExpansionContext<'a, 'm> {
    builder: &'a mut Builder<'m>,
    pub(super) handles: &'a mut HandleTable,
    pub(super) fractal_strides: &'a mut FractalStrides,
    id: OpId,
    operands: Vec<ValueId>,
    results: Vec<ValueId>,
    /// Bit sets of the operand groups and the attributes that were read, by index in the op definition.
    used_operands: Cell<u64>,
    used_attributes: Cell<u64>,
}

impl<'m> Deref for ExpansionContext<'_, 'm> {
    type Target = Builder<'m>;

    fn deref(&self) -> &Self::Target {
        self.builder
    }
}

impl DerefMut for ExpansionContext<'_, '_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        self.builder
    }
}

impl<'a, 'm> ExpansionContext<'a, 'm> {
    pub(super) fn new(rewriter: &'a mut Rewriter<'m, TileExpander>, id: OpId) -> Result<Self> {
        let operands = rewriter.remap_operands(id)?;
        let Rewriter { builder, pattern: TileExpander { handles, fractal_strides, .. }, .. } = rewriter;
        builder.traps_on_field_overflow = true;
        Ok(Self {
            builder,
            handles,
            fractal_strides,
            id,
            operands,
            results: Vec::new(),
            used_operands: Cell::new(0),
            used_attributes: Cell::new(0),
        })
    }

    /// The op being expanded. Its operands are not remapped, so they must not be passed to the builder.
    pub fn get_op(&self) -> Op<'_> {
        self.module.op(self.id)
    }

    pub fn make_unsupported_error(&self, reason: impl Display) -> Error {
        make_unsupported_error(self.get_op(), reason)
    }

    /// Rejects the op unless `is_supported`. `requirement` completes the sentence "it can be compiled only ...".
    pub fn require_supported(&self, is_supported: bool, requirement: &str) -> Result {
        if is_supported {
            Ok(())
        } else {
            Err(self.make_unsupported_error(format_args!("it can be compiled only {requirement}")))
        }
    }

    /// Marks the operands or attributes `names` as read: the expansion is correct for any of their values.
    pub fn mark_used(&self, names: &[FieldName]) {
        let def = self.get_op().def();
        for name in names {
            if let Some(index) = def.operand_group(name) {
                self.used_operands.set(self.used_operands.get() | 1 << index);
            }
            if let Some(index) = def.attr_slot(name) {
                self.used_attributes.set(self.used_attributes.get() | 1 << index);
            }
        }
    }

    /// An enum or keyword attribute, as a case of `T`.
    pub fn get_case<T: CaseEnum>(&self, name: FieldName) -> Option<T> {
        self.mark_used(&[name]);
        self.get_op().get_case(name)
    }

    /// Whether the enum attribute `name` is one of `cases`, which may belong to different enums.
    pub fn has_any_case(&self, name: FieldName, cases: &[AnyCase]) -> bool {
        self.mark_used(&[name]);
        let Some(&Attr::Enum { kind, value }) = self.get_op().attr(name) else { return false };
        cases.iter().any(|case| case.set() == CaseSet::Enum(kind) && case.value() == value)
    }

    /// An integer attribute.
    pub fn get_int_attr(&self, name: FieldName) -> Option<i64> {
        self.mark_used(&[name]);
        self.get_op().int(name)
    }

    pub fn has_flag(&self, name: FieldName) -> bool {
        self.mark_used(&[name]);
        self.get_op().flag(name)
    }

    /// The remapped values of the operand group `name`; empty if the op has no such group.
    pub fn get_operand_group(&self, name: FieldName) -> &[ValueId] {
        self.mark_used(&[name]);
        let op = self.get_op();
        op.def().operand_group(name).map_or(&[], |group| &self.operands[op.get_signature().operand_range(group)])
    }

    pub fn find_operand(&self, name: FieldName) -> Option<ValueId> {
        self.get_operand_group(name).first().copied()
    }

    pub fn get_operand(&self, name: FieldName) -> Result<ValueId> {
        self.find_operand(name)
            .ok_or_else(|| self.make_unsupported_error(format_args!("it can be compiled only with `{name}`")))
    }

    pub fn get_tile(&self, name: FieldName) -> Result<Tile> {
        let is_allocated = name != fields::TMP || super::accesses_scratch(self.get_op());
        self.require_supported(is_allocated, "with a `tmp` for which `accesses_scratch` reserves memory")?;
        self.resolve_tile(self.get_operand(name)?)
    }

    pub fn find_tile(&self, name: FieldName) -> Result<Option<Tile>> {
        self.find_operand(name).map(|_| self.get_tile(name)).transpose()
    }

    pub fn resolve_tile(&self, value: ValueId) -> Result<Tile> {
        match self.handles.get(self.get_op(), value)? {
            Handle::Tile(tile) => Ok(*tile),
            Handle::Unassigned(_) => {
                Err(self.make_unsupported_error("it uses a declared tile before `pto.tassign` gives it an address"))
            }
            Handle::View(_) => Err(self.make_unsupported_error("it can be compiled only on a tile")),
        }
    }

    /// The tile operands other than `tmp`. They are not marked as read.
    pub fn collect_data_tiles(&self) -> Vec<Tile> {
        let op = self.get_op();
        let groups = op.def().operands.iter().enumerate().filter(|(_, group)| group.field != fields::TMP);
        let values = groups.flat_map(|(index, _)| &self.operands[op.get_signature().operand_range(index)]);
        let tiles = values.filter(|&&value| self.module.type_of(value).as_tile().is_some());
        tiles.filter_map(|&value| self.resolve_tile(value).ok()).collect()
    }

    pub fn get_view(&self, name: FieldName) -> Result<View> {
        match self.handles.get(self.get_op(), self.get_operand(name)?)? {
            Handle::View(view) => Ok(*view),
            _ => Err(self.make_unsupported_error(format_args!("it can be compiled only with a view for `{name}`"))),
        }
    }

    /// The type of the first result.
    pub fn get_result_type(&self) -> TypeId {
        self.get_op().get_signature().result_types[0]
    }

    /// Appends `value` as the replacement of the op's next result.
    pub fn push_result(&mut self, value: ValueId) {
        self.results.push(value);
    }

    pub(super) fn push_handle_result(&mut self, handle: Handle) {
        let ty = self.get_result_type();
        let value = self.handles.create_placeholder(self.builder.module, ty, handle);
        self.push_result(value);
    }

    /// The replacements of the results. Rejects the op if the expansion left a field unread.
    pub(super) fn into_results(self) -> Result<Vec<ValueId>> {
        self.builder.traps_on_field_overflow = false;
        self.mark_used(&[fields::TMP]);
        let op = self.get_op();
        let is_unused = |used: &Cell<u64>, index: usize| used.get() >> index & 1 == 0;
        let unused_operands =
            op.def().operands.iter().enumerate().filter(|&(index, _)| {
                is_unused(&self.used_operands, index) && !op.get_group_operands(index).is_empty()
            });
        let unused_attributes = op.def().attributes.iter().enumerate().filter(|&(index, declared)| {
            let is_default = |value| declared.default.is_some_and(|default| self.module.equals_literal(value, default));
            is_unused(&self.used_attributes, index)
                && op.attr_id(declared.field).is_some_and(|value| !is_default(value))
        });
        let mut unused_names =
            unused_operands.map(|(_, group)| group.name).chain(unused_attributes.map(|(_, declared)| declared.name));
        if let Some(name) = unused_names.next() {
            return Err(self.make_unsupported_error(format_args!("this form cannot be compiled with `{}`", &*name)));
        }
        self.require_supported(self.results.len() == op.results().len(), "without a result")?;
        Ok(self.results)
    }
}
