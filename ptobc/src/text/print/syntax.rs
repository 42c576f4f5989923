//! Prints the custom form by interpreting a syntax string.

use std::ops::Range;

use pto_schema::{Anchor, Arity, Branch, Step, Trait};

use super::cache::PrintCache;
use super::template::{Placeholder, RegionStyle, Template, TemplateBuilder};
use crate::ir::{Attr, AttrId, Op, TypeId};
use crate::rules::{EnclosingContext, Evaluator};
use crate::text::SEGMENTS_ATTR;
use crate::text::hooks::HOOKS;

/// Returns `None` if `op` has no custom form, or the custom form cannot represent all of its fields.
pub fn build_custom_template(op: Op, cache: &mut PrintCache) -> Option<Template> {
    let def = op.def();
    let signature = op.get_signature();
    let steps = def.spellings.first()?.steps;
    if def
        .custom_when
        .is_some_and(|condition| !Evaluator::new(op, EnclosingContext::for_root(op.module())).is_satisfied(&condition))
    {
        return None;
    }
    let mut builder = TemplateBuilder::new(op, cache);
    // `attr-dict` contains the attributes that no other step prints. If it precedes such a step, a second pass is
    // needed.
    for _ in 0..2 {
        let previously_printed = builder.printed_attrs;
        builder.template.text.clear();
        builder.template.placeholders.clear();
        builder.printed_result_count = 0;
        builder.printed_before_dictionary = None;
        builder.print_text(&def.name);
        if !matches!(steps.first(), Some(Step::Punctuation(open)) if ["(", "[", "<", "{"].contains(&open.as_str())) {
            builder.print_space();
        }
        builder.print_steps(&steps, None);
        if builder.printed_before_dictionary.is_none_or(|printed| printed | previously_printed == builder.printed_attrs)
        {
            break;
        }
    }
    builder.trim_trailing_space();
    let printed_operand_count = builder
        .template
        .placeholders
        .iter()
        .filter(|(_, placeholder)| matches!(placeholder, Placeholder::Operand(_)))
        .count();
    let single_result_count = def.results.iter().filter(|group| group.arity == Arity::One).count();
    let are_attrs_printed = builder.printed_before_dictionary.is_some()
        || signature.extra.is_none()
            && builder.collect_declared_entries(|slot, attr| builder.is_unprinted_attr(slot, attr, false)).is_empty();
    let is_complete = printed_operand_count == op.operands().len()
        && builder.printed_result_count + single_result_count >= op.results().len()
        && are_attrs_printed;
    if is_complete && !builder.needs_generic_form { Some(builder.template) } else { None }
}

