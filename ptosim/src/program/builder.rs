//! Assigns slots to values, and appends the instructions of each op.

use std::sync::LazyLock;

use foldhash::HashMap;
use ptobc::ErrorKind;
use ptobc::ir::{BlockId, Module, Op, OpId, SignatureId, Type, TypeId, ValueId};
use ptobc::schema::{OpKind, Pipe, Trait, TypeKind, types};
use ptobc::target::{
    Core, REGISTER_BYTES, get_byte_size, get_core_in_mixed_kernel, get_preferred_core, is_tile, is_view,
};

use super::calls::Functions;
use super::context::CompileFunction;
use super::frame::WORD_BYTES;
use super::{Frame, Instruction, Label, OpContext, Program, Result, ValueSlot};
use crate::limits::MAX_FRAME_BYTES;
use crate::machine::{Machine, Step};
use crate::ops::scalar::Layout;
use crate::ops::tile::{TileDescriptor, ViewDescriptor};

static COMPILE_FUNCTIONS: LazyLock<HashMap<OpKind, CompileFunction>> = LazyLock::new(|| {
    crate::ops::get_entries().flat_map(|&(kinds, compile)| kinds.iter().map(move |&kind| (kind, compile))).collect()
});

/// The code of `function` and its callees for `core`, and the initial frame. If `is_mixed`, both cores run `function`.
pub fn compile_program(function: Op, core: Core, is_mixed: bool) -> Result<(Program, Frame)> {
    let mut builder = ProgramBuilder {
        module: function.module(),
        core,
        is_shared: is_mixed,
        current_op: function,
        program: Program::default(),
        initial_frame: Frame::default(),
        slots: HashMap::default(),
        pipes: HashMap::default(),
        block_labels: HashMap::default(),
        functions: Functions::default(),
    };
    builder.compile_entry_function(function)?;
    Ok((builder.program, builder.initial_frame))
}

pub struct ProgramBuilder<'m> {
    pub module: &'m Module,
    pub core: Core,
    /// Whether the current op is in a function for both cores, outside any section.
    pub is_shared: bool,
    /// The op that new instructions and errors are attributed to.
    pub current_op: Op<'m>,
    pub(super) program: Program,
    /// Contains the constants, which need no instruction.
    pub initial_frame: Frame,
    slots: HashMap<ValueId, ValueSlot>,
    pipes: HashMap<SignatureId, Option<Pipe>>,
    pub(super) block_labels: HashMap<BlockId, Label>,
    pub(super) functions: Functions<'m>,
}

impl<'m> ProgramBuilder<'m> {
    /// Rejects the current op.
    pub fn reject<T>(&self, reason: impl std::fmt::Display) -> Result<T> {
        Err(self.current_op.error(ErrorKind::Unsupported, reason))
    }

    /// Appends an instruction of the current op, on the pipe that the schema gives it.
    pub fn emit(&mut self, execute: impl Fn(&mut Machine) -> Step + Send + Sync + 'static) -> Result {
        let op = self.current_op;
        let pipe = *self.pipes.entry(op.get_signature_id()).or_insert_with(|| op.pipe());
        self.push_instruction(Box::new(execute), op.id(), pipe)
    }

    /// Like [`Self::emit`], on an explicit pipe.
    pub fn emit_on_pipe(
        &mut self,
        pipe: Option<Pipe>,
        execute: impl Fn(&mut Machine) -> Step + Send + Sync + 'static,
    ) -> Result {
        self.push_instruction(Box::new(execute), self.current_op.id(), pipe)
    }

    fn push_instruction(
        &mut self,
        execute: Box<dyn Fn(&mut Machine) -> Step + Send + Sync>,
        op: OpId,
        pipe: Option<Pipe>,
    ) -> Result {
        let is_vector_op = ptobc::target::is_vector_op(self.current_op);
        let is_control_flow = !self.current_op.regions().is_empty() || self.current_op.def().has(Trait::Terminator);
        let is_counted = !is_control_flow && self.program.instructions.last().is_none_or(|previous| previous.op != op);
        self.program.instructions.push(Instruction { execute, op, pipe, is_vector_op, is_counted });
        Ok(())
    }

    pub fn create_label(&mut self) -> Label {
        self.program.label_indices.push(usize::MAX);
        Label(self.program.label_indices.len() - 1)
    }

    /// Makes `label` refer to the next instruction.
    pub fn bind_label(&mut self, label: Label) {
        self.program.label_indices[label.0] = self.program.instructions.len();
    }

    pub fn emit_jump(&mut self, label: Label) -> Result {
        self.emit(move |machine| {
            machine.core.jump_to(label);
            Ok(())
        })
    }

