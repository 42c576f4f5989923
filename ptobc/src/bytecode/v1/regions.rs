//! Regions, their blocks, and the ops in those.

use pto_schema::{fields, ops};
use smallvec::SmallVec;

use super::{Reader, Writer, format_count};
use crate::bytecode::cursor::make_corruption_error_at;
use crate::bytecode::sink::Sink;
use crate::ir::{BlockId, Module, Op, OpId, Region, Signature, SignatureId, TypeId, Types};
use crate::{Error, ErrorKind};

/// The two low bits of a region's code. With `BLOCKS`, the other bits are the block count, and each block has its
/// argument types and op count. Otherwise there is one block, and the other bits are its op count.
mod layout {
    pub const BLOCKS: usize = 0;
    pub const NO_ARGUMENTS: usize = 1;
    pub const LISTED_ARGUMENTS: usize = 2;
    /// The arguments are the inputs of the function.
    pub const INPUTS: usize = 3;
}

/// The maximum number of entry block arguments implied by `function_type`. One byte can repeat a type, so this bounds
/// the module's size relative to the file's.
const MAX_IMPLIED_INPUTS: usize = 32;

/// The entry block argument types implied by `function_type`, if there are at most [`MAX_IMPLIED_INPUTS`].
fn get_implied_inputs<'m>(module: &'m Module, signature: Signature) -> Option<&'m [TypeId]> {
    if signature.kind != ops::FUNC_FUNC {
        return None;
    }
    let (inputs, _) = module.get_function_type(signature)?;
    (inputs.len() <= MAX_IMPLIED_INPUTS).then_some(inputs)
}

impl<'m> Writer<'m> {
    pub fn write_root(&mut self) -> Result<(), Error> {
        let root = self.module.root();
        self.write_isolated(root, |writer| writer.write_op(root, &[]))
    }

    /// Runs `write_content`, which must define every value that it uses.
    fn write_isolated(
        &mut self,
        op: Op,
        write_content: impl FnOnce(&mut Self) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let pending_count = self.scope.pending_uses.len();
        write_content(self)?;
        if self.scope.pending_uses.len() > pending_count {
            return Err(op.error(ErrorKind::Invalid, "uses a value that is not in scope"));
        }
        Ok(())
    }

    /// `blocks` are the blocks of the op's parent region, which its successors index.
    #[inline(always)]
    fn write_op(&mut self, op: Op<'m>, blocks: &[BlockId]) -> Result<(), Error> {
        self.write_form(op.get_signature_id(), op.operands())?;
        if op.has_regions_or_successors() {
            self.write_successors_and_regions(op, blocks)?;
        }
        self.define_values(op.results());
        Ok(())
    }

    #[inline(never)]
    fn write_successors_and_regions(&mut self, op: Op<'m>, blocks: &[BlockId]) -> Result<(), Error> {
        for &successor in op.successors() {
            let index = self
                .module
                .get_successor_index(blocks, successor)
                .ok_or_else(|| op.error(ErrorKind::Invalid, "has a successor outside its region"))?;
            self.out.write_count(index);
        }
        for &region in op.regions() {
            match op.kind() {
                ops::FUNC_FUNC => {
                    self.write_skippable(|writer| writer.write_isolated(op, |writer| writer.write_region(op, region)))?
                }
                _ => self.write_region(op, region)?,
            }
        }
        Ok(())
    }

