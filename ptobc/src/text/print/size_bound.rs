//! Upper bounds on the size of a module's text, which cost far less than printing it.

use super::PrintOptions;
use super::cache::PrintCache;
use super::template::{Placeholder, Template};
use crate::ir::{Attr, AttrId, Module, Op, Type};
use crate::limits;

/// The keywords and indentation of an op or a block.
const LINE_BYTES: u64 = 1 << 10;
/// The keywords of a type or attribute, without its components and lists of numbers.
const NODE_BYTES: u64 = 1 << 8;
/// A 64-bit number with its separator; also a generated value name, or `loc(unknown)`.
const NUMBER_BYTES: u64 = 24;
/// The indentation that one region adds.
const INDENT_BYTES: u64 = 4;

/// False if the text of `module` has at most `max_bytes`.
pub(crate) fn may_print_more_than(module: &Module, options: PrintOptions, max_bytes: u64) -> bool {
    let mut estimator = SizeEstimator::new(module, options);
    !estimator.fits_by_counts(max_bytes) && estimator.bound_op(module.root(), 0) > max_bytes
}

struct SizeEstimator<'m> {
    module: &'m Module,
    options: PrintOptions,
    /// The maximum text bytes for each unit of an expanded size.
    bytes_per_size_unit: u64,
    /// The maximum bytes of a value or block name.
    name_bytes: u64,
    cache: PrintCache,
    /// By signature, for ops without regions: the bytes apart from indentation and location, and the line count.
    template_sizes: Vec<Option<(u64, u64)>>,
}

impl<'m> SizeEstimator<'m> {
    fn new(module: &'m Module, options: PrintOptions) -> Self {
        let type_numbers = module.iter_types().filter_map(Type::shape).map(|shape| 2 * shape.len());
        let attr_numbers = module.iter_attrs().map(|attr| match attr {
            Attr::Strided(layout) => layout.strides.len(),
            Attr::WideInt { .. } => limits::INTEGER_WIDTH as usize / 64,
            _ => 0,
        });
        let max_node_bytes = NODE_BYTES + NUMBER_BYTES * type_numbers.chain(attr_numbers).max().unwrap_or(0) as u64;
        Self {
            module,
            options,
            bytes_per_size_unit: max_node_bytes.div_ceil(Module::NODE_EXPANDED_SIZE),
            name_bytes: NUMBER_BYTES + module.get_max_value_name_length() as u64,
            cache: PrintCache::default(),
            template_sizes: Vec::new(),
        }
    }

    /// A bound from the module's totals. It allows about 2 KB for each op, so it decides all but very large modules.
    fn fits_by_counts(&self, max_bytes: u64) -> bool {
        let line_count = (self.module.get_op_count() + self.module.get_block_count()) as u64;
        let structure_bytes = LINE_BYTES * line_count + self.name_bytes * self.module.get_name_occurrence_count();
        max_bytes.checked_sub(structure_bytes).is_some_and(|remaining_bytes| {
            let max_size = remaining_bytes / self.bytes_per_size_unit;
            self.module.bound_expanded_size(max_size) <= max_size
        })
    }

    /// A bound on `op` with its nested ops. The module's expansion limit keeps it far below `u64::MAX`.
    fn bound_op(&mut self, op: Op, depth: u64) -> u64 {
        let module = self.module;
        let mut byte_count = self.bound_location(module.location(op.id()));
        if op.regions().is_empty() {
            let (template_bytes, line_count) = self.get_template_size(op);
            return byte_count + template_bytes + line_count * (1 + INDENT_BYTES * depth);
        }
        let name_count = op.operands().len() + op.results().len() + op.successors().len();
        byte_count += LINE_BYTES + self.name_bytes * name_count as u64;
        byte_count += self.bytes_per_size_unit * module.compute_expanded_size(op.get_signature());
        for block in op.blocks() {
            byte_count += LINE_BYTES;
            for argument in module.arguments(block) {
                byte_count += self.name_bytes + self.bound_location(module.argument_location(argument));
                byte_count += self.bytes_per_size_unit * module.get_expanded_type_size(module.type_id(argument));
            }
            byte_count += module.ops(block).map(|child| self.bound_op(child, depth + 1)).sum::<u64>();
        }
        byte_count
    }

    fn bound_location(&self, location: Option<AttrId>) -> u64 {
        if !self.options.locations {
            return 0;
        }
        NUMBER_BYTES + self.bytes_per_size_unit * location.map_or(0, |attr| self.module.get_expanded_attr_size(attr))
    }

    fn get_template_size(&mut self, op: Op) -> (u64, u64) {
        if self.template_sizes.is_empty() {
            self.template_sizes = vec![None; self.module.get_signature_count()];
            self.cache = PrintCache::new(self.module);
        }
        *self.template_sizes[op.get_signature_id().index()].get_or_insert_with(|| {
            let Template { text, placeholders } = Template::from_op(op, self.options.generic, &mut self.cache);
            let name_count = (placeholders.len() + op.results().len()) as u64;
            let newline_count = placeholders.iter().filter(|entry| matches!(entry.1, Placeholder::NewLine)).count();
            (text.len() as u64 + self.name_bytes * name_count, 1 + newline_count as u64)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Keep, ReadOptions, Source};

    #[test]
    fn the_bound_is_above_the_text_and_close_to_it_for_ops_without_regions() {
        let ops: String = (0..2000).map(|index| format!("%sum{index} = arith.addi %x, %x : i32\n")).collect();
        let text = format!("func.func @f(%x: i32, %p: i1) {{ scf.if %p {{ {ops} }} return }}");
        let options = ReadOptions { keep: Keep::DebugInfo, ..ReadOptions::default() };
        let module = crate::read(&Source::new("f.pto", text), &options).unwrap();
        for (generic, locations) in [(false, false), (true, false), (false, true), (true, true)] {
            let options = PrintOptions { generic, locations };
            let byte_count = crate::text::print(&module, options).len() as u64;
            assert!(may_print_more_than(&module, options, byte_count - 1), "{options:?}");
            assert!(locations || !may_print_more_than(&module, options, 5 * byte_count), "{options:?}");
        }
    }
}
