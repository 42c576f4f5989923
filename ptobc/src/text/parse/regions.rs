//! Regions, blocks and their arguments.

use pto_schema::{OpKind, Trait, ops};
use smallvec::SmallVec;

use super::locations::TrailingLocation;
use super::{ParseFailure, ParseResult, Parser, attach_offset, tokens};
use crate::ir::{BlockId, Region, SignatureBuf, TypeId, Types};
use crate::text::operation_state::OperationState;
use crate::{ErrorKind, limits};

#[derive(Clone, Copy)]
pub struct Argument<'s> {
    name: &'s [u8],
    offset: usize,
    pub ty: TypeId,
    location: Option<TrailingLocation>,
}

/// The properties of a region that its op's syntax implies.
#[derive(Clone, Copy, Default)]
pub struct RegionSyntax<'a, 's> {
    /// The entry block arguments, if they precede the region in the text.
    pub arguments: &'a [Argument<'s>],
    /// `{}` is one empty block.
    pub has_block: bool,
    /// A last block without a terminator ends in `scf.yield`.
    pub has_implicit_yield: bool,
}

impl<'s> Parser<'s> {
    /// `%name`, for an argument whose type the caller sets.
    pub(in crate::text) fn parse_argument_name(&mut self) -> ParseResult<Argument<'s>> {
        let offset = self.get_offset();
        let name = self.parse_token(tokens::lex_value_name, "an argument such as `%x`")?;
        Ok(Argument { name, offset, ty: TypeId::UNSET, location: None })
    }

    /// Parses `%name: type`, then calls `parse_attrs`, then parses any trailing location.
    pub(in crate::text) fn parse_argument(
        &mut self,
        parse_attrs: impl FnOnce(&mut Self) -> ParseResult<()>,
    ) -> ParseResult<Argument<'s>> {
        let argument = self.parse_argument_name()?;
        self.expect_token(":")?;
        let ty = self.parse_type()?;
        parse_attrs(self)?;
        Ok(Argument { ty, location: self.parse_trailing_location()?, ..argument })
    }

    /// Parses a region and appends it to `state`. There is no backtracking after its `{`.
    pub(in crate::text) fn parse_region(
        &mut self,
        state: &mut OperationState,
        syntax: RegionSyntax<'_, 's>,
    ) -> ParseResult<()> {
        let offset = self.get_offset();
        self.expect_token("{")?;
        attach_offset(offset, limits::check_region_depth(self.scopes.get_depth()))?;
        if self.scopes.get_depth() == limits::REGION_DEPTH {
            self.max_depth_offset.get_or_insert(offset);
        }
        self.scopes.open_scope(state.kind.def().has(Trait::Isolated));
        let region = self
            .parse_blocks(state.kind, syntax, offset)
            .map_err(|failure| ParseFailure::Error(self.convert_failure(failure)))?;
        state.regions.push(region);
        self.close_scope()
    }

    fn parse_blocks(&mut self, parent: OpKind, syntax: RegionSyntax<'_, 's>, offset: usize) -> ParseResult<Region> {
        let mut blocks = SmallVec::<[_; 4]>::new();
        let has_implicit_block = syntax.has_block || syntax.has_implicit_yield;
        if !syntax.arguments.is_empty()
            || self.peek_byte() != Some(b'^') && (has_implicit_block || self.peek_byte() != Some(b'}'))
        {
            if self.peek_byte() == Some(b'^') {
                return self.fail_at(
                    ErrorKind::Syntax,
                    self.get_offset(),
                    "expected an op: the entry block's arguments are already declared",
                );
            }
            blocks.push(self.module.add_block(&[]));
            self.parse_block(parent, blocks[0], syntax, offset)?;
        }
        while !self.consume_token("}") {
            let block = self.parse_block_label(true)?;
            let arguments = match self.peek_byte() {
                Some(b'(') => self.parse_list("(", ")", |parser| parser.parse_argument(|_| Ok(())))?,
                _ => Vec::new(),
            };
            self.expect_token(":")?;
            self.parse_block(parent, block, RegionSyntax { arguments: &arguments, ..syntax }, offset)?;
            blocks.push(block);
        }
        Ok(self.module.add_region(&blocks))
    }

    fn parse_block(
        &mut self,
        parent: OpKind,
        block: BlockId,
        syntax: RegionSyntax<'_, 's>,
        region_offset: usize,
    ) -> ParseResult<()> {
        let types: Types = syntax.arguments.iter().map(|argument| argument.ty).collect();
        self.module.set_arguments(block, &types);
        for (argument, value) in syntax.arguments.iter().zip(self.module.arguments(block)) {
            self.define_values(argument.name, argument.offset, value, 1)?;
            self.set_argument_position(value, argument.offset, argument.location);
        }
        let first_op_index = self.open_ops.len();
        if parent == ops::BUILTIN_MODULE {
            self.parse_module_statements()?;
        }
        while !matches!(self.peek_byte(), Some(b'}' | b'^') | None) {
            self.parse_statement()?;
        }
        let is_terminated = self.open_ops[first_op_index..]
            .last()
            .is_some_and(|&last| self.module.op(last).def().has(Trait::Terminator));
        if syntax.has_implicit_yield && !is_terminated && self.peek_byte() == Some(b'}') {
            self.add_implicit_yield(region_offset);
        }
        self.module.set_ops(block, &self.open_ops[first_op_index..]);
        self.open_ops.truncate(first_op_index);
        Ok(())
    }

    fn add_implicit_yield(&mut self, offset: usize) {
        let signature = self.module.intern_signature(&mut SignatureBuf::new(ops::SCF_YIELD));
        let op = self.module.add_op(signature, &[], &[], &[]);
        self.set_op_position(op, offset, None);
        self.open_ops.push(op);
    }
}
