//! Operands. The values in scope form a stack, and an operand is its distance from the top.

use foldhash::HashMap;

use super::{Reader, Writer};
use crate::Error;
use crate::bytecode::cursor::{format_excerpt, make_corruption_error_at};
use crate::bytecode::sink::Sink;
use crate::ir::{SignatureId, TypeId, Types, ValueId};

/// The code of an operand that is defined later. The end of the defining region encodes its distance.
const FORWARD_REFERENCE: usize = 0;

pub struct WriterScope {
    stack: Vec<ValueId>,
    /// The current or most recent index in `stack`, by value id.
    stack_indices: Vec<u32>,
    /// The value of each unresolved forward reference.
    pub pending_uses: Vec<ValueId>,
    /// Whether any use so far preceded its definition.
    pub has_forward_references: bool,
}

#[derive(Default)]
pub struct ReaderScope {
    /// Sorted by id.
    pub stack: Vec<ValueId>,
    /// The operands of the ops that are being read.
    pub operands: Vec<ValueId>,
    /// The placeholder of each unresolved forward reference.
    pub pending_uses: Vec<ValueId>,
    /// The value of each resolved placeholder.
    resolved_placeholders: HashMap<ValueId, ValueId>,
}

/// The lengths of a scope's lists at the start of a region.
#[derive(Clone, Copy)]
pub struct ScopeCheckpoint {
    stack_len: usize,
    pending_len: usize,
}

impl WriterScope {
    pub fn new(value_count: usize) -> Self {
        Self {
            stack: Vec::new(),
            stack_indices: vec![0; value_count],
            pending_uses: Vec::new(),
            has_forward_references: false,
        }
    }

    pub fn save_checkpoint(&self) -> ScopeCheckpoint {
        ScopeCheckpoint { stack_len: self.stack.len(), pending_len: self.pending_uses.len() }
    }

    #[inline]
    fn get_stack_distance(&self, value: ValueId) -> Option<usize> {
        let stack_index = *self.stack_indices.get(value.index())? as usize;
        (self.stack.get(stack_index) == Some(&value)).then(|| self.stack.len() - stack_index)
    }
}

impl ReaderScope {
    pub fn save_checkpoint(&self) -> ScopeCheckpoint {
        ScopeCheckpoint { stack_len: self.stack.len(), pending_len: self.pending_uses.len() }
    }
}

impl Writer<'_> {
    #[inline]
    pub fn define_values(&mut self, values: impl Iterator<Item = ValueId>) {
        for value in values {
            self.scope.stack_indices[value.index()] = self.scope.stack.len() as u32;
            self.scope.stack.push(value);
        }
    }

    #[inline(always)]
    pub fn write_operands(&mut self, operands: &[ValueId]) {
        if self.is_dry_run {
            return;
        }
        for &operand in operands {
            match self.scope.get_stack_distance(operand) {
                Some(distance) => self.out.write_count(distance),
                None => self.write_forward_reference(operand),
            }
        }
    }

    #[cold]
    fn write_forward_reference(&mut self, operand: ValueId) {
        self.out.write_count(FORWARD_REFERENCE);
        self.write_type(self.module.type_id(operand));
        self.scope.pending_uses.push(operand);
        self.scope.has_forward_references = true;
    }

    /// Ends a region: resolves the forward references to its values, and removes those values from scope.
    pub fn close_scope(&mut self, checkpoint: ScopeCheckpoint) {
        for value in self.scope.pending_uses.split_off(checkpoint.pending_len) {
            let distance = self.scope.get_stack_distance(value);
            self.out.write_count(distance.unwrap_or(FORWARD_REFERENCE));
            if distance.is_none() {
                self.scope.pending_uses.push(value);
            }
        }
        self.scope.stack.truncate(checkpoint.stack_len);
    }
}