    fn write_region(&mut self, parent: Op<'m>, region: Region) -> Result<(), Error> {
        let module = self.module;
        let checkpoint = self.scope.save_checkpoint();
        let blocks = module.blocks(region);
        if blocks.len() != 1 {
            self.out.write_count(blocks.len() << 2 | layout::BLOCKS);
        }
        for &block in blocks {
            let types: Types = module.arguments(block).map(|argument| module.type_id(argument)).collect();
            let ops = module.op_ids(block);
            if blocks.len() != 1 {
                self.write_types(&types);
                self.out.write_count(ops.len());
            } else if types.is_empty() {
                self.out.write_count(ops.len() << 2 | layout::NO_ARGUMENTS);
            } else if get_implied_inputs(module, parent.get_signature()) == Some(&types[..]) {
                self.out.write_count(ops.len() << 2 | layout::INPUTS);
            } else {
                self.out.write_count(ops.len() << 2 | layout::LISTED_ARGUMENTS);
                self.write_types(&types);
            }
            self.define_values(module.arguments(block));
            for op in ops.iter().map(|&op| module.op(op)) {
                if !self.is_dry_run
                    || op.has_regions_or_successors()
                    || self.tables.forms.get_live_index(op.get_signature_id().index()).is_none()
                {
                    self.write_op(op, blocks)?;
                }
            }
        }
        self.close_scope(checkpoint);
        Ok(())
    }
}

