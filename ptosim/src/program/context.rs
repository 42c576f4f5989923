//! The interface through which an op's compile function reads the op and appends its instructions.

use std::cell::RefCell;
use std::ops::{Deref, DerefMut};

use bytemuck::Pod;
use ptobc::ir::{Attr, Op, Type, TypeId, ValueId};
use ptobc::schema::{CaseEnum, FieldName, OpKind, Space, TypeKind, fields};
use ptobc::target::{Memory, get_byte_size};

use super::frame::WORD_BYTES;
use super::{Pointer, ProgramBuilder, Result, Scalar, Slot, ValueSlot};
use crate::element::ElementType;
use crate::limits::MAX_ACCESS_BYTES;

pub type CompileFunction = fn(&mut OpContext) -> Result;

/// A family of ops, and the function that compiles them.
pub type OpEntry = (&'static [OpKind], CompileFunction);

/// Records which fields were read. An op is rejected if it has an operand other than `tmp`, or an attribute away from
/// its default, that was not read.
///
/// A `get_` method takes the name of an operand or result, and rejects the op if that is absent.
pub struct OpContext<'b, 'm> {
    builder: &'b mut ProgramBuilder<'m>,
    pub op: Op<'m>,
    read_fields: RefCell<Vec<FieldName>>,
}

impl<'m> Deref for OpContext<'_, 'm> {
    type Target = ProgramBuilder<'m>;

    fn deref(&self) -> &Self::Target {
        self.builder
    }
}

impl DerefMut for OpContext<'_, '_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        self.builder
    }
}

impl<'b, 'm> OpContext<'b, 'm> {
    pub(super) fn new(builder: &'b mut ProgramBuilder<'m>, op: Op<'m>) -> Self {
        Self { builder, op, read_fields: RefCell::default() }
    }

    /// Declares that `names` were read in another way, or have no effect on values.
    pub fn mark_read(&self, names: &[FieldName]) {
        self.read_fields.borrow_mut().extend(names);
    }

    /// The op's operands, in order.
    pub fn get_all_operands(&self) -> &'m [ValueId] {
        self.read_fields.borrow_mut().extend(self.op.def().operands.iter().map(|group| group.field));
        self.op.operands()
    }

    pub fn get_operand_group(&self, name: FieldName) -> &'m [ValueId] {
        self.mark_read(&[name]);
        self.op.operand_group(name)
    }

    /// The operand or result `name`.
    pub fn find_value(&self, name: FieldName) -> Option<ValueId> {
        self.get_operand_group(name).first().copied().or_else(|| self.op.result(name))
    }

    pub fn get_value(&self, name: FieldName) -> Result<ValueId> {
        self.find_value(name).map_or_else(|| self.reject(format_args!("it needs the operand `{name}`")), Ok)
    }

    /// The result with this index, which must exist.
    pub fn get_result(&self, index: usize) -> ValueId {
        self.op.results().nth(index).expect("the schema declares the result")
    }

    pub fn get_type(&self, name: FieldName) -> Result<&'m Type> {
        Ok(self.module.type_of(self.get_value(name)?))
    }

    /// The type of a scalar, or of the elements of a register, pointer, tile or view.
    pub fn get_element_type(&self, name: FieldName) -> Result<ElementType> {
        self.get_value_element_type(self.get_value(name)?)
    }

    pub fn get_bytes_slot(&mut self, name: FieldName) -> Result<ValueSlot> {
        self.builder.get_value_slot(self.get_value(name)?)
    }

    pub fn get_slot<T: Pod>(&mut self, name: FieldName) -> Result<Slot<T>> {
        let slot = self.get_bytes_slot(name)?;
        if slot.get_byte_count() != size_of::<T>() {
            return self.reject(format_args!("the simulator does not support the type of `{name}`"));
        }
        Ok(slot.cast())
    }

    /// Calls `get`, one of the `get_` methods, if the op has the operand or result `name`.
    pub fn get_optional<T>(
        &mut self,
        name: FieldName,
        get: fn(&mut Self, FieldName) -> Result<T>,
    ) -> Result<Option<T>> {
        self.find_value(name).map(|_| get(self, name)).transpose()
    }

    pub fn get_scalar(&mut self, name: FieldName) -> Result<Scalar> {
        self.builder.get_value_scalar(self.get_value(name)?)
    }

    /// The operand `name`, else the integer attribute `name`, else `default`.
    pub fn get_scalar_or(&mut self, name: FieldName, default: i64) -> Result<Scalar> {
        if self.find_value(name).is_some() {
            return self.get_scalar(name);
        }
        self.builder.create_constant(self.op.int(name).unwrap_or(default))
    }

    pub fn get_scalar_group(&mut self, name: FieldName) -> Result<Vec<Scalar>> {
        self.get_operand_group(name).iter().map(|&value| self.get_value_scalar(value)).collect()
    }

    pub fn get_pointer(&mut self, name: FieldName) -> Result<Pointer> {
        self.builder.get_value_pointer(self.get_value(name)?)
    }

    pub fn find_attr(&self, name: FieldName) -> Option<&'m Attr> {
        self.mark_read(&[name]);
        self.op.attr(name)
    }

    pub fn find_int(&self, name: FieldName) -> Option<i64> {
        self.find_attr(name)?.as_int()
    }

    pub fn get_flag(&self, name: FieldName) -> bool {
        self.mark_read(&[name]);
        self.op.flag(name)
    }

    /// `None` if the attribute is absent. Rejects the op if it is present but no case of `T`.
    pub fn find_case<T: CaseEnum>(&self, name: FieldName) -> Result<Option<T>> {
        self.find_attr(name).map(|_| self.get_case(name)).transpose()
    }

    pub fn get_case<T: CaseEnum>(&self, name: FieldName) -> Result<T> {
        self.mark_read(&[name]);
        self.require_some(self.op.get_case(name), format_args!("with this value of `{name}`"))
    }

    pub(super) fn check_unread_fields(&self) -> Result {
        let read_fields = self.read_fields.borrow();
        let definition = self.op.def();
        let operands = definition.operands.iter().map(|group| group.field);
        let operands = operands.filter(|&name| name != fields::TMP && self.op.operand(name).is_some());
        let attributes = definition.attributes.iter().filter(|attribute| {
            let is_default =
                |value| attribute.default.is_some_and(|default| self.module.equals_literal(value, default));
            self.op.attr_id(attribute.field).is_some_and(|value| !is_default(value))
        });
        match operands.chain(attributes.map(|attribute| attribute.field)).find(|name| !read_fields.contains(name)) {
            Some(name) => self.reject(format_args!("the simulator does not support it with `{name}`")),
            None => Ok(()),
        }
    }
}

