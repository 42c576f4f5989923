//! The text printer.

mod attrs;
mod cache;
mod float;
mod names;
mod size_bound;
mod syntax;
mod template;
mod types;

use std::io;

use pto_schema::{OpKind, Trait, ops};

pub(super) use self::attrs::IdentifierOrString;
use self::cache::PrintCache;
use self::names::NameState;
pub(crate) use self::size_bound::may_print_more_than;
pub(crate) use self::template::format_merged_dictionary;
pub(super) use self::template::{Placeholder, RegionStyle, TemplateBuilder};
pub use self::types::Shown;
use crate::ir::{AttrId, BlockId, Module, Op, Region, ValueId};

#[derive(Clone, Copy, Debug, Default)]
pub struct PrintOptions {
    /// MLIR's generic form, with values renumbered.
    pub generic: bool,
    pub locations: bool,
}

/// The text of a verified module. [`check_limits`](super::check_limits) checks its size against the input limits.
pub fn print(module: &Module, options: PrintOptions) -> String {
    let mut printer = Printer::new(module, options, None);
    printer.print_file();
    printer.output
}

/// Like [`print()`], but streams the text to `sink` in chunks, which bounds memory use.
pub fn write(module: &Module, options: PrintOptions, sink: &mut dyn io::Write) -> io::Result<()> {
    let mut printer = Printer::new(module, options, Some(sink));
    printer.print_file();
    printer.flush_output();
    printer.status
}

const FLUSH_THRESHOLD_BYTES: usize = 1 << 16;
const TYPICAL_LINE_BYTES: usize = 192;

struct Printer<'m, 'w> {
    module: &'m Module,
    options: PrintOptions,
    output: String,
    sink: Option<&'w mut dyn io::Write>,
    /// The length at which `output` is flushed to `sink`.
    flush_threshold: usize,
    status: io::Result<()>,
    indent: usize,
    names: NameState<'m>,
    cache: PrintCache,
}

impl<'m, 'w> Printer<'m, 'w> {
    fn new(module: &'m Module, options: PrintOptions, sink: Option<&'w mut dyn io::Write>) -> Self {
        Self {
            module,
            options,
            output: String::with_capacity((module.get_op_count() * TYPICAL_LINE_BYTES).min(2 * FLUSH_THRESHOLD_BYTES)),
            flush_threshold: if sink.is_some() { FLUSH_THRESHOLD_BYTES } else { usize::MAX },
            sink,
            status: Ok(()),
            indent: 0,
            names: NameState::new(module, options.generic),
            cache: PrintCache::new(module),
        }
    }

    fn print_file(&mut self) {
        self.print_op(self.module.root(), ops::BUILTIN_MODULE);
        self.output.push('\n');
    }

    fn flush_output(&mut self) {
        if let Some(sink) = &mut self.sink {
            if self.status.is_ok() {
                self.status = sink.write_all(self.output.as_bytes());
            }
            self.output.clear();
        }
    }

    fn print_newline(&mut self) {
        const SPACES: &str = "                                ";
        if self.output.len() >= self.flush_threshold {
            self.flush_output();
        }
        self.output.push('\n');
        for _ in 0..self.indent / SPACES.len() {
            self.output.push_str(SPACES);
        }
        self.output.push_str(&SPACES[..self.indent % SPACES.len()]);
    }