    /// Copies each of `sources` to the corresponding destination, as if simultaneously.
    pub fn emit_copies(&mut self, sources: &[ValueSlot], destinations: &[ValueSlot]) -> Result {
        let pairs = sources.iter().copied().zip(destinations.iter().copied());
        let mut copies: Vec<_> = pairs.filter(|(source, destination)| source != destination).collect();
        let mut saves = Vec::new();
        for index in 0..copies.len() {
            let source = copies[index].0;
            if copies[..index].iter().any(|&(_, destination)| destination.overlaps(source)) {
                copies[index].0 = self.allocate_slot(source.get_byte_count())?;
                saves.push((source, copies[index].0));
            }
        }
        saves.extend(copies);
        if saves.is_empty() {
            return Ok(());
        }
        self.emit_on_pipe(None, move |machine| {
            for &(source, destination) in &saves {
                machine.core.frame.copy_value(source, destination);
            }
            Ok(())
        })
    }

    /// A zeroed slot that belongs to no value.
    pub fn allocate_slot(&mut self, byte_count: usize) -> Result<ValueSlot> {
        if byte_count > MAX_FRAME_BYTES - self.initial_frame.get_byte_count() {
            let message = format!("the kernel's values exceed the limit of {MAX_FRAME_BYTES} bytes");
            return Err(self.current_op.error(ErrorKind::Limit, message));
        }
        Ok(self.initial_frame.allocate_slot(byte_count))
    }

    pub fn get_value_slot(&mut self, value: ValueId) -> Result<ValueSlot> {
        if let Some(&slot) = self.slots.get(&value) {
            return Ok(slot);
        }
        let slot = self.allocate_typed_slot(self.module.type_id(value))?;
        self.slots.insert(value, slot);
        Ok(slot)
    }

    /// Discards the slots of all values, and assigns `slots`.
    pub(super) fn reset_value_slots(&mut self, slots: impl Iterator<Item = (ValueId, ValueSlot)>) {
        self.slots = slots.collect();
    }

    pub fn allocate_typed_slot(&mut self, ty: TypeId) -> Result<ValueSlot> {
        self.allocate_slot(self.get_type_byte_count(ty)?)
    }

    /// The size of a value of type `ty` in a [`Frame`].
    pub fn get_type_byte_count(&self, ty: TypeId) -> Result<usize> {
        match get_value_bytes(self.module, ty).and_then(|byte_count| usize::try_from(byte_count).ok()) {
            Some(byte_count @ 1..) => Ok(byte_count),
            _ => self.reject("the simulator cannot represent the type of one of its values"),
        }
    }

    pub fn get_value_slots(&mut self, values: impl IntoIterator<Item = ValueId>) -> Result<Vec<ValueSlot>> {
        values.into_iter().map(|value| self.get_value_slot(value)).collect()
    }

    /// Stores `value` in `slot`. If a block that was compiled earlier uses `value`, it is copied instead.
    pub fn alias_value(&mut self, value: ValueId, slot: ValueSlot) -> Result {
        let assigned_slot = *self.slots.entry(value).or_insert(slot);
        self.emit_copies(&[slot], &[assigned_slot])
    }

    /// Compiles the ops of `block`, except for its terminator, which is returned.
    pub fn compile_block(&mut self, block: BlockId) -> Result<Option<Op<'m>>> {
        let parent = self.current_op;
        let mut terminator = None;
        for op in self.module.ops(block) {
            if op.def().has(Trait::Terminator) {
                terminator = Some(op);
            } else if !self.is_for_other_core(op) {
                self.compile_op(op)?;
            }
        }
        self.current_op = parent;
        Ok(terminator)
    }

    fn is_for_other_core(&self, op: Op) -> bool {
        let get_load_core = || get_preferred_core(op).filter(|_| op.results().len() > 0);
        self.is_shared && get_core_in_mixed_kernel(op).or_else(get_load_core).is_some_and(|core| core != self.core)
    }

    fn compile_op(&mut self, op: Op<'m>) -> Result {
        self.current_op = op;
        let Some(compile) = COMPILE_FUNCTIONS.get(&op.kind()) else {
            return self.reject("the simulator does not implement this op");
        };
        let mut context = OpContext::new(self, op);
        compile(&mut context)?;
        context.check_unread_fields()
    }
}

/// The size of a value of type `ty` in a [`Frame`].
fn get_value_bytes(module: &Module, ty: TypeId) -> Option<i64> {
    let byte_count = match &module[ty] {
        &Type::VReg { lanes, element } | &Type::VmiVReg { lanes, element, .. } => {
            return lanes.checked_mul(get_byte_size(module, element)?);
        }
        Type::Mask(_) => return Some(REGISTER_BYTES / 8),
        &Type::VmiMask { lanes, .. } => return Some(lanes),
        // The state of an unaligned access has up to one register of pending bytes.
        Type::Named(types::ALIGN) => return Some(REGISTER_BYTES),
        tile if is_tile(tile) => size_of::<TileDescriptor>(),
        view if is_view(view) || view.kind() == TypeKind::MemRef => size_of::<ViewDescriptor>(),
        Type::Opaque(_) => {
            return Some(Layout::from_type(module, ty).map_or(WORD_BYTES as i64, |layout| layout.byte_count));
        }
        Type::Integer { width: 65.., .. } => return None,
        number if number.kind() == TypeKind::Vector || number.bits().is_some() => return get_byte_size(module, ty),
        _ => WORD_BYTES,
    };
    Some(byte_count as i64)
}
