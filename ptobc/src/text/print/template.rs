//! Templates: the text of an op, with placeholders for its values, blocks and regions.

use std::fmt::{Display, Write};
use std::ops::Range;

use pto_schema::{FieldName, Trait, ops};

use super::attrs::{IdentifierOrString, Quoted};
use super::cache::PrintCache;
use crate::ir::{Attr, AttrId, FOREIGN_NAME, FOREIGN_PROPERTIES, Module, Op, TypeId, ValueId};
use crate::text::SEGMENTS_ATTR;

#[derive(Default)]
pub struct Template {
    pub text: String,
    /// Each placeholder with its offset in `text`, in ascending order.
    pub placeholders: Vec<(usize, Placeholder)>,
}

#[derive(Clone, Copy)]
pub enum Placeholder {
    Operand(usize),
    Successor(usize),
    Region(usize, RegionStyle),
    /// The name of an entry block argument that is printed before its region.
    Argument(ValueId),
    ArgumentLocation(ValueId),
    NewLine,
    /// Skips this many bytes of text if the op satisfies the predicate.
    SkipIf(fn(Op) -> bool, usize),
}

/// The parts of a region that the op's syntax implies, and that the printer therefore omits.
#[derive(Clone, Copy, Default)]
pub struct RegionStyle {
    pub arguments_printed: bool,
    pub implies_block: bool,
    pub implies_yield: bool,
}

/// Builds a template, and tracks whether it represents every field of the op.
pub struct TemplateBuilder<'m, 't> {
    /// Unless the op has regions, the template must depend only on its signature.
    pub op: Op<'m>,
    pub module: &'m Module,
    cache: &'t mut PrintCache,
    pub(super) template: Template,
    /// A bit mask, by slot, of the declared attributes that have been printed.
    pub(super) printed_attrs: u64,
    /// The value of `printed_attrs` when `attr-dict` was printed; `None` before that.
    pub(super) printed_before_dictionary: Option<u64>,
    /// The number of optional or variadic results whose type has been printed.
    pub(super) printed_result_count: usize,
    /// The custom form cannot represent the op.
    pub needs_generic_form: bool,
}

impl Template {
    pub fn from_op(op: Op, generic: bool, cache: &mut PrintCache) -> Self {
        if !generic && let Some(template) = super::syntax::build_custom_template(op, cache) {
            return template;
        }
        let mut builder = TemplateBuilder::new(op, cache);
        builder.print_generic_form();
        builder.template
    }
}

/// Formats one dictionary of the declared attributes whose slot satisfies `is_selected` and all undeclared attributes.
/// Returns an empty string if there are none.
pub(crate) fn format_merged_dictionary(op: Op, is_selected: impl Fn(usize) -> bool, with_segments: bool) -> String {
    let signature = op.get_signature();
    let has_selected_attr = signature.attrs.iter().enumerate().any(|(slot, attr)| attr.is_some() && is_selected(slot));
    if !(has_selected_attr || signature.extra.is_some() || with_segments && op.def().has(Trait::Segments)) {
        return String::new();
    }
    let mut empty_cache = PrintCache::default();
    let mut builder = TemplateBuilder::new(op, &mut empty_cache);
    let mut entries = builder.collect_declared_entries(|slot, _| is_selected(slot));
    entries.extend(builder.iter_extra_entries());
    if with_segments {
        entries.extend(builder.get_segments_entry());
    }
    builder.print_dictionary("", entries, "");
    builder.template.text.trim_start().into()
}

impl<'m, 't> TemplateBuilder<'m, 't> {
    pub(super) fn new(op: Op<'m>, cache: &'t mut PrintCache) -> Self {
        Self {
            op,
            module: op.module(),
            cache,
            template: Template {
                text: String::with_capacity(256),
                placeholders: Vec::with_capacity(op.operands().len()),
            },
            printed_attrs: 0,
            printed_before_dictionary: None,
            printed_result_count: 0,
            needs_generic_form: false,
        }
    }

    #[inline]
    pub fn print_text(&mut self, text: &str) {
        self.template.text.push_str(text);
    }

    pub fn print_display(&mut self, value: impl Display) {
        let _ = write!(self.template.text, "{value}");
    }

    pub fn add_placeholder(&mut self, placeholder: Placeholder) {
        self.template.placeholders.push((self.template.text.len(), placeholder));
    }

    /// The last character of the text, unless a placeholder follows it.
    fn get_last_char(&self) -> Option<char> {
        let Template { text, placeholders } = &self.template;
        text.chars().next_back().filter(|_| placeholders.last().is_none_or(|&(offset, _)| offset < text.len()))
    }

    /// Prints a space, except after a space or an opening bracket, so that omitted groups leave no extra spaces.
    pub fn print_space(&mut self) {
        if !matches!(self.get_last_char(), Some(' ' | '(' | '[' | '{')) {
            self.print_text(" ");
        }
    }

    pub fn trim_trailing_space(&mut self) {
        if self.get_last_char() == Some(' ') {
            self.template.text.pop();
        }
    }

    pub fn print_comma_separated<T>(
        &mut self,
        items: impl IntoIterator<Item = T>,
        mut print_item: impl FnMut(&mut Self, T),
    ) {
        for (index, item) in items.into_iter().enumerate() {
            if index > 0 {
                self.print_text(", ");
            }
            print_item(self, item);
        }
    }

    pub fn print_operands(&mut self, range: Range<usize>) {
        self.print_comma_separated(range, |builder, index| builder.add_placeholder(Placeholder::Operand(index)));
    }

    pub fn print_type(&mut self, ty: TypeId) {
        self.template.text.push_str(self.cache.get_type_text(self.module, ty));
    }

