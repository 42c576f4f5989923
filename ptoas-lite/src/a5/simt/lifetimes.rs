//! Liveness of persistent fragments: the used elements of each, and the sections in which it is live.
//!
//! The first section that accesses a fragment must store every element that is ever used. The fragment is then live
//! until the end of the block that contains that section.

use std::collections::BTreeSet;
use std::ops::Range;

use foldhash::{HashMap, HashSet};
use ptobc::Error;
use ptobc::ir::{Attr, BlockId, Module, Op, OpId, StrId, Type, TypeId, ValueId};
use ptobc::schema::{fields, ops, types};
use ptobc::target::{PERSISTENT_SLOTS, get_byte_size};

use super::{get_thread_dimensions, is_fragment};
use crate::analysis::scalar;
use crate::make_unsupported_error;

pub struct Fragment {
    pub allocation: OpId,
    pub element_type: TypeId,
    length: i64,
    /// The elements that its first section stores.
    pub stored_elements: BTreeSet<i64>,
    first_section: Option<OpId>,
    /// A launch after `first_section` that does not preserve the fragment, and so may overwrite its registers.
    clobbering_launch: Option<OpId>,
    /// Whether the current statement of the block that contains `first_section` accesses the fragment.
    was_used: bool,
}

pub struct Section {
    pub id: OpId,
    /// The indices of the fragments that are live on entry and on exit.
    pub live_in: Vec<usize>,
    pub live_out: Vec<usize>,
}

#[derive(Default)]
pub struct Lifetimes {
    pub fragments: Vec<Fragment>,
    pub sections: Vec<Section>,
    /// For each pointer into a fragment: the fragment index and the byte offset.
    pub pointers: HashMap<ValueId, (usize, i64)>,
    /// For each load or store: the fragment index and the element indices.
    pub accesses: HashMap<OpId, (usize, Range<i64>)>,
    live_fragments: Vec<usize>,
}

impl Lifetimes {
    /// `entry_names` has the names of the `pto.simt_entry` functions.
    pub fn analyze_function(function: Op, entry_names: &HashSet<StrId>) -> Result<Self, Error> {
        let mut lifetimes = Self::default();
        for block in function.blocks() {
            lifetimes.visit_block(function, block, None, entry_names)?;
        }
        Ok(lifetimes)
    }

    fn visit_block(
        &mut self,
        parent: Op,
        block: BlockId,
        section: Option<Op>,
        entry_names: &HashSet<StrId>,
    ) -> Result<(), Error> {
        let module = parent.module();
        let outer_live_count = self.live_fragments.len();
        for op in module.ops(block) {
            if is_fragment(op) {
                self.record_allocation(op, section.is_some())?;
            } else if op.operands().iter().any(|operand| self.pointers.contains_key(operand)) {
                self.visit_pointer_use(op, section.filter(|section| section.id() == parent.id()))?;
            } else if op.kind() == ops::FUNC_CALL
                && op.attr(fields::CALLEE).and_then(Attr::as_name).is_some_and(|name| entry_names.contains(&name))
            {
                for &index in &self.live_fragments {
                    self.fragments[index].clobbering_launch = Some(op.id());
                }
            }
            if op.kind() == ops::PTO_SECTION_SIMT {
                self.visit_section(op, entry_names)?;
            } else {
                for nested in op.blocks() {
                    self.visit_block(op, nested, section, entry_names)?;
                }
            }
            if section.is_none() {
                self.check_clobbers(module, outer_live_count)?;
            }
        }
        if section.is_none() {
            self.live_fragments.truncate(outer_live_count);
        }
        Ok(())
    }

    /// Rejects a launch that may overwrite a live fragment, other than the first `outer_live_count`, before a use.
    /// Runs after each whole statement, since in a loop a later launch precedes the uses of the next iteration.
    fn check_clobbers(&mut self, module: &Module, outer_live_count: usize) -> Result<(), Error> {
        for &index in self.live_fragments.iter().skip(outer_live_count) {
            let fragment = &mut self.fragments[index];
            if fragment.was_used
                && let Some(launch) = fragment.clobbering_launch
            {
                let message = "this launch may overwrite a persistent fragment that is still in use; make it a section";
                return Err(make_unsupported_error(module.op(launch), message));
            }
            fragment.was_used = false;
        }
        Ok(())
    }

    fn visit_section(&mut self, op: Op, entry_names: &HashSet<StrId>) -> Result<(), Error> {
        let live_in = self.live_fragments.clone();
        let mut first_sections = live_in.iter().filter_map(|&index| self.fragments[index].first_section);
        if first_sections.any(|first| get_thread_dimensions(op.module().op(first)) != get_thread_dimensions(op)) {
            return Err(make_unsupported_error(
                op,
                "needs the same thread dimensions as the section that first stores a persistent fragment",
            ));
        }
        for body in op.blocks() {
            self.visit_block(op, body, Some(op), entry_names)?;
        }
        if !self.live_fragments.is_empty() {
            if let Some(slot_op) = op.children().find(|op| matches!(op.kind(), ops::PTO_KEEP | ops::PTO_RESUME)) {
                return Err(make_unsupported_error(
                    slot_op,
                    "cannot share a section with a persistent fragment, which uses the same slots",
                ));
            }
            self.sections.push(Section { id: op.id(), live_in, live_out: self.live_fragments.clone() });
        }
        Ok(())
    }

