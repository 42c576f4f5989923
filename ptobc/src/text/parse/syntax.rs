//! Parses the custom form by interpreting a syntax string.

use pto_schema::{Arity, Branch, Group, Step, Trait};

use super::{ParseFailure, ParseResult, Parser, RegionSyntax};
use crate::text::hooks::HOOKS;
use crate::text::operation_state::OperationState;

impl Parser<'_> {
    /// Returns whether `parse` matched. If not, restores the input position and `state`.
    #[inline]
    pub(in crate::text) fn try_parse(
        &mut self,
        state: &mut OperationState,
        parse: impl FnOnce(&mut Self, &mut OperationState) -> ParseResult<()>,
    ) -> ParseResult<bool> {
        let checkpoint = state.save_checkpoint();
        let region_count = state.regions.len();
        if self.parse_optional(|parser| parse(parser, state))?.is_some() {
            return Ok(true);
        }
        if state.regions.len() > region_count {
            return Err(ParseFailure::Error(self.convert_failure(ParseFailure::Mismatch)));
        }
        state.restore_checkpoint(checkpoint);
        Ok(false)
    }

    fn parse_branch(&mut self, state: &mut OperationState, branch: &Branch, is_repeating: bool) -> ParseResult<bool> {
        if branch.steps.is_empty() {
            Ok(true)
        } else {
            self.try_parse(state, |parser, state| parser.parse_steps(state, &branch.steps, is_repeating))
        }
    }

    /// If `is_repeating`, a variadic field consumes one element.
    pub(super) fn parse_steps(
        &mut self,
        state: &mut OperationState,
        steps: &[Step],
        is_repeating: bool,
    ) -> ParseResult<()> {
        let def = state.kind.def();
        let is_list = |groups: &[Group], group: u8| {
            !is_repeating && groups.get(usize::from(group)).is_none_or(|group| group.arity == Arity::Variadic)
        };
        for step in steps {
            match *step {
                Step::Space => {}
                Step::Punctuation(token) | Step::Keyword(token) => self.expect_token(token.as_str())?,
                Step::Operand { group, required } => {
                    self.parse_elements(required || is_repeating, is_list(&def.operands, group), |parser| {
                        parser.parse_operand(group).map(|operand| state.uses.push(operand))
                    })?
                }
                Step::OperandTypes { group, required } => {
                    self.parse_operand_types(state, group, required, is_repeating)?
                }
                Step::ResultTypes { group, required } => {
                    self.parse_elements(required || is_repeating, is_list(&def.results, group), |parser| {
                        parser.parse_type().map(|ty| state.result_types.push((group, ty)))
                    })?
                }
                Step::Signature { group } => self.parse_functional_type(state, group)?,
                Step::Attr { slot, style } => {
                    state.attrs.push((slot, self.parse_declared_attr(def.attributes[usize::from(slot)].kind, style)?));
                }
                Step::Fixed { slot, value } => {
                    state.attrs.push((slot, self.module.intern_literal(&def.attributes[usize::from(slot)], value[0])))
                }
                Step::Region { index } => {
                    let syntax = RegionSyntax { has_block: def.has(Trait::SingleBlock), ..RegionSyntax::default() };
                    let is_list = def.regions[usize::from(index)].arity == Arity::Variadic;
                    self.parse_elements(!is_list, is_list, |parser| parser.parse_region(state, syntax))?;
                }
                Step::Successor { index } => {
                    let is_list = def.successors[usize::from(index)].arity == Arity::Variadic;
                    self.parse_elements(!is_list, is_list, |parser| {
                        parser.parse_successor().map(|block| state.successors.push(block))
                    })?;
                }
                Step::AttrDict { keyword, .. } => {
                    let is_present =
                        if keyword { self.consume_token("attributes") } else { self.peek_byte() == Some(b'{') };
                    if is_present {
                        self.parse_attr_dict(state)?;
                    }
                }
                Step::Choice(branches) => self.parse_choice(state, &branches, is_repeating)?,
                Step::AnyOrder(branches) => self.parse_any_order(state, &branches)?,
                Step::Repeat(branch) => self.parse_repetitions(state, &branch[0])?,
                Step::Hook(hook) => (HOOKS[usize::from(hook)].parse)(self, state)?,
            }
        }
        Ok(())
    }

    /// Parses one element, which is optional unless `required`. If `is_list`, more may follow after commas.
    #[inline]
    fn parse_elements(
        &mut self,
        required: bool,
        is_list: bool,
        mut parse_element: impl FnMut(&mut Self) -> ParseResult<()>,
    ) -> ParseResult<()> {
        if required {
            parse_element(self)?;
        } else if self.parse_optional(&mut parse_element)?.is_none() {
            return Ok(());
        }
        while is_list
            && self.parse_optional(|parser| parser.expect_token(",").and_then(|()| parse_element(parser)))?.is_some()
        {
        }
        Ok(())
    }

    /// Parses a type for each untyped operand of `group`, or only for the next one if `is_repeating`.
    #[inline]
    pub(in crate::text) fn parse_operand_types(
        &mut self,
        state: &mut OperationState,
        group: u8,
        required: bool,
        is_repeating: bool,
    ) -> ParseResult<()> {
        let typed_count = state.operand_types.iter().filter(|entry| entry.0 == group).count();
        let untyped_count = state.count_group_uses(group).saturating_sub(typed_count);
        if untyped_count == 0 && (required || is_repeating) {
            return Err(ParseFailure::Mismatch);
        }
        for index in 0..if is_repeating { 1 } else { untyped_count } {
            if index > 0 {
                self.expect_token(",")?;
            }
            state.operand_types.push((group, self.parse_type()?));
        }
        Ok(())
    }

    /// Parses `branch` until it fails to match or consumes no input.
    fn parse_repetitions(&mut self, state: &mut OperationState, branch: &Branch) -> ParseResult<()> {
        loop {
            let start = self.get_offset();
            if !self.parse_branch(state, branch, true)? || self.get_offset() == start {
                return Ok(());
            }
        }
    }

    fn parse_choice(&mut self, state: &mut OperationState, branches: &[Branch], is_repeating: bool) -> ParseResult<()> {
        for branch in branches {
            if self.parse_branch(state, branch, is_repeating)? {
                return Ok(());
            }
        }
        Err(ParseFailure::Mismatch)
    }

    fn parse_any_order(&mut self, state: &mut OperationState, branches: &[Branch]) -> ParseResult<()> {
        let mut matched_mask = 0u64;
        let mut index = 0;
        while let Some(branch) = branches.get(index) {
            let is_match = matched_mask >> index & 1 == 0 && self.parse_branch(state, branch, false)?;
            matched_mask |= u64::from(is_match) << index;
            index = if is_match { 0 } else { index + 1 };
        }
        Ok(())
    }
}