    fn print_op(&mut self, op: Op<'m>, parent: OpKind) {
        self.names.print_result_names(op, &mut self.output);
        let template = self.cache.take_template(op, self.options.generic);
        let outer_scope = if op.def().has(Trait::Isolated) { self.names.enter_isolated(op) } else { None };
        // The default dialect's prefix is omitted: `builtin.` directly in a module, `func.` directly in a function.
        let mut copied_len = match parent {
            ops::BUILTIN_MODULE if template.text.starts_with("builtin.module") => "builtin.".len(),
            ops::FUNC_FUNC if template.text.starts_with("func.") => "func.".len(),
            _ => 0,
        };
        for &(offset, placeholder) in &template.placeholders {
            self.output.push_str(&template.text[copied_len..offset]);
            copied_len = offset + self.fill_placeholder(op, placeholder);
            // A single line can exceed memory: its size is up to the name length times the operand count.
            if self.output.len() >= self.flush_threshold {
                self.flush_output();
            }
            if self.status.is_err() {
                break;
            }
        }
        self.output.push_str(&template.text[copied_len..]);
        if let Some(outer_scope) = outer_scope {
            self.names.leave_isolated(outer_scope);
        }
        self.print_location(self.module.location(op.id()));
        self.cache.release_template(op, template);
    }

    /// Returns the number of bytes of template text to skip.
    #[inline]
    fn fill_placeholder(&mut self, op: Op<'m>, placeholder: Placeholder) -> usize {
        match placeholder {
            Placeholder::Operand(index) => self.names.print_value_name(op.operands()[index], &mut self.output),
            Placeholder::Argument(argument) => self.names.print_argument_name(argument, true, &mut self.output),
            Placeholder::ArgumentLocation(argument) => self.print_location(self.module.argument_location(argument)),
            Placeholder::Successor(index) => self.names.print_block_name(op.successors()[index], &mut self.output),
            Placeholder::Region(index, style) => self.print_region(op, op.regions()[index], style),
            Placeholder::NewLine => self.print_newline(),
            Placeholder::SkipIf(condition, length) => return if condition(op) { length } else { 0 },
        }
        0
    }

    #[inline]
    fn print_location(&mut self, location: Option<AttrId>) {
        match location {
            _ if !self.options.locations => {}
            Some(location) => self.cache.print_location(self.module, location, &mut self.output),
            None if self.options.generic => self.output.push_str(" loc(unknown)"),
            None => {}
        }
    }

    fn print_region(&mut self, op: Op<'m>, region: Region, style: RegionStyle) {
        let blocks = self.module.blocks(region);
        let scope_start = self.names.enter_region();
        self.output.push('{');
        for (index, &block) in blocks.iter().enumerate() {
            let mut ops = self.module.op_ids(block);
            let has_arguments = self.module.arguments(block).len() > 0;
            if index > 0 || has_arguments && !style.arguments_printed || ops.is_empty() && !style.implies_block {
                self.print_block_header(block, index == 0);
            }
            if let Some((&last, preceding_ops)) = ops.split_last()
                && style.implies_yield
                && self.is_implied_yield(self.module.op(last))
            {
                ops = preceding_ops;
            }
            self.indent += 2;
            for &child in ops {
                if self.status.is_err() {
                    break;
                }
                self.print_newline();
                self.print_op(self.module.op(child), op.kind());
            }
            self.indent -= 2;
        }
        self.print_newline();
        self.output.push('}');
        self.names.leave_region(scope_start, region);
    }

    fn is_implied_yield(&self, op: Op) -> bool {
        op.kind() == ops::SCF_YIELD
            && op.operands().is_empty()
            && op.get_signature().extra.is_none()
            && !(self.options.locations && self.module.location(op.id()).is_some())
    }

    fn print_block_header(&mut self, block: BlockId, is_entry: bool) {
        self.print_newline();
        self.names.print_block_name(block, &mut self.output);
        let arguments: Vec<ValueId> = self.module.arguments(block).collect();
        for (index, &argument) in arguments.iter().enumerate() {
            self.output.push_str(if index == 0 { "(" } else { ", " });
            self.names.print_argument_name(argument, is_entry, &mut self.output);
            self.output.push_str(": ");
            self.output.push_str(self.cache.get_type_text(self.module, self.module.type_id(argument)));
            self.print_location(self.module.argument_location(argument));
        }
        self.output.push_str(if arguments.is_empty() { ":" } else { "):" });
    }
}