impl<'m> TemplateBuilder<'m, '_> {
    /// Within a repeated group, `iteration` selects one element of each field.
    fn print_steps(&mut self, steps: &[Step], iteration: Option<usize>) {
        let op = self.op;
        let signature = self.op.get_signature();
        for step in steps {
            match *step {
                Step::Space => self.print_space(),
                Step::Keyword(keyword) => self.print_text(&keyword),
                Step::Punctuation(token) => {
                    if [",", ")", "]"].contains(&token.as_str()) {
                        self.trim_trailing_space();
                    }
                    self.print_text(&token);
                }
                Step::Operand { group, required } => {
                    let range = select_iteration(self.get_operand_range(group), iteration);
                    self.needs_generic_form |= range.is_empty() && (required || iteration.is_some());
                    self.print_operands(range);
                }
                Step::OperandTypes { group, .. } => self
                    .print_types(&signature.operand_types[select_iteration(self.get_operand_range(group), iteration)]),
                Step::ResultTypes { group, required } => {
                    let range = select_iteration(self.get_result_range(group), iteration);
                    self.needs_generic_form |= range.is_empty() && required;
                    if op.def().results.get(usize::from(group)).is_none_or(|group| group.arity != Arity::One) {
                        self.printed_result_count += range.len();
                    }
                    self.print_types(&signature.result_types[range]);
                }
                Step::Signature { group } => {
                    self.mark_all_results_printed();
                    self.print_functional_type(&signature.operand_types[self.get_operand_range(group)]);
                }
                Step::Attr { slot, style } => {
                    self.printed_attrs |= 1 << slot;
                    match signature.attrs[usize::from(slot)] {
                        Some(attr) => self.print_display(self.module.display_declared_attr(
                            attr,
                            op.def().attributes[usize::from(slot)].kind,
                            style,
                        )),
                        None => self.needs_generic_form = true,
                    }
                }
                Step::Fixed { slot, value } => {
                    self.printed_attrs |= 1 << slot;
                    self.needs_generic_form |= !self.is_present(Anchor::Fixed(slot, value[0]), None);
                }
                Step::Region { index } => {
                    let implies_block = op.def().has(Trait::SingleBlock);
                    self.print_comma_separated(
                        get_slot_range(&op.def().regions, index, op.regions().len()),
                        |builder, index| {
                            builder.needs_generic_form |= implies_block && op.entry_block(index).is_none();
                            builder.add_placeholder(Placeholder::Region(
                                index,
                                RegionStyle { implies_block, ..RegionStyle::default() },
                            ));
                        },
                    );
                }
                Step::Successor { index } => {
                    self.print_comma_separated(
                        get_slot_range(&op.def().successors, index, op.successors().len()),
                        |builder, index| builder.add_placeholder(Placeholder::Successor(index)),
                    );
                }
                Step::AttrDict { defaults, unsorted: true, .. } => {
                    let mut entries = self.take_remaining_attrs(defaults);
                    entries.sort_by_key(|entry| op.def().attr_slot(entry.0));
                    self.print_unsorted_dictionary("", entries, "");
                }
                Step::AttrDict { defaults, segments, keyword, .. } => self.print_attr_dict(defaults, segments, keyword),
                Step::Choice(branches) => {
                    match branches.iter().find(|branch| self.is_present(branch.anchor, iteration)) {
                        Some(&Branch { steps, anchor: Anchor::Written(slot) })
                            if !self.is_present(Anchor::Attr(slot), iteration) =>
                        {
                            self.print_unless(
                                |op| !op.module().has_explicit_default(op.id()),
                                |builder| builder.print_steps(&steps, iteration),
                            );
                        }
                        Some(branch) => self.print_steps(&branch.steps, iteration),
                        None => self.needs_generic_form = true,
                    }
                }
                Step::AnyOrder(branches) => {
                    for Branch { steps, anchor } in branches {
                        if self.is_present(*anchor, iteration) {
                            self.print_steps(steps, iteration);
                        }
                    }
                }
                Step::Repeat(branch) => {
                    let Branch { steps, anchor } = branch[0];
                    let iteration_count = (0..op.operands().len() + op.results().len())
                        .take_while(|&iteration| self.is_present(anchor, Some(iteration)))
                        .count();
                    for iteration in 0..iteration_count {
                        self.print_steps(&steps, Some(iteration));
                    }
                }
                Step::Hook(hook) => (HOOKS[usize::from(hook)].print)(self),
            }
        }
    }

    /// For a hook that prints the types of optional or variadic results.
    pub fn mark_all_results_printed(&mut self) {
        self.printed_result_count = self.op.results().len();
    }

    fn get_operand_range(&self, group: u8) -> Range<usize> {
        if group == Step::ALL {
            0..self.op.operands().len()
        } else {
            self.op.get_signature().operand_range(group.into())
        }
    }

    fn get_result_range(&self, group: u8) -> Range<usize> {
        if group == Step::ALL { 0..self.op.results().len() } else { self.op.get_signature().result_range(group.into()) }
    }

    fn is_present(&self, anchor: Anchor, iteration: Option<usize>) -> bool {
        let get_attr = |slot: u8| self.op.get_signature().attrs[usize::from(slot)];
        match anchor {
            Anchor::Nothing => true,
            Anchor::Operand(group) => !select_iteration(self.get_operand_range(group), iteration).is_empty(),
            Anchor::Result(group) => !select_iteration(self.get_result_range(group), iteration).is_empty(),
            Anchor::Attr(slot) => get_attr(slot).is_some_and(|attr| !self.is_default(slot.into(), attr)),
            Anchor::Written(slot) => get_attr(slot).is_some(),
            Anchor::Fixed(slot, value) => get_attr(slot).is_some_and(|attr| self.module.equals_literal(attr, value)),
            Anchor::Region(index) => self.op.entry_block(index.into()).is_some(),
        }
    }

    fn is_default(&self, slot: usize, attr: AttrId) -> bool {
        self.op.def().attributes[slot].default.is_some_and(|default| self.module.equals_literal(attr, default))
    }

    fn is_unprinted_attr(&self, slot: usize, attr: AttrId, with_defaults: bool) -> bool {
        self.printed_attrs >> slot & 1 == 0 && (with_defaults || !self.is_default(slot, attr))
    }

    /// Prints the attributes that no other step prints.
    pub fn print_attr_dict(&mut self, with_defaults: bool, with_segments: bool, with_keyword: bool) {
        let mut entries = self.take_remaining_attrs(with_defaults);
        if with_segments {
            entries.extend(self.get_segments_entry());
        }
        self.print_dictionary(if with_keyword { "attributes " } else { "" }, entries, "");
    }

    /// Returns the entries of `attr-dict`, which the caller must print.
    pub fn take_remaining_attrs(&mut self, with_defaults: bool) -> Vec<(&'m [u8], Option<AttrId>)> {
        self.printed_before_dictionary = Some(self.printed_attrs);
        let mut entries = self.collect_declared_entries(|slot, attr| self.is_unprinted_attr(slot, attr, with_defaults));
        entries.extend(self.iter_extra_entries());
        if self.op.def().has(Trait::NotedSegments) {
            entries.retain(|entry| entry.0 != SEGMENTS_ATTR.as_bytes());
            self.needs_generic_form |= !self.has_matching_segment_sizes();
        }
        entries
    }

    fn has_matching_segment_sizes(&self) -> bool {
        let Some(stored_sizes @ Attr::DenseArray { element: TypeId::I32, .. }) = self.op.attr(SEGMENTS_ATTR) else {
            return false;
        };
        let sizes = (0..self.op.def().operands.len()).map(|group| self.op.get_group_operands(group).len() as i64);
        self.module.ints(stored_sizes).is_some_and(|stored_sizes| sizes.eq(stored_sizes))
    }
}

fn select_iteration(range: Range<usize>, iteration: Option<usize>) -> Range<usize> {
    iteration.map_or(range.clone(), |iteration| {
        (range.start + iteration).min(range.end)..(range.start + iteration + 1).min(range.end)
    })
}

/// The indices of the regions or successors of `declared[index]`. Only the last declaration may be variadic.
fn get_slot_range(declared: &[pto_schema::Slot], index: u8, total_count: usize) -> Range<usize> {
    let index = usize::from(index);
    index..if declared[index].arity == Arity::Variadic { total_count } else { index + 1 }
}