    fn record_allocation(&mut self, op: Op, in_section: bool) -> Result<(), Error> {
        let module = op.module();
        let fits_slot = |ty: &TypeId| {
            matches!(
                module[*ty],
                Type::Integer { width: 1..=64, .. } | Type::Named(types::F16 | types::BF16 | types::F32)
            )
        };
        let length = op.operand(fields::COUNT).and_then(|count| scalar::get_constant(module, count));
        let element_type = op.type_attr(fields::ELEM_TYPE).filter(fits_slot);
        let Some((element_type, length)) = element_type.zip(length).filter(|_| !in_section) else {
            let message = "a persistent fragment must be allocated outside any section, with a constant number of \
                integer, `f16`, `bf16` or `f32` elements";
            return Err(make_unsupported_error(op, message));
        };
        self.pointers.extend(op.results().map(|pointer| (pointer, (self.fragments.len(), 0))));
        let fragment = Fragment {
            allocation: op.id(),
            element_type,
            length,
            stored_elements: BTreeSet::new(),
            first_section: None,
            clobbering_launch: None,
            was_used: false,
        };
        self.fragments.push(fragment);
        Ok(())
    }

    /// Visits `op`, which uses a pointer into a fragment. `section` is the parent of `op`, if that is a section.
    fn visit_pointer_use(&mut self, op: Op, section: Option<Op>) -> Result<(), Error> {
        let get_pointer = |name| self.pointers.get(&op.operand(name)?).copied();
        match (op.kind(), get_pointer(fields::BASE).or(get_pointer(fields::ADDRESS)), section) {
            (ops::LLVM_GETELEMENTPTR, Some((fragment, base_offset)), _) => {
                let offset = get_constant_offset(op).and_then(|offset| offset.checked_add(base_offset));
                let offset = offset
                    .ok_or_else(|| make_unsupported_error(op, "needs one constant index into a persistent fragment"))?;
                self.pointers.extend(op.results().map(|pointer| (pointer, (fragment, offset))));
                Ok(())
            }
            (ops::LLVM_LOAD | ops::LLVM_STORE, Some((fragment, offset)), Some(section)) => {
                self.record_access(op, section, fragment, offset).map_err(|message| make_unsupported_error(op, message))
            }
            _ => Err(make_unsupported_error(
                op,
                "a persistent fragment can only be loaded and stored, in a section and outside its branches",
            )),
        }
    }

    fn record_access(&mut self, op: Op, section: Op, index: usize, offset: i64) -> Result<(), &'static str> {
        let module = op.module();
        let fragment = &mut self.fragments[index];
        let ty = op
            .field_type(fields::VALUE)
            .filter(|ty| *ty.element().map_or(*ty, |lane| &module[lane]) == module[fragment.element_type]);
        let lane_count = ty.ok_or("must have the element type of its persistent fragment")?.lanes().unwrap_or(1);
        let element_bytes = get_byte_size(module, fragment.element_type).unwrap_or(1);
        let elements = offset / element_bytes..(offset / element_bytes).saturating_add(lane_count);
        if offset < 0 || offset % element_bytes != 0 || elements.end > fragment.length || lane_count > PERSISTENT_SLOTS
        {
            return Err("must cover whole elements within its persistent fragment");
        }
        if fragment.first_section.is_none() {
            fragment.first_section = Some(section.id());
            self.live_fragments.push(index);
        }
        if fragment.first_section == Some(section.id()) && op.kind() == ops::LLVM_STORE {
            fragment.stored_elements.extend(elements.clone());
        }
        if !self.live_fragments.contains(&index)
            || !elements.clone().all(|element| fragment.stored_elements.contains(&element))
        {
            return Err("uses an element that the first section of its persistent fragment may not have stored");
        }
        if self.live_fragments.len() as i64 > PERSISTENT_SLOTS {
            return Err(TOO_MANY_REGISTERS_ERROR);
        }
        fragment.was_used = true;
        self.accesses.insert(op.id(), (index, elements));
        Ok(())
    }
}

pub const TOO_MANY_REGISTERS_ERROR: &str =
    "the kernel's persistent fragments need more registers than a thread can preserve between sections";

/// The byte offset that an `llvm.getelementptr` adds, if it is constant.
fn get_constant_offset(op: Op) -> Option<i64> {
    let module = op.module();
    let index =
        match (&module.ints(op.attr(fields::RAW_CONSTANT_INDICES)?)?[..], op.operand_group(fields::DYNAMIC_INDICES)) {
            ([_], &[dynamic_index]) => scalar::get_constant(module, dynamic_index)?,
            (&[index], _) => index,
            _ => return None,
        };
    index.checked_mul(get_byte_size(module, op.type_attr(fields::ELEM_TYPE)?)?)
}