impl ProgramBuilder<'_> {
    /// Rejects the current op if `value` is `None`. `condition` completes "the simulator does not support it".
    pub fn require_some<T>(&self, value: Option<T>, condition: impl std::fmt::Display) -> Result<T> {
        value.map_or_else(|| self.reject(format_args!("the simulator does not support it {condition}")), Ok)
    }

    /// A 64-bit scalar that always has `value`.
    pub fn create_constant(&mut self, value: i64) -> Result<Scalar> {
        let slot = self.allocate_slot(WORD_BYTES)?;
        self.initial_frame.set(slot.cast(), value);
        Ok(slot.to_scalar(64))
    }

    /// The address of `byte_count` bytes that no other tile uses, for a kernel whose tiles are not allocated yet.
    pub fn reserve_private_storage(&mut self, memory: Memory, byte_count: u64) -> Result<Scalar> {
        let capacity = memory.get_capacity(self.module.target());
        let end = self.program.private_storage_ends.entry(memory).or_insert(capacity);
        let address = end.next_multiple_of(Space::MOST_ALIGNMENT.into());
        *end = address.saturating_add(byte_count);
        if *end > MAX_ACCESS_BYTES as u64 {
            return self.reject(format_args!("the tiles without an address exceed {MAX_ACCESS_BYTES} bytes"));
        }
        self.create_constant(address as i64)
    }

    pub fn get_value_scalar(&mut self, value: ValueId) -> Result<Scalar> {
        let slot = self.get_value_slot(value)?;
        let bit_width = self.module.type_of(value).bits().unwrap_or(8 * slot.get_byte_count() as u32);
        if !(1..=64).contains(&bit_width) {
            return self.reject("the simulator supports it only on scalars of up to 64 bits");
        }
        Ok(slot.to_scalar(bit_width))
    }

    pub fn get_value_element_type(&self, value: ValueId) -> Result<ElementType> {
        self.get_innermost_element_type(self.module.type_id(value))
    }

    fn get_innermost_element_type(&self, ty: TypeId) -> Result<ElementType> {
        match (&self.module[ty], self.module[ty].element()) {
            (&Type::MultiTileBuf { slot: inner, .. }, _) | (_, Some(inner)) => self.get_innermost_element_type(inner),
            (scalar, None) => self.require_some(ElementType::from_type(scalar), "with this element type"),
        }
    }

    pub fn get_value_pointer(&mut self, value: ValueId) -> Result<Pointer> {
        let ty = self.module.type_of(value);
        let element = ty.element().filter(|_| matches!(ty.kind(), TypeKind::Ptr | TypeKind::MemRef));
        let element_bytes = element.and_then(|element| get_byte_size(self.module, element));
        let element_bytes = self.require_some(element_bytes, "without a pointer to numbers")?;
        let space = self.module.space_of(ty).unwrap_or(Space::Gm);
        Ok(Pointer { address: self.get_value_slot(value)?.to_scalar(64), space, element_bytes })
    }
}