    pub fn print_types(&mut self, types: &[TypeId]) {
        self.print_comma_separated(types, |builder, &ty| builder.print_type(ty));
    }

    /// Prints the types after `->`, in parentheses unless there is exactly one and it is not a function type.
    pub fn print_result_types(&mut self, types: &[TypeId]) {
        let is_bare = super::types::is_bare_result(self.module, types);
        self.print_text(if is_bare { "" } else { "(" });
        self.print_types(types);
        self.print_text(if is_bare { "" } else { ")" });
    }

    /// `(inputs) -> all results`
    pub fn print_functional_type(&mut self, inputs: &[TypeId]) {
        self.print_text("(");
        self.print_types(inputs);
        self.print_text(") -> ");
        self.print_result_types(self.op.get_signature().result_types);
    }

    /// The text that `print` adds is omitted for each op that satisfies `condition`. It must contain no placeholder.
    pub fn print_unless(&mut self, condition: fn(Op) -> bool, print: impl FnOnce(&mut Self)) {
        let start = self.template.text.len();
        let placeholder_count = self.template.placeholders.len();
        print(self);
        debug_assert_eq!(self.template.placeholders.len(), placeholder_count, "conditional text has a placeholder");
        self.template.placeholders.push((start, Placeholder::SkipIf(condition, self.template.text.len() - start)));
    }

    /// Returns the declared attribute `name` and marks it as printed, which excludes it from `attr-dict`.
    pub fn take_attr(&mut self, name: FieldName) -> Option<&'m Attr> {
        self.printed_attrs |= 1 << self.op.def().attr_slot(name)?;
        self.op.attr(name)
    }

    /// The declared attributes whose slot and value satisfy `is_selected`.
    pub(super) fn collect_declared_entries(
        &self,
        is_selected: impl Fn(usize, AttrId) -> bool,
    ) -> Vec<(&'m [u8], Option<AttrId>)> {
        let slots = self.op.get_signature().attrs.iter().zip(self.op.def().attributes).enumerate();
        slots
            .filter(|(slot, (attr, _))| attr.is_some_and(|attr| is_selected(*slot, attr)))
            .map(|(_, (attr, def))| (def.name.as_bytes(), *attr))
            .collect()
    }

    pub(super) fn iter_extra_entries(&self) -> impl Iterator<Item = (&'m [u8], Option<AttrId>)> + use<'m> {
        let module = self.module;
        module.get_extra_attrs(self.op.get_signature()).iter().map(move |&(name, value)| (&module[name], Some(value)))
    }

    /// The `operandSegmentSizes` entry. Its value is `None`, because the sizes are stored in the signature.
    pub(super) fn get_segments_entry(&self) -> Option<(&'m [u8], Option<AttrId>)> {
        self.op.def().has(Trait::Segments).then_some((SEGMENTS_ATTR.as_bytes(), None))
    }

    /// Prints a space and `prefix{entries}suffix`, sorted by name. Prints nothing if `entries` is empty.
    pub fn print_dictionary(&mut self, prefix: &str, mut entries: Vec<(&[u8], Option<AttrId>)>, suffix: &str) {
        entries.sort_unstable();
        self.print_unsorted_dictionary(prefix, entries, suffix);
    }

    pub(super) fn print_unsorted_dictionary(
        &mut self,
        prefix: &str,
        entries: Vec<(&[u8], Option<AttrId>)>,
        suffix: &str,
    ) {
        if entries.is_empty() {
            return;
        }
        self.print_space();
        self.print_text(prefix);
        self.print_text("{");
        self.print_comma_separated(entries, |builder, (name, value)| {
            builder.print_display(IdentifierOrString(name));
            match value {
                Some(value) if builder.module[value] == Attr::Unit => {}
                Some(value) => {
                    builder.print_text(" = ");
                    builder.print_display(builder.module.show(value));
                }
                None => {
                    builder.print_text(" = array<i32: ");
                    builder.print_comma_separated(builder.op.get_signature().segments, |builder, &size| {
                        builder.print_text(itoa::Buffer::new().format(size))
                    });
                    builder.print_text(">");
                }
            }
        });
        self.print_text("}");
        self.print_text(suffix);
    }

    fn print_generic_form(&mut self) {
        let op = self.op;
        let is_foreign = self.op.kind() == ops::FOREIGN;
        if is_foreign {
            self.print_display(Quoted(op.string(FOREIGN_NAME).unwrap_or_default()));
        } else {
            self.template.text.extend(["\"", op.def().name.as_str(), "\""]);
        }
        self.print_text("(");
        self.print_operands(0..op.operands().len());
        self.print_text(")");
        if !op.successors().is_empty() {
            self.print_text("[");
            self.print_comma_separated(0..op.successors().len(), |builder, index| {
                builder.add_placeholder(Placeholder::Successor(index))
            });
            self.print_text("]");
        }
        if !is_foreign {
            let mut properties = self.collect_declared_entries(|_, _| true);
            properties.extend(self.get_segments_entry());
            self.print_dictionary("<", properties, ">");
        } else if let Some(properties) = op.attr_id(FOREIGN_PROPERTIES) {
            self.print_display(format_args!(" <{}>", self.module.show(properties)));
        }
        if !op.regions().is_empty() {
            self.print_text(" (");
            self.print_comma_separated(0..op.regions().len(), |builder, index| {
                builder.add_placeholder(Placeholder::Region(index, RegionStyle::default()))
            });
            self.print_text(")");
        }
        self.print_dictionary("", self.iter_extra_entries().collect(), "");
        self.print_text(" : ");
        self.print_functional_type(op.get_signature().operand_types);
    }
}
