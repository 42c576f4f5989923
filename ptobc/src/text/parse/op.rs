//! Ops: the result names, followed by the generic or the custom form.

use pto_schema::{OpKind, Step, ops};

use super::cache::{CacheEntry, ScannedLine};
use super::cursor::attach_offset;
use super::older_ops::RemovedOp;
use super::{ParseFailure, ParseResult, Parser, RegionSyntax, format_excerpt, tokens};
use crate::ir::{Attr, FOREIGN_NAME, FOREIGN_PROPERTIES, OpId};
use crate::release::ReleaseInference;
use crate::text::operation_state::{OperationState, find_op_kind, make_unknown_op_error};
use crate::{ErrorKind, Release};

/// `%name` or `%name:count`
#[derive(Clone, Copy)]
struct ResultName<'s> {
    name: &'s [u8],
    offset: usize,
    count: u32,
}

impl<'s> Parser<'s> {
    /// Parses an op into the innermost open block. Nested regions recurse through this function, so the rest of the
    /// work is in separate functions to keep its stack frame small.
    pub(super) fn parse_statement(&mut self) -> ParseResult<()> {
        // Nearly every op has at most one result name, so the first is kept out of the list to avoid an allocation.
        let mut other_names = Vec::new();
        let first_name =
            if self.peek_byte() == Some(b'%') { Some(self.parse_result_names(&mut other_names)?) } else { None };
        let offset = self.get_offset();
        self.inference.current_offset = offset;
        let line = self.scan_line();
        let op = match line.and_then(|line| self.build_cached_op(line)) {
            Some(op) => op,
            None => self.parse_uncached_op(line)?,
        };
        self.finish_statement(op, offset, first_name, &other_names)
    }