impl Reader<'_> {
    pub fn read_root(&mut self) -> Result<(), Error> {
        let offset = self.cursor.get_offset();
        let root = self.read_isolated(|reader| reader.read_op(&[]))?;
        if self.module.op(root).kind() != ops::BUILTIN_MODULE {
            let actual = self.module.op(root).name();
            return Err(make_corruption_error_at(
                offset,
                format!("expected `builtin.module` as the root op, found `{actual:.200}`"),
            ));
        }
        self.module.set_offset(root, offset);
        self.module.set_root(root);
        self.replace_placeholders();
        Ok(())
    }

    fn read_isolated<T>(&mut self, read_content: impl FnOnce(&mut Self) -> Result<T, Error>) -> Result<T, Error> {
        let pending_count = self.scope.pending_uses.len();
        let result = read_content(self)?;
        match self.scope.pending_uses.len() - pending_count {
            0 => Ok(result),
            count => Err(self
                .cursor
                .make_corruption_error(format!("expected no unresolved forward references, found {count}"))),
        }
    }

    /// `blocks` are the blocks of the op's parent region, which its successors index.
    #[inline(never)]
    fn read_op(&mut self, blocks: &[BlockId]) -> Result<OpId, Error> {
        let first_operand = self.scope.operands.len();
        let form = self.read_form()?;
        let Signature { region_count, successor_count, result_types, .. } = self.module.get_signature(form);
        let result_count = result_types.len();
        let op = if region_count | successor_count == 0 {
            self.module.add_op(form, &self.scope.operands[first_operand..], &[], &[])
        } else {
            self.read_compound_op(form, first_operand, blocks)?
        };
        self.scope.operands.truncate(first_operand);
        self.define_values(result_count);
        self.module
            .check_value_count(self.cursor.get_file_len())
            .map_err(|error| error.or_at(self.cursor.get_offset()))?;
        Ok(op)
    }

    fn read_compound_op(&mut self, form: SignatureId, first_operand: usize, blocks: &[BlockId]) -> Result<OpId, Error> {
        let Signature { kind, region_count, successor_count, .. } = self.module.get_signature(form);
        let mut successors = SmallVec::<[_; 2]>::new();
        let mut regions = SmallVec::<[_; 2]>::new();
        for _ in 0..successor_count {
            let index = self.cursor.read_index(blocks.len(), "a successor index")?;
            self.cursor.annotate_bytes(|| format!("  branches to block {index}"));
            successors.push(blocks[index]);
        }
        for _ in 0..region_count {
            regions.push(if kind == ops::FUNC_FUNC { self.read_function_body(form) } else { self.read_region(form) }?);
        }
        Ok(self.module.add_op(form, &self.scope.operands[first_operand..], &regions, &successors))
    }

    fn read_function_body(&mut self, function: SignatureId) -> Result<Region, Error> {
        // The filter does not apply to functions nested in the selected one.
        let function_filter = self.function_filter.take();
        let get_name = || {
            self.module[self.module.get_signature_attr(self.module.get_signature(function), fields::SYM_NAME)?]
                .as_name()
        };
        let should_read = function_filter
            .is_none_or(|function_filter| get_name().is_some_and(|name| &self.module[name] == function_filter));
        let body =
            self.read_skippable(should_read, |reader| reader.read_isolated(|reader| reader.read_region(function)));
        self.function_filter = function_filter;
        body
    }

    fn read_region(&mut self, parent: SignatureId) -> Result<Region, Error> {
        self.cursor.enter_region()?;
        let offset = self.cursor.get_offset();
        let checkpoint = self.scope.save_checkpoint();
        let code = self.cursor.read_index(usize::MAX, "a region")?;
        let region = match (code & 3, code >> 2) {
            (layout::BLOCKS, count) => self.read_block_list(count, offset)?,
            (layout, count) => {
                self.cursor.annotate_bytes(|| format!("region of {}", format_count(count, "op")));
                let block = self.module.add_block(&[]);
                match layout {
                    layout::NO_ARGUMENTS => {}
                    layout::INPUTS => {
                        let types = self.get_implied_types(parent, offset)?;
                        self.define_arguments(block, &types);
                    }
                    _ => {
                        let types = self.read_argument_types()?;
                        self.define_arguments(block, &types);
                    }
                }
                self.read_block_ops(block, count, &[block])?;
                self.module.add_region(&[block])
            }
        };
        self.close_scope(checkpoint)?;
        self.cursor.leave_region();
        Ok(region)
    }

    #[inline(never)]
    fn read_block_list(&mut self, count: usize, offset: usize) -> Result<Region, Error> {
        // A branch may precede its target, so all blocks are created first. Each takes at least one byte of the file.
        let max_count = self.file.len().saturating_sub(self.module.get_block_count());
        if count > max_count {
            let message = format!(
                "expected at most {max_count} more blocks in a file of {} bytes, found {count}",
                self.file.len()
            );
            return Err(make_corruption_error_at(offset, message));
        }
        let blocks: Vec<_> = (0..count).map(|_| self.module.add_block(&[])).collect();
        self.cursor.annotate_bytes(|| format!("region of {count} blocks"));
        for (index, &block) in blocks.iter().enumerate() {
            let types = self.read_argument_types()?;
            let op_count = self.cursor.read_count("a count of ops")?;
            self.cursor.annotate_bytes(|| format!("block {index}, of {}", format_count(op_count, "op")));
            self.define_arguments(block, &types);
            self.read_block_ops(block, op_count, &blocks)?;
        }
        Ok(self.module.add_region(&blocks))
    }

    fn get_implied_types(&self, parent: SignatureId, offset: usize) -> Result<Types, Error> {
        let signature = self.module.get_signature(parent);
        get_implied_inputs(&self.module, signature).map(Types::from_slice).ok_or_else(|| {
            let actual = match self.module.get_function_type(signature) {
                Some((inputs, _)) => format!("with {}", format_count(inputs.len(), "input")),
                None => "without a function type".into(),
            };
            let message = format!(
                "implied arguments require a `func.func` with at most {MAX_IMPLIED_INPUTS} inputs, found `{}` {actual}",
                signature.kind.name()
            );
            make_corruption_error_at(offset, message)
        })
    }

    fn read_argument_types(&mut self) -> Result<Types, Error> {
        let mut types = Types::new();
        let count = self.cursor.read_count("a count of arguments")?;
        self.read_types_into(count, &mut types, "takes")?;
        Ok(types)
    }

    fn define_arguments(&mut self, block: BlockId, types: &[TypeId]) {
        self.module.set_arguments(block, types);
        self.define_values(types.len());
    }

    #[inline(always)]
    fn read_block_ops(&mut self, block: BlockId, count: usize, blocks: &[BlockId]) -> Result<(), Error> {
        let first_op = self.open_ops.len();
        let mut remaining_count = count - self.read_cached_ops(count);
        while remaining_count > 0 {
            let offset = self.cursor.get_offset();
            let op = self.read_op(blocks)?;
            self.module.set_offset(op, offset);
            self.open_ops.push(op);
            remaining_count -= 1 + self.read_cached_ops(remaining_count - 1);
        }
        self.module.set_ops(block, &self.open_ops[first_op..]);
        self.open_ops.truncate(first_op);
        Ok(())
    }
}