impl Reader<'_> {
    /// Brings the module's last `count` values into scope.
    #[inline]
    pub fn define_values(&mut self, count: usize) {
        let end = self.module.get_value_count();
        let stack_index = self.scope.stack.len();
        self.scope.stack.extend((end - count..end).map(ValueId::from_index));
        match count {
            0 => {}
            1 => self.cursor.annotate_bytes(|| format!("  defines %{stack_index}")),
            _ => self.cursor.annotate_bytes(|| format!("  defines %{stack_index} to %{}", stack_index + count - 1)),
        }
    }

    fn read_operand(&mut self) -> Result<ValueId, Error> {
        let len = self.scope.stack.len();
        let distance = self.cursor.read_index(len + 1, "the distance of an operand")?;
        let operand = match distance {
            FORWARD_REFERENCE => self.read_forward_reference()?,
            distance => self.scope.stack[len - distance],
        };
        self.scope.operands.push(operand);
        Ok(operand)
    }

    #[cold]
    fn read_forward_reference(&mut self) -> Result<ValueId, Error> {
        let ty = self.read_type()?;
        let placeholder = self.module.add_placeholder(ty);
        self.scope.pending_uses.push(placeholder);
        Ok(placeholder)
    }

    /// Reads the operands of a form from the table, and checks them against its types.
    pub fn read_typed_operands(&mut self, form: SignatureId) -> Result<(), Error> {
        let offset = self.cursor.get_offset();
        let count = self.module.get_signature(form).operand_types.len();
        for _ in 0..count {
            self.read_operand()?;
        }
        let operands = &self.scope.operands[self.scope.operands.len() - count..];
        let expected_types = self.module.get_signature(form).operand_types;
        for (index, (&operand, &expected)) in operands.iter().zip(expected_types).enumerate() {
            if self.module.type_id(operand) != expected {
                return Err(self.make_type_mismatch_error(
                    offset,
                    &format!("operand {index} of the form"),
                    expected,
                    operand,
                ));
            }
        }
        self.annotate_operands(count);
        Ok(())
    }

    #[cold]
    fn make_type_mismatch_error(&self, offset: usize, subject: &str, expected: TypeId, value: ValueId) -> Error {
        let expected = format_excerpt(self.module.show(expected));
        let actual = format_excerpt(self.module.show(self.module.type_id(value)));
        make_corruption_error_at(offset, format!("type mismatch: {subject} has {expected}, value has {actual}"))
    }

    /// Reads the operands of a new form, and appends their types to `types`.
    pub fn read_untyped_operands(&mut self, count: usize, types: &mut Types) -> Result<(), Error> {
        for _ in 0..count {
            let operand = self.read_operand()?;
            types.push(self.module.type_id(operand));
        }
        self.annotate_operands(count);
        Ok(())
    }

    /// Annotates the last `count` operands, naming each value by its stack index.
    fn annotate_operands(&mut self, count: usize) {
        let scope = &self.scope;
        let format_operand = |operand| {
            scope.stack.binary_search(operand).map_or("later".into(), |stack_index| format!("%{stack_index}"))
        };
        let format_operands =
            || scope.operands[scope.operands.len() - count..].iter().map(format_operand).collect::<Vec<_>>().join(", ");
        if count > 0 {
            self.cursor.annotate_bytes(|| format!("  uses {}", format_operands()));
        }
    }

    #[inline]
    pub fn close_scope(&mut self, checkpoint: ScopeCheckpoint) -> Result<(), Error> {
        if self.scope.pending_uses.len() > checkpoint.pending_len {
            self.resolve_forward_references(checkpoint)?;
        }
        self.scope.stack.truncate(checkpoint.stack_len);
        Ok(())
    }

    #[cold]
    fn resolve_forward_references(&mut self, checkpoint: ScopeCheckpoint) -> Result<(), Error> {
        let len = self.scope.stack.len();
        for placeholder in self.scope.pending_uses.split_off(checkpoint.pending_len) {
            let offset = self.cursor.get_offset();
            match self.cursor.read_index(len - checkpoint.stack_len + 1, "the distance of a forward reference")? {
                FORWARD_REFERENCE => {
                    self.cursor.annotate_bytes(|| "a later value is outside this region");
                    self.scope.pending_uses.push(placeholder);
                }
                distance => {
                    let value = self.scope.stack[len - distance];
                    let expected = self.module.type_id(placeholder);
                    if self.module.type_id(value) != expected {
                        return Err(self.make_type_mismatch_error(offset, "the forward reference", expected, value));
                    }
                    self.cursor.annotate_bytes(|| format!("a later value is %{}", len - distance));
                    self.scope.resolved_placeholders.insert(placeholder, value);
                }
            }
        }
        Ok(())
    }

    pub fn replace_placeholders(&mut self) {
        let resolved = &self.scope.resolved_placeholders;
        if !resolved.is_empty() {
            self.module.replace_uses(|value| resolved.get(&value).copied().unwrap_or(value));
        }
    }
}