    /// Parses the result names and the `=`. Returns the first name, and appends the rest to `other_names`.
    #[inline]
    fn parse_result_names(&mut self, other_names: &mut Vec<ResultName<'s>>) -> ParseResult<ResultName<'s>> {
        let first_name = self.parse_result_name()?;
        while self.peek_byte() != Some(b'=') && self.consume_token(",") {
            other_names.push(self.parse_result_name()?);
        }
        self.expect_token("=")?;
        Ok(first_name)
    }

    /// Parses any trailing location, appends `op` to the open block, and defines its result names.
    #[inline]
    fn finish_statement(
        &mut self,
        op: OpId,
        offset: usize,
        first_name: Option<ResultName<'s>>,
        other_names: &[ResultName<'s>],
    ) -> ParseResult<()> {
        attach_offset(offset, self.module.check_value_count(self.input.len()))?;
        let location = self.parse_trailing_location()?;
        self.set_op_position(op, offset, location);
        self.open_ops.push(op);

        let Some(first_name) = first_name else { return Ok(()) };
        let mut results = self.module.op(op).results();
        let named_count = other_names.iter().fold(u64::from(first_name.count), |sum, name| sum + u64::from(name.count));
        let result_count = results.len();
        let Some(mut value) = results.next().filter(|_| named_count == result_count as u64) else {
            let message =
                format!("`{}`: it has {result_count} results, but {named_count} are named", self.module.op(op).name());
            return self.fail_at(ErrorKind::Invalid, first_name.offset, message);
        };
        for result_name in std::iter::once(&first_name).chain(other_names) {
            self.define_values(result_name.name, result_name.offset, value, result_name.count)?;
            value.0 += result_name.count;
        }
        Ok(())
    }

    #[inline(never)]
    fn parse_uncached_op(&mut self, line: Option<ScannedLine<'s>>) -> ParseResult<OpId> {
        let mut state = self.state_pool.pop().unwrap_or_else(|| Box::new(OperationState::new(ops::FOREIGN)));
        let (op, evidence) = match line {
            Some(_) if self.cache.exports.is_some() => self.parse_op_with_evidence(&mut state)?,
            _ => (self.parse_op(&mut state)?, None),
        };
        if self.keep_names && state.has_explicit_default(self.module) {
            self.module.mark_explicit_default(op);
        }
        if let Some(line) = line {
            self.cache_line(line, &state, op, evidence);
        }
        self.state_pool.push(state);
        Ok(op)
    }

    #[inline(always)]
    fn parse_op(&mut self, state: &mut OperationState) -> ParseResult<OpId> {
        let offset = self.get_offset();
        if self.peek_byte() == Some(b'"') { self.parse_generic_op(state) } else { self.parse_custom_op(state) }?;
        attach_offset(offset, state.create_op(self.module, self.inference))
    }

    /// Also returns what the op implies about the release, if anything.
    #[inline(never)]
    fn parse_op_with_evidence(
        &mut self,
        state: &mut OperationState,
    ) -> ParseResult<(OpId, Option<Box<ReleaseInference>>)> {
        let earlier = *self.inference;
        *self.inference = earlier.without_evidence();
        let op = self.parse_op(state);
        let evidence = std::mem::replace(self.inference, earlier);
        self.inference.merge(&evidence);
        self.inference.current_offset = evidence.current_offset;
        // A cached op name of release 0.60 would not record its evidence again.
        if self.inference.involves_old_release() {
            self.cache.stop_exporting();
        }
        Ok((op?, evidence.has_evidence().then(|| Box::new(evidence))))
    }

    #[inline(always)]
    fn parse_result_name(&mut self) -> ParseResult<ResultName<'s>> {
        let offset = self.get_offset();
        let name = self.parse_token(tokens::lex_value_name, "a result such as `%x`")?;
        if self.peek_byte() == Some(b'=') {
            return Ok(ResultName { name, offset, count: 1 });
        }
        self.parse_result_count(name, offset)
    }

    #[cold]
    fn parse_result_count(&mut self, name: &'s [u8], offset: usize) -> ParseResult<ResultName<'s>> {
        match self.parse_optional_after(":", Self::parse_integer)?.unwrap_or(1) {
            0 => self.fail_at(ErrorKind::Syntax, offset, "expected a name for at least one result"),
            count => Ok(ResultName { name, offset, count }),
        }
    }

    fn parse_custom_op(&mut self, state: &mut OperationState) -> ParseResult<()> {
        let offset = self.get_offset();
        let name = self.parse_token(tokens::lex_identifier, "an op")?;
        let kind = match self.cache.find_entry(name, self.module) {
            Some(&CacheEntry::OpName(kind)) => kind,
            _ => match RemovedOp::from_name(name) {
                Some(removed_op) => return self.parse_removed_op(removed_op, state, offset),
                None => self.find_custom_op(name, offset)?,
            },
        };
        state.reset_state(kind);
        self.parse_custom_form(state, offset)
    }

    /// Parses what follows the name of the op that starts at `offset`.
    #[inline]
    pub(super) fn parse_custom_form(&mut self, state: &mut OperationState, offset: usize) -> ParseResult<()> {
        let kind = state.kind;
        for variant in kind.def().spellings {
            let is_match = self.try_parse(state, |parser, state| {
                parser.parse_steps(state, &variant.steps, false)?;
                parser.expect_op_end()
            })?;
            if is_match {
                if variant.old {
                    self.inference.record_syntax(Release::V0_60);
                    self.add_start_operands(state, offset);
                } else if kind.def().old.is_syntax_replaced {
                    self.inference.record_syntax(Release::V0_80);
                }
                return Ok(());
            }
        }
        let syntax = kind.def().spellings.first().map(|variant| variant.source).filter(|source| !source.contains('@'));
        let error = self
            .convert_failure(ParseFailure::Mismatch)
            .with_note(syntax.map(|syntax| format!("its syntax is: {} {syntax}", kind.name())));
        Err(ParseFailure::Error(error))
    }

    /// Rejects a syntax variant that matched only a prefix of the op's text.
    fn expect_op_end(&mut self) -> ParseResult<()> {
        match self.peek_byte() {
            Some(b',' | b':' | b'-' | b'(' | b'[' | b'{' | b'<' | b'=') => self.fail_expected("the next op"),
            _ => Ok(()),
        }
    }

    fn find_custom_op(&mut self, name: &'s [u8], offset: usize) -> ParseResult<OpKind> {
        let default_dialects: &[&str] = if name.contains(&b'.') { &[] } else { &["builtin.", "func."] };
        let default_dialect_op =
            default_dialects.iter().find_map(|dialect| OpKind::from_name(&[dialect.as_bytes(), name].concat()));
        let kind = default_dialect_op.map_or_else(|| attach_offset(offset, find_op_kind(name, self.inference)), Ok)?;
        if kind == ops::FOREIGN {
            let note = format!(
                "an op of another dialect is read in the generic form: \"{}\"(...) : (...) -> (...)",
                format_excerpt(name)
            );
            return attach_offset(offset, Err(make_unknown_op_error(name).with_note(note)));
        }
        if kind.def().spellings.is_empty() {
            return self.fail_at(ErrorKind::Syntax, offset, format!("`{}` has only the generic form", kind.name()));
        }
        self.cache.insert_entry(name, CacheEntry::OpName(kind), self.module);
        Ok(kind)
    }

    fn find_generic_op(&mut self, name: &[u8], quoted: &'s [u8], offset: usize) -> ParseResult<OpKind> {
        let kind = attach_offset(offset, find_op_kind(name, self.inference))?;
        self.cache.insert_entry(quoted, CacheEntry::OpName(kind), self.module);
        Ok(kind)
    }

    /// `"name"(operands)[successors] <{properties}> (regions) {attributes} : (types) -> types`
    fn parse_generic_op(&mut self, state: &mut OperationState) -> ParseResult<()> {
        let offset = self.get_offset();
        let name = self.parse_token(tokens::lex_string, "an op name")?;
        // The quotes distinguish this cache key from the name in a custom form.
        let quoted = &self.input[offset..self.get_offset()];
        let (kind, removed_op) = match self.cache.find_entry(quoted, self.module) {
            Some(&CacheEntry::OpName(kind)) => (kind, None),
            _ => match RemovedOp::from_name(&name) {
                Some(removed_op) => (removed_op.get_provisional_kind(), Some(removed_op)),
                None => (self.find_generic_op(&name, quoted, offset)?, None),
            },
        };
        state.reset_state(kind);
        state.is_generic = true;
        self.parse_list("(", ")", |parser| parser.parse_operand(Step::ALL).map(|operand| state.uses.push(operand)))?;
        if self.peek_byte() == Some(b'[') {
            state.successors = self.parse_list("[", "]", Self::parse_successor)?;
        }
        if state.kind == ops::FOREIGN {
            let name = self.module.intern_str(name);
            let name = self.module.intern_attr(Attr::String(name));
            state.set_attr(self.module, FOREIGN_NAME, name);
        }
        if self.consume_token("<") {
            match state.kind {
                ops::FOREIGN => {
                    let properties = self.parse_attr()?;
                    state.set_attr(self.module, FOREIGN_PROPERTIES, properties);
                }
                _ => self.parse_attr_dict(state)?,
            }
            self.expect_token(">")?;
        }
        if self.peek_byte() == Some(b'(') {
            self.parse_list("(", ")", |parser| parser.parse_region(state, RegionSyntax::default()))?;
        }
        if self.peek_byte() == Some(b'{') {
            self.parse_attr_dict(state)?;
        }
        self.expect_token(":")?;
        self.parse_functional_type(state, Step::ALL)?;
        self.add_start_operands(state, offset);
        removed_op.map_or(Ok(()), |removed_op| self.upgrade_removed_op(removed_op, state, offset))
    }

    /// Parses a function type that specifies the types of the operand `group` and of all results.
    pub(super) fn parse_functional_type(&mut self, state: &mut OperationState, group: u8) -> ParseResult<()> {
        let offset = self.get_offset();
        let initial_type_count = state.operand_types.len();
        if self.peek_byte() == Some(b'!') {
            let ty = self.parse_type()?;
            let Some((inputs, results)) = self.module[ty].as_function() else {
                return self.fail_expected("a function type");
            };
            state.operand_types.extend(inputs.iter().map(|&ty| (group, ty)));
            state.result_types.extend(results.iter().map(|&ty| (Step::ALL, ty)));
        } else {
            self.parse_list("(", ")", |parser| parser.parse_type().map(|ty| state.operand_types.push((group, ty))))?;
            self.expect_token("->")?;
            state.result_types.extend(self.parse_result_types()?.into_iter().map(|ty| (Step::ALL, ty)));
        }
        let operand_count = state.count_group_uses(group);
        let type_count = state.operand_types.len() - initial_type_count;
        if operand_count != type_count {
            return self.fail_at(
                ErrorKind::Invalid,
                offset,
                format!("expected {operand_count} operand types, found {type_count}"),
            );
        }
        Ok(())
    }
}
